/* Operators of LiteRT's, which TOSA's could spell only in quadratic time. */
#include "graph/ops/heap.h"
#include "graph/ops/kernel.h"

/* TOP_K takes rows [N, C] and the shape [K], and gives the indices [N, K] of each row's greatest
 * elements: best first, and the first of equal ones first. */
static bool rule_top(struct check *check)
{
    const int64_t *rows = check->node->in[0]->shape, *k;
    if (!check_entries(check, 1, 1, &k))
        return false;
    ERROR_IF(check, k && (*k < 1 || (rows[1] != OPEN && *k > rows[1])),
             "it cannot take %" PRId64 " elements from each of the rows %s", *k,
             SHAPE_OF(check->node->in[0]));
    return check_result(check, 2, (int64_t[]){rows[0], k ? *k : OPEN});
}

static size_t top_scratch_size(const struct node *node)
{
    return (size_t)node->in[0]->shape[1] * sizeof(struct candidate);
}

static uint64_t top_terms(const struct node *node)
{
    enum { DEPTH = 16 }; /* of a usual heap */
    return (uint64_t)(DEPTH + node->in[0]->shape[1] / node->out[0]->shape[1]);
}

static bool run_top(const struct op_call *call)
{
    const struct value *x = call->node->in[0];
    size_t width = (size_t)x->shape[1], k = (size_t)call->node->out[0]->shape[1];
    struct candidate *heap = call->scratch;
    for (size_t row = 0; row < (size_t)x->shape[0] && spend(call, width); row++) {
        for (size_t i = 0, at = row * width; i < width; i++, at++)
            heap[i] =
                (struct candidate){dtype_is_float(x->dtype) ? operand_float(call, 0, at)
                                                            : (double)operand_int(call, 0, at),
                                   .index = (int32_t)i};
        make_heap(heap, width);
        for (size_t i = 0, left = width; i < k && spend(call, 1); i++)
            result_int(call, row * k + i, take_best(heap, &left).index);
    }
    return true;
}

/* The others take values [K, C], indices [W] and updates [W, C]. Each update in turn is combined
 * with the row at its index, so indices may repeat. */
static bool rule_combine(struct check *check)
{
    struct value *const *in = check->node->in;
    ERROR_IF(check,
             dims_differ(in[2]->shape[0], in[1]->shape[0]) ||
                 dims_differ(in[2]->shape[1], in[0]->shape[1]),
             "the updates %s must have a row of the values %s for each of the indices %s",
             SHAPE_OF(in[2]), SHAPE_OF(in[0]), SHAPE_OF(in[1]));
    return rule_same_shape(check);
}

static uint64_t combine_terms(const struct node *node)
{
    return (uint64_t)(1 + divide_up(node->in[1]->shape[0], node->in[0]->shape[0]));
}

static bool combine(const struct op_call *call, const struct op_row *row, size_t to, size_t from)
{
    const struct value *y = call->node->out[0];
    struct operation operation = {call};
    if (dtype_is_float(y->dtype)) {
        result_float(call, to,
                     row->on_floats(&operation, load_float(y->dtype, call->out[0], to),
                                    operand_float(call, 2, from)));
        return true;
    }
    int64_t result =
        row->on_ints(&operation, load_int(y->dtype, call->out[0], to), operand_int(call, 2, from));
    result_int(call, to, result);
    return result == (int32_t)result || unpredictable(call, y, to, "the sum overflows");
}

static bool run_combine(const struct op_call *call)
{
    const struct op_row *row = op_row(call->node->op);
    const struct value *values = call->node->in[0], *indices = call->node->in[1];
    size_t width = (size_t)values->shape[1];
    copy_elements(call, 0, 0, 0, 1, value_count(values));
    for (size_t at = 0; at < value_count(indices) && spend(call, 1); at++) {
        int64_t index = operand_int(call, 1, at);
        if (index < 0 || index >= values->shape[0])
            return unpredictable(call, indices, at, "the index %" PRId64 " is out of range", index);
        for (size_t i = 0; i < width && spend(call, 1); i++)
            if (!combine(call, row, (size_t)index * width + i, at * width + i))
                return false;
    }
    return true;
}

#define COMBINING(op, types, ...)                                                                  \
    ROW(op, "a2 b1 a2", "a", SIGNATURES({{types, I32 | I64}, 0}), rule_combine, run_combine,       \
        __VA_ARGS__, .terms_each = combine_terms, .whole = true)

op_family indexing_ops = {
    ROW(TOP_K, "a2 s1", "b", SIGNATURES({{INTS | FLOATS, I32}, 0}), rule_top, run_top,
        .scratch_size = top_scratch_size, .terms_each = top_terms, .whole = true),
    COMBINING(SCATTER_ADD, I32 | F32, int_add, float_add),
    COMBINING(SCATTER_MAX, I32 | F32, int_maximum, float_maximum),
    COMBINING(SCATTER_MIN, I32 | F32, int_minimum, float_minimum),
    COMBINING(SCATTER_MUL, F32, NULL, float_multiply),
};
