/* The loop's part of a run: what it needs, and where it computes. */
#include "service/scheduling/run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/machine.h"
#include "util/size.h"
#include "util/text.h"

enum {
    /* A run stays on the loop only if reading and writing it are cheap too. */
    INLINE_BODY = 16 << 10,
    INLINE_TEXT_OUTPUT = 2 << 10,
    INLINE_BYTES = 64 << 10,
    INLINE_MARGIN = 20, /* by which the compiler's bound may pass --inline-us */

    SHARE_NS = 125 * 1000,       /* the least work that is worth waking another worker for */
    QUICK_NS = 20 * 1000 * 1000, /* see `quick` of a task */
};

static struct run_job *run_of(struct task *task)
{
    return (struct run_job *)CONTAINER_OF(task, struct job_task, task)->job;
}

static bool read_only(struct task *task)
{
    run_read(run_of(task));
    return false;
}

static bool proceed(struct task *task)
{
    return run_proceed(run_of(task), task);
}

static void help(struct task *task, bool (*stay)(void *context), void *context)
{
    run_help(run_of(task), stay, context);
}

/* Where it computes */

/* Of one sample. Where a plan branches or loops, no measurement tells of the next run. */
static double cost_ns(const struct cached_plan *plan)
{
    return plan->cost_ns && !plan->info->branches ? plan->cost_ns : plan->info->cost_us * 1e3;
}

static size_t count_samples(const struct run_job *run)
{
    return run->inputs ? run->samples : 1;
}

static bool reads_cheaply(const struct run_job *run)
{
    const struct service_request *request = &run->request;
    const struct cached_card *card = run->job.card;
    bool has_open_state = run->session && card->n_states && card->model.dynamic;
    return run->job.service->config.inline_us && request->body_size <= INLINE_BODY &&
           !request->pictures && !has_open_state;
}

/* The compiler's bound holds for every input, and the measurement is the more exact. */
static bool is_surely_cheap(const struct run_job *run)
{
    const struct cached_plan *plan = run->job.plan;
    const tosa_signature *signature = &plan->info->signature;
    double samples = count_samples(run), most_us = run->job.service->config.inline_us;
    double inputs = total_size(signature->n_inputs, signature->inputs);
    double outputs = total_size(signature->n_outputs, signature->outputs);
    return reads_cheaply(run) && plan->cost_ns && cost_ns(plan) * samples <= most_us * 1e3 &&
           plan->info->cost_us * samples <= most_us * INLINE_MARGIN &&
           inputs + run->job.card->model.state_size <= INLINE_BYTES &&
           outputs * samples <= (run->request.text_answer ? INLINE_TEXT_OUTPUT : INLINE_BYTES);
}

static void compute_inline(struct run_job *run)
{
    run->working = 1;
    while (run_proceed(run, &(struct task){0}))
        continue;
}

/* Returns false if it has to go on here instead, having failed to prepare. */
static bool compute_on_workers(struct run_job *run)
{
    struct service_job *job = &run->job;
    double cost = cost_ns(job->plan);
    size_t samples = count_samples(run);
    size_t shares = fmin(job->service->config.workers, fmax(1, cost * samples / SHARE_NS));
    size_t count = run->session && job->card->model.state_size ? 1 : MAX(1, MIN(shares, samples));
    if (count > 1 && !run->batch && !run_prepare(run))
        return false;
    free(run->pieces);
    if (!(run->pieces = count > 1 ? calloc(count, sizeof *run->pieces) : NULL))
        count = 1;
    bool resumes = run->inputs;
    run->left_loop = true;
    run->working = count;
    for (size_t i = 0; i < count; i++) {
        struct job_task *piece = count > 1 ? &run->pieces[i] : &job->task;
        piece->task = (struct task){
            .work = proceed,
            .lane = &job->model->lane,
            .quick = cost < QUICK_NS,
            .resumes = resumes,
            .helpers = i == count - 1 && job->plan->info->shareable ? shares - count : 0,
            .help = help,
        };
        job_spawn(job, piece);
    }
    return true;
}

/* What it needs */

