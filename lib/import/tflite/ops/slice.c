/* Operators that cut tensors up and join them. */
#include "import/tflite/quantize.h"

/* All of a tensor before an index, or from one on, where that index is data. TensorFlow sets an
 * item of a list in a loop by joining the one, the item and the other. */
struct cut {
    struct value *whole, *index;
    int axis;
    bool is_head;
};

/* An entry of an operand, as an INT32 tensor of the shape [1]. */
static struct value *entry_tensor(struct translator *t, size_t input, int index)
{
    return tfl_cast(t, tfl_slice_along(t, tfl_ranked(t, input, 1), 0, KNOWN(index), KNOWN(1)),
                    TOSA_INT32);
}

static struct value *slice_at_data(struct translator *t, struct value *x, int axis,
                                   struct value *start, struct size count)
{
    return tfl_gather(t, x, axis, MAP(t, ADD, tfl_range(t, count), start), 0);
}

static struct value *give_empty(struct translator *t)
{
    tfl_out(t, 0)->is_empty = true;
    return NULL;
}

static struct value *give_cut(struct translator *t, struct cut cut)
{
    tfl_out(t, 0)->cut = emit_checked(t->b, pool_copy(&t->b->graph->pool, &cut, sizeof cut));
    return NULL;
}

static struct value *slice(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    struct size starts[TOSA_MAX_RANK] = {0}, counts[TOSA_MAX_RANK] = {0};
    struct cut cut = {0};
    for (int axis = 0, rank = x->rank; axis < rank; axis++) {
        bool has_start = tfl_trace(t, tfl_operand(t, 1), axis, &starts[axis]);
        bool has_count = tfl_trace(t, tfl_operand(t, 2), axis, &counts[axis]);
        if (has_start && has_count) {
            if (size_is(counts[axis], 0) ||
                (x->shape[axis] != OPEN && size_is(starts[axis], x->shape[axis])))
                return give_empty(t);
            continue;
        }
        if (!cut.index &&
            (has_start ? size_is(starts[axis], 0) : has_count && size_is(counts[axis], -1)))
            cut = (struct cut){NULL, entry_tensor(t, has_start ? 2 : 1, axis), axis, has_start};
        else
            x = slice_at_data(t, x, axis, entry_tensor(t, 1, axis), tfl_entry(t, 2, axis));
        starts[axis] = KNOWN(0);
        counts[axis] = REST;
    }
    cut.whole = tfl_slice(t, x, starts, counts);
    return cut.index ? give_cut(t, cut) : cut.whole;
}

/* STRIDED_SLICE */

/* An index that may count from the end, plus `more`, and within the axis. */
static struct size boundary(struct translator *t, struct size index, struct size size, int more)
{
    if (!index.open && index.known < 0)
        index = SIZE(t, ADD, size, index);
    else if (!index.open)
        index.known = min_int(index.known, INT32_MAX);
    return SIZE(t, MIN, SIZE(t, MAX, SIZE(t, ADD, index, KNOWN(more)), KNOWN(0)), size);
}

static bool has_bit(struct translator *t, const char *mask, int entry)
{
    return entry < 31 && tfl_int(t, mask) >> entry & 1;
}

/* Cuts one axis by one entry of the operands, or returns NULL if nothing is left. */
static struct value *stride_along(struct translator *t, struct value *x, int axis, int entry)
{
    struct size size = tfl_size(t, x, axis), begin = KNOWN(0);
    bool shrinks = has_bit(t, "shrink", entry), has_begin = !has_bit(t, "no_begin", entry);
    bool has_end = !has_bit(t, "no_end", entry);
    int64_t stride = shrinks ? 1 : tfl_known(t, 3, entry);
    if (stride == 0 || t->b->failed)
        return tfl_fail(t, TOSA_INVALID, "a stride is 0");
    if (shrinks && has_begin && !tfl_trace(t, tfl_operand(t, 1), entry, &begin)) {
        struct value *index = entry_tensor(t, 1, entry);
        index = tfl_select(t, tfl_is_negative(t, index),
                           MAP(t, ADD, index, tfl_size_tensor(t, size)), index);
        return slice_at_data(t, x, axis, index, KNOWN(1));
    }
    if (shrinks)
        return tfl_slice_along(t, x, axis, boundary(t, begin, size, 0), KNOWN(1));

