#include "graph/describe.h"

#include <stdlib.h>
#include <string.h>

#include "graph/ops/detection.h"
#include "graph/row.h"
#include "graph/verify.h"

/* Whether an operand's elements reach the result unchanged. */
static bool is_moved(const struct node *node, size_t operand)
{
    const struct op_row *row = op_row(node->op);
    return row->moves && !node->attr.bilinear && *operand_word(row, operand) == 'a';
}

/* RESCALE's zero points, its operands 3 and 4, have the signs of its input and its result. */
static bool is_read_unsigned(const struct node *node, size_t operand)
{
    if (operand == 0 || operand == 3)
        return node->attr.input_unsigned;
    return operand == 4 && node->attr.output_unsigned;
}

enum { READ_SIGNED = 1, READ_UNSIGNED = 2 };

/* Collects the ways in which each value is read, directly or after it has been moved. */
static void find_reads(const struct block *block, tosa_dtype reads[])
{
    memset(reads, 0, block->n_values * sizeof *reads);
    for (size_t n = block->n_nodes; n-- > 0;) {
        const struct node *node = block->nodes[n];
        for (size_t i = 0; i < node->n_in; i++)
            if (is_moved(node, i))
                reads[node->in[i]->id] |= reads[node->out[0]->id];
            else if (node->op != OP_DIM)
                reads[node->in[i]->id] |= is_read_unsigned(node, i) ? READ_UNSIGNED : READ_SIGNED;
    }
}

/* A constant among moved operands, such as PAD's, takes the sign of the others. */
static bool gives_unsigned(const struct node *node, const tosa_dtype shown[])
{
    bool some = false;
    for (size_t i = 0; i < node->n_in; i++) {
        const struct value *in = node->in[i];
        if (is_moved(node, i) && shown[in->id] != in->dtype)
            some = true;
        else if (is_moved(node, i) && !in->data)
            return false;
    }
    return some || node->attr.output_unsigned;
}

void graph_shown_dtypes(const tosa_graph *graph, tosa_dtype shown[])
{
    const struct block *block = graph->blocks[0];
    find_reads(block, shown);
    for (size_t id = 0; id < block->n_values; id++) {
        const struct value *value = block->values[id];
        bool only_unsigned = !value->producer && (int)shown[id] == READ_UNSIGNED;
        shown[id] =
            value->declared_unsigned || only_unsigned ? dtype_unsigned(value->dtype) : value->dtype;
    }
    for (size_t n = 0; n < block->n_nodes; n++) {
        const struct node *node = block->nodes[n];
        if (node->n_out == 1 && gives_unsigned(node, shown))
            shown[node->out[0]->id] = dtype_unsigned(node->out[0]->dtype);
    }
}

static const tosa_tensor *describe_values(struct pool *pool, size_t count,
                                          struct value *const values[], const tosa_dtype shown[])
{
    tosa_tensor *tensors = pool_alloc(pool, count, sizeof *tensors);
    for (size_t i = 0; tensors && i < count; i++) {
        const struct value *value = values[i];
        tensors[i] =
            (tosa_tensor){.name = value->name, .dtype = shown[value->id], .rank = value->rank};
        memcpy(tensors[i].shape, value->shape, sizeof value->shape);
    }
    return tensors;
}

/* Notes an ARGMAX's result or a detector's classes, even after a few casts and reshapes. */
static void find_classes(const struct value *value, tosa_annotation *annotation)
{
    for (int steps = 0; steps < 8 && value->producer; steps++) {
        const struct node *node = value->producer;
        int64_t count;
        if (node->op == OP_CAST || node->op == OP_RESHAPE || node->op == OP_IDENTITY) {
            value = node->in[0];
            continue;
        }
        if (node->op == OP_ARGMAX)
            count = node->in[0]->shape[node->attr.axis];
        else if (node->op == OP_DETECTION_POSTPROCESS && value == node->out[1] && node->in[3]->data)
            count = ((const int32_t *)node->in[3]->data)[DETECTION_CLASSES];
        else
            return;
        annotation->holds_classes = true;
        annotation->n_classes = count > 0 ? (size_t)count : 0;
        return;
    }
}

