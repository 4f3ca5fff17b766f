/* The front end for LiteRT's .tflite files: the main subgraph's edges, and what is refused. */
#include "import/tflite/spell.h"

/* An operator of a few bytes may become hundreds of nodes, and weights may be stored narrow. */
enum { BASE_MEMORY = 128 << 20, MEMORY_PER_BYTE = 32 };

static void index_builtins(struct translator *t, struct pool *pool)
{
    static const struct builtin *const families[] = {
        tfl_activation_ops, tfl_arithmetic_ops, tfl_control_ops,  tfl_convolution_ops,
        tfl_detection_ops,  tfl_fill_ops,       tfl_gather_ops,   tfl_layout_ops,
        tfl_pool_ops,       tfl_recurrent_ops,  tfl_reduce_ops,   tfl_resize_ops,
        tfl_slice_ops,      tfl_softmax_ops,    tfl_spectrum_ops, tfl_stablehlo_ops,
    };
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const struct builtin *row = families[i]; row->name; row++) {
            void **slot = emit_checked(t->b, names_slot(&t->builtins, pool, row->name));
            if (slot)
                *slot = (void *)row;
        }
}

/* A caller tells inputs and outputs apart by name, which LiteRT does not ask of a file. */
static const char *unique_name(struct graph_builder *b, struct names *taken, const char *name,
                               const char *kind, size_t place)
{
    if (!*name || names_find(taken, name))
        name = emit_text(b, "%s%s%s-%zu", name, *name ? "-" : "", kind, place);
    void **slot = emit_checked(b, names_slot(taken, &b->graph->pool, name));
    if (slot)
        *slot = taken;
    return name;
}

static void annotate(struct value *value, const struct tensor *tensor, tosa_annotation *annotation)
{
    if (tensor->scale > 0 && tensor->scales.count == 1)
        *annotation =
            (tosa_annotation){tensor->scale, tensor->zero_point + 128 * tensor->is_unsigned};
    annotation->holds_classes = tensor->holds_classes;
    value->annotation = annotation;
}

static void add_input(struct translator *t, struct tensor *tensor, const char *name,
                      tosa_annotation *annotation)
{
    int64_t shape[TOSA_MAX_RANK];
    for (int axis = 0; axis < tensor->rank; axis++)
        shape[axis] =
            tensor->open[axis] && !(axis == 0 && t->closes_batch) ? OPEN : tensor->shape[axis];
    t->met_open_batch |= tensor->open[0];
    if (tensor->is_complex || tensor->is_resource || tensor->is_variable)
        tfl_fail(t, TOSA_UNSUPPORTED, "the input '%s' is complex, a resource or a variable", name);
    struct value *input =
        tfl_checked(t, emit_input(t->b, name, tensor->dtype, tensor->rank, shape));
    annotate(input, tensor, annotation);
    tensor->value = tfl_held(t, tensor, input);
}

static void add_output(struct translator *t, struct tensor *tensor, const char *name,
                       tosa_annotation *annotation)
{
    struct value *value = tfl_value(t, tensor), *output = tensor->shown;
    if (!output || output->annotation || output->data)
        output =
            tfl_shown(t, tensor, tfl_checked(t, EMIT(t->b, IDENTITY, value->dtype, NULL, value)));
    output->name = name;
    annotate(output, tensor, annotation);
    emit_output(t->b, output);
}

