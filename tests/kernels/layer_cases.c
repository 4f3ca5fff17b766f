/* Convolutions and matrix products, with each epilogue. */
#include <math.h>

#include "kernels/cases.h"
#include "support/layers.h"

/* Any window but those that Winograd's method takes. */
static struct value *build_direct(struct builder *b, enum op op, tosa_dtype dtype)
{
    struct conv_shape conv = pick_conv(b, op, dtype);
    if (op != OP_DEPTHWISE_CONV2D && conv.kernel[0] == 3 && conv.kernel[1] == 3 &&
        conv.channels >= 16)
        conv.stride[0] = 2;
    return build_epilogue(b, build_conv(b, conv));
}

/* Long sums and many rows: several bands, and int16 sums past 32 bits. */
static struct value *build_pointwise(struct builder *b, tosa_dtype dtype)
{
    struct conv_shape conv = pick_conv(b, OP_CONV2D, dtype);
    bool deep = pick(b, 0, 1);
    for (int axis = 0; axis < 2; axis++) {
        conv.kernel[axis] = conv.stride[axis] = 1;
        conv.pad[2 * axis] = conv.pad[2 * axis + 1] = 0;
        conv.out[axis] = pick_size(b, 1, deep ? 3 : 30, 14);
    }
    conv.channels = pick_size(b, 1, deep ? 1500 : 20, 384);
    conv.weights_are_input = pick_size(b, 0, 7, 1) == 0;
    return build_epilogue(b, build_conv(b, conv));
}

static struct value *build_3x3(struct builder *b, tosa_dtype dtype)
{
    struct conv_shape conv = pick_conv(b, OP_CONV2D, dtype);
    for (int axis = 0; axis < 2; axis++) {
        conv.kernel[axis] = 3;
        conv.stride[axis] = conv.dilation[axis] = 1;
        conv.out[axis] = pick_size(b, 7, axis ? 11 : 22, 28);
    }
    conv.channels = pick_size(b, 16, PICK_FROM(b, 21, 40), 64);
    conv.out_channels = pick_size(b, 8, PICK_FROM(b, 24, 24, 70), 64);
    return build_epilogue(b, build_conv(b, conv));
}

/* A few rows by a matrix that is not constant have a kernel of their own. */
static struct value *build_product(struct builder *b, tosa_dtype dtype)
{
    bool constant = pick_size(b, 0, 2, 1) == 0;
    int64_t batch = pick_size(b, 1, 3, 12), rows = pick_size(b, constant ? 1 : 9, 20, 128);
    int64_t depth = pick_size(b, 1, PICK_FROM(b, 40, 300), 32), columns = pick_size(b, 1, 80, 128);
    enum op op =
        b->typical || dtype == TOSA_INT16 ? OP_MATMUL : PICK_FROM(b, OP_MATMUL, OP_MATMUL_T);
    struct shape right = op == OP_MATMUL ? SHAPE(batch, depth, columns)
                                         : SHAPE(PICK_FROM(b, 1, batch), columns, depth);
    struct value *weights =
        constant ? build_constant(b, dtype, right, -1, 1) : build_input(b, dtype, right);
    tosa_dtype out = dtype == TOSA_BF16 && op == OP_MATMUL ? TOSA_FP32 : sum_type(dtype);
    return build_epilogue(b, BUILD(b, op, out, SHAPE(batch, rows, columns),
                                   build_input(b, dtype, SHAPE(batch, rows, depth)), weights,
                                   build_scalar(b, dtype, 1, (double)pick_zero(b, dtype)),
                                   build_scalar(b, dtype, 1, (double)pick_zero(b, dtype))));
}

