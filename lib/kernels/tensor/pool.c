#include "kernels/tensor/pool.h"

#include "base/arith.h"
#include "kernels/tensor/lanes.h"

enum {
    SUM_BLOCK = 64,       /* taps that are summed in FP32, before they join a total in FP64 */
    POLL_BLOCK = 1 << 16, /* taps between polls */
};

/* The part of a window that lies within the input. */
struct window {
    const char *first, *end; /* the second is the input's */
    size_t height, width, y_step, x_step;
    struct scaling average;
    int headroom; /* by which a sum is shifted left for `average` */
    const struct work *work;
};

/* What a copy of the loops is specialised for. */
struct kind {
    tosa_dtype dtype;
    enum fold fold;
    bool searches, checks;
    bool narrow; /* lanes are as wide as the elements, which serves for a maximum */
    bool rare;   /* the fields above are not constants, so the loops take one vector at a time */
};

/* TOSA's reciprocal. Its shift is 30 + bits, so the sum makes up for what that lacks of 32. */
static void set_average(struct window *window, int64_t count, int64_t zero_point)
{
    int bits = count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
    int left = window->headroom = (int)max_int(2 - bits, 0);
    int64_t multiplier = (((INT64_C(1) << 30) + 1) << bits) / count;
    int64_t addend = (INT64_C(1) << (29 + bits)) - count * zero_point * multiplier;
    window->average = (struct scaling){addend * (1 << left), (int32_t)multiplier, bits + left - 2};
}

/* Integers whose maximum is what the fold would choose. */
INLINE vi32 search_key(enum fold fold, vi32 v)
{
    if (fold == FOLD_MAX || fold == FOLD_MIN)
        return fold == FOLD_MAX ? v : ~v;
    vf32 x = fold == FOLD_FLOAT_MAX || fold == FOLD_NUMBER_MAX ? (vf32)v : -(vf32)v;
    bool skips_nan = fold == FOLD_NUMBER_MAX || fold == FOLD_NUMBER_MIN;
    return order_floats(x, splat(skips_nan ? INT32_MIN : INT32_MAX));
}

/* One vector of results under way. */
struct tally {
    vi32 value, index, overflow;
    vi16 least,
        most_unsigned; /* of the bits of 16-bit floats, the second with its top bit flipped */
};

INLINE struct tally empty_tally(struct kind kind)
{
    vi16 low = INT16_MIN - (vi16){0};
    if (kind.narrow && kind.dtype == TOSA_INT8)
        return (struct tally){.value = (vi32)(INT8_MIN - (vi8){0})};
    if (kind.narrow)
        return (struct tally){(vi32)low, .least = ~low, .most_unsigned = low};
    return (struct tally){.value = identity(kind.searches ? FOLD_MAX : kind.fold)};
}

INLINE void take(struct tally *t, struct kind kind, vi32 v, int32_t index)
{
    if (kind.searches) {
        v = search_key(kind.fold, v);
        t->index = choose(v > t->value, splat(index), t->index);
        t->value = max_i32(t->value, v);
    } else if (kind.narrow && kind.dtype == TOSA_INT8) {
        t->value = (vi32)max_i8((vi8)t->value, (vi8)v);
    } else if (kind.narrow) {
        t->value = (vi32)max_i16((vi16)t->value, (vi16)v);
        t->least = min_i16(t->least, (vi16)v);
        t->most_unsigned = max_i16(t->most_unsigned, (vi16)v ^ INT16_MIN);
    } else {
        if (kind.checks)
            t->overflow |= (add(t->value, v) ^ v) & ~(t->value ^ v);
        t->value = combine(kind.fold, t->value, v);
    }
}

/* As integers, floats of a positive sign are in order, with NaN above them, and those of a negative
 * sign in reverse. As unsigned integers, a negative NaN is above all. */
INLINE vi32 narrow_maximum(struct kind kind, const struct tally *t)
{
    if (kind.fold == FOLD_MAX)
        return t->value;
    int16_t infinity = kind.dtype == TOSA_FP16 ? 0x7c00 : 0x7f80;
    return choose((vi32)((vi16)t->value < 0), (vi32)t->least, t->value) |
           (vi32)(t->most_unsigned > infinity);
}

