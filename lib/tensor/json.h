/* A cursor over JSON text. A function that reads a token first skips the space before it. */
#pragma once

#include "base/error.h"

struct json {
    const char *start, *at, *end;
    tosa_error *error;
};

/* Starts at `offset`, or past a byte-order mark if that is 0. */
struct json json_open(const char *text, size_t size, size_t offset, tosa_error *error);

/* The next character, or -1 at the end. */
static inline int json_peek(struct json *json)
{
    for (; json->at < json->end; json->at++) {
        unsigned char next = (unsigned char)*json->at;
        if (next > ' ' || (next != ' ' && next != '\n' && next != '\r' && next != '\t'))
            return next;
    }
    return -1;
}

static inline bool json_take(struct json *json, char token)
{
    bool found = json_peek(json) == token;
    json->at += found;
    return found;
}

bool json_take_word(struct json *json, const char *word);

/* These end a message with the cursor's line and column, and return false. */
bool json_locate(const struct json *json);
bool json_expected(struct json *json, const char *what);

/* Reads NaN, Infinity or -Infinity, bare or quoted, if one is next. */
bool json_take_special(struct json *json, double *value);

/* Decodes a string into a terminated block from malloc. `guard` may be NULL. */
char *json_read_string(struct json *json, const tosa_guard *guard, size_t *length);

/* Calls `item` for each element of a list, or each member of an object with its key. */
typedef bool json_item(struct json *json, const char *key, void *context);
bool json_each_element(struct json *json, json_item *item, void *context);
bool json_each_member(struct json *json, json_item *item, void *context);

bool json_skip(struct json *json, const tosa_guard *guard);

/* Writes a string in quotes, in at most json_string_bound bytes, and returns its end. */
char *json_write_string(char *out, const char *text);
size_t json_string_bound(const char *text);

/* A number, or "NaN", "Infinity" or "-Infinity". It needs DECIMAL_SLACK bytes. */
char *json_write_float(char *out, float value);
