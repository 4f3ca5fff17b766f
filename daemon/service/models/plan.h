/* A plan in the cache: a graph compiled for one choice of shapes, outputs and strictness. */
#pragma once

#include "service/models/graph.h"

/* What tells a model's plans apart. */
struct plan_variant {
    bool strict;
    size_t n_outputs, n_inputs;
    const char *const *outputs; /* none for the graph's own */
    const tosa_tensor *inputs;  /* whose shapes bind a dynamic graph */
};

struct cached_plan {
    struct cache_entry entry;
    struct plan_variant variant;
    tosa_plan *compiled;
    const tosa_plan_info *info;
    uint64_t cost_ns;   /* of one sample as measured; 0 before the first run */
    size_t paged_in;    /* bytes of the file that compiling it keeps in memory */
    size_t loaded_size; /* of its graph after it was compiled */
};

/* It may still be building. NULL if there is none. */
struct cached_plan *plan_find(const struct cached_graph *graph, const struct plan_variant *variant);

/* Starts to compile. Takes `build`, and returns a reference; or NULL without memory. */
struct cached_plan *plan_start(struct cached_graph *graph, const struct plan_variant *variant,
                               struct cache_build *build);
