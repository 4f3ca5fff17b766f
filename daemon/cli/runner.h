/* Runs a model, in this process or on a daemon, for `run` and `compare`. */
#pragma once

#include "cli/client.h"
#include "cli/model.h"

struct runner {
    struct model model;
    struct client_options daemon; /* used if it has a URL */
    int threads;

    /* Once it is open. */
    const struct backend *backend;
    void *state;
    const char *version; /* of TOSA */
    tosa_signature signature;
};

/* A child parser in place of `model_argp`, whose input is a `struct runner`. */
extern const struct argp runner_argp;

/* Loads the graph, or finds it on the daemon. Its compile options count from the first run on. */
void runner_open(struct runner *runner);
void runner_close(struct runner *runner);

/* Runs every sample, and stacks the outputs. With ALL_WORKERS they spread over the threads; a
 * caller that is one of those threads passes its own number. `place` starts an error's message. */
enum { ALL_WORKERS = -1 };
struct tensors runner_run(struct runner *runner, int worker, const tosa_inputs *inputs,
                          const char *place);

struct backend {
    void (*open)(struct runner *runner);
    /* A worker makes one call at a time. */
    bool (*run)(struct runner *runner, int worker, const tosa_inputs *inputs, size_t sample,
                struct tensors *outputs, tosa_error *error);
    void (*close)(struct runner *runner);
};

extern const struct backend local_backend, remote_backend;
