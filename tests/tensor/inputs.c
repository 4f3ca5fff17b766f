/* Inputs in every form. Each case compares text: what was gathered, as JSON, or the error. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tosa/codec.h>

#include "base/arith.h"
#include "base/element.h"
#include "support/random.h"
#include "support/unit.h"
#include "tensor/tally.h"

#define X(type, rank, ...)                                                                         \
    {                                                                                              \
        "x", TOSA_##type, rank, {__VA_ARGS__}, NULL                                                \
    }
#define Y(type, rank, ...)                                                                         \
    {                                                                                              \
        "y", TOSA_##type, rank, {__VA_ARGS__}, NULL                                                \
    }
#define ARRAY(kind, type, ...)                                                                     \
    {                                                                                              \
        kind, sizeof(type), .rank = 1, .shape = {COUNT_OF(((type[]){__VA_ARGS__}))},               \
                            .data = (type[]){__VA_ARGS__}, .size = sizeof((type[]){__VA_ARGS__})   \
    }

static tosa_error error;

static tosa_inputs *start(const tosa_tensor *tensors, size_t count, tosa_input_options options)
{
    tosa_signature signature = {.n_inputs = count, .inputs = tensors};
    tosa_inputs *inputs = tosa_inputs_new(&signature, &options, &error);
    assert_non_null(inputs);
    return inputs;
}

/* `want` is the stacked shapes and data, or a part of the error's message. */
static void expect(tosa_inputs *inputs, bool ok, const char *want)
{
    char got[1024], *end = got;
    for (size_t i = 0; ok && i < inputs->count; i++) {
        tosa_tensor all = tosa_inputs_stack(inputs, &inputs->tensors[i]);
        end = tosa_json_write_data(stpcpy(end, shape_text(all.rank, all.shape).text), &all);
    }
    *end = '\0';
    tosa_inputs_free(inputs);
    if (ok ? strcmp(got, want) != 0 : *want == '[' || !strstr(error.message, want))
        fail_msg("got <%s>, not <%s>", ok ? got : error.message, want);
}

/* The text uses ' for ". */
static bool read_json(tosa_inputs *inputs, const char *text)
{
    char *copy = strdup(text);
    assert_non_null(copy);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    bool ok = tosa_inputs_read_json(inputs, copy, strlen(copy), &error);
    free(copy);
    return ok;
}

