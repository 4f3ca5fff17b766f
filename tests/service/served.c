/* The command line's files and folders. tests/blackbox/test_folders.py waits for the polling. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rig.h"
#include "service/file.h"

#define PASSED_OVER "tosad_served_files_passed_over"

static void serve_folder(struct rig *rig)
{
    static const char *graphs[1];
    graphs[0] = rig->folder;
    rig->config.graphs = graphs;
    rig->config.n_graphs = 1;
}

static void write_version(struct rig *rig, const char *name, int version)
{
    char path[64];
    mkdir(rig_path(rig, name), 0777);
    snprintf(path, sizeof path, "%s/%d", name, version);
    mkdir(rig_path(rig, path), 0777);
    snprintf(path, sizeof path, "%s/%d/model.tosa", name, version);
    rig_write_adder(rig, path, version);
}

static void a_folder_serves_its_graphs_under_fixed_names(void **state)
{
    struct rig *rig = *state;
    rig_write_adder(rig, "one.json", 1);
    rig_write_adder(rig, "v1.2.graph", 2);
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
    assert_false(rig_upload(rig, graph_adder(2, 1, 1), NULL, 200, "").created);

    EXPECT(rig, 200, "", service_set_name, "kept", "one");
    rig_stop(rig);
    rig_start(rig);
    assert_int_equal(rig_run(rig, "kept", 0), 1);
}

static void a_bad_argument_stops_the_start(void **state)
{
    struct rig *rig = *state;
    rig->config.n_graphs = 1;
    rig->config.graphs = (const char *[]){"name=no/such/file"};
    rig_try_start(rig, 400, "no/such/file: No such file");
    rig_write(rig, "bad", "no graph");
    rig->config.graphs = (const char *[]){rig_path(rig, "bad")};
    rig_try_start(rig, 400, "/bad: ");
}

static void a_bad_file_in_a_folder_is_passed_over(void **state)
{
    struct rig *rig = *state;
    serve_folder(rig);
    rig_write_adder(rig, "a.tosa", 1);
    rig_write_adder(rig, "a.json", 2);
    rig_write(rig, "b.tflite", "broken");
    rig_write_adder(rig, "c.json", 3);
    rig_start(rig);
    rig_expect_list(rig, "a;c;");
    assert_true(rig_metric(rig, PASSED_OVER) == 2);

    struct call old = rig_describe(rig, "a");
    unlink(rig_path(rig, "a.tosa"));
    rig_write(rig, "c.json", "{regions: [");
    rig_write_adder(rig, "b.tflite", 4);
    EXPECT_PLAIN(rig, 400, "c.json", service_reload);
    assert_int_equal(rig_run(rig, "a", 0), 2);
    assert_int_equal(rig_run(rig, "b", 0), 4);
    assert_int_equal(rig_run(rig, "c", 0), 3);
    rig_expect_missing(rig, old.id);
    assert_string_equal(rig_history(rig, "a").history[1].id, old.id);
    assert_true(rig_metric(rig, PASSED_OVER) == 1);
}

static void loading_reads_the_file_and_finds_a_new_one(void **state)
{
    struct rig *rig = *state;
    serve_folder(rig);
    rig_write_adder(rig, "a.tosa", 1);
    rig_start(rig);
    EXPECT(rig, 200, "", service_unload, "a");
    rig_write_adder(rig, "a.tosa", 2);
    EXPECT(rig, 200, "", service_load, "a");
    assert_int_equal(rig_run(rig, "a", 0), 2);
    rig_write_adder(rig, "b.tosa", 3);
    EXPECT(rig, 200, "", service_load, "b");
    assert_int_equal(rig_run(rig, "b", 0), 3);
    rig_write(rig, "a.tosa", "broken");
    EXPECT(rig, 400, "a.tosa", service_load, "a");
    EXPECT(rig, 200, "", service_load, "b");
}

static void an_evicted_model_outlives_its_file(void **state)
{
    struct rig *rig = *state;
    serve_folder(rig);
    rig_write_adder(rig, "a.tosa", 1);
    rig_start(rig);
    struct call model = rig_describe(rig, "a");
    EXPECT(rig, 200, "", service_unload, "a");
    rig_write(rig, "a.tosa", "half a gra");
    assert_int_equal(rig_run(rig, model.id, 0), 1);
}

static void a_file_that_is_open_for_writing_replaces_none(void **state)
{
    struct rig *rig = *state;
    serve_folder(rig);
    rig_write_adder(rig, "a.tosa", 1);
    rig_start(rig);
    int writer = open(rig_path(rig, "a.tosa"), O_WRONLY);
    if (!file_is_local(writer)) {
        close(writer);
        skip();
    }
    rig_write_adder(rig, "a.tosa", 2);
    EXPECT_PLAIN(rig, 503, "still being written", service_reload);
    assert_int_equal(rig_run(rig, "a", 0), 1);
    close(writer);
    EXPECT_PLAIN(rig, 200, "", service_reload);
    assert_int_equal(rig_run(rig, "a", 0), 2);
}

static void the_highest_good_version_is_served(void **state)
{
    struct rig *rig = *state;
    serve_folder(rig);
    write_version(rig, "a", 9);
    write_version(rig, "a", 10);
    write_version(rig, "a", 11);
    rig_write(rig, "a/11/model.tosa", "broken");
    rig_write(rig, "a/config.pbtxt", "name: \"a\"");
    rig_start(rig);
    assert_int_equal(rig_run(rig, "a", 0), 10);
    assert_int_equal(service_version_of(rig->service, "a"), 10);
    write_version(rig, "a", 11);
    EXPECT_PLAIN(rig, 200, "", service_reload);
    assert_int_equal(rig_run(rig, "a", 0), 11);
    unlink(rig_path(rig, "a/11/model.tosa"));
    EXPECT_PLAIN(rig, 200, "", service_reload);
    assert_int_equal(rig_run(rig, "a", 0), 10);
    rig_expect_list(rig, "a;");
}

static void the_card_beside_a_file_is_followed_with_it(void **state)
{
    struct rig *rig = *state;
    serve_folder(rig);
    rig_write_adder(rig, "a.tosa", 1);
    rig_write_adder(rig, "twin.tosa", 1);
    rig_write(rig, "a.card.json", LABELLED);
    rig_start(rig);
    assert_int_equal(rig_describe(rig, "a").n_labels, 1);
    assert_int_equal(rig_describe(rig, "twin").n_labels, 0);
    rig_write(rig, "a.card.json", "{\"colour\": 1}");
    EXPECT_PLAIN(rig, 400, "colour", service_reload);
    assert_int_equal(rig_describe(rig, "a").n_labels, 1);
    unlink(rig_path(rig, "a.card.json"));
    EXPECT_PLAIN(rig, 200, "", service_reload);
    assert_int_equal(rig_describe(rig, "a").n_labels, 0);
    rig_set_card(rig, "a", LABELLED, 200, "");
    rig_stop(rig);
    rig_start(rig);
    assert_int_equal(rig_describe(rig, "a").n_labels, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_folder_serves_its_graphs_under_fixed_names),
        RIG_TEST(a_bad_argument_stops_the_start),
        RIG_TEST(a_bad_file_in_a_folder_is_passed_over),
        RIG_TEST(loading_reads_the_file_and_finds_a_new_one),
        RIG_TEST(an_evicted_model_outlives_its_file),
        RIG_TEST(a_file_that_is_open_for_writing_replaces_none),
        RIG_TEST(the_highest_good_version_is_served),
        RIG_TEST(the_card_beside_a_file_is_followed_with_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
