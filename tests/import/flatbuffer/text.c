/* The text form, as flatc prints it and as people save it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "import/support.h"

static const char absolute[] =
    HEADER(1, 0) REGIONS(UNARY("type: INT32, shape: [2]", "type: INT32, shape: [2]", "op: ABS"));

static void example_runs(void **state)
{
    (void)state;
    struct bytes file = read_file("docs/examples/dense.json");
    assert_gives(file.data, "10 20 30 40", "76 51 0");
    free(file.data);
}

static void spellings_are_read_alike(void **state)
{
    (void)state;
    static const char *const changes[][2] = {
        {"op: ABS", "\"op\" : \"ABS\""},
        {"op: ABS", "op: 32"},
        {"op: ABS", "op: 'Op.ABS', attribute_type: NONE, location: null"},
        {"op: ABS", "op: /* } */ ABS, // ]\r"},
        {"op: ABS", "op: ABS, attribute: {}, of_a_later_schema: []"},
        {"shape: [2]", "shape: [ +0x2,],"},
        {"shape: [2]", "shape: [2.0], note: 'Two of them'"},
        {"name: 'x'", "name: \"\\u0078\""},
        {"name: 'x'", "name: '\\x78', variable: false, data: []"},
        {"{version", "\xef\xbb\xbf{version"},
        {"{version", "The TOSA graph {v2}: see tests/*\r\n\r\n{\r\nversion"},
        {"{version", "a title that curl joined{  version"},
        {"{version", "// a title that curl joined{  version"},
        {"{version", "/* {a: 1} */ {version"},
        {"{version", "{software_version: {_major: 9999, _modifier: 'x'}, version"},
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        assert_gives(replace(absolute, changes[i][0], changes[i][1]), "-3 4", "3 4");

    char fenced[1024];
    snprintf(fenced, sizeof fenced, "```json\n%s\n```\n", absolute);
    assert_gives(fenced, "-3 4", "3 4");
}

static void utf16_is_read_in_either_order(void **state)
{
    (void)state;
    for (int big = 0; big < 2; big++) {
        uint8_t wide[2 * sizeof absolute] = {big ? 0xfe : 0xff, big ? 0xff : 0xfe};
        for (size_t i = 0; absolute[i]; i++)
            wide[2 + 2 * i + big] = absolute[i];
        struct outcome outcome = outcome_of(wide, sizeof wide, "-3 4");
        assert_string_equal(outcome.text, "3 4");
        assert_bytes_refused(wide + 2, sizeof wide - 2, TOSA_MALFORMED, "byte-order mark");
    }
}

