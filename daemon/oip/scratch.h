/* The memory of one request and its response: bounded, and freed all at once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct scratch {
    size_t size;  /* bytes taken from the heap */
    size_t limit; /* on `size` */
    bool full;    /* an allocation was past the limit */
    bool failed;  /* an allocation was refused, for whatever reason */
    struct scratch_block *blocks;
    uint64_t *next, *end;
    uint64_t first[384]; /* so that a small request needs no heap */
};

void scratch_init(struct scratch *scratch);
void scratch_clear(struct scratch *scratch);

/* Uninitialized memory that is aligned to 8 bytes, or NULL. */
void *scratch_take(struct scratch *scratch, size_t count, size_t item_size);

/* The bytes that were asked for. */
size_t scratch_size_of(const void *allocation);
