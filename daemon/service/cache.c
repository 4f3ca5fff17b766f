#include "service/cache.h"

#include <malloc.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "service/machine.h"

enum { QUICK_BUILD_SIZE = 1 << 20 }; /* a graph this small compiles in milliseconds */

void cache_init(struct cache *cache, const struct service_config *config,
                struct scheduler *scheduler, struct metrics *metrics,
                void (*wake)(struct list *waiters))
{
    /* One heap, so that any thread reuses what another freed. Bodies of a common size come from it
     * without page faults; cache_trim gives it back. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, MIN(config->memory / 32, 4 << 20));
    mallopt(M_TRIM_THRESHOLD, MIN(config->memory / 16, 32 << 20));
    malloc_trim(0);
    *cache = (struct cache){
        .config = config,
        .scheduler = scheduler,
        .metrics = metrics,
        .wake = wake,
        .target = config->memory - MIN(machine_resident_size(), config->memory / 2),
    };
    list_init(&cache->idle);
    list_init(&cache->arenas);
}

/* Models */

static int compare_ids(const void *a, const void *b)
{
    _Static_assert(offsetof(struct model, file.id) == 0, "a model is its own key");
    return strcmp(a, b);
}

struct model *cache_find_model(const struct cache *cache, const char *id)
{
    struct model **node = tfind(id, &cache->models, compare_ids);
    return node ? *node : NULL;
}

struct model *cache_hold_model(struct cache *cache, const struct graph_file *file)
{
    struct model *model = cache_find_model(cache, file->id);
    if (!model) {
        if (!(model = malloc(sizeof *model)))
            return NULL;
        *model = (struct model){.file = *file, .fd = -1};
        list_init(&model->plans);
        if (!tsearch(model, &cache->models, compare_ids)) {
            free(model);
            return NULL;
        }
    }
    model->references++;
    return model;
}

void cache_release_model(struct cache *cache, struct model *model)
{
    if (--model->references)
        return;
    tdelete(model, &cache->models, compare_ids);
    file_close(model->fd);
    free(model->description);
    free(model);
}

/* Eviction */

void cache_refund(struct cache *cache, enum memory_use use, size_t size)
{
    cache->uses[use] -= size;
    cache->used -= size;
}

void cache_trim(struct cache *cache)
{
    malloc_trim(0);
    cache->freed = 0;
}

/* The heap keeps what is freed, so it is trimmed before that comes to much of the budget. */
static void note_freed(struct cache *cache, size_t size)
{
    cache->freed += size;
    if (cache->freed > cache->config->memory / 16)
        cache_trim(cache);
}

static void free_plan(struct cache *cache, struct plan *plan)
{
    size_t size = plan->size;
    list_remove(&plan->in_model);
    cache->n_plans--;
    cache_refund(cache, MEMORY_PLANS, size);
    file_close(plan->build.fd);
    tosa_plan_free(plan->build.plan);
    free(plan->build.variant);
    cache_release_model(cache, plan->model);
    free(plan);
    note_freed(cache, size);
}

static void take_from_idle(struct cache *cache, struct plan *plan)
{
    list_remove(&plan->in_idle);
    cache->evictable -= plan->size;
}

static void take_from_spares(struct cache *cache, struct arena *arena)
{
    list_remove(&arena->link);
    cache->evictable -= arena->size;
    cache->n_arenas--;
}

static bool free_oldest_arena(struct cache *cache)
{
    struct list *oldest = list_pop(&cache->arenas);
    if (!oldest)
        return false;
    struct arena *arena = CONTAINER_OF(oldest, struct arena, link);
    size_t size = arena->size;
    take_from_spares(cache, arena);
    cache_refund(cache, MEMORY_ARENAS, size);
    free(arena);
    note_freed(cache, size);
    return true;
}

static bool free_oldest_plan(struct cache *cache)
{
    struct list *oldest = list_pop(&cache->idle);
    if (!oldest)
        return false;
    struct plan *plan = CONTAINER_OF(oldest, struct plan, in_idle);
    take_from_idle(cache, plan);
    free_plan(cache, plan);
    cache->metrics->evictions++;
    return true;
}

void cache_charge(struct cache *cache, enum memory_use use, size_t size)
{
    cache->uses[use] += size;
    cache->used += size;
    /* The last plan is worth more than the room for the program, so it goes only at the limit. */
    while (cache->used > (cache->n_plans > 1 ? cache->target : cache->config->memory))
        if (!free_oldest_arena(cache) && !free_oldest_plan(cache))
            break;
}

bool cache_has_room(const struct cache *cache, size_t size, size_t headroom)
{
    size_t held = cache->used - cache->evictable + headroom, limit = cache->config->memory;
    return size <= limit - MIN(held, limit);
}

bool cache_reserve(struct cache *cache, enum memory_use use, size_t size, size_t headroom)
{
    if (!cache_has_room(cache, size, headroom))
        return false;
    cache_charge(cache, use, size);
    return true;
}

void cache_shrink(struct cache *cache)
{
    while (free_oldest_arena(cache))
        continue;
    cache_trim(cache);
}

void cache_clear(struct cache *cache)
{
    while (free_oldest_arena(cache) || free_oldest_plan(cache))
        continue;
}

void cache_set_present(struct cache *cache, struct model *model, bool present)
{
    if (present == model->present)
        return;
    model->present = present;
    if (present) {
        file_close(model->fd);
        model->fd = -1;
        return;
    }
    model->references++;
    for (struct list *each = model->plans.next, *next; each != &model->plans; each = next) {
        struct plan *plan = CONTAINER_OF(each, struct plan, in_model);
        next = each->next;
        if (!list_empty(&plan->in_idle)) {
            take_from_idle(cache, plan);
            free_plan(cache, plan);
        }
    }
    cache_release_model(cache, model);
}

/* Arenas */

struct arena *cache_take_arena(struct cache *cache, size_t size, size_t headroom)
{
    struct arena *best = NULL;
    LIST_EACH (each, &cache->arenas) {
        struct arena *arena = CONTAINER_OF(each, struct arena, link);
        if (arena->size >= size && (!best || arena->size <= best->size))
            best = arena;
    }
    if (best) {
        take_from_spares(cache, best);
        return best;
    }
    if (!cache_reserve(cache, MEMORY_ARENAS, size, headroom))
        return NULL;
    struct arena *arena = aligned_alloc(TOSA_ALIGNMENT, sizeof *arena + size);
    if (arena)
        arena->size = size;
    else
        cache_refund(cache, MEMORY_ARENAS, size);
    return arena;
}

void cache_return_arena(struct cache *cache, struct arena *arena)
{
    list_append(&cache->arenas, &arena->link);
    cache->evictable += arena->size;
    if (++cache->n_arenas > cache->config->workers + 1) /* one more for the loop */
        free_oldest_arena(cache);
}

bool cache_seat(struct cache *cache, struct plan *plan, size_t count, size_t headroom)
{
    while (plan->n_arenas < MIN(count, cache->config->workers)) {
        struct arena *arena = cache_take_arena(cache, plan->info->arena_size, headroom);
        if (!arena)
            break;
        scheduler_add_seat(cache->scheduler, &plan->lane, &arena->link);
        plan->n_arenas++;
    }
    return plan->n_arenas > 0;
}

/* Plans */

struct plan *cache_hold_plan(struct cache *cache, struct model *model,
                             const struct variant *variant)
{
    LIST_EACH (each, &model->plans) {
        struct plan *plan = CONTAINER_OF(each, struct plan, in_model);
        if (!variant_equal(plan->build.variant, variant))
            continue;
        if (!list_empty(&plan->in_idle))
            take_from_idle(cache, plan);
        plan->references++;
        cache->metrics->hits++;
        return plan;
    }
    return NULL;
}

static void retire(struct cache *cache, struct plan *plan)
{
    for (; plan->n_arenas; plan->n_arenas--)
        cache_return_arena(cache, CONTAINER_OF(list_pop(&plan->lane.seats), struct arena, link));
    if (!plan->built || plan->failed || !plan->model->present) {
        free_plan(cache, plan);
        return;
    }
    list_append(&cache->idle, &plan->in_idle);
    cache->evictable += plan->size;
    cache_charge(cache, MEMORY_PLANS, 0); /* it may have been all that held up an eviction */
}

void cache_release_plan(struct cache *cache, struct plan *plan)
{
    if (--plan->references == 0 &&
        (plan->built || scheduler_withdraw(cache->scheduler, &plan->task)))
        retire(cache, plan);
}

size_t cache_build_size(const struct cache *cache, const struct model *model, bool in_memory)
{
    /* A guess: the graph and the plan each take about as much as the file. It is capped because
     * only the compiler can tell that a graph never fits. */
    size_t file = model->file.size, guess = (in_memory ? 2 : 3) * file + (64 << 10);
    return MIN(guess, (cache->config->memory - (in_memory ? file : 0)) / 4 * 3);
}

static bool build(struct task *task)
{
    struct plan *plan = CONTAINER_OF(task, struct plan, task);
    build_run(&plan->build, &plan->error);
    return false;
}

static void finish_build(struct task *task)
{
    struct plan *plan = CONTAINER_OF(task, struct plan, task);
    struct cache *cache = plan->cache;
    struct build *build = &plan->build;
    plan->built = true;
    plan->failed = plan->error.status != 0;
    plan->compiled = build->plan;
    plan->info = build->plan ? tosa_plan_describe(build->plan) : NULL;
    if (plan->failed)
        list_remove(&plan->in_model); /* so that the next request tries afresh */
    if (plan->model->description)
        free(build->description);
    else
        plan->model->description = build->description;
    if (variant_names_defaults(build->variant, plan->model->description))
        build->variant->n_outputs = 0;
    file_close(build->fd);
    build->fd = -1;

    cache_refund(cache, MEMORY_PLANS, plan->size);
    note_freed(cache, plan->size);
    plan->size = plan->own_size + build->description_size + (plan->info ? plan->info->size : 0);
    cache_charge(cache, MEMORY_PLANS, plan->size);
    if (plan->compiled)
        histogram_add(&cache->metrics->compile, build->ns);
    cache->wake(&plan->waiters);
    if (!plan->references)
        retire(cache, plan);
}

struct plan *cache_build_plan(struct cache *cache, struct model *model,
                              const struct variant *variant, const void *bytes, int fd)
{
    size_t own_size = sizeof(struct plan) + sizeof *model;
    struct plan *plan = malloc(sizeof *plan);
    struct variant *copy = plan ? variant_copy(variant, &own_size) : NULL;
    if (!copy) {
        free(plan);
        file_close(fd);
        return NULL;
    }
    *plan = (struct plan){
        .model = model,
        .cache = cache,
        .references = 1,
        .own_size = own_size,
        .size = cache_build_size(cache, model, bytes),
        .build = {.file = model->file,
                  .bytes = bytes,
                  .fd = fd,
                  .variant = copy,
                  .config = cache->config},
        .task = {.work = build,
                 .finish = finish_build,
                 .lane = &plan->lane,
                 .quick = model->file.size <= QUICK_BUILD_SIZE},
    };
    lane_init(&plan->lane, LANE_PARALLEL);
    list_init(&plan->waiters);
    list_init(&plan->in_idle);
    list_append(&model->plans, &plan->in_model);
    model->references++;
    cache->n_plans++;
    cache->metrics->misses++;
    cache_charge(cache, MEMORY_PLANS, plan->size);
    scheduler_submit(cache->scheduler, &plan->task);
    return plan;
}
