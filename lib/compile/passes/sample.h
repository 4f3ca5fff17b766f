/* Evaluates elementwise operators on all the values that a byte can have. */
#pragma once

#include "compile/compiler.h"
#include "graph/op.h"

enum { SAMPLES = 256 };

/* Whether a value is a constant whose elements are all the same. Large ones are not examined. */
bool is_uniform(const struct value *value);

/* Whether an elementwise node's parameters are constant, and the same for every element. */
bool has_uniform_parameters(const struct node *node);

/* SAMPLES integers, which rise by 1 from `first` but stay within the range of `value`. */
const void *sample_range(struct compiler *c, const struct value *value, int64_t first);

/* The results of such a node for SAMPLES elements of each operand in `samples`. Where that has
 * NULL, the operand is uniform. Returns NULL if a REQUIRE fails. */
const void *sample_node(struct compiler *c, const struct node *node, const void *const samples[]);
