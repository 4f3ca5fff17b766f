/* Plans that borrow their weights from one cache, and the guard of a compilation. */
#include <stdlib.h>

#include "compile/plan.h"
#include "graph/verify.h"
#include "suite.h"

enum { DEPTH = 256, COLUMNS = 192, MAX_ROWS = 40, WEIGHTS_SIZE = DEPTH * COLUMNS * 4 };

static void finish(struct builder *b, struct value *out)
{
    tosa_error error;
    build_output(b, out);
    if (!graph_verify(b->graph, &error))
        fail_msg("%s", error.message);
}

/* Two products of any number of rows with the same weights, which folding must transpose. */
static struct builder open_products(void)
{
    struct builder b = builder_new(0);
    struct value *x = build_input(&b, TOSA_FP32, SHAPE(1, MAX_ROWS, DEPTH));
    x->shape[1] = -1;
    struct value *zero = build_scalar(&b, TOSA_FP32, 1, 0);
    struct value *weights = build_constant(&b, TOSA_FP32, SHAPE(COLUMNS, DEPTH), -1, 1);
    weights = build_transpose(&b, weights, (int32_t[]){1, 0});
    weights = build_reshape(&b, weights, SHAPE(1, DEPTH, COLUMNS));
    struct value *inputs[] = {x, build_unary(&b, OP_ABS, x)}, *sums[2];
    for (int i = 0; i < 2; i++)
        sums[i] =
            BUILD(&b, OP_MATMUL, TOSA_FP32, SHAPE(1, -1, COLUMNS), inputs[i], weights, zero, zero);
    build_output(&b, sums[0]);
    finish(&b, sums[1]);
    return b;
}

/* As trial_new, but with the weights in `cache`. */
static struct trial borrowing_trial(const struct builder *b, struct cache *cache,
                                    tosa_compile_options options)
{
    struct trial trial = trial_new(b, options);
    tosa_plan_free(trial.plan);
    free(trial.arena);
    trial.plan = compile_plan(b->graph, cache, &options, NULL, &trial.error);
    assert_non_null(trial.plan);
    trial.arena = aligned_alloc(TOSA_ALIGNMENT, tosa_plan_describe(trial.plan)->arena_size);
    return trial;
}

static void assert_borrower_agrees(const struct builder *b, struct cache *cache,
                                   tosa_compile_options options, size_t most_size)
{
    struct trial own = trial_new(b, options), borrower = borrowing_trial(b, cache, options);
    trial_run(&own, 1);
    trial_run(&borrower, 1);
    assert_agree(&borrower, &own, (struct tolerance){0});
    assert_in_range(tosa_plan_describe(borrower.plan)->size, 1, most_size);
    trial_free(&own);
    trial_free(&borrower);
}

static void weights_are_held_once_for_all_layers_and_shapes(void **state)
{
    (void)state;
    struct builder b = open_products();
    struct cache cache = {0};
    size_t first_size = 0;
    for (int64_t rows = 1; rows <= MAX_ROWS; rows += 3) {
        tosa_tensor input = {.dtype = TOSA_FP32, .rank = 3, .shape = {1, rows, DEPTH}};
        assert_borrower_agrees(&b, &cache, (tosa_compile_options){.inputs = &input},
                               WEIGHTS_SIZE / 8);
        first_size = first_size ? first_size : cache.pool.size;
    }
    assert_int_equal(cache.pool.size, first_size);
    assert_in_range(cache.pool.size, WEIGHTS_SIZE, WEIGHTS_SIZE * 6 / 5);
    pool_free(&cache.pool);
    builder_free(&b);
}

static void plans_of_any_options_share_a_cache(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct builder b = random_network(seed, seed % 2);
        struct cache cache = {0};
        const tosa_compile_options forms[] = {
            {0}, {.isa = "portable"}, {.plain = true}, {.threads = 2}, {0}};
        size_t size = 0;
        for (size_t i = 0; i < COUNT_OF(forms); i++) {
            size = cache.pool.size;
            assert_borrower_agrees(&b, &cache, forms[i], SIZE_MAX);
        }
        assert_int_equal(cache.pool.size, size);
        pool_free(&cache.pool);
        builder_free(&b);
    }
}

