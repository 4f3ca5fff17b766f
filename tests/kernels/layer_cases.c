/* Convolutions and matrix products, with each epilogue. */
#include <math.h>

#include "kernels/cases.h"

struct conv {
    enum op op;
    tosa_dtype dtype;
    int axes; /* two, or three for CONV3D */
    int64_t batch, channels, out_channels;
    int64_t out[3], kernel[3], stride[3], dilation[3], pad[6];
    int64_t zero;
};

static tosa_dtype sum_type(tosa_dtype dtype)
{
    return dtype == TOSA_INT8 ? TOSA_INT32 : dtype == TOSA_INT16 ? TOSA_INT48 : dtype;
}

static int64_t pick_zero(struct builder *b, tosa_dtype dtype)
{
    return dtype == TOSA_INT8 ? PICK_FROM(b, 0, -128, 127, pick(b, -128, 127)) : 0;
}

static struct conv pick_conv(struct builder *b, enum op op, tosa_dtype dtype)
{
    bool small = op == OP_CONV3D || op == OP_TRANSPOSE_CONV2D, dense = pick(b, 0, 1);
    struct conv conv = {op, dtype, op == OP_CONV3D ? 3 : 2, pick_size(b, 1, 2, 1)};
    conv.channels = pick_size(b, 1, small ? 6 : PICK_FROM(b, 4, 40), 64);
    conv.out_channels = pick_size(b, 1, small ? 20 : PICK_FROM(b, 20, 140), 64);
    if (op == OP_DEPTHWISE_CONV2D) {
        conv.channels = conv.out_channels;
        conv.out_channels *= b->typical ? 1 : PICK_FROM(b, 1, 1, 1, 1, 3);
    }
    for (int axis = 0; axis < conv.axes; axis++) {
        conv.out[axis] = pick_size(b, 1, small ? 4 : 9, small ? 14 : 28);
        conv.kernel[axis] = pick_size(b, 1, dense ? 3 : 5, 3);
        conv.stride[axis] = pick_size(b, 1, dense ? 1 : 3, 1);
        conv.dilation[axis] = pick_size(b, 1, dense ? 1 : 2, 1);
        conv.pad[2 * axis] = pick_size(b, 0, 2, 1);
        conv.pad[2 * axis + 1] = pick_size(b, 0, 2, 1);
    }
    conv.zero = pick_zero(b, dtype);
    return conv;
}

/* The input's length along an axis. Padding that leaves no input is dropped. */
static int64_t input_length(struct conv *conv, int axis)
{
    int64_t *pad = &conv->pad[2 * axis], kernel = conv->kernel[axis];
    int64_t span =
        (conv->out[axis] - 1) * conv->stride[axis] + (kernel - 1) * conv->dilation[axis] + 1;
    if (pad[0] + pad[1] >= span)
        pad[0] = pad[1] = 0;
    return span - pad[0] - pad[1];
}

/* Sometimes behind a SLICE or a PAD, which the layer may absorb. */
static struct value *build_image(struct builder *b, const struct conv *conv, struct shape shape)
{
    const int64_t *d = shape.dims;
    int64_t kind = b->typical || shape.rank != 4 || d[1] < 3 ? 0 : pick(b, 0, 5),
            top = pick(b, 0, 1);
    if (kind == 1)
        return BUILD(b, OP_SLICE, conv->dtype, shape,
                     build_input(b, conv->dtype, SHAPE(d[0], d[1] + 1, d[2] + 2, d[3])),
                     build_shape(b, SHAPE(0, top, 0, 0)), build_shape(b, shape));
    if (kind != 2)
        return build_input(b, conv->dtype, shape);
    struct value *padding = build_constant(b, TOSA_SHAPE, SHAPE(8), 0, 0);
    ((int64_t *)padding->data)[2] = top;
    ((int64_t *)padding->data)[3] = 1;
    return BUILD(b, OP_PAD, conv->dtype, shape,
                 build_input(b, conv->dtype, SHAPE(d[0], d[1] - top - 1, d[2], d[3])), padding,
                 build_scalar(b, conv->dtype, 1, (double)PICK_FROM(b, conv->zero, conv->zero, 1)));
}

