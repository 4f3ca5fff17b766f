/* Runs: their plans, their turn on the workers, and their memory. */
#include <stdlib.h>

#include "rig.h"

#define INLINE_RUNS "tosad_runs_total{where=\"inline\"}"
#define MISSES "tosad_cache_misses_total"

static struct call serve(struct rig *rig, char *graph, const char *name)
{
    if (!rig->service)
        rig_start(rig);
    return rig_upload(rig, graph, name, 200, "");
}

static void start_endless(struct rig *rig, struct call calls[], size_t count)
{
    serve(rig, graph_countdown(0), "endless");
    for (size_t i = 0; i < count; i++) {
        calls[i] = (struct call){.input = 1};
        call_start_run(rig, &calls[i], "endless");
    }
}

static void cancel_all(struct rig *rig, struct call calls[], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_false(calls[i].done);
        service_cancel(calls[i].job);
        call_expect(rig, &calls[i], 499, "");
    }
}

static void a_cheap_run_stays_on_the_loop_once_measured(void **state)
{
    struct rig *rig = *state;
    rig->config.inline_us = 60 * 1000 * 1000;
    serve(rig, graph_adder(1, 1, 1), "cheap");
    serve(rig, graph_countdown(1), "loop");
    assert_non_null(rig_call(rig, "cheap", (struct call){0}, 200, "").job);
    struct call run = rig_call(rig, "cheap", (struct call){.input = 4}, 200, "");
    assert_null(run.job);
    assert_int_equal(run.first, 5);
    assert_int_equal(run.statistics.successes, 2);
    assert_null(rig_call(rig, "cheap", (struct call){.count = 2}, 400, "x").job);
    for (int i = 0; i < 3; i++)
        assert_int_equal(rig_run(rig, "loop", 1), 0);
    assert_true(rig_metric(rig, INLINE_RUNS) == 1);
}

static void a_costly_branch_never_runs_on_the_loop(void **state)
{
    struct rig *rig = *state;
    serve(rig, graph_branch(3000), "branch");
    for (int i = 0; i < 20; i++)
        assert_int_equal(rig_run(rig, "branch", 0), 0);
    assert_int_equal(rig_run(rig, "branch", 7), 7);
    assert_true(rig_metric(rig, INLINE_RUNS) == 0);
}

static void inline_runs_can_be_turned_off(void **state)
{
    struct rig *rig = *state;
    rig->config.inline_us = 0;
    serve(rig, graph_adder(1, 1, 1), "cheap");
    for (int i = 0; i < 3; i++)
        assert_int_equal(rig_run(rig, "cheap", i), i + 1);
    assert_true(rig_metric(rig, INLINE_RUNS) == 0);
    assert_true(rig_metric(rig, "tosad_runs_total{where=\"worker\"}") == 3);
}

static void options_choose_the_plan(void **state)
{
    struct rig *rig = *state;
    serve(rig, graph_adder(1, 1, 1), "a");
    struct call run = {.request = {.n_outputs = 1, .outputs = (const char *[]){"y"}}};
    rig_call(rig, "a", run, 200, "");
    assert_true(rig_metric(rig, MISSES) == 1);
    run.request.outputs = (const char *[]){"sum"};
    for (int i = 0; i < 2; i++)
        assert_string_equal(rig_call(rig, "a", run, 200, "").output, "sum");
    assert_true(rig_metric(rig, MISSES) == 2);
    run.request.strict = run.request.profile = true;
    assert_true(rig_call(rig, "a", run, 200, "").n_steps > 0);
    assert_true(rig_metric(rig, MISSES) == 3);
    run.request.outputs = (const char *[]){"nothing"};
    rig_call(rig, "a", run, 400, "nothing");
}

static void a_dynamic_graph_gets_a_plan_for_each_shape(void **state)
{
    struct rig *rig = *state;
    serve(rig, graph_adder(10, -1, 1), "open");
    const size_t counts[] = {3, 100000, 3, 1, 100000};
    for (size_t i = 0; i < 5; i++) {
        struct call run = rig_call(rig, "open", (struct call){.count = counts[i]}, 200, "");
        assert_int_equal(run.n_elements, counts[i]);
        assert_int_equal(run.last, 10 + counts[i] - 1);
    }
    assert_true(rig_metric(rig, MISSES) == 3);
}

static void a_new_shape_does_not_read_the_file_again(void **state)
{
    struct rig *rig = *state;
    char path[128];
    snprintf(path, sizeof path, "store/graphs/%s.tosa",
             serve(rig, graph_adder(1, -1, 1), "open").id);
    rig_write(rig, path, "");
    for (size_t count = 1; count < 10; count++)
        assert_int_equal(rig_call(rig, "open", (struct call){.count = count}, 200, "").last, count);
}

