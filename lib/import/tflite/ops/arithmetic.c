/* Operators on two tensors, element by element; and changes of type. */
#include <float.h>

#include "import/tflite/quantize.h"

static bool all_quantized(struct translator *t)
{
    return is_quantized(tfl_in(t, 0)) && is_quantized(tfl_in(t, 1)) && is_quantized(tfl_out(t, 0));
}

/* An operand in a type that TOSA computes in, and back. */
static struct value *wide(struct translator *t, size_t input)
{
    struct value *x = tfl_widen(t, tfl_real(t, input));
    return tfl_in(t, input)->is_unsigned && x->dtype == TOSA_INT32 ? WITH(t, ADD, x, 128) : x;
}

static struct value *narrow(struct translator *t, struct value *x)
{
    const struct tensor *out = tfl_out(t, 0);
    if (dtype_is_float(x->dtype))
        return x;
    return tfl_cast(t, out->is_unsigned ? WITH(t, SUB, tfl_cast(t, x, TOSA_INT32), 128) : x,
                    out->dtype);
}

/* LiteRT brings two operands to twice the larger of their scales, with `left` more bits. */
static double common_scale(struct translator *t)
{
    return 2 * fmaxf(tfl_in(t, 0)->scale, tfl_in(t, 1)->scale);
}

static struct value *in_common_scale(struct translator *t, size_t input, int left)
{
    double scale = tfl_in(t, input)->scale / common_scale(t);
    return scale == 0.5 ? tfl_centred(t, input, left - 1)
                        : tfl_scale(t, tfl_centred(t, input, left), scale);
}

/* How far right an INT16 operand shifts to the result's scale, if all are powers of two; or -1. */
static int shift_to_result(struct translator *t, size_t input)
{
    float from = log2f(tfl_in(t, input)->scale), to = log2f(tfl_out(t, 0)->scale);
    float shift = roundf(to) - roundf(from);
    bool whole = fabsf(from - roundf(from)) < 1e-3F && fabsf(to - roundf(to)) < 1e-3F;
    return whole && shift >= 0 && shift < 31 ? (int)shift : -1;
}

static struct value *shifted_to_result(struct translator *t, size_t input)
{
    return tfl_shift_away(t, tfl_centred(t, input, 0),
                          tfl_number(t, TOSA_INT32, 0, shift_to_result(t, input)));
}

static struct value *add(struct translator *t, int op)
{
    const struct tensor *out = tfl_out(t, 0);
    if (!all_quantized(t))
        return narrow(t, tfl_fused(t, tfl_map(t, op, wide(t, 0), wide(t, 1))));
    if (out->dtype == TOSA_INT16 && get_integer_or(t->frame.options, "shifts", TOSA_BOOL, true) &&
        shift_to_result(t, 0) >= 0 && shift_to_result(t, 1) >= 0)
        return tfl_fused(
            t, tfl_requantize(t, tfl_map(t, op, shifted_to_result(t, 0), shifted_to_result(t, 1)),
                              1, out));
    int left = out->dtype == TOSA_INT16 ? 15 : 20;
    struct value *sum = tfl_map(t, op, in_common_scale(t, 0, left), in_common_scale(t, 1, left));
    return tfl_fused(t, tfl_requantize(t, sum, ldexp(common_scale(t) / out->scale, -left), out));
}

static struct value *add_n(struct translator *t, UNUSED int variant)
{
    struct value *sum = wide(t, 0);
    for (size_t i = 1; i < t->frame.inputs.count && !t->b->failed; i++)
        sum = MAP(t, ADD, sum, wide(t, i));
    return narrow(t, sum);
}

static struct value *multiply(struct translator *t, UNUSED int variant)
{
    const struct tensor *out = tfl_out(t, 0);
    if (!all_quantized(t))
        return narrow(t, tfl_fused(t, MAP(t, MUL, wide(t, 0), wide(t, 1))));
    struct value *product = MAP(t, MUL, tfl_centred(t, 0, 0), tfl_centred(t, 1, 0));
    return tfl_fused(
        t, tfl_requantize(t, product,
                          (double)tfl_in(t, 0)->scale * tfl_in(t, 1)->scale / out->scale, out));
}

/* The dividend, shifted as far left as it goes, times the divisor's reciprocal. Division by zero
 * saturates. */
