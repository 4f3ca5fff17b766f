#include "import/tflite/quantize.h"

#include <float.h>

enum { MIN_SHIFT = 2, GREAT_FACTOR_SHIFT = 24, MAX_SHIFT = 62 };

struct ratio tfl_ratio(struct translator *t, double scale)
{
    if (!(scale >= 0)) {
        tfl_fail(t, TOSA_INVALID,
                 "the scales of its tensors give the factor %g, which is out of range", scale);
        scale = 0;
    }
    int exponent;
    int64_t multiplier = llround(ldexp(frexp(fmin(scale, 0x1p27), &exponent), 31));
    int carry = multiplier > INT32_MAX, shift = 31 - exponent - carry;
    return shift > MAX_SHIFT ? (struct ratio){0, 31}
                             : (struct ratio){(int32_t)(multiplier >> carry), shift};
}

static struct ratio shortened(struct ratio ratio)
{
    return (struct ratio){
        (int32_t)min_int(((int64_t)ratio.multiplier + (1 << 15)) >> 16, INT16_MAX),
        ratio.shift - 16};
}

struct value *tfl_rescale_channels(struct translator *t, struct value *x, size_t count,
                                   const struct ratio ratios[], struct rescaling how)
{
    bool wide = x->dtype == TOSA_INT48, twice = false;
    tosa_dtype dtype = wide ? TOSA_INT16 : TOSA_INT32;
    void *multipliers = emit_alloc(t->b, count, tosa_dtype_size(dtype));
    int8_t *shifts = emit_alloc(t->b, count, 1);
    for (size_t i = 0; i < count && !t->b->failed; i++) {
        struct ratio ratio = wide ? shortened(ratios[i]) : ratios[i];
        if (ratio.shift < MIN_SHIFT || ratio.shift > MAX_SHIFT)
            return tfl_fail(t, TOSA_INVALID,
                            "the scales of its tensors give a factor that is out of range");
        store_int(dtype, multipliers, i, ratio.multiplier);
        shifts[i] = (int8_t)ratio.shift;
        twice |= ratio.shift > 31 && !wide && !how.rounds_once;
    }
    struct attributes attr = {.scale32 = !wide,
                              .per_channel = count > 1,
                              .rounding = twice ? DOUBLE_ROUND : SINGLE_ROUND};
    int64_t length = (int64_t)count;
    return OP(t, RESCALE, how.dtype, &attr, x, tfl_constant(t, dtype, 1, &length, multipliers),
              tfl_constant(t, TOSA_INT8, 1, &length, shifts),
              tfl_number(t, x->dtype, 1, how.input_zero),
              tfl_number(t, how.dtype, 1, how.output_zero));
}

/* RESCALE takes a zero point only for INT8. Nor does it take an operand that its shift cannot hold,
 * so one that a great factor saturates is clamped first. */
struct value *tfl_rescale(struct translator *t, struct value *x, struct ratio ratio,
                          struct rescaling how)
{
    if (x->dtype != TOSA_INT8 && how.input_zero) {
        x = WITH(t, SUB, tfl_widen(t, x), how.input_zero);
        how.input_zero = 0;
    }
    if (x->dtype == TOSA_INT32 && how.dtype != TOSA_INT32 && ratio.shift < GREAT_FACTOR_SHIFT) {
        double bound = ceil(ldexp(1, ratio.shift - 14));
        x = tfl_clamp(t, x, -bound, bound);
    }
    if (how.dtype == TOSA_INT8 || !how.output_zero)
        return tfl_rescale_channels(t, x, 1, &ratio, how);
    x = tfl_rescale(t, x, ratio,
                    (struct rescaling){TOSA_INT32, how.input_zero, 0, how.rounds_once});
    x = tfl_clamp(t, WITH(t, ADD, x, how.output_zero), (double)dtype_min(how.dtype),
                  (double)dtype_max(how.dtype));
    return tfl_cast(t, x, how.dtype);
}

struct value *tfl_scale(struct translator *t, struct value *x, double scale)
{
    return tfl_rescale(t, x, tfl_ratio(t, scale), (struct rescaling){TOSA_INT32});
}

struct value *tfl_requantize(struct translator *t, struct value *x, double scale,
                             const struct tensor *to)
{
    return tfl_rescale(t, x, tfl_ratio(t, scale), rescaling_to(to));
}

