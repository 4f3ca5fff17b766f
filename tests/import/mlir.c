/* MLIR's text. The results are worked out from the specification. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

/* A function from %x to %y. Its body starts on line 2. */
#define FUNCTION(in, out, body)                                                                    \
    "func.func @main(%x: tensor<" in ">) -> tensor<" out "> {\n" body "\nreturn %y : tensor<" out  \
    ">\n}\n"
#define UNARY_OP(type, op)                                                                         \
    FUNCTION(type, type, "%y = " op " : (tensor<" type ">) -> tensor<" type ">")
#define CONSTANT(type, values)                                                                     \
    FUNCTION("i8", type,                                                                           \
             "%y = tosa.const values(" values " : tensor<" type ">) : () -> tensor<" type ">")

static void each_spelling_of_attributes_is_read(void **state)
{
    (void)state;
#define BOUNDS "min_val = -1.0 : f32, max_val = 0x40000000 : f32, "
    static const char *const graphs[] = {
        UNARY_OP("3xf32", "\"tosa.clamp\"(%x) <{" BOUNDS "nan_mode = #tosa.nan_mode<IGNORE>}>"),
        UNARY_OP("3xf32", "\"tosa.clamp\"(%x) {" BOUNDS "nan_mode = #tosa<nan_mode IGNORE>}"),
        UNARY_OP("3xf32", "tosa.clamp %x {" BOUNDS "nan_mode = \"IGNORE\", other.note = [{a}]}"),
        UNARY_OP("3xf32", "tosa.clamp %x {" BOUNDS "nan_mode = IGNORE}"),
        UNARY_OP("3xf32", "tosa.clamp %x min_val(-1.0 : f32) max_val(2.0 : f32) nan_mode<IGNORE>"),
    };
    for (size_t i = 0; i < COUNT_OF(graphs); i++)
        assert_gives(graphs[i], "nan 1 3", "-1 1 2");
}

static void each_form_of_constant_is_read(void **state)
{
    (void)state;
    assert_gives(CONSTANT("2x2xi8", "dense<[[1, -2], [255, 0x10]]>"), "0", "1 -2 -1 16");
    assert_gives(CONSTANT("3xi16", "dense<-7>"), "0", "-7 -7 -7");
    assert_gives(CONSTANT("2xi16", "dense<\"0x0100FEFF\">"), "0", "1 -2");
    assert_gives(CONSTANT("2xi16", "dense<\"0x0300\">"), "0", "3 3");
    assert_gives(CONSTANT("2xi4", "dense<\"0x070F\">"), "0", "7 -1");
    assert_gives(CONSTANT("2xi48", "dense<\"0xFEFFFFFFFFFF000000000100\">"), "0", "-2 4294967296");
    assert_gives(CONSTANT("3xi1", "dense<\"0x05\">"), "0", "1 0 1");
    assert_gives(CONSTANT("3xi1", "dense<\"0x010001\">"), "0", "1 0 1");
    assert_gives(CONSTANT("2xbf16", "dense<[1.5e+00, 0xFF80]>"), "0", "1.5 -inf");
}

static void whole_files_are_read(void **state)
{
    (void)state;
    assert_seed_gives("mlir/floats.mlir", "1 2 3 8", "-1 -5 3 6 | 0 1");
    assert_seed_gives("mlir/spectrum.mlir", "1 2 3 8", "14 -2 -6 | 1 6 0.5");
    assert_seed_gives("mlir/quantized.mlir", "1 2 3 4 -1 -1 -1 -1", "53 -3 13 -2");
}

static void names_and_scales_are_kept(void **state)
{
    (void)state;
    assert_seed_signature("mlir/quantized.mlir",
                          "picture INT8 [-1, 2, 2, 1] 0.5:-1 -> scores INT8 [-1, 2] 0.25:3");
    assert_seed_signature("mlir/spectrum.mlir", "signal FP32 [1, 1, 4] -> "
                                                "real FP32 [1, 1, 3], imaginary FP16 [1, 1, 3]");
}

