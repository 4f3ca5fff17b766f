/* Floats of fewer bits than FP32, to and from lanes, in integer arithmetic. */
#pragma once

#include "kernels/simd.h"
#include "kernels/tensor/arithmetic.h"

/* Each lane of `mask` is all ones, for `a`, or all zeros. */
INLINE vi32 choose(vi32 mask, vi32 a, vi32 b)
{
    return (a & mask) | (b & ~mask);
}

/* A float whose last place is worth the least subnormal. */
INLINE vi32 subnormal_rounder(struct float_format f)
{
    return splat((151 - f.bias - f.fraction_bits) << 23);
}

/* From the low bits of each lane. */
INLINE vf32 widen_floats_of(struct float_format f, vi32 codes)
{
    vi32 code = codes & ((1 << (f.bits - 1)) - 1), rounder = subnormal_rounder(f);
    vi32 normal = (code << (23 - f.fraction_bits)) + ((127 - f.bias) << 23);
    vi32 subnormal = (vi32)((vf32)(rounder + code) - (vf32)rounder);
    vi32 special = 0x7f800000 | ((code > f.overflow - !f.has_infinity) & 0x400000);
    vi32 finite = choose(code < 1 << f.fraction_bits, subnormal, normal);
    return (vf32)(choose(code < f.overflow, finite, special) |
                  ((vi32)((vu32)codes << (32 - f.bits)) & INT32_MIN));
}

/* To nearest even, or to `overflow`. The sign fills the high bits of each lane. */
INLINE vi32 narrow_floats_to(struct float_format f, vf32 v)
{
    int dropped = 23 - f.fraction_bits;
    vi32 bits = (vi32)v & INT32_MAX, rounder = subnormal_rounder(f);
    vi32 normal =
        (bits - ((127 - f.bias) << 23) + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >>
        dropped;
    vi32 subnormal = (vi32)((vf32)bits + (vf32)rounder) - rounder;
    vi32 code = choose(bits < (128 - f.bias) << 23, subnormal, normal);
    code = choose(code < f.overflow, code, splat(f.overflow));
    return code | ((bits > 0x7f800000) & 1 << (f.fraction_bits - 1)) |
           ((vi32)v >> 31 & -(1 << (f.bits - 1)));
}
