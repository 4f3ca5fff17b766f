/* Functions of one element. */
#include "import/tflite/fixed_point.h"
#include "import/tflite/quantize.h"

#define ROOT_OF_2_OVER_PI 0.7978845608028654
#define GELU_CUBE 0.044715

static double scale_ratio(struct translator *t)
{
    return (double)tfl_in(t, 0)->scale / tfl_out(t, 0)->scale;
}

static bool is_quantized_map(struct translator *t)
{
    return is_quantized(tfl_in(t, 0)) && is_quantized(tfl_out(t, 0));
}

/* LiteRT's table for a function. */
static struct value *tabulated(struct translator *t, float (*function)(float))
{
    const struct tensor *in = tfl_in(t, 0), *out = tfl_out(t, 0);
    struct value *x = tfl_operand(t, 0);
    if (in->dtype == TOSA_INT16)
        return tfl_cast(
            t,
            tfl_interpolate(t, x, tfl_sample(t, function, in->scale, in->zero_point, out->scale)),
            TOSA_INT16);
    int8_t *table = emit_alloc(t->b, 256, 1);
    for (int i = INT8_MIN; table && i <= INT8_MAX; i++) {
        float y = roundf(function(in->scale * (float)(i - in->zero_point)) * (1 / out->scale));
        table[i - INT8_MIN] = (int8_t)fminf(fmaxf(y + (float)out->zero_point, INT8_MIN), INT8_MAX);
    }
    return tfl_byte_table(t, x, table);
}

static float sigmoid_of(float x)
{
    return 1 / (1 + expf(-x));
}

static float log_of(float x)
{
    return x > 0 ? logf(x) : -INFINITY;
}

static float reciprocal_root_of(float x)
{
    return x > 0 ? 1 / sqrtf(x) : INFINITY;
}

static float elu_of(float x)
{
    return x < 0 ? expm1f(x) : x;
}

static float gelu_of(float x)
{
    return 0.5F * x * erfcf(x * -(float)sqrt(0.5));
}

static float rough_gelu_of(float x)
{
    return 0.5F * x * (1 + tanhf((float)ROOT_OF_2_OVER_PI * (x + (float)GELU_CUBE * x * x * x)));
}

static struct value *plain(struct translator *t, int op)
{
    struct value *x = tfl_real(t, 0);
    return tfl_cast(t, tfl_unary(t, op, tfl_widen(t, x)), x->dtype);
}

static struct value *exponential(struct translator *t, UNUSED int variant)
{
    return is_quantized_map(t) ? tabulated(t, expf) : plain(t, OP_EXP);
}

static struct value *logarithm(struct translator *t, UNUSED int variant)
{
    return is_quantized_map(t) ? tabulated(t, log_of) : plain(t, OP_LOG);
}

static struct value *elu(struct translator *t, UNUSED int variant)
{
    if (is_quantized_map(t))
        return tabulated(t, elu_of);
    struct value *x = tfl_real(t, 0);
    return tfl_select(t, tfl_is_negative(t, x), WITH(t, SUB, UNARY(t, EXP, x), 1), x);
}

static struct value *gelu(struct translator *t, UNUSED int variant)
{
    bool rough = tfl_byte(t, "approximate");
    if (is_quantized_map(t))
        return tabulated(t, rough ? rough_gelu_of : gelu_of);
    struct value *x = tfl_real(t, 0), *y;
    if (rough) {
        y = WITH(t, MUL, MAP(t, MUL, x, x), ROOT_OF_2_OVER_PI * GELU_CUBE);
        y = UNARY(t, TANH, MAP(t, MUL, WITH(t, ADD, y, ROOT_OF_2_OVER_PI), x));
    } else {
        y = UNARY(t, ERF, WITH(t, MUL, x, sqrt(0.5)));
    }
    return MAP(t, MUL, WITH(t, MUL, x, 0.5), WITH(t, ADD, y, 1));
}

