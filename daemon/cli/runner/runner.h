/* Runs a model, in this process or on a daemon, for `run` and `compare`. */
#pragma once

#include "cli/model.h"
#include "cli/runner/client.h"

struct runner {
    struct model model;
    struct client_options daemon; /* used if it has a URL */
    int threads;
    bool in_session; /* the graph's variables carry on from sample to sample */

    /* Once it is open. */
    const struct backend *backend;
    void *state;
    const char *version; /* of TOSA */
    tosa_signature signature;
    void *variables; /* of a session in this process, as in tosa_batch_options.state */
};

/* A child parser in place of `model_argp`, whose input is a `struct runner`. */
extern const struct argp runner_argp;

/* Loads the graph, or finds it on the daemon. Its compile options count from the first run on. */
void runner_open(struct runner *runner);
void runner_close(struct runner *runner);

/* Runs every sample, and stacks the outputs. With ALL_WORKERS the work spreads over the threads; a
 * caller that is one of those threads passes its own number. `place` starts an error's message. */
enum { ALL_WORKERS = -1 };
struct tensors runner_run(struct runner *runner, int worker, const tosa_inputs *inputs,
                          const char *place);

struct backend {
    void (*open)(struct runner *runner);
    struct tensors (*run)(struct runner *runner, int worker, const tosa_inputs *inputs,
                          const char *place);
    void (*close)(struct runner *runner);
};

extern const struct backend local_backend, remote_backend;

/* Room for the outputs of all the samples, given those of one. */
struct tensors stack_new(const tosa_inputs *inputs, size_t count, const tosa_tensor outputs[]);

/* Runs the samples in turn, each on the card's state that the one before left in `last`. The very
 * first takes its state from `inputs`. An output whose shape changes is given as it ends up. */
struct tensors session_run(struct runner *runner, struct tensors *last, const tosa_inputs *inputs,
                           const char *place);