struct value *tfl_centred(struct translator *t, size_t input, int left)
{
    /* RESCALE requires an operand that its shift can hold. */
    if (tfl_in(t, input)->dtype == TOSA_INT16 && left > 12)
        return WITH(t, MUL, tfl_centred(t, input, 0), 1 << left);
    return tfl_rescale(t, tfl_operand(t, input), (struct ratio){1 << 30, 30 - left},
                       (struct rescaling){TOSA_INT32, tfl_in(t, input)->zero_point});
}

/* Floats */

/*
 * LiteRT rounds x / scale, with ties away from zero. TOSA can only multiply by the reciprocal,
 * which is not the same at a tie; and pixels in the range -1 to 1 are all ties. So the product only
 * finds the nearest tie, h. With the scale in parts so short that each times h is exact, the
 * remainder x - h * scale is exact too, and h + remainder / scale rounds as the quotient does.
 */
struct value *tfl_quantize(struct translator *t, struct value *x, const struct tensor *to)
{
    int part_bits = to->dtype == TOSA_INT8 ? 14 : 6;
    double scale = to->scale, inverse = fmin(1 / scale, FLT_MAX);
    if (to->scales.count > 1)
        return tfl_fail(t, TOSA_UNSUPPORTED, "its result has a scale for each channel");
    x = tfl_clamp(t, x, (float)(scale * (double)(dtype_min(to->dtype) - to->zero_point)),
                  (float)(scale * (double)(dtype_max(to->dtype) - to->zero_point)));
    struct value *below = UNARY(t, FLOOR, WITH(t, MUL, x, inverse)),
                 *tie = WITH(t, ADD, below, 0.5);
    double rest = scale;
    while (rest > 0) {
        int unit = ilogb(rest) + 1 - part_bits;
        double part = ldexp(floor(ldexp(rest, -unit)), unit);
        x = MAP(t, SUB, x, WITH(t, MUL, tie, part));
        rest -= part;
    }
    struct value *quotient = MAP(t, ADD, tie, WITH(t, MUL, x, inverse));
    struct value *up = MAP(t, GREATER, MAP(t, SUB, quotient, tie), WITH(t, MUL, tie, -0x1p-50));
    x = MAP(t, ADD, tfl_cast(t, below, TOSA_INT32), tfl_cast(t, up, TOSA_INT32));
    return tfl_requantize(t, x, 1, to);
}

static struct value *along_channels(struct translator *t, const struct tensor *tensor,
                                    const float *data)
{
    int64_t shape[] = {1, 1, 1, 1, 1, 1};
    shape[tensor->channel_axis] = (int64_t)tensor->scales.count;
    return tfl_constant(t, TOSA_FP32, tensor->rank, shape, data);
}

struct value *tfl_dequantize(struct translator *t, struct value *x, const struct tensor *from)
{
    x = tfl_cast(t, x, TOSA_FP32);
    size_t count = from->zero_points.count;
    float *zeros = count > 1 ? emit_alloc(t->b, count, sizeof *zeros) : NULL;
    bool differ = false;
    for (size_t i = 0; zeros && i < count; i++) {
        zeros[i] =
            (float)(load_int(TOSA_INT64, from->zero_points.data, i) - 128 * from->is_unsigned);
        differ |= zeros[i] != zeros[0];
    }
    if (differ)
        x = MAP(t, SUB, x, along_channels(t, from, zeros));
    else if (from->zero_point)
        x = WITH(t, SUB, x, from->zero_point);
    return from->scales.count > 1 ? MAP(t, MUL, x, along_channels(t, from, from->scales.data))
                                  : WITH(t, MUL, x, from->scale);
}

/* The scales or the zero points of blocks, as [rows, blocks, 1]. */
static struct value *of_blocks(struct translator *t, int32_t index, struct value *codes,
                               struct value *rows)
{
    struct value *x = tfl_value(t, tfl_tensor(t, (struct span){&index, 1}, 0));
    x = RESHAPE(t, x, tfl_size(t, codes, 0), tfl_size(t, codes, 1), KNOWN(1));
    return tfl_cast(t, rows ? tfl_gather(t, x, 0, rows, 0) : x, TOSA_FP32);
}

