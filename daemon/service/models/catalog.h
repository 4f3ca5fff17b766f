/* Which model a reference means: the command line's graphs first, and then the store. */
#pragma once

#include "service/scheduling/session.h"
#include "service/served/served.h"

enum { CATALOG_MEMOS = 1024 };

/* What a reference meant a moment ago. Other replicas change the store, so it soon expires. */
struct memo {
    char reference[SERVICE_MAX_NAME + 1], id[SERVICE_ID_LENGTH + 1];
    uint64_t epoch, expires_ms;
};

struct catalog {
    struct store store;
    struct served served;
    struct models *models;
    struct sessions *sessions;
    uv_loop_t *loop;
    void *unloaded; /* a tree of names and ids */
    uint64_t epoch; /* memos of an earlier one are void */
    struct memo memos[CATALOG_MEMOS];
};

void catalog_free(struct catalog *catalog);

/* A reference to the model, or NULL. It makes a few system calls at most: where the prefix of an id
 * would take more, it fails and sets `*needs_index`, and catalog_complete_id is the way on. */
struct known_model *catalog_resolve(struct catalog *catalog, const char *reference,
                                    bool *needs_index, struct service_error *error);

/* Whether the reference is part of an id, and if so that part in lower case. */
bool catalog_read_prefix(const char *reference, char prefix[SERVICE_ID_LENGTH + 1]);

/* Resolves a prefix, given what store_complete_id made of it: `stored`, or NULL for no graph. */
struct known_model *catalog_complete_id(struct catalog *catalog, const char *prefix,
                                        const char *stored, struct service_error *error);

/* The card beside the served file that the reference came to, or NULL. */
struct sidecar *catalog_sidecar(const struct catalog *catalog, const char *reference,
                                const struct known_model *model);

struct service_subject catalog_subject(const char *reference, const struct known_model *model);

/* Forgets the memos, so that the next answers come from the store itself. */
void catalog_refresh(struct catalog *catalog);

/* Forgets all about a model, and about a name, if it is no longer there. */
void catalog_check(struct catalog *catalog, const char *id);
void catalog_check_name(struct catalog *catalog, const char *name);

/* Has the model's card looked at again, unless that was done a moment ago. */
void catalog_renew_card(const struct catalog *catalog, struct known_model *model);

/* A descriptor of the model's file to close, or -1. A `trusted` one surely has its hash. */
int catalog_open(const struct catalog *catalog, const struct known_model *model, bool *trusted,
                 struct service_error *error);

/* Checks that a name is valid and not the command line's. */
bool catalog_check_movable(const struct catalog *catalog, const char *name,
                           struct service_error *error);

/* Unloading marks a name, or an id and with it all its names. `name` may be NULL. */
bool catalog_mark_unloaded(struct catalog *catalog, const char *name_or_id);
void catalog_mark_loaded(struct catalog *catalog, const char *name, const char *id);
bool catalog_is_unloaded(const struct catalog *catalog, const char *name, const char *id);
