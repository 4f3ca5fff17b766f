/*
 * Layers that follow each other, run depth first: each makes just the strips that the next one is
 * about to read. So a tensor between two of them exists only as a window that slides down it, and
 * that stays in the cache.
 */
#pragma once

#include "kernels/layer/layer.h"

enum { MAX_LINKS = 8 };

struct link {
    struct layer_step step;
    struct window window;
    size_t in_size, out_size; /* of an element */
    size_t offset, capacity;  /* of the window on its results, in scratch memory */
};

/* A step's operands are the first link's input, and then the residual of each link. A unit is an
 * even share of the last link's strips, and makes again what they share with the unit before. */
struct chain {
    size_t n_links, units;
    struct link links[MAX_LINKS];
};

size_t link_strips(const struct link *link);

/* The bytes that a window between two links needs. */
size_t link_capacity(const struct link *writer, const struct link *reader);

kernel_fn run_chain;
