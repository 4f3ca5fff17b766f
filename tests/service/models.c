/* Uploads, names, cards, and the store that keeps them. */
#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rig.h"
#include "service/file.h"

static struct call upload(struct rig *rig, int value, const char *name)
{
    return rig_upload(rig, graph_adder(value, 1, 1), name, 200, "");
}

static const char *stored(const char *id)
{
    static char relative[128];
    snprintf(relative, sizeof relative, "store/graphs/%s.tosa", id);
    return relative;
}

static void expect_no_start(struct rig *rig, const char *words)
{
    struct service_error error;
    assert_null(service_new(&rig->loop, &rig->config, &error));
    if (!strstr(error.message, words))
        fail_msg("'%s' is not in '%s'", words, error.message);
}

static void the_id_is_sha256(void **state)
{
    (void)state;
    char id[SERVICE_ID_LENGTH + 1];
    file_hash("abc", 3, NULL, id);
    assert_string_equal(id, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

static void a_model_answers_to_hash_prefix_and_name(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct call model = upload(rig, 7, "seven");
    assert_true(model.created);
    assert_false(upload(rig, 7, NULL).created);
    assert_int_equal(rig_run(rig, "seven", 1), 8);
    assert_int_equal(rig_run(rig, model.id, 2), 9);
    for (char *digit = model.id; *digit; digit++)
        *digit = toupper(*digit);
    assert_int_equal(rig_run(rig, model.id, 3), 10);
    model.id[12] = '\0';
    assert_int_equal(rig_run(rig, model.id, 4), 11);
    model.id[11] = '\0';
    rig_expect_missing(rig, model.id);
    rig_expect_missing(rig, "../format");
    rig_expect_missing(rig, "");
}

static void a_shared_prefix_is_refused(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct call model = upload(rig, 1, NULL);
    model.id[40] = model.id[40] == '0' ? '1' : '0';
    rig_pause(rig, 20); /* or the folder's time may stay as it was */
    rig_write(rig, stored(model.id), "");
    model.id[40] = '\0';
    rig_call(rig, model.id, (struct call){0}, 400, "more digits");
}

static void uploads_at_once_compile_once(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct call calls[8];
    size_t created = 0;
    for (size_t i = 0; i < 8; i++)
        call_start_upload(rig, &calls[i], graph_adder(1, 1000, 1000), NULL);
    for (size_t i = 0; i < 8; i++) {
        call_expect(rig, &calls[i], 200, "");
        created += calls[i].created;
    }
    assert_int_equal(created, 1);
    assert_true(rig_metric(rig, "tosad_cache_misses_total") == 1);
    assert_int_equal(rig_count_files(rig, "store/drafts"), 0);
}

static void names_move_and_guard_their_model(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct call one = upload(rig, 1, "a"), two = upload(rig, 2, NULL);
    EXPECT(rig, 200, "", service_set_name, "b", "a");
    rig_expect_list(rig, "a b;;");
    EXPECT(rig, 409, "points to", service_delete, one.id);
    EXPECT(rig, 409, "'b'", service_delete, "a");
    assert_int_equal(rig_run(rig, "b", 0), 1);
    EXPECT(rig, 200, "", service_set_name, "b", two.id);
    assert_int_equal(rig_run(rig, "b", 0), 2);
    EXPECT(rig, 200, "", service_delete, "a");
    rig_expect_missing(rig, "a");
    rig_expect_missing(rig, one.id);
    EXPECT(rig, 404, "", service_set_name, "c", one.id);
    EXPECT(rig, 200, "", service_drop_name, "b");
    EXPECT(rig, 404, "", service_drop_name, "b");
    EXPECT(rig, 200, "", service_delete, two.id);
    rig_expect_list(rig, "");
    assert_true(rig_metric(rig, "tosad_memory_bytes{use=\"plans\"}") == 0);
}

static void a_name_is_never_a_path_or_a_hash(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    char longest[SERVICE_MAX_NAME + 2] = "";
    memset(longest, 'n', SERVICE_MAX_NAME + 1);
    const char *bad[] = {"", ".", "..", "../up", "a/b", "0123456789aB", "a\nb", "\xff", longest};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        rig_upload(rig, graph_adder(1, 1, 1), bad[i], 400, "cannot name");
    const char *good[] = {"<script> \"%2f\\", "caf\xc3\xa9", "0123456789a", "-rf", longest + 1};
    for (int i = 0; i < (int)(sizeof good / sizeof *good); i++) {
        upload(rig, i, good[i]);
        assert_int_equal(rig_run(rig, good[i], 0), i);
    }
}

static void a_bad_graph_leaves_nothing(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    rig_upload(rig, strdup(""), "a", 400, "");
    rig_upload(rig, strdup("{regions: ["), "a", 400, "");
    rig_upload(rig, graph_adder(1, 3, 2), "a", 422, "ADD");
    rig_expect_list(rig, "");
    assert_int_equal(rig_count_files(rig, "store/drafts"), 0);
    assert_true(rig_metric(rig, "tosad_cache_plans") == 0);
}

static void a_restart_keeps_all_but_abandoned_drafts(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    upload(rig, 5, "five");
    rig_stop(rig);
    rig_write(rig, "store/drafts/tosad-0123456789abcdef", "half a gra");
    rig_start(rig);
    assert_int_equal(rig_run(rig, "five", 1), 6);
    assert_int_equal(rig_count_files(rig, "store/drafts"), 0);
}

/* What a release wrote must open in every later one, so this spells format 1 out. */
static void format_1_opens_and_a_later_one_does_not(void **state)
{
    struct rig *rig = *state;
    char *graph = graph_adder(3, 1, 1), id[SERVICE_ID_LENGTH + 2] = "";
    file_hash(graph, strlen(graph), NULL, id);
    mkdir(rig->store, 0777);
    mkdir(rig_path(rig, "store/graphs"), 0777);
    mkdir(rig_path(rig, "store/names"), 0777);
    rig_write(rig, "store/format", "tosad store 1\n");
    rig_write(rig, stored(id), graph);
    id[SERVICE_ID_LENGTH] = '\n';
    rig_write(rig, "store/names/three", id);
    free(graph);
    rig_start(rig);
    assert_int_equal(rig_run(rig, "three", 1), 4);
    rig_stop(rig);
    rig_write(rig, "store/format", "tosad store 2\n");
    expect_no_start(rig, "format 1");
}

static void a_corrupt_file_is_not_served_until_uploaded_again(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct call model = upload(rig, 1, "a");
    rig_stop(rig);
    rig_write_adder(rig, stored(model.id), 2); /* a valid graph of the same size */
    rig_start(rig);
    rig_call(rig, "a", (struct call){0}, 500, "corrupt");
    upload(rig, 1, NULL);
    rig_stop(rig);
    rig_start(rig);
    assert_int_equal(rig_run(rig, "a", 0), 1);
    rig_write(rig, "store/names/b", "garbage");
    rig_call(rig, "b", (struct call){0}, 500, "corrupt");
    rig_expect_list(rig, "a;");
}

static void the_quota_holds(void **state)
{
    struct rig *rig = *state;
    char *graph = graph_adder(1, 1, 1);
    rig->config.store_quota = 2 * strlen(graph);
    rig_start(rig);
    upload(rig, 1, "a");
    upload(rig, 2, "b");
    rig_upload(rig, graph_adder(3, 1, 1), "a", 507, "--store-quota");
    assert_int_equal(rig_run(rig, "a", 0), 1);
    rig_upload(rig, graph, NULL, 200, "");
    EXPECT(rig, 200, "", service_delete, "b");
    upload(rig, 3, NULL);
}

/* A limit on file size fails a write half way, as a full disk does. */
static void a_full_disk_harms_nothing(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    upload(rig, 1, "a");
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, limit.rlim_max});
    rig_upload(rig, graph_adder(2, 20000, 20000), "a", 507, "disk is full");
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_int_equal(rig_run(rig, "a", 0), 1);
    rig_expect_list(rig, "a;");
    assert_int_equal(rig_count_files(rig, "store/drafts"), 0);
}

