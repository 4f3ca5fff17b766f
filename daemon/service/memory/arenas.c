#include "service/memory/arenas.h"

#include <stdlib.h>

void arenas_init(struct arenas *arenas, struct budget *budget)
{
    *arenas = (struct arenas){.budget = budget, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&arenas->spares);
}

/* The smallest spare of at least `size`, the most recent among equals; or else the oldest. */
static struct arena *take_spare(struct arenas *arenas, size_t size)
{
    struct arena *best = NULL;
    uv_mutex_lock(&arenas->lock);
    LIST_EACH (each, &arenas->spares) {
        struct arena *arena = CONTAINER_OF(each, struct arena, link);
        if (!best || (arena->size >= size && (best->size < size || arena->size <= best->size)))
            best = arena;
    }
    if (best) {
        list_remove(&best->link);
        budget_set_held(arenas->budget, best->size);
    }
    uv_mutex_unlock(&arenas->lock);
    return best;
}

static void free_arena(struct arenas *arenas, struct arena *arena)
{
    size_t size = arena->size;
    free(arena);
    budget_refund(arenas->budget, MEMORY_ARENAS, size);
    budget_note_freed(arenas->budget, size);
}

static struct arena *new_arena(struct arenas *arenas, size_t size, size_t headroom)
{
    if (!budget_reserve(arenas->budget, MEMORY_ARENAS, size, headroom))
        return NULL;
    struct arena *arena = aligned_alloc(TOSA_ALIGNMENT, sizeof *arena + size);
    if (arena)
        arena->size = size;
    else
        budget_refund(arenas->budget, MEMORY_ARENAS, size);
    return arena;
}

struct arena *arenas_take(struct arenas *arenas, size_t size, size_t headroom)
{
    struct arena *arena = take_spare(arenas, size);
    if (arena && arena->size >= size)
        return arena;
    if (!arena)
        return new_arena(arenas, size, headroom);
    /* One that has been outgrown gets room to spare: a decoder's grows with each token. */
    free_arena(arenas, arena);
    arena = new_arena(arenas, size + size / 8 / TOSA_ALIGNMENT * TOSA_ALIGNMENT, headroom);
    return arena ? arena : new_arena(arenas, size, headroom);
}

void arenas_return(struct arenas *arenas, struct arena *arena)
{
    if (!arena)
        return;
    uv_mutex_lock(&arenas->lock);
    list_append(&arenas->spares, &arena->link);
    budget_set_idle(arenas->budget, arena->size);
    uv_mutex_unlock(&arenas->lock);
}

bool arenas_evict(struct arenas *arenas)
{
    struct arena *arena = take_spare(arenas, SIZE_MAX);
    if (arena)
        free_arena(arenas, arena);
    return arena;
}