static void control_flow_calls_and_variables_are_read(void **state)
{
    (void)state;
    assert_seed_gives("mlir/control.mlir", "3 5 2", "13 22 | 2 3");
    assert_seed_gives("mlir/control.mlir", "3 5 0", "1 2 | 3 5");
    assert_seed_gives("mlir/custom-control.mlir", "3 5 2", "9 15");
    assert_seed_gives("mlir/custom-control.mlir", "3 5 0", "-4 -6");
}

static void f64_is_taken_only_within_a_graph(void **state)
{
    (void)state;
    assert_seed_gives("mlir/torch.mlir", "1 0", "-1.5 2.14748e+09 | -2 2147483648 | 1 1");
    assert_refused(UNARY_OP("2xf64", "tosa.abs %x"), TOSA_UNSUPPORTED, "input or output is f64");
    assert_refused(CONSTANT("2xf64", "dense<1.0e300>"), TOSA_UNSUPPORTED, "cannot hold 1e+300");
}

static const char *cast_of(const char *from, const char *to)
{
    static char text[512];
    snprintf(text, sizeof text,
             "func.func @main(%%x: tensor<4x%s>) -> tensor<4x%s> {\n"
             "%%y = tosa.cast %%x : (tensor<4x%s>) -> tensor<4x%s>\nreturn %%y : tensor<4x%s>\n}",
             from, to, from, to, to);
    return text;
}

static void any_type_is_cast_to_any_other(void **state)
{
    (void)state;
    assert_gives(cast_of("f32", "i64"), "2.5 -1e10 inf -inf",
                 "2 -10000000000 9223372036854775807 -9223372036854775808");
    assert_gives(cast_of("ui8", "i8"), "200 1", "-56 1 -56 1");
    assert_gives(cast_of("ui8", "f32"), "200 1", "200 1 200 1");
    static const char *const types[] = {"i1",  "i8",   "i16", "i32", "i64",
                                        "f16", "bf16", "f32", "ui8"};
    for (size_t from = 0; from < COUNT_OF(types); from++)
        for (size_t to = 0; to < COUNT_OF(types) - 1; to++) {
            const char *graph = cast_of(types[from], types[to]);
            const char *inputs = from ? "0 -2.5 1027 1e10" : "0 1";
            struct outcome plain = outcome_of(graph, strlen(graph), inputs);
            struct outcome optimised = optimised_outcome_of(graph, strlen(graph), inputs);
            if (strchr(plain.text, ':') || strcmp(plain.text, optimised.text) != 0)
                fail_msg("%s to %s: %s, or optimised %s", types[from], types[to], plain.text,
                         optimised.text);
        }
}

static void text_is_read_as_people_save_it(void **state)
{
    (void)state;
#define PLAIN UNARY_OP("2xi32", "tosa.abs %x")
    assert_gives("\xef\xbb\xbf// RUN: mlir-opt %s\n" PLAIN "// no line end", "-1 2", "1 2");
    assert_gives("Our model\n```mlir\n" PLAIN "```\n", "-1 2", "1 2");
    char wide[512] = "\xff\xfe";
    size_t size = 2;
    for (const char *at = PLAIN; *at; at++) {
        if (*at == '\n')
            wide[size] = '\r', size += 2;
        wide[size] = *at, size += 2;
    }
    struct outcome outcome = outcome_of(wide, size, "-1 2");
    assert_string_equal(outcome.text, "1 2");
    assert_non_null(tosa_graph_detect(wide, size));
}

static void messages_give_the_location_or_the_line(void **state)
{
    (void)state;
#define WRONG "%y = tosa.exp %x : (tensor<i32>) -> tensor<i32> "
    assert_refused(FUNCTION("i32", "i32", WRONG), TOSA_INVALID, "(at line 2)");
    assert_refused(FUNCTION("i32", "i32", WRONG "loc(fused[\"net/exp\", \"b\"])"), TOSA_INVALID,
                   "(at net/exp)");
    assert_refused(FUNCTION("i32", "i32", WRONG "loc(#a)") "#a = loc(callsite(\"m.py\":7:2 at #b))",
                   TOSA_INVALID, "(at m.py:7:2)");
}

