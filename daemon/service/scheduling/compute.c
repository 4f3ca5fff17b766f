/* The work of a run. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "service/scheduling/run.h"
#include "util/size.h"

enum { SLICE_NS = 2 * 1000 * 1000 }; /* of a batch, after which it lets other requests go first */

/* A failure for want of memory is only a setback. */
static bool settle(struct run_job *run, bool ok)
{
    struct service_job *job = &run->job;
    if (ok)
        job->claim.wanted = 0;
    else
        job->failed = !job->claim.wanted;
    return ok;
}

/* Reading */

/* The state that the run starts from, or NULL for the initial one. */
static const struct session *continued_session(const struct run_job *run)
{
    return run->request.session_start ? NULL : run->session;
}

static bool begin_inputs(struct run_job *run, const tosa_guard *guard, tosa_error *cause)
{
    const struct cached_card *cached = run->job.card;
    const tosa_card *card = cached->model.card;
    const struct session *session = continued_session(run);
    const struct tensor_block *fed = session ? session->fed : NULL;
    tosa_input_options options = {.batch = run->request.batch};
    if (!(run->inputs = tosa_inputs_new(&tosa_card_describe(card)->signature, &options, cause)))
        return false;
    tosa_inputs_guard(run->inputs, guard);
    return (!run->request.real || tosa_card_use_real(card, run->inputs, cause)) &&
           (!run->session || !cached->n_states ||
            tosa_card_add_state(card, run->inputs, fed ? fed->count : 0, fed ? fed->tensors : NULL,
                                cause));
}

static bool read_inputs(struct run_job *run)
{
    struct service_job *job = &run->job;
    const struct service_request *request = &run->request;
    tosa_guard guard = job_guard(job);
    tosa_error cause;
    if (!begin_inputs(run, &guard, &cause))
        return service_fail_tosa(&job->error, &cause);
    struct service_reading reading = {&job->card->model, run->inputs, &guard,
                                      job->service->config.max_pixels};
    if (!request->read_inputs(job->context, &reading, &job->error))
        return false;
    if (!tosa_inputs_finish(run->inputs, &cause))
        return service_fail_tosa(&job->error, &cause);
    run->samples = run->inputs->samples;
    job->claim.used = tosa_inputs_size(run->inputs);
    if (!run->wanted) /* or else it keeps what it waited for */
        claim_lower(&job->claim, job->claim.used);
    return true;
}

bool run_read(struct run_job *run)
{
    uint64_t start = uv_hrtime();
    bool ok = read_inputs(run);
    run->queue_ns = start - run->start_ns;
    run->decode_ns = uv_hrtime() - start;
    return settle(run, ok);
}

/* Preparing */

static size_t variables_size(const struct run_job *run)
{
    return run->session && !run->in_place ? run->job.card->model.state_size : 0;
}

static bool copy_variables(struct run_job *run)
{
    const struct session *session = continued_session(run);
    size_t size = variables_size(run);
    if (!size)
        return true;
    if (!session || !session->variables)
        return (run->variables = calloc(1, size));
    return (run->variables = malloc(size)) && memcpy(run->variables, session->variables, size);
}

static bool new_batch(struct run_job *run)
{
    struct service_job *job = &run->job;
    const tosa_plan_info *info = job->plan->info;
    size_t n_inputs = run->inputs->count, n_outputs = info->signature.n_outputs;
    void **buffers = malloc((n_inputs + n_outputs + 1) * sizeof *buffers);
    if (!buffers)
        return service_fail_no_memory(&job->error);
    for (size_t i = 0; i < n_inputs; i++)
        buffers[i] = run->inputs->tensors[i].data;
    for (size_t i = 0; i < n_outputs; i++)
        buffers[n_inputs + i] = run->outputs[i].data;
    void *state = run->in_place ? run->session->variables : run->variables;
    tosa_batch_options options = {state, job_is_aborted, job, run->step_ms};
    tosa_error cause;
    run->batch = tosa_batch_new(job->plan->compiled, run->samples, (const void **)buffers,
                                buffers + n_inputs, &options, &cause);
    free(buffers);
    return run->batch || service_fail_tosa(&job->error, &cause);
}

