/* The graphs that are served from the command line's files and folders, by name. */
#pragma once

#include "service/models/card.h"

/* A file and the card beside it, as they were at one moment. */
struct snapshot {
    struct graph_file file;
    int fd; /* of a private copy, since the file itself may be overwritten or removed */
    struct sidecar *sidecar;
};

struct served_graph {
    char key[SERVICE_ID_LENGTH + 1 + SERVICE_MAX_NAME + 1]; /* "ID NAME" */
    struct service_name name;
    struct graph_file file;
    int fd;
    struct sidecar *sidecar;
    char *path;
    size_t argument; /* of the command line, that led to it */
    int64_t version; /* in Triton's layout; or -1 */
    unsigned missed; /* scans in a row that have not seen it */
};

struct served {
    void *by_name, *by_id; /* trees */
    size_t count;
};

void served_free(struct served *served);
void snapshot_free(struct snapshot *snapshot);

struct served_graph *served_by_name(const struct served *served, const char *name);

/* Any graph whose id starts with `prefix`; and whether there is one with another id than `id`. */
const struct served_graph *served_by_id(const struct served *served, const char *prefix);
bool served_has_other_id(const struct served *served, const char *prefix, const char *id);

/* The graph with the next name in order; after "", the first. */
struct served_graph *served_after(const struct served *served, const char *name);

/* Serves a snapshot under a name, and leaves in its place the one that it replaces, if any. Without
 * memory it returns NULL, and the name is served no more. */
struct served_graph *served_put(struct served *served, const char *name, const char *path,
                                struct snapshot *snapshot);

/* Returns its snapshot. */
struct snapshot served_remove(struct served *served, struct served_graph *graph);
