/*
 * Convolutions whose product is folded. Siblings, which read the same windows of one input, become
 * one: the input is staged once, and each of them is a vector of the same product.
 */
#include "kernels/layer/conv.h"
#include "kernels/layer/methods.h"

/* One product, of one convolution or of several with a vector each. */
struct group {
    size_t count;
    const struct conv *convs[MAX_FOLDED_VECTORS];
    const char *weights;
    const vi32 *bias;
};

struct siblings {
    size_t n_groups;
    struct group groups[MAX_SIBLINGS / MAX_FOLDED_VECTORS];
};

/* Each `together` pixels become one row of whole vectors. */
static void close_gaps(const struct conv *conv, const vi32 *sums, size_t pixels, vi32 *rows)
{
    size_t channels = conv->matrix.columns, padded = folded_columns(&conv->folding);
    const int32_t *from = (const int32_t *)sums;
    for (size_t i = 0; i < pixels; i += conv->together, rows += 4)
        for (size_t k = 0; k < conv->together && i + k < pixels; k++, from += padded)
            for (size_t at = 0; at < channels; at += LANES)
                store((int32_t *)rows + k * channels + at, load(from + at));
}

static void finish_part(const struct conv *conv, const struct work *work, struct segment part,
                        const vi32 *sums)
{
    size_t channels = conv->matrix.columns, together = conv->together;
    size_t vectors = together * channels / LANES, rows = part.pixels / together;
    if (folded_columns(&conv->folding) > channels) {
        vi32 *closed = (vi32 *)((char *)work->scratch + conv->panel_offset);
        close_gaps(conv, sums, part.pixels, closed);
        sums = closed;
        vectors = 4;
    }
    struct patch patch =
        patch_at(&conv->finish, work, channels, part.pixel, rows, 0, together * channels);
    patch.pitch *= together;
    patch.residual_pitch *= together;
    finish_rows(&conv->finish, &patch, sums, vectors);
    if (rows * together < part.pixels) {
        patch = patch_at(&conv->finish, work, channels, part.pixel + rows * together, 1, 0,
                         part.pixels % together * channels);
        finish_rows(&conv->finish, &patch, sums + rows * vectors, vectors);
    }
}

/* The group's results are the first ones of `work`. */
static void run_group(const struct group *group, const struct work *work, const char *input,
                      struct segment segment)
{
    const struct conv *conv = group->convs[0];
    struct folding folding = conv->folding;
    folding.vectors *= group->count;
    struct product product = {folding.kind,
                              input,
                              .runs = conv->runs,
                              .n_runs = folding.runs,
                              .run_groups = conv->matrix.run_groups,
                              .weights = group->weights,
                              .bias = group->bias};
    struct work own = *work;
    vi32 *sums = (vi32 *)((char *)work->scratch + conv->sums_offset);
    size_t step = SUM_ROWS * conv->together;
    size_t apart = group->count > 1 ? folded_sums_size(conv) / VECTOR_BYTES : 0;
    for (size_t done = 0; done < segment.pixels; done += step) {
        struct segment part = {segment.first + done, segment.pixel + done,
                               min_int(segment.pixels - done, step)};
        product.rows = conv->rows + part.first;
        product.patch.rows = part.pixels;
        multiply_folded(&folding, &product, apart, sums);
        for (size_t i = 0; i < group->count; i++) {
            own.out = work->out + i;
            finish_part(group->convs[i], &own, part, sums + i * apart);
        }
    }
    for (size_t i = 0; i < group->count; i++) {
        own.out = work->out + i;
        finish_panels(&group->convs[i]->finish, &own, &conv->matrix, segment.pixel, segment.pixels,
                      0, 1);
    }
}

static void run_groups(size_t count, const struct group groups[], const struct work *work)
{
    const struct conv *conv = groups[0].convs[0];
    for (size_t unit = work->begin; unit < work->end; unit++) {
        const struct band at = band_at(&conv->bands, unit), *band = &at;
        const char *input = stage_band(conv, work, band);
        for (size_t i = 0; i < count_segments(conv, band); i++) {
            struct work rest = *work;
            for (size_t k = 0; k < count; rest.out += groups[k++].count)
                run_group(&groups[k], &rest, input, segment_at(conv, band, i));
        }
    }
}

bool convolve_folded(const void *params, const struct work *work)
{
    const struct conv *conv = params;
    run_groups(1, &(struct group){1, {conv}, conv->weights, conv->bias}, work);
    return true;
}

static bool convolve_siblings(const void *params, const struct work *work)
{
    const struct siblings *siblings = params;
    run_groups(siblings->n_groups, siblings->groups, work);
    return true;
}

struct group_key {
    size_t count, steps;
    const vi32 *biases[MAX_FOLDED_VECTORS], *weights[MAX_FOLDED_VECTORS];
};

/* The biases, and then the weights, a vector of each in turn. */
static void derive_group(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct group_key *key = params;
    vi32 *vector = to;
    for (size_t step = 0; step <= key->steps; step++)
        for (size_t i = 0; i < key->count; i++)
            *vector++ = step ? key->weights[i][step - 1] : *key->biases[i];
}

static bool plan_group(struct group *group, const struct layer_step steps[], struct cache *cache)
{
    struct group_key key = {group->count};
    for (size_t i = 0; i < group->count; i++) {
        const struct conv *conv = group->convs[i] = steps[i].params;
        key.steps = conv->matrix.groups / conv->folding.lanes;
        key.biases[i] = conv->bias;
        key.weights[i] = (const vi32 *)conv->weights;
    }
    group->bias = cache_derive(cache, derive_group, &key, sizeof key,
                               key.count * (key.steps + 1) * VECTOR_BYTES);
    group->weights = group->bias ? (const char *)(group->bias + key.count) : NULL;
    return group->bias;
}

static const char *name_of(const struct conv *conv)
{
    static const char *const names[] = {
        [TOSA_INT8] = "conv_i8_siblings",  [TOSA_INT16] = "conv_i16_siblings",
        [TOSA_FP16] = "conv_f16_siblings", [TOSA_BF16] = "conv_bf16_siblings",
        [TOSA_FP32] = "conv_f32_siblings",
    };
    return names[conv->input_dtype];
}

bool join_siblings(size_t count, const struct layer_step steps[], struct cache *cache,
                   struct pool *pool, struct layer_step *joint)
{
    struct siblings *siblings = pool_alloc(pool, 1, sizeof *siblings);
    if (!siblings)
        return false;
    *joint = (struct layer_step){name_of(steps->params),
                                 convolve_siblings,
                                 siblings,
                                 steps->units,
                                 steps->scratch_size +
                                     (MAX_FOLDED_VECTORS - 1) * folded_sums_size(steps->params),
                                 (double)count * steps->cost};
    siblings->n_groups = divide_up(count, MAX_FOLDED_VECTORS);
    for (size_t k = 0, done = 0; done < count; done += siblings->groups[k++].count) {
        siblings->groups[k].count = divide_up(count - done, siblings->n_groups - k);
        if (!plan_group(&siblings->groups[k], steps + done, cache))
            return false;
    }
    return true;
}
