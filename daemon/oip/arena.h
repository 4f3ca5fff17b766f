/* The memory of one request and its response: bounded, and freed all at once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct arena {
    size_t size;  /* bytes taken from the heap */
    size_t limit; /* on `size` */
    bool full;    /* an allocation was past the limit */
    bool failed;  /* an allocation was refused, for whatever reason */
    struct arena_block *blocks;
    uint64_t *next, *end;
    uint64_t first[384]; /* so that a small request needs no heap */
};

void arena_init(struct arena *arena);
void arena_clear(struct arena *arena);

/* Uninitialized memory that is aligned to 8 bytes, or NULL. */
void *arena_take(struct arena *arena, size_t count, size_t item_size);

/* The bytes that were asked for. */
size_t arena_size_of(const void *allocation);
