/* Executes a plan. */
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/arith.h"
#include "compile/plan.h"
#include "graph/op.h"
#include "runtime/grain.h"
#include "runtime/state.h"
#include "runtime/team.h"

enum {
    CHUNK_COST = 15000, /* of the pieces that threads share, unless that gives too many */
    CHUNKS_PER_THREAD = 4,
};

struct run {
    const tosa_plan *plan;
    const tosa_run_options *options;
    struct state state;
    double grain;
    double unpolled;       /* cost since the last poll */
    atomic_bool cancelled; /* helpers read it */
    tosa_error *error;
};

/* One execution of a program. */
struct frame {
    char *arena;
    const void *const *inputs;
    void *const *outputs;
};

/* One execution of a step. */
struct call {
    struct run *run;
    const struct step *step;
    kernel_fn *kernel;
    struct work work;
    size_t chunks;
};

static bool run_program(struct run *run, const struct program *program, const struct frame *frame,
                        double step_ms[]);

/* On the thread that runs. */
static bool poll(void *context)
{
    struct run *run = context;
    const tosa_run_options *options = run->options;
    run->unpolled = 0;
    if (!run->cancelled && options->cancelled && options->cancelled(options->context))
        run->cancelled = true;
    return run->cancelled;
}

static bool may_go_on(struct run *run, double cost)
{
    run->unpolled += cost;
    return run->unpolled < POLL_COST || !poll(run);
}

static size_t first_unit(const struct call *call, size_t chunk)
{
    size_t units = call->step->units, extra = units % call->chunks;
    return units / call->chunks * chunk + (chunk < extra ? chunk : extra);
}

static bool run_chunk(void *context, size_t chunk, size_t after, void *helper_scratch)
{
    const struct call *call = context;
    const struct step *step = call->step;
    if (!helper_scratch && !may_go_on(call->run, step->cost / (double)call->chunks))
        return false;
    struct work work = call->work;
    work.begin = first_unit(call, chunk);
    work.end = first_unit(call, chunk + 1);
    work.last_end = first_unit(call, after);
    if (helper_scratch) {
        work.scratch = helper_scratch;
        work.cancelled = tosa_flag_is_set;
        work.context = &call->run->cancelled;
    }
    return call->kernel(step->params, &work);
}

static void poll_while_waiting(void *context)
{
    poll(((struct call *)context)->run);
}

static size_t count_chunks(const struct step *step, int threads)
{
    double each = step->cost / threads / CHUNK_COST;
    double chunks = threads == 1 ? 1 : threads * floor(fmin(fmax(each, 1), CHUNKS_PER_THREAD));
    chunks = fmin(fmax(chunks, step->cost / (10 * POLL_COST)), UINT32_MAX);
    return (double)step->units < chunks ? step->units : (size_t)chunks;
}

static bool run_kernel(struct call *call)
{
    struct run *run = call->run;
    const struct step *step = call->step;
    if (!step_is_shared(step, USUAL_GRAIN) && !step_is_shared(step, run->grain))
        return may_go_on(run, step->cost) && call->kernel(step->params, &call->work);

    tosa_team *team = run->options->team;
    int threads =
        team && step_is_shared(step, run->grain) ? team_lead(team, run->plan->threads) : 1;
    call->chunks = count_chunks(step, threads);
    if (threads > 1) {
        call->work.error = NULL;
        struct job job = {run_chunk, poll_while_waiting, call, run->plan->info.scratch_size};
        if (team_share(team, &job, call->chunks))
            return true;
        if (run->cancelled)
            return false;
        /* A step that failed runs again in order, so that the error names its first element. */
        call->work.error = run->error;
    }
    for (size_t chunk = 0; chunk < call->chunks; chunk++)
        if (!run_chunk(call, chunk, chunk, NULL))
            return false;
    return true;
}

static void copy_value(const struct value *type, void *to, const void *from)
{
    if (value_size(type))
        memcpy(to, from, value_size(type));
}

static bool run_loop(struct run *run, const struct control *control, const struct work *work)
{
    const struct node *node = control->node;
    const void *const *current = (const void *const *)work->out, *const *source = work->in;
    void *const *next = work->out + node->n_out;
    uint8_t again = 0;
    struct frame condition = {work->scratch, current, (void *[]){&again}};
    struct frame body = {work->scratch, current, next};
    for (;; source = (const void *const *)next) {
        for (size_t i = 0; i < node->n_out; i++)
            copy_value(node->out[i], work->out[i], source[i]);
        if (!run_program(run, control->programs[0], &condition, NULL))
            return false;
        if (!again)
            return true;
        if (!may_go_on(run, CHUNK_COST) || !run_program(run, control->programs[1], &body, NULL))
            return false;
    }
}

