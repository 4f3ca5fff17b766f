/* Feeds outputs back to inputs, as a card's "state" says. */
#include <stdlib.h>
#include <string.h>

#include "cli/runner/parallel.h"
#include "cli/runner/runner.h"

static tosa_inputs *take_sample(const struct runner *runner, const struct tensors *last,
                                const tosa_inputs *inputs, size_t sample, const char *place)
{
    const tosa_card *card = runner->model.card;
    tosa_inputs *one = need(tosa_inputs_new(&runner->signature, NULL, NULL));
    tosa_error error;
    bool ok = tosa_card_add_state(card, one, last->count, last->items, &error);
    for (size_t i = 0; ok && i < inputs->count; i++) {
        tosa_tensor tensor = inputs->tensors[i];
        tensor.data = tosa_tensor_sample(&tensor, sample);
        tosa_array array = tosa_array_of(&tensor);
        if (!last->count || tosa_card_describe(card)->state[i] < 0)
            ok = tosa_inputs_add(one, tensor.name, &array, &error);
    }
    if (!ok || !tosa_inputs_finish(one, &error))
        fail_with(place, &error);
    return one;
}

static void add_to_stack(tosa_tensor *stacked, bool *varies, const tosa_tensor *output,
                         size_t sample, size_t samples)
{
    size_t size = tosa_tensor_size(output);
    *varies |= size * samples != tosa_tensor_size(stacked);
    if (*varies) {
        free(stacked->data);
        stacked->data = allocate_aligned(size);
        stacked->rank = output->rank;
        memcpy(stacked->shape, output->shape, sizeof output->shape);
    }
    memcpy((char *)stacked->data + (*varies ? 0 : sample * size), output->data, size);
}

struct tensors session_run(struct runner *runner, struct tensors *last, const tosa_inputs *inputs,
                           const char *place)
{
    struct tensors stacked = {0};
    bool *varies = NULL;
    struct progress progress = progress_start(inputs->samples, "samples");
    for (size_t sample = 0; sample < inputs->samples; sample++) {
        char *here = text_format(inputs->samples > 1 ? "%s: sample %zu" : "%s", place, sample);
        tosa_inputs *one = take_sample(runner, last, inputs, sample, here);
        struct tensors outputs = runner_run(runner, ALL_WORKERS, one, here);
        tosa_inputs_free(one);
        free(here);
        tensors_free(last);
        *last = outputs;
        if (sample == 0) {
            stacked = stack_new(inputs, outputs.count, outputs.items);
            varies = allocate(outputs.count, sizeof *varies);
        }
        for (size_t i = 0; i < outputs.count && i < stacked.count; i++)
            add_to_stack(&stacked.items[i], &varies[i], &outputs.items[i], sample, inputs->samples);
        progress_step(&progress, 0);
    }
    progress_end(&progress);
    free(varies);
    return stacked;
}
