/* The operators that move elements. */
#include "import/tflite/spell.h"

/* An operator whose shape operand is open infers nothing, though we may know some of the axes. */
static struct value *settled(struct value *x, int rank, const struct size sizes[])
{
    for (int axis = 0; axis < rank; axis++)
        if (x->shape[axis] == OPEN && !sizes[axis].open && sizes[axis].known > 0 &&
            sizes[axis].known <= INT32_MAX)
            x->shape[axis] = sizes[axis].known;
    return x;
}

struct value *tfl_reshape(struct translator *t, struct value *x, int rank,
                          const struct size sizes[])
{
    struct size entries[TOSA_MAX_RANK] = {0};
    int unknown = 0;
    bool same = rank == x->rank;
    for (int axis = 0; same && axis < rank; axis++)
        same = size_is(sizes[axis], x->shape[axis]);
    if (same)
        return x;
    for (int axis = 0; axis < rank; axis++)
        unknown += sizes[axis].open || size_is(sizes[axis], -1);
    for (int axis = 0; axis < rank; axis++)
        entries[axis] = unknown == 1 && sizes[axis].open ? REST : sizes[axis];
    return tfl_checked(
        t, settled(OP(t, RESHAPE, x->dtype, NULL, x, tfl_shape(t, rank, entries)), rank, sizes));
}

struct value *tfl_reshape_like(struct translator *t, struct value *x, struct value *like)
{
    struct sizes sizes = tfl_sizes(t, like);
    return tfl_reshape(t, x, sizes.count, sizes.at);
}

struct value *tfl_transpose(struct translator *t, struct value *x, int rank, const int perms[])
{
    struct attributes attr = {.n_perms = rank};
    for (int axis = 0; axis < rank; axis++)
        attr.perms[axis] = perms[axis];
    return rank || x->rank ? OP(t, TRANSPOSE, x->dtype, &attr, x) : x;
}

struct value *tfl_expand(struct translator *t, struct value *x, int axis)
{
    struct sizes sizes = {0};
    for (int from = 0; from <= x->rank; from++)
        tfl_append(t, &sizes, from == axis ? KNOWN(1) : tfl_size(t, x, from - (from > axis)));
    return tfl_reshape(t, x, sizes.count, sizes.at);
}

struct value *tfl_squeeze(struct translator *t, struct value *x, int axis)
{
    struct sizes sizes = {0};
    tfl_require_equal(t, tfl_size(t, x, axis), KNOWN(1));
    for (int from = 0; from < x->rank; from++)
        if (from != axis)
            tfl_append(t, &sizes, tfl_size(t, x, from));
    return tfl_reshape(t, x, sizes.count, sizes.at);
}

struct value *tfl_raise(struct translator *t, struct value *x, int rank)
{
    struct sizes sizes = {0};
    if (x->rank >= rank)
        return x;
    for (int axis = x->rank - rank; axis < x->rank; axis++)
        tfl_append(t, &sizes, axis < 0 ? KNOWN(1) : tfl_size(t, x, axis));
    return tfl_reshape(t, x, sizes.count, sizes.at);
}

struct value *tfl_tile(struct translator *t, struct value *x, const struct size multiples[])
{
    struct sizes sizes = tfl_sizes(t, x);
    bool repeats = false;
    for (int axis = 0; axis < x->rank; axis++) {
        sizes.at[axis] = SIZE(t, MUL, sizes.at[axis], multiples[axis]);
        repeats |= !size_is(multiples[axis], 1);
    }
    if (!repeats)
        return x;
    return tfl_checked(t, settled(OP(t, TILE, x->dtype, NULL, x, tfl_shape(t, x->rank, multiples)),
                                  sizes.count, sizes.at));
}

struct value *tfl_broadcast(struct translator *t, struct value *x, struct sizes sizes)
{
    struct size multiples[TOSA_MAX_RANK] = {0};
    x = tfl_raise(t, x, sizes.count);
    tfl_require_equal(t, KNOWN(x->rank), KNOWN(sizes.count));
    for (int axis = 0; axis < x->rank && !t->b->failed; axis++) {
        struct size size = tfl_size(t, x, axis), target = sizes.at[axis];
        multiples[axis] =
            size.open || size.known == 1 ? SIZE(t, DIV_FLOOR, target, size) : KNOWN(1);
        /* Either of the two is 1. */
        tfl_require_equal(t, SIZE(t, MAX, multiples[axis], size), target);
    }
    return tfl_tile(t, x, multiples);
}

