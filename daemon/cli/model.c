#include "cli/model.h"

#include <stdlib.h>
#include <string.h>

enum { ISA = 0x200, PLAIN, STRICT };

static const struct argp_option options[] = {
    {"isa", ISA, "LEVEL", 0,
     "use no kernels above LEVEL: portable, avx2, avx512 or neon (default: the CPU's best)", 0},
    {"plain", PLAIN, NULL, 0, "optimise nothing, and run each operator's reference kernel", 0},
    {"strict", STRICT, NULL, 0, "fail on every REQUIRE of TOSA, even where an exact result exists",
     0},
    {NULL, 'h', NULL, OPTION_HIDDEN, NULL, 0},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct model *model = state->input;
    switch (key) {
    case ISA:
        if (!tosa_isa_resolve(value))
            argp_error(state, "--isa takes portable, avx2, avx512 or neon, not '%s'", value);
        model->options.isa = value;
        return 0;
    case PLAIN:
        model->options.plain = true;
        return 0;
    case STRICT:
        model->options.strict = true;
        return 0;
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

const struct argp model_argp = {.options = options, .parser = parse_option};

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
    model->graph = tosa_graph_load(model->file.bytes, model->file.size, &error);
    if (!model->graph) {
        error.status = error.status == TOSA_MALFORMED ? TOSA_INVALID : error.status;
        fail_with(model->path, &error);
    }
    model->info = tosa_graph_describe(model->graph);
}

tosa_plan *model_compile(const struct model *model, const tosa_tensor inputs[])
{
    tosa_compile_options fixed = model->options;
    fixed.inputs = model->info->dynamic ? inputs : NULL;
    tosa_error error;
    tosa_plan *plan = tosa_compile(model->graph, &fixed, &error);
    if (!plan)
        fail_with(model->path, &error);
    return plan;
}

void model_free(struct model *model)
{
    if (model->graph)
        tosa_graph_free(model->graph);
    contents_free(&model->file);
}
