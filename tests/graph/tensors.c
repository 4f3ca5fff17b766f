/* Windows, indices and layouts, on numbers small enough to follow by hand. */
#include "harness.h"

static struct value *counting(tosa_dtype dtype, struct shape shape)
{
    return input(dtype, shape, NUMBERS(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
}

/* The row 1, 2, 3 with the taps 10, 1 and a bias of 100. */
static struct value *along_a_row(enum op op, int stride, int dilation, int before, int after)
{
    struct shape taps = op == OP_DEPTHWISE_CONV2D ? SHAPE(1, 2, 1, 1) : SHAPE(1, 1, 2, 1);
    return HAVING(convolve(op, counting(TOSA_INT8, SHAPE(1, 1, 3, 1)),
                           constant(TOSA_INT8, taps, NUMBERS(10, 1)), SCALAR(TOSA_INT32, 100)),
                  .stride = {1, stride}, .dilation = {1, dilation}, .pad = {0, 0, before, after},
                  .acc_type = TOSA_INT32);
}

CASE(convolutions_skip_their_padding)
{
    EXPECT(along_a_row(OP_CONV2D, 1, 1, 2, 1), 100, 101, 112, 123, 130);
    EXPECT(along_a_row(OP_CONV2D, 2, 2, 1, 1), 102, 120);
    EXPECT(along_a_row(OP_DEPTHWISE_CONV2D, 1, 2, 1, 1), 102, 113, 120);
    EXPECT(along_a_row(OP_TRANSPOSE_CONV2D, 1, 1, 0, 0), 110, 121, 132, 103);
    EXPECT(along_a_row(OP_TRANSPOSE_CONV2D, 3, 1, -1, 1), 101, 100, 120, 102, 100, 130, 103, 100);
    EXPECT(along_a_row(OP_TRANSPOSE_CONV2D, 1, 1, 2, -1), 100, 100, 110, 121, 132);
    EXPECT(convolve(OP_CONV3D, counting(TOSA_INT16, SHAPE(1, 3, 1, 1, 2)),
                    constant(TOSA_INT8, SHAPE(1, 2, 1, 1, 2), NUMBERS(1, 0, 0, 10)),
                    SCALAR(TOSA_INT48, 0x1p40)),
           0x1p40 + 41, 0x1p40 + 63);
}

CASE(a_vast_window_costs_only_what_it_covers)
{
    enum { VAST = INT32_MAX - 2 };
    EXPECT(along_a_row(OP_CONV2D, 1, VAST, VAST, 0), 101, 102, 103);
    EXPECT(HAVING(INFER(MAX_POOL2D, TOSA_INT8, counting(TOSA_INT8, SHAPE(1, 2, 2, 1))),
                  .kernel = {VAST, VAST}, .stride = {1, 1}, .pad = {VAST - 1, 0, VAST - 1, 0}),
           1, 2, 3, 4);
}

CASE(adaptive_pools_read_their_operands)
{
    EXPECT(INFER(MAX_POOL2D_ADAPTIVE, TOSA_INT8, counting(TOSA_INT8, SHAPE(1, 2, 3, 1)),
                 ENTRIES(2, 2), ENTRIES(1, 2), ENTRIES(0, 0, 1, 0)),
           4, 6);
    EXPECT(HAVING(INFER(AVG_POOL2D_ADAPTIVE, TOSA_INT8, counting(TOSA_INT8, SHAPE(1, 2, 3, 1)),
                        SCALAR(TOSA_INT8, 1), SCALAR(TOSA_INT8, 20), ENTRIES(2, 2), ENTRIES(1, 2),
                        ENTRIES(0, 0, 1, 0)),
                  .acc_type = TOSA_INT32),
           22, 23);
}

static struct value *product(enum op op, struct shape left, struct shape right, bool broadcast)
{
    return HAVING(BUILD(b, op, TOSA_INT32, (struct shape){.rank = -1}, counting(TOSA_INT8, left),
                        counting(TOSA_INT8, right), SCALAR(TOSA_INT8, 1), SCALAR(TOSA_INT8, 0)),
                  .allow_broadcast = broadcast);
}

CASE(matrix_products_broadcast_their_batches)
{
    EXPECT(product(OP_MATMUL, SHAPE(2, 1, 2), SHAPE(2, 2, 2), false), 3, 4, 31, 36);
    EXPECT(product(OP_MATMUL, SHAPE(2, 1, 2), SHAPE(2, 2), true), 3, 4, 11, 16);
    EXPECT(product(OP_MATMUL_T, SHAPE(2, 1, 1, 2), SHAPE(2, 1, 2), false), 2, 4, 8, 18);
    expect_refusal(product(OP_MATMUL, SHAPE(2, 1, 2), SHAPE(1, 2, 2), false), TOSA_INVALID,
                   "the same batch");
}

static struct value *indices(struct numbers numbers)
{
    return input(TOSA_INT32, SHAPE(1, (int64_t)numbers.count), numbers);
}

#define ROWS counting(TOSA_INT16, SHAPE(1, 3, 2))
#define GATHER(...) INFER(GATHER, TOSA_INT16, ROWS, indices(NUMBERS(__VA_ARGS__)))
#define SCATTER(...)                                                                               \
    INFER(SCATTER, TOSA_INT16, ROWS, indices(NUMBERS(__VA_ARGS__)),                                \
          input(TOSA_INT16, SHAPE(1, 2, 2), NUMBERS(10, 20, 30, 40)))
#define ROW_GATHER(index, count)                                                                   \
    BUILD(b, OP_ROW_GATHER, TOSA_INT16, SHAPE(1, 2, 2), ROWS, indices(NUMBERS(index)),             \
          VECTOR(TOSA_INT32, count))

CASE(indices_are_checked)
{
    EXPECT(GATHER(2, 0, 2), 5, 6, 1, 2, 5, 6);
    EXPECT_UNPREDICTABLE(GATHER(0, 3), "the index 3 is outside the range 0 to 2 at element 1");
    EXPECT_UNPREDICTABLE(GATHER(-1), "the index -1");
    EXPECT(SCATTER(2, 0), 30, 40, 3, 4, 10, 20);
    EXPECT_LENIENT(SCATTER(1, 1), "the index 1 repeats", 1, 2, 30, 40, 5, 6);
    EXPECT_UNPREDICTABLE(SCATTER(0, 3), "the index 3");
    EXPECT(ROW_GATHER(1, 2), 3, 4, 5, 6);
    EXPECT_UNPREDICTABLE(ROW_GATHER(2, 2), "outside the range 0 to 1");
    expect_failure(ROW_GATHER(0, 3), TOSA_INVALID, "row_count of 3");
    expect_failure(ROW_GATHER(0, -1), TOSA_INVALID, "row_count of -1");
}

#define GRID counting(TOSA_INT32, SHAPE(2, 3))

CASE(elements_move)
{
    EXPECT(INFER(PAD, TOSA_INT32, GRID, ENTRIES(0, 1, 1, 0), VECTOR(TOSA_INT32, 9)), 9, 1, 2, 3, 9,
           4, 5, 6, 9, 9, 9, 9);
    EXPECT(INFER(TILE, TOSA_INT32, GRID, ENTRIES(1, 2)), 1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6);
    EXPECT(HAVING(INFER(REVERSE, TOSA_INT32, GRID), .axis = 1), 3, 2, 1, 6, 5, 4);
    EXPECT(build_transpose(b, GRID, (int32_t[]){1, 0}), 1, 4, 2, 5, 3, 6);
    EXPECT(INFER(SLICE, TOSA_INT32, GRID, ENTRIES(0, 1), ENTRIES(-1, -1)), 2, 3, 5, 6);
    EXPECT(HAVING(INFER(CONCAT, TOSA_INT32, GRID, counting(TOSA_INT32, SHAPE(2, 1))), .axis = 1), 1,
           2, 3, 1, 4, 5, 6, 2);
    EXPECT(INFER(SELECT, TOSA_INT32, input(TOSA_BOOL, SHAPE(1, 3), NUMBERS(1, 0, 1)), GRID,
                 input(TOSA_INT32, SHAPE(2, 1), NUMBERS(-1, -2))),
           1, -1, 3, 4, -2, 6);
}

/* The row 10, 20 at twice its size, from half a pixel before it to half a pixel after. */
static struct value *resize(tosa_dtype from, tosa_dtype to, bool bilinear)
{
    return HAVING(INFER(RESIZE, to, input(from, SHAPE(1, 1, 2, 1), NUMBERS(10, 20)),
                        ENTRIES(1, 1, 2, 1), ENTRIES(0, -1), ENTRIES(0, 1)),
                  .bilinear = bilinear);
}

CASE(resize_keeps_to_the_image)
{
    EXPECT(resize(TOSA_INT8, TOSA_INT8, false), 10, 10, 20, 20, 20);
    EXPECT(resize(TOSA_INT8, TOSA_INT32, true), 20, 20, 30, 40, 40);
    EXPECT(resize(TOSA_FP16, TOSA_FP16, true), 10, 10, 15, 20, 20);
    expect_refusal(resize(TOSA_INT8, TOSA_INT8, true), TOSA_INVALID, "BILINEAR");
}

int test_tensors(void)
{
    const struct CMUnitTest tensors[] = {
        TEST(convolutions_skip_their_padding),
        TEST(a_vast_window_costs_only_what_it_covers),
        TEST(adaptive_pools_read_their_operands),
        TEST(matrix_products_broadcast_their_batches),
        TEST(indices_are_checked),
        TEST(elements_move),
        TEST(resize_keeps_to_the_image),
    };
    return cmocka_run_group_tests(tensors, NULL, NULL);
}
