/*
 * A RESCALE to bytes as one fused multiply-add, with TOSA's very bits.
 *
 * The floats from 2^23 to 2^24 are the integers, and their bits count up with them. So a sum that
 * starts from the right bits already is a float, and the result, which lands there too, is rounded
 * to an integer by the operation itself. The multiplier loses seven bits. But a byte has only 255
 * steps, and nearly always some offset puts each of them at the right sum.
 */
#pragma once

#include "kernels/layer/layer.h"

/* The bits of 1.5 * 2^23, which stands for a result of 0. */
enum { FLOAT_ZERO = 0x4b400000 };

/* With the bits of sum + start as a float f, those of f * gain + offset are FLOAT_ZERO + result.
 * A scale that rounds `away` has other ones for negative sums. */
struct float_scale {
    float gain;
    struct float_side {
        uint32_t start;
        float offset;
    } positive, negative;
};

/* Finds one that agrees with `scale` and a zero point for every sum, once both are clamped to the
 * bytes from `low` to `high`. False if there is none. */
bool find_float_scale(struct channel_scale scale, int32_t zero_point, int32_t low, int32_t high,
                      struct float_scale *found);
