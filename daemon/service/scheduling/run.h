/*
 * A run: read the inputs, compute each sample, encode. Usually that is one trip to a worker, or
 * none. It comes back to the loop in between for a dynamic graph's plan, or to spread a batch.
 *
 * It claims memory as it goes. If it is refused, it gives everything up, waits on the loop for all
 * that it wanted, and starts again.
 */
#pragma once

#include "service/scheduling/job.h"

struct run_job {
    struct service_job job;
    struct service_request request; /* with its own copy of the strings that it still needs */
    char session_name[2 * SERVICE_MAX_NAME];
    struct plan_variant variant;
    const char **names; /* of the variant's outputs, if there are more than the request has */
    size_t n_added;     /* those at their end, which only the session wants */

    struct session *session;
    struct list turn;
    size_t wanted;      /* the most memory that it was refused */
    bool short_of_room; /* and has not been granted since */
    bool chosen;        /* the variant is */
    bool awaits_turn, left_loop;
    bool in_place; /* it changes the session's own variables, and keeps its arena to undo that */

    tosa_inputs *inputs;
    tosa_tensor *outputs;     /* the plan's, with all the samples stacked */
    struct tensor_block *fed; /* the data of those that the session keeps, */
    struct tensor_block *own; /* and of the others */
    void *variables;          /* unless in place: a copy, for the session if all goes well */
    double *step_ms;
    tosa_batch *_Atomic batch;
    struct arena *_Atomic arena; /* kept, or taken by the loop after a worker found none */
    size_t samples;

    struct job_task *pieces; /* if there are several; each takes the next sample in turn */
    atomic_size_t working;
    atomic_bool all_started; /* every sample has */
    atomic_bool lacks_arena;
    bool encoded;

    uint64_t start_ns, queue_ns, decode_ns, encode_ns;
    atomic_uint_fast64_t compute_ns;
};

/* These are for a worker, or for the loop if the run is cheap. A failure sets the job's `failed`,
 * and a lack of memory its claim's `wanted`. */

bool run_read(struct run_job *run);

/* Allocates the outputs and the batch. */
bool run_prepare(struct run_job *run);

/* Goes as far as it can without the loop. Returns whether to come again. */
bool run_proceed(struct run_job *run, struct task *task);
void run_help(struct run_job *run, bool (*stay)(void *context), void *context);

/* Frees all that those made, and undoes what they did to the session. */
void run_reset(struct run_job *run);

/* Outputs */

/* Settles the variant, but for its shapes. It needs the card. */
bool run_choose_outputs(struct run_job *run);

/* Bytes for the outputs and the answer. */
size_t run_output_size(const struct run_job *run);
bool run_allocate_outputs(struct run_job *run);

/* Hands the outputs that the client is to see to the request's `encode`. */
bool run_encode(struct run_job *run);
