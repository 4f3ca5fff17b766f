/* Constants of fewer than eight bits stay as files pack them, where they are only weights.
 * A front end may mark any such constant as `packed`, and the verifier unpacks the others. */
#pragma once

#include "graph/graph.h"

/* Gives a packed constant a byte for each element, from the graph's pool. */
bool value_unpack(tosa_graph *graph, struct value *value, tosa_error *error);

/* Unpacks each constant of a verified block that is read as more than weights, directly or through
 * RESHAPEs. Those of the others are folded. */
bool block_unpack(tosa_graph *graph, const struct block *block, tosa_error *error);

/* If the node only reshapes a packed constant, makes its result one too, and returns true. */
bool fold_packed(struct node *node);
