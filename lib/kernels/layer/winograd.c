/*
 * A 3x3 convolution by Winograd's method. A tile of 2x2 outputs takes 16 products in place of 36,
 * and one of 4x4 takes 36 in place of 144, for weights 16/9 and 4 times as many. Each position in a
 * tile's transform is one matrix product.
 *
 * Integers stay exact. The weights' transform is scaled to keep it whole, in 16 bits, so the sums
 * are 4 or 576 times the result. They may wrap: the odd factor 9 has an inverse modulo 2^32.
 */
#include "kernels/layer/band.h"
#include "kernels/layer/matrix.h"
#include "kernels/layer/methods.h"

enum { MAX_SIDE = 6, BAND_POSITIONS = 900 };
#define INVERSE_OF_9 0x38e38e39U

struct winograd {
    struct finish finish;
    struct window window;
    struct bands bands; /* of rows of tiles */
    struct stage stage;
    struct matrix matrix;
    size_t tile, positions, across; /* `across` tiles make a row */
    const uint32_t *rows, *offsets;
    const char *weights; /* for each panel, those of each position */
    const vi32 *bias;
    /* Scratch holds the staged rows, a plane of inputs and one of sums for each position, and the
     * results of one row of tiles. */
    size_t inputs_offset, input_plane, sums_offset, sum_plane, results_offset;
};

enum lane_type { SHORTS, INTEGERS, FLOATS };

/* a + k * b, for a constant k. */
INLINE vi32 mix(enum lane_type type, vi32 a, int k, vi32 b)
{
    if (type == SHORTS)
        return (vi32)(k < 0 ? (vu16)a - (vu16)b * (uint16_t)-k : (vu16)a + (vu16)b * (uint16_t)k);
    if (type == INTEGERS)
        return (vi32)(k < 0 ? (vu32)a - (vu32)b * (uint32_t)-k : (vu32)a + (vu32)b * (uint32_t)k);
    if (k == 1 || k == -1)
        return (vi32)(k == 1 ? (vf32)a + (vf32)b : (vf32)a - (vf32)b);
    return (vi32)multiply_add((vf32)b, splat_f32((float)k), (vf32)a);
}

/* The three transforms along one axis, each in place. */
INLINE void transform_input(enum lane_type t, int tile, vi32 d[MAX_SIDE])
{
    vi32 d0 = d[0], d1 = d[1], d2 = d[2], d3 = d[3];
    if (tile == 2) {
        d[0] = mix(t, d0, -1, d2);
        d[1] = mix(t, d1, 1, d2);
        d[2] = mix(t, d2, -1, d1);
        d[3] = mix(t, d1, -1, d3);
        return;
    }
    vi32 even = mix(t, d[4], -4, d2), odd = mix(t, d3, -4, d1);
    vi32 far = mix(t, d[4], -1, d2), near = mix(t, d3, -1, d1);
    d[0] = mix(t, far, 4, mix(t, d0, -1, d2));
    d[1] = mix(t, even, 1, odd);
    d[2] = mix(t, even, -1, odd);
    d[3] = mix(t, far, 2, near);
    d[4] = mix(t, far, -2, near);
    d[5] = mix(t, mix(t, d[5], -1, d3), -4, near);
}

INLINE void transform_sum(enum lane_type t, int tile, vi32 m[MAX_SIDE])
{
    vi32 sum = mix(t, m[1], 1, m[2]), difference = mix(t, m[1], -1, m[2]);
    m[0] = mix(t, m[0], 1, sum);
    if (tile == 2) {
        m[1] = mix(t, difference, -1, m[3]);
        return;
    }
    vi32 far_sum = mix(t, m[3], 1, m[4]), far_difference = mix(t, m[3], -1, m[4]);
    m[0] = mix(t, m[0], 1, far_sum);
    m[1] = mix(t, difference, 2, far_difference);
    m[2] = mix(t, sum, 4, far_sum);
    m[3] = mix(t, difference, 4, mix(t, m[5], 2, far_difference));
}

/* Scaled by 2 or by 24. Integers this small are exact in a float. */
INLINE void transform_weight(size_t tile, vf32 *g, size_t step)
{
    vf32 a = g[0], b = g[step], c = g[2 * step];
    float outer = tile == 2 ? 2 : 6, inner = tile == 2 ? 1 : -4;
    g[0] = a * outer;
    g[step] = (a + c + b) * inner;
    g[2 * step] = (a + c - b) * inner;
    g[(tile + 1) * step] = c * outer;
    if (tile == 4) {
        g[3 * step] = a + 4 * c + 2 * b;
        g[4 * step] = a + 4 * c - 2 * b;
    }
}

