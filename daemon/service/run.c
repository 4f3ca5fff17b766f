/* The loop's part of a run: what it needs, and where it computes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "service/run.h"
#include "service/size.h"

enum {
    /* A run stays on the loop only if reading and writing it are cheap too. */
    INLINE_BODY = 16 << 10,
    INLINE_TEXT_OUTPUT = 2 << 10,
    INLINE_RAW_OUTPUT = 64 << 10,

    SHARE_NS = 125 * 1000,       /* the least work that is worth waking another worker for */
    QUICK_NS = 20 * 1000 * 1000, /* see `quick` of a task */
};

static bool work(struct task *task)
{
    struct run *run = (struct run *)CONTAINER_OF(task, struct job_task, task)->job;
    return run_proceed(run, task->seat ? CONTAINER_OF(task->seat, struct arena, link) : NULL, task);
}

/* The run's inputs once converted, its outputs, and its answer, for that many samples. */
static size_t memory_needed(const struct run *run, size_t samples)
{
    const tosa_signature *signature = &run->job.plan->info->signature;
    size_t outputs = total_size(signature->n_outputs, signature->outputs), answer = outputs;
    if (run->request.text_answer) {
        answer = 0;
        for (size_t i = 0; i < signature->n_outputs; i++)
            answer = add_sizes(answer, tosa_json_data_bound(&signature->outputs[i]));
    }
    size_t inputs = total_size(signature->n_inputs, signature->inputs);
    size_t state = run->session ? run->job.model->description->state_size : 0;
    return add_sizes(scale_size(add_sizes(inputs, add_sizes(outputs, answer)), samples),
                     sizeof *run + state);
}

/* Until a body is decoded, only its size tells what its numbers may take: one can be as short as
 * "0,". The guess is capped so that it never refuses a run by itself. */
static size_t memory_to_decode(const struct run *run)
{
    const tosa_signature *signature = &run->job.model->description->signature;
    size_t widest = 0;
    for (size_t i = 0; !run->inputs && i < signature->n_inputs; i++)
        widest = MAX(widest, tosa_dtype_size(signature->inputs[i].dtype));
    return MIN(run->request.body_size / 2 * widest, run->job.service->config.memory / 8);
}

static bool allocate_outputs(struct run *run, size_t samples)
{
    const tosa_plan_info *info = run->job.plan->info;
    size_t count = info->signature.n_outputs, n_steps = run->request.profile ? info->n_steps : 0;
    size_t head = count * sizeof(tosa_tensor) + n_steps * sizeof(double);
    size_t data = total_size(count, info->signature.outputs) * samples;
    free(run->outputs);
    if (!(run->outputs = malloc(head + data + (count + 1) * TOSA_ALIGNMENT)))
        return false;
    run->samples = samples;
    run->step_ms = memset(run->outputs + count, 0, n_steps * sizeof(double));
    char *space = (char *)run->outputs + head;
    for (size_t i = 0; i < count; i++) {
        space += -(uintptr_t)space % TOSA_ALIGNMENT;
        run->outputs[i] = info->signature.outputs[i];
        run->outputs[i].data = space;
        space += tosa_tensor_size(&run->outputs[i]) * samples;
    }
    return true;
}

static bool copy_state(struct run *run)
{
    struct service_job *job = &run->job;
    size_t size = job->model->description->state_size;
    if (!run->session || !size || run->state)
        return true;
    if (!sessions_provide(&job->service->sessions, run->session, &job->error))
        return false;
    if (!(run->state = malloc(size)))
        return service_fail_no_memory(&job->error);
    memcpy(run->state, run->session->state, size);
    return true;
}

static bool need_buffers(struct run *run)
{
    struct service_job *job = &run->job;
    size_t samples = run->inputs ? run->inputs->samples : 1;
    size_t needed = memory_needed(run, samples), to_decode = memory_to_decode(run);
    if (!job_need_memory(job, MAX(needed, to_decode)))
        return false;
    bool fits = run->outputs && run->samples == samples;
    if ((fits || allocate_outputs(run, samples) || service_fail_no_memory(&job->error)) &&
        copy_state(run))
        return true;
    job_end(job, false);
    return false;
}

