/* The syntax of one operation, in any spelling. Its parts are found here, and read later. */
#pragma once

#include "import/mlir/scanner.h"

/* A name, with what the list that holds it says. */
struct item {
    struct token name;
    size_t place;      /* of an attribute's value, or of a type */
    size_t number;     /* 2 for the operand `%0#2`, and for the results `%0:2` */
    size_t attributes; /* the place of an argument's or a result type's dictionary */
};

struct items {
    struct item *at;
    size_t count;
};

struct statement {
    size_t place;
    struct token name;
    struct items results, operands, attributes;
    struct items arguments; /* of its first region, where they stand before that */
    struct items types;     /* of its results */
    size_t n_regions, regions[2];
    size_t location;
    bool is_private;
};

/* False after a failure. In another dialect's own syntax, it finds just the name. */
bool statement_parse(struct scanner *s, struct statement *statement);

/* Each appends the list that comes next, in its brackets. */
void parse_dictionary(struct scanner *s, struct items *attributes);
void parse_arguments(struct scanner *s, struct items *arguments);

/* Appends the types of the results, from the types that follow an operation's colon. */
void parse_result_types(struct scanner *s, struct items *types);

/* The place of a value, or 0. */
size_t find_attribute(const struct items *attributes, const char *name);

static inline bool statement_is(const struct statement *statement, const char *name)
{
    return token_is(statement->name, name);
}

static inline bool statement_is_tosa(const struct statement *statement)
{
    return statement->name.length > 5 && memcmp(statement->name.text, "tosa.", 5) == 0;
}

static inline bool statement_is_module(const struct statement *statement)
{
    return statement_is(statement, "module") || statement_is(statement, "builtin.module");
}