/* What is rare, or varies with the type, is kept out of the many copies of the loops. */
#define SHARED static __attribute__((noinline))

/* A sum or a product in FP64, for each lane. */
struct total {
    double lanes[LANES];
};

SHARED void start_total(struct total *total, enum fold fold)
{
    for (int i = 0; i < LANES; i++)
        total->lanes[i] = ((vf32)identity(fold))[0];
}

SHARED void add_to_total(struct total *total, vf32 v)
{
    for (int i = 0; i < LANES; i++)
        total->lanes[i] += v[i];
}

SHARED vf32 divide_total(const struct total *total, double divisor)
{
    vf32 v = {0};
    for (int i = 0; i < LANES; i++)
        v[i] = (float)(total->lanes[i] / divisor);
    return v;
}

SHARED void store_any(tosa_dtype dtype, void *to, vi32 v, size_t count)
{
    store_lanes(dtype, to, v, count);
}

/* Vectors that are done together: how many, how many channels each has, and how many bytes apart.
 */
struct group {
    size_t vectors, count, from_step, to_step;
};

/* Where FP32 has overflowed on the way, FP64 may not. */
SHARED vi32 fold_in_doubles(const struct pooling *p, const struct window *window, size_t offset,
                            vi32 rough)
{
    struct total total;
    start_total(&total, p->fold);
    for (size_t y = 0, taps = 0; y < window->height; y++)
        for (size_t x = 0; x < window->width; x++) {
            if (++taps % POLL_BLOCK == 0 && work_cancelled(window->work))
                return rough;
            const char *from = window->first + y * window->y_step + x * window->x_step + offset;
            vf32 v = (vf32)load_lanes_within(p->from, from, window->end);
            for (int i = 0; i < LANES; i++)
                total.lanes[i] =
                    p->fold == FOLD_FLOAT_SUM ? total.lanes[i] + v[i] : total.lanes[i] * v[i];
        }
    double divisor = p->averages ? (double)(window->height * window->width) : 1;
    return choose(is_not_finite((vf32)rough), (vi32)divide_total(&total, divisor), rough);
}

INLINE void take_taps(struct kind kind, const struct window *window, const char *from, size_t x,
                      size_t end, struct group group, struct tally tallies[])
{
    tosa_dtype loaded = kind.narrow ? TOSA_INT32 : kind.dtype;
    for (from += x * window->x_step; x < end; x++, from += window->x_step)
        unrolled_for (size_t k = 0; k < group.vectors; k++)
            take(&tallies[k], kind,
                 load_lanes_within(loaded, from + k * group.from_step, window->end), (int32_t)x);
}

/* A block of taps at a time. Returns false if it was cancelled. */
INLINE bool take_blocks(struct kind kind, const struct window *window, const char *from,
                        struct group group, struct tally tallies[])
{
    bool sums = kind.fold == FOLD_FLOAT_SUM;
    size_t block = sums ? SUM_BLOCK : POLL_BLOCK, taps = 0;
    struct total totals[4];
    for (size_t k = 0; sums && k < group.vectors; k++)
        start_total(&totals[k], FOLD_FLOAT_SUM);
    for (size_t y = 0; y < window->height; y++)
        for (size_t x = 0, end; x < window->width; x = end) {
            end = min_int(window->width, x + block - (taps & (block - 1)));
            take_taps(kind, window, from + y * window->y_step, x, end, group, tallies);
            taps += end - x;
            if (taps % POLL_BLOCK == 0 && work_cancelled(window->work))
                return false;
            unrolled_for (size_t k = 0; k < group.vectors; k++)
                if (sums && taps % SUM_BLOCK == 0) {
                    add_to_total(&totals[k], (vf32)tallies[k].value);
                    tallies[k] = empty_tally(kind);
                }
        }
    unrolled_for (size_t k = 0; k < group.vectors; k++)
        if (sums)
            tallies[k].value = (vi32)(divide_total(&totals[k], 1) + (vf32)tallies[k].value);
    return true;
}

