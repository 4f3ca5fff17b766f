/* Operators that normalise along the last axis. */
#include "import/tflite/fixed_point.h"
#include "import/tflite/quantize.h"

static struct value *along_rows(struct translator *t, enum op op, struct value *x)
{
    return tfl_reduce(t, op, x, x->rank - 1);
}

static struct value *below_maximum(struct translator *t, struct value *x)
{
    return MAP(t, SUB, x, along_rows(t, OP_REDUCE_MAX, x));
}

static struct value *shifted_right(struct translator *t, struct value *x, struct value *right)
{
    return OP(t, ARITHMETIC_RIGHT_SHIFT, TOSA_INT32, &(struct attributes){.round = true}, x,
              tfl_raise(t, right, x->rank));
}

/* The exponential of each distance below the maximum, from an operand with five whole bits. */
static const int32_t *exponentials(struct translator *t, double scale)
{
    int left;
    int64_t multiplier = llround(ldexp(frexp(fmin(ldexp(scale, 26), INT32_MAX), &left), 31));
    int32_t *table = emit_alloc(t->b, 256, sizeof *table);
    for (int64_t i = 0; table && i < 256 && i <= (31 << 26) >> left; i++)
        table[i] = (int32_t)tfl_fixed_exp(32, 5, tfl_fixed_product(32, -(i << left), multiplier));
    return table;
}

/* The sum has twelve whole bits. The last shift is in two parts, since it may pass 31. */
static struct value *byte_softmax(struct translator *t, double scale)
{
    const struct tensor *out = tfl_out(t, 0);
    int bits = 8 * (int)tosa_dtype_size(out->dtype);
    struct value *x = tfl_widen(t, tfl_operand(t, 0));
    x = MAP(t, SUB, along_rows(t, OP_REDUCE_MAX, x), x);
    x = tfl_look_up(t, TOSA_INT32, 256, exponentials(t, scale), tfl_clamp(t, x, 0, UINT8_MAX));
    struct value *sum =
        along_rows(t, OP_REDUCE_SUM, shifted_right(t, x, tfl_number(t, TOSA_INT32, 0, 12)));
    struct value *zeros = UNARY(t, CLZ, sum);
    x = WITH(t, ARITHMETIC_RIGHT_SHIFT, tfl_high_product(t, x, tfl_reciprocal(t, sum, zeros)), 4);
    x = shifted_right(t, x, MAP(t, SUB, tfl_number(t, TOSA_INT32, 0, 12 + 31 - 4 - bits), zeros));
    return tfl_rescale(
        t, x, tfl_ratio(t, 1),
        (struct rescaling){out->dtype, .output_zero = (int32_t)dtype_min(out->dtype)});
}

static double one_over_one_plus(double x)
{
    return 1 / (1 + x);
}

/* As tfl_sample, but in doubles, and for results from 0 to 1. */
static const int16_t *sample(struct translator *t, double (*function)(double), double first,
                             double last)
{
    int16_t *table = emit_alloc(t->b, TABLE_STEPS + 1, sizeof *table);
    for (int i = 0; table && i <= TABLE_STEPS; i++) {
        double y[3];
        for (int half = 0; half < 3; half++)
            y[half] = 32768 * function(first + (last - first) * (i + half / 2.) / TABLE_STEPS);
        double entry = round(y[0]), error = round((y[2] + entry) / 2) - round(y[1]);
        table[i] = (int16_t)fmin(entry - (i < TABLE_STEPS ? round(error / 2) : 0), INT16_MAX);
    }
    return table;
}

static struct value *interpolated(struct translator *t, struct value *x, const int16_t *table)
{
    return tfl_interpolate(t, tfl_cast(t, tfl_clamp(t, x, INT16_MIN, INT16_MAX), TOSA_INT16),
                           table);
}

