/* Variables that change in place, and are put back when a run fails. */
#include <stdlib.h>
#include <string.h>

#include "graph/verify.h"
#include "suite.h"

enum { HEADS = 3, SLOTS = 12, WIDTH = 5, NEW = 2, RUNS = 8 };

static struct value *build_read(struct builder *b, struct shape shape)
{
    struct value *initial = build_constant(b, TOSA_INT32, shape, -99, 99);
    struct variable *variable = pool_alloc(&b->graph->pool, 1, sizeof *variable);
    *variable = (struct variable){*initial};
    b->graph->variables = variable;
    b->graph->n_variables = 1;
    return build_node(b, OP_VARIABLE_READ, TOSA_INT32, shape, 0, NULL);
}

/* Puts new tokens in a cache, and divides that by the last input. The cache goes through `there`
 * on its way to the SCATTER, and through `back` from it. */
static struct builder cache_graph(const int32_t there[], const int32_t back[])
{
    struct builder b = builder_new(1);
    struct value *cache = build_transpose(&b, build_read(&b, SHAPE(HEADS, SLOTS, WIDTH)), there);
    struct value *indices = build_input_in(&b, TOSA_INT32, SHAPE(1, NEW), 0, 0);
    struct value *rows = build_input(&b, TOSA_INT32, SHAPE(1, NEW, HEADS * WIDTH));
    struct shape flat = SHAPE(1, SLOTS, HEADS * WIDTH), turned = shape_of(cache);
    cache = BUILD(&b, OP_SCATTER, TOSA_INT32, flat, build_reshape(&b, cache, flat), indices, rows);
    build_output(&b, cache);
    cache = build_transpose(&b, build_reshape(&b, cache, turned), back);
    cache = build_reshape(&b, cache, SHAPE(HEADS, SLOTS, WIDTH));
    graph_add_node(b.graph, b.block, OP_VARIABLE_WRITE, 1, &cache, 0, NULL);
    struct value *divisor = build_input_in(&b, TOSA_INT32, SHAPE(1, 1, 1), 1, 1);
    build_output(&b, build_binary(&b, OP_INTDIV, cache, divisor));
    tosa_error error;
    if (!graph_verify(b.graph, &error))
        fail_msg("%s", error.message);
    return b;
}

static bool run_on(struct trial *trial, void *state)
{
    trial->error.status = TOSA_OK;
    return tosa_run(trial->plan, trial->inputs, trial->outputs,
                    &(tosa_run_options){trial->arena, state}, &trial->error);
}

static bool updates_in_place(const struct trial *trial)
{
    const tosa_plan_info *info = tosa_plan_describe(trial->plan);
    for (size_t i = 0; i < info->n_steps; i++)
        if (strcmp(info->steps[i].kernel, "update") == 0)
            return true;
    return false;
}

static void assert_failure_changes_nothing(struct trial *trial, void *state, size_t size)
{
    void *before = memcpy(malloc(size), state, size);
    assert_false(run_on(trial, state));
    assert_int_equal(trial->error.status, TOSA_UNPREDICTABLE);
    assert_memory_equal(state, before, size);
    free(before);
}

static void compare_sessions(const int32_t there[], const int32_t back[], bool in_place)
{
    struct builder b = cache_graph(there, back);
    struct trial trials[] = {trial_new(&b, (tosa_compile_options){0}),
                             trial_new(&b, (tosa_compile_options){.plain = true})};
    assert_int_equal(updates_in_place(&trials[0]), in_place);
    size_t size = b.graph->info.state_size;
    void *states[] = {calloc(1, size), calloc(1, size)};
    int32_t *indices = (int32_t *)b.inputs[0], *rows = (int32_t *)b.inputs[1];
    int32_t *divisor = (int32_t *)b.inputs[2];
    for (int run = 0; run < RUNS; run++) {
        for (int i = 0; i < NEW * HEADS * WIDTH; i++)
            rows[i] = 1000 * run + i;
        indices[0] = run;
        for (int i = 0; i < 2; i++) {
            indices[1] = SLOTS;
            assert_failure_changes_nothing(&trials[i], states[i], size);
            indices[1] = run % 2 ? run : SLOTS - 1;
            *divisor = 0;
            assert_failure_changes_nothing(&trials[i], states[i], size);
            *divisor = 1;
            assert_true(run_on(&trials[i], run == RUNS - 1 ? NULL : states[i]));
        }
        assert_agree(&trials[0], &trials[1], (struct tolerance){0});
        assert_memory_equal(states[0], states[1], size);
    }
    for (int i = 0; i < 2; i++) {
        free(states[i]);
        trial_free(&trials[i]);
    }
    builder_free(&b);
}

static void a_cache_is_updated_in_place(void **state)
{
    (void)state;
    compare_sessions((int32_t[]){0, 1, 2}, (int32_t[]){0, 1, 2}, true);
    compare_sessions((int32_t[]){1, 0, 2}, (int32_t[]){1, 0, 2}, true);
    compare_sessions((int32_t[]){1, 2, 0}, (int32_t[]){2, 0, 1}, true);
}

static void a_cache_that_is_rearranged_is_copied(void **state)
{
    (void)state;
    compare_sessions((int32_t[]){1, 2, 0}, (int32_t[]){1, 2, 0}, false);
    compare_sessions((int32_t[]){1, 0, 2}, (int32_t[]){0, 1, 2}, false);
}

int test_variables(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cache_is_updated_in_place),
        cmocka_unit_test(a_cache_that_is_rearranged_is_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
