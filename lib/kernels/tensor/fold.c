#include "kernels/tensor/fold.h"

#include "base/arith.h"

/* A long row is folded in pieces, whose sums then add up in FP64. */
enum {
    LONG_ROW = 2048,
    PIECE = 1024,
    PIECES_PER_POLL = 256,
    POLL_COLUMNS = PIECE * PIECES_PER_POLL
};

/* Folds a row into the lanes of one vector. */
INLINE vi32 fold_row(enum fold fold, tosa_dtype dtype, const char *row, struct fold_rows rows)
{
    size_t size = element_size(dtype), i = 0;
    vi32 even = identity(fold), odd;
    if (rows.columns >= 2 * LANES) {
        even = load_lanes(dtype, row), odd = load_lanes(dtype, row + LANES * size);
        for (i = 2 * LANES; i + 2 * LANES <= rows.columns; i += 2 * LANES) {
            even = combine(fold, even, load_lanes(dtype, row + i * size));
            odd = combine(fold, odd, load_lanes(dtype, row + (i + LANES) * size));
        }
        even = combine(fold, even, odd);
    }
    for (; i < rows.columns; i += LANES) {
        vi32 some = choose(lane_numbers() < (int)(rows.columns - i),
                           load_lanes_within(dtype, row + i * size, rows.end), identity(fold));
        even = i ? combine(fold, even, some) : some;
    }
    return even;
}

/* LANES rows share their shuffles: each round halves the vectors, and the lanes that a row has. */
INLINE void fold_rows_as(enum fold fold, tosa_dtype dtype, struct fold_rows rows, int32_t *to)
{
    for (size_t first = 0; first < rows.count; first += LANES) {
        vi32 v[LANES];
        size_t count = min_int(rows.count - first, LANES);
        for (size_t i = 0; i < count; i++)
            v[i] = fold_row(fold, dtype,
                            rows.first + (first + i) * rows.columns * element_size(dtype), rows);
        unrolled_for (int round = 0; round < __builtin_ctz(LANES); round++) {
            vi32 odd = (lane_numbers() & 1 << round) != 0;
            for (size_t i = 0; i < count; i += 2) {
                vi32 a = v[i], b = v[min_int(i + 1, count - 1)];
                v[i / 2] =
                    combine(fold, choose(odd, b, a), swap_lanes(choose(odd, a, b), 1 << round));
            }
            count = (count + 1) / 2;
        }
        store(to + first, v[0]);
    }
}

#define FOLD_ROWS(fold, dtype)                                                                     \
    case fold:                                                                                     \
        fold_rows_as(fold, dtype, rows, to);                                                       \
        break

static void fold_words(enum fold fold, struct fold_rows rows, int32_t *to)
{
    switch (fold) {
        FOLD_ROWS(FOLD_SUM, TOSA_INT32);
        FOLD_ROWS(FOLD_MAX, TOSA_INT32);
        FOLD_ROWS(FOLD_MIN, TOSA_INT32);
        FOLD_ROWS(FOLD_FLOAT_SUM, TOSA_FP32);
        FOLD_ROWS(FOLD_FLOAT_PRODUCT, TOSA_FP32);
        FOLD_ROWS(FOLD_FLOAT_MAX, TOSA_FP32);
        FOLD_ROWS(FOLD_FLOAT_MIN, TOSA_FP32);
        FOLD_ROWS(FOLD_NUMBER_MAX, TOSA_FP32);
        FOLD_ROWS(FOLD_NUMBER_MIN, TOSA_FP32);
    }
}

static void fold_bytes(enum fold fold, struct fold_rows rows, int32_t *to)
{
    switch (fold) {
        FOLD_ROWS(FOLD_SUM, TOSA_INT8);
        FOLD_ROWS(FOLD_MAX, TOSA_INT8);
    default:
        fold_rows_as(FOLD_MIN, TOSA_INT8, rows, to);
    }
}

static void fold_short_rows(enum fold fold, struct fold_rows rows, int32_t *to)
{
    (rows.size == 1 ? fold_bytes : fold_words)(fold, rows, to);
}

/* Takes the first of `rows`. With pieces of one element, it is all in FP64. */
static bool fold_in_pieces(enum fold fold, struct fold_rows rows, size_t piece, int32_t *to,
                           const struct work *work)
{
    int32_t results[PIECES_PER_POLL + LANES];
    vi32 result = identity(fold);
    double total = ((vf32)result)[0];
    for (size_t left = rows.columns, pieces = 0; left; left -= rows.count * rows.columns) {
        if (++pieces % (PIECE / piece) == 0 && pieces > 1 && work_cancelled(work))
            return false;
        rows.columns = min_int(left, piece);
        rows.count = min_int(left / rows.columns, PIECES_PER_POLL);
        fold_short_rows(fold, rows, results);
        rows.first += rows.count * rows.columns * rows.size;
        for (size_t i = 0; i < rows.count; i++) {
            vi32 next = splat(results[i]);
            result = combine(fold, result, next);
            total = fold == FOLD_FLOAT_SUM ? total + ((vf32)next)[0] : total * ((vf32)next)[0];
        }
    }
    *to = (fold_rounds(fold) ? (vi32)splat_f32((float)total) : result)[0];
    return true;
}

static struct fold_rows from_row(struct fold_rows rows, size_t row)
{
    rows.first += row * rows.columns * rows.size;
    return rows;
}

bool LEVELED(fold_rows)(enum fold fold, struct fold_rows rows, int32_t *to, const struct work *work)
{
    if (rows.columns <= LONG_ROW)
        fold_short_rows(fold, rows, to);
    for (size_t row = 0; rows.columns > LONG_ROW && row < rows.count; row++)
        if (!fold_in_pieces(fold, from_row(rows, row), PIECE, to + row, work))
            return false;
    /* Where FP32 has overflowed on the way, FP64 may not. */
    for (size_t first = 0; fold_rounds(fold) && first < rows.count; first += LANES) {
        vi32 bad =
            is_not_finite((vf32)load(to + first)) & (lane_numbers() < (int)(rows.count - first));
        for (size_t i = 0; any_negative(bad) && i < LANES; i++)
            if (bad[i] && !fold_in_pieces(fold, from_row(rows, first + i), 1, to + first + i, work))
                return false;
    }
    return true;
}

/* Small terms need no closer look. */
static bool has_small_terms(struct fold_rows rows)
{
    struct fold_rows all = {rows.first, rows.end, 1, rows.count * rows.columns, rows.size};
    int32_t bound = INT32_MAX / (int32_t)rows.columns;
    return all.columns <= POLL_COLUMNS &&
           !any_negative((fold_row(FOLD_MAX, TOSA_INT32, all.first, all) > bound) |
                         (fold_row(FOLD_MIN, TOSA_INT32, all.first, all) < -bound));
}

size_t LEVELED(find_overflow)(struct fold_rows rows, bool strict, const struct work *work)
{
    if (has_small_terms(rows))
        return rows.count;
    for (size_t row = 0; row < rows.count; row++) {
        const int32_t *terms = (const int32_t *)from_row(rows, row).first;
        int64_t sum = 0;
        for (size_t i = 0; i < rows.columns && !(strict && sum != (int32_t)sum); i++) {
            if ((i + 1) % POLL_COLUMNS == 0 && work_cancelled(work))
                return row;
            sum += terms[i];
        }
        if (sum != (int32_t)sum)
            return row;
    }
    return rows.count;
}
