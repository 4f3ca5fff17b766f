/*
 * A 3x3 convolution by Winograd's F(2x2, 3x3): 16 products for each tile of four outputs, in place
 * of 36, at the price of weights 16/9 as many. Each of the 16 positions is one matrix product.
 *
 * Integers stay exact. The weights' transform is doubled along each axis to keep it whole, so the
 * sums are four times the result, in 32 bits that may wrap on the way.
 */
#include "base/arith.h"
#include "kernels/layer/band.h"
#include "kernels/layer/matrix.h"
#include "kernels/layer/methods.h"

enum { POSITIONS = 16, BAND_TILES = 48 };

struct winograd {
    struct finish finish;
    struct window window;
    struct bands bands; /* of rows of tiles */
    struct stage stage;
    struct matrix matrix;
    size_t across; /* tiles in a row */
    const uint32_t *rows, *offsets;
    const char *weights; /* a matrix for each position */
    const vi32 *bias;
    /* Scratch holds the staged rows, a plane of inputs and one of sums for each position, and two
     * rows of results. */
    size_t inputs_offset, input_plane, sums_offset, sum_plane, results_offset;
};

enum lane_type { SHORTS, INTEGERS, FLOATS };

INLINE vi32 plus(enum lane_type type, vi32 a, vi32 b)
{
    return type == FLOATS   ? (vi32)((vf32)a + (vf32)b)
           : type == SHORTS ? (vi32)((vu16)a + (vu16)b)
                            : (vi32)((vu32)a + (vu32)b);
}

INLINE vi32 minus(enum lane_type type, vi32 a, vi32 b)
{
    return type == FLOATS   ? (vi32)((vf32)a - (vf32)b)
           : type == SHORTS ? (vi32)((vu16)a - (vu16)b)
                            : (vi32)((vu32)a - (vu32)b);
}

INLINE void transform_four(enum lane_type type, vi32 *v, int step)
{
    vi32 a = v[0], b = v[step], c = v[2 * step], d = v[3 * step];
    v[0] = minus(type, a, c);
    v[step] = plus(type, b, c);
    v[2 * step] = minus(type, c, b);
    v[3 * step] = minus(type, b, d);
}

INLINE void reduce_four(enum lane_type type, vi32 *v, int step)
{
    vi32 a = v[0], b = v[step], c = v[2 * step], d = v[3 * step];
    v[0] = plus(type, plus(type, a, b), c);
    v[step] = minus(type, minus(type, b, c), d);
}

/* The last vector of a tile's channels spills into the next tile, which is written later. */
INLINE void transform_inputs(enum lane_type type, const struct winograd *w, const char *staged,
                             size_t rows, char *to)
{
    size_t pitch = w->stage.pitch, pixel = w->stage.pixel, plane = w->input_plane;
    for (size_t y = 0; y < rows; y++)
        for (size_t x = 0; x < w->across; x++, to += pixel)
            for (size_t i = 0; i < pixel; i += VECTOR_BYTES) {
                const char *from = staged + 2 * y * pitch + 2 * x * pixel + i;
                vi32 v[POSITIONS];
                unrolled_for (int k = 0; k < POSITIONS; k++)
                    v[k] = load(from + k / 4 * pitch + k % 4 * pixel);
                unrolled_for (int k = 0; k < 4; k++)
                    transform_four(type, v + k, 4);
                unrolled_for (int k = 0; k < 4; k++)
                    transform_four(type, v + 4 * k, 1);
                unrolled_for (int k = 0; k < POSITIONS; k++)
                    store(to + k * plane + i, v[k]);
            }
}

/* From one row of tiles to two rows of sums. */
INLINE void transform_sums(enum lane_type type, const struct winograd *w, const char *sums,
                           struct panel panel, vi32 *results)
{
    size_t vectors = panel.vectors, row = 2 * w->across * vectors, plane = w->sum_plane;
    for (size_t x = 0; x < w->across; x++)
        for (size_t i = 0; i < vectors; i++, sums += VECTOR_BYTES) {
            vi32 v[POSITIONS], bias = w->bias[panel.first_vector + i];
            unrolled_for (int k = 0; k < POSITIONS; k++)
                v[k] = load(sums + k * plane);
            v[5] = plus(type, v[5], bias); /* the one position that all four outputs add */
            unrolled_for (int k = 0; k < 4; k++)
                reduce_four(type, v + k, 4);
            unrolled_for (int y = 0; y < 2; y++) {
                reduce_four(type, v + 4 * y, 1);
                unrolled_for (int k = 0; k < 2; k++)
                    results[y * row + (2 * x + k) * vectors + i] =
                        type == FLOATS ? v[4 * y + k] : v[4 * y + k] >> 2;
            }
        }
}

