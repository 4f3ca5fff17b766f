/*
 * A product whose few columns would leave lanes empty. Each column then takes two or four adjacent
 * lanes, which meet as many groups of a row at once, and are added up at the end. That leaves the
 * sums of several pixels in each vector, so the epilogue has no empty lanes either.
 */
#pragma once

#include "kernels/layer/product.h"

#define fold_weights LEVELED(fold_weights)
#define multiply_folded LEVELED(multiply_folded)

enum { MAX_FOLDED_VECTORS = 3 };

/* It has no padding, so it may be part of a cache's key. */
struct folding {
    enum product_kind kind;
    uint32_t lanes; /* of each column; 0 if the product is not folded */
    size_t vectors, runs, run_length;
};

/* With those that fill up the last vector. */
INLINE size_t folded_columns(const struct folding *f)
{
    return f->vectors * LANES / f->lanes;
}

/* The elements of a row that one step multiplies. */
INLINE size_t folded_step(const struct folding *f)
{
    return f->lanes * group_length(f->kind);
}

/* Constant weights, widened and less their zero point. NULL when memory runs out. */
const char *fold_weights(const struct folding *f, const struct layer_spec *spec);

/* Writes folded_columns() sums for each row, with no gaps, and for up to seven rows too many. The
 * product's bias is `vectors` vectors in which those columns go round. Its runs are whole steps.
 * Unless `apart` is 0, each vector is a product of its own, with its sums that many vectors on. */
void multiply_folded(const struct folding *f, const struct product *product, size_t apart,
                     vi32 *sums);