static void replicas_share_a_store(void **state)
{
    struct rig *rig = *state, other;
    rig_start(rig);
    rig_start_replica(&other, rig);
    rig_expect_missing(&other, "a");
    struct call one = upload(rig, 1, "a");
    assert_int_equal(rig_run(&other, "a", 0), 1);
    assert_int_equal(rig_run(&other, one.id, 0), 1);
    EXPECT(&other, 409, "'a'", service_delete, one.id);
    assert_int_equal(rig_run(&other, "a", 0), 1);
    upload(rig, 2, "a");
    EXPECT(rig, 200, "", service_delete, one.id);
    rig_pause(&other, 300);
    rig_expect_missing(&other, one.id);
    assert_int_equal(rig_run(&other, "a", 0), 2);
    rig_stop(&other);
}

/* The limit lets the graph through, but not the name's long history. */
static void an_upload_whose_name_finds_no_room_leaves_no_graph(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct call first = upload(rig, 1, "a");
    char history[40 * 67 + 1] = "";
    for (int i = 0; i < 40; i++)
        snprintf(history + (size_t)67 * i, 68, "%064d 1\n", i);
    rig_write(rig, "store/history/a", history);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){2000, limit.rlim_max});
    struct call call;
    call_start_upload(rig, &call, graph_adder(2, 1, 1), "a");
    while (!call.done)
        uv_run(&rig->loop, UV_RUN_ONCE);
    setrlimit(RLIMIT_FSIZE, &limit);
    call_expect(rig, &call, 507, "write a name");
    assert_int_equal(rig_count_files(rig, "store/graphs"), 1);
    assert_string_equal(rig_describe(rig, "a").id, first.id);
    rig_expect_list(rig, "a;");
}

