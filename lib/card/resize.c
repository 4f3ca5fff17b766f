#include "card/resize.h"

#include <math.h>

#include "base/arith.h"
#include "kernels/picture/resample.h"

#define PI 3.14159265358979323846

enum { STRIP = 64 }; /* rows that are transposed at once, so that they fill the widest vector */

/* Filters */

static double sinc(double x)
{
    return x == 0 ? 1 : sin(PI * x) / (PI * x);
}

static const double supports[FILTER_COUNT] = {
    [FILTER_BILINEAR] = 1, [FILTER_BICUBIC] = 2, [FILTER_LANCZOS] = 3,
    [FILTER_HAMMING] = 1,  [FILTER_BOX] = 0.5,   [FILTER_NEAREST] = 0.5,
};

static double weight_at(enum filter filter, double offset)
{
    double x = fabs(offset);
    if (filter == FILTER_BOX || filter == FILTER_NEAREST)
        return offset > -0.5 && offset <= 0.5;
    if (x >= supports[filter])
        return 0;
    if (filter == FILTER_BICUBIC) /* Keys's, with a = -0.5 */
        return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;
    if (filter == FILTER_HAMMING)
        return sinc(x) * (0.54 + 0.46 * cos(PI * x));
    return filter == FILTER_LANCZOS ? sinc(x) * sinc(x / 3) : 1 - x;
}

/* Taps */

/* One axis's taps, for each pixel that is kept. They count from the first pixel that any uses. */
struct axis_taps {
    struct row_taps *taps;
    size_t count;
    size_t first, used;
    int precision;
};

/* Fills in the weights of one pixel. Each is what its running sum gains once that is rounded, so
 * that they add up to exactly one, and a flat picture stays flat. */
static void quantize_weights(int16_t weights[], const double reals[], int count, double sum,
                             int precision, bool flipped)
{
    double running = 0, unit = (1 << precision) / sum;
    int64_t before = 0;
    for (int k = 0; k < count; k++) {
        running += reals[k];
        int64_t rounded = (int64_t)(running * unit + 0x1p30 + 0.5) - (1 << 30);
        weights[flipped ? count - 1 - k : k] = (int16_t)(rounded - before);
        before = rounded;
    }
}

static bool make_taps(struct axis_taps *result, const struct resize_axis *axis, int64_t size,
                      enum filter filter, struct pool *pool)
{
    /* When it shrinks, the filter widens by as much, and its weights have room for more bits. */
    double scale = axis->extent / (double)axis->resized;
    double widening = filter == FILTER_NEAREST ? 1 : fmax(scale, 1);
    double support = supports[filter] * widening;
    double origin = axis->flipped ? (double)size - axis->extent : 0;
    size_t most = (size_t)round_up(min_int((int64_t)ceil(2 * support) + 1, size), 2);
    *result = (struct axis_taps){.count = (size_t)axis->length,
                                 .precision = (int)clamp_int(13 + ilogb(widening), 14, 22)};
    result->taps = pool_alloc(pool, result->count, sizeof *result->taps);
    int16_t *weights = pool_alloc(pool, result->count, most * sizeof *weights);
    double *reals = pool_alloc(pool, most, sizeof *reals);
    if (!result->taps || !weights || !reals)
        return false;

    int64_t low = size, high = 0;
    for (size_t i = 0; i < result->count; i++, weights += most) {
        double centre = origin + ((double)axis->first + (double)i + 0.5) * scale, sum = 0;
        int64_t first = clamp_int((int64_t)(centre - support + 0.5), 0, size - 1);
        int count = (int)(clamp_int((int64_t)(centre + support + 0.5), first + 1, size) - first);
        for (int k = 0; k < count; k++) {
            double offset = ((double)(first + k) - centre + 0.5) / widening;
            sum += reals[k] = count == 1 ? 1 : weight_at(filter, offset);
        }
        quantize_weights(weights, reals, count, sum, result->precision, axis->flipped);
        first = axis->flipped ? size - first - count : first;
        result->taps[i] = (struct row_taps){(int32_t)first, count, weights};
        low = min_int(low, first);
        high = max_int(high, first + count);
        if (i % 64 == 63 && pool_cancelled(pool))
            return false;
    }
    for (size_t i = 0; i < result->count; i++)
        result->taps[i].first -= (int32_t)low;
    result->first = (size_t)low;
    result->used = (size_t)(high - low);
    return true;
}

