/* Blocks that call blocks, and variables. */
#include "harness.h"

/* Starts a block with one INT32 input of open size, in which building goes on. */
static struct value *enter(void)
{
    b->block = graph_add_block(b->graph, "inner");
    b->block->inputs = pool_alloc(&b->graph->pool, 1, sizeof *b->block->inputs);
    b->block->n_inputs = 1;
    return b->block->inputs[0] =
               graph_add_value(b->graph, b->block, "in", TOSA_INT32, 1, (int64_t[]){-1});
}

/* Ends that block with one output, and goes back to the main one. */
static struct block *leave(struct value *result)
{
    struct block *block = b->block;
    build_output(b, result);
    b->block = b->graph->blocks[0];
    return block;
}

static struct value *plus(struct value *x, int addend)
{
    return INFER(ADD, TOSA_INT32, x, SCALAR(TOSA_INT32, addend));
}

static struct value *branch(bool condition, struct value *x, struct block *then,
                            struct block *otherwise)
{
    return HAVING(INFER(COND_IF, TOSA_INT32, SCALAR(TOSA_BOOL, condition), x),
                  .blocks = {then, otherwise});
}

/* Each level adds 1, and names the next level twice. */
static struct block *nest(int depth, struct block *inner)
{
    for (int level = 0; level < depth; level++) {
        struct value *x = enter();
        inner = leave(plus(inner ? branch(level % 2, x, inner, inner) : x, 1));
    }
    return inner;
}

static struct value *call(struct block *block)
{
    return branch(true, VECTOR(TOSA_INT32, 100, 200), block, block);
}

CASE(blocks_nest_to_a_limit)
{
    EXPECT(call(nest(MAX_NESTING, NULL)), 100 + MAX_NESTING, 200 + MAX_NESTING);
    expect_refusal(call(nest(MAX_NESTING + 1, NULL)), TOSA_TOO_LARGE, "the limit of 32");
    expect_refusal(call(nest(5000, NULL)), TOSA_TOO_LARGE, "the limit of 32");
    assert_string_equal(verified(call(nest(6, NULL)))->level, "8K");
    start_graph();
    assert_string_equal(verified(call(nest(7, NULL)))->level, "none");
}

CASE(a_shared_block_counts_at_its_deepest_call)
{
    struct block *shared = nest(20, NULL);
    build_output(b, call(shared));
    expect_refusal(call(nest(MAX_NESTING - 19, shared)), TOSA_TOO_LARGE, "the limit of 32");
}

CASE(a_block_may_not_call_itself)
{
    struct value *x = enter();
    expect_refusal(call(leave(branch(true, x, b->block, b->block))), TOSA_INVALID, "calls itself");
    expect_refusal(call(b->block), TOSA_INVALID, "the block 'main'");
    expect_refusal(call(NULL), TOSA_INVALID, "lacks");
}

static struct block *doubling(void)
{
    struct value *x = enter();
    return leave(INFER(TILE, TOSA_INT32, x, ENTRIES(2)));
}

CASE(branches_must_agree)
{
    struct block *then = leave(enter());
    struct block *longer = doubling();
    expect_refusal(branch(true, VECTOR(TOSA_INT32, 1), then, longer), TOSA_INVALID,
                   "has the shape [1], but must have [2]");
    expect_refusal(call(leave(build_cast(b, enter(), TOSA_FP32))), TOSA_INVALID, "which is FP32");
}

static struct value *loop(struct value *x, struct block *body)
{
    struct value *in = enter();
    struct block *below = leave(INFER(GREATER, TOSA_BOOL, SCALAR(TOSA_INT32, 10), in));
    return HAVING(INFER(WHILE_LOOP, TOSA_INT32, x), .blocks = {below, body});
}

CASE(a_loop_runs_while_its_condition_holds)
{
    EXPECT(loop(VECTOR(TOSA_INT32, 0), nest(3, NULL)), 12);
    EXPECT(loop(VECTOR(TOSA_INT32, 50), nest(3, NULL)), 50);
    expect_refusal(loop(VECTOR(TOSA_INT32, 0, 0), nest(1, NULL)), TOSA_INVALID, "a single BOOL");
    expect_refusal(loop(VECTOR(TOSA_INT32, 0), doubling()), TOSA_INVALID,
                   "has the shape [1], but must have [2]");
}

/* Gives the graph one variable, INT32 [1]. */
static void declare_variable(const int32_t *initial)
{
    struct variable variable = {
        .value = {.name = "v", .dtype = TOSA_INT32, .rank = 1, .shape = {1}, .data = initial}};
    b->graph->variables = pool_copy(&b->graph->pool, &variable, sizeof variable);
    b->graph->n_variables = 1;
}

static struct value *read_variable(void)
{
    return build_node(b, OP_VARIABLE_READ, TOSA_INT32, SHAPE(-1), 0, NULL);
}

static void write_variable(struct value *value)
{
    graph_add_node(b->graph, b->block, OP_VARIABLE_WRITE, 1, &value, 0, NULL);
}

static const int32_t seven = 7;

CASE(a_variable_keeps_its_value_between_runs)
{
    declare_variable(&seven);
    write_variable(plus(read_variable(), 1));
    const tosa_graph_info *info = verified(read_variable());
    assert_string_equal(info->extensions, "EXT-VARIABLE");
    tosa_plan *plan = tosa_compile(b->graph, NULL, NULL);
    assert_non_null(plan);
    tosa_run_options options = {.state = test_calloc(1, info->state_size)};
    for (int32_t run = 1, result; run <= 3; run++) {
        assert_true(tosa_run(plan, NULL, (void *[]){&result}, &options, NULL));
        assert_int_equal(result, seven + run);
    }
    test_free(options.state);
    tosa_plan_free(plan);
}

CASE(a_variable_is_written_before_it_is_read)
{
    declare_variable(NULL);
    EXPECT_UNPREDICTABLE(read_variable(), "VARIABLE_READ");
    declare_variable(NULL);
    write_variable(VECTOR(TOSA_INT32, 3));
    EXPECT(read_variable(), 3);
    declare_variable(NULL);
    write_variable(VECTOR(TOSA_INT32, 3, 4));
    expect_refusal(read_variable(), TOSA_INVALID, "'v' has the shape [1], but must have [2]");
    expect_refusal(read_variable(), TOSA_INVALID, "no variable");
}

/* The file lists the write first, then the read, and last the operator that the write awaits. */
static struct value *write_listed_first(bool depends_on_read)
{
    declare_variable(&seven);
    struct value *sum = unranked(TOSA_INT32);
    write_variable(sum);
    struct value *read = read_variable();
    struct value *terms[] = {depends_on_read ? read : VECTOR(TOSA_INT32, 1), SCALAR(TOSA_INT32, 1)};
    graph_add_node(b->graph, b->block, OP_ADD, 2, terms, 1, &sum);
    return read;
}

CASE(reads_and_writes_keep_their_order_where_they_can)
{
    EXPECT(write_listed_first(false), 2);
    EXPECT(write_listed_first(true), seven);
}

int test_control(void)
{
    const struct CMUnitTest control[] = {
        TEST(blocks_nest_to_a_limit),
        TEST(a_shared_block_counts_at_its_deepest_call),
        TEST(a_block_may_not_call_itself),
        TEST(branches_must_agree),
        TEST(a_loop_runs_while_its_condition_holds),
        TEST(a_variable_keeps_its_value_between_runs),
        TEST(a_variable_is_written_before_it_is_read),
        TEST(reads_and_writes_keep_their_order_where_they_can),
    };
    return cmocka_run_group_tests(control, NULL, NULL);
}
