/* Casts to and from block-scaled (MX) tensors. A unit is one block. */
#pragma once

#include "kernels/tensor/arithmetic.h"

enum { SCALED_BLOCK = 32 };

struct scaled_cast {
    tosa_dtype wide;            /* FP32 or BF16 */
    bool fixed_point;           /* the elements are MXINT8, */
    struct float_format format; /* or else floats of this form */
    float limit;                /* that scaled magnitudes stay below */
};

struct scaled_kernels {
    kernel_fn *to_blocks, *from_blocks;
};

DECLARE_KERNELS(scaled_kernels)
