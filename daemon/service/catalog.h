/* Which model a reference means: the command line's graphs first, and then the store. */
#pragma once

#include "service/served.h"
#include "service/session.h"
#include "service/store.h"

enum { CATALOG_MEMOS = 128 };

/* What a reference meant a moment ago. Other replicas change the store, so it soon expires. */
struct memo {
    char reference[SERVICE_MAX_NAME + 1], id[SERVICE_ID_LENGTH + 1];
    uint64_t expires_ms;
};

struct catalog {
    struct store store;
    struct served served;
    struct cache *cache;
    struct sessions *sessions;
    uv_loop_t *loop;
    struct memo memos[CATALOG_MEMOS];
};

/* A reference to the model, or NULL. It may read a little of the store. */
struct model *catalog_resolve(struct catalog *catalog, const char *reference,
                              struct service_error *error);

/* Forgets the memos, so that the next answers come from the store itself. */
void catalog_refresh(struct catalog *catalog);

/* Drops the plans and sessions of a model, if it is no longer there. */
void catalog_check(struct catalog *catalog, const char *id);

/* A descriptor of the model's file to close, or -1. */
int catalog_open(const struct catalog *catalog, const struct model *model,
                 struct service_error *error);

/* Checks that a name is valid and not the command line's. */
bool catalog_check_movable(const struct catalog *catalog, const char *name,
                           struct service_error *error);
