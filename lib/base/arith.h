/* Small integer helpers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <tosa/tosa.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline int64_t min_int(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_int(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp_int(int64_t value, int64_t low, int64_t high)
{
    return min_int(max_int(value, low), high);
}

/* These two take a >= 0 and b > 0. */
static inline int64_t divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t round_up(int64_t a, int64_t b)
{
    return divide_up(a, b) * b;
}

static inline size_t common_divisor(size_t a, size_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* Sizes saturate at SIZE_MAX, which no limit admits and no allocation grants. */
static inline size_t size_add(size_t a, size_t b)
{
    size_t sum;
    return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

static inline size_t size_multiply(size_t a, size_t b)
{
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t size_aligned(size_t size)
{
    size_t padded = size_add(size, TOSA_ALIGNMENT - 1);
    return padded == SIZE_MAX ? SIZE_MAX : padded & -(size_t)TOSA_ALIGNMENT;
}
