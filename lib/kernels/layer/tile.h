/* A tile is some rows by some vectors of a product's sums, all in registers. These store one. */
#pragma once

#include "kernels/layer/product.h"

enum { MAX_ROWS = 8 };

typedef vi32 tile[MAX_ROWS * PANEL_VECTORS];

/* Where a tile's results go, and where its residual is. */
struct target {
    char *out;
    const char *residual;
    size_t pitch, residual_pitch;
};

INLINE struct target target_of(const struct patch *patch, size_t row)
{
    return (struct target){patch->out + row * patch->pitch,
                           patch->residual ? patch->residual + row * patch->residual_pitch : NULL,
                           patch->pitch, patch->residual_pitch};
}

INLINE void settle_tile(int count, tile sums)
{
    unrolled_for (int i = 0; i < count; i++)
        sums[i] = settled(sums[i]);
}

/* Narrows four vectors at a time, which are as many rows as fit. */
INLINE void store_bytes(enum scale_form form, int rows, int vectors, const struct finish *finish,
                        const tile sums, struct target to)
{
    int together = 4 / vectors, count = rows * vectors;
    size_t size = vectors * LANES;
    unrolled_for (int r = 0; r < rows; r += together) {
        vi32 v[4];
        unrolled_for (int i = 0; i < 4; i++)
            v[i] = sums[r * vectors + (i < together * vectors && r * vectors + i < count ? i : 0)];
        vi32 bytes = order_quarters(narrow_to_bytes(form, finish, v));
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
INLINE void store_as(enum float_store way, int rows, int vectors, const tile sums, struct target to)
{
    unrolled_for (int i = 0; i < rows * vectors; i++)
        store_floats(way, to.out + i / vectors * to.pitch + i % vectors * LANES * stored_size(way),
                     sums[i]);
}

INLINE void add_residual(tosa_dtype dtype, int rows, int vectors, tile sums, struct target to)
{
    unrolled_for (int i = 0; i < rows * vectors; i++)
        sums[i] =
            add_floats(sums[i], load_lanes(dtype, to.residual + i / vectors * to.residual_pitch +
                                                      i % vectors * LANES * element_size(dtype)));
}

INLINE void finish_float_tile(int rows, int vectors, const struct finish *finish,
                              size_t first_vector, tile sums, struct target to)
{
    apply_affines(rows, vectors, finish, first_vector, sums);
    if (to.residual)
        WITH_FLOAT_TYPE(type, finish->epilogue.residual_dtype,
                        add_residual(type, rows, vectors, sums, to));
    unrolled_for (int i = 0; i < rows * vectors; i++)
        sums[i] = clamp_floats(finish, sums[i]);
    WITH_FLOAT_STORE(way, finish->store, store_as(way, rows, vectors, sums, to));
}
