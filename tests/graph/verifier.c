/* The structure of a graph, its shapes, and what is reported about it. */
#include <string.h>

#include "harness.h"

#define NOT(x) INFER(BITWISE_NOT, TOSA_INT32, x)

static void assert_shape(const struct value *value, const char *text)
{
    assert_string_equal(shape_text(value->rank, value->shape).text, text);
}

static void reverse_nodes(void)
{
    struct node **nodes = b->block->nodes;
    for (size_t i = 0, j = b->block->n_nodes - 1; i < j; i++, j--) {
        struct node *node = nodes[i];
        nodes[i] = nodes[j];
        nodes[j] = node;
    }
}

CASE(a_long_chain_is_sorted_without_recursion)
{
    struct value *x = VECTOR(TOSA_INT32, 5);
    for (int i = 0; i < 100000; i++)
        x = NOT(x);
    reverse_nodes();
    const tosa_graph_info *info = verified(x);
    assert_int_equal(info->n_operators, 100000);
    for (size_t i = 0; i < info->n_operators; i++)
        assert_int_equal(b->block->nodes[i]->in[0]->id, i);
}

CASE(a_cycle_is_named_by_one_of_its_operators)
{
    struct value *first = NOT(VECTOR(TOSA_INT32, 5)), *last = INFER(ABS, TOSA_INT32, NOT(first));
    first->producer->in[0] = last->producer->in[0];
    reverse_nodes();
    expect_refusal(last, TOSA_INVALID, "BITWISE_NOT of 't1' into 't2': the graph has a cycle");
}

CASE(each_tensor_has_one_source)
{
    expect_refusal(NOT(unranked(TOSA_INT32)), TOSA_INVALID, "'x' is missing");
    expect_refusal(unranked(TOSA_INT32), TOSA_INVALID, "the output 'x' is missing");
    for (int source = 0; source < 3; source++) {
        struct value *x = VECTOR(TOSA_INT32, 5), *all[] = {x, NOT(x), SCALAR(TOSA_INT32, 1)};
        graph_add_node(b->graph, b->block, OP_ABS, 1, &x, 1, &all[source]);
        expect_refusal(all[source], TOSA_INVALID, "is written twice");
    }
    unranked(TOSA_INT8);
    verified(NOT(VECTOR(TOSA_INT32, 5)));
    assert_int_equal(b->block->n_values, 2);
}

CASE(sizes_are_bounded)
{
    enum { MOST = INT32_MAX };
    expect_refusal(declared(TOSA_INT8, SHAPE(3, 0)), TOSA_INVALID, "at least 1");
    expect_refusal(declared(TOSA_INT8, SHAPE(MOST, MOST, MOST)), TOSA_INVALID, "overflows");
    expect_refusal(declared(TOSA_INT8, SHAPE(MOST, MOST)), TOSA_TOO_LARGE, "limit of 1 TiB");
    expect_refusal(declared(TOSA_INT8, (struct shape){.rank = -1}), TOSA_UNSUPPORTED, "rank");
    expect_refusal(
        INFER(TILE, TOSA_INT8, declared(TOSA_INT8, SHAPE(9, 9, 9)), ENTRIES(MOST, MOST, MOST)),
        TOSA_INVALID, "TILE of 't0', 't1' into 't2': 't2' has the shape");
    expect_refusal(INFER(PAD, TOSA_INT8, VECTOR(TOSA_INT8, 1), ENTRIES(INT64_MAX, INT64_MAX),
                         SCALAR(TOSA_INT8, 0)),
                   TOSA_INVALID, "overflows a dimension");
    struct value *shape = ENTRIES(1);
    for (int i = 0; i < 60; i++)
        shape = INFER(CONCAT_SHAPE, TOSA_SHAPE, shape, shape);
    expect_refusal(shape, TOSA_TOO_LARGE, "64 entries");
}

CASE(types_and_counts_are_checked)
{
    struct value *x = VECTOR(TOSA_INT8, 1);
    expect_refusal(INFER(ADD, TOSA_INT8, x, x), TOSA_INVALID, "the types INT8, INT8 to INT8");
    expect_refusal(INFER(ADD, TOSA_INT32, VECTOR(TOSA_INT32, 1), VECTOR(TOSA_FP32, 1)),
                   TOSA_INVALID, "is FP32, but must be INT32");
    expect_refusal(INFER(ADD, TOSA_INT32, VECTOR(TOSA_INT32, 1)), TOSA_INVALID, "but takes 2");
    x = declared(TOSA_INT8, SHAPE(1, 1, 1, 1));
    expect_refusal(HAVING(convolve(OP_CONV2D, x, x, SCALAR(TOSA_INT32, 0)), .acc_type = TOSA_FP32),
                   TOSA_INVALID, "with acc_type FP32");
}

