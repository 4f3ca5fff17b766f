/* Convolutions of floats whose product is crossed, wherever it can be balanced. */
#include "kernels/layer/conv.h"

/* Each window becomes one run. */
static void gather_windows(const struct conv *conv, const char *input, struct segment segment,
                           char *to)
{
    size_t size = 4 * conv->matrix.run_groups;
    for (size_t i = 0; i < segment.pixels; i++, to += conv->crossed.pitch)
        for (size_t run = 0; run < conv->matrix.runs; run++)
            copy_run(to + run * size, input + conv->rows[segment.first + i] + conv->runs[run],
                     size);
}

static bool balance_band(const struct conv *conv, const char *input, const struct band *band,
                         char *rows, struct row_terms terms)
{
    size_t pitch = conv->crossed.pitch;
    bool all = true;
    for (size_t i = 0; i < count_segments(conv, band); i++) {
        struct segment segment = segment_at(conv, band, i);
        char *to = rows + segment.first * pitch;
        struct rows from = {to, segment.pixels, conv->matrix.groups, pitch};
        if (conv->matrix.runs == 1 && conv->window.out[1] == 1) {
            from.first = input;
            from.pitch = conv->stage.pitch * conv->window.stride[0];
        } else {
            gather_windows(conv, input, segment, to);
        }
        all &= balance_rows(
            from, to, pitch,
            (struct row_terms){terms.crossings + segment.first, terms.gains + segment.first});
    }
    return all;
}

/* Narrow weights are balanced as they are widened, in parts that fit the tiles. The last part goes
 * first, since it may spill into the other. */
static void cross_panel(const struct conv *conv, const struct work *work, const struct band *band,
                        struct crossing crossing, struct panel whole, bool spills)
{
    static const vi32 zeros[3];
    const struct matrix *m = &conv->matrix;
    char *scratch = work->scratch;
    const char *packed = conv->weights + whole.offset;
    size_t parts = whole.vectors > 3 ? 2 : 1, width = whole.vectors / parts;
    crossing.streams = conv->window.out[0] * conv->window.out[1] == 1;
    crossing.ahead_size = crossing.streams && conv->cached ? 0 : whole.size / parts;
    for (size_t part = parts; part--;) {
        size_t skipped = part * width, first = whole.first_vector + skipped;
        struct panel panel = {first, width, first * LANES,
                              min_int(whole.columns - skipped * LANES, width * LANES)};
        crossing.columns = conv->crossed.columns + first;
        struct product product = {FLOATS,
                                  scratch + conv->crossed.rows_offset,
                                  .run_groups = m->groups,
                                  packed,
                                  width,
                                  packed + whole.size + part * crossing.ahead_size,
                                  conv->bias ? conv->bias + first : zeros,
                                  .finish = &conv->finish,
                                  .crossing = &crossing};
        if (is_narrow(FLOATS, m->dtype)) {
            product.weights = scratch + conv->panel_offset;
            balance_weights(m, packed + skipped * bundle_size(FLOATS, m->dtype), whole.vectors,
                            width, crossing.columns, false, (vf32 *)product.weights);
        }
        for (size_t i = 0; i < count_segments(conv, band); i++) {
            struct segment segment = segment_at(conv, band, i);
            aim_product(conv, work, segment, panel, spills, &product);
            product.rows = crossing.rows + segment.first;
            multiply_crossed(&product);
        }
    }
}

static void redo_rows(const struct conv *conv, const struct work *work, const struct band *band,
                      const float *gains, struct panel panel, struct product *product)
{
    vi32 *plain = (vi32 *)((char *)work->scratch + conv->panel_offset);
    load_panel(conv, conv->weights, panel, false, plain, product);
    if (!is_narrow(FLOATS, conv->matrix.dtype))
        balance_weights(&conv->matrix, product->weights, panel.vectors, panel.vectors,
                        conv->crossed.columns + panel.first_vector, true, (vf32 *)plain);
    product->weights = (const char *)plain;
    product->bias = conv->bias ? conv->bias + panel.first_vector : NULL;
    for (size_t i = 0; i < count_segments(conv, band); i++) {
        struct segment all = segment_at(conv, band, i);
        for (size_t k = 0; k < all.pixels; k++)
            if (signbit(gains[all.first + k])) {
                aim_product(conv, work, (struct segment){all.first + k, all.pixel + k, 1}, panel,
                            false, product);
                multiply_panel(product);
            }
    }
}

static void run_band(const void *params, const struct work *work, const struct band *band,
                     size_t first, size_t end)
{
    const struct conv *conv = params;
    const struct matrix *m = &conv->matrix;
    char *scratch = work->scratch;
    struct product plain;
    start_product(conv, work, band, &plain);
    int32_t *terms = (int32_t *)(scratch + conv->terms_offset);
    struct crossing crossing = {conv->crossed.rows, {terms, (float *)terms + conv->crossed.terms}};
    bool *all = (bool *)(crossing.terms.gains + conv->crossed.terms);
    if (!band->is_staged)
        *all = balance_band(conv, plain.input, band, scratch + conv->crossed.rows_offset,
                            crossing.terms);
    bool spills = may_spill(m, first, end);
    for (size_t i = first; i < end; i++) {
        struct panel panel = panel_in_turn(m, i, spills);
        if (!conv->crossed.columns[panel.first_vector].is_balanced) {
            convolve_panel(conv, work, band, &plain, panel, spills);
            continue;
        }
        cross_panel(conv, work, band, crossing, panel, spills);
        if (!*all)
            redo_rows(conv, work, band, crossing.terms.gains, panel, &plain);
    }
}

bool convolve_crossed(const void *params, const struct work *work)
{
    const struct conv *conv = params;
    for_each_band(&conv->bands, conv->matrix.panels, run_band, conv, work);
    return true;
}
