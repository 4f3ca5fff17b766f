/* The algebra in which express.c writes operators as expressions. */
#pragma once

#include "compile/lower/tensor/expression.h"
#include "compile/passes/ranges.h"

/* The integer (e << shift) + offset, where the shift and the sum are yet to be done: the next
 * operator can often absorb them. A float has neither. */
struct term {
    struct expression *e;
    int shift;
    int64_t offset;
    bool spreads; /* `e` is for each row, and is yet to be repeated along it */
};

/* Expressions under construction. Once memory has run out, all are `failure`. */
struct writer {
    struct compiler *c;
    const struct node *node; /* that they are being written for */
    bool narrowed; /* its result is only stored or looked up, which rounds and saturates it */
    bool per_row;  /* of those that are made now */
    struct expression *first, *last, failure;
};

/* The expression that equals `model`, which is added if there is none yet. */
struct expression *intern(struct writer *w, struct expression model);

struct expression *scalar(struct writer *w, int64_t value); /* its low 32 bits */
struct expression *leaf(struct writer *w, enum stage load, struct value *value, struct walk walk);

/* An operand of the node, which broadcasts along `walk`: a scalar if it can be. */
struct expression *operand_leaf(struct writer *w, struct value *value, struct walk walk);

/* A float, or an element of a constant, as a lane holds it. */
int32_t float_bits(double value);
int32_t lane_bits(const struct value *constant, size_t index);

/* APPLY(w, add, x, y). A stage that may fault goes through `checked_by`, with the cause. */
#define APPLY_WITH(w, name, with, ...)                                                             \
    intern(w, (struct expression){APPLIED, .stage = STAGE_##name, .arguments = {__VA_ARGS__},      \
                                  .immediate = (with)})
#define APPLY(w, name, ...) APPLY_WITH(w, name, (union immediate){.scaling.shift = 0}, __VA_ARGS__)
struct expression *apply(struct writer *w, enum stage stage, struct expression *x,
                         struct expression *y);
struct expression *checked_by(struct writer *w, const char *cause, struct expression *e);

/* These do nothing if `known`, the range of `x`, is within the other. */
struct expression *clamped(struct writer *w, struct expression *x, struct range known,
                           struct range bounds);
struct expression *required(struct writer *w, struct expression *x, struct range known,
                            struct range bounds, const char *cause);

/* The low bits of `x` that a narrow integer has, extended by their sign or by zeros. */
struct expression *sign_extended(struct writer *w, struct expression *x, tosa_dtype dtype);
struct expression *zero_extended(struct writer *w, struct expression *x, tosa_dtype dtype);

/* Does what is yet to be done, or leaves just a shift of `kept` and the offset. */
struct expression *plain(struct writer *w, struct term term);
struct expression *shifted_to(struct writer *w, struct term term, int kept);

/* The range of `e`, given that of the whole term. */
struct range inner_range(struct term term, struct range range);

/* A term for a value in `range`. It is made plain if `e` could not hold what it stands for. */
struct term settled(struct writer *w, struct term term, struct range range);

/* The node is a RESCALE of `x`, which is unused if the operand is INT48. */
struct term express_rescale(struct writer *w, struct term x);

static inline bool fits_lanes(struct range range)
{
    return range_within(range, dtype_range(TOSA_INT32));
}

static inline struct range moved_by(struct range range, int64_t offset)
{
    return (struct range){range.low + offset, range.high + offset};
}
