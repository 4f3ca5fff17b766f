#include "service/scheduler.h"

#include <stdio.h>
#include <stdlib.h>

/* Slow tasks may take only some of the spare threads, so that quick ones always find one. */
enum { SPARE_THREADS = 4, SPARE_THREADS_FOR_SLOW = 2 };

/* The helpers of one task. They may leave after it has finished, so they hold references. */
struct crew {
    tosa_team *team;
    atomic_bool dismissed;
    size_t references;
};

/* One request to libuv's pool: a thread that works until no task can start, or else a helper. */
struct shift {
    uv_work_t request;
    struct list link; /* in `free_shifts` or `helping` */
    struct scheduler *scheduler;
    struct task *task;
    struct crew *crew;
    atomic_bool recalled;
};

void lane_init(struct lane *lane, enum lane_kind kind)
{
    *lane = (struct lane){.kind = kind};
    list_init(&lane->link);
    list_init(&lane->tasks);
    list_init(&lane->seats);
}

/* Under the lock */

static void enqueue(struct scheduler *scheduler, struct task *task)
{
    if (list_empty(&task->lane->tasks))
        list_append(&scheduler->lanes, &task->lane->link);
    list_append(&task->lane->tasks, &task->link);
    task->waiting = true;
}

static void dequeue(struct task *task)
{
    list_remove(&task->link);
    if (list_empty(&task->lane->tasks))
        list_remove(&task->lane->link);
    task->waiting = false;
}

static bool can_start(const struct scheduler *scheduler, const struct task *task)
{
    const struct lane *lane = task->lane;
    if (task->needs_seat && list_empty(&lane->seats))
        return false;
    if (lane->running)
        return lane->kind == LANE_PARALLEL && scheduler->running < scheduler->workers;
    return scheduler->running < scheduler->workers + SPARE_THREADS &&
           (task->quick || scheduler->running_slow < scheduler->workers + SPARE_THREADS_FOR_SLOW);
}

static struct task *choose(struct scheduler *scheduler)
{
    struct task *best = NULL;
    LIST_EACH (each, &scheduler->lanes) {
        const struct lane *lane = CONTAINER_OF(each, struct lane, link);
        struct task *task = CONTAINER_OF(lane->tasks.next, struct task, link);
        if (can_start(scheduler, task) && (!best || lane->running < best->lane->running))
            best = task;
        if (best && !best->lane->running)
            break;
    }
    return best;
}

static void recall(struct scheduler *scheduler, struct shift *helper)
{
    atomic_store(&helper->recalled, true);
    list_remove(&helper->link);
    scheduler->helpers--;
}

static struct task *start_next(struct scheduler *scheduler)
{
    struct task *task = choose(scheduler);
    if (!task)
        return NULL;
    struct lane *lane = task->lane;
    list_remove(&lane->link); /* the other lanes go first next time */
    list_append(&scheduler->lanes, &lane->link);
    dequeue(task);
    task->seat = task->needs_seat ? list_pop(&lane->seats) : NULL;
    lane->running++;
    scheduler->running++;
    scheduler->running_slow += !task->quick;
    if (scheduler->helpers && scheduler->running + scheduler->helpers > scheduler->workers)
        recall(scheduler, CONTAINER_OF(scheduler->helping.next, struct shift, link));
    return task;
}

static void stop(struct scheduler *scheduler, struct task *task)
{
    struct lane *lane = task->lane;
    if (task->seat) /* at the front, where the next task finds it while it is warm */
        list_append(lane->seats.next, task->seat);
    lane->running--;
    scheduler->running--;
    scheduler->running_slow -= !task->quick;
}

/* On the pool's threads */

void task_dismiss_helpers(struct task *task)
{
    if (task->crew)
        atomic_store(&task->crew->dismissed, true);
    task->team = NULL;
}

static void work(uv_work_t *request)
{
    struct shift *shift = CONTAINER_OF(request, struct shift, request);
    struct scheduler *scheduler = shift->scheduler;
    for (struct task *task = shift->task; task;) {
        bool again = task->work(task);
        task_dismiss_helpers(task);
        uv_mutex_lock(&scheduler->lock);
        stop(scheduler, task);
        if (again)
            enqueue(scheduler, task);
        else
            list_append(&scheduler->finished, &task->link);
        task = start_next(scheduler);
        if (task && !again && !scheduler->closed) /* the end of a shift wakes the loop anyway */
            uv_async_send(&scheduler->signal);
        uv_mutex_unlock(&scheduler->lock);
    }
}

static bool stay(void *context)
{
    struct shift *helper = context;
    return !atomic_load_explicit(&helper->recalled, memory_order_relaxed) &&
           !atomic_load_explicit(&helper->crew->dismissed, memory_order_relaxed);
}

static void help(uv_work_t *request)
{
    struct shift *helper = CONTAINER_OF(request, struct shift, request);
    struct scheduler *scheduler = helper->scheduler;
    tosa_team_help(helper->crew->team, stay, helper);
    uv_mutex_lock(&scheduler->lock);
    if (!atomic_load(&helper->recalled))
        recall(scheduler, helper);
    uv_mutex_unlock(&scheduler->lock);
}

/* On the loop */

static void end_shift(uv_work_t *request, int status);

static void release_crew(struct crew *crew)
{
    if (crew && --crew->references == 0) {
        tosa_team_free(crew->team);
        free(crew);
    }
}

