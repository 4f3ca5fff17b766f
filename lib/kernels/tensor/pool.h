/* Folds windows of an NHWC tensor, with channels in the lanes. A reduction over any axis but the
 * last is a window of a whole row. */
#pragma once

#include "kernels/tensor/arithmetic.h"

enum { POOL_CHANNELS = 256 }; /* a unit is that many channels of one pixel of the result */

struct pool_axis {
    int64_t size, results, kernel, stride, pad;
};

struct pooling {
    tosa_dtype from, to;
    enum fold fold;
    bool averages;
    bool searches; /* for the index of the result in its window */
    bool checks;   /* whether a sum ever overflows, in which case the kernel returns false */
    int32_t input_zp, output_zp; /* the second is added to any sum of integers */
    size_t batch, channels;
    struct pool_axis y, x;
};

struct pool_kernels {
    kernel_fn *pool;
};

DECLARE_KERNELS(pool_kernels)