static void run_panel(const struct winograd *w, const struct work *work, struct band band,
                      struct panel panel)
{
    const struct matrix *m = &w->matrix;
    const size_t *out = w->window.out;
    char *scratch = work->scratch, *sums = scratch + w->sums_offset;
    vi32 *results = (vi32 *)(scratch + w->results_offset);
    for (size_t k = 0; k < POSITIONS; k++)
        multiply(&(struct product){
            m->kind, scratch + w->inputs_offset + k * w->input_plane, w->rows, w->offsets,
            m->groups, w->weights + POSITIONS * panel.offset + k * panel_size(m, panel),
            panel.vectors,
            .patch = sums_patch(sums + k * w->sum_plane, band.rows * w->across, panel.vectors)});

    for (size_t row = 0; row < band.rows; row++, sums += w->across * panel.vectors * VECTOR_BYTES) {
        if (m->kind == FLOATS_BY_FLOATS)
            transform_sums(FLOATS, w, sums, panel, results);
        else
            transform_sums(INTEGERS, w, sums, panel, results);
        for (size_t i = 0, y = 2 * (band.y + row); i < 2 && y < out[0]; i++, y++) {
            struct patch patch =
                patch_at(&w->finish, work, m->columns, (band.image * out[0] + y) * out[1], out[1],
                         panel.column, panel.columns);
            finish_rows(&w->finish, &patch, results + i * 2 * w->across * panel.vectors,
                        panel.vectors);
        }
    }
}

static void run_band(const void *params, const struct work *work, struct band band, size_t first,
                     size_t end)
{
    const struct winograd *w = params;
    const size_t *out = w->window.out;
    char *scratch = work->scratch;
    stage_rows(&w->stage, work->in[LAYER_INPUT], band.image, 2 * band.y, 2 * band.rows + 2,
               scratch);
    if (w->matrix.kind == FLOATS_BY_FLOATS)
        transform_inputs(FLOATS, w, scratch, band.rows, scratch + w->inputs_offset);
    else
        transform_inputs(SHORTS, w, scratch, band.rows, scratch + w->inputs_offset);
    for (size_t i = first; i < end; i++)
        run_panel(w, work, band, panel_at(&w->matrix, i));
    finish_panels(&w->finish, work, &w->matrix, (band.image * out[0] + 2 * band.y) * out[1],
                  min_int(2 * band.rows, out[0] - 2 * band.y) * out[1], first, end);
}

static bool convolve_winograd(const void *params, const struct work *work)
{
    const struct winograd *w = params;
    for_each_band(&w->bands, w->matrix.panels, run_band, w, work);
    return true;
}

bool winograd_pays(const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    for (int axis = 0; axis < 2; axis++)
        if (w->kernel[axis] != 3 || w->stride[axis] != 1 || w->dilation[axis] != 1)
            return false;
    /* The transforms must be a small part, and each of the larger weights must be used often. */
    size_t tiles = divide_up(w->out[0], 2) * divide_up(w->out[1], 2);
    if (!spec->weights || w->channels < 16 || w->out_channels < 16 || w->out[0] < 6 ||
        w->out[1] < 6)
        return false;
    if (spec->input_dtype == TOSA_FP32)
        return !spec->local_bound && tiles >= 16;
    return !HAS_DOT_I8 && spec->input_dtype == TOSA_INT8 && spec->bound < 1 << 29 &&
           tiles >= (w->channels * w->out_channels > 128 * 128 ? 36 : 16);
}

/* Twice the transform of three weights. Integers this small are exact in a float. */
INLINE void spread_three(vf32 *v, int step)
{
    vf32 a = v[0], b = v[step], c = v[2 * step];
    v[0] = a + a;
    v[step] = a + c + b;
    v[2 * step] = a + c - b;
    v[3 * step] = c + c;
}

/* The nine taps of some input channels of one output channel, at their 16 positions. */
static void transform_taps(const struct layer_spec *spec, size_t column, size_t channel,
                           size_t count, vf32 v[POSITIONS])
{
    for (size_t tap = 0; tap < 9; tap++) {
        size_t index = (column * 9 + tap) * spec->window.channels + channel;
        vf32 *to = &v[tap / 3 * 4 + tap % 3];
        *to = (vf32){0};
        if (spec->weight_dtype == TOSA_FP32)
            *to = (vf32)load_some((const float *)spec->weights + index, count * sizeof(float)) / 4;
        else
            for (size_t i = 0; i < count; i++)
                (*to)[i] = (float)(((const int8_t *)spec->weights)[index + i] - spec->weight_zero);
    }
    for (int k = 0; k < 3; k++)
        spread_three(v + k, 4);
    for (int k = 0; k < 4; k++)
        spread_three(v + 4 * k, 1);
}

