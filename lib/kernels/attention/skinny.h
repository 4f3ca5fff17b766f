/*
 * A product of a few rows with a matrix that comes with the run, as in a decoder's attention.
 * Packing that matrix would cost more than the product, so it is read where it lies: as lines of
 * `width` elements, one for each token, in one or more parts.
 */
#pragma once

#include "kernels/kernel.h"

enum {
    MAX_SKINNY_ROWS = 8,
    MAX_SKINNY_PARTS = 4,
    SKINNY_TOKENS = 256, /* that are worked on together */
};

/* The step's operands are the rows, and then the parts. Pitches are in bytes. */
struct skinny_part {
    size_t tokens, token_pitch, batch_pitch, size;
};

struct skinny {
    tosa_dtype row_dtype, line_dtype, result_dtype; /* INT8, INT8 and INT32; or any floats */
    int32_t row_zero, line_zero;
    size_t batch, rows, tokens, width;
    size_t n_parts;
    struct skinny_part parts[MAX_SKINNY_PARTS];
};

struct skinny_kernels {
    /* Each row times each line. A unit is SKINNY_TOKENS tokens of one batch, and the scratch holds
     * the rows and one more in 32 bits, each with a vector to spare. */
    kernel_fn *score;
    /* For each row, the sum of the lines weighted by it. A unit is `mixed_columns` columns of one
     * batch, and needs no scratch. */
    kernel_fn *mix;
    size_t mixed_columns;
};

DECLARE_KERNELS(skinny_kernels)
