/* Uploads, names, the store that keeps them, and the command line's graphs. */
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

static void expect_missing(struct rig *rig, const char *reference)
{
    rig_call(rig, reference, (struct call){0}, 404, "no model");
}

static void write_adder(struct rig *rig, const char *relative, int value)
{
    char *graph = graph_adder(value, 1, 1);
    rig_write(rig, relative, graph);
    free(graph);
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
    expect_missing(rig, model.id);
    expect_missing(rig, "../format");
    expect_missing(rig, "");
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
    expect_missing(rig, "a");
    expect_missing(rig, one.id);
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
    write_adder(rig, stored(model.id), 2); /* a valid graph of the same size */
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
    expect_missing(&other, "a");
    struct call one = upload(rig, 1, "a");
    assert_int_equal(rig_run(&other, "a", 0), 1);
    assert_int_equal(rig_run(&other, one.id, 0), 1);
    EXPECT(&other, 409, "'a'", service_delete, one.id);
    assert_int_equal(rig_run(&other, "a", 0), 1);
    upload(rig, 2, "a");
    EXPECT(rig, 200, "", service_delete, one.id);
    rig_pause(&other, 300);
    expect_missing(&other, one.id);
    assert_int_equal(rig_run(&other, "a", 0), 2);
    rig_stop(&other);
}

static void serve_folder(struct rig *rig)
{
    static const char *graphs[1];
    graphs[0] = rig->folder;
    rig->config.graphs = graphs;
    rig->config.n_graphs = 1;
}

static void a_folder_serves_its_graphs_under_fixed_names(void **state)
{
    struct rig *rig = *state;
    write_adder(rig, "one.json", 1);
    write_adder(rig, "v1.2.graph", 2);
    rig_write(rig, "one-input.json", "{\"inputs\": {\"blocks\": [1]}}");
    rig_write(rig, "README.md", "blocks of operators");
    rig_write(rig, ".hidden.tosa", "");
    mkfifo(rig_path(rig, "pipe"), 0666);
    serve_folder(rig);
    rig_start(rig);
    rig_expect_list(rig, "one;v1.2;");
    unlink(rig_path(rig, "one.json"));
    struct call one = rig_call(rig, "one", (struct call){0}, 200, "");
    EXPECT(rig, 409, "fixed", service_delete, "one");
    EXPECT(rig, 409, "fixed", service_delete, one.id);
    EXPECT(rig, 409, "fixed", service_drop_name, "one");
    EXPECT(rig, 409, "fixed", service_set_name, "one", "v1.2");
    rig_upload(rig, graph_adder(3, 1, 1), "one", 409, "fixed");
    assert_false(upload(rig, 2, NULL).created);

    EXPECT(rig, 200, "", service_set_name, "kept", "one");
    rig_stop(rig);
    rig_start(rig);
    assert_int_equal(rig_run(rig, "kept", 0), 1);
}

static void a_clash_or_a_broken_graph_stops_the_start(void **state)
{
    struct rig *rig = *state;
    serve_folder(rig);
    write_adder(rig, "a.json", 1);
    write_adder(rig, "a.tosa", 2);
    rig->config.graphs = (const char *[]){"name=no/such/file"};
    rig_try_start(rig, 400, "no/such/file: No such file");
}

static void reload(struct rig *rig, int status)
{
    struct call call = {0};
    service_reload(rig->service, call_done, &call);
    call_expect(rig, &call, status, "");
}

static void a_reload_takes_all_or_nothing(void **state)
{
    struct rig *rig = *state;
    serve_folder(rig);
    write_adder(rig, "a.json", 1);
    rig_start(rig);
    struct call old = rig_call(rig, "a", (struct call){0}, 200, "");
    write_adder(rig, "a.json", 2);
    rig_write(rig, "b.tosa", "broken");
    reload(rig, 400);
    assert_int_equal(rig_run(rig, "a", 0), 2);
    write_adder(rig, "b.tosa", 3);
    reload(rig, 200);
    assert_int_equal(rig_run(rig, "a", 0), 2);
    assert_int_equal(rig_run(rig, "b", 0), 3);
    expect_missing(rig, old.id);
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
        RIG_TEST(a_folder_serves_its_graphs_under_fixed_names),
        RIG_TEST(a_clash_or_a_broken_graph_stops_the_start),
        RIG_TEST(a_reload_takes_all_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
