/*
 * Depthwise convolution. A row of the output is one flat run of elements, cut into chunks without
 * regard to pixels, so any number of channels fills the vectors. Weights and scales repeat with the
 * channels, and are laid out for each phase that a chunk can have in that cycle.
 *
 * Integer taps are zipped so that a lane holds four bytes, or two int16, of one channel, and one
 * dot product adds them. The packs that narrow the results undo the order that the zips make.
 */
#pragma once

#include "kernels/layer/band.h"
#include "kernels/layer/product.h"

#define convolve_depthwise LEVELED(convolve_depthwise)
#define roll_down_bytes LEVELED(roll_down_bytes)
#define roll_across_floats LEVELED(roll_across_floats)

enum { TILE = 8 }; /* vectors of sums: a chunk of each of several rows */

struct depthwise {
    struct finish finish;
    struct window window;
    struct bands bands;
    struct stage stage;
    size_t length, phases;   /* elements in a row, and chunks in a cycle */
    size_t groups;           /* of taps; with `lone`, all but the last tap */
    const uint32_t *offsets; /* of each slot of each group */
    const vi32 *weights;     /* for each phase, a chunk of biases and one for each group */
    int32_t weight_zero;
    enum product_kind kind;
    bool lone;  /* that tap has a cheaper way into the lanes than zips with zeros */
    bool rolls; /* a 3x3 window that keeps its inputs in registers; a group is a row */
};

kernel_fn convolve_depthwise;

/* Each does one band of a window that `rolls`. Floats are read where they are, unstaged. */
void roll_down_bytes(const struct depthwise *d, const char *staged, char *out, size_t rows);
void roll_across_floats(const struct depthwise *d, const char *input, struct band band, char *out);

INLINE int chunk_vectors(enum product_kind kind)
{
    return kind == FLOATS_BY_FLOATS ? 2 : 4;
}

/* Which element of a chunk a lane sums. */
INLINE size_t element_in(enum product_kind kind, size_t vector, size_t lane)
{
    if (kind == BYTES_BY_BYTES)
        return lane / 4 * 16 + vector * 4 + lane % 4;
    if (kind == SHORTS_BY_SHORTS)
        return vector / 2 * 2 * LANES + lane / 4 * 8 + vector % 2 * 4 + lane % 4;
    return vector * LANES + lane;
}

INLINE void zip_taps(enum product_kind kind, const char *in, const uint32_t *taps, vi32 lanes[4])
{
    unrolled_for (int half = 0; half < 2; half++) {
        vi16 a, b;
        if (kind == FLOATS_BY_FLOATS) {
            lanes[half] = load(in + taps[0] + half * VECTOR_BYTES);
            continue;
        }
        if (kind == BYTES_BY_BYTES) {
            a = (vi16)zip_i8((vi8)load(in + taps[0]), (vi8)load(in + taps[1]), half);
            b = (vi16)zip_i8((vi8)load(in + taps[2]), (vi8)load(in + taps[3]), half);
        } else {
            a = (vi16)load(in + taps[0] + half * VECTOR_BYTES);
            b = (vi16)load(in + taps[1] + half * VECTOR_BYTES);
        }
        lanes[2 * half] = (vi32)zip_i16(a, b, false);
        lanes[2 * half + 1] = (vi32)zip_i16(a, b, true);
    }
}

/* Stores vector `index` of a chunk that has room for `size` bytes. */
INLINE void store_in_chunk(char *out, size_t index, vi32 v, size_t size)
{
    size_t at = index * VECTOR_BYTES;
    if (at + VECTOR_BYTES <= size)
        store(out + at, v);
    else if (at < size)
        store_some(out + at, v, size - at);
}
