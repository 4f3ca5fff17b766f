#define _DEFAULT_SOURCE /* NOLINT: for madvise, where there is one */
#include "base/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/arith.h"

enum { SHARED_CHUNK = 4096, LARGEST_SHARED = 512, LEAST_CAPACITY = 4, HUGE_PAGE = 2 << 20 };

struct chunk {
    struct chunk *next;
};

static size_t padding(const char *address, size_t alignment)
{
    return -(uintptr_t)address & (alignment - 1);
}

bool pool_cancelled(struct pool *pool)
{
    const tosa_guard *guard = pool->guard;
    if (guard && guard->cancelled && guard->cancelled(guard->context))
        pool->refusal = TOSA_CANCELLED;
    return pool->refusal == TOSA_CANCELLED;
}

static bool may_grow(struct pool *pool, size_t size)
{
    const tosa_guard *guard = pool->guard;
    if (pool_cancelled(pool))
        return false;
    if (pool->limit && size_add(pool->size, size) > pool->limit)
        pool->refusal = TOSA_TOO_LARGE;
    else if (guard && guard->reserve && !guard->reserve(guard->context, size))
        pool->refusal = TOSA_NO_MEMORY;
    else
        return true;
    return false;
}

bool pool_claim(struct pool *pool)
{
    size_t held = pool->size;
    pool->size = 0;
    bool granted = may_grow(pool, held);
    pool->size = held;
    return granted;
}

/* Bytes that only alignment needs are never touched, so they do not count. */
static char *add_chunk(struct pool *pool, size_t size, size_t alignment)
{
    size_t held = size_add(size, sizeof(struct chunk) + TOSA_ALIGNMENT);
    size_t total = size_add(size, sizeof(struct chunk) + alignment);
    struct chunk *chunk = may_grow(pool, held) && total <= PTRDIFF_MAX ? calloc(1, total) : NULL;
    if (!chunk)
        return NULL;
    chunk->next = pool->chunks;
    pool->chunks = chunk;
    pool->size += held;
    char *start = (char *)(chunk + 1);
    return start + padding(start, alignment);
}

static bool share_chunk(struct pool *pool, size_t size, size_t alignment)
{
    pool->next = add_chunk(pool, size, alignment);
    pool->room = pool->next ? size : 0;
    return pool->next;
}

/* With room for small things too, or the last large one would not fit, and leave its place empty.
 */
bool pool_expect(struct pool *pool, size_t size)
{
    if (size < HUGE_PAGE)
        return true;
    if (!share_chunk(pool, size_add(size, size / 32), HUGE_PAGE))
        return false;
#ifdef MADV_HUGEPAGE
    madvise(pool->next, size - size % HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return true;
}

void *pool_alloc(struct pool *pool, size_t count, size_t size)
{
    size = size_multiply(count, size);
    size_t skip = padding(pool->next, size % 32 == 0 || size >= 256 ? TOSA_ALIGNMENT : 16);
    if (!pool->next || size_add(skip, size) > pool->room) {
        if (size > LARGEST_SHARED)
            return add_chunk(pool, size, TOSA_ALIGNMENT);
        if (!share_chunk(pool, SHARED_CHUNK, TOSA_ALIGNMENT))
            return NULL;
        skip = 0;
    }
    char *memory = pool->next + skip;
    pool->next = memory + size;
    pool->room -= skip + size;
    return memory;
}

void *pool_copy(struct pool *pool, const void *bytes, size_t size)
{
    void *copy = pool_alloc(pool, size, 1);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *pool_string(struct pool *pool, const char *text, size_t length)
{
    char *copy = pool_alloc(pool, size_add(length, 1), 1);
    return copy && length ? memcpy(copy, text, length) : copy;
}

char *pool_printf(struct pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = size ? pool_alloc(pool, size, 1) : NULL;
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, size, format, arguments);
        va_end(arguments);
    }
    return text;
}

void *pool_grow(struct pool *pool, void *items, size_t count, size_t item_size)
{
    /* The capacity is implied: the next power of two. */
    bool full = count >= LEAST_CAPACITY && (count & (count - 1)) == 0;
    if (items && !full)
        return items;
    void *larger = pool_alloc(pool, items ? 2 * count : LEAST_CAPACITY, item_size);
    return larger && items ? memcpy(larger, items, count * item_size) : larger;
}

void pool_explain(const struct pool *pool, tosa_error *error)
{
    if (pool->refusal == TOSA_CANCELLED)
        error_set(error, TOSA_CANCELLED, "the work was cancelled");
    else if (pool->refusal == TOSA_TOO_LARGE)
        error_set(error, TOSA_TOO_LARGE, "the graph needs more than the limit of %zu bytes",
                  pool->limit);
    else
        error_set(error, TOSA_NO_MEMORY, "out of memory");
}

void pool_free(struct pool *pool)
{
    struct chunk *chunk = pool->chunks;
    *pool = (struct pool){0};
    while (chunk) {
        struct chunk *next = chunk->next;
        free(chunk);
        chunk = next;
    }
}
