/* The memory of one request and its response: bounded, counted, and freed all at once. */
#pragma once

#include <stdint.h>

#include <tosa/tosa.h>

/* How much was in use at some time. */
struct scratch_mark {
    size_t size; /* bytes taken from the heap */
    struct scratch_block *blocks;
    uint64_t *next, *end;
};

struct scratch {
    struct scratch_mark used;
    const tosa_guard *guard; /* asked before anything is taken from the heap */
    size_t limit;            /* on `used.size` */
    bool full;               /* an allocation was past the limit */
    bool failed;             /* an allocation was refused, for whatever reason */
    uint64_t first[384];     /* so that a small request needs no heap */
};

void scratch_init(struct scratch *scratch, const tosa_guard *guard);
void scratch_clear(struct scratch *scratch);

/* Frees all that was taken since `used` was this, and forgets any failure. */
void scratch_rewind(struct scratch *scratch, struct scratch_mark mark);

/* Uninitialized memory that is aligned to 8 bytes, or NULL. */
void *scratch_take(struct scratch *scratch, size_t count, size_t item_size);

/* Asks the guard for memory that is allocated elsewhere. */
bool scratch_reserve(struct scratch *scratch, size_t size);

/* The bytes that were asked for. */
size_t scratch_size_of(const void *allocation);
