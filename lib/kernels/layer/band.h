/*
 * A layer works through its output in bands of rows. For each it first stages the input rows in
 * scratch memory: padded, and in the form that the multiplier takes. So no inner loop meets an
 * edge, and any may read a little too far.
 */
#pragma once

#include "base/arith.h"
#include "kernels/layer/layer.h"
#include "kernels/simd.h"

#define plan_bands LEVELED(plan_bands)
#define plan_stage LEVELED(plan_stage)
#define stage_rows LEVELED(stage_rows)

struct bands {
    size_t height, rows; /* of an image, and of a full band */
    size_t per_image, count;
};

struct band {
    size_t image, y, rows;
};

/* Cuts each image evenly into bands of about `rows` rows at most, a multiple of `step`, so that
 * their count is a multiple of `parts` where it can be. */
struct bands plan_bands(size_t images, size_t height, size_t rows, size_t step, size_t parts);

INLINE struct band band_at(const struct bands *bands, size_t index)
{
    size_t y = index % bands->per_image * bands->rows, rest = bands->height - y;
    return (struct band){index / bands->per_image, y, rest < bands->rows ? rest : bands->rows};
}

typedef void band_fn(const void *params, const struct work *work, struct band band, size_t first,
                     size_t end);

/* For a step whose units are the panels of each band: calls `run` with each band's share. */
INLINE void for_each_band(const struct bands *bands, size_t panels, band_fn *run,
                          const void *params, const struct work *work)
{
    for (size_t band = work->begin / panels, unit = band * panels; unit < work->end;
         band++, unit += panels)
        run(params, work, band_at(bands, band), max_int(work->begin, unit) - unit,
            min_int(work->end - unit, panels));
}

enum conversion {
    AS_IT_IS,
    OFFSET_BYTES, /* adds 128 */
    WIDEN_BYTES,
    HIGH_BYTES, /* of int16 elements, which stay 16 bits wide: signed */
    LOW_BYTES,  /* unsigned */
};

/* A staged row is `phases` planes of `width` pixels. Plane p holds the columns p, p + phases, and
 * so on of the padded image, so that a stride becomes a run. Sizes are in bytes. */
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
INLINE int32_t staged_zero(const struct layer_spec *spec, const struct stage *stage)
{
    return spec->input_zero + (stage->conversion == OFFSET_BYTES ? 128 : 0);
}

/* How much of the padded input along `axis` makes `outputs` outputs. */
INLINE size_t window_span(const struct window *window, int axis, size_t outputs)
{
    return (outputs - 1) * window->stride[axis] +
           (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

INLINE size_t stage_size(const struct stage *stage, size_t rows)
{
    return (rows * stage->pitch / TOSA_ALIGNMENT + 6) * TOSA_ALIGNMENT;
}

/* Writes `rows` rows of the padded image, from row `y`, to stage_size() bytes. */
void stage_rows(const struct stage *stage, const void *input, size_t image, size_t y, size_t rows,
                char *to);
