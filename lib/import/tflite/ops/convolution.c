/* Convolutions and matrix products. */
#include "import/tflite/ops/window.h"

struct layer {
    const struct tensor *input, *filter;
    struct value *x, *weights, *bias; /* `bias` may be NULL */
    bool quantized;
    struct dynamic_range range; /* has a scale where the floats `x` are multiplied as bytes */
    bool narrow_bias; /* INT32 beside INT16 activations, for which LiteRT keeps whole multipliers */
};

static tosa_dtype sum_type(const struct value *x)
{
    return x->dtype == TOSA_INT8 ? TOSA_INT32 : x->dtype == TOSA_INT16 ? TOSA_INT48 : x->dtype;
}

static struct value *wide_bias(struct translator *t, const struct tensor *bias)
{
    int64_t count = (int64_t)shape_count(bias->rank, bias->shape);
    const struct value *stored = tfl_constant(t, bias->dtype, 1, &count, bias->data);
    int64_t *data = emit_alloc(t->b, count, sizeof *data);
    for (int64_t i = 0; data && i < count; i++)
        data[i] = clamp_int(load_int(bias->dtype, stored->data, i), dtype_min(TOSA_INT48),
                            dtype_max(TOSA_INT48));
    return tfl_constant(t, TOSA_INT48, 1, &count, data);
}

/* Weights that are stored as integers or narrow floats are widened for a float input. */
static struct layer read_layer(struct translator *t, size_t input, size_t bias)
{
    struct layer layer = {tfl_in(t, input), tfl_in(t, 1)};
    source_charge(&t->model.source, layer.filter->scales.count / 8); /* layers may share them */
    layer.quantized = is_quantized(layer.input) && is_quantized(tfl_out(t, 0));
    layer.x = layer.quantized ? tfl_operand(t, input) : tfl_real(t, input);
    layer.weights = layer.quantized ? tfl_operand(t, 1) : tfl_real_weights(t, 1);
    if (!tfl_has(t, bias) || tfl_in(t, bias)->is_empty)
        return layer;
    const struct tensor *tensor = tfl_in(t, bias);
    bool wide = layer.x->dtype == TOSA_INT16 && tensor->data && !dtype_is_float(tensor->dtype);
    layer.narrow_bias = wide && tensor->dtype == TOSA_INT32;
    layer.bias = wide ? wide_bias(t, tensor) : RESHAPE(t, tfl_real(t, bias), REST);
    return layer;
}

/* Dynamic-range weights, for a layer that has no kernel for their bytes. */
static void round_images(struct translator *t, struct layer *layer)
{
    if (tfl_is_dynamic(t, layer->x, 1))
        layer->x = tfl_rounded(t, layer->x, tfl_measure(t, layer->x, 1, true));
}

/* And for one that has, if they are plain symmetric ones. */
static bool multiply_bytes(struct translator *t, struct layer *layer, bool asymmetric)
{
    const struct tensor *w = layer->filter;
    if (!tfl_is_dynamic(t, layer->x, 1) || !w->data || !is_quantized(w) || !w->rank ||
        (w->scales.count > 1 && w->channel_axis != 0))
        return false;
    for (size_t i = 0; i < w->zero_points.count; i++)
        if (load_int(TOSA_INT64, w->zero_points.data, i))
            return false;
    layer->weights = tfl_constant(t, TOSA_INT8, w->rank, w->shape, w->data);
    layer->range = tfl_measure(t, layer->x, 1, asymmetric);
    return true;
}

static struct value *convolve(struct translator *t, enum op op, const struct layer *layer,
                              struct attributes attr)
{
    if (layer->range.scale) {
        struct layer bytes = {.x = tfl_to_bytes(t, layer->x, layer->range),
                              .weights = layer->weights};
        struct value *y = tfl_from_sums(t, convolve(t, op, &bytes, attr), layer->range, 1);
        return layer->bias ? MAP(t, ADD, y, layer->bias) : y;
    }
    attr.acc_type = sum_type(layer->x);
    struct value *in[] = {
        layer->x, layer->weights, layer->bias ? layer->bias : tfl_number(t, attr.acc_type, 1, 0),
        tfl_number(t, layer->x->dtype, 1, layer->quantized ? layer->input->zero_point : 0),
        tfl_number(t, layer->weights->dtype, 1, layer->quantized ? layer->filter->zero_point : 0)};
    return tfl_op(t, op, attr.acc_type, &attr, COUNT_OF(in), in);
}

static const struct attributes unit_steps = {.stride = {1, 1, 1}, .dilation = {1, 1, 1}};

struct value *tfl_pointwise(struct translator *t, struct value *x, int32_t zero_point,
                            struct value *weights, struct value *bias)
{
    struct tensor input = {.zero_point = zero_point}, filter = {0};
    return convolve(t, OP_CONV2D, &(struct layer){&input, &filter, x, weights, bias, true},
                    unit_steps);
}

