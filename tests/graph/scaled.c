/* Block-scaled types, and constants that stay packed. */
#include <string.h>

#include "harness.h"

static struct value *blocked(struct value *result)
{
    result->producer->attr.block_size = MX_BLOCK;
    return result;
}

/* One block that starts with the numbers, and goes on with zeros. Returns its data and scales. */
static struct value **cast_block(tosa_dtype dtype, struct numbers numbers)
{
    long double block[MX_BLOCK] = {0};
    memcpy(block, numbers.at, numbers.count * sizeof *block);
    struct value *x = input(TOSA_FP32, SHAPE(MX_BLOCK), (struct numbers){MX_BLOCK, block});
    struct node *node =
        graph_add_node(b->graph, b->block, OP_CAST_TO_BLOCK_SCALED, 1, &x, 2,
                       (struct value *[]){unranked(dtype), unranked(TOSA_FP8UE8M0)});
    blocked(node->out[0]);
    return node->out;
}

static struct value *round_trip(tosa_dtype dtype, struct numbers numbers)
{
    struct value **parts = cast_block(dtype, numbers);
    struct value *wide = blocked(INFER(CAST_FROM_BLOCK_SCALED, TOSA_FP32, parts[0], parts[1]));
    return INFER(SLICE, TOSA_FP32, wide, ENTRIES(0), ENTRIES((int64_t)numbers.count));
}

CASE(a_scale_is_that_of_the_reference_model)
{
    EXPECT(cast_block(TOSA_FP4E2M1, NUMBERS(1, -5.999))[1], 1);
    EXPECT(cast_block(TOSA_FP4E2M1, NUMBERS(1, -6))[1], 2);
    EXPECT(cast_block(TOSA_FP8E4M3, NUMBERS(448))[1], 1);
    EXPECT(cast_block(TOSA_FP8E4M3, NUMBERS(448.001))[1], 2);
    EXPECT(cast_block(TOSA_FP8E5M2, NUMBERS(57344))[1], 2);
    EXPECT(cast_block(TOSA_MXINT8, NUMBERS(127))[1], 128);
    EXPECT(cast_block(TOSA_MXINT8, NUMBERS(3.4e38))[1], 0x1p127);
    EXPECT(cast_block(TOSA_FP6E2M3, NUMBERS(0))[1], 0x1p-127);
    EXPECT(cast_block(TOSA_FP6E3M2, NUMBERS(1e-44))[1], 0x1p-127);
    EXPECT(cast_block(TOSA_FP6E3M2, NUMBERS(1, INFINITY))[1], NAN);
}

CASE(elements_round_to_nearest_even)
{
    EXPECT(round_trip(TOSA_FP4E2M1, NUMBERS(23, -1, 1.01, 3, 10, -14, 20)), 24, 0, 2, 4, 8, -16,
           16);
    EXPECT(round_trip(TOSA_FP6E2M3, NUMBERS(7.4, 0.1, -1.0625)), 7.5, 0.125, -1);
    EXPECT(round_trip(TOSA_FP6E3M2, NUMBERS(27, 0.1, -5.5)), 28, 0.125, -6);
    EXPECT(round_trip(TOSA_MXINT8, NUMBERS(-126, 2.5, 3.5)), -126, 2, 4);
    EXPECT(round_trip(TOSA_FP4E2M1, NUMBERS(1, NAN)), NAN, NAN);
}

/* Elements of 0.5 and -6 in turn. */
static struct value *packed_weights(struct shape shape)
{
    struct value *weights = constant(TOSA_FP4E2M1, shape, NUMBERS(0));
    weights->packed = true;
    memset((void *)weights->data, 0xf1, value_size(weights));
    return weights;
}

enum { DEPTH = 4096, BLOCKS = DEPTH / MX_BLOCK };

static struct value *product(struct value *weights)
{
    return blocked(INFER(MATMUL_T_BLOCK_SCALED, TOSA_FP32,
                         input(TOSA_FP4E2M1, SHAPE(2, 1, DEPTH), NUMBERS(4, 1)),
                         input(TOSA_FP8UE8M0, SHAPE(2, 1, BLOCKS), NUMBERS(0.5)), weights,
                         constant(TOSA_FP8UE8M0, SHAPE(1, 1, BLOCKS), NUMBERS(1, 2))));
}