static bool need_turn(struct run_job *run)
{
    struct service_job *job = &run->job;
    if (!run->session)
        return true;
    if ((run->awaits_turn = run->session->turns.next != &run->turn))
        return false;
    if (run->session->started || run->request.session_start)
        return true;
    job_end(job, sessions_fail_missing(job->model, run->session_name, &job->error));
    return false;
}

/* After a refusal: waits for all that it wanted at once, and an arena. It holds nothing
 * meanwhile, unless it is a batch that has begun. */
static bool need_room(struct run_job *run)
{
    struct service_job *job = &run->job;
    struct arenas *arenas = &job->service->cache.arenas;
    if (job->claim.wanted || (run->lacks_arena && !run->compute_ns)) {
        run->wanted = MAX(run->wanted, MAX(job->claim.wanted, job->claim.used));
        run->short_of_room = true;
        job->claim.wanted = 0;
        run_reset(run);
        claim_lower(&job->claim, 0);
    }
    if (!run->short_of_room && !run->lacks_arena)
        return true;
    size_t own = MAX(run->wanted, job->claim.used);
    size_t arena_size = job->plan && !job->plan->entry.build ? job->plan->info->arena_size : 0;
    if (!job_need_memory(job, size_add(own, arena_size)))
        return false;
    claim_lower(&job->claim, own);
    if (arena_size)
        run->arena = arenas_take(arenas, arena_size, 0);
    run->short_of_room = false;
    run->lacks_arena = false;
    return true;
}

/* A dynamic graph's plan depends on its inputs, and helpers should not wait for a picture. */
static bool reads_first(const struct run_job *run)
{
    return !run->inputs && (run->job.card->model.dynamic || run->request.pictures);
}

static bool need_plan(struct run_job *run)
{
    struct plan_variant variant = run->variant;
    if (run->job.card->model.dynamic) {
        variant.n_inputs = run->inputs->count;
        variant.inputs = run->inputs->tensors;
    }
    return job_need_plan(&run->job, &variant);
}

/* Where these two return true, the run may instead have failed, or been refused memory. */

static bool need_inputs(struct run_job *run)
{
    struct service_job *job = &run->job;
    if (reads_cheaply(run)) {
        run_read(run);
        return true;
    }
    job->task.task = (struct task){
        .work = read_only, .lane = &job->model->lane, .quick = !run->request.pictures};
    job_spawn(job, &job->task);
    return false;
}

static bool need_outputs(struct run_job *run)
{
    if (!is_surely_cheap(run))
        return !compute_on_workers(run);
    compute_inline(run);
    return true;
}

/* The session's new state is in the job's claim so far. */
static bool commit_session(struct run_job *run)
{
    struct service_job *job = &run->job;
    struct session *session = run->session;
    bool lasts = !run->request.session_end;
    size_t fed_size = run->fed ? run->fed->size : 0, size = job->card->model.state_size + fed_size;
    claim_lower(&job->claim, size_subtract(job->claim.used, run->in_place ? fed_size : size));
    if (!sessions_resize(&job->service->sessions, session, lasts ? size : 0, &job->error))
        return false;
    job->reply.created = !session->started;
    session->started = lasts;
    session_set_state(session, run->in_place ? session->variables : run->variables, run->fed);
    run->variables = run->fed = NULL;
    run->in_place = false;
    if (!lasts)
        session_set_state(session, NULL, NULL);
    return true;
}

static void step(struct service_job *job)
{
    struct run_job *run = (struct run_job *)job;
    if (!job_need_card(job))
        return;
    job->failed = !run->chosen && !run_choose_outputs(run);
    while (!run->encoded && !job->failed) {
        if ((!job->card->model.dynamic && !need_plan(run)) || !need_turn(run) || !need_room(run))
            return;
        if (reads_first(run) ? !need_inputs(run) : !need_plan(run) || !need_outputs(run))
            return;
    }
    job_end(job, !job->failed && (!run->session || commit_session(run)));
}

/* The end */

/* Noise only makes a run slower, so the estimate falls at once and rises slowly. */
static void learn_cost(struct cached_plan *plan, uint64_t ns)
{
    uint64_t cost = plan->cost_ns;
    plan->cost_ns = !cost || ns < cost ? MAX(ns, 1) : cost + (MIN(ns, 2 * cost) - cost) / 16;
}

