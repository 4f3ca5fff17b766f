#include "kernels/layer/conv.h"

/* As many groups as a 32-bit sum surely holds, of a byte times an int16. */
enum { SAFE_GROUPS = 128 };

static void multiply_to_memory(struct product product, vi32 *sums)
{
    product.finish = NULL;
    product.patch = sums_patch(sums, product.patch.rows, product.vectors);
    multiply_panel(&product);
}

/* Adds up the product in parts that fit 32 bits. Against int16 weights the input is staged twice,
 * as its low bytes and its high ones. */
static void multiply_long(const struct conv *conv, const struct product *whole, vi32 *sums)
{
    const struct patch *patch = &whole->patch;
    size_t vectors = whole->vectors, count = patch->rows * vectors;
    struct wide totals[SUM_ROWS * PANEL_VECTORS];
    for (size_t v = 0; v < vectors; v++) {
        struct wide bias =
            conv->long_bias ? conv->long_bias[patch->first_vector + v] : (struct wide){0};
        for (size_t i = v; i < count; i += vectors)
            totals[i] = bias;
    }
    struct product part = *whole;
    part.bias = NULL;
    part.n_runs = 1;
    for (size_t half = 0; half < (conv->stage.conversion == LOW_BYTES ? 2 : 1); half++)
        for (size_t run = 0; run < whole->n_runs; run++)
            for (size_t group = 0; group < whole->run_groups; group += SAFE_GROUPS) {
                part.input = whole->input + half * conv->staged_size + 4 * group;
                part.runs = whole->runs + run;
                part.run_groups = min_int(whole->run_groups - group, SAFE_GROUPS);
                part.weights =
                    whole->weights + (run * whole->run_groups + group) * vectors * VECTOR_BYTES;
                multiply_to_memory(part, sums);
                for (size_t i = 0; i < count; i++)
                    totals[i] = add_wide(totals[i], multiply_wide(sums[i], splat(half ? 256 : 1)));
            }
    finish_totals(&conv->finish, patch, totals, vectors);
}

static bool are_finite(const vf32 *weights, size_t count)
{
    vf32 zeros = {0};
    for (size_t i = 0; i < count; i++)
        zeros += weights[i] * 0;
    return !any_negative(is_nan(zeros));
}

/* Leaves out the taps that meet padding, since zero times infinity would be NaN. */
static void multiply_inside(const struct conv *conv, struct product *whole, size_t pixel,
                            vi32 *sums)
{
    const struct window *w = &conv->window;
    size_t end = pixel + whole->patch.rows;
    for (whole->patch.rows = 0; pixel < end; pixel++) {
        advance(whole, 1);
        struct product part = *whole;
        size_t top = pixel / w->out[1] % w->out[0] * w->stride[0] - w->pad[0];
        size_t left = pixel % w->out[1] * w->stride[1] - w->pad[1], run;
        for (size_t v = 0; v < part.vectors; v++)
            sums[v] = whole->bias ? whole->bias[v] : (vi32){0};
        part.bias = sums;
        part.runs = &run;
        part.n_runs = 1;
        part.run_groups = w->channels;
        for (size_t tap = 0; tap < w->kernel[0] * w->kernel[1]; tap++) {
            size_t y = tap / w->kernel[1] * w->dilation[0], x = tap % w->kernel[1] * w->dilation[1];
            run = y * conv->stage.pitch + x * conv->stage.pixel;
            if (top + y < w->in[0] && left + x < w->in[1])
                multiply_to_memory(part, sums);
            part.weights += w->channels * part.vectors * VECTOR_BYTES;
        }
        finish_rows(&conv->finish, &part.patch, sums, part.vectors);
    }
}

static void multiply_segment(const struct conv *conv, struct product *product, struct panel panel,
                             bool streams, vi32 *sums)
{
    if (!streams && !conv->long_sums && finishes_in_registers(product->kind, &conv->finish)) {
        multiply_panel(product);
        return;
    }
    if (streams && !conv->cached) { /* or the end of each panel would wait for memory */
        if (product->bias)
            fetch((uintptr_t)product->bias, PANEL_VECTORS * VECTOR_BYTES);
        if (conv->finish.scales)
            fetch((uintptr_t)scales_at(SIMPLE, &conv->finish, panel.first_vector).integers,
                  PANEL_VECTORS * sizeof(struct scale_vector));
    }
    size_t left = product->patch.rows;
    for (product->patch.rows = 0; left; left -= product->patch.rows) {
        advance(product, min_int(left, streams ? STREAM_ROWS : SUM_ROWS));
        if (conv->long_sums) {
            multiply_long(conv, product, sums);
            continue;
        }
        if (streams && conv->mx.packed_codes)
            stream_mx(&conv->mx, panel, product, sums);
        else if (streams)
            stream_panel(&conv->matrix, product, !conv->cached, sums);
        else
            multiply_to_memory(*product, sums);
        finish_rows(&conv->finish, &product->patch, sums, product->vectors);
    }
}

/* With a zero point, each weight's product with an input is too large by that times the input. The
 * terms of up to a vector of rows too many are written too. */
