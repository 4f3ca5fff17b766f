#include "kernels/attention/skinny.h"

#include "base/arith.h"
#include "kernels/tensor/lanes.h"

enum { TILE_ROWS = 3, TILE_VECTORS = 4, MIXED_COLUMNS = TILE_VECTORS * LANES };

/* A cache comes from memory, in runs too short for the CPU to learn: so ask for the line of a later
 * token. It need not exist. */
INLINE void prefetch_line(const char *line, size_t pitch, size_t size)
{
    enum { TOKENS_AHEAD = 32 };
    for (size_t i = 0; i < size;
         i += TOSA_ALIGNMENT) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        __builtin_prefetch((const void *)((uintptr_t)line + TOKENS_AHEAD * pitch + i));
}

/* Bytes are multiplied as pairs of int16, and all floats as FP32. */
INLINE size_t vector_length(tosa_dtype dtype)
{
    return dtype == TOSA_INT8 ? 2 * LANES : LANES;
}

INLINE vi32 load_vector(tosa_dtype dtype, const void *from)
{
    return dtype == TOSA_INT8 ? (vi32)load_widened(from) : load_lanes(dtype, from);
}

/* Zeros follow the first `count` elements. */
INLINE vi32 load_tail(tosa_dtype dtype, const char *from, size_t count)
{
    vi32 bytes = load_some(from, count * element_size(dtype));
    return load_vector(dtype, &bytes);
}

INLINE vi32 add_products(tosa_dtype dtype, vi32 sum, vi32 a, vi32 b)
{
    return dtype == TOSA_INT8 ? dot_i16(sum, (vi16)a, (vi16)b) : dot_f32(sum, (vf32)a, (vf32)b);
}

INLINE vi32 add_sums(tosa_dtype dtype, vi32 a, vi32 b)
{
    return dtype == TOSA_INT8 ? add(a, b) : (vi32)((vf32)a + (vf32)b);
}

/* Writes `count` elements of a row as whole vectors, less their zero point and with zeros behind.
 * Returns what the lines' zero point adds to a product with them. */
static int32_t stage_row(const struct skinny *s, const char *from, size_t count, vi32 *to)
{
    size_t length = vector_length(s->row_dtype), size = element_size(s->row_dtype);
    bool bytes = s->row_dtype == TOSA_INT8;
    vi32 totals = {0};
    for (size_t i = 0; i < count; i += length, to++) {
        size_t left = count - i;
        *to = left < length ? load_tail(s->row_dtype, from + i * size, left)
                            : load_vector(s->row_dtype, from + i * size);
        if (!bytes)
            continue;
        vi16 numbers = (vi16)(lane_numbers() * 0x20002 + 0x10000);
        vi16 inside = numbers < (int16_t)min_int(left, length);
        *to = (vi32)(((vi16)*to - (int16_t)s->row_zero) & inside);
        totals = dot_i16(totals, (vi16)*to, (vi16)splat(0x10001));
    }
    uint32_t total = 0;
    for (int i = 0; i < LANES; i++)
        total += (uint32_t)totals[i];
    return (int32_t)(total * (uint32_t)s->line_zero);
}

/* Scores */

/* One row's products with LANES lines. */
INLINE vi32 score_lines(tosa_dtype dtype, const vi32 *row, const char *lines, size_t pitch,
                        size_t width)
{
    size_t length = vector_length(dtype), size = element_size(dtype), i = 0;
    vi32 sums[LANES] = {0};
    for (; i + length <= width; i += length, row++)
        unrolled_for (int t = 0; t < LANES; t++)
            sums[t] = add_products(dtype, sums[t], *row,
                                   load_vector(dtype, lines + t * pitch + i * size));
    if (i < width) {
        vi32 tails[LANES];
        for (int t = 0; t < LANES; t++)
            tails[t] = load_tail(dtype, lines + t * pitch + i * size, width - i);
        unrolled_for (int t = 0; t < LANES; t++)
            sums[t] = add_products(dtype, sums[t], *row, tails[t]);
    }
    return add_across(dtype != TOSA_INT8, sums);
}

