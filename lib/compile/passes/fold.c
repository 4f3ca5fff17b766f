/* Computes, with the reference kernels, each node whose operands are all constant. */
#include "compile/passes/passes.h"
#include "graph/op.h"

/* An upload should be quick, so what it folds is bounded: this many bytes of results, and a few
 * more for each byte of the graph's constants. Time counts too. The rest is left to the run. */
enum { BASE_BUDGET = 1 << 24, BUDGET_PER_BYTE = 16, NANOSECONDS_PER_BYTE = 8 };

static bool is_foldable(const struct compiler *c, const struct node *node)
{
    if (op_kind(node->op) == CONTROL_OP)
        return false;
    for (size_t i = 0; i < node->n_in; i++)
        if (!is_constant(c, node->in[i]))
            return false;
    return true;
}

static double price(const struct node *node)
{
    if (node->op == OP_RESHAPE || node->op == OP_IDENTITY)
        return 0;
    double total = op_cost(node) / NANOSECONDS_PER_BYTE + (double)op_scratch_size(node);
    for (size_t i = 0; i < node->n_out; i++)
        total += (double)value_size(node->out[i]);
    return total;
}

/* A REQUIRE that fails is left to the run, which may never reach the node. */
static bool fold(struct compiler *c, struct node *node, void *context)
{
    double *budget = context;
    if (!is_foldable(c, node) || price(node) > *budget)
        return true;
    *budget -= price(node);
    if (!fold_node(c, node))
        return true;
    for (size_t i = 0; i < node->n_out; i++)
        node->out[i]->producer = NULL;
    return false;
}

void fold_constants(struct compiler *c)
{
    double budget = BASE_BUDGET / (double)c->graph->n_blocks;
    for (size_t i = 0; i < c->block->n_values; i++)
        if (c->facts[i].original)
            budget += BUDGET_PER_BYTE * (double)value_size(c->block->values[i]);
    rewrite(c, fold, &budget);
}