CASE(products_scale_each_block)
{
    struct value *weights = packed_weights(SHAPE(DEPTH));
    EXPECT(product(INFER(RESHAPE, TOSA_FP4E2M1, weights, ENTRIES(1, 1, DEPTH))), -6144, -6144);
    EXPECT(blocked(INFER(CONV2D_BLOCK_SCALED, TOSA_FP32,
                         input(TOSA_FP4E2M1, SHAPE(1, 1, 1, DEPTH), NUMBERS(4, 1)),
                         input(TOSA_FP8UE8M0, SHAPE(1, 1, 1, BLOCKS), NUMBERS(0.5)),
                         packed_weights(SHAPE(1, 1, 1, DEPTH)),
                         constant(TOSA_FP8UE8M0, SHAPE(1, 1, 1, BLOCKS), NUMBERS(1, 2)),
                         SCALAR(TOSA_FP32, 44), ENTRIES(0, 0, 1, 0), ENTRIES(1, 1), ENTRIES(1, 1))),
           44, -6100);
}

CASE(only_weights_stay_packed)
{
    struct value *weights = packed_weights(SHAPE(1, 1, DEPTH));
    struct value *also_output = packed_weights(SHAPE(1, 1, DEPTH));
    build_output(b, INFER(IDENTITY, TOSA_FP4E2M1, also_output));
    build_output(b, product(also_output));
    assert_string_equal(verified(product(weights))->extensions, "EXT-MXFP");
    assert_int_equal(value_size(weights), DEPTH / 2);
    assert_int_equal(value_size(also_output), DEPTH);
    assert_true(load_float(TOSA_FP4E2M1, also_output->data, DEPTH - 1) == -6);
}

/* Returns the scales. */
static struct value *gather_blocks(int64_t index)
{
    struct value *in[] = {input(TOSA_MXINT8, SHAPE(1, 3, MX_BLOCK), NUMBERS(1)),
                          input(TOSA_FP8UE8M0, SHAPE(1, 3, 1), NUMBERS(1, 2, 4)),
                          input(TOSA_INT32, SHAPE(1, 1), NUMBERS(index)), SCALAR(TOSA_INT32, 2)};
    struct value *out[] = {unranked(TOSA_MXINT8), unranked(TOSA_FP8UE8M0)};
    graph_add_node(b->graph, b->block, OP_ROW_GATHER_BLOCK_SCALED, 4, in, 2, out);
    return blocked(out[1]);
}

CASE(scales_move_with_their_data)
{
    EXPECT(gather_blocks(1), 2, 4);
    EXPECT_UNPREDICTABLE(gather_blocks(2), "ROW_GATHER_BLOCK_SCALED");
}

CASE(blocks_must_be_whole)
{
    struct value *data = declared(TOSA_MXINT8, SHAPE(33));
    expect_refusal(
        blocked(INFER(CAST_FROM_BLOCK_SCALED, TOSA_FP32, data, declared(TOSA_FP8UE8M0, SHAPE(1)))),
        TOSA_INVALID, "a multiple of the block_size");
    data = declared(TOSA_MXINT8, SHAPE(64));
    expect_refusal(
        blocked(INFER(CAST_FROM_BLOCK_SCALED, TOSA_FP32, data, declared(TOSA_FP8UE8M0, SHAPE(1)))),
        TOSA_INVALID, "must have [2]");
    expect_refusal(HAVING(cast_block(TOSA_MXINT8, NUMBERS(1))[0], .block_size = 1), TOSA_INVALID,
                   "the block_size is 1");
}

int test_scaled(void)
{
    const struct CMUnitTest scaled[] = {
        TEST(a_scale_is_that_of_the_reference_model),
        TEST(elements_round_to_nearest_even),
        TEST(products_scale_each_block),
        TEST(only_weights_stay_packed),
        TEST(scales_move_with_their_data),
        TEST(blocks_must_be_whole),
    };
    return cmocka_run_group_tests(scaled, NULL, NULL);
}
