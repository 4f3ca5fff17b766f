/* What a layer's epilogue can absorb, and the exact form of its RESCALE. */
#include <math.h>

#include "base/arith.h"
#include "compile/lower/layer/layer.h"
#include "compile/lower/tensor/byte_sum.h"

static bool fits_shifted(struct range range, int bits)
{
    return range.low >= -(INT64_C(1) << bits) && range.high < INT64_C(1) << bits;
}

/* Finds the form in which the result is the high half of one product, shifted. */
static bool plan_scale(int64_t multiplier, int shift, bool twice, struct range sums,
                       struct channel_scale *scale)
{
    int64_t addend = INT64_C(1) << (shift - 1);
    twice = twice && shift > 31;
    /* A channel that training left dead has a tiny scale, and one result for all its sums. */
    int64_t slack = twice ? 1 << 30 : 0;
    if (fits_shifted(sums, 31)) {
        int64_t least = (sums.low * multiplier + addend - slack) >> shift;
        if (least == (sums.high * multiplier + addend + slack) >> shift) {
            *scale = (struct channel_scale){clamp_int(least, -65536, 65536) * (INT64_C(1) << 32)};
            return true;
        }
    }
    if (twice)
        addend += sums.high < 0 ? -(1 << 30) : 1 << 30;
    /* A negative sum gets 2^31 less. Once all is doubled, that is 1 in the high half. */
    bool away = twice && sums.low < 0 && sums.high >= 0;
    for (; shift < 32 && multiplier < 1 << 30; shift++) {
        multiplier *= 2;
        addend *= 2;
    }
    int left = away ? 1 : max_int(32 - shift, 0);
    *scale =
        (struct channel_scale){addend << left, (int32_t)multiplier, left, shift + left - 32, away};
    return fits_shifted(sums, 31 - left);
}

static bool absorb_rescale(struct compiler *c, struct layer *layer, const struct node *node)
{
    struct epilogue *epilogue = &layer->spec.epilogue;
    const struct value *out = node->out[0];
    size_t channels = layer->spec.window.out_channels;
    for (size_t i = 1; i < node->n_in; i++)
        if (!node->in[i]->data)
            return false;
    if (!layer->sums || epilogue->scales || layer->spec.weight_dtype != TOSA_INT8 ||
        (out->dtype != TOSA_INT8 && out->dtype != TOSA_INT16) || node->attr.input_unsigned ||
        node->attr.output_unsigned || constant_int(node->in[3], 0) != 0 ||
        (node->attr.per_channel && (size_t)out->shape[out->rank - 1] != channels))
        return false;

    /* One scale for the tensor gets one form, which the kernels then keep only once. */
    struct range widest = layer->sums[0];
    for (size_t i = 0; i < channels; i++)
        widest = (struct range){min_int(widest.low, layer->sums[i].low),
                                max_int(widest.high, layer->sums[i].high)};
    struct channel_scale *scales = temporary(c, channels, sizeof *scales);
    for (size_t i = 0; i < channels; i++) {
        int64_t multiplier = constant_int(node->in[1], node->attr.per_channel ? i : 0);
        int shift = (int)constant_int(node->in[2], node->attr.per_channel ? i : 0);
        struct range sums = node->attr.per_channel ? layer->sums[i] : widest;
        if (!scales || multiplier < 0 || shift < 2 || shift > 62 ||
            (c->options->strict && node->attr.scale32 && !fits_shifted(sums, shift - 1)) ||
            !plan_scale(multiplier, shift, node->attr.rounding == DOUBLE_ROUND, sums, &scales[i]))
            return false;
    }
    *epilogue = (struct epilogue){out->dtype, scales, (int32_t)constant_int(node->in[4], 0),
                                  (int32_t)dtype_min(out->dtype), (int32_t)dtype_max(out->dtype)};
    return true;
}

static bool absorb_clamp(struct epilogue *e, const struct attributes *attr)
{
    if (e->dtype == TOSA_FP32) {
        e->float_low = (float)fmin(fmax(e->float_low, attr->min.f), attr->max.f);
        e->float_high = (float)fmin(fmax(e->float_high, attr->min.f), attr->max.f);
        return !attr->ignore_nan;
    }
    e->low = (int32_t)clamp_int(e->low, attr->min.i, attr->max.i);
    e->high = (int32_t)clamp_int(e->high, attr->min.i, attr->max.i);
    return e->scales && !e->sum && !e->table;
}

static bool absorb_float_residual(struct layer *layer, const struct node *node,
                                  const struct value *result)
{
    struct epilogue *e = &layer->spec.epilogue;
    if (e->dtype != TOSA_FP32 || layer->spec.order == DEPTHWISE || e->adds_residual ||
        e->float_low > -INFINITY || e->float_high < INFINITY)
        return false;
    e->adds_residual = true;
    layer->residual = node->in[node->in[0] == result];
    return value_count(layer->residual) == value_count(result);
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
    if (node->op == OP_ADD)
        return absorb_float_residual(layer, node, result);
    if (node->in[0] != result)
        return false;
    if (node->op == OP_RESCALE)
        return absorb_rescale(c, layer, node);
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