#define CASES(suffix, dtype)                                                                       \
    static struct value *conv_##suffix(struct builder *b)                                          \
    {                                                                                              \
        return build_direct(b, OP_CONV2D, dtype);                                                  \
    }                                                                                              \
    static struct value *depthwise_##suffix(struct builder *b)                                     \
    {                                                                                              \
        return build_direct(b, OP_DEPTHWISE_CONV2D, dtype);                                        \
    }                                                                                              \
    static struct value *rare_##suffix(struct builder *b)                                          \
    {                                                                                              \
        return build_direct(b, PICK_FROM(b, OP_CONV3D, OP_TRANSPOSE_CONV2D), dtype);               \
    }                                                                                              \
    static struct value *pointwise_##suffix(struct builder *b)                                     \
    {                                                                                              \
        return build_pointwise(b, dtype);                                                          \
    }                                                                                              \
    static struct value *product_##suffix(struct builder *b)                                       \
    {                                                                                              \
        return build_product(b, dtype);                                                            \
    }

CASES(i8, TOSA_INT8)
CASES(i16, TOSA_INT16)
CASES(f32, TOSA_FP32)

static struct value *three_by_three_i8(struct builder *b)
{
    return build_3x3(b, TOSA_INT8);
}

static struct value *three_by_three_f32(struct builder *b)
{
    return build_3x3(b, TOSA_FP32);
}

/* The window with kernels of its own, which floats reach only with whole vectors of channels. */
static struct value *build_rolling(struct builder *b, tosa_dtype dtype)
{
    struct conv_shape conv = pick_conv(b, OP_DEPTHWISE_CONV2D, dtype);
    conv.kernel[0] = conv.kernel[1] = 3;
    conv.channels = conv.out_channels = PICK_FROM(b, conv.channels, 16, 48, 4 * pick(b, 1, 36));
    if (pick(b, 0, 1))
        conv.stride[0] = conv.stride[1] = pick_size(b, 1, 2, 1);
    if (!dtype_is_float(dtype) && pick(b, 0, 1)) /* less a zero point, some still fit a byte */
        conv.largest_weight = (double)pick(b, 1, 127);
    return build_epilogue(b, build_conv(b, conv));
}

static struct value *tall_depthwise(struct builder *b)
{
    struct conv_shape conv = pick_conv(b, OP_DEPTHWISE_CONV2D, TOSA_FP32);
    conv.kernel[0] = pick_size(b, 3, 19, 7);
    conv.kernel[1] = pick_size(b, 1, 4, 7);
    conv.stride[0] = conv.dilation[0] = 1;
    conv.out[0] = pick_size(b, 6, 19, 28);
    return build_epilogue(b, build_conv(b, conv));
}

static struct value *rolling_i8(struct builder *b)
{
    return build_rolling(b, TOSA_INT8);
}

static struct value *rolling_i16(struct builder *b)
{
    return build_rolling(b, TOSA_INT16);
}

static struct value *rolling_f32(struct builder *b)
{
    return build_rolling(b, TOSA_FP32);
}

/* Small whole numbers keep every step of a chain exact, however narrow the type. */
static tosa_dtype pick_narrow(struct builder *b)
{
    b->whole = true;
    return PICK_FROM(b, TOSA_FP16, TOSA_BF16);
}

static struct value *conv_narrow(struct builder *b)
{
    tosa_dtype dtype = pick_narrow(b);
    return pick(b, 0, 1) ? build_direct(b, OP_CONV2D, dtype) : build_pointwise(b, dtype);
}

static struct value *depthwise_narrow(struct builder *b)
{
    tosa_dtype dtype = pick_narrow(b);
    return pick(b, 0, 1) ? build_direct(b, OP_DEPTHWISE_CONV2D, dtype) : build_rolling(b, dtype);
}

static struct value *product_narrow(struct builder *b)
{
    return build_product(b, pick_narrow(b));
}

static struct value *three_by_three_narrow(struct builder *b)
{
    return build_3x3(b, pick_narrow(b));
}

/* Under the local bound, large whole sums are exact until they are rounded, once. */
static struct value *narrow_rounding(struct builder *b)
{
    struct conv_shape conv =
        pick_conv(b, PICK_FROM(b, OP_CONV2D, OP_DEPTHWISE_CONV2D), pick_narrow(b));
    conv.stride[0] = 2;
    conv.out[0] = max_int(conv.out[0], 2);
    conv.largest_weight = conv.dtype == TOSA_BF16 ? 255 : 2047;
    struct value *sums = build_conv(b, conv);
    sums->producer->attr.local_bound = true;
    return sums;
}

