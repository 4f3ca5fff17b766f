/* A kernel that splits gives the same result in any pieces, and writes nothing outside a piece. */
#include <string.h>

#include "harness.h"

enum { KINDS = 16, DIRT = 0xa5 };

static struct value *random_result(int kind)
{
    int64_t n = pick(b, 1, 3), h = pick(b, 1, 5), w = pick(b, 1, 5), c = pick(b, 1, 4);
    struct value *x = build_input(b, TOSA_INT8, SHAPE(n, h, w, c)), *zero = SCALAR(TOSA_INT8, 3);
    struct value *weights = build_input(b, TOSA_INT8, SHAPE(1, 1, c, c));
    struct value *planes = build_input(b, TOSA_INT8, SHAPE(n, h, w));
    struct value *filters = build_input(b, TOSA_INT8, SHAPE(3, h, 1, c));
    struct value *bias = SCALAR(TOSA_INT32, 7),
                 *column = build_input(b, TOSA_INT8, SHAPE(n, 1, w, 1));
    struct value *results[KINDS] = {
        convolve(OP_CONV2D, x, filters, bias),
        convolve(OP_TRANSPOSE_CONV2D, x, filters, bias),
        convolve(OP_DEPTHWISE_CONV2D, x, weights, bias),
        INFER(MATMUL, TOSA_INT32, x, weights, zero, zero),
        HAVING(INFER(AVG_POOL2D, TOSA_INT8, x, zero, zero), .kernel = {2, 2}, .stride = {1, 1},
               .pad = {1, 1, 0, 1}, .acc_type = TOSA_INT32),
        build_binary(b, OP_BITWISE_XOR, column, x),
        build_select(b, build_input(b, TOSA_BOOL, SHAPE(1, h, 1, c)), x, column),
        build_reduce(b, OP_ARGMAX, x, (int)pick(b, 0, 3)),
        build_rescale(b, x, TOSA_INT16, (struct rescaling){.scale = 3, .per_channel = true}),
        build_cast(b, x, TOSA_BF16),
        build_transpose(b, x, (int32_t[]){2, 3, 0, 1}),
        INFER(PAD, TOSA_INT8, planes, ENTRIES(1, 0, 0, 2, pick(b, 0, 3), pick(b, 0, 3)), zero),
        INFER(TILE, TOSA_INT8, planes, ENTRIES(2, 1, 3)),
        INFER(RESHAPE, TOSA_INT8, x, ENTRIES(-1, c)),
        INFER(GATHER, TOSA_INT8, planes, build_input_in(b, TOSA_INT32, SHAPE(n, c), 0, h - 1.0)),
        HAVING(INFER(RESIZE, TOSA_INT32, x, ENTRIES(2, 1, 3, 1), ENTRIES(0, -1), ENTRIES(1, 1)),
               .bilinear = true),
    };
    results[3]->producer->attr.allow_broadcast = true;
    return results[kind];
}

static const void *data_of(const struct value *value)
{
    for (size_t i = 0; i < b->block->n_inputs; i++)
        if (b->block->inputs[i] == value)
            return b->inputs[i];
    return value->data;
}

static char *run_piece(const struct node *node, size_t begin, size_t end)
{
    const void *in[5];
    for (size_t i = 0; i < node->n_in; i++)
        in[i] = data_of(node->in[i]);
    void *out = test_malloc(value_size(node->out[0]));
    memset(out, DIRT, value_size(node->out[0]));
    assert_true(op_run(&(struct op_call){node, in, &out, begin, end, .strict = false}));
    return out;
}

CASE(pieces_make_the_whole)
{
    for (int round = 0; round < 50 * KINDS; round++, start_graph()) {
        struct value *result = random_result(round % KINDS);
        verified(result);
        assert_true(op_splits(result->producer));
        size_t count = value_count(result), size = tosa_dtype_size(result->dtype);
        size_t begin = pick(b, 0, (int64_t)count), end = pick(b, (int64_t)begin, (int64_t)count);
        char *whole = run_piece(result->producer, 0, count);
        char *piece = run_piece(result->producer, begin, end);
        memset(whole, DIRT, begin * size);
        memset(whole + end * size, DIRT, (count - end) * size);
        assert_memory_equal(piece, whole, count * size);
        test_free(whole);
        test_free(piece);
    }
}

enum { LONG = 1 << 20, LONG_KINDS = 10 };

/* A million terms, in one element of the result or in one loop of a kernel that does not split. */
static struct value *long_result(int kind)
{
    struct value *x = build_input(b, TOSA_FP32, SHAPE(LONG)), *zero = SCALAR(TOSA_FP32, 0);
    struct value *row = build_reshape(b, x, SHAPE(1, 1, LONG, 1));
    struct value *line = build_reshape(b, x, SHAPE(1, 1, LONG));
    struct value *column = build_reshape(b, x, SHAPE(1, LONG, 1));
    switch (kind) {
    case 0:
        return HAVING(INFER(MAX_POOL2D, TOSA_FP32, row), .kernel = {1, LONG}, .stride = {1, 1});
    case 1:
        return build_reduce(b, OP_REDUCE_SUM, x, 0);
    case 2:
        return build_reduce(b, OP_ARGMAX, x, 0);
    case 3:
        return convolve(OP_CONV2D, row, row, zero);
    case 4:
        return INFER(MATMUL, TOSA_FP32, line, column, zero, zero);
    case 5:
        return INFER(CONCAT, TOSA_FP32, x, x);
    case 6:
        return INFER(SCATTER, TOSA_FP32, build_reshape(b, zero, SHAPE(1, 1, 1)),
                     build_input_in(b, TOSA_INT32, SHAPE(1, LONG), 0, 0), column);
    case 7:
        return build_cast(b, x, TOSA_FP16);
    default:
        return graph_add_node(b->graph, b->block, OP_RFFT2D, 1, kind == 8 ? &line : &column, 2,
                              (struct value *[]){unranked(TOSA_FP32), unranked(TOSA_FP32)})
            ->out[0];
    }
}

static bool is_sixteenth_poll(void *polls)
{
    return ++*(int *)polls == 16;
}

CASE(long_work_has_its_price_and_can_be_cancelled)
{
    for (int kind = 0; kind < LONG_KINDS; kind++, start_graph()) {
        struct value *result = long_result(kind);
        verified(result);
        const struct node *node = result->producer;
        assert_true(op_cost(node) >= LONG && op_cost(node) < 500.0 * LONG);
        const void *in[5];
        for (size_t i = 0; i < node->n_in; i++)
            in[i] = data_of(node->in[i]) ? data_of(node->in[i]) : b->inputs[0];
        void *out[] = {test_malloc(value_size(result)), test_malloc(value_size(result))};
        void *scratch = test_malloc(op_scratch_size(node));
        tosa_error error = {0};
        int polls = 0;
        assert_false(op_run(&(struct op_call){node, in, out, 0, value_count(result), scratch,
                                              .error = &error, .cancelled = is_sixteenth_poll,
                                              .context = &polls}));
        assert_error(&error, TOSA_CANCELLED, "cancelled");
        assert_int_equal(polls, 16);
        test_free(out[0]);
        test_free(out[1]);
        test_free(scratch);
    }
}

int test_pieces(void)
{
    const struct CMUnitTest pieces[] = {
        TEST(pieces_make_the_whole),
        TEST(long_work_has_its_price_and_can_be_cancelled),
    };
    return cmocka_run_group_tests(pieces, NULL, NULL);
}
