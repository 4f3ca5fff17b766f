/* Operators that rearrange elements. */
#include "graph/ops/kernel.h"

static const int64_t all_open[TOSA_MAX_RANK] = {OPEN, OPEN, OPEN, OPEN, OPEN, OPEN};

static bool rule_concat(struct check *check)
{
    const struct node *node = check->node;
    if (!check_axis(check))
        return false;
    struct value result = *node->in[0];
    for (size_t i = 1; i < node->n_in; i++) {
        const struct value *in = node->in[i];
        bool differs = in->rank != result.rank;
        for (int axis = 0; axis < result.rank && !differs; axis++) {
            int64_t *dim = &result.shape[axis];
            if (axis == node->attr.axis) {
                *dim = *dim == OPEN || in->shape[axis] == OPEN ? OPEN : *dim + in->shape[axis];
            } else {
                differs = dims_differ(*dim, in->shape[axis]);
                *dim = max_int(*dim, in->shape[axis]);
            }
        }
        ERROR_IF(check, differs, "the shape %s of %s may differ from %s only along axis %d",
                 SHAPE_OF(in), value_label(in).text, SHAPE_OF(node->in[0]), node->attr.axis);
    }
    return check_result(check, result.rank, result.shape);
}

bool run_concat(const struct op_call *call)
{
    const struct node *node = call->node;
    size_t outer = shape_count(node->attr.axis, node->out[0]->shape);
    size_t pitch = value_count(node->out[0]) / outer;
    for (size_t i = 0, to = 0; i < node->n_in; i++) {
        size_t count = value_count(node->in[i]) / outer;
        for (size_t line = 0; line < outer && spend(call, 1); line++)
            copy_elements(call, line * pitch + to, i, (int64_t)(line * count), 1, count);
        to += count;
    }
    return true;
}

static bool rule_pad(struct check *check)
{
    struct value result = *check->node->in[0];
    const int64_t *padding;
    if (!check_entries(check, 1, 2 * result.rank, &padding))
        return false;
    for (int axis = 0; padding && axis < result.rank; axis++) {
        int64_t before = padding[2 * axis], after = padding[2 * axis + 1];
        ERROR_IF(check, before < 0 || after < 0,
                 "the padding %" PRId64 ", %" PRId64 " of axis %d is negative", before, after,
                 axis);
        result.shape[axis] += result.shape[axis] == OPEN ? 0 : before + after;
    }
    return check_result(check, result.rank, padding ? result.shape : all_open);
}

static bool run_pad(const struct op_call *call)
{
    const int64_t *shape = call->node->in[0]->shape, *padding = call->in[1];
    for (struct rows row = rows_of(call); row.count; rows_next(&row)) {
        copy_elements(call, row.at, 2, 0, 0, row.count);
        int64_t line = 0;
        for (int axis = 0; axis < row.last && line >= 0; axis++) {
            int64_t index = row.index[axis] - padding[2 * axis];
            line = index >= 0 && index < shape[axis] ? line * shape[axis] + index : -1;
        }
        int64_t start = row.index[row.last] - padding[2 * row.last], first = max_int(start, 0);
        int64_t end = min_int(start + (int64_t)row.count, shape[row.last]);
        if (line >= 0 && first < end)
            copy_elements(call, row.at + (size_t)(first - start), 0, line * shape[row.last] + first,
                          1, (size_t)(end - first));
    }
    return true;
}

/* Works out the one dimension that may be open, if the input is closed. */
static bool check_count(struct check *check, int rank, const int64_t wanted[])
{
    const struct value *in = check->node->in[0];
    int64_t shape[TOSA_MAX_RANK];
    int rest = -1;
    for (int axis = 0; axis < rank; axis++) {
        ERROR_IF(check, wanted[axis] < 1 && (wanted[axis] != OPEN || rest >= 0),
                 "the new shape %s may hold only positive sizes and one -1",
                 shape_text(rank, wanted).text);
        rest = wanted[axis] == OPEN ? axis : rest;
        shape[axis] = max_int(wanted[axis], 1);
    }
    if (value_is_open(in))
        return check_result(check, rank, wanted);
    if (rest >= 0)
        shape[rest] = (int64_t)(value_count(in) / shape_count(rank, shape));
    ERROR_IF(check, shape_count(rank, shape) != value_count(in),
             "the shapes %s and %s differ in their number of elements", SHAPE_OF(in),
             shape_text(rank, wanted).text);
    return check_result(check, rank, shape);
}