/* A decoder's token: one row, or a few, by weights of any type. */
static struct value *few_rows(struct builder *b)
{
    b->whole = true;
    tosa_dtype dtype = PICK_FROM(b, TOSA_INT8, TOSA_INT16, TOSA_FP16, TOSA_BF16, TOSA_FP32);
    struct shape out =
        SHAPE(1, 1, PICK_FROM(b, 1, 1, pick_size(b, 2, 8, 1)), pick_size(b, 113, 140, 1536));
    struct conv_shape conv = plain_conv(OP_CONV2D, dtype, out, pick_size(b, 1, 300, 576), 1);
    conv.zero = pick_zero(b, dtype);
    return build_epilogue(b, build_conv(b, conv));
}

/* One row of bytes has a kernel of its own. */
static struct value *one_row(struct builder *b)
{
    struct shape out = SHAPE(1, 1, 1, pick_size(b, 1, 200, 128));
    struct conv_shape conv = plain_conv(OP_CONV2D, TOSA_INT8, out, pick_size(b, 1, 200, 128), 1);
    conv.zero = pick_zero(b, TOSA_INT8);
    return build_epilogue(b, build_conv(b, conv));
}

/* A head of which only some rows are wanted. */
static struct value *picked_rows(struct builder *b)
{
    tosa_dtype dtype = PICK_FROM(b, TOSA_INT8, TOSA_FP32);
    int64_t batch = pick(b, 1, 2), height = pick(b, 2, 6), width = pick(b, 2, 6), channels = 0;
    struct value *v = build_input(b, dtype, SHAPE(batch, height, width, pick(b, 1, 20)));
    for (int64_t layers = pick(b, 1, 3); layers--;) {
        channels = pick(b, 1, 20);
        struct conv_shape conv = plain_conv(OP_CONV2D, dtype, SHAPE(batch, height, width, channels),
                                            v->shape[3], PICK_FROM(b, 1, 1, 1, 3));
        conv.input = v;
        v = build_conv(b, conv);
        if (dtype == TOSA_INT8)
            v = build_rescale(b, v, dtype, (struct rescaling){0x1p-8, .per_channel = true});
        v = pick(b, 0, 3) ? build_clamp(b, v, -1, 100) : v;
        if (pick(b, 0, 7) == 0)
            build_output(b, v);
    }
    if (pick(b, 0, 1)) {
        struct shape out = SHAPE(batch, 1, pick(b, 1, width - 1), channels);
        return BUILD(b, OP_SLICE, dtype, out, v,
                     build_shape(b, SHAPE(0, pick(b, 0, height - 1), 1, 0)), build_shape(b, out));
    }
    int64_t rows = height * width, wanted = pick(b, 1, rows / 2);
    return BUILD(b, OP_GATHER, dtype, SHAPE(batch, wanted, channels),
                 build_reshape(b, v, SHAPE(batch, rows, channels)),
                 build_input_in(b, TOSA_INT32, SHAPE(batch, wanted), 0, (double)(rows - 1)));
}

/* As a file has them. */
static void pack_bits(struct builder *b, struct value *codes)
{
    uint8_t *bits = pool_alloc(&b->graph->pool, value_size(codes), 1);
    bits_pack(codes->dtype, codes->data, bits, value_count(codes));
    codes->data = bits;
    codes->packed = true;
}

static struct value *conv_i4(struct builder *b)
{
    struct conv_shape conv =
        pick_conv(b, PICK_FROM(b, OP_CONV2D, OP_CONV2D, OP_CONV2D, OP_DEPTHWISE_CONV2D), TOSA_INT8);
    if (conv.op == OP_CONV2D && (b->typical || pick(b, 0, 1)))
        conv = plain_conv(OP_CONV2D, TOSA_INT8,
                          SHAPE(1, 1, pick_size(b, 1, 12, 1), pick_size(b, 113, 140, 1536)),
                          PICK_FROM(b, 576, pick_size(b, 1, 300, 576)), 1);
    conv.weight_dtype = TOSA_INT4;
    conv.largest_weight = 7;
    conv.weights_are_input = conv.op == OP_CONV2D && pick_size(b, 0, 7, 1) == 0;
    struct value *sums = build_conv(b, conv);
    if (!conv.weights_are_input && pick(b, 0, 1))
        pack_bits(b, sums->producer->in[1]);
    return build_epilogue(b, sums);
}

