/*
 * The JSON of a /v2 request. jansson reads the envelope: all of it but the tensors and files, which
 * would make a slow and huge tree. Those stay in the text, and their offsets take their place.
 */
#pragma once

#include <jansson.h>

#include "oip/scratch.h"
#include "service/error.h"

/* Reads a JSON object; an empty text stands for {}. An input's "data" becomes the offset of its
 * value, and the string of a "file:" parameter the digits of its own. An integer too large for
 * jansson becomes a string. The tree is reserved from `scratch`. */
json_t *v2_read_envelope(const char *text, size_t size, struct scratch *scratch,
                         struct service_error *error);

/* Decodes the JSON string at `*offset` from base64 into `scratch`, and moves past it.
 * NULL if there is no such string, or `scratch` has failed. */
uint8_t *v2_read_base64(const char *text, size_t size, size_t *offset, struct scratch *scratch,
                        size_t *decoded_size);