/* RESCALE has only short multipliers for INT48. So a first one goes to INT32, and drops no more
 * bits than it must for any sum that the second does not saturate. */
static struct value *narrow_sums(struct translator *t, struct value *sums, size_t count,
                                 struct ratio ratios[])
{
    struct ratio *drops = emit_alloc(t->b, count, sizeof *drops);
    for (size_t i = 0; drops && i < count; i++) {
        int dropped = (int)max_int(ratios[i].shift - 45, 0);
        drops[i] = (struct ratio){1 << 30, 30 + dropped};
        ratios[i].shift -= dropped;
    }
    return tfl_rescale_channels(t, sums, count, drops, (struct rescaling){TOSA_INT32});
}

/* From the sums of the output channels from `first` on to the result. FULLY_CONNECTED rounds
 * `once`. */
static struct value *finish(struct translator *t, const struct layer *layer, struct value *sums,
                            size_t first, bool once)
{
    if (!layer->quantized)
        return tfl_fused(t, sums);
    const struct tensor *out = tfl_out(t, 0), *filter = layer->filter;
    size_t count = filter->scales.count > 1 ? (size_t)sums->shape[max_int(sums->rank - 1, 0)] : 1;
    if (!is_quantized(filter) || (count > 1 && first + count > filter->scales.count))
        return tfl_fail(t, TOSA_INVALID, "its weights lack a scale for each output channel");
    struct ratio *ratios = emit_alloc(t->b, count, sizeof *ratios);
    for (size_t i = 0; ratios && i < count; i++) {
        double product = (double)layer->input->scale * channel_scale(filter, first + i);
        ratios[i] = tfl_ratio(t, product / out->scale);
        /* With a power of two, ties are common, and they go away from zero. */
        ratios[i].multiplier += once && ratios[i].multiplier == 1 << 30 && ratios[i].shift > 30;
    }
    if (ratios && sums->dtype == TOSA_INT48 && (once || layer->narrow_bias))
        sums = narrow_sums(t, sums, count, ratios);
    struct rescaling how = rescaling_to(out);
    how.rounds_once = once;
    return tfl_fused(t, tfl_rescale_channels(t, sums, count, ratios, how));
}

/* The weights' axes from 1 on are the kernel's. */
static struct attributes slide_layer(struct translator *t, struct layer *layer, int axes)
{
    struct sliding sliding = {axes};
    tfl_require_equal(t, KNOWN(layer->x->rank), KNOWN(axes + 2));
    tfl_require_equal(t, KNOWN(layer->weights->rank), KNOWN(axes + 2));
    for (int axis = 0; axis < axes; axis++)
        sliding.kernel[axis] = tfl_fixed(t, tfl_size(t, layer->weights, 1 + axis));
    layer->x = tfl_slide(t, layer->x, &sliding);
    /* A zero point that differs by image cannot pad, but the real 0 can. */
    if (sliding.open || layer->range.zero) {
        memset(sliding.attr.pad, 0, sizeof sliding.attr.pad);
        struct size padding[2 * TOSA_MAX_RANK] = {0};
        memcpy(padding + 2, sliding.padding, sizeof sliding.padding);
        layer->x = tfl_pad(
            t, layer->x, padding,
            tfl_number(t, layer->x->dtype, 1, layer->quantized ? layer->input->zero_point : 0));
    }
    return sliding.attr;
}

/* Takes weights [..., H, W, C * M]. */
static struct value *convolve_depthwise(struct translator *t, struct layer layer,
                                        struct attributes attr)
{
    struct value *w = layer.weights;
    layer.weights =
        RESHAPE(t, w, tfl_size(t, w, 1), tfl_size(t, w, 2), tfl_size(t, layer.x, 3), REST);
    return finish(t, &layer, convolve(t, OP_DEPTHWISE_CONV2D, &layer, attr), 0, false);
}

static struct value *depthwise_conv_2d(struct translator *t, UNUSED int variant)
{
    struct layer layer = read_layer(t, 0, 2);
    round_images(t, &layer);
    struct attributes attr = slide_layer(t, &layer, 2);
    return convolve_depthwise(t, layer, attr);
}

