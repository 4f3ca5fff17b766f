/* Many allocations that end together. A zeroed pool is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct pool {
    struct chunk *chunks;
    char *next; /* the unused rest of the chunk that small allocations share */
    size_t room;
    size_t size;             /* bytes held */
    size_t limit;            /* on `size`; 0 for none */
    const tosa_guard *guard; /* asked before the pool grows, or NULL */
    tosa_status refusal;     /* why the limit or the guard refused an allocation, or TOSA_OK */
};

/* Zeroed memory, or NULL. It is aligned to 16; and to TOSA_ALIGNMENT from 256 bytes up, or for a
 * multiple of 32, which may hold vectors. */
void *pool_alloc(struct pool *pool, size_t count, size_t size);
void *pool_copy(struct pool *pool, const void *bytes, size_t size);
/* A terminated copy of `length` bytes. */
char *pool_string(struct pool *pool, const char *text, size_t length);
PRINTF_LIKE(2, 3) char *pool_printf(struct pool *pool, const char *format, ...);

/* Says that at least `size` bytes will follow, so that they can lie in huge pages: those are
 * quicker to get, and spare a run most misses of the TLB. False when memory runs out. */
bool pool_expect(struct pool *pool, size_t size);

/* Makes room for one more item in an array that only this function has grown, from NULL and a
 * count of 0. Returns the array, perhaps moved, or NULL. */
void *pool_grow(struct pool *pool, void *items, size_t count, size_t item_size);

/* Asks a new guard for what the pool holds already. */
bool pool_claim(struct pool *pool);

/* Polls the guard, for work that allocates nothing. After true, treat it as a failed allocation. */
bool pool_cancelled(struct pool *pool);

/* Sets the error for an allocation that failed. */
void pool_explain(const struct pool *pool, tosa_error *error);
#define FAIL_POOL(pool, error) (pool_explain(pool, error), false)

void pool_free(struct pool *pool);
