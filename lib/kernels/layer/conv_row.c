/*
 * A layer of bytes with a single row, whose weights are near. It takes a few hundred cycles, so it
 * is spared the bands, tables and calls of the others.
 */
#include "kernels/layer/conv.h"

#define KIND (HAS_DOT_I8 ? BYTES : SHORTS)

INLINE vi32 convert(const void *from)
{
    return KIND == BYTES ? (vi32)((vu8)load(from) ^ BYTE_OFFSET) : (vi32)(vu8)load_widened(from);
}

INLINE void run_panel(int vectors, const struct conv *conv, const char *row, struct panel panel,
                      char *out)
{
    const struct finish *finish = &conv->finish;
    const char *weights = conv->weights + panel.offset;
    vi32 sums[4] = {0};
    unrolled_for (int v = 0; v < vectors; v++)
        sums[v] = conv->bias[panel.first_vector + v];
    for (const char *end = row + 4 * conv->matrix.groups; row != end; row += 4)
        unrolled_for (int v = 0; v < vectors; v++, weights += bundle_size(KIND, TOSA_INT8))
            sums[v] =
                accumulate(KIND, sums[v], load_splat(row), load_group(KIND, TOSA_INT8, weights, 0));
    unrolled_for (int v = 0; v < vectors; v++)
        sums[v] = settled(sums[v]);
    struct scales scales = scales_at(finish->form, finish, panel.first_vector);
    if (finish->form == SIMPLE)
        rescale_tile(SIMPLE, 1, vectors, scales, sums);
    else
        rescale_tile(ELABORATE, 1, vectors, scales, sums);
    vi32 bytes = order_quarters(narrow_to_bytes(finish->form, finish, sums));
    if (panel.columns == (size_t)vectors * LANES)
        store_piece(out + panel.column, bytes, 0, vectors * LANES);
    else
        store_part(out + panel.column, bytes, panel.columns);
}

bool convolve_row(const void *params, const struct work *work)
{
    const struct conv *conv = params;
    const struct matrix *m = &conv->matrix;
    const char *input = work->in[LAYER_INPUT];
    size_t at = 0, step = LANES * group_length(KIND);
    vi32 *to = work->scratch;
    for (; at + step <= m->run_length; at += step)
        *to++ = convert(input + at);
    if (at < m->run_length)
        *to = convert((vi32[]){load_some(input + at, m->run_length - at)});
    for (size_t unit = work->begin; unit < work->end; unit++) {
        struct panel panel = panel_at(m, unit);
        WITH_PANEL_VECTORS(vectors, panel.vectors,
                           run_panel(vectors, conv, work->scratch, panel, work->out[0]));
    }
    finish_panels(&conv->finish, work, m, 0, 1, work->begin, work->end);
    return true;
}
