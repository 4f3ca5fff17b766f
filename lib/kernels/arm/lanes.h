/* The further primitives of tensor/lanes.h, in NEON. */
#pragma once

INLINE vi8 look_up(const int8_t *table, vi8 v)
{
    uint8x16_t index = (uint8x16_t)((vu8)v ^ 128);
    int8x16_t found = vqtbl4q_s8(vld1q_s8_x4(table), index);
    unrolled_for (int part = 64; part < 256; part += 64)
        found = vqtbx4q_s8(found, vld1q_s8_x4(table + part), index ^ (uint8_t)part);
    return (vi8)found;
}

INLINE bytes16 shuffle_bytes(bytes16 v, bytes16 index)
{
    return (bytes16)vqtbl1q_s8((int8x16_t)v, (uint8x16_t)index);
}

INLINE vi32 gather(const int32_t *table, vi32 index)
{
    return (vi32){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
}

INLINE vi32 load_i8(const void *from)
{
    return (vi32)vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8((int8x16_t)load_splat(from)))));
}

INLINE vi32 load_i16(const void *from)
{
    return (vi32)vmovl_s16(vreinterpret_s16_s8(vld1_s8(from)));
}

INLINE vf32 load_f16(const void *from)
{
    return (vf32)vcvt_f32_f16(vreinterpret_f16_s8(vld1_s8(from)));
}

INLINE vi16 pack_f16(vf32 v)
{
    return (vi16)vcombine_s16(vreinterpret_s16_f16(vcvt_f16_f32((float32x4_t)v)), vdup_n_s16(0));
}

INLINE vi32 min_i32(vi32 a, vi32 b)
{
    return (vi32)vminq_s32((int32x4_t)a, (int32x4_t)b);
}

INLINE vi32 max_i32(vi32 a, vi32 b)
{
    return (vi32)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

INLINE vi16 min_i16(vi16 a, vi16 b)
{
    return (vi16)vminq_s16((int16x8_t)a, (int16x8_t)b);
}

INLINE vi16 max_i16(vi16 a, vi16 b)
{
    return (vi16)vmaxq_s16((int16x8_t)a, (int16x8_t)b);
}

INLINE vi8 max_i8(vi8 a, vi8 b)
{
    return (vi8)vmaxq_s8((int8x16_t)a, (int8x16_t)b);
}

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
    return vminvq_s32((int32x4_t)v) < 0;
}

INLINE vi32 swap_lanes(vi32 v, int distance)
{
    int32x4_t x = (int32x4_t)v;
    return (vi32)(distance == 1 ? vrev64q_s32(x) : vextq_s32(x, x, 2));
}

INLINE vf32 square_root(vf32 v)
{
    return (vf32)vsqrtq_f32((float32x4_t)v);
}

INLINE vf32 round_down(vf32 v)
{
    return (vf32)vrndmq_f32((float32x4_t)v);
}

INLINE vi32 round_to_int(vf32 v)
{
    return (vi32)vcvtnq_s32_f32((float32x4_t)v);
}

INLINE struct wide multiply_wide(vi32 a, vi32 b)
{
    int32x4_t x = (int32x4_t)a, y = (int32x4_t)b;
    return (struct wide){
        {(vu64)vmull_s32(vget_low_s32(x), vget_low_s32(y)), (vu64)vmull_high_s32(x, y)}};
}

INLINE vi32 high_words(struct wide v)
{
    return (vi32)vuzp2q_s32((int32x4_t)v.half[0], (int32x4_t)v.half[1]);
}

INLINE vi32 low_words(struct wide v)
{
    return (vi32)vuzp1q_s32((int32x4_t)v.half[0], (int32x4_t)v.half[1]);
}
