/* JPEG and PNG files as the inputs of a run, for the daemon and the command line. */
#pragma once

#include <tosa/card.h>

#define PICTURE_MAX_PIXELS 100000000 /* the default limit */

struct picture_file {
    const void *bytes;
    size_t size;
};

/* Whether the bytes start as a JPEG or a PNG does. */
bool picture_detect(const void *bytes, size_t size);

/* Decodes the files, one at a time, into an input of `count` samples, as the card says. A NULL name
 * means the first input with no value that takes pictures. `guard`, which may be NULL, is asked for
 * the peak of the memory; afterwards only tosa_inputs_size is held.
 *
 * A file that is damaged, cut or of another kind is TOSA_MALFORMED; one whose header has more than
 * `max_pixels` is TOSA_TOO_LARGE; and an input that takes no picture is TOSA_BAD_INPUT. */
bool picture_add(const tosa_card *card, tosa_inputs *inputs, const char *name, size_t count,
                 const struct picture_file files[], uint64_t max_pixels, const tosa_guard *guard,
                 tosa_error *error);
