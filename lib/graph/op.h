/* What the rest of the library asks of an operator. Its row and its kernel are under ops/. */
#pragma once

#include "graph/graph.h"

const char *op_name(enum op op);

/* One call of a reference kernel, on a verified node with no open dimension. */
struct op_call {
    const struct node *node;
    const void *const *in; /* the data of each operand */
    void *const *out;
    size_t begin, end; /* the elements of the first result to compute; all, unless op_splits */
    void *scratch;     /* op_scratch_size bytes, aligned */
    bool strict;
    tosa_error *error;
};

/* Runs the reference kernel, which allocates nothing. Control flow and variables have none: they
 * belong to the executor. */
bool op_run(const struct op_call *call);
bool op_splits(const struct node *node);
size_t op_scratch_size(const struct node *node);
uint64_t op_macs(const struct node *node);

/* Sets an error that names the operator, its tensors and its location, and then the cause. */
PRINTF_LIKE(4, 5)
void node_error(const struct node *node, tosa_error *error, tosa_status status, const char *format,
                ...);
#define FAIL_NODE(...) (node_error(__VA_ARGS__), false)
