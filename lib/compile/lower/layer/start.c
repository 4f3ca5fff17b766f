/* Reads a convolution or a matrix product into a layer_spec. */
#include <math.h>

#include "base/arith.h"
#include "compile/lower/layer/layer.h"

static bool is_product(const struct node *node)
{
    return node->op == OP_MATMUL || node->op == OP_MATMUL_T || node->op == OP_MATMUL_T_BLOCK_SCALED;
}

/* Such a node has no zero points, and each of its factors is followed by its scales. */
static bool is_scaled(const struct node *node)
{
    return node->op == OP_CONV2D_BLOCK_SCALED || node->op == OP_MATMUL_T_BLOCK_SCALED;
}

static struct value *weights_of(const struct node *node)
{
    return node->in[is_scaled(node) ? 2 : 1];
}

static bool read_types(const struct node *node, struct layer_spec *spec)
{
    tosa_dtype in = node->in[0]->dtype, weight = weights_of(node)->dtype, out = node->out[0]->dtype;
    const struct value *input_zero = node->in[node->n_in - 2], *zero = node->in[node->n_in - 1];
    spec->input_dtype = is_scaled(node) ? TOSA_BF16 : in;
    spec->layout.dtype = weight;
    spec->layout.packed = weights_of(node)->packed;
    spec->epilogue = (struct epilogue){out, .float_low = -INFINITY, .float_high = INFINITY};
    if (is_scaled(node))
        return true;
    if (!input_zero->data || !zero->data)
        return false;
    if (dtype_is_float(in))
        return is_layer_float(in) && is_layer_float(weight) && is_layer_float(out);
    spec->input_zero = (int32_t)constant_int(input_zero, 0);
    spec->layout.zero = (int32_t)constant_int(zero, 0);
    return in == TOSA_INT8 ? dtype_is_int(weight, 8) && out == TOSA_INT32
                           : in == TOSA_INT16 && out == TOSA_INT48 && !spec->layout.zero;
}

/* Sets the window to a product of `rows` rows in each image. */
static void set_rows(struct window *w, size_t batch, size_t rows)
{
    *w = (struct window){batch,
                         w->channels,
                         w->out_channels,
                         {rows, 1},
                         {rows, 1},
                         .kernel = {1, 1},
                         .stride = {1, 1},
                         .dilation = {1, 1},
                         .row_pitch = w->channels,
                         .image_pitch = rows * w->channels};
}

static bool read_product(const struct node *node, struct layer_spec *spec)
{
    const struct value *a = node->in[0], *b = weights_of(node), *out = node->out[0];
    size_t batch = shape_count(out->rank - 2, out->shape), rows = out->shape[out->rank - 2];
    size_t matrices = shape_count(b->rank - 2, b->shape);
    spec->layout.order = node->op == OP_MATMUL ? BY_INPUT : BY_CHANNEL;
    spec->weights_per_image = matrices > 1;
    spec->local_bound = true;
    spec->window.channels = spec->layout.depth = a->shape[a->rank - 1];
    spec->window.out_channels = spec->layout.channels = out->shape[out->rank - 1];
    set_rows(&spec->window, matrices, batch / matrices * rows);
    return shape_count(a->rank - 2, a->shape) == batch && (matrices == 1 || matrices == batch);
}

static bool is_zero_point(const struct value *value, const struct layer_spec *spec)
{
    if (dtype_is_float(value->dtype))
        return load_float(value->dtype, value->data, 0) == 0;
    return constant_int(value, 0) == spec->input_zero;
}

/* Exporters put a PAD before a convolution, or a SLICE that cuts what its stride never reaches. */
static void absorb_borders(struct layer *layer, bool may_pad)
{
    struct window *w = &layer->spec.window;
    const struct node *node = layer->input->producer;
    if (!node || !(node->op == OP_SLICE || (node->op == OP_PAD && may_pad)))
        return;
    const int64_t *shape = node->in[0]->shape, *entries = node->in[1]->data;
    if ((size_t)shape[0] != w->batch || (size_t)shape[3] != w->channels || !shape[1] || !shape[2])
        return;
    if (node->op == OP_SLICE ? entries[1] || entries[2]
                             : !node->in[2]->data || !is_zero_point(node->in[2], &layer->spec))
        return;
    for (int axis = 0; axis < 2 && node->op == OP_PAD; axis++) {
        w->in[axis] = shape[1 + axis];
        w->pad[axis] += entries[2 + 2 * axis];
    }
    layer->input = node->in[0];
}

