/* Programs that ExecuTorch wrote, against what PyTorch gives: see make_seeds.py. */
#include <stdlib.h>
#include <string.h>

#include "support.h"

static void tensors_have_the_order_and_names_of_forward(void **state)
{
    (void)state;
    assert_seed_signature("pte/pair.pte", "x FP32 [2], y FP32 [2] -> "
                                          "product FP32 [2], parts_0 FP32 [2], parts_1 FP32 [2]");
    assert_seed_gives("pte/pair.pte", "1 -2 3 4", "12 8 | 1 0 | 4 2");
    assert_seed_gives("pte/pair-vgf.pte", "1 -2 3 4", "12 8 | 1 0 | 4 2");
}

static void a_quantized_model_takes_and_gives_floats(void **state)
{
    (void)state;
    assert_seed_gives("pte/pair-int8.pte", "1 -2 3 4",
                      "11.998 8.04575 | 0.999512 0 | 3.99902 2.00735");
}

static void integers_at_the_edges_keep_their_scales(void **state)
{
    (void)state;
    assert_seed_signature("pte/bare.pte",
                          "input_0 INT8 [2, 2] 0.0235:-43 -> output_0 INT8 [2] 0.0274:-128");
    /* 1, -2, 3 and 4 give 2.991 and 6.998. */
    assert_seed_gives("pte/bare.pte", "0 -128 85 127", "-19 127");
}

static void channels_last_is_hidden(void **state)
{
    (void)state;
    assert_seed_gives("pte/channels.pte", "1 2 3 4 5 6 7 8", "51 62 73 84 -1 -2 -3 -4");
}

static void a_dynamic_dimension_is_open(void **state)
{
    (void)state;
    assert_seed_signature("pte/open.pte", "rows FP32 [-1, 2] -> output_0 FP32 [-1]");
    assert_seed_gives("pte/open.pte", "1 -2 3 4", "3 7");
}

static void changed_inputs_follow_the_results(void **state)
{
    (void)state;
    assert_seed_gives("pte/casts.pte", "200 1 0 8589934592 5 6", "200 8.58993e+09 | 6 7");
}

static void a_buffer_is_a_variable(void **state)
{
    (void)state;
    struct bytes file = read_graph_seed("pte/buffer.pte");
    tosa_graph *graph = tosa_graph_load(file.data, file.size, NULL);
    assert_non_null(graph);
    tosa_plan *plan = tosa_compile(graph, NULL, NULL);
    assert_non_null(plan);
    tosa_run_options options = {.state = calloc(1, tosa_graph_describe(graph)->state_size)};
    float x[] = {1, -2}, y[2];
    for (int run = 1; run <= 2; run++) {
        assert_true(tosa_run(plan, (const void *[]){x}, (void *[]){y}, &options, NULL));
        assert_true(y[0] == 2 * (10 + run) && y[1] == 2 * (20 - 2 * run));
    }
    free(options.state);
    tosa_plan_free(plan);
    tosa_graph_free(graph);
    free(file.data);
}

static void all_that_is_missing_is_named(void **state)
{
    (void)state;
    assert_seed_refused("pte/sorted.pte", TOSA_UNSUPPORTED,
                        "aten::sort.values, aten::topk.values; lower the whole model");
    assert_seed_refused("pte/npu.pte", TOSA_UNSUPPORTED, "commands for the NPU and no TOSA");
}

static void damage_gets_its_place(void **state)
{
    (void)state;
    struct bytes file = read_graph_seed("pte/pair.pte");
    assert_bytes_refused(file.data, file.size - 9, TOSA_MALFORMED, "before its segment");
    uint64_t delegate;
    memcpy(&delegate, file.data + 24, sizeof delegate);
    file.data[delegate + 1] = 0x7f;
    tosa_error place;
    error_set(&place, TOSA_OK, "in the delegate that starts at offset %zu", (size_t)delegate);
    assert_bytes_refused(file.data, file.size, TOSA_MALFORMED, place.message);
    free(file.data);
    assert_seed_survives_damage("pte/casts.pte", 0);
}

int test_pte(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tensors_have_the_order_and_names_of_forward),
        cmocka_unit_test(a_quantized_model_takes_and_gives_floats),
        cmocka_unit_test(integers_at_the_edges_keep_their_scales),
        cmocka_unit_test(channels_last_is_hidden),
        cmocka_unit_test(a_dynamic_dimension_is_open),
        cmocka_unit_test(changed_inputs_follow_the_results),
        cmocka_unit_test(a_buffer_is_a_variable),
        cmocka_unit_test(all_that_is_missing_is_named),
        cmocka_unit_test(damage_gets_its_place),
    };
    return cmocka_run_group_tests_name("pte", tests, NULL, NULL);
}