static struct value *build_conv(struct builder *b, struct conv conv)
{
    struct shape in = {conv.axes + 2, {conv.batch}}, out = in, w = {in.rank, {conv.out_channels}};
    struct attributes attr = {.acc_type =
                                  dtype_is_float(conv.dtype) ? TOSA_FP32 : sum_type(conv.dtype)};
    for (int axis = 0; axis < conv.axes; axis++) {
        int64_t *pad = &conv.pad[2 * axis], kernel = conv.kernel[axis];
        in.dims[1 + axis] = input_length(&conv, axis);
        out.dims[1 + axis] = conv.out[axis];
        w.dims[1 + axis] = kernel;
        if (conv.op == OP_TRANSPOSE_CONV2D) {
            conv.stride[axis] = pick_size(b, 1, kernel, 2);
            pad[0] = pick(b, -(kernel - 1) / 2, 3);
            pad[1] = pick(b, -(kernel - 1) / 2, 3);
            out.dims[1 + axis] =
                (in.dims[1 + axis] - 1) * conv.stride[axis] + pad[0] + pad[1] + kernel;
        }
        attr.stride[axis] = (int32_t)conv.stride[axis];
        attr.dilation[axis] = (int32_t)conv.dilation[axis];
        attr.pad[2 * axis] = (int32_t)pad[0];
        attr.pad[2 * axis + 1] = (int32_t)pad[1];
    }
    in.dims[in.rank - 1] = w.dims[w.rank - 1] = conv.channels;
    out.dims[out.rank - 1] = conv.out_channels;
    if (conv.op == OP_DEPTHWISE_CONV2D)
        w = SHAPE(conv.kernel[0], conv.kernel[1], conv.channels, conv.out_channels / conv.channels);

    bool floats = dtype_is_float(conv.dtype);
    tosa_dtype weight_type = floats ? conv.dtype : TOSA_INT8;
    double most = floats ? 1 : 127, bias = floats ? 1 : 30000;
    int64_t weight_zero = b->typical || pick(b, 0, 1) ? 0 : pick_zero(b, conv.dtype);
    struct value *sums =
        BUILD(b, conv.op, sum_type(conv.dtype), out, build_image(b, &conv, in),
              build_constant(b, weight_type, w, -most - !floats, most),
              build_constant(b, sum_type(conv.dtype), SHAPE(pick(b, 0, 5) ? conv.out_channels : 1),
                             -bias, bias),
              build_scalar(b, conv.dtype, 1, (double)conv.zero),
              build_scalar(b, weight_type, 1, (double)weight_zero));
    sums->producer->attr = attr;
    return sums;
}

static struct value *build_requantize(struct builder *b, struct value *sums)
{
    bool wide = sums->dtype == TOSA_INT48;
    tosa_dtype dtype = b->typical ? (wide ? TOSA_INT16 : TOSA_INT8)
                                  : PICK_FROM(b, TOSA_INT8, TOSA_INT8, TOSA_INT8, TOSA_INT16);
    struct rescaling how = {
        .scale = exp2((double)-PICK_FROM(b, 8, 9, 10, 11, 12, pick_size(b, 0, 15, 10))),
        .output_zp = pick_zero(b, dtype),
        .scale16 = wide || pick(b, 0, 5) == 0,
        .per_channel = pick(b, 0, 2),
    };
    how.rounding = how.scale16 ? SINGLE_ROUND : PICK_FROM(b, SINGLE_ROUND, DOUBLE_ROUND);
    struct value *v = build_rescale(b, sums, dtype, how);
    if (pick_size(b, 0, 1, 1))
        v = build_clamp(b, v, (double)PICK_FROM(b, how.output_zp, -100), 127);
    return v;
}

static struct value *build_byte_residual(struct builder *b, struct value *v)
{
    struct value *terms[] = {v, build_input(b, TOSA_INT8, shape_of(v))};
    for (int i = 0; i < 2; i++)
        terms[i] = build_rescale(b, terms[i], TOSA_INT32,
                                 (struct rescaling){i ? 3e5 : 1 << 19, pick_zero(b, TOSA_INT8)});
    int64_t first = pick(b, 0, 1);
    v = build_binary(b, PICK_FROM(b, OP_ADD, OP_SUB), terms[first], terms[!first]);
    return build_rescale(b, v, TOSA_INT8,
                         (struct rescaling){1e-6, .output_zp = 3, .rounding = DOUBLE_ROUND});
}

static struct value *build_epilogue(struct builder *b, struct value *v)
{
    if (dtype_is_float(v->dtype)) {
        if (pick_size(b, 0, 1, 0))
            v = build_binary(b, OP_ADD, build_input(b, v->dtype, shape_of(v)), v);
        return pick(b, 0, 1) ? build_clamp(b, v, 0, 6) : v;
    }
    if (pick_size(b, 0, 5, 1) == 0)
        return v;
    v = build_requantize(b, v);
    if (v->dtype == TOSA_INT8 && pick_size(b, 0, 3, 1) == 0)
        v = build_byte_residual(b, v);
    return v->dtype == TOSA_INT8 && pick_size(b, 0, 3, 1) == 0 ? build_table(b, v) : v;
}

