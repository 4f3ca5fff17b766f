/* Reads a .npy file as an input of each type, and as raw bytes, and writes back what is accepted.
 */
#include <stdlib.h>

#include <tosa/codec.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void write_back(const tosa_inputs *inputs)
{
    tosa_tensor all = tosa_inputs_stack(inputs, &inputs->tensors[0]);
    void *file = malloc(tosa_npy_size(&all));
    if (!file)
        abort();
    tosa_npy_write(file, &all);
    if (!tosa_npy_read(file, tosa_npy_size(&all), &(tosa_array){0}, NULL))
        abort();
    free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    tosa_error error;
    tosa_array array;
    bool is_npy = tosa_npy_read(bytes, size, &array, &error);
    for (tosa_dtype dtype = 0; dtype <= TOSA_SHAPE; dtype++) {
        tosa_tensor tensor = {"x", dtype, 2, {1, -1}, NULL};
        tosa_input_options options = {
            .signless = size & 1,
            .quantization = size & 2 ? &(tosa_quantization){0.25, -3} : NULL,
        };
        tosa_inputs *inputs =
            tosa_inputs_new(&(tosa_signature){1, .inputs = &tensor}, &options, NULL);
        if (is_npy ? tosa_inputs_add(inputs, NULL, &array, &error) &&
                         tosa_inputs_finish(inputs, &error)
                   : tosa_inputs_read_raw(inputs, bytes, size, &error))
            write_back(inputs);
        tosa_inputs_free(inputs);
    }
    return 0;
}
