#include "support/networks.h"

#include <math.h>

static struct value *number(struct builder *b, const struct value *like, double value)
{
    return build_scalar(b, like->dtype, like->rank, value);
}

/* A constant with an element for each channel of `like`. */
static struct value *per_channel(struct builder *b, const struct value *like, double low,
                                 double high)
{
    struct shape shape = {like->rank, {1, 1, 1, 1, 1, 1}};
    shape.dims[like->rank - 1] = like->shape[like->rank - 1];
    return build_constant(b, like->dtype, shape, low, high);
}

static struct value *along_rows(struct builder *b, enum op op, struct value *x)
{
    return build_reduce(b, op, x, x->rank - 1);
}

static struct value *widen(struct builder *b, struct value *x, double scale, int64_t zero_point)
{
    return build_rescale(b, x, TOSA_INT32, (struct rescaling){scale, .input_zp = zero_point});
}

static struct value *narrow(struct builder *b, struct value *x, double scale, int64_t zero_point)
{
    return build_rescale(b, x, TOSA_INT8, (struct rescaling){scale, .output_zp = zero_point});
}

struct value *build_quantized_sum(struct builder *b, struct value *x, struct value *y)
{
    enum rounding rounding = PICK_FROM(b, SINGLE_ROUND, DOUBLE_ROUND);
    x = widen(b, x, 1 << 19, pick(b, -128, 127));
    y = build_rescale(b, widen(b, y, 1 << 20, pick(b, -128, 127)), TOSA_INT32,
                      (struct rescaling){0.4 / (double)pick(b, 1, 4), .rounding = rounding});
    struct rescaling down = {1.1e-6 * (double)pick(b, 1, 3), 0, pick(b, -128, 127),
                             .rounding = rounding};
    return build_rescale(b, build_binary(b, PICK_FROM(b, OP_ADD, OP_SUB), x, y), TOSA_INT8, down);
}

static struct value *shift_rounded(struct builder *b, struct value *x, struct value *by)
{
    struct value *out = build_binary(b, OP_ARITHMETIC_RIGHT_SHIFT, x, by);
    out->producer->attr.round = true;
    return out;
}

/* Each of four tables gives one byte of the exponential. */
static struct value *interpolated_exponential(struct builder *b, struct value *x)
{
    struct value *sum = NULL;
    for (int byte = 3; byte >= 0; byte--) {
        struct value *part = build_table(b, x);
        int16_t *entries = (int16_t *)part->producer->in[1]->data;
        for (int i = 0; i < 513; i++)
            entries[i] =
                (int16_t)(llrint(exp(fmin(i - 256, 0) / 16) * INT32_MAX) >> 8 * byte & 255);
        part = byte ? build_binary(b, OP_LOGICAL_LEFT_SHIFT, part, number(b, part, 8 * byte - 7))
                    : shift_rounded(b, part, number(b, part, 7));
        sum = sum ? build_binary(b, OP_ADD, sum, part) : part;
    }
    return sum;
}

/* Three of Newton's steps. */
static struct value *fixed_point_reciprocal(struct builder *b, struct value *x)
{
    struct value *guess = build_mul(b, x, number(b, x, -1010580540), 31);
    guess = build_binary(b, OP_ADD, guess, number(b, x, 1515870810));
    for (int i = 0; i < 3; i++) {
        struct value *miss =
            build_binary(b, OP_SUB, number(b, x, 1 << 29), build_mul(b, guess, x, 31));
        struct value *step = build_mul(b, build_mul(b, guess, miss, 31), number(b, x, 4), 0);
        guess = build_binary(b, OP_ADD, guess, step);
    }
    return guess;
}

