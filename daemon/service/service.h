/*
 * The service: stores graphs, keeps them compiled within a memory budget, and schedules their
 * runs. It knows no protocol. Call it on the loop's thread only.
 *
 * A function that takes a `service_done` starts a job, and calls `done` exactly once, on the loop.
 * If the job ended before the function returned, as a cheap run or a refusal does, the function
 * returns NULL; otherwise it returns a handle that is good until `done` is called. The structs and
 * strings that it is given are copied or no longer needed on return, unless their comments differ.
 *
 * A `reference` is a model's id in either case, a unique prefix of 12 or more digits, or a name.
 */
#pragma once

#include <stdio.h>

#include <tosa/codec.h>
#include <uv.h>

#include "service/error.h"

#define SERVICE_ID_LENGTH 64
#define SERVICE_MAX_NAME 128 /* bytes in the name of a model or a session */

struct service;
struct service_job;

/* Life cycle */

struct service_config {
    const char *store;         /* --store: the folder, which is made if it is missing */
    const char *const *graphs; /* [NAME=]GRAPH or FOLDER, from the command line */
    size_t n_graphs;
    const char *isa;          /* --isa; NULL for the CPU's best */
    uint64_t workers;         /* --workers: threads that compute */
    uint64_t memory;          /* --memory: bytes for plans, arenas, sessions and bodies together */
    uint64_t store_quota;     /* --store-quota: bytes of graphs in the store */
    uint64_t queue;           /* --queue: requests that may wait for one model, or for the store */
    uint64_t timeout_ms;      /* --timeout: the longest that a run may wait and compute */
    uint64_t max_sessions;    /* --max-sessions */
    uint64_t session_idle_ms; /* --session-idle: a session that is unused for this long ends */
    uint64_t inline_us;       /* --inline-us: a run this quick stays on the loop; 0 for none */
};

/* All but `store` and `graphs`. Workers and memory follow the CPU affinity and the cgroup. */
struct service_config service_default_config(void);

/* Opens the store and checks the command line's graphs. What `config` points to must outlive the
 * service. It sizes libuv's pool, so nothing may use that earlier (uv_queue_work, or uv_fs_* and
 * uv_getaddrinfo with a callback). */
struct service *service_new(uv_loop_t *loop, const struct service_config *config,
                            struct service_error *error);

/* Turns the service unready. It still takes jobs: when to stop reading is up to the protocols. */
void service_drain(struct service *service);
bool service_ready(const struct service *service);
size_t service_jobs(const struct service *service); /* in flight */

/* Ends the jobs in flight, and any later one, with 503. Once their `done` has been called, the
 * service holds nothing open on the loop. Free it after uv_run has returned. */
void service_stop(struct service *service);
void service_free(struct service *service);

/* Jobs */

struct service_statistics {
    uint64_t last_run_ms; /* since the epoch; 0 if there was none */
    uint64_t successes, failures;
    uint64_t samples; /* in the successes: a batch counts each of its own */
    uint64_t success_ns, failure_ns;
    uint64_t queue_ns, decode_ns, compute_ns, encode_ns; /* parts of success_ns */
};

struct service_model {
    char id[SERVICE_ID_LENGTH + 1];
    const char *version; /* of TOSA */
    tosa_signature signature;
    bool dynamic;
    size_t state_size; /* bytes of its variables */
    size_t size;       /* bytes of its file */
};

/* A model in a list. */
struct service_entry {
    char id[SERVICE_ID_LENGTH + 1];
    size_t size;
    bool fixed;  /* it is served from the command line */
    bool loaded; /* a plan of it is in memory */
    size_t n_names;
    char **names; /* sorted */
    struct service_statistics statistics;
};

/* It and all that it points to last until `done` returns. */
struct service_reply {
    const struct service_error *error; /* NULL on success; if not, the rest may be unset */
    /* From upload, describe, set_name, run and start_session: */
    const struct service_model *model;
    const struct service_statistics *statistics;
    bool created; /* upload: the graph was not there before; start_session: nor the session */
    size_t n_entries;
    const struct service_entry *entries; /* list: sorted by id */
};

typedef void service_done(void *context, const struct service_reply *reply);

/* For a client that has gone: stops the work. `done` is still called, perhaps before this returns,
 * and most likely with SERVICE_CANCELLED. */
void service_cancel(struct service_job *job);

