/* Hands out offsets in an arena that does not exist yet. A zeroed one is empty. */
#pragma once

#include <stddef.h>

enum { MAX_HOLES = 64 }; /* past this the smallest is forgotten, which keeps planning linear */

struct arena {
    size_t size; /* so far; SIZE_MAX once it has overflowed */
    size_t n_holes;
    struct hole {
        size_t offset, size;
    } holes[MAX_HOLES + 1];
};

/* Offsets and sizes are multiples of TOSA_ALIGNMENT. */
size_t arena_take(struct arena *arena, size_t size);
void arena_give_back(struct arena *arena, size_t offset, size_t size);