/* A float that is only widened for the layer is read as it is. */
static void absorb_widening(const struct compiler *c, struct layer *layer)
{
    const struct node *node = layer->input->producer;
    if (node && node->op == OP_CAST && layer->input->dtype == TOSA_FP32 &&
        is_layer_float(node->in[0]->dtype) && !facts(c, layer->input)->layer) {
        layer->input = node->in[0];
        layer->spec.input_dtype = layer->input->dtype;
    }
}

/* Whether staging is in proportion: the padded image is not mostly skipped, and one window does not
 * cover far more than the image. */
static bool is_compact(const struct window *w)
{
    double padded = 1, stored = (double)w->image_pitch / (double)w->channels, read = 1, window = 1;
    for (int axis = 0; axis < 2; axis++) {
        double span = (double)window_span(w, axis, 1), stride = (double)w->stride[axis];
        window *= span + stride - 1;
        padded *= (double)w->out[axis] * stride + span;
        read *= (double)w->out[axis] * (double)w->kernel[axis];
    }
    return padded < 4 * (stored + read) + 4096 &&
           (window - 4 * stored) * (double)w->channels < 1 << 24;
}

static void swap(size_t pair[2])
{
    size_t first = pair[0];
    pair[0] = pair[1];
    pair[1] = first;
}

/* An image of one row has the same bytes as one of one column, where depthwise kernels can use each
 * weight for several rows. */
static void turn_upright(struct window *w)
{
    enum { LEAST_CHANNELS = 64 }; /* that fill a row's vectors */
    if (w->in[0] > 1 || window_span(w, 0, w->out[0]) > 1 || w->pad[0] ||
        w->channels < LEAST_CHANNELS)
        return;
    size_t *pairs[] = {w->in, w->out, w->kernel, w->stride, w->dilation, w->pad};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        swap(pairs[i]);
    w->row_pitch = w->channels;
}

static void read_window(const struct node *node, struct layer_spec *spec)
{
    struct window *w = &spec->window;
    const int64_t *in = node->in[0]->shape, *out = node->out[0]->shape;
    bool depthwise = node->op == OP_DEPTHWISE_CONV2D;
    *w = (struct window){.batch = in[0], .channels = in[3], .out_channels = out[3]};
    for (int axis = 0; axis < 2; axis++) {
        w->in[axis] = in[1 + axis];
        w->out[axis] = out[1 + axis];
        w->kernel[axis] = weights_of(node)->shape[axis + !depthwise];
        w->stride[axis] = w->out[axis] > 1 ? node->attr.stride[axis] : 1;
        w->dilation[axis] = w->kernel[axis] > 1 ? node->attr.dilation[axis] : 1;
        w->pad[axis] = node->attr.pad[2 * axis];
    }
    spec->local_bound = node->attr.local_bound;
    spec->layout.order = depthwise ? DEPTHWISE : BY_CHANNEL;
    spec->layout.channels = w->out_channels;
    spec->layout.depth = value_count(weights_of(node)) / w->out_channels;
}

/* Padding is left out of TOSA's sums, and staged as zeros here: alike only for finite weights. */
static bool has_finite_weights(const struct layer_spec *spec)
{
    return !dtype_is_float(spec->input_dtype) ||
           (spec->weighing && spec->weighing->largest < INFINITY);
}

static bool place_window(struct layer *layer)
{
    struct layer_spec *spec = &layer->spec;
    struct window *w = &spec->window;
    if (!has_finite_weights(spec) && spec->weights && !spec->weight_scales && window_is_padded(w))
        return false;
    absorb_borders(layer, has_finite_weights(spec));
    const int64_t *stored = layer->input->shape;
    w->row_pitch = stored[2] * w->channels;
    w->image_pitch = stored[1] * w->row_pitch;
    if (spec->layout.order == DEPTHWISE) {
        turn_upright(w);
        return spec->weights && w->channels == w->out_channels;
    }
    bool pointwise = true;
    for (int axis = 0; axis < 2; axis++)
        pointwise &= w->kernel[axis] == 1 && w->stride[axis] == 1 && !w->pad[axis] &&
                     w->in[axis] == w->out[axis] && (size_t)stored[1 + axis] == w->out[axis];
    if (pointwise)
        set_rows(w, 1, w->batch * w->out[0] * w->out[1]);
    return true;
}

