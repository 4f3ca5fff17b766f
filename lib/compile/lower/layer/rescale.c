/*
 * The exact form of a layer's RESCALE. For a sum s, TOSA asks for
 *
 *     (s * m + r) >> n, where r = 2^(n-1), and double rounding adds 2^30 to r if s >= 0, and else
 *     takes 2^30 from it.
 *
 * Vectors have the high half of a 64-bit product. For n >= 32, floor(x / 2^n) is
 * floor(floor(x / 2^32) / 2^(n-32)), so that half and a shift give the same bits. A smaller n grows
 * to 32 by doubling m and r while m has room, and then s and r: the quotient stays as it is.
 *
 * Where s may have either sign, double rounding gives a negative s a numerator that is 2^31 less.
 * With s and r doubled that is 2^32, which is exactly 1 less in the high half.
 */
#include "base/arith.h"
#include "compile/lower/layer/layer.h"

static bool fits_shifted(struct range range, int bits)
{
    return range.low >= -(INT64_C(1) << bits) && range.high < INT64_C(1) << bits;
}

static bool plan_scale(int64_t multiplier, int shift, bool twice, struct range sums,
                       struct channel_scale *scale)
{
    if (!fits_shifted(sums, 31))
        return false;
    int64_t addend = INT64_C(1) << (shift - 1);
    twice = twice && shift > 31;
    /* A channel that training left dead has a tiny scale. The result grows with s, so if it is the
     * same at both ends, it is the same for all. */
    int64_t slack = twice ? 1 << 30 : 0, least = (sums.low * multiplier + addend - slack) >> shift;
    if (least == (sums.high * multiplier + addend + slack) >> shift) {
        *scale = (struct channel_scale){(int32_t)clamp_int(least, -(1 << 30), 1 << 30),
                                        .is_fixed = true, (int32_t)sums.low, (int32_t)sums.high};
        return fits_shifted((struct range){least, least}, 30);
    }
    int8_t nudge = (int8_t)(!twice ? 0 : sums.high < 0 ? -1 : 1);
    bool away = twice && sums.low < 0 && sums.high >= 0;
    for (; shift < 32 && multiplier < 1 << 30; shift++)
        multiplier *= 2;
    int left = away ? 1 : max_int(32 - shift, 0);
    *scale = (struct channel_scale){
        (int32_t)multiplier, left, shift + left - 32, nudge, away, false, (int32_t)sums.low,
        (int32_t)sums.high};
    return fits_shifted(sums, 31 - left);
}

struct rescale_key {
    struct sum_terms terms;
    struct series multipliers, shifts;
    uint32_t twice, checks_range;
};

struct channel_scales {
    bool exact;
    struct channel_scale entries[];
};

/* Channels that share a multiplier share one form, which the kernels then keep only once. */
static void derive_scales(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct rescale_key *key = params;
    struct channel_scales *scales = to;
    size_t count = key->multipliers.count, period = key->terms.period;
    for (size_t i = 0; i < count; i++) {
        struct range sums = channel_sums(&key->terms, i % period);
        size_t step = period % count ? 1 : count;
        for (size_t k = i % step; period > 1 && k < period; k += step) {
            struct range more = channel_sums(&key->terms, k);
            sums = (struct range){min_int(sums.low, more.low), max_int(sums.high, more.high)};
        }
        int64_t multiplier = load_int(key->multipliers.dtype, key->multipliers.data, i);
        int shift = (int)load_int(key->shifts.dtype, key->shifts.data, i);
        if (multiplier < 0 || shift < 2 || shift > 62 ||
            (key->checks_range && !fits_shifted(sums, shift - 1)) ||
            !plan_scale(multiplier, shift, key->twice, sums, &scales->entries[i]))
            return;
    }
    scales->exact = true;
}

struct long_scales {
    bool exact;
    struct long_scale entries[];
};

/* A sum of 48 bits has a multiplier of 16, and one of 32 has at most 32: so 64 bits hold it all. */
static void derive_long_scales(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct rescale_key *key = params;
    struct long_scales *scales = to;
    for (size_t i = 0; i < key->multipliers.count; i++) {
        struct long_scale s = scales->entries[i] =
            (struct long_scale){(int32_t)load_int(key->multipliers.dtype, key->multipliers.data, i),
                                (int32_t)load_int(key->shifts.dtype, key->shifts.data, i)};
        if (s.multiplier < 0 || s.shift < 2 || s.shift > (key->twice ? 31 : 62))
            return;
    }
    scales->exact = true;
}

/* Sets the epilogue's `scales`, or failing that its `long_scales`, which check no REQUIRE. */
static bool find_scales(struct compiler *c, const struct layer_spec *spec,
                        const struct rescale_key *key, struct epilogue *e)
{
    if (!spec->long_sums) {
        const struct channel_scales *scales =
            checked(c, (void *)cache_derive(spec->cache, derive_scales, key, sizeof *key,
                                            sizeof *scales + e->period * sizeof *scales->entries));
        e->scales = scales && scales->exact ? scales->entries : NULL;
    }
    if (e->scales || c->options->strict || spec->layout.order == DEPTHWISE)
        return e->scales;
    const struct long_scales *scales =
        checked(c, (void *)cache_derive(spec->cache, derive_long_scales, key, sizeof *key,
                                        sizeof *scales + e->period * sizeof *scales->entries));
    e->long_scales = scales && scales->exact ? scales->entries : NULL;
    return e->long_scales;
}

bool absorb_rescale(struct compiler *c, struct layer *layer, const struct node *node)
{
    struct layer_spec *spec = &layer->spec;
    tosa_dtype dtype = node->out[0]->dtype;
    for (size_t i = 1; i < node->n_in; i++)
        if (!node->in[i]->data)
            return false;
    size_t period = value_count(node->in[1]);
    if (spec->epilogue.scales || spec->epilogue.long_scales || node->attr.input_unsigned ||
        node->attr.output_unsigned || constant_int(node->in[3], 0) != 0 ||
        spec->window.out_channels % period)
        return false;
    struct rescale_key key = {layer->terms, keep_series(c, layer, node->in[1]),
                              keep_series(c, layer, node->in[2]),
                              .twice = node->attr.rounding == DOUBLE_ROUND,
                              .checks_range = c->options->strict && node->attr.scale32};
    spec->epilogue = (struct epilogue){
        dtype, .period = period, .zero_point = (int32_t)constant_int(node->in[4], 0),
        .low = (int32_t)dtype_min(dtype), .high = (int32_t)dtype_max(dtype)};
    return !c->failed && find_scales(c, spec, &key, &spec->epilogue);
}