INLINE void transform_window(enum lane_type type, int tile, const struct winograd *w,
                             const char *from, char *to)
{
    size_t pitch = w->stage.pitch, pixel = w->stage.pixel, plane = w->input_plane;
    vi32 half[MAX_SIDE][MAX_SIDE], v[MAX_SIDE];
    unrolled_for (int x = 0; x < tile + 2; x++, from += pixel) {
        unrolled_for (int y = 0; y < tile + 2; y++)
            v[y] = load(from + y * pitch);
        transform_input(type, tile, v);
        unrolled_for (int y = 0; y < tile + 2; y++)
            half[y][x] = v[y];
    }
    unrolled_for (int y = 0; y < tile + 2; y++) {
        transform_input(type, tile, half[y]);
        unrolled_for (int x = 0; x < tile + 2; x++, to += plane)
            store(to, half[y][x]);
    }
}

/* The last vector of a tile's channels spills into the next tile, which is written later. */
INLINE void transform_inputs(enum lane_type type, int tile, const struct winograd *w,
                             const char *staged, size_t rows, char *to)
{
    size_t pixel = w->stage.pixel;
    for (size_t y = 0; y < rows; y++, staged += tile * w->stage.pitch)
        for (size_t x = 0; x < w->across; x++, to += pixel)
            for (size_t i = 0; i < pixel; i += VECTOR_BYTES)
                transform_window(type, tile, w, staged + tile * x * pixel + i, to + i);
}

INLINE void transform_tile(enum lane_type type, int tile, const char *sums, size_t plane, vi32 bias,
                           vi32 *results, size_t pixel, size_t pitch)
{
    vi32 half[MAX_SIDE][MAX_SIDE], v[MAX_SIDE];
    unrolled_for (int y = 0; y < tile + 2; y++) {
        unrolled_for (int x = 0; x < tile + 2; x++, sums += plane)
            half[y][x] = load(sums);
        transform_sum(type, tile, half[y]);
    }
    unrolled_for (int x = 0; x < tile; x++) {
        unrolled_for (int y = 0; y < tile + 2; y++)
            v[y] = half[y][x];
        transform_sum(type, tile, v);
        unrolled_for (int y = 0; y < tile; y++) {
            if (type == INTEGERS)
                v[y] = tile == 2 ? v[y] >> 2 : (vi32)((vu32)v[y] * INVERSE_OF_9) >> 6;
            results[y * pitch + x * pixel] = mix(type, v[y], 1, bias);
        }
    }
}

/* From one row of tiles to `tile` rows of sums. */
INLINE void transform_sums(enum lane_type type, int tile, const struct winograd *w,
                           const char *sums, struct panel panel, vi32 *results)
{
    size_t vectors = panel.vectors;
    for (size_t x = 0; x < w->across; x++)
        for (size_t i = 0; i < vectors; i++, sums += VECTOR_BYTES)
            transform_tile(type, tile, sums, w->sum_plane, w->bias[panel.first_vector + i],
                           results + tile * x * vectors + i, vectors, tile * w->across * vectors);
}

/* Calls a transform with its type and tile as constants. */
#define SPECIALISED(w, transform, integer, ...)                                                    \
    ((w)->matrix.kind == FLOATS_BY_FLOATS                                                          \
         ? ((w)->tile == 2 ? transform(FLOATS, 2, w, __VA_ARGS__)                                  \
                           : transform(FLOATS, 4, w, __VA_ARGS__))                                 \
         : ((w)->tile == 2 ? transform(integer, 2, w, __VA_ARGS__)                                 \
                           : transform(integer, 4, w, __VA_ARGS__)))

static void run_panel(const struct winograd *w, const struct work *work, struct band band,
                      struct panel panel)
{
    const struct matrix *m = &w->matrix;
    const size_t *out = w->window.out;
    char *scratch = work->scratch, *sums = scratch + w->sums_offset;
    vi32 *results = (vi32 *)(scratch + w->results_offset);
    struct product product = {
        m->kind,       scratch + w->inputs_offset,
        w->rows,       w->offsets,
        m->groups,     w->weights + w->positions * panel.offset,
        panel.vectors, .patch = sums_patch(sums, band.rows * w->across, panel.vectors)};
    for (size_t k = 0; k < w->positions; k++) {
        multiply(&product);
        product.input += w->input_plane;
        product.weights += panel_size(m, panel);
        product.patch.out += w->sum_plane;
    }
    size_t row_vectors = w->across * panel.vectors;
    for (size_t row = 0; row < band.rows; row++, sums += row_vectors * VECTOR_BYTES) {
        SPECIALISED(w, transform_sums, INTEGERS, sums, panel, results);
        for (size_t i = 0, y = w->tile * (band.y + row); i < w->tile && y < out[0]; i++, y++) {
            struct patch patch =
                patch_at(&w->finish, work, m->columns, (band.image * out[0] + y) * out[1], out[1],
                         panel.column, panel.columns);
            finish_rows(&w->finish, &patch, results + i * w->tile * row_vectors, panel.vectors);
        }
    }
}