static bool is_below(struct compiler *c, const struct value *constant, float bound)
{
    struct weight_layout layout = {1, value_count(constant), BY_CHANNEL, constant->dtype};
    const struct weighing *weighing =
        checked(c, (void *)layer_kernels_at(c->level)->weigh(constant_of(c, constant), &layout));
    return weighing && weighing->largest < bound;
}

/* Block-scaled weights stay so if they are constants, with finite codes, and with scales that keep
 * them finite where they meet padding. Others are cast in each run, unless they are packed. */
static bool find_scaled_weights(struct compiler *c, struct layer *layer)
{
    struct layer_spec *spec = &layer->spec;
    const struct value *codes = layer->weights, *scales = layer->weight_scales;
    spec->cache = &c->plan->cache;
    if (spec->weights_per_image || !constant_of(c, codes) || !constant_of(c, scales) ||
        (dtype_width(codes->dtype) == 8 && !is_below(c, codes, INFINITY)) ||
        (window_is_padded(&spec->window) && !is_below(c, scales, 0x1p100F))) {
        spec->layout.dtype = TOSA_BF16;
        return !codes->packed && !c->failed;
    }
    spec->weights = constant_of(c, codes);
    spec->weight_scales = constant_of(c, scales);
    spec->cache = spec->weights->cache;
    layer->weight_scales = NULL;
    return true;
}

/* Floats under a window of one pixel with no padding need no pass over their weights. */
static bool find_weights(struct compiler *c, struct layer *layer)
{
    struct layer_spec *spec = &layer->spec;
    const struct window *w = &spec->window;
    if (layer->weight_scales)
        return find_scaled_weights(c, layer);
    spec->weights = spec->weights_per_image ? NULL : constant_of(c, layer->weights);
    spec->cache = spec->weights ? spec->weights->cache : &c->plan->cache;
    bool needed = dtype_is_float(spec->input_dtype)
                      ? w->kernel[0] * w->kernel[1] > 1 || window_is_padded(w)
                      : spec->layout.dtype != TOSA_INT16;
    if (spec->weights && needed)
        spec->weighing =
            checked(c, (void *)layer_kernels_at(c->level)->weigh(spec->weights, &spec->layout));
    return !c->failed;
}

static bool start_product(struct compiler *c, const struct node *node, struct layer *layer)
{
    return read_product(node, &layer->spec) && find_weights(c, layer);
}

static bool start_convolution(struct compiler *c, const struct node *node, struct layer *layer)
{
    const struct value *bias = node->in[is_scaled(node) ? 4 : 2];
    read_window(node, &layer->spec);
    if (!is_constant(c, bias) || !find_weights(c, layer) || !place_window(layer))
        return false;
    layer->spec.bias = keep_series(c, layer, bias);
    return !c->failed && is_compact(&layer->spec.window);
}

bool start_layer(struct compiler *c, const struct node *node, struct layer *layer)
{
    if (node->op != OP_CONV2D && node->op != OP_DEPTHWISE_CONV2D && !is_product(node) &&
        !is_scaled(node))
        return false;
    if (!value_count(node->in[0]) || !value_count(weights_of(node)) || !value_count(node->out[0]))
        return false;
    *layer = (struct layer){{.threads = c->plan->threads}, node->in[0], weights_of(node)};
    if (is_scaled(node)) {
        layer->input_scales = node->in[1];
        layer->weight_scales = node->in[3];
    }
    struct layer_spec *spec = &layer->spec;
    if (!read_types(node, spec) || node->out[0]->shape[node->out[0]->rank - 1] > UINT32_MAX ||
        !(is_product(node) ? start_product(c, node, layer) : start_convolution(c, node, layer)))
        return false;
    absorb_widening(c, layer);
    return dtype_is_float(spec->input_dtype) || bound_sums(c, layer);
}