static void no_change_or_prefix_reads_the_whole_store(void **state)
{
    struct rig *rig = *state, other;
    rig_start(rig);
    rig_start_replica(&other, rig);
    for (int i = 0; i < 4; i++) {
        struct rig *writer = i % 2 ? rig : &other, *reader = i % 2 ? &other : rig;
        struct call model = upload(writer, i, "a");
        model.id[12] = '\0';
        assert_int_equal(rig_run(reader, model.id, 0), i);
        rig_set_card(reader, model.id, LABELLED, 200, "");
        EXPECT(reader, 200, "", service_drop_name, "a");
        EXPECT(writer, 200, "", service_delete, model.id);
        rig_expect_missing(writer, model.id);
    }
    assert_true(rig_metric(rig, "tosad_store_scans_total") == 1);
    assert_true(rig_metric(&other, "tosad_store_scans_total") == 1);
    assert_true(rig_metric(rig, "tosad_store_bytes") == 0);
    rig_stop(&other);
}

static void the_quota_sees_replicas_and_files_removed_by_a_person(void **state)
{
    struct rig *rig = *state, other;
    char *graph = graph_adder(1, 1, 1);
    rig->config.store_quota = strlen(graph);
    rig_start(rig);
    rig_start_replica(&other, rig);
    struct call model = rig_upload(&other, graph, NULL, 200, "");
    rig_stop(&other);
    rig_upload(rig, graph_adder(2, 1, 1), NULL, 507, "--store-quota");
    rig_set_card(rig, model.id, LABELLED, 507, "--store-quota");
    rig_pause(rig, 20); /* or the folder's time may stay as it was */
    unlink(rig_path(rig, stored(model.id)));
    upload(rig, 2, NULL);
}

static void a_name_keeps_its_history(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct call one = upload(rig, 1, "a"), two = upload(rig, 2, "a");
    assert_true(!one.has_previous && two.has_previous && !two.changes_signature);
    assert_false(upload(rig, 2, "a").has_previous);
    EXPECT(rig, 200, "", service_set_name, "a", one.id);
    rig_stop(rig);
    rig_start(rig);
    struct call name = rig_history(rig, "a");
    assert_int_equal(name.n_history, 3);
    for (int i = 0; i < 3; i++) {
        assert_string_equal(name.history[i].id, i == 1 ? two.id : one.id);
        assert_in_range(name.history[i].time_ms, 1, name.history[i ? i - 1 : 0].time_ms);
    }
    assert_true(rig_upload(rig, graph_adder(1, 2, 1), "a", 200, "").changes_signature);
    EXPECT(rig, 200, "", service_drop_name, "a");
    upload(rig, 1, "a");
    assert_int_equal(rig_history(rig, "a").n_history, 1);
}

static void a_card_belongs_to_its_id_and_goes_with_it(void **state)
{
    struct rig *rig = *state, other;
    rig_start(rig);
    rig_start_replica(&other, rig);
    upload(rig, 1, "a");
    assert_int_equal(rig_describe(&other, "a").n_labels, 0);
    rig_set_card(rig, "a", LABELLED, 200, "");
    rig_set_card(rig, "a", "{\"outputs\": {\"z\": {}}}", 400, "\"z\"");
    assert_int_equal(upload(rig, 1, "b").n_labels, 1);
    assert_int_equal(upload(rig, 2, "a").n_labels, 0);
    rig_pause(&other, 300);
    assert_int_equal(rig_describe(&other, "b").n_labels, 1);
    rig_stop(&other);
    EXPECT(rig, 200, "", service_delete, "b");
    assert_int_equal(upload(rig, 1, "b").n_labels, 0);
}

static void a_corrupt_card_can_be_replaced(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    char path[128];
    snprintf(path, sizeof path, "store/cards/%s.json", upload(rig, 1, "a").id);
    rig_stop(rig);
    rig_write(rig, path, "{");
    rig_start(rig);
    rig_call(rig, "a", (struct call){0}, 500, "set or delete it");
    rig_set_card(rig, "a", NULL, 200, "");
    assert_int_equal(rig_run(rig, "a", 0), 1);
}