    bool back = stride < 0;
    begin = has_begin ? tfl_entry(t, 1, entry) : begin;
    struct size end = has_end ? tfl_entry(t, 2, entry) : KNOWN(0);
    end = tfl_byte(t, "offset") ? SIZE(t, ADD, end, begin) : end;
    begin = has_begin ? boundary(t, begin, size, back) : back ? size : KNOWN(0);
    end = has_end ? boundary(t, end, size, back) : back ? KNOWN(0) : size;
    struct size start = back ? end : begin, count = SIZE(t, SUB, back ? begin : end, start);
    if (!count.open && count.known < 1)
        return NULL;
    x = has_begin || has_end ? tfl_slice_along(t, x, axis, start, count) : x;
    x = back ? tfl_reverse(t, x, axis) : x;
    stride = min_int(llabs(stride), count.open ? INT32_MAX : count.known);
    return stride > 1 ? tfl_every(t, x, axis, stride) : x;
}

/* An entry stands for an axis, for a new one, or for all that the others leave out. */
static struct value *strided_slice(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    int entries = (int)tfl_length(t, 1), axis = 0, rank = x->rank;
    if (entries > 2 * TOSA_MAX_RANK)
        return tfl_fail(t, TOSA_INVALID, "it has %d entries for %d axes", entries, rank);
    struct sizes result = {0};
    for (int entry = 0; entry <= entries; entry++) {
        int end = rank;
        if (entry == entries || has_bit(t, "ellipsis", entry)) {
            for (int later = entry + 1; later < entries; later++)
                end -= !has_bit(t, "new_axis", later);
            while (axis < end)
                tfl_append(t, &result, tfl_size(t, x, axis++));
        } else if (has_bit(t, "new_axis", entry)) {
            tfl_append(t, &result, KNOWN(1));
        } else {
            if (!(x = stride_along(t, x, axis, entry)))
                return give_empty(t);
            if (!has_bit(t, "shrink", entry))
                tfl_append(t, &result, tfl_size(t, x, axis));
            axis++;
        }
    }
    return tfl_reshape(t, x, result.count, result.at);
}

/* Splitting */

static struct value *split(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 1);
    int axis = tfl_axis(t, tfl_known(t, 0, 0), x->rank);
    struct size size = tfl_size(t, x, axis), parts = KNOWN((int64_t)t->frame.outputs.count);
    struct size each = SIZE(t, DIV_FLOOR, size, parts);
    tfl_require_equal(t, SIZE(t, MUL, each, parts), size);
    for (int64_t i = 0; i < parts.known && !t->b->failed; i++)
        tfl_give(t, i, tfl_slice_along(t, x, axis, SIZE(t, MUL, each, KNOWN(i)), each));
    return NULL;
}

/* One size may be -1, for the rest. */
static struct value *split_unevenly(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    int axis = tfl_axis(t, tfl_known(t, 2, 0), x->rank);
    int64_t parts = (int64_t)t->frame.outputs.count;
    struct size rest = tfl_size(t, x, axis), start = KNOWN(0);
    for (int64_t i = 0; i < parts && !t->b->failed; i++)
        rest = size_is(tfl_entry(t, 1, i), -1) ? rest : SIZE(t, SUB, rest, tfl_entry(t, 1, i));
    for (int64_t i = 0; i < parts && !t->b->failed; i++) {
        struct size count = size_is(tfl_entry(t, 1, i), -1) ? rest : tfl_entry(t, 1, i);
        if (size_is(count, 0))
            tfl_out(t, i)->is_empty = true;
        else
            tfl_give(t, i, tfl_slice_along(t, x, axis, start, count));
        start = SIZE(t, ADD, start, count);
    }
    tfl_require_equal(t, start, tfl_size(t, x, axis));
    return NULL;
}

static struct value *unpack(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    int axis = tfl_axis(t, tfl_int(t, "axis"), x->rank);
    int64_t parts = (int64_t)t->frame.outputs.count;
    tfl_require_equal(t, tfl_size(t, x, axis), KNOWN(parts));
    for (int64_t i = 0; i < parts && !t->b->failed; i++)
        tfl_give(t, i, tfl_squeeze(t, tfl_slice_along(t, x, axis, KNOWN(i), KNOWN(1)), axis));
    return NULL;
}

/* Joining */

