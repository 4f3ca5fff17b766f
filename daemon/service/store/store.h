/*
 * The store: a folder of graphs under their hashes, with their cards and names, which any number of
 * threads and processes may share. docs/store.md has the format. Each function blocks, and one that
 * changes something returns once the change is on the disk.
 *
 * A file appears whole, by a rename, so readers need no lock. Writers take turns under one.
 */
#pragma once

#include "service/store/index.h"

enum { STORE_MAX_HISTORY = 100 }; /* versions of a name, the present one included */

struct store {
    const char *path;
    uint64_t quota;
    int root;
    int denial; /* the errno that showed it to be read-only, or 0 */
    struct store_index index;
};

/* A file that is written but has no place yet. All zero means none. */
struct draft {
    char path[32];
    int fd;
};

struct store_name {
    char name[SERVICE_MAX_NAME + 1], id[SERVICE_ID_LENGTH + 1];
};

/* Graphs by id, and names by name. The arrays are from malloc. */
struct store_listing {
    size_t n_graphs, n_names;
    struct graph_file *graphs;
    struct store_name *names;
};

/* Close a store even if it fails to open. One that cannot be written opens all the same. */
bool store_open(struct store *store, const char *path, uint64_t quota, struct service_error *error);
void store_close(struct store *store);

/* Reading. What is not there is SERVICE_NOT_FOUND. These take a few system calls: */

bool store_find(const struct store *store, const char *id, struct graph_file *graph,
                struct service_error *error);
int store_open_graph(const struct store *store, const char *id, struct service_error *error);
bool store_read_name(const struct store *store, const char *name, char id[SERVICE_ID_LENGTH + 1],
                     struct service_error *error);
struct file_stamp store_card_stamp(const struct store *store, const char *id);

/* And these may take long: */

bool store_list(struct store *store, struct store_listing *listing, struct service_error *error);
void store_listing_free(struct store_listing *listing);

/* Fills in the history, from malloc, of the name that `name` holds. */
bool store_read_history(const struct store *store, struct service_name *name,
                        struct service_error *error);

/* The card from malloc, or NULL if the model has none. */
bool store_read_card(const struct store *store, const char *id, char **json, size_t *size,
                     struct service_error *error);

/* Completes the prefix in `id`. Unless it may `block`, it gives SERVICE_BUSY where it would. */
bool store_complete_id(struct store *store, char id[SERVICE_ID_LENGTH + 1], bool block,
                       struct service_error *error);

/* Changing. `previous` receives the id that `name` pointed to, or "". */

/* A descriptor of a file with these bytes, or -1: the store's own, or else a draft for store_add.
 * The draft goes to the disk while the graph is compiled. */
int store_stage(struct store *store, const struct graph_file *graph, const void *bytes,
                const tosa_guard *guard, struct draft *draft, struct service_error *error);

/* The same for a graph that is in a file already. */
int store_stage_file(struct store *store, const struct graph_file *graph, int fd,
                     const tosa_guard *guard, struct draft *draft, struct service_error *error);
void store_discard(const struct store *store, struct draft *draft);

/* Adds a staged graph, or mends a corrupt copy, and points `name` at it unless that is NULL. If the
 * name fails, a new graph is taken out again. */
bool store_add(struct store *store, const struct graph_file *graph, struct draft *draft,
               const char *name, bool *created, char previous[SERVICE_ID_LENGTH + 1],
               struct service_error *error);

/* Removes a graph and its card, and `name` unless that is NULL. Any other name is a conflict. */
bool store_remove(struct store *store, const char *id, const char *name,
                  struct service_error *error);

/* NULL removes the card. The graph must be in the store, unless it is `served`. */
bool store_set_card(struct store *store, const char *id, bool served, const char *json, size_t size,
                    struct service_error *error);

bool store_set_name(struct store *store, const char *name, const char *id,
                    char previous[SERVICE_ID_LENGTH + 1], struct service_error *error);
bool store_drop_name(struct store *store, const char *name, char previous[SERVICE_ID_LENGTH + 1],
                     struct service_error *error);

/* The errors for a reference that fits no model, and for one that fits several. */
bool store_fail_missing(const char *reference, struct service_error *error);
bool store_fail_ambiguous(const char *prefix, struct service_error *error);