static void a_batch_stacks_and_names_its_first_bad_sample(void **state)
{
    struct rig *rig = *state;
    serve(rig, graph_adder(1000, 1, 1), "a");
    for (size_t samples = 2; samples < 100000; samples *= 100) {
        struct call batch = {.count = samples, .request.batch = samples};
        struct call run = rig_call(rig, "a", batch, 200, "");
        assert_int_equal(run.n_elements, samples);
        assert_int_equal(run.last, 1000 + samples - 1);
    }
    struct call batch = {.input = INT32_MAX - 9999, .count = 10000, .request.batch = 10000};
    rig_call(rig, "a", batch, 422, "sample 9000: ");
}

static void an_idle_worker_helps_a_large_run(void **state)
{
    struct rig *rig = *state;
    serve(rig, graph_square(4000), "large");
    for (int i = 0; i < 2; i++)
        assert_int_equal(rig_call(rig, "large", (struct call){.count = 4000}, 200, "").last, 3999);
    assert_true(rig_metric(rig, "tosad_helped_runs_total") >= 1);
}

static void a_slow_model_fills_only_its_own_queue(void **state)
{
    struct rig *rig = *state;
    struct call endless[5];
    rig->config.queue = 3;
    rig->config.inline_us = 0;
    start_endless(rig, endless, 5);
    rig_call(rig, "endless", (struct call){0}, 503, "--queue");
    serve(rig, graph_adder(1, 1, 1), "quick");
    serve(rig, graph_countdown(1), "unknown");
    assert_int_equal(rig_run(rig, "quick", 1), 2);
    assert_int_equal(rig_run(rig, "unknown", 5), 0);
    cancel_all(rig, endless, 5);
    assert_int_equal(rig_run(rig, "endless", 0), 0);
}

static void many_slow_models_leave_a_thread_for_a_quick_one(void **state)
{
    struct rig *rig = *state;
    struct call endless[8];
    rig->config.inline_us = 0;
    char ids[8][sizeof endless->id];
    for (int i = 0; i < 8; i++) {
        char *graph = graph_countdown(0), *padded;
        assert_true(asprintf(&padded, "%s%*s", graph, i, "") > 0);
        snprintf(ids[i], sizeof *ids, "%s", serve(rig, padded, NULL).id);
        free(graph);
    }
    for (int i = 0; i < 8; i++) {
        endless[i] = (struct call){.input = 1};
        call_start_run(rig, &endless[i], ids[i]);
    }
    serve(rig, graph_adder(1, 1, 1), "quick");
    assert_int_equal(rig_run(rig, "quick", 1), 2);
    cancel_all(rig, endless, 8);
}

static void a_deadline_ends_waiting_and_computing(void **state)
{
    struct rig *rig = *state;
    struct call endless[2], timed = {.input = 1, .request.timeout_ms = 20};
    start_endless(rig, endless, 2);
    rig_call(rig, "endless", timed, 504, "20 ms");
    cancel_all(rig, endless, 2);
    rig_call(rig, "endless", timed, 504, "20 ms");
    rig_stop(rig);
    rig->config.timeout_ms = 10;
    rig_start(rig);
    rig_call(rig, "endless", timed, 504, "10 ms (--timeout)");
}

static void an_upload_ends_at_its_deadline_and_leaves_nothing(void **state)
{
    struct rig *rig = *state;
    rig->config.timeout_ms = 1;
    rig_start(rig);
    rig_upload(rig, graph_adder(1, 1 << 19, 1 << 19), "a", 504, "--timeout");
    assert_int_equal(rig_count_files(rig, "store/graphs") + rig_count_files(rig, "store/drafts"),
                     0);
}

static void stopping_ends_every_job(void **state)
{
    struct rig *rig = *state;
    struct call endless[4], upload;
    start_endless(rig, endless, 4);
    call_start_upload(rig, &upload, graph_adder(1, 1, 1), NULL);
    assert_true(service_ready(rig->service));
    service_drain(rig->service);
    assert_false(service_ready(rig->service));
    service_stop(rig->service);
    for (int i = 0; i < 4; i++)
        call_expect(rig, &endless[i], 503, "shutting down");
    call_expect(rig, &upload, 503, "shutting down");
    rig_call(rig, "endless", (struct call){0}, 503, "shutting down");
    assert_int_equal(rig_count_files(rig, "store/drafts"), 0);
}

