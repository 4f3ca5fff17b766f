/* The graphs that the command line names, by file or by folder. */
#pragma once

#include "service/file.h"

struct served_graph {
    char name[SERVICE_MAX_NAME + 1];
    char *path;
    struct graph_file file;
    int fd; /* kept open, so that the graph survives the replacement or removal of its file */
};

struct served {
    size_t count;
    struct served_graph *graphs;
};

/* Reads and verifies each graph of `config`, which blocks. Free `served` even after a failure. */
bool served_scan(struct served *served, const struct service_config *config,
                 struct service_error *error);
void served_free(struct served *served);

const struct served_graph *served_by_name(const struct served *served, const char *name);

/* The first graph past `after`, which may be NULL, whose id starts with `prefix`. */
const struct served_graph *served_by_id(const struct served *served, const char *prefix,
                                        const struct served_graph *after);
