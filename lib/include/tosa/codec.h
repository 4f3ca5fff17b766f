/*
 * Tensors as people have them (JSON, .npy, raw bytes, arrays of any number type) to and from the
 * buffers of a run. Errors are TOSA_MALFORMED or TOSA_BAD_INPUT, or come from a limit or a guard.
 * Nothing depends on the locale, and no text needs or gets a terminating NUL.
 */
#ifndef TOSA_CODEC_H
#define TOSA_CODEC_H

#include <tosa/tosa.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Arrays */

/* A view of numbers, described as NumPy would. The data need not be aligned. */
typedef struct tosa_array {
    char kind;     /* 'b' boolean, 'i' signed, 'u' unsigned, 'f' float, 'V' a float's bit pattern */
    int item_size; /* 1, 2, 4 or 8 */
    bool big_endian, fortran_order;
    int rank;
    int64_t shape[TOSA_MAX_RANK + 1];
    const void *data;
    size_t size; /* bytes at `data`; those who read it check this against the shape */
} tosa_array;

/* The tensor's own bytes as an array. The floats that NumPy lacks are of kind 'V'. */
TOSA_API tosa_array tosa_array_of(const tosa_tensor *tensor);

/* The same as Arm's tools save it: FP6, FP4 and MXINT8 are bytes of kind 'u', and the first two are
 * packed along the last axis. It packs in place, so the data is no longer the tensor's. */
TOSA_API tosa_array tosa_array_pack(const tosa_tensor *tensor);

/* Finds a type by its name in either case, or by NumPy's name for it, such as "float32". */
TOSA_API bool tosa_dtype_find(const char *name, tosa_dtype *dtype);

/* A real value is `scale * (integer - zero_point)`. A scale of 0 means no quantization. */
typedef struct tosa_quantization {
    double scale;
    int64_t zero_point;
} tosa_quantization;

/* Checks that the tensor holds integers, the scale is positive and the zero point fits the type. */
TOSA_API bool tosa_quantization_check(const tosa_quantization *quantization,
                                      const tosa_tensor *tensor, tosa_error *error);

/* Writes each element's real value. `quantization` may be NULL, and applies only to integers. */
TOSA_API void tosa_tensor_to_floats(const tosa_tensor *tensor,
                                    const tosa_quantization *quantization, float values[]);

/* Fills a tensor's data with small positive values that nearly any operator accepts. */
TOSA_API void tosa_tensor_fill_example(const tosa_tensor *tensor);

/* The inputs of a run */

/* All zero means the defaults. */
typedef struct tosa_input_options {
    size_t batch;  /* samples in flat lists and raw bytes; other forms must agree with it */
    bool signless; /* read a signed array for an unsigned input as its bits, and back */
    /* One per input, to quantize JSON's numbers and arrays of floats. Integers are quantized
     * already, unless their type lacks some of the input's values, as uint8 does for INT8. */
    const tosa_quantization *quantization;
    size_t memory_limit; /* refuse, before allocating, to convert values to more bytes than this */
} tosa_input_options;

/* Gathers values, converts them to a signature's types, and checks their names, shapes and ranges.
 * Bytes that fit as they are get borrowed, not copied, so all that is added must outlive this. */
typedef struct tosa_inputs {
    size_t count;
    /* In the signature's order, each with one sample's shape, so that they also serve as
     * tosa_compile_options.inputs. `data` holds all the samples, back to back, and is read-only. */
    tosa_tensor *tensors;
    size_t samples; /* 1 unless it is a batch */
} tosa_inputs;

/* The signature's tensors and the quantization must outlive the result; `options` may be NULL. */
TOSA_API tosa_inputs *tosa_inputs_new(const tosa_signature *signature,
                                      const tosa_input_options *options, tosa_error *error);
TOSA_API void tosa_inputs_free(tosa_inputs *inputs);

/* From now on, each call on `inputs` asks a copy of this guard before it allocates room for values,
 * and polls it while it reads or converts them. NULL takes the guard away. */
TOSA_API void tosa_inputs_guard(tosa_inputs *inputs, const tosa_guard *guard);

/* Bytes of values that it holds now, without those that it borrows. */
TOSA_API size_t tosa_inputs_size(const tosa_inputs *inputs);

/* Adds one input. A NULL name means the first one that has no value yet. An array of rank 1 is
 * also taken as a flat list, and another may lack the input's axes of 1. */
TOSA_API bool tosa_inputs_add(tosa_inputs *inputs, const char *name, const tosa_array *array,
                              tosa_error *error);

