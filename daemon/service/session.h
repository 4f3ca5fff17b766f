/* Sessions: a model's variables, kept under a name between runs. The loop's thread owns them. */
#pragma once

#include "service/cache.h"

struct session {
    struct model *model;
    char name[SERVICE_MAX_NAME + 1];
    void *state;       /* NULL until sessions_provide */
    struct list turns; /* of the runs in flight, in order; the first may compute */
    struct list link;  /* in `open` until it ends; it lasts until its runs have ended too */
    uint64_t used_ms;
    size_t size;
};

struct sessions {
    struct cache *cache;
    uv_loop_t *loop;
    void *tree;
    struct list open; /* the least recently used first */
    size_t count;
};

void sessions_init(struct sessions *sessions, struct cache *cache, uv_loop_t *loop);

/* Each returns NULL with an error. Starting replaces any session of that name. */
struct session *sessions_find(struct sessions *sessions, struct model *model, const char *name,
                              struct service_error *error);
struct session *sessions_start(struct sessions *sessions, struct model *model, const char *name,
                               bool *created, struct service_error *error);

/* Gives a session its initial variables if it has none, which needs the model's description. */
bool sessions_provide(struct sessions *sessions, struct session *session,
                      struct service_error *error);

void sessions_end(struct sessions *sessions, struct session *session);

/* Takes a run out of `turns`. Returns the turn that has become the first, if any has. */
struct list *sessions_leave(struct sessions *sessions, struct session *session, struct list *turn);

/* Ends the sessions that have been idle too long; and those of one model, or all for NULL. */
void sessions_expire(struct sessions *sessions);
void sessions_end_all(struct sessions *sessions, const struct model *model);