struct value *tfl_slice(struct translator *t, struct value *x, const struct size starts[],
                        const struct size counts[])
{
    struct size sizes[TOSA_MAX_RANK] = {0};
    bool whole = true;
    for (int axis = 0; axis < x->rank; axis++) {
        sizes[axis] = counts[axis];
        if (size_is(counts[axis], -1) && x->shape[axis] != OPEN)
            sizes[axis] = SIZE(t, SUB, KNOWN(x->shape[axis]), starts[axis]);
        whole &= size_is(starts[axis], 0) && size_is(sizes[axis], x->shape[axis]);
    }
    if (whole)
        return x;
    return tfl_checked(t, settled(OP(t, SLICE, x->dtype, NULL, x, tfl_shape(t, x->rank, starts),
                                     tfl_shape(t, x->rank, counts)),
                                  x->rank, sizes));
}

struct value *tfl_slice_along(struct translator *t, struct value *x, int axis, struct size start,
                              struct size count)
{
    struct size starts[TOSA_MAX_RANK] = {0}, counts[] = {REST, REST, REST, REST, REST, REST};
    axis = tfl_axis(t, axis, x->rank);
    starts[axis] = start;
    counts[axis] = count;
    return tfl_slice(t, x, starts, counts);
}

struct value *tfl_pad(struct translator *t, struct value *x, const struct size padding[],
                      struct value *filler)
{
    struct sizes sizes = tfl_sizes(t, x);
    bool pads = false;
    for (int i = 0; i < 2 * x->rank; i++) {
        sizes.at[i / 2] = SIZE(t, ADD, sizes.at[i / 2], padding[i]);
        pads |= !size_is(padding[i], 0);
    }
    if (!pads)
        return x;
    return tfl_checked(
        t, settled(OP(t, PAD, x->dtype, NULL, x, tfl_shape(t, 2 * x->rank, padding), filler),
                   sizes.count, sizes.at));
}

struct value *tfl_pad_along(struct translator *t, struct value *x, int axis, struct size before,
                            struct size after)
{
    struct size padding[2 * TOSA_MAX_RANK] = {0};
    axis = tfl_axis(t, axis, x->rank);
    padding[2 * axis] = before;
    padding[2 * axis + 1] = after;
    return tfl_pad(t, x, padding, tfl_number(t, x->dtype, 1, 0));
}

struct value *tfl_every(struct translator *t, struct value *x, int axis, int64_t stride)
{
    struct sizes sizes = tfl_sizes(t, x);
    struct size count = SIZE(t, DIV_CEIL, sizes.at[axis], KNOWN(stride));
    struct size missing = SIZE(t, SUB, SIZE(t, MUL, count, KNOWN(stride)), sizes.at[axis]);
    x = RESHAPE(t, tfl_pad_along(t, x, axis, KNOWN(0), missing), REST, KNOWN(stride),
                tfl_product(t, x, axis + 1, x->rank));
    sizes.at[axis] = count;
    return tfl_reshape(t, tfl_slice_along(t, x, 1, KNOWN(0), KNOWN(1)), sizes.count, sizes.at);
}

struct value *tfl_spread(struct translator *t, struct value *x, int axis, int64_t step,
                         int64_t before, int64_t after, struct value *filler)
{
    struct sizes sizes = tfl_sizes(t, x);
    axis = tfl_axis(t, axis, x->rank);
    if (step != 1) {
        struct size gaps[2 * TOSA_MAX_RANK] = {[3] = SIZE(t, SUB, KNOWN(step), KNOWN(1))};
        x = RESHAPE(t, x, REST, KNOWN(1), tfl_product(t, x, axis + 1, x->rank));
        sizes.at[axis] = SIZE(t, MUL, sizes.at[axis], KNOWN(step));
        x = tfl_reshape(t, tfl_pad(t, x, gaps, filler), sizes.count, sizes.at);
    }
    struct size padding[2 * TOSA_MAX_RANK] = {0};
    before = tfl_fixed(t, KNOWN(before));
    after = tfl_fixed(t, SIZE(t, SUB, KNOWN(after), SIZE(t, SUB, KNOWN(step), KNOWN(1))));
    padding[2 * axis].known = max_int(before, 0);
    padding[2 * axis + 1].known = max_int(after, 0);
    return tfl_slice_along(t, tfl_pad(t, x, padding, filler), axis, KNOWN(max_int(-before, 0)),
                           SIZE(t, ADD, sizes.at[axis], KNOWN(before + after)));
}

