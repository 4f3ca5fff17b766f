/* Bounds on integer values, by which lowerings drop checks. */
#pragma once

#include "compile/compiler.h"

/* The pass that fills in `range`. */
void find_ranges(struct compiler *c);

static inline struct range dtype_range(tosa_dtype dtype)
{
    return (struct range){dtype_min(dtype), dtype_max(dtype)};
}

static inline bool range_within(struct range inner, struct range outer)
{
    return inner.low >= outer.low && inner.high <= outer.high;
}

/* Bounds a node's integer result before it wraps, saturates or fails to fit its type. */
struct range exact_range(const struct compiler *c, const struct node *node);

/* Whether all of a RESCALE's parameters are constant, and break no REQUIRE. */
bool has_constant_scales(const struct compiler *c, const struct node *rescale);

/* The input or the output of such a RESCALE, with the sign that it gives them. */
enum side { INPUT_SIDE, OUTPUT_SIDE };
tosa_dtype rescale_dtype(const struct node *rescale, enum side side);
int64_t rescale_zero_point(const struct node *rescale, enum side side);

/* Bounds what it multiplies: its input, less the zero point. */
struct range rescale_operand_range(const struct compiler *c, const struct node *rescale);
