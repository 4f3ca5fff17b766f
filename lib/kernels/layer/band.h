/*
 * A layer works through its output in bands: whole rows, or parts of rows where those are long. For
 * each it first stages the input in scratch memory: padded, and in the form that the multiplier
 * takes. So no inner loop meets an edge, and any may read a little too far.
 */
#pragma once

#include "base/arith.h"
#include "kernels/layer/layer.h"
#include "kernels/simd.h"

#define plan_bands LEVELED(plan_bands)
#define plan_stage LEVELED(plan_stage)
#define stage_rows LEVELED(stage_rows)

/* The most vector operations in a unit of work, a few milliseconds' worth, unless a single pixel
 * takes more. A run can be cancelled only between units. */
enum { UNIT_OPERATIONS = 1 << 23 };

struct bands {
    size_t extent[2];     /* of an image */
    size_t rows, columns; /* of a full band */
    size_t across, per_image, count;
};

struct band {
    size_t image, y, x, rows, columns;
    bool is_staged; /* already, by this thread's last share of the step */
};

/* In pixels. */
struct band_limits {
    size_t fit;     /* what suits the cache */
    size_t roomy;   /* up to this many, rows stay whole */
    size_t most;    /* what a unit may hold */
    size_t halo[2]; /* how far a band's input reaches into that of the next */
    size_t step[2]; /* what a band's sides should be multiples of */
    size_t parts;   /* what their count should be a multiple of */
};

/* Cuts each image evenly. */
struct bands plan_bands(size_t images, const size_t extent[2], struct band_limits limits);

INLINE size_t window_halo(const struct window *window, int axis)
{
    return (window_span(window, axis, 1) - 1) / window->stride[axis];
}

INLINE struct band band_at(const struct bands *bands, size_t index)
{
    if (!index) /* the smallest layers would feel the divisions */
        return (struct band){.rows = bands->rows, bands->columns};
    size_t place = index % bands->per_image;
    size_t y = place / bands->across * bands->rows, x = place % bands->across * bands->columns;
    return (struct band){index / bands->per_image, y, x, min_int(bands->extent[0] - y, bands->rows),
                         min_int(bands->extent[1] - x, bands->columns)};
}

typedef void band_fn(const void *params, const struct work *work, const struct band *band,
                     size_t first, size_t end);

/* For a step whose units are the panels of each band: calls `run` with each band's share. */
INLINE void for_each_band(const struct bands *bands, size_t panels, band_fn *run,
                          const void *params, const struct work *work)
{
    for (size_t band = work->begin ? work->begin / panels : 0, unit = band * panels;
         unit < work->end; band++, unit += panels) {
        struct band at = band_at(bands, band);
        at.is_staged =
            unit <= work->begin && work->last_end > unit && work->last_end <= unit + panels;
        run(params, work, &at, max_int(work->begin, unit) - unit,
            min_int(work->end - unit, panels));
    }
}

enum conversion {
    AS_IT_IS,
    OFFSET_BYTES, /* adds 128 */
    WIDEN_BYTES,
    WIDEN_FP16,
    WIDEN_BF16,
    HIGH_BYTES, /* of int16 elements, which stay 16 bits wide: signed */
    LOW_BYTES,  /* unsigned */
};

/* What makes int16 or FP32 of a type. */
INLINE enum conversion widening(tosa_dtype dtype)
{
    return dtype == TOSA_INT8   ? WIDEN_BYTES
           : dtype == TOSA_FP16 ? WIDEN_FP16
           : dtype == TOSA_BF16 ? WIDEN_BF16
                                : AS_IT_IS;
}

INLINE size_t conversion_growth(enum conversion conversion)
{
    return conversion == WIDEN_BYTES || conversion == WIDEN_FP16 || conversion == WIDEN_BF16 ? 2
                                                                                             : 1;
}

/* A staged row is `phases` planes of `width` pixels. Plane p holds the band's columns p, p +
 * phases, and so on, so that a stride becomes a run. Sizes are in bytes. */
struct stage {
    enum conversion conversion;
    int32_t padding; /* four bytes of it */
    size_t in[2], pad[2];
    size_t in_pixel, in_row, in_image, in_size;
    size_t phases, width, pixel, pitch;
};

struct stage plan_stage(const struct layer_spec *spec, enum conversion conversion, size_t phases,
                        size_t width);

/* The input's zero point as it is staged. */
INLINE int32_t staged_zero(const struct layer_spec *spec, enum conversion conversion)
{
    return spec->input_zero + (conversion == OFFSET_BYTES || spec->input_is_flipped ? 128 : 0);
}

INLINE size_t stage_size(const struct stage *stage, size_t rows)
{
    return (rows * stage->pitch / TOSA_ALIGNMENT + 6) * TOSA_ALIGNMENT;
}

/* At least `size` bytes in an odd number of cache lines: things so far apart do not evict each
 * other. */
INLINE size_t odd_lines(size_t size)
{
    return size_aligned(size) | TOSA_ALIGNMENT;
}

/* About how many nanoseconds it takes to stage all bands. */
INLINE double stage_cost(const struct stage *stage, const struct bands *bands, size_t rows)
{
    return (double)bands->count * (double)stage_size(stage, rows) / 64;
}

/* Writes `rows` rows of the padded image, from row `y` and column `x`, to stage_size() bytes. */
void stage_rows(const struct stage *stage, const void *input, size_t image, size_t y, size_t x,
                size_t rows, char *to);
