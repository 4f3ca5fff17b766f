#include "kernels/layer/product.h"

enum { MAX_ROWS = 8 };

/* A tile is `rows` by `vectors` sums, all in registers. Both measures are constants, as is `kind`.
 */
typedef vi32 tile[MAX_ROWS * PANEL_VECTORS];

/* Where a tile's results go, and where its residual is. */
struct target {
    char *out;
    const char *residual;
    size_t pitch, residual_pitch;
};

INLINE void start_tile(enum product_kind kind, int rows, int vectors, const struct product *p,
                       size_t first, tile sums)
{
    unrolled_for (int v = 0; v < vectors; v++) {
        vi32 bias = p->bias ? p->bias[v] : (vi32){0};
        unrolled_for (int r = 0; r < rows; r++)
            sums[r * vectors + v] = bias;
    }
    if (!sums_floats(kind) && p->row_terms)
        unrolled_for (int i = 0; i < rows * vectors; i++)
            sums[i] = subtract(sums[i], p->row_terms[first + i / vectors]);
}

INLINE void sum_tile(enum product_kind kind, int rows, int vectors, const struct product *p,
                     size_t first, tile sums)
{
    const char *row[MAX_ROWS], *weights = p->weights;
    unrolled_for (int r = 0; r < rows; r++)
        row[r] = p->input + p->rows[first + r];

    /* While the first four tiles read this panel from the cache, they fetch the next one. */
    size_t step = vectors * VECTOR_BYTES, part = first / rows, run_size = 4 * p->run_groups;
    bool fetches = vectors == PANEL_VECTORS && rows > 2 && step >= 64;
    uintptr_t ahead = part < 4 ? (uintptr_t)p->ahead + part * p->n_runs * p->run_groups * step / 4
                               : (uintptr_t)weights;

    const size_t *run = p->runs, *last = run + p->n_runs;
    do {
        size_t at = *run, end = at + run_size;
        do {
            vi32 w[PANEL_VECTORS];
            unrolled_for (int v = 0; v < vectors; v++)
                w[v] = load(weights + v * VECTOR_BYTES);
            if (fetches) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
                __builtin_prefetch((const void *)ahead, 0, 2);
            unrolled_for (int r = 0; r < rows; r++) {
                vi32 a = load_splat(row[r] + at);
                unrolled_for (int v = 0; v < vectors; v++)
                    sums[r * vectors + v] = accumulate(kind, sums[r * vectors + v], a, w[v]);
            }
            weights += step;
            ahead += step / 4;
        } while ((at += 4) != end);
    } while (++run != last);
    unrolled_for (int i = 0; i < rows * vectors; i++)
        sums[i] = settled(sums[i]);
}

/* Narrows four vectors at a time, which are as many rows as fit. */
INLINE void store_bytes(bool elaborate, int rows, int vectors, const struct product *p, tile sums,
                        struct target to)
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
                store_piece(to.out + (r + i) * to.pitch, bytes, i, size);
    }
}

INLINE void store_shorts(int rows, int vectors, const struct finish *finish, const tile sums,
                         struct target to)
{
    unrolled_for (int r = 0; r < rows; r++)
        unrolled_for (int v = 0; v < vectors; v += 2) {
            const vi32 *pair = &sums[r * vectors + v];
            bool whole = v + 1 < vectors;
            store_piece(to.out + r * to.pitch + v * VECTOR_BYTES / 2,
                        order_halves(narrow_to_shorts(finish, pair[0], pair[whole])), 0,
                        whole ? VECTOR_BYTES : VECTOR_BYTES / 2);
        }
}

/* FP32 stands for any type of 32 bits. */
INLINE void store_as(tosa_dtype dtype, int rows, int vectors, const tile sums, struct target to)
{
    unrolled_for (int i = 0; i < rows * vectors; i++)
        store_floats(dtype,
                     to.out + i / vectors * to.pitch + i % vectors * LANES * element_size(dtype),
                     sums[i]);
}

