#include "import/tflite/dynamic.h"

bool tfl_is_dynamic(struct translator *t, const struct value *x, size_t weights)
{
    return x->dtype == TOSA_FP32 && tfl_in(t, weights)->dtype == TOSA_INT8;
}

static struct value *greatest(struct translator *t, struct value *x, int first)
{
    struct sizes sizes = tfl_sizes(t, x);
    if (first < x->rank - 1)
        x = RESHAPE(t, x, tfl_product(t, x, 0, first), tfl_product(t, x, first, x->rank));
    for (int axis = first; axis < sizes.count; axis++)
        sizes.at[axis] = KNOWN(1);
    x = tfl_reshape(t, tfl_reduce(t, OP_REDUCE_MAX, x, x->rank - 1), sizes.count, sizes.at);
    return WITH(t, MAXIMUM, x, 0);
}

/* Any scale serves a row of zeros, so long as it has a reciprocal. */
struct dynamic_range tfl_measure(struct translator *t, struct value *x, int first, bool asymmetric)
{
    first = tfl_axis(t, first, x->rank);
    struct value *below = asymmetric ? greatest(t, UNARY(t, NEGATE, x), first) : NULL;
    struct value *span = asymmetric ? MAP(t, ADD, greatest(t, x, first), below)
                                    : greatest(t, UNARY(t, ABS, x), first);
    struct value *scale =
        WITH(t, MAXIMUM, WITH(t, MUL, span, 1. / (asymmetric ? UINT8_MAX : INT8_MAX)), 0x1p-120);
    if (!asymmetric)
        return (struct dynamic_range){scale};
    struct value *zero = WITH(t, ADD, tfl_divide(t, below, scale), INT8_MIN);
    return (struct dynamic_range){scale, tfl_cast(t, tfl_cast(t, zero, TOSA_INT8), TOSA_FP32)};
}

struct value *tfl_to_bytes(struct translator *t, struct value *x, struct dynamic_range range)
{
    x = tfl_divide(t, x, range.scale);
    return tfl_cast(t, range.zero ? MAP(t, ADD, x, range.zero) : x, TOSA_INT8);
}

struct value *tfl_rounded(struct translator *t, struct value *x, struct dynamic_range range)
{
    x = tfl_cast(t, tfl_to_bytes(t, x, range), TOSA_FP32);
    return MAP(t, MUL, range.zero ? MAP(t, SUB, x, range.zero) : x, range.scale);
}

struct value *tfl_rounded_rows(struct translator *t, struct value *x, size_t weights)
{
    if (!tfl_is_dynamic(t, x, weights))
        return x;
    return tfl_rounded(t, x, tfl_measure(t, x, -1, tfl_byte(t, "asymmetric")));
}

/* What a zero point of 1 adds to each sum. */
static struct value *row_sums(struct translator *t, struct tensor *weights)
{
    size_t rows = (size_t)weights->shape[0], count = shape_count(weights->rank, weights->shape);
    if (!weights->row_sums && source_charge(&t->model.source, count / 4)) {
        float *sums = emit_alloc(t->b, rows, sizeof *sums);
        const int8_t *at = weights->data;
        for (size_t row = 0; sums && row < rows && emit_poll(t->b); row++) {
            int64_t sum = 0;
            for (const int8_t *end = at + count / rows; at < end; at++)
                sum += *at;
            sums[row] = (float)sum;
        }
        weights->row_sums = sums;
    }
    return tfl_constant(t, TOSA_FP32, 1, weights->shape, weights->row_sums);
}

struct value *tfl_from_sums(struct translator *t, struct value *sums, struct dynamic_range range,
                            size_t weights)
{
    struct tensor *tensor = tfl_in(t, weights);
    struct value *y = tfl_cast(t, sums, TOSA_FP32);
    if (t->b->failed)
        return y;
    y = range.zero ? MAP(t, SUB, y, MAP(t, MUL, range.zero, row_sums(t, tensor))) : y;
    int64_t count = (int64_t)tensor->scales.count;
    return MAP(t, MUL, MAP(t, MUL, y, range.scale),
               tfl_constant(t, TOSA_FP32, 1, &count, tensor->scales.data));
}
