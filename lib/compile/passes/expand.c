/* Spells the rarer convolutions as layout operators around the two that have fast kernels. */
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "compile/passes/passes.h"
#include "kernels/layer/layer.h"

enum { INPUT, WEIGHTS, BIAS, INPUT_ZERO, WEIGHT_ZERO, OPERANDS };
enum { MAX_PARTS = 64 }; /* that one node becomes */

#define DIMS(...) COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})

static struct value *reshaped(struct compiler *c, const struct node *origin, struct value *in,
                              int rank, const int64_t shape[])
{
    return in ? add_reshape(c, origin, in, add_value(c, in->dtype, rank, shape)) : NULL;
}

/* Adds a node whose result has the type of its first operand. */
static struct value *moved(struct compiler *c, const struct node *origin, enum op op, size_t n_in,
                           struct value *const in[], int rank, const int64_t shape[])
{
    struct value *out = in[0] ? add_value(c, in[0]->dtype, rank, shape) : NULL;
    return add_node(c, origin, op, n_in, in, out) ? out : NULL;
}

static struct value *transposed(struct compiler *c, const struct node *origin, struct value *in,
                                int rank, const int64_t perms[])
{
    int64_t shape[TOSA_MAX_RANK] = {0};
    for (int axis = 0; in && axis < rank; axis++)
        shape[axis] = in->shape[perms[axis]];
    struct value *out = moved(c, origin, OP_TRANSPOSE, 1, &in, rank, shape);
    for (int axis = 0; out && axis < rank; axis++) {
        out->producer->attr.perms[axis] = (int32_t)perms[axis];
        out->producer->attr.n_perms = rank;
    }
    return out;
}

static struct value *joined(struct compiler *c, const struct node *origin, size_t count,
                            struct value *const parts[], int rank, const int64_t shape[])
{
    struct value *out = moved(c, origin, OP_CONCAT, count, parts, rank, shape);
    if (out)
        out->producer->attr.axis = rank - 1;
    return out;
}

static struct value *sliced(struct compiler *c, const struct node *origin, struct value *in,
                            const int64_t start[], int rank, const int64_t shape[])
{
    struct value *operands[] = {in, add_shape(c, rank, start), add_shape(c, rank, shape)};
    return moved(c, origin, OP_SLICE, 3, operands, rank, shape);
}

/* With a multiplier, each input channel is repeated to stand beside its weights. */
static bool expand_depthwise(struct compiler *c, struct node *node)
{
    const int64_t *in = node->in[INPUT]->shape, *w = node->in[WEIGHTS]->shape;
    int64_t pixels = in[0] * in[1] * in[2], channels = w[2] * w[3];
    if (w[3] == 1)
        return true;
    struct value *tile[] = {reshaped(c, node, node->in[INPUT], DIMS(pixels, in[3], 1)),
                            add_shape(c, DIMS(1, 1, w[3]))};
    struct value *input = moved(c, node, OP_TILE, 2, tile, DIMS(pixels, in[3], w[3]));
    input = reshaped(c, node, input, DIMS(in[0], in[1], in[2], channels));
    struct value *weights = reshaped(c, node, node->in[WEIGHTS], DIMS(w[0], w[1], channels, 1));
    if (!c->failed) {
        node->in[INPUT] = input;
        node->in[WEIGHTS] = weights;
    }
    return true;
}

/* The frames that one tap along the depth meets, as a batch of images. */
static struct value *gather_frames(struct compiler *c, const struct node *node,
                                   struct value *frames, int64_t tap)
{
    const int64_t *in = node->in[INPUT]->shape;
    int64_t depth = node->out[0]->shape[1], count = in[0] * depth;
    int32_t *indices = temporary(c, count, sizeof *indices);
    for (int64_t i = 0; indices && i < count; i++)
        indices[i] = (int32_t)(i % depth * node->attr.stride[0] + tap * node->attr.dilation[0]);
    struct value *gather[] = {frames, add_constant(c, TOSA_INT32, DIMS(in[0], depth), indices)};
    struct value *taken =
        moved(c, node, OP_GATHER, 2, gather, DIMS(in[0], depth, in[2] * in[3] * in[4]));
    return reshaped(c, node, taken, DIMS(count, in[2], in[3], in[4]));
}