/* Of one sample. What a loop takes depends on the inputs, so no measurement tells. */
static double cost_ns(const struct plan *plan)
{
    return plan->cost_ns && isfinite(plan->info->cost_us) ? plan->cost_ns
                                                          : plan->info->cost_us * 1e3;
}

static bool decodes_cheaply(const struct run *run)
{
    return run->job.service->config.inline_us && run->request.body_size <= INLINE_BODY;
}

static bool surely_cheap(const struct run *run)
{
    const struct plan *plan = run->job.plan;
    const tosa_signature *signature = &plan->info->signature;
    size_t output = total_size(signature->n_outputs, signature->outputs) * run->samples;
    return decodes_cheaply(run) && plan->cost_ns &&
           cost_ns(plan) * run->samples <= run->job.service->config.inline_us * 1e3 &&
           output <= (run->request.text_answer ? INLINE_TEXT_OUTPUT : INLINE_RAW_OUTPUT);
}

/* Returns false if there is no room for an arena. */
static bool run_inline(struct run *run)
{
    struct cache *cache = &run->job.service->cache;
    struct arena *arena = cache_take_arena(cache, run->job.plan->info->arena_size, 0);
    if (!arena)
        return false;
    atomic_store_explicit(&run->working, 1, memory_order_relaxed);
    while (run_proceed(run, arena, &run->single.task))
        continue;
    cache_return_arena(cache, arena);
    return true;
}

static void run_on_workers(struct run *run)
{
    struct service_job *job = &run->job;
    struct plan *plan = job->plan;
    double cost = cost_ns(plan);
    size_t shares = fmin(job->service->config.workers, fmax(1, cost * run->samples / SHARE_NS));
    size_t count = run->session ? 1 : MAX(1, MIN(shares, run->samples));
    if (!job_need_seats(job, plan->references + count - 1))
        return;
    if (count > 1 && !(run->pieces = calloc(count, sizeof *run->pieces)))
        count = 1;
    run->left_loop = true;
    atomic_store(&run->working, count);
    for (size_t i = 0; i < count; i++) {
        struct job_task *piece = count > 1 ? &run->pieces[i] : &run->single;
        piece->task = (struct task){
            .work = work,
            .lane = &plan->lane,
            .quick = cost < QUICK_NS,
            .needs_seat = true,
            .helpers = run->samples == 1 && isfinite(cost) ? shares - 1 : 0,
        };
        job_spawn(job, piece);
    }
}

static const struct variant *variant_of(const struct run *run)
{
    static const struct variant plain = {0}, strict = {.strict = true};
    bool special =
        run->variant && !variant_names_defaults(run->variant, run->job.model->description);
    return special ? run->variant : run->request.strict ? &strict : &plain;
}

/* A dynamic graph first has a plan without shapes, which is enough to decode its inputs. */
static bool need_plan(struct run *run)
{
    struct service_job *job = &run->job;
    if (!run->inputs) {
        if (!job_need_plan(job, variant_of(run), NULL))
            return false;
        if (job->plan->compiled)
            return true;
        if (!job_need_memory(job, memory_to_decode(run)))
            return false;
        if (!decodes_cheaply(run)) {
            run->single.task = (struct task){.work = work, .lane = &job->plan->lane, .quick = true};
            job_spawn(job, &run->single);
            return false;
        }
        if (!run_decode(run)) {
            job_end(job, false);
            return false;
        }
    }
    struct variant bound = *variant_of(run);
    bound.n_inputs = run->inputs->count;
    bound.inputs = run->inputs->tensors;
    if (job->plan && !job->plan->build.variant->n_inputs && !job->plan->compiled) {
        cache_release_plan(&job->service->cache, job->plan);
        job->plan = NULL;
    }
    return job_need_plan(job, &bound, NULL);
}

static void step(struct service_job *job)
{
    struct run *run = (struct run *)job;
    while (!run->encoded && !job->failed) {
        if (!need_plan(run))
            return;
        if ((run->awaits_turn = run->session && run->session->turns.next != &run->turn))
            return;
        if (!need_buffers(run))
            return;
        if (!surely_cheap(run) || !run_inline(run)) {
            run_on_workers(run);
            return;
        }
    }
    job_end(job, !job->failed);
}

