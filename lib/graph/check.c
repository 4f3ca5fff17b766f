#include "graph/check.h"

#include <string.h>

#include "base/arith.h"

bool value_is_open(const struct value *value)
{
    bool open = value->rank < 0;
    for (int axis = 0; axis < value->rank; axis++)
        open |= value->shape[axis] == OPEN;
    return open;
}

/* What is wrong with a value's dimensions, or NULL. */
static const char *size_fault(const struct value *value, bool may_be_open, tosa_status *status)
{
    size_t size = tosa_dtype_size(value->dtype);
    int64_t largest = 0;
    *status = TOSA_INVALID;
    for (int axis = 0; axis < value->rank; axis++) {
        int64_t dim = value->shape[axis];
        if (dim < OPEN || (dim == 0 && value->dtype != TOSA_SHAPE))
            return "but each dimension must be at least 1";
        size = size_multiply(size, dim == OPEN ? 1 : (size_t)dim);
        largest = max_int(largest, dim);
    }
    if (size > INT64_MAX)
        return "whose size overflows";
    *status = TOSA_TOO_LARGE;
    if (size > MAX_TENSOR_SIZE || largest > INT32_MAX)
        return "past the limit of 1 TiB for a tensor and 2147483647 for a dimension";
    if (value->dtype == TOSA_SHAPE && size > MAX_SHAPE_LENGTH * sizeof(int64_t))
        return "past the limit of 64 entries for a shape";
    *status = TOSA_UNSUPPORTED;
    if (value->rank < 0)
        return "but needs a rank";
    return may_be_open || !value_is_open(value) ? NULL : "which the inputs' shapes do not close";
}

bool check_size(const struct check *check, const struct value *value, bool may_be_open)
{
    tosa_status status;
    const char *fault = size_fault(value, may_be_open, &status);
    if (!fault)
        return true;
    if (check->node)
        return FAIL_NODE(check->node, check->error, status, "%s has the shape %s, %s",
                         value_label(value).text, SHAPE_OF(value), fault);
    return FAIL(check->error, status, "the tensor %s has the shape %s, %s", value_label(value).text,
                SHAPE_OF(value), fault);
}

bool check_shape(struct check *check, struct value *value, int rank, const int64_t shape[])
{
    bool unranked = value->rank < 0, differs = !unranked && value->rank != rank;
    for (int axis = 0; axis < min_int(rank, value->rank); axis++)
        differs |= dims_differ(value->shape[axis], shape[axis]);
    ERROR_IF(check, differs, "%s has the shape %s, but must have %s", value_label(value).text,
             SHAPE_OF(value), shape_text(rank, shape).text);
    value->rank = rank;
    for (int axis = 0; axis < rank; axis++)
        if (unranked || value->shape[axis] == OPEN)
            value->shape[axis] = shape[axis];
    return true;
}

bool check_result(struct check *check, int rank, const int64_t shape[])
{
    return check_shape(check, check->node->out[0], rank, shape);
}

bool rule_same_shape(struct check *check)
{
    return check_result(check, check->node->in[0]->rank, check->node->in[0]->shape);
}

bool check_axis(struct check *check)
{
    int axis = check->node->attr.axis, rank = check->node->in[0]->rank;
    ERROR_IF(check, axis < 0 || axis >= rank, "the axis is %d, but the input has rank %d", axis,
             rank);
    return true;
}

bool check_broadcast(struct check *check, const struct value *operand, int rank, int64_t shape[])
{
    for (int axis = 0; axis < rank; axis++) {
        int64_t dim = operand->shape[axis];
        ERROR_IF(check, dim != 1 && shape[axis] != 1 && dims_differ(dim, shape[axis]),
                 "%s has the shape %s, which does not broadcast with %s", value_label(operand).text,
                 SHAPE_OF(operand), shape_text(rank, shape).text);
        if (shape[axis] == 1 || dim > 1)
            shape[axis] = dim;
    }
    return true;
}

