#include "compile/lower/layer/layer.h"

#include <string.h>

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

/* Each value on the way gets a layer that ends there, and lowering uses those that it needs. */
void find_layers(struct compiler *c)
{
    for (size_t i = 0; i < c->block->n_nodes && !c->failed; i++) {
        const struct node *node = c->block->nodes[i];
        struct layer layer;
        if (is_attention_product(c, node) ||
            !(start_layer(c, node, &layer) || repeat_layer(c, node, &layer)))
            continue;
        for (struct value *result = node->out[0]; result; result = extend_layer(c, &layer, result))
            facts(c, result)->layer = checked(c, pool_copy(&c->graph->pool, &layer, sizeof layer));
    }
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

bool lower_layer(struct compiler *c, const struct node *node)
{
    const struct layer *layer = facts(c, node->out[0])->layer;
    struct layer_step step;
    if (!layer)
        return false;
    if (!layer_kernels_at(c->level)->prepare(&layer->spec, &c->plan->pool, &step))
        return checked(c, NULL);
    if (lower_chain(c, layer, &step, node->out[0]))
        return true;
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
