/* Floats: NaN modes, special values and rounding. */
#include "harness.h"

static const tosa_dtype floats[] = {TOSA_FP16, TOSA_BF16, TOSA_FP32};

static struct value *ignoring(bool ignore, struct value *result)
{
    result->producer->attr.ignore_nan = ignore;
    return result;
}

static struct value *extreme(enum op op, tosa_dtype dtype, bool ignore)
{
    return ignoring(ignore, build_binary(b, op, VECTOR(dtype, NAN, 1, NAN, 3),
                                         VECTOR(dtype, 2, NAN, NAN, -INFINITY)));
}

static struct value *clamp(tosa_dtype dtype, bool ignore)
{
    return ignoring(ignore, build_clamp(b, VECTOR(dtype, NAN, INFINITY, 0.5), -1, 2));
}

CASE(elementwise_operators_have_nan_modes)
{
    for (size_t i = 0; i < COUNT_OF(floats); i++) {
        EXPECT(extreme(OP_MAXIMUM, floats[i], false), NAN, NAN, NAN, 3);
        EXPECT(extreme(OP_MAXIMUM, floats[i], true), 2, 1, NAN, 3);
        EXPECT(extreme(OP_MINIMUM, floats[i], false), NAN, NAN, NAN, -INFINITY);
        EXPECT(extreme(OP_MINIMUM, floats[i], true), 2, 1, NAN, -INFINITY);
        EXPECT(extreme(OP_EQUAL, floats[i], false), 0, 0, 0, 0);
        EXPECT(extreme(OP_GREATER_EQUAL, floats[i], false), 0, 0, 0, 1);
        EXPECT(clamp(floats[i], false), NAN, 2, 0.5);
        EXPECT(clamp(floats[i], true), -1, 2, 0.5);
    }
}

static struct value *rows(tosa_dtype dtype, struct shape shape)
{
    return input(dtype, shape, NUMBERS(1, NAN, 5, NAN, NAN, NAN, NAN, -INFINITY, NAN, 2, 7, 7));
}

static struct value *reduce(enum op op, tosa_dtype dtype, bool ignore)
{
    return ignoring(ignore, build_reduce(b, op, rows(dtype, SHAPE(4, 3)), 1));
}

static struct value *max_pool(tosa_dtype dtype, bool ignore)
{
    return HAVING(INFER(MAX_POOL2D, dtype, rows(dtype, SHAPE(1, 4, 3, 1))), .kernel = {1, 3},
                  .stride = {1, 1}, .ignore_nan = ignore);
}

CASE(reductions_have_nan_modes)
{
    for (size_t i = 0; i < COUNT_OF(floats); i++) {
        EXPECT(reduce(OP_REDUCE_MAX, floats[i], false), NAN, NAN, NAN, 7);
        EXPECT(reduce(OP_REDUCE_MAX, floats[i], true), 5, NAN, -INFINITY, 7);
        EXPECT(reduce(OP_REDUCE_MIN, floats[i], true), 1, NAN, -INFINITY, 2);
        EXPECT(reduce(OP_ARGMAX, floats[i], false), 1, 0, 0, 1);
        EXPECT(reduce(OP_ARGMAX, floats[i], true), 2, 0, 1, 1);
        EXPECT(reduce(OP_ARGMIN, floats[i], false), 1, 0, 0, 0);
        EXPECT(reduce(OP_ARGMIN, floats[i], true), 0, 0, 1, 0);
        EXPECT(max_pool(floats[i], false), NAN, NAN, NAN, 7);
        EXPECT(max_pool(floats[i], true), 5, NAN, -INFINITY, 7);
    }
}

#define UNARY(op, ...) INFER(op, TOSA_FP32, VECTOR(TOSA_FP32, __VA_ARGS__))
#define POWER(x, y) INFER(POW, TOSA_FP32, VECTOR(TOSA_FP32, x), VECTOR(TOSA_FP32, y))

