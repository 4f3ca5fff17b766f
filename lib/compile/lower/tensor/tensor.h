/* The lowerings behind lower_tensor, which takes all but convolutions and products. */
#pragma once

#include "compile/lower/lower.h"
#include "graph/op.h"
#include "kernels/tensor/arithmetic.h"

enum { CACHED_BYTES = 1 << 22 }; /* of a tensor, beyond which costs are those of main memory */

lower_fn lower_tensor;
lower_fn lower_byte_sum, lower_byte_table, lower_gather, lower_move, lower_pool, lower_region,
    lower_resize, lower_scaled_cast, lower_scatter;

/* The producer of a value, if a step may compute it on its way; or NULL. */
static inline const struct node *absorbable(const struct compiler *c, const struct value *value)
{
    return value->data || facts(c, value)->layer ? NULL : value->producer;
}

/* Whether the kernels have the type in 32-bit lanes. */
bool rides_lanes(tosa_dtype dtype);

static inline bool is_reduction(const struct node *node)
{
    return op_kind(node->op) == REDUCTION_OP;
}

/* What a reduction or a pool folds by. */
enum fold fold_of(const struct node *node);

/* Whether a node is a RESCALE that lower_resize does together with its RESIZE. */
bool is_rescaled_resize(const struct compiler *c, const struct node *node);

/* Whether a RESIZE only repeats each row and each pixel, all equally often. */
bool repeats_pixels(const struct node *resize);

/* Reports the REQUIRE that fails at an element of the node's result, and returns false. */
bool fail_at(const struct node *node, size_t element, const char *cause, tosa_error *error);

/* Adds a step whose kernel returns false where a REQUIRE may have failed. The node's reference
 * kernel then does those units again, and decides. `line` elements of the result make whole units
 * of `unit` each, but for the last. */
void add_step_with_fallback(struct compiler *c, const struct node *node, struct draft draft,
                            size_t line, size_t unit);