CASE(long_names_leave_room_for_the_rule)
{
    char name[2001] = "";
    for (size_t at = 0; at < sizeof name - 1; at += 2)
        memcpy(name + at, "é", 3);
    struct value *x = VECTOR(TOSA_INT8, 1);
    struct value *result =
        HAVING(INFER(CONCAT, TOSA_INT8, x, x, x, x, x, x, x, x, x, x), .axis = 1);
    x->name = result->name = result->producer->location = name;
    expect_refusal(result, TOSA_INVALID, "é...': the axis is 1, but the input has rank 1 (at é");
}

static struct value *reshape(struct shape from, struct shape to)
{
    return INFER(RESHAPE, TOSA_INT8, declared(TOSA_INT8, from), build_shape(b, to));
}

CASE(reshape_infers_one_dimension)
{
    expect_refusal(reshape(SHAPE(4, 6), SHAPE(-1, 5)), TOSA_INVALID, "number of elements");
    expect_refusal(reshape(SHAPE(4, 6), SHAPE(-1, -1)), TOSA_INVALID, "one -1");
    expect_refusal(reshape(SHAPE(4, 6), SHAPE(0, -1)), TOSA_INVALID, "positive");
    EXPECT(BUILD(b, OP_RESHAPE, TOSA_INT8, SHAPE(2, 1), VECTOR(TOSA_INT8, 1, 2), ENTRIES(-1, -1)),
           1, 2);
    struct value *result = reshape(SHAPE(4, 6), SHAPE(2, -1, 4));
    assert_false(verified(result)->dynamic);
    assert_shape(result, "[2, 3, 4]");
}

#define SHAPES(op, ...) INFER(op##_SHAPE, TOSA_SHAPE, __VA_ARGS__)

CASE(shape_operators_are_evaluated)
{
    EXPECT(SHAPES(DIV_CEIL, ENTRIES(7, 8, 0), ENTRIES(4, 4, 1)), 2, 2, 0);
    EXPECT(SHAPES(MOD, SHAPES(MUL, ENTRIES(7), ENTRIES(3)), SHAPES(EXP2, ENTRIES(3))), 5);
    EXPECT(SHAPES(LOG2_CEIL, ENTRIES(1, 2, 5, 8)), 0, 1, 3, 3);
    EXPECT(SHAPES(SLICE, SHAPES(CONCAT, ENTRIES(1, 2), ENTRIES(3, 4)), SCALAR(TOSA_INT32, 1),
                  SCALAR(TOSA_INT32, 2)),
           2, 3);
    expect_refusal(SHAPES(DIV_FLOOR, ENTRIES(1), ENTRIES(0)), TOSA_UNPREDICTABLE, "divisor");
    expect_refusal(SHAPES(EXP2, ENTRIES(63)), TOSA_UNPREDICTABLE, "exponent");
    expect_refusal(SHAPES(MUL, ENTRIES(INT64_MAX), ENTRIES(2)), TOSA_UNPREDICTABLE, "overflows");
    expect_refusal(SHAPES(EXP2, VECTOR(TOSA_SHAPE, 1)), TOSA_UNSUPPORTED, "is a shape");
}

static void assert_bad_shape(tosa_tensor given, const char *text)
{
    tosa_error error = {0};
    assert_null(graph_specialize(b->graph, &given, &error));
    assert_error(&error, TOSA_BAD_INPUT, text);
}

CASE(inputs_close_open_dimensions)
{
    struct value *x = declared(TOSA_INT8, SHAPE(-1, 6));
    struct value *half = SHAPES(DIV_FLOOR, INFER(DIM, TOSA_SHAPE, x), ENTRIES(2));
    struct value *result = INFER(RESHAPE, TOSA_INT8, x, SHAPES(CONCAT, half, ENTRIES(12)));
    assert_true(verified(result)->dynamic);

    tosa_graph *closed =
        graph_specialize(b->graph, &(tosa_tensor){.rank = 2, .shape = {10, 6}}, NULL);
    assert_non_null(closed);
    assert_int_equal(closed->blocks[0]->n_nodes, 1);
    assert_shape(closed->blocks[0]->outputs[0], "[5, 12]");
    tosa_graph_free(closed);
    assert_shape(result, "[-1, -1]");

    assert_bad_shape((tosa_tensor){.rank = 2, .shape = {9, 6}}, "do not suit RESHAPE");
    assert_bad_shape((tosa_tensor){.rank = 2, .shape = {2, 5}}, "the graph takes [-1, 6]");
    assert_bad_shape((tosa_tensor){.rank = 2, .shape = {0, 6}}, "has the shape [0, 6]");
    assert_bad_shape((tosa_tensor){.rank = 1, .shape = {2}}, "has the shape [2]");
}

