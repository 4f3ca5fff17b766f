/* Builds convolutions, and what commonly follows them. */
#pragma once

#include "support/builder.h"

struct conv_shape {
    enum op op;
    tosa_dtype dtype;
    int axes; /* two, or three for CONV3D */
    int64_t batch, channels, out_channels;
    int64_t out[3], kernel[3], stride[3], dilation[3], pad[6];
    int64_t zero;
    tosa_dtype weight_dtype;
    double largest_weight;
    bool weights_are_input;
    struct value *input; /* or NULL, for a new one */
};

tosa_dtype sum_type(tosa_dtype dtype);
int64_t pick_zero(struct builder *b, tosa_dtype dtype);

struct conv_shape pick_conv(struct builder *b, enum op op, tosa_dtype dtype);

/* A square window with a stride of 1, padded to keep the image's size. */
struct conv_shape plain_conv(enum op op, tosa_dtype dtype, struct shape out, int64_t channels,
                             int64_t side);

/* Returns the sums. */
struct value *build_conv(struct builder *b, struct conv_shape conv);

/* A RESCALE of integer sums, and perhaps a CLAMP. */
struct value *build_requantize(struct builder *b, struct value *sums);

/* Any of the things that a layer absorbs, or none. */
struct value *build_epilogue(struct builder *b, struct value *v);
