/*
 * The characters of MLIR's text. A place is an offset into it. No value starts at 0, so that place
 * stands for an absent one.
 *
 * The reader skips what it does not need yet, and comes back to it by its place. Every byte that is
 * passed is paid for from a credit, so that aliases and calls cannot multiply the work.
 */
#pragma once

#include "graph/builder.h"

enum { MAX_NAME = 1024 };

struct scanner {
    struct graph_builder *b; /* once it has failed, the text seems to end */
    const char *text;
    size_t size, at;
    size_t credit;
    const size_t *lines;  /* the line of every so many bytes */
    struct names aliases; /* from "#name" and "!name" to where its value is in `text` */
    char spelled[MAX_NAME + 1];
};

struct token {
    const char *text;
    size_t length;
};

static inline bool token_is(struct token token, const char *word)
{
    return token.length == strlen(word) && memcmp(token.text, word, token.length) == 0;
}

static inline size_t token_place(const struct scanner *s, struct token token)
{
    return (size_t)(token.text - s->text);
}

/* The value of a hexadecimal digit, or 16. */
static inline unsigned hex_digit(int c)
{
    unsigned digit = (unsigned)c - '0', letter = ((unsigned)c | 0x20) - 'a';
    /* With no branch, which random digits would mispredict. */
    return 16 - (digit < 10) * (16 - digit) - (letter < 6) * (6 - letter);
}

bool scan_open(struct scanner *s, struct graph_builder *b, const void *text, size_t size);
size_t scan_line(const struct scanner *s, size_t place);
bool scan_charge(struct scanner *s, size_t bytes);

/* Both return false. The first names the line and column of `place`. */
PRINTF_LIKE(4, 5)
bool scan_fail(struct scanner *s, size_t place, tosa_status status, const char *format, ...);
bool scan_expected(struct scanner *s, const char *what);

/* Passes space and comments, and gives the character that follows; or -1 at the end. Each function
 * below starts with that. */
int scan_peek(struct scanner *s);

/* These pass punctuation, or a whole word, if it comes next. */
bool scan_take(struct scanner *s, const char *mark);
bool scan_take_word(struct scanner *s, const char *word);
bool scan_expect(struct scanner *s, const char *mark);

/* A name or a number, with a sigil such as "%" before it. It may be empty. */
struct token scan_word(struct scanner *s);

/* What is between the quotes, still escaped. */
struct token scan_string(struct scanner *s);

/* A string or a word, without an "@" before it. */
struct token scan_name(struct scanner *s);

/* Passes a bracket and all up to its match. */
void scan_skip_group(struct scanner *s);

/* Passes a type. With what follows a colon or an arrow, that is an attribute's value. */
void scan_skip_type(struct scanner *s);
void scan_skip_value(struct scanner *s);

/* Goes to the value at `place`, and on through any aliases. Returns the place that it left. */
size_t scan_visit(struct scanner *s, size_t place);

/* A terminated copy, which lasts until the next call. */
const char *scan_spell(struct scanner *s, struct token name);

/* The slot for a name in a map, or NULL after a failure. */
void **scan_slot(struct scanner *s, struct names *map, struct token name);

/* A string without its escapes, which the graph owns. */
const char *scan_unescape(struct scanner *s, struct token string);