/* Packs one output channel, and returns the sum of its integer weights. */
static uint32_t pack_column(const struct matrix *m, const struct layer_spec *spec, size_t column,
                            char *packed)
{
    struct panel panel = panel_at(m, column / LANES / m->panel_vectors);
    size_t pitch = panel.vectors * VECTOR_BYTES;
    packed += POSITIONS * panel.offset + (column - panel.column) * 4;
    uint32_t total = 0;
    for (size_t channel = 0; channel < m->run_length; channel += LANES) {
        size_t count = min_int(m->run_length - channel, LANES);
        vf32 v[POSITIONS];
        transform_taps(spec, column, channel, count, v);
        for (size_t k = 0; k < POSITIONS; k++)
            for (size_t i = 0, at = channel; i < count; i++, at++) {
                char *plane = packed + k * panel_size(m, panel);
                if (m->kind == FLOATS_BY_FLOATS)
                    *(float *)(plane + at * pitch) = v[k][i];
                else
                    ((int16_t *)(plane + at / 2 * pitch))[at % 2] = (int16_t)v[k][i];
            }
        for (size_t i = 0; m->kind != FLOATS_BY_FLOATS && i < count; i++)
            total += (uint32_t)(int32_t)v[5][i];
    }
    return total;
}

static bool plan_weights(struct winograd *w, const struct layer_spec *spec, struct pool *pool)
{
    const struct matrix *m = &w->matrix;
    size_t tiles = w->bands.rows * w->across;
    char *packed = pool_alloc(pool, POSITIONS, m->size);
    vi32 *bias = pool_alloc(pool, m->vectors, sizeof *bias);
    uint32_t *rows = pool_alloc(pool, tiles + m->groups, sizeof *rows);
    if (!packed || !bias || !rows)
        return false;
    for (size_t i = 0; i < m->columns; i++) {
        uint32_t folded = (uint32_t)bias_bits(spec, i) -
                          pack_column(m, spec, i, packed) * (uint32_t)spec->input_zero;
        bias[i / LANES][i % LANES] = (int32_t)(spec->float_bias ? folded : 4 * folded);
    }
    for (size_t i = 0; i < tiles + m->groups; i++)
        rows[i] = i < tiles ? i * w->stage.pixel : 4 * (i - tiles);
    w->weights = packed;
    w->bias = bias;
    w->rows = rows;
    w->offsets = rows + tiles;
    return true;
}

/* An odd number of cache lines, so that the planes do not evict each other. */
static size_t plane_size(size_t size)
{
    return (size_aligned(size) + TOSA_ALIGNMENT) | TOSA_ALIGNMENT;
}

bool prepare_winograd(const struct layer_spec *spec, struct pools pools, struct layer_step *step)
{
    const struct window *window = &spec->window;
    struct winograd *w = pool_alloc(pools.lasting, 1, sizeof *w);
    if (!w || !plan_finish(&w->finish, spec, window->out_channels, NULL, pools.lasting))
        return false;
    bool floats = spec->input_dtype == TOSA_FP32;
    size_t down = divide_up(window->out[0], 2);
    w->window = *window;
    w->across = divide_up(window->out[1], 2);
    w->stage = plan_stage(spec, floats ? AS_IT_IS : WIDEN_BYTES, 1, 2 * w->across + 2);
    w->matrix = plan_matrix(floats ? FLOATS_BY_FLOATS : SHORTS_BY_SHORTS, window->out_channels, 1,
                            window->channels);
    bool by_panel = down * w->across <= BAND_TILES + 1 && w->matrix.panels >= (size_t)spec->threads;
    w->bands = plan_bands(window->batch, down, divide_up(BAND_TILES, w->across), 1,
                          by_panel ? 1 : spec->threads);

    size_t tiles = w->bands.rows * w->across, panel = w->matrix.panel_vectors * VECTOR_BYTES;
    w->inputs_offset = stage_size(&w->stage, 2 * w->bands.rows + 2);
    w->input_plane = plane_size(tiles * w->stage.pixel);
    w->sums_offset = w->inputs_offset + POSITIONS * w->input_plane;
    w->sum_plane = plane_size(tiles * panel);
    w->results_offset = w->sums_offset + POSITIONS * w->sum_plane;
    *step = (struct layer_step){
        .name = floats ? "conv_f32_winograd" : "conv_i8_winograd",
        .kernel = convolve_winograd,
        .params = w,
        .units = w->bands.count * w->matrix.panels,
        .scratch_size = w->results_offset + 4 * w->across * panel,
        .cost = POSITIONS *
                product_cost(window->batch * down * w->across, w->matrix.groups, w->matrix.vectors),
    };
    return plan_weights(w, spec, pools.lasting);
}
