/* Reads a convolution or a matrix product into a layer_spec. */
#include <math.h>

#include "base/arith.h"
#include "compile/lower/layer/layer.h"

static bool is_product(const struct node *node)
{
    return node->op == OP_MATMUL || node->op == OP_MATMUL_T;
}

static bool read_types(const struct node *node, struct layer_spec *spec)
{
    tosa_dtype in = node->in[0]->dtype, weight = node->in[1]->dtype, out = node->out[0]->dtype;
    const struct value *input_zero = node->in[node->n_in - 2], *zero = node->in[node->n_in - 1];
    spec->input_dtype = in;
    spec->weight_dtype = weight == TOSA_INT4 ? TOSA_INT8 : weight;
    spec->epilogue = (struct epilogue){out, .float_low = -INFINITY, .float_high = INFINITY};
    if (!input_zero->data || !zero->data)
        return false;
    if (dtype_is_float(in))
        return in == TOSA_FP32 && weight == TOSA_FP32 && out == TOSA_FP32;
    spec->input_zero = (int32_t)constant_int(input_zero, 0);
    spec->weight_zero = (int32_t)constant_int(zero, 0);
    return in == TOSA_INT8 ? spec->weight_dtype == TOSA_INT8 && out == TOSA_INT32
                           : in == TOSA_INT16 && out == TOSA_INT48 && !spec->weight_zero;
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
    const struct value *a = node->in[0], *b = node->in[1], *out = node->out[0];
    size_t batch = shape_count(out->rank - 2, out->shape), rows = out->shape[out->rank - 2];
    size_t matrices = shape_count(b->rank - 2, b->shape);
    spec->order = node->op == OP_MATMUL ? BY_INPUT : BY_CHANNEL;
    spec->weights_per_image = matrices > 1;
    spec->weights = matrices > 1 ? NULL : b->data;
    spec->window.channels = a->shape[a->rank - 1];
    spec->window.out_channels = out->shape[out->rank - 1];
    set_rows(&spec->window, matrices, batch / matrices * rows);
    return shape_count(a->rank - 2, a->shape) == batch && (matrices == 1 || matrices == batch);
}

static bool is_zero_point(const struct value *value, const struct layer_spec *spec)
{
    if (value->dtype == TOSA_FP32)
        return load_float(value->dtype, value->data, 0) == 0;
    return constant_int(value, 0) == spec->input_zero;
}

