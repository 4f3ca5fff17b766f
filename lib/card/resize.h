/* Resizes 8-bit pictures with antialiasing, to within a level or two of Pillow: the same filters
 * and windows, and one axis after the other with a rounding between them. */
#pragma once

#include "base/pool.h"
#include "kernels/kernel.h"

enum filter {
    FILTER_BILINEAR,
    FILTER_BICUBIC,
    FILTER_LANCZOS,
    FILTER_HAMMING,
    FILTER_BOX,
    FILTER_NEAREST,
    FILTER_COUNT,
};

struct raster {
    const uint8_t *data;
    size_t width, height, channels;
    size_t stride; /* bytes from row to row */
};

/* What becomes of one axis. */
struct resize_axis {
    double extent; /* of the picture, whose last pixel may be only part of one */
    bool flipped;
    int64_t resized;       /* the length that the extent becomes, after the flip */
    int64_t first, length; /* the part of that which is kept */
};

struct resize_plan {
    struct resize_axis across, down;
    bool down_first;
    enum filter filter;
};

/* Replaces the raster with its result, which lies in the pool. It fails when the pool does, whose
 * guard it polls. */
bool raster_resize(struct raster *raster, const struct resize_plan *plan, enum level level,
                   struct pool *pool);