bool check_entries(struct check *check, size_t operand, int length, const int64_t **entries)
{
    const struct value *value = check->node->in[operand];
    ERROR_IF(check, shape_length(value) != length, "%s has %d entries, but must have %d",
             value_label(value).text, shape_length(value), length);
    *entries = value->data;
    for (int i = 0; *entries && i < length; i++)
        ERROR_IF(check, (*entries)[i] != (int32_t)(*entries)[i],
                 "%s holds %" PRId64 ", which overflows a dimension", value_label(value).text,
                 (*entries)[i]);
    return true;
}

bool check_window(struct check *check, int axis, int64_t size, int64_t kernel, int64_t dilation,
                  int64_t *positions)
{
    const struct attributes *attr = &check->node->attr;
    int stride = attr->stride[axis], before = attr->pad[2 * axis], after = attr->pad[2 * axis + 1];
    ERROR_IF(check, stride < 1, "a stride is %d, but must be at least 1", stride);
    ERROR_IF(check, dilation < 1, "a dilation is %" PRId64 ", but must be at least 1", dilation);
    ERROR_IF(check, before < 0 || after < 0, "the padding %d, %d is negative", before, after);
    limit_8k(check, max_int(max_int(before, after), max_int(stride, kernel * dilation)), LEVEL_8K);
    *positions = OPEN;
    if (size == OPEN || kernel == OPEN)
        return true;
    int64_t padded = size + before + after, window = (kernel - 1) * dilation + 1;
    ERROR_IF(check, padded < window || (padded - window) % stride,
             "a window of %" PRId64
             " with stride %d does not exactly cover the padded size %" PRId64 " of axis %d",
             window, stride, padded, axis + 1);
    *positions = (padded - window) / stride + 1;
    return true;
}

static bool check_counts(struct check *check, const struct op_row *row)
{
    const struct node *node = check->node;
    bool list = strchr(row->operands, '.');
    size_t n_in = (strlen(row->operands) + 1) / 3 - list, n_out = strlen(row->results);
    ERROR_IF(check, list ? node->n_in < n_in : node->n_in != n_in,
             "it has %zu inputs, but takes %zu%s", node->n_in, n_in, list ? " or more" : "");
    ERROR_IF(check, node->n_out != n_out, "it has %zu outputs, but gives %zu", node->n_out, n_out);
    return true;
}

/* `types` holds each type variable as a set of one, or as 0 until something has bound it. */
static bool bind_type(struct check *check, const struct value *value, char letter, unsigned types[])
{
    unsigned shapes = 1U << TOSA_SHAPE, *type = letter == 's' ? &shapes : &types[letter - 'a'];
    ERROR_IF(check, *type && *type != 1U << value->dtype, "%s is %s, but must be %s",
             value_label(value).text, tosa_dtype_name(value->dtype),
             tosa_dtype_name((tosa_dtype)__builtin_ctz(*type)));
    *type = 1U << value->dtype;
    return true;
}

static bool signature_admits(const struct signature *signature, const struct node *node,
                             const unsigned types[])
{
    for (int i = 0; i < TYPE_VARIABLES; i++) {
        unsigned type = types[i] ? types[i] : 1U << node->attr.acc_type;
        if (signature->sets[i] && !(signature->sets[i] & type))
            return false;
    }
    return true;
}

static bool refuse_types(struct check *check, bool accumulates)
{
    const struct node *node = check->node;
    tosa_error types = {0};
    for (size_t i = 0; i < node->n_in && i < 5; i++)
        error_append(&types, "%s%s", i ? ", " : "", tosa_dtype_name(node->in[i]->dtype));
    if (node->n_out)
        error_append(&types, " to %s", tosa_dtype_name(node->out[0]->dtype));
    if (accumulates)
        error_append(&types, " with acc_type %s", tosa_dtype_name(node->attr.acc_type));
    return REFUSE(check, "TOSA does not define it for the types %s", types.message);
}

