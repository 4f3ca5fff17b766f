/*
 * The scheduler decides what libuv's pool does next. Tasks wait in lanes, one for each plan and a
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

#include <tosa/tosa.h>

#include "service/list.h"

enum lane_kind {
    LANE_PARALLEL,
    LANE_SERIAL, /* one task at a time, in order */
};

struct lane {
    struct list link; /* in the scheduler, while it has tasks waiting */
    struct list tasks;
    struct list seats; /* that no task has; see scheduler_add_seat */
    size_t running;
    enum lane_kind kind;
};

struct task {
    bool (*work)(struct task *task);   /* on a worker; true queues the task again */
    void (*finish)(struct task *task); /* on the loop */
    struct lane *lane;
    bool quick;      /* it takes milliseconds at most, or waits rather than computes */
    bool needs_seat; /* it starts only with one of its lane's seats */
    size_t helpers;  /* idle workers that it could use */

    /* For `work`: */
    struct list *seat;
    tosa_team *team; /* where the helpers are, or NULL if it got none */

    struct list link;
    struct crew *crew;
    bool waiting;
};

struct scheduler {
    uv_loop_t *loop;
    size_t workers;
    size_t outstanding;                            /* tasks that are not yet finished */
    uint64_t helped;                               /* tasks that got helpers */
    void (*progress)(struct scheduler *scheduler); /* called after tasks have finished */
    uv_async_t signal;
    struct shift *shifts;
    struct list free_shifts;

    uv_mutex_t lock; /* guards what follows, and the lanes */
    struct list lanes, finished, helping;
    atomic_size_t running; /* which the metrics read without it */
    size_t running_slow, helpers;
    bool closed;
};

bool scheduler_init(struct scheduler *scheduler, uv_loop_t *loop, size_t workers,
                    void (*progress)(struct scheduler *scheduler));

/* Closes its handle. Tasks still finish, and keep the loop running until they have. */
void scheduler_close(struct scheduler *scheduler);
void scheduler_free(struct scheduler *scheduler);

void lane_init(struct lane *lane, enum lane_kind kind);

/* A seat is something that a task needs to itself while it works, such as an arena. The seats of a
 * lane that has no tasks may be taken back from its list. */
void scheduler_add_seat(struct scheduler *scheduler, struct lane *lane, struct list *seat);

void scheduler_submit(struct scheduler *scheduler, struct task *task);

/* Takes a task back if it is waiting, in which case `finish` is never called. */
bool scheduler_withdraw(struct scheduler *scheduler, struct task *task);

/* For `work` to call as soon as it has no more use for its helpers. */
void task_dismiss_helpers(struct task *task);
