/* Lays out a depthwise convolution's input and weights. */
#include "kernels/layer/depthwise.h"
#include "kernels/layer/methods.h"

/* Of input. Integers that roll down the image itself gain more from long columns than from the
 * first cache. */
enum { BAND_SIZE = 96 << 10, ROLLED_BAND_SIZE = 256 << 10 };

/* How many pixels a load of integers may meet, if a stride parts them and they are not staged. */
static size_t count_pieces(const struct layer_spec *spec)
{
    if (!HAS_MASKS || spec->window.stride[1] == 1)
        return 1;
    size_t pixel = spec->window.channels * tosa_dtype_size(spec->input_dtype);
    size_t pieces = divide_up(pixel - common_divisor(pixel, VECTOR_BYTES) + VECTOR_BYTES, pixel);
    return pieces == 3 ? MAX_PIECES : pieces;
}

/* A mask picks whole lanes, by offsets of 32 bits, and what it loads is not widened. */
static bool suits_masks(const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    size_t pixel = w->channels * tosa_dtype_size(spec->input_dtype);
    return pixel % 4 == 0 && (window_span(w, 1, w->out[1]) + w->in[1]) * pixel < 1 << 30 &&
           count_pieces(spec) <= (w->stride[0] == 2 ? MAX_PIECES : 1) &&
           (spec->input_dtype == TOSA_INT16 || spec->epilogue.dtype == TOSA_INT8);
}

static bool can_roll(const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    if (w->kernel[0] != 3 || w->kernel[1] != 3)
        return false;
    if (dtype_is_float(spec->input_dtype))
        return w->stride[1] <= 2 && w->dilation[1] == 1 && w->channels % LANES == 0;
    return (w->stride[0] == 1 || (w->stride[0] == 2 && w->dilation[0] == 1)) &&
           spec->layout.zero != INT8_MIN && tosa_dtype_size(spec->epilogue.dtype) <= 2 &&
           (!HAS_MASKS || suits_masks(spec));
}

static enum product_kind choose_kind(const struct layer_spec *spec)
{
    if (dtype_is_float(spec->input_dtype))
        return FLOATS;
    return HAS_DOT_I8 && spec->input_dtype == TOSA_INT8 && spec->epilogue.dtype == TOSA_INT8 &&
                   (!spec->layout.zero || can_roll(spec))
               ? BYTES
               : SHORTS;
}

/* A tap's place among the slots of all groups. Rolling integers have four for each row. */
static size_t slot_of(const struct taps *taps, size_t tap)
{
    return taps->rolls && taps->kind != FLOATS ? tap / 3 * 4 + tap % 3 : tap;
}

static struct taps plan_taps(const struct layer_spec *spec)
{
    struct taps taps = {.kind = choose_kind(spec)};
    taps.rolls = can_roll(spec);
    taps.lone = taps.kind == BYTES && spec->layout.depth % 4 == 1 && !taps.rolls;
    taps.groups =
        divide_up(slot_of(&taps, spec->layout.depth - 1) + 1 - taps.lone, group_length(taps.kind));
    return taps;
}

static void plan_input(struct depthwise *d, const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    enum product_kind kind = d->taps.kind;
    d->slides = kind == FLOATS && !d->taps.rolls && w->kernel[0] >= 3 && w->stride[0] == 1 &&
                w->dilation[0] == 1;
    size_t pixel = w->stride[0] * w->stride[1] * w->channels * 4 / group_length(kind);
    struct band_limits limits = {
        (kind == FLOATS || is_staged(&d->taps) ? BAND_SIZE : ROLLED_BAND_SIZE) / pixel,
        .roomy = 8 * BAND_SIZE / pixel,
        .most = UNIT_OPERATIONS * (size_t)LANES / (w->channels * (2 * d->taps.groups + 6)),
        .halo = {window_halo(w, 0), window_halo(w, 1)},
        .step = {d->slides       ? SLIDING_ROWS
                 : d->taps.rolls ? 2
                                 : TILE / chunk_vectors(kind),
                 1},
        .parts = spec->threads,
    };
    d->bands = plan_bands(w->batch, w->out, limits);
    enum conversion conversion = kind != BYTES ? widening(spec->input_dtype)
                                 : BYTE_OFFSET ? OFFSET_BYTES
                                               : AS_IT_IS;
    size_t width = divide_up(window_span(w, 1, d->bands.columns), w->stride[1]);
    d->stage = plan_stage(spec, conversion, w->stride[1], width);

    /* A short row needs only its own phases. A power of two of them suits many plans. */
    size_t chunk = chunk_vectors(kind) * LANES, needed = 1;
    size_t shared = min_int(chunk, w->channels & -w->channels); /* their greatest common divisor */
    while (needed * chunk < d->bands.columns * w->channels)
        needed *= 2;
    d->phases = min_int(w->channels / shared, needed);
}

