/* Lets convolutions and products of narrow floats ride on the FP32 kernels. Their sums then round
 * once, at the end, which is within what TOSA allows any accumulator. */
#include "compile/passes/passes.h"

static bool sums_products(enum op op)
{
    return op == OP_CONV2D || op == OP_CONV3D || op == OP_DEPTHWISE_CONV2D ||
           op == OP_TRANSPOSE_CONV2D || op == OP_MATMUL || op == OP_MATMUL_T;
}

static struct value *add_cast(struct compiler *c, const struct node *origin, struct value *in,
                              struct value *out)
{
    struct node *cast = add_node(c, origin, OP_CAST, 1, &in, out);
    if (cast)
        cast->attr = (struct attributes){0};
    return out;
}

static struct value *add_wide(struct compiler *c, const struct value *like)
{
    return add_value(c, TOSA_FP32, like->rank, like->shape);
}

static bool widen(struct compiler *c, struct node *node, void *context)
{
    (void)context;
    if (!sums_products(node->op) || !dtype_is_float(node->out[0]->dtype) ||
        !node->in[node->n_in - 1]->data || !node->in[node->n_in - 2]->data)
        return true;
    for (size_t i = 0; i < node->n_in && !c->failed; i++) {
        struct value *in = node->in[i];
        struct value *wide = in->dtype == TOSA_FP32 ? in : add_cast(c, node, in, add_wide(c, in));
        node->in[i] = c->failed ? in : wide;
    }
    node->attr.acc_type = TOSA_FP32;
    if (node->out[0]->dtype == TOSA_FP32)
        return true;
    struct value *wide = add_wide(c, node->out[0]);
    add_node(c, node, node->op, node->n_in, node->in, wide);
    add_cast(c, node, wide, node->out[0]);
    return false;
}

void widen_floats(struct compiler *c)
{
    rewrite(c, widen, NULL);
}
