/* TOSA 0.30 to 0.80, each with its own meaning. The results are worked out from the specifications.
 */
#include <stdio.h>

#include "import/support.h"

#define UNVERSIONED "{version: {}, "

static void rescale_takes_its_signs_from_types_or_flags(void **state)
{
    (void)state;
    const char *typed = HEADER(0, 50) BLOCKS(
        UNARY("type: UINT8, shape: [2]", "type: INT8, shape: [2]",
              "op: RESCALE, attribute: {input_zp: 200, multiplier: [16384, 8192], shift: [14, 14], "
              "per_channel: true}"));
    assert_gives(typed, "255 100", "55 -50");
    assert_refused(replace(typed, "200", "256"), TOSA_INVALID, "256, which does not fit UINT8");
    assert_refused(replace(typed, "8192", "32768"), TOSA_INVALID, "does not fit INT16");
    assert_refused(replace(typed, "UINT8", "UINT16"), TOSA_INVALID, "only to or from INT16");

    const char *flagged = HEADER(0, 80)
        REGIONS(UNARY("type: INT8", "type: INT8",
                      "op: RESCALE, attribute: {output_zp: -128, multiplier: [16384], shift: [14], "
                      "output_unsigned: true}"));
    assert_gives(flagged, "100", "228");

    assert_refused(HEADER(0, 50) BLOCKS(UNARY("type: UINT8", "type: FP32", "op: CAST")),
                   TOSA_INVALID, "only RESCALE takes an unsigned type");
}

static void double_round_is_a_rounding_mode(void **state)
{
    (void)state;
    const char *graph = HEADER(0, 40) BLOCKS(
        UNARY("type: INT32", "type: INT32",
              "op: RESCALE, attribute: {multiplier: [1073741824], shift: [32], scale32: true, "
              "double_round: true}"));
    assert_gives(graph, "5", "2"); /* 1.25, by way of 1.5 */
    assert_gives(replace(graph, "double_round: true", "double_round: false"), "5", "1");
}

static void fully_connected_is_a_convolution(void **state)
{
    (void)state;
    const char *graph = UNVERSIONED BLOCKS(
        "{inputs: ['x', 'w', 'b'], outputs: ['y'], tensors: ["
        "  {name: 'x', type: INT8, shape: [-1, 2]}, {name: 'w', type: INT8, shape: [1, 2]},"
        "  {name: 'b', type: INT32, shape: [1]}, {name: 'y', type: INT32, shape: [-1, 1]}],"
        " operators: [{op: FULLY_CONNECTED, inputs: ['x', 'w', 'b'], outputs: ['y'],"
        "  attribute_type: FullyConnectedAttribute, attribute: {input_zp: 1, weight_zp: -1}}]}");
    assert_gives(graph, "2 3 4 5  9 99  1000", "1210 1430");
    assert_refused(replace(graph, "[-1, 2]", "[1, 1, 2]"), TOSA_INVALID, "must have rank 2");
    assert_refused(replace(graph, "[1, 2]", "[1, 3]"), TOSA_INVALID, "FULLY_CONNECTED");
    assert_refused(replace(graph, "'w', 'b'], outputs: ['y'],  a", "'w'], outputs: ['y'],  a"),
                   TOSA_INVALID, "takes 3 inputs");
}

static void narrow_floats_convolve_to_fp32(void **state)
{
    (void)state;
    assert_gives(
        HEADER(0, 70) REGIONS(
            "{inputs: ['x', 'w', 'b'], outputs: ['y'], tensors: ["
            "  {name: 'x', type: BF16, shape: [1, 1, 1, 1]},"
            "  {name: 'w', type: BF16, shape: [1, 1, 1, 1]}, {name: 'b', type: FP32, shape: [1]},"
            "  {name: 'y', type: FP32, shape: [1, 1, 1, 1]}],"
            " operators: [{op: DEPTHWISE_CONV2D, inputs: ['x', 'w', 'b'], outputs: ['y'],"
            "  attribute: {pad: [0, 0, 0, 0], stride: [1, 1], dilation: [1, 1]}}]}"),
        "255 255 0.5", "65025.5");
}

static const char *transposed(const char *header, int left, int width)
{
    static char text[1024];
    snprintf(
        text, sizeof text,
        "%s" BLOCKS("{inputs: ['x', 'w', 'b'], outputs: ['y'], tensors: ["
                    "  {name: 'x', type: FLOAT, shape: [1, 1, 3, 1]},"
                    "  {name: 'w', type: FLOAT, shape: [1, 1, 2, 1]},"
                    "  {name: 'b', type: FLOAT, shape: [1]},"
                    "  {name: 'y', type: FLOAT, shape: [1, 1, %d, 1]}],"
                    " operators: [{op: TRANSPOSE_CONV2D, inputs: ['x', 'w', 'b'], outputs: ['y'],"
                    "  attribute: {out_pad: [0, 0, %d, 0], stride: [1, 1]}}]}"),
        header, width, left);
    return text;
}

