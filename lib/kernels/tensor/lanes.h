/*
 * Elements of any type in 32-bit lanes: integers extended by their sign, floats as FP32. Each level
 * supplies a few primitives beyond simd.h, and portable/lanes.h states their contracts.
 */
#pragma once

#include "kernels/kernel.h"
#include "kernels/simd.h"

/* LANES numbers of 64 bits, in the order that the level likes. */
struct wide {
    vu64 half[2];
};

/* Each lane of `mask` is all ones, for `a`, or all zeros. */
INLINE vi32 choose(vi32 mask, vi32 a, vi32 b)
{
    return (a & mask) | (b & ~mask);
}

#if defined SIMD_AVX512 || defined SIMD_AVX2
#include "kernels/x86/lanes.h"
#elif defined SIMD_NEON
#include "kernels/arm/lanes.h"
#else
#include "kernels/portable/lanes.h"
#endif
