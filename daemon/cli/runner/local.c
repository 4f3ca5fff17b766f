/* The runner's backend in this process. */
#include <stdlib.h>
#include <string.h>

#include "cli/runner/parallel.h"
#include "cli/runner/runner.h"

struct worker {
    tosa_plan *plan; /* for the shapes that it ran last */
    void *memory;    /* its arena, or just its scratch if it only helps */
    size_t size;
};

static void local_open(struct runner *runner)
{
    model_load(&runner->model);
    runner->version = runner->model.info->version;
    runner->signature = runner->model.info->signature;
    runner->state = allocate((size_t)runner->threads, sizeof(struct worker));
    if (runner->in_session && runner->model.info->state_size)
        runner->variables = allocate(runner->model.info->state_size, 1);
}

static bool fits(const tosa_plan *plan, const tosa_inputs *inputs)
{
    const tosa_tensor *planned = tosa_plan_describe(plan)->signature.inputs;
    for (size_t i = 0; i < inputs->count; i++)
        if (memcmp(planned[i].shape, inputs->tensors[i].shape,
                   (size_t)planned[i].rank * sizeof(int64_t)) != 0)
            return false;
    return true;
}

static const tosa_plan *find_plan(const struct runner *runner, struct worker *worker,
                                  const tosa_inputs *inputs, int threads)
{
    if (worker->plan && fits(worker->plan, inputs))
        return worker->plan;
    if (worker->plan)
        tosa_plan_free(worker->plan);
    struct model model = runner->model;
    model.options.threads = threads;
    return worker->plan = model_compile(&model, inputs->tensors);
}

static void *reserve(struct worker *worker, size_t size)
{
    if (!worker->memory || worker->size < size) {
        free(worker->memory);
        worker->memory = allocate_aligned(worker->size = size);
    }
    return worker->memory;
}

struct local_run {
    const tosa_plan_info *plan;
    tosa_batch *batch;
    struct worker *workers;
    size_t runners; /* the first workers, which take samples; the rest only help */
    struct progress progress;
};

struct visit {
    struct progress *progress;
    int worker;
};

static bool count_sample(void *context)
{
    const struct visit *visit = context;
    progress_step(visit->progress, visit->worker);
    return true;
}

static void work(void *context, int worker)
{
    struct local_run *run = context;
    bool runs = (size_t)worker < run->runners;
    void *memory =
        reserve(&run->workers[worker], runs ? run->plan->arena_size : run->plan->scratch_size);
    if (runs)
        tosa_batch_run(run->batch, memory, count_sample, &(struct visit){&run->progress, worker});
    tosa_batch_help(run->batch, memory, NULL, NULL);
}

static struct tensors local_run(struct runner *runner, int worker, const tosa_inputs *inputs,
                                const char *place)
{
    bool spread = worker == ALL_WORKERS;
    int threads = spread ? runner->threads : 1;
    struct local_run run = {
        .workers = (struct worker *)runner->state + (spread ? 0 : worker),
        .runners = runner->variables ? 1 : inputs->samples,
        .progress = progress_start(inputs->samples, spread ? "samples" : NULL),
    };
    bool has_helpers = run.runners < (size_t)threads;
    const tosa_plan *plan = find_plan(runner, run.workers, inputs, has_helpers ? threads : 1);
    run.plan = tosa_plan_describe(plan);
    struct tensors outputs =
        stack_new(inputs, run.plan->signature.n_outputs, run.plan->signature.outputs);
    void **from = tensor_buffers(inputs->count, inputs->tensors);
    void **to = tensor_buffers(outputs.count, outputs.items);
    tosa_error error;
    run.batch = tosa_batch_new(plan, inputs->samples, (const void **)from, to,
                               &(tosa_batch_options){.state = runner->variables}, &error);
    free(from);
    free(to);
    if (!run.batch)
        fail_with(place, &error);
    parallel_run(has_helpers && !run.plan->shareable ? (int)run.runners : threads, work, &run);
    progress_end(&run.progress);
    if (!tosa_batch_finish(run.batch, &error))
        fail_with(place, &error);
    return outputs;
}

static void local_close(struct runner *runner)
{
    struct worker *workers = runner->state;
    for (int i = 0; i < runner->threads; i++) {
        if (workers[i].plan)
            tosa_plan_free(workers[i].plan);
        free(workers[i].memory);
    }
    free(workers);
    free(runner->variables);
}

const struct backend local_backend = {local_open, local_run, local_close};
