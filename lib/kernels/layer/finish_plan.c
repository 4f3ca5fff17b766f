/* Lays out in vectors what an epilogue has for each channel. */
#include "base/arith.h"
#include "base/element.h"
#include "kernels/cpu.h"
#include "kernels/layer/finish.h"

struct table_key {
    struct lane_map map;
    const void *entries;
    size_t period;
    int16_t zero_point, low, high; /* the bounds of bytes */
    uint16_t hides_negatives;
};

struct scale_table {
    bool elaborate, away;
    struct scale_vector vectors[];
};

/* Where the clamp hides every negative result, the way that they round does not matter. */
static struct channel_scale scale_of(const struct table_key *key, size_t channel)
{
    assert(key->period);
    struct channel_scale s = ((const struct channel_scale *)key->entries)[channel % key->period];
    if (s.away && key->hides_negatives) {
        s.away = s.left = 0;
        s.right--;
    }
    return s;
}

static void derive_scales(void *to, const void *unused, const void *params)
{
    enum { MAX_RIGHT = 22 }; /* that leaves the zero point room in the addend */
    (void)unused;
    const struct table_key *key = params;
    struct scale_table *table = to;
    table->elaborate = key->low > INT8_MIN || key->high < INT8_MAX;
    for (size_t i = 0; i < key->period; i++) {
        struct channel_scale s = scale_of(key, i);
        table->away |= s.away;
        table->elaborate |= s.left || s.away || s.right > MAX_RIGHT;
    }
    for (size_t i = 0; i < key->map.count; i++) {
        struct channel_scale s = scale_of(key, channel_in(&key->map, i));
        struct scale_vector *vector = &table->vectors[i / LANES];
        int lane = (int)(i % LANES);
        int64_t offset = table->elaborate ? 0 : key->zero_point * (INT64_C(1) << (32 + s.right));
        int64_t addend =
            s.is_fixed ? s.multiplier * (INT64_C(1) << 32)
                       : (INT64_C(1) << (31 + s.right)) + s.nudge * (INT64_C(1) << (30 + s.left));
        factor_set(&vector->factor, lane, s.is_fixed ? 0 : s.multiplier, addend + offset);
        vector->right[lane] = s.right;
        vector->left[lane] = s.left;
        vector->away[lane] = -s.away;
    }
}

/* The vectors, and then their runs. */
static void derive_float_scales(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct table_key *key = params;
    size_t count = divide_up(key->map.count, LANES);
    struct float_scale_vector *vectors = to;
    uint8_t *runs = (uint8_t *)(vectors + count);
    struct float_scale found = {0};
    bool exists = false;
    memset(runs, 4, count);
    for (size_t i = 0; i < key->map.count; i++) {
        if (!i || key->period > 1)
            exists = find_float_scale(scale_of(key, channel_in(&key->map, i)), key->zero_point,
                                      key->low, key->high, &found);
        struct float_scale_vector *vector = &vectors[i / LANES];
        vector->start[i % LANES] = (int32_t)found.positive.start;
        vector->gain[i % LANES] = found.gain;
        vector->offset[i % LANES] = found.positive.offset;
        vector->negative_lead[i % LANES] = (int32_t)(found.negative.start - found.positive.start);
        vector->negative_offset[i % LANES] = found.negative.offset;
        runs[i / LANES] = exists ? runs[i / LANES] : 0;
    }
    for (size_t v = count - 1; v--;)
        runs[v] = min_int(runs[v], runs[v + 1] + 1);
}

/* The search takes half a microsecond for each lane, and cannot be cancelled. It pays where
 * the epilogue is a good part of the work. */
static bool suits_floats(const struct layer_spec *spec, struct lane_map map)
{
    enum { MOST_DEPTH = 400, LEAST_PIXELS = 8, MOST_LANES = 8192 };
    return FUSES_MULTIPLY_ADD && spec->epilogue.dtype == TOSA_INT8 && map.count <= MOST_LANES &&
           spec->layout.depth <= MOST_DEPTH && window_pixels(&spec->window) >= LEAST_PIXELS;
}

static bool plan_float_scales(struct finish *finish, const struct layer_spec *spec,
                              const struct table_key *key)
{
    size_t vectors = divide_up(key->map.count, LANES);
    finish->float_scales = cache_derive(spec->cache, derive_float_scales, key, sizeof *key,
                                        size_aligned(vectors * (sizeof *finish->float_scales + 1)));
    finish->float_runs =
        finish->float_scales ? (const uint8_t *)(finish->float_scales + vectors) : NULL;
    return finish->float_scales;
}

static void derive_long_scales(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct table_key *key = params;
    const struct long_scale *entries = key->entries;
    struct long_scale_vector *vector = to;
    for (size_t first = 0; first < key->map.count; first += LANES, vector++) {
        vi32 multiplier = {0}, shift = {0};
        for (int i = 0; i < LANES; i++) {
            struct long_scale s = entries[channel_in(&key->map, first + i) % key->period];
            multiplier[i] = s.multiplier;
            shift[i] = s.shift;
        }
        *vector = (struct long_scale_vector){to_wide(multiplier), .shift = to_wide(shift)};
        for (int i = 0; i < 2; i++)
            vector->addend.half[i] = (1 - (vu64){0}) << (vector->shift.half[i] - 1);
    }
}

