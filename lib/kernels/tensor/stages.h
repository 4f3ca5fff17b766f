/* How a pipeline's code is called. */
#pragma once

#include "kernels/tensor/lanes.h"
#include "kernels/tensor/pipeline.h"

/* Where a stream stands. */
struct cursor {
    char *at;    /* the current block */
    size_t step; /* in bytes, from one of its vectors to the next: 0 if they are the same */
    size_t blocks, stride; /* how many more blocks are just so many bytes further on */
    char *base, *next;
    size_t left, run; /* how much of the run is left after those, from `next` on; and its number */
};

/* The scratch starts with this. */
struct machine {
    size_t count;    /* of the block's elements that are real */
    size_t position; /* of the block, in its tile */
    size_t faulty;
    const struct work *work;
    _Alignas(CURSOR_SIZE) struct cursor cursors[];
};

_Static_assert(sizeof(struct cursor) <= CURSOR_SIZE, "the scheduler leaves room for cursors");

#define UNUSED __attribute__((unused))
#define STAGE_PARAMETERS                                                                           \
    UNUSED const struct instruction *in, UNUSED struct machine *m, UNUSED vi32 v0, UNUSED vi32 v1, \
        UNUSED vi32 v2, UNUSED vi32 v3, UNUSED vi32 v4, UNUSED vi32 v5, UNUSED vi32 v6,            \
        UNUSED vi32 v7

/* Runs the code from `in` on, on one block. Returns NULL, or the instruction that faulted. */
typedef const struct instruction *stage_fn(STAGE_PARAMETERS);
