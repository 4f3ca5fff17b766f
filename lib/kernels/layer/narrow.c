/* The two ways from narrow weights to the multiplier. */
#include "kernels/layer/matrix.h"

/* Calls X(kind, dtype) for each pair that the level has. */
#if HAS_DOT_I8
#define BYTE_FORMATS(X, dtype) X(BYTES, dtype)
#else
#define BYTE_FORMATS(X, dtype)
#endif
#ifdef DOT_BF16_FEATURE
#define BFLOAT_FORMATS(X) X(BFLOATS, TOSA_BF16)
#else
#define BFLOAT_FORMATS(X)
#endif
#define NARROW_FORMATS(X)                                                                          \
    BYTE_FORMATS(X, TOSA_INT4)                                                                     \
    X(SHORTS, TOSA_INT4) X(SHORTS, TOSA_INT8) X(FLOATS, TOSA_FP16) X(FLOATS, TOSA_BF16)

/* The zero point of each weight in a group of SHORTS that is part of a run, and 0 for filling. */
INLINE vi16 zeros_of(const struct matrix *m, size_t group, int zero)
{
    int32_t both = (int32_t)((uint16_t)zero * 0x10001U);
    return (vi16)splat(2 * group + 1 < m->run_length ? both
                       : 2 * group < m->run_length   ? both & 0xffff
                                                     : 0);
}

INLINE void widen_as(enum product_kind kind, tosa_dtype dtype, const struct matrix *m,
                     size_t vectors, const char *from, vi32 *to)
{
    int groups = (int)bundle_groups(kind, dtype);
    size_t size = bundle_size(kind, dtype);
    if (groups == 1) {
        _Pragma("GCC unroll 4") for (size_t i = 0; i < m->groups * vectors; i++) to[i] =
            load_group(kind, dtype, from + i * size, 0);
        return;
    }
    for (size_t left = m->groups / groups; left--; to += groups * vectors)
        for (size_t v = 0; v < vectors; v++, from += size)
            unrolled_for (int g = 0; g < groups; g++)
                to[g * vectors + v] = load_group(kind, dtype, from, g);
}

void widen_panel(const struct matrix *m, size_t vectors, const char *weights, int zero, vi32 *to)
{
#define WIDEN(KIND, DTYPE)                                                                         \
    if (m->kind == (KIND) && m->dtype == (DTYPE))                                                  \
        widen_as(KIND, DTYPE, m, vectors, weights, to);
    NARROW_FORMATS(WIDEN)
    for (size_t run = 0; zero && run < m->runs; run++)
        for (size_t group = 0; group < m->run_groups; group++)
            for (size_t v = 0; v < vectors; v++, to++)
                *to = (vi32)((vi16)*to - zeros_of(m, group, zero));
}

/* Adds one bundle's products to the sums of each row. */
INLINE void add_bundle(enum product_kind kind, tosa_dtype dtype, int rows, const char *const row[],
                       size_t at, const char *weights, vi32 *sums)
{
    unrolled_for (int g = 0; g < (int)bundle_groups(kind, dtype); g++)
        unrolled_for (int v = 0; v < PANEL_VECTORS; v++) {
            vi32 w = load_group(kind, dtype, weights + v * bundle_size(kind, dtype), g);
            unrolled_for (int r = 0; r < rows; r++)
                sums[r * PANEL_VECTORS + v] = accumulate(kind, sums[r * PANEL_VECTORS + v],
                                                         load_splat(row[r] + at + 4 * g), w);
        }
}

/* A single row has as many sums as STREAM_ROWS rows, which take the bundles in turn: each sum must
 * wait for the one before it. */
INLINE void stream_as(enum product_kind kind, tosa_dtype dtype, int rows, const struct product *p,
                      bool fetches, vi32 *out)
{
    enum { COUNT = STREAM_ROWS * PANEL_VECTORS };
    int turns = STREAM_ROWS / rows;
    size_t step = 4 * bundle_groups(kind, dtype), size = PANEL_VECTORS * bundle_size(kind, dtype);
    const char *row[STREAM_ROWS], *weights = p->weights;
    unrolled_for (int r = 0; r < rows; r++)
        row[r] = p->input + p->rows[(size_t)r < p->patch.rows ? r : 0] + p->runs[0];
    vi32 sums[COUNT] = {0};
    size_t at = 0, end = 4 * p->run_groups;
    for (; at + turns * step <= end; at += turns * step, weights += turns * size) {
        if (fetches)
            fetch((uintptr_t)weights + STREAM_AHEAD, turns * size);
        unrolled_for (int t = 0; t < turns; t++)
            add_bundle(kind, dtype, rows, row, at + t * step, weights + t * size,
                       sums + t * PANEL_VECTORS);
    }
    unrolled_for (int i = 0; i < COUNT; i++)
        sums[i] = settled(sums[i]);
    for (; turns > 1 && at < end; at += step, weights += size)
        add_bundle(kind, dtype, rows, row, at, weights, sums);
    unrolled_for (int i = 0; i < COUNT; i++) {
        int to = i % (rows * PANEL_VECTORS);
        vi32 start = i != to ? out[to] : p->bias ? p->bias[i % PANEL_VECTORS] : (vi32){0};
        out[to] =
            sums_floats(kind) ? add_floats(start, settled(sums[i])) : add(start, settled(sums[i]));
    }
}

void stream_panel(const struct matrix *m, const struct product *product, bool fetches, vi32 *sums)
{
#define STREAM_ONE(KIND, DTYPE)                                                                    \
    if (m->kind == (KIND) && m->dtype == (DTYPE) && product->patch.rows == 1)                      \
        stream_as(KIND, DTYPE, 1, product, fetches, sums);
#define STREAM_SEVERAL(KIND, DTYPE)                                                                \
    if (m->kind == (KIND) && m->dtype == (DTYPE) && product->patch.rows > 1)                       \
        stream_as(KIND, DTYPE, STREAM_ROWS, product, fetches, sums);
    NARROW_FORMATS(STREAM_ONE)
    BYTE_FORMATS(STREAM_ONE, TOSA_INT8)
    BFLOAT_FORMATS(STREAM_ONE)
    STREAM_ONE(FLOATS, TOSA_FP32)
    NARROW_FORMATS(STREAM_SEVERAL)
    for (size_t i = 0; product->row_terms && i < product->patch.rows * PANEL_VECTORS; i++)
        sums[i] = subtract(sums[i], splat(product->row_terms[i / PANEL_VECTORS]));
}