/* Exporters put a PAD before a convolution, or a SLICE that cuts what its stride never reaches. */
static void absorb_borders(struct layer *layer)
{
    struct window *w = &layer->spec.window;
    const struct node *node = layer->input->producer;
    if (!node || (node->op != OP_PAD && node->op != OP_SLICE))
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

/* Whether the padded image is within reach of 32-bit offsets, and not mostly skipped. */
static bool is_compact(const struct window *w)
{
    double padded = 1, stored = (double)w->image_pitch / (double)w->channels, read = 1;
    for (int axis = 0; axis < 2; axis++) {
        padded *= (double)w->out[axis] * (double)w->stride[axis] +
                  (double)w->kernel[axis] * (double)w->dilation[axis];
        read *= (double)w->out[axis] * (double)w->kernel[axis];
    }
    return padded < 4 * (stored + read) + 4096 && (padded + stored) * (double)w->channels < 1 << 29;
}

static bool read_convolution(const struct node *node, struct layer *layer)
{
    struct layer_spec *spec = &layer->spec;
    struct window *w = &spec->window;
    const int64_t *in = node->in[0]->shape, *out = node->out[0]->shape;
    bool depthwise = node->op == OP_DEPTHWISE_CONV2D, pointwise = !depthwise;
    spec->order = depthwise ? DEPTHWISE : BY_CHANNEL;
    spec->weights = node->in[1]->data;
    spec->local_bound = node->attr.local_bound;
    *w = (struct window){.batch = in[0], .channels = in[3], .out_channels = out[3]};
    for (int axis = 0; axis < 2; axis++) {
        w->in[axis] = in[1 + axis];
        w->out[axis] = out[1 + axis];
        w->kernel[axis] = node->in[1]->shape[axis + !depthwise];
        w->stride[axis] = w->out[axis] > 1 ? node->attr.stride[axis] : 1;
        w->dilation[axis] = w->kernel[axis] > 1 ? node->attr.dilation[axis] : 1;
        w->pad[axis] = node->attr.pad[2 * axis];
    }
    absorb_borders(layer);
    w->row_pitch = layer->input->shape[2] * w->channels;
    w->image_pitch = layer->input->shape[1] * w->row_pitch;
    for (int axis = 0; axis < 2; axis++)
        pointwise &= w->kernel[axis] == 1 && w->stride[axis] == 1 && !w->pad[axis] &&
                     w->in[axis] == w->out[axis] && layer->input->shape[1 + axis] == out[1 + axis];
    if (pointwise)
        set_rows(w, 1, w->batch * w->out[0] * w->out[1]);
    return node->in[2]->data && (!depthwise || (spec->weights && in[3] == out[3]));
}

static bool read_bias(struct compiler *c, const struct node *node, struct layer_spec *spec)
{
    size_t count = spec->window.out_channels;
    const struct value *bias = is_product(node) ? NULL : node->in[2];
    int64_t *ints = spec->input_dtype == TOSA_FP32 ? NULL : temporary(c, count, sizeof *ints);
    float *floats = ints ? NULL : temporary(c, count, sizeof *floats);
    for (size_t i = 0; bias && (ints || floats) && i < count; i++) {
        size_t index = bias->shape[0] > 1 ? i : 0;
        if (ints)
            ints[i] = constant_int(bias, index);
        else
            floats[i] = load_float(bias->dtype, bias->data, index);
    }
    spec->bias = ints;
    spec->float_bias = floats;
    return !c->failed;
}

/* Sets each channel's range to its weights' totals: of the negative ones, and of the positive. */
static void weigh_channels(const struct compiler *c, const struct layer_spec *spec,
                           struct range totals[])
{
    const struct window *w = &spec->window;
    const int8_t *weights = spec->weights;
    size_t channels = w->out_channels;
    size_t depth = w->kernel[0] * w->kernel[1] * (spec->order == DEPTHWISE ? 1 : w->channels);
    if (!weights || spec->weight_dtype != TOSA_INT8) {
        for (size_t i = 0; i < channels; i++)
            totals[i] = (struct range){
                (dtype_min(spec->weight_dtype) - spec->weight_zero) * (int64_t)depth,
                (dtype_max(spec->weight_dtype) - spec->weight_zero) * (int64_t)depth};
    } else if (spec->order == BY_CHANNEL) {
        for (size_t i = 0; i < channels; i++) {
            int64_t sum, magnitude;
            layer_kernels_at(c->level)->weigh(weights + i * depth, depth, spec->weight_zero, &sum,
                                              &magnitude);
            totals[i] = (struct range){(sum - magnitude) / 2, (sum + magnitude) / 2};
        }
    } else {
        for (size_t k = 0; k < depth; k++)
            for (size_t i = 0; i < channels; i++, weights++) {
                totals[i].low += min_int(*weights - spec->weight_zero, 0);
                totals[i].high += max_int(*weights - spec->weight_zero, 0);
            }
    }
}

/* The kernels do not look for overflow, so no input may cause one, in any partial sum. */
static bool bound_sums(struct compiler *c, struct layer *layer)
{
    struct layer_spec *spec = &layer->spec;
    struct range *sums = temporary(c, spec->window.out_channels, sizeof *sums);
    if (!sums)
        return false;
    weigh_channels(c, spec, sums);
    int64_t least = dtype_min(spec->input_dtype) - spec->input_zero;
    int64_t most = dtype_max(spec->input_dtype) - spec->input_zero;
    tosa_dtype holder = spec->order == DEPTHWISE ? TOSA_INT32 : spec->epilogue.dtype;
    for (size_t i = 0; i < spec->window.out_channels; i++) {
        int64_t low = sums[i].high * least + sums[i].low * most;
        int64_t high = sums[i].high * most + sums[i].low * least;
        spec->heaviest = max_int(spec->heaviest, sums[i].high - sums[i].low);
        sums[i] = (struct range){low + spec->bias[i], high + spec->bias[i]};
        if (min_int(low, sums[i].low) < dtype_min(holder) ||
            max_int(high, sums[i].high) > dtype_max(holder))
            return false;
    }
    layer->sums = sums;
    return true;
}

bool start_layer(struct compiler *c, const struct node *node, struct layer *layer)
{
    if (node->op != OP_CONV2D && node->op != OP_DEPTHWISE_CONV2D && !is_product(node))
        return false;
    if (!value_count(node->in[0]) || !value_count(node->in[1]) || !value_count(node->out[0]))
        return false;
    *layer = (struct layer){{.threads = c->plan->threads}, node->in[0], node->in[1]};
    struct layer_spec *spec = &layer->spec;
    return read_types(node, spec) &&
           (is_product(node) ? read_product(node, spec) : read_convolution(node, layer)) &&
           is_compact(&spec->window) && read_bias(c, node, spec) &&
           (spec->input_dtype == TOSA_FP32 || bound_sums(c, layer));
}
