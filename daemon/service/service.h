/*
 * The service: stores graphs, keeps them compiled within a memory budget, and schedules their
 * runs. It knows no protocol. Call it on the loop's thread, except where a comment says more.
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

#include <tosa/card.h>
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
    const char *isa;       /* --isa; NULL for the CPU's best */
    uint64_t workers;      /* --workers: threads that compute */
    uint64_t memory;       /* --memory: bytes for plans, arenas, sessions and bodies together */
    uint64_t store_quota;  /* --store-quota: bytes of graphs in the store */
    uint64_t queue;        /* --queue: requests that may wait for one model, or for the store */
    uint64_t timeout_ms;   /* --timeout: the longest that a request may wait, compile and compute */
    uint64_t max_sessions; /* --max-sessions */
    uint64_t session_idle_ms; /* --session-idle: a session that is unused for this long ends */
    uint64_t inline_us;       /* --inline-us: a run this quick stays on the loop; 0 for none */
    uint64_t max_pixels;      /* --max-pixels: of a picture in a run */
};

/* All but `store` and `graphs`. Workers and memory follow the CPU affinity and the cgroup. */
struct service_config service_default_config(void);

/* Opens the store. What `config` points to must outlive the service. It sizes libuv's pool, so
 * nothing may use that earlier (uv_queue_work, or uv_fs_* and uv_getaddrinfo with a callback). */
struct service *service_new(uv_loop_t *loop, const struct service_config *config,
                            struct service_error *error);

/* Turns the service unready. It still takes jobs: when to stop reading is up to the protocols. */
void service_drain(struct service *service);
bool service_ready(const struct service *service);  /* neither warming up nor draining */
size_t service_jobs(const struct service *service); /* in flight */

/* Ends the jobs in flight, and any later one, with SERVICE_BUSY. Once their `done` has been called,
 * the service holds nothing open on the loop. Free it after uv_run has returned. */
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
    const char *format;  /* of its file, as in tosa_graph_info */
    tosa_signature signature;
    bool dynamic;
    size_t state_size; /* bytes of its variables */
    size_t size;       /* bytes of its file */
    /* What the file carries, under a served file's STEM.card.json, under the stored card. */
    const tosa_card *card;
};

/* Which model a request came to, for the log and the metrics. All zero means none. */
struct service_subject {
    char name[SERVICE_MAX_NAME + 1]; /* that the request used, or else the id's first 12 digits */
    char id[SERVICE_ID_LENGTH + 1];
};

struct service_version {
    char id[SERVICE_ID_LENGTH + 1];
    uint64_t time_ms; /* since the epoch, when the name came to point here */
};

struct service_name {
    char name[SERVICE_MAX_NAME + 1];
    bool fixed;                      /* it is served from the command line */
    size_t n_history;                /* at least 1 */
    struct service_version *history; /* the present one first, then ever older ones */
};

/* A model in a list. */
struct service_entry {
    char id[SERVICE_ID_LENGTH + 1];
    size_t size;
    bool fixed;  /* it is served from the command line */
    bool loaded; /* it is in memory */
    size_t n_names;
    char **names;   /* sorted */
    bool *unloaded; /* for each name; or, if there is none, one for the id */
    struct service_statistics statistics;
};

/* It and all that it points to last until `done` returns. */
struct service_reply {
    const struct service_error *error; /* NULL on success; if not, the rest may be unset */
    struct service_subject subject;    /* set on failure too, if the model exists */
    /* From upload, describe, set_name, load, set_card, run and start_session: */
    const struct service_model *model;
    const struct service_statistics *statistics;
    bool created;  /* upload: the graph was not there before; start_session: nor the session */
    bool unloaded; /* describe: the reference is not ready, until service_load */
    /* From upload and set_name, if the name pointed to another model; otherwise NULL: */
    const char *previous_id;
    const char *signature_change; /* a sentence, if the inputs or outputs differ from that one's */
    int fd; /* open_graph: the file, of `size` bytes. Duplicate it, and read only with offsets */
    size_t size;
    size_t n_names;
    const struct service_name *names; /* list_names: sorted */
    size_t n_entries;
    const struct service_entry *entries; /* list: sorted by id */
};

typedef void service_done(void *context, const struct service_reply *reply);

/* For a client that has gone: stops the work. `done` is still called, perhaps before this returns,
 * and most likely with SERVICE_CANCELLED. */
void service_cancel(struct service_job *job);

/* Calls `work` on a worker unless the job is refused or cancelled first: for a large message that a
 * protocol must unpack before it knows the model. */
struct service_job *service_offload(struct service *service,
                                    void (*work)(void *context, const tosa_guard *guard),
                                    service_done *done, void *context);

/* Models and names */

/* Compiles a graph, stores it durably, and points `name` at it unless that is NULL. `bytes` must
 * last until `done`. */
struct service_job *service_upload(struct service *service, const void *bytes, size_t size,
                                   const char *name, service_done *done, void *context);
struct service_job *service_describe(struct service *service, const char *reference,
                                     service_done *done, void *context);
struct service_job *service_list(struct service *service, service_done *done, void *context);

/* Deletes a model, and with it `reference` if that is a name. Any other name is a conflict. */
struct service_job *service_delete(struct service *service, const char *reference,
                                   service_done *done, void *context);
struct service_job *service_set_name(struct service *service, const char *name,
                                     const char *reference, service_done *done, void *context);
