#include "kernels/layer/finish.h"

#include "base/arith.h"
#include "kernels/tensor/bytes.h"

void copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t rows,
               size_t size)
{
    for (size_t row = 0; row < rows; row++)
        copy_run((char *)to + row * to_pitch, (const char *)from + row * from_pitch, size);
}

INLINE void store_up_to(char *to, vi32 v, size_t size)
{
    if (size >= VECTOR_BYTES)
        store(to, v);
    else if (size == VECTOR_BYTES / 2)
        memcpy(to, &v, VECTOR_BYTES / 2);
    else
        store_part(to, v, size);
}

/* One vector of columns, of which the first `count` are the patch's. */
INLINE void finish_floats(tosa_dtype dtype, const struct finish *finish, struct patch patch,
                          size_t vector, size_t count, const vi32 *sums, size_t vectors)
{
    size_t size = element_size(dtype), residual_size = finish->residual_size;
    char *out = patch.out + vector * LANES * size;
    for (size_t row = 0; row < patch.rows; row++, out += patch.pitch) {
        vi32 v = sums[row * vectors + vector];
        apply_affines(1, 1, finish, patch.first_vector + vector, &v);
        if (patch.residual) {
            const char *from =
                patch.residual + row * patch.residual_pitch + vector * LANES * residual_size;
            WITH_FLOAT_TYPE(
                other, finish->epilogue.residual_dtype,
                v = add_floats(v,
                               load_lanes_within(other, from, from + count * element_size(other))));
        }
        v = clamp_floats(finish, v);
        if (count == LANES)
            store_floats(dtype, out, v);
        else
            store_part(out, narrow_floats(dtype, v), count * size);
    }
}

static void finish_integers(const struct finish *finish, const struct patch *patch,
                            const vi32 *sums, size_t vectors)
{
    const struct scale_vector *scales = scales_at(finish, patch->first_vector);
    size_t size = patch->columns * finish->size;
    char *out = patch->out;
    for (size_t row = 0; row < patch->rows; row++, sums += vectors, out += patch->pitch) {
        vi32 v[4] = {0};
        unrolled_for (size_t i = 0; i < 4; i++)
            if (i < vectors)
                v[i] = rescale(sums[i], &scales[i], finish->elaborate);
        if (finish->size == 1) {
            store_up_to(out, order_quarters(narrow_to_bytes(finish->elaborate, finish, v)), size);
        } else if (finish->size == 2) {
            store_up_to(out, order_halves(narrow_to_shorts(finish, v[0], v[1])), size);
            if (size > VECTOR_BYTES)
                store_up_to(out + VECTOR_BYTES, order_halves(narrow_to_shorts(finish, v[2], v[3])),
                            size - VECTOR_BYTES);
        } else {
            unrolled_for (size_t i = 0; i < 4; i++)
                if (size > i * VECTOR_BYTES)
                    store_up_to(out + i * VECTOR_BYTES, v[i], size - i * VECTOR_BYTES);
        }
    }
}

static void finish_longs(const struct patch *patch, const vi32 *sums, size_t vectors)
{
    for (size_t row = 0; row < patch->rows; row++)
        for (size_t i = 0; i < patch->columns; i += LANES)
            store_lanes(TOSA_INT48, patch->out + row * patch->pitch + i * sizeof(int64_t),
                        sums[row * vectors + i / LANES], min_int(patch->columns - i, LANES));
}

void finish_rows(const struct finish *finish, const struct patch *patch, const vi32 *sums,
                 size_t vectors)
{
    if (finish->floats)
        for (size_t i = 0; i < patch->columns; i += LANES)
            WITH_FLOAT_TYPE(type, finish->epilogue.dtype,
                            finish_floats(type, finish, *patch, i / LANES,
                                          min_int(patch->columns - i, LANES), sums, vectors));
    else if (finish->scales)
        finish_integers(finish, patch, sums, vectors);
    else if (finish->size == sizeof(int64_t))
        finish_longs(patch, sums, vectors);
    else
        copy_rows(patch->out, patch->pitch, sums, vectors * VECTOR_BYTES, patch->rows,
                  patch->columns * finish->size);
}

void finish_bytes(const struct finish *finish, const struct patch *patch)
{
    const struct epilogue *epilogue = &finish->epilogue;
    if (!epilogue->sum && !epilogue->table)
        return;
    bool flat = patch->columns == patch->pitch;
    size_t count = patch->columns * (flat ? patch->rows : 1);
    for (size_t at = 0; at < (flat ? 1 : patch->rows * patch->pitch); at += patch->pitch) {
        int8_t *out = (int8_t *)patch->out + at;
        if (epilogue->sum) {
            const int8_t *terms[] = {out, (const int8_t *)patch->residual + at};
            BASE_LEVELED(byte_kernels)
                .sum(epilogue->sum, terms[epilogue->residual_first],
                     terms[!epilogue->residual_first], out, count);
        }
        if (epilogue->table)
            BASE_LEVELED(byte_kernels).look_up(epilogue->table, out, out, count);
    }
}
