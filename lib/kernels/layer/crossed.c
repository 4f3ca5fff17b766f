#include "kernels/layer/crossed.h"

#include "base/arith.h"
#include "kernels/layer/tile.h"

enum { MOST_ROWS = 10, MOST_SUMS = 32 };

/* The constants of one loop of tiles. */
struct tiling {
    enum product_kind kind;
    int vectors, rows;
};

INLINE vi32 add_factors(enum product_kind kind, vi32 a, vi32 b)
{
    return settled(kind == FLOATS ? add_floats(a, b) : (vi32)((vu16)a + (vu16)b));
}

INLINE void add_three_groups(struct tiling t, const char *at, const size_t row[],
                             const vi32 *weights, vi32 *sums)
{
    vi32 w[3][3];
    unrolled_for (int i = 0; i < 3 * t.vectors; i++)
        w[i / t.vectors][i % t.vectors] = weights[i];
    unrolled_for (int r = 0; r < t.rows; r++) {
        const char *x = at + row[r];
        vi32 a = load_splat(x), b = load_splat(x + 4), c = load_splat(x + 8);
        unrolled_for (int v = 0; v < t.vectors; v++) {
            vi32 sum = accumulate(t.kind, sums[r * t.vectors + v], c, w[2][v]);
            sums[r * t.vectors + v] = accumulate(t.kind, sum, add_factors(t.kind, a, w[1][v]),
                                                 add_factors(t.kind, b, w[0][v]));
        }
    }
}

/* Meanwhile it fetches a line from `ahead` for each three groups, and returns where it got to. A
 * low tile waits for memory and not for the multipliers, so it fetches all that it reads. */
INLINE uintptr_t sum_tile(struct tiling t, const struct product *p, size_t first, uintptr_t ahead,
                          vi32 *sums)
{
    size_t row[MOST_ROWS] = {0};
    unrolled_for (int r = 0; r < t.rows; r++)
        row[r] = p->rows[first + r];
    const vi32 *weights = (const vi32 *)p->weights;
    const char *at = p->input, *last = at + 4 * p->run_groups - 12;
    do {
        if (t.rows < STREAM_ROWS)
            fetch((uintptr_t)weights + STREAM_AHEAD, 3 * t.vectors * VECTOR_BYTES);
        else
            fetch(ahead, 1);
        add_three_groups(t, at, row, weights, sums);
        weights += 3 * t.vectors;
        ahead += 64;
    } while ((at += 12) <= last);
    settle_tile(t.rows * t.vectors, sums);
    for (; at != last + 12; at += 4, weights += t.vectors)
        unrolled_for (int i = 0; i < t.rows * t.vectors; i++)
            sums[i] = accumulate(t.kind, sums[i], load_splat(at + row[i / t.vectors]),
                                 weights[i % t.vectors]);
    settle_tile(t.rows * t.vectors, sums);
    return ahead;
}

/* Where a product has got to. */
struct progress {
    size_t row;
    uintptr_t ahead;
};

INLINE struct progress run_tiles(struct tiling t, const struct product *p, struct progress at,
                                 size_t end)
{
    const struct crossing *x = p->crossing;
    for (; at.row < end; at.row += t.rows) {
        size_t first = (size_t)(p->rows - x->rows) + at.row;
        vi32 sums[MOST_SUMS];
        unrolled_for (int i = 0; i < t.rows * t.vectors; i++)
            sums[i] = t.kind == FLOATS ? load(&x->columns[i % t.vectors].start)
                                       : add(p->bias[i % t.vectors],
                                             splat(x->terms.crossings[first + i / t.vectors]));
        bool fetches = at.ahead - (uintptr_t)p->ahead < x->ahead_size;
        uintptr_t reached =
            sum_tile(t, p, at.row, fetches ? at.ahead : (uintptr_t)p->weights, sums);
        at.ahead = fetches ? reached : at.ahead;
        struct target to = target_of(&p->patch, at.row);
        if (t.kind != FLOATS) {
            store_as(TO_FP32, t.rows, t.vectors, sums, to);
            continue;
        }
        unrolled_for (int i = 0; i < t.rows * t.vectors; i++) {
            size_t r = first + i / t.vectors, v = i % t.vectors;
            vf32 sum = multiply_add((vf32)sums[i], splat_f32(x->terms.gains[r]),
                                    (vf32)splat(x->terms.crossings[r]));
            sums[i] = settled((vi32)multiply_add(sum, x->columns[v].gain, (vf32)p->bias[v]));
        }
        finish_float_tile(t.rows, t.vectors, p->finish, p->patch.first_vector, sums, to);
    }
    return at;
}

