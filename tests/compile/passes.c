/* The optimised plan gives the plain one's results, and is as short as it should be. */
#include <stdlib.h>
#include <string.h>

#include "kernels/kernel.h"
#include "suite.h"
#include "support/layers.h"
#include "support/networks.h"

/* TOSAD_TEST_SEEDS asks for a longer search. */
static uint64_t count_seeds(void)
{
    const char *text = getenv("TOSAD_TEST_SEEDS");
    return text ? strtoull(text, NULL, 10) : 300;
}

static void compare_networks(bool floats, struct tolerance tolerance)
{
    for (uint64_t seed = 0, failures = 0; seed < count_seeds(); seed++) {
        struct builder b = random_network(seed, floats);
        bool strict = seed % 4 == 0;
        struct trial plain = trial_new(&b, (tosa_compile_options){.plain = true, .strict = strict});
        trial_run(&plain, 1);
        /* Two plans that fail alike prove nothing, so few may, and only by a REQUIRE. */
        if (plain.error.status != TOSA_OK &&
            (plain.error.status != TOSA_UNPREDICTABLE || ++failures > 1 + count_seeds() / 20))
            fail_msg("seed %d, plain: %s", (int)seed, plain.error.message);
        for (enum level level = 0; level < LEVEL_COUNT; level++) {
            if (strcmp(tosa_isa_resolve(level_name(level)), level_name(level)) != 0)
                continue; /* tests/kernels reports the levels that this CPU lacks */
            struct trial fast =
                trial_new(&b, (tosa_compile_options){level_name(level), .strict = strict});
            trial_run(&fast, 1);
            tosa_error why;
            if (!trials_agree(&fast, &plain, tolerance, &why))
                fail_msg("seed %d, %s: %s", (int)seed, level_name(level), why.message);
            trial_free(&fast);
        }
        trial_free(&plain);
        builder_free(&b);
    }
}

static void random_integer_networks_are_exact(void **state)
{
    (void)state;
    compare_networks(false, (struct tolerance){0});
}

static void random_float_networks_are_close(void **state)
{
    (void)state;
    compare_networks(true, (struct tolerance){2e-4, 2e-4});
}

/* Frees the builder. `kernels` has the name of each step, and a space after it. */
static void assert_steps(struct builder *b, struct value *out, const char *kernels)
{
    struct trial trial = compile_built(b, out, (tosa_compile_options){0});
    const tosa_plan_info *info = tosa_plan_describe(trial.plan);
    tosa_error names = {0};
    for (size_t i = 0; i < info->n_steps; i++)
        error_append(&names, "%s ", info->steps[i].kernel);
    assert_string_equal(names.message, kernels);
    trial_free(&trial);
    builder_free(b);
}

static void softmax_and_layer_norm_are_one_step(void **state)
{
    (void)state;
    struct value *(*const layers[])(struct builder *, struct value *) = {
        build_float_softmax, build_float_layer_norm, build_interpolated_softmax,
        build_tabulated_softmax, build_quantized_layer_norm};
    for (size_t i = 0; i < 2 * COUNT_OF(layers); i++) {
        struct builder b = builder_new(i);
        struct value *x = build_input(&b, i < 4 ? TOSA_FP32 : TOSA_INT8, SHAPE(i % 2 ? 1 : 50, 96));
        assert_steps(&b, layers[i / 2](&b, x), "pipeline ");
    }
}

static void a_chain_that_changes_nothing_vanishes(void **state)
{
    (void)state;
    struct builder b = builder_new(0);
    struct value *x = build_cast(&b, build_input(&b, TOSA_INT8, SHAPE(4, 6)), TOSA_FP32);
    x = build_clamp(&b, build_cast(&b, build_reshape(&b, x, SHAPE(6, 4)), TOSA_INT8), -128, 127);
    assert_steps(&b, build_transpose(&b, x, (int32_t[]){1, 0}), "move ");
}

/* One of the bytes would divide by zero, but need not occur. */
static void a_chain_that_may_fail_is_no_table(void **state)
{
    (void)state;
    struct builder b = builder_new(0);
    struct value *x = build_cast(&b, build_input(&b, TOSA_INT8, SHAPE(9)), TOSA_INT32);
    x = build_binary(&b, OP_INTDIV, build_scalar(&b, TOSA_INT32, 1, 100), x);
    assert_steps(&b, build_cast(&b, x, TOSA_INT8), "pipeline ");
}

