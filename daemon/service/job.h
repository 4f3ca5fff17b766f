/*
 * The inside of the service, and the job that each request becomes.
 *
 * A job advances by steps on the loop. A step either leaves the job waiting (for tasks, a plan,
 * memory or a turn) or ends it. The `job_need_*` functions return true once the job has what it
 * needs; if not, they have done one of those two things, and a waiting job repeats its step later.
 */
#pragma once

#include "service/catalog.h"

struct service {
    uv_loop_t *loop;
    struct service_config config;
    struct scheduler scheduler;
    struct cache cache;
    struct sessions sessions;
    struct catalog catalog;
    struct metrics metrics;
    struct lane disk, hashing, listing, reloading, offloading;

    struct list jobs;
    struct list woken;   /* jobs to take a step at the loop's next turn */
    struct list starved; /* jobs that wait for memory */
    size_t n_jobs;
    size_t n_chores, n_offloads; /* the queues of the jobs that are not runs */
    uv_idle_t stepper;
    uv_timer_t alarm, ticker;
    uint64_t alarm_ms; /* the earliest deadline */
    unsigned quiet_ticks;
    bool draining, stopped;
};

struct job_task {
    struct task task;
    struct service_job *job;
    struct list link;
    bool background; /* the job goes on without it, but does not end before it */
};

/* Each kind of job is a struct that starts with this. */
struct service_job {
    struct service *service;
    void (*step)(struct service_job *job);
    void (*clean)(struct service_job *job); /* before `done`; may be NULL */
    void (*free)(struct service_job *job);  /* after it; may be NULL */
    service_done *done;
    void *context;
    struct service_reply reply;

    struct model *model;
    struct plan *plan;
    size_t *queue; /* the count that it was admitted under */
    size_t memory; /* that it has claimed */
    uint64_t timeout_ms, deadline_ms, starved_ms;
    atomic_int aborted; /* the status to end with, or 0; its tasks poll this */

    struct list link, wait, tasks;
    size_t awaited; /* tasks that are not in the background */
    bool lender;    /* a build reads its bytes, so it has to wait for that */
    bool hopeless;  /* nothing is under way that could free memory for it */
    bool ending;
    bool *ended;

    bool failed;
    struct service_error error;
};

void jobs_init(struct service *service);
void jobs_wake(struct list *waiters);
void jobs_retry_starved(struct service *service);

/* Gives freed memory back to the system in a moment, once the protocol has freed its part too. */
void jobs_trim_soon(struct service *service);

/* A zeroed job of `size` bytes. Without memory it calls `done` and returns NULL. */
void *job_new(struct service *service, size_t size, service_done *done, void *context);

/* Takes the first step, or ends the job with its error unless `ok`. Returns the public handle. */
struct service_job *job_start(struct service_job *job, bool ok,
                              void (*step)(struct service_job *job));

/* Whether a queue that holds `queued` jobs takes another. */
bool service_has_place(const struct service *service, size_t queued, struct service_error *error);

/* These fill in the job's error if they fail. */
bool job_admit(struct service_job *job, size_t *queue);
bool job_admit_chore(struct service_job *job);
bool job_resolve(struct service_job *job, const char *reference);

/* Ends the job, with its error unless `ok`. */
void job_end(struct service_job *job, bool ok);
void job_succeed(struct service_job *job);

/* Submits a task, whose `work` sets the job's `failed` if it fills in the error. The job takes its
 * next step once all such tasks have succeeded. */
void job_spawn(struct service_job *job, struct job_task *task);

/* Has a job that waits in no list take a step soon. */
void job_wake(struct service_job *job);

/* The plan of `variant` for the job's model, built from `bytes` unless that is NULL. */
bool job_need_plan(struct service_job *job, const struct variant *variant, const void *bytes);

/* Raises the job's claim to `size` bytes in all. */
bool job_need_memory(struct service_job *job, size_t size);

/* Seats in the lane of the job's plan, for `count` tasks if there is room. */
bool job_need_seats(struct service_job *job, size_t count);

/* What a claim of `size` must leave free, so that large requests never crowd out small ones. */
size_t service_headroom(const struct service *service, size_t size);
bool service_fail_memory_full(const struct service *service, struct service_error *error);
