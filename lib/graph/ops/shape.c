/* Operators on shapes. The verifier evaluates them, so no plan holds one. */
#include "graph/ops/kernel.h"

static bool check_length(struct check *check, int64_t length)
{
    limit_8k(check, length, 16);
    return (length == 1 && check->node->out[0]->rank == 0) || check_result(check, 1, &length);
}

/* Its result comes from a shape and not from data, so the rule itself evaluates it. */
static bool rule_dim(struct check *check)
{
    const struct node *node = check->node;
    if (!check_axis(check))
        return false;
    const int64_t *dim = &node->in[0]->shape[node->attr.axis];
    if (*dim != OPEN && !(node->out[0]->data = pool_copy(&check->graph->pool, dim, sizeof *dim)))
        return FAIL_POOL(&check->graph->pool, check->error);
    return check_length(check, 1);
}

static bool rule_concat_shape(struct check *check)
{
    int64_t length = 0;
    for (size_t i = 0; i < check->node->n_in; i++) {
        const struct value *in = check->node->in[i];
        ERROR_IF(check, shape_length(in) == 0, "%s is an empty shape", value_label(in).text);
        length += shape_length(in);
    }
    check->node->attr.axis = 0; /* for the kernel, which is CONCAT's */
    return check_length(check, length);
}

static bool rule_slice_shape(struct check *check)
{
    struct value *const *in = check->node->in;
    const int32_t *start = in[1]->data, *size = in[2]->data;
    if (!start || !size)
        return FAIL_NODE(check->node, check->error, TOSA_UNSUPPORTED,
                         "the start and the size must be constants");
    ERROR_IF(check, *start < 0 || *size < 1 || (int64_t)*start + *size > shape_length(in[0]),
             "the start %d and size %d give no part of %d entries", *start, *size,
             shape_length(in[0]));
    return check_length(check, *size);
}

static bool run_slice_shape(const struct op_call *call)
{
    copy_elements(call, 0, 0, operand_int(call, 1, 0), 1, call->end);
    return true;
}

static bool check_same_length(struct check *check)
{
    const struct node *node = check->node;
    int a = shape_length(node->in[0]), b = shape_length(node->in[node->n_in - 1]);
    ERROR_IF(check, a != b, "the shapes have %d and %d entries", a, b);
    return true;
}

static bool rule_entrywise(struct check *check)
{
    return check_same_length(check) && check_length(check, shape_length(check->node->in[0]));
}

static bool rule_assert_equal(struct check *check)
{
    const struct node *node = check->node;
    const int64_t *a = node->in[0]->data, *b = node->in[1]->data;
    if (!check_same_length(check))
        return false;
    for (int i = 0; a && b && i < shape_length(node->in[0]); i++)
        ERROR_IF(check, a[i] != b[i] && !(node->attr.allow_broadcast && (a[i] == 1 || b[i] == 1)),
                 "entry %d differs: %" PRId64 " and %" PRId64, i, a[i], b[i]);
    return true;
}

static INT_FUNCTION(multiply)
{
    require(op, !__builtin_mul_overflow(a, b, &a), "the result overflows");
    return a;
}

static bool divisible(struct operation *op, int64_t a, int64_t b)
{
    return require(op, a >= 0 && b >= 1, "the dividend is negative or the divisor below 1");
}

static INT_FUNCTION(divide_floor)
{
    return divisible(op, a, b) ? a / b : 0;
}

static INT_FUNCTION(divide_ceil)
{
    return divisible(op, a, b) ? a / b + (a % b != 0) : 0;
}

static INT_FUNCTION(modulo)
{
    return divisible(op, a, b) ? a % b : 0;
}

static INT_FUNCTION(power_of_two)
{
    return require(op, a >= 0 && a < 63, "the exponent is outside 0 to 62") ? INT64_C(1) << a : 0;
}

static INT_FUNCTION(log2_floor)
{
    return require(op, a >= 1, "the entry is below 1") ? 63 - __builtin_clzll((uint64_t)a) : 0;
}

static INT_FUNCTION(log2_ceil)
{
    return log2_floor(op, a, b) + (a > 1 && (a & (a - 1)));
}

#define SHAPE_ROW(...) ROW(__VA_ARGS__, .needs = EXT_SHAPE | DRAFT, .whole = true)
#define ENTRYWISE(op, operands, function)                                                          \
    SHAPE_ROW(op, operands, "s", NULL, rule_entrywise, run_elementwise, function)

op_family shape_ops = {
    SHAPE_ROW(DIM, "a+", "s", SIGNATURES({{I1 | INTS | I64 | FP8S | FLOATS | MX_ONLY}, 0}),
              rule_dim),
    SHAPE_ROW(CONCAT_SHAPE, "s1 ...", "s", NULL, rule_concat_shape, run_concat),
    SHAPE_ROW(SLICE_SHAPE, "s1 ae ae", "s", SIGNATURES({{I32}, 0}), rule_slice_shape,
              run_slice_shape),
    SHAPE_ROW(ASSERT_EQUAL_SHAPE, "s1 s1", "", NULL, rule_assert_equal),
    ENTRYWISE(ADD_SHAPE, "s1 s1", int_add),
    ENTRYWISE(SUB_SHAPE, "s1 s1", int_subtract),
    ENTRYWISE(MUL_SHAPE, "s1 s1", multiply),
    ENTRYWISE(MAX_SHAPE, "s1 s1", int_maximum),
    ENTRYWISE(MIN_SHAPE, "s1 s1", int_minimum),
    ENTRYWISE(MOD_SHAPE, "s1 s1", modulo),
    ENTRYWISE(DIV_CEIL_SHAPE, "s1 s1", divide_ceil),
    ENTRYWISE(DIV_FLOOR_SHAPE, "s1 s1", divide_floor),
    ENTRYWISE(EXP2_SHAPE, "s1", power_of_two),
    ENTRYWISE(LOG2_CEIL_SHAPE, "s1", log2_ceil),
    ENTRYWISE(LOG2_FLOOR_SHAPE, "s1", log2_floor),
};
