/* Loads a graph in either form, compiles it with and without optimisation, and runs both plans.
 * Integer results must agree. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <tosa/tosa.h>

enum { MEMORY_LIMIT = 1 << 20, MAX_TENSORS = 32, OPEN_DIMENSION = 2 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static bool past_deadline(void *deadline)
{
    return clock() > *(clock_t *)deadline;
}

/* In an allocation of just its size, with small numbers that every type can hold. */
static void *new_tensor(const tosa_tensor *tensor)
{
    size_t size = tosa_tensor_size(tensor), step = tosa_dtype_size(tensor->dtype);
    uint8_t *data = calloc(size ? size : 1, 1);
    if (!data)
        abort();
    for (size_t at = 0; at < size; at += step)
        data[at] = at / step % (tensor->dtype == TOSA_BOOL ? 2 : 7);
    return data;
}

static bool is_small(const tosa_tensor tensors[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (tosa_tensor_size(&tensors[i]) > MEMORY_LIMIT)
            return false;
    return count <= MAX_TENSORS;
}

/* Gives a digest of the outputs, if the run succeeds in time. */
static bool run(const tosa_plan *plan, uint64_t *digest)
{
    const tosa_signature *signature = &tosa_plan_describe(plan)->signature;
    if (!is_small(signature->inputs, signature->n_inputs) ||
        !is_small(signature->outputs, signature->n_outputs))
        return false;
    void *inputs[MAX_TENSORS], *outputs[MAX_TENSORS];
    size_t n_inputs = signature->n_inputs, n_outputs = signature->n_outputs;
    for (size_t i = 0; i < n_inputs; i++)
        inputs[i] = new_tensor(&signature->inputs[i]);
    for (size_t i = 0; i < n_outputs; i++)
        outputs[i] = new_tensor(&signature->outputs[i]);
    clock_t deadline = clock() + CLOCKS_PER_SEC / 100;
    tosa_run_options options = {.cancelled = past_deadline, .context = &deadline};
    tosa_error error;
    bool ran = tosa_run(plan, (const void *const *)inputs, outputs, &options, &error);
    for (size_t i = 0; i < n_outputs; i++) {
        for (size_t at = 0, size = tosa_tensor_size(&signature->outputs[i]); at < size; at++)
            *digest = *digest * 31 + ((uint8_t *)outputs[i])[at];
        free(outputs[i]);
    }
    for (size_t i = 0; i < n_inputs; i++)
        free(inputs[i]);
    return ran;
}

static bool compile_and_run(const tosa_graph *graph, bool plain, uint64_t *digest)
{
    const tosa_signature *signature = &tosa_graph_describe(graph)->signature;
    if (signature->n_inputs > MAX_TENSORS)
        return false;
    tosa_tensor inputs[MAX_TENSORS];
    for (size_t i = 0; i < signature->n_inputs; i++) {
        inputs[i] = signature->inputs[i];
        for (int axis = 0; axis < inputs[i].rank; axis++)
            if (inputs[i].shape[axis] < 0)
                inputs[i].shape[axis] = OPEN_DIMENSION;
    }
    tosa_compile_options options = {.plain = plain, .inputs = inputs, .memory_limit = MEMORY_LIMIT};
    tosa_error error;
    tosa_plan *plan = tosa_compile(graph, &options, &error);
    bool ran = plan && run(plan, digest);
    tosa_plan_free(plan);
    return ran;
}

static bool has_floats(const tosa_graph_info *info)
{
    return strstr(info->profiles, "FP") || strstr(info->extensions, "FP") ||
           strstr(info->extensions, "BF16") || strstr(info->extensions, "FFT");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    tosa_error error = {0};
    tosa_graph *graph = tosa_graph_load(bytes, size, &error);
    if (!graph) {
        if (error.status == TOSA_OK || !*error.message)
            abort();
        return 0;
    }
    uint64_t plain = 0, optimised = 0;
    bool ran = compile_and_run(graph, true, &plain);
    ran &= compile_and_run(graph, false, &optimised);
    if (ran && plain != optimised && !has_floats(tosa_graph_describe(graph)))
        abort();
    tosa_graph_free(graph);
    return 0;
}
