/* Inside the store: where its files lie, and how one is changed. */
#pragma once

#include "service/store/store.h"

#define GRAPH_SUFFIX ".tosa"
#define CARD_SUFFIX ".json"

/* Relative to the root. */
struct store_path {
    char text[sizeof "history/" + SERVICE_MAX_NAME];
};

struct store_path store_graph_path(const char *id);
struct store_path store_card_path(const char *id);
struct store_path store_name_path(const char *name);
struct store_path store_history_path(const char *name);

bool store_starts_with_id(const char *text);

/* The error that errno stands for. */
bool store_fail_errno(const char *action, struct service_error *error);

/* A change of one graph or its card, one name, or both; the other is NULL. It has the lock, and a
 * true index, from its beginning to its end. End it even if it fails to begin. */
struct store_change {
    const char *id, *name;
    int lock;
    bool begun;
};

bool store_begin_change(struct store *store, struct store_change *change,
                        struct service_error *error);
void store_end_change(struct store *store, const struct store_change *change);

/* These leave the cause of a failure in errno. All but the first need the lock. */
bool store_begin_draft(const struct store *store, struct draft *draft);
void store_sweep_drafts(const struct store *store);
bool store_place(const struct store *store, struct draft *draft, const char *path);
bool store_write(const struct store *store, const char *path, const void *bytes, size_t size);
bool store_unlink(const struct store *store, const char *path);
bool store_flush_folder(const struct store *store, const char *path_within);

/* The parts of a change that concern its name. */
bool store_write_name(const struct store *store, const char *name, const char *id,
                      char previous[SERVICE_ID_LENGTH + 1], struct service_error *error);
bool store_remove_name(const struct store *store, const char *name, struct service_error *error);