/* Adds one input from its own little-endian bytes. */
TOSA_API bool tosa_inputs_add_raw(tosa_inputs *inputs, const char *name, const void *bytes,
                                  size_t size, tosa_error *error);

/* Adds one input from the JSON value at `*offset` of a document, and moves `*offset` past it. A
 * flat list takes the given shape, unless `rank` is -1. */
TOSA_API bool tosa_inputs_add_json(tosa_inputs *inputs, const char *name, int rank,
                                   const int64_t shape[], const char *text, size_t size,
                                   size_t *offset, tosa_error *error);

/* Checks that no input is missing. Call it after the last `add`, before reading the fields. */
TOSA_API bool tosa_inputs_finish(tosa_inputs *inputs, tosa_error *error);

/* These add all the inputs and finish: from a whole `{"inputs": ...}` document, and from their
 * little-endian bytes back to back. */
TOSA_API bool tosa_inputs_read_json(tosa_inputs *inputs, const char *text, size_t size,
                                    tosa_error *error);
TOSA_API bool tosa_inputs_read_raw(tosa_inputs *inputs, const void *bytes, size_t size,
                                   tosa_error *error);

/* One of a plan's outputs, with the shape that it has once all the samples are stacked. */
TOSA_API tosa_tensor tosa_inputs_stack(const tosa_inputs *inputs, const tosa_tensor *output);

/* Where a sample starts in data that holds many. `tensor` has one sample's shape. */
static inline void *tosa_tensor_sample(const tosa_tensor *tensor, size_t sample)
{
    return (char *)tensor->data + sample * tosa_tensor_size(tensor);
}

/* Text as editors save it (UTF-8, or UTF-16 behind a byte-order mark) as UTF-8 with no mark. The
 * copy, from malloc, does get a NUL, which the updated `*size` does not count. It is NULL, with
 * errno EILSEQ, for UTF-16 that is cut or damaged. */
TOSA_API char *tosa_text_decode(const void *bytes, size_t *size);

/* JSON. A writer needs room for its bound, and returns the end of what it wrote. */

/* Checks the value at `*offset` of a document, bare NaN and Infinity allowed, and moves past it. */
TOSA_API bool tosa_json_skip(const char *text, size_t size, size_t *offset, tosa_error *error);
TOSA_API bool tosa_json_skip_guarded(const char *text, size_t size, size_t *offset,
                                     const tosa_guard *guard, tosa_error *error);

/* A flat list. A float has the fewest digits that read back as the same FP32, or is "NaN",
 * "Infinity" or "-Infinity" in quotes. BOOL is true or false. */
TOSA_API size_t tosa_json_data_bound(const tosa_tensor *tensor);
TOSA_API char *tosa_json_write_data(char *out, const tosa_tensor *tensor);

/* `{NAME: {"dtype", "shape", "data"}, ...}`, which is also a valid value of "inputs". Here and in
 * an archive, a name that is listed twice is written once. */
TOSA_API size_t tosa_json_tensors_bound(size_t count, const tosa_tensor tensors[]);
TOSA_API char *tosa_json_write_tensors(char *out, size_t count, const tosa_tensor tensors[]);

/* NumPy's files. The floats that NumPy lacks are written as float32, which holds them exactly. */

#define TOSA_NPY_HEADER_MAX 256

TOSA_API bool tosa_npy_detect(const void *bytes, size_t size);

/* The array borrows `bytes`. */
TOSA_API bool tosa_npy_read(const void *bytes, size_t size, tosa_array *array, tosa_error *error);

/* Writes what goes before the array's data in a file, and returns its size. */
TOSA_API size_t tosa_npy_header(char out[TOSA_NPY_HEADER_MAX], const tosa_array *array);

/* A size is exact. That of an archive is 0 if a name is too long for one. */
TOSA_API size_t tosa_npy_size(const tosa_tensor *tensor);
TOSA_API void tosa_npy_write(void *out, const tosa_tensor *tensor);
TOSA_API size_t tosa_npz_size(size_t count, const tosa_tensor tensors[]);
TOSA_API void tosa_npz_write(void *out, size_t count, const tosa_tensor tensors[]);

/* Any of the four writers above, under a guard that it polls. It returns the end of what it wrote,
 * or NULL if it was cancelled. TOSA_JSON_DATA and TOSA_NPY take one tensor. */
typedef enum tosa_encoding { TOSA_JSON_DATA, TOSA_JSON_TENSORS, TOSA_NPY, TOSA_NPZ } tosa_encoding;
TOSA_API char *tosa_encode(void *out, tosa_encoding encoding, size_t count,
                           const tosa_tensor tensors[], const tosa_guard *guard);

#ifdef __cplusplus
}
#endif

#endif
