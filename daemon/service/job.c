#include "service/job.h"

#include <inttypes.h>
#include <stdlib.h>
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
    scheduler_close(&service->scheduler);
}

static void withdraw_tasks(struct service_job *job)
{
    for (struct list *each = job->tasks.next, *next; each != &job->tasks; each = next) {
        struct job_task *task = CONTAINER_OF(each, struct job_task, link);
        next = each->next;
        if (scheduler_withdraw(&job->service->scheduler, &task->task)) {
            list_remove(each);
            job->awaited -= !task->background;
        }
    }
}

static void release(struct service_job *job)
{
    struct service *service = job->service;
    if (job->free)
        job->free(job);
    cache_refund(&service->cache, MEMORY_JOBS, job->memory);
    if (job->plan)
        cache_release_plan(&service->cache, job->plan);
    if (job->model)
        cache_release_model(&service->cache, job->model);
    free(job);
    jobs_retry_starved(service);
    if (service->stopped && !service->n_jobs)
        close_handles(service);
}

static void finish(struct service_job *job)
{
    struct service *service = job->service;
    list_remove(&job->link);
    list_remove(&job->wait);
    service->n_jobs--;
    if (job->queue)
        --*job->queue;
    if (job->clean)
        job->clean(job);
    job->reply.error = job->failed ? &job->error : NULL;
    if (job->model) {
        job->reply.model = job->model->description;
        job->reply.statistics = &job->model->statistics;
    }
    if (job->ended)
        *job->ended = true;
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
                            "the run passed its deadline of %" PRIu64 " ms%s", job->timeout_ms,
                            job->timeout_ms == job->service->config.timeout_ms ? " (--timeout)"
                                                                               : "");
    if (status == SERVICE_BUSY)
        return service_fail(&job->error, status, "draining", "the server is shutting down");
    return service_fail(&job->error, status, "cancelled", "the client gave up");
}

static void advance(struct service_job *job)
{
    int aborted = atomic_load(&job->aborted);
    if (aborted)
        job_end(job, fail_aborted(job, aborted));
    else if (job->failed)
        job_end(job, false);
    else
        job->step(job);
}

static void abort_job(struct service_job *job, int status)
{
    if (job->ending || atomic_load(&job->aborted))
        return;
    atomic_store(&job->aborted, status);
    withdraw_tasks(job);
    if (!job->awaited && !job->lender) {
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
    abort_due(service, UINT64_MAX, SERVICE_BUSY);
    if (!service->n_jobs)
        close_handles(service);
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
    jobs_retry_starved(service);
    service->quiet_ticks = service->n_jobs ? 0 : service->quiet_ticks + 1;
    bool last = service->quiet_ticks >= QUIET_TICKS && !service->sessions.count;
    if (last || service->quiet_ticks == QUIET_TICKS)
        cache_shrink(&service->cache);
    else if (service->cache.freed)
        cache_trim(&service->cache);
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
    job->lender = job->hopeless = false;
    job->starved_ms = 0;
    advance(job);
}

static void on_step(uv_idle_t *stepper)
{
    struct service *service = CONTAINER_OF(stepper, struct service, stepper);
    uv_idle_stop(stepper);
    struct list starved;
    list_init(&starved);
    list_move_all(&starved, &service->starved);
    for (struct list *link; (link = list_pop(&service->woken));)
        resume(waiting_job(link));
    for (struct list *link; (link = list_pop(&starved));) {
        struct service_job *job = waiting_job(link);
        job->hopeless = !service->scheduler.outstanding && list_empty(&service->woken);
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

void jobs_retry_starved(struct service *service)
{
    if (!list_empty(&service->starved))
        uv_idle_start(&service->stepper, on_step);
}

static void finish_task(struct task *finished)
{
    struct job_task *task = CONTAINER_OF(finished, struct job_task, task);
    struct service_job *job = task->job;
    list_remove(&task->link);
    if (job->ending && list_empty(&job->tasks))
        finish(job);
    else if (!task->background && --job->awaited == 0)
        resume(job);
}

void job_spawn(struct service_job *job, struct job_task *task)
{
    task->job = job;
    task->task.finish = finish_task;
    list_append(&job->tasks, &task->link);
    job->awaited += !task->background;
    scheduler_submit(&job->service->scheduler, &task->task);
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
    list_init(&job->wait);
    list_init(&job->tasks);
    list_append(&service->jobs, &job->link);
    service->n_jobs++;
    return job;
}

struct service_job *job_start(struct service_job *job, bool ok,
                              void (*step)(struct service_job *job))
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
    job->step = step;
    job->deadline_ms = UINT64_MAX;
    if (job->timeout_ms)
        job->deadline_ms = uv_now(service->loop) + MIN(job->timeout_ms, UINT64_MAX / 2) + 1;
    step(job);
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

bool job_admit_chore(struct service_job *job)
{
    return job_admit(job, &job->service->n_chores);
}

bool job_resolve(struct service_job *job, const char *reference)
{
    return (job->model = catalog_resolve(&job->service->catalog, reference, &job->error));
}