typedef struct progress tiles_fn(const struct product *p, struct progress at, size_t end);

/* Calls X(kind, vectors, rows) for each tile that fits the registers. */
#define UP_TO_SIX(X, ...)                                                                          \
    X(__VA_ARGS__, 1)                                                                              \
    X(__VA_ARGS__, 2) X(__VA_ARGS__, 3) X(__VA_ARGS__, 4) X(__VA_ARGS__, 5) X(__VA_ARGS__, 6)
#define UP_TO_TEN(X, ...)                                                                          \
    UP_TO_SIX(X, __VA_ARGS__)                                                                      \
    X(__VA_ARGS__, 7) X(__VA_ARGS__, 8) X(__VA_ARGS__, 9) X(__VA_ARGS__, 10)
#define TILES_OF(X, kind) UP_TO_TEN(X, kind, 1) UP_TO_TEN(X, kind, 2) UP_TO_SIX(X, kind, 3)
#define TILES(X) TILES_OF(X, SHORTS) TILES_OF(X, FLOATS)

#define DEFINE_TILES(kind, vectors, rows)                                                          \
    static struct progress tiles_##kind##_##vectors##_##rows(const struct product *p,              \
                                                             struct progress at, size_t end)       \
    {                                                                                              \
        return run_tiles((struct tiling){kind, vectors, rows}, p, at, end);                        \
    }
TILES(DEFINE_TILES)

/* A low tile waits for its own sums, so the rows are shared evenly. It takes six tiles to fetch the
 * next panel, so the highest are only for rows that are too few for that anyway. */
static void multiply_rows(const struct product *p)
{
#define NAME_TILES(kind, vectors, rows)                                                            \
    [(kind) == FLOATS][(vectors)-1][rows] = tiles_##kind##_##vectors##_##rows,
    static tiles_fn *const all[2][3][MOST_ROWS + 1] = {TILES(NAME_TILES)};
    tiles_fn *const *by_height = all[p->kind == FLOATS][p->vectors - 1];
    uint32_t rows = (uint32_t)p->patch.rows;
    uint32_t count = p->vectors == 3 ? (rows + 5) / 6
                     : rows > 40     ? (rows + 7) / 8
                                     : (rows + MOST_ROWS - 1) / MOST_ROWS;
    if (!count)
        return;
    size_t height = rows / count, higher = rows % count;
    struct progress at = {0, (uintptr_t)p->ahead};
    if (higher)
        at = by_height[height + 1](p, at, higher * (height + 1));
    by_height[height](p, at, rows);
}

/* A single row waits for memory, so it is multiplied plainly, by twelve sums that take turns. */
INLINE void stream_row(int vectors, const struct product *p)
{
    enum { COUNT = 12 };
    bool fetches = p->crossing->ahead_size;
    const vi32 *weights = (const vi32 *)p->weights;
    const char *at = p->input + p->rows[0], *end = at + 4 * p->run_groups;
    vi32 sums[MOST_SUMS] = {0};
    for (int step = 4 * COUNT / vectors; end - at >= step; at += step, weights += COUNT) {
        if (fetches)
            fetch((uintptr_t)weights + STREAM_AHEAD, COUNT * VECTOR_BYTES);
        unrolled_for (int i = 0; i < COUNT; i++)
            sums[i] = accumulate(FLOATS, sums[i], load_splat(at + i / vectors * 4), weights[i]);
    }
    settle_tile(COUNT, sums);
    for (; at != end; at += 4, weights += vectors)
        unrolled_for (int v = 0; v < vectors; v++)
            sums[v] = accumulate(FLOATS, sums[v], load_splat(at), weights[v]);
    unrolled_for (int i = vectors; i < COUNT; i++)
        sums[i % vectors] = add_floats(sums[i % vectors], sums[i]);
    unrolled_for (int v = 0; v < vectors; v++)
        sums[v] = (vi32)multiply_add((vf32)sums[v] * *p->crossing->terms.gains,
                                     p->crossing->columns[v].gain, (vf32)p->bias[v]);
    finish_float_tile(1, vectors, p->finish, p->patch.first_vector, sums, target_of(&p->patch, 0));
}

static void multiply_row(const struct product *p)
{
    if (p->patch.rows && p->vectors == 1)
        stream_row(1, p);
    else if (p->patch.rows && p->vectors == 2)
        stream_row(2, p);
    else if (p->patch.rows)
        stream_row(3, p);
}

void multiply_crossed(const struct product *product)
{
    if (CROSSING_FEATURE != 0) /* or the level is spared this code */
        store_within(product->crossing->streams ? multiply_row : multiply_rows, product);
}
