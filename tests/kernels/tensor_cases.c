/* Reductions, pools, RESIZE and the operators that move elements. */
#include <math.h>
#include <string.h>

#include "kernels/cases.h"

static tosa_dtype any_dtype(struct builder *b)
{
    return b->typical ? TOSA_INT8
                      : PICK_FROM(b, TOSA_INT8, TOSA_INT8, TOSA_INT16, TOSA_INT32, TOSA_FP16,
                                  TOSA_BF16, TOSA_FP32);
}

static struct shape any_shape(struct builder *b)
{
    struct shape shape = {.rank = (int)pick(b, 1, 5)};
    int64_t first = pick(b, 0, shape.rank - 1), second = pick(b, 0, shape.rank - 1);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = pick(b, 1, axis == first ? 90 : axis == second ? 40 : 3);
    return b->typical ? SHAPE(1, 56, 56, 48) : shape;
}

static int64_t any_channels(struct builder *b, int64_t typical)
{
    return pick_size(b, 1, PICK_FROM(b, 4, 40, 300), typical);
}

/* Few different values, so that there are ties, and now and then a NaN or an infinity. */
static struct value *tied(struct builder *b, tosa_dtype dtype, struct shape shape)
{
    if (!dtype_is_float(dtype))
        return pick(b, 0, 1) ? build_input(b, dtype, shape)
                             : build_input_in(b, dtype, shape, -3, 3);
    struct value *x = build_input(b, dtype, shape);
    for (size_t i = 0; i < value_count(x); i++) {
        int64_t kind = pick(b, 0, 40);
        store_float(dtype, (void *)b->inputs[b->block->n_inputs - 1], i,
                    kind < 2   ? (kind ? NAN : -INFINITY)
                    : kind < 5 ? -0.0
                               : (double)pick(b, -9, 1));
    }
    return x;
}

static struct value *extremes_along(struct builder *b, struct shape shape, int axis)
{
    struct value *x = tied(b, any_dtype(b), shape);
    tosa_dtype index = x->dtype == TOSA_INT32 || pick(b, 0, 1) ? TOSA_INT64 : TOSA_INT32;
    for (int i = 0; !b->typical && i < 3; i++) {
        struct value *out =
            build_reduce(b, (enum op[]){OP_REDUCE_MAX, OP_REDUCE_MIN, OP_ARGMIN}[i], x, axis);
        out->producer->attr.ignore_nan = pick(b, 0, 1);
        out->dtype = i == 2 ? index : out->dtype;
        build_output(b, out);
    }
    if (!b->typical)
        build_output(b, build_reduce(b, PICK_FROM(b, OP_REDUCE_ALL, OP_REDUCE_ANY),
                                     build_input(b, TOSA_BOOL, shape), axis));
    x = build_reduce(b, OP_ARGMAX, x, axis);
    x->producer->attr.ignore_nan = pick(b, 0, 1);
    x->dtype = index;
    return x;
}

static struct value *row_extremes(struct builder *b)
{
    return extremes_along(b, SHAPE(pick_size(b, 1, 70, 10000), 1 + any_channels(b, 20)), 1);
}

static struct value *column_extremes(struct builder *b)
{
    return extremes_along(
        b, SHAPE(pick_size(b, 1, 3, 1), pick_size(b, 1, 20, 2304), 1 + any_channels(b, 16)), 1);
}

/* Some overflow, and some do so only on their way. */
static struct value *sums_along(struct builder *b, struct shape shape)
{
    double most = b->typical ? 1000 : (double)PICK_FROM(b, 1000, 1 << 26, 1 << 28, 1 << 29);
    tosa_dtype real = PICK_FROM(b, TOSA_FP32, TOSA_FP16, TOSA_BF16);
    if (!b->typical) {
        struct value *whole = build_cast(b, build_input_in(b, TOSA_INT8, shape, -2, 2), real);
        build_output(b, build_reduce(b, OP_REDUCE_SUM, whole, 1));
        whole = build_input_in(b, TOSA_INT8, shape, -1, 1);
        build_output(b, build_reduce(b, OP_REDUCE_PRODUCT, build_cast(b, whole, real), 1));
        build_output(b, build_reduce(b, OP_REDUCE_SUM, build_cast(b, whole, TOSA_INT32), 1));
    }
    return build_reduce(b, OP_REDUCE_SUM, build_input_in(b, TOSA_INT32, shape, -most, most), 1);
}