struct value *tfl_concat(struct translator *t, int axis, size_t count, struct value *const parts[])
{
    if (t->b->failed || !count)
        return tfl_fail(t, TOSA_INVALID, "it has nothing to join");
    return count == 1 ? parts[0]
                      : tfl_op(t, OP_CONCAT, parts[0]->dtype, &(struct attributes){.axis = axis},
                               count, parts);
}

struct value *tfl_reverse(struct translator *t, struct value *x, int axis)
{
    return OP(t, REVERSE, x->dtype, &(struct attributes){.axis = axis}, x);
}

struct value *tfl_reduce(struct translator *t, enum op op, struct value *x, int axis)
{
    return tfl_op(t, op, x->dtype, &(struct attributes){.axis = axis}, 1, &x);
}

/* TOSA picks rows of [N, K, C] by the indices [N, W]. */
struct value *tfl_gather(struct translator *t, struct value *x, int axis, struct value *indices,
                         int batch)
{
    struct sizes result = {0};
    for (int i = 0; i < axis; i++)
        tfl_append(t, &result, tfl_size(t, x, i));
    for (int i = batch; i < indices->rank; i++)
        tfl_append(t, &result, tfl_size(t, indices, i));
    for (int i = axis + 1; i < x->rank; i++)
        tfl_append(t, &result, tfl_size(t, x, i));

    struct size width = tfl_product(t, indices, batch, indices->rank),
                rows = tfl_product(t, x, 0, axis);
    struct size multiples[TOSA_MAX_RANK] = {KNOWN(1), tfl_product(t, x, batch, axis)};
    indices = x->dtype == TOSA_INT64 ? tfl_cast(t, indices, TOSA_INT64) : tfl_widen(t, indices);
    indices = RESHAPE(t, indices, tfl_product(t, indices, 0, batch), width);
    if (!size_is(multiples[1], 1))
        indices = RESHAPE(t, tfl_tile(t, indices, multiples), rows, width);
    x = RESHAPE(t, x, rows, tfl_size(t, x, axis), tfl_product(t, x, axis + 1, x->rank));
    return tfl_reshape(t, OP(t, GATHER, x->dtype, NULL, x, indices), result.count, result.at);
}

struct value *tfl_scatter(struct translator *t, struct value *x, int axis, struct value *indices,
                          struct value *update)
{
    struct size outer = tfl_product(t, x, 0, axis), inner = tfl_product(t, x, axis + 1, x->rank);
    struct size width = tfl_size(t, indices, 0);
    indices = tfl_tile(t, tfl_raise(t, indices, 2), (struct size[TOSA_MAX_RANK]){outer, KNOWN(1)});
    struct value *result =
        OP(t, SCATTER, x->dtype, NULL, RESHAPE(t, x, outer, tfl_size(t, x, axis), inner),
           x->dtype == TOSA_INT64 ? tfl_cast(t, indices, TOSA_INT64) : indices,
           RESHAPE(t, update, outer, width, inner));
    return tfl_reshape_like(t, result, x);
}

struct value *tfl_look_up(struct translator *t, tosa_dtype dtype, int64_t count, const void *table,
                          struct value *indices)
{
    return tfl_gather(t, tfl_constant(t, dtype, 1, &count, table), 0, indices, 0);
}

struct value *tfl_byte_table(struct translator *t, struct value *x, const int8_t *table)
{
    return OP(t, TABLE, TOSA_INT8, NULL, x,
              tfl_constant(t, TOSA_INT8, LIST_OF(int64_t, 256), table));
}
