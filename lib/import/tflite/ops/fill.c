/* Operators that make a tensor from shapes. */
#include "import/tflite/spell.h"

static struct value *shape(struct translator *t, UNUSED int variant)
{
    const struct tensor *in = tfl_in(t, 0);
    struct value *x = in->imaginary ? in->imaginary : tfl_operand(t, 0), *parts[TOSA_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++)
        parts[axis] = tfl_size_tensor(t, tfl_size(t, x, axis));
    tfl_out(t, 0)->is_empty = x->rank == 0;
    return x->rank ? tfl_cast(t, tfl_concat(t, 0, x->rank, parts), tfl_out(t, 0)->dtype) : NULL;
}

static struct value *rank(struct translator *t, UNUSED int variant)
{
    return tfl_number(t, TOSA_INT32, 0, tfl_operand(t, 0)->rank);
}

static struct value *broadcast_args(struct translator *t, UNUSED int variant)
{
    if (tfl_in(t, 0)->is_empty || tfl_in(t, 1)->is_empty)
        return tfl_operand(t, tfl_in(t, 0)->is_empty);
    int64_t length = max_int(tfl_length(t, 0), tfl_length(t, 1));
    struct value *shapes[2];
    for (size_t i = 0; i < 2; i++) {
        struct value *x = tfl_ranked(t, i, 1);
        struct value *ones = tfl_number(t, x->dtype, 1, 1);
        int64_t missing = length - tfl_length(t, i);
        shapes[i] =
            missing ? tfl_concat(
                          t, 0,
                          LIST_OF(struct value *,
                                  tfl_broadcast(t, ones, (struct sizes){1, {KNOWN(missing)}}), x))
                    : x;
    }
    return MAP(t, MAXIMUM, shapes[0], shapes[1]);
}

static struct value *fill(struct translator *t, UNUSED int variant)
{
    struct sizes sizes = tfl_entries(t, 0);
    for (int axis = 0; axis < sizes.count; axis++)
        tfl_out(t, 0)->is_empty |= size_is(sizes.at[axis], 0);
    return tfl_out(t, 0)->is_empty
               ? NULL
               : tfl_broadcast(t, tfl_reshape(t, tfl_operand(t, 1), 0, NULL), sizes);
}

static struct value *zeros_like(struct translator *t, UNUSED int variant)
{
    const struct tensor *out = tfl_out(t, 0);
    return tfl_broadcast(t, tfl_number(t, out->dtype, 0, out->zero_point),
                         tfl_sizes(t, tfl_operand(t, 0)));
}

static struct size range_length(struct translator *t)
{
    struct value *start = tfl_operand(t, 0), *end = tfl_operand(t, 1), *step = tfl_operand(t, 2);
    if (start->dtype == TOSA_FP32 && end->dtype == TOSA_FP32 && step->dtype == TOSA_FP32 &&
        start->data && end->data && step->data) {
        float span = load_float(TOSA_FP32, end->data, 0) - load_float(TOSA_FP32, start->data, 0);
        return KNOWN(
            (int64_t)fmin(ceilf(fabsf(span / load_float(TOSA_FP32, step->data, 0))), 0x1p32));
    }
    int64_t stride = tfl_known(t, 2, 0);
    struct size span = SIZE(t, SUB, tfl_entry(t, stride > 0, 0), tfl_entry(t, stride <= 0, 0));
    return SIZE(t, DIV_CEIL, span, KNOWN(llabs(stride)));
}

static struct value *range(struct translator *t, UNUSED int variant)
{
    struct size length = range_length(t);
    struct value *start = tfl_operand(t, 0);
    if ((tfl_out(t, 0)->is_empty = size_is(length, 0)))
        return NULL;
    return MAP(t, ADD,
               MAP(t, MUL, tfl_cast(t, tfl_range(t, length), start->dtype), tfl_operand(t, 2)),
               start);
}

const struct builtin tfl_fill_ops[] = {
    {"SHAPE", shape},
    {"RANK", rank},
    {"BROADCAST_ARGS", broadcast_args},
    {"FILL", fill},
    {"ZEROS_LIKE", zeros_like},
    {"RANGE", range},
    {0},
};
