/* The further primitives of tensor/lanes.h, in AVX2 and AVX-512. */
#pragma once

INLINE x86_half load_half(const void *from)
{
    x86_half half;
    memcpy(&half, from, sizeof half);
    return half;
}

INLINE vi32 load_i8(const void *from)
{
    return (vi32)X86(cvtepi8_epi32)(LANES == 16 ? _mm_loadu_si128(from) : _mm_loadl_epi64(from));
}

INLINE vi32 load_i16(const void *from)
{
    return (vi32)X86(cvtepi16_epi32)(load_half(from));
}

INLINE vf32 load_f16(const void *from)
{
    return X86(cvtph_ps)(load_half(from));
}

INLINE bytes16 shuffle_bytes(bytes16 v, bytes16 index)
{
    return (bytes16)_mm_shuffle_epi8((__m128i)v, (__m128i)index);
}

INLINE vi32 min_i32(vi32 a, vi32 b)
{
    return (vi32)X86_BINARY(min_epi32, a, b);
}

INLINE vi32 max_i32(vi32 a, vi32 b)
{
    return (vi32)X86_BINARY(max_epi32, a, b);
}

INLINE vi8 max_i8(vi8 a, vi8 b)
{
    return (vi8)X86_BINARY(max_epi8, a, b);
}

INLINE vi16 min_i16(vi16 a, vi16 b)
{
    return (vi16)X86_BINARY(min_epi16, a, b);
}

INLINE vi16 max_i16(vi16 a, vi16 b)
{
    return (vi16)X86_BINARY(max_epi16, a, b);
}

INLINE vf32 max_f32(vf32 a, vf32 b)
{
    return X86(max_ps)(a, b);
}

INLINE vf32 min_f32(vf32 a, vf32 b)
{
    return X86(min_ps)(a, b);
}

INLINE vf32 square_root(vf32 v)
{
    return X86(sqrt_ps)(v);
}

INLINE vf32 round_down(vf32 v)
{
    return X86(floor_ps)(v);
}

/* The instruction gives INT32_MIN for whatever is out of range. */
INLINE vi32 round_to_int(vf32 v)
{
    return (vi32)X86(cvtps_epi32)(v) ^ (v >= 0x1p31F);
}

/* Even lanes, then odd ones. */
INLINE struct wide multiply_wide(vi32 a, vi32 b)
{
    return (struct wide){{(vu64)X86_BINARY(mul_epi32, a, b),
                          (vu64)X86_BINARY(mul_epi32, (vu64)a >> 32, (vu64)b >> 32)}};
}

INLINE vi32 high_words(struct wide v)
{
    return high_halves((vi64)v.half[0], (vi64)v.half[1]);
}

INLINE vi32 low_words(struct wide v)
{
    return (vi32)((v.half[0] & UINT32_MAX) | v.half[1] << 32);
}

#ifdef SIMD_AVX512

/* Each word of `index` has a byte in its low half, and gets that byte's entry there. */
INLINE vu16 look_up_low(const int8_t *table, vu16 index)
{
    __m512i pair = (__m512i)(index >> 1), found[2];
    unrolled_for (int i = 0; i < 2; i++)
        found[i] = _mm512_permutex2var_epi16((__m512i)load(table + 128 * i), pair,
                                             (__m512i)load(table + 128 * i + 64));
    __mmask32 negative = _mm512_test_epi16_mask((__m512i)index, _mm512_set1_epi16(0x80));
    return (vu16)_mm512_mask_blend_epi16(negative, found[1], found[0]) >> (index << 3 & 8);
}

INLINE vi8 look_up(const int8_t *table, vi8 v)
{
    vu16 even = look_up_low(table, (vu16)v), odd = look_up_low(table, (vu16)v >> 8);
    return (vi8)((even & 0xff) | odd << 8);
}

#ifdef __AVX512F__
/* The first processors with VNNI lack VBMI, so the compiler is not told of it. */
INLINE vi8 look_up_quickly(const int8_t *table, vi8 v)
{
    if (!__builtin_cpu_supports("avx512vbmi"))
        return look_up(table, v);
    __m512i found[] = {(__m512i)v, (__m512i)v};
    unrolled_for (int i = 0; i < 2; i++)
        __asm__ volatile("vpermi2b %2, %1, %0"
                         : "+v"(found[i])
                         : "v"(load(table + 128 * i)), "v"(load(table + 128 * i + 64)));
    return (vi8)_mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)v), found[1], found[0]);
}

/* Where no value is subnormal, the instruction of some processors rounds as round_to_bf16 does. */
INLINE bool can_pack_bf16(const vi32 v[], size_t count)
{
    enum { SUBNORMAL = 0x20 };
    __mmask16 found = 0;
    unrolled_for (size_t k = 0; k < count; k++)
        found = _kor_mask16(found, _mm512_fpclass_ps_mask((__m512)v[k], SUBNORMAL));
    return !found && __builtin_cpu_supports("avx512bf16");
}
#define CAN_PACK_BF16 1
#else /* the tests' emulation */
#define look_up_quickly look_up
#endif

/* In a table of 512. It takes the place of `gather`, which is slower. */
INLINE vi16 look_up_words(const int16_t *table, vi16 index)
{
    __m512i found[8];
    unrolled_for (int i = 0; i < 8; i++)
        found[i] = _mm512_permutex2var_epi16((__m512i)load(table + 64 * i), (__m512i)index,
                                             (__m512i)load(table + 64 * i + 32));
    unrolled_for (int count = 4; count > 0; count /= 2) {
        __mmask32 set = _mm512_test_epi16_mask((__m512i)index, _mm512_set1_epi16(256 / count));
        unrolled_for (int i = 0; i < count; i++)
            found[i] = _mm512_mask_blend_epi16(set, found[2 * i], found[2 * i + 1]);
    }
    return (vi16)found[0];
}

