/* The further primitives of tensor/lanes.h, in plain C. */
#pragma once

#define FP16_FORMAT ((struct float_format){16, 10, 15, 0x7c00, true})

/* `table` has 256 entries, and starts with the one for -128. */
INLINE vi8 look_up(const int8_t *table, vi8 v)
{
    EACH_LANE(vi8, table[v[i] + 128]);
}

/* Each index is below 16. */
INLINE bytes16 shuffle_bytes(bytes16 v, bytes16 index)
{
    EACH_LANE(bytes16, v[index[i]]);
}

INLINE vi32 gather(const int32_t *table, vi32 index)
{
    EACH_LANE(vi32, table[index[i]]);
}

/* These convert LANES elements. */
INLINE vi32 load_i8(const void *from)
{
    EACH_LANE(vi32, ((const int8_t *)from)[i]);
}

INLINE vi32 load_i16(const void *from)
{
    int16_t elements[LANES];
    memcpy(elements, from, sizeof elements);
    EACH_LANE(vi32, elements[i]);
}

INLINE vf32 load_f16(const void *from)
{
    return widen_floats_of(FP16_FORMAT, load_i16(from));
}

/* The first half of the result holds them. */
INLINE vi16 pack_f16(vf32 v)
{
    return pack_i32(narrow_floats_to(FP16_FORMAT, v), splat(0));
}

INLINE vi32 min_i32(vi32 a, vi32 b)
{
    return choose(a < b, a, b);
}

INLINE vi32 max_i32(vi32 a, vi32 b)
{
    return choose(a > b, a, b);
}

INLINE vi8 max_i8(vi8 a, vi8 b)
{
    return (vi8)choose((vi32)(a > b), (vi32)a, (vi32)b);
}

INLINE vi16 min_i16(vi16 a, vi16 b)
{
    return (vi16)choose((vi32)(a < b), (vi32)a, (vi32)b);
}

INLINE vi16 max_i16(vi16 a, vi16 b)
{
    return (vi16)choose((vi32)(a > b), (vi32)a, (vi32)b);
}

/* These two give `b` if either is a NaN. */
INLINE vf32 max_f32(vf32 a, vf32 b)
{
    return (vf32)choose(a > b, (vi32)a, (vi32)b);
}

INLINE vf32 min_f32(vf32 a, vf32 b)
{
    return (vf32)choose(a < b, (vi32)a, (vi32)b);
}

INLINE bool any_negative(vi32 v)
{
    return (v[0] | v[1] | v[2] | v[3]) < 0;
}

/* Lane i gets lane i ^ distance, which is a constant power of two. */
INLINE vi32 swap_lanes(vi32 v, int distance)
{
    EACH_LANE(vi32, v[i ^ distance]);
}

INLINE vf32 square_root(vf32 v)
{
    EACH_LANE(vf32, sqrtf(v[i]));
}

INLINE vf32 round_down(vf32 v)
{
    EACH_LANE(vf32, floorf(v[i]));
}

/* To the nearest, with ties to even, and saturating. A NaN gives any result. */
INLINE vi32 round_to_int(vf32 v)
{
    EACH_LANE(vi32, v[i] >= 0x1p31F ? INT32_MAX : v[i] > -0x1p31F ? (int)rintf(v[i]) : INT32_MIN);
}

INLINE struct wide multiply_wide(vi32 a, vi32 b)
{
    return (struct wide){{{(int64_t)a[0] * b[0], (int64_t)a[1] * b[1]},
                          {(int64_t)a[2] * b[2], (int64_t)a[3] * b[3]}}};
}

INLINE vi32 high_words(struct wide v)
{
    EACH_LANE(vi32, v.half[i / 2][i % 2] >> 32);
}

INLINE vi32 low_words(struct wide v)
{
    EACH_LANE(vi32, v.half[i / 2][i % 2]);
}
