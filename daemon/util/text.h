/* Users' text: lists of it, and how it is made safe to show. */
#pragma once

#include <stddef.h>

/* The length of the UTF-8 character at `text`, or 0 if it is invalid or a control character. */
size_t text_printable_length(const char *text);

/* Copies as much as fits, with \xNN for control characters and bytes that are not UTF-8. Returns
 * the length of the copy. */
size_t text_escape(char *out, size_t room, const char *text);

/* The bytes that a copy of a list takes, with its strings; and that copy. */
size_t text_list_size(size_t count, const char *const list[]);
const char *const *text_list_copy(void *space, size_t count, const char *const list[]);
