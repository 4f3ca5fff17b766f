/* The epilogue in vectors: from sums to stored elements. */
#pragma once

#include "kernels/layer/layer.h"
#include "kernels/simd.h"

#define plan_finish LEVELED(plan_finish)
#define finish_rows LEVELED(finish_rows)
#define finish_bytes LEVELED(finish_bytes)
#define copy_rows LEVELED(copy_rows)

/* A vector of channel_scales. */
struct scale {
    struct factor factor;
    vi32 right, left, away;
};

struct finish {
    vi32 zero_point; /* in 16-bit lanes */
    vi32 low, high;  /* in lanes of the output's type */
    struct epilogue epilogue;
    const struct scale *scales;
    size_t scale_step; /* 1; or 0 where all channels are alike, and four vectors serve them */
    size_t size;       /* of an output element */
    bool elaborate; /* unless `left` and `away` are 0, the addend has the zero point, and saturating
                     * to a byte is all the clamp there is */
};

/* Lane i of all the vectors holds the channel `channels[i]`; or channel i, if that is NULL. Lanes
 * from `count` up hold none. */
bool plan_finish(struct finish *finish, const struct layer_spec *spec, size_t count,
                 const size_t channels[], struct pool *pool);

/* The scales of up to four vectors from `vector` on. */
INLINE const struct scale *scales_at(const struct finish *finish, size_t vector)
{
    return finish->scales + vector * finish->scale_step;
}

INLINE vi32 rescale(vi32 sum, const struct scale *scale, bool elaborate)
{
    if (!elaborate)
        return multiply_high(sum, &scale->factor) >> scale->right;
    vi32 high = multiply_high((vi32)((vu32)sum << (vu32)scale->left), &scale->factor);
    return (high + (sum >> 31 & scale->away)) >> scale->right;
}

/* Column by column, so that one scale at a time needs registers. */
INLINE void rescale_tile(bool elaborate, int rows, int vectors, const struct scale *scales,
                         vi32 *sums)
{
    unrolled_for (int v = 0; v < vectors; v++)
        unrolled_for (int i = v; i < rows * vectors; i += vectors)
            sums[i] = rescale(sums[i], &scales[v], elaborate);
}

/* Four rescaled vectors as bytes, in the order that two rounds of packs give. */
INLINE vi32 narrow_to_bytes(bool elaborate, const struct finish *finish, const vi32 v[4])
{
    vi16 first = pack_i32(v[0], v[1]), second = pack_i32(v[2], v[3]);
    if (!elaborate)
        return (vi32)pack_i16(first, second);
    first = add_saturating_i16(first, (vi16)finish->zero_point);
    second = add_saturating_i16(second, (vi16)finish->zero_point);
    return (vi32)clamp_i8(pack_i16(first, second), (vi8)finish->low, (vi8)finish->high);
}

/* Two, as int16, whose zero point is always 0. */
INLINE vi32 narrow_to_shorts(const struct finish *finish, vi32 a, vi32 b)
{
    vi16 v = pack_i32(a, b), low = (vi16)finish->low, high = (vi16)finish->high;
    v ^= (v ^ low) & (v < low);
    return (vi32)(v ^ ((v ^ high) & (v > high)));
}

INLINE vi32 clamp_floats(const struct finish *finish, vf32 v)
{
    return (vi32)clamp_f32(v, (vf32)finish->low, (vf32)finish->high);
}

/* A rectangle of the output, whose rows are pixels and whose columns are channels. */
struct patch {
    char *out;
    const char *residual; /* laid out as `out` is */
    size_t pitch, rows, columns;
    size_t first_vector; /* of its columns */
};

INLINE struct patch patch_at(const struct finish *finish, const struct work *work, size_t channels,
                             size_t pixel, size_t rows, size_t column, size_t columns)
{
    size_t offset = (pixel * channels + column) * finish->size;
    bool residual = finish->epilogue.adds_residual || finish->epilogue.sum;
    return (struct patch){(char *)work->out[0] + offset,
                          residual ? (const char *)work->in[LAYER_RESIDUAL] + offset : NULL,
                          channels * finish->size,
                          rows,
                          columns,
                          column / LANES};
}

/* Rows of sums in scratch memory. */
INLINE struct patch sums_patch(void *sums, size_t rows, size_t vectors)
{
    return (struct patch){
        .out = sums, .pitch = vectors * VECTOR_BYTES, .rows = rows, .columns = vectors * LANES};
}

/* Finishes a patch of at most four vectors from sums in memory, `vectors` to a row. */
void finish_rows(const struct finish *finish, const struct patch *patch, const vi32 *sums,
                 size_t vectors);

/* Applies the epilogue's sum and table, if it has them, to a patch that is written. */
void finish_bytes(const struct finish *finish, const struct patch *patch);

void copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t rows,
               size_t size);
