/* Integer arithmetic at its edges, and each kind of REQUIRE. */
#include "harness.h"

#define BINARY(op, dtype, x, y) build_binary(b, OP_##op, VECTOR(dtype, x), VECTOR(dtype, y))

static struct value *overflowing_sum(void)
{
    struct value *x = input(TOSA_INT32, SHAPE(2, 3), NUMBERS(0, 1, 2, 3, INT32_MAX, 5));
    struct value *sum = INFER(ADD, TOSA_INT32, x, input(TOSA_INT32, SHAPE(1, 1), NUMBERS(1)));
    sum->producer->location = "model.py:7";
    return sum;
}

CASE(overflow_names_the_operator_and_the_element)
{
    EXPECT_UNPREDICTABLE(overflowing_sum(), "ADD of 't0', 't1' into 't2': the result overflows");
    EXPECT_UNPREDICTABLE(overflowing_sum(), "at element 4, [1, 1], of 't2' (at model.py:7)");

    /* The reference kernel, which has the operands at hand, gives them too. */
    verified(overflowing_sum());
    struct trial trial = trial_new(b, (tosa_compile_options){.plain = true});
    trial_run(&trial, 1);
    assert_error(&trial.error, TOSA_UNPREDICTABLE,
                 "ADD of 't0', 't1' into 't2': the result overflows, for 2147483647 "
                 "and 1, at element 4, [1, 1], of 't2' (at model.py:7)");
    trial_free(&trial);
}

CASE(results_that_do_not_fit_fail)
{
    EXPECT(BINARY(ADD, TOSA_INT32, INT32_MAX, INT32_MIN), -1);
    EXPECT(BINARY(ADD, TOSA_INT64, INT64_MAX - 1, 1), INT64_MAX);
    EXPECT_UNPREDICTABLE(BINARY(ADD, TOSA_INT64, INT64_MAX, 1), "overflows");
    EXPECT_UNPREDICTABLE(BINARY(SUB, TOSA_INT32, 0, INT32_MIN), "overflows");
    EXPECT_UNPREDICTABLE(BINARY(SUB, TOSA_INT64, INT64_MIN, 1), "overflows");
    EXPECT_UNPREDICTABLE(INFER(ABS, TOSA_INT32, VECTOR(TOSA_INT32, INT32_MIN)), "overflows");
    EXPECT_UNPREDICTABLE(INFER(ABS, TOSA_INT64, VECTOR(TOSA_INT64, INT64_MIN)), "overflows");
    EXPECT_UNPREDICTABLE(build_unary(b, OP_NEGATE, VECTOR(TOSA_INT32, INT32_MIN)), "overflows");
    EXPECT(build_unary(b, OP_NEGATE, VECTOR(TOSA_INT16, INT16_MIN, 5)), INT16_MAX, -5);
    EXPECT(INFER(NEGATE, TOSA_INT8, VECTOR(TOSA_INT8, -128, 20), SCALAR(TOSA_INT8, 3),
                 SCALAR(TOSA_INT8, 4)),
           127, -13);
}

CASE(division_truncates)
{
    EXPECT(INFER(INTDIV, TOSA_INT32, VECTOR(TOSA_INT32, -7, 7, 7), VECTOR(TOSA_INT32, 2, -2, -1)),
           -3, -3, -7);
    EXPECT_UNPREDICTABLE(BINARY(INTDIV, TOSA_INT32, 1, 0), "division by zero");
    EXPECT_UNPREDICTABLE(BINARY(INTDIV, TOSA_INT32, INT32_MIN, -1), "overflows");
    EXPECT_UNPREDICTABLE(BINARY(INTDIV, TOSA_INT64, INT64_MIN, -1), "overflows");
}

static struct value *multiply(tosa_dtype dtype, double x, double y, int shift)
{
    return build_mul(b, VECTOR(dtype, x), VECTOR(dtype, y), shift);
}

CASE(a_product_wraps_only_without_a_shift)
{
    EXPECT(multiply(TOSA_INT32, 65537, 65536, 0), 65536);
    EXPECT(multiply(TOSA_INT32, -3, 1, 1), -1);
    EXPECT(multiply(TOSA_INT32, INT32_MIN, INT32_MIN, 63), 1);
    EXPECT_UNPREDICTABLE(multiply(TOSA_INT32, INT32_MIN, INT32_MIN, 31), "overflows");
    EXPECT_UNPREDICTABLE(multiply(TOSA_INT32, 1, 1, 64), "the shift must be");
    EXPECT_UNPREDICTABLE(multiply(TOSA_INT32, 1, 1, -1), "the shift must be");
    EXPECT_UNPREDICTABLE(multiply(TOSA_INT8, 1, 1, 1), "the shift must be");
    EXPECT_UNPREDICTABLE(multiply(TOSA_FP32, 1, 1, 1), "the shift must be");
}

