/* Finds the layers of a block: convolutions and matrix products with what they can absorb. */
#pragma once

#include "compile/lower/lower.h"
#include "kernels/layer/layer.h"

/* All that bounds a layer's integer sums. It has no padding, so it may be part of a cache's key. */
struct sum_terms {
    const struct weighing *weighing; /* or NULL, and `totals` bounds each channel's */
    struct range totals;             /* of the negative weights, and of the positive */
    struct range inputs;             /* less their zero point */
    struct series bias;
    size_t period; /* with which the channels' bounds repeat */
};

struct layer {
    struct layer_spec spec;
    struct value *input, *weights, *residual;
    /* Of block-scaled operands that a step before the layer casts to BF16; or NULL. */
    struct value *input_scales, *weight_scales;
    struct sum_terms terms;
    struct layer_step step;    /* once it is prepared */
    struct siblings *siblings; /* or NULL */
    bool is_last;              /* the epilogue can absorb no more */
    bool narrowed;             /* a CAST to a narrower float is absorbed */
};

static inline bool is_layer_float(tosa_dtype dtype)
{
    return dtype == TOSA_FP16 || dtype == TOSA_BF16 || dtype == TOSA_FP32;
}

/* Describes a node as a layer whose results are its sums. False if no layer kernel takes it. */
bool start_layer(struct compiler *c, const struct node *node, struct layer *layer);

/* Makes the epilogue absorb what reads `result`, its result so far. Returns its new result, or NULL
 * if there is nothing that it can absorb. */
struct value *extend_layer(struct compiler *c, struct layer *layer, struct value *result);

/* Each is false if the epilogue cannot absorb the node. */
bool absorb_rescale(struct compiler *c, struct layer *layer, const struct node *node);
bool absorb_affine(struct compiler *c, struct layer *layer, const struct node *node,
                   const struct value *result);

/* Fills in a layer's `step`, once. False if the compilation fails. */
bool prepare_layer(struct compiler *c, struct layer *layer);

/* Lowers a prepared layer together with those before it, if that keeps large tensors out of memory.
 */
bool lower_chain(struct compiler *c, const struct layer *last, struct value *result);

/* Sets `siblings`, once all layers are found. */
void find_siblings(struct compiler *c);

/* Lowers a layer together with its siblings, if the kernels can join them. */
bool lower_siblings(struct compiler *c, const struct layer *layer);

/* A constant's elements, where the layer's cache may point to them. That may change the cache. */
struct series keep_series(struct compiler *c, struct layer *layer, const struct value *constant);

/* Bounds one channel's sums, with the bias. */
struct range channel_sums(const struct sum_terms *terms, size_t channel);

/* Sets `terms` and `long_sums`. False if some input could make a sum overflow. */
bool bound_sums(struct compiler *c, struct layer *layer);
