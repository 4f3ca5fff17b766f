/* The epilogue in vectors: from sums to stored elements. */
#pragma once

#include <assert.h>

#include "kernels/layer/floats.h"
#include "kernels/layer/rescale.h"

#define plan_finish LEVELED(plan_finish)
#define plan_bias LEVELED(plan_bias)
#define finish_rows LEVELED(finish_rows)
#define finish_totals LEVELED(finish_totals)
#define finish_bytes LEVELED(finish_bytes)
#define copy_rows LEVELED(copy_rows)

/* Which channel each lane of a layer's vectors sums. The channels go round until `count` lanes are
 * full, and each four vectors have them in the order that zips of so many bytes leave, if any. */
struct lane_map {
    size_t count, channels, zipped;
};

/* Which of the elements in four vectors a lane has. */
INLINE size_t element_in(size_t zipped, size_t vector, size_t lane)
{
    if (zipped == 1)
        return lane / 4 * 16 + vector * 4 + lane % 4;
    if (zipped == 2)
        return vector / 2 * 2 * LANES + lane / 4 * 8 + vector % 2 * 4 + lane % 4;
    return vector * LANES + lane;
}

INLINE size_t channel_in(const struct lane_map *map, size_t index)
{
    size_t vector = index / LANES % 4, first = index - index % (4 * LANES);
    size_t element = first + element_in(map->zipped, vector, index % LANES);
    assert(map->channels);
    return element < map->channels ? element : element % map->channels;
}

struct long_scale_vector {
    struct wide multiplier, addend, shift;
};

struct affine_vector {
    vf32 gain, offset;
};

struct finish {
    vi32 zero_point; /* in 16-bit lanes */
    vi32 low, high;  /* in lanes of the output's type, or of FP32 */
    vi32 flip;       /* the bits of bytes that the epilogue flips */
    struct epilogue epilogue;
    const struct scale_vector *scales;
    /* Or NULL. For each vector, `float_runs` counts up to four from it on that have one. */
    const struct float_scale_vector *float_scales;
    const uint8_t *float_runs;
    const struct long_scale_vector *long_scales;
    const struct affine_vector *affines;
    size_t step; /* through those: 1; or 0 where all channels are alike, and four vectors serve */
    size_t size, residual_size;       /* of an element; 0 if there is no residual */
    enum scale_form form, float_form; /* of `scales`, and of `float_scales` */
    enum float_store store;
    bool floats;
};

bool plan_finish(struct finish *finish, const struct layer_spec *spec, struct lane_map map);

/* The first value of each sum: the bias, less what an input of `zero` adds by constant weights.
 * Integers wrap. With `long_sums` it is a struct wide for each vector. NULL when memory runs out.
 */
const void *plan_bias(const struct layer_spec *spec, struct lane_map map, int32_t zero);

INLINE struct wide add_wide(struct wide a, struct wide b)
{
    return (struct wide){{a.half[0] + b.half[0], a.half[1] + b.half[1]}};
}

INLINE struct wide to_wide(vi32 v)
{
    return multiply_wide(v, splat(1));
}

/* The quickest form of up to four vectors from `first` on. */
INLINE enum scale_form form_at(const struct finish *finish, size_t first, size_t vectors)
{
    return FUSES_MULTIPLY_ADD && finish->float_scales &&
                   finish->float_runs[first * finish->step] >= vectors
               ? finish->float_form
               : finish->form;
}

INLINE struct scales scales_at(enum scale_form form, const struct finish *finish, size_t first)
{
    return is_in_floats(form)
               ? (struct scales){.floats = finish->float_scales + first * finish->step}
               : (struct scales){finish->scales + first * finish->step};
}

/* Four rescaled vectors as bytes, in the order that two rounds of packs give. */
INLINE vi32 narrow_to_bytes(enum scale_form form, const struct finish *finish, const vi32 v[4])
{
    vi16 first = pack_i32(v[0], v[1]), second = pack_i32(v[2], v[3]);
    if (form == ELABORATE) {
        first = add_saturating_i16(first, (vi16)finish->zero_point);
        second = add_saturating_i16(second, (vi16)finish->zero_point);
    }
    vi8 bytes = pack_i16(first, second);
    if (form != SIMPLE)
        bytes = clamp_i8(bytes, (vi8)finish->low, (vi8)finish->high);
    if (BYTE_OFFSET != 0)
        bytes ^= (vi8)finish->flip;
    return (vi32)bytes;
}

/* Two, as int16, whose zero point is always 0. */
INLINE vi32 narrow_to_shorts(const struct finish *finish, vi32 a, vi32 b)
{
    return (vi32)clamp_i16(pack_i32(a, b), (vi16)finish->low, (vi16)finish->high);
}

/* Applies the affines, if there are any, to a tile whose columns begin at `first_vector`. */
INLINE void apply_affines(int rows, int vectors, const struct finish *finish, size_t first_vector,
                          vi32 *sums)
{
    if (!finish->affines)
        return;
    const struct affine_vector *by = finish->affines + first_vector * finish->step;
    unrolled_for (int v = 0; v < vectors; v++)
        unrolled_for (int i = v; i < rows * vectors; i += vectors)
            sums[i] = (vi32)multiply_add((vf32)sums[i], by[v].gain, by[v].offset);
}

INLINE vi32 clamp_floats(const struct finish *finish, vi32 v)
{
    return (vi32)clamp_f32((vf32)v, (vf32)finish->low, (vf32)finish->high);
}

/* A rectangle of the output, whose rows are pixels and whose columns are channels. */
struct patch {
    char *out;
    const char *residual; /* of the same elements, or NULL */
    size_t pitch, residual_pitch, rows, columns;
    size_t first_vector; /* of its columns */
};

INLINE struct patch patch_at(const struct finish *finish, const struct work *work, size_t channels,
                             size_t pixel, size_t rows, size_t column, size_t columns)
{
    size_t first = pixel * channels + column, size = finish->residual_size;
    return (struct patch){(char *)work->out[0] + first * finish->size,
                          size ? (const char *)work->in[LAYER_RESIDUAL] + first * size : NULL,
                          channels * finish->size,
                          channels * size,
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

/* The same, from sums of 64 bits. */
void finish_totals(const struct finish *finish, const struct patch *patch,
                   const struct wide *totals, size_t vectors);

/* Applies the epilogue's sum and table, if it has them, to a patch that is written. */
void finish_bytes(const struct finish *finish, const struct patch *patch);

void copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t rows,
               size_t size);
