/* Pools, and reductions over an axis that is not the innermost. */
#include "kernels/tensor/pool.h"

#include <stdlib.h>

#include "base/arith.h"
#include "compile/lower/tensor/tensor.h"
#include "compile/passes/ranges.h"
#include "compile/passes/sample.h"

static void describe_reduction(const struct compiler *c, const struct node *node, struct pooling *p)
{
    const struct value *in = node->in[0];
    int axis = node->attr.axis;
    p->searches = node->op == OP_ARGMAX || node->op == OP_ARGMIN;
    p->checks = p->fold == FOLD_SUM && !range_within(exact_range(c, node), dtype_range(TOSA_INT32));
    p->batch = shape_count(axis, in->shape);
    p->channels = shape_count(in->rank - axis - 1, in->shape + axis + 1);
    p->x = (struct pool_axis){in->shape[axis], 1, in->shape[axis], 1, 0};
    p->y = (struct pool_axis){1, 1, 1, 1, 0};
}

/* A mean starts by taking the zero point off, and widening. The sum can do that on its way. */
static struct value *summed_value(const struct compiler *c, const struct node *node,
                                  struct pooling *p)
{
    const struct node *rescale = node->op == OP_REDUCE_SUM ? absorbable(c, node->in[0]) : NULL;
    if (p->checks || !rescale || rescale->op != OP_RESCALE ||
        dtype_width(rescale->in[0]->dtype) > 16 || !has_uniform_parameters(rescale) ||
        constant_int(rescale->in[1], 0) != 1 << 30 || constant_int(rescale->in[2], 0) != 30)
        return node->in[0];
    p->from = rescale->in[0]->dtype;
    p->output_zp = (int32_t)(-rescale_zero_point(rescale, INPUT_SIDE) * p->x.size);
    return rescale->in[0];
}

static struct pool_axis pooled_axis(const struct node *node, int axis)
{
    const struct attributes *attr = &node->attr;
    return (struct pool_axis){node->in[0]->shape[axis + 1], node->out[0]->shape[axis + 1],
                              attr->kernel[axis], attr->stride[axis], attr->pad[2 * axis]};
}

static int64_t count_taps(const struct pooling *p)
{
    return min_int(p->y.kernel, p->y.size) * min_int(p->x.kernel, p->x.size);
}

static bool describe_pool(const struct compiler *c, const struct node *node, struct pooling *p)
{
    p->averages = p->fold == FOLD_SUM || p->fold == FOLD_FLOAT_SUM;
    p->batch = (size_t)node->in[0]->shape[0];
    p->channels = (size_t)node->in[0]->shape[3];
    p->y = pooled_axis(node, 0);
    p->x = pooled_axis(node, 1);
    if (p->averages && (!node->in[1]->data || !node->in[2]->data))
        return false;
    if (p->fold != FOLD_SUM)
        return true;
    p->input_zp = (int32_t)constant_int(node->in[1], 0);
    p->output_zp = (int32_t)constant_int(node->in[2], 0);
    /* The kernel sums before it takes the zero point off, so it can check only INT16, whose is 0. A
     * strict run also asks whether the sum fits with the zero point taken off. */
    int64_t largest = dtype_max(p->from) + 1 + (c->options->strict ? llabs(p->input_zp) : 0);
    p->checks = count_taps(p) * largest > INT64_C(1) << 31;
    return !p->checks || (!p->input_zp && count_taps(p) <= 1 << 30);
}

/* In nanoseconds. Pixels that are a stride of 1 apart fill the lanes together. */
static double pool_cost(const struct pooling *p)
{
    int64_t pixels = p->x.stride == 1 ? p->x.results : 1;
    int64_t bytes = pixels * p->channels * (p->fold == FOLD_MAX ? tosa_dtype_size(p->from) : 4);
    int64_t groups = p->batch * p->y.results * (p->x.results / pixels);
    double vectors = (double)groups * (double)divide_up(bytes, 32);
    return 20 + vectors * (2 + (double)count_taps(p) * (bytes < 128 ? 1 : 0.5));
}

bool lower_pool(struct compiler *c, const struct node *node)
{
    bool pools = op_kind(node->op) == POOL_OP;
    if ((!pools && !is_reduction(node)) || !rides_lanes(node->in[0]->dtype))
        return false;
    struct pooling p = {node->in[0]->dtype, node->out[0]->dtype, .fold = fold_of(node)};
    if (!pools)
        describe_reduction(c, node, &p);
    else if (!describe_pool(c, node, &p))
        return false;
    struct value *in = summed_value(c, node, &p);
    size_t pixels = p.batch * (size_t)(p.y.results * p.x.results);
    struct draft draft = {pools ? "pool" : "reduce",
                          pool_kernels_at(c->level)->pool,
                          lasting_copy(c, &p, sizeof p),
                          .units = pixels * divide_up(p.channels, POOL_CHANNELS),
                          .cost = pool_cost(&p),
                          .n_in = p.checks && pools ? 3 : 1,
                          .in = p.checks ? node->in : &in,
                          .n_out = 1,
                          .out = node->out};
    if (p.checks)
        add_step_with_fallback(c, node, draft, p.channels, POOL_CHANNELS);
    else
        add_step(c, &draft);
    return true;
}
