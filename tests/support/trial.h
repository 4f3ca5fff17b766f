/* Compiles and runs a built graph, and compares one such run with another. */
#pragma once

#include "support/builder.h"

/* Floats may differ by absolute + relative * |expected|. All zero asks for equal values. */
struct tolerance {
    double relative, absolute;
};

struct trial {
    tosa_plan *plan; /* NULL if it did not compile */
    const void *const *inputs;
    void **outputs; /* like the arena, each in an allocation of just its size */
    void *arena;
    tosa_error error; /* of the compilation, or of the last run */
};

/* The graph must be verified. */
struct trial trial_new(const struct builder *b, tosa_compile_options options);
void trial_free(struct trial *trial);

/* Runs on dirty buffers. `threads` beyond the first are started for this run alone. */
void trial_run(struct trial *trial, int threads);

/* Whether the statuses agree, and the outputs too if there are any. If not, it says why. */
bool trials_agree(const struct trial *actual, const struct trial *expected,
                  struct tolerance tolerance, tosa_error *why);
