/* Flat functions of one or two bytes. Each allows `out` to be the same as an input. */
#pragma once

#include "kernels/kernel.h"

/* The sum of two quantized bytes, with x = a + 128 and y = b + 128:
 *
 *     clamp(((x * m[0] + y * m[1] + fraction) >> (15 + shift)) + offset, min, max)
 *
 * where m[i] = (high[i] << 15) + low[i]. */
struct byte_sum {
    int16_t high[2], low[2];
    int32_t fraction;
    int16_t shift, offset;
    int8_t min, max;
};

struct byte_kernels {
    /* out[i] = table[in[i] + 128], as TABLE has it. */
    void (*look_up)(const int8_t table[256], const int8_t *in, int8_t *out, size_t count);
    void (*sum)(const struct byte_sum *sum, const int8_t *a, const int8_t *b, int8_t *out,
                size_t count);
};

DECLARE_KERNELS(byte_kernels)