struct value *tfl_real_blocks(struct translator *t, size_t input, struct value *rows)
{
    const struct tensor *tensor = tfl_in(t, input);
    if (!tensor->data || tensor->is_unsigned)
        return tfl_fail(t, TOSA_UNSUPPORTED, "only signed weights may have a scale for each block");
    struct value *codes = tfl_constant(t, tensor->dtype, tensor->rank, tensor->shape, tensor->data);
    struct sizes sizes = tfl_sizes(t, codes);
    codes = RESHAPE(t, codes, sizes.at[0], REST, KNOWN(tensor->block_size));
    struct value *x = tfl_cast(t, rows ? tfl_gather(t, codes, 0, rows, 0) : codes, TOSA_FP32);
    if (tensor->block_zeros >= 0)
        x = MAP(t, SUB, x, of_blocks(t, tensor->block_zeros, codes, rows));
    x = MAP(t, MUL, x, of_blocks(t, tensor->block_scales, codes, rows));
    sizes.at[0] = tfl_size(t, x, 0);
    return tfl_reshape(t, x, sizes.count, sizes.at);
}

struct value *tfl_real(struct translator *t, size_t input)
{
    if (tfl_in(t, input)->block_size)
        return tfl_real_blocks(t, input, NULL);
    struct value *x = tfl_operand(t, input);
    if (is_quantized(tfl_in(t, input)))
        return tfl_dequantize(t, x, tfl_in(t, input));
    return dtype_is_float(x->dtype) ? tfl_cast(t, x, TOSA_FP32) : x;
}

struct value *tfl_real_weights(struct translator *t, size_t input)
{
    const struct tensor *weights = tfl_in(t, input);
    if (!weights->is_unsigned || !weights->data || weights->zero_point != INT8_MIN)
        return tfl_real(t, input);
    struct value *x = tfl_constant(t, TOSA_INT8, weights->rank, weights->shape, weights->data);
    return WITH(t, MUL, tfl_cast(t, x, TOSA_FP32), weights->scale);
}

struct value *tfl_activate(struct translator *t, struct value *x, int activation)
{
    if (activation == NO_ACTIVATION)
        return x;
    if (activation == TANH && x->dtype == TOSA_FP32)
        return UNARY(t, TANH, x);
    if (activation == TANH || activation == SIGN_BIT || activation > RELU_0_TO_1)
        return tfl_fail(t, TOSA_UNSUPPORTED, "tosad lacks its fused activation, number %d",
                        activation);
    float low = activation == RELU_N1_TO_1 ? -1 : 0;
    float high = activation == RELU ? INFINITY : activation == RELU6 ? 6 : 1;
    const struct tensor *out = tfl_out(t, 0);
    if (dtype_is_float(x->dtype) || !is_quantized(out))
        return tfl_clamp(t, x, low, high);
    return tfl_clamp(t, x, (double)roundf(low / out->scale) + out->zero_point,
                     (double)roundf(high / out->scale) + out->zero_point);
}

/* Fixed point in INT32 */

struct value *tfl_high_product(struct translator *t, struct value *x, struct value *y)
{
    return OP(t, MUL, TOSA_INT32, NULL, tfl_raise(t, x, y->rank), tfl_raise(t, y, x->rank),
              tfl_number(t, TOSA_INT8, 1, 31));
}

static struct value *high_product_with(struct translator *t, struct value *x, double number)
{
    return tfl_high_product(t, x, tfl_number(t, TOSA_INT32, x->rank, number));
}

struct value *tfl_shift_away(struct translator *t, struct value *x, struct value *right)
{
    struct value *shifts = WITH(t, MINIMUM, tfl_raise(t, right, x->rank), 1);
    x = MAP(t, SUB, x, MAP(t, BITWISE_AND, WITH(t, LOGICAL_RIGHT_SHIFT, x, 31), shifts));
    return OP(t, ARITHMETIC_RIGHT_SHIFT, TOSA_INT32, &(struct attributes){.round = true}, x,
              tfl_raise(t, right, x->rank));
}

/* As twice_reciprocal in fixed_point.c. The last doubling saturates. */
struct value *tfl_reciprocal(struct translator *t, struct value *x, struct value *zeros)
{
    struct value *half = MAP(t, LOGICAL_LEFT_SHIFT, x, WITH(t, SUB, zeros, 1));
    struct value *y = WITH(t, ADD, high_product_with(t, half, 0x1p29 * -32 / 17), 0x1p29 * 48 / 17);
    struct value *one = tfl_number(t, TOSA_INT32, x->rank, 0x1p29);
    for (int step = 0; step < 3; step++) {
        struct value *error = MAP(t, SUB, one, tfl_high_product(t, half, y));
        y = MAP(t, ADD, y, WITH(t, LOGICAL_LEFT_SHIFT, tfl_high_product(t, y, error), 2));
    }
    return MAP(t, ADD, WITH(t, MINIMUM, y, 0x1p30), WITH(t, MINIMUM, y, 0x1p30 - 1));
}

