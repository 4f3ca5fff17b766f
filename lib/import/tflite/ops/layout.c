/* Operators that rearrange a tensor. */
#include "import/tflite/spell.h"

/* Old files have it as an option, with [0] for a scalar. */
static struct sizes new_shape(struct translator *t)
{
    struct sizes sizes = {0};
    if (!tfl_has(t, 1) || tfl_in(t, 1)->rank != 1) {
        struct span option = get_integers(t->frame.options, "shape", TOSA_INT32);
        for (size_t i = 0; i < option.count && !t->b->failed; i++)
            tfl_append(t, &sizes, KNOWN(load_int(TOSA_INT32, option.data, i)));
        return sizes.count == 1 && size_is(sizes.at[0], 0) ? (struct sizes){0} : sizes;
    }
    return tfl_entries(t, 1);
}

static struct value *reshape(struct translator *t, UNUSED int variant)
{
    struct sizes sizes = new_shape(t);
    return tfl_reshape(t, tfl_operand(t, 0), sizes.count, sizes.at);
}

/* Without a list, every axis of size 1 goes. */
static struct value *squeeze(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    struct span axes = get_integers(t->frame.options, "axes", TOSA_INT32);
    bool goes[TOSA_MAX_RANK] = {false};
    for (size_t i = 0; i < axes.count; i++)
        goes[tfl_axis(t, load_int(TOSA_INT32, axes.data, i), x->rank)] = true;
    for (int axis = x->rank; axis-- > 0;)
        if (axes.count ? goes[axis] : size_is(KNOWN(tfl_fixed(t, tfl_size(t, x, axis))), 1))
            x = tfl_squeeze(t, x, axis);
    return x;
}

static struct value *expand_dims(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    return tfl_expand(t, x, tfl_axis(t, tfl_known(t, 1, 0), x->rank + 1));
}

static struct value *identity(struct translator *t, UNUSED int variant)
{
    return tfl_operand(t, 0);
}

static struct value *transpose(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    struct sizes entries = tfl_entries(t, 1);
    int perms[TOSA_MAX_RANK] = {0};
    for (int i = 0; i < entries.count; i++)
        perms[i] = tfl_axis(t, tfl_fixed(t, entries.at[i]), x->rank);
    return tfl_transpose(t, x, entries.count, perms);
}

static struct value *reverse(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    struct sizes axes = tfl_entries(t, 1);
    for (int i = 0; i < axes.count; i++)
        x = tfl_reverse(t, x, tfl_axis(t, tfl_fixed(t, axes.at[i]), x->rank));
    return x;
}

static struct value *tile(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    struct sizes multiples = tfl_entries(t, 1);
    tfl_require_equal(t, KNOWN(multiples.count), KNOWN(x->rank));
    return tfl_tile(t, x, multiples.at);
}

static struct value *broadcast_to(struct translator *t, UNUSED int variant)
{
    return tfl_broadcast(t, tfl_operand(t, 0), tfl_entries(t, 1));
}

/* The value of the real 0. */
static struct value *filler(struct translator *t)
{
    const struct tensor *out = tfl_out(t, 0);
    return tfl_number(t, out->dtype, 1, out->zero_point);
}

static struct value *pad(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    struct size padding[2 * TOSA_MAX_RANK] = {0};
    for (int i = 0; i < 2 * x->rank; i++)
        padding[i] = tfl_entry(t, 1, i);
    return tfl_pad(t, x, padding,
                   tfl_has(t, 2) ? RESHAPE(t, tfl_operand(t, 2), KNOWN(1)) : filler(t));
}

static struct value *mirror_pad(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    int64_t edge = !tfl_byte(t, "symmetric");
    for (int axis = 0; axis < x->rank; axis++) {
        struct size before = tfl_entry(t, 1, 2 * axis), after = tfl_entry(t, 1, 2 * axis + 1);
        struct size start = SIZE(t, SUB, SIZE(t, SUB, tfl_size(t, x, axis), after), KNOWN(edge));
        if (before.known < 0 && !before.open)
            return tfl_fail(t, TOSA_INVALID, "its padding is negative");
        struct value *parts[3];
        size_t count = 0;
        if (!size_is(before, 0))
            parts[count++] = tfl_reverse(t, tfl_slice_along(t, x, axis, KNOWN(edge), before), axis);
        parts[count++] = x;
        if (!size_is(after, 0))
            parts[count++] = tfl_reverse(t, tfl_slice_along(t, x, axis, start, after), axis);
        x = tfl_concat(t, axis, count, parts);
    }
    return x;
}

