/* .npy files and text. The black-box tests hold what is written, .npz too, to NumPy itself. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tosa/codec.h>

#include "base/arith.h"
#include "support/unit.h"

static tosa_error error;

static bool read_header(const char *dictionary, size_t data_size, tosa_array *array)
{
    static char file[512] = "\x93NUMPY\2";
    file[8] = (char)strlen(dictionary);
    char *data = stpcpy(file + 12, dictionary);
    return tosa_npy_read(file, (size_t)(data - file) + data_size, array, &error);
}

static void reads_other_writers_headers(void **state)
{
    (void)state;
    tosa_array array;
    assert_true(
        read_header("{\"shape\":(2L,3L),\"fortran_order\":True,\"descr\":\">u2\"}", 12, &array));
    assert_true(array.kind == 'u' && array.item_size == 2 && array.big_endian);
    assert_true(array.fortran_order && array.rank == 2 && array.shape[1] == 3);
}

static void names_what_is_wrong(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'descr': '|O', 'fortran_order': False, 'shape': ()}", "has type '|O'"},
        {"{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': ()}", "holds records"},
        {"{'descr': '<i4', 'fortran_order': False, 'shape': (2,)}", "has 4 bytes of data"},
        {"{'descr': '<i4', 'fortran_order': False, 'shape': (-1,)}", "expected a dimension"},
        {"{'descr': '<i4', 'fortran_order': False, 'shape': (1,1,1,1,1,1,1,1)}", "more than 7"},
        {"{'descr': '<i4', 'fortran_order': False, 'shape': (4611686018427387905,)}", "takes"},
        {"{'descr': '<i4', 'shape': ()}", "at offset 40"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(read_header(cases[i][0], 4, &(tosa_array){0}));
        if (!strstr(error.message, cases[i][1]))
            fail_msg("got <%s>, not <%s>", error.message, cases[i][1]);
    }
}

static void reads_what_it_writes_and_no_part_of_it(void **state)
{
    (void)state;
    tosa_tensor tensor = {"x", TOSA_BF16, 1, {2}, (uint16_t[]){0x3fc0, 0xc000}};
    char file[136];
    assert_int_equal(tosa_npy_size(&tensor), sizeof file);
    tosa_npy_write(file, &tensor);
    tosa_array array;
    for (size_t size = 0; size < sizeof file; size++)
        assert_false(tosa_npy_read(file, size, &array, &error));
    assert_true(tosa_npy_read(file, sizeof file, &array, &error));
    assert_true(array.kind == 'f' && array.item_size == 4 && array.rank == 1);
    assert_memory_equal(array.data, ((float[]){1.5F, -2}), 8);
}

static void dequantizes(void **state)
{
    (void)state;
    float values[2];
    tosa_tensor tensor = {"x", TOSA_UINT8, 1, {2}, (uint8_t[]){0, 255}};
    tosa_tensor_to_floats(&tensor, &(tosa_quantization){0.5, 128}, values);
    assert_memory_equal(values, ((float[]){-64, 63.5F}), sizeof values);
}

static void decodes_text(void **state)
{
    (void)state;
    static const char *const saved[] = {
        "\xef\xbb\xbf\xc3\xa9\xf0\x9f\x98\x81",
        "\xff\xfe\xe9\x00\x3d\xd8\x01\xde",
        "\xfe\xff\x00\xe9\xd8\x3d\xde\x01",
    };
    for (size_t i = 0; i < COUNT_OF(saved); i++) {
        size_t size = i ? 8 : 9;
        char *text = tosa_text_decode(saved[i], &size);
        assert_string_equal(text, "\u00e9\U0001f601");
        assert_int_equal(size, 6);
        free(text);
    }
    for (size_t cut = 5; cut < 8; cut++) {
        assert_null(tosa_text_decode(saved[1], &(size_t){cut}));
        assert_int_equal(errno, EILSEQ);
    }
}

/* With few names and with many, which are found in different ways. */
static void a_name_listed_twice_is_written_once(void **state)
{
    (void)state;
    for (size_t count = 2; count <= 20; count += 18) {
        char names[20][4], once[4096], twice[8192];
        tosa_tensor tensors[40];
        for (size_t i = 0; i < count; i++) {
            snprintf(names[i], sizeof *names, "%d", (int)i % 100);
            tensors[i] = tensors[2 * count - 1 - i] =
                (tosa_tensor){names[i], TOSA_INT8, .data = names[i]};
        }
        *tosa_json_write_tensors(once, count, tensors) = '\0';
        *tosa_json_write_tensors(twice, 2 * count, tensors) = '\0';
        assert_string_equal(once, twice);

        size_t size = tosa_npz_size(count, tensors);
        assert_int_equal(tosa_npz_size(2 * count, tensors), size);
        char *archives = malloc(2 * size);
        tosa_npz_write(archives, count, tensors);
        assert_ptr_equal(tosa_encode(archives + size, TOSA_NPZ, 2 * count, tensors, NULL),
                         archives + 2 * size);
        assert_memory_equal(archives, archives + size, size);
        free(archives);
    }
}

static void packs_rows_as_arms_tools_do(void **state)
{
    (void)state;
    tosa_tensor tensor = {"x", TOSA_FP4E2M1, 2, {2, 4}, (uint8_t[]){1, 2, 3, 4, 5, 6, 7, 8}};
    tosa_array array = tosa_array_pack(&tensor);
    assert_true(array.kind == 'u' && array.shape[0] == 2 && array.shape[1] == 2 && array.size == 4);
    assert_memory_equal(array.data, "\x21\x43\x65\x87", 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_other_writers_headers),
        cmocka_unit_test(names_what_is_wrong),
        cmocka_unit_test(reads_what_it_writes_and_no_part_of_it),
        cmocka_unit_test(dequantizes),
        cmocka_unit_test(decodes_text),
        cmocka_unit_test(a_name_listed_twice_is_written_once),
        cmocka_unit_test(packs_rows_as_arms_tools_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