struct staged_rows {
    const vi32 *vectors;
    size_t pitch; /* in vectors */
    int32_t excess[MAX_SKINNY_ROWS];
};

INLINE bool scores_bytes(tosa_dtype dtype)
{
    return HAS_DOT_I8 && dtype == TOSA_INT8;
}

#if HAS_DOT_I8

/* For a dot product of bytes, a row stays as it is. Returns what the lines' zero point and offset
 * add to a product with it. */
static int32_t stage_bytes(const struct skinny *s, const char *from, size_t size, char *to)
{
    memset(to, 0, size);
    memcpy(to, from, s->width);
    uint32_t total = 0;
    for (size_t i = 0; i < s->width; i++)
        total += (uint32_t)((int8_t)from[i] - s->row_zero);
    return (int32_t)(total * (uint32_t)(s->line_zero + BYTE_OFFSET));
}

/* Some rows' products with LANES lines. Each vector gets a block from several lines, so that only
 * the four lanes of a block are left to add up. */
INLINE void score_bytes(int count, const vi32 *rows, size_t row_pitch, const char *lines,
                        size_t pitch, size_t width, vi32 *scores)
{
    enum { BLOCKS = LANES / 4 };
    vi32 parts[4][4];
    for (size_t g = 0; g < 4; g++, lines += pitch) {
        vi32 sums[4] = {0};
        for (size_t at = 0; at < width; at += VECTOR_BYTES) {
            vi32 blocks[BLOCKS];
            unrolled_for (size_t b = 0; b < BLOCKS; b++) {
                const char *line = lines + 4 * b * pitch + at;
                prefetch_line(line, pitch, 1);
                blocks[b] =
                    (vi32)((vu8)(width - at < VECTOR_BYTES ? (vu8)load_some(line, width - at)
                                                           : (vu8)load(line)) ^
                           BYTE_OFFSET);
            }
            deal_blocks(blocks);
            unrolled_for (int r = 0; r < count; r++)
                unrolled_for (int b = 0; b < BLOCKS; b++)
                    sums[r] =
                        dot_i8(sums[r], (vi8)blocks[b],
                               (vi8)load_block((const char *)(rows + r * row_pitch) + at + 16 * b));
        }
        unrolled_for (int r = 0; r < count; r++)
            parts[r][g] = settled(sums[r]);
    }
    unrolled_for (int r = 0; r < count; r++)
        scores[r] = add_pairs(false, add_pairs(false, parts[r][0], parts[r][1]),
                              add_pairs(false, parts[r][2], parts[r][3]));
}

/* The rows' zero point is one more row. */
static void score_rows(const struct skinny *s, const struct staged_rows *rows, const char *lines,
                       size_t pitch, vi32 *scores)
{
    size_t count = s->rows + (s->row_zero != 0);
    for (size_t r = 0; r < count; r += 4) {
        const vi32 *first = rows->vectors + r * rows->pitch;
        if (count - r == 1)
            score_bytes(1, first, rows->pitch, lines, pitch, s->width, scores + r);
        else if (count - r == 2)
            score_bytes(2, first, rows->pitch, lines, pitch, s->width, scores + r);
        else if (count - r == 3)
            score_bytes(3, first, rows->pitch, lines, pitch, s->width, scores + r);
        else
            score_bytes(4, first, rows->pitch, lines, pitch, s->width, scores + r);
    }
    for (size_t r = 0; s->row_zero && r < s->rows; r++)
        scores[r] = subtract(scores[r], scores[s->rows]);
}

#endif

