#include "support/layers.h"

#include <math.h>

tosa_dtype sum_type(tosa_dtype dtype)
{
    return dtype == TOSA_INT8 ? TOSA_INT32 : dtype == TOSA_INT16 ? TOSA_INT48 : dtype;
}

int64_t pick_zero(struct builder *b, tosa_dtype dtype)
{
    return dtype == TOSA_INT8 ? PICK_FROM(b, 0, -128, 127, pick(b, -128, 127)) : 0;
}

struct conv_shape plain_conv(enum op op, tosa_dtype dtype, struct shape out, int64_t channels,
                             int64_t side)
{
    bool floats = dtype_is_float(dtype);
    return (struct conv_shape){op,
                               dtype,
                               2,
                               out.dims[0],
                               channels,
                               out.dims[3],
                               {out.dims[1], out.dims[2]},
                               .kernel = {side, side},
                               .stride = {1, 1},
                               .dilation = {1, 1},
                               .pad = {side / 2, side / 2, side / 2, side / 2},
                               .weight_dtype = floats ? dtype : TOSA_INT8,
                               .largest_weight = floats ? 1 : 127};
}

struct conv_shape pick_conv(struct builder *b, enum op op, tosa_dtype dtype)
{
    bool small = op == OP_CONV3D || op == OP_TRANSPOSE_CONV2D, dense = pick(b, 0, 1);
    struct conv_shape conv = plain_conv(op, dtype, SHAPE(pick_size(b, 1, 2, 1), 1, 1, 1), 1, 1);
    conv.axes = op == OP_CONV3D ? 3 : 2;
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
static int64_t input_length(struct conv_shape *conv, int axis)
{
    int64_t *pad = &conv->pad[2 * axis], kernel = conv->kernel[axis];
    int64_t span =
        (conv->out[axis] - 1) * conv->stride[axis] + (kernel - 1) * conv->dilation[axis] + 1;
    if (pad[0] + pad[1] >= span)
        pad[0] = pad[1] = 0;
    return span - pad[0] - pad[1];
}

/* Sometimes behind a SLICE or a PAD, which the layer may absorb. */
static struct value *build_image(struct builder *b, const struct conv_shape *conv,
                                 struct shape shape)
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

struct value *build_conv(struct builder *b, struct conv_shape conv)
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
            conv.stride[axis] = pick_size(b, 1, kernel + (pick(b, 0, 7) == 0), 2);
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
    tosa_dtype weight_type = conv.weight_dtype;
    double most = conv.largest_weight, bias = floats ? 1 : 30000;
    int64_t weight_zero =
        b->typical || pick(b, 0, 1) || conv.dtype != TOSA_INT8 ? 0 : pick_zero(b, weight_type);
    struct value *input = conv.input ? conv.input : build_image(b, &conv, in);
    struct value *weights = (conv.weights_are_input ? build_input_in : build_constant)(
        b, weight_type, w, -most - !floats, most);
    struct value *sums =
        BUILD(b, conv.op, sum_type(conv.dtype), out, input, weights,
              build_constant(b, sum_type(conv.dtype), SHAPE(pick(b, 0, 5) ? conv.out_channels : 1),
                             -bias, bias),
              build_scalar(b, conv.dtype, 1, (double)conv.zero),
              build_scalar(b, weight_type, 1, (double)weight_zero));
    sums->producer->attr = attr;
    return sums;
}

struct value *build_requantize(struct builder *b, struct value *sums)
{
    bool wide = sums->dtype == TOSA_INT48;
    tosa_dtype dtype = b->typical
                           ? (wide ? TOSA_INT16 : TOSA_INT8)
                           : PICK_FROM(b, TOSA_INT8, TOSA_INT8, TOSA_INT8, TOSA_INT16, TOSA_INT32);
    if (wide && !b->typical && pick(b, 0, 1))
        dtype = TOSA_INT16;
    struct rescaling how = {
        .scale = exp2((double)-PICK_FROM(b, 8, 9, 10, 11, 12, pick_size(b, 0, 15, 10))),
        .output_zp = pick_zero(b, dtype),
        .scale16 = wide || pick(b, 0, 5) == 0,
        .per_channel = pick(b, 0, 2),
    };
    how.rounding = how.scale16 ? SINGLE_ROUND : PICK_FROM(b, SINGLE_ROUND, DOUBLE_ROUND);
    struct value *v = build_rescale(b, sums, dtype, how);
    if (pick_size(b, 0, 1, 1) && dtype != TOSA_INT32)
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

/* Sums and products with constants, as a batch norm has. */
static struct value *build_affine(struct builder *b, struct value *v)
{
    for (int64_t steps = pick(b, 1, 4); steps--;) {
        struct shape shape = {v->rank, {1, 1, 1, 1, 1, 1}};
        int axis = pick(b, 0, 7) ? v->rank - 1 : (int)pick(b, 0, v->rank - 1);
        shape.dims[axis] = pick(b, 0, 3) ? v->shape[axis] : 1;
        struct value *operands[] = {v, build_constant(b, v->dtype, shape, -1, 1)};
        int64_t first = pick(b, 0, 1);
        v = build_binary(b, PICK_FROM(b, OP_ADD, OP_SUB, OP_MUL), operands[first],
                         operands[!first]);
    }
    return v;
}

static struct value *build_float_epilogue(struct builder *b, struct value *v)
{
    if (b->whole && v->dtype != TOSA_FP32 && pick(b, 0, 3) == 0)
        v = build_cast(b, v, TOSA_FP32);
    if (pick_size(b, 0, 1, 0))
        v = build_affine(b, v);
    if (pick_size(b, 0, 1, 0))
        v = build_binary(b, OP_ADD, build_input(b, v->dtype, shape_of(v)), v);
    if (b->whole && v->dtype == TOSA_FP32 && pick(b, 0, 1))
        v = build_cast(b, v, PICK_FROM(b, TOSA_FP16, TOSA_BF16));
    return pick(b, 0, 1) ? build_clamp(b, v, 0, 6) : v;
}

struct value *build_epilogue(struct builder *b, struct value *v)
{
    if (dtype_is_float(v->dtype))
        return build_float_epilogue(b, v);
    if (pick_size(b, 0, 5, 1) == 0)
        return v;
    v = build_requantize(b, v);
    if (v->dtype == TOSA_INT8 && pick_size(b, 0, 3, 1) == 0)
        v = build_byte_residual(b, v);
    return v->dtype == TOSA_INT8 && pick_size(b, 0, 3, 1) == 0 ? build_table(b, v) : v;
}