/* LiteRT brings bytes to the result's scale in floats, on their stored values. */
static struct value *in_result_scale(struct translator *t, size_t input)
{
    const struct tensor *in = tfl_in(t, input), *out = tfl_out(t, 0);
    if (!is_quantized(in) || !is_quantized(out) ||
        (in->scale == out->scale && in->zero_point == out->zero_point))
        return tfl_operand(t, input);
    float scale = in->scale * (1 / out->scale);
    if (in->dtype != TOSA_INT8)
        return tfl_requantize(t, tfl_centred(t, input, 0), scale, out);
    int offset = 128 * in->is_unsigned;
    float bias = (float)-(in->zero_point + offset) * scale;
    int8_t *table = emit_alloc(t->b, 256, 1);
    for (int i = INT8_MIN; table && i <= INT8_MAX; i++) {
        float product = (float)(i + offset) * scale;
        table[i - INT8_MIN] = (int8_t)fminf(
            fmaxf(roundf(product + bias) + (float)out->zero_point, INT8_MIN), INT8_MAX);
    }
    return tfl_byte_table(t, tfl_operand(t, input), table);
}

/* Where the two cuts leave a gap of another size than the item's, the index is out of range. */
static struct value *set_item(struct translator *t, const struct cut *head, const struct cut *tail)
{
    struct value *item = tfl_operand(t, 1);
    if (!head->is_head || tail->is_head || head->whole != tail->whole || head->axis != tail->axis ||
        head->axis != tfl_axis(t, tfl_int(t, "axis"), item->rank))
        return tfl_operand(t, 0);
    struct size count = tfl_size(t, item, head->axis);
    struct value *fits =
        MAP(t, EQUAL, MAP(t, SUB, tail->index, head->index), tfl_size_tensor(t, count));
    struct value *start = tfl_select(t, fits, head->index, tfl_number(t, TOSA_INT32, 0, -1));
    return tfl_scatter(t, head->whole, head->axis, MAP(t, ADD, tfl_range(t, count), start), item);
}

static struct value *concatenate(struct translator *t, UNUSED int variant)
{
    size_t count = 0, n_inputs = t->frame.inputs.count;
    if (n_inputs == 3 && tfl_in(t, 0)->cut && tfl_in(t, 2)->cut)
        return set_item(t, tfl_in(t, 0)->cut, tfl_in(t, 2)->cut);
    struct value **parts = emit_alloc(t->b, n_inputs, sizeof *parts);
    for (size_t i = 0; i < n_inputs && !t->b->failed; i++)
        if (!tfl_in(t, i)->is_empty)
            parts[count++] = in_result_scale(t, i);
    if (!count)
        return give_empty(t);
    return tfl_fused(t,
                     tfl_concat(t, tfl_axis(t, tfl_int(t, "axis"), parts[0]->rank), count, parts));
}

static struct value *pack(struct translator *t, UNUSED int variant)
{
    size_t count = t->frame.inputs.count;
    int axis = tfl_axis(t, tfl_int(t, "axis"), tfl_operand(t, 0)->rank + 1);
    struct value **parts = emit_alloc(t->b, count, sizeof *parts);
    for (size_t i = 0; i < count && !t->b->failed; i++)
        parts[i] = tfl_expand(t, in_result_scale(t, i), axis);
    return tfl_concat(t, axis, count, parts);
}

/* Takes out the part along each axis that the update does not span, and puts it back changed. */
static struct value *update_from(struct translator *t, struct value *x, struct value *update,
                                 int axis)
{
    if (axis >= x->rank)
        return update;
    if (x->shape[axis] == update->shape[axis] && x->shape[axis] != OPEN)
        return update_from(t, x, update, axis + 1);
    struct size count = tfl_size(t, update, axis);
    struct value *last =
        MAP(t, SUB, tfl_size_tensor(t, tfl_size(t, x, axis)), tfl_size_tensor(t, count));
    struct value *start = WITH(t, MAXIMUM, MAP(t, MINIMUM, entry_tensor(t, 2, axis), last), 0);
    struct value *indices = MAP(t, ADD, tfl_range(t, count), start);
    return tfl_scatter(t, x, axis, indices,
                       update_from(t, tfl_gather(t, x, axis, indices, 0), update, axis + 1));
}

static struct value *dynamic_update_slice(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    return update_from(t, x, tfl_ranked(t, 1, x->rank), 0);
}

const struct builtin tfl_slice_ops[] = {
    {"SLICE", slice},
    {"STRIDED_SLICE", strided_slice, "no_begin no_end ellipsis new_axis shrink offset"},
    {"SPLIT", split},
    {"SPLIT_V", split_unevenly},
    {"UNPACK", unpack, "_ axis"},
    {"CONCATENATION", concatenate, "axis activation"},
    {"PACK", pack, "_ axis"},
    {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice},
    {0},
};