/* A last few tokens go one at a time, each in every lane. */
INLINE void score_tokens(tosa_dtype dtype, const struct skinny *s, const struct staged_rows *rows,
                         const char *lines, size_t pitch, size_t tokens, char *out)
{
    size_t size = element_size(s->result_dtype), count = tokens < LANES ? 1 : LANES;
    for (size_t next = 0; next < tokens; next += count) {
        size_t t = min_int(next, tokens - count);
        for (size_t i = t; !scores_bytes(dtype) && i < t + count; i++)
            prefetch_line(lines + i * pitch, pitch, s->width * element_size(dtype));
        vi32 scores[MAX_SKINNY_ROWS + 1];
#if HAS_DOT_I8
        if (scores_bytes(dtype))
            score_rows(s, rows, lines + t * pitch, count == 1 ? 0 : pitch, scores);
#endif
        for (size_t r = 0; r < s->rows; r++) {
            if (!scores_bytes(dtype))
                scores[r] = score_lines(dtype, rows->vectors + r * rows->pitch, lines + t * pitch,
                                        count == 1 ? 0 : pitch, s->width);
            vi32 sums = subtract(scores[r], splat(rows->excess[r]));
            char *to = out + (r * s->tokens + t) * size;
            if (size == sizeof(int32_t) && count == LANES)
                store(to, sums);
            else
                store_lanes(s->result_dtype, to, sums, count);
        }
    }
}

#define BY_DTYPE(dtype, function, ...)                                                             \
    ((dtype) == TOSA_INT8   ? function(TOSA_INT8, __VA_ARGS__)                                     \
     : (dtype) == TOSA_FP16 ? function(TOSA_FP16, __VA_ARGS__)                                     \
     : (dtype) == TOSA_BF16 ? function(TOSA_BF16, __VA_ARGS__)                                     \
                            : function(TOSA_FP32, __VA_ARGS__))

static void score_unit(const struct skinny *s, const struct work *work,
                       const struct staged_rows *rows, size_t batch, size_t begin)
{
    size_t size = element_size(s->result_dtype);
    char *out = (char *)work->out[0] + batch * s->rows * s->tokens * size;
    for (size_t i = 0, first = 0; i < s->n_parts; first += s->parts[i++].tokens) {
        const struct skinny_part *part = &s->parts[i];
        size_t from = max_int(begin, first),
               to = min_int(begin + SKINNY_TOKENS, first + part->tokens);
        if (from >= to)
            continue;
        const char *lines = (const char *)work->in[1 + i] + batch * part->batch_pitch +
                            (from - first) * part->token_pitch;
        BY_DTYPE(s->line_dtype, score_tokens, s, rows, lines, part->token_pitch, to - from,
                 out + from * size);
    }
}

static void stage_rows(const struct skinny *s, const char *in, vi32 *to, struct staged_rows *rows)
{
    size_t row_size = s->width * element_size(s->row_dtype);
#if HAS_DOT_I8
    if (scores_bytes(s->row_dtype)) {
        size_t size = rows->pitch * VECTOR_BYTES;
        for (size_t r = 0; r < s->rows; r++, to += rows->pitch)
            rows->excess[r] = stage_bytes(s, in + r * row_size, size, (char *)to);
        memset(to, 0, size);
        memset(to, s->row_zero, s->width);
        return;
    }
#endif
    for (size_t r = 0; r < s->rows; r++)
        rows->excess[r] = stage_row(s, in + r * row_size, s->width, to + r * rows->pitch);
}

static bool score(const void *params, const struct work *work)
{
    const struct skinny *s = params;
    size_t units = divide_up(s->tokens, SKINNY_TOKENS);
    size_t row_size = s->width * element_size(s->row_dtype);
    vi32 *staged = work->scratch;
    struct staged_rows rows = {staged, divide_up(s->width, scores_bytes(s->row_dtype)
                                                               ? VECTOR_BYTES
                                                               : vector_length(s->row_dtype))};
    for (size_t unit = work->begin; unit < work->end; unit++) {
        const char *in = (const char *)work->in[0] + unit / units * s->rows * row_size;
        if (unit == work->begin || unit % units == 0)
            stage_rows(s, in, staged, &rows);
        score_unit(s, work, &rows, unit / units, unit % units * SKINNY_TOKENS);
    }
    return true;
}

/* Weighted sums */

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

const struct skinny_kernels LEVELED(skinny_kernels) = {score, mix, MIXED_COLUMNS};