/* Rows so long that a band holds only a part of each. */
static struct value *long_rows(struct builder *b)
{
    tosa_dtype dtype = PICK_FROM(b, TOSA_INT8, TOSA_INT8, TOSA_INT16, TOSA_FP32);
    enum op op = PICK_FROM(b, OP_CONV2D, OP_DEPTHWISE_CONV2D);
    bool dense = op == OP_CONV2D && pick(b, 0, 1);
    int64_t channels = dense ? 16 : PICK_FROM(b, 16, 21), rows = pick(b, 1, dense ? 5 : 3);
    struct shape out =
        SHAPE(1, rows, pick(b, 210, 260), op == OP_CONV2D ? pick(b, 1, 9) : channels);
    struct conv_shape conv = plain_conv(op, dtype, out, channels, 3);
    if (!dense) {
        conv.stride[0] = pick(b, 1, op == OP_CONV2D ? 12 : 24);
        conv.stride[1] = PICK_FROM(b, 1, 2, 4);
        conv.dilation[1] = PICK_FROM(b, 1, 1, 3);
    }
    conv.zero = pick_zero(b, dtype);
    return build_epilogue(b, build_conv(b, conv));
}

static struct value *few_columns(struct builder *b)
{
    b->whole = true;
    tosa_dtype dtype =
        PICK_FROM(b, TOSA_INT8, TOSA_INT8, TOSA_INT16, TOSA_FP16, TOSA_BF16, TOSA_FP32);
    struct conv_shape conv = pick_conv(b, OP_CONV2D, b->typical ? TOSA_INT8 : dtype);
    conv.channels = pick_size(b, 1, 12, 16);
    conv.out_channels =
        pick_size(b, 0, 1, 1) ? pick_size(b, 1, 8, 4) : PICK_FROM(b, 11, 12, 23, 24);
    conv.out[0] = pick_size(b, 2, 12, 96);
    conv.out[1] = pick_size(b, 16, 40, 128);
    return build_epilogue(b, build_conv(b, conv));
}

/* Heads of one input, each with an epilogue and a reader of its own. */
static struct value *siblings(struct builder *b)
{
    b->whole = true;
    tosa_dtype dtype = b->typical
                           ? TOSA_INT8
                           : PICK_FROM(b, TOSA_INT8, TOSA_INT8, TOSA_INT16, TOSA_BF16, TOSA_FP32);
    struct shape shape =
        SHAPE(1, pick_size(b, 2, 5, 96), pick_size(b, 16, 40, 128), PICK_FROM(b, 16, 7));
    struct shape out = shape;
    out.dims[3] = pick_size(b, 1, PICK_FROM(b, 2, 4, 8), 4);
    struct conv_shape conv =
        plain_conv(OP_CONV2D, dtype, out, shape.dims[3], PICK_FROM(b, 3, 3, 1));
    conv.input = build_input(b, dtype, shape);
    conv.zero = pick_zero(b, dtype);
    for (int64_t count = pick_size(b, 1, 6, 5); count--;) {
        struct value *head = build_epilogue(b, build_conv(b, conv));
        build_output(b, head->dtype == TOSA_INT48 || pick(b, 0, 1)
                            ? head
                            : build_transpose(b, head, (int32_t[]){0, 2, 1, 3}));
    }
    return build_epilogue(b, build_conv(b, conv));
}