CASE(a_dynamic_graph_is_checked_as_far_as_it_shows)
{
    expect_refusal(
        INFER(ADD, TOSA_FP32, declared(TOSA_FP32, SHAPE(-1, 3)), declared(TOSA_FP32, SHAPE(-1, 4))),
        TOSA_INVALID, "does not broadcast");
    struct value *sum = INFER(ADD, TOSA_FP32, declared(TOSA_FP32, SHAPE(-1, -1, 1, 5)),
                              declared(TOSA_FP32, SHAPE(1, 3, -1, -1)));
    verified(sum);
    assert_shape(sum, "[-1, 3, -1, 5]");
}

static struct value *rescale(struct value *x, bool from_unsigned)
{
    return build_rescale(b, x, TOSA_INT8,
                         (struct rescaling){.scale = 1,
                                            .input_unsigned = from_unsigned,
                                            .output_unsigned = !from_unsigned});
}

CASE(signs_pass_through_operators_that_move)
{
    struct value *pixels = VECTOR(TOSA_INT8, 1), *both = VECTOR(TOSA_INT8, 1);
    struct value *scores = rescale(rescale(build_reshape(b, pixels, SHAPE(1)), true), false);
    build_output(b, INFER(PAD, TOSA_INT8, scores, ENTRIES(1, 1), SCALAR(TOSA_INT8, 0)));
    build_output(b, INFER(CONCAT, TOSA_INT8, scores, both));
    build_output(b, rescale(both, true));
    const tosa_signature *signature = &verified(INFER(BITWISE_NOT, TOSA_INT8, both))->signature;
    assert_int_equal(signature->inputs[0].dtype, TOSA_UINT8);
    assert_int_equal(signature->inputs[1].dtype, TOSA_INT8);
    assert_int_equal(signature->outputs[0].dtype, TOSA_UINT8);
    for (size_t i = 1; i < signature->n_outputs; i++)
        assert_int_equal(signature->outputs[i].dtype, TOSA_INT8);
}

static void expect_needs(struct value *result, const char *needs)
{
    const tosa_graph_info *info = verified(result);
    char text[256];
    snprintf(text, sizeof text, "%s/%s/%s", info->profiles, info->extensions, info->level);
    assert_string_equal(text, needs);
    start_graph();
}

static struct value *pool(tosa_dtype dtype, int size)
{
    return HAVING(INFER(MAX_POOL2D, dtype, declared(dtype, SHAPE(1, 1, size, 1))),
                  .kernel = {1, size}, .stride = {1, 1});
}

CASE(needs_are_reported)
{
    expect_needs(pool(TOSA_INT8, 8192), "PRO-INT//8K");
    expect_needs(pool(TOSA_INT16, 8193), "PRO-INT/EXT-INT16/none");
    expect_needs(build_cast(b, pool(TOSA_BF16, 2), TOSA_INT8), "PRO-FP/EXT-BF16/8K");
    expect_needs(NOT(build_cast(b, VECTOR(TOSA_FP16, 1), TOSA_INT32)), "PRO-INT PRO-FP//8K");
    expect_needs(NOT(declared(TOSA_INT32, SHAPE(1 << 15, 1 << 15))), "PRO-INT//none");
    expect_needs(build_cast(b, VECTOR(TOSA_INT32, 1), TOSA_INT64), "PRO-INT/EXT-INT64/8K");
}

int test_verifier(void)
{
    const struct CMUnitTest verifier[] = {
        TEST(a_long_chain_is_sorted_without_recursion),
        TEST(a_cycle_is_named_by_one_of_its_operators),
        TEST(each_tensor_has_one_source),
        TEST(sizes_are_bounded),
        TEST(types_and_counts_are_checked),
        TEST(long_names_leave_room_for_the_rule),
        TEST(reshape_infers_one_dimension),
        TEST(shape_operators_are_evaluated),
        TEST(inputs_close_open_dimensions),
        TEST(a_dynamic_graph_is_checked_as_far_as_it_shows),
        TEST(signs_pass_through_operators_that_move),
        TEST(needs_are_reported),
    };
    return cmocka_run_group_tests(verifier, NULL, NULL);
}
