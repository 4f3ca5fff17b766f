/* The program's main method: its instructions, and its signature. */
#include "import/pte/pte.h"

#include "import/import.h"
#include "import/naming.h"

enum { KERNEL_CALL = 1, DELEGATE_CALL, MOVE_CALL, JUMP_CALL, FREE_CALL };

#define METHOD_FIELDS "name trees values inputs outputs chains operators delegates"

/* Indexes the methods by name. The main one is `forward`, or else the first that takes an input. */
static void find_methods(struct pte *pte, struct names *methods)
{
    struct graph_builder *b = pte->b;
    for (struct list list = get_list(pte->program, "methods"); list_has_more(&list);) {
        struct table method = next_table(&list, METHOD_FIELDS);
        const char *name = get_remark(method, "name");
        void **slot = emit_checked(b, names_slot(methods, &b->scratch, name));
        if (slot)
            *slot = emit_checked(b, pool_copy(&b->scratch, &method, sizeof method));
        if (strcmp(name, "forward") == 0 ||
            (!pte->method.place && get_integers(method, "inputs", TOSA_INT32).count))
            pte->method = method;
    }
    if (!pte->method.place)
        emit_fail(b, TOSA_INVALID,
                  "the program has no method named forward, and none that takes an input");
}

struct callees {
    struct list operators, delegates;
    bool for_npu;
};

/* With `only_looks`, it just notes what is missing. */
static void read_instruction(struct pte *pte, struct callees *callees, struct table instruction,
                             bool only_looks)
{
    struct graph_builder *b = pte->b;
    int kind = (int)get_integer(instruction, "kind", TOSA_UINT8);
    if (kind != KERNEL_CALL && kind != DELEGATE_CALL) {
        if (kind != FREE_CALL)
            emit_missing(b, "control flow");
        return;
    }
    struct table call = get_union(instruction, "kind", kind, "index arguments");
    int64_t index = get_integer(call, "index", TOSA_INT32);
    if (kind == DELEGATE_CALL) {
        struct table delegate = table_at(callees->delegates, index, "delegate", "id processed");
        const char *backend = get_remark(delegate, "id");
        callees->for_npu |= strcmp(backend, "EthosUBackend") == 0;
        if (!pte_runs_delegate(backend))
            emit_missing(b, emit_text(b, "the delegate %s", backend));
        else if (!only_looks)
            pte_call_delegate(pte, delegate, get_integers(call, "arguments", TOSA_INT32));
        return;
    }
    struct table op = table_at(callees->operators, index, "operator", "name overload");
    const char *name = get_remark(op, "name"), *overload = get_remark(op, "overload");
    const struct pte_kernel *kernel = pte_find_kernel(name, overload);
    if (!kernel)
        emit_missing(b, emit_text(b, "%s%s%s", name, *overload ? "." : "", overload));
    else if (!only_looks)
        pte_call_kernel(pte, kernel, get_integers(call, "arguments", TOSA_INT32));
}

static bool read_instructions(struct pte *pte, bool only_looks)
{
    struct callees callees = {get_list(pte->method, "operators"),
                              get_list(pte->method, "delegates"), false};
    for (struct list chains = get_list(pte->method, "chains"); list_has_more(&chains);) {
        struct list list =
            get_list(next_table(&chains, "inputs outputs instructions"), "instructions");
        while (list_has_more(&list))
            read_instruction(pte, &callees, next_table(&list, "kind call"), only_looks);
    }
    return emit_check_missing(
        pte->b, callees.for_npu
                    ? "an Ethos-U delegate holds commands for the NPU and no TOSA, so "
                      "lower the model with TOSAPartitioner instead"
                    : "lower the whole model with TOSAPartitioner or VgfPartitioner, with "
                      "int32 in place of int64, and move what they leave over out of its forward");
}

/* The result of a constant method, such as "input0_scale" or "forward_input0_scale". */
static struct table find_constant(struct pte *pte, const struct names *methods, const char *key,
                                  enum pte_kind kind)
{
    const struct table *method =
        names_find(methods, emit_text(pte->b, "%.80s_%s", get_remark(pte->method, "name"), key));
    method = method ? method : names_find(methods, key);
    struct span outputs = method ? get_integers(*method, "outputs", TOSA_INT32) : (struct span){0};
    if (outputs.count != 1)
        return (struct table){&pte->source, 0, ""};
    return pte_value(pte, get_list(*method, "values"), load_int(TOSA_INT32, outputs.data, 0), kind);
}

/* ExecuTorch's QuantizeInputs and QuantizeOutputs leave integers at the edges, and their scales in
 * constant methods. */
static const tosa_annotation *find_scale(struct pte *pte, const struct names *methods,
                                         const struct pte_tensor *tensor, const char *side,
                                         size_t position)
{
    struct graph_builder *b = pte->b;
    struct table scale =
        find_constant(pte, methods, emit_text(b, "%s%zu_scale", side, position), PTE_DOUBLE);
    struct table zero =
        find_constant(pte, methods, emit_text(b, "%s%zu_zp", side, position), PTE_INT);
    tosa_annotation *annotation =
        scale.place && zero.place ? emit_alloc(b, 1, sizeof *annotation) : NULL;
    if (!annotation)
        return tensor->annotation;
    annotation->scale = get_double(scale, "value");
    annotation->zero_point = get_integer(zero, "value", TOSA_INT64);
    return annotation;
}