bool run_prepare(struct run_job *run)
{
    struct service_job *job = &run->job;
    const struct session *session = continued_session(run);
    size_t n_steps = job->plan->info->n_steps;
    run->in_place = session && session->variables && run->samples == 1;
    bool allocated =
        claim_use(&job->claim, size_add(run_output_size(run), variables_size(run))) &&
        run_allocate_outputs(run) && copy_variables(run) &&
        (!run->request.profile || (run->step_ms = calloc(n_steps + 1, sizeof *run->step_ms)));
    return settle(run, (allocated || service_fail_no_memory(&job->error)) && new_batch(run));
}

static void undo(struct run_job *run)
{
    if (run->in_place && run->all_started)
        tosa_run_undo(run->job.plan->compiled, run->session->variables, run->arena->data);
    run->in_place = false;
}

void run_reset(struct run_job *run)
{
    undo(run);
    arenas_return(&run->job.service->cache.arenas, atomic_exchange(&run->arena, NULL));
    if (run->batch)
        tosa_batch_finish(run->batch, NULL);
    tosa_inputs_free(run->inputs);
    free(run->outputs);
    free(run->own);
    free(run->fed);
    free(run->variables);
    free(run->step_ms);
    run->batch = NULL;
    run->inputs = NULL;
    run->outputs = NULL;
    run->own = run->fed = NULL;
    run->variables = run->step_ms = NULL;
    run->all_started = false;
    run->compute_ns = 0;
}

/* Computing */

struct time_slice {
    const struct scheduler *scheduler;
    uint64_t start_ns;
};

static bool none_waits(void *context)
{
    const struct time_slice *slice = context;
    return !atomic_load_explicit(&slice->scheduler->waiting, memory_order_relaxed);
}

static bool slice_lasts(void *context)
{
    const struct time_slice *slice = context;
    return none_waits(context) || uv_hrtime() - slice->start_ns < SLICE_NS;
}

static struct arena *take_arena(struct run_job *run, size_t size)
{
    struct cache *cache = &run->job.service->cache;
    return arenas_take(&cache->arenas, size, budget_headroom(&cache->budget, size));
}

/* Computes samples for a slice of time. Returns whether to come again. */
static bool compute(struct run_job *run)
{
    struct service *service = run->job.service;
    struct arena *arena = atomic_exchange(&run->arena, NULL);
    if (!arena && !(arena = take_arena(run, run->job.plan->info->arena_size))) {
        run->lacks_arena = true;
        return false;
    }
    struct time_slice slice = {&service->scheduler, uv_hrtime()};
    bool more = tosa_batch_run(run->batch, arena->data, slice_lasts, &slice);
    run->compute_ns += uv_hrtime() - slice.start_ns;
    if (!more) {
        run->all_started = true;
        if (run->working > 1) /* another piece has the last sample */
            tosa_batch_help(run->batch, arena->data, none_waits, &slice);
    }
    if (run->in_place)
        run->arena = arena;
    else
        arenas_return(&service->cache.arenas, arena);
    return more && !job_is_aborted(&run->job);
}

void run_help(struct run_job *run, bool (*stay)(void *context), void *context)
{
    struct arena *scratch = take_arena(run, run->job.plan->info->scratch_size);
    if (!scratch)
        return;
    while (!run->batch && stay(context)) /* the inputs are still being read */
        sched_yield();
    if (run->batch)
        tosa_batch_help(run->batch, scratch->data, stay, context);
    arenas_return(&run->job.service->cache.arenas, scratch);
}

static void conclude(struct run_job *run)
{
    tosa_error cause;
    bool computed = tosa_batch_finish(atomic_exchange(&run->batch, NULL), &cause) ||
                    service_fail_tosa(&run->job.error, &cause);
    uint64_t start = uv_hrtime();
    run->encoded = settle(run, computed && run_encode(run));
    run->encode_ns = uv_hrtime() - start;
}

bool run_proceed(struct run_job *run, struct task *task)
{
    if (!run->inputs && (!run_read(run) || run->samples > 1))
        return false;
    if (!run->batch && !run_prepare(run))
        return false;
    if (compute(run))
        return true;
    task_dismiss_helpers(task);
    if (--run->working || !run->all_started)
        return false;
    if (!job_is_aborted(&run->job))
        conclude(run);
    if (!run->encoded)
        undo(run);
    return false;
}
