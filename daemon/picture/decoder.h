/* What a decoder of one kind of file works with. Each function that fails sets the error. */
#pragma once

#include "picture/picture.h"

struct decoding {
    struct picture_file file;
    tosa_pixels pixels; /* the result; the caller frees its data, also after a failure */
    const tosa_guard *guard;
    tosa_error *error;
    /* For decoding_admit. */
    const tosa_card *card;
    const tosa_inputs *inputs;
    const char *name;
    uint64_t max_pixels;
};

bool jpeg_decode(struct decoding *decoding);
bool png_decode(struct decoding *decoding);

/* Checks the size that a header gives, and sets how far the decoder may reduce the picture. */
bool decoding_admit(struct decoding *decoding, uint32_t width, uint32_t height);

/* Asks for the memory that a library is about to allocate. */
bool decoding_reserve(const struct decoding *decoding, size_t size);

/* Gives `pixels` its data. */
uint8_t *decoding_allocate(struct decoding *decoding, size_t size);

bool decoding_poll(const struct decoding *decoding);

__attribute__((format(printf, 3, 4))) bool
decoding_fail(const struct decoding *decoding, tosa_status status, const char *format, ...);

/* The orientation in a block of EXIF data, which starts as a TIFF file does; or 0. */
int exif_orientation(const uint8_t *bytes, size_t size);