/* `offset` is that of the vector's first channel, in bytes. */
INLINE vi32 result_of(const struct pooling *p, struct kind kind, const struct window *window,
                      const struct tally *t, size_t offset)
{
    vi32 v = t->value;
    if (kind.searches || kind.narrow)
        return kind.searches ? t->index : narrow_maximum(kind, t);
    if (kind.fold == FOLD_SUM)
        return add(p->averages ? scale((vi32)((vu32)v << window->headroom), window->average) : v,
                   splat(p->output_zp));
    if (!fold_rounds(kind.fold))
        return v;
    if (p->averages)
        v = (vi32)((vf32)v / (float)(window->height * window->width));
    return any_negative(is_not_finite((vf32)v)) ? fold_in_doubles(p, window, offset, v) : v;
}

/* Returns false on an overflow, or if it was cancelled. */
INLINE bool fold_window(const struct pooling *p, struct kind kind, const struct window *window,
                        size_t channel, char *to, struct group group)
{
    size_t size = element_size(kind.dtype), count = group.count;
    const char *from = window->first + channel * size;
    struct tally tallies[4];
    unrolled_for (size_t k = 0; k < group.vectors; k++)
        tallies[k] = empty_tally(kind);
    if (!kind.rare && window->height * window->width <= SUM_BLOCK)
        for (size_t y = 0; y < window->height; y++)
            take_taps(kind, window, from + y * window->y_step, 0, window->width, group, tallies);
    else if (!take_blocks(kind, window, from, group, tallies))
        return false;
    bool fits = true;
    unrolled_for (size_t k = 0; k < group.vectors; k++) {
        vi32 v = result_of(p, kind, window, &tallies[k], channel * size + k * group.from_step);
        tosa_dtype stored = kind.searches || kind.fold == FOLD_SUM ? p->to : kind.dtype;
        char *at = to + channel * element_size(stored) + k * group.to_step;
        if (kind.narrow && count * size == VECTOR_BYTES)
            store(at, v);
        else if (kind.narrow)
            store_part(at, v, count * size);
        else if (!kind.rare && stored == kind.dtype && element_size(kind.dtype) != 2)
            store_lanes(kind.dtype, at, v, count);
        else
            store_any(stored, at, v, count);
        fits &= !kind.checks || !any_negative(tallies[k].overflow & (lane_numbers() < (int)count));
    }
    return fits;
}

/* Four vectors share the loops over a window: of `four_pixels`, or else of one. */
INLINE bool fold_channels(const struct pooling *p, struct kind kind, const struct window *window,
                          size_t channel, size_t end, char *to, bool four_pixels)
{
    size_t lanes = kind.narrow ? VECTOR_BYTES / element_size(kind.dtype) : LANES;
    size_t span = four_pixels ? lanes : 4 * lanes;
    struct group four = {4, lanes, lanes * element_size(kind.dtype), lanes * element_size(p->to)};
    if (four_pixels)
        four = (struct group){4, lanes, p->x.stride * window->x_step,
                              p->channels * element_size(p->to)};
    bool fits = true;
    for (; !kind.rare && fits && (four_pixels ? channel < end : channel + span <= end);
         channel += span) {
        four.count = min_int(lanes, end - channel);
        fits = fold_window(p, kind, window, channel, to, four);
    }
    for (; fits && channel < end; channel += lanes)
        fits = fold_window(p, kind, window, channel, to,
                           (struct group){1, .count = min_int(lanes, end - channel)});
    return fits;
}

/* Returns where a window starts within the input. */
INLINE size_t clip(const struct pool_axis *axis, int64_t position, size_t *length)
{
    int64_t start = position * axis->stride - axis->pad, first = max_int(start, 0);
    *length = (size_t)(min_int(start + axis->kernel, axis->size) - first);
    return (size_t)first;
}

/* How many windows from `x` on, up to `most`, are done together. They all lie within the input.
 * With a stride of 1 they read and write like one pixel of many channels. */
INLINE int64_t count_together(const struct pool_axis *axis, int64_t x, int64_t most)
{
    int64_t start = x * axis->stride - axis->pad, room = axis->size - axis->kernel - start;
    if (start < 0 || room < 0)
        return 1;
    if (axis->stride == 1)
        return min_int(room + 1, most);
    return most >= 4 && room >= 3 * axis->stride ? 4 : 1;
}