/* 65536 * sigmoid(step / 24), moved by half the error in the middle of the step. */
static int32_t sigmoid_entry(int step)
{
    double y[3];
    for (int i = 0; i < 3; i++)
        y[i] = 65536 / (1 + exp(-(step + i / 2.) / 24));
    return step == UINT8_MAX ? UINT16_MAX : (int32_t)lround(y[0] + (y[1] - (y[0] + y[2]) / 2) / 2);
}

/* For INT16, LiteRT brings the operand to units of 1/12288, and interpolates one table of the
 * sigmoid for both functions: tanh(x) is 2 * sigmoid(2 * x) - 1. */
static struct value *wide_sigmoid(struct translator *t, bool is_tanh)
{
    double multiplier = tfl_in(t, 0)->scale * 12288.;
    float bits = log2f(tfl_in(t, 0)->scale) + 12;
    int right = 0, fraction = is_tanh ? 8 : 9;
    if (fabsf(bits) < 1e-3F || (is_tanh && fabsf(bits - 1) < 1e-3F))
        multiplier = round(multiplier);
    for (; multiplier <= INT16_MAX / 2. && right <= 30; right++)
        multiplier *= 2;
    struct value *x = OP(t, MUL, TOSA_INT32, NULL, tfl_centred(t, 0, 0),
                         tfl_number(t, TOSA_INT32, tfl_operand(t, 0)->rank, trunc(multiplier)),
                         tfl_number(t, TOSA_INT8, 1, right));

    int32_t *bases = emit_alloc(t->b, 256, sizeof *bases),
            *slopes = emit_alloc(t->b, 256, sizeof *slopes);
    for (int i = 0; slopes && i <= UINT8_MAX; i++) {
        bases[i] = (sigmoid_entry(i) - 32768 - (i == UINT8_MAX && !is_tanh)) << fraction;
        slopes[i] = i < UINT8_MAX ? sigmoid_entry(i + 1) - sigmoid_entry(i) : 0;
    }
    struct value *size = UNARY(t, ABS, x);
    struct value *step =
        tfl_clamp(t, WITH(t, ARITHMETIC_RIGHT_SHIFT, size, fraction), 0, UINT8_MAX);
    struct value *y = MAP(t, MUL, tfl_look_up(t, TOSA_INT32, 256, slopes, step),
                          WITH(t, BITWISE_AND, size, (1 << fraction) - 1));
    y = MAP(t, ADD, y, tfl_look_up(t, TOSA_INT32, 256, bases, step));
    y = tfl_rescale(t, y, (struct ratio){1 << 30, is_tanh ? 38 : 40},
                    (struct rescaling){TOSA_INT32, .rounds_once = true});
    y = tfl_select(t, tfl_is_negative(t, x), UNARY(t, NEGATE, y), y);
    return tfl_cast(t, is_tanh ? y : WITH(t, ADD, y, 1 << 14), TOSA_INT16);
}

static struct value *sigmoid(struct translator *t, int op)
{
    const struct tensor *in = tfl_in(t, 0), *out = tfl_out(t, 0);
    if (is_quantized_map(t) && in->dtype == TOSA_INT8)
        return tabulated(t, op == OP_TANH ? tanhf : sigmoid_of);
    if (is_quantized_map(t) && in->scale < 2 && fabsf(log2f(out->scale) + 15) < 1e-3F)
        return wide_sigmoid(t, op == OP_TANH);
    return plain(t, op);
}

static struct value *relu(struct translator *t, int activation)
{
    struct value *x = is_quantized_map(t)
                          ? tfl_requantize(t, tfl_centred(t, 0, 0), scale_ratio(t), tfl_out(t, 0))
                          : tfl_real(t, 0);
    return tfl_activate(t, x, activation);
}

/* `negative` is the result for an operand below 0, in the result's scale. */
static struct value *rectify(struct translator *t, struct value *x, struct value *negative)
{
    x = tfl_select(t, tfl_is_negative(t, x), negative, tfl_scale(t, x, scale_ratio(t)));
    return tfl_requantize(t, x, 1, tfl_out(t, 0));
}

