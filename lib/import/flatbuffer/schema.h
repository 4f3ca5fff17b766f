/* What each family of schemas calls things, and how it numbers them: a row's index is its number.
 * Within a family, a later version only appends. */
#pragma once

#include "graph/graph.h"

/* A version of 0.x is its minor number. Those after 1.0 are all one more than this. */
enum { VERSION_1_0 = 1000 };

/* What a file has as operators but the IR does not. */
enum { OP_CONSTANT = OP_COUNT, OP_VARIABLE, OP_FULLY_CONNECTED, OP_UNSUPPORTED };

struct type_row {
    const char *name;
    int dtype; /* a tosa_dtype, or -1 for UNKNOWN */
};

struct operator_row {
    const char *name;
    const char *fields; /* of its attribute table */
    int op;
    int attribute; /* its index in `attribute_types` */
};

// clang-format off
#define WITH(NAME, FIELDS) {.name = #NAME, .op = OP_##NAME, .fields = (FIELDS)}
#define PLAIN(NAME) {.name = #NAME, .op = OP_##NAME, .fields = ""}
#define OTHER(NAME, OP) {.name = #NAME, .op = (OP), .fields = ""}
// clang-format on

struct schema {
    const struct type_row *types;
    size_t n_types;
    const struct operator_row *operators;
    size_t n_operators;
    const char *const *attribute_types; /* NULL where they are named and numbered as operators */
    size_t n_attribute_types;
    const char *tensor_fields, *operator_fields, *block_fields;
};

extern const struct schema schema_0, schema_1;
