#include "service/scheduling/scheduler.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

/* Slow tasks may take only some of the spare threads, so that quick ones always find one. */
enum { SPARE_THREADS = 4, SPARE_THREADS_FOR_SLOW = 2 };

/* The helpers of one task. They may leave after it has finished, so they hold references. */
struct helper_group {
    struct task *task;
    atomic_bool dismissed;
    atomic_size_t inside; /* helpers that may touch the task */
    size_t references;
};

/* One request to libuv's pool: a thread that works until no task can start, or else a helper. */
struct work_item {
    uv_work_t request;
    struct list link; /* in `free_items` or `helping` */
    struct scheduler *scheduler;
    struct task *task;
    struct helper_group *group;
    atomic_bool recalled;
};

void lane_init(struct lane *lane, enum lane_kind kind)
{
    *lane = (struct lane){.kind = kind};
    list_init(&lane->link);
    list_init(&lane->tasks);
}

/* Under the lock */

static void enqueue(struct scheduler *scheduler, struct task *task, bool first)
{
    if (list_empty(&task->lane->tasks))
        list_append(&scheduler->lanes, &task->lane->link);
    (first ? list_prepend : list_append)(&task->lane->tasks, &task->link);
    task->waiting = true;
    scheduler->waiting++;
}

static void dequeue(struct scheduler *scheduler, struct task *task)
{
    list_remove(&task->link);
    if (list_empty(&task->lane->tasks))
        list_remove(&task->lane->link);
    task->waiting = false;
    scheduler->waiting--;
}

static bool can_start(const struct scheduler *scheduler, const struct task *task)
{
    const struct lane *lane = task->lane;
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

static void recall(struct scheduler *scheduler, struct work_item *helper)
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
    dequeue(scheduler, task);
    lane->running++;
    scheduler->running++;
    scheduler->running_slow += !task->quick;
    if (scheduler->helpers && scheduler->running + scheduler->helpers > scheduler->workers)
        recall(scheduler, CONTAINER_OF(scheduler->helping.next, struct work_item, link));
    return task;
}

static void stop(struct scheduler *scheduler, struct task *task)
{
    struct lane *lane = task->lane;
    lane->running--;
    scheduler->running--;
    scheduler->running_slow -= !task->quick;
}

/* On the pool's threads */

void task_dismiss_helpers(struct task *task)
{
    if (!task->group)
        return;
    task->group->dismissed = true;
    while (task->group->inside)
        sched_yield();
}

static void work(uv_work_t *request)
{
    struct work_item *item = CONTAINER_OF(request, struct work_item, request);
    struct scheduler *scheduler = item->scheduler;
    for (struct task *task = item->task; task;) {
        bool again = task->work(task);
        task_dismiss_helpers(task);
        uv_mutex_lock(&scheduler->lock);
        stop(scheduler, task);
        if (again)
            enqueue(scheduler, task, false);
        else
            list_append(&scheduler->finished, &task->link);
        task = start_next(scheduler);
        if (task && !again) /* the end of an item wakes the loop anyway */
            uv_async_send(&scheduler->signal);
        uv_mutex_unlock(&scheduler->lock);
    }
}

static bool stay(void *context)
{
    struct work_item *helper = context;
    return !atomic_load_explicit(&helper->recalled, memory_order_relaxed) &&
           !atomic_load_explicit(&helper->group->dismissed, memory_order_relaxed);
}

static void help(uv_work_t *request)
{
    struct work_item *helper = CONTAINER_OF(request, struct work_item, request);
    struct scheduler *scheduler = helper->scheduler;
    struct helper_group *group = helper->group;
    group->inside++;
    if (!group->dismissed)
        group->task->help(group->task, stay, helper);
    group->inside--;
    uv_mutex_lock(&scheduler->lock);
    if (!atomic_load(&helper->recalled))
        recall(scheduler, helper);
    uv_mutex_unlock(&scheduler->lock);
}

/* On the loop */

static void end_item(uv_work_t *request, int status);

static void release_group(struct helper_group *group)
{
    if (group && --group->references == 0)
        free(group);
}

