/* A seeded generator (SplitMix64), so that a failing case can be run again. */
#pragma once

#include <stdint.h>

static inline uint64_t random_bits(uint64_t *seed)
{
    uint64_t z = *seed += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* From `low` to `high`, both included. */
static inline int64_t random_int(uint64_t *seed, int64_t low, int64_t high)
{
    return low + (int64_t)(random_bits(seed) % (uint64_t)(high - low + 1));
}

/* From -1 to 1. */
static inline float random_float(uint64_t *seed)
{
    return (float)random_int(seed, -(1 << 23), 1 << 23) / (1 << 23);
}