static struct value *convolve_groups(struct translator *t, const struct layer *layer,
                                     struct attributes attr, int64_t groups)
{
    struct size in = tfl_size(t, layer->weights, 3), all = tfl_size(t, layer->weights, 0);
    struct size out = KNOWN(tfl_fixed(t, all) / groups);
    tfl_require_equal(t, KNOWN(out.known * groups), all);
    tfl_require_equal(t, KNOWN(in.known * groups), tfl_size(t, layer->x, 3));
    struct value **parts = emit_alloc(t->b, groups, sizeof *parts);
    for (int64_t i = 0; i < groups && !t->b->failed; i++) {
        struct layer group = *layer;
        struct size first = KNOWN(i * out.known);
        group.x = tfl_slice_along(t, layer->x, 3, KNOWN(i * in.known), in);
        group.weights = tfl_slice_along(t, layer->weights, 0, first, out);
        group.bias = layer->bias ? tfl_slice_along(t, layer->bias, 0, first, out) : NULL;
        parts[i] = finish(t, &group, convolve(t, OP_CONV2D, &group, attr), first.known, false);
    }
    return tfl_concat(t, 3, groups, parts);
}

static struct value *conv_2d(struct translator *t, UNUSED int variant)
{
    struct layer layer = read_layer(t, 0, 2);
    int64_t depth = tfl_fixed(t, tfl_size(t, layer.weights, 3)), groups = layer.x->shape[3] / depth;
    bool scales_differ = false;
    for (size_t i = 1; i < layer.filter->scales.count; i++)
        scales_differ |= channel_scale(layer.filter, i) != channel_scale(layer.filter, 0);
    if (groups > 1 || !multiply_bytes(t, &layer, scales_differ))
        round_images(t, &layer);
    struct attributes attr = slide_layer(t, &layer, 2);
    if (groups <= 1)
        return finish(t, &layer, convolve(t, OP_CONV2D, &layer, attr), 0, false);
    if (depth > 1)
        return convolve_groups(t, &layer, attr, groups);
    layer.weights = TRANSPOSE(t, layer.weights, 3, 1, 2, 0);
    return convolve_depthwise(t, layer, attr);
}

static struct value *conv_3d(struct translator *t, UNUSED int variant)
{
    struct layer layer = read_layer(t, 0, 2);
    layer.weights = TRANSPOSE(t, layer.weights, 4, 0, 1, 2, 3);
    struct attributes attr = slide_layer(t, &layer, 3);
    return finish(t, &layer, convolve(t, OP_CONV3D, &layer, attr), 0, false);
}

/* What a transposed convolution adds at the two ends of an axis; or cuts, if it is negative. That
 * undoes the padding of a convolution. For an open image, the result must have the size that Keras
 * gives it. */
static void find_margins(struct translator *t, const struct layer *layer, int axis, int64_t stride,
                         int32_t margins[2])
{
    bool same = tfl_byte(t, "padding") == SAME;
    struct size in = tfl_size(t, layer->x, 1 + axis), out = tfl_entry(t, 0, 1 + axis);
    int64_t kernel = tfl_fixed(t, tfl_size(t, layer->weights, 1 + axis));
    if (stride < 1) {
        tfl_fail(t, TOSA_INVALID, "its strides must be positive");
        return;
    }
    struct size beyond = SIZE(t, SUB, out, SIZE(t, MUL, in, KNOWN(stride)));
    int64_t extra = !beyond.open ? tfl_fixed(t, beyond) : same ? 0 : max_int(kernel - stride, 0);
    tfl_require_equal(t, beyond, KNOWN(extra));
    int64_t unused = ((extra - 1) % stride + stride) % stride;
    int64_t before = same ? max_int(kernel - 1 - unused, 0) / 2 : 0;
    margins[0] = (int32_t)-before;
    margins[1] = (int32_t)tfl_fixed(t, KNOWN(extra + stride - kernel + before));
}

static struct value *transpose_conv(struct translator *t, UNUSED int variant)
{
    struct layer layer = read_layer(t, 2, 3);
    struct attributes attr = {.stride = {tfl_int(t, "stride_h"), tfl_int(t, "stride_w")}};
    round_images(t, &layer);
    for (int axis = 0; axis < 2; axis++)
        find_margins(t, &layer, axis, attr.stride[axis], &attr.pad[2 * axis]);
    return finish(t, &layer, convolve(t, OP_TRANSPOSE_CONV2D, &layer, attr), 0, false);
}

/* TOSA lacks it. It is a convolution of the input, spread out, with the kernel reversed. */
static struct value *transpose_conv_3d(struct translator *t, UNUSED int variant)
{
    static const char *const strides[] = {"stride_d", "stride_h", "stride_w"};
    static const char *const dilations[] = {"dilation_d", "dilation_h", "dilation_w"};
    struct layer layer = read_layer(t, 2, 3);
    struct value *zero = tfl_number(t, layer.x->dtype, 1, 0);
    layer.weights = TRANSPOSE(t, layer.weights, 3, 0, 1, 2, 4);
    for (int axis = 0; axis < 3; axis++) {
        int32_t stride = tfl_int(t, strides[axis]), margins[2] = {0};
        int64_t reach = tfl_fixed(t, tfl_size(t, layer.weights, 1 + axis)) - 1;
        if (get_integer_or(t->frame.options, dilations[axis], TOSA_INT32, 1) != 1)
            return tfl_fail(t, TOSA_UNSUPPORTED, "tosad lacks it with a dilation");
        find_margins(t, &layer, axis, stride, margins);
        layer.x =
            tfl_spread(t, layer.x, 1 + axis, stride, reach + margins[0], reach + margins[1], zero);
        layer.weights = tfl_reverse(t, layer.weights, 1 + axis);
    }
    return finish(t, &layer, convolve(t, OP_CONV3D, &layer, unit_steps), 0, false);
}

