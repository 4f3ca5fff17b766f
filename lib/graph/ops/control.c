/* Control flow and variables. They have rules here, but the executor runs them. */
#include "graph/check.h"

/* Makes `to` the same in type and shape as `from`. */
static bool check_passing(struct check *check, const struct value *from, struct value *to)
{
    ERROR_IF(check, from->dtype != to->dtype, "%s is %s, but receives %s, which is %s",
             value_label(to).text, tosa_dtype_name(to->dtype), value_label(from).text,
             tosa_dtype_name(from->dtype));
    if (from->dtype == TOSA_SHAPE)
        return FAIL_NODE(check->node, check->error, TOSA_UNSUPPORTED,
                         "%s is a shape, which cannot pass through control flow or a variable",
                         value_label(from).text);
    return check_shape(check, to, from->rank, from->shape);
}

static bool check_all_passing(struct check *check, size_t count, struct value *const from[],
                              struct value *const to[])
{
    for (size_t i = 0; i < count; i++)
        if (!check_passing(check, from[i], to[i]))
            return false;
    return true;
}

/* Checks the call of a block with the node's operands from `first` on. */
static bool check_call(struct check *check, struct block *block, size_t first, size_t n_outputs)
{
    size_t n_inputs = check->node->n_in - first;
    ERROR_IF(check, !block, "it lacks one of its two blocks");
    ERROR_IF(check, block->n_inputs != n_inputs || block->n_outputs != n_outputs,
             "the block '%s' has %zu inputs and %zu outputs, but must have %zu and %zu",
             block->name, block->n_inputs, block->n_outputs, n_inputs, n_outputs);
    return check_all_passing(check, n_inputs, check->node->in + first, block->inputs) &&
           check->callee(check, block);
}

static bool check_condition(struct check *check, const struct value *condition)
{
    bool single = true;
    for (int axis = 0; axis < condition->rank; axis++)
        single &= !dims_differ(condition->shape[axis], 1);
    ERROR_IF(check, condition->dtype != TOSA_BOOL || !single,
             "the condition %s is %s %s, but must be a single BOOL", value_label(condition).text,
             tosa_dtype_name(condition->dtype), SHAPE_OF(condition));
    return true;
}

static bool rule_cond_if(struct check *check)
{
    const struct node *node = check->node;
    ERROR_IF(check, node->n_in == 0, "it has no condition");
    if (!check_condition(check, node->in[0]))
        return false;
    for (int i = 0; i < 2; i++)
        if (!check_call(check, node->attr.blocks[i], 1, node->n_out) ||
            !check_all_passing(check, node->n_out, node->attr.blocks[i]->outputs, node->out))
            return false;
    return true;
}

static bool rule_while_loop(struct check *check)
{
    const struct node *node = check->node;
    struct block *condition = node->attr.blocks[0], *body = node->attr.blocks[1];
    ERROR_IF(check, node->n_in != node->n_out, "it has %zu inputs, but %zu outputs", node->n_in,
             node->n_out);
    return check_all_passing(check, node->n_in, node->in, node->out) &&
           check_call(check, condition, 0, 1) && check_condition(check, condition->outputs[0]) &&
           check_call(check, body, 0, node->n_out) &&
           check_all_passing(check, node->n_out, body->outputs, node->out);
}

static bool rule_variable(struct check *check)
{
    const struct node *node = check->node;
    ERROR_IF(check, node->attr.variable >= check->graph->n_variables, "it names no variable");
    struct value *variable = &check->graph->variables[node->attr.variable].value;
    return node->n_in ? check_passing(check, node->in[0], variable)
                      : check_passing(check, variable, node->out[0]);
}

/* TOSA lists only INT8, FP16 and FP32, but exporters keep state in other types too. */
static const struct signature stored[] = {
    {{I1 | INTS | I48 | I64 | FP8S | FLOATS}, PRO_INT},
    {{0}, 0},
};

op_family control_ops = {
    ROW(COND_IF, .rule = rule_cond_if, .needs = EXT_CONTROLFLOW, .whole = true),
    ROW(WHILE_LOOP, .rule = rule_while_loop, .needs = EXT_CONTROLFLOW, .whole = true),
    ROW(VARIABLE_WRITE, "a*", "", stored, rule_variable, .needs = EXT_VARIABLE, .whole = true),
    ROW(VARIABLE_READ, "", "a", stored, rule_variable, .needs = EXT_VARIABLE, .whole = true),
};
