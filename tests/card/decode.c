/* JPEG and PNG files under a guard, and cut short. */
#include <stdio.h>

#include <jpeglib.h>
#include <png.h>

#include "card/support.h"
#include "picture/picture.h"

enum kind { BASELINE, PROGRESSIVE, PNG, KINDS };

static void encode_jpeg(uint8_t *pixels, unsigned side, bool progressive, struct picture_file *file)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &size);
    jpeg.image_width = jpeg.image_height = side;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    if (progressive)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    for (size_t y = 0; y < side; y++)
        jpeg_write_scanlines(&jpeg, &(uint8_t *){pixels + 3 * y * side}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    *file = (struct picture_file){bytes, size};
}

static struct picture_file encode(enum kind kind, unsigned side)
{
    size_t size = (size_t)3 * side * side;
    uint8_t *pixels = malloc(size);
    for (size_t i = 0; i < size; i++)
        pixels[i] = (uint8_t)(i % 251);
    struct picture_file file = {.size = size + 1000};
    if (kind == PNG) {
        png_image image = {.version = PNG_IMAGE_VERSION, side, side, PNG_FORMAT_RGB};
        void *bytes = malloc(file.size);
        assert_true(png_image_write_to_memory(&image, bytes, &file.size, 0, pixels, 0, NULL));
        file.bytes = bytes;
    } else {
        encode_jpeg(pixels, side, kind == PROGRESSIVE, &file);
    }
    free(pixels);
    return file;
}

/* Adds the file as each of `count` samples. */
static bool add(struct picture_file file, size_t count, uint64_t max_pixels, struct tally *tally)
{
    tosa_tensor input = TENSOR("x", UINT8, 4, 1, 8, 8, 3);
    tosa_graph_info graph = {.signature = {1, 0, &input, &input}};
    tosa_card *card = card_of(&graph, "");
    tosa_inputs *inputs = tosa_inputs_new(&graph.signature, NULL, NULL);
    struct picture_file files[] = {file, file, file};
    bool ok = picture_add(card, inputs, NULL, count, files, max_pixels, tally ? GUARD(tally) : NULL,
                          &error);
    assert_true(tosa_inputs_finish(inputs, NULL) == ok);
    assert_true(!ok || inputs->samples == count);
    tosa_inputs_free(inputs);
    tosa_card_free(card);
    return ok;
}

static void no_part_of_a_file_is_a_picture(void **state)
{
    (void)state;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct picture_file file = encode(kind, 24);
        assert_true(add(file, 1, 24 * 24, NULL));
        for (size_t size = 0; size < file.size; size++) {
            void *part = memcpy(malloc(size + !size), file.bytes, size);
            expect_error(add((struct picture_file){part, size}, 1, 24 * 24, NULL), TOSA_MALFORMED,
                         size >= 8 ? "cut short" : "");
            free(part);
        }
        free((void *)file.bytes);
    }
}

static void a_jpeg_that_ends_early_is_not_filled_with_grey(void **state)
{
    (void)state;
    for (enum kind kind = BASELINE; kind <= PROGRESSIVE; kind++) {
        struct picture_file file = encode(kind, 64);
        file.size -= 40;
        memcpy((char *)file.bytes + file.size - 2, (uint8_t[]){0xff, JPEG_EOI}, 2);
        expect_error(add(file, 2, 64 * 64, NULL), TOSA_MALFORMED,
                     "sample 0: the JPEG cannot be read");
        free((void *)file.bytes);
    }
}

static void the_limit_and_the_guard_hold(void **state)
{
    (void)state;
    enum { SIDE = 512, PIXELS = SIDE * SIDE };
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct picture_file file = encode(kind, SIDE);
        struct tally refused = {0}, one = {0}, three = {0};
        expect_error(add(file, 1, PIXELS - 1, &refused), TOSA_TOO_LARGE, "512 by 512 pixels");
        assert_int_equal(refused.reserved, 0);

        assert_true(add(file, 1, PIXELS, &one) && add(file, 3, PIXELS, &three));
        assert_true(one.reserved > (size_t)3 * PIXELS);
        assert_int_equal(three.reserved, one.reserved + 2 * 8 * 8 * 3);
        for (size_t limit = 1; limit < one.reserved; limit += one.reserved / 16)
            expect_error(add(file, 1, PIXELS, &(struct tally){.limit = limit}), TOSA_NO_MEMORY, "");
        assert_true(one.polls > SIDE / 16);
        for (int patience = 1; patience <= one.polls; patience += 1 + one.polls / 16)
            expect_error(add(file, 1, PIXELS, &(struct tally){.patience = patience}),
                         TOSA_CANCELLED, "");
        free((void *)file.bytes);
    }
}

static void a_large_jpeg_is_never_held_at_its_full_size(void **state)
{
    (void)state;
    enum { SIDE = 2001, PIXELS = SIDE * SIDE };
    struct picture_file file = encode(BASELINE, SIDE);
    struct tally tally = {0};
    assert_true(add(file, 1, PIXELS, &tally));
    assert_true(tally.reserved < PIXELS / 4);
    free((void *)file.bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_part_of_a_file_is_a_picture),
        cmocka_unit_test(a_jpeg_that_ends_early_is_not_filled_with_grey),
        cmocka_unit_test(the_limit_and_the_guard_hold),
        cmocka_unit_test(a_large_jpeg_is_never_held_at_its_full_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
