/*
 * The one IR: TOSA 1.x, with each operator's operands in the specification's order. Constants and
 * variables are not nodes: a constant is a value with data, and variables belong to the graph.
 */
#pragma once

#include "base/element.h"
#include "base/pool.h"

enum { MAX_NESTING = 32 }; /* of COND_IF and WHILE_LOOP */

enum op {
    OP_ARGMAX,
    OP_AVG_POOL2D,
    OP_CONV2D,
    OP_CONV3D,
    OP_DEPTHWISE_CONV2D,
    OP_FFT2D,
    OP_MATMUL,
    OP_MAX_POOL2D,
    OP_RFFT2D,
    OP_TRANSPOSE_CONV2D,
    OP_CLAMP,
    OP_ERF,
    OP_SIGMOID,
    OP_TANH,
    OP_ADD,
    OP_ARITHMETIC_RIGHT_SHIFT,
    OP_BITWISE_AND,
    OP_BITWISE_OR,
    OP_BITWISE_XOR,
    OP_INTDIV,
    OP_LOGICAL_AND,
    OP_LOGICAL_LEFT_SHIFT,
    OP_LOGICAL_RIGHT_SHIFT,
    OP_LOGICAL_OR,
    OP_LOGICAL_XOR,
    OP_MAXIMUM,
    OP_MINIMUM,
    OP_MUL,
    OP_POW,
    OP_SUB,
    OP_TABLE,
    OP_ABS,
    OP_BITWISE_NOT,
    OP_CEIL,
    OP_CLZ,
    OP_COS,
    OP_EXP,
    OP_FLOOR,
    OP_LOG,
    OP_LOGICAL_NOT,
    OP_NEGATE,
    OP_RECIPROCAL,
    OP_RSQRT,
    OP_SIN,
    OP_SELECT,
    OP_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_REDUCE_ALL,
    OP_REDUCE_ANY,
    OP_REDUCE_MAX,
    OP_REDUCE_MIN,
    OP_REDUCE_PRODUCT,
    OP_REDUCE_SUM,
    OP_CONCAT,
    OP_PAD,
    OP_RESHAPE,
    OP_REVERSE,
    OP_SLICE,
    OP_TILE,
    OP_TRANSPOSE,
    OP_GATHER,
    OP_SCATTER,
    OP_RESIZE,
    OP_CAST,
    OP_RESCALE,
    OP_IDENTITY,
    OP_COND_IF,
    OP_WHILE_LOOP,
    OP_VARIABLE_WRITE,
    OP_VARIABLE_READ,
    OP_DIM,
    OP_CONCAT_SHAPE,
    OP_ADD_SHAPE,
    OP_SUB_SHAPE,
    OP_MUL_SHAPE,
    OP_SLICE_SHAPE,
    OP_EXP2_SHAPE,
    OP_LOG2_CEIL_SHAPE,
    OP_LOG2_FLOOR_SHAPE,
    OP_MAX_SHAPE,
    OP_MIN_SHAPE,
    OP_MOD_SHAPE,
    OP_DIV_CEIL_SHAPE,
    OP_DIV_FLOOR_SHAPE,
    OP_ASSERT_EQUAL_SHAPE,
    OP_MAX_POOL2D_ADAPTIVE,
    OP_AVG_POOL2D_ADAPTIVE,
    OP_ROW_GATHER,
    OP_MATMUL_T,
    OP_ARGMIN,
    OP_CAST_FROM_BLOCK_SCALED,
    OP_CAST_TO_BLOCK_SCALED,
    OP_CONV2D_BLOCK_SCALED,
    OP_MATMUL_T_BLOCK_SCALED,
    OP_RESHAPE_BLOCK_SCALED,
    OP_ROW_GATHER_BLOCK_SCALED,
    /* LiteRT's, not TOSA's */
    OP_DETECTION_POSTPROCESS,
    OP_NON_MAX_SUPPRESSION,
    OP_SCATTER_ADD,
    OP_SCATTER_MAX,
    OP_SCATTER_MIN,
    OP_SCATTER_MUL,
    OP_TOP_K,
    OP_COUNT
};

enum { MX_BLOCK = 32 }; /* elements along the last axis that share a scale */

enum rounding { SINGLE_ROUND, INEXACT_ROUND, DOUBLE_ROUND };

