/* Drops the nodes that no output depends on, and counts the uses of what remains. */
#include <string.h>

#include "compile/passes/passes.h"

bool has_effects(const struct compiler *c, const struct node *node)
{
    bool nests = node->op == OP_COND_IF || node->op == OP_WHILE_LOOP;
    return node->op == OP_VARIABLE_WRITE || (node->n_out && facts(c, node->out[0])->updated) ||
           (nests && c->graph->n_variables);
}

static bool is_live(const struct compiler *c, const struct node *node)
{
    for (size_t i = 0; i < node->n_out; i++)
        if (facts(c, node->out[i])->uses)
            return true;
    return has_effects(c, node);
}

void drop_dead_nodes(struct compiler *c)
{
    struct block *block = c->block;
    for (size_t i = 0; i < block->n_values; i++) {
        c->facts[i].uses = 0;
        c->facts[i].user = NULL;
    }
    for (size_t i = 0; i < block->n_outputs; i++)
        facts(c, block->outputs[i])->uses++;
    for (size_t i = 0; i < c->n_sinks; i++)
        facts(c, c->sinks[i])->uses++;

    size_t first = block->n_nodes;
    for (size_t i = block->n_nodes; i-- > 0;) {
        struct node *node = block->nodes[i];
        if (!is_live(c, node))
            continue;
        block->nodes[--first] = node;
        for (size_t k = 0; k < node->n_in; k++) {
            struct facts *operand = facts(c, node->in[k]);
            operand->uses++;
            if (!operand->user)
                operand->user = node;
        }
    }
    block->n_nodes -= first;
    if (first)
        memmove(block->nodes, block->nodes + first, block->n_nodes * sizeof *block->nodes);
}

void find_sinks(struct compiler *c)
{
    const struct block *block = c->block;
    c->sinks = temporary(c, block->n_nodes, sizeof *c->sinks);
    for (size_t i = 0; i < block->n_outputs; i++)
        facts(c, block->outputs[i])->uses++;
    for (size_t i = block->n_nodes; c->sinks && i-- > 0;) {
        const struct node *node = block->nodes[i];
        if (!is_live(c, node) && node->n_out && node->op != OP_VARIABLE_READ)
            c->sinks[c->n_sinks++] = node->out[0];
        for (size_t k = 0; k < node->n_in; k++)
            facts(c, node->in[k])->uses++;
    }
}
