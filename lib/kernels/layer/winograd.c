#include "kernels/layer/winograd.h"

#define INVERSE_OF_9 0x38e38e39U

enum lane_type { AS_SHORTS, AS_INTEGERS, AS_FLOATS };

/* a + k * b, for a constant k. */
INLINE vi32 mix(enum lane_type type, vi32 a, float k, vi32 b)
{
    uint16_t size = (uint16_t)(k < 0 ? -k : k);
    if (type == AS_SHORTS)
        return (vi32)(k < 0 ? (vu16)a - (vu16)b * size : (vu16)a + (vu16)b * size);
    if (type == AS_INTEGERS)
        return (vi32)(k < 0 ? (vu32)a - (vu32)b * size : (vu32)a + (vu32)b * size);
    if (k == 1 || k == -1)
        return (vi32)(k == 1 ? (vf32)a + (vf32)b : (vf32)a - (vf32)b);
    return (vi32)multiply_add((vf32)b, splat_f32(k), (vf32)a);
}

/* The two transforms along one axis, each in place. */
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
    float a = t == AS_FLOATS ? FLOAT_UNIT : 1, b = 2 * a;
    vi32 even = mix(t, d[4], -b * b, d2), odd = mix(t, d3, -b * b, d1);
    vi32 far = mix(t, d[4], -a * a, d2), near = mix(t, d3, -a * a, d1);
    d[0] = mix(t, far, -b * b, mix(t, d2, -a * a, d0));
    d[1] = mix(t, even, a, odd);
    d[2] = mix(t, even, -a, odd);
    d[3] = mix(t, far, b, near);
    d[4] = mix(t, far, -b, near);
    d[5] = mix(t, mix(t, d[5], -a * a, d3), -b * b, near);
}

/* Output i of the large tile still lacks a factor: the unit to the power of i. */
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
                             const char *staged, const struct band *band, char *to)
{
    size_t pixel = w->stage.pixel;
    for (size_t y = 0; y < band->rows; y++, staged += tile * w->stage.pitch)
        for (size_t x = 0; x < band->columns; x++, to += pixel)
            for (size_t i = 0; i < pixel; i += VECTOR_BYTES)
                transform_window(type, tile, w, staged + tile * x * pixel + i, to + i);
}

/* Returns NaN in the lanes where a float result is not finite, and else zero. */
INLINE vf32 transform_tile(enum lane_type type, int tile, const char *sums, size_t plane, vi32 bias,
                           vi32 *results, size_t pixel, size_t pitch)
{
    static const float u = FLOAT_UNIT;
    const float powers[] = {1, u, u * u, u * u * u};
    vi32 half[MAX_SIDE][MAX_SIDE], v[MAX_SIDE];
    vf32 total = {0};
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
            if (type == AS_INTEGERS)
                v[y] = tile == 2 ? v[y] >> 2 : (vi32)((vu32)v[y] * INVERSE_OF_9) >> 6;
            else
                total += (vf32)v[y];
            float factor = type == AS_FLOATS && tile == 4 ? powers[x] * powers[y] : 1;
            results[y * pitch + x * pixel] = mix(type, bias, factor, v[y]);
        }
    }
    return total * 0;
}

/* From one row of `across` tiles to `tile` rows of sums. False if a float may not be finite. */
INLINE bool transform_sums(enum lane_type type, int tile, const struct winograd *w,
                           const char *sums, struct panel panel, size_t across, vi32 *results)
{
    size_t vectors = panel.vectors;
    vf32 zeros = {0};
    for (size_t x = 0; x < across; x++)
        for (size_t i = 0; i < vectors; i++, sums += VECTOR_BYTES)
            zeros +=
                transform_tile(type, tile, sums, w->sum_plane, w->bias[panel.first_vector + i],
                               results + tile * x * vectors + i, vectors, tile * across * vectors);
    return type != AS_FLOATS || !any_negative(is_nan(zeros));
}

