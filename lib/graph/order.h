#pragma once

#include "graph/graph.h"

/* Puts a block's nodes in order of execution, and drops the values that nothing defines or uses.
 * A node moves only to wait for its operands, so reads and writes of variables keep their order.
 * Fails on a cycle, and on a tensor that is written twice or never. */
bool block_order(struct block *block, tosa_error *error);
