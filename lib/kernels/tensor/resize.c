#include "kernels/tensor/resize.h"

#include "base/arith.h"
#include "kernels/tensor/lanes.h"

/* An input row of the image that a row of the result belongs to. */
INLINE const char *input_row(const struct resizing *r, const struct work *work, size_t row,
                             size_t y)
{
    size_t pitch = r->x.size * r->channels * element_size(r->from);
    return (const char *)work->in[0] + (row / r->y.results * r->y.size + y) * pitch;
}

INLINE void shuffle_into(char *to, const char *from, const struct shuffle *shuffle)
{
    bytes16 v, index;
    memcpy(&v, from + shuffle->from, sizeof v);
    memcpy(&index, shuffle->index, sizeof index);
    v = shuffle_bytes(v, index);
    memcpy(to, &v, sizeof v);
}

INLINE void shuffle_row(const struct shuffle *shuffles, const char *from, char *to, size_t size)
{
    for (size_t i = 0; i + sizeof(bytes16) < size; i += sizeof(bytes16))
        shuffle_into(to + i, from, shuffles++);
    shuffle_into(to + size - sizeof(bytes16), from, shuffles);
}

INLINE void copy_pixels(size_t pixel, struct resize_axis axis, const char *from, char *to)
{
    for (size_t x = 0; x < axis.results; x++)
        copy_run(to + x * pixel, from + axis.taps[x].first * pixel, pixel);
}

static bool nearest(const void *params, const struct work *work)
{
    const struct resizing *r = params;
    size_t pixel = r->channels * element_size(r->from), pitch = r->x.results * pixel;
    const char *last = NULL;
    for (size_t row = work->begin; row < work->end; row++) {
        const char *from = input_row(r, work, row, r->y.taps[row % r->y.results].first);
        char *to = (char *)work->out[0] + row * pitch;
        if (from == last)
            memcpy(to, to - pitch, pitch);
        else if (r->shuffles)
            shuffle_row(r->shuffles, from, to, pitch);
        else
            BY_WIDTH(copy_pixels, pixel, r->x, from, to);
        last = from;
    }
    return true;
}

/* A tap's two weights: whole numbers, or fractions for floats. */
struct weights {
    vi32 first, second;
};

INLINE struct weights weights_of(bool floats, const struct resize_axis *axis, struct tap tap)
{
    float fraction = (float)tap.weight / (float)axis->unit;
    if (floats)
        return (struct weights){(vi32)splat_f32(1 - fraction), (vi32)splat_f32(fraction)};
    return (struct weights){splat(axis->unit - tap.weight), splat(tap.weight)};
}

INLINE vi32 blend(bool floats, vi32 a, vi32 b, struct weights by)
{
    if (floats)
        return (vi32)multiply_add((vf32)a, (vf32)by.first, (vf32)b * (vf32)by.second);
    return add(multiply(a, by.first), multiply(b, by.second));
}

/* Interpolates along an input row. Each pixel's last vector spills into the next pixel. */
INLINE void widen_row(const struct resizing *r, tosa_dtype dtype, const char *from, const char *end,
                      int32_t *to)
{
    size_t size = element_size(dtype), channels = r->channels;
    for (size_t x = 0; x < r->x.results; x++, to += channels) {
        struct tap tap = r->x.taps[x];
        struct weights by = weights_of(is_float_type(dtype), &r->x, tap);
        const char *left = from + tap.first * channels * size,
                   *right = from + tap.second * channels * size;
        for (size_t i = 0; i < channels; i += LANES)
            store(to + i,
                  blend(is_float_type(dtype), load_lanes_within(dtype, left + i * size, end),
                        load_lanes_within(dtype, right + i * size, end), by));
    }
}

INLINE vi32 finish(const struct resizing *r, bool floats, vi32 sum)
{
    if (floats || !r->rescales)
        return sum;
    return (r->shift ? add(sum, splat(1 << (r->shift - 1))) >> r->shift : scale(sum, r->scaling)) +
           r->zero_point;
}

