/* Lays out a depthwise convolution's input and weights. */
#include "kernels/layer/depthwise.h"
#include "kernels/layer/methods.h"

enum { BAND_SIZE = 96 << 10 }; /* of staged input */

static bool can_roll(const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    if (w->kernel[0] != 3 || w->kernel[1] != 3)
        return false;
    if (spec->input_dtype == TOSA_FP32)
        return w->stride[1] <= 2 && w->dilation[1] == 1 && w->channels % LANES == 0;
    return (w->stride[0] == 1 || (w->stride[0] == 2 && w->dilation[0] == 1)) &&
           spec->weight_zero != INT8_MIN;
}

/* A tap's place among the slots of all groups. */
static size_t slot_of(const struct depthwise *d, size_t tap)
{
    return d->rolls && d->kind == BYTES_BY_BYTES ? tap / 3 * 4 + tap % 3 : tap;
}

static void plan_input(struct depthwise *d, const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    enum conversion conversion = spec->input_dtype == TOSA_INT8 ? WIDEN_BYTES : AS_IT_IS;
    d->kind = spec->input_dtype == TOSA_FP32 ? FLOATS_BY_FLOATS : SHORTS_BY_SHORTS;
    if (HAS_DOT_I8 && spec->input_dtype == TOSA_INT8 && spec->epilogue.dtype == TOSA_INT8 &&
        (!spec->weight_zero || can_roll(spec))) {
        d->kind = BYTES_BY_BYTES;
        conversion = BYTE_OFFSET ? OFFSET_BYTES : AS_IT_IS;
    }
    size_t width = divide_up(window_span(w, 1, w->out[1]), w->stride[1]);
    d->stage = plan_stage(spec, conversion, w->stride[1], width);

    size_t taps = w->kernel[0] * w->kernel[1], chunk = chunk_vectors(d->kind) * LANES;
    d->weight_zero = spec->weight_zero;
    d->rolls = d->kind != SHORTS_BY_SHORTS && can_roll(spec);
    d->lone = d->kind == BYTES_BY_BYTES && taps % 4 == 1 && !d->rolls;
    d->groups = divide_up(taps - d->lone, group_length(d->kind));
    d->length = w->out[1] * w->channels;
    size_t shared = min_int(chunk, w->channels & -w->channels); /* their greatest common divisor */
    d->phases = min_int(w->channels / shared, divide_up(d->length, chunk));
}

/* Taps that fill up the last group read the first one's input, with a weight of zero. */
static bool plan_offsets(struct depthwise *d, struct pool *pool)
{
    const struct window *w = &d->window;
    const struct stage *stage = &d->stage;
    size_t taps = w->kernel[0] * w->kernel[1];
    uint32_t *offsets = pool_alloc(pool, taps + 3, sizeof *offsets);
    for (size_t tap = 0; offsets && tap < taps; tap++) {
        size_t y = tap / w->kernel[1] * w->dilation[0], x = tap % w->kernel[1] * w->dilation[1];
        offsets[slot_of(d, tap)] =
            y * stage->pitch +
            (x % stage->phases * stage->width + x / stage->phases) * stage->pixel;
    }
    d->offsets = offsets;
    return offsets;
}

/* Fills in one lane of a phase's bias and weights, whose vectors are `vectors` apart. */
static void pack_lane(const struct depthwise *d, const struct layer_spec *spec, size_t channel,
                      vi32 *first, size_t vector, size_t lane)
{
    size_t taps = d->window.kernel[0] * d->window.kernel[1], length = group_length(d->kind);
    uint32_t bias = (uint32_t)bias_bits(spec, channel);
    for (size_t tap = 0; tap < taps; tap++) {
        vi32 *group = first + (1 + slot_of(d, tap) / length) * chunk_vectors(d->kind) + vector;
        size_t index = tap * d->window.channels + channel;
        size_t slot =
            lane * length + (d->lone && tap + 1 == taps ? vector : slot_of(d, tap) % length);
        if (d->kind == FLOATS_BY_FLOATS) {
            (*(vf32 *)group)[slot] = ((const float *)spec->weights)[index];
            continue;
        }
        int weight = ((const int8_t *)spec->weights)[index] - spec->weight_zero;
        bias -= (uint32_t)(weight * staged_zero(spec, &d->stage));
        if (d->kind == BYTES_BY_BYTES)
            (*(vi8 *)group)[slot] = (int8_t)(weight + spec->weight_zero);
        else
            (*(vi16 *)group)[slot] = (int16_t)weight;
    }
    first[vector][lane] = (int32_t)bias;
}

static bool plan_weights(struct depthwise *d, const struct layer_spec *spec, struct pools pools)
{
    size_t vectors = chunk_vectors(d->kind), chunk = vectors * LANES, count = d->phases * chunk;
    size_t per_phase = (1 + d->groups + d->lone) * vectors;
    vi32 *weights = pool_alloc(pools.lasting, d->phases * per_phase, sizeof *weights);
    size_t *channels = pool_alloc(pools.temporary, count, sizeof *channels);
    if (!weights || !channels)
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t phase = i / chunk, vector = i % chunk / LANES, lane = i % LANES;
        channels[i] = (phase * chunk + element_in(d->kind, vector, lane)) % d->window.channels;
        pack_lane(d, spec, channels[i], weights + phase * per_phase, vector, lane);
    }
    d->weights = weights;
    return plan_finish(&d->finish, spec, count, channels, pools.lasting);
}

bool prepare_depthwise(const struct layer_spec *spec, struct pools pools, struct layer_step *step)
{
    const struct window *w = &spec->window;
    struct depthwise *d = pool_alloc(pools.lasting, 1, sizeof *d);
    if (!d)
        return false;
    d->window = *w;
    plan_input(d, spec);
    d->bands = plan_bands(w->batch, w->out[0], BAND_SIZE / (d->stage.pitch * w->stride[0]),
                          TILE / chunk_vectors(d->kind), spec->threads);
    static const char *const names[] = {[TOSA_INT8] = "depthwise_i8",
                                        [TOSA_INT16] = "depthwise_i16",
                                        [TOSA_FP32] = "depthwise_f32"};
    *step = (struct layer_step){
        .name = names[spec->input_dtype],
        .kernel = convolve_depthwise,
        .params = d,
        .units = d->bands.count,
        .scratch_size = d->rolls && d->kind == FLOATS_BY_FLOATS
                            ? 0
                            : stage_size(&d->stage, window_span(w, 0, d->bands.rows)),
        .cost = product_cost(w->batch * w->out[0], 2 * d->groups, divide_up(d->length, LANES)),
    };
    return plan_offsets(d, pools.lasting) && plan_weights(d, spec, pools);
}
