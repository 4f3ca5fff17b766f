#include "oip/scratch.h"

#include <stdlib.h>

#define BLOCK_WORDS 2048

/* Each allocation is a word that holds its size, and then its own words. */
struct scratch_block {
    struct scratch_block *next;
    uint64_t words[];
};

void scratch_init(struct scratch *scratch, const tosa_guard *guard)
{
    scratch->used = (struct scratch_mark){
        .next = scratch->first,
        .end = scratch->first + sizeof scratch->first / sizeof *scratch->first,
    };
    scratch->guard = guard;
    scratch->limit = SIZE_MAX / 2;
    scratch->full = scratch->failed = false;
}

void scratch_rewind(struct scratch *scratch, struct scratch_mark mark)
{
    for (struct scratch_block *block = scratch->used.blocks, *next; block != mark.blocks;
         block = next) {
        next = block->next;
        free(block);
    }
    scratch->used = mark;
    scratch->full = scratch->failed = false;
}

void scratch_clear(struct scratch *scratch)
{
    scratch_rewind(scratch, (struct scratch_mark){0});
}

bool scratch_reserve(struct scratch *scratch, size_t size)
{
    scratch->failed =
        scratch->failed || (size && !scratch->guard->reserve(scratch->guard->context, size));
    return !scratch->failed;
}

static uint64_t *add_block(struct scratch *scratch, size_t words)
{
    scratch->full |= words > (scratch->limit - scratch->used.size) / sizeof(uint64_t);
    size_t size = words * sizeof(uint64_t);
    struct scratch_block *block =
        !scratch->full && scratch_reserve(scratch, size) ? malloc(sizeof *block + size) : NULL;
    if (!block)
        return NULL;
    block->next = scratch->used.blocks;
    scratch->used.blocks = block;
    scratch->used.size += size;
    return block->words;
}

static uint64_t *take_words(struct scratch *scratch, size_t words)
{
    if (words > (size_t)(scratch->used.end - scratch->used.next)) {
        if (words > BLOCK_WORDS / 4)
            return add_block(scratch, words);
        uint64_t *block = add_block(scratch, BLOCK_WORDS);
        if (!block)
            return NULL;
        scratch->used.next = block;
        scratch->used.end = block + BLOCK_WORDS;
    }
    scratch->used.next += words;
    return scratch->used.next - words;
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
