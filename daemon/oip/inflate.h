#pragma once

#include "service/error.h"

/* Inflates gzip or zlib data of `*size` bytes to at most `limit`, and updates `*size`. The result
 * is from malloc. `guard` is asked for all its memory, and `limit_name` says where the limit is
 * from. */
char *inflate_body(const void *bytes, size_t *size, size_t limit, const char *limit_name,
                   const tosa_guard *guard, struct service_error *error);
