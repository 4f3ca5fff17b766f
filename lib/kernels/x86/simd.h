/* The primitives in AVX2 with or without VNNI, and in AVX-512 with it. */
#pragma once

#include <immintrin.h>

#ifdef SIMD_AVX512
#define X86(name) _mm512_##name
typedef __m512i x86_vector;
typedef __m256i x86_half;
#define VECTOR_REGISTERS 32
#define DOT_BF16_FEATURE CPU_AVX512_BF16
#define HAS_MASKS 1
#define HAS_PACK_BF16 1
#define CROSSING_FEATURE CPU_SPARE_ADDERS
#else
#define X86(name) _mm256_##name
typedef __m256i x86_vector;
typedef __m128i x86_half;
#define VECTOR_REGISTERS 16
#endif

#if defined SIMD_AVX512 || defined SIMD_VNNI
#define HAS_DOT_I8 1
#define BYTE_OFFSET 128
#else
#define HAS_DOT_I8 0 /* vpmaddubsw saturates */
#define BYTE_OFFSET 0
#endif

#define FUSES_MULTIPLY_ADD 1
#define DOT_COST 0.25

#define X86_BINARY(name, a, b) X86(name)((x86_vector)(a), (x86_vector)(b))

INLINE vf32 multiply_add(vf32 a, vf32 b, vf32 c)
{
    return X86(fmadd_ps)(a, b, c);
}

INLINE vi16 load_widened(const void *from)
{
    x86_half bytes;
    memcpy(&bytes, from, sizeof bytes);
    return (vi16)X86(cvtepi8_epi16)(bytes);
}

INLINE vf32 clamp_f32(vf32 v, vf32 low, vf32 high)
{
    return X86(min_ps)(high, X86(max_ps)(low, v));
}

INLINE vi8 clamp_i8(vi8 v, vi8 low, vi8 high)
{
    return (vi8)X86_BINARY(min_epi8, X86_BINARY(max_epi8, v, low), high);
}

INLINE vi16 clamp_i16(vi16 v, vi16 low, vi16 high)
{
    return (vi16)X86_BINARY(min_epi16, X86_BINARY(max_epi16, v, low), high);
}

INLINE vi16 add_saturating_i16(vi16 a, vi16 b)
{
    return (vi16)X86_BINARY(adds_epi16, a, b);
}

INLINE vi8 zip_i8(vi8 a, vi8 b, bool high)
{
    return (vi8)(high ? X86_BINARY(unpackhi_epi8, a, b) : X86_BINARY(unpacklo_epi8, a, b));
}

INLINE vi16 zip_i16(vi16 a, vi16 b, bool high)
{
    return (vi16)(high ? X86_BINARY(unpackhi_epi16, a, b) : X86_BINARY(unpacklo_epi16, a, b));
}

INLINE vi32 unzip_i32(vi32 a, vi32 b, bool odd)
{
#ifdef SIMD_AVX512
    return (vi32)(odd ? _mm512_shuffle_ps((__m512)a, (__m512)b, 0xdd)
                      : _mm512_shuffle_ps((__m512)a, (__m512)b, 0x88));
#else
    return (vi32)(odd ? _mm256_shuffle_ps((__m256)a, (__m256)b, 0xdd)
                      : _mm256_shuffle_ps((__m256)a, (__m256)b, 0x88));
#endif
}

INLINE vi32 load_block(const void *from)
{
#ifdef SIMD_AVX512
    return (vi32)_mm512_broadcast_i32x4(_mm_loadu_si128(from));
#else
    return (vi32)_mm256_broadcastsi128_si256(_mm_loadu_si128(from));
#endif
}

/* Lane i is that of `table` which index[i] names, modulo LANES. Only x86 has it. */
INLINE vi32 permute(vi32 table, vi32 index)
{
#ifdef SIMD_AVX512
    return (vi32)X86_BINARY(permutexvar_epi32, index, table);
#else
    return (vi32)X86_BINARY(permutevar8x32_epi32, table, index);
#endif
}

INLINE vi8 transpose_blocks(vi8 v)
{
    vi32 order = {0};
    unrolled_for (int i = 0; i < LANES; i++)
        order[i] = 0x0c080400 + i % 4 * 0x01010101;
    return (vi8)X86_BINARY(shuffle_epi8, v, order);
}

INLINE vi16 pack_i32(vi32 a, vi32 b)
{
    return (vi16)X86_BINARY(packs_epi32, a, b);
}

INLINE vi8 pack_i16(vi16 a, vi16 b)
{
    return (vi8)X86_BINARY(packs_epi16, a, b);
}

/* Even lanes, then odd ones: vpmuldq multiplies only the even. */
struct factor {
    vi64 multiplier[2], addend[2];
};

INLINE void factor_set(struct factor *factor, int lane, int32_t multiplier, int64_t addend)
{
    factor->multiplier[lane % 2][lane / 2] = multiplier;
    factor->addend[lane % 2][lane / 2] = addend;
}

