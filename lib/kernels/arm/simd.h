/* The primitives in AArch64 NEON with the dot product. */
#pragma once

#include <arm_neon.h>

#define VECTOR_REGISTERS 32
#define HAS_DOT_I8 1
#define BYTE_OFFSET 0
#define DOT_BF16_FEATURE CPU_ARM_BF16
#define FUSES_MULTIPLY_ADD 1
#define DOT_COST 0.25

INLINE vi32 dot_i8(vi32 sum, vi8 a, vi8 w)
{
    return (vi32)vdotq_s32((int32x4_t)sum, (int8x16_t)a, (int8x16_t)w);
}

INLINE vi32 dot_i16(vi32 sum, vi16 a, vi16 w)
{
    int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)w));
    int32x4_t high = vmull_high_s16((int16x8_t)a, (int16x8_t)w);
    return (vi32)((vu32)sum + (vu32)vpaddq_s32(low, high));
}

INLINE vf32 multiply_add(vf32 a, vf32 b, vf32 c)
{
    return (vf32)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}

INLINE vi32 dot_f32(vi32 sum, vf32 a, vf32 w)
{
    __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(w));
    return sum;
}

INLINE vi32 dot_bf16(vi32 sum, vi16 a, vi16 w)
{
    __asm__(".arch_extension bf16\n\tbfdot %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(a), "w"(w));
    return sum;
}

INLINE vi32 settled(vi32 v)
{
    __asm__ volatile("" : "+w"(v));
    return v;
}

INLINE vi16 load_widened(const void *from)
{
    return (vi16)vmovl_s8(vld1_s8(from));
}

INLINE vf32 clamp_f32(vf32 v, vf32 low, vf32 high)
{
    return (vf32)vminq_f32(vmaxq_f32((float32x4_t)v, (float32x4_t)low), (float32x4_t)high);
}

INLINE vi8 clamp_i8(vi8 v, vi8 low, vi8 high)
{
    return (vi8)vminq_s8(vmaxq_s8((int8x16_t)v, (int8x16_t)low), (int8x16_t)high);
}

INLINE vi16 clamp_i16(vi16 v, vi16 low, vi16 high)
{
    return (vi16)vminq_s16(vmaxq_s16((int16x8_t)v, (int16x8_t)low), (int16x8_t)high);
}

INLINE vi16 add_saturating_i16(vi16 a, vi16 b)
{
    return (vi16)vqaddq_s16((int16x8_t)a, (int16x8_t)b);
}

INLINE vi8 zip_i8(vi8 a, vi8 b, bool high)
{
    int8x16_t x = (int8x16_t)a, y = (int8x16_t)b;
    return (vi8)(high ? vzip2q_s8(x, y) : vzip1q_s8(x, y));
}

INLINE vi16 zip_i16(vi16 a, vi16 b, bool high)
{
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return (vi16)(high ? vzip2q_s16(x, y) : vzip1q_s16(x, y));
}

INLINE vi32 unzip_i32(vi32 a, vi32 b, bool odd)
{
    int32x4_t x = (int32x4_t)a, y = (int32x4_t)b;
    return (vi32)(odd ? vuzp2q_s32(x, y) : vuzp1q_s32(x, y));
}

INLINE vi32 load_block(const void *from)
{
    return load(from);
}

INLINE vi8 transpose_blocks(vi8 v)
{
    return __builtin_shufflevector(v, v, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
}

INLINE vi16 pack_i32(vi32 a, vi32 b)
{
    return (vi16)vqmovn_high_s32(vqmovn_s32((int32x4_t)a), (int32x4_t)b);
}

INLINE vi8 pack_i16(vi16 a, vi16 b)
{
    return (vi8)vqmovn_high_s16(vqmovn_s16((int16x8_t)a), (int16x8_t)b);
}

INLINE vi32 order_halves(vi32 packed)
{
    return packed;
}

INLINE vi32 order_quarters(vi32 packed)
{
    return packed;
}

INLINE vi32 part_halves(vi32 v)
{
    return v;
}

INLINE vi32 part_quarters(vi32 v)
{
    return v;
}

struct factor {
    vi32 multiplier;
    vi64 addend[2];
};

INLINE void factor_set(struct factor *factor, int lane, int32_t multiplier, int64_t addend)
{
    factor->multiplier[lane] = multiplier;
    factor->addend[lane / 2][lane % 2] = addend;
}

INLINE vi32 multiply_high(vi32 v, const struct factor *factor)
{
    int32x4_t x = (int32x4_t)v, m = (int32x4_t)factor->multiplier;
    int64x2_t low = vmlal_s32((int64x2_t)factor->addend[0], vget_low_s32(x), vget_low_s32(m));
    int64x2_t high = vmlal_high_s32((int64x2_t)factor->addend[1], x, m);
    return (vi32)vuzp2q_s32(vreinterpretq_s32_s64(low), vreinterpretq_s32_s64(high));
}