static struct value *fully_connected(struct translator *t, UNUSED int variant)
{
    struct layer layer = read_layer(t, 0, 2);
    if (tfl_byte(t, "shuffled"))
        return tfl_fail(t, TOSA_UNSUPPORTED, "its weights are shuffled; convert the model again");
    struct size units = tfl_size(t, layer.weights, -2), depth = tfl_size(t, layer.weights, -1);
    struct sizes result = {2, {REST, units}};
    if (tfl_byte(t, "keeps_rank") && layer.x->rank) {
        result = tfl_sizes(t, layer.x);
        result.at[result.count - 1] = units;
    }
    layer.x = RESHAPE(t, layer.x, REST, KNOWN(1), KNOWN(1), depth);
    if (!multiply_bytes(t, &layer, tfl_byte(t, "asymmetric")))
        layer.x = tfl_rounded_rows(t, layer.x, 1);
    layer.weights = RESHAPE(t, layer.weights, units, KNOWN(1), KNOWN(1), depth);
    struct value *y = finish(t, &layer, convolve(t, OP_CONV2D, &layer, unit_steps), 0, true);
    return tfl_reshape(t, y, result.count, result.at);
}

/* The fast kernels take one matrix on the right, or one for each on the left. */
static void match_batches(struct translator *t, struct layer *layer)
{
    struct value *x = tfl_raise(t, layer->x, layer->weights->rank),
                 *w = tfl_raise(t, layer->weights, x->rank);
    struct sizes left = tfl_sizes(t, x), right = tfl_sizes(t, w);
    bool single = true;
    for (int axis = 0; axis < x->rank - 2; axis++) {
        single &= size_is(right.at[axis], 1);
        if (size_is(left.at[axis], 1))
            left.at[axis] = right.at[axis];
        else if (size_is(right.at[axis], 1))
            right.at[axis] = left.at[axis];
    }
    layer->x = tfl_broadcast(t, x, left);
    layer->weights = single ? w : tfl_broadcast(t, w, right);
}

static struct value *batch_matmul(struct translator *t, UNUSED int variant)
{
    struct layer layer = read_layer(t, 0, 2);
    int perms[] = {0, 1, 2, 3, 4, 5}, rank = layer.x->rank;
    if (tfl_byte(t, "transposes_left") && rank >= 2) {
        perms[rank - 2] = rank - 1;
        perms[rank - 1] = rank - 2;
        layer.x = tfl_transpose(t, layer.x, rank, perms);
    }
    layer.x = tfl_rounded_rows(t, layer.x, 1);
    match_batches(t, &layer);
    struct value *in[] = {
        layer.x, tfl_cast(t, layer.weights, layer.x->dtype),
        tfl_number(t, layer.x->dtype, 1, layer.quantized ? layer.input->zero_point : 0),
        tfl_number(t, layer.x->dtype, 1, layer.quantized ? layer.filter->zero_point : 0)};
    struct value *sums =
        tfl_op(t, tfl_byte(t, "transposes_right") ? OP_MATMUL_T : OP_MATMUL, sum_type(layer.x),
               &(struct attributes){.allow_broadcast = true}, COUNT_OF(in), in);
    return finish(t, &layer, sums, 0, false);
}

#define OPTIONS_3D "padding stride_d stride_w stride_h activation dilation_d dilation_w dilation_h"

const struct builtin tfl_convolution_ops[] = {
    {"CONV_2D", conv_2d, "padding stride_w stride_h activation dilation_w dilation_h"},
    {"DEPTHWISE_CONV_2D", depthwise_conv_2d,
     "padding stride_w stride_h _ activation dilation_w dilation_h"},
    {"CONV_3D", conv_3d, OPTIONS_3D},
    {"CONV_3D_TRANSPOSE", transpose_conv_3d, OPTIONS_3D},
    {"TRANSPOSE_CONV", transpose_conv, "padding stride_w stride_h activation"},
    {"FULLY_CONNECTED", fully_connected, "activation shuffled keeps_rank asymmetric"},
    {"BATCH_MATMUL", batch_matmul, "transposes_left transposes_right asymmetric"},
    {0},
};
