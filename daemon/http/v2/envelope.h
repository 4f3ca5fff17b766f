/* A /v2 request as a tree, but for its tensors, which would make a slow and huge one. */
#pragma once

#include <jansson.h>

#include "service/error.h"

/* Reads a JSON object; an empty text stands for {}. In place of each input's "data" stands the
 * offset in `text` of its value. */
json_t *v2_read_envelope(const char *text, size_t size, struct service_error *error);