static bool check_signature(struct check *check, const struct op_row *row, const unsigned types[])
{
    static const struct signature any = {{I1 | INTS | I64 | FLOATS, I1 | INTS | I64 | FLOATS}, 0};
    const struct signature *signature = row->signatures;
    while (signature->sets[0] && !signature_admits(signature, check->node, types))
        signature++;
    if (!signature->sets[0] && check->node->attr.any_types &&
        signature_admits(&any, check->node, types))
        signature = &any;
    if (!signature->sets[0])
        return refuse_types(check, row->signatures->sets[3] && !types[3]);
    unsigned needs = 0;
    for (int i = 0; i < TYPE_VARIABLES; i++)
        needs |= types[i] ? dtype_needs((tosa_dtype)__builtin_ctz(types[i])) : 0;
    check->needs |= needs | (needs & PRO_FP ? 0 : signature->needs);
    return true;
}

static bool check_types(struct check *check, const struct op_row *row)
{
    const struct node *node = check->node;
    unsigned types[TYPE_VARIABLES] = {0};
    for (size_t i = 0; i < node->n_in; i++)
        if (!bind_type(check, node->in[i], *operand_word(row, i), types))
            return false;
    for (size_t i = 0; i < node->n_out; i++)
        if (!bind_type(check, node->out[i], row->results[i], types))
            return false;
    return !row->signatures || check->any_types || check_signature(check, row, types);
}

static bool check_operand(struct check *check, size_t operand, char kind)
{
    const struct value *value = check->node->in[operand];
    bool single = kind == 'e' || kind == 'z', constant = single || kind == 'k';
    int rank = constant || kind == '+' ? 1 : kind - '0';
    bool any = kind == '*' || (value->dtype == TOSA_SHAPE && value->rank == 0);
    ERROR_IF(check, kind == '+' ? value->rank < 1 : !any && value->rank != rank,
             "%s has the shape %s, but must have rank %d%s", value_label(value).text,
             SHAPE_OF(value), rank, kind == '+' ? " or more" : "");
    ERROR_IF(check, single && dims_differ(value->shape[0], 1),
             "%s has the shape %s, but must have [1]", value_label(value).text, SHAPE_OF(value));
    check->needs |= constant && !value->data ? EXT_DYNAMIC : 0;
    return kind != 'z' || !value->data ||
           zero_point_allowed(check->node, operand, value->data, check->error);
}

static bool check_operands(struct check *check, const struct op_row *row)
{
    if (!check_counts(check, row) || !check_types(check, row))
        return false;
    for (size_t i = 0; i < check->node->n_in; i++)
        if (!check_operand(check, i, operand_word(row, i)[1]))
            return false;
    return true;
}

/* Gives a shape its data, unless that depends on an open dimension. Such a shape has at most
 * MAX_SHAPE_LENGTH operands, as none of CONCAT_SHAPE's is empty. */
static bool evaluate_shape(struct check *check)
{
    const struct node *node = check->node;
    const void *in[MAX_SHAPE_LENGTH];
    for (size_t i = 0; i < node->n_in; i++)
        if (!(in[i] = node->in[i]->data))
            return true;
    size_t count = value_count(node->out[0]);
    void *out = pool_alloc(&check->graph->pool, count + 1, sizeof(int64_t));
    if (!out)
        return FAIL_POOL(&check->graph->pool, check->error);
    node->out[0]->data = out;
    return op_run(&(struct op_call){
        .node = node, .in = in, .out = &out, .end = count, .error = check->error});
}

bool check_node(struct check *check)
{
    const struct node *node = check->node;
    const struct op_row *row = op_row(node->op);
    check->needs |= row->needs;
    limit_8k(check, max_int((int64_t)node->n_in, (int64_t)node->n_out), 64);
    if ((row->operands && !check_operands(check, row)) || !row->rule(check))
        return false;
    for (size_t i = 0; i < node->n_out; i++)
        if (!check_size(check, node->out[i], check->dynamic))
            return false;
    bool gives_shape = node->n_out == 1 && node->out[0]->dtype == TOSA_SHAPE;
    return !gives_shape || !row->kernel || evaluate_shape(check);
}
