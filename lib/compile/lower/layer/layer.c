#include "compile/lower/layer/layer.h"

#include <string.h>

#include "base/arith.h"
#include "compile/lower/tensor/tensor.h"

/* ExecuTorch gives the INT48 sums before a residual connection a RESCALE for each reader. Short
 * sums are quicker to compute again than to store and load. */
static bool repeat_layer(struct compiler *c, const struct node *node, struct layer *layer)
{
    enum { MOST_REPEATED_DEPTH = 128 };
    const struct facts *sums = node->op == OP_RESCALE ? facts(c, node->in[0]) : NULL;
    if (!sums || !sums->layer || sums->uses != 2 || node->in[0]->dtype != TOSA_INT48 ||
        !sums->layer->spec.weights || sums->layer->spec.layout.depth > MOST_REPEATED_DEPTH)
        return false;
    *layer = *sums->layer;
    return absorb_rescale(c, layer, node);
}

static size_t size_of_constants(const struct compiler *c)
{
    size_t total = 0;
    for (size_t i = 0; i < c->block->n_values; i++)
        if (is_constant(c, c->block->values[i]) && c->facts[i].uses)
            total = size_add(total, value_size(c->block->values[i]));
    return total;
}

/* Winograd's method takes 36 numbers of 16 or 32 bits for nine weights. A model that is in BF16 or
 * INT4 to be small has only so much `room` for that, and its first layers gain the most. */
static bool may_grow(const struct layer_spec *spec, size_t *room)
{
    const struct window *w = &spec->window;
    if (spec->layout.dtype != TOSA_BF16 && spec->layout.dtype != TOSA_INT4)
        return true;
    size_t size = w->channels * round_up(w->out_channels, 16) * 36 *
                  (spec->layout.dtype == TOSA_BF16 ? 4 : 2);
    if (spec->layout.order != BY_CHANNEL || spec->layout.depth != 9 * w->channels ||
        w->stride[0] * w->stride[1] > 1 || size > *room)
        return false;
    *room -= size;
    return true;
}

/* Some dot products take one side as unsigned. Bytes that only pass from one layer to the next are
 * written so at once. */
static void flip_input(struct compiler *c, const struct node *node, struct layer *layer)
{
    struct layer *writer = facts(c, layer->input)->layer;
    struct epilogue *e = writer ? &writer->spec.epilogue : NULL;
    if (!e || e->dtype != TOSA_INT8 || (e->sum && !e->table) ||
        sole_user(c, layer->input) != node ||
        !layer_kernels_at(c->level)->takes_flipped(&layer->spec))
        return;
    layer->spec.input_is_flipped = true;
    e->flips = !e->table;
    int8_t *table = e->table ? lasting_copy(c, e->table, 256) : NULL;
    for (size_t i = 0; table && i < 256; i++)
        table[i] ^= INT8_MIN;
    e->table = table;
}

/* Lowering goes backwards. Packed in the order of the run, each layer's weights lie where the
 * stream of the one before has begun to fetch. */
static void prepare_in_order(struct compiler *c)
{
    for (size_t i = 0; i < c->block->n_nodes && may_go_on(c); i++) {
        const struct node *node = c->block->nodes[i];
        struct layer *layer = node->n_out ? facts(c, node->out[0])->layer : NULL;
        if (layer && layer->is_last)
            prepare_layer(c, layer);
    }
}

/* Each value on the way gets a layer that ends there, and lowering uses those that it needs. */
void find_layers(struct compiler *c)
{
    enum { CACHED_CONSTANTS = 16 << 20 };
    size_t constants = size_of_constants(c), room = constants / 10;
    for (size_t i = 0; i < c->block->n_nodes && !c->failed; i++) {
        const struct node *node = c->block->nodes[i];
        struct layer layer, *last = NULL;
        if (is_attention_product(c, node) ||
            !(start_layer(c, node, &layer) || repeat_layer(c, node, &layer)))
            continue;
        layer.spec.cached = constants < CACHED_CONSTANTS;
        layer.spec.may_grow = !layer.spec.weight_scales && may_grow(&layer.spec, &room);
        flip_input(c, node, &layer);
        layer.is_last = false;
        for (struct value *result = node->out[0]; result; result = extend_layer(c, &layer, result))
            facts(c, result)->layer = last =
                checked(c, pool_copy(&c->graph->pool, &layer, sizeof layer));
        if (last)
            last->is_last = true;
    }
    find_siblings(c);
    prepare_in_order(c);
}

static void copy_elements(void *to, const void *data, const void *params)
{
    memcpy(to, data, *(const size_t *)params);
}

struct series keep_series(struct compiler *c, struct layer *layer, const struct value *constant)
{
    struct constant *source = constant_of(c, constant);
    size_t size = value_size(constant);
    if (!source)
        return (struct series){0};
    if (source->cache != c->cache)
        layer->spec.cache = source->cache;
    const void *data =
        checked(c, (void *)constant_derive(source, copy_elements, &size, sizeof size, size));
    return (struct series){data, (uint32_t)value_count(constant), constant->dtype};
}

/* Adds the step that makes BF16 of a block-scaled operand, if it is one. */
static struct value *unscaled(struct compiler *c, struct value *data, struct value *scales)
{
    struct value *wide = scales ? add_value(c, TOSA_BF16, data->rank, data->shape) : data;
    if (scales && wide)
        lower_scaled_cast(c, &(struct node){OP_CAST_FROM_BLOCK_SCALED, .n_in = 2,
                                            .in = (struct value *[]){data, scales}, .n_out = 1,
                                            .out = &wide});
    return wide;
}

bool prepare_layer(struct compiler *c, struct layer *layer)
{
    return layer->step.kernel ||
           layer_kernels_at(c->level)->prepare(&layer->spec, &c->plan->pool, &layer->step) ||
           checked(c, NULL);
}

bool lower_layer(struct compiler *c, const struct node *node)
{
    struct layer *layer = facts(c, node->out[0])->layer;
    if (!layer || !prepare_layer(c, layer))
        return false;
    if (lower_siblings(c, layer) || lower_chain(c, layer, node->out[0]))
        return true;
    const struct layer_step step = layer->step;
    struct value *input = unscaled(c, layer->input, layer->input_scales);
    struct value *weights = unscaled(c, layer->weights, layer->weight_scales);
    struct value *in[] = {
        [LAYER_INPUT] = input,
        [LAYER_RESIDUAL] = layer->residual ? layer->residual : input,
        [LAYER_PACKED] = step.pack ? add_buffer(c, step.packed_size) : input,
    };
    if (step.pack)
        add_step(c, &(struct draft){"pack", step.pack, step.params, step.pack_units,
                                    .cost = (double)step.packed_size / 12, .n_in = 1,
                                    .in = &weights, .n_out = 1, .out = &in[LAYER_PACKED]});
    add_step(c,
             &(struct draft){step.name, step.kernel, step.params, step.units, step.cost,
                             step.scratch_size, .n_in = 3, .in = in, .n_out = 1, .out = node->out});
    return true;
}