static struct value *column_mean(struct builder *b)
{
    tosa_dtype dtype = b->typical ? TOSA_INT8 : PICK_FROM(b, TOSA_INT8, TOSA_INT16);
    struct value *x = build_input(
        b, dtype,
        SHAPE(1, pick_size(b, 2, 9, 7), pick_size(b, 2, 9, 7), 1 + any_channels(b, 1279)));
    x = build_rescale(b, x, TOSA_INT32,
                      (struct rescaling){pick_size(b, 1, 2, 1),
                                         .input_zp = dtype == TOSA_INT8 ? pick(b, -128, 127) : 0});
    x = build_reduce(b, OP_REDUCE_SUM, build_reduce(b, OP_REDUCE_SUM, x, 1), 2);
    return build_rescale(b, x, dtype, (struct rescaling){.scale = 0.01});
}

static struct value *row_sums(struct builder *b)
{
    return sums_along(b, SHAPE(pick_size(b, 1, 70, 1000), 1 + any_channels(b, 99), 1));
}

static struct value *column_sums(struct builder *b)
{
    return sums_along(
        b, SHAPE(pick_size(b, 1, 3, 7), pick_size(b, 2, 20, 7), 1 + any_channels(b, 1279)));
}

/* Longer than a tile, and than the pieces that a row is summed in. */
static struct value *long_rows(struct builder *b)
{
    struct shape shape = SHAPE(pick_size(b, 1, 2, 1), pick_size(b, 2000, 5000, 50000));
    if (pick_size(b, 0, 1, 1))
        return extremes_along(b, shape, 1);
    return sums_along(b, shape);
}

static struct value *long_columns(struct builder *b)
{
    return sums_along(b, SHAPE(1, pick_size(b, 60, 300, 50000), pick_size(b, 2, 70, 3)));
}

static struct value *pool(struct builder *b, enum op op, tosa_dtype dtype, int64_t kernel,
                          int64_t results)
{
    struct attributes attr = {.acc_type = dtype_is_float(dtype) ? TOSA_FP32 : TOSA_INT32};
    struct shape in = SHAPE(pick_size(b, 1, 2, 1), 0, 0, any_channels(b, 64)), out = in;
    for (int axis = 0; axis < 2; axis++) {
        attr.kernel[axis] = (int32_t)pick_size(b, 1, in.dims[3] < 20 ? 12 : 5, kernel);
        attr.stride[axis] = (int32_t)pick_size(b, 1, 3, 2);
        out.dims[axis + 1] = pick_size(b, 1, axis ? 11 : 3, results);
        in.dims[axis + 1] = (out.dims[axis + 1] - 1) * attr.stride[axis] + attr.kernel[axis];
        for (int side = 2 * axis; side < 2 * axis + 2; side++) {
            attr.pad[side] =
                (int32_t)pick_size(b, 0, min_int(attr.kernel[axis], in.dims[axis + 1]) - 1, 0);
            in.dims[axis + 1] -= attr.pad[side];
        }
    }
    struct value *operands[3] = {op == OP_MAX_POOL2D ? tied(b, dtype, in)
                                                     : build_input(b, dtype, in)};
    for (int i = 1; i < 3; i++)
        operands[i] =
            build_scalar(b, dtype, 1, dtype == TOSA_INT8 ? (double)pick(b, -128, 127) : 0);
    struct value *result = build_node(b, op, dtype, out, op == OP_MAX_POOL2D ? 1 : 3, operands);
    attr.ignore_nan = pick(b, 0, 1);
    result->producer->attr = attr;
    return result;
}

static struct value *max_pool(struct builder *b)
{
    tosa_dtype dtype = any_dtype(b);
    return pool(b, OP_MAX_POOL2D, dtype == TOSA_INT32 ? TOSA_FP32 : dtype, 3, 56);
}

static struct value *average_pool(struct builder *b)
{
    return pool(b, OP_AVG_POOL2D,
                b->typical ? TOSA_INT8 : PICK_FROM(b, TOSA_INT8, TOSA_INT16, TOSA_FP32), 11, 1);
}

