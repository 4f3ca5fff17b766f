/* Copies of the rows that indices pick. Each kernel returns false if an index is out of range. */
#pragma once

#include "kernels/kernel.h"

struct indexing {
    size_t indices, rows; /* in each batch */
    size_t width;         /* of a row, in bytes */
    size_t span;          /* the rows that an index of `gather` takes, or a unit of `scatter` has */
    bool long_indices;
};

struct gather_kernels {
    kernel_fn *gather; /* a unit is one index */
    kernel_fn *scatter;
};

DECLARE_KERNELS(gather_kernels)
