/* Operators that take indices. */
#include <float.h>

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
 * place among all of those, which is out of range if any coordinate is. */
static struct value *flat_indices(struct translator *t, struct value *indices,
                                  const struct size sizes[], int depth)
{
    struct value *flat = tfl_slice_along(t, indices, -1, KNOWN(0), KNOWN(1));
    for (int axis = 1; axis < depth; axis++) {
        struct value *size = tfl_cast(t, tfl_size_tensor(t, sizes[axis]), flat->dtype);
        struct value *index = tfl_slice_along(t, indices, -1, KNOWN(axis), KNOWN(1));
        struct value *inside =
            MAP(t, LOGICAL_AND, WITH(t, GREATER_EQUAL, index, 0), MAP(t, GREATER, size, index));
        flat = tfl_select(t, inside, MAP(t, ADD, MAP(t, MUL, flat, size), index),
                          tfl_number(t, flat->dtype, 0, -1));
    }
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
    if (table->block_size)
        return tfl_real_blocks(t, 1, tfl_ranked(t, 0, 1));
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

/* Combines `updates` into a tensor that is full of `start`, at flat indices of its first `depth`
 * axes. With `spare`, the indices count from a row before those, which is dropped. */
static struct value *scatter(struct translator *t, enum op op, struct value *start,
                             struct sizes sizes, int depth, struct value *indices,
                             struct value *updates, bool spare)
{
    struct sizes flat = {2, {KNOWN(1), KNOWN(1)}};
    for (int axis = 0; axis < sizes.count; axis++)
        flat.at[axis >= depth] = SIZE(t, MUL, flat.at[axis >= depth], sizes.at[axis]);
    flat.at[0] = SIZE(t, ADD, flat.at[0], KNOWN(spare));
    struct value *in[] = {tfl_broadcast(t, start, flat), RESHAPE(t, indices, REST),
                          RESHAPE(t, updates, REST, flat.at[1])};
    struct value *y = tfl_op(t, op, updates->dtype, NULL, COUNT_OF(in), in);
    return tfl_reshape(t, tfl_slice_along(t, y, 0, KNOWN(spare), REST), sizes.count, sizes.at);
}

/* It sums narrower types as INT32. */
static struct value *scatter_nd(struct translator *t, UNUSED int variant)
{
    struct value *indices = tfl_widen(t, tfl_operand(t, 0)), *x = tfl_real(t, 1);
    tosa_dtype dtype = dtype_is_float(x->dtype) ? TOSA_FP32 : TOSA_INT32;
    struct sizes sizes = tfl_entries(t, 2);
    int depth = index_depth(t, indices, sizes.count);
    struct value *y =
        scatter(t, OP_SCATTER_ADD, tfl_number(t, dtype, 0, 0), sizes, depth,
                flat_indices(t, indices, sizes.at, depth), tfl_cast(t, x, dtype), false);
    return tfl_cast(t, y, x->dtype);
}

/* An element whose segment is negative belongs to none. */
static struct value *segments(struct translator *t, int op)
{
    struct value *x = tfl_real(t, 0), *ids = tfl_operand(t, 1);
    struct sizes sizes = {1, {tfl_entry(t, 2, 0)}};
    for (int axis = ids->rank; axis < x->rank; axis++)
        tfl_append(t, &sizes, tfl_size(t, x, axis));
    bool real = dtype_is_float(x->dtype);
    double start = op == OP_SCATTER_MAX   ? (real ? -FLT_MAX : INT32_MIN)
                   : op == OP_SCATTER_MIN ? (real ? (double)FLT_MAX : INT32_MAX)
                                          : op == OP_SCATTER_MUL;
    ids = WITH(t, ADD, WITH(t, MAXIMUM, ids, -1), 1);
    return scatter(t, op, tfl_number(t, x->dtype, 0, start), sizes, 1, ids, x, true);
}

/* The last of its ids gives the number of segments. */
static struct value *sorted_segment_sum(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_real(t, 0);
    struct sizes sizes = tfl_sizes(t, x);
    sizes.at[0] = SIZE(t, ADD, tfl_entry(t, 1, tfl_length(t, 1) - 1), KNOWN(1));
    return scatter(t, OP_SCATTER_ADD, tfl_number(t, x->dtype, 0, 0), sizes, 1, tfl_operand(t, 1), x,
                   false);
}

static struct value *sparse_to_dense(struct translator *t, UNUSED int variant)
{
    struct sizes sizes = tfl_entries(t, 1);
    int depth = 1 + tfl_axis(t, -1, sizes.count);
    struct value *indices = RESHAPE(t, tfl_operand(t, 0), REST, KNOWN(depth));
    indices = tfl_cast(t, flat_indices(t, indices, sizes.at, depth), TOSA_INT32);
    struct value *dense = RESHAPE(t, tfl_broadcast(t, tfl_operand(t, 3), sizes), REST);
    struct value *values = tfl_broadcast(t, tfl_operand(t, 2), tfl_sizes(t, indices));
    return tfl_reshape(t, tfl_scatter(t, dense, 0, indices, values), sizes.count, sizes.at);
}

/* The last input is the diagonal, and one before it the matrices. */
static struct value *with_diagonal(struct translator *t, int input)
{
    struct value *diagonal = tfl_operand(t, input);
    struct value *x = input ? tfl_operand(t, 0) : tfl_number(t, diagonal->dtype, 0, 0);
    struct size length = tfl_size(t, diagonal, -1), width = input ? tfl_size(t, x, -1) : length;
    struct value *rows = tfl_expand(t, tfl_range(t, input ? tfl_size(t, x, -2) : length), 1);
    diagonal = tfl_pad_along(t, diagonal, -1, KNOWN(0), SIZE(t, SUB, width, length));
    return tfl_select(t, MAP(t, EQUAL, rows, tfl_range(t, width)),
                      tfl_expand(t, diagonal, diagonal->rank - 1), x);
}

/* It counts the boundaries that an element has reached. */
static struct value *bucketize(struct translator *t, UNUSED int variant)
{
    struct span list = get_reals(t->frame.options, "boundaries");
    struct value *x = tfl_cast(t, tfl_operand(t, 0), TOSA_FP32);
    struct value *boundaries =
        tfl_constant(t, TOSA_FP32, LIST_OF(int64_t, (int64_t)list.count), list.data);
    struct value *reached = MAP(t, GREATER_EQUAL, RESHAPE(t, x, REST, KNOWN(1)), boundaries);
    return tfl_reshape_like(t, tfl_reduce(t, OP_REDUCE_SUM, tfl_cast(t, reached, TOSA_INT32), 1),
                            x);
}

const struct builtin tfl_gather_ops[] = {
    {"GATHER", gather, "axis batch"},
    {"GATHER_ND", gather_nd},
    {"EMBEDDING_LOOKUP", embedding_lookup},
    {"ONE_HOT", one_hot, "axis"},
    {"REVERSE_SEQUENCE", reverse_sequence, "time batch"},
    {"SCATTER_ND", scatter_nd},
    {"SEGMENT_SUM", sorted_segment_sum},
    {"UNSORTED_SEGMENT_SUM", segments, .variant = OP_SCATTER_ADD},
    {"UNSORTED_SEGMENT_MAX", segments, .variant = OP_SCATTER_MAX},
    {"UNSORTED_SEGMENT_MIN", segments, .variant = OP_SCATTER_MIN},
    {"UNSORTED_SEGMENT_PROD", segments, .variant = OP_SCATTER_MUL},
    {"SPARSE_TO_DENSE", sparse_to_dense},
    {"MATRIX_DIAG", with_diagonal, .variant = 0},
    {"MATRIX_SET_DIAG", with_diagonal, .variant = 1},
    {"BUCKETIZE", bucketize, "boundaries"},
    {0},
};
