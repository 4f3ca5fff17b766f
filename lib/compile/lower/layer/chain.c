/* Decides which layers run as a chain. */
#include "kernels/layer/chain.h"

#include <math.h>

#include "base/arith.h"
#include "compile/lower/layer/layer.h"

/* In bytes. A smaller tensor stays in a core's second cache anyway. All of a chain's windows and
 * weights should stay there, since each strip comes back to them. */
enum { LEAST_TENSOR = 384 << 10, MOST_HELD = 768 << 10 };

/* In nanoseconds. A run can be cancelled only between units. */
enum { UNIT_COST = 2000000, MOST_STRIP_COST = 200000 };

/* Links, last first. */
struct links {
    size_t count, held;
    struct link links[MAX_LINKS];
    const struct layer *layers[MAX_LINKS];
};

static bool add_link(struct links *l, const struct layer *layer)
{
    const struct layer_step *step = &layer->step;
    const struct layer_spec *spec = &layer->spec;
    struct link link = {*step, spec->window, tosa_dtype_size(spec->input_dtype),
                        tosa_dtype_size(spec->epilogue.dtype)};
    size_t held = l->held + value_size(layer->weights);
    if (l->count) {
        link.capacity = link_capacity(&link, &l->links[l->count - 1]);
        held += link.capacity;
        if (2 * link.capacity > value_size(l->layers[l->count - 1]->input))
            return false;
    }
    if (step->pack || layer->input_scales || held > MOST_HELD ||
        step->cost / (double)link_strips(&link) > MOST_STRIP_COST)
        return false;
    l->held = held;
    l->links[l->count] = link;
    l->layers[l->count++] = layer;
    return true;
}

static const struct value *first_input(const struct links *l)
{
    return l->layers[l->count - 1]->input;
}

static bool is_worth_linking(const struct compiler *c, const struct value *value)
{
    const struct layer *layer = facts(c, value)->layer;
    return layer && !layer->siblings && sole_user(c, value) && !facts(c, value)->needed &&
           value_size(value) >= LEAST_TENSOR;
}

static bool add_producer(struct compiler *c, struct links *l)
{
    struct layer *layer = facts(c, first_input(l))->layer;
    return l->count < MAX_LINKS && prepare_layer(c, layer) && add_link(l, layer);
}

/* A chain that must end early ends at its smallest tensor. */
static void cut(struct links *l)
{
    for (size_t i = l->count; i-- > 0;)
        if (value_size(l->layers[i]->input) < value_size(first_input(l)))
            l->count = i + 1;
}

bool lower_chain(struct compiler *c, const struct layer *last, struct value *result)
{
    if (!is_worth_linking(c, last->input))
        return false;
    struct links l = {0};
    for (bool more = add_link(&l, last); more && is_worth_linking(c, first_input(&l));) {
        more = add_producer(c, &l);
        if (!more)
            cut(&l);
    }
    struct chain *chain = l.count > 1 ? lasting(c, 1, sizeof *chain) : NULL;
    if (!chain)
        return c->failed;

    struct value *in[1 + MAX_LINKS] = {l.layers[l.count - 1]->input};
    struct draft draft = {"layer_chain", run_chain,  chain,         .n_in = 1 + l.count,
                          .in = in,      .n_out = 1, .out = &result};
    chain->n_links = l.count;
    for (size_t i = 0; i < l.count; i++) {
        const struct layer *layer = l.layers[l.count - 1 - i];
        struct link *link = &chain->links[i];
        *link = l.links[l.count - 1 - i];
        in[1 + i] = layer->residual ? layer->residual : in[0];
        draft.cost += link->step.cost;
        draft.scratch_size = max_int(draft.scratch_size, size_aligned(link->step.scratch_size));
    }
    for (size_t i = 0; i < l.count; i++) {
        chain->links[i].offset = draft.scratch_size;
        draft.scratch_size += chain->links[i].capacity;
    }
    double threads = c->plan->threads, units = threads * ceil(draft.cost / UNIT_COST / threads);
    chain->units = draft.units = (size_t)fmin(units, (double)link_strips(&l.links[0]));
    add_step(c, &draft);
    return true;
}
