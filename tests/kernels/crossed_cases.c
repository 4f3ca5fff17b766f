/* Layers that are large enough for a crossed product, on a CPU that has it. */
#include <math.h>

#include "kernels/cases.h"
#include "support/layers.h"

static struct conv_shape pick_deep_conv(struct builder *b, tosa_dtype dtype)
{
    bool pointwise = pick_size(b, 0, 2, 1), many = dtype != TOSA_FP32 || pick(b, 0, 1);
    struct shape out =
        SHAPE(pick_size(b, 1, 2, 1), pick_size(b, many ? 6 : 1, many ? 7 : 3, 14),
              pick_size(b, many ? 6 : 1, many ? 9 : 3, 14), pick_size(b, 81, 150, 384));
    struct conv_shape conv =
        plain_conv(OP_CONV2D, dtype, out, pointwise ? pick_size(b, 64, 140, 384) : pick(b, 9, 15),
                   pointwise ? 1 : 3);
    conv.stride[1] = pick_size(b, 1, 2, 1);
    conv.dilation[1] = pick_size(b, 1, 2, 1);
    return conv;
}

static struct value *crossed_f32(struct builder *b)
{
    return build_epilogue(b, build_conv(b, pick_deep_conv(b, TOSA_FP32)));
}

static struct value *crossed_f16(struct builder *b)
{
    b->whole = true;
    return build_epilogue(b, build_conv(b, pick_deep_conv(b, TOSA_FP16)));
}

static void scale_row(float *row, int64_t length, double factor)
{
    for (int64_t i = 0; i < length; i++)
        row[i] = (float)(row[i] * factor);
}

/* Each row and each column has a size of its own, which the graph then takes out again. So each
 * result must be accurate by its own terms. Some are zero, sparse, or beyond balancing. */
static struct value *uneven_sizes(struct builder *b)
{
    int64_t rows = pick(b, 1, 40), columns = pick(b, 81, 150), depth = pick(b, 64, 140);
    struct shape out = SHAPE(1, rows, 1, columns);
    struct conv_shape conv = plain_conv(OP_CONV2D, TOSA_FP32, out, depth, 1);
    conv.input = build_input(b, TOSA_FP32, SHAPE(1, rows, 1, depth));
    struct value *sums = build_conv(b, conv), *bias = sums->producer->in[2];
    struct value *undone[] = {build_constant(b, TOSA_FP32, SHAPE(1, rows, 1, 1), 1, 1),
                              build_constant(b, TOSA_FP32, SHAPE(1, 1, 1, columns), 1, 1)};
    float *factors[] = {(float *)b->inputs[0], (float *)sums->producer->in[1]->data};
    scale_row((float *)bias->data, (int64_t)value_count(bias), 0);
    for (int side = 0; side < 2; side++)
        for (int64_t i = 0; i < (side ? columns : rows); i++) {
            float *row = factors[side] + i * depth;
            int64_t kind = pick(b, 0, side ? 150 : 12), most = side ? 20 : kind == 3 ? 90 : 30;
            double size = exp2((double)pick(b, -most, most));
            scale_row(row, depth, size);
            ((float *)undone[side]->data)[i] = (float)(1 / size);
            if (kind < 2)
                scale_row(row + kind, depth - kind, 0);
            if (kind == 2)
                row[pick(b, 0, depth - 1)] = pick(b, 0, 1) ? INFINITY : NAN;
        }
    return build_mul(b, build_mul(b, sums, undone[0], 0), undone[1], 0);
}

/* Winograd's transforms are at their largest where all bytes are extreme. */
static struct value *crossed_3x3_i8(struct builder *b)
{
    struct shape in =
        SHAPE(1, pick_size(b, 7, 12, 28), pick_size(b, 7, 12, 28), pick_size(b, 96, 101, 128));
    struct shape out = in;
    out.dims[3] = pick_size(b, 33, 50, 128);
    struct conv_shape conv = plain_conv(OP_CONV2D, TOSA_INT8, out, in.dims[3], 3);
    conv.input = build_input(b, TOSA_INT8, in);
    struct value *sums = build_conv(b, conv), *weights = sums->producer->in[1];
    bool extreme = pick_size(b, 0, 1, 0);
    for (size_t i = 0; extreme && i < value_count(conv.input); i++) {
        size_t pixel = i / (size_t)in.dims[3], y = pixel / (size_t)in.dims[2],
               x = pixel % (size_t)in.dims[2];
        ((int8_t *)b->inputs[0])[i] = (y / 2 + x / 2) % 2 ? INT8_MIN : INT8_MAX;
    }
    for (size_t i = 0; extreme && i < value_count(weights) / 2; i++)
        ((int8_t *)weights->data)[i] = INT8_MIN;
    return build_epilogue(b, sums);
}

const struct kernel_case crossed_cases[] = {
    {"crossed_f32", "conv_f32", crossed_f32, {1e-5, 1e-4}},
    {"crossed_f16", "conv_f16", crossed_f16},
    {"crossed_uneven_sizes", "conv_f32", uneven_sizes, {1e-5, 2e-5}},
    {"crossed_3x3_i8", "conv_i8", crossed_3x3_i8},
    {0},
};