/* Each axis is enlarged at least `least` times, or may shrink if that is 0. */
static struct value *resize(struct builder *b, struct value *x, tosa_dtype to, bool bilinear,
                            int64_t least)
{
    struct shape scale = {.rank = 4}, offset = {.rank = 2}, border = {.rank = 2}, out = shape_of(x);
    for (int axis = 0; axis < 2; axis++) {
        int64_t d = pick_size(b, 1, 3, 2), n = d * least + pick_size(b, !least, 9, 0);
        if (pick(b, 0, 1))
            n = INT64_C(1) << (int)ceil(log2((double)n));
        offset.dims[axis] = pick_size(b, -n, least ? -n / 2 - n % 2 : 0, 0);
        int64_t span = (x->shape[axis + 1] - 1) * n - offset.dims[axis] + pick_size(b, 0, n - 1, 0);
        out.dims[axis + 1] = span / d + 1;
        border.dims[axis] = span / d * d + offset.dims[axis] - (x->shape[axis + 1] - 1) * n;
        scale.dims[2 * axis] = n;
        scale.dims[2 * axis + 1] = d;
    }
    struct value *result = BUILD(b, OP_RESIZE, to, out, x, build_shape(b, scale),
                                 build_shape(b, offset), build_shape(b, border));
    result->producer->attr.bilinear = bilinear;
    return result;
}

static struct value *image(struct builder *b, tosa_dtype dtype, int64_t channels)
{
    bool few = pick(b, 0, 1);
    return build_input(b, dtype,
                       SHAPE(pick_size(b, 1, 2, 1), pick_size(b, 1, 4, 33),
                             pick_size(b, 1, few ? 20 : 5, 33),
                             pick_size(b, 1, few ? 5 : 35, channels)));
}

static struct value *divide_weights(struct builder *b, struct value *x, tosa_dtype to)
{
    const int64_t *scale = x->producer->in[1]->data;
    struct rescaling how = {ldexp(1, (int)pick_size(b, -1, 1, 0)) / (double)(scale[0] * scale[2]),
                            .output_zp =
                                to == TOSA_INT8 && !b->typical ? PICK_FROM(b, 0, 0, -9) : 0,
                            .scale16 = x->dtype == TOSA_INT48};
    return build_rescale(b, x, to, how);
}

static struct value *resize_nearest(struct builder *b)
{
    tosa_dtype dtype = any_dtype(b);
    dtype = dtype == TOSA_INT32 ? TOSA_INT8 : dtype;
    return resize(b, image(b, dtype, 24), dtype, false, b->typical ? 2 : 0);
}

static struct value *resize_bilinear(struct builder *b)
{
    tosa_dtype dtype =
        b->typical ? TOSA_INT8 : PICK_FROM(b, TOSA_INT8, TOSA_INT8, TOSA_INT16, TOSA_FP32);
    tosa_dtype to = dtype == TOSA_INT8 ? TOSA_INT32 : dtype == TOSA_INT16 ? TOSA_INT48 : dtype;
    struct value *x = resize(b, image(b, dtype, 24), to, true, b->typical ? 2 : 0);
    return dtype == TOSA_FP32 || !pick_size(b, 0, 3, 1) ? x : divide_weights(b, x, dtype);
}

/* With the corners aligned, the weights of INT16 pixels take their sums past 32 bits. */
static struct value *resize_wide(struct builder *b)
{
    struct value *x = image(b, TOSA_INT16, 24);
    struct shape out = shape_of(x);
    int64_t times = pick_size(b, 1, 3, 2), step = pick(b, 260, 680);
    for (int axis = 1; axis < 3; axis++)
        out.dims[axis] = (out.dims[axis] - 1) * times + 1;
    x = BUILD(b, OP_RESIZE, TOSA_INT48, out, x,
              build_shape(b, SHAPE(times * step, step, times * step, step)),
              build_shape(b, SHAPE(0, 0)), build_shape(b, SHAPE(0, 0)));
    x->producer->attr.bilinear = true;
    return x;
}

static struct value *resize_argmax(struct builder *b)
{
    struct value *x = image(b, TOSA_INT8, 21);
    int64_t coarse = pick_size(b, 0, 7, 0); /* fewer levels give more ties */
    for (size_t i = 0; i < value_count(x); i++)
        ((int8_t *)b->inputs[0])[i] >>= coarse;
    x = divide_weights(b, resize(b, x, TOSA_INT32, true, pick_size(b, 7, 12, 16)), TOSA_INT8);
    x = build_reduce(b, OP_ARGMAX, x, 3);
    x->dtype = pick_size(b, 0, 1, 1) ? TOSA_INT64 : TOSA_INT32;
    return x;
}

