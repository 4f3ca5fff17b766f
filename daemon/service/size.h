/* Sizes that a graph or a client chose, which saturate rather than wrap. */
#pragma once

#include <tosa/tosa.h>

static inline size_t add_sizes(size_t a, size_t b)
{
    return __builtin_add_overflow(a, b, &a) ? SIZE_MAX : a;
}

static inline size_t scale_size(size_t size, size_t factor)
{
    return __builtin_mul_overflow(size, factor, &size) ? SIZE_MAX : size;
}

/* Stops at 0. */
static inline size_t subtract_sizes(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

static inline size_t total_size(size_t count, const tosa_tensor tensors[])
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size = add_sizes(size, tosa_tensor_size(&tensors[i]));
    return size;
}
