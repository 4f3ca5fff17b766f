/*
 * The scheduler decides what libuv's pool does next. Tasks wait in lanes, one for each model and a
 * few for other work, and a free worker serves the lane that has the fewest running. A worker takes
 * its next task by itself, so a busy loop never leaves it idle.
 *
 * When all the workers are busy, a lane with nothing running gets one of a few spare threads, and
 * the system shares the CPUs out. So no task waits for a slow one of another lane.
 *
 * Call it on the loop's thread.
 */
#pragma once

#include <stdatomic.h>
#include <uv.h>

#include "util/list.h"

enum lane_kind {
    LANE_PARALLEL,
    LANE_SERIAL, /* one task at a time, in order */
};

struct lane {
    struct list link; /* in the scheduler, while it has tasks waiting */
    struct list tasks;
    size_t running;
    enum lane_kind kind;
};

struct task {
    bool (*work)(struct task *task);   /* on a worker; true queues the task again */
    void (*finish)(struct task *task); /* on the loop */
    struct lane *lane;
    bool quick;   /* it takes milliseconds at most, or waits rather than computes */
    bool resumes; /* it goes on with work that has had its wait, so it is first in its lane */

    /* Up to `helpers` idle workers each call `help`, which returns once `stay` gives false. */
    size_t helpers;
    void (*help)(struct task *task, bool (*stay)(void *context), void *context);

    struct list link;
    struct helper_group *group;
    bool waiting;
};

struct scheduler {
    uv_loop_t *loop;
    size_t workers;
    size_t outstanding;                            /* tasks that are not yet finished */
    uint64_t helped;                               /* tasks that got helpers */
    void (*progress)(struct scheduler *scheduler); /* called after tasks have finished */
    uv_async_t signal;
    struct work_item *items;
    struct list free_items;

    uv_mutex_t lock; /* guards what follows, and the lanes */
    struct list lanes, finished, helping;
    atomic_size_t running, waiting; /* tasks; any thread may read these without it */
    size_t running_slow, helpers;
};

bool scheduler_init(struct scheduler *scheduler, uv_loop_t *loop, size_t workers,
                    void (*progress)(struct scheduler *scheduler));

/* Closes its handle, once no task is outstanding. */
void scheduler_close(struct scheduler *scheduler);
void scheduler_free(struct scheduler *scheduler);

void lane_init(struct lane *lane, enum lane_kind kind);

void scheduler_submit(struct scheduler *scheduler, struct task *task);

/* Takes a task back if it is waiting, in which case `finish` is never called. */
bool scheduler_withdraw(struct scheduler *scheduler, struct task *task);

/* For `work` to call once it has no more use for its helpers. They have left when it returns. */
void task_dismiss_helpers(struct task *task);