INLINE void blend_rows(const struct resizing *params, bool floats, tosa_dtype dtype,
                       int32_t *const rows[2], struct weights by, char *to)
{
    const struct resizing r = *params;
    const int32_t *top = rows[0], *bottom = rows[1];
    size_t count = r.x.results * r.channels, size = element_size(dtype), i = 0;
    for (; i + 4 * LANES <= count; i += 4 * LANES) {
        vi32 v[4];
        unrolled_for (size_t k = 0; k < 4; k++)
            v[k] =
                finish(&r, floats,
                       blend(floats, load(top + i + k * LANES), load(bottom + i + k * LANES), by));
        store_four(dtype, to + i * size, v);
    }
    for (; i < count; i += LANES)
        store_lanes(dtype, to + i * size,
                    finish(&r, floats, blend(floats, load(top + i), load(bottom + i), by)),
                    min_int(LANES, count - i));
}

static void blend_wide_rows(int32_t *const rows[2], struct weights by, int64_t *to, size_t count)
{
    typedef int32_t half __attribute__((vector_size(VECTOR_BYTES / 2)));
    for (size_t i = 0; i < count; i += LANES / 2) {
        half top, bottom;
        memcpy(&top, rows[0] + i, sizeof top);
        memcpy(&bottom, rows[1] + i, sizeof bottom);
        vi64 sums = __builtin_convertvector(top, vi64) * by.first[0] +
                    __builtin_convertvector(bottom, vi64) * by.second[0];
        store_part(to + i, (vi32)sums, min_int(LANES / 2, count - i) * sizeof *to);
    }
}

/* The two widened rows serve as many rows of the result as they can. */
INLINE bool bilinear_as(const struct resizing *r, const struct work *work, tosa_dtype from,
                        tosa_dtype to)
{
    size_t count = r->x.results * r->channels;
    int32_t *rows[] = {work->scratch, (int32_t *)work->scratch + round_up(count + LANES, LANES)};
    const char *held[2] = {0}, *end = input_row(r, work, r->batch * r->y.results, 0);
    for (size_t row = work->begin; row < work->end; row++) {
        struct tap tap = r->y.taps[row % r->y.results];
        const char *wanted[] = {input_row(r, work, row, tap.first),
                                input_row(r, work, row, tap.second)};
        if (held[0] != wanted[0] && held[1] == wanted[0]) {
            int32_t *spare = rows[0];
            rows[0] = rows[1], rows[1] = spare;
            held[0] = held[1], held[1] = NULL;
        }
        for (int i = 0; i < 2; i++)
            if (held[i] != wanted[i])
                widen_row(r, from, held[i] = wanted[i], end, rows[i]);
        struct weights by = weights_of(is_float_type(from), &r->y, tap);
        void *result = (char *)work->out[0] + row * count * element_size(to);
        if (r->wide)
            blend_wide_rows(rows, by, result, count);
        else
            blend_rows(r, is_float_type(from), to, rows, by, result);
    }
    return true;
}

static bool bilinear(const void *params, const struct work *work)
{
    const struct resizing *r = params;
    if (r->from == TOSA_INT8 && r->to == TOSA_INT8)
        return bilinear_as(r, work, TOSA_INT8, TOSA_INT8);
    if (r->from == TOSA_INT16 && r->to == TOSA_INT16)
        return bilinear_as(r, work, TOSA_INT16, TOSA_INT16);
    if (r->from == TOSA_FP32)
        return bilinear_as(r, work, TOSA_FP32, TOSA_FP32);
    return bilinear_as(r, work, r->from, r->to);
}

/*
 * With ARGMAX, lanes are columns of the result that lie between the same four pixels. In such a
 * cell, each channel is a line in the row's weight. A key is the rescaled value above the channel's
 * complement, so the greatest key names the first of the greatest channels.
 */
struct line {
    vi32 base, slope, tag;
};

/* How many taps from `first` on have the same neighbours. */
INLINE size_t count_alike(const struct tap *first, size_t most)
{
    size_t count = 1;
    while (count < most && first[count].first == first->first &&
           first[count].second == first->second)
        count++;
    return count;
}

/* The channel whose corners have the greatest sum. */
INLINE size_t find_favourite(const int8_t *const corners[4], size_t channels)
{
    int32_t best = INT32_MIN;
    for (size_t i = 0; i < channels; i++)
        best = (int32_t)max_int(
            best, (corners[0][i] + corners[1][i] + corners[2][i] + corners[3][i]) * 256 + 255 -
                      (int32_t)i);
    return ~best & 255;
}

