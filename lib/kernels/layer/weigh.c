/* The one pass over constant weights that finds their bounds. */
#include "base/arith.h"
#include "kernels/layer/methods.h"
#include "kernels/tensor/lanes.h"

struct long_totals {
    int64_t negative, positive;
};

static int64_t add_lanes(vi32 v)
{
    int64_t total = 0;
    for (int i = 0; i < LANES; i++)
        total += v[i];
    return total;
}

/* Of `count` weights from `first` on, `step` apart. */
static struct long_totals add_weights(const struct weight_layout *layout, const void *weights,
                                      size_t first, size_t step, size_t count)
{
    enum { STEP = 2 * LANES, SAFE_STEPS = 1 << 20 }; /* before a lane could overflow */
    const vi16 ones = (vi16){0} + 1;
    int64_t sum = 0, magnitude = 0;
    size_t i = 0;
    while (step == 1 && !layout->packed && count - i >= STEP) {
        vi32 sums = {0}, magnitudes = {0};
        for (size_t n = min_int((count - i) / STEP, SAFE_STEPS); n--; i += STEP) {
            vi16 w = load_widened((const int8_t *)weights + first + i) - (int16_t)layout->zero;
            sums = dot_i16(sums, w, ones);
            magnitudes = dot_i16(magnitudes, w, w >> 15 | ones);
        }
        sum += add_lanes(sums);
        magnitude += add_lanes(magnitudes);
    }
    for (; i < count; i++) {
        int weight = weight_at(layout, weights, first + i * step) - layout->zero;
        sum += weight;
        magnitude += max_int(weight, -weight);
    }
    return (struct long_totals){(sum - magnitude) / 2, (sum + magnitude) / 2};
}

static void accumulate_totals(struct totals *totals, struct long_totals more)
{
    totals->negative = (int32_t)max_int(totals->negative + more.negative, INT32_MIN);
    totals->positive = (int32_t)min_int(totals->positive + more.positive, INT32_MAX);
}

/* Weights with the channels innermost go in blocks of rows, which stay in the cache. */
static void weigh_integers(void *to, const void *weights, const void *params)
{
    const struct weight_layout *layout = params;
    struct weighing *weighing = to;
    bool across = layout->order != BY_CHANNEL;
    size_t channels = layout->channels, depth = layout->depth, block = across ? 64 : depth;
    for (size_t k = 0; k < depth; k += block)
        for (size_t i = 0; i < channels; i++)
            accumulate_totals(&weighing->channels[i],
                              add_weights(layout, weights, across ? k * channels + i : i * depth,
                                          across ? channels : 1, min_int(block, depth - k)));
    for (const struct totals *t = weighing->channels; t < weighing->channels + channels; t++)
        weighing->widest =
            (struct totals){(int32_t)min_int(weighing->widest.negative, t->negative),
                            (int32_t)max_int(weighing->widest.positive, t->positive)};
}

/* Without their signs, floats are in the order of their bits, and NaN is last. */
static void weigh_floats(void *to, const void *weights, const void *params)
{
    const struct weight_layout *layout = params;
    size_t size = layout->channels * layout->depth * element_size(layout->dtype);
    size_t step = LANES * element_size(layout->dtype);
    vi32 most = {0};
    for (const char *at = weights, *end = at + size; at < end; at += min_int(step, end - at))
        most = max_i32(most, load_lanes_within(layout->dtype, at, end) & INT32_MAX);
    most = min_i32(most, (vi32)splat_f32(INFINITY));
    struct weighing *weighing = to;
    for (int i = 0; i < LANES; i++)
        weighing->largest = fmaxf(weighing->largest, ((vf32)most)[i]);
}

/* Floats of a byte each. */
static void weigh_codes(void *to, const void *weights, const void *params)
{
    const struct weight_layout *layout = params;
    struct weighing *weighing = to;
    bool seen[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < layout->channels * layout->depth; i++)
        seen[((const uint8_t *)weights)[i]] = true;
    for (uint32_t code = 0; code <= UINT8_MAX; code++) {
        float magnitude = seen[code] ? fabsf(narrow_decode(layout->dtype, code)) : 0;
        weighing->largest = isnan(magnitude) ? INFINITY : fmaxf(weighing->largest, magnitude);
    }
}

const struct weighing *weigh(struct constant *weights, const struct weight_layout *layout)
{
    bool floats = dtype_is_float(layout->dtype);
    derive_fn *derive = !floats                           ? weigh_integers
                        : dtype_width(layout->dtype) == 8 ? weigh_codes
                                                          : weigh_floats;
    return constant_derive(weights, derive, layout, sizeof *layout,
                           sizeof(struct weighing) +
                               (floats ? 0 : layout->channels * sizeof(struct totals)));
}