CASE(special_values_follow_ieee)
{
    EXPECT(UNARY(LOG, 0, -1, INFINITY, 1), -INFINITY, NAN, INFINITY, 0);
    EXPECT(UNARY(RSQRT, 0, -0.0, -1, INFINITY), INFINITY, -INFINITY, NAN, 0);
    EXPECT(UNARY(RECIPROCAL, -0.0, INFINITY, NAN), -INFINITY, 0, NAN);
    EXPECT(UNARY(EXP, -INFINITY, INFINITY, 0, NAN), 0, INFINITY, 1, NAN);
    EXPECT(UNARY(SIGMOID, -INFINITY, INFINITY, 0, NAN), 0, 1, 0.5, NAN);
    EXPECT(UNARY(TANH, -INFINITY, INFINITY, 0, NAN), -1, 1, 0, NAN);
    EXPECT(POWER(0, 3), 0);
    EXPECT_LENIENT(POWER(-2, 3), "positive base", -8);
    EXPECT(HAVING(POWER(-2, 3), .upgraded = true), -8);
    EXPECT_LENIENT(POWER(0, 0), "positive base", 1);
    EXPECT_LENIENT(POWER(2, INFINITY), "finite", INFINITY);
}

#define CAST(to, ...) build_cast(b, VECTOR(TOSA_FP32, __VA_ARGS__), to)

CASE(casts_round_to_even)
{
    EXPECT(CAST(TOSA_INT8, 0.5, 1.5, -2.5, 300, -INFINITY), 0, 2, -2, 127, -128);
    EXPECT(CAST(TOSA_INT32, 0x1p31, -0x1p40), INT32_MAX, INT32_MIN);
    EXPECT(CAST(TOSA_BOOL, -0.0, 0.25, NAN), 0, 1, 1);
    EXPECT_UNPREDICTABLE(CAST(TOSA_INT32, 1, NAN), "a NaN has no integer value at element 1");
    EXPECT(CAST(TOSA_FP16, 2049, 2051, 65520), 2048, 2052, INFINITY);
    EXPECT(CAST(TOSA_FP8E4M3, 464, 480, INFINITY), 448, NAN, NAN);
    EXPECT(CAST(TOSA_FP8E5M2, 9, 11, 61440), 8, 12, INFINITY);
    /* Rounding to FP32 first would make a tie of it. */
    EXPECT(build_cast(b, VECTOR(TOSA_INT32, 0x1p30L + 0x1p22L + 1), TOSA_BF16), 0x1p30 + 0x1p23);
}

CASE(dot_products_mix_types)
{
    EXPECT(convolve(OP_CONV2D, input(TOSA_FP8E4M3, SHAPE(1, 1, 1, 2), NUMBERS(1.5, -2)),
                    constant(TOSA_BF16, SHAPE(1, 1, 1, 2), NUMBERS(4, 0.25)), SCALAR(TOSA_FP16, 1)),
           6.5);
    EXPECT(INFER(MATMUL_T, TOSA_FP32, input(TOSA_FP32, SHAPE(1, 2), NUMBERS(1.5, -2)),
                 input(TOSA_FP16, SHAPE(1, 2), NUMBERS(4, 0.25)), SCALAR(TOSA_FP32, 0),
                 SCALAR(TOSA_FP16, 0)),
           5.5);
}

/* One of the two results of a transform of [[1, 2, 3, 4], [0, 1, 0, 0]]. */
static struct value *transform(enum op op, bool inverse, int part)
{
    struct value *in[] = {input(TOSA_FP32, SHAPE(1, 2, 4), NUMBERS(1, 2, 3, 4, 0, 1, 0, 0)),
                          input(TOSA_FP32, SHAPE(1, 2, 4), NUMBERS(0))};
    struct value *out[] = {unranked(TOSA_FP32), unranked(TOSA_FP32)};
    graph_add_node(b->graph, b->block, op, op == OP_FFT2D ? 2 : 1, in, 2, out);
    return HAVING(out[part], .inverse = inverse);
}

CASE(transforms_are_exact_at_quarter_turns)
{
    EXPECT(transform(OP_FFT2D, false, 0), 11, -2, -3, -2, 9, -2, -1, -2);
    EXPECT(transform(OP_FFT2D, false, 1), 0, 1, 0, -1, 0, 3, 0, -3);
    EXPECT(transform(OP_FFT2D, true, 1), 0, -1, 0, 1, 0, -3, 0, 3);
    EXPECT(transform(OP_RFFT2D, false, 0), 11, -2, -3, 9, -2, -1);
    EXPECT(transform(OP_RFFT2D, false, 1), 0, 1, 0, 0, 3, 0);
}

int test_floats(void)
{
    const struct CMUnitTest tests[] = {
        TEST(elementwise_operators_have_nan_modes),
        TEST(reductions_have_nan_modes),
        TEST(special_values_follow_ieee),
        TEST(casts_round_to_even),
        TEST(dot_products_mix_types),
        TEST(transforms_are_exact_at_quarter_turns),
    };
    return cmocka_run_group_tests_name("floats", tests, NULL, NULL);
}
