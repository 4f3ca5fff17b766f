/* A job's life: its start, its steps and its end. */
#include "service/scheduling/job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    TICK_MS = 1000,
    SOON_MS = 10,
    QUIET_TICKS = 3, /* without a job, before spare memory goes back to the system */
};

static struct service_job *waiting_job(struct list *link)
{
    return CONTAINER_OF(link, struct service_job, wait);
}

/* Ending */

static void close_handles(struct service *service)
{
    if (uv_is_closing((uv_handle_t *)&service->stepper))
        return;
    uv_close((uv_handle_t *)&service->stepper, NULL);
    uv_close((uv_handle_t *)&service->alarm, NULL);
    uv_close((uv_handle_t *)&service->ticker, NULL);
    uv_close((uv_handle_t *)&service->follower.timer, NULL);
    budget_close(&service->cache.budget);
    scheduler_close(&service->scheduler);
}

static void withdraw_tasks(struct service_job *job)
{
    for (struct list *each = job->tasks.next, *next; each != &job->tasks; each = next) {
        next = each->next;
        struct job_task *task = CONTAINER_OF(each, struct job_task, link);
        if (scheduler_withdraw(&job->service->scheduler, &task->task))
            list_remove(each);
    }
}

static void release(struct service_job *job)
{
    struct service *service = job->service;
    if (job->free)
        job->free(job);
    claim_lower(&job->claim, 0);
    if (job->plan)
        cache_release(&job->plan->entry);
    if (job->card)
        cache_release(&job->card->entry);
    if (job->graph)
        cache_release(&job->graph->entry);
    if (job->model)
        model_release(job->model);
    sidecar_release(job->sidecar);
    file_close(job->fd);
    free(job);
    jobs_note_progress(service);
}

static void finish(struct service_job *job)
{
    struct service *service = job->service;
    list_remove(&job->link);
    list_remove(&job->wait);
    if (job->queue)
        --*job->queue;
    if (job->clean)
        job->clean(job);
    job->reply.error = job->failed ? &job->error : NULL;
    job->reply.unloaded = job->unloaded;
    if (job->card && !job->card->entry.build) {
        job->reply.model = &job->card->model;
        job->reply.statistics = models_read_statistics(&service->models, job->model->file.id);
    }
    if (job->ended)
        *job->ended = true;
    service->n_jobs--;
    job->done(job->context, &job->reply);
    release(job);
}

void job_end(struct service_job *job, bool ok)
{
    job->failed = !ok;
    job->ending = true;
    withdraw_tasks(job);
    if (list_empty(&job->tasks))
        finish(job);
}

void job_succeed(struct service_job *job)
{
    job_end(job, true);
}

static bool fail_aborted(struct service_job *job, int status)
{
    if (status == SERVICE_DEADLINE)
        return service_fail(&job->error, status, "deadline_exceeded",
                            "the request passed its deadline of %" PRIu64 " ms%s", job->timeout_ms,
                            job->timeout_ms == job->service->config.timeout_ms ? " (--timeout)"
                                                                               : "");
    if (status == SERVICE_BUSY)
        return service_fail(&job->error, status, "draining", "the server is shutting down");
    return service_fail(&job->error, status, "cancelled", "the client gave up");
}

static void advance(struct service_job *job)
{
    int aborted = job->aborted;
    if (aborted)
        job_end(job, fail_aborted(job, aborted));
    else if (job->failed)
        job_end(job, false);
    else
        job->step(job);
}

static void abort_job(struct service_job *job, int status)
{
    if (job->ending || job->aborted)
        return;
    job->aborted = status;
    if (job->awaits_child) { /* whose end wakes this one */
        service_cancel(job->child);
        return;
    }
    withdraw_tasks(job);
    if (list_empty(&job->tasks)) {
        list_remove(&job->wait);
        advance(job);
    }
}

void service_cancel(struct service_job *job)
{
    abort_job(job, SERVICE_CANCELLED);
}

/* Aborts the jobs whose deadline is before `time_ms`; UINT64_MAX takes those without one too. */
static void abort_due(struct service *service, uint64_t time_ms, int status)
{
    struct list jobs; /* one at a time from a list of its own, because `done` may end any other */
    list_init(&jobs);
    list_move_all(&jobs, &service->jobs);
    for (struct list *link; (link = list_pop(&jobs));) {
        struct service_job *job = CONTAINER_OF(link, struct service_job, link);
        list_append(&service->jobs, link);
        if (job->deadline_ms <= time_ms)
            abort_job(job, status);
    }
}

