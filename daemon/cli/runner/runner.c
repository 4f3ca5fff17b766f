#include "cli/runner/runner.h"

#include <stdlib.h>

#include "util/machine.h"

enum { THREADS = 0x300, URL };

static const struct argp_option options[] = {
    {"threads", THREADS, "N", 0, "work on N threads (default: one for each CPU)", 0},
    {"url", URL, "URL", 0,
     "run on the daemon at URL or unix:PATH. A GRAPH file is uploaded if the daemon lacks it; any "
     "other GRAPH is a model's name or id there",
     0},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct runner *runner = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &runner->model;
        state->child_inputs[1] = &runner->daemon;
        runner->threads = (int)machine_allowance().cpus;
        return 0;
    case THREADS:
        runner->threads = (int)parse_count(state, "--threads", value, MAX_THREADS);
        return 0;
    case URL:
        runner->daemon.url = value;
        return 0;
    case ARGP_KEY_END:
        if (runner->daemon.url && (runner->model.options.isa || runner->model.options.plain))
            argp_error(state, "with --url the daemon picks the kernels, not --isa or --plain");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp runner_argp = {
    .options = options,
    .parser = parse_option,
    .children = (const struct argp_child[]){{.argp = &model_argp}, {.argp = &client_argp}, {0}},
};

void runner_open(struct runner *runner)
{
    runner->backend = runner->daemon.url ? &remote_backend : &local_backend;
    runner->backend->open(runner);
}

void runner_close(struct runner *runner)
{
    runner->backend->close(runner);
    model_free(&runner->model);
}

struct tensors runner_run(struct runner *runner, int worker, const tosa_inputs *inputs,
                          const char *place)
{
    return runner->backend->run(runner, worker, inputs, place);
}

struct tensors stack_new(const tosa_inputs *inputs, size_t count, const tosa_tensor outputs[])
{
    tosa_tensor *shapes = allocate(count, sizeof *shapes);
    for (size_t i = 0; i < count; i++)
        shapes[i] = tosa_inputs_stack(inputs, &outputs[i]);
    struct tensors stacked = tensors_like(count, shapes);
    free(shapes);
    return stacked;
}
