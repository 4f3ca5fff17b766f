/* The primitives in plain C, for any CPU. A "block" is 16 bytes of a vector. */
#pragma once

#define VECTOR_REGISTERS 16

/* Whether the level has dot_i8(sum, a, w), which adds to each lane the products of its four bytes.
 * It reads `a` with BYTE_OFFSET added: 128 where the instruction takes it as unsigned. */
#define HAS_DOT_I8 0
#define BYTE_OFFSET 0

/* A level may define DOT_BF16_FEATURE. On a CPU that has it, dot_bf16(sum, a, w) adds to each float
 * lane the products of its two BF16, and may flush subnormals to zero. If it also defines
 * HAS_PACK_BF16, pack_bf16(a, b) rounds two vectors to one of BF16 on such a CPU, and flushes them
 * too. */

/* A level may define HAS_MASKS. Then mask_of(chosen) is a lane_mask, and load_flipped(v, mask,
 * address, bits) replaces the chosen lanes of `v` with those in memory, xor `bits`. It does not
 * touch the memory of the others. */

/* A level may define CROSSING_FEATURE. On a CPU that has it, products are crossed (crossed.h). */

/* Whether multiply_add rounds only once. */
#define FUSES_MULTIPLY_ADD 0

/* About how many nanoseconds one of the dot products takes, in a loop of them. */
#define DOT_COST 1.0

#define EACH_LANE(type, expression)                                                                \
    type result = {0};                                                                             \
    for (int i = 0; i < (int)(sizeof result / sizeof result[0]); i++)                              \
        result[i] = (expression);                                                                  \
    return result

#define SATURATE(value, low, high) ((value) < (low) ? (low) : (value) > (high) ? (high) : (value))

/* Adds to each lane the products of its two halves, wrapping. */
INLINE vi32 dot_i16(vi32 sum, vi16 a, vi16 w)
{
    vi32 low = ((vi32)((vu32)a << 16) >> 16) * ((vi32)((vu32)w << 16) >> 16);
    return (vi32)((vu32)sum + (vu32)low + (vu32)(((vi32)a >> 16) * ((vi32)w >> 16)));
}

/* a * b + c */
INLINE vf32 multiply_add(vf32 a, vf32 b, vf32 c)
{
    return a * b + c;
}

/* The same, for a sum that is held as vi32. */
INLINE vi32 dot_f32(vi32 sum, vf32 a, vf32 w)
{
    return (vi32)multiply_add(a, w, (vf32)sum);
}

/* Returns `v`, of which the compiler then knows nothing. Without it after a loop of sums, GCC
 * carries each sum through the loop once for every type that it is later viewed as. */
INLINE vi32 settled(vi32 v)
{
    return v;
}

/* Half a vector of signed bytes. */
INLINE vi16 load_widened(const void *from)
{
    EACH_LANE(vi16, ((const int8_t *)from)[i]);
}

/* A NaN in `v` stays. */
INLINE vf32 clamp_f32(vf32 v, vf32 low, vf32 high)
{
    EACH_LANE(vf32, SATURATE(v[i], low[i], high[i]));
}

INLINE vi8 clamp_i8(vi8 v, vi8 low, vi8 high)
{
    EACH_LANE(vi8, SATURATE(v[i], low[i], high[i]));
}

INLINE vi16 clamp_i16(vi16 v, vi16 low, vi16 high)
{
    EACH_LANE(vi16, SATURATE(v[i], low[i], high[i]));
}

INLINE vi16 add_saturating_i16(vi16 a, vi16 b)
{
    EACH_LANE(vi16, SATURATE(a[i] + b[i], INT16_MIN, INT16_MAX));
}

/* Within each block, the low or the high halves of `a` and `b`, alternating. */
INLINE vi8 zip_i8(vi8 a, vi8 b, bool high)
{
    EACH_LANE(vi8, (i % 2 ? b : a)[high * 8 + i / 2]);
}

INLINE vi16 zip_i16(vi16 a, vi16 b, bool high)
{
    EACH_LANE(vi16, (i % 2 ? b : a)[high * 4 + i / 2]);
}

/* Within each block, the even or the odd lanes of `a`, and then those of `b`. */
INLINE vi32 unzip_i32(vi32 a, vi32 b, bool odd)
{
    EACH_LANE(vi32, (i < 2 ? a : b)[i % 2 * 2 + odd]);
}

/* 16 bytes of memory in every block. */
INLINE vi32 load_block(const void *from)
{
    return load(from);
}

/* Each block as a matrix of four by four. */
INLINE vi8 transpose_blocks(vi8 v)
{
    EACH_LANE(vi8, v[i % 4 * 4 + i / 4]);
}

/* Within each block, `a` and then `b`, saturated to half their width. */
INLINE vi16 pack_i32(vi32 a, vi32 b)
{
    EACH_LANE(vi16, SATURATE((i < 4 ? a : b)[i % 4], INT16_MIN, INT16_MAX));
}

INLINE vi8 pack_i16(vi16 a, vi16 b)
{
    EACH_LANE(vi8, SATURATE((i < 8 ? a : b)[i % 8], INT8_MIN, INT8_MAX));
}

/* Puts in order across blocks what one round of packs made of two vectors, or two rounds of four.
 */
INLINE vi32 order_halves(vi32 packed)
{
    return packed;
}

INLINE vi32 order_quarters(vi32 packed)
{
    return packed;
}

/* The inverses of those two, ahead of one or two rounds of zips. */
INLINE vi32 part_halves(vi32 v)
{
    return v;
}

INLINE vi32 part_quarters(vi32 v)
{
    return v;
}

struct factor {
    int32_t multiplier[LANES];
    int64_t addend[LANES];
};

INLINE void factor_set(struct factor *factor, int lane, int32_t multiplier, int64_t addend)
{
    factor->multiplier[lane] = multiplier;
    factor->addend[lane] = addend;
}

/* (v * multiplier + addend) >> 32, computed in 64 bits. */
INLINE vi32 multiply_high(vi32 v, const struct factor *factor)
{
    EACH_LANE(vi32, ((int64_t)v[i] * factor->multiplier[i] + factor->addend[i]) >> 32);
}
