#include "kernels/tensor/pool.h"

#include "base/arith.h"
#include "kernels/tensor/lanes.h"

/* The part of a window that lies within the input. */
struct window {
    const char *first, *end; /* the second is the input's */
    size_t height, width, y_step, x_step;
    struct scaling average;
};

/* What a copy of the loops is specialised for. */
struct kind {
    tosa_dtype dtype;
    enum fold fold;
    bool searches, checks;
    bool bytes; /* lanes are bytes, which serves for the maximum of INT8 */
};

/* TOSA's reciprocal, for four times the sum, so that the shift is at least 32. */
static struct scaling averaging(int64_t count, int64_t zero_point)
{
    int bits = count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
    int64_t multiplier = (((INT64_C(1) << 30) + 1) << bits) / count;
    return (struct scaling){(INT64_C(1) << (31 + bits)) - 4 * count * zero_point * multiplier,
                            (int32_t)multiplier, bits};
}

INLINE vi32 average(struct kind kind, const struct window *window, vi32 sum)
{
    if (kind.fold == FOLD_FLOAT_SUM)
        return (vi32)((vf32)sum / (float)(window->height * window->width));
    return scale(sum * 4, window->average);
}

/* Integers whose maximum is what the fold would choose. */
INLINE vi32 search_key(enum fold fold, vi32 v)
{
    if (fold == FOLD_MAX || fold == FOLD_MIN)
        return fold == FOLD_MAX ? v : ~v;
    vf32 x = fold == FOLD_FLOAT_MAX || fold == FOLD_NUMBER_MAX ? (vf32)v : -(vf32)v;
    return order_floats(x, splat(fold >= FOLD_NUMBER_MAX ? INT32_MIN : INT32_MAX));
}

/* One vector of results under way. */
struct tally {
    vi32 value, index, overflow;
};

INLINE void take(struct tally *t, struct kind kind, vi32 v, int32_t index)
{
    if (kind.searches) {
        v = search_key(kind.fold, v);
        t->index = choose(v > t->value, splat(index), t->index);
        t->value = max_i32(t->value, v);
    } else if (kind.bytes) {
        t->value = (vi32)max_i8((vi8)t->value, (vi8)v);
    } else {
        if (kind.checks)
            t->overflow |= (add(t->value, v) ^ v) & ~(t->value ^ v);
        t->value = combine(kind.fold, t->value, v);
    }
}

/* Vectors that are done together: how many, how many channels each has, and how many bytes apart.
 */
struct group {
    size_t vectors, count, from_step, to_step;
};

/* Returns false on an overflow. */
INLINE bool fold_window(const struct pooling *p, struct kind kind, const struct window *window,
                        size_t channel, char *to, struct group group)
{
    size_t vectors = group.vectors, count = group.count;
    size_t size = element_size(kind.dtype), lanes = kind.bytes ? VECTOR_BYTES : LANES;
    tosa_dtype loaded = kind.bytes ? TOSA_INT32 : kind.dtype;
    struct tally tallies[4];
    unrolled_for (size_t k = 0; k < vectors; k++)
        tallies[k] =
            (struct tally){.value = kind.bytes ? (vi32)(INT8_MIN - (vi8){0})
                                               : identity(kind.searches ? FOLD_MAX : kind.fold)};
    for (size_t x = 0; x < window->width; x++) {
        for (size_t y = 0; y < window->height; y++) {
            const char *from =
                window->first + y * window->y_step + x * window->x_step + channel * size;
            unrolled_for (size_t k = 0; k < vectors; k++)
                take(&tallies[k], kind,
                     load_lanes_within(loaded, from + k * group.from_step, window->end),
                     (int32_t)y);
        }
    }
    bool fits = true;
    unrolled_for (size_t k = 0; k < vectors; k++) {
        vi32 v = kind.searches ? tallies[k].index : tallies[k].value;
        tosa_dtype stored = kind.searches || kind.fold == FOLD_SUM ? p->to : kind.dtype;
        v = p->averages ? average(kind, window, v) : v;
        v = kind.fold == FOLD_SUM ? add(v, splat(p->output_zp)) : v;
        char *at = to + channel * element_size(stored) + k * group.to_step;
        if (kind.bytes && count == lanes)
            store(at, v);
        else if (kind.bytes)
            store_part(at, v, count);
        else
            store_lanes(stored, at, v, count);
        fits &= !kind.checks || !any_negative(tallies[k].overflow & (lane_numbers() < (int)count));
    }
    return fits;
}