static void derive_affines(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct table_key *key = params;
    const struct channel_affine *entries = key->entries;
    struct affine_vector *vectors = to;
    for (size_t i = 0; i < key->map.count; i++) {
        struct channel_affine affine = entries[channel_in(&key->map, i) % key->period];
        vectors[i / LANES].gain[i % LANES] = affine.gain;
        vectors[i / LANES].offset[i % LANES] = affine.offset;
    }
}

static vi32 splat_bound(tosa_dtype dtype, int32_t bound, float float_bound)
{
    if (dtype_is_float(dtype))
        return (vi32)splat_f32(float_bound);
    return dtype == TOSA_INT8 ? (vi32)((vi8){0} + (int8_t)bound)
                              : (vi32)((vi16){0} + (int16_t)bound);
}

bool plan_finish(struct finish *finish, const struct layer_spec *spec, struct lane_map map)
{
    const struct epilogue *e = &spec->epilogue;
    *finish = (struct finish){
        .zero_point = splat_bound(TOSA_INT16, e->zero_point, 0),
        .low = splat_bound(e->dtype, e->low, e->float_low),
        .high = splat_bound(e->dtype, e->high, e->float_high),
        .flip = splat_bound(TOSA_INT8, e->flips ? INT8_MIN : 0, 0),
        .epilogue = *e,
        .step = e->period > 1,
        .size = tosa_dtype_size(e->dtype),
        .residual_size = e->adds_residual ? tosa_dtype_size(e->residual_dtype) : e->sum != NULL,
        .floats = dtype_is_float(e->dtype),
    };
    finish->store = e->dtype == TOSA_BF16 && !(cpu_features() & CPU_AVX512_BF16)
                        ? TO_BF16
                        : quickest_store(e->dtype);
    struct table_key key = {finish->step ? map : (struct lane_map){4 * LANES, 1}, e->affines,
                            e->period};
    size_t vectors = divide_up(key.map.count, LANES);
    if (e->affines) {
        finish->affines = cache_derive(spec->cache, derive_affines, &key, sizeof key,
                                       vectors * sizeof *finish->affines);
        return finish->affines;
    }
    if (e->long_scales) {
        key.entries = e->long_scales;
        finish->long_scales = cache_derive(spec->cache, derive_long_scales, &key, sizeof key,
                                           vectors * sizeof *finish->long_scales);
        return finish->long_scales;
    }
    if (!e->scales)
        return true;
    key.entries = e->scales;
    key.zero_point = (int16_t)e->zero_point;
    key.low = (int16_t)(e->dtype == TOSA_INT8 ? e->low : INT8_MIN);
    key.high = (int16_t)(e->dtype == TOSA_INT8 ? e->high : INT8_MAX);
    key.hides_negatives = e->low >= e->zero_point;
    const struct scale_table *table =
        cache_derive(spec->cache, derive_scales, &key, sizeof key,
                     sizeof *table + vectors * sizeof *table->vectors);
    if (!table)
        return false;
    finish->scales = table->vectors;
    finish->form = table->elaborate ? ELABORATE : SIMPLE;
    finish->float_form = table->away ? AWAY_IN_FLOATS : IN_FLOATS;
    return !suits_floats(spec, key.map) || plan_float_scales(finish, spec, &key);
}

struct bias_key {
    struct lane_map map;
    struct series bias;
    const struct weighing *weighing; /* NULL if `zero` is 0 */
    int64_t zero;
    size_t channels; /* the map may have more */
};

static void derive_bias(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct bias_key *key = params;
    const struct series *bias = &key->bias;
    for (size_t i = 0; i < key->map.count; i++) {
        size_t channel = min_int(channel_in(&key->map, i), key->channels - 1);
        if (bias->count && dtype_is_float(bias->dtype)) {
            ((float *)to)[i] = load_float(bias->dtype, bias->data, channel % bias->count);
            continue;
        }
        int64_t sum = bias->count ? load_int(bias->dtype, bias->data, channel % bias->count) : 0;
        if (key->zero) {
            struct totals totals = key->weighing->channels[channel];
            sum -= key->zero * (totals.negative + totals.positive);
        }
        ((uint32_t *)to)[i] = (uint32_t)sum;
    }
}

static void derive_long_bias(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct bias_key *key = params;
    for (size_t first = 0; first < key->map.count; first += LANES) {
        vi32 high = {0}, low = {0};
        for (int i = 0; i < LANES; i++) {
            size_t channel = channel_in(&key->map, first + i) % key->bias.count;
            int64_t bias = load_int(key->bias.dtype, key->bias.data, channel);
            high[i] = (int32_t)(bias >> 16);
            low[i] = (int32_t)(bias & 0xffff);
        }
        ((struct wide *)to)[first / LANES] =
            add_wide(multiply_wide(high, splat(1 << 16)), to_wide(low));
    }
}

const void *plan_bias(const struct layer_spec *spec, struct lane_map map, int32_t zero)
{
    zero = spec->weights ? zero : 0;
    struct bias_key key = {map, spec->bias, zero ? spec->weighing : NULL, zero,
                           spec->layout.channels};
    size_t size = spec->long_sums ? sizeof(struct wide) : VECTOR_BYTES;
    return cache_derive(spec->cache, spec->long_sums ? derive_long_bias : derive_bias, &key,
                        sizeof key, divide_up(map.count, LANES) * size);
}
