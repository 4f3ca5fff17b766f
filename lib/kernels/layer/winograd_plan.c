/* Whether Winograd's method pays, and its weights. */
#include "kernels/layer/methods.h"
#include "kernels/layer/winograd.h"

enum { BAND_POSITIONS = 900 };

/* Floats have no room in their error bound for it. */
static bool crosses(const struct layer_spec *spec)
{
    return can_cross() && !dtype_is_float(spec->input_dtype) && spec->window.channels >= 96 &&
           spec->window.out_channels > 2 * LANES;
}

static struct matrix plan_positions(const struct layer_spec *spec)
{
    bool floats = dtype_is_float(spec->input_dtype);
    struct matrix m = plan_matrix(floats ? FLOATS : SHORTS, floats ? TOSA_FP32 : TOSA_INT16,
                                  spec->window.out_channels, 1, spec->window.channels);
    return crosses(spec) ? with_panels(m, crossed_width(m.vectors)) : m;
}

/* In dot products, for one image. With few tiles the weights' loads dominate. */
static size_t tiled_work(const struct layer_spec *spec, size_t tile)
{
    struct matrix m = plan_positions(spec);
    size_t tiles = divide_up(spec->window.out[0], tile) * divide_up(spec->window.out[1], tile);
    size_t products = m.groups * m.vectors + (m.vectors == 1 ? m.groups / 5 : 0);
    if (crosses(spec))
        products = (m.groups * 3 / 4 + 2) * m.vectors + m.groups / 8 + 4;
    size_t transforms = 6 * divide_up(m.groups, LANES) + 8 * m.vectors + 8;
    return (max_int(tiles, 4) + 1) * (tile + 2) * (tile + 2) * (products + transforms);
}

/* The larger weights are worth their memory while they stay in a cache near the core; or, for the
 * small tile of FP32, in any case. FP16 may grow only to the size of the layer's images. */
static bool tile_suits(const struct layer_spec *spec, size_t tile)
{
    const struct window *w = &spec->window;
    tosa_dtype dtype = spec->layout.dtype;
    size_t size = (tile + 2) * (tile + 2) * plan_positions(spec).size;
    if (dtype == TOSA_FP16 && size > window_pixels(w) * (w->channels + w->out_channels) * 4)
        return false;
    if (dtype_is_float(dtype))
        return !spec->local_bound && spec->weighing->largest < 0x1p100F &&
               (tile == 2 || size <= 5 << 18);
    struct totals widest = spec->weighing->widest;
    int64_t largest_sum = 128 * ((int64_t)widest.positive - widest.negative);
    if (tile == 2)
        return largest_sum < 1 << 29 && size <= 1 << 21;
    return largest_sum < 1 << 25 && size <= 5 << 18 && !spec->layout.zero;
}

int winograd_tile(const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    for (int axis = 0; axis < 2; axis++)
        if (w->kernel[axis] != 3 || w->stride[axis] != 1 || w->dilation[axis] != 1)
            return 0;
    if (!spec->weighing || !spec->may_grow || spec->input_dtype == TOSA_INT16 || w->channels < 16)
        return 0;
    /* The direct method's, less a margin. */
    size_t least = (size_t)(0.95 * conv_work(spec) * (double)(w->out[0] * w->out[1]));
    int best = 0;
    for (int tile = 2; tile <= 4; tile += 2)
        if (tile_suits(spec, tile) && tiled_work(spec, tile) < least) {
            least = tiled_work(spec, tile);
            best = tile;
        }
    return best;
}

struct transform_key {
    struct matrix matrix;
    struct weight_layout layout;
    size_t tile;
};

/* Along one axis, in place, scaled by 2 or by 24. Integers this small are exact in a float. */
INLINE void transform_weight(size_t tile, float unit, vf32 *g, size_t step)
{
    vf32 a = g[0], b = g[step], c = g[2 * step];
    float outer = tile == 2 ? 2 : 6, inner = tile == 2 ? 1 : -4;
    g[0] = a * outer;
    g[step] = (a + c + b) * inner;
    g[2 * step] = (a + c - b) * inner;
    g[(tile + 1) * step] = c * (tile == 2 ? outer : outer / unit);
    if (tile == 4) {
        g[3 * step] = a + 4 * c + 2 * b;
        g[4 * step] = a + 4 * c - 2 * b;
    }
}

