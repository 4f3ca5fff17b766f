/* Each operator's attributes as the specification gives them. MLIR spells them by name, and SPIR-V
 * by position. */
#pragma once

#include "graph/builder.h"

enum attribute_kind {
    NUMBER_LIST,
    FLAG,
    CHOICE, /* a word, or its number from 1 */
    BOUND,  /* a number of the input's type */
};

struct enumerator {
    const char *word;
    int value;
};

struct attribute {
    const char *name;
    enum attribute_kind kind;
    bool optional;       /* its default is the IR's zero */
    size_t offset, size; /* of its field in `struct attributes` */
    size_t count;        /* of a list's numbers, or 0 for one per axis; or of the choices */
    const struct enumerator *choices;
};

enum { MAX_ATTRIBUTES = 5 };

struct operator_form {
    enum op op;
    const struct attribute *attributes[MAX_ATTRIBUTES + 1]; /* they end with NULL */
};

/* By its number in the instruction set TOSA.001000.1; or NULL. */
const struct operator_form *operator_by_number(size_t number);

/* By its name in either case; or NULL. */
const struct operator_form *operator_by_name(const char *name);

/* An attribute's value as a file gives it. */
struct literal {
    const char *word;               /* or NULL */
    size_t count;                   /* of the numbers, which may be more than are kept */
    int64_t numbers[TOSA_MAX_RANK]; /* a flag is 0 or 1 */
    bool is_real;                   /* its one number is `real` instead */
    double real;
};

/* The node has its operands by now. */
bool set_attribute(struct graph_builder *b, struct node *node, const struct attribute *attribute,
                   const struct literal *literal);
