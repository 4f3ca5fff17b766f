/* The kernels do not look for overflow, so no input may cause one, in any partial sum. */
#include "base/arith.h"
#include "compile/lower/layer/layer.h"
#include "compile/passes/ranges.h"

/* The inputs' range holds 0, so this bounds the sum of any of the products too. */
static struct range channel_products(const struct sum_terms *terms, size_t channel)
{
    struct range w = terms->totals, in = terms->inputs;
    if (terms->weighing)
        w = (struct range){terms->weighing->channels[channel].negative,
                           terms->weighing->channels[channel].positive};
    return (struct range){w.high * in.low + w.low * in.high, w.high * in.high + w.low * in.low};
}

struct range channel_sums(const struct sum_terms *terms, size_t channel)
{
    const struct series *series = &terms->bias;
    int64_t bias =
        series->count ? load_int(series->dtype, series->data, channel % series->count) : 0;
    struct range products = channel_products(terms, channel);
    return (struct range){products.low + bias, products.high + bias};
}

static void derive_reach(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct sum_terms *terms = params;
    struct range *reach = to;
    for (size_t i = 0; i < terms->period; i++) {
        struct range products = channel_products(terms, i), sums = channel_sums(terms, i);
        reach->low = min_int(reach->low, min_int(products.low, sums.low));
        reach->high = max_int(reach->high, max_int(products.high, sums.high));
    }
}

static struct range less(struct range range, int64_t zero)
{
    return (struct range){range.low - zero, range.high - zero};
}

bool bound_sums(struct compiler *c, struct layer *layer)
{
    struct layer_spec *spec = &layer->spec;
    const struct weighing *weighing = spec->weighing;
    if (weighing &&
        (weighing->widest.negative == INT32_MIN || weighing->widest.positive == INT32_MAX))
        return false;
    struct range weight = less(dtype_range(spec->layout.dtype), spec->layout.zero);
    int64_t depth = (int64_t)spec->layout.depth;
    layer->terms = (struct sum_terms){
        weighing,
        {weight.low * depth, weight.high * depth},
        less(dtype_range(spec->input_dtype), spec->input_zero),
        spec->bias,
        weighing ? spec->layout.channels : (size_t)max_int(spec->bias.count, 1),
    };
    const struct range *reach =
        checked(c, (void *)cache_derive(spec->cache, derive_reach, &layer->terms,
                                        sizeof layer->terms, sizeof *reach));
    if (!reach)
        return false;
    spec->long_sums =
        spec->layout.dtype == TOSA_INT16 || !range_within(*reach, dtype_range(TOSA_INT32));
    return range_within(*reach, dtype_range(spec->epilogue.dtype)) &&
           !(spec->long_sums && spec->layout.order == DEPTHWISE);
}
