/* Threads and cancellation. */
#include <string.h>

#include "suite.h"
#include "support/networks.h"

/* Large enough that threads share each of its steps. */
static struct value *build_block(struct builder *b, int64_t rows)
{
    struct value *x = build_float_layer_norm(b, build_input(b, TOSA_FP32, SHAPE(1, rows, 100)));
    struct value *zero = build_scalar(b, TOSA_FP32, 1, 0);
    x = BUILD(b, OP_MATMUL, TOSA_FP32, SHAPE(1, rows, 70), x,
              build_constant(b, TOSA_FP32, SHAPE(1, 100, 70), -1, 1), zero, zero);
    return build_transpose(b, build_float_softmax(b, x), (int32_t[]){0, 2, 1});
}

static void thread_counts_give_equal_bits(void **state)
{
    (void)state;
    struct builder b = builder_new(0);
    struct trial alone = compile_built(&b, build_block(&b, 999), (tosa_compile_options){0});
    trial_run(&alone, 1);
    assert_int_equal(alone.error.status, TOSA_OK);
    for (int threads = 2; threads <= 4; threads++) {
        struct trial shared = trial_new(&b, (tosa_compile_options){.threads = threads});
        for (int present = 1; present <= threads + 1; present += 2) {
            trial_run(&shared, present);
            assert_agree(&shared, &alone, (struct tolerance){0});
        }
        trial_free(&shared);
    }
    trial_free(&alone);
    builder_free(&b);
}

static void threads_report_the_first_fault(void **state)
{
    (void)state;
    struct builder b = builder_new(0);
    struct value *x = build_input_in(&b, TOSA_INT32, SHAPE(400000), 1, 9);
    ((int32_t *)b.inputs[0])[199000] = ((int32_t *)b.inputs[0])[201000] = 0;
    struct trial trial =
        compile_built(&b, build_binary(&b, OP_INTDIV, x, x), (tosa_compile_options){.threads = 2});
    trial_run(&trial, 2);
    assert_non_null(strstr(trial.error.message, "element 199000"));
    trial_free(&trial);
    builder_free(&b);
}

static bool count_down(void *context)
{
    return --*(int *)context == 0;
}

static void a_run_stops_at_any_poll(void **state)
{
    (void)state;
    struct builder b = builder_new(0);
    struct trial trial = compile_built(&b, build_block(&b, 9000), (tosa_compile_options){0});
    int left = 0;
    tosa_run_options options = {trial.arena, .cancelled = count_down, .context = &left};
    assert_true(tosa_run(trial.plan, trial.inputs, trial.outputs, &options, NULL));
    int polls = -left;
    assert_true(polls >= 2);
    for (int at = 1; at <= polls; at++) {
        left = at;
        assert_false(tosa_run(trial.plan, trial.inputs, trial.outputs, &options, &trial.error));
        assert_int_equal(trial.error.status, TOSA_CANCELLED);
        assert_int_equal(left, 0);
    }
    trial_free(&trial);
    builder_free(&b);
}

int test_runs(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thread_counts_give_equal_bits),
        cmocka_unit_test(threads_report_the_first_fault),
        cmocka_unit_test(a_run_stops_at_any_poll),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
