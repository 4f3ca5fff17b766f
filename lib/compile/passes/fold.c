/* Computes, with the reference kernels, each node whose operands are all constant. */
#include "base/arith.h"
#include "compile/passes/passes.h"
#include "graph/op.h"

/* An upload should be quick, so what it folds is bounded: this many bytes and nanoseconds, and a
 * few more for each byte of the graph's constants. The rest is left to the run. */
enum { BASE_BUDGET = 1 << 24, BUDGET_PER_BYTE = 16 };

static bool is_foldable(const struct compiler *c, const struct node *node)
{
    if (node->op == OP_COND_IF || node->op == OP_WHILE_LOOP || node->op == OP_VARIABLE_READ ||
        node->op == OP_VARIABLE_WRITE)
        return false;
    for (size_t i = 0; i < node->n_in; i++)
        if (!is_constant(c, node->in[i]))
            return false;
    return true;
}

static size_t price(const struct node *node)
{
    size_t total = size_add(op_macs(node), op_scratch_size(node));
    for (size_t i = 0; i < node->n_in; i++)
        total = size_add(total, value_count(node->in[i]));
    for (size_t i = 0; i < node->n_out; i++)
        total = size_add(total, value_size(node->out[i]));
    return total;
}

/* A REQUIRE that fails is left to the run, which may never reach the node. */
static bool fold(struct compiler *c, struct node *node, void *context)
{
    size_t *budget = context;
    if (!is_foldable(c, node))
        return true;
    size_t cost = node->op == OP_RESHAPE || node->op == OP_IDENTITY ? 0 : price(node);
    if (cost > *budget)
        return true;
    *budget -= cost;
    if (!fold_node(c, node))
        return true;
    for (size_t i = 0; i < node->n_out; i++)
        node->out[i]->producer = NULL;
    return false;
}

void fold_constants(struct compiler *c)
{
    size_t budget = BASE_BUDGET / c->graph->n_blocks;
    for (size_t i = 0; i < c->block->n_values; i++)
        if (c->facts[i].original)
            budget += BUDGET_PER_BYTE * value_size(c->block->values[i]);
    rewrite(c, fold, &budget);
}
