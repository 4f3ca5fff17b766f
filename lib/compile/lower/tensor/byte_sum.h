/* The sum or difference of two quantized tensors, as in a residual connection. */
#pragma once

#include "compile/compiler.h"
#include "kernels/tensor/bytes.h"

enum { MIN_BYTE_SUM = 256 }; /* elements, below which a step of its own is not worth solving for */

struct byte_sum_match {
    struct value *operands[2]; /* INT8, with as many elements as the result */
    bool exclusive[2];         /* nothing but the sum reads the operand, or what it is scaled to */
    struct byte_sum sum;
    const struct node *clamp, *rescale, *add; /* the first may be NULL */
};

/* Whether `out` is computed as RESCALEs of two bytes, ADD or SUB, RESCALE and perhaps CLAMP. It
 * fills in all but `sum`, and costs next to nothing. */
bool find_byte_sum(const struct compiler *c, const struct value *out, struct byte_sum_match *match);

/* Fills in `sum`, having proved it on every pair of bytes: in some 100 microseconds, once for all
 * of a model's plans. It fails if a REQUIRE could, and for the rare scales that no such formula
 * matches. */
bool solve_byte_sum(struct compiler *c, struct byte_sum_match *match);
