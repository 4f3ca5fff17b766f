/* The skinny product that sums the lines, weighted by each row. */
#include "kernels/attention/lines.h"

enum { TILE_ROWS = 3, TILE_VECTORS = 4, MIXED_COLUMNS = TILE_VECTORS * LANES };

INLINE vi32 add_sums(tosa_dtype dtype, vi32 a, vi32 b)
{
    return dtype == TOSA_INT8 ? add(a, b) : (vi32)((vf32)a + (vf32)b);
}

/* Some tokens' weights, and the sums so far. */
struct mixture {
    vi32 weights[MAX_SKINNY_ROWS + TILE_ROWS][SKINNY_TOKENS / LANES];
    vi32 sums[MAX_SKINNY_ROWS + TILE_ROWS][TILE_VECTORS];
    int32_t excess[MAX_SKINNY_ROWS];
};

/* A vector of a line's columns; or for bytes, of those of two lines in pairs. */
INLINE vi32 load_columns(tosa_dtype dtype, const char *line, size_t pitch, int index)
{
    if (dtype != TOSA_INT8)
        return load_lanes(dtype, line + index * LANES * element_size(dtype));
    line += index / 2 * 2 * LANES;
    return (vi32)zip_i16(load_widened(line), load_widened(line + pitch), index % 2);
}

/* Adds `steps` lines, or pairs of lines, to a tile of rows. `first` counts in the same way. */
INLINE void mix_tile(tosa_dtype dtype, int rows, struct mixture *m, size_t row, size_t first,
                     const char *lines, size_t pitch, size_t steps)
{
    vi32 sums[TILE_ROWS][TILE_VECTORS] = {0}, weights[TILE_ROWS];
    for (size_t i = 0; i < steps; i++) {
        const char *line = lines + i * pitch * (dtype == TOSA_INT8 ? 2 : 1);
        prefetch_line(line, pitch, MIXED_COLUMNS * element_size(dtype));
        if (dtype == TOSA_INT8)
            prefetch_line(line + pitch, pitch, MIXED_COLUMNS);
        unrolled_for (int r = 0; r < rows; r++)
            weights[r] = load_splat((const int32_t *)m->weights[row + r] + first + i);
        unrolled_for (int v = 0; v < TILE_VECTORS; v++) {
            vi32 columns = settled(load_columns(dtype, line, pitch, v));
            unrolled_for (int r = 0; r < rows; r++)
                sums[r][v] = add_products(dtype, sums[r][v], weights[r], columns);
        }
    }
    unrolled_for (int r = 0; r < rows; r++)
        unrolled_for (int v = 0; v < TILE_VECTORS; v++)
            m->sums[row + r][v] = add_sums(dtype, m->sums[row + r][v], sums[r][v]);
}

INLINE void mix_rows(tosa_dtype dtype, size_t rows, struct mixture *m, size_t first,
                     const char *lines, size_t pitch, size_t steps)
{
    for (size_t row = 0; row < rows; row += TILE_ROWS)
        if (row + 1 == rows)
            mix_tile(dtype, 1, m, row, first, lines, pitch, steps);
        else
            mix_tile(dtype, TILE_ROWS, m, row, first, lines, pitch, steps);
}

static void mix_steps(const struct skinny *s, struct mixture *m, size_t first, const char *lines,
                      size_t pitch, size_t steps)
{
    BY_DTYPE(s->line_dtype, mix_rows, s->rows, m, first, lines, pitch, steps);
}

/* Whole tiles of columns are read, even past a line's end. So the last lines go through a copy. */
static void mix_tokens(const struct skinny *s, struct mixture *m, const char *lines, size_t pitch,
                       size_t tokens, const char *end)
{
    size_t size = MIXED_COLUMNS * element_size(s->line_dtype), room = (size_t)(end - lines);
    size_t each = s->line_dtype == TOSA_INT8 ? 2 : 1;
    size_t safe = room < size ? 0 : min_int(tokens, (room - size) / pitch + 1) / each;
    mix_steps(s, m, 0, lines, pitch, safe);
    for (size_t step = safe; step * each < tokens; step++) {
        vi32 copy[2][TILE_VECTORS] = {0};
        for (size_t t = step * each; t < (step + 1) * each && t < tokens; t++)
            memcpy(copy[t % each], lines + t * pitch, min_int(size, room - t * pitch));
        mix_steps(s, m, step, (const char *)copy, sizeof copy[0], 1);
    }
}

static void store_mixture(const struct skinny *s, const struct mixture *m, size_t row, char *out,
                          size_t columns)
{
    size_t size = element_size(s->result_dtype);
    if (s->line_dtype != TOSA_INT8) {
        for (size_t i = 0; i < columns; i += LANES)
            store_lanes(s->result_dtype, out + i * size, m->sums[row][i / LANES],
                        min_int(columns - i, LANES));
        return;
    }
    /* Zipping has dealt each eight columns to two vectors, four to each. */
    for (size_t i = 0; i < columns; i++) {
        int32_t sum =
            m->sums[row][i / (2 * LANES) * 2 + i / 4 % 2][i % (2 * LANES) / 8 * 4 + i % 4];
        ((uint32_t *)out)[i] = (uint32_t)sum - (uint32_t)m->excess[row];
    }
}

static bool mix_unit(const struct skinny *s, const struct work *work, size_t batch, size_t column)
{
    struct mixture m;
    memset(m.sums, 0, sizeof m.sums);
    memset(m.excess, 0, sizeof m.excess);
    memset(m.weights[s->rows], 0, sizeof m.weights[0]); /* a tile may have a row to spare */
    size_t size = element_size(s->row_dtype);
    const char *weights = (const char *)work->in[0] + batch * s->rows * s->tokens * size;
    for (size_t i = 0; i < s->n_parts; weights += s->parts[i++].tokens * size) {
        const struct skinny_part *part = &s->parts[i];
        const char *start = work->in[1 + i];
        const char *lines =
            start + batch * part->batch_pitch + column * element_size(s->line_dtype);
        for (size_t t = 0; t < part->tokens; t += SKINNY_TOKENS) {
            size_t count = min_int(part->tokens - t, SKINNY_TOKENS);
            for (size_t r = 0; r < s->rows; r++)
                m.excess[r] = (int32_t)((uint32_t)m.excess[r] +
                                        (uint32_t)stage_row(s, weights + (r * s->tokens + t) * size,
                                                            count, m.weights[r]));
            mix_tokens(s, &m, lines + t * part->token_pitch, part->token_pitch, count,
                       start + part->size);
            if (t % (64 * SKINNY_TOKENS) == 63 * SKINNY_TOKENS && work->cancelled &&
                work->cancelled(work->context))
                return false;
        }
    }
    size = element_size(s->result_dtype);
    for (size_t r = 0; r < s->rows; r++)
        store_mixture(s, &m, r,
                      (char *)work->out[0] + ((batch * s->rows + r) * s->width + column) * size,
                      min_int(s->width - column, MIXED_COLUMNS));
    return true;
}

static bool mix(const void *params, const struct work *work)
{
    const struct skinny *s = params;
    size_t units = divide_up(s->width, MIXED_COLUMNS);
    for (size_t unit = work->begin; unit < work->end; unit++)
        if (!mix_unit(s, work, unit / units, unit % units * MIXED_COLUMNS))
            return false;
    return true;
}

const struct skinny_kernels LEVELED(skinny_kernels) = {score_skinny, mix, MIXED_COLUMNS};
