#include "compile/lower/layer/layer.h"

#include <string.h>

/* Each value on the way gets a layer that ends there, and lowering uses those that it needs. */
void find_layers(struct compiler *c)
{
    for (size_t i = 0; i < c->block->n_nodes && !c->failed; i++) {
        const struct node *node = c->block->nodes[i];
        struct layer layer;
        if (is_attention_product(c, node) || !start_layer(c, node, &layer))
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

bool lower_layer(struct compiler *c, const struct node *node)
{
    const struct layer *layer = facts(c, node->out[0])->layer;
    struct layer_step step;
    if (!layer)
        return false;
    if (!layer_kernels_at(c->level)->prepare(&layer->spec, &c->plan->pool, &step))
        return checked(c, NULL);
    struct value *in[] = {
        [LAYER_INPUT] = layer->input,
        [LAYER_RESIDUAL] = layer->residual ? layer->residual : layer->input,
        [LAYER_PACKED] = step.pack ? add_buffer(c, step.packed_size) : layer->input,
    };
    if (step.pack)
        add_step(c, &(struct draft){"pack", step.pack, step.params, step.pack_units,
                                    .cost = (double)step.packed_size / 12, .n_in = 1,
                                    .in = &layer->weights, .n_out = 1, .out = &in[LAYER_PACKED]});
    add_step(c,
             &(struct draft){step.name, step.kernel, step.params, step.units, step.cost,
                             step.scratch_size, .n_in = 3, .in = in, .n_out = 1, .out = node->out});
    return true;
}
