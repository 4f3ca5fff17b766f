/* The lowering that takes any node: one step of its reference kernel. */
#include "compile/lower/lower.h"
#include "graph/op.h"

struct reference {
    const struct node *node;
    bool strict, splits;
};

static bool run_reference(const void *params, const struct work *work)
{
    const struct reference *reference = params;
    size_t end = reference->splits ? work->end : value_count(reference->node->out[0]);
    return op_run(&(struct op_call){reference->node, work->in, work->out, work->begin, end,
                                    work->scratch, reference->strict, work->error, work->cancelled,
                                    work->context});
}

bool lower_reference(struct compiler *c, const struct node *node)
{
    struct node *copy = lasting_node(c, node);
    for (size_t i = 0; copy && i < node->n_in; i++)
        if (node->in[i]->data)
            copy->in[i]->data = lasting_data(c, node->in[i]);
    struct reference params = {copy, c->options->strict,
                               op_splits(node) && value_count(node->out[0])};
    add_step(c, &(struct draft){"reference", run_reference, lasting_copy(c, &params, sizeof params),
                                .units = params.splits ? value_count(node->out[0]) : 1,
                                .cost = op_cost(node), .scratch_size = op_scratch_size(node),
                                .n_in = node->n_in, .in = node->in, .n_out = node->n_out,
                                .out = node->out});
    return true;
}