static struct value *leaky_relu(struct translator *t, UNUSED int variant)
{
    float alpha = tfl_float(t, "alpha");
    if (!is_quantized_map(t)) {
        struct value *x = tfl_real(t, 0);
        return tfl_select(t, tfl_is_negative(t, x), WITH(t, MUL, x, alpha), x);
    }
    struct value *x = tfl_centred(t, 0, 0);
    struct value *negative = tfl_scale(t, x, scale_ratio(t) * fabsf(alpha));
    return rectify(t, x, alpha < 0 ? UNARY(t, NEGATE, negative) : negative);
}

static struct value *prelu(struct translator *t, UNUSED int variant)
{
    if (!is_quantized_map(t)) {
        struct value *x = tfl_real(t, 0);
        return tfl_select(t, tfl_is_negative(t, x), MAP(t, MUL, x, tfl_real(t, 1)), x);
    }
    struct value *x = tfl_centred(t, 0, 0);
    double scale = scale_ratio(t) * tfl_in(t, 1)->scale;
    return rectify(t, x, tfl_scale(t, MAP(t, MUL, x, tfl_centred(t, 1, 0)), scale));
}

/* An INT16 times a ratio's multiplier, in 16 bits. */
static int64_t times_short(int64_t x, struct ratio ratio)
{
    return tfl_fixed_product(16, x, min_int(tfl_fixed_shift(ratio.multiplier, 16), INT16_MAX));
}

static int64_t saturated_left(int64_t x, int left)
{
    return clamp_int(x * (INT64_C(1) << left), INT16_MIN, INT16_MAX);
}

/* LiteRT computes it in 16 bits: the operand, times a gate that goes from 0 to 1 between -3 and 3.
 */
static int64_t hard_swish_of(int64_t x, struct ratio to_gate, struct ratio to_result)
{
    int left = 31 - to_gate.shift;
    int64_t gate = left > 0 ? saturated_left(times_short(saturated_left(x, left - 1), to_gate), 1)
                            : tfl_fixed_shift(times_short(x, to_gate), -left);
    return tfl_fixed_shift(((gate + 32768) >> 1) * times_short(x, to_result) / 32768,
                           to_result.shift - 31);
}

static struct value *hard_swish(struct translator *t, UNUSED int variant)
{
    const struct tensor *in = tfl_in(t, 0), *out = tfl_out(t, 0);
    float fine = in->scale / 128;
    if (!is_quantized_map(t) || in->dtype != TOSA_INT8 || fine >= out->scale / 2) {
        struct value *x = tfl_real(t, 0);
        return MAP(t, MUL, WITH(t, MUL, x, 1. / 6), tfl_clamp(t, WITH(t, ADD, x, 3), 0, 6));
    }
    struct ratio to_gate = tfl_ratio(t, fine / (3.F / 32768)),
                 to_result = tfl_ratio(t, fine / out->scale);
    int8_t *table = emit_alloc(t->b, 256, 1);
    for (int i = INT8_MIN; table && i <= INT8_MAX; i++)
        table[i - INT8_MIN] = (int8_t)clamp_int(
            hard_swish_of((i - in->zero_point) * 128, to_gate, to_result) + out->zero_point,
            INT8_MIN, INT8_MAX);
    return tfl_byte_table(t, tfl_operand(t, 0), table);
}

static struct value *absolute(struct translator *t, UNUSED int variant)
{
    if (!is_quantized_map(t))
        return plain(t, OP_ABS);
    return tfl_requantize(t, UNARY(t, ABS, tfl_centred(t, 0, 0)), scale_ratio(t), tfl_out(t, 0));
}

