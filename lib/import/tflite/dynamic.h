/*
 * Dynamic-range quantization. Where a float meets integer weights, LiteRT makes bytes of it, with a
 * scale that each row's or each image's own range gives.
 */
#pragma once

#include "import/tflite/quantize.h"

/* Floats, shaped to broadcast over the tensor. `zero` is NULL for a symmetric range. */
struct dynamic_range {
    struct value *scale, *zero;
};

/* Whether an operand holds such weights. */
bool tfl_is_dynamic(struct translator *t, const struct value *x, size_t weights);

/* Over the axes from `first` on. */
struct dynamic_range tfl_measure(struct translator *t, struct value *x, int first, bool asymmetric);
struct value *tfl_to_bytes(struct translator *t, struct value *x, struct dynamic_range range);

/* The floats that those bytes stand for. */
struct value *tfl_rounded(struct translator *t, struct value *x, struct dynamic_range range);

/* The same by rows, as the option "asymmetric" asks; or `x`, where the weights are not dynamic. */
struct value *tfl_rounded_rows(struct translator *t, struct value *x, size_t weights);

/* The floats for the INT32 sums [..., O] of such bytes and the constant weights [O, ...]. */
struct value *tfl_from_sums(struct translator *t, struct value *sums, struct dynamic_range range,
                            size_t weights);
