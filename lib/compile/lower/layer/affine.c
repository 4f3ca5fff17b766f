/*
 * Sums and products of a layer's floats with a constant for each channel, such as a bias or a batch
 * norm, become one gain and one offset. They are applied in FP32 before the result is rounded: TOSA
 * lets each operator of a sequence have more precision than its type.
 */
#include <math.h>

#include "compile/lower/layer/layer.h"

/* Whether broadcasting a constant to the shape of `result` just repeats it whole. */
static bool repeats_whole(const struct value *constant, const struct value *result)
{
    int axis = constant->rank;
    while (axis > 0 && constant->shape[axis - 1] == result->shape[axis - 1])
        axis--;
    return constant->rank == result->rank && shape_count(axis, constant->shape) == 1;
}

struct affine_key {
    const struct channel_affine *before; /* or NULL */
    size_t period_before, period;
    struct series operand;
    enum op op;
    uint32_t reversed; /* whether the constant comes first */
};

struct channel_affines {
    bool tame; /* none is so large or small that it could make an infinity or NaN of its own */
    struct channel_affine entries[];
};

static struct channel_affine compose(const struct affine_key *key, struct channel_affine a, float x)
{
    if (key->op == OP_MUL)
        return (struct channel_affine){a.gain * x, a.offset == 0 ? a.offset : a.offset * x};
    if (key->op == OP_ADD)
        return (struct channel_affine){a.gain, a.offset + x};
    return key->reversed ? (struct channel_affine){-a.gain, x - a.offset}
                         : (struct channel_affine){a.gain, a.offset - x};
}

static bool is_tame(float x)
{
    return x == 0 || (fabsf(x) > 0x1p-60F && fabsf(x) < 0x1p60F);
}

static void derive_affines(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct affine_key *key = params;
    struct channel_affines *affines = to;
    for (size_t i = 0; i < key->period; i++) {
        float x = load_float(key->operand.dtype, key->operand.data, i % key->operand.count);
        struct channel_affine before =
            key->before ? key->before[i % key->period_before] : (struct channel_affine){1, -0.0F};
        struct channel_affine after = affines->entries[i] = compose(key, before, x);
        if ((key->op == OP_MUL && !is_tame(x)) || !is_tame(after.gain) ||
            !(fabsf(after.offset) < 0x1p60F))
            return;
    }
    affines->tame = true;
}

bool absorb_affine(struct compiler *c, struct layer *layer, const struct node *node,
                   const struct value *result)
{
    struct layer_spec *spec = &layer->spec;
    struct epilogue *e = &spec->epilogue;
    bool reversed = node->in[1] == result;
    const struct value *operand = node->in[!reversed];
    size_t count = value_count(operand), channels = spec->window.out_channels;
    if (!is_constant(c, operand) || !repeats_whole(operand, result) || channels % count ||
        (node->op == OP_MUL && (!node->in[2]->data || constant_int(node->in[2], 0))))
        return false;
    size_t period = count == 1 && e->period <= 1 ? 1 : channels;
    struct affine_key key = {e->affines, e->period, period, keep_series(c, layer, operand),
                             node->op,   reversed};
    size_t size = sizeof(struct channel_affines) + period * sizeof(struct channel_affine);
    const struct channel_affines *affines =
        c->failed
            ? NULL
            : checked(c, (void *)cache_derive(spec->cache, derive_affines, &key, sizeof key, size));
    if (!affines || !affines->tame)
        return false;
    e->affines = affines->entries;
    e->period = period;
    return true;
}
