/* The walk that passes share. */
#include "compile/passes/passes.h"

static void replace_operands(const struct compiler *c, size_t count, struct value *operands[])
{
    for (size_t i = 0; i < count; i++)
        while (facts(c, operands[i])->replacement)
            operands[i] = facts(c, operands[i])->replacement;
}

static void append(struct compiler *c, struct node *node)
{
    struct block *block = c->block;
    struct node **nodes =
        checked(c, pool_grow(&c->graph->pool, block->nodes, block->n_nodes, sizeof *nodes));
    if (nodes) {
        block->nodes = nodes;
        nodes[block->n_nodes++] = node;
    }
}

void rewrite(struct compiler *c, rewrite_fn *rule, void *context)
{
    struct block *block = c->block;
    struct node **nodes = block->nodes;
    size_t count = block->n_nodes;
    block->nodes = NULL;
    block->n_nodes = 0;
    for (size_t i = 0; i < count && may_go_on(c); i++) {
        replace_operands(c, nodes[i]->n_in, nodes[i]->in);
        if (rule(c, nodes[i], context))
            append(c, nodes[i]);
    }
    replace_operands(c, block->n_outputs, block->outputs);
    replace_operands(c, c->n_sinks, c->sinks);
    drop_dead_nodes(c);
}

struct node *add_node(struct compiler *c, const struct node *origin, enum op op, size_t n_in,
                      struct value *const in[], struct value *out)
{
    struct node *node = checked(c, graph_add_node(c->graph, c->block, op, n_in, in, 1, &out));
    if (node) {
        node->attr = origin->attr;
        node->location = origin->location;
    }
    return node;
}

struct value *add_shape(struct compiler *c, int length, const int64_t entries[])
{
    size_t size = (size_t)length * sizeof *entries;
    return add_constant(c, TOSA_SHAPE, 1, &(int64_t){length},
                        checked(c, pool_copy(&c->graph->pool, entries, size)));
}

struct value *add_reshape(struct compiler *c, const struct node *origin, struct value *in,
                          struct value *out)
{
    struct value *operands[] = {in, out ? add_shape(c, out->rank, out->shape) : NULL};
    struct node *node = add_node(c, origin, OP_RESHAPE, 2, operands, out);
    if (!node)
        return NULL;
    node->attr = (struct attributes){0};
    return out;
}