static void unloading_frees_memory_and_loses_nothing(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct call model = upload(rig, 1, "a");
    EXPECT(rig, 200, "", service_set_name, "b", "a");
    rig_run(rig, "a", 0);
    EXPECT(rig, 200, "", service_unload, "a");
    rig_call(rig, "a", (struct call){0}, 409, "load it first");
    assert_true(rig_describe(rig, "a").unloaded);
    assert_true(rig_metric(rig, "tosad_memory_bytes{use=\"plans\"}") == 0);
    assert_int_equal(rig_run(rig, "b", 0), 1);
    EXPECT(rig, 200, "", service_load, "a");
    assert_int_equal(rig_call(rig, "a", (struct call){0}, 200, "").statistics.successes, 3);

    EXPECT(rig, 200, "", service_unload, model.id);
    rig_call(rig, "b", (struct call){0}, 409, "unloaded");
    rig_stop(rig);
    rig_start(rig);
    assert_int_equal(rig_run(rig, "b", 0), 1);
    EXPECT(rig, 404, "no model", service_load, "c");
}

static void named_models_are_compiled_before_it_is_ready(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    upload(rig, 1, "a");
    upload(rig, 2, NULL);
    rig_upload(rig, graph_adder(1, -1, 1), "open", 200, "");
    rig_stop(rig);
    rig_try_start(rig, 200, "");
    assert_false(service_ready(rig->service));
    EXPECT_PLAIN(rig, 200, "", service_warm);
    assert_true(service_ready(rig->service));
    assert_true(rig_metric(rig, "tosad_cache_plans") == 2);
}

static void warming_stops_at_the_budget(void **state)
{
    struct rig *rig = *state;
    enum { SIZE = 16384, MODELS = 12 };
    rig_start(rig);
    for (int i = 0; i < MODELS; i++)
        rig_upload(rig, graph_adder(i, SIZE, SIZE), (char[]){'a' + i, 0}, 200, "");
    rig_stop(rig);
    rig->config.memory = 3 << 20;
    rig_start(rig);
    assert_in_range(rig_metric(rig, "tosad_cache_plans"), 1, MODELS - 1);
    assert_true(rig_metric(rig, "tosad_cache_evictions_total") == 0);
    assert_int_equal(rig_call(rig, "l", (struct call){.count = SIZE}, 200, "").first, 11);
}

/* Root may write whatever the modes say, so it becomes nobody meanwhile. */
static void set_writable(struct rig *rig, bool writable)
{
    static const char *const paths[] = {"store", "store/drafts", "store/lock", "store/journal"};
    if (getuid() == 0 && writable)
        assert_int_equal(seteuid(0), 0);
    chmod(rig->folder, 0755);
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        chmod(rig_path(rig, paths[i]), writable ? 0755 : 0555);
    if (getuid() == 0 && !writable && seteuid(65534) != 0)
        skip();
}

static void a_read_only_store_serves_what_it_has(void **state)
{
    struct rig *rig = *state;
    umask(022);
    rig_start(rig);
    struct call model = upload(rig, 1, "a");
    rig_set_card(rig, "a", LABELLED, 200, "");
    rig_stop(rig);
    set_writable(rig, false);
    rig_start(rig);
    model.id[12] = '\0';
    assert_int_equal(rig_run(rig, model.id, 0), 1);
    assert_int_equal(upload(rig, 1, "a").n_labels, 1);
    rig_upload(rig, graph_adder(2, 1, 1), NULL, 403, "read-only");
    rig_set_card(rig, "a", NULL, 403, "read-only");
    EXPECT(rig, 403, "read-only", service_set_name, "b", "a");
    EXPECT(rig, 403, "read-only", service_delete, "a");
    rig_expect_list(rig, "a;");
    set_writable(rig, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_id_is_sha256),
        RIG_TEST(a_model_answers_to_hash_prefix_and_name),
        RIG_TEST(a_shared_prefix_is_refused),
        RIG_TEST(uploads_at_once_compile_once),
        RIG_TEST(names_move_and_guard_their_model),
        RIG_TEST(a_name_is_never_a_path_or_a_hash),
        RIG_TEST(a_bad_graph_leaves_nothing),
        RIG_TEST(a_restart_keeps_all_but_abandoned_drafts),
        RIG_TEST(format_1_opens_and_a_later_one_does_not),
        RIG_TEST(a_corrupt_file_is_not_served_until_uploaded_again),
        RIG_TEST(the_quota_holds),
        RIG_TEST(a_full_disk_harms_nothing),
        RIG_TEST(replicas_share_a_store),
        RIG_TEST(an_upload_whose_name_finds_no_room_leaves_no_graph),
        RIG_TEST(no_change_or_prefix_reads_the_whole_store),
        RIG_TEST(the_quota_sees_replicas_and_files_removed_by_a_person),
        RIG_TEST(a_name_keeps_its_history),
        RIG_TEST(a_card_belongs_to_its_id_and_goes_with_it),
        RIG_TEST(a_corrupt_card_can_be_replaced),
        RIG_TEST(unloading_frees_memory_and_loses_nothing),
        RIG_TEST(named_models_are_compiled_before_it_is_ready),
        RIG_TEST(warming_stops_at_the_budget),
        RIG_TEST(a_read_only_store_serves_what_it_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
