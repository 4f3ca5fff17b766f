/* A guard that counts what it is asked. */
#pragma once

#include <tosa/tosa.h>

struct tally {
    size_t reserved, limit; /* 0 is no limit */
    int polls, patience;    /* it cancels from this poll on, if that is not 0 */
};

static inline bool tally_cancelled(void *context)
{
    struct tally *tally = context;
    return ++tally->polls >= tally->patience && tally->patience;
}

static inline bool tally_reserve(void *context, size_t size)
{
    struct tally *tally = context;
    tally->reserved += size;
    return !tally->limit || tally->reserved <= tally->limit;
}

#define GUARD(tally) (&(tosa_guard){tally_cancelled, tally_reserve, tally})