static void what_cannot_run_is_named(void **state)
{
    (void)state;
    assert_refused(FUNCTION("2xf32", "2xf32",
                            "%a = \"tfl.unique\"(%x) : (tensor<2xf32>) -> tensor<2xf32>\n"
                            "%b = linalg.abs ins(%a : tensor<2xf32>)\n  outs(%a : tensor<2xf32>)\n"
                            "%c = \"tfl.unique\"(%b) : (tensor<2xf32>) -> tensor<2xf32>\n"
                            "%y = tosa.custom %c {operator_name = \"a\"} : (tensor<2xf32>) -> "
                            "tensor<2xf32>"),
                   TOSA_UNSUPPORTED, "tfl.unique, linalg.abs, tosa.custom; lower the whole model");
    assert_refused(UNARY_OP("2xi8", "tosa.reshape %x {new_shape = array<i64: 2>}"),
                   TOSA_UNSUPPORTED, "from before TOSA 1.0");
    assert_refused(UNARY_OP("2xui32", "tosa.abs %x"), TOSA_UNSUPPORTED, "an unsigned type");
    assert_refused(CONSTANT("2xi8", "dense_resource<__elided__>"), TOSA_INVALID, "without eliding");
}

static void damage_gets_its_place(void **state)
{
    (void)state;
    assert_refused(UNARY_OP("2xi32", "tosa.abs %z"), TOSA_INVALID,
                   "line 2, column 15: %z is not defined");
    assert_refused(CONSTANT("2xi8", "dense<[1, 256]>"), TOSA_MALFORMED, "line 2, column 34");
    assert_refused(CONSTANT("2xi8", "dense<[1]>"), TOSA_MALFORMED, "the rest of 2 items");
    assert_refused(CONSTANT("2xi8", "dense<\"0x01G2\">"), TOSA_MALFORMED, "line 2, column 35");
    assert_refused(CONSTANT("2xi8", "dense<\"0x010203\">"), TOSA_INVALID, "3 bytes of data");
    assert_refused(
        UNARY_OP("2xi32", "\u00a0tosa.abs %x"), TOSA_MALFORMED,
        "line 2, column 6: expected plain ASCII outside a string, found a no-break space");
    assert_refused(UNARY_OP("2xi32", "tosa.reverse %x"), TOSA_INVALID, "it has no axis");
    assert_seed_survives_damage("mlir/floats.mlir", 1);
}

static void a_small_file_cannot_ask_for_much(void **state)
{
    (void)state;
    assert_refused(CONSTANT("1000000x1000xi8", "dense<1>"), TOSA_TOO_LARGE, "256 MiB");
    assert_refused(UNARY_OP("i8", "call @main(%x)"), TOSA_TOO_LARGE, "nest deeper");
    assert_refused("!a = !a\n" UNARY_OP("!a", "tosa.abs %x"), TOSA_MALFORMED, "alias");

    /* Each function calls the next one twice. */
    char text[8192];
    FILE *out = fmemopen(text, sizeof text, "w");
    for (int i = 0; i < 30; i++)
        fprintf(out,
                "func.func @f%d() {\ncall @f%d() : () -> ()\ncall @f%d() : () -> ()\nreturn\n}\n",
                i, i + 1, i + 1);
    fputs("func.func @f30() {\nreturn\n}\n", out);
    fclose(out);
    assert_refused(text, TOSA_TOO_LARGE, "unfolds past the limit");
}

int test_mlir(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_spelling_of_attributes_is_read),
        cmocka_unit_test(each_form_of_constant_is_read),
        cmocka_unit_test(whole_files_are_read),
        cmocka_unit_test(names_and_scales_are_kept),
        cmocka_unit_test(control_flow_calls_and_variables_are_read),
        cmocka_unit_test(f64_is_taken_only_within_a_graph),
        cmocka_unit_test(any_type_is_cast_to_any_other),
        cmocka_unit_test(text_is_read_as_people_save_it),
        cmocka_unit_test(messages_give_the_location_or_the_line),
        cmocka_unit_test(what_cannot_run_is_named),
        cmocka_unit_test(damage_gets_its_place),
        cmocka_unit_test(a_small_file_cannot_ask_for_much),
    };
    return cmocka_run_group_tests_name("mlir", tests, NULL, NULL);
}
