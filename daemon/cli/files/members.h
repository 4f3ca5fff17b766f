/* Walks a JSON object without building its values, which may be large tensors. */
#pragma once

#include "cli/support.h"

struct members {
    const char *text;
    size_t size;
    size_t start, end; /* of the present member's value; at first, both are the object's start */
    json_t *key;
};

/* Moves to the next member. Returns false at the end, or where the text is no JSON object. */
bool members_next(struct members *members);

/* Moves on to the member with this key. */
bool members_find(struct members *members, const char *key);

/* A walk of the present member's value. */
struct members members_enter(const struct members *members);

/* The present member's value, for the caller to release; or NULL. */
json_t *members_value(const struct members *members);