void service_stop(struct service *service)
{
    service->stopped = true;
    service->cache.stopping = true;
    abort_due(service, UINT64_MAX, SERVICE_BUSY);
    jobs_note_progress(service);
}

/* Time */

static void on_alarm(uv_timer_t *timer);

static void set_alarm(struct service *service, uint64_t deadline_ms)
{
    if (deadline_ms >= service->alarm_ms)
        return;
    uint64_t now = uv_now(service->loop);
    service->alarm_ms = deadline_ms;
    uv_timer_start(&service->alarm, on_alarm, MAX(deadline_ms, now + 1) - now, 0);
}

static void on_alarm(uv_timer_t *timer)
{
    struct service *service = CONTAINER_OF(timer, struct service, alarm);
    uint64_t now = uv_now(service->loop);
    service->alarm_ms = UINT64_MAX;
    abort_due(service, now, SERVICE_DEADLINE);
    LIST_EACH (each, &service->jobs) {
        const struct service_job *job = CONTAINER_OF(each, struct service_job, link);
        if (job->deadline_ms > now)
            set_alarm(service, job->deadline_ms);
    }
}

/* Runs while there is anything to look after, so that an idle daemon never wakes. */
static void on_tick(uv_timer_t *timer)
{
    struct service *service = CONTAINER_OF(timer, struct service, ticker);
    sessions_expire(&service->sessions);
    jobs_note_progress(service);
    bool busy = service->n_jobs || service->cache.n_building;
    service->quiet_ticks = busy ? 0 : service->quiet_ticks + 1;
    bool last = service->quiet_ticks >= QUIET_TICKS && !service->sessions.count;
    if (last || service->quiet_ticks == QUIET_TICKS)
        cache_shrink(&service->cache);
    else if (service->cache.budget.freed)
        budget_trim(&service->cache.budget);
    if (last)
        uv_timer_stop(timer);
}

void jobs_trim_soon(struct service *service)
{
    if (!service->stopped && uv_timer_get_due_in(&service->ticker) > SOON_MS)
        uv_timer_start(&service->ticker, on_tick, SOON_MS, TICK_MS);
}

/* Waiting */

/* Goes on after a wait for anything but memory. */
static void resume(struct service_job *job)
{
    job->stalled = false;
    job->starved_ms = 0;
    advance(job);
}

static void on_step(uv_idle_t *stepper)
{
    struct service *service = CONTAINER_OF(stepper, struct service, stepper);
    uv_idle_stop(stepper);
    struct list woken, starved;
    list_init(&woken);
    list_init(&starved);
    list_move_all(&woken, &service->woken);
    list_move_all(&starved, &service->starved);
    service->any_starved = false;
    for (struct list *link; (link = list_pop(&woken));)
        resume(waiting_job(link));
    for (struct list *link; (link = list_pop(&starved));) {
        struct service_job *job = waiting_job(link);
        job->stalled = !service->scheduler.outstanding && list_empty(&service->woken);
        advance(job);
    }
}

void job_wake(struct service_job *job)
{
    list_append(&job->service->woken, &job->wait);
    uv_idle_start(&job->service->stepper, on_step);
}

void jobs_wake(struct list *waiters)
{
    for (struct list *link; (link = list_pop(waiters));)
        job_wake(waiting_job(link));
}

void jobs_note_progress(struct service *service)
{
    cache_settle(&service->cache);
    if (!list_empty(&service->starved))
        uv_idle_start(&service->stepper, on_step);
    if (service->stopped && !service->n_jobs && !service->scheduler.outstanding)
        close_handles(service);
}

void job_expect_child(struct service_job *job, job_step *then)
{
    job->step = then;
    job->awaits_child = true;
}

void job_child_done(void *context, const struct service_reply *reply)
{
    (void)reply;
    struct service_job *job = context;
    job->awaits_child = false;
    job_wake(job);
}

/* Tasks */

bool job_is_aborted(void *job)
{
    return atomic_load_explicit(&((struct service_job *)job)->aborted, memory_order_relaxed);
}

static bool reserve(void *job, size_t size)
{
    return claim_use(&((struct service_job *)job)->claim, size);
}

tosa_guard job_guard(struct service_job *job)
{
    return (tosa_guard){job_is_aborted, reserve, job};
}

