/* StableHLO's operators that the converters of PyTorch and JAX leave in a file. */
#include "import/tflite/spell.h"

/* An entry of an option that is a list, or `fallback` past its end. */
static int64_t entry(struct translator *t, const char *option, int index, int64_t fallback)
{
    struct span list = get_integers(t->frame.options, option, TOSA_INT64);
    return (size_t)index < list.count ? tfl_fixed(t, KNOWN(load_int(TOSA_INT64, list.data, index)))
                                      : fallback;
}

/* The place of an axis in such a list, or -1. */
static int place_of(struct translator *t, const char *option, int axis)
{
    for (int i = 0; i < TOSA_MAX_RANK; i++)
        if (entry(t, option, i, -1) == axis)
            return i;
    return -1;
}

enum combiner { SUM, PRODUCT, GREATEST, LEAST, ALL, ANY, REPLACEMENT };

/* As in LiteRT, the subgraph "body" is one operator, or none. */
static enum combiner read_body(struct translator *t)
{
    static const char *const names[][2] = {
        {"ADD", "STABLEHLO_ADD"},         {"MUL", "STABLEHLO_MULTIPLY"},
        {"MAXIMUM", "STABLEHLO_MAXIMUM"}, {"MINIMUM", "STABLEHLO_MINIMUM"},
        {"LOGICAL_AND", "STABLEHLO_AND"}, {"LOGICAL_OR", "STABLEHLO_OR"},
    };
    struct list operators = get_list(
        table_at(t->model.subgraphs, tfl_int(t, "body"), "subgraph", SUBGRAPH_FIELDS), "operators");
    if (operators.count == 0)
        return REPLACEMENT;
    struct table first = table_at(operators, 0, "operator", OPERATOR_FIELDS);
    const char *name = tfl_read_code(&t->model, get_integer(first, "code", TOSA_UINT32));
    for (size_t i = 0; operators.count == 1 && i < COUNT_OF(names); i++)
        if (strcmp(name, names[i][0]) == 0 || strcmp(name, names[i][1]) == 0)
            return (enum combiner)i;
    tfl_fail(t, TOSA_UNSUPPORTED, "its body must be one sum, product, maximum or minimum");
    return SUM;
}

static struct value *pad(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0), *filler = RESHAPE(t, tfl_operand(t, 1), KNOWN(1));
    for (int axis = 0; axis < x->rank; axis++)
        x = tfl_spread(t, x, axis, entry(t, "between", axis, 0) + 1, entry(t, "before", axis, 0),
                       entry(t, "after", axis, 0), filler);
    return x;
}

/* One axis after another, as slices that are each one tap of the window. */
static struct value *reduce_window(struct translator *t, UNUSED int variant)
{
    static const enum op ops[] = {OP_ADD,         OP_MUL,        OP_MAXIMUM, OP_MINIMUM,
                                  OP_LOGICAL_AND, OP_LOGICAL_OR, OP_IDENTITY};
    enum op op = ops[read_body(t)];
    tosa_dtype dtype = tfl_operand(t, 0)->dtype;
    struct value *x = tfl_widen(t, tfl_operand(t, 0));
    struct value *start = RESHAPE(t, tfl_widen(t, tfl_operand(t, 1)), KNOWN(1));
    for (int axis = 0; axis < x->rank; axis++)
        x = tfl_spread(t, x, axis, entry(t, "spacings", axis, 1), entry(t, "padding", 2 * axis, 0),
                       entry(t, "padding", 2 * axis + 1, 0), start);
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t taps = entry(t, "window", axis, 1), dilation = entry(t, "dilations", axis, 1),
                stride = entry(t, "strides", axis, 1);
        if (taps < 1 || dilation < 1 || stride < 1)
            return tfl_fail(t, TOSA_INVALID, "its window, strides and dilations must be positive");
        struct size count = SIZE(t, SUB, tfl_size(t, x, axis), KNOWN((taps - 1) * dilation));
        tfl_require_equal(t, SIZE(t, MAX, count, KNOWN(1)), count);
        struct value *y = tfl_slice_along(t, x, axis, KNOWN(0), count);
        for (int64_t tap = 1; tap < taps && !t->b->failed; tap++)
            y = tfl_map(t, op, y, tfl_slice_along(t, x, axis, KNOWN(tap * dilation), count));
        x = stride > 1 ? tfl_every(t, y, axis, stride) : y;
    }
    return tfl_cast(t, tfl_map(t, op, x, start), dtype);
}

/*
 * Gathering and scattering pair the elements of two tensors. The second has the axes of the
 * indices, less the one that holds an index's coordinates, with the axes "window" among them. Those
 * stand for the first tensor's axes that are not "dropped". The list "map" says which of its axes
 * each coordinate is for.
 */
struct pairing {
    struct value *indices;
    int coordinates; /* their axis */
    int rank;        /* of the second tensor */
};

static struct pairing read_pairing(struct translator *t)
{
    struct value *indices = tfl_operand(t, 1);
    int axis =
        tfl_axis(t, get_integer(t->frame.options, "coordinates", TOSA_INT64), indices->rank + 1);
    indices = axis == indices->rank ? tfl_expand(t, indices, axis) : indices;
    indices = tfl_cast(t, tfl_clamp(t, tfl_widen(t, indices), -0x1p30, 0x1p30), TOSA_INT32);
    size_t windows = get_integers(t->frame.options, "window", TOSA_INT64).count;
    return (struct pairing){indices, axis,
                            indices->rank - 1 + (int)min_int((int64_t)windows, TOSA_MAX_RANK + 1)};
}

