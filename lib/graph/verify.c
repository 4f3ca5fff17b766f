#include "graph/verify.h"

#include <stdlib.h>

#include "base/arith.h"
#include "graph/check.h"
#include "graph/describe.h"
#include "graph/order.h"
#include "graph/packed.h"

enum { UNSEEN, ACTIVE = -1 };

struct verifier {
    struct check check;
    bool ordered; /* the blocks are those of a verified graph */
    int depth;    /* of the block at hand */
    int deepest;  /* of the blocks that it calls */
    int *heights; /* for each block: UNSEEN, ACTIVE, or the levels that it and its callees take */
};

static bool check_sources(struct check *check, const struct block *block)
{
    for (size_t id = 0; id < block->n_values; id++) {
        const struct value *value = block->values[id];
        if (value->producer)
            continue;
        if (!check_size(check, value, check->dynamic && !value->data))
            return false;
        if (value->dtype == TOSA_SHAPE && !value->data)
            return FAIL(check->error, TOSA_UNSUPPORTED,
                        "the input %s is a shape, but shapes must follow from constants and from "
                        "the dimensions of tensors",
                        value_label(value).text);
    }
    return true;
}

static bool verify_block(struct verifier *verifier, struct block *block)
{
    struct check *check = &verifier->check;
    struct node *caller = check->node;
    verifier->heights[block->id] = ACTIVE;
    verifier->deepest = verifier->depth;
    check->node = NULL;
    if (!(verifier->ordered || block_order(block, check->error)) || !check_sources(check, block))
        return false;
    for (size_t i = 0; i < block->n_nodes; i++) {
        check->node = block->nodes[i];
        if (!check_node(check))
            return false;
    }
    for (size_t id = 0; id < block->n_values; id++)
        if (!value_is_open(block->values[id]))
            limit_8k(check, (int64_t)value_size(block->values[id]), UINT32_MAX);
    if (!verifier->ordered && !block_unpack(check->graph, block, check->error))
        return false;
    check->node = caller;
    verifier->heights[block->id] = verifier->deepest - verifier->depth + 1;
    return true;
}

/* Each block is verified once, however many nodes call it. */
static bool verify_callee(struct check *check, struct block *block)
{
    struct verifier *verifier = (struct verifier *)check;
    int *height = &verifier->heights[block->id], deepest = verifier->deepest;
    ERROR_IF(check, *height == ACTIVE, "the block '%s' calls itself", block->name);
    if (verifier->depth + max_int(*height, 1) > MAX_NESTING)
        return FAIL_NODE(check->node, check->error, TOSA_TOO_LARGE,
                         "COND_IF and WHILE_LOOP nest deeper than the limit of %d", MAX_NESTING);
    verifier->depth++;
    if (*height == UNSEEN && !verify_block(verifier, block))
        return false;
    verifier->depth--;
    verifier->deepest = max_int(deepest, verifier->depth + *height);
    limit_8k(check, verifier->deepest, 6);
    return true;
}

static void drop_unseen_blocks(tosa_graph *graph, const int heights[])
{
    size_t kept = 0;
    for (size_t id = 0; id < graph->n_blocks; id++)
        if (heights[id] != UNSEEN) {
            graph->blocks[id]->id = kept;
            graph->blocks[kept++] = graph->blocks[id];
        }
    graph->n_blocks = kept;
}

static bool verify_blocks(struct verifier *verifier)
{
    tosa_graph *graph = verifier->check.graph;
    verifier->check.callee = verify_callee;
    verifier->heights = calloc(graph->n_blocks, sizeof *verifier->heights);
    if (!verifier->heights)
        return FAIL_NO_MEMORY(verifier->check.error);
    bool ok = verify_block(verifier, graph->blocks[0]);
    if (ok)
        drop_unseen_blocks(graph, verifier->heights);
    free(verifier->heights);
    return ok;
}

static bool lay_out_variables(struct check *check)
{
    tosa_graph *graph = check->graph;
    size_t size = 0;
    for (struct variable *at = graph->variables; at < graph->variables + graph->n_variables; at++) {
        if (!check_size(check, &at->value, false) || !value_unpack(graph, &at->value, check->error))
            return false;
        at->state_offset = size;
        size =
            size_add(size, VARIABLE_HEADER + (size_t)round_up((int64_t)value_size(&at->value), 16));
        check->needs |= EXT_VARIABLE;
    }
    graph->info.state_size = size;
    return true;
}

