/* Pixels as inputs. The black-box tests hold the results to Pillow itself. */
#include <stdio.h>

#include "base/arith.h"
#include "base/element.h"
#include "card/support.h"
#include "kernels/picture/resample.h"
#include "support/random.h"

/* `want` is the shape and the data, or a part of the error's message. */
static void expect(tosa_tensor input, const char *settings, tosa_pixels pixels, size_t count,
                   const char *want)
{
    char json[256], got[1024];
    snprintf(json, sizeof json, "{'inputs':{'x':{%s}}}", settings);
    tosa_graph_info graph = {.signature = {1, 0, &input, &input}};
    tosa_card *card = card_of(&graph, json);
    tosa_inputs *inputs = tosa_inputs_new(&graph.signature, NULL, NULL);
    bool ok = card;
    for (size_t i = 0; ok && i < count; i++)
        ok = tosa_card_add_pixels(card, inputs, NULL, &pixels, i, count, NULL, &error);
    if (ok && tosa_inputs_finish(inputs, &error)) {
        tosa_tensor all = tosa_inputs_stack(inputs, inputs->tensors);
        *tosa_json_write_data(stpcpy(got, shape_text(all.rank, all.shape).text), &all) = '\0';
        assert_string_equal(got, want);
    } else {
        expect_error(false, TOSA_BAD_INPUT, want);
    }
    tosa_inputs_free(inputs);
    tosa_card_free(card);
}

#define X(...) ((tosa_tensor)TENSOR("x", __VA_ARGS__))

static void lays_out_and_normalises(void **state)
{
    (void)state;
    static const uint8_t data[] = {0, 51, 255, 255, 102, 0, 9, 0};
    tosa_pixels colour = {data, 2, 1, .channels = 3}, grey = {data, 2, 2, .channels = 1};
    tosa_pixels alpha = {data, 2, 1, .channels = 4};
    static const char nhwc[] = "'picture':{'layout':'NHWC'}";
    expect(X(UINT8, 4, 1, 1, 2, 3), nhwc, colour, 1, "[1, 1, 2, 3][0,51,255,255,102,0]");
    expect(X(UINT8, 4, 1, 3, 1, 2), "'picture':{'channels':'BGR'}", colour, 1,
           "[1, 3, 1, 2][255,0,51,102,0,255]");
    expect(X(UINT8, 4, 1, 1, 2, 3), "'picture':{'layout':'NHWC','channels':'BGR'}", colour, 1,
           "[1, 1, 2, 3][255,51,0,0,102,255]");
    expect(X(UINT8, 4, 1, 1, 1, 2), "", colour, 1, "[1, 1, 1, 2][59,136]");
    expect(X(UINT8, 4, 1, 1, 2, 3), nhwc, alpha, 1, "[1, 1, 2, 3][0,51,255,102,0,9]");
    expect(X(UINT8, 4, 1, 1, 2, 4), nhwc, alpha, 1, "[1, 1, 2, 4][0,51,255,255,102,0,9,0]");
    expect(X(UINT8, 4, 1, 1, 1, 4), nhwc, alpha, 1, "[1, 1, 1, 4][0,51,255,128]");
    expect(X(UINT8, 4, 1, 1, 2, 4), nhwc, colour, 1, "[1, 1, 2, 4][0,51,255,255,255,102,0,255]");
    expect(X(UINT8, 3, 2, 2, 3), "", grey, 1, "[2, 2, 3][0,0,0,51,51,51,255,255,255,255,255,255]");
    expect(X(UINT8, 3, -1, 2, 2), "", grey, 2, "[2, 2, 2][0,51,255,255,0,51,255,255]");
    expect(X(UINT8, 2, 2, 2), "'picture':{}", grey, 2, "[2, 2, 2][0,51,255,255,0,51,255,255]");
    expect(X(FP32, 4, 1, 3, 1, 2), "'picture':{'mean':[0,0.2,1],'std':0.5}", colour, 1,
           "[1, 3, 1, 2][0.0,2.0,0.0,0.4,0.0,-2.0]");
    expect(X(INT16, 4, 1, 2, 2, 1), "'scale':0.01,'zero_point':5,'picture':{'mean':0.5,'std':0.5}",
           grey, 1, "[1, 2, 2, 1][-95,-55,105,105]");

    expect(X(FP32, 4, 1, 2, 2, 1), "", grey, 1, "needs 'mean' and 'std' under its 'picture'");
    expect(X(INT8, 4, 1, 2, 2, 1), "'picture':{'mean':0,'std':1}", grey, 1, "needs its 'scale'");
    expect(X(FP16, 4, 1, 2, 2, 1), "'picture':{'std':1e-6}", grey, 1, "does not fit input 'x'");
    expect(X(UINT8, 4, 1, 3, 2, 3), "", grey, 1, "may be NCHW or NHWC");
    expect(X(UINT8, 2, 1, 4), "", grey, 1, "takes no picture");
    expect(X(UINT8, 4, 2, 2, 2, 1), "", grey, 1, "has shape [2, 2, 2, 1], not [1, 2, 2, 1]");
}