static struct value *space_to_depth(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_ranked(t, 0, 4);
    struct size block = KNOWN(tfl_int(t, "block")), batch = tfl_size(t, x, 0),
                channels = tfl_size(t, x, 3);
    struct size height = SIZE(t, DIV_FLOOR, tfl_size(t, x, 1), block),
                width = SIZE(t, DIV_FLOOR, tfl_size(t, x, 2), block);
    x = TRANSPOSE(t, RESHAPE(t, x, batch, height, block, width, block, channels), 0, 1, 3, 2, 4, 5);
    return RESHAPE(t, x, batch, height, width, tfl_product(t, x, 3, 6));
}

static struct value *depth_to_space(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_ranked(t, 0, 4);
    struct size block = KNOWN(tfl_int(t, "block")), batch = tfl_size(t, x, 0);
    struct size channels = SIZE(t, DIV_FLOOR, SIZE(t, DIV_FLOOR, tfl_size(t, x, 3), block), block);
    x = RESHAPE(t, x, batch, tfl_size(t, x, 1), tfl_size(t, x, 2), block, block, channels);
    x = TRANSPOSE(t, x, 0, 1, 3, 2, 4, 5);
    return RESHAPE(t, x, batch, tfl_product(t, x, 1, 3), tfl_product(t, x, 3, 5), channels);
}

/* The operands of the two operators below. A tensor of rank 3 counts as an image of width 1. */
struct blocks {
    struct value *image;
    bool flat;
    struct size height, width, margins[2 * TOSA_MAX_RANK];
};

static struct blocks read_blocks(struct translator *t)
{
    bool flat = tfl_operand(t, 0)->rank == 3;
    struct blocks blocks = {flat ? tfl_expand(t, tfl_operand(t, 0), 2) : tfl_ranked(t, 0, 4), flat,
                            tfl_entry(t, 1, 0), flat ? KNOWN(1) : tfl_entry(t, 1, 1)};
    for (int i = 0; i < (flat ? 2 : 4); i++)
        blocks.margins[2 + i] = tfl_entry(t, 2, i);
    return blocks;
}

static struct value *space_to_batch(struct translator *t, UNUSED int variant)
{
    struct blocks blocks = read_blocks(t);
    struct value *x = tfl_pad(t, blocks.image, blocks.margins, filler(t));
    struct size height = SIZE(t, DIV_FLOOR, tfl_size(t, x, 1), blocks.height);
    struct size width = SIZE(t, DIV_FLOOR, tfl_size(t, x, 2), blocks.width),
                channels = tfl_size(t, x, 3);
    x = RESHAPE(t, x, tfl_size(t, x, 0), height, blocks.height, width, blocks.width, channels);
    x = TRANSPOSE(t, x, 2, 4, 0, 1, 3, 5);
    x = RESHAPE(t, x, tfl_product(t, x, 0, 3), height, width, channels);
    return blocks.flat ? tfl_squeeze(t, x, 2) : x;
}

static struct value *batch_to_space(struct translator *t, UNUSED int variant)
{
    struct blocks blocks = read_blocks(t);
    struct value *x = blocks.image;
    struct size batch =
        SIZE(t, DIV_FLOOR, tfl_size(t, x, 0), SIZE(t, MUL, blocks.height, blocks.width));
    struct size channels = tfl_size(t, x, 3);
    x = RESHAPE(t, x, blocks.height, blocks.width, batch, tfl_size(t, x, 1), tfl_size(t, x, 2),
                channels);
    x = TRANSPOSE(t, x, 2, 3, 0, 4, 1, 5);
    x = RESHAPE(t, x, batch, tfl_product(t, x, 1, 3), tfl_product(t, x, 3, 5), channels);
    for (int axis = 1; axis <= 2; axis++) {
        const struct size *crops = &blocks.margins[2 * axis];
        x = tfl_slice_along(t, x, axis, crops[0],
                            SIZE(t, SUB, SIZE(t, SUB, tfl_size(t, x, axis), crops[0]), crops[1]));
    }
    return blocks.flat ? tfl_squeeze(t, x, 2) : x;
}

const struct builtin tfl_layout_ops[] = {
    {"RESHAPE", reshape, "shape", .moves = true},
    {"SQUEEZE", squeeze, "axes", .moves = true},
    {"EXPAND_DIMS", expand_dims, .moves = true},
    {"DENSIFY", identity},
    {"TRANSPOSE", transpose, .moves = true},
    {"REVERSE_V2", reverse},
    {"TILE", tile},
    {"BROADCAST_TO", broadcast_to},
    {"PAD", pad},
    {"PADV2", pad},
    {"MIRROR_PAD", mirror_pad, "symmetric"},
    {"SPACE_TO_DEPTH", space_to_depth, "block"},
    {"DEPTH_TO_SPACE", depth_to_space, "block"},
    {"SPACE_TO_BATCH_ND", space_to_batch},
    {"BATCH_TO_SPACE_ND", batch_to_space},
    {0},
};
