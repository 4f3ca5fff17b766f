#include "service/memory/cache.h"

#include <stdlib.h>

void cache_init(struct cache *cache, size_t limit, struct scheduler *scheduler,
                void (*wake)(struct list *waiters))
{
    *cache = (struct cache){.scheduler = scheduler, .wake = wake};
    budget_init(&cache->budget, limit);
    arenas_init(&cache->arenas, &cache->budget);
    list_init(&cache->idle);
}

/* Eviction */

static void leave_idle(struct cache_entry *entry)
{
    list_remove(&entry->in_idle);
    budget_set_held(&entry->cache->budget, entry->size);
}

static void forget(struct cache_entry *entry)
{
    if (!entry->forgotten)
        entry->kind->forget(entry);
    entry->forgotten = entry->transient = true;
}

static void free_childless(struct cache_entry *entry)
{
    struct cache *cache = entry->cache;
    size_t size = entry->size;
    if (!list_empty(&entry->in_idle))
        leave_idle(entry);
    forget(entry);
    list_remove(&entry->in_parent);
    cache->n_roots -= !entry->parent;
    free(entry->build);
    entry->kind->free(entry);
    budget_refund(&cache->budget, MEMORY_PLANS, size);
    budget_note_freed(&cache->budget, size);
}

static void free_entry(struct cache_entry *entry)
{
    for (struct list *child; (child = list_pop(&entry->children));)
        free_childless(CONTAINER_OF(child, struct cache_entry, in_parent));
    free_childless(entry);
}

static bool evict_oldest(struct cache *cache)
{
    if (list_empty(&cache->idle))
        return false;
    free_entry(CONTAINER_OF(cache->idle.next, struct cache_entry, in_idle));
    cache->evictions++;
    return true;
}

void cache_settle(struct cache *cache)
{
    const struct budget *budget = &cache->budget;
    /* The last graph is worth more than the room for the program, so it goes only at the limit. */
    while (budget->held + budget->idle > (cache->n_roots > 1 ? budget->target : budget->limit))
        if (!arenas_evict(&cache->arenas) && !evict_oldest(cache))
            break;
}

void cache_shrink(struct cache *cache)
{
    while (arenas_evict(&cache->arenas))
        continue;
    budget_trim(&cache->budget);
}

void cache_clear(struct cache *cache)
{
    while (arenas_evict(&cache->arenas) || evict_oldest(cache))
        continue;
}

void cache_drop(struct cache_entry *entry)
{
    entry->transient = true;
    if (!list_empty(&entry->in_idle))
        free_entry(entry);
}

void cache_invalidate(struct cache_entry *entry)
{
    forget(entry);
    cache_drop(entry);
}

void cache_grow(struct cache_entry *entry, size_t size)
{
    entry->size += size;
    budget_charge(&entry->cache->budget, MEMORY_PLANS, size);
}

/* Holding */

static bool is_building(const struct cache_entry *entry)
{
    return entry->build && !entry->build->ended;
}

void cache_hold(struct cache_entry *entry)
{
    if (is_building(entry))
        entry->build->abandoned = false;
    for (; entry; entry = entry->parent) {
        entry->holders++;
        if (list_empty(&entry->in_idle))
            break;
        leave_idle(entry);
    }
}

/* For an entry that is neither held nor building: it lets go of its parent in turn. */
static void retire(struct cache_entry *entry)
{
    for (struct cache_entry *parent; entry; entry = parent && !--parent->holders ? parent : NULL) {
        parent = entry->parent;
        if (entry->transient || entry->forgotten) {
            free_entry(entry);
        } else {
            list_append(&entry->cache->idle, &entry->in_idle);
            budget_set_idle(&entry->cache->budget, entry->size);
        }
    }
}

/* Building */

static bool is_cancelled(void *context)
{
    const struct cache_build *build = context;
    return build->entry->cache->stopping ||
           (build->abandoned && (uv_hrtime() - build->start_ns) / 1000000 >= build->persists_ms);
}

static bool reserve(void *context, size_t size)
{
    struct cache_build *build = context;
    return claim_use(&build->claim, size);
}

static bool work(struct task *task)
{
    struct cache_build *build = CONTAINER_OF(task, struct cache_build, task);
    struct cache_entry *entry = build->entry;
    build->start_ns = uv_hrtime();
    if (entry->kind->build(entry, &(tosa_guard){is_cancelled, reserve, build}, &build->size,
                           &build->error))
        build->error.status = 0;
    build->ns = uv_hrtime() - build->start_ns;
    return false;
}

static void finish_build(struct task *task)
{
    struct cache_build *build = CONTAINER_OF(task, struct cache_build, task);
    struct cache_entry *entry = build->entry;
    struct cache *cache = entry->cache;
    size_t peak = build->claim.used;
    build->ended = true;
    cache->n_building--;
    cache->n_retrying -= build->retry;
    cache_grow(entry, build->size);
    if (entry->kind->built)
        entry->kind->built(entry);
    claim_lower(&build->claim, 0);
    budget_note_freed(&cache->budget, peak);
    cache->wake(&build->waiters);
    if (build->error.status) {
        forget(entry); /* so that the next request tries afresh */
    } else {
        free(build);
        entry->build = NULL;
    }
    if (!entry->holders)
        retire(entry);
}

struct cache_build *cache_new_build(struct claim *claim, bool retry)
{
    struct cache_build *build = calloc(1, sizeof *build);
    if (!build) {
        claim_lower(claim, 0);
        return NULL;
    }
    build->claim = *claim;
    build->retry = retry;
    build->task = (struct task){.work = work, .finish = finish_build};
    list_init(&build->waiters);
    return build;
}

void cache_discard_build(struct cache_build *build)
{
    claim_lower(&build->claim, 0);
    free(build);
}

void cache_start(struct cache *cache, struct cache_entry *entry, struct cache_build *build)
{
    entry->cache = cache;
    entry->build = build;
    entry->holders = 1;
    build->entry = entry;
    list_init(&entry->children);
    list_init(&entry->in_parent);
    list_init(&entry->in_idle);
    if (entry->parent) {
        cache_hold(entry->parent);
        list_append(&entry->parent->children, &entry->in_parent);
    }
    cache->n_roots += !entry->parent;
    cache->n_building++;
    cache->n_retrying += build->retry;
    budget_charge(&cache->budget, MEMORY_PLANS, entry->size);
    cache_settle(cache);
    scheduler_submit(cache->scheduler, &build->task);
}

void cache_release(struct cache_entry *entry)
{
    if (--entry->holders)
        return;
    if (!is_building(entry)) {
        retire(entry);
    } else if (scheduler_withdraw(entry->cache->scheduler, &entry->build->task)) {
        service_fail(&entry->build->error, SERVICE_CANCELLED, "cancelled", "nobody waits for it");
        finish_build(&entry->build->task);
    } else {
        entry->build->abandoned = true;
    }
}