/* Any window over an image that exists. */
static struct value *build_link(struct builder *b, struct value *image, enum op op,
                                int64_t channels, int64_t side, int64_t stride)
{
    struct conv_shape conv =
        plain_conv(op, image->dtype, SHAPE(image->shape[0], 1, 1, channels), image->shape[3], side);
    for (int axis = 0; axis < 2; axis++) {
        conv.stride[axis] = stride;
        conv.pad[2 * axis] = side > 1 ? pick(b, 0, 2) : 0;
        int64_t length =
            conv.pad[2 * axis] + image->shape[1 + axis] + conv.pad[2 * axis + 1] - side;
        conv.out[axis] = divide_up(length, stride) + 1;
        conv.pad[2 * axis + 1] += round_up(length, stride) - length;
    }
    conv.input = image;
    conv.zero = pick_zero(b, image->dtype);
    struct value *sums = build_conv(b, conv);
    if (dtype_is_float(image->dtype))
        return pick(b, 0, 1) ? build_epilogue(b, sums) : sums;
    return build_rescale(b, sums, image->dtype, (struct rescaling){0x1p-8, .per_channel = true});
}

/* MobileNet's block, or a dense layer in the middle, with tensors too large for the cache. */
static struct value *chain(struct builder *b)
{
    tosa_dtype dtype = pick(b, 0, 5) ? TOSA_FP32 : TOSA_INT8;
    int64_t batch = pick(b, 1, 2), channels = PICK_FROM(b, 16, 19), width = pick(b, 17, 40);
    int64_t height = (640 << 10) / (batch * width * channels * (int64_t)tosa_dtype_size(dtype));
    struct value *v = build_input(b, dtype, SHAPE(batch, height, width, 2));
    v = build_link(b, v, OP_CONV2D, channels, PICK_FROM(b, 1, 1, 2), 1);
    if (pick(b, 0, 7))
        v = build_link(b, v, OP_DEPTHWISE_CONV2D, channels, PICK_FROM(b, 2, 3), pick(b, 1, 2));
    else /* for Winograd's method */
        v = build_link(b, v, OP_CONV2D, 16, 3, 1);
    return build_link(b, v, OP_CONV2D, pick(b, 1, 3), 1, PICK_FROM(b, 1, 1, 3));
}

/* Bytes that only pass from one layer to the next, perhaps through a table. */
static struct value *flipped(struct builder *b)
{
    struct value *v =
        build_input(b, TOSA_INT8, SHAPE(pick(b, 1, 2), pick(b, 3, 9), pick(b, 3, 9), 8));
    for (int64_t layers = pick(b, 2, 4); layers--;) {
        bool depthwise = pick(b, 0, 2) == 0;
        v = build_link(b, v, depthwise ? OP_DEPTHWISE_CONV2D : OP_CONV2D,
                       depthwise ? v->shape[3] : 4 * pick(b, 1, 12),
                       depthwise && v->shape[1] > 2 && v->shape[2] > 2 ? 3 : 1, 1);
        if (pick(b, 0, 3) == 0)
            v = build_table(b, v);
        if (pick(b, 0, 7) == 0)
            build_output(b, v);
    }
    return v;
}

/* Codes that are finite, and scales near 1. */
static void build_blocks(struct builder *b, tosa_dtype dtype, struct shape shape, bool constant,
                         struct value *parts[2])
{
    struct shape blocks = shape;
    blocks.dims[shape.rank - 1] /= MX_BLOCK;
    double most = dtype == TOSA_MXINT8 ? 1.9 : 6;
    parts[0] = (constant ? build_constant : build_input_in)(b, dtype, shape, -most, most);
    parts[1] = (constant ? build_constant : build_input_in)(b, TOSA_FP8UE8M0, blocks, 0.1, 2);
}

