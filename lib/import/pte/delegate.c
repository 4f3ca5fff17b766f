/* A delegate's graph, which becomes a part of the program's. It takes and gives tensors as they lie
 * in memory. */
#include "graph/check.h"
#include "graph/order.h"
#include "import/import.h"
#include "import/pte/pte.h"

enum { IN_SEGMENT = 1 };

/* How an input is named whose quantizing the program has dropped. */
#define QUANTIZER "quantized_decomposed_"

static const struct front_end *front_end_of(const char *backend)
{
    return strcmp(backend, "TOSABackend") == 0  ? &tosa_binary_front_end
           : strcmp(backend, "VgfBackend") == 0 ? &vgf_front_end
                                                : NULL;
}

bool pte_runs_delegate(const char *backend)
{
    return front_end_of(backend);
}

static struct span find_blob(struct pte *pte, struct table delegate)
{
    struct table where = get_table(delegate, "processed", "location index");
    int64_t index = get_integer(where, "index", TOSA_UINT32);
    if (get_integer(where, "location", TOSA_INT8) == IN_SEGMENT)
        return pte_segment(pte, index, 0);
    return get_integers(table_at(pte->delegate_data, index, "delegate's data", "data"), "data",
                        TOSA_UINT8);
}

/* Reads into `graph`, whose memory is the program's. All that it takes counts as expansion, since
 * a program may call one delegate any number of times. */
static bool read_graph(struct pte *pte, const struct front_end *front_end, struct span blob,
                       tosa_graph *graph)
{
    struct graph_builder *b = pte->b;
    struct file file = {blob.data, blob.count};
    if (b->failed || !source_charge(&pte->source, blob.count))
        return false;
    tosa_error error = {TOSA_MALFORMED, "it holds no graph"};
    *graph = (tosa_graph){.pool = b->graph->pool};
    bool read = file.size && front_end->detect(file) &&
                import_read(front_end, file, graph, b->expansion, &error) && graph->n_blocks &&
                block_order(graph->blocks[0], &error);
    size_t grown = graph->pool.size - b->graph->pool.size;
    b->graph->pool = graph->pool;
    if (!read)
        emit_fail(b, error.status, "in the delegate that starts at offset %zu, %s",
                  file.size ? (size_t)(file.bytes - pte->source.bytes) : 0, error.message);
    return read && emit_spend(b, grown);
}

/* Whether a delegate's value has the same elements as a tensor, but under another shape. */
static bool is_reshaped(const struct value *value, const struct pte_tensor *tensor,
                        const int64_t shape[])
{
    return !tensor->dynamic && !value_is_open(value) &&
           (value->rank != tensor->type.rank ||
            memcmp(value->shape, shape, (size_t)value->rank * sizeof *shape) != 0);
}

/* ExecuTorch's TOSA has the names of `forward` on the inputs that it takes as they are. */
static struct value *pass_input(struct pte *pte, const struct value *input, int32_t argument,
                                bool has_names)
{
    struct pte_tensor *tensor = pte_operand(pte, argument);
    if (!tensor)
        return NULL;
    if (input->dtype != tensor->type.dtype || (tensor->dynamic && input->rank != tensor->type.rank))
        emit_fail(pte->b, TOSA_INVALID,
                  "a delegate's input %s is %s %s, unlike the tensor that the program gives it",
                  value_label(input).text, tosa_dtype_name(input->dtype), SHAPE_OF(input));
    for (int axis = 0; !pte->b->failed && tensor->dynamic && tensor->input && axis < input->rank;
         axis++)
        if (input->shape[axis] == OPEN)
            tensor->input->shape[tensor->order[axis]] = OPEN;
    if (has_names && tensor->input && tensor->value == tensor->input && !*tensor->input->name &&
        strncmp(input->name, QUANTIZER, strlen(QUANTIZER)) != 0)
        tensor->input->name = input->name;
    int64_t shape[TOSA_MAX_RANK];
    pte_memory_shape(tensor, shape);
    struct value *value = pte_to_memory(pte, tensor, tensor->value);
    return is_reshaped(input, tensor, shape) ? pte_reshape(pte, value, input->rank, input->shape)
                                             : value;
}