static struct value *transpose(struct builder *b)
{
    struct value *x = build_input(b, any_dtype(b), b->typical ? SHAPE(128, 384) : any_shape(b));
    int32_t perms[TOSA_MAX_RANK] = {0};
    for (int axis = 1; axis < x->rank; axis++) {
        int64_t other = pick_size(b, 0, axis, 0);
        perms[axis] = perms[other];
        perms[other] = axis;
    }
    return build_transpose(b, x, perms);
}

static struct value *transpose_planes(struct builder *b)
{
    int64_t planes = pick_size(b, 2, PICK_FROM(b, 4, 17), 3), pixels = pick_size(b, 2, 300, 50176);
    struct shape shape = pick_size(b, 0, 1, 1) ? SHAPE(planes, pixels) : SHAPE(pixels, planes);
    return build_transpose(b, build_input(b, any_dtype(b), shape), (int32_t[]){1, 0});
}

/* From channels last to channels first, as PyTorch's models end. */
static struct value *pixel_shuffle(struct builder *b)
{
    int64_t side = pick_size(b, 2, 4, 2);
    struct shape shape = SHAPE(pick_size(b, 1, 2, 1), pick_size(b, 1, 3, 136),
                               pick_size(b, 1, 60, 240), pick_size(b, 1, 9, 3), side, side);
    return build_transpose(b, build_input(b, any_dtype(b), shape), (int32_t[]){0, 3, 1, 4, 2, 5});
}

static struct value *concat(struct builder *b)
{
    struct shape shape = any_shape(b), out = shape;
    tosa_dtype dtype = any_dtype(b);
    int axis = (int)pick_size(b, 0, shape.rank - 1, 3);
    struct value *in[4];
    size_t count = (size_t)pick(b, 2, 4);
    out.dims[axis] = 0;
    for (size_t i = 0; i < count; i++) {
        out.dims[axis] += shape.dims[axis] = pick(b, 1, 24);
        in[i] = build_input(b, dtype, shape);
    }
    struct value *result = build_node(b, OP_CONCAT, dtype, out, count, in);
    result->producer->attr.axis = axis;
    return result;
}

static struct value *pad(struct builder *b)
{
    struct shape shape =
        SHAPE(pick_size(b, 1, 9, 112), pick_size(b, 1, 9, 112), any_channels(b, 3));
    struct shape padding = {.rank = 6}, out = shape;
    for (int i = 0; i < padding.rank; i++)
        out.dims[i / 2] += padding.dims[i] = pick_size(b, 0, PICK_FROM(b, 0, 2, 9), i < 4);
    struct value *x = build_input(b, any_dtype(b), shape);
    return BUILD(b, OP_PAD, x->dtype, out, x, build_shape(b, padding),
                 build_scalar(b, x->dtype, 1, -77));
}

static struct value *slice_tile_reverse(struct builder *b)
{
    struct shape shape = any_shape(b), start = shape, size = shape, multiples = shape,
                 tiled = shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        start.dims[axis] = pick(b, 0, 1) ? 0 : pick(b, 0, shape.dims[axis] - 1);
        size.dims[axis] = pick(b, 0, 1) ? shape.dims[axis] - start.dims[axis] : 1;
        multiples.dims[axis] = pick(b, 1, 3);
        tiled.dims[axis] = size.dims[axis] * multiples.dims[axis];
    }
    struct value *x = build_input(b, pick(b, 0, 7) ? any_dtype(b) : TOSA_INT64, shape);
    x = build_unary(b, OP_REVERSE, x);
    x->producer->attr.axis = (int32_t)pick(b, 0, shape.rank - 1);
    x = BUILD(b, OP_SLICE, x->dtype, size, x, build_shape(b, start), build_shape(b, size));
    return BUILD(b, OP_TILE, x->dtype, tiled, x, build_shape(b, multiples));
}