static struct value *block_scaled(struct builder *b)
{
    tosa_dtype dtype = b->typical
                           ? TOSA_FP4E2M1
                           : PICK_FROM(b, TOSA_FP4E2M1, TOSA_FP4E2M1, TOSA_FP6E2M3, TOSA_FP6E3M2,
                                       TOSA_FP8E4M3, TOSA_FP8E5M2, TOSA_MXINT8);
    bool convolves = dtype != TOSA_MXINT8 && pick_size(b, 0, 3, 1) == 0;
    bool constant = pick_size(b, 0, 3, 1);
    int64_t batch = b->typical ? 1 : PICK_FROM(b, 1, 1, 2), depth = 32 * pick_size(b, 1, 6, 18);
    int64_t rows = pick(b, 0, 1) ? 1 : pick_size(b, 2, 9, 64),
            columns = pick_size(b, 60, 130, 1536);
    struct value *x[2], *w[2], *out;
    build_blocks(b, dtype, convolves ? SHAPE(batch, 1, rows, depth) : SHAPE(batch, rows, depth),
                 false, x);
    build_blocks(b, dtype, convolves ? SHAPE(columns, 1, 3, depth) : SHAPE(1, columns, depth),
                 constant, w);
    if (constant && dtype_width(dtype) < 8 && pick(b, 0, 1))
        pack_bits(b, w[0]);
    if (convolves)
        out = BUILD(b, OP_CONV2D_BLOCK_SCALED, TOSA_FP32, SHAPE(batch, 1, rows, columns), x[0],
                    x[1], w[0], w[1], build_constant(b, TOSA_FP32, SHAPE(columns), -1, 1),
                    build_shape(b, SHAPE(0, 0, 1, 1)), build_shape(b, SHAPE(1, 1)),
                    build_shape(b, SHAPE(1, 1)));
    else
        out = BUILD(b, OP_MATMUL_T_BLOCK_SCALED, TOSA_FP32, SHAPE(batch, rows, columns), x[0], x[1],
                    w[0], w[1]);
    out->producer->attr.block_size = MX_BLOCK;
    return build_epilogue(b, out);
}

/* Results that saturate INT32, of sums that may need more than 32 bits, or have two readers. */
static struct value *large_scale(struct builder *b)
{
    struct shape out = SHAPE(1, 3, pick(b, 1, 14), pick(b, 1, 70));
    struct value *sums =
        build_conv(b, plain_conv(OP_CONV2D, TOSA_INT16, out, PICK_FROM(b, 20, 1200), 1));
    if (pick(b, 0, 1))
        build_output(b, build_requantize(b, sums));
    return build_rescale(b, sums, PICK_FROM(b, TOSA_INT32, TOSA_INT32, TOSA_INT16, TOSA_INT8),
                         (struct rescaling){exp2((double)pick(b, -20, 9)), .scale16 = true,
                                            .per_channel = pick(b, 0, 1)});
}

static void plant(struct builder *b, const struct value *value, const void *data, double number)
{
    store_float(value->dtype, (void *)data, pick(b, 0, (int64_t)value_count(value) - 1), number);
}

/* Padding is no term of a sum, so an infinite weight that meets only padding leaves no trace. */
static struct value *infinite_weight(struct builder *b)
{
    b->whole = true;
    enum op op =
        PICK_FROM(b, OP_CONV2D, OP_CONV2D, OP_DEPTHWISE_CONV2D, OP_CONV3D, OP_TRANSPOSE_CONV2D);
    struct conv_shape conv = pick_conv(b, op, PICK_FROM(b, TOSA_FP32, TOSA_BF16));
    conv.out_channels = conv.channels;
    conv.weights_are_input = op == OP_CONV2D && pick(b, 0, 2);
    struct value *sums = build_conv(b, conv), *weights = sums->producer->in[1];
    for (int i = 0; i < 3; i++)
        plant(b, weights, weights->data ? weights->data : b->inputs[b->block->n_inputs - 1],
              INFINITY);
    return sums;
}

/* What lies beside a window leaves no trace either. */
static struct value *infinite_input(struct builder *b)
{
    b->whole = true;
    struct shape shape = SHAPE(1, 6, pick(b, 6, 12), PICK_FROM(b, 1, 3, 5));
    struct conv_shape conv = plain_conv(OP_CONV2D, PICK_FROM(b, TOSA_FP32, TOSA_BF16),
                                        SHAPE(1, 6, shape.dims[2], PICK_FROM(b, 1, 4, 8, 32)),
                                        shape.dims[3], PICK_FROM(b, 1, 3));
    conv.input = build_input(b, conv.dtype, shape);
    for (int i = 0; i < 4; i++)
        plant(b, conv.input, b->inputs[0], INFINITY);
    return build_conv(b, conv);
}