static void finish_task(struct task *finished)
{
    struct job_task *task = CONTAINER_OF(finished, struct job_task, task);
    struct service_job *job = task->job;
    list_remove(&task->link);
    if (list_empty(&job->tasks))
        (job->ending ? finish : resume)(job);
}

void job_spawn(struct service_job *job, struct job_task *task)
{
    task->job = job;
    task->task.finish = finish_task;
    list_append(&job->tasks, &task->link);
    scheduler_submit(&job->service->scheduler, &task->task);
}

static bool call_work(struct task *task)
{
    struct service_job *job = CONTAINER_OF(task, struct service_job, task.task);
    job->claim.used = job->claim.wanted = 0;
    if (job->work(job))
        job->claim.wanted = 0;
    else
        job->failed = !job->claim.wanted;
    return false;
}

static void after_work(struct service_job *job)
{
    if (!job->claim.wanted)
        job_go(job, job->then);
    else if (job_need_memory(job, job->claim.wanted))
        job_spawn(job, &job->task);
}

void job_work(struct service_job *job, struct lane *lane, bool quick,
              bool (*work)(struct service_job *job), job_step *then)
{
    job->step = after_work;
    job->then = then;
    job->work = work;
    job->task.task = (struct task){.work = call_work, .lane = lane, .quick = quick};
    job_spawn(job, &job->task);
}

void job_write(struct service_job *job, bool (*work)(struct service_job *job), job_step *then)
{
    job->deadline_ms = UINT64_MAX;
    job_work(job, &job->service->writing, true, work, then);
}

/* Starting */

void jobs_init(struct service *service)
{
    list_init(&service->jobs);
    list_init(&service->woken);
    list_init(&service->starved);
    service->alarm_ms = UINT64_MAX;
    uv_idle_init(service->loop, &service->stepper);
    uv_timer_init(service->loop, &service->alarm);
    uv_timer_init(service->loop, &service->ticker);
    uv_timer_init(service->loop, &service->follower.timer);
    uv_unref((uv_handle_t *)&service->alarm);
    uv_unref((uv_handle_t *)&service->ticker);
}

void *job_new(struct service *service, size_t size, service_done *done, void *context)
{
    struct service_job *job = calloc(1, size);
    if (!job) {
        struct service_error error;
        service_fail_no_memory(&error);
        done(context, &(struct service_reply){.error = &error});
        return NULL;
    }
    job->service = service;
    job->done = done;
    job->context = context;
    job->fd = -1;
    job->timeout_ms = service->config.timeout_ms;
    job->claim = (struct claim){.budget = &service->cache.budget, .use = MEMORY_JOBS};
    list_init(&job->wait);
    list_init(&job->tasks);
    list_append(&service->jobs, &job->link);
    service->n_jobs++;
    return job;
}

void job_go(struct service_job *job, job_step *step)
{
    job->step = step;
    step(job);
}

struct service_job *job_start(struct service_job *job, bool ok, job_step *step)
{
    struct service *service = job->service;
    if (!ok || service->stopped) {
        job_end(job, ok && fail_aborted(job, SERVICE_BUSY));
        return NULL;
    }
    service->quiet_ticks = 0;
    if (!uv_is_active((uv_handle_t *)&service->ticker))
        uv_timer_start(&service->ticker, on_tick, TICK_MS, TICK_MS);
    bool ended = false;
    job->ended = &ended;
    job->deadline_ms = UINT64_MAX;
    if (job->timeout_ms)
        job->deadline_ms = uv_now(service->loop) + MIN(job->timeout_ms, UINT64_MAX / 2) + 1;
    job_go(job, step);
    if (ended)
        return NULL;
    job->ended = NULL;
    set_alarm(service, job->deadline_ms);
    return job;
}

bool service_has_place(const struct service *service, size_t queued, struct service_error *error)
{
    const struct service_config *config = &service->config;
    return queued < config->queue + config->workers ||
           service_fail(error, SERVICE_BUSY, "queue_full",
                        "the queue is full, with %" PRIu64 " such requests waiting (--queue)",
                        config->queue);
}

bool job_admit(struct service_job *job, size_t *queue)
{
    job->queue = queue;
    return service_has_place(job->service, (*queue)++, &job->error);
}

bool job_admit_management(struct service_job *job)
{
    return job_admit(job, &job->service->n_management);
}