/* A layout operator of any kind that has such a result. `depth` of them may nest. */
static struct value *any_part(struct builder *b, tosa_dtype dtype, struct shape out, int depth)
{
    struct shape in = out, numbers = SHAPE(0, 0, 0, 0), ones = SHAPE(1, 1, 1, 1);
    int axis = (int)pick(b, 0, 3);
    int64_t size = out.dims[axis], cut = pick(b, 0, size - 1);
    struct value *x;
    switch (depth ? pick(b, depth == 3 ? 4 : 0, 5) : 6) {
    case 0:
        in.dims[axis] += 2;
        numbers.dims[axis] = pick(b, 0, 2);
        return BUILD(b, OP_SLICE, dtype, out, any_part(b, dtype, in, depth - 1),
                     build_shape(b, numbers), build_shape(b, out));
    case 1:
        in.dims[axis] /= ones.dims[axis] = size % 2 ? size : 2;
        return BUILD(b, OP_TILE, dtype, out, build_input(b, dtype, in), build_shape(b, ones));
    case 2:
        in.dims[1] = out.dims[2];
        in.dims[2] = out.dims[1];
        return build_transpose(b, build_input(b, dtype, in), (int32_t[]){0, 2, 1, 3});
    case 3:
        for (int i = 0; i < 2; i++) {
            int64_t times = out.dims[i + 1] % 2 ? 1 : 2;
            in.dims[i + 1] /= times;
            ones.dims[2 * i] = 2 * times;
            ones.dims[2 * i + 1] = 2;
            numbers.dims[i] = times - 1;
        }
        return BUILD(b, OP_RESIZE, dtype, out, build_input(b, dtype, in), build_shape(b, ones),
                     build_shape(b, SHAPE(-numbers.dims[0], -numbers.dims[1])),
                     build_shape(b, SHAPE(numbers.dims[0], numbers.dims[1])));
    case 4:
        numbers = (struct shape){.rank = 6};
        axis = (int)pick(b, 0, 2);
        in.dims[axis] -= numbers.dims[2 * axis + pick(b, 0, 1)] = pick(b, 0, out.dims[axis] - 1);
        int64_t *padding = pool_alloc(&b->graph->pool, 8, sizeof *padding);
        memcpy(padding, numbers.dims, sizeof numbers.dims);
        x = graph_add_value(b->graph, b->block, "", TOSA_SHAPE, 1, &(int64_t){8});
        x->data = padding;
        return BUILD(b, OP_PAD, dtype, out, any_part(b, dtype, in, depth - 1), x,
                     build_scalar(b, dtype, 1, -77));
    case 5:
        numbers = out;
        in.dims[axis] -= numbers.dims[axis] = cut;
        x = any_part(b, dtype, in, depth - 1);
        if (!cut)
            return x;
        x = BUILD(b, OP_CONCAT, dtype, out, x, any_part(b, dtype, numbers, depth - 1));
        x->producer->attr.axis = axis;
        return x;
    default:
        return build_input(b, dtype, out);
    }
}

static struct value *nested_parts(struct builder *b)
{
    tosa_dtype dtype = PICK_FROM(b, TOSA_INT8, TOSA_FP16, TOSA_FP32);
    struct shape shape = SHAPE(pick(b, 1, 2), 2 * pick(b, 1, 4), 2 * pick(b, 1, 20),
                               pick(b, 1, PICK_FROM(b, 5, 50)));
    for (int i = 0; i < 3; i++)
        build_output(b, any_part(b, dtype, shape, 3));
    return any_part(b, dtype, shape, 3);
}

/* As a depth multiplier does. */
static struct value *tile_elements(struct builder *b)
{
    int64_t count = pick_size(b, 1, 200, 50000), copies = pick_size(b, 2, PICK_FROM(b, 4, 80), 2);
    struct value *x = build_input(b, any_dtype(b), SHAPE(count, 1));
    return BUILD(b, OP_TILE, x->dtype, SHAPE(count, copies), x, build_shape(b, SHAPE(1, copies)));
}

static struct value *gather(struct builder *b)
{
    int64_t batch = pick_size(b, 1, 3, 1), rows = pick_size(b, 1, 30, 1000),
            count = pick_size(b, 1, 40, 128);
    struct value *values = build_input(b, any_dtype(b), SHAPE(batch, rows, any_channels(b, 384)));
    struct value *indices =
        build_input_in(b, TOSA_INT32, SHAPE(batch, count), -!pick_size(b, 0, 7, 1),
                       (double)(rows - !!pick_size(b, 0, 7, 1)));
    return BUILD(b, OP_GATHER, values->dtype, SHAPE(batch, count, values->shape[2]), values,
                 indices);
}

static struct value *indices_below(struct builder *b, struct shape shape, int64_t limit)
{
    return build_input_in(b, pick_size(b, 0, 3, 1) ? TOSA_INT32 : TOSA_INT64, shape,
                          -!pick_size(b, 0, 7, 1), (double)(limit - !!pick_size(b, 0, 7, 1)));
}

