/* Rewrites of a block that keep its results. Each leaves no dead node, and `uses` and `user` true.
 */
#pragma once

#include "compile/compiler.h"

/* Sets `sinks`, before any use is counted. */
void find_sinks(struct compiler *c);

void drop_dead_nodes(struct compiler *c);
void fold_constants(struct compiler *c);
void merge_common_subexpressions(struct compiler *c);
void spare_variable_copies(struct compiler *c);
void simplify_layout(struct compiler *c);
void pick_rows_early(struct compiler *c);
void widen_floats(struct compiler *c);
void expand_convolutions(struct compiler *c);

/* What a pass does with one node, whose operands are already replaced. It returns true to keep the
 * node, perhaps changed. It returns false once it has given each result another producer, constant
 * data or a replacement. Nodes that it adds come before this one. */
typedef bool rewrite_fn(struct compiler *c, struct node *node, void *context);

/* Calls `rule` on each node in order. `uses` and `user` describe the block as it was before. */
void rewrite(struct compiler *c, rewrite_fn *rule, void *context);

/* Adds a node that computes `out` in place of `origin`, whose attributes and location it takes. */
struct node *add_node(struct compiler *c, const struct node *origin, enum op op, size_t n_in,
                      struct value *const in[], struct value *out);

/* Returns `out`. */
struct value *add_reshape(struct compiler *c, const struct node *origin, struct value *in,
                          struct value *out);
struct value *add_shape(struct compiler *c, int length, const int64_t entries[]);

/* Whether a node must run, or run again, even if nothing reads its results. */
bool has_effects(const struct compiler *c, const struct node *node);
