/*
 * A 3x3 convolution by Winograd's method. A tile of 2x2 outputs takes 16 products in place of 36,
 * and one of 4x4 takes 36 in place of 144, for weights 16/9 and 4 times as many. Each position in a
 * tile's transform is one matrix product.
 *
 * Integers stay exact. The weights' transform is scaled to keep it whole, in 16 bits, so the sums
 * are 4 or 576 times the result. They may wrap: the odd factor 9 has an inverse modulo 2^32. The
 * factors leave room for a crossed product: an input is at most 12,800, and a weight 18,432.
 *
 * The large tile evaluates at 0, infinity, and plus and minus 1 and 2 units. For integers the unit
 * is 1. For floats it is 3/4: an input's rounding error then grows at most 205-fold and not
 * 860-fold, which keeps the results within TOSA's bound.
 */
#pragma once

#include "kernels/layer/band.h"
#include "kernels/layer/crossed.h"

#define convolve_winograd LEVELED(convolve_winograd)

enum { MAX_SIDE = 6 };
#define FLOAT_UNIT 0.75F

struct winograd {
    struct finish finish;
    struct window window;
    struct bands bands; /* of tiles */
    struct stage stage;
    struct matrix matrix;
    size_t tile, positions;
    const size_t *rows; /* a staged pixel apart, for the tiles of a band or the pixels of its row */
    const char *weights; /* for each panel, those of each position */
    /* Unless it is NULL, the products are crossed. For each panel, the bias of each position. */
    const vi32 *starts;
    const vi32 *bias;
    /* Scratch holds the staged rows, a plane of inputs and one of sums for each position, the
     * results of one row of tiles, and for floats what it takes to do that row again directly. */
    size_t inputs_offset, input_plane, sums_offset, sum_plane, results_offset, taps_offset;
    size_t crossings_offset, crossings; /* and room for how many of each position */
};

kernel_fn convolve_winograd;

/* What a float tap is multiplied by before its transform. `distance` is its row plus its column. */
INLINE float tap_factor(size_t tile, size_t distance)
{
    double unit = FLOAT_UNIT, factor = 1.0 / 576;
    for (size_t i = distance; i < 8; i++)
        factor /= unit;
    return tile == 2 ? 0.25F : (float)factor;
}