/* One tap of one input channel, for `count` output channels. */
static vf32 gather_tap(const struct weight_layout *layout, const void *weights, size_t index,
                       size_t count)
{
    int32_t lanes[LANES] = {0};
    int16_t halves[LANES] = {0};
    bool floats = dtype_is_float(layout->dtype);
    for (size_t i = 0; i < count; i++, index += layout->depth)
        if (layout->dtype == TOSA_FP32)
            memcpy(&lanes[i], (const float *)weights + index, sizeof *lanes);
        else if (floats)
            halves[i] = ((const int16_t *)weights)[index];
        else
            lanes[i] = weight_at(layout, weights, index) - layout->zero;
    if (layout->dtype == TOSA_FP16 || layout->dtype == TOSA_BF16)
        return layout->dtype == TOSA_FP16 ? load_f16(halves) : (vf32)load_lanes(TOSA_BF16, halves);
    return floats ? (vf32)load(lanes) : to_float(load(lanes));
}

/* Packs one vector of output channels into zeroed memory. */
static void pack_vector(const struct transform_key *key, const void *weights, size_t vector,
                        char *packed)
{
    const struct matrix *m = &key->matrix;
    size_t side = key->tile + 2, column = vector * LANES;
    struct panel panel = panel_at(m, vector / m->panel_vectors);
    vu32 *first = (vu32 *)(packed + side * side * panel.offset) + vector - panel.first_vector;
    float unit = m->kind == FLOATS ? FLOAT_UNIT : 1, factors[9];
    for (size_t tap = 0; tap < 9; tap++)
        factors[tap] = m->kind == FLOATS ? tap_factor(key->tile, tap / 3 + tap % 3) : 1;
    for (size_t channel = 0; channel < m->run_length; channel++) {
        vf32 v[MAX_SIDE * MAX_SIDE];
        for (size_t tap = 0; tap < 9; tap++)
            v[tap / 3 * side + tap % 3] =
                gather_tap(&key->layout, weights, (column * 9 + tap) * m->run_length + channel,
                           min_int(m->columns - column, LANES)) *
                factors[tap];
        for (size_t x = 0; x < 3; x++)
            transform_weight(key->tile, unit, v + x, side);
        for (size_t y = 0; y < side; y++)
            transform_weight(key->tile, unit, v + y * side, 1);
        for (size_t k = 0, group = channel / group_length(m->kind); k < side * side; k++) {
            vu32 *to = first + (k * m->groups + group) * panel.vectors;
            if (m->kind == FLOATS)
                *to = (vu32)v[k];
            else if (channel % 2)
                *to |= (vu32) __builtin_convertvector(v[k], vi32) << 16;
            else
                *to = (vu32) __builtin_convertvector(v[k], vi32) & 0xffff;
        }
    }
}

static void derive_transform(void *to, const void *weights, const void *params)
{
    const struct transform_key *key = params;
    for (size_t v = 0; v < key->matrix.vectors; v++)
        pack_vector(key, weights, v, to);
}

struct starts_key {
    struct matrix matrix;
    const char *weights;
    size_t positions;
};

static void derive_starts(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct starts_key *key = params;
    const vi32 *weights = (const vi32 *)key->weights;
    vi32 *starts = to;
    for (size_t i = 0; i < key->matrix.panels; i++)
        for (size_t k = 0, vectors = panel_at(&key->matrix, i).vectors; k < key->positions; k++) {
            find_starts(weights, key->matrix.groups, vectors, starts);
            weights += key->matrix.groups * vectors;
            starts += vectors;
        }
}

static bool plan_starts(struct winograd *w, const struct layer_spec *spec)
{
    struct starts_key key = {w->matrix, w->weights, w->positions};
    w->starts = cache_derive(spec->cache, derive_starts, &key, sizeof key,
                             w->positions * w->matrix.vectors * VECTOR_BYTES);
    return w->starts;
}

