/*
 * A layer is a convolution or a matrix product, with the operators behind it that need no second
 * pass over memory. A matrix product is a 1x1 convolution of an image one pixel wide.
 */
#pragma once

#include "base/pool.h"
#include "kernels/kernel.h"

/* Images are NHWC. Each pair is the vertical measure, then the horizontal one. */
struct window {
    size_t batch, channels, out_channels;
    size_t in[2], out[2], kernel[2], stride[2], dilation[2];
    size_t pad[2];                 /* above and to the left; the rest follows from `out` */
    size_t row_pitch, image_pitch; /* of the input, in elements */
};

/* One channel's RESCALE of a sum s, in a form that vectors compute exactly:
 *     (((s << left) * multiplier + addend >> 32) - (away && s < 0)) >> right */
struct channel_scale {
    int64_t addend;
    int32_t multiplier;
    uint8_t left, right;
    bool away; /* double rounding takes negative sums away from zero too */
};

/* What becomes of the sums. */
struct epilogue {
    tosa_dtype dtype; /* INT32 and INT48 are the sums as they are */

    const struct channel_scale *scales; /* INT8 and INT16 */
    int32_t zero_point, low, high;

    bool adds_residual; /* FP32: before the clamp */
    float float_low, float_high;

    /* INT8, in this order, while the bytes are still in cache. Both are in the plan's memory. */
    const struct byte_sum *sum; /* with the residual */
    bool residual_first;        /* among the sum's two operands */
    const int8_t *table;
};

enum weight_order {
    BY_CHANNEL, /* [out channel][y][x][in channel] */
    BY_INPUT,   /* [in channel][out channel] */
    DEPTHWISE,  /* [y][x][channel] */
};

/* The packed form of constant weights, which layers that read the same ones can share. */
struct packing {
    const void *packed;
    enum weight_order order;
    size_t kind, columns, runs, run_length;
};

struct layer_spec {
    struct window window;
    tosa_dtype input_dtype, weight_dtype; /* INT8 or INT16; or both FP32 */
    int32_t input_zero, weight_zero;
    enum weight_order order;
    const void *weights; /* NULL if they come with the run */
    bool weights_per_image;
    struct packing *packing;
    const int64_t *bias; /* these two per channel; one is NULL */
    const float *float_bias;
    int64_t heaviest; /* the largest total of one channel's integer weights' magnitudes */
    bool local_bound; /* a float sum may err only by its own terms */
    struct epilogue epilogue;
    int threads;
};

/* The operands of a layer's step. */
enum { LAYER_INPUT, LAYER_RESIDUAL, LAYER_PACKED };

struct layer_step {
    const char *name;
    kernel_fn *kernel;
    const void *params;
    size_t units, scratch_size;
    double cost;
    /* For weights that come with the run: a step before this one, with the same `params`, turns
     * them into the operand LAYER_PACKED. */
    kernel_fn *pack;
    size_t pack_units, packed_size;
};

/* Memory that the plan keeps, and memory that ends with the compilation. */
struct pools {
    struct pool *lasting, *temporary;
};

struct layer_kernels {
    /* Chooses a method and packs the weights for it. False when memory runs out. */
    bool (*prepare)(const struct layer_spec *spec, struct pools pools, struct layer_step *step);

    /* Adds up `count` weights less their zero point, and their magnitudes. */
    void (*weigh)(const int8_t *weights, size_t count, int zero, int64_t *sum, int64_t *magnitude);
};

DECLARE_KERNELS_BY(NAME_OF_LEVEL, layer_kernels)
