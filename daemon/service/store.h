/*
 * The store: a folder of graphs under their hashes and of names for them, which any number of
 * threads and processes may share. docs/store.md has the format. Each function blocks, and one that
 * changes something returns once the change is on the disk.
 *
 * A file appears whole, by a rename, so readers need no lock. Writers take turns under one.
 */
#pragma once

#include "service/file.h"

struct store {
    const char *path;
    uint64_t quota;
    int root, graphs, names, drafts; /* folders */
};

/* A file that is written but has no place yet. All zero means none. */
struct draft {
    char name[32];
    int fd;
};

struct store_name {
    char name[SERVICE_MAX_NAME + 1], id[SERVICE_ID_LENGTH + 1];
};

/* In no order. The arrays are from malloc. */
struct store_listing {
    size_t n_graphs, n_names;
    struct graph_file *graphs;
    struct store_name *names;
};

/* Close a store even if it fails to open. */
bool store_open(struct store *store, const char *path, uint64_t quota, struct service_error *error);
void store_close(struct store *store);

/* Each fails with 404 if there is no such thing. A prefix that fits two graphs gives 400. */
bool store_read_name(const struct store *store, const char *name, char id[SERVICE_ID_LENGTH + 1],
                     struct service_error *error);
bool store_find(const struct store *store, const char *prefix, struct graph_file *graph,
                struct service_error *error);
int store_open_graph(const struct store *store, const char *id, struct service_error *error);
bool store_list(const struct store *store, struct store_listing *listing,
                struct service_error *error);

/* Writes a graph ahead of store_add, while its hash and its worth are still being worked out. It
 * does nothing if the store may well have the graph, or has trouble that store_add will report. */
void store_draft(const struct store *store, const void *bytes, size_t size, struct draft *draft);
void store_discard(const struct store *store, struct draft *draft);

/* Adds a graph, or mends a corrupt copy, and then points `name` at it unless that is NULL. */
bool store_add(const struct store *store, const struct graph_file *graph, const void *bytes,
               struct draft *draft, const char *name, bool *created, struct service_error *error);

/* Removes a graph, along with `name` unless that is NULL. Any other name for it gives 409. */
bool store_remove(const struct store *store, const char *id, const char *name,
                  struct service_error *error);
bool store_set_name(const struct store *store, const char *name, const char *id,
                    struct service_error *error);
bool store_drop_name(const struct store *store, const char *name, struct service_error *error);

/* The errors for a reference that fits no model, and for one that fits several. */
bool store_fail_missing(const char *reference, struct service_error *error);
bool store_fail_ambiguous(const char *prefix, struct service_error *error);