/* A run is never faster than it can be, but noise makes any slower: so fall at once, rise slowly.
 */
static void learn_cost(struct plan *plan, uint64_t ns)
{
    uint64_t cost = plan->cost_ns;
    plan->cost_ns = !cost || ns < cost ? MAX(ns, 1) : cost + (MIN(ns, 2 * cost) - cost) / 16;
}

static void count_success(struct run *run, uint64_t total_ns)
{
    struct metrics *metrics = &run->job.service->metrics;
    struct service_statistics *statistics = &run->job.model->statistics;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    statistics->last_run_ms = now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
    statistics->successes++;
    statistics->samples += run->samples;
    statistics->success_ns += total_ns;
    statistics->queue_ns += run->queue_ns;
    statistics->decode_ns += run->decode_ns;
    statistics->compute_ns += run->compute_ns;
    statistics->encode_ns += run->encode_ns;
    *(run->left_loop ? &metrics->worker_runs : &metrics->inline_runs) += 1;
    metrics->samples += run->samples;
    histogram_add(&metrics->queue, run->queue_ns);
    histogram_add(&metrics->compute, run->compute_ns);
    learn_cost(run->job.plan, run->compute_ns / MAX(run->samples, 1));
}

static void leave_session(struct run *run)
{
    if (!run->job.failed && run->state) {
        free(run->session->state);
        run->session->state = run->state;
        run->state = NULL;
    }
    struct list *turn = sessions_leave(&run->job.service->sessions, run->session, &run->turn);
    struct run *next = turn ? CONTAINER_OF(turn, struct run, turn) : NULL;
    if (next && next->awaits_turn) {
        next->awaits_turn = false;
        job_wake(&next->job);
    }
}

static void clean(struct service_job *job)
{
    struct run *run = (struct run *)job;
    if (run->session)
        leave_session(run);
    if (job->model) {
        uint64_t total_ns = uv_hrtime() - run->start_ns;
        if (job->failed) {
            job->model->statistics.failures++;
            job->model->statistics.failure_ns += total_ns;
        } else {
            count_success(run, total_ns);
        }
    }
    tosa_inputs_free(run->inputs);
    free(run->outputs);
    free(run->state);
    free(run->pieces);
    free(run->variant);
}

static bool copy_variant(struct run *run, const struct service_request *request)
{
    struct variant variant = {
        .strict = request->strict, .n_outputs = request->n_outputs, .outputs = request->outputs};
    return !variant.n_outputs || (run->variant = variant_copy(&variant, &(size_t){0})) ||
           service_fail_no_memory(&run->job.error);
}

static bool join_session(struct run *run, const struct service_request *request)
{
    struct service_job *job = &run->job;
    struct sessions *sessions = &job->service->sessions;
    run->session = request->session_start
                       ? sessions_start(sessions, job->model, request->session, &job->reply.created,
                                        &job->error)
                       : sessions_find(sessions, job->model, request->session, &job->error);
    if (!run->session)
        return false;
    list_append(&run->session->turns, &run->turn);
    if (request->session_end)
        sessions_end(sessions, run->session);
    return true;
}

bool service_check_queue(struct service *service, const char *reference,
                         struct service_error *error)
{
    struct model *model = catalog_resolve(&service->catalog, reference, error);
    if (!model)
        return true;
    bool has_place = service_has_place(service, model->runs, error);
    if (!has_place)
        model->statistics.failures++;
    cache_release_model(&service->cache, model);
    return has_place;
}

struct service_job *service_run(struct service *service, const struct service_request *request,
                                service_done *done, void *context)
{
    struct run *run = job_new(service, sizeof *run, done, context);
    if (!run)
        return NULL;
    struct service_job *job = &run->job;
    uint64_t limit = service->config.timeout_ms, asked = request->timeout_ms;
    job->timeout_ms = asked && (!limit || asked < limit) ? asked : limit;
    job->clean = clean;
    run->request = *request;
    run->lock = (uv_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    run->start_ns = uv_hrtime();
    bool ok = job_resolve(job, request->reference) && job_admit(job, &job->model->runs) &&
              copy_variant(run, request) && (!request->session || join_session(run, request));
    return job_start(job, ok, step);
}
