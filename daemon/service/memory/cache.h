/*
 * The cache: what is built on a worker, shared among jobs, and evicted when nobody holds it, the
 * least recently used first. That is a loaded graph, and the plans and cards that are its children.
 * A child in use holds its parent, so it always goes before that. The loop's thread owns it all.
 */
#pragma once

#include "service/error.h"
#include "service/memory/arenas.h"
#include "service/scheduling/scheduler.h"

struct cache_entry;

struct cache_kind {
    /* On a worker. It adds what the entry keeps to `*size`. */
    bool (*build)(struct cache_entry *entry, const tosa_guard *guard, size_t *size,
                  struct service_error *error);
    void (*built)(struct cache_entry *entry);  /* whether or not that worked; may be NULL */
    void (*forget)(struct cache_entry *entry); /* so that no look-up finds it any more */
    void (*free)(struct cache_entry *entry);
};

struct cache_build {
    struct cache_entry *entry;
    struct task task;
    struct claim claim;
    struct list waiters;
    bool ended;
    bool retry;            /* an earlier one ran out of memory */
    uint64_t persists_ms;  /* for how long from its start it goes on though nobody waits */
    atomic_bool abandoned; /* nobody waits */
    uint64_t start_ns, ns; /* on the worker */
    size_t size;
    struct service_error error;
};

/* Each kind of entry is a struct that starts with this. */
struct cache_entry {
    const struct cache_kind *kind;
    struct cache *cache;
    struct cache_entry *parent;
    struct cache_build *build; /* NULL once it has succeeded */
    struct list children, in_parent, in_idle;
    size_t holders, size;
    bool transient; /* it goes as soon as nobody holds it */
    bool forgotten;
};

struct cache {
    struct budget budget;
    struct arenas arenas;
    struct scheduler *scheduler;
    void (*wake)(struct list *waiters); /* when a build ends */
    struct list idle;                   /* the oldest first */
    size_t n_roots;                     /* entries with no parent */
    size_t n_building, n_retrying;
    uint64_t evictions;
    atomic_bool stopping; /* every build is to end */
};

void cache_init(struct cache *cache, size_t limit, struct scheduler *scheduler,
                void (*wake)(struct list *waiters));

/* Evicts until the budget is met, or nothing is idle. */
void cache_settle(struct cache *cache);

/* Frees the spare arenas; and all that is idle. */
void cache_shrink(struct cache *cache);
void cache_clear(struct cache *cache);

/* A build that takes over `claim`, or NULL without memory. Give its task a lane. */
struct cache_build *cache_new_build(struct claim *claim, bool retry);
void cache_discard_build(struct cache_build *build);

/* Starts to build an entry, which the caller holds. It has its kind, parent and own size. */
void cache_start(struct cache *cache, struct cache_entry *entry, struct cache_build *build);

void cache_hold(struct cache_entry *entry);
void cache_release(struct cache_entry *entry);

/* Frees an entry now if it is idle, and otherwise when it would be. */
void cache_drop(struct cache_entry *entry);

/* The same, and no look-up finds it meanwhile. */
void cache_invalidate(struct cache_entry *entry);

/* Adds to the size of an entry that is held. */
void cache_grow(struct cache_entry *entry, size_t size);
