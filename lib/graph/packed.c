#include "graph/packed.h"

#include <stdlib.h>

#include "graph/check.h"

/* Smaller constants are not worth it. */
enum { MIN_PACKED = 4096 };

bool value_unpack(tosa_graph *graph, struct value *value, tosa_error *error)
{
    if (!value->packed)
        return true;
    uint8_t *bytes = pool_alloc(&graph->pool, value_count(value), 1);
    if (!bytes)
        return FAIL_POOL(&graph->pool, error);
    bits_unpack(value->dtype, value->data, bytes, value_count(value));
    value->data = bytes;
    value->packed = false;
    return true;
}

static bool only_reshapes(const struct node *node)
{
    return node->op == OP_RESHAPE || node->op == OP_IDENTITY;
}

/* Marks the values that something reads a byte at a time. */
static void find_byte_readers(const struct block *block, bool bytewise[])
{
    for (size_t i = 0; i < block->n_outputs; i++)
        bytewise[block->outputs[i]->id] = true;
    for (size_t i = block->n_nodes; i-- > 0;) {
        const struct node *node = block->nodes[i];
        size_t weights = op_row(node->op)->packed_operand;
        for (size_t k = 0; k < node->n_in; k++)
            bytewise[node->in[k]->id] |=
                only_reshapes(node) ? bytewise[node->out[0]->id] : !weights || k != weights;
    }
}

bool block_unpack(tosa_graph *graph, const struct block *block, tosa_error *error)
{
    bool *bytewise = calloc(block->n_values + 1, sizeof *bytewise), ok = true;
    if (!bytewise)
        return FAIL_NO_MEMORY(error);
    find_byte_readers(block, bytewise);
    for (size_t id = 0; ok && id < block->n_values; id++)
        if (bytewise[id] || value_count(block->values[id]) < MIN_PACKED)
            ok = value_unpack(graph, block->values[id], error);
    free(bytewise);
    for (size_t i = 0; i < block->n_nodes; i++)
        fold_packed(block->nodes[i]);
    return ok;
}

bool fold_packed(struct node *node)
{
    if (!only_reshapes(node) || !node->in[0]->packed || value_is_open(node->out[0]))
        return false;
    node->out[0]->data = node->in[0]->data;
    node->out[0]->packed = true;
    return true;
}
