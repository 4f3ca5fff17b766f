/* Tensors, constants, variables and nested blocks, and what is refused by name. */
#include <stdio.h>
#include <stdlib.h>

#include "import/support.h"

static const char *constant(const char *header, const char *tensor)
{
    static char text[512];
    snprintf(text, sizeof text,
             "%s" REGIONS("{outputs: ['c'], tensors: [{name: 'c', %s}], "
                          "operators: [{op: CONST, outputs: ['c']}]}"),
             header, tensor);
    return text;
}

static void constants_are_unpacked(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {HEADER(1, 0), "type: BOOL, shape: [3], data: [0, 1, 255, 9, 9, 9, 9, 9]", "0 1 1"},
        {HEADER(1, 0), "type: INT4, shape: [3], data: [0x87, 0x0f]", "7 -8 -1"},
        {HEADER(1, 1), "type: FP4E2M1, shape: [3], data: [0xf1, 0x05]", "0.5 -6 3"},
        {HEADER(1, 1), "type: FP6E2M3, shape: [4], data: [0xc1, 0x8f, 0x7c]", "0.125 -7.5 1 7.5"},
        {HEADER(1, 1), "type: FP6E3M2, shape: [2], data: [0xc1, 0x0f]", "0.0625 -28"},
        {HEADER(1, 1), "type: FP8UE8M0, shape: [2], data: [126, 130]", "0.5 8"},
        {HEADER(1, 1), "type: MXINT8, shape: [2], data: [128, 96]", "-2 1.5"},
        {HEADER(1, 0), "type: INT48, shape: [2], data: [1,0,0,0,0,0, 0,0,0,0,0,128]",
         "1 -140737488355328"},
        {HEADER(1, 0), "type: BF16, shape: [2], data: [192, 63, 0, 192]", "1.5 -2"},
        {HEADER(0, 80), "type: BF16, shape: [2], data: [0, 0, 192, 63, 0, 0, 0, 192]", "1.5 -2"},
        {HEADER(0, 80), "type: FP16, data: [0, 62]", "1.5"},
        {HEADER(0, 80), "type: SHAPE, shape: [2], data: [3,0,0,0,0,0, 0,1,0,0,0,0]", "3 256"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_gives(constant(cases[i][0], cases[i][1]), "", cases[i][2]);
}

static void bad_tensors_are_named(void **state)
{
    (void)state;
    static const struct {
        const char *tensor, *cause;
        tosa_status status;
    } cases[] = {
        {"type: INT32, shape: [2], data: [1, 2]", "2 bytes of data, but INT32 [2] takes 8",
         TOSA_INVALID},
        {"type: INT8, shape: [65536, 65536, 65536, 65536], data: [1]", "1 bytes", TOSA_INVALID},
        {"type: INT8, shape: [-1], data: [1]", "open dimension", TOSA_INVALID},
        {"type: INT8, shape: [-2]", "negative dimension -2", TOSA_INVALID},
        {"data: [1]", "'c' has no type", TOSA_INVALID},
        {"type: INT8}, {name: 'c', type: INT8", "two tensors named 'c'", TOSA_INVALID},
        {"type: INT8, shape: [1, 1, 1, 1, 1, 1, 1]", "'c' has rank 7", TOSA_UNSUPPORTED},
        {"type: UINT8", "UINT8, which TOSA 1.1.0 lacks", TOSA_UNSUPPORTED},
        {"type: FP6E2M3, shape: [4], data: [1, 2]", "takes 3", TOSA_INVALID},
        {"type: FP8E4M3, scale_type: FP8UE8M0", "block-scaled", TOSA_UNSUPPORTED},
        {"type: INT8, offset: 4096, size: 1", "text form has lost it", TOSA_UNSUPPORTED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(constant(HEADER(1, 1), cases[i].tensor), cases[i].status, cases[i].cause);
}

static void bad_operators_are_named(void **state)
{
    (void)state;
    static const struct {
        const char *op, *cause;
        tosa_status status;
    } cases[] = {
        {"op: CUSTOM, attribute: {operator_name: 'mine'}", "here 'mine'", TOSA_UNSUPPORTED},
        {"op: CAST_TO_BLOCK_SCALED", "no attribute", TOSA_INVALID},
        {"op: FULLY_CONNECTED", "FULLY_CONNECTED, which TOSA 1.0.0 lacks", TOSA_UNSUPPORTED},
        {"op: 250", "number 250", TOSA_UNSUPPORTED},
        {"op: REVERSE", "no attribute", TOSA_INVALID},
        {"op: REVERSE, attribute_type: ConcatAttribute, attribute: {}", "ConcatAttribute",
         TOSA_INVALID},
        {"op: MAX_POOL2D, attribute: {pad: [0, 0]}", "pad must have 4 numbers", TOSA_INVALID},
        {"op: REDUCE_MAX, attribute: {nan_mode: SKIP}", "nan_mode, SKIP", TOSA_INVALID},
        {"op: RESCALE, attribute: {}", "no rounding_mode", TOSA_INVALID},
        {"op: CLAMP, attribute: {min_val: [0]}", "no max_val", TOSA_INVALID},
        {"op: COND_IF, attribute: {then_graph: 'gone'}", "'gone', is not a block", TOSA_INVALID},
        {"op: VARIABLE_READ", "no variable", TOSA_INVALID},
        {"op: IDENTITY}, {op: IDENTITY, inputs: ['z']", "'z', which is not among", TOSA_INVALID},
        {"op: IDENTITY}, {op: CONST, outputs: ['x']", "'x' already has a source", TOSA_INVALID},
    };
    const char *graph = HEADER(1, 0) REGIONS(UNARY("type: INT8", "type: INT8", "OP"));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(replace(graph, "OP", cases[i].op), cases[i].status, cases[i].cause);
}

static void headers_that_are_not_supported_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {HEADER(0, 23), "0.23.0 is older than 0.30"},
        {HEADER(0, 90), "0.90.0 has one of the draft layouts"},
        {"{version: {_major: 0, _minor: 100, _patch: 0}, ", "0.100.0-draft has one of the draft"},
        {HEADER(2, 0), "2.0.0 is later"},
        {HEADER(1, 1) "compatibility: {features: 0x8000000000000006}, ", "bit 63 of"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(constant(cases[i][0], "type: INT8, data: [1]"), TOSA_UNSUPPORTED,
                       cases[i][1]);
    assert_refused("{version: {}, " BLOCKS(UNARY("", "", "quant_info_type: UnaryQuantInfo")),
                   TOSA_UNSUPPORTED, "older than 0.30");
    assert_refused(
        "{version: {_major: 1}, " REGIONS(UNARY("", "", "attribute_type: AxisAttribute")),
        TOSA_UNSUPPORTED, "1.0.0-draft");
}

static void variables_are_read_and_written_in_the_files_order(void **state)
{
    (void)state;
    const char *graph = HEADER(1, 0)
        REGIONS("{inputs: ['x'], outputs: ['before', 'after', 'v'], tensors: ["
                "  {name: 'v', type: INT8, variable: true, data: [7]}, {name: 'x', type: INT8},"
                "  {name: 'before', type: INT8}, {name: 'after', type: INT8}], operators: ["
                "  {op: VARIABLE, outputs: ['v']},"
                "  {op: IDENTITY, inputs: ['v'], outputs: ['before']},"
                "  {op: VARIABLE_WRITE, inputs: ['x'], outputs: ['v']},"
                "  {op: VARIABLE_READ, inputs: ['v'], outputs: ['after']},"
                "  {op: BITWISE_NOT, inputs: ['v'], outputs: ['v']}]}");
    assert_gives(graph, "2", "7 | 2 | -3");
}

/* Its loop counts from 1 to 3. The first turn's branch adds x + [1, 2], which the main block
 * computes two levels up, and the second takes the absolute value. */
static void blocks_see_the_tensors_around_them(void **state)
{
    (void)state;
    struct bytes file = read_file("tests/fuzz/seeds/graph-text/control.json");
    assert_gives(file.data, "10 -20", "3 | 21 38");
    assert_refused(replace(file.data, "else_graph: \"no\"", "else_graph: \"yes\""),
                   TOSA_UNSUPPORTED, "only one caller");
    assert_refused(replace(file.data, "name: \"t4\"", "name: \"other\""), TOSA_INVALID, "'t4'");
    free(file.data);
}

int test_blocks(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_are_unpacked),
        cmocka_unit_test(bad_tensors_are_named),
        cmocka_unit_test(bad_operators_are_named),
        cmocka_unit_test(headers_that_are_not_supported_are_named),
        cmocka_unit_test(variables_are_read_and_written_in_the_files_order),
        cmocka_unit_test(blocks_see_the_tensors_around_them),
    };
    return cmocka_run_group_tests_name("blocks", tests, NULL, NULL);
}