static void turns_sizes_and_crops(void **state)
{
    (void)state;
    static const char *const upright[] = {
        "[2, 3][1,2,3,4,5,6]", "[2, 3][3,2,1,6,5,4]", "[2, 3][6,5,4,3,2,1]", "[2, 3][4,5,6,1,2,3]",
        "[3, 2][1,4,2,5,3,6]", "[3, 2][4,1,5,2,6,3]", "[3, 2][6,3,5,2,4,1]", "[3, 2][3,6,2,5,1,4]",
    };
    tosa_pixels pixels = {(uint8_t[]){1, 2, 3, 4, 5, 6}, 3, 2, .channels = 1};
    for (pixels.orientation = 1; pixels.orientation <= 8; pixels.orientation++)
        expect(X(UINT8, 2, -1, -1), "'picture':{}", pixels, 1, upright[pixels.orientation - 1]);
    for (pixels.orientation = 1; pixels.orientation <= 8; pixels.orientation++) {
        char want[32];
        snprintf(want, sizeof want, "%.5s, 1%s", upright[pixels.orientation - 1],
                 upright[pixels.orientation - 1] + 5);
        expect(X(UINT8, 3, -1, -1, 1), "'picture':{'layout':'NHWC'}", pixels, 1, want);
    }
    pixels.orientation = 1;
    expect(X(UINT8, 4, 1, 2, 1, 1), "'picture':{'resize':2}", pixels, 1, "[1, 2, 1, 1][2,5]");
    pixels = (tosa_pixels){pixels.data, 6, 1, .channels = 1};
    expect(X(UINT8, 2, 1, 2), "'picture':{'resize':1}", pixels, 1, "[1, 2][3,4]");
    expect(X(UINT8, 2, 1, 2), "'picture':{'filter':'box'}", pixels, 1, "[1, 2][2,5]");
    pixels.width = 2;
    expect(X(UINT8, 2, 2, -1), "'picture':{'filter':'nearest'}", pixels, 1,
           "[2, 4][1,1,2,2,1,1,2,2]");
    expect(X(UINT8, 2, 2, 1), "'picture':{'filter':'nearest','resize':1}", pixels, 1,
           "[2, 1][2,2]");
}

static void each_level_blends_and_transposes_exactly(void **state)
{
    (void)state;
    enum { SIDE = 150 };
    static uint8_t in[SIDE * SIDE];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof in; i++)
        in[i] = (uint8_t)random_bits(&seed);
    for (enum level level = 0; level < LEVEL_COUNT; level++) {
        enum level chosen;
        if (!level_choose(level_name(level), &chosen) || chosen != level) {
            print_message("[  SKIPPED ] %s, which this CPU lacks\n", level_name(level));
            continue;
        }
        for (int round = 0; round < 200; round++) {
            size_t rows = (size_t)random_int(&seed, 1, SIDE),
                   width = (size_t)random_int(&seed, 1, SIDE);
            uint8_t *out = malloc(rows * width);
            resample_kernels_at(level)->transpose(out, rows, in, SIDE, rows, width);
            for (size_t i = 0; i < rows * width; i++)
                assert_int_equal(out[i], in[i % rows * SIDE + i / rows]);

            int16_t weights[10] = {0};
            struct row_taps taps = {round % 100, 1 + round % 9, weights};
            for (int k = 0; k < taps.count; k++)
                weights[k] = (int16_t)random_int(&seed, -8000, 16000);
            resample_kernels_at(level)->blend(out, in, SIDE, width, &taps, 14);
            for (size_t i = 0; i < width; i++) {
                int sum = 1 << 13;
                for (int k = 0; k < taps.count; k++)
                    sum += weights[k] * in[(size_t)(taps.first + k) * SIDE + i];
                assert_int_equal(out[i], clamp_int(sum >> 14, 0, 255));
            }
            free(out);
        }
    }
}

/* However thin it is, a flat picture stays flat, and takes little more memory than it has. */
static void extreme_sizes(void **state)
{
    (void)state;
    static const int sizes[][2] = {{1, 1}, {1, 200000}, {200000, 1}, {2, 3}, {700, 700}};
    static uint8_t data[700 * 700];
    memset(data, 201, sizeof data);
    tosa_tensor input = TENSOR("x", UINT8, 4, 1, 50, 60, 3);
    tosa_graph_info graph = {.signature = {1, 0, &input, &input}};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        tosa_card *card =
            card_of(&graph, i % 2 ? "{'inputs':{'x':{'picture':{'resize':64}}}}"
                                  : "{'inputs':{'x':{'picture':{'filter':'lanczos'}}}}");
        tosa_inputs *inputs = tosa_inputs_new(&graph.signature, NULL, NULL);
        tosa_pixels pixels = {data, sizes[i / 2][0], sizes[i / 2][1], .channels = 1};
        assert_true(tosa_card_add_pixels(card, inputs, "x", &pixels, 0, 1,
                                         GUARD(&(struct tally){.limit = 4 << 20}), &error));
        assert_memory_equal(inputs->tensors[0].data, data, tosa_tensor_size(&input));
        tosa_inputs_free(inputs);
        tosa_card_free(card);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lays_out_and_normalises),
        cmocka_unit_test(turns_sizes_and_crops),
        cmocka_unit_test(each_level_blends_and_transposes_exactly),
        cmocka_unit_test(extreme_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
