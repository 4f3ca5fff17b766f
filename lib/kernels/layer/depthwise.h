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
#define roll_down_integers LEVELED(roll_down_integers)
#define roll_across_floats LEVELED(roll_across_floats)

enum { TILE = 8 }; /* vectors of sums: a chunk of each of several rows */

enum { MAX_PIECES = 4 };

/* Rows of floats that share the loads of a tall window. */
enum { SLIDING_ROWS = VECTOR_REGISTERS == 32 ? 8 : 6 };

/* How the taps make groups. It has no padding, so it may be part of a cache's key. */
struct taps {
    size_t groups; /* with `lone`, of all but the last tap */
    enum product_kind kind;
    uint16_t lone;  /* whether that tap has a cheaper way into the lanes than zips with zeros */
    uint16_t rolls; /* whether it is a 3x3 window that keeps its inputs in registers */
};

struct depthwise {
    struct finish finish;
    struct window window;
    struct bands bands;
    struct stage stage;
    struct taps taps;
    size_t phases;         /* chunks in a cycle */
    size_t pieces;         /* loads that make one of integers that roll: 1, 2 or MAX_PIECES */
    const size_t *offsets; /* of each slot of each group */
    const vi32 *bias;      /* a chunk for each phase */
    const vi32 *weights;   /* for each phase, a chunk for each group */
    tosa_dtype input_dtype;
    /* Of BYTES. For each phase, whether its weights still have it, since they do not fit without.
     */
    int32_t weight_zero;
    const bool *keep_zero;
    bool slides;
};

kernel_fn convolve_depthwise;

INLINE bool is_staged(const struct taps *taps)
{
    return !taps->rolls || (taps->kind != FLOATS && !HAS_MASKS);
}

/* Each does one band of a window that `rolls`, from the layer's input or from the staged band. */
void roll_down_integers(const struct depthwise *d, const char *input, struct band band,
                        const struct patch *patch);
void roll_across_floats(const struct depthwise *d, const char *input, struct band band,
                        const struct patch *patch);

INLINE int chunk_vectors(enum product_kind kind)
{
    return kind == FLOATS ? 2 : 4;
}

/* For a lane_map. */
INLINE size_t zipped_size(enum product_kind kind)
{
    return kind == FLOATS ? 0 : 4 / group_length(kind);
}

INLINE void zip_taps(enum product_kind kind, const char *in, const size_t *taps, vi32 lanes[4])
{
    unrolled_for (int half = 0; half < 2; half++) {
        vi16 a, b;
        if (kind == FLOATS) {
            lanes[half] = load(in + taps[0] + half * VECTOR_BYTES);
            continue;
        }
        if (kind == BYTES) {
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
        store_part(out + at, v, size - at);
}