static void out_pad_changes_sign_after_0_30(void **state)
{
    (void)state;
    const char *inputs = "1 2 3  1 10  0"; /* with no padding, they give 1 12 23 30 */
    assert_gives(transposed(HEADER(0, 30), 2, 2), inputs, "23 30");
    assert_gives(transposed(UNVERSIONED, 2, 2), inputs, "23 30");
    assert_gives(transposed(UNVERSIONED, 2, 6), inputs, "0 0 1 12 23 30");
    assert_gives(transposed(UNVERSIONED, -1, 3), inputs, "12 23 30");
    assert_gives(transposed(HEADER(0, 40), 1, 5), inputs, "0 1 12 23 30");
    assert_refused(transposed(HEADER(0, 30), -1, 5), TOSA_INVALID, "must not be negative");
    assert_refused(transposed(HEADER(0, 30), 1, 5), TOSA_INVALID, "TRANSPOSE_CONV2D");
    assert_refused(transposed(HEADER(0, 40), 1, 3), TOSA_INVALID, "TRANSPOSE_CONV2D");
}

static void floats_become_bytes_in_0_60(void **state)
{
    (void)state;
#define HALVES "type: FP16, shape: [3]"
    assert_gives(UNVERSIONED BLOCKS(
                     UNARY(HALVES, HALVES, "op: CLAMP, attribute: {min_fp: -inf, max_fp: 1.5e0}")),
                 "-9 1 9", "-9 1 1.5");
    assert_gives(UNVERSIONED REGIONS(UNARY(
                     HALVES, HALVES,
                     "op: CLAMP, attribute: {min_fp: [0, 0, 0, 192], max_fp: [0, 0, 192, 63]}")),
                 "-9 1 9", "-2 1 1.5");
    assert_gives(UNVERSIONED REGIONS(UNARY(HALVES, "type: FP16, shape: [4]",
                                           "op: PAD, attribute: {padding: [1, 0], pad_const_int: "
                                           "5, pad_const_fp: [0, 0, 192, 63]}")),
                 "-9 1 9", "1.5 -9 1 9");
}

static void integer_bounds_may_exceed_the_type(void **state)
{
    (void)state;
    const char *graph =
        HEADER(0, 70) REGIONS(UNARY("type: INT8, shape: [2]", "type: INT8, shape: [2]",
                                    "op: CLAMP, attribute: {min_int: 0, max_int: 256}"));
    assert_gives(graph, "-5 127", "0 127");
    assert_refused(replace(graph, "min_int: 0", "min_int: 257"), TOSA_INVALID, "below its minimum");
}

static void argmax_passes_over_nan_before_0_80(void **state)
{
    (void)state;
#define ARGMAX REGIONS(UNARY("type: FP32, shape: [3]", "type: INT32", "op: ARGMAX, attribute: {}"))
    assert_gives(HEADER(0, 70) ARGMAX, "1 nan 2", "2");
    assert_gives(HEADER(0, 80) ARGMAX, "1 nan 2", "1");
}

static void shapes_and_scalars_of_0_80(void **state)
{
    (void)state;
    assert_gives(HEADER(0, 80) REGIONS(
                     "{inputs: ['x', 's'], outputs: ['d', 'both', 'pair'], tensors: ["
                     "  {name: 'x', type: INT8, shape: [2, 3]}, {name: 's', type: INT8},"
                     "  {name: 'd', type: SHAPE}, {name: 'square', type: SHAPE},"
                     "  {name: 'both', type: SHAPE, shape: [2]},"
                     "  {name: 'pair', type: INT8, shape: [2]}], operators: ["
                     "  {op: DIM, inputs: ['x'], outputs: ['d'], attribute: {axis: 1}},"
                     "  {op: MUL, inputs: ['d', 'd'], outputs: ['square']},"
                     "  {op: CONCAT, inputs: ['square', 'd'], outputs: ['both'], attribute: {}},"
                     "  {op: CONCAT, inputs: ['s', 's'], outputs: ['pair'], attribute: {}}]}"),
                 "4", "3 | 9 3 | 4 4");
}

static void resize_of_0_30_is_refused(void **state)
{
    (void)state;
    assert_refused(
        UNVERSIONED BLOCKS(UNARY("type: INT8", "type: INT8",
                                 "op: RESIZE, attribute: {output_size: [2, 2], shift: 11}")),
        TOSA_UNSUPPORTED, "RESIZE of TOSA 0.30");
}

int test_upgrade(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rescale_takes_its_signs_from_types_or_flags),
        cmocka_unit_test(double_round_is_a_rounding_mode),
        cmocka_unit_test(fully_connected_is_a_convolution),
        cmocka_unit_test(narrow_floats_convolve_to_fp32),
        cmocka_unit_test(out_pad_changes_sign_after_0_30),
        cmocka_unit_test(floats_become_bytes_in_0_60),
        cmocka_unit_test(integer_bounds_may_exceed_the_type),
        cmocka_unit_test(argmax_passes_over_nan_before_0_80),
        cmocka_unit_test(shapes_and_scalars_of_0_80),
        cmocka_unit_test(resize_of_0_30_is_refused),
    };
    return cmocka_run_group_tests_name("upgrade", tests, NULL, NULL);
}
