/*
 * A layer is a convolution or a matrix product, with the operators behind it that need no second
 * pass over memory. A matrix product is a 1x1 convolution of an image one pixel wide.
 *
 * Whatever grows with the weights or the channels is derived through a cache, so a model's second
 * plan only looks it up.
 */
#pragma once

#include "base/cache.h"
#include "kernels/kernel.h"

/* Images are NHWC. Each pair is the vertical measure, then the horizontal one. */
struct window {
    size_t batch, channels, out_channels;
    size_t in[2], out[2], kernel[2], stride[2], dilation[2];
    size_t pad[2];                 /* above and to the left; the rest follows from `out` */
    size_t row_pitch, image_pitch; /* of the input, in elements */
};

/* How much of the padded input along `axis` makes `outputs` outputs. */
static inline size_t window_span(const struct window *window, int axis, size_t outputs)
{
    return (outputs - 1) * window->stride[axis] +
           (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

static inline size_t window_pixels(const struct window *w)
{
    return w->batch * w->out[0] * w->out[1];
}

static inline bool window_is_padded(const struct window *w)
{
    return w->pad[0] || w->pad[1] || window_span(w, 0, w->out[0]) > w->in[0] ||
           window_span(w, 1, w->out[1]) > w->in[1];
}

/* A number for each channel: channel i has element i % count. With no elements, it has 0. */
struct series {
    const void *data;
    uint32_t count;
    tosa_dtype dtype;
};

/* One channel's RESCALE of a sum s, in a form that vectors compute exactly:
 *     (((s << left) * multiplier + addend >> 32) - (away && s < 0)) >> right
 * where addend = 2^(31 + right) + nudge * 2^(30 + left). */
struct channel_scale {
    int32_t multiplier;
    uint8_t left, right;
    int8_t nudge;         /* of double rounding: -1, 0 or 1 */
    uint8_t away : 1;     /* double rounding takes negative sums away from zero too */
    uint8_t is_fixed : 1; /* `multiplier` is the result, whatever the sum */
    int32_t least_sum, most_sum;
};

/* One that does not fit that form, or whose sums need more than 32 bits:
 *     (s * multiplier + 2^(shift - 1)) >> shift, in 64 bits */
struct long_scale {
    int32_t multiplier, shift;
};

/* One channel's batch norm, or any other chain of sums and products with constants. */
struct channel_affine {
    float gain, offset;
};

/* What becomes of the sums, in this order. */
struct epilogue {
    tosa_dtype dtype; /* of the results */

    /* At most one of these, which repeats with the period. */
    const struct channel_scale *scales;
    const struct long_scale *long_scales; /* not for depthwise layers */
    const struct channel_affine *affines;
    size_t period;
    int32_t zero_point;

    bool adds_residual; /* floats */
    tosa_dtype residual_dtype;

    int32_t low, high; /* INT8 and INT16 */
    float float_low, float_high;

    /* INT8, while the bytes are still in cache. Both last as long as the plan. */
    const struct byte_sum *sum; /* with the residual */
    bool residual_first;        /* among the sum's two operands */
    const int8_t *table;

    bool flips; /* the top bit of bytes that have no sum or table, for a layer that takes them so */
};

enum weight_order {
    BY_CHANNEL, /* [out channel][y][x][in channel] */
    BY_INPUT,   /* [in channel][out channel] */
    DEPTHWISE,  /* [y][x][channel] */
};

/* How weights lie in memory. It has no padding, so it may be part of a cache's key. */
struct weight_layout {
    size_t channels, depth; /* output channels, and the weights of each */
    enum weight_order order;
    tosa_dtype dtype;
    int32_t zero;
    uint32_t packed; /* whether elements of under 8 bits are a stream of bits, low ones first */
};

/* What one pass over constant weights finds. */
struct weighing {
    float largest; /* magnitude of floats; infinite if one is NaN */
    /* Of integers less their zero point: each channel's totals, which saturate. */
    struct totals {
        int32_t negative, positive;
    } widest, channels[]; /* `widest` bounds them all */
};

struct layer_spec {
    struct window window;
    tosa_dtype input_dtype; /* INT8, INT16, FP16, BF16 or FP32 */
    int32_t input_zero;
    bool input_is_flipped; /* in the top bit of each byte */
    struct weight_layout layout;
    struct constant *weights;       /* NULL if they come with the run */
    struct constant *weight_scales; /* of block-scaled weights, whose input is BF16; or NULL */
    bool weights_per_image;
    const struct weighing *weighing; /* of constant ones: integers, and floats that meet padding */
    struct series bias;
    bool long_sums;   /* integers that may need more than 32 bits */
    bool may_grow;    /* whether the model has room for the larger weights of Winograd's method */
    bool cached;      /* whether all of the model's weights stay in the CPU's caches */
    bool local_bound; /* a float sum may err only by its own terms */
    struct epilogue epilogue;
    struct cache *cache; /* one that ends no later than `weighing`, the bias and the scales */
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
    size_t strip_rows; /* the units make the output in order, in strips of so many rows */
    bool joins;        /* whether layer_kernels.join takes it */
    /* For weights that come with the run: a step before this one, with the same `params`, turns
     * them into the operand LAYER_PACKED. */
    kernel_fn *pack;
    size_t pack_units, packed_size;
};

enum { MAX_SIBLINGS = 12 };

struct layer_kernels {
    /* Chooses a method and packs the weights for it. `pool` is the plan's. False when memory runs
     * out. */
    bool (*prepare)(const struct layer_spec *spec, struct pool *pool, struct layer_step *step);

    /* Makes one step, with a result for each, of up to MAX_SIBLINGS steps that read the same input
     * and have no residual. Their specs must have the same window, layout and types. `cache` must
     * end no later than theirs. False when memory runs out. */
    bool (*join)(size_t count, const struct layer_step steps[], struct cache *cache,
                 struct pool *pool, struct layer_step *joint);

    /* Whether flipped bytes would spare a layer the copy of its input. */
    bool (*takes_flipped)(const struct layer_spec *spec);

    /* NULL when memory runs out. */
    const struct weighing *(*weigh)(struct constant *weights, const struct weight_layout *layout);
};

DECLARE_KERNELS_BY(NAME_OF_LEVEL, layer_kernels)

static inline const void *read_nothing(struct constant *constant)
{
    return constant;
}

/* constant_derive, for what follows from `params` alone. */
static inline const void *cache_derive(struct cache *cache, derive_fn *derive, const void *params,
                                       size_t params_size, size_t size)
{
    return constant_derive(&(struct constant){cache, NULL, read_nothing}, derive, params,
                           params_size, size);
}
