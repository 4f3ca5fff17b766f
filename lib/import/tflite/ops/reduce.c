/* Reductions, searches and running sums. */
#include <float.h>

#include "import/tflite/quantize.h"

/* Neighbouring axes that are reduced become one. */
struct reduction {
    struct sizes merged, result;
    bool reduces[TOSA_MAX_RANK]; /* for each axis of `merged` */
    struct size count;
};

static struct reduction read_reduction(struct translator *t)
{
    struct value *x = tfl_operand(t, 0);
    bool named[TOSA_MAX_RANK] = {false};
    struct sizes axes = tfl_entries(t, 1);
    for (int i = 0; i < axes.count && x->rank; i++)
        named[tfl_axis(t, tfl_fixed(t, axes.at[i]), x->rank)] = true;
    struct reduction r = {.count = KNOWN(1)};
    for (int axis = 0; axis < x->rank; axis++) {
        struct size size = tfl_size(t, x, axis);
        if (!named[axis] || tfl_byte(t, "keeps_rank"))
            tfl_append(t, &r.result, named[axis] ? KNOWN(1) : size);
        r.count = named[axis] ? SIZE(t, MUL, r.count, size) : r.count;
        if (axis && named[axis] && named[axis - 1])
            size = SIZE(t, MUL, r.merged.at[--r.merged.count], size);
        r.reduces[r.merged.count] = named[axis];
        tfl_append(t, &r.merged, size);
    }
    return r;
}

/* TOSA has no product of integers. LiteRT uses it for sizes, so there are few. */
static struct value *multiply_out(struct translator *t, struct value *x, int axis)
{
    struct value *product = tfl_slice_along(t, x, axis, KNOWN(0), KNOWN(1));
    for (int64_t i = 1, count = tfl_fixed(t, tfl_size(t, x, axis)); i < count && !t->b->failed; i++)
        product = MAP(t, MUL, product, tfl_slice_along(t, x, axis, KNOWN(i), KNOWN(1)));
    return product;
}

static struct value *merged(struct translator *t, const struct reduction *r, struct value *x)
{
    return r->merged.count == x->rank ? x : tfl_reshape(t, x, r->merged.count, r->merged.at);
}

static struct value *fold(struct translator *t, const struct reduction *r, enum op op,
                          struct value *x)
{
    for (int axis = 0; axis < r->merged.count; axis++)
        if (r->reduces[axis])
            x = op == OP_REDUCE_PRODUCT && !dtype_is_float(x->dtype) ? multiply_out(t, x, axis)
                                                                     : tfl_reduce(t, op, x, axis);
    return tfl_reshape(t, x, r->result.count, r->result.at);
}

static struct value *reduce(struct translator *t, int op)
{
    struct reduction r = read_reduction(t);
    return fold(t, &r, op,
                merged(t, &r, op == OP_REDUCE_PRODUCT ? tfl_real(t, 0) : tfl_operand(t, 0)));
}

/* LiteRT divides the multiplier, once it has made room for that. */
static struct ratio divided(struct ratio ratio, int64_t count)
{
    int left = (int)min_int(63 - __builtin_clzll((uint64_t)count), min_int(32, 62 - ratio.shift));
    return (struct ratio){(int32_t)(((int64_t)ratio.multiplier << left) / count),
                          ratio.shift + left};
}

static struct value *sum(struct translator *t, int averages)
{
    const struct tensor *in = tfl_in(t, 0), *out = tfl_out(t, 0);
    struct reduction r = read_reduction(t);
    if (is_quantized(in) && is_quantized(out) && !(averages && r.count.open)) {
        struct value *x = tfl_rescale(t, merged(t, &r, tfl_operand(t, 0)), tfl_ratio(t, 1),
                                      (struct rescaling){TOSA_INT32, in->zero_point});
        struct ratio ratio = tfl_ratio(t, (double)in->scale / out->scale);
        return tfl_rescale(t, fold(t, &r, OP_REDUCE_SUM, x),
                           averages ? divided(ratio, r.count.known) : ratio, rescaling_to(out));
    }
    struct value *x = fold(t, &r, OP_REDUCE_SUM, merged(t, &r, tfl_real(t, 0)));
    return averages ? tfl_divide(t, x,
                                 tfl_cast(t, tfl_reshape(t, tfl_size_tensor(t, r.count), 0, NULL),
                                          x->dtype))
                    : x;
}