/* Calls a transform with its type and tile as constants. */
#define SPECIALISED(w, transform, integer, ...)                                                    \
    ((w)->matrix.kind == FLOATS ? ((w)->tile == 2 ? transform(AS_FLOATS, 2, w, __VA_ARGS__)        \
                                                  : transform(AS_FLOATS, 4, w, __VA_ARGS__))       \
                                : ((w)->tile == 2 ? transform(integer, 2, w, __VA_ARGS__)          \
                                                  : transform(integer, 4, w, __VA_ARGS__)))

/* Along one axis, tap k of a filter is `factor` times position `plus`, less position `minus` if it
 * is the middle one. */
struct recovery {
    size_t plus, minus;
    float factor;
};

static struct recovery recovery_of(size_t tile, size_t k)
{
    static const struct recovery small[] = {{0, 0, 0.5F}, {1, 2, 0.5F}, {3, 0, 0.5F}};
    static const struct recovery large[] = {
        {0, 0, 1 / 6.0F}, {3, 4, 0.25F}, {5, 0, FLOAT_UNIT / 6}};
    return tile == 2 ? small[k] : large[k];
}

/* Undoes the transform of one row of a panel's taps, each of which is `count` vectors. */
static void recover_taps(const struct winograd *w, const vf32 *weights, size_t count, size_t row,
                         vf32 *taps)
{
    struct recovery y = recovery_of(w->tile, row);
    const vf32 *plus = weights + y.plus * (w->tile + 2) * count;
    const vf32 *minus = weights + y.minus * (w->tile + 2) * count;
    for (size_t column = 0; column < 3; column++) {
        struct recovery x = recovery_of(w->tile, column);
        float factor = y.factor * x.factor / tap_factor(w->tile, row + column);
        for (size_t i = 0, a = x.plus * count, b = x.minus * count; i < count; i++, a++, b++) {
            vf32 tap = plus[a] - minus[a] * (float)(row == 1);
            if (column == 1)
                tap -= plus[b] - minus[b] * (float)(row == 1);
            *taps++ = tap * factor;
        }
    }
}

/* The transforms can overflow where the convolution does not, and they spread an infinite input
 * over its tile. So a row of tiles with such a result is done again, directly. */
static void convolve_directly(const struct winograd *w, char *scratch, const char *staged,
                              struct panel panel, size_t across)
{
    size_t pixels = w->tile * across, first = 0;
    vi32 *results = (vi32 *)(scratch + w->results_offset);
    vf32 *taps = (vf32 *)(scratch + w->taps_offset);
    vi32 *part = (vi32 *)(taps + 3 * w->matrix.groups * panel.vectors);
    struct product product = {FLOATS,
                              .rows = w->rows,
                              .runs = &first,
                              .n_runs = 1,
                              .run_groups = 3 * w->matrix.groups,
                              .weights = (const char *)taps,
                              .vectors = panel.vectors,
                              .patch = sums_patch(part, pixels, panel.vectors)};
    for (size_t row = 0; row < 3; row++) {
        recover_taps(w, (const vf32 *)(w->weights + w->positions * panel.offset),
                     w->matrix.groups * panel.vectors, row, taps);
        product.bias = row ? NULL : w->bias + panel.first_vector;
        for (size_t y = 0; y < w->tile; y++) {
            vi32 *sums = results + y * pixels * panel.vectors;
            product.input = staged + (y + row) * w->stage.pitch;
            multiply_panel(&product);
            for (size_t i = 0; i < pixels * panel.vectors; i++)
                sums[i] = row ? add_floats(sums[i], part[i]) : part[i];
        }
    }
}

/* The output's pixels in row `y` of a band. */
static size_t first_pixel(const struct winograd *w, const struct band *band, size_t y)
{
    const size_t *out = w->window.out;
    return (band->image * out[0] + w->tile * band->y + y) * out[1] + w->tile * band->x;
}

