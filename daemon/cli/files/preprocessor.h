/* Hugging Face's preprocessor_config.json and timm's config.json. */
#pragma once

#include "cli/support.h"

/* Whether the shape is that of a picture, with its channels first or last. */
bool takes_pictures(const tosa_tensor *input);

/* What a card needs under "picture" to do to this input what the file says. */
json_t *preprocessor_read(const char *path, const tosa_tensor *input);
