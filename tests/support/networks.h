/* Layers as exporters spell them, over the last axis of their input. */
#pragma once

#include "support/builder.h"

/* The sum or the difference of two INT8 tensors, as TFLite's converter or ExecuTorch writes it. */
struct value *build_quantized_sum(struct builder *b, struct value *x, struct value *y);

/* Of INT8, as TFLite's converter writes it, and as ExecuTorch does. */
struct value *build_interpolated_softmax(struct builder *b, struct value *x);
struct value *build_tabulated_softmax(struct builder *b, struct value *x);
struct value *build_quantized_layer_norm(struct builder *b, struct value *x);

struct value *build_float_softmax(struct builder *b, struct value *x);
struct value *build_float_layer_norm(struct builder *b, struct value *x);
