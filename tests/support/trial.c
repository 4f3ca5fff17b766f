#include "support/trial.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_HELPERS = 7, DIRT = 0xa5 };

static const tosa_signature *signature_of(const struct trial *trial)
{
    return &tosa_plan_describe(trial->plan)->signature;
}

struct trial trial_new(const struct builder *b, tosa_compile_options options)
{
    struct trial trial = {.inputs = b->inputs};
    trial.plan = tosa_compile(b->graph, &options, &trial.error);
    if (!trial.plan)
        return trial;
    const tosa_signature *signature = signature_of(&trial);
    trial.arena = aligned_alloc(TOSA_ALIGNMENT, tosa_plan_describe(trial.plan)->arena_size);
    trial.outputs = calloc(signature->n_outputs, sizeof *trial.outputs);
    for (size_t i = 0; i < signature->n_outputs; i++)
        trial.outputs[i] = malloc(tosa_tensor_size(&signature->outputs[i]));
    return trial;
}

void trial_free(struct trial *trial)
{
    for (size_t i = 0; trial->plan && i < signature_of(trial)->n_outputs; i++)
        free(trial->outputs[i]);
    free(trial->outputs);
    free(trial->arena);
    tosa_plan_free(trial->plan);
}

struct workers {
    tosa_team *team;
    atomic_int arrived;
    atomic_bool done;
};

struct helper {
    struct workers *workers;
    bool counted;
    pthread_t thread;
};

static bool stay(void *context)
{
    struct helper *helper = context;
    if (!helper->counted)
        helper->workers->arrived++;
    helper->counted = true;
    return !helper->workers->done;
}

static void *help(void *context)
{
    tosa_team_help(((struct helper *)context)->workers->team, stay, context);
    return NULL;
}

void trial_run(struct trial *trial, int threads)
{
    if (!trial->plan)
        return;
    memset(trial->arena, DIRT, tosa_plan_describe(trial->plan)->arena_size);
    for (size_t i = 0; i < signature_of(trial)->n_outputs; i++)
        memset(trial->outputs[i], DIRT, tosa_tensor_size(&signature_of(trial)->outputs[i]));

    struct workers workers = {.team = threads > 1 ? tosa_team_new() : NULL};
    struct helper helpers[MAX_HELPERS];
    for (int i = 0; i < threads - 1; i++) {
        helpers[i] = (struct helper){.workers = &workers};
        if (pthread_create(&helpers[i].thread, NULL, help, &helpers[i]))
            abort();
    }
    while (workers.arrived < threads - 1)
        sched_yield();
    trial->error = (tosa_error){TOSA_OK, ""};
    tosa_run(trial->plan, trial->inputs, trial->outputs,
             &(tosa_run_options){.arena = trial->arena, .team = workers.team}, &trial->error);
    workers.done = true;
    for (int i = 0; i < threads - 1; i++)
        pthread_join(helpers[i].thread, NULL);
    tosa_team_free(workers.team);
}

static bool floats_agree(double actual, double expected, struct tolerance tolerance)
{
    if (!isfinite(expected))
        return isnan(expected) ? isnan(actual) : actual == expected;
    return fabs(actual - expected) <= tolerance.absolute + tolerance.relative * fabs(expected);
}

static bool tensors_agree(const tosa_tensor *type, const void *actual, const void *expected,
                          struct tolerance tolerance, tosa_error *why)
{
    tosa_dtype dtype = type->dtype;
    for (size_t i = 0, count = tosa_tensor_count(type); i < count; i++) {
        bool floats = dtype_is_float(dtype);
        double a = floats ? load_float(dtype, actual, i) : (double)load_int(dtype, actual, i);
        double e = floats ? load_float(dtype, expected, i) : (double)load_int(dtype, expected, i);
        if (floats ? !floats_agree(a, e, tolerance) : a != e)
            return FAIL(why, TOSA_INVALID, "element %zu of %s, %s %s, is %.15g and not %.15g", i,
                        type->name, tosa_dtype_name(dtype),
                        shape_text(type->rank, type->shape).text, a, e);
    }
    return true;
}

bool trials_agree(const struct trial *actual, const struct trial *expected,
                  struct tolerance tolerance, tosa_error *why)
{
    if (!actual->plan || !expected->plan || actual->error.status != expected->error.status)
        return FAIL(why, TOSA_INVALID, "the status is %s (%s), where the other run's is %s (%s)",
                    tosa_status_name(actual->error.status), actual->error.message,
                    tosa_status_name(expected->error.status), expected->error.message);
    const tosa_signature *signature = signature_of(expected);
    for (size_t i = 0; expected->error.status == TOSA_OK && i < signature->n_outputs; i++)
        if (!tensors_agree(&signature->outputs[i], actual->outputs[i], expected->outputs[i],
                           tolerance, why))
            return false;
    return true;
}
