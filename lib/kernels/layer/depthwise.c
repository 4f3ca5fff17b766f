/*
 * Depthwise convolution. A row of the output is one flat run of elements, cut into chunks without
 * regard to pixels, so any number of channels fills the vectors. Weights and scales repeat with the
 * channels, and are laid out for each phase that a chunk can have in that cycle.
 *
 * Integer taps are zipped so that a lane holds four bytes, or two int16, of one channel, and one
 * dot product adds them. The packs that narrow the results undo the order that the zips make.
 */
#include "base/arith.h"
#include "kernels/layer/band.h"
#include "kernels/layer/methods.h"
#include "kernels/layer/product.h"

enum { BAND_SIZE = 96 << 10 }; /* of staged input */
enum { TILE = 8 };             /* vectors of sums: a chunk of each of several rows */

struct depthwise {
    struct finish finish;
    struct window window;
    struct bands bands;
    struct stage stage;
    enum product_kind kind;
    size_t length, phases; /* elements in a row, and chunks in a cycle */
    size_t groups;         /* of taps; with `lone`, all but the last tap */
    bool lone; /* that tap has a cheaper way into the lanes than three zips with zeros */
    const uint32_t *offsets; /* of each tap */
    const vi32 *weights;     /* for each phase, a chunk of biases and one for each group */
};

INLINE int chunk_vectors(enum product_kind kind)
{
    return kind == FLOATS_BY_FLOATS ? 2 : 4;
}

/* Which element of a chunk a lane sums. */
INLINE size_t element_in(enum product_kind kind, size_t vector, size_t lane)
{
    if (kind == BYTES_BY_BYTES)
        return lane / 4 * 16 + vector * 4 + lane % 4;
    if (kind == SHORTS_BY_SHORTS)
        return vector / 2 * 2 * LANES + lane / 4 * 8 + vector % 2 * 4 + lane % 4;
    return vector * LANES + lane;
}

INLINE void zip_taps(enum product_kind kind, const char *in, const uint32_t *taps, vi32 lanes[4])
{
    unrolled_for (int half = 0; half < 2; half++) {
        vi16 a, b;
        if (kind == FLOATS_BY_FLOATS) {
            lanes[half] = load(in + taps[0] + half * VECTOR_BYTES);
            continue;
        }
        if (kind == BYTES_BY_BYTES) {
            a = (vi16)zip_i8((vi8)load(in + taps[0]), (vi8)load(in + taps[1]), half);
            b = (vi16)zip_i8((vi8)load(in + taps[2]), (vi8)load(in + taps[3]), half);
        } else {
            a = (vi16)load(in + taps[0] + half * VECTOR_BYTES);
            b = (vi16)load(in + taps[1] + half * VECTOR_BYTES);
        }
        lanes[2 * half] = (vi32)zip_i16(a, b, false);
        lanes[2 * half + 1] = (vi32)zip_i16(a, b, true);
    }
}

INLINE void sum_chunks(enum product_kind kind, int rows, const struct depthwise *d, const char *in,
                       const vi32 *weights, vi32 sums[TILE])
{
    int vectors = chunk_vectors(kind);
    size_t pitch = d->stage.pitch * d->window.stride[0];
    const uint32_t *taps = d->offsets;
    unrolled_for (int i = 0; i < rows * vectors; i++)
        sums[i] = weights[i % vectors];
    for (size_t group = d->groups; group--; taps += group_length(kind)) {
        weights += vectors;
        unrolled_for (int r = 0; r < rows; r++) {
            vi32 lanes[4];
            zip_taps(kind, in + r * pitch, taps, lanes);
            unrolled_for (int v = 0; v < vectors; v++)
                sums[r * vectors + v] =
                    accumulate(kind, sums[r * vectors + v], lanes[v], weights[v]);
        }
    }
    unrolled_for (int i = 0; i < rows * vectors; i++)
        sums[i] = settled(sums[i]);
    /* Byte v of each lane then belongs to vector v, whose weights are zero in the other three. */
    if (kind == BYTES_BY_BYTES && d->lone)
        unrolled_for (int r = 0; r < rows; r++) {
            vi32 lanes = (vi32)transpose_blocks((vi8)load(in + r * pitch + *taps));
            unrolled_for (int v = 0; v < 4; v++)
                sums[r * 4 + v] = accumulate(kind, sums[r * 4 + v], lanes, weights[4 + v]);
        }
}

/* Stores vector `index` of a chunk that has room for `size` bytes. */
INLINE void store_in_chunk(char *out, size_t index, vi32 v, size_t size)
{
    size_t at = index * VECTOR_BYTES;
    if (at + VECTOR_BYTES <= size)
        store(out + at, v);
    else if (at < size)
        store_some(out + at, v, size - at);
}

static void store_sums(const struct finish *finish, const vi32 sums[4], char *out, size_t size)
{
    int32_t ordered[4 * LANES];
    for (size_t i = 0; i < 4 * LANES; i += 4)
        memcpy(&ordered[element_in(SHORTS_BY_SHORTS, i / LANES, i % LANES)],
               (const int32_t *)sums + i, 4 * sizeof *ordered);
    size_t count = min_int(size / finish->size, 4 * LANES);
    if (finish->epilogue.dtype == TOSA_INT32)
        memcpy(out, ordered, count * sizeof *ordered);
    else
        for (size_t i = 0; i < count; i++)
            ((int64_t *)out)[i] = ordered[i];
}

