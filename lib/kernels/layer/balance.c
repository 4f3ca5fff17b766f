/* The rows and columns of a crossed product, and their own terms. */
#include "base/arith.h"
#include "kernels/layer/crossed.h"
#include "kernels/tensor/functions.h"

/* For each group of a cycle, its sign if it is an `a` or a `u`, and else 0. The signs have no
 * shorter period. */
enum { CYCLE = 48, CYCLE_VECTORS = CYCLE / LANES };
static const float signs[CYCLE] = {1, 0, 0,  -1, 0,  0, -1, 0, 0,  1, 0, 0,  1, 0,  0,  1,
                                   0, 0, -1, 0,  0,  1, 0,  0, -1, 0, 0, -1, 0, 0,  -1, 0,
                                   0, 1, 0,  0,  -1, 0, 0,  1, 0,  0, 1, 0,  0, -1, 0,  0};

/* What balancing multiplies a group by, besides the scale. */
static float sign_of(size_t group, size_t groups)
{
    return signs[group % CYCLE] < 0 && group + 3 <= groups ? -1 : 1;
}

/* Those of a row's vector that begins at `group`. */
INLINE vf32 signs_at(size_t group, size_t groups)
{
    return (vf32)(load(signs + group % CYCLE) & (lane_numbers() + 3 <= (int32_t)(groups - group)));
}

INLINE vf32 flip(vf32 v, vf32 by)
{
    return (vf32)((vi32)v ^ ((vi32)by & INT32_MIN));
}

/* The power of two that brings a sum of squares to between 1/2 and 2. */
INLINE vf32 scale_of(vf32 squares)
{
    return (vf32)((190 - ((vu32)squares >> 24)) << 23);
}

/* Of a power of two. */
INLINE vf32 inverse_of(vf32 scale)
{
    return (vf32)((254 << 23) - (vu32)scale);
}

INLINE vi32 is_within(vf32 v, float low, float high)
{
    return (v >= low) & (v <= high);
}

/* Rows are taken four at a time, which hides how long each sum takes. Past the last, that one is
 * repeated. */
enum { TOGETHER = 4 };

INLINE void find_rows(struct rows rows, size_t first, const char *row[TOGETHER])
{
    unrolled_for (size_t i = 0; i < TOGETHER; i++)
        row[i] = rows.first + min_int(first + i, rows.count - 1) * rows.pitch;
}

void find_crossings(struct rows rows, int32_t *crossings)
{
    for (size_t first = 0; first < rows.count; first += LANES) {
        vi32 sums[LANES] = {0};
        for (size_t group = 0; group + 3 <= rows.groups; group += LANES) {
            vi32 chosen = signs_at(group, rows.groups) != 0;
            const char *at = rows.first + first * rows.pitch + 4 * group;
            unrolled_for (size_t i = 0; i < LANES; i++, at += rows.pitch)
                sums[i] = accumulate(SHORTS, sums[i], load(at) & chosen, load(at + 4));
        }
        store(crossings + first, subtract((vi32){0}, add_across(false, sums)));
    }
}

void find_starts(const vi32 *weights, size_t groups, size_t vectors, vi32 *starts)
{
    for (size_t v = 0; v < vectors; v++) {
        vi32 sum = {0};
        for (size_t k = 0; k + 3 <= groups; k += 3)
            sum = accumulate(SHORTS, sum, weights[k * vectors + v], weights[(k + 1) * vectors + v]);
        starts[v] = subtract((vi32){0}, sum);
    }
}

/* In each lane, some of the squares and of the crossings of four rows. */
INLINE void measure_rows(struct rows rows, size_t first, vi32 *squares, vi32 *crossings)
{
    const char *row[TOGETHER];
    find_rows(rows, first, row);
    vf32 square[TOGETHER] = {0}, crossing[TOGETHER] = {0};
    size_t group = 0;
    for (const float *sign = signs; group + LANES + 2 <= rows.groups; group += LANES) {
        unrolled_for (size_t i = 0; i < TOGETHER; i++) {
            vf32 a = (vf32)load(row[i] + 4 * group), b = (vf32)load(row[i] + 4 * group + 4);
            square[i] = multiply_add(a, a, square[i]);
            crossing[i] = multiply_add(a * (vf32)load(sign), b, crossing[i]);
        }
        sign = sign == signs + CYCLE - LANES ? signs : sign + LANES;
    }
    for (; group < rows.groups; group += LANES) {
        size_t size = 4 * (rows.groups - group);
        unrolled_for (size_t i = 0; i < TOGETHER; i++) {
            vf32 a = (vf32)load_some(row[i] + 4 * group, min_int(size, VECTOR_BYTES));
            vf32 b = (vf32)load_some(row[i] + 4 * group + 4, size - 4);
            square[i] = multiply_add(a, a, square[i]);
            crossing[i] = multiply_add(a * signs_at(group, rows.groups), b, crossing[i]);
        }
    }
    unrolled_for (size_t i = 0; i < TOGETHER; i++) {
        squares[i] = (vi32)square[i];
        crossings[i] = (vi32)crossing[i];
    }
}

