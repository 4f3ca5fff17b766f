/* The two steps that resize 8-bit pictures. Rows may start at any address. */
#pragma once

#include "kernels/kernel.h"

/* What one row of a result is made of: `count` neighbouring rows, from `first`. */
struct row_taps {
    int32_t first, count;
    const int16_t *weights; /* followed by a zero if `count` is odd */
};

struct resample_kernels {
    /* out[i] = the sum of weights[k] * in[(first + k) * stride + i], shifted right by `precision`,
     * rounded and clamped. */
    void (*blend)(uint8_t *out, const uint8_t *in, size_t stride, size_t width,
                  const struct row_taps *taps, int precision);
    /* Of a matrix of `rows` by `columns` bytes. */
    void (*transpose)(uint8_t *out, size_t out_stride, const uint8_t *in, size_t in_stride,
                      size_t rows, size_t columns);
};

DECLARE_KERNELS(resample_kernels)