static void json_values(void **state)
{
    (void)state;
    static const struct {
        tosa_tensor input;
        const char *value, *want;
        size_t batch;
    } cases[] = {
        {X(INT8, 2, 2, 2), "[[1, -2], [3, 127]]", "[2, 2][1,-2,3,127]", 0},
        {X(INT8, 2, 2, 2), "[ 1 ,\r\n\t2.0,3e1,  -0 ]", "[2, 2][1,2,30,0]", 0},
        {X(INT8, 0, 0), "5", "[][5]", 0},
        {X(INT8, 0, 0), "[5]", "[][5]", 0},
        {X(INT8, 2, 1, 1), "5", "[1, 1][5]", 0},
        {X(INT8, 1, 2), "{'type': 'int32', 'data': [1, 2]}", "[2][1,2]", 0},
        {X(INT8, 1, 2), "{'data': [1, 2], 'shape': [2], 'dtype': 'INT8'}", "[2][1,2]", 0},
        {X(INT16, 1, 2), "{'b64': 'AQD\\/\\nfw=='}", "[2][1,32767]", 0},
        {X(INT48, 1, 2), "[140737488355327, -1]", "[2][140737488355327,-1]", 0},
        {X(BOOL, 1, 4), "[true, false, 1, 0]", "[4][true,false,true,false]", 0},
        {X(FP32, 1, 3), "[NaN, '-Infinity', Infinity]", "[3][\"NaN\",\"-Infinity\",\"Infinity\"]",
         0},
        {X(BF16, 1, 2), "{'data': [1.001, 3]}", "[2][1.0,3.0]", 0},
        {X(FP8E5M2, 1, 1), "{'data': [60], 'type': 'uint8'}", "[1][1.0]", 0},

        {X(INT8, 2, 1, 2), "[[1, 2], [3, 4]]", "[2, 2][1,2,3,4]", 0},
        {X(INT8, 2, 1, 2), "[[[1, 2]], [[3, 4]]]", "[2, 1, 2][1,2,3,4]", 0},
        {X(INT8, 2, 1, 2), "[1, 2, 3, 4]", "[2, 2][1,2,3,4]", 2},
        {X(INT8, 1, 2), "{'b64': 'AQIDBA'}", "[2, 2][1,2,3,4]", 2},
        {X(INT8, 0, 0), "{'data': [1, 2], 'shape': [2]}", "[2][1,2]", 0},
        {X(INT8, 2, -1, 2), "[1, 2, 3, 4]", "[2, 2][1,2,3,4]", 0},
        {X(INT8, 2, -1, -1), "{'b64': 'AQID', 'shape': [3, 1]}", "[3, 1][1,2,3]", 0},

        {X(INT8, 3, 1, 2, 2), "[[1, 2], [3, 4]]", "[1, 2, 2][1,2,3,4]", 0},
        {X(INT8, 3, -1, 2, 2), "[[1, 2], [3, 4]]", "[1, 2, 2][1,2,3,4]", 0},
        {X(INT8, 4, 1, -1, -1, 1), "[[1, 2], [3, 4]]", "[1, 2, 2, 1][1,2,3,4]", 0},
        {X(INT8, 4, 1, 1, 2, 2), "[[1, 2], [3, 4]]", "[1, 1, 2, 2][1,2,3,4]", 0},
        {X(INT8, 4, 1, 1, 2, 1), "[[[1, 2]], [[3, 4]]]", "[2, 1, 2, 1][1,2,3,4]", 0},
        {X(INT8, 3, 1, 2, 1), "[[1, 2], [3, 4], [5, 6]]", "[3, 2, 1][1,2,3,4,5,6]", 0},
        {X(INT8, 3, 1, 3, 2), "[[1, 2, 3], [4, 5, 6]]", "has shape [1, 3, 2], not [2, 3]", 0},
        {X(INT8, 4, 1, -1, -1, 1), "[[[1, 2]], [[3, 4]]]", "not [2, 1, 2]", 0},

        {X(FP4E2M1, 1, 3), "[0.5, -6, 6.9]", "[3][0.5,-6.0,6.0]", 0},
        {X(FP4E2M1, 1, 2), "{'data': [33], 'type': 'uint8'}", "[2][0.5,1.0]", 0},
        {X(FP4E2M1, 1, 1), "{'data': [7], 'dtype': 'FP4E2M1'}", "7 at index 0 does not fit", 0},
        {X(FP4E2M1, 1, 1), "{'b64': 'EA=='}", "16 at index 0 does not fit FP4E2M1", 0},
        {X(FP6E2M3, 1, 1), "[NaN]", "NaN at index 0 does not fit FP6E2M3", 0},
        {X(MXINT8, 1, 2), "[-2.005, 1.99]", "[2][-2.0,1.984375]", 0},
        {X(MXINT8, 1, 1), "[2]", "2 at index 0 does not fit MXINT8", 0},
        {X(FP8UE8M0, 1, 1), "[-1]", "-1 at index 0 does not fit FP8UE8M0", 0},

        {X(INT8, 2, 1, 2), "[1, 2, 3, 4]", "takes 2 values, not 4; for that many samples", 0},
        {X(INT8, 2, 1, 2), "[[1, 2], [3, 4]]", "has 2 samples, but batch is 3", 3},
        {X(INT8, 2, 2, 3), "[[1, 2], [3, 4], [5, 6]]", "has shape [2, 3], not [3, 2]", 0},
        {X(INT8, 2, 2, 2), "[[1, 2, 3], [4]]", "after a list of 3, one of 1 ends", 0},
        {X(INT8, 1, 2), "[1, [2]]", "a list stands among numbers", 0},
        {X(INT8, 2, -1, -1), "[1, 2]", "cannot fix its open dimensions", 0},
        {X(INT8, 1, -1), "[]", "a multiple of 1 value, not 0", 0},
        {X(INT8, 1, 1), "[[[[[[[[1]]]]]]]]", "nests more than 7 lists", 0},
        {X(INT8, 1, 2), "{'data': [1, 2], 'shape': [3]}", "given as [3], but the data has", 0},
        {X(INT8, 1, 2), "{'data': [1, 2], 'dtype': 'FP32'}", "has dtype INT8, not \"FP32\"", 0},
        {X(INT8, 1, 2), "{'date': [1, 2]}", "not \"date\"", 0},
        {X(INT8, 1, 2), "{'b64': 'A*I='}", "invalid base64", 0},
        {X(INT16, 1, 2), "{'b64': 'AQID'}", "3 bytes do not make INT16 of shape [2]", 0},
        {X(INT4, 1, 1), "{'b64': 'CA=='}", "8 at index 0 does not fit INT4 (-8 to 7)", 0},
        {X(UINT8, 1, 3), "[0, -1, 300]", "\"x\": -1 at index 1 does not fit UINT8 (0 to 255)", 0},
        {X(INT8, 2, 1, 2), "[[1, 128], [3, 4]]", "\"x\", sample 0: 128 at index 1", 0},
        {X(INT8, 1, 1), "[0.5]", "0.5 at index 0 is not a whole number; the input is quantized", 0},
        {X(INT8, 1, 1), "[NaN]", "NaN at index 0 does not fit INT8", 0},
        {X(INT8, 1, 1), "[true]", "true at index 0 does not fit INT8", 0},
        {X(FP16, 1, 1), "[65520]", "65520 at index 0 does not fit FP16", 0},
        {X(FP32, 1, 1), "[1e39]", "1e39 at index 0 does not fit FP32", 0},
        {X(INT8, 1, 2), "[1,\n null]", "expected a number at line 2, column 2", 0},
        {X(INT8, 1, 2), "[1,05,     2]", "expected a number at line 1, column 16", 0},
        {X(INT8, 1, 2), "[1 2,      3]", "expected ',' or ']'", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "{'inputs': [%s]}", cases[i].value);
        tosa_inputs *inputs =
            start(&cases[i].input, 1, (tosa_input_options){.batch = cases[i].batch});
        expect(inputs, read_json(inputs, text), cases[i].want);
    }
}