struct service_job *service_drop_name(struct service *service, const char *name, service_done *done,
                                      void *context);

/* All the names, or with `name` just that one, and what each has pointed to. */
struct service_job *service_list_names(struct service *service, const char *name,
                                       service_done *done, void *context);

/* The VERSION of a name that is served from a folder's NAME/VERSION/, and 1 for anything else. */
int64_t service_version_of(const struct service *service, const char *reference);

/* The bytes that were uploaded. */
struct service_job *service_open_graph(struct service *service, const char *reference,
                                       service_done *done, void *context);

/* Checks a card against the model and stores it, in place of any earlier one; NULL removes that.
 * `json` must last until `done`. To read a card, describe its model. */
struct service_job *service_set_card(struct service *service, const char *reference,
                                     const char *json, size_t size, service_done *done,
                                     void *context);

/* Unloading frees a model's memory, and its runs under that reference then get SERVICE_UNLOADED.
 * Nothing is deleted. Loading undoes that: it reads a served file again, or finds a new one, and
 * compiles the model. An upload or a move of the name undoes it too, and so does a restart. */
struct service_job *service_unload(struct service *service, const char *reference,
                                   service_done *done, void *context);
struct service_job *service_load(struct service *service, const char *reference, service_done *done,
                                 void *context);

/* Verifies and serves the command line's graphs, and follows their files from then on. It fails for
 * an argument that cannot be served, but passes over a bad file in a folder. The service is then
 * unready until service_warm has compiled the named models, as far as the budget allows. */
struct service_job *service_start(struct service *service, service_done *done, void *context);
struct service_job *service_warm(struct service *service, service_done *done, void *context);

/* Reads the command line's graphs and folders again, at once. It fails if any file is passed over,
 * whose name then stays as it was. */
struct service_job *service_reload(struct service *service, service_done *done, void *context);

/* Runs */

/* What `read_inputs` works with. It lasts until that returns. */
struct service_reading {
    const struct service_model *model;
    tosa_inputs *inputs; /* already under the guard, and with the state that the card feeds back */
    const tosa_guard *guard; /* for other memory and long work, such as a picture's */
    uint64_t max_pixels;
};

/* It and all that it points to last until `encode` returns. */
struct service_result {
    const struct service_model *model;
    const tosa_guard *guard; /* for long work, and for memory beyond the answer itself */
    size_t samples;
    size_t n_outputs;
    const tosa_tensor *outputs; /* stacked, for a batch */
    size_t n_steps;             /* 0 without `profile` */
    const tosa_step *steps;
    const double *step_ms; /* summed over a batch */
};

/* `read_inputs` and then `encode` are called on a worker or, if the run is surely cheap, on the
 * loop. They must not call the service, except for service_fail and its kin. Where memory is short,
 * either may be called afresh once there is room: after its guard refused, for example. */
struct service_request {
    const char *reference;
    size_t n_outputs;           /* tensors to return in place of the graph's outputs, */
    const char *const *outputs; /* by name; "*" stands for all */
    bool strict, profile;
    bool real;     /* quantize the inputs, and turn the outputs that have a scale into FP32 */
    bool pictures; /* the body may hold one, so its size says nothing of the work to read it */
    const char *session; /* or NULL. Its runs take turns in the order of these calls */
    bool session_start;  /* start or reset the session first */
    bool session_end;    /* if this run succeeds, it is the session's last */
    uint64_t timeout_ms; /* 0, or a deadline that counts if it is shorter than the server's */
    size_t body_size;    /* bytes to read, uncompressed: a large body leaves the loop */
    bool text_answer;    /* `encode` writes numbers as text, which takes more time and memory */
    size_t batch;        /* samples in flat lists and raw bytes; 0 if the client did not say */

    /* Adds every input to `inputs`, which the service makes from the model's signature, finishes
     * and frees. What they borrow, such as the body, must last until `done`. */
    bool (*read_inputs)(void *context, const struct service_reading *reading,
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

/* Memory that a protocol holds. Any thread may call these. */

/* The share of --memory that bodies may hold, and so the largest that one can be. */
size_t service_body_limit(const struct service *service);

/* Claims room for a body before it is buffered, evicting plans if need be. It fails with
 * SERVICE_TOO_LARGE if there never can be room, and with SERVICE_BUSY if there is none now. */
bool service_reserve(struct service *service, size_t size, struct service_error *error);
/* Counts what is already allocated, such as an answer on its way out. */
void service_charge(struct service *service, size_t size);
void service_release(struct service *service, size_t size);

/* Metrics */

enum service_protocol { SERVICE_HTTP, SERVICE_GRPC, SERVICE_PROTOCOLS };

/* Counts an answer of any kind. gRPC gives the HTTP status that matches its own. */
void service_count_request(struct service *service, enum service_protocol protocol, int status);

/* Counts the answer to a run by its model, unless `subject` is all zero. */
void service_count_run(struct service *service, const struct service_subject *subject, int status,
                       uint64_t ns);

/* The subject of a request that was refused before it became a job. */
struct service_subject service_identify(struct service *service, const char *reference);

void service_count_connection(struct service *service, enum service_protocol protocol, int change);

/* In Prometheus's text format, version 0.0.4. open_memstream makes a string of it. */
void service_write_metrics(const struct service *service, FILE *out);
