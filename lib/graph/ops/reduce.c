/* Reductions along one axis, with ARGMAX and ARGMIN. */
#include "graph/ops/kernel.h"

static bool rule_reduce(struct check *check)
{
    struct value result = *check->node->in[0];
    if (!check_axis(check))
        return false;
    result.shape[check->node->attr.axis] = 1;
    return check_result(check, result.rank, result.shape);
}

static bool rule_search(struct check *check)
{
    struct value result = *check->node->in[0];
    if (!check_axis(check))
        return false;
    for (int axis = check->node->attr.axis; axis < result.rank - 1; axis++)
        result.shape[axis] = result.shape[axis + 1];
    return check_result(check, result.rank - 1, result.shape);
}

/* The elements of the input that make one of the result. */
struct line {
    size_t first, step, count;
};

typedef bool line_function(const struct op_call *call, struct line line, size_t to);

static bool run_lines(const struct op_call *call, line_function *on_ints, line_function *on_floats)
{
    const struct value *in = call->node->in[0];
    int axis = call->node->attr.axis;
    int64_t outer = (int64_t)shape_count(axis, in->shape), count = in->shape[axis];
    int64_t inner = (int64_t)shape_count(in->rank - axis - 1, in->shape + axis + 1);
    line_function *function = dtype_is_float(in->dtype) ? on_floats : on_ints;
    for (struct rows row = rows_shaped(call, 2, (int64_t[]){outer, inner}); row.count;
         rows_next(&row)) {
        struct line line = {row.index[0] * count * inner + row.index[1], inner, count};
        for (size_t i = 0; i < row.count; i++, line.first++)
            if (!function(call, line, row.at + i))
                return false;
    }
    return true;
}

/* The function is idempotent, so the first element can also start the fold. */
static bool fold_ints(const struct op_call *call, struct line line, size_t to)
{
    int_function *function = op_row(call->node->op)->on_ints;
    struct operation operation = {.call = call};
    int64_t result = operand_int(call, 0, line.first);
    for (size_t i = 0; i < line.count && spend(call, 1); i++)
        result = function(&operation, result, operand_int(call, 0, line.first + i * line.step));
    result_int(call, to, result);
    return true;
}

static bool fold_floats(const struct op_call *call, struct line line, size_t to)
{
    float_function *function = op_row(call->node->op)->on_floats;
    struct operation operation = {.call = call};
    double result = operand_float(call, 0, line.first);
    for (size_t i = 1; i < line.count && spend(call, 1); i++)
        result = function(&operation, result, operand_float(call, 0, line.first + i * line.step));
    result_float(call, to, result);
    return true;
}

/* Counting the wraps of 64 bits keeps a sum of INT64 exact too. */
static bool sum_ints(const struct op_call *call, struct line line, size_t to)
{
    const struct value *out = call->node->out[0];
    struct sum sum = {.max = dtype_max(out->dtype)};
    int64_t wraps = 0;
    for (size_t i = 0; i < line.count && spend(call, 1); i++) {
        int64_t term = operand_int(call, 0, line.first + i * line.step);
        if (__builtin_add_overflow(sum.total, term, &sum.total))
            wraps += term > 0 ? 1 : -1;
        sum.strayed |= wraps || !sum_fits(&sum);
    }
    if (wraps || !sum_fits(&sum) || (sum.strayed && call->strict))
        return unpredictable(call, out, to, "the sum overflows %s", tosa_dtype_name(out->dtype));
    result_int(call, to, sum.total);
    return true;
}

/* The index of the first element that the row's function prefers to all before it. */
static bool search_ints(const struct op_call *call, struct line line, size_t to)
{
    int_function *function = op_row(call->node->op)->on_ints;
    struct operation operation = {.call = call};
    int64_t best = operand_int(call, 0, line.first);
    size_t found = 0;
    for (size_t i = 1; i < line.count && spend(call, 1); i++) {
        int64_t next = function(&operation, best, operand_int(call, 0, line.first + i * line.step));
        found = next != best ? i : found;
        best = next;
    }
    result_int(call, to, (int64_t)found);
    return true;
}

static bool search_floats(const struct op_call *call, struct line line, size_t to)
{
    float_function *function = op_row(call->node->op)->on_floats;
    struct operation operation = {.call = call};
    double best = operand_float(call, 0, line.first);
    size_t found = 0;
    for (size_t i = 1; i < line.count && spend(call, 1); i++) {
        double next =
            function(&operation, best, operand_float(call, 0, line.first + i * line.step));
        found = next != best && !(isnan(next) && isnan(best)) ? i : found;
        best = next;
    }
    result_int(call, to, (int64_t)found);
    return true;
}

static bool run_reduce(const struct op_call *call)
{
    return run_lines(call, fold_ints, fold_floats);
}

static bool run_sum(const struct op_call *call)
{
    return run_lines(call, sum_ints, fold_floats);
}

static bool run_search(const struct op_call *call)
{
    return run_lines(call, search_ints, search_floats);
}

static const struct signature bools[] = {{{I1}, 0}, {{0}, 0}};
static const struct signature extremes[] = {{{INTS | I64 | FLOATS}, PRO_INT}, {{0}, 0}};
static const struct signature searches[] = {
    {{I8 | FP8S | FLOATS, I32}, PRO_INT},
    {{I16, I32}, PRO_INT | EXT_INT16},
    {{INTS | I64 | FP8S | FLOATS, I64}, 0},
    {{0}, 0},
};

static uint64_t line_length(const struct node *node)
{
    return (uint64_t)node->in[0]->shape[node->attr.axis];
}

#define REDUCTION(...) ROW(__VA_ARGS__, .terms_each = line_length)

op_family reduce_ops = {
    REDUCTION(ARGMAX, "a+", "b", searches, rule_search, run_search, int_maximum, float_maximum),
    REDUCTION(ARGMIN, "a+", "b", searches, rule_search, run_search, int_minimum, float_minimum,
              .needs = EXT_ARGMIN | DRAFT),
    REDUCTION(REDUCE_ALL, "a+", "a", bools, rule_reduce, run_reduce, int_and),
    REDUCTION(REDUCE_ANY, "a+", "a", bools, rule_reduce, run_reduce, int_or),
    REDUCTION(REDUCE_MAX, "a+", "a", extremes, rule_reduce, run_reduce, int_maximum, float_maximum),
    REDUCTION(REDUCE_MIN, "a+", "a", extremes, rule_reduce, run_reduce, int_minimum, float_minimum),
    REDUCTION(REDUCE_PRODUCT, "a+", "a", SIGNATURES({{FLOATS}, 0}), rule_reduce, run_reduce,
              .on_floats = float_multiply),
    REDUCTION(REDUCE_SUM, "a+", "a", SIGNATURES({{I32 | I64 | FLOATS}, PRO_INT}), rule_reduce,
              run_sum, .on_floats = float_add),
};
