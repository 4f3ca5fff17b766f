/*
 * The syntax of flatc's text form: JSON, but keys and enumerators need no quotes, and comments,
 * trailing commas and single quotes are allowed. One pass checks it and leaves an outline of where
 * each value is. Numbers in a list, which are nearly all of a large file, get no entry.
 */
#pragma once

#include "import/flatbuffer/view.h"

struct entry {
    uint32_t key;   /* where the name of a table's field is in the text */
    uint32_t at;    /* where the value is */
    uint32_t next;  /* the index of the first entry that is not inside this one */
    uint32_t count; /* of the fields of a table or the items of a list */
    bool read, opened;
};

struct outline {
    struct entry *entries; /* from malloc; the first is unused, and the second is the root */
    size_t count, capacity;
};

/* Outlines the graph in `source`, which may follow a title. */
bool outline_parse(struct source *source);

/* The first offset from `at` on that is neither space nor comment. */
size_t skip_space(const struct source *source, size_t at);

/* The word, number or string at `at`. A string comes without its quotes, and still escaped. */
struct span token_at(const struct source *source, size_t at);

/* Appends the line and column of `at` to the error. */
void locate_offset(const struct source *source, size_t at);

/* The byte at `at`, or -1 past the end. */
static inline int peek(const struct source *source, size_t at)
{
    return at < source->size ? source->bytes[at] : -1;
}

static inline bool is_quote(int c)
{
    return c == '"' || c == '\'';
}

static inline bool is_word_character(int c)
{
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' ||
           c == '.' || c == '-' || c == '+';
}