struct value *build_interpolated_softmax(struct builder *b, struct value *x)
{
    x = widen(b, x, 1, pick(b, -128, 127));
    x = build_binary(b, OP_SUB, x, along_rows(b, OP_REDUCE_MAX, x));
    x = interpolated_exponential(b,
                                 build_rescale(b, x, TOSA_INT16, (struct rescaling){.scale = 128}));
    struct value *sum = along_rows(b, OP_REDUCE_SUM, shift_rounded(b, x, number(b, x, 12)));
    struct value *zeros = build_unary(b, OP_CLZ, sum);
    sum = build_binary(b, OP_LOGICAL_LEFT_SHIFT, sum,
                       build_binary(b, OP_SUB, zeros, number(b, x, 1)));
    x = build_mul(b, x, fixed_point_reciprocal(b, sum), 30);
    return narrow(b, shift_rounded(b, x, build_binary(b, OP_SUB, number(b, x, 35), zeros)), 1,
                  -128);
}

struct value *build_tabulated_softmax(struct builder *b, struct value *x)
{
    int64_t zero_point = pick(b, -128, 127);
    struct value *max = widen(b, along_rows(b, OP_REDUCE_MAX, x), 1 << 19, zero_point);
    x = narrow(b, build_binary(b, OP_SUB, widen(b, x, 1 << 19, zero_point), max), 1.3e-6, 127);
    x = build_table(b, x);
    double mean = 0.7 / (double)x->shape[x->rank - 1];
    struct value *sum = narrow(b, along_rows(b, OP_REDUCE_SUM, widen(b, x, 1, -128)), mean, -128);
    x = build_mul(b, widen(b, x, 1, -128), widen(b, build_table(b, sum), 1, -128), 0);
    return narrow(b, x, 0.003, -128);
}

static struct value *quantized_mean(struct builder *b, struct value *x, int64_t zero_point)
{
    double mean = 0.9 / (double)x->shape[x->rank - 1];
    x = narrow(b, along_rows(b, OP_REDUCE_SUM, widen(b, x, 1, zero_point)), mean, zero_point);
    x = widen(b, x, 1, zero_point);
    return narrow(b, build_mul(b, x, number(b, x, 171), 0), 0.005, zero_point);
}

struct value *build_quantized_layer_norm(struct builder *b, struct value *x)
{
    int64_t zp = pick(b, -20, 20);
    struct value *mean = widen(b, quantized_mean(b, x, zp), 3000, zp);
    x = widen(b, narrow(b, build_binary(b, OP_SUB, widen(b, x, 1 << 19, zp), mean), 1.3e-6, zp), 1,
              zp);
    struct value *variance = quantized_mean(b, narrow(b, build_mul(b, x, x, 0), 0.01, -128), -128);
    x = build_mul(b, x, widen(b, build_table(b, variance), 1, -128), 0);
    x = widen(b, narrow(b, x, 0.005, zp), 1, zp);
    x = narrow(b, build_mul(b, x, per_channel(b, x, 0, 255), 0), 0.005, -zp);
    x = widen(b, x, 1 << 19, -zp);
    return narrow(b, build_binary(b, OP_ADD, x, per_channel(b, x, -1e7, 1e7)), 1.3e-6, zp);
}

struct value *build_float_softmax(struct builder *b, struct value *x)
{
    x = build_unary(b, OP_EXP, build_binary(b, OP_SUB, x, along_rows(b, OP_REDUCE_MAX, x)));
    return build_mul(b, x, build_unary(b, OP_RECIPROCAL, along_rows(b, OP_REDUCE_SUM, x)), 0);
}

static struct value *float_mean(struct builder *b, struct value *x)
{
    struct value *share = number(b, x, 1 / (double)x->shape[x->rank - 1]);
    return build_mul(b, along_rows(b, OP_REDUCE_SUM, x), share, 0);
}

struct value *build_float_layer_norm(struct builder *b, struct value *x)
{
    x = build_binary(b, OP_SUB, x, float_mean(b, x));
    struct value *variance =
        build_binary(b, OP_ADD, float_mean(b, build_mul(b, x, x, 0)), number(b, x, 1e-3));
    x = build_mul(b, build_mul(b, x, build_unary(b, OP_RSQRT, variance), 0),
                  per_channel(b, x, 0, 2), 0);
    return build_binary(b, OP_ADD, x, per_channel(b, x, -1, 1));
}