INLINE void find_row_terms(enum product_kind kind, const struct conv *conv, const char *input,
                           const struct band *band, int32_t *terms)
{
    const struct matrix *m = &conv->matrix;
    size_t count = (band->rows - 1) * conv->bands.columns + band->columns;
    size_t length = divide_up(m->run_groups, LANES);
    for (size_t first = 0; first < count; first += LANES) {
        const size_t *rows = conv->rows + first;
        vi32 sums[LANES] = {0};
        size_t run = 0, k = 0;
        do {
            const char *at = input + conv->runs[run] + k * VECTOR_BYTES;
            vi32 zeros = conv->weight_zeros[k];
            unrolled_for (size_t i = 0; i < LANES; i++)
                sums[i] = accumulate(kind, sums[i], load(at + rows[i]), zeros);
            k = k + 1 < length ? k + 1 : 0;
        } while (k || ++run < m->runs);
        unrolled_for (size_t i = 0; i < LANES; i++)
            sums[i] = settled(sums[i]);
        store(terms + first, add_across(false, sums));
    }
}

void convolve_panel(const struct conv *conv, const struct work *work, const struct band *band,
                    struct product *product, struct panel panel, bool spills)
{
    const struct matrix *m = &conv->matrix;
    char *scratch = work->scratch;
    vi32 *sums = (vi32 *)(scratch + conv->sums_offset);
    const int32_t *terms = (const int32_t *)(scratch + conv->terms_offset);
    const vi32 *bias = conv->bias;
    const char *packed = conv->weights;
    if (!packed) {
        packed = (const char *)work->in[LAYER_PACKED] +
                 (conv->weights_per_image ? band->image * conv->packed_size : 0);
        bias = conv->input_zero ? (const vi32 *)(packed + m->size) : bias;
    }
    bool streams = conv->streams && panel.vectors == PANEL_VECTORS;
    load_panel(conv, packed, panel, streams, (vi32 *)(scratch + conv->panel_offset), product);
    product->bias = bias ? bias + panel.first_vector : NULL;
    bool careful = conv->checks_weights &&
                   !are_finite((const vf32 *)product->weights, m->groups * panel.vectors);
    for (size_t i = 0; i < count_segments(conv, band); i++) {
        struct segment segment = segment_at(conv, band, i);
        aim_product(conv, work, segment, panel, spills, product);
        product->row_terms = conv->weight_zeros ? terms + segment.first : NULL;
        if (careful)
            multiply_inside(conv, product, segment.pixel, sums);
        else
            multiply_segment(conv, product, panel, streams, sums);
    }
}

static void run_band(const void *params, const struct work *work, const struct band *band,
                     size_t first, size_t end)
{
    const struct conv *conv = params;
    const struct matrix *m = &conv->matrix;
    struct product product;
    start_product(conv, work, band, &product);
    int32_t *terms = (int32_t *)((char *)work->scratch + conv->terms_offset);
    if (conv->weight_zeros && !band->is_staged) {
        if (HAS_DOT_I8 && m->kind == BYTES)
            find_row_terms(BYTES, conv, product.input, band, terms);
        else
            find_row_terms(SHORTS, conv, product.input, band, terms);
    }
    bool spills = may_spill(m, first, end);
    for (size_t i = first; i < end; i++)
        convolve_panel(conv, work, band, &product, panel_in_turn(m, i, spills), spills);
    for (size_t i = 0; i < count_segments(conv, band); i++) {
        struct segment segment = segment_at(conv, band, i);
        finish_panels(&conv->finish, work, m, segment.pixel, segment.pixels, first, end);
    }
}

bool convolve(const void *params, const struct work *work)
{
    const struct conv *conv = params;
    for_each_band(&conv->bands, conv->matrix.panels, run_band, conv, work);
    return true;
}

INLINE vi32 sum_columns(enum product_kind kind, tosa_dtype dtype, const char *packed,
                        size_t vectors, size_t groups)
{
    size_t pitch = vectors * bundle_size(kind, dtype);
    vi32 sums = {0}, ones = splat(kind == BYTES ? 0x01010101 : 0x10001);
    for (size_t group = 0; group < groups; group++)
        sums = accumulate(kind, sums, ones, load_group(kind, dtype, packed + group * pitch, 0));
    return sums;
}

/* Writes the bias of a panel of INT8, less what the input's zero point adds to each sum. */
static void pack_bias(const struct conv *conv, struct panel panel, char *packed)
{
    const struct matrix *m = &conv->matrix;
    uint32_t zeros = (uint32_t)conv->layout.depth * (uint32_t)conv->layout.zero;
    vu32 *bias = (vu32 *)(packed + m->size);
    for (size_t i = 0, v = panel.first_vector; i < panel.vectors; i++, v++) {
        const char *first = packed + panel.offset + i * bundle_size(m->kind, TOSA_INT8);
        vi32 sums = m->kind == BYTES
                        ? sum_columns(BYTES, TOSA_INT8, first, panel.vectors, m->groups)
                        : sum_columns(SHORTS, TOSA_INT8, first, panel.vectors, m->groups);
        bias[v] = (conv->bias ? (vu32)conv->bias[v] : (vu32){0}) -
                  ((vu32)sums - zeros) * (uint32_t)conv->input_zero;
    }
}

bool pack_operand(const void *params, const struct work *work)
{
    const struct conv *conv = params;
    const struct matrix *m = &conv->matrix;
    for (size_t unit = work->begin; unit < work->end; unit++) {
        size_t image = unit / m->panels;
        struct panel panel = panel_at(m, unit % m->panels);
        char *packed = (char *)work->out[0] + image * conv->packed_size;
        pack_panel(m, panel, &conv->layout, (const char *)work->in[0] + image * conv->weights_size,
                   packed);
        if (conv->input_zero)
            pack_bias(conv, panel, packed);
    }
    return true;
}
