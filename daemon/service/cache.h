/*
 * The cache: the models that are in use, their plans and arenas, and the one budget that these
 * share with everything else. What nobody holds is evicted, the least recently used first. The
 * loop's thread owns it all.
 */
#pragma once

#include "service/build.h"
#include "service/metrics.h"
#include "service/scheduler.h"

enum memory_use {
    MEMORY_PLANS,
    MEMORY_ARENAS,
    MEMORY_SESSIONS,
    MEMORY_JOBS,
    MEMORY_BODIES,
    MEMORY_USES
};

struct cache {
    const struct service_config *config;
    struct scheduler *scheduler;
    struct metrics *metrics;
    void (*wake)(struct list *waiters); /* when a plan is built, or is not */

    void *models;       /* a tree by id */
    struct list idle;   /* plans that nobody holds, the oldest first */
    struct list arenas; /* that no plan has, the oldest first */
    size_t n_plans, n_arenas;
    size_t used, uses[MEMORY_USES];
    size_t evictable; /* the part of `used` that is idle plans and spare arenas */
    size_t target;    /* eviction starts here, which leaves room for the program itself */
    size_t freed;     /* since memory last went back to the system */
};

/* It lasts while a plan, a session or a job refers to it. */
struct model {
    struct graph_file file;
    struct service_model *description; /* NULL until a plan has been built */
    struct service_statistics statistics;
    struct list plans;
    size_t references;
    size_t runs;  /* in flight */
    bool present; /* in the store or on the command line, as last seen; if not, no plan is kept */
    int fd;       /* its file, held open for the jobs in flight once it is to be deleted; or -1 */
};

struct plan {
    struct model *model;
    bool built, failed;
    struct list waiters;       /* until it is built */
    const tosa_plan *compiled; /* NULL for a dynamic graph without shapes */
    const tosa_plan_info *info;
    struct lane lane; /* whose seats are arenas */
    uint64_t cost_ns; /* of one sample as measured; 0 before the first run */
    struct service_error error;

    struct cache *cache;
    struct list in_model, in_idle;
    size_t references, n_arenas;
    size_t size, own_size; /* in the budget; and the part of that which is this bookkeeping */
    struct build build;
    struct task task;
};

struct arena {
    struct list link;
    size_t size;
    _Alignas(TOSA_ALIGNMENT) char data[];
};

void cache_init(struct cache *cache, const struct service_config *config,
                struct scheduler *scheduler, struct metrics *metrics,
                void (*wake)(struct list *waiters));

/* The budget */

/* Whether eviction can make room for `size` bytes and leave `headroom` free. */
bool cache_has_room(const struct cache *cache, size_t size, size_t headroom);

/* Claims bytes if there is room; claims them anyway; and gives them up. Claiming evicts. */
bool cache_reserve(struct cache *cache, enum memory_use use, size_t size, size_t headroom);
void cache_charge(struct cache *cache, enum memory_use use, size_t size);
void cache_refund(struct cache *cache, enum memory_use use, size_t size);

/* Gives free memory back to the system; frees the spare arenas first; frees all that is idle. */
void cache_trim(struct cache *cache);
void cache_shrink(struct cache *cache);
void cache_clear(struct cache *cache);

/* Models */

struct model *cache_find_model(const struct cache *cache, const char *id);

/* A reference to a model, which is made if it is new; or NULL without memory. */
struct model *cache_hold_model(struct cache *cache, const struct graph_file *file);
void cache_release_model(struct cache *cache, struct model *model);

/* Marking a model absent drops its idle plans, which may free it. */
void cache_set_present(struct cache *cache, struct model *model, bool present);

/* Plans */

/* A reference to a plan, which may still be building; or NULL if there is none. */
struct plan *cache_hold_plan(struct cache *cache, struct model *model,
                             const struct variant *variant);

/* What to reserve for a build, whose graph is in memory already or is not. */
size_t cache_build_size(const struct cache *cache, const struct model *model, bool in_memory);

/* Starts to build a plan from `bytes`, which must last until it is built, or else from `fd`, which
 * it takes. Returns a reference, or NULL without memory. */
struct plan *cache_build_plan(struct cache *cache, struct model *model,
                              const struct variant *variant, const void *bytes, int fd);
void cache_release_plan(struct cache *cache, struct plan *plan);

/* Arenas */

/* NULL if there is no room. */
struct arena *cache_take_arena(struct cache *cache, size_t size, size_t headroom);
void cache_return_arena(struct cache *cache, struct arena *arena);

/* Seats a plan's lane for `count` runs at once, or as many as fit. False means not even one. */
bool cache_seat(struct cache *cache, struct plan *plan, size_t count, size_t headroom);
