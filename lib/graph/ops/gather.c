/* Operators that pick rows of [N, K, C] by the indices [N, W]. */
#include "graph/ops/kernel.h"

static bool check_batch(struct check *check)
{
    const struct value *values = check->node->in[0], *indices = check->node->in[1];
    ERROR_IF(check, dims_differ(values->shape[0], indices->shape[0]),
             "the values %s and the indices %s differ in their batch", SHAPE_OF(values),
             SHAPE_OF(indices));
    return true;
}

/* Only ROW_GATHER has a count of rows, as its third operand. */
static bool rule_gather(struct check *check)
{
    const struct node *node = check->node;
    const int64_t *values = node->in[0]->shape, *indices = node->in[1]->shape;
    int64_t rows = indices[1];
    if (node->n_in == 3) {
        const int32_t *count = node->in[2]->data;
        ERROR_IF(check, count && *count < 1, "row_count is %d, but must be at least 1", *count);
        rows = count && rows != OPEN ? rows * *count : OPEN;
    }
    return check_batch(check) &&
           check_result(check, 3, (int64_t[]){max_int(values[0], indices[0]), rows, values[2]});
}

/* Reads an index, at which `count` rows must start. */
static bool read_index(const struct op_call *call, size_t at, int64_t count, int64_t *index)
{
    int64_t last = call->node->in[0]->shape[1] - count;
    *index = operand_int(call, 1, at);
    return (*index >= 0 && *index <= last) ||
           unpredictable(call, call->node->in[1], at,
                         "the index %" PRId64 " is outside the range 0 to %" PRId64, *index, last);
}

static bool run_gather(const struct op_call *call)
{
    const struct node *node = call->node;
    const int64_t *values = node->in[0]->shape, width = node->in[1]->shape[1];
    int64_t count = node->n_in == 3 ? operand_int(call, 2, 0) : 1, index;
    if (count * width != node->out[0]->shape[1])
        return FAIL_NODE(node, call->error, TOSA_INVALID,
                         "a row_count of %" PRId64 " does not give the result's shape, %s", count,
                         SHAPE_OF(node->out[0]));
    int64_t shape[] = {values[0], width, count * values[2]};
    for (struct rows row = rows_shaped(call, 3, shape); row.count; rows_next(&row)) {
        if (!read_index(call, (size_t)(row.index[0] * width + row.index[1]), count, &index))
            return false;
        int64_t from = (row.index[0] * values[1] + index) * values[2] + row.index[2];
        copy_elements(call, row.at, 0, from, 1, row.count);
    }
    return true;
}

static bool rule_scatter(struct check *check)
{
    struct value *const *in = check->node->in;
    const int64_t *indices = in[1]->shape, *updates = in[2]->shape;
    ERROR_IF(check,
             dims_differ(updates[0], indices[0]) || dims_differ(updates[1], indices[1]) ||
                 dims_differ(updates[2], in[0]->shape[2]),
             "the input %s must have a row of the values %s for each of the indices %s",
             SHAPE_OF(in[2]), SHAPE_OF(in[0]), SHAPE_OF(in[1]));
    return check_batch(check) && rule_same_shape(check);
}

/* A flag for each row of one batch, which says that it has been written. */
static size_t scatter_scratch_size(const struct node *node)
{
    return (size_t)node->in[0]->shape[1];
}

/* Indices that repeat can outnumber the rows. */
static uint64_t scatter_terms(const struct node *node)
{
    return (uint64_t)(1 + divide_up(node->in[1]->shape[1], node->in[0]->shape[1]));
}

static bool run_scatter(const struct op_call *call)
{
    const struct value *indices = call->node->in[1];
    const int64_t *shape = call->node->in[0]->shape;
    bool *written = call->scratch;
    copy_elements(call, 0, 0, 0, 1, value_count(call->node->in[0]));
    for (int64_t batch = 0, at = 0, index; batch < shape[0] && spend(call, (size_t)shape[1]);
         batch++) {
        memset(written, 0, scatter_scratch_size(call->node));
        for (int64_t w = 0; w < indices->shape[1] && spend(call, 1); w++, at++) {
            if (!read_index(call, (size_t)at, 1, &index))
                return false;
            if (written[index] && call->strict)
                return unpredictable(call, indices, (size_t)at, "the index %" PRId64 " repeats",
                                     index);
            written[index] = true;
            copy_elements(call, (size_t)((batch * shape[1] + index) * shape[2]), 2, at * shape[2],
                          1, (size_t)shape[2]);
        }
    }
    return true;
}

void report_scatter_index(const struct node *node, const void *const in[], tosa_error *error)
{
    const struct op_call call = {node, in, .error = error};
    int64_t index;
    for (size_t at = 0; at < value_count(node->in[1]) && read_index(&call, at, 1, &index);)
        at++;
}

static const struct signature indexed[] = {
    {{INTS | FP8S | FLOATS, I32}, PRO_INT},
    {{I1, I32}, DRAFT},
    {{I1 | INTS | I64 | FP8S | FLOATS, I64}, 0},
    {{0}, 0},
};

op_family gather_ops = {
    ROW(GATHER, "a3 b2", "a", indexed, rule_gather, run_gather, .moves = true),
    ROW(SCATTER, "a3 b2 a3", "a", indexed, rule_scatter, run_scatter,
        .scratch_size = scatter_scratch_size, .terms_each = scatter_terms, .whole = true,
        .moves = true),
    ROW(ROW_GATHER, "a3 b2 ce", "a",
        SIGNATURES({{I1 | INTS | I64 | FP8S | FLOATS | MX_ONLY, I32 | I64, I32}, 0}), rule_gather,
        run_gather, .needs = DRAFT, .moves = true),
};
