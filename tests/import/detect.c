/* Which kind of file is which. */
#include <stdlib.h>
#include <string.h>

#include "support.h"

static void detection_agrees_with_loading(void **state)
{
    (void)state;
    static const char *const seeds[][2] = {
        {"binary/floats.tosa", "tosa"}, {"text/floats.json", "tosa-text"},
        {"mlir/floats.mlir", "mlir"},   {"mlir/quantized.mlir", "mlir"},
        {"mlir/spectrum.mlir", "mlir"}, {"mlir/custom-control.mlir", "mlir"},
        {"vgf/open.vgf", "vgf"},        {"pte/pair.pte", "pte"},
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        struct bytes file = read_graph_seed(seeds[i][0]);
        const char *format = tosa_graph_detect(file.data, file.size);
        assert_string_equal(format ? format : "none", seeds[i][1]);
        tosa_graph *graph = tosa_graph_load(file.data, file.size, NULL);
        assert_non_null(graph);
        assert_string_equal(tosa_graph_describe(graph)->format, seeds[i][1]);
        tosa_graph_free(graph);
        free(file.data);
    }
}

static void what_lies_beside_a_graph_is_none(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",
        "The TOSA graph of our model\n",
        "VGF1 is what the converter writes\n",
        "module\nmodem\nmouse\n",
        "#!/bin/sh\ntosad serve .\n",
        "{\"inputs\": {\"x\": {\"scale\": 0.5}}}",
        "# Notes\n\nIt starts {version: {_major: 1}} and goes on from there.\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (tosa_graph_detect(texts[i], strlen(texts[i])))
            fail_msg("this was taken for a graph: %s", texts[i]);
}

static void other_files_are_named_with_the_way_out(void **state)
{
    (void)state;
    assert_refused("ML\xefR\x0dMLIR22", TOSA_MALFORMED, "MLIR bytecode; write it as text");
    assert_refused("\x08\x09\x12\x07pytorch", TOSA_MALFORMED, "an ONNX model; export it");
    assert_refused("PK\3\4\x14", TOSA_MALFORMED, "a zip archive");
    assert_refused("version https://git-lfs", TOSA_MALFORMED, "git lfs pull");
    assert_refused("", TOSA_MALFORMED, "it is empty");
}

int test_detect(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(detection_agrees_with_loading),
        cmocka_unit_test(what_lies_beside_a_graph_is_none),
        cmocka_unit_test(other_files_are_named_with_the_way_out),
    };
    return cmocka_run_group_tests_name("detect", tests, NULL, NULL);
}