/* Pairs of bits bring the square between 2^27 and 2^29, and five steps of Newton's method, with
 * three whole bits, find the reciprocal root. A square of 0 counts as 1. */
struct value *tfl_over_root(struct translator *t, struct value *x, struct value *square, int left)
{
    struct value *is_one = UNARY(t, LOGICAL_NOT, WITH(t, GREATER, square, 1));
    square = WITH(t, MAXIMUM, square, 2);
    struct value *pairs =
        WITH(t, ARITHMETIC_RIGHT_SHIFT, WITH(t, SUB, UNARY(t, CLZ, square), 3), 1);
    struct value *up = WITH(t, MAXIMUM, pairs, 0), *down = MAP(t, SUB, up, pairs);
    square = MAP(t, LOGICAL_RIGHT_SHIFT, MAP(t, LOGICAL_LEFT_SHIFT, square, MAP(t, ADD, up, up)),
                 MAP(t, ADD, down, down));
    struct value *half =
        WITH(t, LOGICAL_RIGHT_SHIFT, WITH(t, ADD, WITH(t, LOGICAL_RIGHT_SHIFT, square, 1), 1), 1);
    struct value *y = tfl_number(t, TOSA_INT32, square->rank, 0x1p28);
    for (int step = 0; step < 5; step++) {
        struct value *cube =
            WITH(t, LOGICAL_LEFT_SHIFT, tfl_high_product(t, tfl_high_product(t, y, y), y), 6);
        y = MAP(t, SUB, high_product_with(t, y, 0x1.8p28), tfl_high_product(t, half, cube));
        y = WITH(t, LOGICAL_LEFT_SHIFT, y, 3);
    }
    y = high_product_with(t, y, 0x1p31 * sqrt(0.5));

    /* The result is x * y * 2^(more + left - 31), where y takes any part of `more` above 0. */
    struct value *more = WITH(t, SUB, pairs, 11), *zero = tfl_number(t, TOSA_INT32, 0, 0);
    y = tfl_select(t, is_one, tfl_number(t, TOSA_INT32, 0, INT32_MAX),
                   MAP(t, LOGICAL_LEFT_SHIFT, y, WITH(t, MAXIMUM, more, 0)));
    more = WITH(t, ADD, tfl_select(t, is_one, zero, WITH(t, MINIMUM, more, 0)), left);
    up = WITH(t, MAXIMUM, more, 0);
    return tfl_shift_away(t, tfl_high_product(t, MAP(t, LOGICAL_LEFT_SHIFT, x, up), y),
                          MAP(t, SUB, up, more));
}

struct value *tfl_interpolate(struct translator *t, struct value *x, const int16_t *table)
{
    x = OP(t, TABLE, TOSA_INT32, NULL, x,
           tfl_constant(t, TOSA_INT16, LIST_OF(int64_t, TABLE_STEPS + 1), table));
    return OP(t, ARITHMETIC_RIGHT_SHIFT, TOSA_INT32, &(struct attributes){.round = true}, x,
              tfl_number(t, TOSA_INT32, x->rank, 7));
}

/* An infinite value counts as the end of the result's range. */
static float bounded(float y, float scale)
{
    return isinf(y) ? scale * (y < 0 ? INT16_MIN : INT16_MAX) : y;
}

/* Each entry moves by half the error in the middle of its step. */
const int16_t *tfl_sample(struct translator *t, float (*function)(float), float input_scale,
                          int32_t input_zero, float output_scale)
{
    int16_t *table = emit_alloc(t->b, TABLE_STEPS + 1, sizeof *table);
    float first = input_scale * (float)(INT16_MIN - input_zero);
    float last = input_scale * (float)(INT16_MAX - input_zero), step = (last - first) / TABLE_STEPS;
    float inverse = 65536 / (output_scale * INT16_MAX - output_scale * INT16_MIN);
    for (int i = 0; table && i <= TABLE_STEPS; i++) {
        float at = i < TABLE_STEPS ? first + (float)i * step : last;
        float entry = roundf(bounded(function(at), output_scale) * inverse);
        float next = bounded(function(first + (float)(i + 1) * step), output_scale) * inverse;
        float middle = bounded(function(at + step / 2), output_scale) * inverse;
        float error = roundf((next + entry) / 2) - roundf(middle);
        entry -= i < TABLE_STEPS && isfinite(error) ? roundf(error / 2) : 0;
        table[i] = (int16_t)fminf(fmaxf(entry, INT16_MIN), INT16_MAX);
    }
    return table;
}
