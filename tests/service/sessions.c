/* Sessions: their turns, their variables, and the outputs that a card feeds back. */
#include "rig.h"

static struct call serve(struct rig *rig, char *graph, const char *name)
{
    if (!rig->service)
        rig_start(rig);
    return rig_upload(rig, graph, name, 200, "");
}

static int32_t add_to(struct rig *rig, const char *session, int32_t x)
{
    return rig_call(rig, "sum", (struct call){.input = x, .request.session = session}, 200, "")
        .first;
}

static void expect_no_session(struct rig *rig, const char *session)
{
    rig_call(rig, "sum", (struct call){.request.session = session}, 404, "no session");
}

static void sessions_keep_their_variables_apart(void **state)
{
    struct rig *rig = *state;
    rig->config.max_sessions = 2;
    serve(rig, graph_accumulator(), "sum");
    expect_no_session(rig, "a");
    EXPECT(rig, 200, "", service_start_session, "sum", "a");
    EXPECT(rig, 200, "", service_start_session, "sum", "b");
    EXPECT(rig, 503, "--max-sessions", service_start_session, "sum", "c");
    assert_int_equal(add_to(rig, "a", 1), 1);
    assert_int_equal(add_to(rig, "b", 10), 10);
    assert_int_equal(add_to(rig, NULL, 5), 5);
    assert_int_equal(add_to(rig, "a", 1), 2);
    EXPECT(rig, 200, "", service_start_session, "sum", "a");
    assert_int_equal(add_to(rig, "a", 1), 1);
    EXPECT(rig, 200, "", service_end_session, "sum", "a");
    EXPECT(rig, 404, "no session", service_end_session, "sum", "a");
    assert_true(rig_metric(rig, "tosad_memory_bytes{use=\"sessions\"}") > 0);
    EXPECT(rig, 200, "", service_delete, "sum");
    assert_true(rig_metric(rig, "tosad_memory_bytes{use=\"sessions\"}") == 0);
}

static void the_runs_of_a_session_take_turns(void **state)
{
    struct rig *rig = *state;
    rig->config.inline_us = 0;
    serve(rig, graph_accumulator(), "sum");
    struct call runs[20];
    for (int i = 0; i < 20; i++) {
        runs[i] = (struct call){
            .input = 1,
            .request = {.session = "s", .session_start = i == 0, .session_end = i == 19}};
        call_start_run(rig, &runs[i], "sum");
    }
    struct call late = {.request.session = "s"};
    call_start_run(rig, &late, "sum");
    service_cancel(runs[10].job);
    call_expect(rig, &runs[10], 499, "");
    for (int i = 0; i < 20; i++)
        if (i != 10) {
            call_expect(rig, &runs[i], 200, "");
            assert_int_equal(runs[i].first, i < 10 ? i + 1 : i);
        }
    call_expect(rig, &late, 404, "no session");
}

static void a_failed_batch_leaves_the_session_as_it_was(void **state)
{
    struct rig *rig = *state;
    serve(rig, graph_accumulator(), "sum");
    EXPECT(rig, 200, "", service_start_session, "sum", "s");
    struct call batch = {.input = 1, .count = 3, .request = {.session = "s", .batch = 3}};
    assert_int_equal(rig_call(rig, "sum", batch, 200, "").last, 6);
    batch.input = 1 << 30;
    rig_call(rig, "sum", batch, 422, "sample 1");
    assert_int_equal(add_to(rig, "s", 0), 6);
}

static void a_session_stays_with_its_hash_and_expires(void **state)
{
    struct rig *rig = *state;
    struct call model = serve(rig, graph_accumulator(), "sum");
    EXPECT(rig, 200, "", service_start_session, "sum", "s");
    add_to(rig, "s", 4);
    serve(rig, graph_adder(1, 1, 1), "sum");
    expect_no_session(rig, "s");
    assert_int_equal(rig_call(rig, model.id, (struct call){.request.session = "s"}, 200, "").first,
                     4);

    rig_stop(rig);
    rig->config.session_idle_ms = 5;
    rig_start(rig);
    EXPECT(rig, 200, "", service_start_session, "sum", "s");
    rig_pause(rig, 10);
    expect_no_session(rig, "s");
}

/* The graph "sum" adds its input to a total, one way or another. */
static void check_that_failures_change_nothing(struct rig *rig)
{
    EXPECT(rig, 200, "", service_start_session, "sum", "s");
    for (int flags = 0; flags < 4; flags++) {
        assert_int_equal(add_to(rig, "s", 1), flags + 1);
        struct call run = {
            .input = 5,
            .refuses = true,
            .request = {.session = "s", .session_start = flags & 1, .session_end = flags & 2}};
        rig_call(rig, "sum", run, 400, "refused");
        run.count = 2;
        rig_call(rig, "sum", run, 400, "x");
        run.count = 1;
        run.input = INT32_MAX;
        run.request.session_start = false;
        run.request.strict = true;
        rig_call(rig, "sum", run, 422, "");

        struct call cancelled = {.input = 5, .request = run.request};
        call_start_run(rig, &cancelled, "sum");
        uv_sleep(5); /* most likely it has computed by then, though the loop does not know */
        service_cancel(cancelled.job);
        call_expect(rig, &cancelled, 499, "");
    }
    struct call last = {.request = {.session = "s", .session_end = true}};
    assert_int_equal(rig_call(rig, "sum", last, 200, "").first, 4);
    expect_no_session(rig, "s");
    assert_true(rig_metric(rig, "tosad_memory_bytes{use=\"sessions\"}") == 0);
}

static void a_failed_run_neither_changes_variables_nor_ends_its_session(void **state)
{
    struct rig *rig = *state;
    rig->config.inline_us = 0;
    serve(rig, graph_accumulator(), "sum");
    check_that_failures_change_nothing(rig);
}

static void a_failed_run_feeds_nothing_back(void **state)
{
    struct rig *rig = *state;
    rig->config.inline_us = 0;
    serve(rig, graph_recurrent(), "sum");
    rig_set_card(rig, "sum", "{\"state\": {\"before\": \"y\"}}", 200, "");
    check_that_failures_change_nothing(rig);
    rig_call(rig, "sum", (struct call){0}, 400, "before");
}

static void a_cache_grows_in_its_session_and_counts_in_the_budget(void **state)
{
    struct rig *rig = *state;
    serve(rig, graph_growing(), "sum");
    rig_set_card(rig, "sum", "{\"state\": {\"before\": \"all\"}}", 200, "");
    EXPECT(rig, 200, "", service_start_session, "sum", "s");
    double size = 0;
    for (int i = 1; i <= 5; i++) {
        assert_int_equal(add_to(rig, "s", i), i);
        assert_true(rig_metric(rig, "tosad_memory_bytes{use=\"sessions\"}") > size);
        size = rig_metric(rig, "tosad_memory_bytes{use=\"sessions\"}");
    }
    struct call run = {
        .input = 6,
        .request = {.session = "s", .n_outputs = 1, .outputs = (const char *[]){"all"}}};
    run = rig_call(rig, "sum", run, 200, "");
    assert_true(run.n_elements == 7 && run.first == 0 && run.last == 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(sessions_keep_their_variables_apart),
        RIG_TEST(the_runs_of_a_session_take_turns),
        RIG_TEST(a_failed_batch_leaves_the_session_as_it_was),
        RIG_TEST(a_session_stays_with_its_hash_and_expires),
        RIG_TEST(a_failed_run_neither_changes_variables_nor_ends_its_session),
        RIG_TEST(a_failed_run_feeds_nothing_back),
        RIG_TEST(a_cache_grows_in_its_session_and_counts_in_the_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
