/*
 * A convolution as a matrix product whose rows are the windows of the staged input. Nothing is
 * gathered: two tables of offsets find each run of each window. A unit of work is one panel of
 * output channels in one band.
 */
#pragma once

#include "kernels/layer/band.h"
#include "kernels/layer/folded.h"
#include "kernels/layer/mx.h"

#define convolve LEVELED(convolve)
#define pack_operand LEVELED(pack_operand)

struct conv {
    struct finish finish;
    struct window window;
    struct bands bands;
    struct stage stage;
    struct matrix matrix;
    struct mx_matrix
        mx; /* if it has codes, they are the weights, and `matrix` is what they become */
    struct folding folding;
    size_t together; /* pixels of a folded product that are finished as one row */
    struct weight_layout layout;
    const size_t *rows, *runs;
    const char *weights;          /* packed; NULL if they come with the run */
    const vi32 *bias;             /* or NULL */
    const struct wide *long_bias; /* or NULL */
    /* One vector of columns that hold the weights' zero point; NULL if that is 0, or if widen_panel
     * takes it out. */
    const char *weight_zeros;
    int32_t input_zero; /* as it is staged */
    bool stages, streams, long_sums, weights_per_image;
    /* For floats that come with the run, and must not meet padding unless they are finite. */
    bool checks_weights;
    size_t weights_size, packed_size; /* of one image's; packed ones are followed by their bias */
    /* Scratch holds the staged rows, and then these. */
    size_t staged_size, terms_offset, panel_offset, sums_offset;
};

/* Rows whose sums pass through memory together. */
enum { SUM_ROWS = 24 };

kernel_fn convolve;

/* Packs weights that come with the run. A unit is one panel of one image's. */
kernel_fn pack_operand;
