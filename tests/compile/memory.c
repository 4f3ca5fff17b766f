/* Allocations that fail, and limits. The linker sends the library's allocations through here, those
 * from pools too, since most of them would otherwise never fail. */
#include <stdio.h>
#include <stdlib.h>

#include "suite.h"

static struct {
    long made, doomed; /* the allocation with that number fails */
    long held;         /* of those from the C library */
} allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker's names */
#define WRAP(name, parameters, arguments, holds)                                                   \
    void *__real_##name parameters, *__wrap_##name parameters;                                     \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        void *memory = ++allocations.made == allocations.doomed ? NULL : __real_##name arguments;  \
        allocations.held += memory && (holds);                                                     \
        return memory;                                                                             \
    }

// clang-format off
WRAP(malloc, (size_t size), (size), true)
WRAP(calloc, (size_t count, size_t size), (count, size), true)
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size), true)
WRAP(realloc, (void *old, size_t size), (old, size), !old)
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size), !old)
WRAP(pool_alloc, (struct pool *pool, size_t count, size_t size), (pool, count, size), false)
WRAP(pool_copy, (struct pool *pool, const void *bytes, size_t size), (pool, bytes, size), false)
WRAP(pool_grow, (struct pool *pool, void *items, size_t count, size_t size), (pool, items, count, size), false)
void __real_free(void *memory), __wrap_free(void *memory);
// clang-format on

void __wrap_free(void *memory)
{
    allocations.held -= memory != NULL;
    __real_free(memory);
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

/* Fails each allocation of `attempt` in turn. It must free what it makes. */
static void fail_in_turn(bool (*attempt)(const void *, tosa_error *), const void *subject)
{
    long held = allocations.held;
    for (long doomed = 1, made = 1; doomed <= made + 1; doomed++) {
        tosa_error error = {0};
        allocations.made = 0;
        allocations.doomed = doomed;
        bool done = attempt(subject, &error);
        allocations.doomed = 0;
        made = allocations.made;
        assert_int_equal(allocations.held, held);
        if (done != (made < doomed) || (!done && error.status != TOSA_NO_MEMORY))
            fail_msg("allocation %ld of %ld: %s", doomed, made,
                     done ? "not noticed" : error.message);
        if (done)
            return;
    }
}

static bool compile(const void *graph, tosa_error *error)
{
    tosa_plan *plan = tosa_compile(graph, NULL, error);
    tosa_plan_free(plan);
    return plan;
}

struct file {
    size_t size;
    char bytes[1 << 16];
};

static bool load_and_compile(const void *subject, tosa_error *error)
{
    const struct file *file = subject;
    tosa_graph *graph = tosa_graph_load(file->bytes, file->size, error);
    tosa_compile_options options = {.n_outputs = 1, .outputs = (const char *[]){"*"}};
    tosa_plan *plan = graph ? tosa_compile(graph, &options, error) : NULL;
    tosa_plan_free(plan);
    tosa_graph_free(graph);
    return plan;
}

static void a_load_survives_each_failed_allocation(void **state)
{
    (void)state;
    static struct file file;
    const char *source = getenv("TOSAD_SOURCE"), *names[] = {"dense.json", "shapes.tosa"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/docs/examples/%s", source ? source : ".", names[i]);
        FILE *stream = fopen(path, "rb");
        assert_non_null(stream);
        file.size = fread(file.bytes, 1, sizeof file.bytes, stream);
        fclose(stream);
        fail_in_turn(load_and_compile, &file);
    }
}

static void a_compilation_survives_each_failed_allocation(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 16; seed++) {
        struct builder b = random_network(seed, seed % 4 == 0);
        fail_in_turn(compile, b.graph);
        builder_free(&b);
    }
}

static void a_run_allocates_at_most_its_arena(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct builder b = random_network(seed, seed % 2);
        struct trial trial = trial_new(&b, (tosa_compile_options){.plain = seed % 4 == 0});
        allocations.made = 0;
        trial_run(&trial, 1);
        assert_int_equal(allocations.made, 0);
        allocations.doomed = 1;
        assert_false(tosa_run(trial.plan, trial.inputs, trial.outputs, NULL, &trial.error));
        allocations.doomed = 0;
        assert_int_equal(trial.error.status, TOSA_NO_MEMORY);
        trial_free(&trial);
        builder_free(&b);
    }
}

/* Under any limit, a plan either keeps within it or is refused as too large. */
static void a_memory_limit_holds(void **state)
{
    (void)state;
    struct builder b = random_network(1, false);
    tosa_plan *plan = NULL;
    size_t limit = 1;
    for (tosa_error error; !plan; limit += plan ? 0 : limit / 8 + 1) {
        plan = tosa_compile(b.graph, &(tosa_compile_options){.memory_limit = limit}, &error);
        assert_true(plan || error.status == TOSA_TOO_LARGE);
    }
    assert_in_range(tosa_plan_describe(plan)->size + tosa_plan_describe(plan)->arena_size, 1,
                    limit);
    tosa_plan_free(plan);
    builder_free(&b);
}

/* Its result would take 4 GB. */
static void a_huge_tensor_is_refused_and_not_allocated(void **state)
{
    (void)state;
    struct builder b = builder_new(0);
    struct value *x = build_constant(&b, TOSA_FP32, SHAPE(1, 1 << 15), -1, 1);
    x = build_binary(&b, OP_ADD, x, build_reshape(&b, x, SHAPE(1 << 15, 1)));
    struct trial trial = compile_built(&b, x, (tosa_compile_options){.memory_limit = 1 << 24});
    assert_null(trial.plan);
    assert_int_equal(trial.error.status, TOSA_TOO_LARGE);
    builder_free(&b);
}

int test_memory(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_load_survives_each_failed_allocation),
        cmocka_unit_test(a_compilation_survives_each_failed_allocation),
        cmocka_unit_test(a_run_allocates_at_most_its_arena),
        cmocka_unit_test(a_memory_limit_holds),
        cmocka_unit_test(a_huge_tensor_is_refused_and_not_allocated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
