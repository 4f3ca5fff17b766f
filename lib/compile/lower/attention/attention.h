/*
 * Attention is a product, then operators that work row by row, such as a mask and a softmax, and
 * then another product. A few rows can go through all of it at a time, so that the scores never
 * exist but for one tile in the cache. The tile is a block of its own, compiled like any other.
 */
#pragma once

#include "compile/lower/lower.h"

enum { MAX_ATTENTION_NODES = 96 };

struct attention {
    size_t batch, rows, tokens; /* the scores' shape */
    size_t tile_rows;           /* which divide `rows` */
    size_t n_nodes;
    const struct node *nodes[MAX_ATTENTION_NODES]; /* the last product first */

    struct block *tile;
    struct tiling tiling;
    struct value *operands[MAX_TILE_INPUTS]; /* that the tile's inputs are parts of */
};

/* Fills in the last three. False if the tile would not be a valid block. */
bool write_tile(struct compiler *c, struct attention *attention);

/* Which leading operands of a node between the products are tensors. The rest are constants. */
size_t first_tensor(const struct node *node);
size_t count_tensors(const struct node *node);

bool attention_holds(const struct attention *attention, const struct value *value);

/* How an operand from outside follows the rows of the result that it is broadcast to. Its first
 * axis is the longest run of rows in which it either stays or goes on. */
struct tile_input follow_rows(const struct attention *attention, const struct value *operand,
                              const struct value *result);