CASE(shifts_have_ranges)
{
    const char *range = "the shift is out of range";
    EXPECT(BINARY(LOGICAL_LEFT_SHIFT, TOSA_INT8, 3, 7), -128);
    EXPECT(BINARY(LOGICAL_RIGHT_SHIFT, TOSA_INT8, -1, 1), 127);
    EXPECT(BINARY(LOGICAL_RIGHT_SHIFT, TOSA_INT64, -1, 63), 1);
    EXPECT_LENIENT(BINARY(LOGICAL_LEFT_SHIFT, TOSA_INT8, 1, 31), range, 0);
    EXPECT_LENIENT(BINARY(LOGICAL_RIGHT_SHIFT, TOSA_INT16, -1, 16), range, 0);
    EXPECT(HAVING(BINARY(LOGICAL_LEFT_SHIFT, TOSA_INT8, 1, 31), .upgraded = true), 0);
    EXPECT_UNPREDICTABLE(BINARY(LOGICAL_LEFT_SHIFT, TOSA_INT8, 1, 32), range);
    EXPECT_UNPREDICTABLE(BINARY(LOGICAL_RIGHT_SHIFT, TOSA_INT32, 1, -1), range);
    EXPECT_UNPREDICTABLE(BINARY(ARITHMETIC_RIGHT_SHIFT, TOSA_INT8, 1, 8), range);
    EXPECT(BINARY(ARITHMETIC_RIGHT_SHIFT, TOSA_INT32, -5, 1), -3);
    EXPECT(HAVING(BINARY(ARITHMETIC_RIGHT_SHIFT, TOSA_INT32, -5, 1), .round = true), -2);
    EXPECT(INFER(CLZ, TOSA_INT32, VECTOR(TOSA_INT32, 0, 1, -1)), 32, 31, 0);
    EXPECT(INFER(CLZ, TOSA_INT64, VECTOR(TOSA_INT64, 0, 1, -1)), 64, 63, 0);
}

static struct value *look_up(double x, double even, double odd)
{
    return INFER(TABLE, TOSA_INT32, VECTOR(TOSA_INT16, x),
                 constant(TOSA_INT16, SHAPE(513), NUMBERS(even, odd)));
}

CASE(a_table_interpolates)
{
    EXPECT(look_up(3, 10, 20), 10 * 128 + 30);
    EXPECT(look_up(INT16_MAX, 10, 20), 20 * 128 - 1270);
    EXPECT_LENIENT(look_up(1, -30000, 30000), "slope", -30000 * 128 + 60000);
}

static struct value *rescale(struct value *x, tosa_dtype to, double multiplier, int shift,
                             enum rounding rounding)
{
    bool scale32 = x->dtype != TOSA_INT48;
    return HAVING(INFER(RESCALE, to, x, SCALAR(scale32 ? TOSA_INT32 : TOSA_INT16, multiplier),
                        SCALAR(TOSA_INT8, shift), SCALAR(x->dtype, 0), SCALAR(to, 0)),
                  .scale32 = scale32, .rounding = rounding);
}

/* The scale is 1/4, so 2 and -2 are ties, and 1 is one only after a first rounding. */
static struct value *quarter(enum rounding rounding)
{
    return rescale(VECTOR(TOSA_INT32, 1, 2, -1, -2, 7), TOSA_INT8, 1 << 30, 32, rounding);
}

CASE(rescale_rounds_three_ways)
{
    EXPECT(quarter(SINGLE_ROUND), 0, 1, 0, 0, 2);
    EXPECT(quarter(INEXACT_ROUND), 0, 1, 0, 0, 2);
    EXPECT(quarter(DOUBLE_ROUND), 1, 1, 0, -1, 2);
    assert_string_equal(verified(quarter(INEXACT_ROUND))->extensions, "EXT-INEXACTROUND");
}

CASE(rescale_gives_the_exact_result_where_there_is_one)
{
    EXPECT(rescale(VECTOR(TOSA_INT32, -512, 511), TOSA_INT32, 1 << 30, 10, SINGLE_ROUND),
           -(1 << 29), 511 << 20);
    EXPECT_LENIENT(
        rescale(VECTOR(TOSA_INT32, 512, 5000, INT32_MIN), TOSA_INT32, 1 << 30, 10, SINGLE_ROUND),
        "range of its shift", 1 << 29, INT32_MAX, INT32_MIN);
    EXPECT_LENIENT(rescale(VECTOR(TOSA_INT48, 0x1p46), TOSA_INT16, 32767, 2, SINGLE_ROUND),
                   "overflows INT32", INT16_MAX);
    EXPECT_LENIENT(rescale(VECTOR(TOSA_INT8, 6), TOSA_INT8, -(1 << 30), 31, SINGLE_ROUND),
                   "multiplier is negative", -3);
    EXPECT_UNPREDICTABLE(rescale(VECTOR(TOSA_INT8, 0), TOSA_INT8, 1, 1, SINGLE_ROUND), "2 to 62");
    EXPECT_UNPREDICTABLE(rescale(VECTOR(TOSA_INT8, 0), TOSA_INT8, 1, 63, SINGLE_ROUND), "2 to 62");
    EXPECT_UNPREDICTABLE(rescale(VECTOR(TOSA_INT48, 0x1p62), TOSA_INT8, 9, 9, SINGLE_ROUND),
                         "outside the range");
}

