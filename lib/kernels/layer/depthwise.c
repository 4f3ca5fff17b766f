/* Depthwise convolution with any window. */
#include "kernels/layer/depthwise.h"

INLINE void sum_chunks(enum product_kind kind, int rows, const struct depthwise *d, const char *in,
                       const vi32 *bias, const vi32 *weights, vi32 sums[TILE])
{
    int vectors = chunk_vectors(kind);
    size_t pitch = d->stage.pitch * d->window.stride[0];
    const size_t *taps = d->offsets;
    unrolled_for (int i = 0; i < rows * vectors; i++)
        sums[i] = bias[i % vectors];
    for (size_t group = d->taps.groups; group--; taps += group_length(kind), weights += vectors) {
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
    if (kind == BYTES && d->taps.lone)
        unrolled_for (int r = 0; r < rows; r++) {
            vi32 lanes = (vi32)transpose_blocks((vi8)load(in + r * pitch + *taps));
            unrolled_for (int v = 0; v < 4; v++)
                sums[r * 4 + v] = accumulate(kind, sums[r * 4 + v], lanes, weights[v]);
        }
}

/* One vector of each of SLIDING_ROWS rows. Down a column of the window, each tap loads just one
 * more input: `inputs` is a ring, and the loop is unrolled once around it. */
INLINE void slide_down(const struct depthwise *d, const char *in, vi32 bias, const vi32 *weights,
                       vi32 *sums)
{
    enum { ROWS = SLIDING_ROWS };
    size_t pitch = d->stage.pitch, width = d->window.kernel[1];
    vi32 own[ROWS], inputs[ROWS] = {0};
    unrolled_for (int r = 0; r < ROWS; r++)
        own[r] = bias;
    for (size_t x = 0; x < width; x++) {
        const char *next = in + d->offsets[x];
        const vi32 *w = weights + 2 * x;
        unrolled_for (int r = 0; r < ROWS - 1; r++, next += pitch)
            inputs[r] = load(next);
        for (size_t left = d->window.kernel[0]; left;)
            unrolled_for (int k = 0; k < ROWS; k++) {
                inputs[(k + ROWS - 1) % ROWS] = load(next);
                unrolled_for (int r = 0; r < ROWS; r++)
                    own[r] =
                        (vi32)multiply_add((vf32)inputs[(k + r) % ROWS], (vf32)*w, (vf32)own[r]);
                if (!--left)
                    break;
                next += pitch;
                w += 2 * width;
            }
    }
    unrolled_for (int r = 0; r < ROWS; r++)
        sums[2 * r] = own[r];
}

static void store_sums(const struct finish *finish, const vi32 sums[4], char *out, size_t size)
{
    int32_t ordered[4 * LANES];
    for (size_t i = 0; i < 4 * LANES; i += 4)
        memcpy(&ordered[element_in(zipped_size(SHORTS), i / LANES, i % LANES)],
               (const int32_t *)sums + i, 4 * sizeof *ordered);
    size_t count = min_int(size / finish->size, 4 * LANES);
    if (finish->epilogue.dtype == TOSA_INT32)
        memcpy(out, ordered, count * sizeof *ordered);
    else
        for (size_t i = 0; i < count; i++)
            ((int64_t *)out)[i] = ordered[i];
}

static void store_narrow_floats(enum float_store given, vi32 a, vi32 b, char *out, size_t size)
{
    char chunk[VECTOR_BYTES], *to = size >= sizeof chunk ? out : chunk;
    WITH_FLOAT_STORE(way, given == TO_FP32 ? TO_FP16 : given, store_floats(way, to, a),
                     store_floats(way, to + VECTOR_BYTES / 2, b));
    if (to == chunk)
        copy_run(out, chunk, size);
}

INLINE void store_chunk(enum product_kind kind, enum scale_form form, const struct finish *finish,
                        const vi32 *v, char *out, size_t size)
{
    if (kind == FLOATS) {
        vi32 a = clamp_floats(finish, v[0]), b = clamp_floats(finish, v[1]);
        if (finish->size == 4) {
            store_in_chunk(out, 0, a, size);
            store_in_chunk(out, 1, b, size);
        } else {
            store_narrow_floats(finish->store, a, b, out, size);
        }
    } else if (kind == BYTES || finish->size == 1) {
        vi32 bytes = narrow_to_bytes(form, finish, v);
        store_in_chunk(out, 0, kind == BYTES ? bytes : order_halves(bytes), size);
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
                       const char *staged, struct patch patch, size_t y)
{
    const struct finish *finish = &d->finish;
    int vectors = chunk_vectors(kind);
    size_t chunk = vectors * LANES, size = finish->size, first = phase * vectors;
    const vi32 *weights = d->weights + first * (d->taps.groups + d->taps.lone);
    enum scale_form form = kind == FLOATS ? SIMPLE : form_at(finish, first, vectors);
    vi32 bias[4];
    unrolled_for (int v = 0; v < vectors; v++)
        bias[v] = d->bias[first + v];
    for (int v = 0; is_in_floats(form) && v < vectors; v++)
        bias[v] = start_sum(form, scales_at(form, finish, first), v, bias[v]);
    for (; y + rows <= patch.rows; y += rows) {
        const char *in = staged + y * d->stage.pitch * d->window.stride[0];
        for (size_t x = phase * chunk; x < patch.columns; x += d->phases * chunk) {
            vi32 sums[2 * TILE];
            if (rows == SLIDING_ROWS)
                for (int v = 0; v < 2; v++)
                    slide_down(d, in + (x + v * LANES) * sizeof(float), d->bias[first + v],
                               weights + v, sums + v);
            else
                sum_chunks(kind, rows, d, in + x * (4 / group_length(kind)), bias, weights, sums);
            if (kind == FLOATS)
                apply_affines(rows, vectors, finish, first, sums);
            else if (finish->scales)
                WITH_SCALE_FORM(
                    known, form,
                    rescale_tile(known, rows, vectors, scales_at(known, finish, first), sums));
            unrolled_for (int r = 0; r < rows; r++)
                store_chunk(kind, form, finish, sums + r * vectors,
                            patch.out + (y + r) * patch.pitch + x * size,
                            (patch.columns - x) * size);
        }
    }
    return y;
}

INLINE void run_band(enum product_kind kind, const struct depthwise *d, const char *staged,
                     struct patch patch)
{
    for (size_t phase = 0; phase < d->phases; phase++) {
        size_t y = 0;
        if (kind == FLOATS && d->slides)
            y = run_rows(kind, SLIDING_ROWS, d, phase, staged, patch, y);
        if (kind == FLOATS)
            y = run_rows(kind, 4, d, phase, staged, patch, y);
        y = run_rows(kind, 2, d, phase, staged, patch, y);
        run_rows(kind, 1, d, phase, staged, patch, y);
    }
}

bool convolve_depthwise(const void *params, const struct work *work)
{
    const struct depthwise *d = params;
    const struct window *w = &d->window;
    enum product_kind kind = d->taps.kind;
    for (size_t unit = work->begin; unit < work->end; unit++) {
        struct band band = band_at(&d->bands, unit);
        struct patch patch =
            patch_at(&d->finish, work, w->out[1] * w->channels, band.image * w->out[0] + band.y,
                     band.rows, band.x * w->channels, band.columns * w->channels);
        const char *input = work->in[LAYER_INPUT];
        if (is_staged(&d->taps)) {
            stage_rows(&d->stage, input, band.image, band.y * w->stride[0], band.x * w->stride[1],
                       window_span(w, 0, band.rows), work->scratch);
            input = work->scratch;
        }
        if (d->taps.rolls)
            (kind == FLOATS ? roll_across_floats : roll_down_integers)(d, input, band, &patch);
        else if (kind == FLOATS)
            run_band(FLOATS, d, input, patch);
        else if (kind == BYTES && HAS_DOT_I8)
            run_band(BYTES, d, input, patch);
        else
            run_band(SHORTS, d, input, patch);
        finish_bytes(&d->finish, &patch);
    }
    return true;
}
