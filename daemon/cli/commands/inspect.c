/* tosad inspect: validates a graph, and shows what it takes, needs and compiles to. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/commands/steps.h"
#include "cli/files/samples.h"

struct inspect {
    struct model model;
    bool json, operators;
};

enum { JSON = 0x100, OPERATORS };
enum { SHOWN_LABELS = 3 };

static const struct argp_option options[] = {
    {"operators", OPERATORS, NULL, 0, "list every operator, with its results and source location",
     0},
    {"json", JSON, NULL, 0, "print JSON", 0},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    (void)value;
    struct inspect *inspect = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &inspect->model;
    else if (key == OPERATORS)
        inspect->operators = true;
    else if (key == JSON)
        inspect->json = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp command = {
    .options = options,
    .parser = parse_option,
    .args_doc = "GRAPH [[NAME=]INPUT...]",
    .doc = "Validate a graph, and print its format, signature, card, requirements, operators, "
           "memory and plan. "
           "INPUT files fix open dimensions; without them, each is planned as 1.",
    .children = (const struct argp_child[]){{.argp = &model_argp}, {0}},
};

/* NULL if a dynamic graph cannot have 1 for its open dimensions, which is no fault of the graph. */
static tosa_plan *compile_for_ones(const struct model *model)
{
    const tosa_signature *signature = &model->info->signature;
    tosa_tensor *inputs = allocate(signature->n_inputs, sizeof *inputs);
    for (size_t i = 0; i < signature->n_inputs; i++)
        inputs[i] = with_open_dimensions_of_one(&signature->inputs[i]);
    tosa_compile_options fixed = model->options;
    fixed.inputs = inputs;
    tosa_error error;
    tosa_plan *plan = tosa_model_compile(model->loaded, &fixed, NULL, &error);
    if (!plan)
        note("no plan is shown for want of INPUT files, since 1 does not fit the open dimensions: "
             "%s",
             error.message);
    free(inputs);
    return plan;
}

static tosa_plan *compile(const struct model *model)
{
    if (!model->n_arguments)
        return model->info->dynamic ? compile_for_ones(model) : model_compile(model, NULL);
    struct input_set set = samples_read_one(&model->info->signature, model->card, model->arguments,
                                            model->n_arguments);
    tosa_plan *plan = model_compile(model, set.inputs->tensors);
    input_set_free(&set);
    return plan;
}

/* {NAME: count}, in order of first use. */
static json_t *count_operators(const tosa_graph_info *graph)
{
    json_t *counts = need(json_object());
    for (size_t i = 0; i < graph->n_operators; i++) {
        const char *name = graph->operators[i].name;
        json_int_t count = json_integer_value(json_object_get(counts, name));
        json_object_set_new(counts, name, json_integer(count + 1));
    }
    return counts;
}

static json_t *card_to_json(const struct model *model)
{
    return need(json_loads(tosa_card_describe(model->card)->json, 0, NULL));
}

/* For people */

static void print_labels(json_t *labels)
{
    size_t count = json_array_size(labels);
    printf("%zu labels:", count);
    for (size_t i = 0; i < count && i < SHOWN_LABELS; i++)
        print_safely(stdout, "%s \"%s\"", i ? "," : "",
                     json_string_value(json_array_get(labels, i)));
    fputs(count > SHOWN_LABELS ? ", ..." : "", stdout);
}

/* What the card says of a tensor, a key on each line. */
static void print_facts(json_t *facts)
{
    const char *key;
    json_t *value;
    json_object_foreach(facts, key, value)
    {
        char *text = need(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9)));
        printf("%11s", "");
        if (strcmp(key, "labels") == 0)
            print_labels(value);
        else
            print_safely(stdout, "%s: %s", key, text);
        putchar('\n');
        free(text);
    }
}

static void print_tensors(const char *title, size_t count, const tosa_tensor tensors[],
                          json_t *card)
{
    printf("\n%s:\n", title);
    for (const tosa_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        print_safely(stdout, "  %-8s %-20s  %s", tosa_dtype_name(tensor->dtype),
                     describe_shape(tensor->rank, tensor->shape).text, tensor->name);
        putchar('\n');
        print_facts(json_object_get(card, tensor->name));
    }
}

static void print_signature(const struct model *model)
{
    const tosa_signature *signature = &model->info->signature;
    json_t *card = card_to_json(model), *state = json_object_get(card, "state");
    print_tensors("Inputs", signature->n_inputs, signature->inputs,
                  json_object_get(card, "inputs"));
    print_tensors("Outputs", signature->n_outputs, signature->outputs,
                  json_object_get(card, "outputs"));
    fputs(json_object_size(state) ? "\nState:\n" : "", stdout);
    const char *input;
    json_t *output;
    json_object_foreach(state, input, output)
    {
        print_safely(stdout, "  %s takes %s", input, json_string_value(output));
        putchar('\n');
    }
    json_decref(card);
}

static void print_counts(const tosa_graph_info *graph)
{
    json_t *counts = count_operators(graph), *count;
    const char *name;
    json_object_foreach(counts, name, count)
        printf("%6" JSON_INTEGER_FORMAT "  %s\n", json_integer_value(count), name);
    json_decref(counts);
}

