#include "cli/model.h"

#include <stdlib.h>
#include <string.h>

#include "cli/files/labels.h"

enum { ISA = 0x200, PLAIN, STRICT };

static const struct argp_option options[] = {
    {"isa", ISA, "LEVEL", 0,
     "use no kernels above LEVEL: portable, avx2, avxvnni, avx512 or neon (default: the CPU's "
     "best)",
     0},
    {"plain", PLAIN, NULL, 0, "optimise nothing, and run each operator's reference kernel", 0},
    {"strict", STRICT, NULL, 0, "fail on every REQUIRE of TOSA, even where an exact result exists",
     0},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct model *model = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = model;
        return 0;
    case ISA:
        if (!tosa_isa_resolve(value))
            argp_error(state, "--isa takes portable, avx2, avxvnni, avx512 or neon, not '%s'",
                       value);
        model->options.isa = value;
        return 0;
    case PLAIN:
        model->options.plain = true;
        return 0;
    case STRICT:
        model->options.strict = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_argument(int key, char *value, struct argp_state *state)
{
    (void)value;
    struct model *model = state->input;
    switch (key) {
    case 'h':
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
        return 0;
    case ARGP_KEY_ARGS:
        model->path = state->argv[state->next];
        model->arguments = state->argv + state->next + 1;
        model->n_arguments = (size_t)(state->argc - state->next - 1);
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "GRAPH is missing");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp graph_argp = {
    .options = (const struct argp_option[]){{NULL, 'h', NULL, OPTION_HIDDEN, NULL, 0}, {0}},
    .parser = parse_argument,
};

const struct argp model_argp = {
    .options = options,
    .parser = parse_option,
    .children = (const struct argp_child[]){{.argp = &graph_argp}, {0}},
};

void parse_command(const struct argp *argp, int argc, char **argv, void *input)
{
    static char name[32];
    snprintf(name, sizeof name, "tosad %s", argv[0]);
    argv[0] = name;
    if (argp_parse(argp, argc, argv, 0, NULL, input) != 0)
        fail("cannot read the command line");
}

size_t parse_count(const struct argp_state *state, const char *option, const char *text,
                   size_t most)
{
    char *end;
    long long count = strtoll(text, &end, 10);
    if (*end || count < 1 || (size_t)count > most)
        argp_error(state, "%s takes a whole number from 1 to %zu, not '%s'", option, most, text);
    return (size_t)count;
}

void model_load(struct model *model)
{
    tosa_error error;
    model->file = contents_read(model->path);
    tosa_model_options loading = {.mapped = model->file.mapped};
    model->loaded = tosa_model_load(model->file.bytes, model->file.size, &loading, NULL, &error);
    if (!model->loaded)
        fail_graph(model->path, &error);
    model->info = tosa_model_describe(model->loaded);
    if (!model->card)
        model_load_card(model, model->info, "");
}

tosa_plan *model_compile(const struct model *model, const tosa_tensor inputs[])
{
    tosa_compile_options fixed = model->options;
    fixed.inputs = model->info->dynamic ? inputs : NULL;
    tosa_error error;
    tosa_plan *plan = tosa_model_compile(model->loaded, &fixed, NULL, &error);
    if (!plan)
        fail_with(model->path, &error);
    return plan;
}

void model_free(struct model *model)
{
    if (model->card)
        tosa_card_free(model->card);
    if (model->loaded)
        tosa_model_free(model->loaded);
    contents_free(&model->file);
}

char *card_beside(const char *graph)
{
    const char *name = basename(graph), *dot = strrchr(name, '.');
    size_t stem = dot && dot > name ? (size_t)(dot - graph) : strlen(graph);
    char *path = text_format("%.*s.card.json", (int)stem, graph);
    if (is_file(graph) && is_file(path))
        return path;
    free(path);
    return NULL;
}

static void overlay(struct model *model, const char *source, const char *json)
{
    tosa_error error;
    tosa_card *card = tosa_card_overlay(model->card, json, strlen(json), &error);
    if (!card)
        fail_with(source, &error);
    tosa_card_free(model->card);
    model->card = card;
}

void model_load_card(struct model *model, const tosa_graph_info *graph, const char *json)
{
    tosa_error error;
    model->card = tosa_card_new(graph, json, strlen(json), &error);
    if (!model->card)
        fail_with(model->path, &error);
    char *path = model->bare ? NULL : card_beside(model->path);
    if (!path)
        return;
    char *text = text_read(path, NULL);
    overlay(model, path, text);
    free(text);
    free(path);
}

void model_amend_card(struct model *model, const char *source, json_t *json)
{
    char *text = need(json_dumps(need(json), JSON_COMPACT));
    overlay(model, source, text);
    free(text);
    json_decref(json);
}

void model_add_labels(struct model *model, const tosa_tensor *output, const char *path)
{
    const tosa_graph_info *graph = model->info;
    int64_t classes = count_classes(output);
    if (tosa_card_find_output(model->card, output->name)->holds_classes)
        classes =
            graph ? (int64_t)graph->output_annotations[output - graph->signature.outputs].n_classes
                  : 0;
    struct labels labels = labels_read(path, classes > 0 ? (size_t)classes : 0);
    json_t *list = need(json_array());
    for (size_t i = 0; i < labels.names.count; i++)
        json_array_append_new(list, json_string(labels.names.items[i]));
    model_amend_card(model, path,
                     json_pack("{s:{s:{s:o}}}", "outputs", output->name, "labels", list));
    labels_free(&labels);
}

static bool is_state(const tosa_card_info *card, const char *output)
{
    for (size_t i = 0; i < card->signature.n_inputs; i++)
        if (card->state[i] >= 0 && !strcmp(card->signature.outputs[card->state[i]].name, output))
            return true;
    return false;
}

const tosa_tensor *find_scores(const tosa_card *card, size_t count, const tosa_tensor outputs[])
{
    const tosa_tensor *scores = NULL;
    for (size_t i = 0; !scores && i < count; i++) {
        const tosa_card_output *about = tosa_card_find_output(card, outputs[i].name);
        if (about->n_labels || (about->holds_classes && outputs[i].dtype == TOSA_FP32))
            scores = &outputs[i];
    }
    for (size_t i = 0; !scores && i < count; i++)
        if (!is_state(tosa_card_describe(card), outputs[i].name))
            scores = &outputs[i];
    return scores || !count ? scores : outputs;
}
