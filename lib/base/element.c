#include "base/element.h"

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

/* Infinity, or else NaN, or else no code at all. */
uint32_t narrow_overflow_code(tosa_dtype dtype)
{
    const struct dtype_row *row = &dtype_rows[dtype];
    return row->overflow ? row->overflow : ((1U << row->exponent_bits) - 1) << row->fraction_bits;
}

/* The magnitude of a code, as if every code were finite. */
static double finite_value(const struct dtype_row *row, uint32_t code)
{
    int bias = (1 << (row->exponent_bits - 1)) - 1, binade = max_int(code >> row->fraction_bits, 1);
    uint32_t significand = code - ((uint32_t)(binade - 1) << row->fraction_bits);
    return significand * power_of_two(binade - bias - row->fraction_bits);
}

float narrow_decode(tosa_dtype dtype, uint32_t bits)
{
    const struct dtype_row *row = &dtype_rows[dtype];
    if (dtype == TOSA_MXINT8)
        return (float)(int8_t)bits / 64;
    if (dtype == TOSA_FP8UE8M0)
        return bits == row->overflow ? NAN : (float)power_of_two((int)bits - 127);
    uint32_t sign = 1U << (row->bits - 1), code = bits & (sign - 1);
    double magnitude = code < narrow_overflow_code(dtype) ? finite_value(row, code)
                       : code == narrow_overflow_code(dtype) && !row->overflow ? INFINITY
                                                                               : NAN;
    return (float)(bits & sign ? -magnitude : magnitude);
}

static uint32_t encode_scale(double value)
{
    if (!(value >= 0 && value < 0x1.8p127))
        return 0xff;
    int exponent;
    double fraction = frexp(fmax(value, 0x1p-127), &exponent);
    return (uint32_t)(exponent + 126 + (fraction >= 0.75));
}

uint32_t narrow_encode(tosa_dtype dtype, double value)
{
    const struct dtype_row *row = &dtype_rows[dtype];
    if (dtype == TOSA_MXINT8)
        return isnan(value) ? 0 : (uint8_t)(int8_t)rint(fmin(fmax(value * 64, -128), 127));
    if (dtype == TOSA_FP8UE8M0)
        return encode_scale(value);
    uint32_t top = 1U << (row->bits - 1), sign = signbit(value) ? top : 0;
    uint32_t most = (uint32_t)min_int(narrow_overflow_code(dtype), top - 1);
    if (isnan(value))
        return row->overflow == top ? 0 : sign | most | 1U << (row->fraction_bits - 1);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int bias = (1 << (row->exponent_bits - 1)) - 1;
    int binade = max_int((int)(bits >> 52 & 0x7ff) - 1023 + bias, 1);
    if (binade >= 1 << row->exponent_bits)
        return sign | most;
    /* A significand that rounds up to the next binade carries into the exponent. */
    double significand = rint(fabs(value) * power_of_two(bias + row->fraction_bits - binade));
    uint32_t code = ((uint32_t)(binade - 1) << row->fraction_bits) + (uint32_t)significand;
    return sign | (uint32_t)min_int(code, most);
}

/* Half way to the next code, where a tie goes to the even one. */
double narrow_overflow(tosa_dtype dtype)
{
    const struct dtype_row *row = &dtype_rows[dtype];
    if (dtype == TOSA_MXINT8)
        return 127.5 / 64;
    uint32_t code = narrow_overflow_code(dtype);
    double tie = (finite_value(row, code - 1) + finite_value(row, code)) / 2;
    return code % 2 ? nextafter(tie, INFINITY) : tie;
}

size_t bits_size(tosa_dtype dtype, size_t count)
{
    size_t width = (size_t)dtype_width(dtype);
    return count / 8 * width + (count % 8 * width + 7) / 8;
}

void bits_pack(tosa_dtype dtype, const uint8_t *from, uint8_t *to, size_t count)
{
    unsigned width = (unsigned)dtype_width(dtype), held = 0, n_held = 0;
    for (size_t i = 0; i < count; i++) {
        held |= (from[i] & ((1U << width) - 1)) << n_held;
        for (n_held += width; n_held >= 8; n_held -= 8, held >>= 8)
            *to++ = (uint8_t)held;
    }
    if (n_held)
        *to = (uint8_t)held;
}

void bits_unpack(tosa_dtype dtype, const uint8_t *from, uint8_t *to, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = bits_load(dtype, from, i);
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
