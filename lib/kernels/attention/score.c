/* The skinny product of each row with each line. */
#include "kernels/attention/lines.h"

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
                blocks[b] = (vi32)((vu8)load_lanes_within(TOSA_INT32, line, line + (width - at)) ^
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

bool score_skinny(const void *params, const struct work *work)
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
