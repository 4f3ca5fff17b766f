/* Users' text: what may be a name, and how the rest is made safe to show. */
#pragma once

#include "service/service.h"

#define ID_MIN_PREFIX 12

/* Copies as much as fits, with \xNN for control characters and bytes that are not UTF-8. Returns
 * the length of the copy. */
size_t text_escape(char *out, size_t room, const char *text);

/* The bytes that a copy of a list takes, with its strings; and that copy. */
size_t text_list_size(size_t count, const char *const list[]);
const char *const *text_list_copy(void *space, size_t count, const char *const list[]);

/* Whether this is ID_MIN_PREFIX or more hexadecimal digits and nothing else. */
bool text_is_hash(const char *text);

/* A model's name is safe as a file's name too. */
bool text_check_model_name(const char *name, struct service_error *error);
bool text_check_session_name(const char *name, struct service_error *error);
