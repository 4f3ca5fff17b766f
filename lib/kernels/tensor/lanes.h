/*
 * Elements of any type in 32-bit lanes: integers extended by their sign, floats as FP32. Each level
 * supplies a few primitives beyond simd.h, and portable/lanes.h states their contracts.
 */
#pragma once

#include <math.h>

#include "kernels/tensor/narrow.h"

/* LANES numbers of 64 bits, in the order that the level likes. */
struct wide {
    vu64 half[2];
};

typedef int8_t bytes16 __attribute__((vector_size(16)));

#if defined SIMD_AVX512 || defined SIMD_AVX2
#include "kernels/x86/lanes.h"
#elif defined SIMD_NEON
#include "kernels/arm/lanes.h"
#else
#include "kernels/portable/lanes.h"
#endif

#if VECTOR_BYTES == 16
/* Transposes the blocks of as many vectors as one has blocks. Levels with HAS_DOT_I8 need it. */
#define deal_blocks(vectors) (void)(vectors)
#endif

#ifndef SIMD_AVX512
/* `a` where x < y, and else `b`. */
#define choose_less(x, y, a, b) choose((x) < (y), a, b)

/* look_up, by an instruction that only some of a level's processors have, if there is one. Tails
 * call look_up itself, so that both are tested. */
#define look_up_quickly look_up
#endif

#if VECTOR_BYTES == 16
/* Stores the bytes whose lanes of `chosen` are all ones, and returns their count. No two of them
 * are neighbours, and the others are zero. It may write half a vector. */
INLINE size_t store_chosen(uint8_t *to, vu8 v, vu8 chosen)
{
    vu16 pairs = (vu16)v, marks = (vu16)chosen;
    vu16 slots = ((pairs | pairs >> 8) & 0xff) | ((marks | marks << 8) & 0x100);
    size_t count = 0;
    unrolled_for (int i = 0; i < VECTOR_BYTES / 2; i++) {
        to[count] = (uint8_t)slots[i];
        count += slots[i] >> 8;
    }
    return count;
}
#endif

INLINE vf32 choose_f32(vi32 mask, vf32 a, vf32 b)
{
    return (vf32)choose(mask, (vi32)a, (vi32)b);
}

INLINE vi32 is_nan(vf32 v)
{
    return v != v; // NOLINT(misc-redundant-expression)
}

INLINE vi32 is_not_finite(vf32 v)
{
    return ((vi32)v & INT32_MAX) >= 0x7f800000;
}

INLINE vf32 to_float(vi32 v)
{
    return __builtin_convertvector(v, vf32);
}

/* Integer arithmetic that wraps. */
INLINE vi32 add(vi32 a, vi32 b)
{
    return (vi32)((vu32)a + (vu32)b);
}

INLINE vi32 subtract(vi32 a, vi32 b)
{
    return (vi32)((vu32)a - (vu32)b);
}

INLINE vi32 multiply(vi32 a, vi32 b)
{
    return (vi32)((vu32)a * (vu32)b);
}

INLINE vi32 lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(numbers);
}

/* (v * multiplier + addend) >> (32 + shift), computed in 64 bits. */
INLINE vi32 scale(vi32 v, struct scaling by)
{
    struct wide product = multiply_wide(v, splat(by.multiplier));
    product.half[0] += (uint64_t)by.addend;
    product.half[1] += (uint64_t)by.addend;
    return high_words(product) >> by.shift;
}

INLINE vi32 clamp_i32(vi32 v, int32_t low, int32_t high)
{
    return min_i32(max_i32(v, splat(low)), splat(high));
}

/* To the nearest BF16, with ties to even. */
INLINE vi32 round_to_bf16(vi32 v)
{
    vi32 rounded = add(v, 0x7fff + (v >> 16 & 1));
    return choose(is_nan((vf32)v), v | 0x400000, rounded) & ~0xffff;
}

INLINE size_t element_size(tosa_dtype dtype)
{
    return dtype == TOSA_BOOL || dtype == TOSA_INT8     ? 1
           : dtype == TOSA_INT32 || dtype == TOSA_FP32  ? 4
           : dtype == TOSA_INT48 || dtype == TOSA_INT64 ? 8
                                                        : 2;
}