static size_t count_pixels(const struct winograd *w, const struct band *band, int axis)
{
    size_t first = axis ? band->x : band->y, tiles = axis ? band->columns : band->rows;
    return min_int(w->tile * tiles, w->window.out[axis] - w->tile * first);
}

static void run_panel(const struct winograd *w, const struct work *work, const struct band *band,
                      struct panel panel)
{
    const struct matrix *m = &w->matrix;
    char *scratch = work->scratch, *sums = scratch + w->sums_offset;
    vi32 *results = (vi32 *)(scratch + w->results_offset);
    size_t first = 0, tile = w->tile, row_vectors = band->columns * panel.vectors;
    struct product product = {m->kind,
                              scratch + w->inputs_offset,
                              w->rows,
                              &first,
                              .n_runs = 1,
                              .run_groups = m->groups,
                              .weights = w->weights + w->positions * panel.offset,
                              .vectors = panel.vectors,
                              .patch = sums_patch(sums, band->rows * band->columns, panel.vectors)};
    struct crossing crossing = {
        w->rows, {(int32_t *)(scratch + w->crossings_offset)}, .ahead_size = panel.size};
    product.crossing = &crossing;
    for (size_t k = 0; k < w->positions; k++, crossing.terms.crossings += w->crossings) {
        product.ahead = product.weights + panel.size;
        if (w->starts) {
            product.bias = w->starts + w->positions * panel.first_vector + k * panel.vectors;
            multiply_crossed(&product);
        } else {
            multiply_panel(&product);
        }
        product.input += w->input_plane;
        product.weights = product.ahead;
        product.patch.out += w->sum_plane;
    }
    for (size_t row = 0; row < band->rows; row++, sums += row_vectors * VECTOR_BYTES) {
        if (!SPECIALISED(w, transform_sums, AS_INTEGERS, sums, panel, band->columns, results))
            convolve_directly(w, scratch, scratch + tile * row * w->stage.pitch, panel,
                              band->columns);
        for (size_t i = 0; i < tile && tile * row + i < count_pixels(w, band, 0); i++) {
            struct patch patch =
                patch_at(&w->finish, work, m->columns, first_pixel(w, band, tile * row + i),
                         count_pixels(w, band, 1), panel.column, panel.columns);
            finish_rows(&w->finish, &patch, results + i * tile * row_vectors, panel.vectors);
        }
    }
}

static void transform_band(const struct winograd *w, const struct work *work,
                           const struct band *band)
{
    char *scratch = work->scratch;
    stage_rows(&w->stage, work->in[LAYER_INPUT], band->image, w->tile * band->y, w->tile * band->x,
               w->tile * band->rows + 2, scratch);
    SPECIALISED(w, transform_inputs, AS_SHORTS, scratch, band, scratch + w->inputs_offset);
    for (size_t k = 0; w->starts && k < w->positions; k++)
        find_crossings((struct rows){scratch + w->inputs_offset + k * w->input_plane,
                                     band->rows * band->columns, w->matrix.groups, w->stage.pixel},
                       (int32_t *)(scratch + w->crossings_offset) + k * w->crossings);
}

static void run_band(const void *params, const struct work *work, const struct band *band,
                     size_t first, size_t end)
{
    const struct winograd *w = params;
    if (!band->is_staged)
        transform_band(w, work, band);
    for (size_t i = first; i < end; i++)
        run_panel(w, work, band, panel_at(&w->matrix, i));
    for (size_t y = 0; y < count_pixels(w, band, 0); y++)
        finish_panels(&w->finish, work, &w->matrix, first_pixel(w, band, y),
                      count_pixels(w, band, 1), first, end);
}

bool convolve_winograd(const void *params, const struct work *work)
{
    const struct winograd *w = params;
    for_each_band(&w->bands, w->matrix.panels, run_band, w, work);
    return true;
}
