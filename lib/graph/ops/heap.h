/* Takes candidates best first, without sorting those that are never taken. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A score, and what has it. */
struct candidate {
    double score;
    int32_t class, index;
};

/* Equal scores go by class, and then by index. */
static inline bool precedes(struct candidate a, struct candidate b)
{
    return a.score != b.score   ? a.score > b.score
           : a.class != b.class ? a.class < b.class
                                : a.index < b.index;
}

static inline void sift(struct candidate heap[], size_t count, size_t at)
{
    struct candidate moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static inline void make_heap(struct candidate heap[], size_t count)
{
    for (size_t at = count / 2; at-- > 0;)
        sift(heap, count, at);
}

static inline struct candidate take_best(struct candidate heap[], size_t *count)
{
    struct candidate best = heap[0];
    heap[0] = heap[--*count];
    sift(heap, *count, 0);
    return best;
}
