#pragma once

#include "support/trial.h"
#include "support/unit.h"

/* A verified network of random layers, which share and export some of their results. One of
 * integers has exact results, and one of floats keeps them near 1. */
struct builder random_network(uint64_t seed, bool floats);

/* Makes `out` an output, verifies the graph, and compiles it. */
struct trial compile_built(struct builder *b, struct value *out, tosa_compile_options options);

void assert_agree(const struct trial *actual, const struct trial *expected,
                  struct tolerance tolerance);

int test_passes(void), test_runs(void), test_memory(void), test_models(void), test_batches(void),
    test_variables(void), test_grains(void);