/* Any window but those that Winograd's method takes. */
static struct value *build_direct(struct builder *b, enum op op, tosa_dtype dtype)
{
    struct conv conv = pick_conv(b, op, dtype);
    if (op != OP_DEPTHWISE_CONV2D && conv.kernel[0] == 3 && conv.kernel[1] == 3 &&
        conv.channels >= 16)
        conv.stride[0] = 2;
    return build_epilogue(b, build_conv(b, conv));
}

/* Long sums and many rows: several bands, and int16 sums past 32 bits. */
static struct value *build_pointwise(struct builder *b, tosa_dtype dtype)
{
    struct conv conv = pick_conv(b, OP_CONV2D, dtype);
    bool deep = pick(b, 0, 1);
    for (int axis = 0; axis < 2; axis++) {
        conv.kernel[axis] = conv.stride[axis] = 1;
        conv.pad[2 * axis] = conv.pad[2 * axis + 1] = 0;
        conv.out[axis] = pick_size(b, 1, deep ? 3 : 30, 14);
    }
    conv.channels = pick_size(b, 1, deep ? 1500 : 20, 384);
    return build_epilogue(b, build_conv(b, conv));
}

static struct value *build_3x3(struct builder *b, tosa_dtype dtype)
{
    struct conv conv = pick_conv(b, OP_CONV2D, dtype);
    for (int axis = 0; axis < 2; axis++) {
        conv.kernel[axis] = 3;
        conv.stride[axis] = conv.dilation[axis] = 1;
        conv.out[axis] = pick_size(b, 7, axis ? 11 : 22, 28);
    }
    conv.channels = pick_size(b, 16, PICK_FROM(b, 21, 40), 64);
    conv.out_channels = pick_size(b, 8, PICK_FROM(b, 24, 24, 70), 64);
    return build_epilogue(b, build_conv(b, conv));
}

static struct value *build_product(struct builder *b, tosa_dtype dtype)
{
    int64_t batch = pick_size(b, 1, 3, 12), rows = pick_size(b, 1, 20, 128);
    int64_t depth = pick_size(b, 1, PICK_FROM(b, 40, 300), 32), columns = pick_size(b, 1, 80, 128);
    enum op op =
        b->typical || dtype == TOSA_INT16 ? OP_MATMUL : PICK_FROM(b, OP_MATMUL, OP_MATMUL_T);
    struct shape right = op == OP_MATMUL ? SHAPE(batch, depth, columns)
                                         : SHAPE(PICK_FROM(b, 1, batch), columns, depth);
    struct value *weights = pick_size(b, 0, 2, 1) ? build_input(b, dtype, right)
                                                  : build_constant(b, dtype, right, -1, 1);
    return build_epilogue(b, BUILD(b, op, sum_type(dtype), SHAPE(batch, rows, columns),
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
    struct conv conv = pick_conv(b, OP_DEPTHWISE_CONV2D, dtype);
    conv.kernel[0] = conv.kernel[1] = 3;
    conv.channels = conv.out_channels = PICK_FROM(b, conv.channels, 16, 48);
    return build_epilogue(b, build_conv(b, conv));
}

static struct value *rolling_i8(struct builder *b)
{
    return build_rolling(b, TOSA_INT8);
}

static struct value *rolling_f32(struct builder *b)
{
    return build_rolling(b, TOSA_FP32);
}

static struct value *narrow_floats(struct builder *b)
{
    return build_conv(b, pick_conv(b, OP_DEPTHWISE_CONV2D, PICK_FROM(b, TOSA_FP16, TOSA_BF16)));
}

#define SUMMED                                                                                     \
    {                                                                                              \
        1e-5, 1e-4                                                                                 \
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
    {"depthwise_3x3_i8", "depthwise_i8", rolling_i8},
    {"depthwise_3x3_f32", "depthwise_f32", rolling_f32, SUMMED},
    {"transposed_or_3d_i8", "conv_i8", rare_i8},
    {"transposed_or_3d_i16", "conv_i16", rare_i16},
    {"transposed_or_3d_f32", "conv_f32", rare_f32, SUMMED},
    {"matmul_i8", "conv_i8", product_i8},
    {"matmul_i16", "conv_i16", product_i16, .may_fail = true},
    {"matmul_f32", "conv_f32", product_f32, SUMMED},
    {"narrow_floats", "depthwise_f32", narrow_floats, {1e-2, 1e-2}},
    {0},
};
