/*
 * The job that each request becomes.
 *
 * A job advances by steps on the loop. A step either leaves the job waiting (for tasks, a build,
 * memory or a turn) or ends it. The `job_need_*` functions return true once the job has what it
 * needs; if not, they have done one of those two things, and a waiting job repeats its step later.
 */
#pragma once

#include "service/models/plan.h"
#include "service/parts.h"

typedef void job_step(struct service_job *job);

struct job_task {
    struct task task;
    struct service_job *job;
    struct list link;
};

/* Each kind of job is a struct that starts with this. */
struct service_job {
    struct service *service;
    job_step *step;
    job_step *clean; /* before `done`; may be NULL */
    job_step *free;  /* after it; may be NULL */
    service_done *done;
    void *context;
    struct service_reply reply;

    char reference[SERVICE_MAX_NAME + 1];
    struct known_model *model;
    struct sidecar *sidecar;
    bool in_order; /* it must not pass an earlier job of its reference */
    bool unloaded;
    int fd;           /* the model's file, if the job brings it; or -1 */
    size_t body_size; /* of the request, which stays in memory meanwhile */

    struct cached_graph *graph;
    struct cached_card *card;
    struct cached_plan *plan;
    struct claim claim;
    size_t build_wanted; /* by a build that ran out of memory */
    const struct cache_entry *awaited_entry;

    size_t *queue; /* the count that it was admitted under */
    uint64_t timeout_ms, deadline_ms, starved_ms;
    atomic_int aborted; /* the status to end with, or 0; its tasks poll this */

    struct list link, wait, tasks;
    struct job_task task;
    bool (*work)(struct service_job *job);
    job_step *then, *resolved;
    char completed_id[SERVICE_ID_LENGTH + 1];
    struct service_job *child;
    bool awaits_child;
    bool awaits_build; /* it is starved for one */
    bool stalled;      /* nothing is under way that could free memory for it */
    bool ending;
    bool *ended;

    bool failed;
    struct service_error error;
};

void jobs_init(struct service *service);
void jobs_wake(struct list *waiters);

/* For whenever memory may have come free, or the last task have finished. */
void jobs_note_progress(struct service *service);

/* Gives freed memory back to the system in a moment, once the protocol has freed its part too. */
void jobs_trim_soon(struct service *service);

/* Whether a queue that holds `queued` jobs takes another. */
bool service_has_place(const struct service *service, size_t queued, struct service_error *error);

/* Starting */

/* A zeroed job of `size` bytes, under --timeout. Without memory it calls `done` and gives NULL. */
void *job_new(struct service *service, size_t size, service_done *done, void *context);

/* These fill in the job's error if they fail. */
bool job_admit(struct service_job *job, size_t *queue);
bool job_admit_management(struct service_job *job);
bool job_set_reference(struct service_job *job, const char *reference);

/* Takes the first step, or ends the job with its error unless `ok`. Returns the public handle. */
struct service_job *job_start(struct service_job *job, bool ok, job_step *step);

/* The same, but first finds the model of `reference`. */
struct service_job *job_start_on(struct service_job *job, bool ok, const char *reference,
                                 job_step *step);

/* Steps */

void job_go(struct service_job *job, job_step *step);

/* Finds the model of the job's reference, and goes on with `then`. */
void job_resolve(struct service_job *job, job_step *then);

/* Ends the job, with its error unless `ok`. */
void job_end(struct service_job *job, bool ok);
void job_succeed(struct service_job *job);

/* Calls `work` on a worker. If it fails, with the job's error, so does the job; if that is because
 * its guard refused memory, it is called again once there is room. */
void job_work(struct service_job *job, struct lane *lane, bool quick,
              bool (*work)(struct service_job *job), job_step *then);

/* The same for a change of the store, which waits for the lock however long that takes. */
void job_write(struct service_job *job, bool (*work)(struct service_job *job), job_step *then);

/* Submits a task, whose `work` sets the job's `failed` if it fills in the error. The job takes its
 * next step once all its tasks have succeeded. */
void job_spawn(struct service_job *job, struct job_task *task);

/* To wait for another job: expect it, start it with a `done` that calls job_child_done, and put its
 * handle in `child`. Whatever comes of that one, this job goes on with `then`. */
void job_expect_child(struct service_job *job, job_step *then);
service_done job_child_done;

/* Has a job that waits in no list take a step soon. */
void job_wake(struct service_job *job);

/* For its work on any thread: it polls the job's end, and reserves from its claim. */
tosa_guard job_guard(struct service_job *job);
bool job_is_aborted(void *job);

/* Needs */

/* Ends the job if its reference has been unloaded. */
bool job_check_loaded(struct service_job *job);

bool job_need_graph(struct service_job *job);
bool job_need_card(struct service_job *job); /* and the graph before it */

/* These need the graph first. A dynamic graph has no default plan. Its smallest one, with 1 for
 * each open dimension, packs the weights for all the others, though the graph may refuse that
 * shape. */
bool job_need_plan(struct service_job *job, const struct plan_variant *variant);
bool job_need_default_plan(struct service_job *job);
bool job_need_smallest_plan(struct service_job *job);

/* Raises the job's claim to `size` bytes in all. */
bool job_need_memory(struct service_job *job, size_t size);

bool service_fail_memory_full(const struct service *service, struct service_error *error);
