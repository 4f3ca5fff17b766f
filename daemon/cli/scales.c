#include "cli/scales.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void scales_add(struct scales *scales, const struct argp_state *state, const char *text)
{
    const char *equals = strrchr(text, '=');
    char *end;
    tosa_quantization value = {.scale = strtod(equals ? equals + 1 : text, &end)};
    if (*end == ',' && end[1])
        value.zero_point = strtoll(end + 1, &end, 10);
    if (*end || !(value.scale > 0) || !isfinite(value.scale))
        argp_error(state, "a scale is [NAME=]SCALE[,ZERO_POINT], such as 0.0186,-14, not '%s'",
                   text);
    strings_add(&scales->names, text, equals ? (size_t)(equals - text) : 0);
    scales->values = need(reallocarray(scales->values, scales->names.count, sizeof value));
    scales->values[scales->names.count - 1] = value;
}

void scales_bind(struct scales *scales, size_t count, const tosa_tensor tensors[])
{
    for (size_t i = 0, next = 0; i < scales->names.count; i++) {
        if (*scales->names.items[i])
            continue;
        if (next == count)
            fail("there are more scales than the %zu tensor%s for them", count,
                 count == 1 ? "" : "s");
        free(scales->names.items[i]);
        scales->names.items[i] = need(strdup(tensors[next++].name));
    }
}

tosa_quantization *scales_spread(const struct scales *scales, size_t count,
                                 const tosa_tensor tensors[])
{
    tosa_quantization *spread = allocate(count, sizeof *spread);
    for (size_t i = 0; i < scales->names.count; i++) {
        const char *name = scales->names.items[i];
        const tosa_tensor *tensor = tensors_find(count, tensors, name);
        if (!tensor)
            fail("a scale is given for \"%s\", but that is not among these tensors", name);
        tosa_error error;
        if (!tosa_quantization_check(&scales->values[i], tensor, &error))
            fail("%s", error.message);
        if (spread[tensor - tensors].scale != 0)
            fail("two scales are given for \"%s\"", name);
        spread[tensor - tensors] = scales->values[i];
    }
    return spread;
}

json_t *scales_to_json(const struct scales *scales, size_t count, const tosa_tensor tensors[])
{
    tosa_quantization *spread = scales_spread(scales, count, tensors);
    json_t *all = need(json_object());
    for (size_t i = 0; i < count; i++)
        if (spread[i].scale != 0)
            json_object_set_new(all, tensors[i].name,
                                need(json_pack("{s:f, s:I}", "scale", spread[i].scale, "zero_point",
                                               (json_int_t)spread[i].zero_point)));
    free(spread);
    return all;
}

void scales_dequantize(const struct scales *scales, const tosa_card *card,
                       const struct tensors *tensors)
{
    tosa_quantization *spread = scales_spread(scales, tensors->count, tensors->items);
    for (size_t i = 0; i < tensors->count; i++) {
        tosa_tensor *tensor = &tensors->items[i];
        tosa_error error;
        if (card && spread[i].scale == 0) {
            if (!tosa_card_check_real(card, 1, tensor, &error))
                fail("%s", error.message);
            spread[i] = tosa_card_find_output(card, tensor->name)->quantization;
        }
        if (spread[i].scale == 0)
            continue;
        float *values = allocate(tosa_tensor_count(tensor), sizeof *values);
        tosa_tensor_to_floats(tensor, &spread[i], values);
        free(tensor->data);
        tensor->data = values;
        tensor->dtype = TOSA_FP32;
    }
    free(spread);
}

void scales_free(struct scales *scales)
{
    strings_free(&scales->names);
    free(scales->values);
}