/* Calls `work` on a worker unless the job is refused or cancelled first: for a large message that a
 * protocol must unpack before it knows the model. */
struct service_job *service_offload(struct service *service, void (*work)(void *context),
                                    service_done *done, void *context);

/* Models and names */

/* Compiles a graph, stores it durably, and points `name` at it unless that is NULL. `bytes` must
 * last until `done`. */
struct service_job *service_upload(struct service *service, const void *bytes, size_t size,
                                   const char *name, service_done *done, void *context);
struct service_job *service_describe(struct service *service, const char *reference,
                                     service_done *done, void *context);
struct service_job *service_list(struct service *service, service_done *done, void *context);

/* Deletes a model, and with it `reference` if that is a name. Any other name for it gives 409. */
struct service_job *service_delete(struct service *service, const char *reference,
                                   service_done *done, void *context);
struct service_job *service_set_name(struct service *service, const char *name,
                                     const char *reference, service_done *done, void *context);
struct service_job *service_drop_name(struct service *service, const char *name, service_done *done,
                                      void *context);

/* Reads the command line's graphs and folders again. On an error, the old ones stay. */
struct service_job *service_reload(struct service *service, service_done *done, void *context);

/* Runs */

/* It and all that it points to last until `encode` returns. */
struct service_result {
    const struct service_model *model;
    size_t n_outputs;
    const tosa_tensor *outputs; /* stacked, for a batch */
    size_t n_steps;             /* 0 without `profile` */
    const tosa_step *steps;
    const double *step_ms; /* summed over a batch */
};

/* `decode` and then `encode` are each called at most once, on a worker or, if the run is surely
 * cheap, on the loop. They must not call the service, except for service_fail and its kin. */
struct service_request {
    const char *reference;
    size_t n_outputs;           /* tensors to return in place of the graph's outputs, */
    const char *const *outputs; /* by name; "*" stands for all */
    bool strict, profile;
    const char *session; /* or NULL. Its runs take turns in the order of these calls */
    bool session_start;  /* start or reset the session first */
    bool session_end;    /* this run is its last */
    uint64_t timeout_ms; /* 0, or a deadline that counts if it is shorter than the server's */
    size_t body_size;    /* bytes that `decode` reads, uncompressed: a large body leaves the loop */
    bool text_answer;    /* `encode` writes numbers as text, which takes more time and memory */
    size_t batch;        /* samples in flat lists and raw bytes; 0 if the client did not say */

    /* Adds every input to `inputs`, which the service makes from the model's signature, finishes
     * and frees. What they borrow, such as the body, must last until `done`. */
    bool (*decode)(void *context, const struct service_model *model, tosa_inputs *inputs,
                   struct service_error *error);
    /* Writes the answer to somewhere in `context`, for `done` to send. */
    bool (*encode)(void *context, const struct service_result *result, struct service_error *error);
};

struct service_job *service_run(struct service *service, const struct service_request *request,
                                service_done *done, void *context);

/* Fails as a run of that model would just now, if that is for a full queue. */
bool service_check_queue(struct service *service, const char *reference,
                         struct service_error *error);

/* Starts a session, or resets it to the initial values. */
struct service_job *service_start_session(struct service *service, const char *reference,
                                          const char *session, service_done *done, void *context);
struct service_job *service_end_session(struct service *service, const char *reference,
                                        const char *session, service_done *done, void *context);

/* Memory that a protocol holds */

/* The share of --memory that bodies may hold, and so the largest that one can be. */
size_t service_body_limit(const struct service *service);

/* Claims room for a body before it is buffered, evicting plans if need be. It fails with 413 if
 * there never can be room, and with 503 if there is none now. */
bool service_reserve(struct service *service, size_t size, struct service_error *error);
/* Counts what is already allocated, such as an answer on its way out. */
void service_charge(struct service *service, size_t size);
void service_release(struct service *service, size_t size);

/* Metrics */

enum service_protocol { SERVICE_HTTP, SERVICE_GRPC, SERVICE_PROTOCOLS };

/* Counts an answer of any kind. gRPC gives the HTTP status that matches its own. */
void service_count_request(struct service *service, enum service_protocol protocol, int status);
void service_count_connection(struct service *service, enum service_protocol protocol, int change);

/* In Prometheus's text format, version 0.0.4. open_memstream makes a string of it. */
void service_write_metrics(const struct service *service, FILE *out);