/* The window's depth becomes more channels. */
static bool expand_volume(struct compiler *c, struct node *node)
{
    const int64_t *in = node->in[INPUT]->shape, *w = node->in[WEIGHTS]->shape;
    const int64_t *out = node->out[0]->shape;
    const int32_t *pad = node->attr.pad;
    int64_t frame = in[2] * in[3] * in[4], depth = in[1] + pad[0] + pad[1], channels = w[1] * w[4];
    if (w[1] > MAX_PARTS || depth > 4 * (in[1] + w[1]) || depth > INT32_MAX)
        return true;
    struct value *padding[] = {reshaped(c, node, node->in[INPUT], DIMS(in[0], in[1], frame)),
                               add_shape(c, DIMS(0, 0, pad[0], pad[1], 0, 0)),
                               node->in[INPUT_ZERO]};
    struct value *frames = moved(c, node, OP_PAD, 3, padding, DIMS(in[0], depth, frame));
    struct value *parts[MAX_PARTS] = {0}, *operands[OPERANDS];
    for (int64_t tap = 0; tap < w[1]; tap++)
        parts[tap] = gather_frames(c, node, frames, tap);

    memcpy(operands, node->in, sizeof operands);
    operands[INPUT] = joined(c, node, w[1], parts, DIMS(in[0] * out[1], in[2], in[3], channels));
    operands[WEIGHTS] =
        reshaped(c, node, transposed(c, node, operands[WEIGHTS], DIMS(0, 2, 3, 1, 4)),
                 DIMS(w[0], w[2], w[3], channels));
    struct value *sums =
        add_value(c, node->out[0]->dtype, DIMS(in[0] * out[1], out[2], out[3], out[4]));
    struct node *conv = add_node(c, node, OP_CONV2D, OPERANDS, operands, sums);
    if (!conv)
        return true;
    memcpy(conv->attr.pad, pad + 2, 4 * sizeof *pad);
    memcpy(conv->attr.stride, node->attr.stride + 1, 2 * sizeof *pad);
    memcpy(conv->attr.dilation, node->attr.dilation + 1, 2 * sizeof *pad);
    add_reshape(c, node, sums, node->out[0]);
    return false;
}

/* Along one axis, a transposed convolution's output is blocks of `stride` elements: `before` of
 * them ahead of the first input's, and `count` in all. The output begins `start` elements in. */
struct blocks {
    int64_t before, count, start;
};

static struct blocks find_blocks(const struct node *node, int axis)
{
    int64_t stride = node->attr.stride[axis], pad = node->attr.pad[2 * axis];
    int64_t before = divide_up(max_int(pad, 0), stride), start = before * stride - pad;
    int64_t count = divide_up(start + node->out[0]->shape[1 + axis], stride);
    return (struct blocks){before, max_int(count, before + node->in[INPUT]->shape[1 + axis]),
                           start};
}

/* A convolution's weights, with a channel for each phase of the blocks and each of the node's own.
 * They are the taps that reach that phase, flipped; zeros come first where it has fewer than
 * `taps`.
 */
static struct value *phase_weights(struct compiler *c, const struct node *node,
                                   const int64_t taps[2])
{
    struct value *v = node->in[WEIGHTS];
    const int64_t *w = v->shape, down = node->attr.stride[0], across = node->attr.stride[1];
    int64_t height = taps[0] * down, width = taps[1] * across, channels = down * across * w[0];
    if (height > w[1] || width > w[2]) {
        struct value *padding[] = {
            v, add_shape(c, DIMS(0, 0, 0, height - w[1], 0, width - w[2], 0, 0)),
            node->in[WEIGHT_ZERO]};
        v = moved(c, node, OP_PAD, 3, padding, DIMS(w[0], height, width, w[3]));
    }
    v = reshaped(c, node, v, DIMS(w[0], taps[0], down, taps[1], across, w[3]));
    v = transposed(c, node, v, DIMS(2, 4, 0, 1, 3, 5));
    v = reshaped(c, node, v, DIMS(channels, taps[0] * taps[1], w[3]));
    v = moved(c, node, OP_REVERSE, 1, &v, DIMS(channels, taps[0] * taps[1], w[3]));
    if (v)
        v->producer->attr.axis = 1;
    return reshaped(c, node, v, DIMS(channels, taps[0], taps[1], w[3]));
}