static void take_output(struct pte *pte, struct value *output, int32_t argument)
{
    struct pte_tensor *tensor = pte_tensor(pte, argument);
    if (!tensor)
        return;
    int64_t shape[TOSA_MAX_RANK];
    pte_memory_shape(tensor, shape);
    if (is_reshaped(output, tensor, shape) ||
        (!tensor->dynamic && output->rank != tensor->type.rank))
        output = pte_reshape(pte, output, tensor->type.rank, shape);
    if (output && (output->dtype != tensor->type.dtype || output->rank != tensor->type.rank))
        emit_fail(
            pte->b, TOSA_INVALID,
            "a delegate's output %s is %s %s, unlike the tensor that the program takes it for",
            value_label(output).text, tosa_dtype_name(output->dtype), SHAPE_OF(output));
    tensor->value = pte_from_memory(pte, tensor, output);
    tensor->input = NULL;
}

/* Fills `places` with a value of the current block for each of the block's that has none yet. */
static void copy_values(struct graph_builder *b, const struct block *block, const char *prefix,
                        struct value *places[])
{
    for (size_t id = 0; id < block->n_values; id++) {
        const struct value *from = block->values[id];
        struct value *value = places[id] ? NULL : emit_result(b, "", TOSA_BOOL, 0, NULL);
        if (!value)
            continue;
        size_t new_id = value->id;
        *value = *from;
        value->id = new_id;
        value->annotation = NULL;
        if (*prefix && *from->name)
            value->name = emit_text(b, "%s%s", prefix, from->name);
        places[id] = value;
    }
}

static void copy_nodes(struct graph_builder *b, const struct block *block,
                       struct value *const places[])
{
    for (size_t n = 0; n < block->n_nodes && !b->failed; n++) {
        struct node *from = block->nodes[n];
        for (size_t i = 0; i < from->n_in; i++)
            from->in[i] = places[from->in[i]->id];
        for (size_t i = 0; i < from->n_out; i++)
            from->out[i] = places[from->out[i]->id];
        b->spelling = from->spelling;
        b->location = from->location;
        emit_unchecked(b, from->op, &from->attr, from->n_in, from->in, from->n_out, from->out);
    }
    b->spelling = b->location = NULL;
}

/* Moves the variables, and the blocks of control flow, to the program's graph. */
static void adopt_rest(struct graph_builder *b, const tosa_graph *graph)
{
    for (size_t id = 0; id < graph->n_blocks; id++) {
        struct block *block = graph->blocks[id];
        for (size_t n = 0; n < block->n_nodes; n++)
            if (block->nodes[n]->op == OP_VARIABLE_READ || block->nodes[n]->op == OP_VARIABLE_WRITE)
                block->nodes[n]->attr.variable += b->graph->n_variables;
        const struct block *place = id ? emit_checked(b, graph_add_block(b->graph, "")) : NULL;
        if (place) {
            block->id = place->id;
            b->graph->blocks[block->id] = block;
        }
    }
    for (size_t i = 0; i < graph->n_variables; i++) {
        size_t index = emit_variable(b, "", TOSA_BOOL, 0, NULL, NULL);
        if (!b->failed)
            b->graph->variables[index] = graph->variables[i];
    }
}

void pte_call_delegate(struct pte *pte, struct table delegate, struct span arguments)
{
    struct graph_builder *b = pte->b;
    const struct front_end *front_end = front_end_of(get_remark(delegate, "id"));
    tosa_graph graph;
    if (!front_end || !read_graph(pte, front_end, find_blob(pte, delegate), &graph))
        return;
    const struct block *block = graph.blocks[0];
    const int32_t *argument = arguments.data;
    if (block->n_inputs + block->n_outputs != arguments.count)
        emit_fail(b, TOSA_INVALID,
                  "a delegate has %zu inputs and %zu outputs, but the program gives it %zu tensors",
                  block->n_inputs, block->n_outputs, arguments.count);
    struct value **places = emit_scratch(b, block->n_values, sizeof *places);
    bool is_tosa = front_end == &tosa_binary_front_end;
    for (size_t i = 0; i < block->n_inputs && !b->failed; i++)
        places[block->inputs[i]->id] = pass_input(pte, block->inputs[i], *argument++, is_tosa);
    if (b->failed)
        return;
    /* The names in a VGF, and in two delegates, are the same from one to the next. */
    copy_values(b, block,
                is_tosa && !pte->n_calls ? "" : emit_text(b, "delegate%zu_", pte->n_calls), places);
    pte->n_calls++;
    adopt_rest(b, &graph);
    copy_nodes(b, block, places);
    for (size_t i = 0; i < block->n_outputs && !b->failed; i++)
        take_output(pte, places[block->outputs[i]->id], *argument++);
    if (strcmp(graph.info.version, b->graph->info.version) > 0)
        b->graph->info.version = graph.info.version;
}
