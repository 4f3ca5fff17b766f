#pragma once

#include "graph/graph.h"

/* Fills in the signature, the operators and the needs in a verified graph's `info`. */
bool graph_describe(tosa_graph *graph, unsigned needs, tosa_error *error);
