/* What a layer's epilogue can absorb. */
#include <math.h>

#include "base/arith.h"
#include "compile/lower/layer/layer.h"
#include "compile/lower/tensor/byte_sum.h"

/* Rounding keeps the order of numbers, so a clamp may come before the rounding that it followed. */
static bool absorb_clamp(struct epilogue *e, const struct attributes *attr)
{
    if (dtype_is_float(e->dtype)) {
        e->float_low = (float)fmin(fmax(e->float_low, attr->min.f), attr->max.f);
        e->float_high = (float)fmin(fmax(e->float_high, attr->min.f), attr->max.f);
        return !attr->ignore_nan;
    }
    e->low = (int32_t)clamp_int(e->low, attr->min.i, attr->max.i);
    e->high = (int32_t)clamp_int(e->high, attr->min.i, attr->max.i);
    return (e->scales || e->long_scales) && e->dtype != TOSA_INT32 && !e->sum && !e->table;
}

/* A graph that casts down and up again wants that rounding, so only the first of the two joins. */
static bool absorb_cast(struct layer *layer, tosa_dtype dtype)
{
    struct epilogue *e = &layer->spec.epilogue;
    if (!dtype_is_float(e->dtype) || !is_layer_float(dtype) || layer->narrowed)
        return false;
    layer->narrowed = dtype != TOSA_FP32;
    e->dtype = dtype;
    return true;
}

static bool absorb_arithmetic(struct compiler *c, struct layer *layer, const struct node *node,
                              const struct value *result)
{
    struct epilogue *e = &layer->spec.epilogue;
    if (!dtype_is_float(e->dtype) || e->adds_residual || e->float_low > -INFINITY ||
        e->float_high < INFINITY)
        return false;
    if (absorb_affine(c, layer, node, result))
        return true;
    e->adds_residual = true;
    e->residual_dtype = e->dtype;
    layer->residual = node->in[node->in[0] == result];
    return node->op == OP_ADD && layer->spec.layout.order != DEPTHWISE &&
           value_count(layer->residual) == value_count(result);
}

static bool absorb_table(struct compiler *c, struct epilogue *e, const struct value *table)
{
    if (e->dtype != TOSA_INT8 || e->table || !table->data)
        return false;
    e->table = lasting_data(c, table);
    return true;
}

static bool absorb(struct compiler *c, struct layer *layer, const struct node *node,
                   const struct value *result)
{
    if (node->op == OP_ADD || node->op == OP_SUB || node->op == OP_MUL)
        return absorb_arithmetic(c, layer, node, result);
    if (node->in[0] != result)
        return false;
    if (node->op == OP_RESCALE)
        return absorb_rescale(c, layer, node);
    if (node->op == OP_CAST)
        return absorb_cast(layer, node->out[0]->dtype);
    if (node->op == OP_CLAMP)
        return absorb_clamp(&layer->spec.epilogue, &node->attr);
    if (node->op == OP_TABLE)
        return absorb_table(c, &layer->spec.epilogue, node->in[1]);
    return node->op == OP_RESHAPE;
}

/* The first INT8 value that `result` leads to through INT32 ones, or the CLAMP of that. */
static struct value *next_bytes(const struct compiler *c, struct value *result)
{
    enum { MAX_STEPS = 6 };
    for (int step = 0; step < MAX_STEPS; step++) {
        const struct node *node = sole_user(c, result);
        if (!node || node->n_out != 1)
            return NULL;
        result = node->out[0];
        if (result->dtype == TOSA_INT8) {
            node = sole_user(c, result);
            return node && node->op == OP_CLAMP ? node->out[0] : result;
        }
    }
    return NULL;
}

static struct value *absorb_byte_residual(struct compiler *c, struct layer *layer,
                                          struct value *result)
{
    struct epilogue *e = &layer->spec.epilogue;
    struct value *out =
        e->dtype == TOSA_INT8 && !e->sum && !e->table ? next_bytes(c, result) : NULL;
    struct byte_sum_match match;
    if (!out || facts(c, out)->layer || !find_byte_sum(c, out, &match))
        return NULL;
    int own = match.operands[1] == result;
    if (match.operands[own] != result || match.operands[!own] == result || !match.exclusive[own] ||
        !solve_byte_sum(c, &match))
        return NULL;
    e->sum = lasting_copy(c, &match.sum, sizeof match.sum);
    e->residual_first = own;
    layer->residual = match.operands[!own];
    return out;
}

struct value *extend_layer(struct compiler *c, struct layer *layer, struct value *result)
{
    struct value *sum = absorb_byte_residual(c, layer, result);
    if (sum)
        return sum;
    const struct node *node = sole_user(c, result);
    if (!node || node->n_out != 1 || facts(c, node->out[0])->layer ||
        value_count(node->out[0]) != value_count(result))
        return NULL;
    return absorb(c, layer, node, result) ? node->out[0] : NULL;
}