INLINE vi16 pack_f16(vf32 v)
{
    return (vi16)_mm512_castsi256_si512(_mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE bool any_negative(vi32 v)
{
    return _mm512_movepi32_mask((__m512i)v);
}

INLINE size_t store_chosen(uint8_t *to, vu8 v, vu8 chosen)
{
    vu16 pairs = (vu16)v | (vu16)v >> 8;
    uint32_t mask = _mm512_test_epi16_mask((__m512i)chosen, (__m512i)chosen);
    unrolled_for (int i = 0; i < 2; i++) {
        __m512i wide = _mm512_cvtepu16_epi32(i ? _mm512_extracti64x4_epi64((__m512i)pairs, 1)
                                               : _mm512_castsi512_si256((__m512i)pairs));
        __m128i bytes = _mm512_cvtepi32_epi8(_mm512_maskz_compress_epi32(mask >> 16 * i, wide));
        memcpy(to + i * __builtin_popcount(mask & 0xffff), &bytes, sizeof bytes);
    }
    return __builtin_popcount(mask);
}

INLINE vi32 choose_less(vi32 x, vi32 y, vi32 a, vi32 b)
{
    return (vi32)_mm512_mask_mov_epi32((__m512i)b, _mm512_cmplt_epi32_mask((__m512i)x, (__m512i)y),
                                       (__m512i)a);
}

INLINE void deal_blocks(vi32 v[4])
{
    unrolled_for (int round = 0; round < 2; round++) {
        __m512i a = (__m512i)v[0], b = (__m512i)v[1], c = (__m512i)v[2], d = (__m512i)v[3];
        v[0] = (vi32)_mm512_shuffle_i32x4(a, b, 0x88);
        v[1] = (vi32)_mm512_shuffle_i32x4(c, d, 0x88);
        v[2] = (vi32)_mm512_shuffle_i32x4(a, b, 0xdd);
        v[3] = (vi32)_mm512_shuffle_i32x4(c, d, 0xdd);
    }
}

INLINE vi32 swap_lanes(vi32 v, int distance)
{
    __m512i x = (__m512i)v;
    return (vi32)(distance == 1   ? _mm512_shuffle_epi32(x, _MM_PERM_CDAB)
                  : distance == 2 ? _mm512_shuffle_epi32(x, _MM_PERM_BADC)
                  : distance == 4 ? _mm512_shuffle_i32x4(x, x, _MM_PERM_CDAB)
                                  : _mm512_shuffle_i32x4(x, x, _MM_PERM_BADC));
}

#else

INLINE __m256i look_up_16(const int8_t *entries, vi8 index)
{
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_half(entries)), (__m256i)index);
}

/* vpshufb takes bits 0 to 3 of an index, and gives zero if bit 7 is set. Blends take the rest. */
INLINE __m256i look_up_rows(const int8_t *table, vi8 v)
{
    __m256i low = look_up_16(table, v ^ INT8_MIN) | look_up_16(table + 128, v);
    __m256i high = look_up_16(table + 16, v ^ INT8_MIN) | look_up_16(table + 144, v);
    return _mm256_blendv_epi8(low, high, (__m256i)((vu16)v << 3));
}

INLINE vi8 look_up(const int8_t *table, vi8 v)
{
    __m256i bit_5 = (__m256i)((vu16)v << 2), bit_6 = (__m256i)((vu16)v << 1);
    __m256i low = _mm256_blendv_epi8(look_up_rows(table, v), look_up_rows(table + 32, v), bit_5);
    __m256i high =
        _mm256_blendv_epi8(look_up_rows(table + 64, v), look_up_rows(table + 96, v), bit_5);
    return (vi8)_mm256_blendv_epi8(low, high, bit_6);
}

INLINE vi32 gather(const int32_t *table, vi32 index)
{
    return (vi32)_mm256_i32gather_epi32(table, (__m256i)index, 4);
}

INLINE vi16 pack_f16(vf32 v)
{
    return (vi16)_mm256_castsi128_si256(_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE bool any_negative(vi32 v)
{
    return _mm256_movemask_ps((__m256)v);
}

/* Eight bytes at a time, whatever is left, so that the branch is easy to predict. */
INLINE size_t store_chosen(uint8_t *to, vu8 v, vu8 chosen)
{
    uint32_t mask = _mm256_movemask_epi8((__m256i)chosen);
    uint8_t bytes[VECTOR_BYTES + 1];
    store(bytes, (vi32)v);
    bytes[VECTOR_BYTES] = 0;
    for (uint32_t left = mask; left; to += 8)
        unrolled_for (int i = 0; i < 8; i++, left &= left - 1)
            to[i] = bytes[_tzcnt_u32(left)];
    return __builtin_popcount(mask);
}

INLINE vi32 swap_lanes(vi32 v, int distance)
{
    __m256i x = (__m256i)v;
    return (vi32)(distance == 1   ? _mm256_shuffle_epi32(x, 0xb1)
                  : distance == 2 ? _mm256_shuffle_epi32(x, 0x4e)
                                  : _mm256_permute2x128_si256(x, x, 1));
}

#endif