/* Taps that fill up the last group read the first one's input, with a weight of zero. */
static bool plan_offsets(struct depthwise *d, struct pool *pool)
{
    const struct window *w = &d->window;
    const struct stage *stage = &d->stage;
    size_t taps = w->kernel[0] * w->kernel[1];
    size_t *offsets = pool_alloc(pool, taps + 3, sizeof *offsets);
    for (size_t tap = 0; offsets && tap < taps; tap++) {
        size_t y = tap / w->kernel[1] * w->dilation[0], x = tap % w->kernel[1] * w->dilation[1];
        offsets[slot_of(&d->taps, tap)] =
            y * stage->pitch +
            (x % stage->phases * stage->width + x / stage->phases) * stage->pixel;
    }
    d->offsets = offsets;
    return offsets;
}

struct weights_key {
    struct taps taps;
    struct lane_map map;
    struct weight_layout layout;
};

static bool needs_nine_bits(const struct weights_key *key, const void *weights, size_t phase)
{
    const struct weight_layout *layout = &key->layout;
    for (size_t i = phase * 4 * LANES; i < (phase + 1) * 4 * LANES; i++)
        for (size_t tap = 0; tap < layout->depth; tap++) {
            int weight =
                weight_at(layout, weights, tap * layout->channels + channel_in(&key->map, i)) -
                layout->zero;
            if (weight < INT8_MIN || weight > INT8_MAX)
                return true;
        }
    return false;
}

static size_t weights_size(const struct weights_key *key)
{
    return key->map.count / LANES * (key->taps.groups + key->taps.lone) * VECTOR_BYTES;
}

/* They are followed by `keep_zero`. */
static void derive_weights(void *to, const void *weights, const void *params)
{
    const struct weights_key *key = params;
    const struct taps *taps = &key->taps;
    const struct weight_layout *layout = &key->layout;
    size_t vectors = chunk_vectors(taps->kind), length = group_length(taps->kind);
    bool *keep_zero = (bool *)to + weights_size(key);
    for (size_t i = 0; taps->kind == BYTES && layout->zero && i < key->map.count / LANES / 4; i++)
        keep_zero[i] = needs_nine_bits(key, weights, i);
    for (size_t i = 0; i < key->map.count; i++) {
        size_t phase = i / LANES / vectors, vector = i / LANES % vectors;
        size_t channel = channel_in(&key->map, i);
        vi32 *first = (vi32 *)to + phase * (taps->groups + taps->lone) * vectors + vector;
        for (size_t tap = 0; tap < layout->depth; tap++) {
            size_t slot = slot_of(taps, tap), index = tap * layout->channels + channel;
            vi32 *group = first + slot / length * vectors;
            slot = i % LANES * length +
                   (taps->lone && tap + 1 == layout->depth ? vector : slot % length);
            if (taps->kind == FLOATS)
                (*(vf32 *)group)[slot] = load_float(layout->dtype, weights, index);
            else if (taps->kind == BYTES)
                (*(vi8 *)group)[slot] = (int8_t)(weight_at(layout, weights, index) -
                                                 (keep_zero[phase] ? 0 : layout->zero));
            else
                (*(vi16 *)group)[slot] =
                    (int16_t)(weight_at(layout, weights, index) - layout->zero);
        }
    }
}

static bool plan_weights(struct depthwise *d, const struct layer_spec *spec)
{
    enum product_kind kind = d->taps.kind;
    size_t vectors = d->phases * chunk_vectors(kind);
    struct lane_map map = {vectors * LANES, d->window.channels, zipped_size(kind)};
    struct weights_key key = {d->taps, map, spec->layout};
    d->weights = constant_derive(spec->weights, derive_weights, &key, sizeof key,
                                 size_aligned(weights_size(&key) + d->phases));
    d->keep_zero = d->weights ? (const bool *)d->weights + weights_size(&key) : NULL;
    d->bias = plan_bias(spec, map, staged_zero(spec, d->stage.conversion));
    return d->weights && d->bias && plan_finish(&d->finish, spec, map);
}

bool prepare_depthwise(const struct layer_spec *spec, struct pool *pool, struct layer_step *step)
{
    const struct window *w = &spec->window;
    struct depthwise *d = pool_alloc(pool, 1, sizeof *d);
    if (!d)
        return false;
    d->window = *w;
    d->input_dtype = spec->input_dtype;
    d->weight_zero = spec->layout.zero;
    d->taps = plan_taps(spec);
    d->pieces = count_pieces(spec);
    plan_input(d, spec);
    static const char *const names[] = {
        [TOSA_INT8] = "depthwise_i8",  [TOSA_INT16] = "depthwise_i16",
        [TOSA_FP16] = "depthwise_f16", [TOSA_BF16] = "depthwise_bf16",
        [TOSA_FP32] = "depthwise_f32",
    };
    size_t rows = window_span(w, 0, d->bands.rows);
    bool stages = is_staged(&d->taps);
    *step = (struct layer_step){
        .name = names[spec->input_dtype],
        .kernel = convolve_depthwise,
        .params = d,
        .units = d->bands.count,
        .scratch_size = stages ? stage_size(&d->stage, rows) : 0,
        .cost = product_cost(w->batch * w->out[0], 2 * d->taps.groups,
                             divide_up(w->out[1] * w->channels, LANES)) +
                (stages ? stage_cost(&d->stage, &d->bands, rows) : 0),
        .strip_rows = d->bands.rows,
    };
    return plan_offsets(d, pool) && plan_weights(d, spec);
}