/* The channels from `channel` to `end` of some pixels of one row of the result. */
INLINE bool pool_row(const struct pooling *p, struct kind kind, struct window *window, size_t pixel,
                     int64_t n_pixels, size_t channel, size_t end)
{
    size_t row = pixel / p->x.results, pitch = p->channels * element_size(p->to), averaged = 0;
    size_t y = row / p->y.results * p->y.size + clip(&p->y, row % p->y.results, &window->height);
    const char *from = (const char *)window->work->in[0] + y * window->y_step;
    char *to = (char *)window->work->out[0] + pixel * pitch;
    for (int64_t x = pixel % p->x.results, count; n_pixels; x += count, n_pixels -= count) {
        count = kind.rare && p->x.stride > 1 ? 1 : count_together(&p->x, x, n_pixels);
        window->first = from + clip(&p->x, x, &window->width) * window->x_step;
        if (kind.fold == FOLD_SUM && p->averages && averaged != window->height * window->width)
            set_average(window, averaged = window->height * window->width, p->input_zp);
        bool flat = p->x.stride == 1;
        if (!fold_channels(p, kind, window, channel, end + flat * (count - 1) * p->channels, to,
                           !flat && count > 1))
            return false;
        to += count * pitch;
    }
    return true;
}

INLINE bool pool_as(const struct pooling *p, const struct work *work, struct kind kind)
{
    size_t parts = divide_up(p->channels, POOL_CHANNELS);
    struct window window = {.x_step = p->channels * element_size(kind.dtype), .work = work};
    window.y_step = window.x_step * p->x.size;
    window.end = (const char *)work->in[0] + p->batch * p->y.size * window.y_step;
    for (size_t unit = work->begin, units; unit < work->end; unit += units) {
        size_t pixel = unit / parts, part = unit % parts, left = work->end - unit;
        int64_t pixels = part ? 0 : min_int(left / parts, p->x.results - pixel % p->x.results);
        units = pixels ? pixels * parts : (size_t)min_int(parts - part, left);
        if (!pool_row(p, kind, &window, pixel, max_int(pixels, 1), part * POOL_CHANNELS,
                      min_int((part + units) * POOL_CHANNELS, p->channels)))
            return false;
    }
    return true;
}

/* The kinds that networks use have loops of their own. The others branch in theirs. */
#define POOL_IF(...)                                                                               \
    if (is_kind(p, (struct kind){__VA_ARGS__}))                                                    \
    return pool_as(p, work, (struct kind){__VA_ARGS__})

INLINE bool is_kind(const struct pooling *p, struct kind kind)
{
    return p->from == kind.dtype && p->fold == kind.fold && p->searches == kind.searches &&
           p->checks == kind.checks;
}

static bool pool(const void *params, const struct work *work)
{
    const struct pooling *p = params;
    POOL_IF(TOSA_INT8, FOLD_MAX, .narrow = true);
    POOL_IF(TOSA_INT16, FOLD_MAX, .narrow = true);
    POOL_IF(TOSA_FP16, FOLD_FLOAT_MAX, .narrow = true);
    POOL_IF(TOSA_BF16, FOLD_FLOAT_MAX, .narrow = true);
    POOL_IF(TOSA_FP32, .fold = FOLD_FLOAT_MAX);
    POOL_IF(TOSA_INT8, FOLD_MAX, .searches = true);
    POOL_IF(TOSA_INT8, .fold = FOLD_SUM);
    POOL_IF(TOSA_INT16, .fold = FOLD_SUM);
    POOL_IF(TOSA_INT32, .fold = FOLD_SUM);
    POOL_IF(TOSA_FP16, .fold = FOLD_FLOAT_SUM);
    POOL_IF(TOSA_BF16, .fold = FOLD_FLOAT_SUM);
    POOL_IF(TOSA_FP32, .fold = FOLD_FLOAT_SUM);
    return pool_as(p, work, (struct kind){p->from, p->fold, p->searches, p->checks, .rare = true});
}

const struct pool_kernels LEVELED(pool_kernels) = {pool};
