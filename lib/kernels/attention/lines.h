/* How both skinny products read their lines and stage their rows. */
#pragma once

#include "base/arith.h"
#include "kernels/attention/skinny.h"
#include "kernels/tensor/lanes.h"

#define score_skinny LEVELED(score_skinny)

kernel_fn score_skinny;

/* A cache comes from memory, in runs too short for the CPU to learn: so ask for the line of a later
 * token. It need not exist. */
INLINE void prefetch_line(const char *line, size_t pitch, size_t size)
{
    enum { TOKENS_AHEAD = 32 };
    for (size_t i = 0; i < size;
         i += TOSA_ALIGNMENT) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        __builtin_prefetch((const void *)((uintptr_t)line + TOKENS_AHEAD * pitch + i));
}

/* Bytes are multiplied as pairs of int16, and all floats as FP32. */
INLINE size_t vector_length(tosa_dtype dtype)
{
    return dtype == TOSA_INT8 ? 2 * LANES : LANES;
}

INLINE vi32 load_vector(tosa_dtype dtype, const void *from)
{
    return dtype == TOSA_INT8 ? (vi32)load_widened(from) : load_lanes(dtype, from);
}

/* Zeros follow the first `count` elements. */
INLINE vi32 load_tail(tosa_dtype dtype, const char *from, size_t count)
{
    vi32 bytes = load_some(from, count * element_size(dtype));
    return load_vector(dtype, &bytes);
}

INLINE vi32 add_products(tosa_dtype dtype, vi32 sum, vi32 a, vi32 b)
{
    return dtype == TOSA_INT8 ? dot_i16(sum, (vi16)a, (vi16)b) : dot_f32(sum, (vf32)a, (vf32)b);
}

/* Writes `count` elements of a row as whole vectors, less their zero point and with zeros behind.
 * Returns what the lines' zero point adds to a product with them. */
INLINE int32_t stage_row(const struct skinny *s, const char *from, size_t count, vi32 *to)
{
    size_t length = vector_length(s->row_dtype), size = element_size(s->row_dtype);
    bool bytes = s->row_dtype == TOSA_INT8;
    vi32 totals = {0};
    for (size_t i = 0; i < count; i += length, to++) {
        size_t left = count - i;
        *to = left < length ? load_tail(s->row_dtype, from + i * size, left)
                            : load_vector(s->row_dtype, from + i * size);
        if (!bytes)
            continue;
        vi16 numbers = (vi16)(lane_numbers() * 0x20002 + 0x10000);
        vi16 inside = numbers < (int16_t)min_int(left, length);
        *to = (vi32)(((vi16)*to - (int16_t)s->row_zero) & inside);
        totals = dot_i16(totals, (vi16)*to, (vi16)splat(0x10001));
    }
    uint32_t total = 0;
    for (int i = 0; i < LANES; i++)
        total += (uint32_t)totals[i];
    return (int32_t)(total * (uint32_t)s->line_zero);
}

#define BY_DTYPE(dtype, function, ...)                                                             \
    ((dtype) == TOSA_INT8   ? function(TOSA_INT8, __VA_ARGS__)                                     \
     : (dtype) == TOSA_FP16 ? function(TOSA_FP16, __VA_ARGS__)                                     \
     : (dtype) == TOSA_BF16 ? function(TOSA_BF16, __VA_ARGS__)                                     \
                            : function(TOSA_FP32, __VA_ARGS__))