static const tosa_annotation *describe_annotations(struct pool *pool, size_t count,
                                                   struct value *const values[])
{
    tosa_annotation *annotations = pool_alloc(pool, count, sizeof *annotations);
    for (size_t i = 0; annotations && i < count; i++) {
        if (values[i]->annotation)
            annotations[i] = *values[i]->annotation;
        find_classes(values[i], &annotations[i]);
    }
    return annotations;
}

static bool describe_operators(tosa_graph *graph, const tosa_dtype shown[])
{
    const struct block *block = graph->blocks[0];
    tosa_operator *operators = pool_alloc(&graph->pool, block->n_nodes, sizeof *operators);
    graph->info.operators = operators;
    for (size_t n = 0; operators && n < block->n_nodes; n++) {
        const struct node *node = block->nodes[n];
        if (node->n_out && !*node->out[0]->name)
            continue; /* an upgrade's step towards the operator that the file wrote */
        const tosa_tensor *outputs = describe_values(&graph->pool, node->n_out, node->out, shown);
        if (!outputs)
            return false;
        operators[graph->info.n_operators++] =
            (tosa_operator){node->spelling ? node->spelling : op_name(node->op), node->location,
                            node->n_out, outputs};
    }
    return operators;
}

static bool describe_tensors(tosa_graph *graph, tosa_dtype shown[])
{
    const struct block *block = graph->blocks[0];
    graph_shown_dtypes(graph, shown);
    tosa_signature *signature = &graph->info.signature;
    *signature = (tosa_signature){.n_inputs = block->n_inputs, .n_outputs = block->n_outputs};
    signature->inputs = describe_values(&graph->pool, block->n_inputs, block->inputs, shown);
    signature->outputs = describe_values(&graph->pool, block->n_outputs, block->outputs, shown);
    tosa_graph_info *info = &graph->info;
    info->input_annotations = describe_annotations(&graph->pool, block->n_inputs, block->inputs);
    info->output_annotations = describe_annotations(&graph->pool, block->n_outputs, block->outputs);
    return signature->inputs && signature->outputs && info->input_annotations &&
           info->output_annotations && describe_operators(graph, shown);
}

static bool describe_variables(tosa_graph *graph)
{
    tosa_tensor *tensors = pool_alloc(&graph->pool, graph->n_variables, sizeof *tensors);
    for (size_t i = 0; tensors && i < graph->n_variables; i++) {
        const struct variable *variable = &graph->variables[i];
        const struct value *value = &variable->value;
        tensors[i] = (tosa_tensor){
            .name = variable->tensor_name ? variable->tensor_name : value->name,
            .dtype = value->declared_unsigned ? dtype_unsigned(value->dtype) : value->dtype,
            .rank = value->rank};
        memcpy(tensors[i].shape, value->shape, sizeof value->shape);
    }
    graph->info.n_variables = graph->n_variables;
    graph->info.variables = tensors;
    return tensors;
}

static bool describe_needs(tosa_graph *graph, unsigned needs)
{
    const struct block *block = graph->blocks[0];
    for (size_t i = 0; i < block->n_outputs; i++)
        needs |= dtype_needs(block->outputs[i]->dtype);
    unsigned profiles = needs & (PRO_INT | PRO_FP);
    tosa_graph_info *info = &graph->info;
    /* Where either profile would do, the smaller one is named. */
    info->profiles =
        pool_printf(&graph->pool, "%s", needs_text(profiles ? profiles : PRO_INT).text);
    info->extensions = pool_printf(&graph->pool, "%s", needs_text(needs & ~profiles).text);
    info->level = needs & PAST_8K ? "none" : "8K";
    return info->profiles && info->extensions;
}

bool graph_describe(tosa_graph *graph, unsigned needs, tosa_error *error)
{
    tosa_dtype *shown = calloc(graph->blocks[0]->n_values + 1, sizeof *shown);
    bool ok = shown && describe_tensors(graph, shown) && describe_variables(graph) &&
              describe_needs(graph, needs);
    free(shown);
    return ok || FAIL_POOL(&graph->pool, error);
}
