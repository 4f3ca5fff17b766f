/* The work of a run. */
#include <stdlib.h>
#include <sys/param.h>

#include "service/run.h"

enum { SLICE_NS = 2 * 1000 * 1000 }; /* of a batch, after which it lets other requests go first */

static bool cancelled(void *context)
{
    struct run *run = context;
    return atomic_load_explicit(&run->job.aborted, memory_order_relaxed);
}

bool run_decode(struct run *run)
{
    struct service_job *job = &run->job;
    const struct service_model *model = job->model->description;
    uint64_t start = uv_hrtime();
    size_t memory = job->service->config.memory;
    tosa_input_options options = {.batch = run->request.batch,
                                  .memory_limit = memory - MIN(run->request.body_size, memory / 2)};
    tosa_error cause;
    run->inputs = tosa_inputs_new(&model->signature, &options, &cause);
    struct service_reading reading = {model, run->inputs, &(tosa_guard){cancelled, NULL, run},
                                      100000000};
    if (run->inputs && !(run->request.read_inputs
                             ? run->request.read_inputs(job->context, &reading, &job->error)
                             : run->request.decode(job->context, model, run->inputs, &job->error)))
        job->failed = true;
    else if (!run->inputs || !tosa_inputs_finish(run->inputs, &cause))
        job->failed = !service_fail_tosa(&job->error, &cause);
    if (job->failed && job->error.status == SERVICE_TOO_LARGE) {
        struct service_error plain = job->error;
        service_fail(&job->error, plain.status, plain.code, "%s (--memory)", plain.message);
    }
    run->queue_ns = start - run->start_ns;
    run->decode_ns = uv_hrtime() - start;
    return !job->failed;
}

static void encode(struct run *run)
{
    struct service_job *job = &run->job;
    const tosa_plan_info *info = job->plan->info;
    uint64_t start = uv_hrtime();
    for (size_t i = 0; i < info->signature.n_outputs; i++) {
        void *data = run->outputs[i].data;
        run->outputs[i] = tosa_inputs_stack(run->inputs, &run->outputs[i]);
        run->outputs[i].data = data;
    }
    struct service_result result = {
        .model = job->model->description,
        .guard = &(tosa_guard){cancelled, NULL, run},
        .samples = run->samples,
        .n_outputs = info->signature.n_outputs,
        .outputs = run->outputs,
        .n_steps = run->request.profile ? info->n_steps : 0,
        .steps = info->steps,
        .step_ms = run->step_ms,
    };
    job->failed = !run->request.encode(job->context, &result, &job->error);
    run->encoded = true;
    run->encode_ns = uv_hrtime() - start;
}

/* Samples start in order and none is cut short, so the first one that is wrong gets reported. */
static void fail_sample(struct run *run, size_t sample, const tosa_error *cause)
{
    struct service_error error;
    service_fail_tosa(&error, cause);
    atomic_store(&run->next_sample, run->samples);
    uv_mutex_lock(&run->lock);
    if (!run->job.failed || sample < run->failed_sample) {
        if (run->samples > 1)
            service_fail(&run->job.error, error.status, error.code, "sample %zu: %s", sample,
                         error.message);
        else
            run->job.error = error;
        run->job.failed = true;
        run->failed_sample = sample;
    }
    uv_mutex_unlock(&run->lock);
}

/* Returns the time at its end. `buffers` has room for a pointer to each input and output. */
static uint64_t compute_sample(struct run *run, size_t sample, void *buffers[],
                               const tosa_run_options *options, uint64_t start)
{
    const struct plan *plan = run->job.plan;
    size_t n_inputs = run->inputs->count, n_steps = options->step_ms ? plan->info->n_steps : 0;
    for (size_t i = 0; i < n_inputs; i++)
        buffers[i] = tosa_tensor_sample(&run->inputs->tensors[i], sample);
    for (size_t i = 0; i < plan->info->signature.n_outputs; i++)
        buffers[n_inputs + i] = tosa_tensor_sample(&run->outputs[i], sample);
    tosa_error cause;
    bool ok = tosa_run(plan->compiled, (const void **)buffers, buffers + n_inputs, options, &cause);
    uint64_t end = uv_hrtime();
    if (!ok)
        fail_sample(run, sample, &cause);
    uv_mutex_lock(&run->lock);
    run->compute_ns += end - start;
    for (size_t i = 0; ok && i < n_steps; i++)
        run->step_ms[i] += options->step_ms[i];
    uv_mutex_unlock(&run->lock);
    return end;
}

/* Computes samples for a slice of time. Returns whether there are more. */
static bool compute(struct run *run, struct arena *arena, tosa_team *team)
{
    const tosa_plan_info *info = run->job.plan->info;
    size_t n_steps = run->request.profile ? info->n_steps : 0;
    size_t n_buffers = info->signature.n_inputs + info->signature.n_outputs;
    double *scratch = malloc(n_steps * sizeof(double) + (n_buffers + 1) * sizeof(void *));
    if (!scratch) {
        fail_sample(run, 0, &(tosa_error){TOSA_NO_MEMORY, "the server is out of memory"});
        return false;
    }
    tosa_run_options options = {arena->data, run->state, team,
                                cancelled,   run,        n_steps ? scratch : NULL};
    uint64_t start = uv_hrtime(), now = start;
    size_t sample;
    while (now - start < SLICE_NS && !cancelled(run) &&
           (sample = atomic_fetch_add(&run->next_sample, 1)) < run->samples)
        now = compute_sample(run, sample, (void **)(scratch + n_steps), &options, now);
    free(scratch);
    return !cancelled(run) && atomic_load(&run->next_sample) < run->samples;
}

bool run_proceed(struct run *run, struct arena *arena, struct task *task)
{
    if (!run->inputs && (!run_decode(run) || run->inputs->samples != run->samples || !run->outputs))
        return false;
    if (compute(run, arena, task->team))
        return true;
    task_dismiss_helpers(task);
    if (atomic_fetch_sub(&run->working, 1) == 1 && !run->job.failed && !cancelled(run))
        encode(run);
    return false;
}
