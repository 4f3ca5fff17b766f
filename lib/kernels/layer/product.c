#include "kernels/layer/product.h"

enum { MAX_ROWS = 8 };

/* A tile is `rows` by `vectors` sums, all in registers. Both measures are constants, as is `kind`.
 */
typedef vi32 tile[MAX_ROWS * PANEL_VECTORS];

INLINE void start_tile(enum product_kind kind, int rows, int vectors, const struct product *p,
                       size_t first, tile sums)
{
    unrolled_for (int v = 0; v < vectors; v++) {
        vi32 bias = p->bias ? p->bias[v] : (vi32){0};
        unrolled_for (int r = 0; r < rows; r++)
            sums[r * vectors + v] = bias;
    }
    if (kind != FLOATS_BY_FLOATS && p->row_terms)
        unrolled_for (int i = 0; i < rows * vectors; i++)
            sums[i] = (vi32)((vu32)sums[i] - (vu32)p->row_terms[first + i / vectors]);
}

INLINE void sum_tile(enum product_kind kind, int rows, int vectors, const struct product *p,
                     size_t first, tile sums)
{
    const char *row[MAX_ROWS], *weights = p->weights;
    unrolled_for (int r = 0; r < rows; r++)
        row[r] = p->input + p->rows[first + r];

    /* While the first tiles read this panel from the cache, they fetch the next one. */
    size_t step = vectors * packed_vector_size(kind), part = first / rows;
    bool fetches = vectors == PANEL_VECTORS && rows > 2 && step >= 64;
    uintptr_t ahead = (uintptr_t)weights + (part < 4 ? (4 + part) * p->groups * step / 4 : 0);

    const uint32_t *offset = p->offsets, *end = offset + p->groups;
    do {
        vi32 w[PANEL_VECTORS];
        unrolled_for (int v = 0; v < vectors; v++)
            w[v] = load_weights(kind, weights + v * packed_vector_size(kind));
        if (fetches)
            __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
        unrolled_for (int r = 0; r < rows; r++) {
            vi32 a = load_splat(row[r] + *offset);
            unrolled_for (int v = 0; v < vectors; v++)
                sums[r * vectors + v] = accumulate(kind, sums[r * vectors + v], a, w[v]);
        }
        weights += step;
        ahead += step / 4;
    } while (++offset < end);
    unrolled_for (int i = 0; i < rows * vectors; i++)
        sums[i] = settled(sums[i]);
}

/* Narrows four vectors at a time, which are as many rows as fit. */
INLINE void store_bytes(bool elaborate, int rows, int vectors, const struct product *p, tile sums,
                        char *out, size_t pitch)
{
    const struct finish *finish = p->finish;
    rescale_tile(elaborate, rows, vectors, scales_at(finish, p->patch.first_vector), sums);
    int together = 4 / vectors, count = rows * vectors;
    size_t size = vectors * LANES;
    unrolled_for (int r = 0; r < rows; r += together) {
        vi32 v[4];
        unrolled_for (int i = 0; i < 4; i++)
            v[i] = sums[r * vectors + (i < together * vectors && r * vectors + i < count ? i : 0)];
        vi32 bytes = order_quarters(narrow_to_bytes(elaborate, finish, v));
        unrolled_for (int i = 0; i < together; i++)
            if (r + i < rows)
                store_piece(out + (r + i) * pitch, bytes, i, size);
    }
}

INLINE void store_tile(enum product_kind kind, int rows, int vectors, const struct product *p,
                       tile sums, char *out, const char *residual, size_t pitch)
{
    const struct finish *finish = kind == SHORTS_BY_SHORTS ? NULL : p->finish;
    if (finish && kind != FLOATS_BY_FLOATS) {
        if (finish->elaborate)
            store_bytes(true, rows, vectors, p, sums, out, pitch);
        else
            store_bytes(false, rows, vectors, p, sums, out, pitch);
        return;
    }
    if (residual)
        unrolled_for (int i = 0; i < rows * vectors; i++)
            sums[i] = (vi32)((vf32)sums[i] + (vf32)load(residual + i / vectors * pitch +
                                                        i % vectors * VECTOR_BYTES));
    if (finish)
        unrolled_for (int i = 0; i < rows * vectors; i++)
            sums[i] = clamp_floats(finish, (vf32)sums[i]);
    unrolled_for (int i = 0; i < rows * vectors; i++)
        store(out + i / vectors * pitch + i % vectors * VECTOR_BYTES, sums[i]);
}

/* Does as many tiles as fit from row `first` on, and returns the row after them. A tile that would
 * write too far passes through a buffer. */
INLINE size_t run_tiles(enum product_kind kind, int rows, int vectors, const struct product *p,
                        size_t first)
{
    const struct patch *patch = &p->patch;
    size_t element = p->finish ? p->finish->size : 4, size = patch->columns * element;
    size_t full = vectors * VECTOR_BYTES, width = vectors * LANES * element;
    for (; first + rows <= patch->rows; first += rows) {
        size_t at = first * patch->pitch;
        bool buffered = width > size && at + (rows - 1) * patch->pitch + width > p->room;
        char *out = patch->out + at;
        const char *residual =
            kind == FLOATS_BY_FLOATS && patch->residual ? patch->residual + at : NULL;
        tile sums, buffer;
        if (buffered && residual) {
            copy_rows(buffer, full, residual, patch->pitch, rows, size);
            residual = (const char *)buffer;
        }
        start_tile(kind, rows, vectors, p, first, sums);
        sum_tile(kind, rows, vectors, p, first, sums);
        store_tile(kind, rows, vectors, p, sums, buffered ? (char *)buffer : out, residual,
                   buffered ? full : patch->pitch);
        if (buffered)
            copy_rows(out, patch->pitch, buffer, full, rows, size);
    }
    return first;
}

INLINE void run_panel(enum product_kind kind, int vectors, const struct product *p)
{
    size_t first = run_tiles(kind, vectors == PANEL_VECTORS ? 6 : MAX_ROWS, vectors, p, 0);
    first = run_tiles(kind, 2, vectors, p, first);
    run_tiles(kind, 1, vectors, p, first);
}

#define DEFINE_MULTIPLY(name, kind)                                                                \
    static void name(const struct product *p)                                                      \
    {                                                                                              \
        if (p->vectors == 1)                                                                       \
            run_panel(kind, 1, p);                                                                 \
        else if (p->vectors == 2 || PANEL_VECTORS == 2)                                            \
            run_panel(kind, 2, p);                                                                 \
        else if (p->vectors == 3)                                                                  \
            run_panel(kind, PANEL_VECTORS - 1, p);                                                 \
        else                                                                                       \
            run_panel(kind, PANEL_VECTORS, p);                                                     \
    }

DEFINE_MULTIPLY(multiply_bytes, BYTES_BY_BYTES)
DEFINE_MULTIPLY(multiply_shorts_by_bytes, SHORTS_BY_BYTES)
DEFINE_MULTIPLY(multiply_shorts, SHORTS_BY_SHORTS)
DEFINE_MULTIPLY(multiply_floats, FLOATS_BY_FLOATS)

void multiply(const struct product *product)
{
    static void (*const by_kind[])(const struct product *) = {
        [BYTES_BY_BYTES] = HAS_DOT_I8 ? multiply_bytes : NULL,
        [SHORTS_BY_BYTES] = multiply_shorts_by_bytes,
        [SHORTS_BY_SHORTS] = multiply_shorts,
        [FLOATS_BY_FLOATS] = multiply_floats,
    };
    by_kind[product->kind](product);
}