static struct shift *take_shift(struct scheduler *scheduler)
{
    return CONTAINER_OF(list_pop(&scheduler->free_shifts), struct shift, link);
}

static bool can_lend(const struct scheduler *scheduler)
{
    return scheduler->running + scheduler->helpers < scheduler->workers &&
           !list_empty(&scheduler->free_shifts);
}

static struct crew *new_crew(void)
{
    struct crew *crew = calloc(1, sizeof *crew);
    if (crew && (crew->team = tosa_team_new())) {
        crew->references = 1;
        return crew;
    }
    free(crew);
    return NULL;
}

/* Under the lock */
static void lend_helpers(struct scheduler *scheduler, struct task *task)
{
    if (!task->helpers || task->crew || !can_lend(scheduler) || !(task->crew = new_crew()))
        return;
    task->team = task->crew->team;
    scheduler->helped++;
    for (size_t i = 0; i < task->helpers && can_lend(scheduler); i++) {
        struct shift *helper = take_shift(scheduler);
        helper->crew = task->crew;
        helper->crew->references++;
        atomic_store(&helper->recalled, false);
        list_append(&scheduler->helping, &helper->link);
        scheduler->helpers++;
        uv_queue_work(scheduler->loop, &helper->request, help, end_shift);
    }
}

static void dispatch(struct scheduler *scheduler)
{
    while (!list_empty(&scheduler->free_shifts)) {
        uv_mutex_lock(&scheduler->lock);
        struct task *task = start_next(scheduler);
        struct shift *shift = task ? take_shift(scheduler) : NULL;
        if (task && list_empty(&scheduler->lanes))
            lend_helpers(scheduler, task);
        uv_mutex_unlock(&scheduler->lock);
        if (!task)
            return;
        shift->task = task;
        uv_queue_work(scheduler->loop, &shift->request, work, end_shift);
    }
}

static void finish_tasks(struct scheduler *scheduler)
{
    struct list finished;
    list_init(&finished);
    uv_mutex_lock(&scheduler->lock);
    list_move_all(&finished, &scheduler->finished);
    uv_mutex_unlock(&scheduler->lock);
    for (struct list *link; (link = list_pop(&finished));) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        release_crew(task->crew);
        task->crew = NULL;
        scheduler->outstanding--;
        task->finish(task);
    }
    dispatch(scheduler);
    scheduler->progress(scheduler);
}

static void on_signal(uv_async_t *signal)
{
    finish_tasks(CONTAINER_OF(signal, struct scheduler, signal));
}

static void end_shift(uv_work_t *request, int status)
{
    (void)status;
    struct shift *shift = CONTAINER_OF(request, struct shift, request);
    release_crew(shift->crew);
    shift->crew = NULL;
    list_append(&shift->scheduler->free_shifts, &shift->link);
    finish_tasks(shift->scheduler);
}

void scheduler_submit(struct scheduler *scheduler, struct task *task)
{
    scheduler->outstanding++;
    uv_mutex_lock(&scheduler->lock);
    enqueue(scheduler, task);
    uv_mutex_unlock(&scheduler->lock);
    dispatch(scheduler);
}

void scheduler_add_seat(struct scheduler *scheduler, struct lane *lane, struct list *seat)
{
    uv_mutex_lock(&scheduler->lock);
    list_append(&lane->seats, seat);
    uv_mutex_unlock(&scheduler->lock);
}

bool scheduler_withdraw(struct scheduler *scheduler, struct task *task)
{
    uv_mutex_lock(&scheduler->lock);
    bool waiting = task->waiting;
    if (waiting)
        dequeue(task);
    uv_mutex_unlock(&scheduler->lock);
    if (waiting) {
        release_crew(task->crew);
        task->crew = NULL;
        scheduler->outstanding--;
    }
    return waiting;
}

bool scheduler_init(struct scheduler *scheduler, uv_loop_t *loop, size_t workers,
                    void (*progress)(struct scheduler *scheduler))
{
    /* A shift that has left its thread is not free until the loop has seen that. */
    size_t threads = workers + SPARE_THREADS, n_shifts = 2 * threads;
    char text[24];
    snprintf(text, sizeof text, "%zu", threads);
    *scheduler = (struct scheduler){.loop = loop,
                                    .workers = workers,
                                    .progress = progress,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .shifts = calloc(n_shifts, sizeof(struct shift))};
    if (!scheduler->shifts || setenv("UV_THREADPOOL_SIZE", text, 1) != 0 ||
        uv_async_init(loop, &scheduler->signal, on_signal) != 0)
        return false;
    list_init(&scheduler->free_shifts);
    list_init(&scheduler->lanes);
    list_init(&scheduler->finished);
    list_init(&scheduler->helping);
    for (size_t i = 0; i < n_shifts; i++) {
        scheduler->shifts[i].scheduler = scheduler;
        list_append(&scheduler->free_shifts, &scheduler->shifts[i].link);
    }
    uv_unref((uv_handle_t *)&scheduler->signal);
    return true;
}

void scheduler_close(struct scheduler *scheduler)
{
    uv_mutex_lock(&scheduler->lock);
    scheduler->closed = true;
    uv_mutex_unlock(&scheduler->lock);
    uv_close((uv_handle_t *)&scheduler->signal, NULL);
}

void scheduler_free(struct scheduler *scheduler)
{
    free(scheduler->shifts);
}
