/* Turns nodes into steps. */
#pragma once

#include "compile/compiler.h"

/* Fills `drafts`, in order of execution. */
void lower_block(struct compiler *c);

/* Adds the steps that compute a node's results from any earlier values, and returns true; or adds
 * none and returns false, and the next in line is asked. The values that those steps read become
 * needed. Producers in between are absorbed: they get steps of their own only if another step
 * needs their results. Do not absorb a value that has a `layer`. */
typedef bool lower_fn(struct compiler *c, const struct node *node);

/* Describes the graph's variables in the plan. */
void plan_variables(struct compiler *c);

/* Sets each `attention` among the facts. */
void find_attention(struct compiler *c);

/* Sets each `layer` among the facts. */
void find_layers(struct compiler *c);

/* Whether lower_attention or lower_skinny_product takes a node, which then starts no layer. */
bool is_attention_product(const struct compiler *c, const struct node *node);

lower_fn lower_attention, lower_layer, lower_skinny_product, lower_view, lower_control,
    lower_reference;

/* Copies the draft and its lists of operands. One lowering adds its steps in order of execution. */
void add_step(struct compiler *c, const struct draft *draft);

/* Bytes that pass from one step to a later one. */
struct value *add_buffer(struct compiler *c, size_t size);

/* Adds a step that copies `from` to `to`. */
void add_copy(struct compiler *c, struct value *from, struct value *to);