static void run_band(const void *params, const struct work *work, struct band band, size_t first,
                     size_t end)
{
    const struct winograd *w = params;
    const size_t *out = w->window.out, y = w->tile * band.y, rows = w->tile * band.rows;
    char *scratch = work->scratch;
    stage_rows(&w->stage, work->in[LAYER_INPUT], band.image, y, rows + 2, scratch);
    SPECIALISED(w, transform_inputs, SHORTS, scratch, band.rows, scratch + w->inputs_offset);
    for (size_t i = first; i < end; i++)
        run_panel(w, work, band, panel_at(&w->matrix, i));
    finish_panels(&w->finish, work, &w->matrix, (band.image * out[0] + y) * out[1],
                  min_int(rows, out[0] - y) * out[1], first, end);
}

static bool convolve_winograd(const void *params, const struct work *work)
{
    const struct winograd *w = params;
    for_each_band(&w->bands, w->matrix.panels, run_band, w, work);
    return true;
}

static struct matrix plan_positions(const struct layer_spec *spec)
{
    return plan_matrix(spec->input_dtype == TOSA_FP32 ? FLOATS_BY_FLOATS : SHORTS_BY_SHORTS,
                       spec->window.out_channels, 1, spec->window.channels);
}

/* In vector operations, for one image. With few tiles the weights' loads dominate. */
static size_t tiled_work(const struct layer_spec *spec, size_t tile)
{
    struct matrix m = plan_positions(spec);
    size_t tiles = divide_up(spec->window.out[0], tile) * divide_up(spec->window.out[1], tile);
    size_t transforms = 5 * (divide_up(m.groups, LANES) + m.vectors) / 2;
    return (max_int(tiles, 4) + 1) * (tile + 2) * (tile + 2) *
           ((m.groups + 3) * m.vectors + transforms);
}

/* The larger weights are worth their memory while they stay in a cache near the core; or, for the
 * small tile of floats, in any case. */
static bool tile_suits(const struct layer_spec *spec, size_t tile)
{
    size_t size = (tile + 2) * (tile + 2) * plan_positions(spec).size;
    if (spec->input_dtype == TOSA_FP32)
        return !spec->local_bound && (tile == 2 || size <= 5 << 18);
    int64_t largest_sum = 128 * spec->heaviest;
    if (tile == 2)
        return largest_sum < 1 << 29 && size <= 1 << 21;
    return largest_sum < 1 << 25 && size <= 5 << 18 && !spec->weight_zero;
}

int winograd_tile(const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    for (int axis = 0; axis < 2; axis++)
        if (w->kernel[axis] != 3 || w->stride[axis] != 1 || w->dilation[axis] != 1)
            return 0;
    if (!spec->weights || spec->input_dtype == TOSA_INT16 || w->channels < 16)
        return 0;
    struct matrix m = plan_positions(spec);
    size_t groups = spec->input_dtype == TOSA_INT8 && HAS_DOT_I8 ? m.groups / 2 : m.groups;
    size_t least = w->out[0] * w->out[1] * groups * m.vectors * 8; /* direct, less a margin */
    int best = 0;
    for (int tile = 2; tile <= 4; tile += 2)
        if (tile_suits(spec, tile) && tiled_work(spec, tile) < least) {
            least = tiled_work(spec, tile);
            best = tile;
        }
    return best;
}

/* The nine taps that join one input channel to a vector of output channels, transformed. Returns
 * their sums. */
static vi32 transform_taps(const struct winograd *w, const struct layer_spec *spec, size_t column,
                           size_t channel, vf32 v[MAX_SIDE * MAX_SIDE])
{
    size_t side = w->tile + 2, channels = spec->window.channels;
    size_t count = min_int(spec->window.out_channels - column, LANES);
    vi32 total = {0};
    for (size_t tap = 0; tap < 9; tap++) {
        size_t index = (column * 9 + tap) * channels + channel;
        int32_t lanes[LANES] = {0};
        if (spec->weight_dtype == TOSA_FP32) {
            for (size_t i = 0; i < count; i++)
                memcpy(&lanes[i], (const float *)spec->weights + index + i * 9 * channels, 4);
            v[tap / 3 * side + tap % 3] = (vf32)load(lanes) / (w->tile == 2 ? 4.0F : 576.0F);
            continue;
        }
        for (size_t i = 0; i < count; i++)
            lanes[i] =
                ((const int8_t *)spec->weights)[index + i * 9 * channels] - spec->weight_zero;
        total += load(lanes);
        v[tap / 3 * side + tap % 3] = __builtin_convertvector(load(lanes), vf32);
    }
    for (size_t x = 0; x < 3; x++)
        transform_weight(w->tile, v + x, side);
    for (size_t y = 0; y < side; y++)
        transform_weight(w->tile, v + y * side, 1);
    return total;
}

