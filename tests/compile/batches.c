/* The runner of samples. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "suite.h"

enum { SAMPLES = 7, THREADS = 3 };

/* 1000 divided by each element of each sample. */
struct division {
    struct builder b;
    struct trial trial;
    size_t count; /* in a sample */
    int32_t *in, *out;
};

static struct division division_new(int64_t count)
{
    struct division d = {builder_new(0), .count = (size_t)count};
    struct value *x = build_input(&d.b, TOSA_INT32, SHAPE(count));
    x = build_binary(&d.b, OP_INTDIV, build_scalar(&d.b, TOSA_INT32, 1, 1000), x);
    d.trial = compile_built(&d.b, x, (tosa_compile_options){.threads = THREADS});
    d.in = calloc(SAMPLES * d.count, sizeof *d.in);
    d.out = calloc(SAMPLES * d.count, sizeof *d.out);
    for (size_t i = 0; i < SAMPLES * d.count; i++)
        d.in[i] = (int32_t)(i % 999 + 1);
    return d;
}

static void division_free(struct division *d)
{
    free(d->in);
    free(d->out);
    trial_free(&d->trial);
    builder_free(&d->b);
}

static tosa_batch *start(struct division *d, size_t samples, const tosa_batch_options *options)
{
    return tosa_batch_new(d->trial.plan, samples, (const void *[]){d->in}, (void *[]){d->out},
                          options, NULL);
}

struct shared {
    tosa_batch *batch;
    size_t arena_size;
};

static void *work(void *context)
{
    const struct shared *shared = context;
    void *arena = aligned_alloc(TOSA_ALIGNMENT, shared->arena_size);
    tosa_batch_run(shared->batch, arena, NULL, NULL);
    tosa_batch_help(shared->batch, arena, NULL, NULL);
    free(arena);
    return NULL;
}

static bool run_on_threads(struct division *d, size_t samples, tosa_error *error)
{
    struct shared shared = {start(d, samples, NULL), tosa_plan_describe(d->trial.plan)->arena_size};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, &shared), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return tosa_batch_finish(shared.batch, error);
}

static void threads_share_samples_and_steps(void **state)
{
    (void)state;
    struct division d = division_new(200000);
    assert_true(tosa_plan_describe(d.trial.plan)->shareable);
    for (size_t samples = 1; samples <= SAMPLES; samples += SAMPLES - 1) {
        assert_true(run_on_threads(&d, samples, NULL));
        for (size_t i = 0; i < samples * d.count; i++)
            assert_true(d.out[i] == 1000 / d.in[i]);
    }
    division_free(&d);
}

static void the_first_sample_that_fails_is_named(void **state)
{
    (void)state;
    struct division d = division_new(200000);
    d.in[3 * d.count - 1] = d.in[3 * d.count] = 0;
    tosa_error error;
    assert_false(run_on_threads(&d, SAMPLES, &error));
    assert_int_equal(error.status, TOSA_UNPREDICTABLE);
    assert_memory_equal(error.message, "sample 2: ", strlen("sample 2: "));
    division_free(&d);
}

static void a_thread_may_leave_and_come_again(void **state)
{
    (void)state;
    struct division d = division_new(10);
    bool stay = false;
    double step_ms[1] = {0};
    tosa_batch *batch = start(&d, SAMPLES, &(tosa_batch_options){.step_ms = step_ms});
    int visits = 1;
    while (tosa_batch_run(batch, d.trial.arena, tosa_flag_is_set, &stay))
        visits++;
    assert_int_equal(visits, SAMPLES);
    assert_true(tosa_batch_finish(batch, NULL));
    assert_true(step_ms[0] > 0);

    tosa_error error;
    batch = start(&d, SAMPLES, NULL);
    tosa_batch_run(batch, d.trial.arena, tosa_flag_is_set, &stay);
    assert_false(tosa_batch_finish(batch, &error));
    assert_int_equal(error.status, TOSA_CANCELLED);
    division_free(&d);
}

/* No one of them is long enough to poll by itself. */
static void many_small_samples_can_be_cancelled(void **state)
{
    (void)state;
    enum { COUNT = 1000 };
    struct division large = division_new(COUNT), d = division_new(1);
    bool cancelled = true;
    tosa_batch_options options = {.cancelled = tosa_flag_is_set, .context = &cancelled};
    tosa_batch *batch = tosa_batch_new(d.trial.plan, COUNT, (const void *[]){large.in},
                                       (void *[]){large.out}, &options, NULL);
    assert_false(tosa_batch_run(batch, d.trial.arena, NULL, NULL));
    tosa_error error;
    assert_false(tosa_batch_finish(batch, &error));
    assert_int_equal(error.status, TOSA_CANCELLED);
    assert_int_equal(large.out[COUNT - 1], 0);
    division_free(&large);
    division_free(&d);
}

int test_batches(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_samples_and_steps),
        cmocka_unit_test(the_first_sample_that_fails_is_named),
        cmocka_unit_test(a_thread_may_leave_and_come_again),
        cmocka_unit_test(many_small_samples_can_be_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
