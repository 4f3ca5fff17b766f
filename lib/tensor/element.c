#include "tensor/element.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"

static const struct {
    const char *name;
    size_t size;
    int64_t min, max;
    int exponent_bits, fraction_bits;
} dtypes[DTYPE_COUNT] = {
    [TOSA_BOOL] = {"BOOL", 1, .max = 1},
    [TOSA_INT4] = {"INT4", 1, .min = -8, .max = 7},
    [TOSA_INT8] = {"INT8", 1, .min = INT8_MIN, .max = INT8_MAX},
    [TOSA_INT16] = {"INT16", 2, .min = INT16_MIN, .max = INT16_MAX},
    [TOSA_INT32] = {"INT32", 4, .min = INT32_MIN, .max = INT32_MAX},
    [TOSA_INT48] = {"INT48", 8, .min = -(INT64_C(1) << 47), .max = (INT64_C(1) << 47) - 1},
    [TOSA_INT64] = {"INT64", 8, .min = INT64_MIN, .max = INT64_MAX},
    [TOSA_UINT8] = {"UINT8", 1, .max = UINT8_MAX},
    [TOSA_UINT16] = {"UINT16", 2, .max = UINT16_MAX},
    [TOSA_UINT32] = {"UINT32", 4, .max = UINT32_MAX},
    [TOSA_FP8E4M3] = {"FP8E4M3", 1, .exponent_bits = 4, .fraction_bits = 3},
    [TOSA_FP8E5M2] = {"FP8E5M2", 1, .exponent_bits = 5, .fraction_bits = 2},
    [TOSA_FP16] = {"FP16", 2, .exponent_bits = 5, .fraction_bits = 10},
    [TOSA_BF16] = {"BF16", 2, .exponent_bits = 8, .fraction_bits = 7},
    [TOSA_FP32] = {"FP32", 4, .exponent_bits = 8, .fraction_bits = 23},
    [TOSA_SHAPE] = {"SHAPE", 8, .min = INT64_MIN, .max = INT64_MAX},
};

const char *tosa_dtype_name(tosa_dtype dtype)
{
    return dtypes[dtype].name;
}

size_t tosa_dtype_size(tosa_dtype dtype)
{
    return dtypes[dtype].size;
}

int64_t dtype_min(tosa_dtype dtype)
{
    return dtypes[dtype].min;
}

int64_t dtype_max(tosa_dtype dtype)
{
    return dtypes[dtype].max;
}

tosa_dtype dtype_unsigned(tosa_dtype dtype)
{
    return dtype >= TOSA_INT8 && dtype <= TOSA_INT32 ? dtype - TOSA_INT8 + TOSA_UINT8 : dtype;
}

tosa_dtype dtype_signless(tosa_dtype dtype)
{
    return dtype >= TOSA_UINT8 && dtype <= TOSA_UINT32 ? dtype - TOSA_UINT8 + TOSA_INT8 : dtype;
}

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* The first code past the finite values. FP8E4M3 has no infinity, and there it is the NaN. */
static uint32_t overflow_code(tosa_dtype dtype)
{
    uint32_t top_exponent = (1U << dtypes[dtype].exponent_bits) - 1;
    return dtype == TOSA_FP8E4M3 ? 0x7f : top_exponent << dtypes[dtype].fraction_bits;
}

float narrow_decode(tosa_dtype dtype, uint32_t bits)
{
    int exponent_bits = dtypes[dtype].exponent_bits, fraction_bits = dtypes[dtype].fraction_bits;
    uint32_t sign = 1U << (exponent_bits + fraction_bits), code = bits & (sign - 1);
    double magnitude;
    if (code >= overflow_code(dtype)) {
        magnitude = code == overflow_code(dtype) && dtype != TOSA_FP8E4M3 ? INFINITY : NAN;
    } else {
        int bias = (1 << (exponent_bits - 1)) - 1, binade = max_int(code >> fraction_bits, 1);
        uint32_t significand = code - ((uint32_t)(binade - 1) << fraction_bits);
        magnitude = significand * power_of_two(binade - bias - fraction_bits);
    }
    return (float)(bits & sign ? -magnitude : magnitude);
}

uint32_t narrow_encode(tosa_dtype dtype, double value)
{
    int exponent_bits = dtypes[dtype].exponent_bits, fraction_bits = dtypes[dtype].fraction_bits;
    uint32_t sign = signbit(value) ? 1U << (exponent_bits + fraction_bits) : 0;
    if (isnan(value))
        return sign | overflow_code(dtype) | 1U << (fraction_bits - 1);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int bias = (1 << (exponent_bits - 1)) - 1;
    int binade = max_int((int)(bits >> 52 & 0x7ff) - 1023 + bias, 1);
    if (binade >= 1 << exponent_bits)
        return sign | overflow_code(dtype);
    /* A significand that rounds up to the next binade carries into the exponent. */
    double significand = rint(fabs(value) * power_of_two(bias + fraction_bits - binade));
    uint32_t code = ((uint32_t)(binade - 1) << fraction_bits) + (uint32_t)significand;
    return sign | (uint32_t)min_int(code, overflow_code(dtype));
}

size_t shape_count(int rank, const int64_t shape[])
{
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++)
        count = size_multiply(count, (size_t)shape[axis]);
    return count;
}

size_t tosa_tensor_count(const tosa_tensor *tensor)
{
    return shape_count(tensor->rank, tensor->shape);
}

size_t tosa_tensor_size(const tosa_tensor *tensor)
{
    return size_multiply(tosa_tensor_count(tensor), tosa_dtype_size(tensor->dtype));
}

struct shape_text shape_text(int rank, const int64_t shape[])
{
    struct shape_text result = {"["};
    size_t used = 1;
    for (int axis = 0; axis < min_int(rank, TOSA_MAX_RANK + 1); axis++)
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64,
                                 axis ? ", " : "", shape[axis]);
    result.text[used] = ']';
    return result;
}
