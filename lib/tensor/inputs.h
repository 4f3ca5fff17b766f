/* What the readers of inputs share. */
#pragma once

#include "tensor/convert.h"

/* The shape that a value came in. */
struct extent {
    bool flat; /* it has no shape but its count */
    size_t count;
    int rank;
    int64_t shape[TOSA_MAX_RANK + 1];
};

/* Finds the input that a name, or NULL for the next one, stands for. It must have no value yet. */
bool inputs_find(tosa_inputs *inputs, const char *name, size_t *index, tosa_error *error);

/* How the input takes numbers. */
struct conversion inputs_conversion(const tosa_inputs *inputs, size_t index);

/* How many more elements of this type the limit on memory allows, and the error for more. */
size_t inputs_room(const tosa_inputs *inputs, tosa_dtype dtype);
bool inputs_fail_room(const tosa_inputs *inputs, tosa_error *error);

/* Gives the input a value that `conversion` made, or reports a wrong shape or else the misfit.
 * Either way it takes over `data`, which is from malloc. */
bool inputs_set(tosa_inputs *inputs, size_t index, const struct extent *extent,
                const struct conversion *conversion, void *data, tosa_error *error);

/* The same for an array that still needs converting. `owned`, if not NULL, is the block from malloc
 * that holds its data. */
bool inputs_set_array(tosa_inputs *inputs, size_t index, const struct extent *extent,
                      const tosa_array *array, void *owned, tosa_error *error);

/* And for the input's own little-endian bytes. A flat extent's count is found from `size`. */
bool inputs_set_bytes(tosa_inputs *inputs, size_t index, struct extent extent, const void *bytes,
                      size_t size, void *owned, tosa_error *error);