static bool run_control(struct run *run, const struct control *control, const struct work *work)
{
    if (!may_go_on(run, control->variable ? CHUNK_COST + (double)control->variable->size / 8
                                          : CHUNK_COST))
        return false;
    if (control->action == LOOP)
        return run_loop(run, control, work);
    if (control->action != BRANCH)
        return state_access(&run->state, control, work);
    struct frame branch = {work->scratch, work->in + 1, work->out};
    return run_program(run, control->programs[!*(const uint8_t *)work->in[0]], &branch, NULL);
}

/* A kernel, so each tile is a run of its own on one thread. */
static bool run_tiles(const void *params, const struct work *work)
{
    const struct control *control = params;
    const struct tiling *tiling = control->tiling;
    tosa_run_options options = {.cancelled = work->cancelled, .context = work->context};
    struct run run = {.options = &options, .grain = INFINITY, .error = work->error};
    for (size_t tile = work->begin; tile < work->end; tile++) {
        const void *inputs[MAX_TILE_INPUTS];
        for (size_t i = 0; i < tiling->n_inputs; i++)
            inputs[i] =
                (const char *)work->in[i] +
                stride_offset(tiling->inputs[i].rank, tiling->inputs[i].axes, tile * tiling->rows);
        void *output = (char *)work->out[0] + tile * tiling->result_size;
        if (!run_program(&run, control->programs[0],
                         &(struct frame){work->scratch, inputs, &output}, NULL)) {
            if (!run.cancelled)
                error_append(work->error, " (in the rows from %zu on)", tile * tiling->rows);
            return false;
        }
    }
    return true;
}

static void *locate(const struct run *run, const struct frame *frame, struct place place)
{
    switch (place.kind) {
    case IN_ARENA:
        return frame->arena + place.offset;
    case IN_PLAN:
        return (void *)place.data;
    case IN_INPUT:
        return (void *)frame->inputs[place.index];
    case IN_STATE:
        return (void *)state_value(&run->state, place.variable);
    default:
        return frame->outputs[place.index];
    }
}

static bool run_step(struct run *run, const struct program *program, const struct step *step,
                     const struct frame *frame)
{
    void **operands = (void **)frame->arena;
    for (size_t i = 0; i < step->n_in + step->n_out; i++)
        operands[i] = locate(run, frame, step->operands[i]);
    struct call call = {run,
                        step,
                        step->kernel ? step->kernel : run_tiles,
                        {(const void *const *)operands, operands + step->n_in, 0, step->units,
                         frame->arena + program->scratch, run->error, poll, run}};
    const struct control *control = step->params;
    if (!step->kernel && control->action != RUN_TILES)
        return run_control(run, control, &call.work);
    return run_kernel(&call);
}

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static bool run_program(struct run *run, const struct program *program, const struct frame *frame,
                        double step_ms[])
{
    for (size_t i = 0; i < program->n_steps; i++) {
        double start = step_ms ? now_ms() : 0;
        if (!run_step(run, program, &program->steps[i], frame))
            return false;
        if (step_ms)
            step_ms[i] = now_ms() - start;
    }
    return true;
}

static bool run_main(struct run *run, const struct frame *frame)
{
    const tosa_plan *plan = run->plan;
    bool timed = false;
    if (run->options->team)
        run->grain = plan->trials ? grain_choose(plan->trials, &timed) : USUAL_GRAIN;
    double start = timed ? now_ms() : 0;
    bool done = run_program(run, plan->main, frame, run->options->step_ms);
    if (timed)
        grain_record(plan->trials, done ? now_ms() - start : INFINITY);
    return done;
}

bool tosa_run(const tosa_plan *plan, const void *const inputs[], void *const outputs[],
              const tosa_run_options *options, tosa_error *error)
{
    static const tosa_run_options defaults;
    options = options ? options : &defaults;
    void *own = options->arena ? NULL : aligned_alloc(TOSA_ALIGNMENT, plan->info.arena_size);
    struct frame frame = {own ? own : options->arena, inputs, outputs};
    if (!frame.arena)
        return FAIL_NO_MEMORY(error);

    struct state state = state_open(plan, options->state, frame.arena + plan->main->arena_size);
    struct run run = {plan, options, state, INFINITY, .error = error};
    bool done = run_main(&run, &frame);
    if (!done)
        state_roll_back(&state);
    free(own);
    return done || (run.cancelled && FAIL(error, TOSA_CANCELLED, "the run was cancelled"));
}

void tosa_run_undo(const tosa_plan *plan, void *state, void *arena)
{
    state_roll_back(&(struct state){plan, state, (char *)arena + plan->main->arena_size});
}