/* Two tables: the exponential from -10 to 0, and the reciprocal from 1 to 2. */
static struct value *wide_softmax(struct translator *t, double scale)
{
    struct value *x = below_maximum(t, tfl_widen(t, tfl_operand(t, 0)));
    x = WITH(t, ADD, tfl_scale(t, x, scale / (10. / UINT16_MAX)), INT16_MAX);
    x = interpolated(t, x, sample(t, exp, -10, 0));
    struct value *sum = along_rows(t, OP_REDUCE_SUM, x), *zeros = UNARY(t, CLZ, sum);
    sum = shifted_right(t, MAP(t, LOGICAL_LEFT_SHIFT, sum, WITH(t, SUB, zeros, 1)),
                        tfl_number(t, TOSA_INT32, 0, 14));
    sum = interpolated(t, WITH(t, SUB, sum, 3 << 15), sample(t, one_over_one_plus, 0, 1));
    x = shifted_right(t, MAP(t, MUL, x, sum), MAP(t, SUB, tfl_number(t, TOSA_INT32, 0, 31), zeros));
    return tfl_cast(t, tfl_clamp(t, x, 0, INT16_MAX), TOSA_INT16);
}

static struct value *softmax(struct translator *t, UNUSED int variant)
{
    const struct tensor *in = tfl_in(t, 0);
    double beta = tfl_float(t, "beta");
    if (is_quantized(in) && is_quantized(tfl_out(t, 0)) && beta * in->scale > 0x1p-26)
        return in->dtype == TOSA_INT8 ? byte_softmax(t, beta * in->scale)
                                      : wide_softmax(t, in->scale * beta);
    struct value *x = below_maximum(t, tfl_real(t, 0));
    x = UNARY(t, EXP, beta == 1 ? x : WITH(t, MUL, x, beta));
    return tfl_divide(t, x, along_rows(t, OP_REDUCE_SUM, x));
}

static struct value *log_softmax(struct translator *t, UNUSED int variant)
{
    struct value *x = below_maximum(t, tfl_real(t, 0));
    return MAP(t, SUB, x, UNARY(t, LOG, along_rows(t, OP_REDUCE_SUM, UNARY(t, EXP, x))));
}

/* A quantized result is in units of 1/128. */
static struct value *l2_normalization(struct translator *t, UNUSED int variant)
{
    const struct tensor *in = tfl_in(t, 0);
    bool bytes = is_quantized(in) && in->dtype == TOSA_INT8;
    struct value *x = bytes ? tfl_centred(t, 0, 0) : tfl_real(t, 0);
    struct value *squares = along_rows(t, OP_REDUCE_SUM, MAP(t, MUL, x, x));
    if (!bytes)
        return MAP(t, MUL, x, UNARY(t, RSQRT, WITH(t, MAXIMUM, squares, 1e-12)));
    x = in->is_unsigned ? tfl_over_root(t, WITH(t, MUL, x, 128), squares, 0)
                        : tfl_over_root(t, x, squares, 7);
    return tfl_rescale(t, x, tfl_ratio(t, 1), (struct rescaling){TOSA_INT8});
}

static struct value *local_response_normalization(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_real(t, 0);
    struct size channels = tfl_size(t, x, -1);
    int64_t radius = clamp_int(tfl_int(t, "radius"), 0, tfl_fixed(t, channels) - 1);
    struct value *squares = tfl_pad_along(t, MAP(t, MUL, x, x), -1, KNOWN(radius), KNOWN(radius));
    struct value *sum = tfl_slice_along(t, squares, -1, KNOWN(0), channels);
    for (int64_t i = 1; i <= 2 * radius && !t->b->failed; i++)
        sum = MAP(t, ADD, sum, tfl_slice_along(t, squares, -1, KNOWN(i), channels));
    sum = WITH(t, ADD, WITH(t, MUL, sum, tfl_float(t, "alpha")), tfl_float(t, "bias"));
    return MAP(t, MUL, x, WITH(t, POW, sum, -tfl_float(t, "beta")));
}

const struct builtin tfl_softmax_ops[] = {
    {"SOFTMAX", softmax, "beta"},
    {"LOG_SOFTMAX", log_softmax},
    {"L2_NORMALIZATION", l2_normalization},
    {"LOCAL_RESPONSE_NORMALIZATION", local_response_normalization, "radius bias alpha beta"},
    {0},
};