static struct value *row_gather(struct builder *b)
{
    int64_t batch = pick_size(b, 1, 3, 1), span = pick(b, 1, 3), count = pick_size(b, 1, 40, 128);
    int64_t starts = pick_size(b, 1, 30, 1000), channels = any_channels(b, 384);
    struct value *values = build_input(b, any_dtype(b), SHAPE(batch, starts + span - 1, channels));
    return BUILD(b, OP_ROW_GATHER, values->dtype, SHAPE(batch, count * span, channels), values,
                 indices_below(b, SHAPE(batch, count), starts),
                 build_scalar(b, TOSA_INT32, 1, (double)span));
}

static struct value *scatter(struct builder *b)
{
    int64_t batch = pick_size(b, 1, 3, 3), rows = pick_size(b, 1, 90, 2048);
    int64_t count = pick_size(b, 1, PICK_FROM(b, 1, 40), 1), channels = any_channels(b, 64);
    struct value *values = build_input(b, any_dtype(b), SHAPE(batch, rows, channels));
    return BUILD(b, OP_SCATTER, values->dtype, shape_of(values), values,
                 indices_below(b, SHAPE(batch, count), rows),
                 build_input(b, values->dtype, SHAPE(batch, count, channels)));
}

/* There and back, with blocks of all magnitudes. */
static struct value *scaled_casts(struct builder *b)
{
    int64_t blocks = pick_size(b, 1, 40, 3000);
    struct value *x = build_input(b, PICK_FROM(b, TOSA_FP32, TOSA_BF16), SHAPE(blocks, MX_BLOCK));
    for (size_t i = 0, exponent = 0; !b->typical && i < value_count(x); i++) {
        exponent = i % MX_BLOCK ? exponent : (size_t)pick(b, 0, 280);
        double number = ldexp((double)pick(b, -64, 64), (int)(exponent - 156 - pick(b, 0, 9)));
        store_float(x->dtype, (void *)b->inputs[0], i, pick(b, 0, 400) ? number : NAN);
    }
    tosa_dtype narrow = PICK_FROM(b, TOSA_FP8E4M3, TOSA_FP8E5M2, TOSA_FP6E2M3, TOSA_FP6E3M2,
                                  TOSA_FP4E2M1, TOSA_MXINT8);
    struct value *parts[] = {
        graph_add_value(b->graph, b->block, "data", narrow, -1, NULL),
        graph_add_value(b->graph, b->block, "scales", TOSA_FP8UE8M0, -1, NULL)};
    graph_add_node(b->graph, b->block, OP_CAST_TO_BLOCK_SCALED, 1, &x, 2, parts)->attr.block_size =
        MX_BLOCK;
    build_output(b, parts[0]);
    build_output(b, parts[1]);
    x = build_node(b, OP_CAST_FROM_BLOCK_SCALED, PICK_FROM(b, TOSA_FP32, TOSA_BF16), shape_of(x), 2,
                   parts);
    x->producer->attr.block_size = MX_BLOCK;
    return x;
}

const struct kernel_case tensor_cases[] = {
    {"row_extremes", "pipeline", .build = row_extremes},
    {"column_extremes", "reduce", .build = column_extremes},
    {"row_sums", "pipeline", row_sums, .may_fail = true},
    {"column_sums", "reduce", column_sums, .may_fail = true},
    {"long_rows", "pipeline", long_rows, .may_fail = true},
    {"long_columns", "reduce", long_columns, .may_fail = true},
    {"column_mean", "reduce", .build = column_mean},
    {"max_pool", "pool", .build = max_pool},
    {"average_pool", "pool", average_pool, .tolerance.absolute = 1e-6},
    {"resize_nearest", "resize_nearest", .build = resize_nearest},
    {"resize_bilinear", "resize_bilinear", resize_bilinear, .tolerance.absolute = 1e-6},
    {"resize_wide", "resize_bilinear", .build = resize_wide},
    {"resize_argmax", "resize_argmax", .build = resize_argmax},
    {"transpose", "move", transpose, .may_miss = true},
    {"transpose_planes", "move", .build = transpose_planes},
    {"pixel_shuffle", "move", .build = pixel_shuffle},
    {"nested_parts", "move", nested_parts, .may_miss = true},
    {"concat", "move", .build = concat},
    {"pad", "move", pad, .may_miss = true},
    {"slice_tile_reverse", "move", .build = slice_tile_reverse},
    {"tile_elements", "move", .build = tile_elements},
    {"gather", "gather", gather, .may_fail = true},
    {"row_gather", "gather", row_gather, .may_fail = true},
    {"scatter", "scatter", scatter, .may_fail = true},
    {"scaled_casts", "cast_mx", .build = scaled_casts},
    {0},
};
