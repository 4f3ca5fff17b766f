/*
 * Builds the IR a node at a time, for the front ends.
 *
 * Failure is sticky: the first error stays, each function then returns NULL, and each takes NULL
 * for a value. So a caller checks only what it dereferences.
 */
#pragma once

#include <string.h>

#include "base/names.h"
#include "graph/op.h"

/* What a file may unfold to: see emit_expanded. */
enum { FREE_EXPANSION = 256 << 20, EXPANSION_PER_BYTE = 8 };

struct graph_builder {
    tosa_graph *graph;
    struct block *block; /* where new values and nodes go */
    tosa_error *error;
    bool failed;
    const char *spelling, *location; /* of the file's operator at hand, for new nodes; or NULL */
    struct pool scratch;             /* see emit_scratch */
    size_t expansion;                /* see emit_expanded */
    struct names missing;            /* see emit_missing */
    const char **missing_names;
    size_t n_missing;
};

/* Returns false. */
PRINTF_LIKE(3, 4)
bool emit_fail(struct graph_builder *b, tosa_status status, const char *format, ...);

/* The same, with a message that names the node. */
#define EMIT_REFUSE(b, node, ...)                                                                  \
    ((b)->failed ? false : (node_error(node, (b)->error, __VA_ARGS__), (b)->failed = true, false))

/* Polls the guard, in a loop that allocates nothing. Returns whether the builder is sound. */
bool emit_poll(struct graph_builder *b);

/* Notes an operator that the file uses and we lack, once however often it is met. The name is
 * copied. The builder goes on, so that one message can name them all. */
void emit_missing(struct graph_builder *b, const char *name);

/* Fails the builder if any operator is missing, with their names and then `way_out`, a sentence
 * without its capital and stop. Returns whether the builder is sound. */
bool emit_check_missing(struct graph_builder *b, const char *way_out);

/* Passes on what was allocated from either pool, and fails the builder if that is NULL. */
void *emit_checked(struct graph_builder *b, void *memory);

/* Zeroed memory that the graph owns. */
void *emit_alloc(struct graph_builder *b, size_t count, size_t size);

/* Zeroed memory that lasts until the file is read. */
void *emit_scratch(struct graph_builder *b, size_t count, size_t size);

/* Zeroed data for a constant that the file gives in short, such as by one element for all. A few
 * bytes can ask for any size, so the sizes together are held to `expansion`. */
void *emit_expanded(struct graph_builder *b, size_t size);

/* Counts other memory against the same limit. Returns whether the builder is sound. */
bool emit_spend(struct graph_builder *b, size_t size);

/* A text that the graph owns, or "" after a failure. */
PRINTF_LIKE(2, 3) const char *emit_text(struct graph_builder *b, const char *format, ...);

/* Starts a block, and makes it the current one. */
struct block *emit_block(struct graph_builder *b, const char *name);

/* A value that a node will produce. A rank of -1 leaves its shape to be inferred. */
struct value *emit_result(struct graph_builder *b, const char *name, tosa_dtype dtype, int rank,
                          const int64_t shape[]);

/* Adds a variable, and returns its index for `attr.variable`. `data` is its initial value, which
 * is borrowed and must be aligned; or NULL. */
size_t emit_variable(struct graph_builder *b, const char *name, tosa_dtype dtype, int rank,
                     const int64_t shape[], const void *data);

/* These append to the block's inputs and outputs. Names are borrowed. */
struct value *emit_input(struct graph_builder *b, const char *name, tosa_dtype dtype, int rank,
                         const int64_t shape[]);
void emit_output(struct graph_builder *b, struct value *value);

/* Borrows `data`, unless it is misaligned. */
struct value *emit_constant(struct graph_builder *b, tosa_dtype dtype, int rank,
                            const int64_t shape[], const void *data);

/* A constant of one element, whose every dimension is 1. */
struct value *emit_int(struct graph_builder *b, tosa_dtype dtype, int rank, int64_t number);
struct value *emit_float(struct graph_builder *b, tosa_dtype dtype, int rank, double number);

/* A constant of the type SHAPE. */
struct value *emit_shape(struct graph_builder *b, int length, const int64_t entries[]);

/* Appends a node with results from emit_result, and leaves its check to the verifier. */
struct node *emit_unchecked(struct graph_builder *b, enum op op, const struct attributes *attr,
                            size_t n_in, struct value *const in[], size_t n_out,
                            struct value *const out[]);

/* Appends a node of one result, checks it, and returns that result with its shape inferred.
 * A shape that is known by now comes back as a constant. `attr` may be NULL. Not for control flow,
 * which only the verifier can check. */
struct value *emit_op(struct graph_builder *b, enum op op, tosa_dtype dtype,
                      const struct attributes *attr, size_t n_in, struct value *const in[]);

#define EMIT(b, op, dtype, attr, ...)                                                              \
    emit_op(b, OP_##op, dtype, attr, sizeof((struct value *[]){__VA_ARGS__}) / sizeof(void *),     \
            (struct value *[]){__VA_ARGS__})
