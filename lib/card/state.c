/* What a card adds to a run's inputs, but for pictures: real numbers, and state. */
#include <string.h>

#include "card/card.h"
#include "tensor/guard.h"
#include "tensor/inputs.h"

bool tosa_card_use_real(const tosa_card *card, tosa_inputs *inputs, tosa_error *error)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (card->quantization[i].scale == 0 && card->state[i] < 0 &&
            looks_quantized(inputs->tensors[i].dtype))
            return fail_unscaled("input", &inputs->tensors[i], error);
    inputs_use_real(inputs, card->quantization);
    return true;
}

static bool add_zeros(tosa_inputs *inputs, size_t index, size_t samples,
                      tosa_quantization quantization, tosa_error *error)
{
    tosa_tensor sample = inputs->tensors[index];
    for (int axis = 0; axis < sample.rank; axis++)
        sample.shape[axis] = sample.shape[axis] < 0 ? 1 : sample.shape[axis];
    struct extent extent = inputs_stacked_extent(inputs, &sample, samples);
    char *data = inputs_allocate(inputs, index, &extent, inputs_guard(inputs), error);
    if (!data)
        return false;
    memset(data, 0, extent.count * tosa_dtype_size(sample.dtype));
    for (size_t i = 0; quantization.scale != 0 && quantization.zero_point && i < extent.count; i++)
        store_int(sample.dtype, data, i, quantization.zero_point);
    return true;
}

/* An exporter gives the two ends of a state scales of their own. Where those differ, the value goes
 * through real numbers. */
static bool add_last(tosa_inputs *inputs, size_t index, const tosa_tensor *last,
                     tosa_quantization from, tosa_quantization to, tosa_error *error)
{
    tosa_array array = tosa_array_of(last);
    struct extent extent = {.count = tosa_tensor_count(last), .rank = last->rank};
    memcpy(extent.shape, last->shape, sizeof extent.shape);
    struct block reals = {0};
    if (from.scale != 0 && to.scale != 0 &&
        (from.scale != to.scale || from.zero_point != to.zero_point)) {
        reals.size = extent.count * sizeof(float);
        reals.data = guard_allocate(inputs_guard(inputs), reals.size, error);
        if (!reals.data)
            return false;
        tosa_tensor_to_floats(last, &from, reals.data);
        array = (tosa_array){'f', sizeof(float), .data = reals.data, .size = reals.size};
    }
    tosa_dtype dtype = inputs->tensors[index].dtype;
    struct conversion conversion =
        reals.data ? conversion_quantizing(dtype, to) : conversion_to(dtype, false);
    return inputs_convert(inputs, index, &extent, conversion, &array, reals, error);
}

static bool add_state(const struct defaults *defaults, tosa_inputs *inputs, size_t index,
                      size_t samples, tosa_error *error)
{
    const tosa_card *card = defaults->context;
    int64_t source = card->state[index];
    const char *name = card->info.signature.outputs[source].name;
    for (size_t i = 0; i < defaults->count; i++)
        if (strcmp(defaults->tensors[i].name, name) == 0)
            return add_last(inputs, index, &defaults->tensors[i],
                            card->outputs[source].quantization, card->quantization[index], error);
    return add_zeros(inputs, index, samples, card->quantization[index], error);
}

bool tosa_card_add_state(const tosa_card *card, tosa_inputs *inputs, size_t count,
                         const tosa_tensor last[], tosa_error *error)
{
    if (inputs->count != card->info.signature.n_inputs)
        return FAIL(error, TOSA_BAD_INPUT, "the card is that of another graph");
    inputs_use_defaults(inputs, &(struct defaults){card->state, add_state, card, count, last});
    return true;
}
