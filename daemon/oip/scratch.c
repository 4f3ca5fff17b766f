#include "oip/scratch.h"

#include <stdlib.h>

#define BLOCK_WORDS 2048

/* Each allocation is a word that holds its size, and then its own words. */
struct scratch_block {
    struct scratch_block *next;
    uint64_t words[];
};

void scratch_init(struct scratch *scratch)
{
    scratch->size = 0;
    scratch->limit = SIZE_MAX / 2;
    scratch->full = scratch->failed = false;
    scratch->blocks = NULL;
    scratch->next = scratch->first;
    scratch->end = scratch->first + sizeof scratch->first / sizeof *scratch->first;
}

void scratch_clear(struct scratch *scratch)
{
    for (struct scratch_block *block = scratch->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    scratch_init(scratch);
}

static uint64_t *add_block(struct scratch *scratch, size_t words)
{
    scratch->full |= words > (scratch->limit - scratch->size) / sizeof(uint64_t);
    struct scratch_block *block =
        scratch->full ? NULL : malloc(sizeof *block + words * sizeof(uint64_t));
    if (!block)
        return NULL;
    block->next = scratch->blocks;
    scratch->blocks = block;
    scratch->size += words * sizeof(uint64_t);
    return block->words;
}

static uint64_t *take_words(struct scratch *scratch, size_t words)
{
    if (words > (size_t)(scratch->end - scratch->next)) {
        if (words > BLOCK_WORDS / 4)
            return add_block(scratch, words);
        uint64_t *block = add_block(scratch, BLOCK_WORDS);
        if (!block)
            return NULL;
        scratch->next = block;
        scratch->end = block + BLOCK_WORDS;
    }
    scratch->next += words;
    return scratch->next - words;
}

void *scratch_take(struct scratch *scratch, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        size = SIZE_MAX;
    uint64_t *words = take_words(scratch, size / sizeof *words + 2);
    if (!words) {
        scratch->failed = true;
        return NULL;
    }
    *words = size;
    return words + 1;
}

size_t scratch_size_of(const void *allocation)
{
    return ((const uint64_t *)allocation)[-1];
}