/* LiteRT drops the fraction of a quantized root. Only a table of every operand does so exactly. */
static struct value *root(struct translator *t, UNUSED int variant)
{
    const struct tensor *in = tfl_in(t, 0), *out = tfl_out(t, 0);
    if (!is_quantized_map(t))
        return tfl_sqrt(t, tfl_real(t, 0));
    int64_t first = dtype_min(in->dtype), count = -2 * first;
    void *table = emit_alloc(t->b, count, tosa_dtype_size(out->dtype));
    for (int64_t i = 0; table && i < count; i++) {
        float y = sqrtf(in->scale * (float)max_int(first + i - in->zero_point, 0)) / out->scale;
        store_int(out->dtype, table, i,
                  min_int((int64_t)fminf(y, UINT16_MAX) + out->zero_point, dtype_max(out->dtype)));
    }
    return tfl_look_up(t, out->dtype, count, table,
                       WITH(t, SUB, tfl_widen(t, tfl_operand(t, 0)), (double)first));
}

static struct value *reciprocal_root(struct translator *t, UNUSED int variant)
{
    enum { FRACTION = 20 };
    const struct tensor *in = tfl_in(t, 0), *out = tfl_out(t, 0);
    if (!is_quantized_map(t))
        return plain(t, OP_RSQRT);
    if (in->dtype == TOSA_INT16)
        return tabulated(t, reciprocal_root_of);
    struct value *x = tfl_centred(t, 0, 0);
    struct value *y = tfl_over_root(t, tfl_number(t, TOSA_INT32, 0, 1), x, FRACTION);
    y = tfl_requantize(t, y, ldexp(1. / (sqrtf(in->scale) * out->scale), -FRACTION), out);
    return tfl_select(t, WITH(t, GREATER, x, 0), y, tfl_number(t, TOSA_INT8, 0, INT8_MAX));
}

static struct value *square(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_real(t, 0);
    return tfl_cast(t, MAP(t, MUL, x, x), x->dtype);
}

/* Ties go to even. From 2^23 on, every float is whole. */
static struct value *nearest(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_real(t, 0);
    struct value *rounded = tfl_cast(
        t,
        tfl_cast(t,
                 OP(t, CLAMP, TOSA_FP32,
                    (&(struct attributes){.ignore_nan = true, .min.f = -0x1p23, .max.f = 0x1p23}),
                    x),
                 TOSA_INT32),
        TOSA_FP32);
    return tfl_select(t, MAP(t, GREATER, tfl_number(t, TOSA_FP32, 0, 0x1p23), UNARY(t, ABS, x)),
                      rounded, x);
}

static struct value *sign(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_real(t, 0);
    return MAP(t, SUB, tfl_cast(t, WITH(t, GREATER, x, 0), x->dtype),
               tfl_cast(t, tfl_is_negative(t, x), x->dtype));
}

const struct builtin tfl_activation_ops[] = {
    {"RELU", relu, .variant = RELU},
    {"RELU6", relu, .variant = RELU6},
    {"RELU_N1_TO_1", relu, .variant = RELU_N1_TO_1},
    {"RELU_0_TO_1", relu, .variant = RELU_0_TO_1},
    {"LEAKY_RELU", leaky_relu, "alpha"},
    {"PRELU", prelu},
    {"ELU", elu},
    {"GELU", gelu, "approximate"},
    {"HARD_SWISH", hard_swish},
    {"LOGISTIC", sigmoid, .variant = OP_SIGMOID},
    {"TANH", sigmoid, .variant = OP_TANH},
    {"EXP", exponential},
    {"LOG", logarithm},
    {"ABS", absolute},
    {"SQRT", root},
    {"RSQRT", reciprocal_root},
    {"SQUARE", square},
    {"ROUND", nearest},
    {"SIGN", sign},
    {"CEIL", plain, .variant = OP_CEIL},
    {"COS", plain, .variant = OP_COS},
    {"FLOOR", plain, .variant = OP_FLOOR},
    {"LOGICAL_NOT", plain, .variant = OP_LOGICAL_NOT},
    {"NEG", plain, .variant = OP_NEGATE},
    {"SIN", plain, .variant = OP_SIN},
    {0},
};