static bool plan_tables(struct winograd *w, const struct layer_spec *spec, struct lane_map map,
                        struct pool *pool)
{
    size_t count = max_int(w->bands.rows, w->tile) * w->bands.columns;
    size_t *rows = pool_alloc(pool, count, sizeof *rows);
    for (size_t i = 0; rows && i < count; i++)
        rows[i] = i * w->stage.pixel;
    struct transform_key key = {w->matrix, spec->layout, w->tile};
    w->rows = rows;
    w->bias = plan_bias(spec, map, spec->input_zero);
    w->weights = constant_derive(spec->weights, derive_transform, &key, sizeof key,
                                 w->positions * w->matrix.size);
    return w->rows && w->bias && w->weights && (!crosses(spec) || plan_starts(w, spec));
}

static struct bands plan_tiles(const struct winograd *w, const struct layer_spec *spec)
{
    const struct matrix *m = &w->matrix;
    size_t extent[] = {divide_up(w->window.out[0], w->tile), divide_up(w->window.out[1], w->tile)};
    size_t tiles = BAND_POSITIONS / w->positions;
    size_t fit = extent[1] > 2 * tiles ? tiles : (size_t)round_up(tiles, extent[1]);
    bool by_panel = extent[0] * extent[1] <= fit && m->panels >= (size_t)spec->threads;
    struct band_limits limits = {
        fit,
        .roomy = 2 * tiles,
        .most = UNIT_OPERATIONS / (w->positions * (m->groups + 6) * m->panel_vectors),
        .step = {1, 6},
        .parts = by_panel ? 1 : spec->threads,
    };
    return plan_bands(w->window.batch, extent, limits);
}

/* With room for a vector that spills. */
static size_t plane_size(size_t size)
{
    return odd_lines(size + TOSA_ALIGNMENT);
}

bool prepare_winograd(const struct layer_spec *spec, size_t tile, struct pool *pool,
                      struct layer_step *step)
{
    const struct window *window = &spec->window;
    struct lane_map map = {window->out_channels, window->out_channels};
    struct winograd *w = pool_alloc(pool, 1, sizeof *w);
    if (!w || !plan_finish(&w->finish, spec, map))
        return false;
    w->window = *window;
    w->tile = tile;
    w->positions = (tile + 2) * (tile + 2);
    w->matrix = plan_positions(spec);
    w->bands = plan_tiles(w, spec);
    w->stage = plan_stage(spec, widening(spec->input_dtype), 1, tile * w->bands.columns + 2);

    size_t tiles = w->bands.rows * w->bands.columns, panel = w->matrix.panel_vectors * VECTOR_BYTES;
    w->inputs_offset = stage_size(&w->stage, tile * w->bands.rows + 2);
    w->input_plane = plane_size(tiles * w->stage.pixel);
    w->crossings_offset = w->inputs_offset + w->positions * w->input_plane;
    w->crossings = crosses(spec) ? round_up(tiles, LANES) : 0;
    w->sums_offset =
        w->crossings_offset + w->positions * w->crossings * sizeof(int32_t) +
        (w->crossings ? size_aligned(LANES * w->stage.pixel) : 0); /* to read too far */
    w->sum_plane = plane_size(tiles * panel);
    w->results_offset = w->sums_offset + w->positions * w->sum_plane;
    w->taps_offset = w->results_offset + tile * tile * w->bands.columns * panel;
    size_t redone = (3 * w->matrix.groups + tile * w->bands.columns) * panel;
    static const char *const names[] = {[TOSA_INT8] = "conv_i8_winograd",
                                        [TOSA_FP16] = "conv_f16_winograd",
                                        [TOSA_BF16] = "conv_bf16_winograd",
                                        [TOSA_FP32] = "conv_f32_winograd"};
    *step = (struct layer_step){
        .name = names[spec->input_dtype],
        .kernel = convolve_winograd,
        .params = w,
        .units = w->bands.count * w->matrix.panels,
        .scratch_size = w->taps_offset + (w->finish.floats ? redone : 0),
        .cost = (double)window->batch * (double)tiled_work(spec, tile) * DOT_COST,
        .strip_rows = tile * w->bands.rows,
    };
    return plan_tables(w, spec, map, pool);
}
