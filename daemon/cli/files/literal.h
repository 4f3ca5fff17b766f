/* Lists and maps as JSON, Python or YAML's brackets spell them. */
#pragma once

#include "cli/support.h"

/* The list or map that is the whole text, or that a first line assigns to a name. Every number or
 * bare word in it is a string. NULL if the text is not meant as one. */
json_t *literal_parse(const char *path, const char *text);
