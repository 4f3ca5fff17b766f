/* Operators that take indices. */
#include "import/tflite/quantize.h"

static struct value *gather(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    if (tfl_in(t, 1)->is_empty) {
        tfl_out(t, 0)->is_empty = true;
        return NULL;
    }
    struct value *indices = tfl_operand(t, 1);
    int axis = tfl_axis(t, tfl_int(t, "axis"), x->rank), batch = tfl_int(t, "batch");
    batch += batch < 0 ? indices->rank : 0;
    if (batch < 0 || batch > min_int(axis, indices->rank))
        return tfl_fail(t, TOSA_INVALID, "it has %d batch axes before the axis %d", batch, axis);
    return tfl_gather(t, x, axis, indices, batch);
}

/* The last axis of the indices holds coordinates along the first axes of `x`. This gives each its
 * place among all of those. */
static struct value *flat_indices(struct translator *t, struct value *indices,
                                  const struct size sizes[], int depth)
{
    struct value *flat = tfl_slice_along(t, indices, -1, KNOWN(0), KNOWN(1));
    for (int axis = 1; axis < depth; axis++)
        flat = MAP(t, ADD,
                   MAP(t, MUL, flat, tfl_cast(t, tfl_size_tensor(t, sizes[axis]), flat->dtype)),
                   tfl_slice_along(t, indices, -1, KNOWN(axis), KNOWN(1)));
    return tfl_squeeze(t, flat, flat->rank - 1);
}

static int index_depth(struct translator *t, struct value *indices, int rank)
{
    return 1 + tfl_axis(t, tfl_fixed(t, tfl_size(t, indices, -1)) - 1, rank);
}

static struct value *gather_nd(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0), *indices = tfl_widen(t, tfl_operand(t, 1));
    int depth = index_depth(t, indices, x->rank);
    struct sizes sizes = tfl_sizes(t, x);
    indices = flat_indices(t, indices, sizes.at, depth);
    sizes.at[depth - 1] = tfl_product(t, x, 0, depth);
    return tfl_gather(t, tfl_reshape(t, x, sizes.count - depth + 1, sizes.at + depth - 1), 0,
                      indices, 0);
}

/* A quantized table stays narrow: only the rows that are taken become floats. */
static struct value *embedding_lookup(struct translator *t, UNUSED int variant)
{
    const struct tensor *table = tfl_in(t, 1);
    struct value *indices = tfl_operand(t, 0);
    if (!is_quantized(table) || !dtype_is_float(tfl_out(t, 0)->dtype))
        return tfl_gather(t, tfl_operand(t, 1), 0, indices, 0);
    if (table->is_unsigned || (table->scales.count > 1 && table->channel_axis != 0))
        return tfl_gather(t, tfl_real_weights(t, 1), 0, indices, 0);
    struct value *rows = tfl_cast(t, tfl_gather(t, tfl_operand(t, 1), 0, indices, 0), TOSA_FP32);
    if (table->scales.count == 1)
        return WITH(t, MUL, rows, table->scale);
    int64_t shape[] = {table->shape[0], 1, 1, 1, 1, 1};
    struct value *scales = tfl_constant(t, TOSA_FP32, table->rank, shape, table->scales.data);
    return MAP(t, MUL, rows, tfl_gather(t, scales, 0, indices, 0));
}

static struct value *one_hot(struct translator *t, UNUSED int variant)
{
    struct value *indices = tfl_operand(t, 0);
    int axis = tfl_axis(t, tfl_int(t, "axis"), indices->rank + 1);
    struct value *classes = tfl_cast(t, tfl_range(t, tfl_entry(t, 1, 0)), indices->dtype);
    for (int after = axis; after < indices->rank; after++)
        classes = tfl_expand(t, classes, 1);
    return tfl_select(t, MAP(t, EQUAL, tfl_expand(t, indices, axis), classes),
                      tfl_reshape(t, tfl_operand(t, 2), 0, NULL),
                      tfl_reshape(t, tfl_operand(t, 3), 0, NULL));
}

/* Each sequence is reversed up to its own length. */
static struct value *reverse_sequence(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    int time = tfl_axis(t, tfl_int(t, "time"), x->rank),
        batch = tfl_axis(t, tfl_int(t, "batch"), x->rank);
    int perms[TOSA_MAX_RANK + 2] = {batch, time}, back[TOSA_MAX_RANK] = {0};
    for (int axis = 0, next = 2; axis < x->rank; axis++)
        if (axis != batch && axis != time)
            perms[next++] = axis;
    for (int axis = 0; axis < x->rank; axis++)
        back[perms[axis]] = axis;
    struct value *steps = tfl_range(t, tfl_size(t, x, time));
    struct value *last =
        WITH(t, SUB, tfl_expand(t, tfl_cast(t, tfl_ranked(t, 1, 1), TOSA_INT32), 1), 1);
    steps = tfl_select(t, MAP(t, GREATER, steps, last), steps, MAP(t, SUB, last, steps));
    return tfl_transpose(t, tfl_gather(t, tfl_transpose(t, x, x->rank, perms), 1, steps, 1),
                         x->rank, back);
}

const struct builtin tfl_gather_ops[] = {
    {"GATHER", gather, "axis batch"},
    {"GATHER_ND", gather_nd},
    {"EMBEDDING_LOOKUP", embedding_lookup},
    {"ONE_HOT", one_hot, "axis"},
    {"REVERSE_SEQUENCE", reverse_sequence, "time batch"},
    {0},
};