/* Packs one vector of output channels into zeroed memory, and returns its bias. */
static vi32 pack_vector(const struct winograd *w, const struct layer_spec *spec, size_t vector,
                        char *packed)
{
    const struct matrix *m = &w->matrix;
    struct panel panel = panel_at(m, vector / m->panel_vectors);
    vu32 *first = (vu32 *)(packed + w->positions * panel.offset) + vector - panel.first_vector;
    vu32 bias = {0};
    for (size_t i = vector * LANES; i < m->columns && i < (vector + 1) * LANES; i++)
        bias[i % LANES] = (uint32_t)bias_bits(spec, i);
    for (size_t channel = 0; channel < m->run_length; channel++) {
        vf32 v[MAX_SIDE * MAX_SIDE];
        bias -=
            (vu32)transform_taps(w, spec, vector * LANES, channel, v) * (uint32_t)spec->input_zero;
        for (size_t k = 0, group = channel / group_length(m->kind); k < w->positions; k++) {
            vu32 *to = first + (k * m->groups + group) * panel.vectors;
            if (m->kind == FLOATS_BY_FLOATS)
                *to = (vu32)v[k];
            else if (channel % 2)
                *to |= (vu32) __builtin_convertvector(v[k], vi32) << 16;
            else
                *to = (vu32) __builtin_convertvector(v[k], vi32) & 0xffff;
        }
    }
    return (vi32)bias;
}

static bool plan_weights(struct winograd *w, const struct layer_spec *spec, struct pool *pool)
{
    const struct matrix *m = &w->matrix;
    size_t tiles = w->bands.rows * w->across;
    char *packed = pool_alloc(pool, w->positions, m->size);
    vi32 *bias = pool_alloc(pool, m->vectors, sizeof *bias);
    uint32_t *rows = pool_alloc(pool, tiles + m->groups, sizeof *rows);
    if (!packed || !bias || !rows)
        return false;
    for (size_t v = 0; v < m->vectors; v++)
        bias[v] = pack_vector(w, spec, v, packed);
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

bool prepare_winograd(const struct layer_spec *spec, size_t tile, struct pools pools,
                      struct layer_step *step)
{
    const struct window *window = &spec->window;
    struct winograd *w = pool_alloc(pools.lasting, 1, sizeof *w);
    if (!w || !plan_finish(&w->finish, spec, window->out_channels, NULL, pools.lasting))
        return false;
    bool floats = spec->input_dtype == TOSA_FP32;
    size_t down = divide_up(window->out[0], tile);
    w->window = *window;
    w->tile = tile;
    w->positions = (tile + 2) * (tile + 2);
    w->across = divide_up(window->out[1], tile);
    w->stage = plan_stage(spec, floats ? AS_IT_IS : WIDEN_BYTES, 1, tile * w->across + 2);
    w->matrix = plan_positions(spec);
    size_t rows = divide_up(BAND_POSITIONS / w->positions, w->across);
    bool by_panel = down <= rows && w->matrix.panels >= (size_t)spec->threads;
    w->bands = plan_bands(window->batch, down, rows, 1, by_panel ? 1 : spec->threads);

    size_t tiles = w->bands.rows * w->across, panel = w->matrix.panel_vectors * VECTOR_BYTES;
    w->inputs_offset = stage_size(&w->stage, tile * w->bands.rows + 2);
    w->input_plane = plane_size(tiles * w->stage.pixel);
    w->sums_offset = w->inputs_offset + w->positions * w->input_plane;
    w->sum_plane = plane_size(tiles * panel);
    w->results_offset = w->sums_offset + w->positions * w->sum_plane;
    *step = (struct layer_step){
        .name = floats ? "conv_f32_winograd" : "conv_i8_winograd",
        .kernel = convolve_winograd,
        .params = w,
        .units = w->bands.count * w->matrix.panels,
        .scratch_size = w->results_offset + tile * tile * w->across * panel,
        .cost = (double)window->batch * (double)tiled_work(spec, tile) / 4,
    };
    return plan_weights(w, spec, pools.lasting);
}