/* It reads four rows before it writes them, so a repeated one is scaled only once. */
INLINE void scale_rows(struct rows rows, size_t first, const float *scales, char *to,
                       size_t to_pitch)
{
    const char *row[TOGETHER];
    find_rows(rows, first, row);
    for (size_t group = 0; group < rows.groups; group += LANES) {
        size_t size = min_int(4 * (rows.groups - group), VECTOR_BYTES);
        vf32 sign = signs_at(group, rows.groups), v[TOGETHER];
        unrolled_for (size_t i = 0; i < TOGETHER; i++)
            v[i] = flip((vf32)load_some(row[i] + 4 * group, size), sign) * scales[i];
        unrolled_for (size_t i = 0; i < TOGETHER; i++)
            store(to + (first + i) * to_pitch + 4 * group, (vi32)v[i]);
    }
}

static bool is_zero(const char *row, size_t groups)
{
    vi32 any = {0};
    for (const char *end = row + 4 * groups; row < end; row += VECTOR_BYTES)
        any |= (vf32)load_some(row, min_int(end - row, VECTOR_BYTES)) != 0;
    return !any_negative(any);
}

bool balance_rows(struct rows rows, char *to, size_t to_pitch, struct row_terms terms)
{
    bool all = true;
    for (size_t first = 0; first < rows.count; first += LANES) {
        size_t count = min_int(rows.count - first, LANES);
        vi32 squares[LANES], crossings[LANES];
        for (size_t i = 0; i < LANES; i += TOGETHER)
            if (i < count)
                measure_rows(rows, first + i, squares + i, crossings + i);
            else
                unrolled_for (size_t k = 0; k < TOGETHER; k++)
                    squares[i + k] = crossings[i + k] = squares[0];
        vf32 total = (vf32)add_across(true, squares);
        vi32 usual = is_within(total, 0x1p-80F, 0x1p80F);
        float scales[LANES];
        store(scales, (vi32)scale_of(total) & usual);
        store(terms.gains + first, (vi32)inverse_of((vf32)load(scales)) & usual);
        store(terms.crossings + first,
              (vi32)(-(vf32)add_across(true, crossings) * (vf32)load(scales)));
        for (size_t i = 0; any_negative(~usual) && i < count; i++)
            if (scales[i] == 0 && !is_zero(rows.first + (first + i) * rows.pitch, rows.groups)) {
                terms.gains[first + i] = -0.0F;
                all = false;
            }
        for (size_t i = 0; i < count; i += TOGETHER)
            scale_rows(rows, first + i, scales + i, to, to_pitch);
    }
    return all;
}

/* The squares are of weights that the largest has brought near 1, so that none is lost. Scaling
 * must not round the smallest. A sparse column would get the rounding errors of inputs that it does
 * not meet. */
INLINE void weigh_vector(tosa_dtype dtype, const char *weights, size_t pitch, size_t groups,
                         struct column_terms *to)
{
    vi32 largest = {0}, smallest = splat(INT32_MAX); /* less 1, so that 0 is last */
    for (size_t k = 0; k < groups; k++) {
        vi32 bits = load_lanes(dtype, weights + k * pitch) & INT32_MAX;
        largest = max_i32(largest, bits);
        smallest = min_i32(smallest, (bits - 1) & INT32_MAX);
    }
    vi32 usual = is_within((vf32)largest, 0x1p-120F, 0x1p60F);
    vf32 rough = (vf32)((vi32)inverse_of((vf32)(largest & 0x7f800000)) & usual);
    vf32 squares = {0}, magnitudes = {0}, crossings = {0}, before = {0};
    for (size_t k = 0; k < groups; k++) {
        vf32 w = (vf32)load_lanes(dtype, weights + k * pitch) * rough;
        squares = multiply_add(w, w, squares);
        magnitudes += magnitude(w);
        crossings = multiply_add(before, w, crossings);
        before = w * (k + 3 <= groups ? signs[k % CYCLE] : 0);
    }
    vf32 fine = (vf32)((vi32)scale_of(squares) & usual), scale = rough * fine;
    usual &= magnitudes * magnitudes >= squares * ((float)groups / 16);
    usual &= (scale >= 1) | ((vf32)smallest * scale >= 0x1p-126F);
    *to = (struct column_terms){scale, (vf32)((vi32)inverse_of(scale) & usual),
                                -crossings * fine * fine, !any_negative(~usual & (largest != 0))};
}

