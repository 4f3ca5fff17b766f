/* The verification of one node, and what operators' rules are written with. */
#pragma once

#include <inttypes.h>

#include "graph/row.h"

#define MAX_TENSOR_SIZE (UINT64_C(1) << 40)
enum {
    OPEN = -1, /* a dimension that a dynamic graph's inputs will fix */
    MAX_SHAPE_LENGTH = 64,
    LEVEL_8K = 8192, /* its largest kernel and stride */
};

struct check {
    struct node *node;
    tosa_graph *graph;
    tosa_error *error;
    unsigned needs; /* of all the nodes so far */
    bool dynamic;   /* dimensions may stay open */
    bool any_types; /* operands must agree in type, but need not match a signature */
    /* Verifies a block that the node calls, whose inputs have their shapes by now. */
    bool (*callee)(struct check *check, struct block *block);
};

/* Checks the node, infers its results' shapes, and evaluates it if its result is a shape. */
bool check_node(struct check *check);

/* Checks the dimensions of a value, which is a result of the check's node if it has one. */
bool check_size(const struct check *check, const struct value *value, bool may_be_open);

#define REFUSE(check, ...) FAIL_NODE((check)->node, (check)->error, TOSA_INVALID, __VA_ARGS__)
#define ERROR_IF(check, condition, ...)                                                            \
    do {                                                                                           \
        if (condition)                                                                             \
            return REFUSE(check, __VA_ARGS__);                                                     \
    } while (0)
#define SHAPE_OF(value) shape_text((value)->rank, (value)->shape).text

static inline bool dims_differ(int64_t a, int64_t b)
{
    return a != b && a != OPEN && b != OPEN;
}

static inline void limit_8k(struct check *check, int64_t value, int64_t limit)
{
    check->needs |= value > limit ? PAST_8K : 0;
}

/* TOSA 0.80 gives a shape of one entry the rank 0. */
static inline int shape_length(const struct value *shape)
{
    return (int)value_count(shape);
}

bool value_is_open(const struct value *value);

/* Holds a value to a shape, and closes those of its dimensions that the shape knows. */
bool check_shape(struct check *check, struct value *value, int rank, const int64_t shape[]);

/* The same for the node's first result. */
bool check_result(struct check *check, int rank, const int64_t shape[]);

/* The rule of an operator whose result is shaped like its first operand. */
bool rule_same_shape(struct check *check);

bool check_axis(struct check *check);

/* Broadcasts the first `rank` axes of an operand into `shape`. */
bool check_broadcast(struct check *check, const struct value *operand, int rank, int64_t shape[]);

/* Checks the length of a shape operand, and gives its entries, which fit in 32 bits; or NULL while
 * they depend on an open dimension. */
bool check_entries(struct check *check, size_t operand, int length, const int64_t **entries);

/* Checks a window's stride and padding along one axis, and gives its number of positions. */
bool check_window(struct check *check, int axis, int64_t size, int64_t kernel, int64_t dilation,
                  int64_t *positions);
