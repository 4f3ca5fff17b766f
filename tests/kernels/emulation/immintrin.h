/*
 * Stands in for <immintrin.h>, so that the avx512 and avxvnni kernels run on a CPU with just AVX2.
 * An instruction that keeps within blocks of 16 bytes is AVX2's on each half. The others are in
 * plain C, as Intel's manual defines them. Nothing is inlined, which keeps the build short.
 */
#pragma once
#pragma GCC system_header

#include_next <immintrin.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#define EMULATED static __attribute__((noinline, unused))

/* The kernels' instructions in assembly. */
#define X86_ACCUMULATE(instruction, sum, a, w)                                                     \
    emulate_##instruction(&(sum), &(a), &(w), sizeof(sum) / 4)
#define X86_LOAD_FLIPPED(v, mask, address, bits)                                                   \
    (v) = (vi32)emulate_mask_xor_epi32((__m512i)(v), mask, (const void *)(address), (__m512i)(bits))
#define X86_PACK_BF16(packed, a, b) (packed) = (vi16)emulate_pack_bf16(a, b)
#define X86_SETTLE(v) (void)(v)

#define DEFINE_ACCUMULATE(instruction, sum_type, a_type, w_type, statement)                        \
    EMULATED void emulate_##instruction(void *sums, const void *as, const void *ws, int lanes)     \
    {                                                                                              \
        for (int i = 0; i < lanes; i++) {                                                          \
            sum_type sum;                                                                          \
            a_type a[4 / sizeof(a_type)];                                                          \
            w_type w[4 / sizeof(w_type)];                                                          \
            memcpy(&sum, (char *)sums + 4 * i, 4);                                                 \
            memcpy(a, (const char *)as + 4 * i, 4);                                                \
            memcpy(w, (const char *)ws + 4 * i, 4);                                                \
            statement;                                                                             \
            memcpy((char *)sums + 4 * i, &sum, 4);                                                 \
        }                                                                                          \
    }

static inline float flushed(float value)
{
    return fpclassify(value) == FP_SUBNORMAL ? copysignf(0, value) : value;
}

static inline float add_bf16_product(float sum, uint16_t a, uint16_t w)
{
    union {
        uint32_t bits;
        float value;
    } x = {(uint32_t)a << 16}, y = {(uint32_t)w << 16};
    return flushed(fmaf(flushed(x.value), flushed(y.value), flushed(sum)));
}

DEFINE_ACCUMULATE(vfmadd231ps, float, float, float, sum = fmaf(a[0], w[0], sum))
DEFINE_ACCUMULATE(vpdpbusd, uint32_t, uint8_t, int8_t,
                  sum += a[0] * w[0] + a[1] * w[1] + a[2] * w[2] + a[3] * w[3])
DEFINE_ACCUMULATE(vpdpwssd, uint32_t, int16_t, int16_t,
                  sum += (uint32_t)(a[0] * w[0]) + (uint32_t)(a[1] * w[1]))
DEFINE_ACCUMULATE(vdpbf16ps, float, uint16_t, uint16_t,
                  sum = add_bf16_product(add_bf16_product(sum, a[1], w[1]), a[0], w[0]))

#ifdef SIMD_AVX512
#include "avx512.h"
#endif
