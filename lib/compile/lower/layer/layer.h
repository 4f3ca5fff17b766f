/* Finds the layers of a block: convolutions and matrix products with what they can absorb. */
#pragma once

#include "compile/lower/lower.h"
#include "kernels/layer/layer.h"

struct layer {
    struct layer_spec spec;
    struct value *input, *weights, *residual;
    const struct range *sums; /* of each channel, if they are integers */
};

/* Describes a node as a layer whose results are its sums. False if no layer kernel takes it. */
bool start_layer(struct compiler *c, const struct node *node, struct layer *layer);

/* Makes the epilogue absorb what reads `result`, its result so far. Returns its new result, or NULL
 * if there is nothing that it can absorb. */
struct value *extend_layer(struct compiler *c, struct layer *layer, struct value *result);
