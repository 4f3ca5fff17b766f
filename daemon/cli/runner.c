#include "cli/runner.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cli/parallel.h"
#include "service/machine.h"

enum { THREADS = 0x300, URL, TOKEN_FILE, CA_FILE };

static const struct argp_option options[] = {
    {"threads", THREADS, "N", 0, "run N samples at a time (default: one for each CPU)", 0},
    {"url", URL, "URL", 0,
     "run on the daemon at URL or unix:PATH. A GRAPH file is uploaded if the daemon lacks it; any "
     "other GRAPH is a model's name or id there",
     0},
    {"token-file", TOKEN_FILE, "FILE", 0, "send the bearer token in FILE (default: $TOSAD_TOKEN)",
     0},
    {"ca-file", CA_FILE, "FILE", 0, "trust the certificates in FILE for an https URL", 0},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct runner *runner = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &runner->model;
        runner->threads = (int)machine_allowance().cpus;
        return 0;
    case THREADS:
        runner->threads = (int)parse_count(state, "--threads", value, MAX_THREADS);
        return 0;
    case URL:
        runner->daemon.url = value;
        return 0;
    case TOKEN_FILE:
        runner->daemon.token_file = value;
        return 0;
    case CA_FILE:
        runner->daemon.ca_file = value;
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
    .children = (const struct argp_child[]){{.argp = &model_argp}, {0}},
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

struct batch {
    struct runner *runner;
    int first_worker;
    const tosa_inputs *inputs;
    const char *place;
    pthread_mutex_t lock;
    struct tensors stacked; /* made by the first sample to finish */
};

static void make_stack(struct batch *batch, const struct tensors *outputs)
{
    tosa_tensor *shapes = allocate(outputs->count, sizeof *shapes);
    for (size_t i = 0; i < outputs->count; i++)
        shapes[i] = tosa_inputs_stack(batch->inputs, &outputs->items[i]);
    batch->stacked = tensors_like(outputs->count, shapes);
    free(shapes);
}

static void run_sample(void *context, int worker, size_t sample)
{
    struct batch *batch = context;
    size_t samples = batch->inputs->samples;
    struct tensors outputs;
    tosa_error error;
    if (!batch->runner->backend->run(batch->runner, batch->first_worker + worker, batch->inputs,
                                     sample, &outputs, &error))
        fail_with(samples > 1 ? text_format("%s, sample %zu", batch->place, sample) : batch->place,
                  &error);
    pthread_mutex_lock(&batch->lock);
    if (!batch->stacked.items)
        make_stack(batch, &outputs);
    pthread_mutex_unlock(&batch->lock);

    for (size_t i = 0; i < outputs.count; i++) {
        size_t size = tosa_tensor_size(&outputs.items[i]);
        if (outputs.count != batch->stacked.count ||
            size * samples != tosa_tensor_size(&batch->stacked.items[i]))
            fail("%s: the samples' outputs differ in shape", batch->place);
        memcpy((char *)batch->stacked.items[i].data + sample * size, outputs.items[i].data, size);
    }
    tensors_free(&outputs);
}

struct tensors runner_run(struct runner *runner, int worker, const tosa_inputs *inputs,
                          const char *place)
{
    bool spread = worker == ALL_WORKERS;
    struct batch batch = {runner, spread ? 0 : worker,       inputs,
                          place,  PTHREAD_MUTEX_INITIALIZER, {0}};
    parallel_for(inputs->samples, spread ? runner->threads : 1, spread ? "samples" : NULL,
                 run_sample, &batch);
    return batch.stacked;
}
