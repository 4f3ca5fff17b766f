/* Finds the layers of few channels that read one input alike, such as a network's heads. */
#include <string.h>

#include "compile/lower/layer/layer.h"

enum { MOST_CHANNELS = 8 }; /* that a vector of any level holds twice */

/* In the order of the block. The first one's step computes them all, ahead of any reader. */
struct siblings {
    size_t count;
    struct layer *layers[MAX_SIBLINGS];
    struct value *results[MAX_SIBLINGS];
};

static bool are_alike(const struct layer_spec *a, const struct layer_spec *b)
{
    return !memcmp(&a->window, &b->window, sizeof a->window) &&
           !memcmp(&a->layout, &b->layout, sizeof a->layout) && a->input_zero == b->input_zero &&
           a->long_sums == b->long_sums && a->epilogue.dtype == b->epilogue.dtype &&
           a->cache == b->cache;
}

void find_siblings(struct compiler *c)
{
    struct siblings **readers = temporary(c, c->block->n_values, sizeof *readers);
    for (size_t i = 0; i < c->block->n_nodes && !c->failed; i++) {
        const struct node *node = c->block->nodes[i];
        struct layer *layer = node->n_out ? facts(c, node->out[0])->layer : NULL;
        if (!layer || !layer->is_last || !layer->spec.weights || layer->residual ||
            layer->spec.window.out_channels > MOST_CHANNELS)
            continue;
        struct siblings *s = readers[layer->input->id];
        if (!s || s->count == MAX_SIBLINGS || !are_alike(&s->layers[0]->spec, &layer->spec))
            s = readers[layer->input->id] = temporary(c, 1, sizeof *s);
        if (!s)
            return;
        s->layers[s->count] = layer;
        s->results[s->count++] = node->out[0];
        if (s->count > 1)
            s->layers[0]->siblings = layer->siblings = s;
    }
}

bool lower_siblings(struct compiler *c, const struct layer *layer)
{
    const struct siblings *s = layer->siblings;
    if (!s)
        return false;
    struct layer_step steps[MAX_SIBLINGS], joint;
    for (size_t i = 0; i < s->count; i++) {
        if (!prepare_layer(c, s->layers[i]) || !s->layers[i]->step.joins)
            return c->failed;
        steps[i] = s->layers[i]->step;
    }
    facts(c, s->results[0])->needed = true;
    if (layer != s->layers[0])
        return true;
    if (layer_kernels_at(c->level)->join(s->count, steps, layer->spec.cache, &c->plan->pool,
                                         &joint))
        add_step(c, &(struct draft){joint.name, joint.kernel, joint.params, joint.units, joint.cost,
                                    joint.scratch_size, .n_in = 1, .in = &layer->input,
                                    .n_out = s->count, .out = s->results});
    else
        checked(c, NULL);
    return true;
}
