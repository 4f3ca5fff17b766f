/*
 * The store's index, in memory: what it holds, and how many bytes that is. It answers the questions
 * that would otherwise take a scan: the quota, the prefix of an id, and the names of a graph.
 *
 * Each change is noted in the store's journal, a ring of the latest few, from which other replicas
 * catch up. Whatever the journal does not explain (a crash, an older tosad, a person) shows in the
 * times of the folders, and leads to a scan. So the journal is never flushed.
 */
#pragma once

#include "service/file.h"

struct store;

/* Of the graphs, the cards and the names. */
struct folder_times {
    uint64_t ns[3];
};

struct store_index {
    uv_mutex_t lock;
    int journal;
    bool valid;
    uint64_t serial;           /* of the last change that it knows, */
    struct folder_times times; /* and the times after that */
    void *graphs, *cards;      /* trees of graph_file, by id */
    void *names, *names_by_id; /* trees of "ID NAME": by the name, and by it all */
    size_t n_names;
    _Atomic uint64_t n_graphs, bytes, scans; /* the metrics read these without the lock */
};

void index_init(struct store_index *index);
void index_open_journal(struct store *store);
void index_free(struct store_index *index);

/* Around each change, under the store's lock. */
bool index_begin_change(struct store *store, struct service_error *error);
void index_end_change(struct store *store, const char *id, const char *name);

/* Checks the quota for a graph or a card of `size` bytes, in place of any that `id` has. */
bool index_check_room(struct store *store, const char *id, bool card, size_t size,
                      struct service_error *error);

/* During a change: checks that no name but `name`, which may be NULL, points to the graph. */
bool index_check_unnamed(struct store *store, const char *id, const char *name,
                         struct service_error *error);
