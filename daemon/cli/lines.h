/* Lists that people type or export: labels, and the true classes of samples. */
#pragma once

#include "cli/support.h"

#define SEPARATORS " \t,;:"

/* A file's lines, or the items of a JSON list, with none blank at the end. */
struct strings read_lines(const char *path);

/* Adds a field without the space, empty cells and quotes that a spreadsheet puts around it. */
void add_field(struct strings *fields, const char *text, size_t length);

/* Whether a line is blank or a comment. */
bool is_filler(const char *line);

/* Drops filler only while there are more lines than wanted, since it may also be a label. */
void drop_filler(struct strings *lines, size_t wanted);
