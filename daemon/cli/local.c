/* The runner's backend in this process. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cli/runner.h"

/* A static graph has one plan for all. With a dynamic one, each worker keeps that of its last
 * shapes. */
struct local {
    pthread_mutex_t lock;
    tosa_plan *shared;
    struct worker {
        tosa_plan *plan;
        void *arena;
    } workers[];
};

static void local_open(struct runner *runner)
{
    model_load(&runner->model);
    runner->version = runner->model.info->version;
    runner->signature = runner->model.info->signature;
    struct local *local =
        allocate(1, sizeof *local + (size_t)runner->threads * sizeof(struct worker));
    pthread_mutex_init(&local->lock, NULL);
    runner->state = local;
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

static void release(const struct local *local, struct worker *worker)
{
    if (worker->plan && !local->shared)
        tosa_plan_free(worker->plan);
    free(worker->arena);
}

static void prepare(struct runner *runner, struct worker *worker, const tosa_inputs *inputs)
{
    struct local *local = runner->state;
    pthread_mutex_lock(&local->lock);
    if (!local->shared && !runner->model.info->dynamic)
        local->shared = model_compile(&runner->model, NULL);
    pthread_mutex_unlock(&local->lock);
    release(local, worker);
    worker->plan = local->shared ? local->shared : model_compile(&runner->model, inputs->tensors);
    worker->arena = allocate_aligned(tosa_plan_describe(worker->plan)->arena_size);
}

static bool local_run(struct runner *runner, int number, const tosa_inputs *inputs, size_t sample,
                      struct tensors *outputs, tosa_error *error)
{
    struct worker *worker = &((struct local *)runner->state)->workers[number];
    if (!worker->plan || !fits(worker->plan, inputs))
        prepare(runner, worker, inputs);
    const tosa_signature *signature = &tosa_plan_describe(worker->plan)->signature;
    *outputs = tensors_like(signature->n_outputs, signature->outputs);
    void **from = sample_buffers(inputs->count, inputs->tensors, sample);
    void **to = sample_buffers(outputs->count, outputs->items, 0);
    bool ok = tosa_run(worker->plan, (const void **)from, to,
                       &(tosa_run_options){.arena = worker->arena}, error);
    free(from);
    free(to);
    return ok;
}

static void local_close(struct runner *runner)
{
    struct local *local = runner->state;
    for (int i = 0; i < runner->threads; i++)
        release(local, &local->workers[i]);
    if (local->shared)
        tosa_plan_free(local->shared);
    free(local);
}

const struct backend local_backend = {local_open, local_run, local_close};
