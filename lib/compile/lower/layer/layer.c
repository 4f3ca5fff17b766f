#include "compile/lower/layer/layer.h"

/* Each value on the way gets a layer that ends there, and lowering uses those that it needs. */
void find_layers(struct compiler *c)
{
    for (size_t i = 0; i < c->block->n_nodes && !c->failed; i++) {
        const struct node *node = c->block->nodes[i];
        struct layer layer;
        if (!start_layer(c, node, &layer))
            continue;
        for (struct value *result = node->out[0]; result; result = extend_layer(c, &layer, result))
            facts(c, result)->layer = checked(c, pool_copy(&c->graph->pool, &layer, sizeof layer));
    }
}

/* Where the clamp hides every negative result, the way that they round does not matter. */
static const struct channel_scale *simplest_scales(struct compiler *c,
                                                   const struct layer_spec *spec)
{
    const struct epilogue *epilogue = &spec->epilogue;
    if (!epilogue->scales || epilogue->low < epilogue->zero_point)
        return epilogue->scales;
    struct channel_scale *scales = temporary(c, spec->window.out_channels, sizeof *scales);
    for (size_t i = 0; scales && i < spec->window.out_channels; i++) {
        struct channel_scale s = epilogue->scales[i];
        scales[i] =
            s.away ? (struct channel_scale){s.addend / 2, s.multiplier, .right = s.right - 1} : s;
    }
    return scales;
}

static bool prepare(struct compiler *c, const struct layer *layer, struct layer_step *step)
{
    struct layer_spec spec = layer->spec;
    struct facts *weights = facts(c, layer->weights);
    if (!weights->packing)
        weights->packing = temporary(c, 1, sizeof *weights->packing);
    spec.packing = weights->packing;
    spec.epilogue.scales = simplest_scales(c, &spec);
    if (c->failed)
        return false;
    struct pools pools = {&c->plan->pool, &c->graph->pool};
    return layer_kernels_at(c->level)->prepare(&spec, pools, step) || checked(c, NULL);
}

bool lower_layer(struct compiler *c, const struct node *node)
{
    const struct layer *layer = facts(c, node->out[0])->layer;
    struct layer_step step;
    if (!layer || !prepare(c, layer, &step))
        return false;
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
