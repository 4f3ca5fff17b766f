/* Builds small graphs, with random data, straight in the IR. It aborts when memory runs out. */
#pragma once

#include "base/arith.h"
#include "graph/graph.h"
#include "support/random.h"

struct shape {
    int rank;
    int64_t dims[TOSA_MAX_RANK];
};

#define SHAPE(...) ((struct shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

struct builder {
    tosa_graph *graph;
    struct block *block;
    uint64_t seed;
    bool typical;        /* sizes are those of real networks, for timing */
    bool whole;          /* floats are whole numbers, whose sums are exact in any order */
    bool hollow;         /* inputs have no data, for a graph that is only compiled */
    const void **inputs; /* the data of each, in an allocation of just its size */
};

struct builder builder_new(uint64_t seed);
void builder_free(struct builder *b);

/* From `low` to `high`, both included. `pick_size` gives `typical` instead if the builder is so. */
int64_t pick(struct builder *b, int64_t low, int64_t high);
int64_t pick_size(struct builder *b, int64_t low, int64_t high, int64_t typical);
#define PICK_FROM(b, ...)                                                                          \
    ((int64_t[]){__VA_ARGS__})[pick(b, 0, COUNT_OF(((int64_t[]){__VA_ARGS__})) - 1)]

struct shape shape_of(const struct value *value);

/* Elements are from `low` to `high`, with the ends a little more likely. `build_input` takes an
 * integer type's whole range, and -1 to 1 for floats. A case may then overwrite elements. */
struct value *build_input(struct builder *b, tosa_dtype dtype, struct shape shape);
struct value *build_input_in(struct builder *b, tosa_dtype dtype, struct shape shape, double low,
                             double high);
struct value *build_constant(struct builder *b, tosa_dtype dtype, struct shape shape, double low,
                             double high);

/* One element, with `rank` dimensions of 1. A zero point has rank 1. */
struct value *build_scalar(struct builder *b, tosa_dtype dtype, int rank, double value);
struct value *build_shape(struct builder *b, struct shape contents);

/* Any operator with one result. Set its attributes through `producer`. */
struct value *build_node(struct builder *b, enum op op, tosa_dtype dtype, struct shape shape,
                         size_t n_in, struct value *const in[]);
#define BUILD(b, op, dtype, shape, ...)                                                            \
    build_node(b, op, dtype, shape, COUNT_OF(((struct value *[]){__VA_ARGS__})),                   \
               (struct value *[]){__VA_ARGS__})

/* These work out the result's type and shape. */
struct value *build_unary(struct builder *b, enum op op, struct value *x);
struct value *build_binary(struct builder *b, enum op op, struct value *x, struct value *y);
struct value *build_mul(struct builder *b, struct value *x, struct value *y, int shift);
struct value *build_select(struct builder *b, struct value *test, struct value *x, struct value *y);
struct value *build_cast(struct builder *b, struct value *x, tosa_dtype dtype);
struct value *build_clamp(struct builder *b, struct value *x, double low, double high);
struct value *build_table(struct builder *b, struct value *x); /* of random entries */
struct value *build_reduce(struct builder *b, enum op op, struct value *x,
                           int axis); /* ARGMAX too */
struct value *build_reshape(struct builder *b, struct value *x, struct shape shape);
struct value *build_transpose(struct builder *b, struct value *x, const int32_t perms[]);

struct rescaling {
    double scale; /* exact if it is a power of two and not per channel; otherwise up to 2x more */
    int64_t input_zp, output_zp;
    enum rounding rounding;
    bool scale16, per_channel, input_unsigned, output_unsigned;
};

struct value *build_rescale(struct builder *b, struct value *x, tosa_dtype dtype,
                            struct rescaling how);

void build_output(struct builder *b, struct value *value);
