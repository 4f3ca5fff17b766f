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

/* Bytes from malloc, or none. */
struct block {
    void *data;
    size_t size;
};

/* Values for the inputs that are still without one when they are finished. */
struct defaults {
    const int64_t *sources; /* one for each input, which is negative if it has no default */
    bool (*add)(const struct defaults *defaults, tosa_inputs *inputs, size_t index, size_t samples,
                tosa_error *error);
    const void *context;
    size_t count;
    const tosa_tensor *tensors;
};

void inputs_use_defaults(tosa_inputs *inputs, const struct defaults *defaults);

/* How many inputs have no default. */
size_t inputs_required(const tosa_inputs *inputs);

/* Makes every value of an input with a scale a real number, and its bytes those of FP32. */
void inputs_use_real(tosa_inputs *inputs, const tosa_quantization quantization[]);

const tosa_guard *inputs_guard(const tosa_inputs *inputs);
bool inputs_has_value(const tosa_inputs *inputs, size_t index);

/* Finds the input that a name, or NULL for the next one, stands for. It must have no value yet. */
bool inputs_find(tosa_inputs *inputs, const char *name, size_t *index, tosa_error *error);

/* How the input takes numbers, and the type of the bytes that it takes. */
struct conversion inputs_conversion(const tosa_inputs *inputs, size_t index);
tosa_dtype inputs_given_type(const tosa_inputs *inputs, size_t index);

/* How many more elements of this type the limit on memory allows, and the error for more. */
size_t inputs_room(const tosa_inputs *inputs, tosa_dtype dtype);
bool inputs_fail_room(const tosa_inputs *inputs, tosa_error *error);

/* The shape of `count` samples for an input, stacked as the inputs so far are. */
struct extent inputs_stacked_extent(const tosa_inputs *inputs, const tosa_tensor *sample,
                                    size_t count);

/* Fills an input sample by sample. The first returns the place of number `at` of `count`, for the
 * caller to fill in before the second. After the last, the input has its value. */
void *inputs_next_sample(tosa_inputs *inputs, size_t index, const tosa_tensor *sample, size_t at,
                         size_t count, const tosa_guard *guard, tosa_error *error);
void inputs_end_sample(tosa_inputs *inputs);

/* The input that has some of its samples, or else the number of inputs. */
size_t inputs_filling(const tosa_inputs *inputs);

/* Gives the input a value of this shape, and returns its elements for the caller to fill in. */
void *inputs_allocate(tosa_inputs *inputs, size_t index, const struct extent *extent,
                      const tosa_guard *guard, tosa_error *error);

/* Gives the input a value that `conversion` made, or reports a wrong shape or else the misfit.
 * Either way it takes over the block. */
bool inputs_set(tosa_inputs *inputs, size_t index, const struct extent *extent,
                const struct conversion *conversion, struct block block, tosa_error *error);

/* The same for an array that still needs converting. `owned` holds its data, or is empty. */
bool inputs_convert(tosa_inputs *inputs, size_t index, const struct extent *extent,
                    struct conversion conversion, const tosa_array *array, struct block owned,
                    tosa_error *error);

/* The same, by the input's own conversion. */
bool inputs_set_array(tosa_inputs *inputs, size_t index, const struct extent *extent,
                      const tosa_array *array, struct block owned, tosa_error *error);

/* And for little-endian bytes, which it borrows unless it `owns` them. A flat extent's count is
 * found from their size. */
bool inputs_set_bytes(tosa_inputs *inputs, size_t index, struct extent extent, struct block bytes,
                      bool owns, tosa_error *error);