static void print_operators(const tosa_graph_info *graph)
{
    for (size_t i = 0; i < graph->n_operators; i++) {
        const tosa_operator *op = &graph->operators[i];
        printf("%6zu  %-20s", i, op->name);
        for (const tosa_tensor *out = op->outputs; out < op->outputs + op->n_outputs; out++)
            print_safely(stdout, "  %s %s %s", out->name, tosa_dtype_name(out->dtype),
                         describe_shape(out->rank, out->shape).text);
        if (op->location)
            print_safely(stdout, "  at %s", op->location);
        putchar('\n');
    }
}

static void print_plan(const struct model *model, const tosa_plan_info *plan)
{
    if (model->info->dynamic)
        print_tensors("Planned for", plan->signature.n_inputs, plan->signature.inputs, NULL);
    printf("\nMemory: %s for the model, %s for the plan, %s of arena for each run",
           describe_size(tosa_model_size(model->loaded)).text, describe_size(plan->size).text,
           describe_size(plan->arena_size).text);
    if (model->info->state_size)
        printf(", %s for each session", describe_size(model->info->state_size).text);
    printf("\n\nPlan: %zu steps, %ju MACs, %s kernels\n", plan->n_steps, (uintmax_t)plan->macs,
           plan->isa);
    steps_print(model, plan, NULL);
}

static void print_graph(const struct inspect *inspect)
{
    const tosa_graph_info *graph = inspect->model.info;
    printf("TOSA %s, %s\n", graph->version, describe_size(inspect->model.file.size).text);
    printf("Format: %s\n", graph->format);
    printf("Requires: %s%s%s, level %s\n", *graph->profiles ? graph->profiles : "any profile",
           *graph->extensions ? " " : "", graph->extensions, graph->level);
    print_signature(&inspect->model);
    printf("\nOperators: %zu\n", graph->n_operators);
    if (inspect->operators)
        print_operators(graph);
    else
        print_counts(graph);
}

/* As JSON */

static json_t *tensors_to_json(size_t count, const tosa_tensor tensors[])
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, need(json_pack("{s:s, s:s, s:o}", "name", tensors[i].name,
                                                   "dtype", tosa_dtype_name(tensors[i].dtype),
                                                   "shape", shape_to_json(&tensors[i]))));
    return list;
}

static json_t *words_to_json(const char *text)
{
    json_t *list = json_array();
    for (size_t length; (length = strcspn(text, " ")); text += length + (text[length] == ' '))
        json_array_append_new(list, json_stringn(text, length));
    return list;
}

static json_t *operators_to_json(const tosa_graph_info *graph)
{
    json_t *list = json_array();
    for (const tosa_operator *op = graph->operators; op < graph->operators + graph->n_operators;
         op++)
        json_array_append_new(list, need(json_pack("{s:s, s:o, s:s*}", "name", op->name, "outputs",
                                                   tensors_to_json(op->n_outputs, op->outputs),
                                                   "location", op->location)));
    return list;
}

static json_t *plan_to_json(const struct model *model, const tosa_plan_info *plan)
{
    return json_pack("{s:s, s:o, s:I, s:I, s:I, s:o}", "isa", plan->isa, "inputs",
                     tensors_to_json(plan->signature.n_inputs, plan->signature.inputs), "macs",
                     (json_int_t)plan->macs, "size", (json_int_t)plan->size, "arena_size",
                     (json_int_t)plan->arena_size, "steps", steps_to_json(model, plan, NULL));
}

static json_t *graph_to_json(const struct model *model, const tosa_plan *plan)
{
    const tosa_graph_info *graph = model->info;
    const tosa_signature *signature = &graph->signature;
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:o, s:o, s:s, s:I, s:I, s:o, s:o, s:o?}", "format",
                     graph->format, "tosa_version", graph->version, "inputs",
                     tensors_to_json(signature->n_inputs, signature->inputs), "outputs",
                     tensors_to_json(signature->n_outputs, signature->outputs), "card",
                     card_to_json(model), "profiles", words_to_json(graph->profiles), "extensions",
                     words_to_json(graph->extensions), "level", graph->level, "model_size",
                     (json_int_t)tosa_model_size(model->loaded), "state_size",
                     (json_int_t)graph->state_size, "operator_counts", count_operators(graph),
                     "operators", operators_to_json(graph), "plan",
                     plan ? plan_to_json(model, tosa_plan_describe(plan)) : NULL);
}

int inspect_main(int argc, char **argv)
{
    struct inspect inspect = {0};
    struct model *model = &inspect.model;
    parse_command(&command, argc, argv, &inspect);
    model_load(model);
    tosa_plan *plan = compile(model);
    if (inspect.json)
        print_exact_json(graph_to_json(model, plan));
    else
        print_graph(&inspect);
    if (plan && !inspect.json)
        print_plan(model, tosa_plan_describe(plan));
    if (plan)
        tosa_plan_free(plan);
    model_free(model);
    return 0;
}