/* Where the windows start along an axis of the first tensor. */
static struct value *starts_along(struct translator *t, const struct pairing *p, int axis)
{
    int place = place_of(t, "map", axis);
    if (place < 0)
        return tfl_number(t, TOSA_INT32, 0, 0);
    struct value *x = tfl_slice_along(t, p->indices, p->coordinates, KNOWN(place), KNOWN(1));
    x = tfl_squeeze(t, x, p->coordinates);
    for (int i = 0; i < p->rank; i++)
        x = place_of(t, "window", i) >= 0 ? tfl_expand(t, x, i) : x;
    return x;
}

/* Adds the steps within a window, which go along that axis of the second tensor. */
static struct value *with_steps(struct translator *t, const struct pairing *p, struct value *starts,
                                int axis, struct size length)
{
    struct value *steps = tfl_range(t, length);
    for (int later = axis + 1; later < p->rank; later++)
        steps = tfl_expand(t, steps, 1);
    return MAP(t, ADD, starts, steps);
}

static int window_axis(struct translator *t, const struct pairing *p, int which)
{
    return tfl_axis(t, entry(t, "window", which, p->rank), p->rank);
}

/* A window that would leave the tensor moves back into it. */
static struct value *gather(struct translator *t, UNUSED int variant)
{
    struct pairing p = read_pairing(t);
    struct value *x = tfl_operand(t, 0), *flat = tfl_number(t, TOSA_INT32, 0, 0);
    for (int axis = 0, windows = 0; axis < x->rank; axis++) {
        struct value *size = tfl_size_tensor(t, tfl_size(t, x, axis));
        int64_t length = entry(t, "lengths", axis, 1);
        size = tfl_reshape(t, size, 0, NULL);
        struct value *at = MAP(t, MINIMUM, WITH(t, MAXIMUM, starts_along(t, &p, axis), 0),
                               WITH(t, SUB, size, (double)length));
        if (place_of(t, "dropped", axis) < 0)
            at = with_steps(t, &p, at, window_axis(t, &p, windows++), KNOWN(length));
        flat = MAP(t, ADD, MAP(t, MUL, flat, size), at);
    }
    return tfl_gather(t, RESHAPE(t, x, REST), 0, flat, 0);
}

/* An update that lies outside goes to a spare element in front. */
static struct value *scatter(struct translator *t, UNUSED int variant)
{
    static const enum op ops[] = {OP_SCATTER_ADD, OP_SCATTER_MUL, OP_SCATTER_MAX,
                                  OP_SCATTER_MIN, OP_SCATTER_MIN, OP_SCATTER_MAX};
    struct pairing p = read_pairing(t);
    struct value *x = tfl_operand(t, 0), *updates = tfl_ranked(t, 2, p.rank);
    struct value *flat = tfl_number(t, TOSA_INT32, 0, 0), *inside = WITH(t, EQUAL, flat, 0);
    for (int axis = 0, windows = 0; axis < x->rank; axis++) {
        struct value *size = tfl_reshape(t, tfl_size_tensor(t, tfl_size(t, x, axis)), 0, NULL);
        struct value *at = starts_along(t, &p, axis);
        if (place_of(t, "dropped", axis) < 0) {
            int along = window_axis(t, &p, windows++);
            at = with_steps(t, &p, at, along, tfl_size(t, updates, along));
        }
        struct value *held = MAP(t, MINIMUM, WITH(t, MAXIMUM, at, 0), WITH(t, SUB, size, 1));
        inside = MAP(t, LOGICAL_AND, inside, MAP(t, EQUAL, held, at));
        flat = MAP(t, ADD, MAP(t, MUL, flat, size), held);
    }
    flat = tfl_select(t, inside, WITH(t, ADD, flat, 1), tfl_number(t, TOSA_INT32, 0, 0));
    flat = RESHAPE(t, tfl_broadcast(t, flat, tfl_sizes(t, updates)), REST);
    struct value *y = tfl_pad_along(t, RESHAPE(t, x, REST, KNOWN(1)), 0, KNOWN(1), KNOWN(0));
    updates = RESHAPE(t, updates, REST, KNOWN(1));
    enum combiner body = read_body(t);
    y = body == REPLACEMENT
            ? tfl_scatter(t, y, 0, flat, updates)
            : tfl_op(t, ops[body], y->dtype, NULL, LIST_OF(struct value *, y, flat, updates));
    return tfl_reshape_like(t, tfl_slice_along(t, y, 0, KNOWN(1), REST), x);
}

const struct builtin tfl_stablehlo_ops[] = {
    {"STABLEHLO_PAD", pad, "before after between"},
    {"STABLEHLO_REDUCE_WINDOW", reduce_window, "window strides spacings dilations padding body"},
    {"STABLEHLO_GATHER", gather, "window dropped map coordinates lengths"},
    {"STABLEHLO_SCATTER", scatter, "_ window dropped map coordinates _ body"},
    {0},
};