static struct value *divide_quantized(struct translator *t)
{
    const struct tensor *out = tfl_out(t, 0);
    struct ratio ratio =
        tfl_ratio(t, tfl_in(t, 0)->scale / ((double)tfl_in(t, 1)->scale * out->scale));
    struct value *x = tfl_centred(t, 0, 0), *y = tfl_centred(t, 1, 0);
    x = tfl_select(t, tfl_is_negative(t, y), UNARY(t, NEGATE, x), x);
    struct value *divisor = WITH(t, MAXIMUM, UNARY(t, ABS, y), 1), *zeros = UNARY(t, CLZ, divisor);
    struct value *room =
        WITH(t, SUB, UNARY(t, CLZ, MAP(t, MAXIMUM, x, UNARY(t, BITWISE_NOT, x))), 1);
    x = tfl_high_product(t, MAP(t, LOGICAL_LEFT_SHIFT, x, room), tfl_reciprocal(t, divisor, zeros));
    x = tfl_high_product(t, x, tfl_number(t, TOSA_INT32, 0, ratio.multiplier));
    struct value *right = tfl_select(t, WITH(t, EQUAL, y, 0), tfl_number(t, TOSA_INT32, 0, 0),
                                     WITH(t, ADD, MAP(t, SUB, room, zeros), ratio.shift));
    /* A shift past 31 leaves nothing. */
    x = tfl_select(t, WITH(t, GREATER, right, 31), tfl_number(t, TOSA_INT32, 0, 0), x);
    return tfl_requantize(
        t, tfl_clamp(t, tfl_shift_away(t, x, tfl_clamp(t, right, 0, 31)), -0x1p20, 0x1p20), 1, out);
}

static struct value *divide(struct translator *t, UNUSED int variant)
{
    if (all_quantized(t))
        return tfl_fused(t, divide_quantized(t));
    return narrow(t, tfl_fused(t, tfl_divide(t, wide(t, 0), wide(t, 1))));
}

/* Keeps a quotient of sizes traceable. INTDIV rounds down once a multiple of the divisor has lifted
 * the dividend above 0. */
static struct value *divide_sizes(struct translator *t, struct value *x, struct value *y)
{
    struct size size;
    if (dtype_is_float(x->dtype) || x->data || !tfl_holds_sizes(t, x) || !tfl_holds_sizes(t, y))
        return NULL;
    for (int64_t i = 0; tfl_trace(t, y, i, &size); i++) {
        if (!size.open && size.known < 1)
            return NULL;
        tfl_require_equal(t, SIZE(t, MAX, size, KNOWN(1)), size);
    }
    struct value *lift = MAP(t, INTDIV, tfl_number(t, y->dtype, 0, 0x1p30), y);
    return MAP(t, SUB, MAP(t, INTDIV, MAP(t, ADD, x, MAP(t, MUL, lift, y)), y), lift);
}

/* The first guess may be one too high; or, for floats, one too low. */
static struct value *divide_down(struct translator *t, struct value *x, struct value *y)
{
    struct value *quotient = tfl_divide(t, x, y);
    quotient = dtype_is_float(x->dtype) ? UNARY(t, FLOOR, quotient) : quotient;
    struct value *rest = MAP(t, SUB, x, MAP(t, MUL, quotient, y));
    rest = tfl_select(t, tfl_is_negative(t, y), UNARY(t, NEGATE, rest), rest);
    quotient = MAP(t, SUB, quotient, tfl_cast(t, tfl_is_negative(t, rest), x->dtype));
    if (!dtype_is_float(x->dtype))
        return quotient;
    return MAP(t, ADD, quotient,
               tfl_cast(t, MAP(t, GREATER_EQUAL, rest, UNARY(t, ABS, y)), x->dtype));
}

static struct value *floor_divide(struct translator *t, int gives_rest)
{
    struct value *x = wide(t, 0), *y = wide(t, 1), *quotient = divide_sizes(t, x, y);
    quotient = quotient ? quotient : divide_down(t, x, y);
    return narrow(t, gives_rest ? MAP(t, SUB, x, MAP(t, MUL, quotient, y)) : quotient);
}

/* It holds for -0 too. */
static struct value *has_sign(struct translator *t, struct value *x)
{
    return tfl_is_negative(t, MAP(t, ADD, x, UNARY(t, RECIPROCAL, x)));
}

/* The angle's tangent is at most 1 once the axes are swapped. Three halvings of the angle bring it
 * below 0.1, where three terms of the series are as good as a float. */