static struct value *dynamic_rescale(tosa_dtype dtype, double zero_point, bool is_unsigned)
{
    return HAVING(INFER(RESCALE, TOSA_INT16, VECTOR(dtype, 100, 100), VECTOR(TOSA_INT16, 4, 8),
                        VECTOR(TOSA_INT8, 2, 2), VECTOR(dtype, zero_point), VECTOR(TOSA_INT16, 0)),
                  .per_channel = true, .input_unsigned = is_unsigned);
}

CASE(parameters_may_be_inputs)
{
    EXPECT(dynamic_rescale(TOSA_INT8, -100, false), 200, 400);
    EXPECT(dynamic_rescale(TOSA_INT8, 200, true), -100, -200);
    EXPECT(dynamic_rescale(TOSA_INT16, 32768, true), -32668, INT16_MIN);
    expect_failure(dynamic_rescale(TOSA_INT16, 1, true), TOSA_INVALID, "0 or 32768");
    expect_failure(dynamic_rescale(TOSA_INT16, 1, false), TOSA_INVALID, "that of INT16 must be 0");
    expect_failure(INFER(NEGATE, TOSA_FP32, VECTOR(TOSA_FP32, 1), SCALAR(TOSA_FP32, 0),
                         VECTOR(TOSA_FP32, 0.5)),
                   TOSA_INVALID, "is 0.5");
    assert_string_equal(verified(dynamic_rescale(TOSA_INT8, 0, false))->extensions, "EXT-DYNAMIC");
}

#define SUM(dtype, ...) INFER(REDUCE_SUM, dtype, VECTOR(dtype, __VA_ARGS__))

/* 140,000 products of 16384, and the bias. */
static struct value *long_convolution(double bias)
{
    struct shape shape = SHAPE(1, 1, 1, 140000);
    return convolve(OP_CONV2D, input(TOSA_INT8, shape, NUMBERS(-128)),
                    constant(TOSA_INT8, shape, NUMBERS(-128)), SCALAR(TOSA_INT32, bias));
}

static struct value *wide_average(void)
{
    return HAVING(INFER(AVG_POOL2D, TOSA_INT16,
                        input(TOSA_INT16, SHAPE(1, 300, 300, 2), NUMBERS(32767, -30001)),
                        SCALAR(TOSA_INT16, 0), SCALAR(TOSA_INT16, 0)),
                  .kernel = {300, 300}, .stride = {1, 1}, .acc_type = TOSA_INT32);
}

CASE(a_sum_may_stray_and_come_back)
{
    EXPECT_LENIENT(SUM(TOSA_INT32, INT32_MAX, 1, -2), "sum overflows", INT32_MAX - 1);
    EXPECT_LENIENT(SUM(TOSA_INT64, INT64_MIN, -1, 2), "sum overflows", INT64_MIN + 1);
    EXPECT_UNPREDICTABLE(SUM(TOSA_INT32, INT32_MAX, 1), "sum overflows INT32");
    EXPECT_UNPREDICTABLE(SUM(TOSA_INT64, INT64_MAX, INT64_MAX, 2), "sum overflows INT64");
    EXPECT_LENIENT(long_convolution(-2e9), "sum overflows", 140000.0 * 16384 - 2e9);
    EXPECT_UNPREDICTABLE(long_convolution(0), "sum overflows INT32");
    EXPECT_LENIENT(wide_average(), "sum overflows", 32767, -30001);
}

CASE(casts_extend_and_truncate)
{
    EXPECT(build_cast(b, VECTOR(TOSA_INT32, 384, -1), TOSA_INT8), -128, -1);
    EXPECT(build_cast(b, VECTOR(TOSA_INT32, 256, 0), TOSA_BOOL), 1, 0);
    EXPECT(build_cast(b, VECTOR(TOSA_INT32, -1), TOSA_INT64), -1);
    EXPECT(HAVING(build_cast(b, VECTOR(TOSA_INT32, -1), TOSA_INT64), .input_unsigned = true),
           UINT32_MAX);
    EXPECT(HAVING(build_cast(b, VECTOR(TOSA_INT8, -1), TOSA_FP32), .input_unsigned = true), 255);
}

int test_integers(void)
{
    const struct CMUnitTest integers[] = {
        TEST(overflow_names_the_operator_and_the_element),
        TEST(results_that_do_not_fit_fail),
        TEST(division_truncates),
        TEST(a_product_wraps_only_without_a_shift),
        TEST(shifts_have_ranges),
        TEST(a_table_interpolates),
        TEST(rescale_rounds_three_ways),
        TEST(rescale_gives_the_exact_result_where_there_is_one),
        TEST(parameters_may_be_inputs),
        TEST(a_sum_may_stray_and_come_back),
        TEST(casts_extend_and_truncate),
    };
    return cmocka_run_group_tests(integers, NULL, NULL);
}