/* A later channel must exceed the favourite at some corner to win anywhere in the cell. An earlier
 * one wins ties, so it has only to come within `margin`. */
INLINE bool may_win(const int8_t *const corners[4], size_t channel, size_t favourite,
                    int32_t margin)
{
    int32_t lead = INT32_MIN;
    unrolled_for (int k = 0; k < 4; k++)
        lead = (int32_t)max_int(lead, corners[k][channel] - corners[k][favourite]);
    return lead > (channel <= favourite ? -margin : 0);
}

/* Returns how many lines there are. Where the RESCALE is a shift, they have the rounding in them.
 */
INLINE size_t draw_lines(const struct resizing *r, bool shifts, const int8_t *const rows[2],
                         size_t x, size_t width, struct line lines[])
{
    const struct tap *taps = r->x.taps + x;
    size_t left = taps->first * r->channels, right = taps->second * r->channels, count = 0;
    const int8_t *corners[] = {rows[0] + left, rows[0] + right, rows[1] + left, rows[1] + right};
    size_t favourite = find_favourite(corners, r->channels);
    /* Within a cell, weights rise evenly. */
    vi32 second = taps->weight + lane_numbers() * (taps[width > 1].weight - taps->weight);
    struct weights by = {(r->x.unit - second) * (shifts ? 256 : 1), second * (shifts ? 256 : 1)};
    for (size_t i = 0; i < r->channels; i++) {
        if (!may_win(corners, i, favourite, r->margin))
            continue;
        vi32 top = blend(false, splat(corners[0][i]), splat(corners[1][i]), by);
        vi32 bottom = blend(false, splat(corners[2][i]), splat(corners[3][i]), by);
        vi32 tag = splat(255 - (int32_t)i), base = multiply(top, splat(r->y.unit));
        lines[count++] = (struct line){shifts ? add(base, tag + (128 << r->shift)) : base,
                                       subtract(bottom, top), tag};
    }
    return count;
}

INLINE vi32 best_channel(const struct resizing *r, bool shifts, const struct line lines[],
                         size_t count, int32_t weight)
{
    vi32 best = splat(INT32_MIN), mask = splat(~((256 << r->shift) - 256));
    int32_t high = r->rescaled == TOSA_INT8 ? INT8_MAX : INT16_MAX;
    for (size_t i = 0; i < count; i++) {
        vi32 sum = add(lines[i].base, multiply(lines[i].slope, splat(weight)));
        if (shifts)
            sum &= mask;
        else
            sum = clamp_i32(scale(sum, r->scaling) + r->zero_point, -high - 1, high) * 256 +
                  lines[i].tag;
        best = max_i32(best, sum);
    }
    return ~best & 255;
}

INLINE bool argmax_as(const struct resizing *r, const struct work *work, bool shifts)
{
    size_t size = element_size(r->to);
    for (size_t row = work->begin, height; row < work->end; row += height) {
        size_t y = row % r->y.results;
        const struct tap *taps = r->y.taps + y;
        const int8_t *rows[] = {(const int8_t *)input_row(r, work, row, taps->first),
                                (const int8_t *)input_row(r, work, row, taps->second)};
        height = count_alike(taps, min_int(work->end - row, r->y.results - y));
        for (size_t x = 0, width; x < r->x.results; x += width) {
            width = count_alike(r->x.taps + x, min_int(LANES, r->x.results - x));
            size_t count = draw_lines(r, shifts, rows, x, width, work->scratch);
            for (size_t i = 0; i < height; i++)
                store_lanes(r->to, (char *)work->out[0] + ((row + i) * r->x.results + x) * size,
                            best_channel(r, shifts, work->scratch, count, taps[i].weight),
                            x + LANES <= r->x.results ? LANES : width);
        }
    }
    return true;
}

static bool argmax(const void *params, const struct work *work)
{
    const struct resizing r = *(const struct resizing *)params;
    return r.shift ? argmax_as(&r, work, true) : argmax_as(&r, work, false);
}

const struct resize_kernels LEVELED(resize_kernels) = {nearest, bilinear, argmax};
