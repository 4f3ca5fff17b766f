#pragma once

#include "service/error.h"

/* Inflates gzip or zlib data of `*size` bytes to at most `limit`, and updates `*size`. The result
 * is from malloc. */
char *inflate_body(const void *bytes, size_t *size, size_t limit, struct service_error *error);