static void translate_main(struct translator *t)
{
    struct graph_builder *b = t->b;
    struct table subgraph = tfl_enter(t, 0);
    struct block *block = emit_block(b, "main");
    struct span inputs = get_integers(subgraph, "inputs", TOSA_INT32);
    struct span outputs = get_integers(subgraph, "outputs", TOSA_INT32);
    tosa_annotation *of_inputs = emit_alloc(b, inputs.count, sizeof *of_inputs);
    tosa_annotation *of_outputs = emit_alloc(b, outputs.count, sizeof *of_outputs);
    struct names taken = {0};
    t->frame.inputs = inputs;
    for (size_t i = 0; i < inputs.count && !b->failed; i++) {
        struct tensor *tensor = tfl_in(t, i);
        add_input(t, tensor, unique_name(b, &taken, tensor->name, "input", i), &of_inputs[i]);
    }
    tfl_translate(t, subgraph);
    for (size_t i = 0; i < outputs.count && !b->failed; i++) {
        struct tensor *tensor = tfl_tensor(t, outputs, i);
        add_output(t, tensor, unique_name(b, &taken, tensor->name, "output", i), &of_outputs[i]);
    }
    if (!b->failed)
        tfl_read_metadata(&t->model, block, of_inputs, of_outputs);
}

static const char *way_out(const char *name)
{
    if (strncmp(name, "Flex", 4) == 0)
        return "those that start with Flex are TensorFlow's own, so convert the model again "
               "without SELECT_TF_OPS";
    if (strcmp(name, "edgetpu-custom-op") == 0 || strcmp(name, "ethos-u") == 0 ||
        strcmp(name, "DISPATCH_OP") == 0)
        return "the file is compiled for an accelerator, so take the one that went into that "
               "compiler";
    return NULL;
}

/* Operators that we lack are the first thing to say of a file that fails, whatever failed first. */
static void refuse_missing(struct translator *t, struct file file)
{
    tosa_error error;
    struct graph_builder b = {t->b->graph, .error = &error, .scratch.guard = t->b->scratch.guard};
    struct model model;
    const char *advice = NULL;
    tfl_open_model(&model, &b, file);
    while (list_has_more(&model.subgraphs)) {
        struct list operators =
            get_list(next_table(&model.subgraphs, SUBGRAPH_FIELDS), "operators");
        while (list_has_more(&operators)) {
            struct table table = next_table(&operators, OPERATOR_FIELDS);
            const char *name = tfl_read_code(&model, get_integer(table, "code", TOSA_UINT32));
            if (!names_find(&t->builtins, name))
                emit_missing(&b, name);
            advice = advice ? advice : way_out(name);
        }
    }
    b.error = t->b->error;
    emit_check_missing(&b, advice ? advice
                                  : "convert the model again without that part, or write it with "
                                    "the operators in docs/tflite.md");
    pool_free(&b.scratch);
}

static struct translator new_translator(struct graph_builder *b, struct names builtins)
{
    return (struct translator){b, .builtins = builtins,
                               .no_value = {"", TOSA_FP32, .shape = {1, 1, 1, 1, 1, 1}},
                               .no_tensor = {"", TOSA_FP32, .shape = {1, 1, 1, 1, 1, 1}}};
}

/* The converter leaves the batch open even where an operator, such as one with a state, needs it
 * fixed. LiteRT then runs the size that the file holds, and so does a second attempt. */
static bool read_model(struct graph_builder *b, struct file file)
{
    tosa_graph *graph = b->graph;
    struct pool *pool = &graph->pool;
    struct translator t = new_translator(b, (struct names){0});
    index_builtins(&t, pool);
    pool->limit = size_add(size_multiply(file.size, MEMORY_PER_BYTE), BASE_MEMORY);
    tfl_open_model(&t.model, b, file);
    translate_main(&t);
    if (b->failed && t.met_open_batch && !pool->refusal) {
        *graph = (tosa_graph){*pool, .info = graph->info};
        *b = (struct graph_builder){graph, .error = b->error, .scratch = b->scratch,
                                    .expansion = b->expansion};
        t = new_translator(b, t.builtins);
        t.closes_batch = true;
        tfl_open_model(&t.model, b, file);
        translate_main(&t);
    }
    if (b->failed && !pool->refusal)
        refuse_missing(&t, file);
    pool->limit = pool->refusal ? pool->limit : 0;
    graph->info.version = "1.0.0";
    return !b->failed;
}

static bool detect(struct file file)
{
    return file_has_mark(file, 4, "TFL3");
}

const struct front_end tflite_front_end = {"tflite", detect, read_model};