/* Passes */

static bool resize_down(struct raster *raster, const struct axis_taps *down,
                        const struct resample_kernels *kernels, struct pool *pool)
{
    size_t row_size = raster->width * raster->channels;
    uint8_t *out = pool_alloc(pool, down->count, row_size);
    if (!out)
        return false;
    for (size_t y = 0; y < down->count; y++) {
        if (y % 16 == 15 && pool_cancelled(pool))
            return false;
        kernels->blend(out + y * row_size, raster->data, raster->stride, row_size, &down->taps[y],
                       down->precision);
    }
    *raster = (struct raster){out, raster->width, down->count, raster->channels, row_size};
    return true;
}

/* A strip of rows is transposed, so that each pixel of a row becomes a row itself, with all its
 * channels. It is then resized as rows are, and transposed back. */
static bool resize_across(struct raster *raster, const struct axis_taps *across,
                          const struct resample_kernels *kernels, struct pool *pool)
{
    size_t strip = raster->height < STRIP ? raster->height : STRIP;
    size_t in_size = raster->width * raster->channels, out_size = across->count * raster->channels;
    size_t pixel_size = strip * raster->channels;
    uint8_t *out = pool_alloc(pool, raster->height, out_size);
    uint8_t *before = pool_alloc(pool, strip, in_size), *after = pool_alloc(pool, strip, out_size);
    if (!out || !before || !after)
        return false;
    for (size_t next = 0; next < raster->height; next += strip) {
        if (pool_cancelled(pool))
            return false;
        size_t y = (size_t)min_int(next, raster->height - strip);
        kernels->transpose(before, strip, raster->data + y * raster->stride, raster->stride, strip,
                           in_size);
        for (size_t x = 0; x < across->count; x++)
            kernels->blend(after + x * pixel_size, before, pixel_size, pixel_size, &across->taps[x],
                           across->precision);
        kernels->transpose(out + y * out_size, out_size, after, strip, out_size, strip);
    }
    *raster = (struct raster){out, across->count, raster->height, raster->channels, out_size};
    return true;
}

static bool is_idle(const struct resize_axis *axis)
{
    return axis->extent == (double)axis->resized && !axis->flipped;
}

bool raster_resize(struct raster *raster, const struct resize_plan *plan, enum level level,
                   struct pool *pool)
{
    const struct resample_kernels *kernels = resample_kernels_at(level);
    bool keeps_columns = is_idle(&plan->across), keeps_rows = is_idle(&plan->down);
    struct axis_taps across = {.first = (size_t)plan->across.first,
                               .used = (size_t)plan->across.length};
    struct axis_taps down = {.first = (size_t)plan->down.first, .used = (size_t)plan->down.length};
    if ((!keeps_columns &&
         !make_taps(&across, &plan->across, (int64_t)raster->width, plan->filter, pool)) ||
        (!keeps_rows &&
         !make_taps(&down, &plan->down, (int64_t)raster->height, plan->filter, pool)))
        return false;
    raster->data += down.first * raster->stride + across.first * raster->channels;
    raster->width = across.used;
    raster->height = down.used;
    return (keeps_rows || !plan->down_first || resize_down(raster, &down, kernels, pool)) &&
           (keeps_columns || resize_across(raster, &across, kernels, pool)) &&
           (keeps_rows || plan->down_first || resize_down(raster, &down, kernels, pool));
}