/* Winograd's transforms would overflow on these inputs, or spread one that is not finite. */
static struct value *huge_inputs(struct builder *b)
{
    struct shape shape = SHAPE(1, pick(b, 11, 16), pick(b, 11, 16), 16);
    struct conv_shape conv = plain_conv(OP_CONV2D, TOSA_FP32, shape, 16, 3);
    conv.input = build_input_in(b, TOSA_FP32, shape, -1e38, 1e38);
    conv.largest_weight = 0.01;
    if (pick(b, 0, 1))
        plant(b, conv.input, b->inputs[0], pick(b, 0, 1) ? INFINITY : NAN);
    return build_conv(b, conv);
}

#define SUMMED                                                                                     \
    {                                                                                              \
        1e-5, 1e-4                                                                                 \
    }

/* Whole numbers, but for the noise of Winograd's method. */
#define WHOLE                                                                                      \
    {                                                                                              \
        0, 1e-3                                                                                    \
    }

const struct kernel_case layer_cases[] = {
    {"conv_i8", "conv_i8", conv_i8},
    {"conv_i16", "conv_i16", conv_i16},
    {"conv_f32", "conv_f32", conv_f32, SUMMED},
    {"pointwise_i8", "conv_i8", pointwise_i8},
    {"pointwise_i16", "conv_i16", pointwise_i16},
    {"pointwise_f32", "conv_f32", pointwise_f32, SUMMED},
    {"3x3_i8", "conv_i8", three_by_three_i8},
    {"3x3_f32", "conv_f32", three_by_three_f32, SUMMED},
    {"depthwise_i8", "depthwise_i8", depthwise_i8},
    {"depthwise_i16", "depthwise_i16", depthwise_i16},
    {"depthwise_f32", "depthwise_f32", depthwise_f32, SUMMED},
    {"depthwise_tall_f32", "depthwise_f32", tall_depthwise, SUMMED},
    {"depthwise_3x3_i8", "depthwise_i8", rolling_i8},
    {"depthwise_3x3_i16", "depthwise_i16", rolling_i16},
    {"depthwise_3x3_f32", "depthwise_f32", rolling_f32, SUMMED},
    {"transposed_or_3d_i8", "conv_i8", rare_i8},
    {"transposed_or_3d_i16", "conv_i16", rare_i16},
    {"transposed_or_3d_f32", "conv_f32", rare_f32, SUMMED},
    {"matmul_i8", "conv_i8", product_i8},
    {"matmul_i16", "conv_i16", product_i16, .may_fail = true},
    {"matmul_f32", "conv_f32", product_f32, SUMMED},
    {"conv_narrow", "conv_", conv_narrow, WHOLE},
    {"depthwise_narrow", "depthwise_", depthwise_narrow},
    {"matmul_narrow", "conv_", product_narrow},
    {"3x3_narrow", "conv_", three_by_three_narrow, WHOLE},
    {"narrow_rounding", "", narrow_rounding},
    {"few_rows", "conv_", few_rows},
    {"one_row", "conv_i8", one_row},
    {"picked_rows", "conv_", picked_rows, SUMMED},
    {"conv_i4", "conv_i8", conv_i4, .may_miss = true},
    {"long_rows", "", long_rows, SUMMED},
    {"infinite_weight", "conv_", infinite_weight, .may_miss = true},
    {"few_columns", "conv_", few_columns},
    {"siblings", "conv_i8_siblings", siblings, WHOLE, .may_miss = true},
    {"chain", "layer_chain", chain, SUMMED, .may_miss = true},
    {"flipped", "", flipped},
    {"block_scaled", "conv_", block_scaled, {1e-5, 2e-3}},
    {"large_scale", "conv_i16", large_scale},
    {"infinite_input", "conv_", infinite_input},
    {"huge_inputs", "conv_f32_winograd", huge_inputs, {0, 1e33}},
    {0},
};
