/*
 * A layer of bytes with a single row, whose weights are near. It takes a few hundred cycles, so it
 * is spared the bands, tables and calls of the others.
 */
#include "kernels/layer/conv.h"

INLINE void run_panel(int vectors, const struct conv *conv, const char *row, struct panel panel,
                      char *out)
{
    const struct finish *finish = &conv->finish;
    const vi32 *weights = (const vi32 *)(conv->weights + panel.offset);
    vi32 sums[4] = {0};
    unrolled_for (int v = 0; v < vectors; v++)
        sums[v] = conv->bias[panel.first_vector + v];
    for (const char *end = row + 4 * conv->matrix.groups; row != end; row += 4, weights += vectors)
        unrolled_for (int v = 0; v < vectors; v++)
            sums[v] = accumulate(BYTES, sums[v], load_splat(row), weights[v]);
    unrolled_for (int v = 0; v < vectors; v++)
        sums[v] = settled(sums[v]);
    struct scales scales = scales_at(finish->form, finish, panel.first_vector);
    if (finish->form == SIMPLE)
        rescale_tile(SIMPLE, 1, vectors, scales, sums);
    else
        rescale_tile(ELABORATE, 1, vectors, scales, sums);
    vi32 bytes = order_quarters(narrow_to_bytes(finish->form, finish, sums));
    if (panel.columns == VECTOR_BYTES)
        store(out + panel.column, bytes);
    else
        store_part(out + panel.column, bytes, panel.columns);
}

bool convolve_row(const void *params, const struct work *work)
{
    const struct conv *conv = params;
    const struct matrix *m = &conv->matrix;
    const char *input = work->in[LAYER_INPUT];
    char *row = work->scratch;
    size_t at = 0;
    for (; at + VECTOR_BYTES <= m->run_length; at += VECTOR_BYTES)
        store(row + at, (vi32)((vu8)load(input + at) ^ BYTE_OFFSET));
    if (at < m->run_length)
        store(row + at, (vi32)((vu8)load_some(input + at, m->run_length - at) ^ BYTE_OFFSET));
    for (size_t unit = work->begin; unit < work->end; unit++) {
        struct panel panel = panel_at(m, unit);
        WITH_PANEL_VECTORS(vectors, panel.vectors, run_panel(vectors, conv, row, panel, work->out[0]));
    }
    finish_panels(&conv->finish, work, m, 0, 1, work->begin, work->end);
    return true;
}