INLINE bool is_float_type(tosa_dtype dtype)
{
    return dtype == TOSA_FP32 || dtype == TOSA_FP16 || dtype == TOSA_BF16;
}

/* LANES elements of a type of up to 32 bits. */
INLINE vi32 load_lanes(tosa_dtype dtype, const void *from)
{
    return element_size(dtype) == 1 ? load_i8(from)
           : dtype == TOSA_INT16    ? load_i16(from)
           : dtype == TOSA_FP16     ? (vi32)load_f16(from)
           : dtype == TOSA_BF16     ? (vi32)((vu32)load_i16(from) << 16)
                                    : load(from);
}

/* The same, where the buffer may `end` before them. The lanes past it hold anything. */
INLINE vi32 load_lanes_within(tosa_dtype dtype, const char *from, const char *end)
{
    if (__builtin_expect((size_t)(end - from) >= LANES * element_size(dtype), 1))
        return load_lanes(dtype, from);
    vi32 rest = load_some(from, (size_t)(end - from));
    return load_lanes(dtype, &rest);
}

/* Call `function` with a constant for a width of 1, 2 or 4. The second takes any other too. */
#define BY_ELEMENT(function, width, ...)                                                           \
    ((width) == 1   ? function(1, __VA_ARGS__)                                                     \
     : (width) == 2 ? function(2, __VA_ARGS__)                                                     \
                    : function(4, __VA_ARGS__))
#define BY_WIDTH(function, width, ...)                                                             \
    ((width) <= 2 || (width) == 4 ? BY_ELEMENT(function, width, __VA_ARGS__)                       \
                                  : function(width, __VA_ARGS__))

/* Copies `part` bytes at either end. */
INLINE void copy_ends(char *to, const char *from, size_t size, size_t part)
{
    memcpy(to, from, part);
    memcpy(to + size - part, from + size - part, part);
}

/* memcpy of at least one byte, for sizes that are often too small to be worth a call. */
INLINE void copy_run(char *to, const char *from, size_t size)
{
    if (size >= VECTOR_BYTES) {
        for (size_t i = 0; i < size - VECTOR_BYTES; i += VECTOR_BYTES)
            store(to + i, load(from + i));
        store(to + size - VECTOR_BYTES, load(from + size - VECTOR_BYTES));
    } else if (VECTOR_BYTES > 32 && size >= 32) {
        copy_ends(to, from, size, 32);
    } else if (size >= 16) {
        copy_ends(to, from, size, 16);
    } else if (size >= 8) {
        copy_ends(to, from, size, 8);
    } else if (size >= 4) {
        copy_ends(to, from, size, 4);
    } else if (size >= 2) {
        copy_ends(to, from, size, 2);
    } else {
        *to = *from;
    }
}

/* store_some, with no call where the level has no masks. */
INLINE void store_part(void *to, vi32 v, size_t size)
{
#ifdef SIMD_AVX512
    store_some(to, v, size);
#else
    copy_run(to, (const char *)&v, size < VECTOR_BYTES ? size : VECTOR_BYTES);
#endif
}

/* The first `count` lanes, rounded or saturated to the type. */
INLINE void store_lanes(tosa_dtype dtype, void *to, vi32 v, size_t count)
{
    typedef int64_t longs __attribute__((vector_size(2 * VECTOR_BYTES)));
    size_t size = element_size(dtype);
    if (size == 8) {
        longs extended = __builtin_convertvector(v, longs);
        memcpy(to, &extended, count == LANES ? sizeof extended : count * size);
        return;
    }
    if (dtype == TOSA_BF16)
        v = round_to_bf16(v) >> 16;
    if (dtype == TOSA_FP16)
        v = (vi32)pack_f16((vf32)v);
    else if (size == 2)
        v = order_halves((vi32)pack_i32(v, v));
    else if (size == 1)
        v = order_quarters((vi32)pack_i16(pack_i32(v, v), (vi16){0}));
    if (count == LANES)
        memcpy(to, &v, LANES * size);
    else
        store_part(to, v, count * size);
}

