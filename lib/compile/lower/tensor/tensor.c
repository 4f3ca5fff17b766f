#include "compile/lower/tensor/tensor.h"

#include "graph/ops/kernel.h"

bool lower_tensor(struct compiler *c, const struct node *node)
{
    static lower_fn *const lowerings[] = {lower_byte_sum,   lower_resize,  lower_region,
                                          lower_byte_table, lower_pool,    lower_move,
                                          lower_gather,     lower_scatter, lower_scaled_cast};
    for (size_t i = 0; i < COUNT_OF(lowerings); i++)
        if (lowerings[i](c, node) || c->failed)
            return true;
    return false;
}

bool rides_lanes(tosa_dtype dtype)
{
    return 1U << dtype & (I1 | INTS | FLOATS);
}

enum fold fold_of(const struct node *node)
{
    enum op op = node->op;
    bool floats = dtype_is_float(node->in[0]->dtype);
    if (op == OP_REDUCE_PRODUCT)
        return FOLD_FLOAT_PRODUCT;
    if (op == OP_REDUCE_SUM || op == OP_AVG_POOL2D || op == OP_AVG_POOL2D_ADAPTIVE)
        return floats ? FOLD_FLOAT_SUM : FOLD_SUM;
    if (op == OP_REDUCE_MIN || op == OP_REDUCE_ALL || op == OP_ARGMIN)
        return !floats ? FOLD_MIN : node->attr.ignore_nan ? FOLD_NUMBER_MIN : FOLD_FLOAT_MIN;
    return !floats ? FOLD_MAX : node->attr.ignore_nan ? FOLD_NUMBER_MAX : FOLD_FLOAT_MAX;
}

bool fail_at(const struct node *node, size_t element, const char *cause, tosa_error *error)
{
    return unpredictable(&(struct op_call){node, .error = error}, node->out[0], element, "%s",
                         cause);
}

struct fallback {
    kernel_fn *kernel;
    const void *params;
    const struct node *node;
    size_t line, unit;
    bool strict;
};

static size_t first_element(const struct fallback *step, size_t unit)
{
    size_t units = divide_up(step->line, step->unit);
    return unit / units * step->line + unit % units * step->unit;
}

static bool run_with_fallback(const void *params, const struct work *work)
{
    const struct fallback *step = params;
    return step->kernel(step->params, work) ||
           op_run(&(struct op_call){step->node, work->in, work->out,
                                    first_element(step, work->begin),
                                    first_element(step, work->end), NULL, step->strict, work->error,
                                    work->cancelled, work->context});
}

void add_step_with_fallback(struct compiler *c, const struct node *node, struct draft draft,
                            size_t line, size_t unit)
{
    struct fallback step = {draft.kernel, draft.params, lasting_node(c, node),
                            line,         unit,         c->options->strict};
    draft.kernel = run_with_fallback;
    draft.params = lasting_copy(c, &step, sizeof step);
    add_step(c, &draft);
}