INLINE void add_residual(tosa_dtype dtype, int rows, int vectors, tile sums, struct target to)
{
    unrolled_for (int i = 0; i < rows * vectors; i++)
        sums[i] =
            add_floats(sums[i], load_lanes(dtype, to.residual + i / vectors * to.residual_pitch +
                                                      i % vectors * LANES * element_size(dtype)));
}

INLINE void store_float_tile(int rows, int vectors, const struct product *p, tile sums,
                             struct target to)
{
    const struct finish *finish = p->finish;
    if (finish) {
        apply_affines(rows, vectors, finish, p->patch.first_vector, sums);
        if (to.residual)
            WITH_FLOAT_TYPE(type, finish->epilogue.residual_dtype,
                            add_residual(type, rows, vectors, sums, to));
        unrolled_for (int i = 0; i < rows * vectors; i++)
            sums[i] = clamp_floats(finish, sums[i]);
    }
    tosa_dtype dtype = finish ? finish->epilogue.dtype : TOSA_FP32;
    WITH_FLOAT_TYPE(type, dtype, store_as(type, rows, vectors, sums, to));
}

INLINE void store_integer_tile(enum product_kind kind, int rows, int vectors,
                               const struct product *p, tile sums, struct target to)
{
    const struct finish *finish = p->finish;
    if (finish && finish->size == 1) {
        if (finish->elaborate)
            store_bytes(true, rows, vectors, p, sums, to);
        else
            store_bytes(false, rows, vectors, p, sums, to);
        return;
    }
    if (kind == SHORTS && finish && finish->scales) {
        const struct scale_vector *scales = scales_at(finish, p->patch.first_vector);
        if (finish->elaborate)
            rescale_tile(true, rows, vectors, scales, sums);
        else
            rescale_tile(false, rows, vectors, scales, sums);
        if (finish->size == 2) {
            store_shorts(rows, vectors, finish, sums, to);
            return;
        }
    }
    store_as(TOSA_FP32, rows, vectors, sums, to);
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
        tile sums, buffer;
        struct target to = {buffered ? (char *)buffer : patch->out + at,
                            .pitch = buffered ? full : patch->pitch};
        if (sums_floats(kind) && patch->residual && p->finish) {
            to.residual = patch->residual + first * patch->residual_pitch;
            to.residual_pitch = patch->residual_pitch;
            if (buffered) {
                copy_rows(buffer, full, to.residual, to.residual_pitch, rows,
                          patch->columns * p->finish->residual_size);
                to.residual = (const char *)buffer;
                to.residual_pitch = full;
            }
        }
        start_tile(kind, rows, vectors, p, first, sums);
        sum_tile(kind, rows, vectors, p, first, sums);
        if (sums_floats(kind))
            store_float_tile(rows, vectors, p, sums, to);
        else
            store_integer_tile(kind, rows, vectors, p, sums, to);
        if (buffered)
            copy_rows(patch->out + at, patch->pitch, buffer, full, rows, size);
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

DEFINE_MULTIPLY(multiply_shorts, SHORTS)
DEFINE_MULTIPLY(multiply_floats, FLOATS)
#if HAS_DOT_I8
DEFINE_MULTIPLY(multiply_bytes, BYTES)
#endif
#ifdef DOT_BF16_FEATURE
DEFINE_MULTIPLY(multiply_bfloats, BFLOATS)
#endif

void multiply_panel(const struct product *product)
{
    static void (*const by_kind[])(const struct product *) = {
        [SHORTS] = multiply_shorts,
        [FLOATS] = multiply_floats,
#if HAS_DOT_I8
        [BYTES] = multiply_bytes,
#endif
#ifdef DOT_BF16_FEATURE
        [BFLOATS] = multiply_bfloats,
#endif
    };
    by_kind[product->kind](product);
}
