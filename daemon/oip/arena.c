#include "oip/arena.h"

#include <stdlib.h>

#define BLOCK_WORDS 2048

/* Each allocation is a word that holds its size, and then its own words. */
struct arena_block {
    struct arena_block *next;
    uint64_t words[];
};

void arena_init(struct arena *arena)
{
    arena->size = 0;
    arena->limit = SIZE_MAX / 2;
    arena->full = arena->failed = false;
    arena->blocks = NULL;
    arena->next = arena->first;
    arena->end = arena->first + sizeof arena->first / sizeof *arena->first;
}

void arena_clear(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    arena_init(arena);
}

static uint64_t *add_block(struct arena *arena, size_t words)
{
    arena->full |= words > (arena->limit - arena->size) / sizeof(uint64_t);
    struct arena_block *block =
        arena->full ? NULL : malloc(sizeof *block + words * sizeof(uint64_t));
    if (!block)
        return NULL;
    block->next = arena->blocks;
    arena->blocks = block;
    arena->size += words * sizeof(uint64_t);
    return block->words;
}

static uint64_t *take_words(struct arena *arena, size_t words)
{
    if (words > (size_t)(arena->end - arena->next)) {
        if (words > BLOCK_WORDS / 4)
            return add_block(arena, words);
        uint64_t *block = add_block(arena, BLOCK_WORDS);
        if (!block)
            return NULL;
        arena->next = block;
        arena->end = block + BLOCK_WORDS;
    }
    arena->next += words;
    return arena->next - words;
}

void *arena_take(struct arena *arena, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        size = SIZE_MAX;
    uint64_t *words = take_words(arena, size / sizeof *words + 2);
    if (!words) {
        arena->failed = true;
        return NULL;
    }
    *words = size;
    return words + 1;
}

size_t arena_size_of(const void *allocation)
{
    return ((const uint64_t *)allocation)[-1];
}