/* Four vectors share the loops over a window: of four `pixels` if there are, or else of one. */
INLINE bool fold_channels(const struct pooling *p, struct kind kind, const struct window *window,
                          size_t channel, size_t end, char *to, int64_t pixels)
{
    size_t lanes = kind.bytes ? VECTOR_BYTES : LANES, span = pixels > 1 ? lanes : 4 * lanes;
    struct group four = {4, lanes, lanes * element_size(kind.dtype), lanes * element_size(p->to)};
    if (pixels > 1)
        four = (struct group){4, lanes, p->x.stride * window->x_step,
                              p->channels * element_size(p->to)};
    bool fits = true;
    for (; pixels > 1 ? channel < end : channel + span <= end; channel += span) {
        four.count = min_int(lanes, end - channel);
        fits &= fold_window(p, kind, window, channel, to, four);
    }
    for (; channel < end; channel += lanes)
        fits &= fold_window(p, kind, window, channel, to,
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

INLINE bool pool_as(const struct pooling *p, const struct work *work, struct kind kind)
{
    size_t parts = divide_up(p->channels, POOL_CHANNELS), averaged = 0;
    struct window window = {.x_step = p->channels * element_size(kind.dtype)};
    window.y_step = window.x_step * p->x.size;
    window.end = (const char *)work->in[0] + p->batch * p->y.size * window.y_step;
    bool fits = true;
    for (size_t unit = work->begin; unit < work->end; unit++) {
        size_t row = unit / parts, channel = unit % parts * POOL_CHANNELS;
        size_t y = row / p->y.results * p->y.size + clip(&p->y, row % p->y.results, &window.height);
        for (int64_t x = 0, pixels; x < p->x.results; x += pixels) {
            int64_t start = x * p->x.stride - p->x.pad;
            pixels = x + 4 <= p->x.results && start >= 0 &&
                             start + 3 * p->x.stride + p->x.kernel <= p->x.size
                         ? 4
                         : 1;
            window.first = (const char *)work->in[0] + y * window.y_step +
                           clip(&p->x, x, &window.width) * window.x_step;
            if (kind.fold == FOLD_SUM && p->averages && averaged != window.height * window.width)
                window.average = averaging(averaged = window.height * window.width, p->input_zp);
            char *to =
                (char *)work->out[0] + (row * p->x.results + x) * p->channels * element_size(p->to);
            fits &= fold_channels(p, kind, &window, channel,
                                  min_int(channel + POOL_CHANNELS, p->channels), to, pixels);
        }
    }
    return fits;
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
    POOL_IF(TOSA_INT8, FOLD_MAX, .bytes = true);
    POOL_IF(TOSA_INT8, FOLD_MAX, .searches = true);
    POOL_IF(TOSA_INT8, .fold = FOLD_SUM);
    POOL_IF(TOSA_INT16, .fold = FOLD_MAX);
    POOL_IF(TOSA_INT16, .fold = FOLD_SUM);
    POOL_IF(TOSA_INT32, .fold = FOLD_SUM);
    POOL_IF(TOSA_FP32, .fold = FOLD_FLOAT_MAX);
    POOL_IF(TOSA_FP32, .fold = FOLD_FLOAT_SUM);
    return pool_as(p, work, (struct kind){p->from, p->fold, p->searches, p->checks, false});
}

const struct pool_kernels LEVELED(pool_kernels) = {pool};