INLINE vi32 high_halves(vi64 even, vi64 odd)
{
#ifdef SIMD_AVX512
    return (vi32)_mm512_mask_shuffle_epi32((__m512i)odd, 0x5555, (__m512i)even, _MM_PERM_DDBB);
#else
    return (vi32)_mm256_blend_epi32(_mm256_shuffle_epi32((__m256i)even, 0xf5), (__m256i)odd, 0xaa);
#endif
}

INLINE vi32 multiply_high(vi32 v, const struct factor *factor)
{
    vi64 even = (vi64)X86_BINARY(mul_epi32, v, factor->multiplier[0]);
    vi64 odd = (vi64)X86_BINARY(mul_epi32, (vu64)v >> 32, factor->multiplier[1]);
    return high_halves(even + factor->addend[0], odd + factor->addend[1]);
}

/* The sums below are written in assembly because GCC 12 copies an intrinsic's accumulator to
 * another register and back, and then spills a tile that would have fitted. The tests' emulation
 * has its own form of these macros. */
#ifndef X86_ACCUMULATE
#ifdef SIMD_VNNI
#define X86_ENCODING "%{vex%} " /* or the assembler would choose that of AVX-512 */
#else
#define X86_ENCODING ""
#endif
#define X86_ACCUMULATE(instruction, sum, a, w)                                                     \
    __asm__(X86_ENCODING #instruction " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(w))
#define X86_LOAD_FLIPPED(v, mask, address, bits)                                                   \
    __asm__("vpxord %2, %3, %0%{%1%}"                                                              \
            : "+v"(v)                                                                              \
            : "Yk"(mask), "m"(*(const vi32 *)(address)), "v"(bits))
#define X86_PACK_BF16(packed, a, b)                                                                \
    __asm__ volatile("vcvtne2ps2bf16 %1, %2, %0" : "=v"(packed) : "v"(a), "v"(b))
#define X86_SETTLE(value) __asm__ volatile("" : "+v"(value))
#endif

INLINE vi32 dot_f32(vi32 sum, vf32 a, vf32 w)
{
    X86_ACCUMULATE(vfmadd231ps, sum, a, w);
    return sum;
}

INLINE vi32 settled(vi32 v)
{
    X86_SETTLE(v);
    return v;
}

#if HAS_DOT_I8

INLINE vi32 dot_i8(vi32 sum, vi8 a, vi8 w)
{
    X86_ACCUMULATE(vpdpbusd, sum, a, w);
    return sum;
}

INLINE vi32 dot_i16(vi32 sum, vi16 a, vi16 w)
{
    X86_ACCUMULATE(vpdpwssd, sum, a, w);
    return sum;
}

#else

INLINE vi32 dot_i16(vi32 sum, vi16 a, vi16 w)
{
    vi32 products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(products)
            : "x"(a), "x"(w));
    return sum;
}

#endif

#ifdef SIMD_AVX512

INLINE vi32 dot_bf16(vi32 sum, vi16 a, vi16 w)
{
    X86_ACCUMULATE(vdpbf16ps, sum, a, w);
    return sum;
}

INLINE vi16 pack_bf16(vf32 a, vf32 b)
{
    vi16 packed;
    X86_PACK_BF16(packed, a, b);
    return packed;
}

typedef __mmask16 lane_mask;

INLINE lane_mask mask_of(vi32 chosen)
{
    return _mm512_movepi32_mask((__m512i)chosen);
}

INLINE vi32 load_flipped(vi32 v, lane_mask mask, uintptr_t address, vi32 bits)
{
    X86_LOAD_FLIPPED(v, mask, address, bits); /* NOLINT(performance-no-int-to-ptr) */
    return v;
}

INLINE vi32 order_halves(vi32 packed)
{
    return (vi32)X86_BINARY(permutexvar_epi64, ((vi64){0, 2, 4, 6, 1, 3, 5, 7}), packed);
}

INLINE vi32 order_quarters(vi32 packed)
{
    vi32 order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (vi32)X86_BINARY(permutexvar_epi32, order, packed);
}

INLINE vi32 part_halves(vi32 v)
{
    return (vi32)X86_BINARY(permutexvar_epi64, ((vi64){0, 4, 1, 5, 2, 6, 3, 7}), v);
}

INLINE vi32 part_quarters(vi32 v)
{
    return order_quarters(v);
}

INLINE vi32 load_some(const void *from, size_t size)
{
    return (vi32)_mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, size), from);
}

INLINE void store_some(void *to, vi32 v, size_t size)
{
    _mm512_mask_storeu_epi8(to, _bzhi_u64(UINT64_MAX, size), (__m512i)v);
}

#else

INLINE vi32 order_halves(vi32 packed)
{
    return (vi32)_mm256_permute4x64_epi64((__m256i)packed, 0xd8);
}

INLINE vi32 order_quarters(vi32 packed)
{
    return (vi32)X86_BINARY(permutevar8x32_epi32, packed, ((vi32){0, 4, 1, 5, 2, 6, 3, 7}));
}

INLINE vi32 part_halves(vi32 v)
{
    return order_halves(v);
}

INLINE vi32 part_quarters(vi32 v)
{
    return (vi32)X86_BINARY(permutevar8x32_epi32, v, ((vi32){0, 2, 4, 6, 1, 3, 5, 7}));
}

#endif
