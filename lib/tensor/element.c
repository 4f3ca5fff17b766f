#include "tensor/element.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"

const char *tosa_dtype_name(tosa_dtype dtype)
{
    return dtype_rows[dtype].name;
}

size_t tosa_dtype_size(tosa_dtype dtype)
{
    return dtype_rows[dtype].size;
}

tosa_dtype dtype_unsigned(tosa_dtype dtype)
{
    const struct dtype_row *row = &dtype_rows[dtype];
    return row->twin && row->kind == SIGNED_INT ? row->twin : dtype;
}

tosa_dtype dtype_signless(tosa_dtype dtype)
{
    const struct dtype_row *row = &dtype_rows[dtype];
    return row->twin && row->kind == UNSIGNED_INT ? row->twin : dtype;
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
    uint32_t top_exponent = (1U << dtype_rows[dtype].exponent_bits) - 1;
    return dtype == TOSA_FP8E4M3 ? 0x7f : top_exponent << dtype_rows[dtype].fraction_bits;
}

float narrow_decode(tosa_dtype dtype, uint32_t bits)
{
    int exponent_bits = dtype_rows[dtype].exponent_bits,
        fraction_bits = dtype_rows[dtype].fraction_bits;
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
    int exponent_bits = dtype_rows[dtype].exponent_bits,
        fraction_bits = dtype_rows[dtype].fraction_bits;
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
