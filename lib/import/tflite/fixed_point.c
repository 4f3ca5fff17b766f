#include "import/tflite/fixed_point.h"

#include <math.h>

#include "base/arith.h"

static int64_t saturated(int bits, int64_t x)
{
    return clamp_int(x, -(INT64_C(1) << (bits - 1)), (INT64_C(1) << (bits - 1)) - 1);
}

int64_t tfl_fixed_product(int bits, int64_t a, int64_t b)
{
    return saturated(bits, (a * b + (INT64_C(1) << (bits - 2))) >> (bits - 1));
}

int64_t tfl_fixed_shift(int64_t x, int right)
{
    return right ? (x - (x < 0) + (INT64_C(1) << (right - 1))) >> right : x;
}

/* A constant is rounded to 32 bits first. */
static int64_t constant(int bits, int whole, double real)
{
    return tfl_fixed_shift((int64_t)(real * (double)(INT64_C(1) << (31 - whole)) + 0.5), 32 - bits);
}

/* For x from -1/4 up to 0: Taylor's series around -1/8, to the fourth power. */
static int64_t exp_near_zero(int bits, int64_t x)
{
    x += constant(bits, 0, 0.125);
    int64_t x2 = tfl_fixed_product(bits, x, x), x3 = tfl_fixed_product(bits, x2, x);
    int64_t high = tfl_fixed_shift(tfl_fixed_product(bits, x2, x2), 2) + x3;
    int64_t sum =
        x + tfl_fixed_shift(tfl_fixed_product(bits, high, constant(bits, 0, 1. / 3)) + x2, 1);
    int64_t centre = constant(bits, 0, exp(-0.125));
    return saturated(bits, centre + tfl_fixed_product(bits, centre, sum));
}

/* Each bit of the quarters that remain multiplies by its own exponential. */
int64_t tfl_fixed_exp(int bits, int whole, int64_t x)
{
    const double factors[] = {exp(-0.25), exp(-0.5), exp(-1), exp(-2), exp(-4), exp(-8), exp(-16)};
    int64_t quarter = INT64_C(1) << (bits - 3 - whole), near = (x & (quarter - 1)) - quarter;
    if (x == 0 || x < -128 * quarter)
        return x ? 0 : saturated(bits, INT64_MAX);
    int64_t result = exp_near_zero(bits, near * (1 << whole));
    for (size_t i = 0; i < COUNT_OF(factors); i++)
        if ((near - x) & quarter << i)
            result = tfl_fixed_product(bits, result, constant(bits, 0, factors[i]));
    return result;
}

/* 2 / (1 + x) with two whole bits, by three steps of Newton's method. */
static int64_t twice_reciprocal(int bits, int64_t x)
{
    int64_t half = (x + (INT64_C(1) << (bits - 1))) / 2, one = constant(bits, 2, 1);
    int64_t y =
        constant(bits, 2, 48. / 17) + tfl_fixed_product(bits, half, -constant(bits, 2, 32. / 17));
    for (int step = 0; step < 3; step++)
        y += 4 * tfl_fixed_product(bits, y, one - tfl_fixed_product(bits, half, y));
    return y;
}

int64_t tfl_fixed_sigmoid(int bits, int whole, int64_t x)
{
    int64_t upper =
        saturated(bits, 2 * twice_reciprocal(bits, tfl_fixed_exp(bits, whole, min_int(x, -x))));
    return x > 0 ? upper : x < 0 ? saturated(bits, INT64_MAX) - upper : constant(bits, 0, 0.5);
}

int64_t tfl_fixed_tanh(int bits, int whole, int64_t x)
{
    int64_t power = tfl_fixed_exp(bits, whole + 1, min_int(x, -x));
    int64_t upper = saturated(bits, 4 * (twice_reciprocal(bits, power) - constant(bits, 2, 1)));
    return x > 0 ? upper : x < 0 ? -upper : 0;
}