static void mistakes_are_named_with_their_place(void **state)
{
    (void)state;
    static const char *const changes[][3] = {
        {"op: ABS", "\r\n\r\n  op ABS", "line 3, column 6: expected ':', found 'A'"},
        {"op: ABS", "\n/* \xc3\xa9 */ op: ABS;", "line 2, column 16: expected ',' or '}'"},
        {"op: ABS", "op: \u201cABS\u201d", "typographic quote"},
        {"op: ABS", "op: 'ABS\n'", "never closed"},
        {"op: ABS", "op: ABS // and curl dropped the newline", "the text ends"},
        {"op: ABS", "op: 'ABS '", "expected an enumerator"},
        {"op: ABS", "op: ABS, op: 'CLZ'", "\"op\" is repeated"},
        {"shape: [2]", "\nshap: [2]", "line 2, column 1: the field \"shap\""},
        {"shape: [2]", "shape: 2", "expected a list of numbers"},
        {"shape: [2]", "shape: [[2]]", "expected a whole number"},
        {"shape: [2]", "shape: [2.5]", "expected a whole number"},
        {"shape: [2]", "shape: [4294967298]", "from -2147483648 to 2147483647"},
        {"shape: [2]", "shape: [2], data: [256]", "expected a byte, from 0 to 255"},
        {"shape: [2]", "shape: [2], variable: yes", "expected true or false"},
        {"['x']", "[x]", "names in quotes"},
        {"name: 'x'", "name: '\\q'", "bad escape"},
        {"name: 'x'", "name: '\xe9'", "must be UTF-8"},
        {"name: 'x'", "name: '\xed\xa0\x80'", "must be UTF-8"},
        {"name: 'x'", "name: 'x\\u0000'", "without NUL"},
        {"]}]}]}", "]}]}]} {}", "expected nothing after the graph"},
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        assert_refused(replace(absolute, changes[i][0], changes[i][1]), TOSA_MALFORMED,
                       changes[i][2]);
}

static void other_files_are_not_graphs(void **state)
{
    (void)state;
    static const char *const files[][2] = {
        {"", "this is not a TOSA graph: it is empty"},
        {"cat\ndog\n", "this is not a TOSA graph"},
        {"{\"version\": 3, \"inputs\": {}}", "this is not a TOSA graph: it has no regions"},
        {"names = {1: one()}", "this is not a TOSA graph"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_refused(files[i][0], TOSA_MALFORMED, files[i][1]);
}

static void nesting_is_bounded(void **state)
{
    (void)state;
    char deep[4096] = "{version: ";
    memset(deep + strlen(deep), '[', sizeof deep / 2);
    assert_refused(deep, TOSA_MALFORMED, "nest more than 32 deep");
}

static void names_and_locations_are_utf8(void **state)
{
    (void)state;
    const char *text = HEADER(1, 0)
        REGIONS("{inputs: ['\\u00e9\\n'], outputs: ['\\ud83d\\ude00'], tensors: ["
                "  {name: '\xc3\xa9\\x0a', type: INT32}, {name: '\xf0\x9f\x98\x80', type: INT32}],"
                " operators: [{op: ABS, inputs: ['\\u00e9\\n'], outputs: ['\\ud83d\\ude00'],"
                "  location: {text: 'caf\xe9.py\\x00:7'}}]}");
    tosa_graph *graph = tosa_graph_load(text, strlen(text), NULL);
    assert_non_null(graph);
    const tosa_graph_info *info = tosa_graph_describe(graph);
    assert_string_equal(info->signature.inputs[0].name, "\xc3\xa9\n");
    assert_string_equal(info->signature.outputs[0].name, "\xf0\x9f\x98\x80");
    assert_string_equal(info->operators[0].location, "caf?.py?:7");
    tosa_graph_free(graph);
}

static void executorch_locations_give_the_users_line(void **state)
{
    (void)state;
    const char *text =
        replace(absolute, "op: ABS",
                "op: ABS, location: {text: \"{'event_id': 1, 'torch_info': {'stack_trace': ["
                "'File \\\"/torch/net.py\\\", line 3, in forward', '    return self.block(x)',"
                "'  File \\\"/torch/net.py\\\", line 9, in forward', '    return self.abs(x)',"
                "'  File \\\"/site-packages/torch/nn/module.py\\\", line 70, in call', '    f(x)', "
                "'']}}\"}");
    tosa_graph *graph = tosa_graph_load(text, strlen(text), NULL);
    assert_non_null(graph);
    assert_string_equal(tosa_graph_describe(graph)->operators[0].location,
                        "File \"/torch/net.py\", line 9, in forward: return self.abs(x)");
    tosa_graph_free(graph);
}

int test_text(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(example_runs),
        cmocka_unit_test(spellings_are_read_alike),
        cmocka_unit_test(utf16_is_read_in_either_order),
        cmocka_unit_test(mistakes_are_named_with_their_place),
        cmocka_unit_test(other_files_are_not_graphs),
        cmocka_unit_test(nesting_is_bounded),
        cmocka_unit_test(names_and_locations_are_utf8),
        cmocka_unit_test(executorch_locations_give_the_users_line),
    };
    return cmocka_run_group_tests_name("text", tests, NULL, NULL);
}