static void weigh_panel(const struct matrix *m, struct panel panel, const char *weights,
                        struct column_terms *columns)
{
    size_t size = bundle_size(FLOATS, m->dtype);
    bool all = true;
    for (size_t v = 0; v < panel.vectors; v++) {
        WITH_FLOAT_TYPE(
            type, m->dtype,
            weigh_vector(type, weights + v * size, panel.vectors * size, m->groups, columns + v));
        all &= columns[v].is_balanced;
    }
    for (size_t v = 0; v < panel.vectors; v++)
        columns[v].is_balanced = all;
}

struct matrix_key {
    struct matrix matrix;
    struct weight_layout layout;
    const char *packed; /* of narrow weights, which other methods share */
};

static void derive_columns(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct matrix_key *key = params;
    for (size_t i = 0; i < key->matrix.panels; i++) {
        struct panel panel = panel_at(&key->matrix, i);
        weigh_panel(&key->matrix, panel, key->packed + panel.offset,
                    (struct column_terms *)to + panel.first_vector);
    }
}

/* The terms, and then the weights. */
static void derive_balanced(void *to, const void *weights, const void *params)
{
    const struct matrix_key *key = params;
    const struct matrix *m = &key->matrix;
    char *packed = (char *)((struct column_terms *)to + m->vectors);
    for (size_t i = 0; i < m->panels; i++) {
        struct panel panel = panel_at(m, i);
        struct column_terms *columns = (struct column_terms *)to + panel.first_vector;
        char *own = packed + panel.offset;
        pack_panel(m, panel, &key->layout, weights, packed);
        weigh_panel(m, panel, own, columns);
        if (columns->is_balanced)
            balance_weights(m, own, panel.vectors, panel.vectors, columns, false, (vf32 *)own);
    }
}

const struct column_terms *balance_matrix(const struct matrix *m, struct constant *weights,
                                          const struct weight_layout *layout, const char **packed)
{
    struct matrix_key key = {*m, *layout};
    size_t size = m->vectors * sizeof(struct column_terms);
    if (is_narrow(FLOATS, m->dtype)) {
        *packed = key.packed = pack_constant(m, weights, layout);
        return *packed ? cache_derive(weights->cache, derive_columns, &key, sizeof key, size)
                       : NULL;
    }
    const char *all = constant_derive(weights, derive_balanced, &key, sizeof key, size + m->size);
    *packed = all ? all + size : NULL;
    return (const struct column_terms *)all;
}

INLINE void scale_weights(tosa_dtype dtype, size_t width, const char *weights, size_t pitch,
                          size_t groups, const vf32 scales[3], vf32 *to)
{
    size_t size = bundle_size(FLOATS, dtype);
    for (size_t k = 0; k < groups; k++, weights += pitch) {
        vf32 sign = splat_f32(sign_of(k, groups));
        unrolled_for (size_t v = 0; v < 3; v++)
            if (v < width)
                *to++ = flip((vf32)load_lanes(dtype, weights + v * size), sign) * scales[v];
    }
}

void balance_weights(const struct matrix *m, const char *weights, size_t vectors, size_t width,
                     const struct column_terms *columns, bool undoes, vf32 *to)
{
    vf32 scales[3] = {0};
    for (size_t v = 0; v < width; v++)
        scales[v] = undoes ? columns[v].gain : columns[v].scale;
    WITH_FLOAT_TYPE(type, m->dtype,
                    scale_weights(type, width, weights, vectors * bundle_size(FLOATS, type),
                                  m->groups, scales, to));
}
