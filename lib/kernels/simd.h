/*
 * The vectors that kernels are written in: the compiler's own vector types and operators, and a few
 * primitives that each level supplies. portable/simd.h states their contracts.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined SIMD_AVX512
#define VECTOR_BYTES 64
#define LEVELED(name) name##_avx512
#elif defined SIMD_VNNI /* together with SIMD_AVX2 */
#define VECTOR_BYTES 32
#define LEVELED(name) name##_avxvnni
#define BASE_LEVELED(name) name##_avx2
#elif defined SIMD_AVX2
#define VECTOR_BYTES 32
#define LEVELED(name) name##_avx2
#elif defined SIMD_NEON
#define VECTOR_BYTES 16
#define LEVELED(name) name##_neon
#else
#define VECTOR_BYTES 16
#define LEVELED(name) name##_portable
#endif

#ifndef BASE_LEVELED
#define BASE_LEVELED LEVELED
#endif

enum { LANES = VECTOR_BYTES / 4 }; /* of 32 bits */

/* A body that constant arguments specialise, and a loop in it whose arrays must become registers.
 */
/* Both cost minutes of compiling, which builds that are not made for speed are spared. */
#ifdef __OPTIMIZE__
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline __attribute__((unused))
#endif
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define unrolled_for(...) for (__VA_ARGS__)
#else
#define unrolled_for(...) _Pragma("GCC unroll 32") for (__VA_ARGS__)
#endif

#define VECTOR __attribute__((vector_size(VECTOR_BYTES), may_alias))
typedef int8_t vi8 VECTOR;
typedef uint8_t vu8 VECTOR;
typedef int16_t vi16 VECTOR;
typedef uint16_t vu16 VECTOR;
typedef int32_t vi32 VECTOR;
typedef uint32_t vu32 VECTOR; /* for sums that may wrap */
typedef int64_t vi64 VECTOR;
typedef uint64_t vu64 VECTOR;
typedef float vf32 VECTOR;

/* Memory is read and written as vi32, at any alignment; a cast gives the other views. */
INLINE vi32 load(const void *from)
{
    vi32 v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(void *to, vi32 v)
{
    memcpy(to, &v, sizeof v);
}

INLINE vi32 splat(int32_t value)
{
    return value - (vi32){0};
}

INLINE vf32 splat_f32(float value)
{
    return value - (vf32){0};
}

/* Four bytes of memory in every lane. */
INLINE vi32 load_splat(const void *from)
{
    int32_t value;
    memcpy(&value, from, sizeof value);
    return splat(value);
}

/* Eight, in every two lanes. */
INLINE vi32 load_pair(const void *from)
{
    int64_t value;
    memcpy(&value, from, sizeof value);
    return (vi32)(value - (vi64){0});
}

/* Per lane, what multiply_high multiplies by and adds, laid out as the level likes it. */
struct factor;

#if defined SIMD_AVX512 || defined SIMD_AVX2
#include "kernels/x86/simd.h"
#elif defined SIMD_NEON
#include "kernels/arm/simd.h"
#else
#include "kernels/portable/simd.h"
#endif

#ifndef HAS_PACK_BF16
#define HAS_PACK_BF16 0
#endif
#ifndef HAS_MASKS
#define HAS_MASKS 0
#endif
#ifndef CROSSING_FEATURE
#define CROSSING_FEATURE 0
#endif

/* The index-th piece of `size` bytes: one, two, three or four quarters. All three are constants. */
INLINE void store_piece(void *to, vi32 v, int index, size_t size)
{
    typedef int32_t quarter __attribute__((vector_size(VECTOR_BYTES / 4)));
    typedef int32_t half __attribute__((vector_size(VECTOR_BYTES / 2)));
    union {
        vi32 whole;
        half halves[2];
        quarter quarters[4];
    } pieces = {v};
    if (size == VECTOR_BYTES)
        store(to, v);
    else if (size == sizeof(quarter))
        memcpy(to, &pieces.quarters[index], size);
    else
        memcpy(to, &pieces.halves[index], sizeof(half));
    if (size == 3 * sizeof(quarter))
        memcpy((char *)to + sizeof(half), &pieces.quarters[2], sizeof(quarter));
}

#ifndef SIMD_AVX512
/* Just the first `size` bytes, up to a whole vector. The others load as zero. */
INLINE vi32 load_some(const void *from, size_t size)
{
    vi32 v = {0};
    memcpy(&v, from, size);
    return v;
}

INLINE void store_some(void *to, vi32 v, size_t size)
{
    memcpy(to, &v, size);
}
#endif