/* This run still has its plan to compile when the file goes. */
static void a_run_in_flight_survives_a_delete(void **state)
{
    struct rig *rig = *state;
    rig->config.inline_us = 0;
    serve(rig, graph_adder(1, -1, 1), "a");
    struct call run = {.input = 1, .hold = true};
    call_start_run(rig, &run, "a");
    EXPECT(rig, 200, "", service_delete, "a");
    uv_sem_post(&run.gate);
    call_expect(rig, &run, 200, "");
    assert_int_equal(run.first, 2);
    assert_true(rig_metric(rig, "tosad_cache_plans") == 0);
}

static void the_least_recently_used_plan_goes_and_comes_back(void **state)
{
    struct rig *rig = *state;
    enum { SIZE = 8192, MODELS = 60 };
    rig->config.memory = 2 << 20;
    serve(rig, graph_adder(0, SIZE, SIZE), "cold");
    rig_call(rig, "cold", (struct call){.count = SIZE}, 200, "");
    serve(rig, graph_adder(1, SIZE, SIZE), "hot");
    for (int i = 2; i < MODELS; i++) {
        serve(rig, graph_adder(i, SIZE, SIZE), NULL);
        assert_int_equal(rig_call(rig, "hot", (struct call){.count = SIZE}, 200, "").last, SIZE);
        assert_true(rig_metric(rig, "tosad_memory_bytes{use=\"plans\"}") <= rig->config.memory);
    }
    assert_true(rig_metric(rig, MISSES) == MODELS);
    struct call again = rig_call(rig, "cold", (struct call){.count = SIZE}, 200, "");
    assert_int_equal(again.last, SIZE - 1);
    assert_int_equal(again.statistics.successes, 2);
    assert_true(rig_metric(rig, MISSES) == MODELS + 1);
}

static void what_can_never_fit_is_refused(void **state)
{
    struct rig *rig = *state;
    rig->config.memory = 4 << 20;
    serve(rig, graph_adder(1, 1, 1), "a");
    rig_upload(rig, graph_adder(1, 1 << 28, 1), NULL, 413, "--memory");
    rig_call(rig, "a", (struct call){.count = 1 << 19, .request.batch = 1 << 19}, 413, "--memory");
    rig_expect_list(rig, "a;");
}

static void bodies_share_the_budget(void **state)
{
    struct rig *rig = *state;
    struct service_error error;
    rig->config.memory = 16 << 20;
    serve(rig, graph_adder(1, 1, 1), "small");
    serve(rig, graph_adder(1, 1 << 19, 1), "large");
    assert_false(service_reserve(rig->service, 13 << 20, &error));
    assert_int_equal(error.status, SERVICE_TOO_LARGE);
    assert_true(service_reserve(rig->service, 12 << 20, &error));
    assert_false(service_reserve(rig->service, 1 << 20, &error));
    assert_int_equal(error.status, SERVICE_BUSY);
    assert_true(service_reserve(rig->service, 1000, &error));
    assert_int_equal(rig_run(rig, "small", 1), 2);
    rig_call(rig, "large", (struct call){.count = 1 << 19}, 503, "--memory");
    service_release(rig->service, (12 << 20) + 1000);

    struct call runs[6]; /* only two fit at once, so the others wait */
    for (int i = 0; i < 6; i++) {
        runs[i] = (struct call){.count = 1 << 19};
        call_start_run(rig, &runs[i], "large");
    }
    for (int i = 0; i < 6; i++)
        call_expect(rig, &runs[i], 200, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_cheap_run_stays_on_the_loop_once_measured),
        RIG_TEST(a_costly_branch_never_runs_on_the_loop),
        RIG_TEST(inline_runs_can_be_turned_off),
        RIG_TEST(options_choose_the_plan),
        RIG_TEST(a_dynamic_graph_gets_a_plan_for_each_shape),
        RIG_TEST(a_new_shape_does_not_read_the_file_again),
        RIG_TEST(a_batch_stacks_and_names_its_first_bad_sample),
        RIG_TEST(an_idle_worker_helps_a_large_run),
        RIG_TEST(a_slow_model_fills_only_its_own_queue),
        RIG_TEST(many_slow_models_leave_a_thread_for_a_quick_one),
        RIG_TEST(a_deadline_ends_waiting_and_computing),
        RIG_TEST(an_upload_ends_at_its_deadline_and_leaves_nothing),
        RIG_TEST(stopping_ends_every_job),
        RIG_TEST(a_run_in_flight_survives_a_delete),
        RIG_TEST(the_least_recently_used_plan_goes_and_comes_back),
        RIG_TEST(what_can_never_fit_is_refused),
        RIG_TEST(bodies_share_the_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
