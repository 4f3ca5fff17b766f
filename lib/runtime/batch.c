/* The one runner of samples. Threads take them in order, and those with none help the others. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "compile/plan.h"
#include "runtime/team.h"

struct buffer {
    char *data;
    size_t sample_size;
};

struct tosa_batch {
    const tosa_plan *plan;
    size_t samples;
    tosa_batch_options options;
    tosa_team *team; /* NULL unless the plan is shareable */
    atomic_size_t started, ended;
    atomic_bool state_in_use, failed;

    atomic_bool locked; /* guards the next two, and the times */
    size_t failed_sample;
    tosa_error error;

    struct buffer buffers[]; /* the inputs, then the outputs */
};

tosa_batch *tosa_batch_new(const tosa_plan *plan, size_t samples, const void *const inputs[],
                           void *const outputs[], const tosa_batch_options *options,
                           tosa_error *error)
{
    const tosa_signature *signature = &plan->info.signature;
    size_t n_buffers = signature->n_inputs + signature->n_outputs;
    tosa_batch *batch = calloc(1, sizeof *batch + n_buffers * sizeof *batch->buffers);
    if (!batch || (plan->info.shareable && !(batch->team = tosa_team_new()))) {
        free(batch);
        (void)FAIL_NO_MEMORY(error);
        return NULL;
    }
    batch->plan = plan;
    batch->samples = samples;
    if (options)
        batch->options = *options;
    struct buffer *buffer = batch->buffers;
    for (size_t i = 0; i < signature->n_inputs; i++)
        *buffer++ = (struct buffer){(char *)inputs[i], tosa_tensor_size(&signature->inputs[i])};
    for (size_t i = 0; i < signature->n_outputs; i++)
        *buffer++ = (struct buffer){outputs[i], tosa_tensor_size(&signature->outputs[i])};
    return batch;
}

static void lock(tosa_batch *batch)
{
    for (unsigned spins = 0; atomic_exchange(&batch->locked, true);)
        wait_a_little(&spins);
}

static void unlock(tosa_batch *batch)
{
    atomic_store(&batch->locked, false);
}

/* Samples start in order and a failure cuts none short, so the first that is wrong is found. */
static void fail_sample(tosa_batch *batch, size_t sample, const tosa_error *cause)
{
    lock(batch);
    if (!atomic_exchange(&batch->failed, true) || sample < batch->failed_sample) {
        batch->failed_sample = sample;
        batch->error = *cause;
    }
    unlock(batch);
}

static void add_times(tosa_batch *batch, const double step_ms[])
{
    lock(batch);
    for (size_t i = 0; i < batch->plan->info.n_steps; i++)
        batch->options.step_ms[i] += step_ms[i];
    unlock(batch);
}

static void run_sample(tosa_batch *batch, size_t sample, char *arena)
{
    const tosa_plan *plan = batch->plan;
    size_t n_inputs = plan->info.signature.n_inputs;
    size_t n_buffers = n_inputs + plan->info.signature.n_outputs;
    double *step_ms = (double *)(arena + plan->batch_area);
    void **buffers = (void **)(step_ms + plan->info.n_steps);
    for (size_t i = 0; i < n_buffers; i++) {
        const struct buffer *all = &batch->buffers[i];
        buffers[i] = all->sample_size ? all->data + sample * all->sample_size : all->data;
    }
    const tosa_batch_options *given = &batch->options;
    tosa_run_options options = {arena,          given->state,
                                batch->team,    given->cancelled,
                                given->context, given->step_ms ? step_ms : NULL};
    tosa_error error;
    if (!tosa_run(plan, (const void **)buffers, buffers + n_inputs, &options, &error))
        fail_sample(batch, sample, &error);
    else if (given->step_ms)
        add_times(batch, step_ms);
    atomic_fetch_add(&batch->ended, 1);
}

static bool has_samples_left(const tosa_batch *batch)
{
    return !atomic_load(&batch->failed) && atomic_load(&batch->started) < batch->samples;
}

/* A run polls by its own cost, so that many small ones would never. */
static bool is_cancelled(tosa_batch *batch, double *unpolled)
{
    enum { LEAST_COST = 1000 };
    const tosa_batch_options *options = &batch->options;
    *unpolled += batch->plan->info.cost_us * 1000 + LEAST_COST;
    if (*unpolled < POLL_COST || !options->cancelled)
        return false;
    *unpolled = 0;
    if (!options->cancelled(options->context))
        return false;
    fail_sample(batch, SIZE_MAX, &(tosa_error){TOSA_CANCELLED, "the run was cancelled"});
    return true;
}

bool tosa_batch_run(tosa_batch *batch, void *arena, bool (*stay)(void *context), void *context)
{
    bool takes_turns = batch->options.state && batch->plan->state_size;
    if (takes_turns && atomic_exchange(&batch->state_in_use, true))
        return false;
    for (double unpolled = 0; has_samples_left(batch);) {
        size_t sample = atomic_fetch_add(&batch->started, 1);
        if (sample < batch->samples)
            run_sample(batch, sample, arena);
        if (has_samples_left(batch) && (is_cancelled(batch, &unpolled) || (stay && !stay(context))))
            break;
    }
    if (takes_turns)
        atomic_store(&batch->state_in_use, false);
    return has_samples_left(batch);
}

struct helper {
    const tosa_batch *batch;
    bool (*stay)(void *context);
    void *context;
};

static bool is_wanted(void *context)
{
    const struct helper *helper = context;
    const tosa_batch *batch = helper->batch;
    return !atomic_load(&batch->failed) && atomic_load(&batch->ended) < batch->samples &&
           (!helper->stay || helper->stay(helper->context));
}

void tosa_batch_help(tosa_batch *batch, void *scratch, bool (*stay)(void *context), void *context)
{
    if (batch->team)
        team_help_with(batch->team, scratch, is_wanted, &(struct helper){batch, stay, context});
}

bool tosa_batch_finish(tosa_batch *batch, tosa_error *error)
{
    const tosa_error *cause = &batch->error;
    bool done = !batch->failed && batch->ended == batch->samples;
    if (!done && (!batch->failed || cause->status == TOSA_CANCELLED))
        error_set(error, TOSA_CANCELLED, "the run was cancelled");
    else if (!done && batch->samples > 1)
        error_set(error, cause->status, "sample %zu: %s", batch->failed_sample, cause->message);
    else if (!done && error)
        *error = *cause;
    tosa_team_free(batch->team);
    free(batch);
    return done;
}
