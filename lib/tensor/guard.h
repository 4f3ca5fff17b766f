/* Asks a caller's tosa_guard, which may be NULL. A refusal sets the error and returns false. */
#pragma once

#include <stdlib.h>

#include "base/error.h"

enum { GUARD_STRIDE = 1 << 18 }; /* elements or bytes between two polls: a few milliseconds */

static inline bool guard_poll(const tosa_guard *guard, tosa_error *error)
{
    return !guard || !guard->cancelled || !guard->cancelled(guard->context) ||
           FAIL(error, TOSA_CANCELLED, "the work was cancelled");
}

static inline bool guard_reserve(const tosa_guard *guard, size_t size, tosa_error *error)
{
    return !guard || !guard->reserve || guard->reserve(guard->context, size) ||
           FAIL_NO_MEMORY(error);
}

/* A block from malloc, or NULL. */
static inline void *guard_allocate(const tosa_guard *guard, size_t size, tosa_error *error)
{
    void *block = size < PTRDIFF_MAX && guard_reserve(guard, size, error) ? malloc(size + 1) : NULL;
    if (!block)
        (void)FAIL_NO_MEMORY(error);
    return block;
}
