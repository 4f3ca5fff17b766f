/* Sessions: a model's state, kept under a name between runs. The loop's thread owns them. */
#pragma once

#include "service/models/model.h"

/* Tensors with their names and data, as one block from malloc. */
struct tensor_block {
    size_t count, size;
    tosa_tensor tensors[];
};

struct session {
    char name[SERVICE_MAX_NAME + 1];
    struct known_model *model;
    bool started;             /* false until the run that starts it has succeeded */
    void *variables;          /* NULL for their initial values */
    struct tensor_block *fed; /* the outputs that the card feeds back; or NULL */
    struct list turns;        /* of the runs in flight, in order; the first may compute */
    struct list link;         /* in `open` until it ends; it lasts until its runs have ended too */
    uint64_t used_ms;
    size_t size;
};

struct sessions {
    const struct service_config *config;
    struct budget *budget;
    uv_loop_t *loop;
    struct list open; /* the least recently used first */
    size_t count;
};

void sessions_init(struct sessions *sessions, const struct service_config *config,
                   struct budget *budget, uv_loop_t *loop);

/* The session of that name, or NULL. */
struct session *sessions_find(struct sessions *sessions, struct known_model *model,
                              const char *name);
bool sessions_fail_missing(const struct known_model *model, const char *name,
                           struct service_error *error);

/* One that is not yet started, under a name that none has; or NULL. */
struct session *sessions_add(struct sessions *sessions, struct known_model *model, const char *name,
                             struct service_error *error);

/* Counts `size` bytes of state for a session, in place of what it had, if there is room. */
bool sessions_resize(struct sessions *sessions, struct session *session, size_t size,
                     struct service_error *error);

/* Takes new state in place of the old. Either part may be NULL. */
void session_set_state(struct session *session, void *variables, struct tensor_block *fed);

void sessions_end(struct sessions *sessions, struct session *session);

/* Takes a run out of `turns`. Returns the turn that has become the first, if any has. */
struct list *sessions_leave(struct sessions *sessions, struct session *session, struct list *turn);

/* Ends the sessions that have been idle too long; and those of one model, or all for NULL. */
void sessions_expire(struct sessions *sessions);
void sessions_end_all(struct sessions *sessions, const struct known_model *model);
