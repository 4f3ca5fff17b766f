#include "graph/graph.h"

#include <stdlib.h>

#include "base/arith.h"

tosa_graph *graph_new(void)
{
    return calloc(1, sizeof(tosa_graph));
}

void tosa_graph_free(tosa_graph *graph)
{
    if (graph)
        pool_free(&graph->pool);
    free(graph);
}

const tosa_graph_info *tosa_graph_describe(const tosa_graph *graph)
{
    return &graph->info;
}

struct block *graph_add_block(tosa_graph *graph, const char *name)
{
    struct block **blocks = pool_grow(&graph->pool, graph->blocks, graph->n_blocks, sizeof *blocks);
    struct block *block = blocks ? pool_alloc(&graph->pool, 1, sizeof *block) : NULL;
    if (!block)
        return NULL;
    *block = (struct block){.name = name, .id = graph->n_blocks};
    graph->blocks = blocks;
    return blocks[graph->n_blocks++] = block;
}

struct value *graph_add_value(tosa_graph *graph, struct block *block, const char *name,
                              tosa_dtype dtype, int rank, const int64_t shape[])
{
    struct value **values = pool_grow(&graph->pool, block->values, block->n_values, sizeof *values);
    struct value *value = values ? pool_alloc(&graph->pool, 1, sizeof *value) : NULL;
    if (!value)
        return NULL;
    *value = (struct value){.name = name, .dtype = dtype, .rank = rank, .id = block->n_values};
    for (int axis = 0; axis < rank; axis++)
        value->shape[axis] = shape[axis];
    block->values = values;
    return values[block->n_values++] = value;
}

static struct value **copy_list(struct pool *pool, size_t count, struct value *const list[])
{
    for (size_t i = 0; i < count; i++)
        if (!list[i])
            return NULL;
    return pool_copy(pool, list, count * sizeof *list);
}

struct node *graph_add_node(tosa_graph *graph, struct block *block, enum op op, size_t n_in,
                            struct value *const in[], size_t n_out, struct value *const out[])
{
    struct node **nodes = pool_grow(&graph->pool, block->nodes, block->n_nodes, sizeof *nodes);
    struct node *node = nodes ? pool_alloc(&graph->pool, 1, sizeof *node) : NULL;
    if (!node)
        return NULL;
    *node = (struct node){.op = op, .n_in = n_in, .n_out = n_out};
    node->in = copy_list(&graph->pool, n_in, in);
    node->out = copy_list(&graph->pool, n_out, out);
    if (!node->in || !node->out)
        return NULL;
    for (size_t i = 0; i < n_out; i++)
        out[i]->producer = node;
    block->nodes = nodes;
    return nodes[block->n_nodes++] = node;
}

/* The values of `block` that have the same ids as those in the list. */
static struct value **copy_by_id(struct pool *pool, const struct block *block, size_t count,
                                 struct value *const list[])
{
    struct value **copy = pool_alloc(pool, count, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++)
        copy[i] = block->values[list[i]->id];
    return copy;
}

static bool copy_node(tosa_graph *graph, struct block *block, const struct node *from)
{
    struct node *node = graph_add_node(graph, block, from->op, 0, NULL, 0, NULL);
    if (!node)
        return false;
    *node = *from;
    node->in = copy_by_id(&graph->pool, block, from->n_in, from->in);
    node->out = copy_by_id(&graph->pool, block, from->n_out, from->out);
    for (size_t i = 0; node->out && i < node->n_out; i++)
        node->out[i]->producer = node;
    for (size_t i = 0; i < COUNT_OF(node->attr.blocks); i++)
        if (from->attr.blocks[i])
            node->attr.blocks[i] = graph->blocks[from->attr.blocks[i]->id];
    return node->in && node->out;
}

static bool copy_block(tosa_graph *graph, struct block *block, const struct block *from)
{
    for (size_t id = 0; id < from->n_values; id++) {
        struct value *value = graph_add_value(graph, block, "", TOSA_BOOL, 0, NULL);
        if (!value)
            return false;
        *value = *from->values[id];
    }
    for (size_t i = 0; i < from->n_nodes; i++)
        if (!copy_node(graph, block, from->nodes[i]))
            return false;
    block->n_inputs = from->n_inputs;
    block->n_outputs = from->n_outputs;
    block->inputs = copy_by_id(&graph->pool, block, from->n_inputs, from->inputs);
    block->outputs = copy_by_id(&graph->pool, block, from->n_outputs, from->outputs);
    return block->inputs && block->outputs;
}

static bool copy_contents(tosa_graph *graph, const tosa_graph *from)
{
    for (size_t id = 0; id < from->n_blocks; id++)
        if (!graph_add_block(graph, from->blocks[id]->name))
            return false;
    for (size_t id = 0; id < from->n_blocks; id++)
        if (!copy_block(graph, graph->blocks[id], from->blocks[id]))
            return false;
    graph->n_variables = from->n_variables;
    graph->variables =
        pool_copy(&graph->pool, from->variables, from->n_variables * sizeof *from->variables);
    return graph->variables;
}

tosa_graph *graph_copy(const tosa_graph *graph)
{
    tosa_graph *copy = graph_new();
    if (copy && copy_contents(copy, graph))
        return copy;
    tosa_graph_free(copy);
    return NULL;
}

size_t value_size(const struct value *value)
{
    if (value->packed)
        return bits_size(value->dtype, value_count(value));
    return size_multiply(value_count(value), tosa_dtype_size(value->dtype));
}