static struct work_item *take_item(struct scheduler *scheduler)
{
    return CONTAINER_OF(list_pop(&scheduler->free_items), struct work_item, link);
}

static bool can_lend(const struct scheduler *scheduler)
{
    return scheduler->running + scheduler->helpers < scheduler->workers &&
           !list_empty(&scheduler->free_items);
}

/* Under the lock */
static void lend_helpers(struct scheduler *scheduler, struct task *task)
{
    if (!task->helpers || task->group || !can_lend(scheduler) ||
        !(task->group = malloc(sizeof *task->group)))
        return;
    *task->group = (struct helper_group){.task = task, .references = 1};
    scheduler->helped++;
    for (size_t i = 0; i < task->helpers && can_lend(scheduler); i++) {
        struct work_item *helper = take_item(scheduler);
        helper->group = task->group;
        helper->group->references++;
        atomic_store(&helper->recalled, false);
        list_append(&scheduler->helping, &helper->link);
        scheduler->helpers++;
        uv_queue_work(scheduler->loop, &helper->request, help, end_item);
    }
}

static void dispatch(struct scheduler *scheduler)
{
    while (!list_empty(&scheduler->free_items)) {
        uv_mutex_lock(&scheduler->lock);
        struct task *task = start_next(scheduler);
        struct work_item *item = task ? take_item(scheduler) : NULL;
        if (task && list_empty(&scheduler->lanes))
            lend_helpers(scheduler, task);
        uv_mutex_unlock(&scheduler->lock);
        if (!task)
            return;
        item->task = task;
        uv_queue_work(scheduler->loop, &item->request, work, end_item);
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
        release_group(task->group);
        task->group = NULL;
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

static void end_item(uv_work_t *request, int status)
{
    (void)status;
    struct work_item *item = CONTAINER_OF(request, struct work_item, request);
    release_group(item->group);
    item->group = NULL;
    list_append(&item->scheduler->free_items, &item->link);
    finish_tasks(item->scheduler);
}

void scheduler_submit(struct scheduler *scheduler, struct task *task)
{
    scheduler->outstanding++;
    uv_mutex_lock(&scheduler->lock);
    enqueue(scheduler, task, task->resumes);
    uv_mutex_unlock(&scheduler->lock);
    dispatch(scheduler);
}

bool scheduler_withdraw(struct scheduler *scheduler, struct task *task)
{
    uv_mutex_lock(&scheduler->lock);
    bool waiting = task->waiting;
    if (waiting)
        dequeue(scheduler, task);
    uv_mutex_unlock(&scheduler->lock);
    if (waiting) {
        release_group(task->group);
        task->group = NULL;
        scheduler->outstanding--;
    }
    return waiting;
}

bool scheduler_init(struct scheduler *scheduler, uv_loop_t *loop, size_t workers,
                    void (*progress)(struct scheduler *scheduler))
{
    /* An item that has left its thread is not free until the loop has seen that. */
    size_t threads = workers + SPARE_THREADS, n_items = 2 * threads;
    char text[24];
    snprintf(text, sizeof text, "%zu", threads);
    *scheduler = (struct scheduler){.loop = loop,
                                    .workers = workers,
                                    .progress = progress,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .items = calloc(n_items, sizeof(struct work_item))};
    if (!scheduler->items || setenv("UV_THREADPOOL_SIZE", text, 1) != 0 ||
        uv_async_init(loop, &scheduler->signal, on_signal) != 0)
        return false;
    list_init(&scheduler->free_items);
    list_init(&scheduler->lanes);
    list_init(&scheduler->finished);
    list_init(&scheduler->helping);
    for (size_t i = 0; i < n_items; i++) {
        scheduler->items[i].scheduler = scheduler;
        list_append(&scheduler->free_items, &scheduler->items[i].link);
    }
    uv_unref((uv_handle_t *)&scheduler->signal);
    return true;
}

void scheduler_close(struct scheduler *scheduler)
{
    uv_close((uv_handle_t *)&scheduler->signal, NULL);
}

void scheduler_free(struct scheduler *scheduler)
{
    free(scheduler->items);
}