/* TFLite's converter writes -1 for a dimension that the result declares, or that takes the rest. */
static bool rule_reshape(struct check *check)
{
    const struct value *out = check->node->out[0];
    int rank = shape_length(check->node->in[1]);
    if (rank > TOSA_MAX_RANK)
        return FAIL_NODE(check->node, check->error, TOSA_UNSUPPORTED,
                         "the result has rank %d, above the limit of %d", rank, TOSA_MAX_RANK);
    const int64_t *entries;
    if (!check_entries(check, 1, rank, &entries))
        return false;
    if (!entries)
        return check_result(check, rank, all_open);
    int64_t wanted[TOSA_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        wanted[axis] =
            entries[axis] == OPEN && out->rank == rank ? out->shape[axis] : entries[axis];
    return check_count(check, rank, wanted);
}

static bool run_copy(const struct op_call *call)
{
    copy_elements(call, call->begin, 0, (int64_t)call->begin, 1, call->end - call->begin);
    return true;
}

static struct strides input_strides(const struct op_call *call)
{
    return strides_of(call->node->in[0]->rank, call->node->in[0]->shape);
}

static bool run_strided(const struct op_call *call, int64_t first, const struct strides *strides)
{
    for (struct rows row = rows_of(call); row.count; rows_next(&row))
        copy_elements(call, row.at, 0, first + rows_offset(&row, strides), strides->along[row.last],
                      row.count);
    return true;
}

static bool rule_reverse(struct check *check)
{
    return check_axis(check) && rule_same_shape(check);
}

static bool run_reverse(const struct op_call *call)
{
    struct strides strides = input_strides(call);
    int axis = call->node->attr.axis;
    int64_t first = (call->node->in[0]->shape[axis] - 1) * strides.along[axis];
    strides.along[axis] = -strides.along[axis];
    return run_strided(call, first, &strides);
}

/* TFLite's converter writes a size of -1 for all that follows the start. */
static bool rule_slice(struct check *check)
{
    const struct value *in = check->node->in[0];
    const int64_t *start, *size;
    if (!check_entries(check, 1, in->rank, &start) || !check_entries(check, 2, in->rank, &size))
        return false;
    int64_t shape[TOSA_MAX_RANK];
    for (int axis = 0; axis < in->rank; axis++) {
        int64_t first = start ? start[axis] : 0, dim = in->shape[axis];
        shape[axis] = size ? size[axis] : OPEN;
        ERROR_IF(check, first < 0, "the start %" PRId64 " of axis %d is negative", first, axis);
        ERROR_IF(check, shape[axis] < 1 && shape[axis] != -1,
                 "the size %" PRId64 " of axis %d must be positive", shape[axis], axis);
        ERROR_IF(check, dim != OPEN && first + max_int(shape[axis], 1) > dim,
                 "the start %" PRId64 " and size %" PRId64 " reach past the end of axis %d of %s",
                 first, shape[axis], axis, SHAPE_OF(in));
        if (shape[axis] == -1 && start && size && dim != OPEN)
            shape[axis] = dim - first;
    }
    return check_result(check, in->rank, shape);
}

static bool run_slice(const struct op_call *call)
{
    struct strides strides = input_strides(call);
    int64_t first = 0;
    for (int axis = 0; axis < call->node->in[0]->rank; axis++)
        first += operand_int(call, 1, axis) * strides.along[axis];
    return run_strided(call, first, &strides);
}

static bool rule_tile(struct check *check)
{
    struct value result = *check->node->in[0];
    const int64_t *multiples;
    if (!check_entries(check, 1, result.rank, &multiples))
        return false;
    for (int axis = 0; multiples && axis < result.rank; axis++) {
        ERROR_IF(check, multiples[axis] < 1, "the multiples %s must be positive",
                 shape_text(result.rank, multiples).text);
        result.shape[axis] *= result.shape[axis] == OPEN ? 1 : multiples[axis];
    }
    return check_result(check, result.rank, multiples ? result.shape : all_open);
}

static bool run_tile(const struct op_call *call)
{
    const int64_t *shape = call->node->in[0]->shape;
    for (struct rows row = rows_of(call); row.count; rows_next(&row)) {
        int64_t line = 0, width = shape[row.last], from = row.index[row.last] % width;
        for (int axis = 0; axis < row.last; axis++)
            line = line * shape[axis] + row.index[axis] % shape[axis];
        for (size_t done = 0, count; done < row.count; done += count, from = 0) {
            count = row.count - done;
            count = width > 1 ? (size_t)min_int((int64_t)count, width - from) : count;
            copy_elements(call, row.at + done, 0, line * width + from, width > 1, count);
        }
    }
    return true;
}

static bool rule_transpose(struct check *check)
{
    const struct attributes *attr = &check->node->attr;
    const struct value *in = check->node->in[0];
    ERROR_IF(check, attr->n_perms != in->rank, "perms has %d entries, but the input has rank %d",
             attr->n_perms, in->rank);
    int64_t shape[TOSA_MAX_RANK];
    bool used[TOSA_MAX_RANK] = {false};
    for (int axis = 0; axis < in->rank; axis++) {
        int from = attr->perms[axis];
        ERROR_IF(check, from < 0 || from >= in->rank, "perms holds %d, but the input has rank %d",
                 from, in->rank);
        ERROR_IF(check, used[from], "perms holds %d twice", from);
        used[from] = true;
        shape[axis] = in->shape[from];
    }
    return check_result(check, in->rank, shape);
}

static bool run_transpose(const struct op_call *call)
{
    struct strides from = input_strides(call), strides = {{0}};
    for (int axis = 0; axis < call->node->in[0]->rank; axis++)
        strides.along[axis] = from.along[call->node->attr.perms[axis]];
    return run_strided(call, 0, &strides);
}

static const struct signature moved[] = {
    {{I1}, 0},
    {{INTS | I64 | FP8S | FLOATS}, PRO_INT},
    {{0}, 0},
};

/* INT4, INT48 and the MX types go beyond TOSA. Exporters and upgrades need them to fit a
 * convolution's weights and its result. */
static const struct signature around_convolutions[] = {
    {{I1}, 0},
    {{I4 | INTS | I48 | I64 | FP8S | FLOATS | MX_ONLY}, PRO_INT},
    {{0}, 0},
};

op_family layout_ops = {
    ROW(CONCAT, "a+ ...", "a",
        SIGNATURES({{I1}, 0}, {{I8 | I32 | I64 | FP8S | FLOATS}, PRO_INT},
                   {{I16}, PRO_INT | EXT_INT16}),
        rule_concat, run_concat, .whole = true, .moves = true),
    ROW(PAD, "a+ s1 ae", "a", moved, rule_pad, run_pad, .moves = true),
    ROW(RESHAPE, "a* s1", "a", around_convolutions, rule_reshape, run_copy, .moves = true),
    ROW(REVERSE, "a+", "a", moved, rule_reverse, run_reverse, .moves = true),
    ROW(SLICE, "a+ s1 s1", "a", around_convolutions, rule_slice, run_slice, .moves = true),
    ROW(TILE, "a+ s1", "a", moved, rule_tile, run_tile, .moves = true),
    ROW(TRANSPOSE, "a+", "a", moved, rule_transpose, run_transpose, .moves = true),
    ROW(IDENTITY, "a*", "a",
        SIGNATURES({{I1 | I4 | INTS | I48 | I64 | FP8S | FLOATS | MX_ONLY}, 0}), rule_same_shape,
        run_copy, .moves = true),
};