static void count_success(struct run_job *run)
{
    struct metrics *metrics = &run->job.service->metrics;
    *(run->left_loop ? &metrics->worker_runs : &metrics->inline_runs) += 1;
    metrics->samples += run->samples;
    histogram_add(&metrics->queue, run->queue_ns);
    histogram_add(&metrics->compute, run->compute_ns);
    learn_cost(run->job.plan, run->compute_ns / MAX(run->samples, 1));
}

static void add_statistics(const struct run_job *run, struct service_statistics *statistics)
{
    uint64_t total_ns = uv_hrtime() - run->start_ns;
    if (run->job.failed) {
        statistics->failures++;
        statistics->failure_ns += total_ns;
        return;
    }
    statistics->last_run_ms = machine_time_ms();
    statistics->successes++;
    statistics->samples += run->samples;
    statistics->success_ns += total_ns;
    statistics->queue_ns += run->queue_ns;
    statistics->decode_ns += run->decode_ns;
    statistics->compute_ns += run->compute_ns;
    statistics->encode_ns += run->encode_ns;
}

static void leave_session(struct run_job *run)
{
    struct list *turn = sessions_leave(&run->job.service->sessions, run->session, &run->turn);
    struct run_job *next = turn ? CONTAINER_OF(turn, struct run_job, turn) : NULL;
    if (next && next->awaits_turn) {
        next->awaits_turn = false;
        job_wake(&next->job);
    }
}

static void clean(struct service_job *job)
{
    struct run_job *run = (struct run_job *)job;
    struct service_statistics *statistics = job->model ? model_statistics(job->model) : NULL;
    if (statistics)
        add_statistics(run, statistics);
    if (!job->failed)
        count_success(run);
    run_reset(run);
    if (run->session)
        leave_session(run);
    free(run->pieces);
    free(run->names);
}

/* The start */

static bool join_session(struct run_job *run)
{
    struct service_job *job = &run->job;
    struct sessions *sessions = &job->service->sessions;
    run->session = sessions_find(sessions, job->model, run->session_name);
    if (!run->session && !run->request.session_start)
        return sessions_fail_missing(job->model, run->session_name, &job->error);
    if (!run->session)
        run->session = sessions_add(sessions, job->model, run->session_name, &job->error);
    if (run->session)
        list_append(&run->session->turns, &run->turn);
    return run->session;
}

static void begin(struct service_job *job)
{
    struct run_job *run = (struct run_job *)job;
    if (!job_check_loaded(job))
        return;
    if (job_admit(job, &job->model->runs) && (!run->request.session || join_session(run)))
        job_go(job, step);
    else
        job_end(job, false);
}

bool service_check_queue(struct service *service, const char *reference,
                         struct service_error *error)
{
    struct known_model *model = catalog_resolve(&service->catalog, reference, &(bool){0}, error);
    if (!model)
        return true;
    bool has_place = service_has_place(service, model->runs, error);
    struct service_statistics *statistics = has_place ? NULL : model_statistics(model);
    if (statistics)
        statistics->failures++;
    model_release(model);
    return has_place;
}

struct service_job *service_run(struct service *service, const struct service_request *request,
                                service_done *done, void *context)
{
    size_t size = sizeof(struct run_job) + text_list_size(request->n_outputs, request->outputs);
    struct run_job *run = job_new(service, size, done, context);
    if (!run)
        return NULL;
    struct service_job *job = &run->job;
    if (request->timeout_ms && (!job->timeout_ms || request->timeout_ms < job->timeout_ms))
        job->timeout_ms = request->timeout_ms;
    job->clean = clean;
    job->body_size = request->body_size;
    run->start_ns = uv_hrtime();
    run->request = *request;
    run->request.outputs = text_list_copy(run + 1, request->n_outputs, request->outputs);
    if (request->session) {
        snprintf(run->session_name, sizeof run->session_name, "%s", request->session);
        run->request.session = run->session_name;
        job->in_order = true;
    }
    return job_start_on(job, true, request->reference, begin);
}
