/* Reads JSON as the inputs of a run. The first byte picks their types, shapes and options. What is
 * accepted must be written within its bound, and read back as the same text. */
#include <stdlib.h>
#include <string.h>

#include <tosa/codec.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static char *write_request(const tosa_inputs *inputs)
{
    tosa_tensor all[2];
    for (size_t i = 0; i < inputs->count; i++)
        all[i] = tosa_inputs_stack(inputs, &inputs->tensors[i]);
    char *text = malloc(sizeof "{\"inputs\":}" + tosa_json_tensors_bound(inputs->count, all));
    if (!text)
        abort();
    stpcpy(tosa_json_write_tensors(stpcpy(text, "{\"inputs\":"), inputs->count, all), "}");
    return text;
}

static char *rewrite(const tosa_signature *signature, const tosa_input_options *options,
                     const char *text, size_t size)
{
    tosa_error error;
    tosa_inputs *inputs = tosa_inputs_new(signature, options, &error);
    char *written =
        tosa_inputs_read_json(inputs, text, size, &error) ? write_request(inputs) : NULL;
    tosa_inputs_free(inputs);
    return written;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return 0;
    const char *text = (const char *)bytes + 1;
    tosa_json_skip(text, size - 1, &(size_t){0}, &(tosa_error){0});

    tosa_tensor tensors[] = {
        {"x",
         (bytes[0] & 15) + (size % 4 ? 0 : TOSA_MXINT8 - 15),
         2,
         {1, bytes[0] & 16 ? -1 : 3},
         NULL},
        {"y", TOSA_FP32, 0, {0}, NULL},
    };
    tosa_signature signature = {.n_inputs = bytes[0] & 32 ? 2 : 1, .inputs = tensors};
    tosa_input_options options = {.batch = bytes[0] & 64 ? 2 : 0};
    bool plain = !(bytes[0] & 128);
    static const tosa_quantization scales[] = {{0.5, 1}, {0.5, 1}};
    options.quantization = plain ? NULL : scales;
    options.signless = !plain;

    char *first = rewrite(&signature, &options, text, size - 1);
    if (first && plain && signature.n_inputs == 1) {
        char *second = rewrite(&signature, &options, first, strlen(first));
        if (!second || strcmp(first, second) != 0)
            abort();
        free(second);
    }
    free(first);
    return 0;
}