/* Each link is too large to be computed at once, and is read twice. */
static void a_long_chain_of_large_constants_folds(void **state)
{
    (void)state;
    struct builder b = builder_new(0);
    struct value *x = build_constant(&b, TOSA_FP32, SHAPE(80, 80), -1, 1);
    struct value *half = build_scalar(&b, TOSA_FP32, 2, 0.5);
    for (int i = 0; i < 30; i++) {
        x = build_binary(&b, OP_ADD, x, build_transpose(&b, x, (int32_t[]){1, 0}));
        x = build_reshape(&b, build_mul(&b, x, half, 0), SHAPE(80, 80));
    }
    x = build_binary(&b, OP_SUB, build_input(&b, TOSA_FP32, SHAPE(80, 80)), x);
    struct trial fast = compile_built(&b, x, (tosa_compile_options){0});
    struct trial plain = trial_new(&b, (tosa_compile_options){.plain = true});
    trial_run(&fast, 1);
    trial_run(&plain, 1);
    assert_agree(&fast, &plain, (struct tolerance){0});
    assert_int_equal(tosa_plan_describe(fast.plan)->n_steps, 1);
    trial_free(&fast);
    trial_free(&plain);
    builder_free(&b);
}

/* Its operand and its result are small, but each of the result's elements has a large window. */
static void a_costly_constant_is_left_to_the_run(void **state)
{
    (void)state;
    struct builder b = builder_new(0);
    struct value *x = build_constant(&b, TOSA_INT8, SHAPE(1, 400, 400, 1), -9, 9);
    x = BUILD(&b, OP_MAX_POOL2D, TOSA_INT8, SHAPE(1, 201, 201, 1), x);
    x->producer->attr = (struct attributes){.kernel = {200, 200}, .stride = {1, 1}};
    struct trial trial = compile_built(&b, x, (tosa_compile_options){0});
    assert_string_equal(tosa_plan_describe(trial.plan)->steps[0].operators, "MAX_POOL2D");
    trial_free(&trial);
    builder_free(&b);
}

struct allowance {
    long polls;
    size_t bytes;
};

static bool runs_out(void *context)
{
    return --((struct allowance *)context)->polls < 0;
}

static bool take_bytes(void *context, size_t size)
{
    struct allowance *left = context;
    bool granted = size <= left->bytes;
    left->bytes -= granted ? size : 0;
    return granted;
}

/* The same cache then serves a plan that is right. */
static void a_guard_stops_a_compilation_anywhere(void **state)
{
    (void)state;
    struct builder b = open_products();
    tosa_tensor input = {.dtype = TOSA_FP32, .rank = 3, .shape = {1, 5, DEPTH}};
    tosa_compile_options options = {.inputs = &input};
    for (int by_memory = 0; by_memory < 2; by_memory++) {
        tosa_plan *plan = NULL;
        for (long limit = 0; !plan; limit += limit / 4 + 1) {
            struct cache cache = {0};
            struct allowance left = {by_memory ? INT32_MAX : limit,
                                     by_memory ? (size_t)limit : SIZE_MAX};
            tosa_error error;
            plan = compile_plan(b.graph, &cache, &options,
                                &(tosa_guard){runs_out, take_bytes, &left}, &error);
            if (!plan)
                assert_int_equal(error.status, by_memory ? TOSA_NO_MEMORY : TOSA_CANCELLED);
            else if (by_memory)
                assert_true(cache.pool.size + plan->pool.size <= (size_t)limit - left.bytes);
            assert_borrower_agrees(&b, &cache, options, SIZE_MAX);
            pool_free(&cache.pool);
        }
        tosa_plan_free(plan);
    }
    builder_free(&b);
}

int test_models(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_are_held_once_for_all_layers_and_shapes),
        cmocka_unit_test(plans_of_any_options_share_a_cache),
        cmocka_unit_test(a_long_chain_of_large_constants_folds),
        cmocka_unit_test(a_costly_constant_is_left_to_the_run),
        cmocka_unit_test(a_guard_stops_a_compilation_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
