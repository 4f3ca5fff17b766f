/*
 * One way to read the fields of a FlatBuffer, whether it is binary or flatc's text.
 *
 * Errors are sticky: the first one stays in the source, and after it every field is absent and
 * every list ends. So a reader checks `failed` only where it needs a value to be sound.
 */
#pragma once

#include <string.h>

#include "base/arith.h"
#include "graph/builder.h"

struct source {
    const struct view *view;
    const uint8_t *bytes;
    size_t size;
    size_t root;             /* the place of the root table */
    size_t credit;           /* see source_charge */
    struct outline *outline; /* of a text */
    struct pool *pool;       /* holds whatever cannot be borrowed from the bytes */
    tosa_error *error;
    struct graph_builder *builder; /* fails with the source, and keeps an earlier error; or NULL */
    size_t start;                  /* of the bytes in their file, for messages */
    bool failed;
    bool doubtful; /* it may be no graph at all */
};

/* A table that is absent has the place 0, and no fields. */
struct table {
    struct source *source;
    size_t place;
    /* Their names in the schema's order, with spaces between. "a|b" is one field with two names. */
    const char *fields;
};

/* A list of tables or strings. The functions named `next_` consume it. */
struct list {
    struct source *source;
    size_t place, count;
};

/* Numbers or characters, aligned for their type. */
struct span {
    const void *data;
    size_t count;
};

/* What each form provides. A place is the form's own handle on a value, and is never 0. */
struct view {
    size_t (*field)(struct source *source, size_t table, struct span name, int slot);
    size_t (*table)(struct source *source, size_t place);
    struct list (*list)(struct source *source, size_t place);
    size_t (*next)(struct source *source, size_t place); /* the item after this one */
    int64_t (*integer)(struct source *source, size_t place, tosa_dtype dtype);
    float (*real)(struct source *source, size_t place);
    struct span (*integers)(struct source *source, size_t place, tosa_dtype dtype);
    struct span (*string)(struct source *source, size_t place); /* terminated */
    struct span (*symbol)(struct source *source, size_t place); /* empty for a number */
    size_t (*offset)(struct source *source, size_t place);
    void (*locate)(const struct source *source, size_t offset); /* appends it to the error */
};

extern const struct view binary_view;

/* A binary source for `size` bytes that lie at the offset `start` of the builder's file. */
struct source source_new(struct graph_builder *b, const uint8_t *bytes, size_t size, size_t start);

/* Opens a binary FlatBuffer of any schema, and gives its root. */
struct table binary_root(struct source *source, const char *fields);

/* These two set `root`, and the second makes the source a text. */
bool binary_open(struct source *source);
bool text_open(struct source *source);
/* Refuses the fields that nobody has read: in text they are misspellings. */
void text_check_unread(struct source *source);
void text_close(struct source *source);

#define NOT_A_GRAPH "this is not a TOSA graph"

/* Each returns false. */
PRINTF_LIKE(3, 4)
bool source_fail(struct source *source, tosa_status status, const char *format, ...);
PRINTF_LIKE(3, 4)
bool source_fail_at(struct source *source, size_t offset, const char *format, ...);

/* Passes on what was allocated from `pool`, and fails the source if that is NULL. */
static inline void *source_allocated(struct source *source, void *memory)
{
    if (!memory)
        source_fail(source, TOSA_NO_MEMORY, "out of memory");
    return memory;
}

/* A binary can refer to one string or list many times over. Reading is paid for from a credit in
 * proportion to the file's size, so that such a file cannot multiply time or memory. */
bool source_charge(struct source *source, size_t bytes);

/* Whether the schema has this field, and whether the file does. */
bool table_defines(struct table table, const char *name);
bool table_has(struct table table, const char *name);

/* Counts all the table's fields as read. */
void skip_fields(struct table table);

/* An absent field gives 0, "", an empty list or an absent table. `dtype` is the schema's type. */
int64_t get_integer(struct table table, const char *name, tosa_dtype dtype);
bool get_bool(struct table table, const char *name);
float get_real(struct table table, const char *name);
struct span get_integers(struct table table, const char *name, tosa_dtype dtype);
struct table get_table(struct table table, const char *name, const char *fields);
struct list get_list(struct table table, const char *name);

/* For a field whose default in the schema is not 0. */
int64_t get_integer_or(struct table table, const char *name, tosa_dtype dtype, int64_t fallback);
float get_real_or(struct table table, const char *name, float fallback);

/* These two read only the binary form. */
double get_double(struct table table, const char *name);
struct span get_reals(struct table table, const char *name); /* of floats */

/* A union is two fields: a byte for its type, such as "options_type", and its table. Gives the
 * table if the byte is `type`, and else an absent one. */
struct table get_union(struct table table, const char *type_name, int type, const char *fields);

/* A name must be UTF-8 without NUL. In a remark, "?" takes the place of what is not. */
const char *get_name(struct table table, const char *name);
const char *get_remark(struct table table, const char *name);

/* The number of an enumerator, where each of `count` rows starts with the name of one. It is
 * `count` or more for one that the rows lack. Case, underscores and the suffix "Attribute" are not
 * compared, so the names of operators also serve for their attributes' types. */
size_t get_choice(struct table table, const char *name, tosa_dtype dtype, const void *rows,
                  size_t count, size_t row_size);

static inline bool has_choice(struct table table, const char *name)
{
    return get_choice(table, name, TOSA_UINT32, NULL, 0, 0) != 0;
}

/* The enumerator as the file gives it, for a message. */
const char *get_choice_text(struct table table, const char *name, tosa_dtype dtype);

struct table next_table(struct list *list, const char *fields);
const char *next_name(struct list *list);

/* Any item of a list in binary form. An index that the list lacks fails the source, with a message
 * that calls the item `what`, such as "tensor". */
struct table table_at(struct list list, int64_t index, const char *what, const char *fields);

static inline bool span_is(struct span text, const char *word)
{
    return text.count == strlen(word) && memcmp(text.data, word, text.count) == 0;
}

static inline bool list_has_more(const struct list *list)
{
    const struct source *source = list->source;
    return list->count > 0 && !source->failed && !(source->builder && source->builder->failed);
}
