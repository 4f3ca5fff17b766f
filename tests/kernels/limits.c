/* What layers promise at the extremes: of size, of memory and of rounding. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "compile/plan.h"
#include "graph/verify.h"
#include "support/layers.h"

typedef bool check_fn(const char *isa, tosa_error *why);

static tosa_plan *compile(struct builder *b, struct value *output, const char *isa, tosa_error *why)
{
    build_output(b, output);
    return graph_verify(b->graph, why) ? tosa_compile(b->graph, &(tosa_compile_options){isa}, why)
                                       : NULL;
}

static bool has_small_units(const tosa_plan *plan, tosa_error *why)
{
    enum { MOST_MACS = 1 << 30, MOST_MACS_A_NANOSECOND = 2000 };
    const tosa_plan_info *info = tosa_plan_describe(plan);
    for (size_t i = 0; i < info->n_steps; i++) {
        const struct step *step = &plan->main->steps[i];
        double macs = (double)info->steps[i].macs, units = (double)step->units;
        if (macs > 0 && strcmp(info->steps[i].kernel, "reference") == 0)
            return FAIL(why, TOSA_INVALID, "%s has no fast kernel", info->steps[i].operators);
        if (macs / units > MOST_MACS || step->cost / units > 1e8 ||
            macs > step->cost * MOST_MACS_A_NANOSECOND)
            return FAIL(why, TOSA_INVALID, "%s has %g MACs in %g units, said to take %g ns",
                        info->steps[i].kernel, macs, units, step->cost);
    }
    return info->size < 64 << 20 || FAIL(why, TOSA_INVALID, "the plan has %zu bytes", info->size);
}

/* These are only compiled. A run can be cancelled between any two units. */
static bool large_layers_have_small_units(const char *isa, tosa_error *why)
{
    static const struct {
        enum op op;
        int64_t out[4], channels, kernel[2], dilation;
    } layers[] = {
        {OP_CONV2D, {1, 2160, 3840, 4}, 64, {3, 3}, 1},
        {OP_CONV2D, {1, 4320, 7680, 64}, 64, {3, 3}, 1},
        {OP_CONV2D, {1, 4320, 7680, 32}, 128, {1, 1}, 1},
        {OP_CONV2D, {4096, 112, 112, 32}, 64, {1, 1}, 1},
        {OP_CONV2D, {1, 1, 50000000, 16}, 16, {1, 1023}, 1},
        {OP_CONV2D, {1, 50000000, 1, 16}, 16, {1023, 1}, 1},
        {OP_CONV2D, {1, 1, 16000000, 128}, 128, {1, 3}, 4096},
        {OP_DEPTHWISE_CONV2D, {1, 4320, 7680, 64}, 64, {3, 3}, 1},
        {OP_DEPTHWISE_CONV2D, {1, 1, 200000000, 2}, 2, {1, 4095}, 1},
        {OP_TRANSPOSE_CONV2D, {1, 2160, 3840, 32}, 64, {4, 4}, 1},
    };
    static const tosa_dtype dtypes[] = {TOSA_INT8, TOSA_FP32, TOSA_BF16};
    bool good = true;
    for (size_t i = 0; good && i < COUNT_OF(layers) * COUNT_OF(dtypes); i++) {
        struct builder b = builder_new(i);
        b.hollow = b.typical = true;
        size_t k = i / COUNT_OF(dtypes);
        const int64_t *out = layers[k].out;
        struct conv_shape conv =
            plain_conv(layers[k].op, dtypes[i % COUNT_OF(dtypes)],
                       SHAPE(out[0], out[1], out[2], out[3]), layers[k].channels, 1);
        memcpy(conv.kernel, layers[k].kernel, sizeof layers[k].kernel);
        conv.dilation[1] = layers[k].dilation;
        tosa_plan *plan = compile(&b, build_conv(&b, conv), isa, why);
        good = plan && has_small_units(plan, why);
        if (!good)
            error_append(why, " (layer %zu in %s)", k, tosa_dtype_name(conv.dtype));
        tosa_plan_free(plan);
        builder_free(&b);
    }
    return good;
}

static bool a_huge_product_has_small_units(const char *isa, tosa_error *why)
{
    struct builder b = builder_new(0);
    b.hollow = true;
    struct shape square = SHAPE(1, 50000, 50000);
    struct value *zero = build_scalar(&b, TOSA_FP32, 1, 0);
    struct value *product =
        BUILD(&b, OP_MATMUL, TOSA_FP32, square, build_input(&b, TOSA_FP32, square),
              build_input(&b, TOSA_FP32, square), zero, zero);
    tosa_plan *plan = compile(&b, product, isa, why);
    bool good = plan && has_small_units(plan, why);
    tosa_plan_free(plan);
    builder_free(&b);
    return good;
}

/* The first plan packs the weights in little more than their own bytes, and the second adds
 * nothing to them. */
