/* A model in the cache: its file, read once, and the weights that all its plans share. */
#pragma once

#include "service/models/model.h"

struct cached_graph {
    struct cache_entry entry;
    struct known_model *model;
    struct graph_file file;
    tosa_model *loaded;
    size_t loaded_size; /* what the entry's size counts of that */
    void *plans;        /* a tree by variant */
    struct list cards;
    bool compiled;    /* a plan has been built, so further ones are cheap */
    bool interrupted; /* a plan's build was cancelled */

    int fd;       /* until it is loaded */
    bool trusted; /* its hash needs no check */
    void *bytes;
    bool mapped;
};

/* How long a build may go on for its own sake: at the start, or for the next request. */
uint64_t graph_build_limit_ms(const struct service_config *config);

/* Gives a first build of the model its lane. */
void graph_schedule(const struct known_model *model, struct cache_build *build);

/* Starts to load a model from a file that never changes. Takes `fd` and `build`, and returns a
 * reference; or NULL without memory. */
struct cached_graph *graph_start(struct known_model *model, int fd, bool trusted,
                                 struct cache_build *build);

/* Checks that a file has the hash that it should. */
bool graph_check_file(const struct graph_file *file, int fd, const tosa_guard *guard,
                      struct service_error *error);
