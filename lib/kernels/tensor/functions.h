/* Transcendental functions of FP32 lanes, within TOSA's bounds and with IEEE's special values. The
 * polynomials are minimax fits of the relative error. */
#pragma once

#include "kernels/tensor/lanes.h"

/* Added to a float below 2^22, it leaves the nearest integer in the low bits. */
#define ROUNDER 0x1.8p23F
/* The first part is short, so that its products with small integers are exact. */
#define LN2_HIGH 0x1.62e4p-1F
#define LN2_LOW 0x1.7f7d1cp-20F

INLINE vf32 horner(vf32 x, int count, const float coefficients[])
{
    vf32 sum = splat_f32(coefficients[count - 1]);
    unrolled_for (int i = count - 2; i >= 0; i--)
        sum = multiply_add(sum, x, splat_f32(coefficients[i]));
    return sum;
}

/* The coefficients start with the constant one. */
#define POLYNOMIAL(x, ...)                                                                         \
    horner(x, sizeof((float[]){__VA_ARGS__}) / sizeof(float), (const float[]){__VA_ARGS__})

INLINE vf32 magnitude(vf32 x)
{
    return (vf32)((vi32)x & INT32_MAX);
}

INLINE vf32 with_sign_of(vf32 x, vf32 sign)
{
    return (vf32)choose(splat(INT32_MAX), (vi32)x, (vi32)sign);
}

INLINE vf32 at_most(vf32 x, float high)
{
    return min_f32(splat_f32(high), x);
}

/* Only the low nine bits of `n` count. */
INLINE vf32 power_of_two(vi32 n)
{
    return (vf32)((vu32)add(n, splat(127)) << 23);
}

/* e^x is 2^n * (1 + the result), where `shifted` is n + ROUNDER. */
INLINE vf32 split_exponential(vf32 x, vf32 *shifted)
{
    *shifted = multiply_add(x, splat_f32((float)M_LOG2E), splat_f32(ROUNDER));
    vf32 n = *shifted - ROUNDER;
    vf32 r = multiply_add(n, splat_f32(-LN2_LOW), multiply_add(n, splat_f32(-LN2_HIGH), x));
    vf32 curve =
        POLYNOMIAL(r, 0.49999997F, 0.166665465F, 0.0416674353F, 0.00836627185F, 0.00138706958F);
    return multiply_add(r * r, curve, r);
}

INLINE vf32 exponential(vf32 x)
{
    vf32 shifted, rest = split_exponential(clamp_f32(x, splat_f32(-104), splat_f32(89)), &shifted);
#ifdef SIMD_AVX512
    return _mm512_scalef_ps(rest + 1, shifted - ROUNDER);
#else
    /* The power of two is applied in halves, so that the result overflows and underflows properly.
     */
    vi32 n = (vi32)shifted, half = n >> 1;
    return (rest + 1) * power_of_two(half) * power_of_two(subtract(n, half));
#endif
}

/* e^x - 1, for x from -80 to 0. */
INLINE vf32 exponential_less_one(vf32 x)
{
    vf32 shifted, rest = split_exponential(x, &shifted), power = power_of_two((vi32)shifted);
    return multiply_add(rest, power, power - 1);
}

INLINE vf32 sigmoid(vf32 x)
{
    vf32 small = exponential(-magnitude(x));
    return choose_f32((vi32)x >> 31, small, splat_f32(1)) / (small + 1);
}

INLINE vf32 hyperbolic_tangent(vf32 x)
{
    vf32 less = exponential_less_one(-2 * at_most(magnitude(x), 10));
    return with_sign_of(less / (less + 2), x);
}

/* The polynomial fits -ln(1 - erf(a)) / a - 1. */
INLINE vf32 error_function(vf32 x)
{
    vf32 a = at_most(magnitude(x), 4);
    vf32 curve = POLYNOMIAL(a, 0.128379241F, 0.636614025F, 0.102841645F, -0.0194276348F,
                            0.000391950656F, 0.00109124545F, -0.000315222569F, 3.05161411e-05F);
    return with_sign_of(exponential_less_one(-multiply_add(a, curve, a)), x);
}

/* x is 2^n * (1 + f), with 1 + f between the roots of one half and two. */
INLINE vf32 logarithm(vf32 x)
{
    vi32 tiny = x < 0x1p-126F, root_half = (vi32)splat_f32((float)M_SQRT1_2);
    vi32 bits = subtract((vi32)choose_f32(tiny, x * 0x1p24F, x), root_half);
    vf32 n = to_float((bits >> 23) - (tiny & 24)), f = (vf32)((bits & 0x7fffff) + root_half) - 1;
    vf32 curve = POLYNOMIAL(f, -0.499999911F, 0.333339483F, -0.250017822F, 0.199621513F,
                            -0.165701091F, 0.149169251F, -0.143093601F, 0.0873943046F);
    vf32 result = multiply_add(n, splat_f32((float)M_LN2), multiply_add(f * f, curve, f));
    vf32 special = choose_f32(x == 0, splat_f32(-INFINITY), (vf32)((vi32)x | (x < 0)));
    return choose_f32((x > 0) & (x < INFINITY), result, special);
}

INLINE vf32 power(vf32 x, vf32 y)
{
    vf32 base = magnitude(x), result = exponential(y * logarithm(base));
    vi32 whole = round_down(y) == y, odd = whole & (round_down(y * 0.5F) != y * 0.5F);
    result = choose_f32((y == 0) | (base == 1), splat_f32(1), result);
    vi32 undefined = (x < 0) & (x > -INFINITY) & ~whole;
    return (vf32)(((vi32)result ^ (odd & (vi32)x & INT32_MIN)) | undefined);
}

#define MAX_ANGLE 16384

static __attribute__((noinline, cold, unused)) vf32 mend_large_angles(vf32 x, vf32 result,
                                                                      bool cosine)
{
    for (int i = 0; i < LANES; i++)
        if (fabsf(x[i]) > MAX_ANGLE)
            result[i] = cosine ? cosf(x[i]) : sinf(x[i]);
    return result;
}

/* Takes n half turns off, or n + 1/2 for the cosine, with pi in parts that multiply exactly. */
INLINE vf32 sine(vf32 x, bool cosine)
{
    float quarter = cosine ? 0.5F : 0;
    vf32 a = magnitude(x), shifted = a * (float)M_1_PI + quarter + ROUNDER;
    vf32 n = shifted - ROUNDER - quarter;
    vf32 r = a - n * 0x1.92p1F - n * 0x1.fb8p-11F + n * 0x1.5ep-22F - n * 0x1.0b46p-33F;
    vf32 curve =
        POLYNOMIAL(r * r, -0.166666597F, 0.00833306834F, -0.000198096663F, 2.60578395e-06F);
    vi32 sign = (vi32)((vu32)shifted << 31) ^ ((vi32)x & (cosine ? 0 : INT32_MIN));
    vf32 result = (vf32)((vi32)multiply_add(r * r * r, curve, r) ^ sign);
    return any_negative(a > MAX_ANGLE) ? mend_large_angles(x, result, cosine) : result;
}
