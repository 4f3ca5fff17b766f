/* Copies that rearrange elements. */
#pragma once

#include "kernels/kernel.h"

enum { MAX_MOVE_RANK = 2 * TOSA_MAX_RANK };

struct move_axis {
    int64_t size, from, to; /* the last two are strides in bytes */
};

/* Part of one input, for part of the result. Its two innermost axes make a plane. */
struct move {
    size_t input;
    int64_t from, to; /* offsets in bytes */
    size_t width;     /* of an element, or of a run that is moved like one */
    enum {
        MOVE_RUNS,
        MOVE_FILL,      /* the innermost axis repeats one element, and writes a run */
        MOVE_TRANSPOSE, /* it writes a run, and the axis before it reads one */
        MOVE_UNZIP, /* it writes a run in each of some planes, whose elements it reads in turn */
    } kind;
    int64_t n_planes;
    const int64_t *planes; /* the offset of each */
    int rank;              /* at least 2 */
    int split;             /* the axis that units divide, or `rank` for the run itself */
    struct move_axis axes[MAX_MOVE_RANK];
};

struct moves {
    size_t count, units;
    const struct move *moves;
};

struct move_kernels {
    kernel_fn *move;
};

DECLARE_KERNELS(move_kernels)
