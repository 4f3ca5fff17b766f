/* What the rest of the library asks of an operator. Its row and its kernel are under ops/. */
#pragma once

#include "graph/graph.h"

const char *op_name(enum op op);

enum op_kind {
    OTHER_OP,
    ELEMENTWISE_OP, /* CAST, RESCALE and SELECT too */
    REDUCTION_OP,   /* ARGMAX and ARGMIN too */
    POOL_OP,
    DOT_OP,     /* the convolutions and the matrix products, block-scaled too */
    LAYOUT_OP,  /* it rearranges elements, in a way that does not depend on any */
    CONTROL_OP, /* control flow and variables */
    SHAPE_OP,
};
enum op_kind op_kind(enum op op);

/* How many of an elementwise node's leading operands broadcast, or 0 for another node. The rest are
 * parameters, such as MUL's shift. */
size_t op_broadcast_operands(const struct node *node);

/* One call of a reference kernel, on a verified node with no open dimension. */
struct op_call {
    const struct node *node;
    const void *const *in; /* the data of each operand */
    void *const *out;
    size_t begin, end; /* the elements of the first result to compute; all, unless op_splits */
    void *scratch;     /* op_scratch_size bytes, aligned */
    bool strict;
    tosa_error *error;
    /* Polled every millisecond or sooner, whatever the shapes; true ends the call with
     * TOSA_CANCELLED. May be NULL. */
    bool (*cancelled)(void *context);
    void *context;
    struct meter *meter; /* op_run's own */
};

/* Runs the reference kernel, which allocates nothing. Control flow and variables have none: they
 * belong to the executor. */
bool op_run(const struct op_call *call);
bool op_splits(const struct node *node);
size_t op_scratch_size(const struct node *node);
uint64_t op_macs(const struct node *node);

/* Roughly the longest that the reference kernel takes for the whole node, in nanoseconds. */
double op_cost(const struct node *node);

/* CAST_TO_BLOCK_SCALED keeps each magnitude below this FP32 number, as Arm's reference model does:
 * the type's largest value, or the next float for FP8E4M3, which may reach its largest. */
double scaled_limit(tosa_dtype dtype);

/* Sets the error of a SCATTER that has an index out of range. */
void report_scatter_index(const struct node *node, const void *const in[], tosa_error *error);

/* Sets an error that names the operator, its tensors and its location, and then the cause. */
PRINTF_LIKE(4, 5)
void node_error(const struct node *node, tosa_error *error, tosa_status status, const char *format,
                ...);
#define FAIL_NODE(...) (node_error(__VA_ARGS__), false)