/* The same for four vectors, which is cheaper. */
INLINE void store_four(tosa_dtype dtype, char *to, const vi32 v[4])
{
    if (element_size(dtype) == 1) {
        store(to, order_quarters((vi32)pack_i16(pack_i32(v[0], v[1]), pack_i32(v[2], v[3]))));
        return;
    }
    if (dtype == TOSA_INT16 || dtype == TOSA_BF16) {
        vi32 halves[4];
        unrolled_for (size_t k = 0; k < 4; k++)
            halves[k] = dtype == TOSA_BF16 ? round_to_bf16(v[k]) >> 16 : v[k];
        store(to, order_halves((vi32)pack_i32(halves[0], halves[1])));
        store(to + VECTOR_BYTES, order_halves((vi32)pack_i32(halves[2], halves[3])));
        return;
    }
    unrolled_for (size_t k = 0; k < 4; k++)
        store_lanes(dtype, to + k * LANES * element_size(dtype), v[k], LANES);
}

/* A fold's result so far, with one more element. */
INLINE vi32 combine(enum fold fold, vi32 a, vi32 b)
{
    vf32 x = (vf32)a, y = (vf32)b;
    switch (fold) {
    case FOLD_SUM:
        return add(a, b);
    case FOLD_MAX:
        return max_i32(a, b);
    case FOLD_MIN:
        return min_i32(a, b);
    case FOLD_FLOAT_SUM:
        return (vi32)(x + y);
    case FOLD_FLOAT_PRODUCT:
        return (vi32)(x * y);
    case FOLD_FLOAT_MAX:
        return (vi32)max_f32(y, x) | is_nan(y);
    case FOLD_FLOAT_MIN:
        return (vi32)min_f32(x, y) | is_nan(x);
    case FOLD_NUMBER_MAX:
        return choose((x >= y) | is_nan(y), a, b);
    default:
        return choose((x < y) | is_nan(y), a, b);
    }
}

/* The sums of adjacent lanes, in the order that a pack gives. */
INLINE vi32 add_pairs(bool floats, vi32 a, vi32 b)
{
    return combine(floats ? FOLD_FLOAT_SUM : FOLD_SUM, unzip_i32(a, b, false),
                   unzip_i32(a, b, true));
}

/* Lane i of the result is the total of sums[i], which are lost. */
INLINE vi32 add_across(bool floats, vi32 sums[LANES])
{
    enum fold fold = floats ? FOLD_FLOAT_SUM : FOLD_SUM;
    unrolled_for (int distance = 1; distance < LANES; distance *= 2) {
        vi32 odd = (lane_numbers() & distance) != 0;
        unrolled_for (int i = 0; i * distance < LANES / 2; i++) {
            vi32 a = sums[2 * i], b = sums[2 * i + 1];
            if (distance < 4)
                sums[i] = add_pairs(floats, a, b);
            else
                sums[i] = combine(fold, choose(odd, b, a), swap_lanes(choose(odd, a, b), distance));
        }
    }
    return sums[0];
}

/* What leaves any fold's result as it is. */
INLINE vi32 identity(enum fold fold)
{
    static const union {
        int32_t i;
        float f;
    } identities[] = {
        [FOLD_MAX] = {INT32_MIN},
        [FOLD_MIN] = {INT32_MAX},
        [FOLD_FLOAT_SUM] = {.f = -0.0F},
        [FOLD_FLOAT_PRODUCT] = {.f = 1},
        [FOLD_FLOAT_MAX] = {.f = -INFINITY},
        [FOLD_FLOAT_MIN] = {.f = INFINITY},
        [FOLD_NUMBER_MAX] = {.f = NAN},
        [FOLD_NUMBER_MIN] = {.f = NAN},
    };
    return splat(identities[fold].i);
}

/* Integers in the order of the floats, with both zeros alike, and `nan` for a NaN. */
INLINE vi32 order_floats(vf32 v, vi32 nan)
{
    vi32 bits = (vi32)(v + 0);
    return choose(is_nan(v), nan, bits ^ (bits >> 31 & INT32_MAX));
}

/* One element of 1, 2 or 4 bytes, all over a vector. */
INLINE vi32 repeat_element(const char *element, size_t size)
{
    if (size == 4)
        return load_splat(element);
    if (size == 1)
        return (vi32)(*(const int8_t *)element - (vi8){0});
    int16_t half;
    memcpy(&half, element, sizeof half);
    return (vi32)(half - (vi16){0});
}