INLINE void store_chunk(enum product_kind kind, const struct finish *finish, const vi32 *v,
                        char *out, size_t size)
{
    if (kind == FLOATS_BY_FLOATS) {
        store_in_chunk(out, 0, clamp_floats(finish, (vf32)v[0]), size);
        store_in_chunk(out, 1, clamp_floats(finish, (vf32)v[1]), size);
    } else if (kind == BYTES_BY_BYTES || finish->size == 1) {
        vi32 bytes = narrow_to_bytes(finish, v[0], v[1], v[2], v[3]);
        store_in_chunk(out, 0, kind == BYTES_BY_BYTES ? bytes : order_halves(bytes), size);
    } else if (finish->size == 2) {
        store_in_chunk(out, 0, narrow_to_shorts(finish, v[0], v[1]), size);
        store_in_chunk(out, 1, narrow_to_shorts(finish, v[2], v[3]), size);
    } else {
        store_sums(finish, (vi32[]){v[0], v[1], v[2], v[3]}, out, size);
    }
}

/* Does one phase of as many groups of `rows` rows as fit from `y` on; returns the row after them.
 */
INLINE size_t run_rows(enum product_kind kind, int rows, const struct depthwise *d, size_t phase,
                       const char *staged, char *out, size_t y, size_t end)
{
    const struct finish *finish = &d->finish;
    int vectors = chunk_vectors(kind);
    size_t chunk = vectors * LANES, size = finish->size, length = d->length;
    const vi32 *weights = d->weights + phase * (1 + d->groups + d->lone) * vectors;
    const struct scale *scales = finish->scales ? finish->scales + phase * vectors : NULL;
    for (; y + rows <= end; y += rows) {
        const char *in = staged + y * d->stage.pitch * d->window.stride[0];
        for (size_t x = phase * chunk; x < length; x += d->phases * chunk) {
            vi32 sums[TILE];
            sum_chunks(kind, rows, d, in + x * (4 / group_length(kind)), weights, sums);
            if (kind != FLOATS_BY_FLOATS && scales)
                rescale_tile(finish->elaborate, rows, vectors, scales, sums);
            unrolled_for (int r = 0; r < rows; r++)
                store_chunk(kind, finish, sums + r * vectors, out + ((y + r) * length + x) * size,
                            (length - x) * size);
        }
    }
    return y;
}

INLINE void run_band(enum product_kind kind, const struct depthwise *d, const char *staged,
                     char *out, size_t rows)
{
    for (size_t phase = 0; phase < d->phases; phase++) {
        size_t y = 0;
        if (kind == FLOATS_BY_FLOATS)
            y = run_rows(kind, 4, d, phase, staged, out, y, rows);
        y = run_rows(kind, 2, d, phase, staged, out, y, rows);
        run_rows(kind, 1, d, phase, staged, out, y, rows);
    }
}

static bool convolve_depthwise(const void *params, const struct work *work)
{
    const struct depthwise *d = params;
    const struct window *w = &d->window;
    for (size_t unit = work->begin; unit < work->end; unit++) {
        struct band band = band_at(&d->bands, unit);
        struct patch patch = patch_at(&d->finish, work, d->length, band.image * w->out[0] + band.y,
                                      band.rows, 0, d->length);
        stage_rows(&d->stage, work->in[LAYER_INPUT], band.image, band.y * w->stride[0],
                   window_span(w, 0, band.rows), work->scratch);
        if (d->kind == FLOATS_BY_FLOATS)
            run_band(FLOATS_BY_FLOATS, d, work->scratch, patch.out, band.rows);
        else if (d->kind == BYTES_BY_BYTES && HAS_DOT_I8)
            run_band(BYTES_BY_BYTES, d, work->scratch, patch.out, band.rows);
        else
            run_band(SHORTS_BY_SHORTS, d, work->scratch, patch.out, band.rows);
        finish_bytes(&d->finish, &patch);
    }
    return true;
}

static void plan_input(struct depthwise *d, const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    enum conversion conversion = spec->input_dtype == TOSA_INT8 ? WIDEN_BYTES : AS_IT_IS;
    d->kind = spec->input_dtype == TOSA_FP32 ? FLOATS_BY_FLOATS : SHORTS_BY_SHORTS;
    if (HAS_DOT_I8 && spec->input_dtype == TOSA_INT8 && spec->epilogue.dtype == TOSA_INT8 &&
        !spec->weight_zero) {
        d->kind = BYTES_BY_BYTES;
        conversion = BYTE_OFFSET ? OFFSET_BYTES : AS_IT_IS;
    }
    size_t width = divide_up(window_span(w, 1, w->out[1]), w->stride[1]);
    d->stage = plan_stage(spec, conversion, w->stride[1], width);

    size_t taps = w->kernel[0] * w->kernel[1], chunk = chunk_vectors(d->kind) * LANES;
    d->lone = d->kind == BYTES_BY_BYTES && taps % 4 == 1;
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
        offsets[tap] = y * stage->pitch +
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
        vi32 *group = first + (1 + tap / length) * chunk_vectors(d->kind) + vector;
        size_t index = tap * d->window.channels + channel;
        size_t slot = lane * length + (d->lone && tap + 1 == taps ? vector : tap % length);
        if (d->kind == FLOATS_BY_FLOATS) {
            (*(vf32 *)group)[slot] = ((const float *)spec->weights)[index];
            continue;
        }
        int weight = ((const int8_t *)spec->weights)[index] - spec->weight_zero;
        bias -= (uint32_t)(weight * staged_zero(spec, &d->stage));
        if (d->kind == BYTES_BY_BYTES)
            (*(vi8 *)group)[slot] = (int8_t)weight;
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
        .scratch_size = stage_size(&d->stage, window_span(w, 0, d->bands.rows)),
        .cost = product_cost(w->batch * w->out[0], 2 * d->groups, divide_up(d->length, LANES)),
    };
    return plan_offsets(d, pools.lasting) && plan_weights(d, spec, pools);
}
