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
INLINE void finish_floats(enum float_store way, const struct finish *finish, struct patch patch,
                          size_t vector, size_t count, const vi32 *sums, size_t vectors)
{
    size_t size = stored_size(way), residual_size = finish->residual_size;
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
            store_floats(way, out, v);
        else
            store_part(out, narrow_floats(way, v), count * size);
    }
}

/* Saturates to 32 bits. */
INLINE vi32 rescale_long(struct wide v, const struct long_scale_vector *by)
{
    unrolled_for (int i = 0; i < 2; i++)
        v.half[i] = (vu64)((vi64)(v.half[i] * by->multiplier.half[i] + by->addend.half[i]) >>
                           (vi64)by->shift.half[i]);
    vi32 low = low_words(v), high = high_words(v);
    return choose(high == low >> 31, low, high >> 31 ^ INT32_MAX);
}

/* The first `size` bytes that four rescaled vectors make. */
INLINE void store_integers(enum scale_form form, const struct finish *finish, const vi32 v[4],
                           char *out, size_t size)
{
    if (finish->size == 1) {
        store_up_to(out, order_quarters(narrow_to_bytes(form, finish, v)), size);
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

INLINE void finish_integers(enum scale_form form, const struct finish *finish, struct patch patch,
                            const vi32 *sums, size_t vectors)
{
    struct scales scales = scales_at(form, finish, patch.first_vector);
    size_t size = patch.columns * finish->size;
    for (size_t row = 0; row < patch.rows; row++, sums += vectors, patch.out += patch.pitch) {
        vi32 v[4] = {0};
        unrolled_for (size_t i = 0; i < 4; i++)
            if (i < vectors)
                v[i] = rescale(form, scales, i, start_sum(form, scales, i, sums[i]));
        store_integers(form, finish, v, patch.out, size);
    }
}

/* The first `count` lanes, in their order. */
INLINE void store_wide(char *out, struct wide v, size_t count)
{
    typedef int64_t longs __attribute__((vector_size(2 * VECTOR_BYTES)));
    longs ordered = __builtin_convertvector(high_words(v), longs) * (INT64_C(1) << 32) +
                    __builtin_convertvector((vu32)low_words(v), longs);
    if (count >= LANES)
        memcpy(out, &ordered, sizeof ordered);
    else
        copy_run(out, (const char *)&ordered, count * sizeof(int64_t));
}

/* From an array of struct wide if `are_long`, and else of vi32. */
INLINE void finish_longs(bool are_long, const struct finish *finish, struct patch patch,
                         const void *sums, size_t vectors)
{
    const struct long_scale_vector *scales = finish->long_scales;
    size_t first = patch.first_vector * finish->step;
    for (size_t row = 0; row < patch.rows; row++, patch.out += patch.pitch) {
        vi32 v[4] = {0};
        unrolled_for (size_t i = 0; i < 4; i++) {
            if (i * LANES >= patch.columns)
                continue;
            struct wide sum = are_long ? ((const struct wide *)sums)[row * vectors + i]
                                       : to_wide(((const vi32 *)sums)[row * vectors + i]);
            if (scales)
                v[i] = rescale_long(sum, &scales[first + i]);
            else
                store_wide(patch.out + i * sizeof sum, sum, patch.columns - i * LANES);
        }
        if (scales)
            store_integers(ELABORATE, finish, v, patch.out, patch.columns * finish->size);
    }
}

void finish_totals(const struct finish *finish, const struct patch *patch,
                   const struct wide *totals, size_t vectors)
{
    finish_longs(true, finish, *patch, totals, vectors);
}

void finish_rows(const struct finish *finish, const struct patch *patch, const vi32 *sums,
                 size_t vectors)
{
    if (finish->floats)
        for (size_t i = 0; i < patch->columns; i += LANES)
            WITH_FLOAT_STORE(way, finish->store,
                             finish_floats(way, finish, *patch, i / LANES,
                                           min_int(patch->columns - i, LANES), sums, vectors));
    else if (finish->scales)
        WITH_SCALE_FORM(form, form_at(finish, patch->first_vector, vectors),
                        finish_integers(form, finish, *patch, sums, vectors));
    else if (finish->long_scales || finish->size == sizeof(int64_t))
        finish_longs(false, finish, *patch, sums, vectors);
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