static void json_documents(void **state)
{
    (void)state;
    static const tosa_tensor two[] = {X(INT8, 1, 1), Y(FP32, 1, 1)};
    static const char *const cases[][2] = {
        {"\xef\xbb\xbf{'inputs': {'\\u0079': 2, 'x': 1}}\r\n", "[1][1][1][2.0]"},
        {"{'inputs': [1, 2]}", "[1][1][1][2.0]"},
        {"{'inputs': {'x': 1}}", "input \"y\" (FP32 [1]) is missing"},
        {"{'inputs': {'x': 1, 'x': 1}}", "input \"x\" is given twice"},
        {"{'inputs': {'\\ud83d\\ude00': 1}}", "no input \"\U0001f600\"; the graph has 2 inputs"},
        {"{'inputs': {'x\\u0000': 1}}", "a bad escape or a NUL"},
        {"{'inputs': [1, 2, 3]}", "too many inputs"},
        {"{'inputs': [[[1], [2]], 2]}", "different numbers of samples, 2 and 1"},
        {"{'input': []}", "has the key \"input\""},
        {"{'inputs': [1, 2]} x", "expected the end of the text at line 1, column 20"},
        {"{'inputs': [1, 2],\n}", "no comma after the last item"},
        {"{'inputs': [1, 2", "but the text ends there"},
        {"{\u201cinputs\u201d: []}", "strings need plain double quotes"},
        {"", "expected {\"inputs\": ...} at line 1, column 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tosa_inputs *inputs = start(two, 2, (tosa_input_options){0});
        expect(inputs, read_json(inputs, cases[i][0]), cases[i][1]);
    }
    static const uint16_t wide[] = u"\ufeff{\"inputs\": [1, 2]}";
    tosa_inputs *inputs = start(two, 2, (tosa_input_options){0});
    expect(inputs, tosa_inputs_read_json(inputs, (const char *)wide, sizeof wide - 2, &error),
           "[1][1][1][2.0]");
}

static void json_inside_an_envelope(void **state)
{
    (void)state;
    static const char text[] = "[{\"a\\\"]\": [null, NaN]}, [1, 2, 3, 4]]";
    size_t offset = 1, size = strlen(text);
    assert_true(tosa_json_skip(text, size, &offset, &error));
    assert_int_equal(text[offset++], ',');
    tosa_inputs *inputs = start(&(tosa_tensor)X(INT8, 2, -1, -1), 1, (tosa_input_options){0});
    assert_true(
        tosa_inputs_add_json(inputs, "x", 2, (int64_t[]){4, 1}, text, size, &offset, &error));
    assert_int_equal(offset, size - 1);
    expect(inputs, tosa_inputs_finish(inputs, &error), "[4, 1][1,2,3,4]");

    char deep[100];
    memset(deep, '[', sizeof deep);
    assert_false(tosa_json_skip(deep, sizeof deep, &(size_t){0}, &error));
    assert_non_null(strstr(error.message, "more than 64 deep"));
}

static void every_type_survives_json(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (tosa_dtype dtype = 0; (int)dtype < DTYPE_COUNT; dtype++) {
        int64_t data[1000];
        tosa_tensor tensor = {"\"\\\n\u00e9", dtype, 2, {10, 100}, data};
        for (size_t i = 0; i < COUNT_OF(data); i++) {
            int64_t value = (int64_t)random_bits(&seed) >> i % 64;
            if (dtype_is_float(dtype))
                store_float(dtype, data, i, ldexp(random_float(&seed), 8 - (int)(i % 30)));
            else
                store_int(dtype, data, i, clamp_int(value, dtype_min(dtype), dtype_max(dtype)));
        }
        char *text = malloc(strlen("{\"inputs\":}") + tosa_json_tensors_bound(1, &tensor));
        assert_non_null(text);
        char *end = stpcpy(tosa_json_write_tensors(stpcpy(text, "{\"inputs\":"), 1, &tensor), "}");
        tosa_inputs *inputs = start(&tensor, 1, (tosa_input_options){0});
        assert_true(tosa_inputs_read_json(inputs, text, (size_t)(end - text), &error));
        assert_ptr_not_equal(inputs->tensors[0].data, data);
        assert_memory_equal(inputs->tensors[0].data, data, tosa_tensor_size(&tensor));
        tosa_inputs_free(inputs);
        free(text);
    }
}

/* Read as INT8 or UINT8, a list goes through the vector reader; as INT16 it does not. */
static void long_lists_of_bytes_read_like_any_other(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        tosa_dtype dtype = round % 2 ? TOSA_INT8 : TOSA_UINT8;
        char text[512], *list = stpcpy(text, "{'inputs': [[0"), *end = list;
        for (int i = 0; i < 60; i++)
            end += sprintf(end, round & 2 ? ", %d" : ",%d",
                           (int)random_int(&seed, dtype_min(dtype), dtype_max(dtype)));
        list[random_int(&seed, 0, end - list - 1)] = "0123456789 -,.e\n["[random_int(&seed, 0, 16)];
        stpcpy(end, "]]}");

        tosa_inputs *narrow =
            start(&(tosa_tensor){"x", dtype, 1, {-1}, NULL}, 1, (tosa_input_options){0});
        tosa_inputs *wide = start(&(tosa_tensor)X(INT16, 1, -1), 1, (tosa_input_options){0});
        bool fits = read_json(wide, text), read = read_json(narrow, text);
        for (size_t i = 0; fits && i < tosa_tensor_count(wide->tensors); i++) {
            int64_t value = load_int(TOSA_INT16, wide->tensors->data, i);
            fits = value >= dtype_min(dtype) && value <= dtype_max(dtype);
            assert_true(!read || load_int(dtype, narrow->tensors->data, i) == value);
        }
        if (read != fits || (read && narrow->tensors->shape[0] != wide->tensors->shape[0]))
            fail_msg("misread %s", text);
        tosa_inputs_free(narrow);
        tosa_inputs_free(wide);
    }
}

