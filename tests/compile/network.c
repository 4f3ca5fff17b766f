/* Random networks that tempt a wrong fusion. All their tensors are NHWC, and INT8 or FP32. */
#include <math.h>

#include "graph/verify.h"
#include "suite.h"
#include "support/networks.h"

enum { MAX_LAYERS = 12, MAX_ELEMENTS = 3000 };

struct network {
    struct builder *b;
    size_t count;
    struct value *results[MAX_LAYERS + 1];
};

typedef struct value *layer_fn(struct network *n, struct value *x);

static bool is_float(const struct value *x)
{
    return x->dtype == TOSA_FP32;
}

static struct value *zero_point(struct builder *b, const struct value *x)
{
    return build_scalar(b, x->dtype, 1,
                        is_float(x) ? 0 : (double)PICK_FROM(b, 0, -128, pick(b, -128, 127)));
}

/* Turns the sums of `terms` products back into bytes, with a typical spread. */
static struct value *requantize(struct builder *b, struct value *sums, int64_t terms)
{
    if (is_float(sums))
        return sums;
    struct rescaling how = {0.004 / sqrt((double)terms), 0, pick(b, -128, 127),
                            PICK_FROM(b, SINGLE_ROUND, DOUBLE_ROUND), .per_channel = pick(b, 0, 1)};
    if (!pick(b, 0, 9))
        build_output(b, sums);
    return build_rescale(b, sums, TOSA_INT8, how);
}

/* An earlier result of the same shape, which may be `x` itself. */
static struct value *partner(struct network *n, struct value *x)
{
    for (size_t i = (size_t)pick(n->b, 0, (int64_t)n->count - 1); i < n->count; i++) {
        bool same = true;
        for (int axis = 0; axis < 4; axis++)
            same &= n->results[i]->shape[axis] == x->shape[axis];
        if (same)
            return n->results[i];
    }
    return x;
}

static struct value *convolution(struct network *n, struct value *x)
{
    struct builder *b = n->b;
    bool depthwise = !pick(b, 0, 2);
    int64_t side = PICK_FROM(b, 1, 3), in = x->shape[3],
            out = depthwise || pick(b, 0, 1) ? in : pick(b, 1, 24);
    int64_t terms = side * side * (depthwise ? 1 : in);
    int32_t pad = (int32_t)side / 2;
    tosa_dtype sum = is_float(x) ? TOSA_FP32 : TOSA_INT32;
    double most = is_float(x) ? 1 / sqrt((double)terms) : 127, bias = is_float(x) ? 0.5 : 9000;
    struct value *weights = build_constant(
        b, x->dtype, depthwise ? SHAPE(side, side, in, 1) : SHAPE(out, side, side, in), -most,
        most);
    x = BUILD(b, depthwise ? OP_DEPTHWISE_CONV2D : OP_CONV2D, sum,
              SHAPE(x->shape[0], x->shape[1], x->shape[2], out), x, weights,
              build_constant(b, sum, SHAPE(out), -bias, bias), zero_point(b, x), zero_point(b, x));
    x->producer->attr = (struct attributes){
        .pad = {pad, pad, pad, pad}, .stride = {1, 1}, .dilation = {1, 1}, .acc_type = sum};
    return requantize(b, x, terms);
}

static struct value *attention(struct network *n, struct value *x)
{
    struct builder *b = n->b;
    const int64_t *d = x->shape;
    struct shape rows = SHAPE(d[0] * d[1], d[2], d[3]);
    struct value *keys =
        build_transpose(b, build_reshape(b, partner(n, x), rows), (int32_t[]){0, 2, 1});
    x = BUILD(b, OP_MATMUL, is_float(x) ? TOSA_FP32 : TOSA_INT32, SHAPE(d[0] * d[1], d[2], d[2]),
              build_reshape(b, x, rows), keys, zero_point(b, x), zero_point(b, x));
    x = is_float(x) ? build_float_softmax(b, x) : requantize(b, x, d[3]);
    return build_reshape(b, x, SHAPE(d[0], d[1], d[2], d[2]));
}

static struct value *activation(struct network *n, struct value *x)
{
    struct builder *b = n->b;
    int64_t kind = pick(b, 0, 4);
    if (is_float(x))
        return kind < 2 ? build_clamp(b, x, 0, 6)
                        : build_unary(b, PICK_FROM(b, OP_TANH, OP_SIGMOID, OP_ERF), x);
    if (kind == 0)
        return build_clamp(b, x, (double)PICK_FROM(b, -128, -20), (double)PICK_FROM(b, 127, 90));
    if (kind == 1)
        return build_rescale(
            b, x, TOSA_INT8,
            (struct rescaling){pick(b, 0, 1) ? 1 : 0.7, PICK_FROM(b, 0, 5), .output_zp = 5});
    if (kind == 2)
        return build_table(b, x);
    if (kind == 3) {
        x = build_table(b, build_rescale(b, x, TOSA_INT16, (struct rescaling){.scale = 100}));
        return build_rescale(b, x, TOSA_INT8, (struct rescaling){.scale = 0x1p-14});
    }
    x = build_mul(b, build_cast(b, x, TOSA_FP32), build_scalar(b, TOSA_FP32, 4, 1.5), 0);
    return build_cast(b, x, TOSA_INT8);
}