static struct value *angle(struct translator *t, UNUSED int variant)
{
    struct value *y = tfl_real(t, 0), *x = tfl_real(t, 1);
    struct value *up = UNARY(t, ABS, y), *across = UNARY(t, ABS, x);
    struct value *z = tfl_divide(t, MAP(t, MINIMUM, up, across),
                                 WITH(t, MAXIMUM, MAP(t, MAXIMUM, up, across), FLT_MIN));
    for (int i = 0; i < 3; i++)
        z = tfl_divide(t, z, WITH(t, ADD, tfl_sqrt(t, WITH(t, ADD, MAP(t, MUL, z, z), 1)), 1));
    struct value *square = MAP(t, MUL, z, z);
    struct value *series = MAP(t, MUL, WITH(t, SUB, WITH(t, MUL, square, 8. / 5), 8. / 3), square);
    z = MAP(t, MUL, WITH(t, ADD, series, 8), z);
    z = tfl_select(t, MAP(t, GREATER, up, across), WITH(t, ADD, UNARY(t, NEGATE, z), acos(0)), z);
    z = tfl_select(t, has_sign(t, x), WITH(t, ADD, UNARY(t, NEGATE, z), acos(-1)), z);
    return tfl_select(t, has_sign(t, y), UNARY(t, NEGATE, z), z);
}

static struct value *squared_difference(struct translator *t, UNUSED int variant)
{
    enum { LEFT = 7 };
    const struct tensor *out = tfl_out(t, 0);
    bool bytes = all_quantized(t) && out->dtype == TOSA_INT8;
    struct value *x = bytes ? MAP(t, SUB, in_common_scale(t, 0, LEFT), in_common_scale(t, 1, LEFT))
                            : MAP(t, SUB, wide(t, 0), wide(t, 1));
    x = MAP(t, MUL, x, x);
    double scale = common_scale(t);
    return bytes ? tfl_requantize(t, x, ldexp(scale * scale / out->scale, -2 * LEFT), out)
                 : narrow(t, x);
}

/* Products for a small whole exponent: TOSA's POW has no negative bases, and no integers. */
static struct value *power(struct translator *t, UNUSED int variant)
{
    struct value *x = wide(t, 0), *y = wide(t, 1), *result = x;
    struct size exponent;
    if (value_count(y) != 1 || !tfl_trace(t, y, 0, &exponent) || exponent.known < 1 ||
        exponent.known > 8)
        return MAP(t, POW, x, y);
    for (int i = 1; i < exponent.known; i++)
        result = MAP(t, MUL, result, x);
    return narrow(t, tfl_raise(t, result, y->rank));
}

/* On the stored integers, whatever their scales. */
static struct value *on_stored(struct translator *t, int op)
{
    struct value *x = tfl_operand(t, 0), *y = tfl_operand(t, 1);
    return tfl_cast(t, tfl_map(t, op, tfl_widen(t, x), tfl_widen(t, y)), x->dtype);
}

static struct value *on_bits(struct translator *t, int op)
{
    struct value *y = wide(t, 1);
    if (op == OP_ARITHMETIC_RIGHT_SHIFT)
        y = tfl_clamp(t, y, 0, 8 * (double)tosa_dtype_size(tfl_in(t, 0)->dtype) - 1);
    return narrow(t, tfl_map(t, op, wide(t, 0), y));
}

/* LiteRT compares quantized values in units of 1/256. */
static struct value *compared(struct translator *t, size_t input)
{
    if (is_quantized(tfl_in(t, 0)) && is_quantized(tfl_in(t, 1)))
        return tfl_scale(t, tfl_centred(t, input, 8), tfl_in(t, input)->scale);
    struct value *x = wide(t, input);
    return x->dtype == TOSA_BOOL ? tfl_cast(t, x, TOSA_INT32) : x;
}

static struct value *compare(struct translator *t, int op)
{
    return tfl_map(t, op, compared(t, 0), compared(t, 1));
}

static struct value *compare_swapped(struct translator *t, int op)
{
    return tfl_map(t, op, compared(t, 1), compared(t, 0));
}

static struct value *not_equal(struct translator *t, UNUSED int variant)
{
    return UNARY(t, LOGICAL_NOT, compare(t, OP_EQUAL));
}

/* The first version lets a vector choose whole rows. */
static struct value *choose(struct translator *t, int by_rows)
{
    struct value *flags = tfl_operand(t, 0), *yes = tfl_operand(t, 1);
    for (int rank = flags->rank; by_rows && rank < yes->rank; rank++)
        flags = tfl_expand(t, flags, rank);
    return tfl_select(t, flags, yes, tfl_operand(t, 2));
}