/* A tensor, or a shape: that has the type SHAPE and rank 1, or 0 if it has one entry. */
struct value {
    const char *name; /* UTF-8; "" for one that the file did not name */
    tosa_dtype dtype; /* never an unsigned one: a sign is an attribute of RESCALE and CAST */
    int rank;         /* -1 until the verifier infers it */
    int64_t shape[TOSA_MAX_RANK];      /* -1 where open */
    const void *data;                  /* of a constant: aligned, laid out as tosa_dtype says */
    struct node *producer;             /* NULL for a constant or an input of the block */
    bool declared_unsigned;            /* the file called it UINT8 or UINT16 */
    bool packed;                       /* `data` is a stream of bits: see packed.h */
    size_t id;                         /* its index in the block's `values` */
    const tosa_annotation *annotation; /* of an input or output of the graph, or NULL */
};

union scalar {
    int64_t i;
    double f;
};

/* In a run's state, each variable has a byte that says "written", and its data this far on. */
enum { VARIABLE_HEADER = 16 };

struct variable {
    struct value value;      /* `data` is the initial value, or NULL if it has none */
    const char *tensor_name; /* in the main block, or NULL if that does not declare it */
    size_t state_offset;     /* set by the verifier */
};

/* Each operator reads the fields that the specification gives it. */
struct attributes {
    int32_t axis;
    int32_t block_size; /* MX_BLOCK, or 1 for a tensor with no scales */
    int32_t pad[6];     /* or TRANSPOSE_CONV2D's out_pad */
    int32_t stride[3], dilation[3], kernel[2];
    int32_t n_perms, perms[TOSA_MAX_RANK];
    tosa_dtype acc_type;
    enum rounding rounding;
    bool ignore_nan, local_bound, inverse, round, bilinear, allow_broadcast;
    bool scale32, per_channel, input_unsigned, output_unsigned;
    bool upgraded;  /* from TOSA 0.x, which has no REQUIRE on POW and shifts any width by 31 */
    bool any_types; /* CAST, GATHER or SCATTER as in MLIR, for more types than TOSA lists */
    union scalar min, max;   /* of CLAMP, in the member that suits its type */
    struct block *blocks[2]; /* then and else; or condition and body */
    size_t variable;         /* an index into the graph's `variables` */
};

struct node {
    enum op op;
    size_t n_in, n_out;
    struct value **in, **out;
    struct attributes attr;
    const char *spelling; /* the operator that the file wrote, where an upgrade changed it */
    const char *location; /* or NULL */
};

/* Whether a run keeps the REQUIREs that came with TOSA 1.0, on things that have a plain meaning. */
static inline bool keeps_new_rules(const struct node *node, bool strict)
{
    return strict && !node->attr.upgraded;
}

/* A block sees only its own values. Once verified, its nodes are in order of execution. */
struct block {
    const char *name;
    size_t n_values, n_nodes, n_inputs, n_outputs;
    struct value **values;
    struct node **nodes;
    struct value **inputs, **outputs;
    size_t id; /* its index in the graph's `blocks` */
};

struct tosa_graph {
    struct pool pool; /* owns all but the constants, which may lie in the loaded bytes */
    size_t n_blocks, n_variables;
    struct block **blocks; /* the first is the main one */
    struct variable *variables;
    tosa_graph_info info; /* the reader sets `version`, the verifier the rest */
};

/* Builders return NULL when memory runs out, and borrow the names that they are given. */
tosa_graph *graph_new(void);
struct block *graph_add_block(tosa_graph *graph, const char *name);
struct value *graph_add_value(tosa_graph *graph, struct block *block, const char *name,
                              tosa_dtype dtype, int rank, const int64_t shape[]);

/* Appends a node with copies of the two lists, and makes it the producer of its results. It also
 * returns NULL if either list holds a NULL, so that a caller can check just once. */
struct node *graph_add_node(tosa_graph *graph, struct block *block, enum op op, size_t n_in,
                            struct value *const in[], size_t n_out, struct value *const out[]);

/* A copy with an empty `info`, which borrows the names and constants of `graph`. */
tosa_graph *graph_copy(const tosa_graph *graph);

/* These two take a value with no open dimension. */
static inline size_t value_count(const struct value *value)
{
    return shape_count(value->rank, value->shape);
}

size_t value_size(const struct value *value);

/* An element of a constant of up to eight bits, as a byte would hold it. */
static inline uint8_t value_code(const struct value *constant, size_t index)
{
    return constant->packed ? bits_load(constant->dtype, constant->data, index)
                            : ((const uint8_t *)constant->data)[index];
}
