/* Sizes that a graph or a client chose, which saturate rather than wrap. */
#pragma once

#include "lib/base/arith.h" /* all inline, and the one private header of libtosa that is shared */

/* Stops at 0. */
static inline size_t size_subtract(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

static inline size_t total_size(size_t count, const tosa_tensor tensors[])
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size = size_add(size, tosa_tensor_size(&tensors[i]));
    return size;
}