/* One phase's part of those, without the zeros. */
static struct value *cut_phase(struct compiler *c, const struct node *node, struct value *weights,
                               int64_t phase)
{
    const int64_t *w = node->in[WEIGHTS]->shape, across = node->attr.stride[1];
    int64_t rows = divide_up(w[1] - phase / across, node->attr.stride[0]);
    int64_t columns = divide_up(w[2] - phase % across, across);
    return sliced(
        c, node, weights,
        (int64_t[]){phase * w[0], weights->shape[1] - rows, weights->shape[2] - columns, 0},
        DIMS(w[0], rows, columns, w[3]));
}

/* The sums of as many phases as the weights have, with the node's channels innermost. */
static struct value *convolve_phases(struct compiler *c, const struct node *node,
                                     const struct blocks blocks[2], struct value *weights)
{
    if (!weights)
        return NULL;
    const int64_t *out = node->out[0]->shape, *w = weights->shape, phases = w[0] / out[3];
    struct value *operands[OPERANDS];
    memcpy(operands, node->in, sizeof operands);
    operands[WEIGHTS] = weights;
    if (phases > 1 && value_count(operands[BIAS]) > 1) {
        struct value *tile[] = {operands[BIAS], add_shape(c, DIMS(phases))};
        operands[BIAS] = moved(c, node, OP_TILE, 2, tile, DIMS(w[0]));
    }
    struct value *sums =
        add_value(c, node->out[0]->dtype, DIMS(out[0], blocks[0].count, blocks[1].count, w[0]));
    struct node *conv = add_node(c, node, OP_CONV2D, OPERANDS, operands, sums);
    for (int axis = 0; conv && axis < 2; axis++) {
        conv->attr.stride[axis] = conv->attr.dilation[axis] = 1;
        conv->attr.pad[2 * axis] = (int32_t)(blocks[axis].before + w[1 + axis] - 1);
        conv->attr.pad[2 * axis + 1] =
            (int32_t)(blocks[axis].count - blocks[axis].before - node->in[INPUT]->shape[1 + axis]);
    }
    return reshaped(c, node, sums, DIMS(out[0], blocks[0].count, blocks[1].count, phases, out[3]));
}

/* A RESCALE behind the node that can move ahead of the interleaving, where the layers absorb it. */
static const struct node *movable_rescale(const struct compiler *c, const struct node *node)
{
    const struct node *user = sole_user(c, node->out[0]);
    if (!user || user->op != OP_RESCALE || user->out[0]->dtype == TOSA_INT32 || c->options->strict)
        return NULL;
    for (size_t i = 1; i < user->n_in; i++)
        if (!user->in[i]->data)
            return NULL;
    return user;
}

static struct value *rescaled(struct compiler *c, const struct node *rescale, struct value *sums)
{
    struct value *operands[] = {sums, rescale->in[1], rescale->in[2], rescale->in[3],
                                rescale->in[4]};
    struct value *out = sums ? add_value(c, rescale->out[0]->dtype, sums->rank, sums->shape) : NULL;
    add_node(c, rescale, OP_RESCALE, COUNT_OF(operands), operands, out);
    return out;
}

/* How many convolutions make the phases: one where each has as many taps, or else one for each.
 * Integers can also take zeros for the missing taps. 0 if none of that will do. */
static int64_t count_parts(const struct node *node)
{
    const int64_t *w = node->in[WEIGHTS]->shape;
    int64_t down = node->attr.stride[0], across = node->attr.stride[1];
    if (w[1] % down == 0 && w[2] % across == 0)
        return 1;
    if (down <= w[1] && across <= w[2] && down * across <= MAX_PARTS)
        return down * across;
    return !dtype_is_float(node->out[0]->dtype) && down <= 2 * w[1] && across <= 2 * w[2];
}

