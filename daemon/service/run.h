/* A run: decode, compute each sample, encode. Usually that is one trip to a worker, or none. Where
 * decoding shows a batch or the shapes of a dynamic graph, the run comes back to the loop for the
 * memory or the plan that it needs. */
#pragma once

#include "service/job.h"

struct run {
    struct service_job job;
    struct service_request request; /* without its strings */
    struct variant *variant;        /* NULL for the default */
    struct session *session;
    struct list turn;
    bool awaits_turn, left_loop;

    tosa_inputs *inputs;
    size_t samples;       /* that `outputs` has room for */
    tosa_tensor *outputs; /* with one sample's shapes; one block with their data */
    void *state;          /* a copy of the session's, which replaces that if all goes well */
    double *step_ms;
    bool encoded;

    struct job_task single, *pieces; /* the pieces of a batch each take the next sample in turn */
    atomic_size_t next_sample, working;
    uv_mutex_t lock; /* guards the error and the sums while there are pieces */
    size_t failed_sample;
    uint64_t start_ns, queue_ns, decode_ns, compute_ns, encode_ns;
};

/* These are for a worker, or for the loop if the run is cheap. A failure sets the job's `failed`.
 */

bool run_decode(struct run *run);

/* Goes as far as the run's plan and buffers allow. Returns whether to come again. */
bool run_proceed(struct run *run, struct arena *arena, struct task *task);
