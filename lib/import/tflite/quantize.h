/*
 * The arithmetic of quantized tensors. LiteRT works out most scales in doubles and a few in
 * floats, and the last bit of a multiplier can change a result: so callers keep to its types.
 */
#pragma once

#include "import/tflite/spell.h"

/* A scale as `multiplier / 2^shift`. It stops at 2^27, which saturates any quantized result. */
struct ratio {
    int32_t multiplier;
    int shift;
};
struct ratio tfl_ratio(struct translator *t, double scale);

/* The scale 2^-shift, for which SINGLE_ROUND takes ties away from zero. It is exact for operands
 * within 2^30. */
static inline struct ratio ratio_away(int shift)
{
    return (struct ratio){(1 << 30) + 1, 30 + shift};
}

/* Where a RESCALE starts and ends. Rounding twice is what most of LiteRT's kernels do. */
struct rescaling {
    tosa_dtype dtype;
    int32_t input_zero, output_zero;
    bool rounds_once;
};

static inline struct rescaling rescaling_to(const struct tensor *tensor)
{
    return (struct rescaling){tensor->dtype, .output_zero = tensor->zero_point};
}

/* With one ratio, or one for each index of the last axis. INT48 gets multipliers of 16 bits. */
struct value *tfl_rescale_channels(struct translator *t, struct value *x, size_t count,
                                   const struct ratio ratios[], struct rescaling how);
struct value *tfl_rescale(struct translator *t, struct value *x, struct ratio ratio,
                          struct rescaling how);

/* An INT32 value times a scale: still INT32, or as a quantized tensor. */
struct value *tfl_scale(struct translator *t, struct value *x, double scale);
struct value *tfl_requantize(struct translator *t, struct value *x, double scale,
                             const struct tensor *to);

/* A quantized operand less its zero point and shifted left, as INT32. */
struct value *tfl_centred(struct translator *t, size_t input, int left);

struct value *tfl_quantize(struct translator *t, struct value *x, const struct tensor *to);
struct value *tfl_dequantize(struct translator *t, struct value *x, const struct tensor *from);

/* An operand in FP32 if it is quantized or a narrower float, and else as it is. */
struct value *tfl_real(struct translator *t, size_t input);

/* Weights that have a scale for each block, in FP32: those at the indices `rows`, or all for NULL.
 */
struct value *tfl_real_blocks(struct translator *t, size_t input, struct value *rows);

/* As tfl_real for weights under float arithmetic, where UINT8 is the old name for symmetric INT8.
 */
struct value *tfl_real_weights(struct translator *t, size_t input);

enum activation { NO_ACTIVATION, RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT, RELU_0_TO_1 };

/* Of a float, or of a result that has the type and the scale of the first output. */
struct value *tfl_activate(struct translator *t, struct value *x, int activation);

/* The one that the option "activation" names. */
static inline struct value *tfl_fused(struct translator *t, struct value *x)
{
    return tfl_activate(t, x, tfl_byte(t, "activation"));
}

/* Fixed point in INT32 */

/* The product over 2^31, rounded. */
struct value *tfl_high_product(struct translator *t, struct value *x, struct value *y);

/* Shifts right by 0 to 31, and rounds ties away from zero. */
struct value *tfl_shift_away(struct translator *t, struct value *x, struct value *right);

/* 2^(62 - zeros) / x for a positive x, which has that many leading `zeros`. */
struct value *tfl_reciprocal(struct translator *t, struct value *x, struct value *zeros);

/* x * 2^left / sqrt(square), where that is below 2^30. */
struct value *tfl_over_root(struct translator *t, struct value *x, struct value *square, int left);

enum { TABLE_STEPS = 512 };

/* The rounded entry of a table of 513, which INT16 interpolates. */
struct value *tfl_interpolate(struct translator *t, struct value *x, const int16_t *table);

/* Such a table for a function, from the scales of its operand and its result. */
const int16_t *tfl_sample(struct translator *t, float (*function)(float), float input_scale,
                          int32_t input_zero, float output_scale);