static void arrays(void **state)
{
    (void)state;
    static const tosa_quantization halves = {0.5, -1};
    const struct {
        tosa_tensor input;
        tosa_array array;
        const char *want;
        tosa_input_options options;
    } cases[] = {
        {X(INT8, 1, 2), ARRAY('i', int64_t, -128, 127), "[2][-128,127]", {0}},
        {X(INT16, 1, 2), ARRAY('f', double, -3, 4), "[2][-3,4]", {0}},
        {X(FP16, 1, 2), ARRAY('i', int32_t, 2049, -1), "[2][2048.0,-1.0]", {0}},
        {X(FP32, 1, 1), ARRAY('f', uint16_t, 0x3e00), "[1][1.5]", {0}},
        {X(BF16, 1, 1), ARRAY('V', uint16_t, 0x3fc0), "[1][1.5]", {0}},
        {X(BF16, 1, 1), ARRAY('u', uint16_t, 0x3fc0), "[1][1.5]", {0}},
        {X(FP8E4M3, 1, 1), ARRAY('f', uint8_t, 0x38), "[1][1.0]", {0}},
        {X(INT8, 0, 0), ARRAY('i', int8_t, 1), "[][1]", {0}},
        {X(INT8, 1, 1), ARRAY('i', int8_t, 1, 2), "[2][1,2]", {0}},
        {X(UINT8, 1, 2), ARRAY('i', int8_t, -18, 1), "[2][238,1]", {.signless = true}},
        {X(UINT8, 1, 2), ARRAY('i', int32_t, -18, 238), "[2][238,238]", {.signless = true}},
        {X(INT8, 1, 4),
         ARRAY('f', float, 0.25F, 0.75F, 99, -INFINITY),
         "[4][-1,1,127,-128]",
         {.quantization = &halves}},
        {X(INT8, 1, 1), ARRAY('i', int32_t, 7), "[1][7]", {.quantization = &halves}},
        {X(INT8, 1, 1), ARRAY('i', int8_t, 7), "[1][7]", {.quantization = &halves}},
        {X(INT8, 1, 2), ARRAY('u', uint8_t, 7, 64), "[2][13,127]", {.quantization = &halves}},
        {X(INT8, 1, 1), ARRAY('u', uint16_t, 7), "[1][13]", {.quantization = &halves}},
        {X(INT8, 1, 1), ARRAY('b', uint8_t, 1), "[1][1]", {.quantization = &halves}},
        {X(INT16, 1, 1), ARRAY('i', int8_t, -7), "[1][-15]", {.quantization = &halves}},
        {X(UINT8, 1, 1), ARRAY('i', int8_t, 7), "[1][13]", {.quantization = &halves}},
        {X(INT8, 1, 2),
         ARRAY('u', uint8_t, 7, 99),
         "99 at index 1 is outside the -63.5 to 64",
         {.quantization = &halves}},
        {X(FP6E3M2, 1, 4), ARRAY('u', uint8_t, 0x0c, 0x04, 0xb1), "[4][1.0,2.0,2.0,-1.0]", {0}},
        {X(FP4E2M1, 1, 2), ARRAY('V', uint8_t, 1, 15), "[2][0.5,-6.0]", {0}},
        {X(INT16, 2, 2, 3),
         {'i', 2, true, true, 2, {2, 3}, "\0\1\0\4\0\2\0\5\0\3\1\0", 12},
         "[2, 3][1,2,3,4,5,256]",
         {0}},

        {X(INT8, 1, 1), ARRAY('f', float, NAN), "nan at index 0", {.quantization = &halves}},
        {X(UINT8, 1, 2), ARRAY('i', int8_t, 1, -18), "-18 at index 1 does not fit UINT8", {0}},
        {X(INT64, 1, 1), ARRAY('u', uint64_t, UINT64_MAX), "18446744073709551615 at index 0", {0}},
        {X(INT8, 1, 1), ARRAY('f', float, 0.1F), "0.1 at index 0 is not a whole number", {0}},
        {X(FP8E4M3, 1, 1), ARRAY('f', float, INFINITY), "does not fit FP8E4M3", {0}},
        {X(BOOL, 1, 1), ARRAY('b', uint8_t, 2), "2 at index 0 does not fit BOOL", {0}},
        {X(FP16, 1, 1), ARRAY('V', uint16_t, 0), "cannot take an array of V2", {0}},
        {X(INT8, 1, 2), {'i', 1, .rank = 1, .shape = {2}, "", 1}, "1 bytes do not make", {0}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tosa_inputs *inputs = start(&cases[i].input, 1, cases[i].options);
        bool ok = tosa_inputs_add(inputs, NULL, &cases[i].array, &error);
        expect(inputs, ok && tosa_inputs_finish(inputs, &error), cases[i].want);
    }
}

static void raw_bytes(void **state)
{
    (void)state;
    _Alignas(8) static const char bytes[] = {1, 2, 0, 3, 0, 4};
    static const struct {
        tosa_tensor inputs[2];
        size_t size, batch;
        const char *want;
    } cases[] = {
        {{X(INT8, 1, 1), Y(INT16, 1, 2)}, 5, 0, "[1][1][2][2,3]"},
        {{X(INT8, 1, -1), Y(INT8, 1, 2)}, 5, 0, "[3][1,2,0][2][3,0]"},
        {{X(INT8, 1, 1), Y(INT8, 1, 2)}, 6, 2, "[2][1,2][2, 2][0,3,0,4]"},
        {{X(INT8, 1, 1), Y(INT8, 1, 2)},
         6,
         0,
         "take 3 bytes, not 6; for that many samples, give batch=2"},
        {{X(INT8, 1, 1), Y(INT16, 1, -1)},
         4,
         0,
         "a multiple of 2 bytes and another 1 bytes, not 4"},
        {{X(INT8, 1, -1), Y(INT8, 1, -1)}, 4, 0, "cannot fix the graph's 2 open dimensions"},
        {{X(INT8, 1, 1), Y(BOOL, 1, 1)}, 2, 0, "\"y\": 2 at index 0 does not fit BOOL"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tosa_inputs *inputs =
            start(cases[i].inputs, 2, (tosa_input_options){.batch = cases[i].batch});
        bool ok = tosa_inputs_read_raw(inputs, bytes, cases[i].size, &error);
        assert_true(!ok || inputs->tensors[0].data == bytes);
        expect(inputs, ok, cases[i].want);
    }
}

enum { MANY = 1000000 };

/* Gives an open input MANY zeros, in one of the forms that need memory or time. */
static tosa_status add_guarded(int form, struct tally *tally)
{
    static char text[2 * MANY + 64];
    static const int16_t zeros[MANY];
    char *end = stpcpy(text, form == 0 ? "{\"inputs\": [[0" : "{\"inputs\": [{\"b64\": \"");
    for (int i = 0; i < (form == 0 ? MANY - 1 : MANY * 2 / 3 + 1); i++)
        end = stpcpy(end, form == 0 ? ",0" : "AA");
    end = stpcpy(end, form == 0 ? "]]}" : "\"}]}");
    tosa_inputs *inputs = start(&(tosa_tensor)X(INT8, 1, -1), 1, (tosa_input_options){0});
    tosa_inputs_guard(inputs, GUARD(tally));
    tosa_array array = {'i', 2, .rank = 1, .shape = {MANY}, zeros, sizeof zeros};
    bool ok = form == 2 ? tosa_inputs_add(inputs, NULL, &array, &error)
                        : tosa_inputs_read_json(inputs, text, (size_t)(end - text), &error);
    assert_true(!ok || tosa_inputs_size(inputs) == MANY);
    tosa_inputs_free(inputs);
    return ok ? TOSA_OK : error.status;
}

static void a_guard_counts_and_cancels_each_form(void **state)
{
    (void)state;
    for (int form = 0; form < 3; form++) {
        struct tally tally = {0};
        assert_int_equal(add_guarded(form, &tally), TOSA_OK);
        assert_in_range(tally.reserved, MANY, 2 * MANY);
        assert_int_equal(add_guarded(form, &(struct tally){.limit = MANY - 1}), TOSA_NO_MEMORY);
        assert_int_equal(add_guarded(form, &(struct tally){.patience = 3}), TOSA_CANCELLED);
    }
}

static void a_guard_cancels_writing_and_skipping(void **state)
{
    (void)state;
    tosa_tensor tensor = {"x", TOSA_INT8, 1, {MANY}, calloc(MANY, 1)};
    char *out = malloc(tosa_json_tensors_bound(1, &tensor));
    struct tally tally;
    tosa_guard guard = {tally_cancelled, NULL, &tally};
    for (tosa_encoding encoding = 0; encoding <= TOSA_NPZ; encoding++) {
        tally = (struct tally){.patience = 3};
        assert_null(tosa_encode(out, encoding, 1, &tensor, &guard));
    }
    size_t size = (size_t)(tosa_json_write_data(out, &tensor) - out);
    tally = (struct tally){.patience = 3};
    assert_false(tosa_json_skip_guarded(out, size, &(size_t){0}, &guard, &error));
    assert_int_equal(error.status, TOSA_CANCELLED);
    free(out);
    free(tensor.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_values),
        cmocka_unit_test(json_documents),
        cmocka_unit_test(json_inside_an_envelope),
        cmocka_unit_test(every_type_survives_json),
        cmocka_unit_test(long_lists_of_bytes_read_like_any_other),
        cmocka_unit_test(arrays),
        cmocka_unit_test(raw_bytes),
        cmocka_unit_test(a_guard_counts_and_cancels_each_form),
        cmocka_unit_test(a_guard_cancels_writing_and_skipping),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
