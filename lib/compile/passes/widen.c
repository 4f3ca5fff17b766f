/* Lets convolutions and products of FP8 ride on the kernels of 16-bit floats, which hold every FP8
 * value exactly. */
#include "compile/passes/passes.h"

static bool sums_products(enum op op)
{
    return op == OP_CONV2D || op == OP_CONV3D || op == OP_DEPTHWISE_CONV2D ||
           op == OP_TRANSPOSE_CONV2D || op == OP_MATMUL || op == OP_MATMUL_T;
}

static bool widen(struct compiler *c, struct node *node, void *context)
{
    (void)context;
    if (!sums_products(node->op) || !dtype_is_float(node->out[0]->dtype) ||
        !node->in[node->n_in - 1]->data || !node->in[node->n_in - 2]->data)
        return true;
    tosa_dtype dtype = node->out[0]->dtype == TOSA_BF16 ? TOSA_BF16 : TOSA_FP16;
    for (size_t i = 0; i < node->n_in; i++) {
        struct value *in = node->in[i];
        if (dtype_width(in->dtype) > 8)
            continue;
        struct value *wide = add_value(c, dtype, in->rank, in->shape);
        struct node *cast = add_node(c, node, OP_CAST, 1, &in, wide);
        if (!cast)
            break;
        cast->attr = (struct attributes){0};
        node->in[i] = wide;
    }
    return true;
}

void widen_floats(struct compiler *c)
{
    rewrite(c, widen, NULL);
}