/* It ignores scales, and drops a float's fraction. A size has none. */
static struct value *cast(struct translator *t, UNUSED int variant)
{
    const struct tensor *out = tfl_out(t, 0);
    struct value *x = tfl_operand(t, 0);
    if (out->is_complex)
        return tfl_fail(t, TOSA_UNSUPPORTED, "tosad has no cast to complex numbers");
    x = tfl_in(t, 0)->is_unsigned ? WITH(t, ADD, tfl_widen(t, x), 128) : x;
    if (dtype_is_float(out->dtype) || out->dtype == TOSA_BOOL)
        return tfl_cast(t, x, out->dtype);
    if (dtype_is_float(x->dtype)) {
        if (!tfl_holds_sizes(t, x))
            x = tfl_select(t, tfl_is_negative(t, x), UNARY(t, CEIL, x), UNARY(t, FLOOR, x));
        x = tfl_cast(t, x, out->dtype == TOSA_INT64 ? TOSA_INT64 : TOSA_INT32);
    }
    return narrow(t, x);
}

/* Either side may be INT32. */
static struct value *quantize(struct translator *t, UNUSED int variant)
{
    const struct tensor *in = tfl_in(t, 0), *out = tfl_out(t, 0);
    if (in->scale == 0 || out->scale == 0)
        return tfl_real(t, 0);
    struct rescaling how = rescaling_to(out);
    how.input_zero = in->zero_point;
    return tfl_rescale(t, tfl_operand(t, 0), tfl_ratio(t, (double)in->scale / out->scale), how);
}

static struct value *dequantize(struct translator *t, UNUSED int variant)
{
    return tfl_real(t, 0);
}

/* The range moves so that 0 is one of its steps. */
static struct value *fake_quantize(struct translator *t, UNUSED int variant)
{
    float min = tfl_float(t, "min"), max = tfl_float(t, "max");
    float steps = ldexpf(1, (int)clamp_int(tfl_int(t, "bits"), 2, 16)) - 1,
          scale = (max - min) / steps;
    float zero = roundf(fminf(fmaxf(-min / scale, 0), steps)), low = -zero * scale;
    struct value *x = WITH(t, SUB, tfl_clamp(t, tfl_real(t, 0), low, (steps - zero) * scale), low);
    x = UNARY(t, FLOOR, WITH(t, ADD, WITH(t, MUL, x, 1 / scale), 0.5));
    return WITH(t, ADD, WITH(t, MUL, x, scale), low);
}

const struct builtin tfl_arithmetic_ops[] = {
    {"ADD", add, "activation shifts", OP_ADD},
    {"SUB", add, "activation shifts", OP_SUB},
    {"ADD_N", add_n},
    {"MUL", multiply, "activation"},
    {"DIV", divide, "activation"},
    {"FLOOR_DIV", floor_divide, .variant = false},
    {"FLOOR_MOD", floor_divide, .variant = true},
    {"ATAN2", angle},
    {"SQUARED_DIFFERENCE", squared_difference},
    {"POW", power},
    {"MAXIMUM", on_stored, .variant = OP_MAXIMUM},
    {"MINIMUM", on_stored, .variant = OP_MINIMUM},
    {"LOGICAL_AND", on_stored, .variant = OP_LOGICAL_AND},
    {"LOGICAL_OR", on_stored, .variant = OP_LOGICAL_OR},
    {"BITWISE_XOR", on_bits, .variant = OP_BITWISE_XOR},
    {"RIGHT_SHIFT", on_bits, .variant = OP_ARITHMETIC_RIGHT_SHIFT},
    {"EQUAL", compare, .variant = OP_EQUAL},
    {"GREATER", compare, .variant = OP_GREATER},
    {"GREATER_EQUAL", compare, .variant = OP_GREATER_EQUAL},
    {"LESS", compare_swapped, .variant = OP_GREATER},
    {"LESS_EQUAL", compare_swapped, .variant = OP_GREATER_EQUAL},
    {"NOT_EQUAL", not_equal},
    {"SELECT", choose, .variant = true},
    {"SELECT_V2", choose},
    {"CAST", cast},
    {"QUANTIZE", quantize},
    {"DEQUANTIZE", dequantize},
    {"FAKE_QUANT", fake_quantize, "min max bits"},
    {"STABLEHLO_ADD", add, .variant = OP_ADD},
    {"STABLEHLO_MULTIPLY", multiply},
    {"STABLEHLO_MAXIMUM", on_stored, .variant = OP_MAXIMUM},
    {"STABLEHLO_MINIMUM", on_stored, .variant = OP_MINIMUM},
    {0},
};
