/* Long lists of 8-bit integers in JSON, such as pictures. */
#pragma once

#include "kernels/kernel.h"

enum { DIGITS_LOOK_BACK = 4 }; /* characters before the start of the text, which are read too */

struct digit_reader {
    const char *at, *end; /* `at` is after a comma, on entry and on return */
    uint8_t *out, *full;
    uint8_t most_negative, most; /* magnitudes */
};

struct digit_kernels {
    /* Moves `at` and `out` on, for as long as there is room for a vector and nothing unusual. */
    void (*read)(struct digit_reader *reader);
};

DECLARE_KERNELS(digit_kernels)
