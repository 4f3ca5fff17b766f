/* The AVX-512 intrinsics that the kernels use. One that is missing here fails the build. */
#pragma once
#pragma GCC system_header

union zmm {
    __m512i whole;
    __m512 floats;
    __m256i halves[2];
    __m256 float_halves[2];
    __m128i blocks[4];
    int8_t i8[64];
    int16_t i16[32];
    uint16_t u16[32];
    int32_t i32[16];
    int64_t i64[8];
    float f32[16];
};

#define ZMM(v) ((union zmm){(__m512i)(v)})

/* Defines a function whose result has `expression` as element i of the member named. */
#define EACH(type, name, parameters, member, expression)                                           \
    EMULATED type emulate_##name parameters                                                        \
    {                                                                                              \
        union zmm result;                                                                          \
        for (int i = 0; i < (int)(sizeof result / sizeof result.member[0]); i++)                   \
            result.member[i] = (expression);                                                       \
        return (type)result.whole;                                                                 \
    }

#define HALVES(name)                                                                               \
    EACH(__m512i, name, (__m512i a, __m512i b), halves,                                            \
         _mm256_##name(ZMM(a).halves[i], ZMM(b).halves[i]))
#define FLOAT_HALF(v) ZMM(v).float_halves[i]
#define FIELD(control, index) ((control) >> 2 * ((index) % 4) & 3)

static inline uint16_t to_bf16(float value)
{
    uint32_t bits = ((union zmm){.f32 = {flushed(value)}}).i32[0];
    return (isnan(value) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// clang-format off
HALVES(min_epi8)
HALVES(max_epi8)
HALVES(min_epi16)
HALVES(max_epi16)
HALVES(min_epi32)
HALVES(max_epi32)
HALVES(adds_epi16)
HALVES(unpacklo_epi8)
HALVES(unpackhi_epi8)
HALVES(unpacklo_epi16)
HALVES(unpackhi_epi16)
HALVES(unpacklo_epi32)
HALVES(unpackhi_epi32)
HALVES(shuffle_epi8)
HALVES(packs_epi32)
HALVES(packs_epi16)
HALVES(packus_epi32)
HALVES(mul_epi32)
EACH(__m512, fmadd_ps, (__m512 a, __m512 b, __m512 c), float_halves,
     _mm256_fmadd_ps(FLOAT_HALF(a), FLOAT_HALF(b), FLOAT_HALF(c)))
EACH(__m512, min_ps, (__m512 a, __m512 b), float_halves,
     _mm256_min_ps(FLOAT_HALF(a), FLOAT_HALF(b)))
EACH(__m512, max_ps, (__m512 a, __m512 b), float_halves,
     _mm256_max_ps(FLOAT_HALF(a), FLOAT_HALF(b)))
EACH(__m512, sqrt_ps, (__m512 a), float_halves, _mm256_sqrt_ps(FLOAT_HALF(a)))
EACH(__m512, floor_ps, (__m512 a), float_halves, _mm256_floor_ps(FLOAT_HALF(a)))
EACH(__m512, scalef_ps, (__m512 a, __m512 b), f32, (float)(a[i] * exp2(floor(b[i]))))
EACH(__m512i, cvtps_epi32, (__m512 a), halves, _mm256_cvtps_epi32(FLOAT_HALF(a)))
EACH(__m512, cvtph_ps, (__m256i a), float_halves,
     _mm256_cvtph_ps(((union zmm){.halves = {a}}).blocks[i]))
EACH(__m512i, cvtepi8_epi16, (__m256i a), i16, ((__v32qs)a)[i])
EACH(__m512i, cvtepi8_epi32, (__m128i a), i32, ((__v16qs)a)[i])
EACH(__m512i, cvtepi16_epi32, (__m256i a), i32, ((__v16hi)a)[i])
EACH(__m512i, cvtepu16_epi32, (__m256i a), i32, ((__v16hu)a)[i])
EACH(__m512i, pack_bf16, (__m512 a, __m512 b), u16, to_bf16(i < 16 ? a[i] : b[i - 16]))
EACH(__m512i, set1_epi16, (short a), i16, a)
EACH(__m512i, castsi256_si512, (__m256i a), halves, i ? _mm256_set1_epi8(0x5a) : a)
EACH(__m512i, permutexvar_epi32, (__m512i index, __m512i a), i32,
     ZMM(a).i32[ZMM(index).i32[i] & 15])
EACH(__m512i, permutexvar_epi64, (__m512i index, __m512i a), i64, a[index[i] & 7])
EACH(__m512i, permutex2var_epi16, (__m512i a, __m512i index, __m512i b), i16,
     ZMM(ZMM(index).i16[i] & 32 ? b : a).i16[ZMM(index).i16[i] & 31])
EACH(__m512i, shuffle_epi32, (__m512i a, int control), i32,
     ZMM(a).i32[i / 4 * 4 + FIELD(control, i)])
EACH(__m512i, mask_shuffle_epi32, (__m512i kept, __mmask16 mask, __m512i a, int control), i32,
     mask >> i & 1 ? ZMM(a).i32[i / 4 * 4 + FIELD(control, i)] : ZMM(kept).i32[i])
EACH(__m512, shuffle_ps, (__m512 a, __m512 b, int control), i32,
     ZMM(i % 4 < 2 ? a : b).i32[i / 4 * 4 + FIELD(control, i)])
EACH(__m512i, broadcast_i32x4, (__m128i a), blocks, a)
EACH(__m512i, shuffle_i32x4, (__m512i a, __m512i b, int control), blocks,
     ZMM(i < 2 ? a : b).blocks[FIELD(control, i)])
EACH(__m512i, mask_blend_epi8, (__mmask64 mask, __m512i a, __m512i b), i8,
     ZMM(mask >> i & 1 ? b : a).i8[i])
EACH(__m512i, mask_blend_epi16, (__mmask32 mask, __m512i a, __m512i b), i16,
     ZMM(mask >> i & 1 ? b : a).i16[i])
EACH(__m512i, mask_mov_epi32, (__m512i a, __mmask16 mask, __m512i b), i32,
     ZMM(mask >> i & 1 ? b : a).i32[i])
EACH(__m512i, mask_xor_epi32, (__m512i kept, __mmask16 mask, const void *from, __m512i bits), i8,
     mask >> i / 4 & 1 ? ((const int8_t *)from)[i] ^ ZMM(bits).i8[i] : ZMM(kept).i8[i])
EACH(__m512i, maskz_loadu_epi8, (__mmask64 mask, const void *from), i8,
     mask >> i & 1 ? ((const int8_t *)from)[i] : 0)
// clang-format on

/* Defines a function whose result has `expression` as bit i. */
#define EACH_BIT(type, name, parameters, expression)                                               \
    EMULATED type emulate_##name parameters                                                        \
    {                                                                                              \
        type mask = 0;                                                                             \
        for (int i = 0; i < 8 * (int)sizeof mask; i++)                                             \
            mask |= (type)((expression) != 0) << i;                                                \
        return mask;                                                                               \
    }

EACH_BIT(__mmask64, movepi8_mask, (__m512i a), ZMM(a).i8[i] < 0)
EACH_BIT(__mmask16, movepi32_mask, (__m512i a), ZMM(a).i32[i] < 0)
EACH_BIT(__mmask16, cmplt_epi32_mask, (__m512i a, __m512i b), ZMM(a).i32[i] < ZMM(b).i32[i])
EACH_BIT(__mmask32, test_epi16_mask, (__m512i a, __m512i b), ZMM(a &b).i16[i])

EMULATED void emulate_mask_storeu_epi8(void *to, __mmask64 mask, __m512i a)
{
    for (int i = 0; i < 64; i++)
        if (mask >> i & 1)
            ((int8_t *)to)[i] = ZMM(a).i8[i];
}

EMULATED __m512i emulate_maskz_compress_epi32(__mmask16 mask, __m512i a)
{
    union zmm result = {0};
    for (int i = 0, count = 0; i < 16; i++)
        if (mask >> i & 1)
            result.i32[count++] = ZMM(a).i32[i];
    return result.whole;
}

EMULATED __m128i emulate_cvtepi32_epi8(__m512i a)
{
    union zmm result = {0};
    for (int i = 0; i < 16; i++)
        result.i8[i] = (int8_t)ZMM(a).i32[i];
    return result.blocks[0];
}

#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(a, rounding)                                                               \
    _mm256_set_m128i(_mm256_cvtps_ph(ZMM(a).float_halves[1], rounding),                            \
                     _mm256_cvtps_ph(ZMM(a).float_halves[0], rounding))
#undef _mm512_extracti64x4_epi64
#define _mm512_extracti64x4_epi64(a, index) ZMM(a).halves[index]
#define _mm512_castsi512_si256(a) ZMM(a).halves[0]

/* Some compilers have these as macros. */
#undef _mm512_cmplt_epi32_mask
#undef _mm512_floor_ps
#undef _mm512_mask_blend_epi16
#undef _mm512_mask_blend_epi8
#undef _mm512_mask_shuffle_epi32
#undef _mm512_shuffle_epi32
#undef _mm512_shuffle_i32x4

#define _mm512_adds_epi16 emulate_adds_epi16
#define _mm512_castsi256_si512 emulate_castsi256_si512
#define _mm512_cmplt_epi32_mask emulate_cmplt_epi32_mask
#define _mm512_cvtepi16_epi32 emulate_cvtepi16_epi32
#define _mm512_cvtepi32_epi8 emulate_cvtepi32_epi8
#define _mm512_cvtepi8_epi16 emulate_cvtepi8_epi16
#define _mm512_cvtepi8_epi32 emulate_cvtepi8_epi32
#define _mm512_cvtepu16_epi32 emulate_cvtepu16_epi32
#define _mm512_cvtph_ps emulate_cvtph_ps
#define _mm512_cvtps_epi32 emulate_cvtps_epi32
#define _mm512_floor_ps emulate_floor_ps
#define _mm512_fmadd_ps emulate_fmadd_ps
#define _mm512_mask_blend_epi16 emulate_mask_blend_epi16
#define _mm512_mask_blend_epi8 emulate_mask_blend_epi8
#define _mm512_mask_mov_epi32 emulate_mask_mov_epi32
#define _mm512_mask_shuffle_epi32 emulate_mask_shuffle_epi32
#define _mm512_mask_storeu_epi8 emulate_mask_storeu_epi8
#define _mm512_maskz_compress_epi32 emulate_maskz_compress_epi32
#define _mm512_maskz_loadu_epi8 emulate_maskz_loadu_epi8
#define _mm512_max_epi16 emulate_max_epi16
#define _mm512_max_epi32 emulate_max_epi32
#define _mm512_max_epi8 emulate_max_epi8
#define _mm512_max_ps emulate_max_ps
#define _mm512_min_epi16 emulate_min_epi16
#define _mm512_min_epi32 emulate_min_epi32
#define _mm512_min_epi8 emulate_min_epi8
#define _mm512_min_ps emulate_min_ps
#define _mm512_movepi32_mask emulate_movepi32_mask
#define _mm512_movepi8_mask emulate_movepi8_mask
#define _mm512_mul_epi32 emulate_mul_epi32
#define _mm512_packs_epi16 emulate_packs_epi16
#define _mm512_packs_epi32 emulate_packs_epi32
#define _mm512_packus_epi32 emulate_packus_epi32
#define _mm512_permutex2var_epi16 emulate_permutex2var_epi16
#define _mm512_permutexvar_epi32 emulate_permutexvar_epi32
#define _mm512_permutexvar_epi64 emulate_permutexvar_epi64
#define _mm512_scalef_ps emulate_scalef_ps
#define _mm512_set1_epi16 emulate_set1_epi16
#define _mm512_shuffle_epi32 emulate_shuffle_epi32
#define _mm512_shuffle_epi8 emulate_shuffle_epi8
#define _mm512_shuffle_i32x4 emulate_shuffle_i32x4
#undef _mm512_shuffle_ps
#define _mm512_shuffle_ps emulate_shuffle_ps
#define _mm512_broadcast_i32x4 emulate_broadcast_i32x4
#define _mm512_sqrt_ps emulate_sqrt_ps
#define _mm512_test_epi16_mask emulate_test_epi16_mask
#define _mm512_unpackhi_epi16 emulate_unpackhi_epi16
#define _mm512_unpackhi_epi32 emulate_unpackhi_epi32
#define _mm512_unpackhi_epi8 emulate_unpackhi_epi8
#define _mm512_unpacklo_epi16 emulate_unpacklo_epi16
#define _mm512_unpacklo_epi32 emulate_unpacklo_epi32
#define _mm512_unpacklo_epi8 emulate_unpacklo_epi8