/* TOSA searches INT32 only for INT64 indices. */
static struct value *search_along(struct translator *t, enum op op, struct value *x, int axis,
                                  tosa_dtype dtype)
{
    bool wide = x->dtype == TOSA_INT32 || x->dtype == TOSA_INT64;
    x = x->dtype == TOSA_BOOL ? tfl_cast(t, x, TOSA_INT8) : x;
    return tfl_cast(
        t, tfl_op(t, op, wide ? TOSA_INT64 : dtype, &(struct attributes){.axis = axis}, 1, &x),
        dtype);
}

static struct value *search(struct translator *t, int op)
{
    struct value *x = tfl_operand(t, 0);
    return search_along(t, op, x, tfl_axis(t, tfl_known(t, 1, 0), x->rank), tfl_out(t, 0)->dtype);
}

/* Takes the greatest K times, and each time puts it below all others. Those are first raised above
 * that mark. */
static struct value *top_k(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    int last = tfl_axis(t, -1, x->rank);
    struct size width = tfl_size(t, x, last), k = KNOWN(tfl_known(t, 1, 0));
    tfl_require_equal(t, SIZE(t, MIN, SIZE(t, MAX, k, KNOWN(1)), width), k);
    struct value *keys = tosa_dtype_size(x->dtype) <= 2 ? tfl_cast(t, x, TOSA_FP32) : x;
    bool real = dtype_is_float(keys->dtype);
    keys = real ? tfl_clamp(t, keys, -FLT_MAX, INFINITY) : tfl_cast(t, keys, TOSA_INT64);
    struct value *mark = tfl_number(t, keys->dtype, 0, real ? -INFINITY : -0x1p63);
    struct value *columns = tfl_range(t, width), **found = emit_alloc(t->b, k.known, sizeof *found);
    for (int64_t i = 0; i < k.known && !t->b->failed; i++) {
        found[i] = tfl_expand(t, search_along(t, OP_ARGMAX, keys, last, TOSA_INT32), last);
        keys = tfl_select(t, MAP(t, EQUAL, columns, found[i]), mark, keys);
    }
    struct value *indices = tfl_concat(t, last, k.known, found);
    tfl_give(t, 0, tfl_gather(t, x, last, indices, last));
    tfl_give(t, 1, tfl_cast(t, indices, tfl_out(t, 1)->dtype));
    return NULL;
}

static struct value *delayed(struct translator *t, struct value *x, int axis, int64_t steps)
{
    struct size size = tfl_size(t, x, axis);
    return tfl_slice_along(t, tfl_pad_along(t, x, axis, SIZE(t, MIN, size, KNOWN(steps)), KNOWN(0)),
                           axis, KNOWN(0), size);
}

/* Each round doubles the number of terms that an element has. */
static struct value *cumulative_sum(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_real(t, 0);
    int axis = tfl_axis(t, tfl_known(t, 1, 0), x->rank);
    struct size size = tfl_size(t, x, axis);
    int64_t most = size.open ? MAX_OPEN_LENGTH : size.known;
    tfl_require_equal(t, SIZE(t, MIN, size, KNOWN(most)), size);
    x = tfl_byte(t, "reverse") ? tfl_reverse(t, x, axis) : x;
    x = tfl_byte(t, "exclusive") ? delayed(t, x, axis, 1) : x;
    for (int64_t terms = 1; terms < most; terms *= 2)
        x = MAP(t, ADD, x, delayed(t, x, axis, terms));
    return tfl_byte(t, "reverse") ? tfl_reverse(t, x, axis) : x;
}

const struct builtin tfl_reduce_ops[] = {
    {"SUM", sum, "keeps_rank", false},
    {"MEAN", sum, "keeps_rank", true},
    {"REDUCE_ALL", reduce, "keeps_rank", OP_REDUCE_ALL},
    {"REDUCE_ANY", reduce, "keeps_rank", OP_REDUCE_ANY},
    {"REDUCE_MAX", reduce, "keeps_rank", OP_REDUCE_MAX},
    {"REDUCE_MIN", reduce, "keeps_rank", OP_REDUCE_MIN},
    {"REDUCE_PROD", reduce, "keeps_rank", OP_REDUCE_PRODUCT},
    {"ARG_MAX", search, .variant = OP_ARGMAX},
    {"ARG_MIN", search, .variant = OP_ARGMIN},
    {"TOPK_V2", top_k},
    {"CUMSUM", cumulative_sum, "exclusive reverse"},
    {0},
};
