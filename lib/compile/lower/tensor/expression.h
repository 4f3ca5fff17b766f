/* What a pipeline computes, as a graph of stages: express.c writes one, schedule.c lays it out. */
#pragma once

#include "compile/compiler.h"
#include "kernels/tensor/pipeline.h"

/* How each type gets into lanes and out of them. */
static const struct {
    enum stage load, store;
    enum stage widen, narrow; /* for a float whose lanes hold its code, which only CAST takes */
} lane_rows[DTYPE_COUNT] = {
    [TOSA_BOOL] = {STAGE_load_8, .store = STAGE_store_8},
    [TOSA_INT8] = {STAGE_load_8, .store = STAGE_store_8},
    [TOSA_INT16] = {STAGE_load_16, .store = STAGE_store_16},
    [TOSA_INT32] = {STAGE_load_32, .store = STAGE_store_32},
    [TOSA_INT64] = {.store = STAGE_store_64},
    [TOSA_FP8E4M3] = {STAGE_load_8, STAGE_store_8, STAGE_from_e4m3, STAGE_to_e4m3},
    [TOSA_FP8E5M2] = {STAGE_load_8, STAGE_store_8, STAGE_from_e5m2, STAGE_to_e5m2},
    [TOSA_FP16] = {STAGE_load_f16, .store = STAGE_store_f16},
    [TOSA_BF16] = {STAGE_load_bf16, .store = STAGE_store_bf16},
    [TOSA_FP32] = {STAGE_load_32, .store = STAGE_store_32},
};

/* The REQUIRE that a stage checks. */
struct check_site {
    const struct node *node;
    const char *cause;
};

struct expression {
    enum {
        SCALAR,  /* `immediate.low` */
        LEAF,    /* `value`, which `stage` loads along `walk` */
        APPLIED, /* `stage`, whose first argument is the accumulator */
        FOLDED,  /* each row of the argument, by the fold in `immediate.options` */
        SPREAD,  /* a value for each row, repeated along it */
    } kind;
    bool per_row; /* or else it has a value for each element */
    enum stage stage;
    struct expression *arguments[1 + MAX_STAGE_OPERANDS];
    union immediate immediate;
    struct value *value;
    struct walk walk;
    const struct check_site *check;

    struct expression *next; /* in order of creation, so after its arguments */
    int uses;                /* these two belong to the scheduler */
    int stream;              /* that holds its lanes, or 0 */
};

enum { MAX_TILE = 4096 }; /* elements, unless one row is longer */

/* Nodes that one pipeline computes. Each has a result for each element, or one for each row. */
enum { MAX_REGION = 80 };
struct region {
    size_t rows, columns;
    size_t n_nodes;
    const struct node *nodes[MAX_REGION]; /* each before the producers of its operands */
};

/* Whether the stages can compute a node. A reduction must be over the innermost axis that varies.
 */
bool is_expressible(const struct compiler *c, const struct node *node);

/* The operands of such a node that are tensors, and not parameters. */
struct operands {
    size_t count;
    struct value *const *values;
};
struct operands tensor_operands(const struct node *node);

/* How many elements it folds into one: 1 if it is elementwise. */
size_t folded_count(const struct node *node);

/* How an operand broadcasts to the shape of `result`. */
struct walk walk_of(const struct value *operand, const struct value *result);

/* How a SLICE takes the elements of its input. */
struct walk sliced_walk(const struct node *slice);

/* Lists the region's expressions from `first` on. Returns what its first node must store, by a
 * stage that rounds or saturates. */
struct expression *express(struct compiler *c, const struct region *region,
                           struct expression **first);

/* Adds the step that computes the region. */
void schedule(struct compiler *c, const struct region *region);
