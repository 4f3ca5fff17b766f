/* VGF files, which Arm's converter wrote: see make_seeds.py. */
#include <stdlib.h>
#include <string.h>

#include "support.h"

static void open_shapes_follow_the_input(void **state)
{
    (void)state;
    assert_seed_signature("vgf/open.vgf",
                          "input_0 INT8 [1, -1, -1, 1] -> output_0 INT8 [1, -1, -1, 2]");
    assert_seed_gives("vgf/open.vgf", "1 2 3 4", "12 -3 14 -6 16 -9 17 -10");
}

static void an_operator_may_have_two_results(void **state)
{
    (void)state;
    assert_seed_gives("vgf/spectrum.vgf", "1 2 3 8", "14 -2 -6 | 1 6 0.5");
}

static void constants_lie_in_their_own_section(void **state)
{
    (void)state;
    assert_seed_gives("vgf/table.vgf", "-128 0 5", "127 -1 -6");
    struct bytes file = read_graph_seed("vgf/table.vgf");
    char *section = memmem(file.data, file.size, "CONST00", 8);
    assert_non_null(section);
    section[16 + 9] = 2; /* the first constant's size */
    assert_bytes_refused(file.data, file.size, TOSA_MALFORMED, "constant 0 lies past its section");
    section[8] = 0; /* their count */
    assert_bytes_refused(file.data, file.size, TOSA_MALFORMED, "it lacks the constant 0");
    free(file.data);
}

static void debug_information_gives_locations(void **state)
{
    (void)state;
    struct bytes file = read_graph_seed("vgf/spectrum.vgf");
    tosa_graph *graph = tosa_graph_load(file.data, file.size, NULL);
    assert_non_null(graph);
    assert_string_equal(tosa_graph_describe(graph)->operators[0].location, "<stdin>:4:12");
    tosa_graph_free(graph);
    free(file.data);
}

static void shaders_are_refused_by_name(void **state)
{
    (void)state;
    assert_seed_refused("vgf/shader.vgf", TOSA_UNSUPPORTED,
                        "the compute shader 'graph_partition_1'; only TOSA's operators run here");
}

static void damage_gets_its_place(void **state)
{
    (void)state;
    struct bytes file = read_graph_seed("vgf/open.vgf");
    assert_bytes_refused(file.data, 100, TOSA_MALFORMED, "offset 100: the file ends");
    assert_bytes_refused(file.data, 500, TOSA_MALFORMED, "offset 16: a section lies past");
    char *magic = memmem(file.data, file.size, "\x03\x02\x23\x07", 4);
    assert_non_null(magic);
    memset(magic + 20, 0, 4);
    tosa_error place;
    error_set(&place, TOSA_OK, "offset %td, in its SPIR-V", magic + 20 - file.data);
    assert_bytes_refused(file.data, file.size, TOSA_MALFORMED, place.message);
    file.data[9] = 9;
    assert_bytes_refused(file.data, file.size, TOSA_UNSUPPORTED, "this is VGF 0.9");
    free(file.data);
    assert_seed_survives_damage("vgf/open.vgf", 7);
}

int test_vgf(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(open_shapes_follow_the_input),
        cmocka_unit_test(an_operator_may_have_two_results),
        cmocka_unit_test(constants_lie_in_their_own_section),
        cmocka_unit_test(debug_information_gives_locations),
        cmocka_unit_test(shaders_are_refused_by_name),
        cmocka_unit_test(damage_gets_its_place),
    };
    return cmocka_run_group_tests_name("vgf", tests, NULL, NULL);
}
