/* The rule and the kernels that elementwise operators share. */
#include "graph/ops/kernel.h"

enum { MAX_BROADCAST = 3 };

bool rule_elementwise(struct check *check)
{
    const struct node *node = check->node;
    struct value result = *node->in[0];
    for (size_t i = 1, count = op_broadcast_operands(node); i < count; i++) {
        const struct value *operand = node->in[i];
        ERROR_IF(check, operand->rank != result.rank,
                 "the shapes %s and %s differ in rank, so they do not broadcast",
                 SHAPE_OF(node->in[0]), SHAPE_OF(operand));
        if (!check_broadcast(check, operand, result.rank, result.shape))
            return false;
    }
    return check_result(check, result.rank, result.shape);
}

/* Where each operand is whole or a single element, one long row serves. */
static struct rows broadcast_rows(const struct op_call *call, size_t count,
                                  struct strides strides[])
{
    struct value *const *in = call->node->in;
    int64_t total = (int64_t)value_count(call->node->out[0]);
    bool flat = true;
    for (size_t i = 0; i < count; i++)
        flat &= value_count(in[i]) == 1 || value_count(in[i]) == (size_t)total;
    for (size_t i = 0; i < count; i++)
        strides[i] = flat ? (struct strides){{value_count(in[i]) > 1}}
                          : strides_of(in[i]->rank, in[i]->shape);
    return flat ? rows_shaped(call, 1, &total) : rows_of(call);
}

/* A row of the result, and where its operands are. A unary operator has one operand as both. */
struct lanes {
    size_t at, end, second;
    size_t a, a_step, b, b_step;
};

static bool map_ints(const struct op_call *call, const struct op_row *row, struct lanes lane)
{
    const struct value *out = call->node->out[0];
    int64_t min = dtype_min(out->dtype), max = dtype_max(out->dtype);
    struct operation operation = {.call = call};
    for (; lane.at < lane.end; lane.at++, lane.a += lane.a_step, lane.b += lane.b_step) {
        int64_t a = operand_int(call, 0, lane.a), b = operand_int(call, lane.second, lane.b);
        int64_t result = row->on_ints(&operation, a, b);
        if (operation.fault || result < min || result > max) {
            const char *fault = operation.fault ? operation.fault : "the result overflows";
            return lane.second
                       ? unpredictable(call, out, lane.at, "%s, for %" PRId64 " and %" PRId64 ",",
                                       fault, a, b)
                       : unpredictable(call, out, lane.at, "%s, for %" PRId64 ",", fault, a);
        }
        result_int(call, lane.at, result);
    }
    return true;
}

static bool map_floats(const struct op_call *call, const struct op_row *row, struct lanes lane)
{
    const struct value *out = call->node->out[0];
    struct operation operation = {.call = call};
    for (; lane.at < lane.end; lane.at++, lane.a += lane.a_step, lane.b += lane.b_step) {
        double a = operand_float(call, 0, lane.a);
        double b = lane.second ? operand_float(call, 1, lane.b) : a;
        double result = row->on_float ? row->on_float(a) : row->on_floats(&operation, a, b);
        if (operation.fault)
            return unpredictable(call, out, lane.at, "%s, for %g and %g,", operation.fault, a, b);
        if (out->dtype == TOSA_BOOL)
            result_int(call, lane.at, result != 0);
        else
            result_float(call, lane.at, result);
    }
    return true;
}

bool run_elementwise(const struct op_call *call)
{
    const struct op_row *op = op_row(call->node->op);
    size_t second = call->node->n_in > 1 && !is_parameter(op, 1);
    struct strides strides[MAX_BROADCAST] = {0}, *a = strides, *b = strides + second;
    bool floats = dtype_is_float(call->node->in[0]->dtype);
    for (struct rows row = broadcast_rows(call, second + 1, strides); row.count; rows_next(&row)) {
        struct lanes lanes = {row.at,
                              row.at + row.count,
                              second,
                              rows_offset(&row, a),
                              a->along[row.last],
                              rows_offset(&row, b),
                              b->along[row.last]};
        if (!(floats ? map_floats : map_ints)(call, op, lanes))
            return false;
    }
    return true;
}

bool run_select(const struct op_call *call)
{
    struct strides strides[MAX_BROADCAST];
    tosa_dtype dtype = call->node->out[0]->dtype;
    size_t size = tosa_dtype_size(dtype);
    tosa_dtype bits = size == 1   ? TOSA_INT8
                      : size == 2 ? TOSA_INT16
                      : size == 4 ? TOSA_INT32
                                  : dtype;
    for (struct rows row = broadcast_rows(call, 3, strides); row.count; rows_next(&row)) {
        size_t from[MAX_BROADCAST];
        for (int k = 0; k < MAX_BROADCAST; k++)
            from[k] = rows_offset(&row, &strides[k]);
        for (size_t i = 0; i < row.count; i++) {
            int k = operand_int(call, 0, from[0] + i * strides[0].along[row.last]) ? 1 : 2;
            store_int(bits, call->out[0], row.at + i,
                      load_int(bits, call->in[k], from[k] + i * strides[k].along[row.last]));
        }
    }
    return true;
}
