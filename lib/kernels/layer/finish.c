#include "kernels/layer/finish.h"

#include "base/arith.h"
#include "kernels/tensor/bytes.h"

static void set_scale(struct scale *vector, int lane, const struct channel_scale *scale,
                      int64_t zero_point)
{
    int64_t offset = zero_point ? zero_point * (INT64_C(1) << (32 + scale->right)) : 0;
    factor_set(&vector->factor, lane, scale->multiplier, scale->addend + offset);
    vector->right[lane] = scale->right;
    vector->left[lane] = scale->left;
    vector->away[lane] = -scale->away;
}

static bool is_elaborate(const struct epilogue *epilogue, size_t channels)
{
    enum { MAX_RIGHT = 22 }; /* that leaves the zero point room in the addend */
    bool elaborate = epilogue->dtype == TOSA_INT8 && epilogue->high - epilogue->low < UINT8_MAX;
    for (const struct channel_scale *s = epilogue->scales; s < epilogue->scales + channels; s++)
        elaborate |= s->left || s->away || s->right > MAX_RIGHT;
    return elaborate;
}

static bool are_alike(const struct channel_scale *scales, size_t channels)
{
    for (const struct channel_scale *s = scales; s < scales + channels; s++)
        if (s->addend != scales->addend || s->multiplier != scales->multiplier ||
            s->left != scales->left || s->right != scales->right || s->away != scales->away)
            return false;
    return true;
}

static vi32 splat_bound(tosa_dtype dtype, int32_t bound, float float_bound)
{
    if (dtype == TOSA_FP32)
        return (vi32)splat_f32(float_bound);
    return dtype == TOSA_INT8 ? (vi32)((vi8){0} + (int8_t)bound)
                              : (vi32)((vi16){0} + (int16_t)bound);
}

bool plan_finish(struct finish *finish, const struct layer_spec *spec, size_t count,
                 const size_t channels[], struct pool *pool)
{
    const struct epilogue *epilogue = &spec->epilogue;
    *finish = (struct finish){
        .zero_point = splat_bound(TOSA_INT16, epilogue->zero_point, 0),
        .low = splat_bound(epilogue->dtype, epilogue->low, epilogue->float_low),
        .high = splat_bound(epilogue->dtype, epilogue->high, epilogue->float_high),
        .epilogue = *epilogue,
        .size = tosa_dtype_size(epilogue->dtype),
    };
    finish->epilogue.scales = NULL;
    if (!epilogue->scales)
        return true;
    finish->scale_step = !are_alike(epilogue->scales, spec->window.out_channels);
    if (!finish->scale_step)
        count = min_int(count, 4 * LANES);
    struct scale *scales = pool_alloc(pool, divide_up(count, LANES), sizeof *scales);
    finish->elaborate = is_elaborate(epilogue, spec->window.out_channels);
    for (size_t i = 0; scales && i < count; i++)
        set_scale(&scales[i / LANES], (int)(i % LANES),
                  &epilogue->scales[channels ? channels[i] : i],
                  finish->elaborate ? 0 : epilogue->zero_point);
    finish->scales = scales;
    return scales;
}

INLINE void copy_short(char *to, const char *from, size_t size)
{
    size_t i = 0;
    for (; i + VECTOR_BYTES <= size; i += VECTOR_BYTES)
        store(to + i, load(from + i));
    if (i < size)
        store_some(to + i, load_some(from + i, size - i), size - i);
}

void copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t rows,
               size_t size)
{
    for (size_t row = 0; row < rows; row++)
        copy_short((char *)to + row * to_pitch, (const char *)from + row * from_pitch, size);
}

INLINE void store_up_to(char *to, vi32 v, size_t size)
{
    if (size >= VECTOR_BYTES)
        store(to, v);
    else
        store_some(to, v, size);
}

static void finish_floats(const struct finish *finish, const struct patch *patch, const vi32 *sums,
                          size_t vectors)
{
    size_t size = patch->columns * sizeof(float);
    for (size_t row = 0; row < patch->rows; row++)
        for (size_t i = 0; i < size; i += VECTOR_BYTES) {
            size_t at = row * patch->pitch + i, rest = size - i;
            vf32 v = (vf32)sums[row * vectors + i / VECTOR_BYTES];
            if (patch->residual)
                v += (vf32)(rest >= VECTOR_BYTES ? load(patch->residual + at)
                                                 : load_some(patch->residual + at, rest));
            store_up_to(patch->out + at, clamp_floats(finish, v), rest);
        }
}

static void finish_integers(const struct finish *finish, const struct patch *patch,
                            const vi32 *sums, size_t vectors)
{
    const struct scale *scales = scales_at(finish, patch->first_vector);
    size_t size = patch->columns * finish->size;
    char *out = patch->out;
    for (size_t row = 0; row < patch->rows; row++, sums += vectors, out += patch->pitch) {
        vi32 v[4] = {0};
        unrolled_for (size_t i = 0; i < 4; i++)
            if (i < vectors)
                v[i] = rescale(sums[i], &scales[i], finish->elaborate);
        if (finish->size == 1) {
            vi32 bytes = order_quarters(narrow_to_bytes(finish->elaborate, finish, v));
            if (size == VECTOR_BYTES / 2)
                memcpy(out, &bytes, VECTOR_BYTES / 2);
            else
                store_up_to(out, bytes, size);
            continue;
        }
        store_up_to(out, order_halves(narrow_to_shorts(finish, v[0], v[1])), size);
        if (size > VECTOR_BYTES)
            store_up_to(out + VECTOR_BYTES, order_halves(narrow_to_shorts(finish, v[2], v[3])),
                        size - VECTOR_BYTES);
    }
}

void finish_rows(const struct finish *finish, const struct patch *patch, const vi32 *sums,
                 size_t vectors)
{
    if (finish->epilogue.dtype == TOSA_FP32)
        finish_floats(finish, patch, sums, vectors);
    else if (finish->scales)
        finish_integers(finish, patch, sums, vectors);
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