/* Convolutions make each phase of the stride; their results are interleaved and trimmed. */
static bool expand_transposed(struct compiler *c, struct node *node)
{
    const int64_t *w = node->in[WEIGHTS]->shape, *out = node->out[0]->shape;
    int64_t down = node->attr.stride[0], across = node->attr.stride[1], count = count_parts(node);
    if (!count || out[1] + out[2] > 1 << 30)
        return true;
    const struct node *rescale = movable_rescale(c, node);
    struct blocks b[] = {find_blocks(node, 0), find_blocks(node, 1)};
    struct value *parts[MAX_PARTS] = {0};
    struct value *weights =
        phase_weights(c, node, (int64_t[]){divide_up(w[1], down), divide_up(w[2], across)});
    for (int64_t i = 0; weights && i < count; i++) {
        parts[i] =
            convolve_phases(c, node, b, count > 1 ? cut_phase(c, node, weights, i) : weights);
        if (rescale)
            parts[i] = rescaled(c, rescale, parts[i]);
    }
    struct value *v = count == 1 ? parts[0]
                                 : joined(c, node, count, parts,
                                          DIMS(out[0], b[0].count, b[1].count, 1, count * out[3]));
    v = reshaped(c, node, v, DIMS(out[0] * b[0].count, b[1].count, down, across * out[3]));
    v = transposed(c, node, v, DIMS(0, 2, 1, 3));
    v = reshaped(c, node, v, DIMS(out[0], b[0].count * down, b[1].count * across, out[3]));
    struct value *result = sliced(c, node, v, (int64_t[]){0, b[0].start, b[1].start, 0}, 4, out);
    struct value *replaced = rescale ? rescale->out[0] : node->out[0];
    if (result)
        result->name = replaced->name;
    facts(c, replaced)->replacement = result;
    return true;
}

static const struct weighing *weigh_filters(struct compiler *c, const struct node *node)
{
    const struct value *weights = node->in[WEIGHTS];
    struct constant *constant = constant_of(c, weights);
    struct weight_layout layout = {weights->shape[0], value_count(weights) / weights->shape[0],
                                   BY_CHANNEL, weights->dtype};
    if (!dtype_is_float(layout.dtype))
        layout.zero = (int32_t)constant_int(node->in[WEIGHT_ZERO], 0);
    return constant ? checked(c, (void *)layer_kernels_at(c->level)->weigh(constant, &layout))
                    : NULL;
}

/* Frames of padding become zeros, which must meet no infinite weight. Integer sums are regrouped,
 * and some are computed only to be trimmed: none may overflow. */
static bool is_safe(struct compiler *c, const struct node *node)
{
    const struct value *bias = node->in[BIAS];
    bool floats = dtype_is_float(bias->dtype);
    if (floats && (node->op != OP_CONV3D || !(node->attr.pad[0] || node->attr.pad[1])))
        return true;
    const struct weighing *weighing = weigh_filters(c, node);
    if (!weighing || floats)
        return weighing && weighing->largest < INFINITY;
    int64_t input = node->in[INPUT]->dtype == TOSA_INT8 ? UINT8_MAX : -INT16_MIN;
    int64_t weights = (int64_t)weighing->widest.positive - weighing->widest.negative;
    int64_t room = weights < INT32_MAX ? dtype_max(bias->dtype) - input * weights : -1;
    for (size_t i = 0; i < value_count(bias); i++)
        if (max_int(constant_int(bias, i), -constant_int(bias, i)) > room)
            return false;
    return true;
}

static bool expand(struct compiler *c, struct node *node, void *context)
{
    (void)context;
    if (node->op != OP_DEPTHWISE_CONV2D && node->op != OP_CONV3D && node->op != OP_TRANSPOSE_CONV2D)
        return true;
    for (size_t i = 0; i < OPERANDS; i++)
        if (!value_count(node->in[i]) || (i != INPUT && !is_constant(c, node->in[i])))
            return true;
    if (node->op == OP_DEPTHWISE_CONV2D)
        return expand_depthwise(c, node);
    if (!value_count(node->out[0]) || !is_safe(c, node))
        return true;
    return node->op == OP_CONV3D ? expand_volume(c, node) : expand_transposed(c, node);
}

void expand_convolutions(struct compiler *c)
{
    rewrite(c, expand, NULL);
}