static bool weights_are_held_once(const char *isa, tosa_error *why)
{
    enum { WIDTH = 1024, SMALL_PLAN = 16 << 10 };
    static const tosa_dtype dtypes[] = {TOSA_INT4, TOSA_INT8, TOSA_FP16, TOSA_BF16, TOSA_FP32};
    bool good = true;
    for (size_t i = 0; good && i < COUNT_OF(dtypes); i++) {
        struct builder b = builder_new(i);
        b.typical = true;
        struct conv_shape conv =
            plain_conv(OP_CONV2D, dtypes[i] == TOSA_INT4 ? TOSA_INT8 : dtypes[i],
                       SHAPE(1, 1, 1, WIDTH), WIDTH, 1);
        conv.weight_dtype = dtypes[i];
        conv.largest_weight = 7;
        build_output(&b, build_epilogue(&b, build_conv(&b, conv)));
        struct cache cache = {0};
        size_t held[2] = {0}, bytes = (size_t)WIDTH * WIDTH * dtype_width(dtypes[i]) / 8;
        good = graph_verify(b.graph, why);
        for (int k = 0; good && k < 2; k++) {
            tosa_plan *plan =
                compile_plan(b.graph, &cache, &(tosa_compile_options){isa}, NULL, why);
            held[k] = cache.pool.size;
            good = plan && (tosa_plan_describe(plan)->size < SMALL_PLAN ||
                            FAIL(why, TOSA_INVALID, "a plan has %zu bytes", plan->info.size));
            tosa_plan_free(plan);
        }
        if (good && (held[0] > bytes + bytes / 5 || held[1] != held[0]))
            good = FAIL(why, TOSA_INVALID, "%zu bytes of %s take %zu, and then %zu", bytes,
                        tosa_dtype_name(dtypes[i]), held[0], held[1]);
        pool_free(&cache.pool);
        builder_free(&b);
    }
    return good;
}

enum { SIDE = 48, CHANNELS = 16, TAPS = 9 };

/* Output channel i has a single weight, at tap i. Returns the largest error in TOSA's units: 2^-24
 * of the largest input times the weights' total magnitude. */
static double single_tap_error(const float *image, const float *weights, const float *out)
{
    double worst = 0;
    for (int i = 0; i < SIDE * SIDE * TAPS; i++) {
        int tap = i % TAPS, y = i / TAPS / SIDE + tap / 3, x = i / TAPS % SIDE + tap % 3;
        double weight = weights[(tap * TAPS + tap) * CHANNELS];
        double exact = weight * image[(y * (SIDE + 2) + x) * CHANNELS];
        double error = fabs(out[i] - exact) / fabs(weight) * 0x1p24;
        if (isnan(error))
            return INFINITY;
        worst = error > worst ? error : worst;
    }
    return worst;
}

/* Winograd's error is largest where nothing averages it out: few channels, one tap, and inputs that
 * are all near the largest. */
static bool winograd_keeps_the_bound(const char *isa, tosa_error *why)
{
    const double bound = 2 * (TAPS * CHANNELS + 1);
    bool good = true;
    for (uint64_t seed = 0; good && seed < 16; seed++) {
        struct builder b = builder_new(seed);
        b.typical = true;
        struct conv_shape conv =
            plain_conv(OP_CONV2D, TOSA_FP32, SHAPE(1, SIDE, SIDE, TAPS), CHANNELS, 3);
        memset(conv.pad, 0, sizeof conv.pad);
        struct value *sums = build_conv(&b, conv), **in = sums->producer->in;
        float *image = (float *)b.inputs[0], *weights = (float *)in[1]->data;
        for (size_t i = 0; i < value_count(in[0]); i++)
            image[i] = copysignf(1 - fabsf(image[i]) / 64, image[i]);
        for (size_t i = 0; i < value_count(in[1]); i++)
            weights[i] = i % ((TAPS + 1) * CHANNELS) ? 0 : 2 + weights[i];
        memset((void *)in[2]->data, 0, value_size(in[2]));

        static float out[SIDE * SIDE * TAPS];
        tosa_plan *plan = compile(&b, sums, isa, why);
        good = plan && tosa_run(plan, b.inputs, (void *[]){out}, NULL, why);
        if (good && !strstr(plan->info.steps[0].kernel, "winograd"))
            good = FAIL(why, TOSA_INVALID, "the kernel is %s", plan->info.steps[0].kernel);
        if (good && single_tap_error(image, weights, out) > bound)
            good = FAIL(why, TOSA_INVALID, "the error is %g, and the bound %g",
                        single_tap_error(image, weights, out), bound);
        tosa_plan_free(plan);
        builder_free(&b);
    }
    return good;
}

int main(void)
{
    static check_fn *const checks[] = {large_layers_have_small_units,
                                       a_huge_product_has_small_units, weights_are_held_once,
                                       winograd_keeps_the_bound};
    int counts[2] = {0};
    for (enum level level = 0; level < LEVEL_COUNT; level++) {
        if (!level_is_available(level))
            printf("%s SKIPPED\n", level_name(level));
        for (size_t i = 0; level_is_available(level) && i < COUNT_OF(checks); i++) {
            tosa_error why;
            bool good = checks[i](level_name(level), &why);
            if (!good)
                printf("FAILED at %s: %s\n", level_name(level), why.message);
            counts[good]++;
        }
    }
    printf("%d passed, %d failed\n", counts[true], counts[false]);
    return counts[false] > 0;
}