static struct value *residual(struct network *n, struct value *x)
{
    struct value *y = partner(n, x);
    return is_float(x) ? build_binary(n->b, OP_ADD, x, y) : build_quantized_sum(n->b, x, y);
}

/* A product with an earlier result, or with a reduction of one. */
static struct value *gate(struct network *n, struct value *x)
{
    struct builder *b = n->b;
    struct value *y = partner(n, x);
    for (int64_t i = pick(b, 0, 2); i > 0; i--)
        y = build_reduce(b, PICK_FROM(b, OP_REDUCE_MAX, OP_REDUCE_MIN), y, (int)pick(b, 0, 3));
    return requantize(b, build_mul(b, x, is_float(x) ? build_unary(b, OP_SIGMOID, y) : y, 0), 1);
}

static struct value *normalization(struct network *n, struct value *x)
{
    if (is_float(x))
        return x->shape[3] > 7 && pick(n->b, 0, 1) ? build_float_layer_norm(n->b, x)
                                                   : build_float_softmax(n->b, x);
    int64_t kind = pick(n->b, 0, 2);
    return (kind == 0   ? build_interpolated_softmax
            : kind == 1 ? build_tabulated_softmax
                        : build_quantized_layer_norm)(n->b, x);
}

static struct value *transposition(struct network *n, struct value *x)
{
    static const int32_t perms[][4] = {
        {0, 3, 1, 2}, {0, 2, 3, 1}, {0, 2, 1, 3}, {0, 1, 2, 3}, {1, 0, 3, 2}};
    return build_transpose(n->b, x, perms[pick(n->b, 0, COUNT_OF(perms) - 1)]);
}

static struct value *reshaping(struct network *n, struct value *x)
{
    const int64_t *d = x->shape;
    return build_reshape(n->b, x,
                         pick(n->b, 0, 1) ? SHAPE(1, d[0] * d[1], d[3], d[2])
                                          : SHAPE(d[0], 1, d[1] * d[2], d[3]));
}

static struct value *resizing(struct network *n, struct value *x)
{
    struct builder *b = n->b;
    struct shape out = shape_of(x), start = {.rank = 4};
    int64_t kind = pick(b, 0, 2), axis = pick(b, 1, 3);
    if (kind == 0) {
        out.dims[axis] *= 2;
        x = BUILD(b, OP_CONCAT, x->dtype, out, x, partner(n, x));
        x->producer->attr.axis = (int32_t)axis;
        return x;
    }
    if (kind == 1) {
        struct value *padding = build_constant(b, TOSA_SHAPE, SHAPE(8), 0, 0);
        out.dims[axis] += ((int64_t *)padding->data)[2 * axis + pick(b, 0, 1)] = 1;
        return BUILD(b, OP_PAD, x->dtype, out, x, padding, zero_point(b, x));
    }
    out.dims[axis] -= start.dims[axis] = pick(b, 0, out.dims[axis] / 2);
    return BUILD(b, OP_SLICE, x->dtype, out, x, build_shape(b, start), build_shape(b, out));
}

/* Any value that is not a parameter. */
static struct value *any_result(struct builder *b)
{
    return b->block->nodes[pick(b, 0, (int64_t)b->block->n_nodes - 1)]->out[0];
}

struct builder random_network(uint64_t seed, bool floats)
{
    static layer_fn *const layers[] = {
        convolution, convolution, convolution, attention,     activation,    activation, activation,
        residual,    residual,    gate,        normalization, transposition, reshaping,  resizing};
    struct builder built = builder_new(seed), *b = &built;
    struct network n = {b, .count = 1};
    n.results[0] =
        build_input(b, floats ? TOSA_FP32 : TOSA_INT8,
                    SHAPE(PICK_FROM(b, 1, 1, 2), pick(b, 1, 7), pick(b, 1, 7), pick(b, 1, 24)));
    for (size_t count = (size_t)pick(b, 2, MAX_LAYERS); n.count <= count; n.count++) {
        struct value *x =
            n.results[pick(b, 0, 5) ? n.count - 1 : (size_t)pick(b, 0, (int64_t)n.count - 1)];
        bool large = value_count(x) > MAX_ELEMENTS || x->shape[2] > 30 || x->shape[3] > 60;
        n.results[n.count] = layers[pick(b, 0, COUNT_OF(layers) - 1)](&n, large ? n.results[0] : x);
    }
    build_output(b, n.results[n.count - 1]);
    for (int64_t i = pick(b, -1, 3); i > 0; i--)
        build_output(b, any_result(b));
    tosa_error error;
    if (!graph_verify(b->graph, &error))
        fail_msg("seed %d: %s", (int)seed, error.message);
    return built;
}
