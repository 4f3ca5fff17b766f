#pragma once

#include "graph/graph.h"

/* Puts each block's nodes in order of execution, checks every rule that the graph alone shows,
 * infers the shapes that it can, and fills in `info`. It drops the blocks that nothing calls, and
 * the values that nothing defines or uses. */
bool graph_verify(tosa_graph *graph, tosa_error *error);

/* A verified copy that the caller may rewrite, in which no dimension is open and each SHAPE value
 * is a constant, so that no shape operator is left. `inputs` gives the shapes of a dynamic graph's
 * inputs. The copy borrows the names and constants of `graph`, and its `info` has just
 * `state_size`. */
tosa_graph *graph_specialize(const tosa_graph *graph, const tosa_tensor inputs[],
                             tosa_error *error);

/* Verifies a block of a specialised graph again, after a pass: its order, its producers, and each
 * node's shapes and attributes. A pass may go beyond TOSA's combinations of types. */
bool block_verify(tosa_graph *graph, const struct block *block, tosa_error *error);

/* Writes, for each value of the main block by id, the type that users see: unsigned where the file
 * declares it so, where RESCALE writes it so, or for an input that is only read so. Operators that
 * just move elements pass a sign along. */
void graph_shown_dtypes(const tosa_graph *graph, tosa_dtype shown[]);