static void a_fault_names_its_operator_and_element(void **state)
{
    (void)state;
    for (int plain = 0; plain < 2; plain++) {
        struct builder b = builder_new(0);
        struct value *x = build_input_in(&b, TOSA_INT32, SHAPE(90, 70), 0, 9);
        ((int32_t *)b.inputs[0])[5000] = ((int32_t *)b.inputs[0])[6000] = INT32_MAX;
        x = build_unary(&b, OP_CLZ,
                        build_binary(&b, OP_ADD, x, build_scalar(&b, TOSA_INT32, 2, 1)));
        struct trial trial = compile_built(&b, x, (tosa_compile_options){.plain = plain});
        trial_run(&trial, 1);
        assert_int_equal(trial.error.status, TOSA_UNPREDICTABLE);
        assert_non_null(strstr(trial.error.message, "ADD"));
        assert_non_null(strstr(trial.error.message, "element 5000, [71, 30]"));
        trial_free(&trial);
        builder_free(&b);
    }
}

static void a_strict_run_checks_what_reaches_no_output(void **state)
{
    (void)state;
    for (int form = 0; form < 4; form++) {
        struct builder b = builder_new(0);
        struct value *x = build_input_in(&b, TOSA_INT32, SHAPE(8), 0, 0);
        build_reshape(&b, build_binary(&b, OP_INTDIV, x, x), SHAPE(2, 4));
        tosa_compile_options options = {.strict = form & 1, .plain = form & 2};
        struct trial trial = compile_built(&b, build_unary(&b, OP_ABS, x), options);
        trial_run(&trial, 1);
        assert_int_equal(trial.error.status, options.strict ? TOSA_UNPREDICTABLE : TOSA_OK);
        trial_free(&trial);
        builder_free(&b);
    }
}

static void only_the_rows_that_are_picked_are_computed(void **state)
{
    (void)state;
    struct builder b = builder_new(0);
    struct conv_shape conv = plain_conv(OP_CONV2D, TOSA_FP32, SHAPE(1, 1, 100, 30), 20, 1);
    struct shape last = SHAPE(1, 1, 1, 30);
    struct value *logits = build_clamp(&b, build_conv(&b, conv), 0, 6);
    struct value *out = BUILD(&b, OP_SLICE, TOSA_FP32, last, logits,
                              build_shape(&b, SHAPE(0, 0, 99, 0)), build_shape(&b, last));
    struct trial quick = compile_built(&b, out, (tosa_compile_options){0});
    struct trial strict = trial_new(&b, (tosa_compile_options){.strict = true});
    assert_int_equal(tosa_plan_describe(quick.plan)->macs, 20 * 30);
    assert_int_equal(tosa_plan_describe(strict.plan)->macs, 100 * 20 * 30);
    trial_free(&quick);
    trial_free(&strict);
    builder_free(&b);
}

static void a_long_chain_is_cut_into_pipelines(void **state)
{
    (void)state;
    struct builder b = builder_new(0);
    struct value *first = build_input(&b, TOSA_INT32, SHAPE(200)), *x = first;
    for (int i = 0; i < 5000; i++)
        x = build_binary(&b, OP_BITWISE_XOR, build_mul(&b, x, x, 0), first);
    struct trial fast = compile_built(&b, x, (tosa_compile_options){0});
    struct trial plain = trial_new(&b, (tosa_compile_options){.plain = true});
    trial_run(&fast, 1);
    trial_run(&plain, 1);
    assert_agree(&fast, &plain, (struct tolerance){0});
    assert_in_range(tosa_plan_describe(fast.plan)->n_steps, 2, 200);
    trial_free(&fast);
    trial_free(&plain);
    builder_free(&b);
}

int test_passes(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_integer_networks_are_exact),
        cmocka_unit_test(random_float_networks_are_close),
        cmocka_unit_test(softmax_and_layer_norm_are_one_step),
        cmocka_unit_test(a_chain_that_changes_nothing_vanishes),
        cmocka_unit_test(a_chain_that_may_fail_is_no_table),
        cmocka_unit_test(a_fault_names_its_operator_and_element),
        cmocka_unit_test(a_strict_run_checks_what_reaches_no_output),
        cmocka_unit_test(only_the_rows_that_are_picked_are_computed),
        cmocka_unit_test(a_long_chain_is_cut_into_pipelines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
