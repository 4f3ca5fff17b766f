/* Reductions, searches and running sums. */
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

/* LiteRT divides the multiplier by the count, once it has made room for that. The count may be
 * open, so operators do this, and they are folded. */
static struct value *averaged(struct translator *t, struct value *sums, struct ratio ratio,
                              struct size size)
{
    const struct tensor *out = tfl_out(t, 0);
    struct value *count = tfl_size_tensor(t, size);
    struct value *left = MAP(t, SUB, tfl_number(t, TOSA_INT32, 1, 31), UNARY(t, CLZ, count));
    left = WITH(t, MINIMUM, left, 62 - ratio.shift);
    struct value *multiplier =
        MAP(t, LOGICAL_LEFT_SHIFT, tfl_number(t, TOSA_INT64, 1, ratio.multiplier),
            tfl_cast(t, left, TOSA_INT64));
    multiplier = MAP(t, INTDIV, multiplier, tfl_cast(t, count, TOSA_INT64));
    return OP(t, RESCALE, out->dtype,
              (&(struct attributes){.scale32 = true, .rounding = DOUBLE_ROUND}), sums,
              tfl_cast(t, multiplier, TOSA_INT32),
              tfl_cast(t, WITH(t, ADD, left, ratio.shift), TOSA_INT8),
              tfl_number(t, TOSA_INT32, 1, 0), tfl_number(t, out->dtype, 1, out->zero_point));
}

static struct value *sum(struct translator *t, int averages)
{
    const struct tensor *in = tfl_in(t, 0), *out = tfl_out(t, 0);
    struct reduction r = read_reduction(t);
    if (is_quantized(in) && is_quantized(out)) {
        struct value *x = tfl_rescale(t, merged(t, &r, tfl_operand(t, 0)), tfl_ratio(t, 1),
                                      (struct rescaling){TOSA_INT32, in->zero_point});
        struct ratio ratio = tfl_ratio(t, (double)in->scale / out->scale);
        x = fold(t, &r, OP_REDUCE_SUM, x);
        return averages ? averaged(t, x, ratio, r.count)
                        : tfl_rescale(t, x, ratio, rescaling_to(out));
    }
    struct value *x = fold(t, &r, OP_REDUCE_SUM, merged(t, &r, tfl_real(t, 0)));
    return averages ? tfl_divide(t, x,
                                 tfl_cast(t, tfl_reshape(t, tfl_size_tensor(t, r.count), 0, NULL),
                                          x->dtype))
                    : x;
}

/* TOSA searches INT32 only for INT64 indices. */
static struct value *search(struct translator *t, int op)
{
    struct tensor *out = tfl_out(t, 0);
    struct value *x = tfl_operand(t, 0);
    struct attributes attr = {.axis = tfl_axis(t, tfl_known(t, 1, 0), x->rank)};
    bool wide = x->dtype == TOSA_INT32 || x->dtype == TOSA_INT64;
    x = x->dtype == TOSA_BOOL ? tfl_cast(t, x, TOSA_INT8) : x;
    out->holds_classes = true;
    return tfl_cast(t, tfl_op(t, op, wide ? TOSA_INT64 : out->dtype, &attr, 1, &x), out->dtype);
}

static struct value *top_k(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    int last = tfl_axis(t, -1, x->rank);
    struct sizes sizes = tfl_sizes(t, x);
    struct value *rows = RESHAPE(t, x, tfl_product(t, x, 0, last), sizes.at[last]);
    sizes.at[last] = tfl_entry(t, 1, 0);
    struct value *indices =
        tfl_reshape(t, OP(t, TOP_K, TOSA_INT32, NULL, rows, tfl_shape(t, 1, &sizes.at[last])),
                    sizes.count, sizes.at);
    tfl_give(t, 1, tfl_cast(t, indices, tfl_out(t, 1)->dtype));
    tfl_out(t, 1)->holds_classes = true;
    return tfl_gather(t, x, last, indices, last);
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