bool graph_verify(tosa_graph *graph, tosa_error *error)
{
    if (graph->n_blocks == 0)
        return FAIL(error, TOSA_INVALID, "the graph has no block");
    const struct block *block = graph->blocks[0];
    for (size_t i = 0; i < block->n_inputs; i++)
        graph->info.dynamic |= value_is_open(block->inputs[i]);
    struct verifier verifier = {
        .check = {.graph = graph, .error = error, .dynamic = graph->info.dynamic}};
    return (graph->n_variables == 0 || lay_out_variables(&verifier.check)) &&
           verify_blocks(&verifier) && graph_describe(graph, verifier.check.needs, error);
}

static bool close_input(struct value *input, const tosa_tensor *given, tosa_error *error)
{
    bool fits = given->rank == input->rank;
    for (int axis = 0; fits && axis < input->rank; axis++)
        fits = given->shape[axis] > 0 && !dims_differ(input->shape[axis], given->shape[axis]);
    if (!fits)
        return FAIL(error, TOSA_BAD_INPUT, "the input %s has the shape %s, but the graph takes %s",
                    value_label(input).text, SHAPE_OF(given), SHAPE_OF(input));
    for (int axis = 0; axis < input->rank; axis++)
        input->shape[axis] = given->shape[axis];
    return true;
}

static bool close_dimensions(tosa_graph *graph, const tosa_tensor inputs[], tosa_error *error)
{
    if (!inputs)
        return FAIL(error, TOSA_BAD_INPUT,
                    "the graph has open dimensions, so it needs the shapes of its inputs");
    const struct block *block = graph->blocks[0];
    for (size_t i = 0; i < block->n_inputs; i++)
        if (!close_input(block->inputs[i], &inputs[i], error))
            return false;
    if (verify_blocks(&(struct verifier){{.graph = graph, .error = error}, .ordered = true}))
        return true;
    if (error && error->status == TOSA_INVALID) {
        tosa_error cause = *error;
        error_set(error, TOSA_BAD_INPUT, "the inputs' shapes do not suit %s", cause.message);
    }
    return false;
}

static bool accept_callee(struct check *check, struct block *block)
{
    (void)check, (void)block;
    return true;
}

static bool is_listed(const struct block *block, const struct value *value)
{
    return value->id < block->n_values && block->values[value->id] == value;
}

static bool check_defined(const struct block *block, const bool defined[], size_t count,
                          struct value *const values[], tosa_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!is_listed(block, values[i]) || !(values[i]->data || defined[values[i]->id]))
            return FAIL(error, TOSA_INVALID, "%s is read before anything gives it a value",
                        value_label(values[i]).text);
    return true;
}

static bool reverify_nodes(struct check *check, const struct block *block, bool defined[])
{
    for (size_t i = 0; i < block->n_nodes; i++) {
        const struct node *node = check->node = block->nodes[i];
        if (!check_defined(block, defined, node->n_in, node->in, check->error) ||
            !check_node(check))
            return false;
        for (size_t k = 0; k < node->n_out; k++) {
            const struct value *out = node->out[k];
            ERROR_IF(check, !is_listed(block, out) || out->producer != node || defined[out->id],
                     "%s is not its own result", value_label(out).text);
            defined[out->id] = true;
        }
    }
    return true;
}

bool block_verify(tosa_graph *graph, const struct block *block, tosa_error *error)
{
    bool *defined = calloc(block->n_values + 1, sizeof *defined);
    if (!defined)
        return FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < block->n_inputs; i++)
        defined[block->inputs[i]->id] = true;
    struct check check = {
        .graph = graph, .error = error, .any_types = true, .callee = accept_callee};
    bool ok = reverify_nodes(&check, block, defined) &&
              check_defined(block, defined, block->n_outputs, block->outputs, error);
    free(defined);
    return ok;
}

/* Shapes are constants by now, and so are packed weights in a new shape. */
static void drop_constant_nodes(struct block *block)
{
    size_t kept = 0;
    for (size_t i = 0; i < block->n_nodes; i++) {
        struct node *node = block->nodes[i];
        if (op_kind(node->op) != SHAPE_OP && !fold_packed(node))
            block->nodes[kept++] = node;
        else if (node->n_out)
            node->out[0]->producer = NULL;
    }
    block->n_nodes = kept;
}

tosa_graph *graph_specialize(const tosa_graph *graph, const tosa_tensor inputs[], tosa_error *error)
{
    tosa_graph *copy = graph_copy(graph);
    if (!(copy || FAIL_NO_MEMORY(error)) ||
        (graph->info.dynamic && !close_dimensions(copy, inputs, error))) {
        tosa_graph_free(copy);
        return NULL;
    }
    for (size_t id = 0; id < copy->n_blocks; id++)
        drop_constant_nodes(copy->blocks[id]);
    copy->info.state_size = graph->info.state_size;
    return copy;
}