/* The inputs or the outputs. Those that are no tensors, such as None, are fixed, and left out. */
struct edges {
    struct span indices;
    const char **names;
    size_t first; /* of forward's own. Before its results come the inputs that it has changed */
};

static struct edges open_edges(struct pte *pte, const char *field)
{
    struct span indices = get_integers(pte->method, field, TOSA_INT32);
    const char *tree = get_remark(get_table(pte->method, "trees", "inputs outputs"), field);
    const char **names = emit_scratch(pte->b, indices.count, sizeof *names);
    if (!names)
        return (struct edges){0};
    size_t n_leaves = pte_name_leaves(pte->b, tree, indices.count, names);
    return (struct edges){indices, names, indices.count - n_leaves};
}

static struct pte_tensor *edge_at(struct pte *pte, struct edges edges, size_t position,
                                  struct pte_tensor *(*open)(struct pte *, int64_t))
{
    int64_t index = load_int(TOSA_INT32, edges.indices.data, position);
    return pte_value(pte, pte->values, index, PTE_TENSOR).place && !pte->b->failed
               ? open(pte, index)
               : NULL;
}

static void add_inputs(struct pte *pte, struct edges inputs)
{
    for (size_t i = 0; i < inputs.indices.count && !pte->b->failed; i++) {
        struct pte_tensor *tensor = edge_at(pte, inputs, i, pte_tensor);
        if (!tensor)
            continue;
        const struct value *type = &tensor->type;
        tensor->value = tensor->input =
            emit_input(pte->b, inputs.names[i], type->dtype, type->rank, type->shape);
        if (tensor->value)
            tensor->value->declared_unsigned = type->declared_unsigned;
    }
}

static void annotate_inputs(struct pte *pte, const struct names *methods, struct edges inputs)
{
    for (size_t i = 0, n = 0; i < inputs.indices.count && !pte->b->failed; i++) {
        const struct pte_tensor *tensor = edge_at(pte, inputs, i, pte_tensor);
        if (tensor)
            pte->b->block->inputs[n++]->annotation = find_scale(pte, methods, tensor, "input", i);
    }
}

static void add_outputs(struct pte *pte, const struct names *methods, struct edges outputs)
{
    for (size_t i = 0; i < outputs.indices.count && !pte->b->failed; i++) {
        size_t position = (outputs.first + i) % outputs.indices.count;
        const struct pte_tensor *tensor = edge_at(pte, outputs, position, pte_operand);
        if (!tensor)
            continue;
        struct value *output = import_output(pte->b, tensor->value, outputs.names[i],
                                             find_scale(pte, methods, tensor, "output", position));
        if (output)
            output->declared_unsigned = tensor->type.declared_unsigned;
    }
}

static void write_buffers(struct pte *pte)
{
    for (size_t i = 0; i < pte->values.count && !pte->b->failed; i++) {
        const struct pte_tensor *tensor = pte->tensors[i];
        if (!tensor || !tensor->read)
            continue;
        struct value *value = pte_to_memory(pte, tensor, tensor->value);
        emit_unchecked(pte->b, OP_VARIABLE_WRITE, &tensor->read->producer->attr, 1, &value, 0,
                       NULL);
    }
}

/* Each costs credit when it is opened, so that is done once. */
static void open_lists(struct pte *pte)
{
    pte->values = get_list(pte->method, "values");
    pte->segments = get_list(pte->program, "segments");
    pte->constant_buffers = get_list(pte->program, "constant_buffer");
    pte->delegate_data = get_list(pte->program, "delegate_data");
    pte->constant_offsets = get_integers(
        get_table(pte->program, "constant_segment", "segment offsets"), "offsets", TOSA_INT64);
    pte->tensors = emit_scratch(pte->b, pte->values.count, sizeof *pte->tensors);
}

static bool read_pte(struct graph_builder *b, struct file file)
{
    struct pte pte = {.b = b, .source = source_new(b, file.bytes, file.size, 0)};
    struct names methods = {0};
    b->graph->info.version = "1.0.0";
    pte.program = binary_root(
        &pte.source,
        "version methods constant_buffer delegate_data segments constant_segment mutable_segments");
    find_methods(&pte, &methods);
    if (b->failed || !read_instructions(&pte, true) || !emit_block(b, "main"))
        return false;
    open_lists(&pte);
    struct edges inputs = open_edges(&pte, "inputs");
    add_inputs(&pte, inputs);
    if (b->failed || !read_instructions(&pte, false))
        return false;
    write_buffers(&pte);
    annotate_inputs(&pte, &methods, inputs);
    add_outputs(&pte, &methods, open_edges(&pte, "outputs"));
    import_settle_names(b);
    return !b->failed;
}

static bool is_pte(struct file file)
{
    return file_has_mark(file, 4, "ET12") && memchr(file.bytes, 0, 4);
}

const struct front_end pte_front_end = {"pte", is_pte, read_pte};
