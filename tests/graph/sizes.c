/* Tensors far longer than usual keep their fast kernels and their accuracy, and can be cancelled.
 */
#include <string.h>

#include "harness.h"

enum { LONG = 1 << 21 };

/* An input of one element, all over a shape. */
static struct value *flat(tosa_dtype dtype, struct shape shape, long double number)
{
    struct shape ones = {shape.rank, {1, 1, 1, 1, 1, 1}};
    return BUILD(b, OP_TILE, dtype, shape, input(dtype, ones, NUMBERS(number)),
                 build_shape(b, shape));
}

static struct value *pooled(enum op op, struct value *x, int32_t height, int32_t width)
{
    struct value *operands[] = {x, SCALAR(x->dtype, 0), SCALAR(x->dtype, 0)};
    struct shape shape = SHAPE(1, x->shape[1] - height + 1, x->shape[2] - width + 1, x->shape[3]);
    return HAVING(build_node(b, op, x->dtype, shape, op == OP_MAX_POOL2D ? 1 : 3, operands),
                  .kernel = {height, width}, .stride = {1, 1},
                  .acc_type = dtype_is_float(x->dtype) ? TOSA_FP32 : TOSA_INT32);
}

static struct trial compiled_fast(struct value *result)
{
    verified(result);
    struct trial trial = trial_new(b, (tosa_compile_options){0});
    assert_error(&trial.error, TOSA_OK, "");
    const tosa_plan_info *info = tosa_plan_describe(trial.plan);
    for (size_t i = 0; i < info->n_steps; i++)
        if (strcmp(info->steps[i].kernel, "reference") == 0)
            fail_msg("%s has no fast kernel", info->steps[i].operators);
    return trial;
}

/* Its first element. */
static void expect_near(struct value *result, double expected, double relative)
{
    struct trial trial = compiled_fast(result);
    trial_run(&trial, 1);
    assert_error(&trial.error, TOSA_OK, "");
    double got = dtype_is_float(result->dtype)
                     ? load_float(result->dtype, trial.outputs[0], 0)
                     : (double)load_int(result->dtype, trial.outputs[0], 0);
    if (!(fabs(got - expected) <= relative * expected))
        fail_msg("%s gives %.9g, and not %.9g", op_name(result->producer->op), got, expected);
    trial_free(&trial);
    start_graph();
}

CASE(long_sums_keep_their_accuracy)
{
    expect_near(build_reduce(b, OP_REDUCE_SUM, flat(TOSA_FP32, SHAPE(25000000), 1), 0), 25e6, 0);
    expect_near(pooled(OP_AVG_POOL2D, flat(TOSA_FP32, SHAPE(1, 1080, 1920, 1), 0.7), 1080, 1920),
                0.7, 1e-6);
    expect_near(build_reduce(b, OP_REDUCE_SUM, flat(TOSA_FP32, SHAPE(LONG), 0.7), 0), 0.7 * LONG,
                1e-6);
    expect_near(build_reduce(b, OP_REDUCE_SUM, flat(TOSA_FP32, SHAPE(LONG, 2), 0.7), 0), 0.7 * LONG,
                1e-6);
    expect_near(build_reduce(b, OP_REDUCE_SUM, flat(TOSA_BF16, SHAPE(LONG, 2), 0.75), 0),
                0.75 * LONG, 0);
}

CASE(a_sum_overflows_only_where_the_plain_plan_does)
{
    EXPECT(build_reduce(b, OP_REDUCE_SUM, input(TOSA_FP32, SHAPE(256), NUMBERS(3e38, -3e38)), 0),
           0);
    EXPECT(pooled(OP_AVG_POOL2D, flat(TOSA_FP32, SHAPE(1, 2, 2, 1), 0x1p127), 2, 2), 0x1p127);
}

CASE(large_shapes_keep_their_fast_kernels)
{
    expect_near(pooled(OP_AVG_POOL2D, flat(TOSA_INT16, SHAPE(1, 1080, 1920, 1), 3), 1080, 1920), 3,
                0);
    expect_near(pooled(OP_AVG_POOL2D, flat(TOSA_INT8, SHAPE(1, 1080, 1920, 1), 99), 1080, 1920), 99,
                0);
    expect_near(build_reduce(b, OP_ARGMAX, flat(TOSA_INT8, SHAPE(LONG), 1), 0), 0, 0);
}

enum { LONG_KINDS = 7 };

/* All of the work is in one row, one window or one element of the result. */
static struct value *long_result(int kind)
{
    struct value *x = input(kind == 5 ? TOSA_INT32 : TOSA_FP32, SHAPE(1, 1, LONG, 1), NUMBERS(1));
    switch (kind) {
    case 0:
        return pooled(OP_MAX_POOL2D, x, 1, 4800);
    case 1:
        return pooled(OP_MAX_POOL2D, x, 1, LONG);
    case 2:
        return pooled(OP_AVG_POOL2D, x, 1, LONG);
    case 3:
        return build_reduce(b, OP_REDUCE_SUM, build_reshape(b, x, SHAPE(LONG / 2, 2)), 0);
    case 4:
    case 5:
        return build_reduce(b, OP_REDUCE_SUM, x, 2);
    default:
        return INFER(SCATTER, TOSA_FP32, input(TOSA_FP32, SHAPE(1, 1, 1), NUMBERS(0)),
                     flat(TOSA_INT32, SHAPE(1, LONG), 0), build_reshape(b, x, SHAPE(1, LONG, 1)));
    }
}

static bool is_sixth_poll(void *polls)
{
    return ++*(int *)polls >= 6;
}

CASE(long_work_of_fast_kernels_can_be_cancelled)
{
    for (int kind = 0; kind < LONG_KINDS; kind++, start_graph()) {
        struct trial trial = compiled_fast(long_result(kind));
        int polls = 0;
        tosa_run_options options = {trial.arena, .cancelled = is_sixth_poll, .context = &polls};
        if (tosa_run(trial.plan, trial.inputs, trial.outputs, &options, &trial.error))
            fail_msg("kind %d polls just %d times", kind, polls);
        assert_error(&trial.error, TOSA_CANCELLED, "cancelled");
        trial_free(&trial);
    }
}

int test_sizes(void)
{
    const struct CMUnitTest sizes[] = {
        TEST(long_sums_keep_their_accuracy),
        TEST(a_sum_overflows_only_where_the_plain_plan_does),
        TEST(large_shapes_keep_their_fast_kernels),
        TEST(long_work_of_fast_kernels_can_be_cancelled),
    };
    return cmocka_run_group_tests(sizes, NULL, NULL);
}
