/* RESIZE, with what may follow it. A unit is one row of the result. */
#pragma once

#include "kernels/tensor/arithmetic.h"

/* Where a row or a column of the result comes from. The first has the rest of the unit weight. */
struct tap {
    int32_t first, second, weight;
};

struct resize_axis {
    size_t size, results;
    int32_t unit;
    const struct tap *taps;
};

/* Sixteen bytes of a result's row, from as many of an input's. The last ends where the row does. */
struct shuffle {
    int32_t from;
    int8_t index[16];
};

struct resizing {
    tosa_dtype from, to;
    size_t batch, channels;
    struct resize_axis y, x;
    const struct shuffle *shuffles; /* that make a row of nearest pixels, or NULL */
    bool wide;                      /* the sums need more than 32 bits */
    bool rescales;
    struct scaling scaling;
    int32_t zero_point;
    tosa_dtype rescaled; /* the type that the RESCALE saturates to */
    int shift; /* if the RESCALE is no more than a rounding shift of up to 14, that; or else 0 */
    int32_t margin; /* inputs that differ by this much never rescale to the same */
};

enum { MAX_SEARCHED_CHANNELS = 256 };

struct resize_kernels {
    kernel_fn *nearest;  /* which reads only `first` of a tap */
    kernel_fn *bilinear; /* its scratch is two rows of lanes, each with a vector to spare */
    kernel_fn *argmax;   /* of INT8 channels, rescaled; its scratch is three vectors for each */
};

DECLARE_KERNELS(resize_kernels)
