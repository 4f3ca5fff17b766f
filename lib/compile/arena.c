#include "compile/arena.h"

#include "base/arith.h"

static struct hole remove_hole(struct arena *arena, size_t index)
{
    struct hole hole = arena->holes[index];
    arena->holes[index] = arena->holes[--arena->n_holes];
    return hole;
}

/* The smallest hole of at least `size` bytes, or NULL. */
static struct hole *best_fit(struct arena *arena, size_t size)
{
    struct hole *best = NULL;
    for (struct hole *hole = arena->holes; hole < arena->holes + arena->n_holes; hole++)
        if (hole->size >= size && (!best || hole->size < best->size))
            best = hole;
    return best;
}

static size_t extend(struct arena *arena, size_t size)
{
    size_t offset = arena->size;
    for (size_t i = 0; i < arena->n_holes; i++)
        if (arena->holes[i].offset + arena->holes[i].size == arena->size) {
            offset = remove_hole(arena, i).offset;
            break;
        }
    arena->size = size_add(offset, size);
    return offset;
}

size_t arena_take(struct arena *arena, size_t size)
{
    if (size == 0 || arena->size == SIZE_MAX)
        return 0;
    struct hole *hole = best_fit(arena, size);
    if (!hole)
        return extend(arena, size);
    size_t offset = hole->offset;
    *hole = (struct hole){offset + size, hole->size - size};
    if (hole->size == 0)
        remove_hole(arena, (size_t)(hole - arena->holes));
    return offset;
}

void arena_give_back(struct arena *arena, size_t offset, size_t size)
{
    if (size == 0 || arena->size == SIZE_MAX)
        return;
    for (size_t i = arena->n_holes; i-- > 0;) {
        struct hole hole = arena->holes[i];
        if (hole.offset + hole.size == offset || offset + size == hole.offset) {
            offset = hole.offset < offset ? hole.offset : offset;
            size += remove_hole(arena, i).size;
        }
    }
    arena->holes[arena->n_holes++] = (struct hole){offset, size};
    if (arena->n_holes > MAX_HOLES)
        remove_hole(arena, (size_t)(best_fit(arena, 0) - arena->holes));
}
