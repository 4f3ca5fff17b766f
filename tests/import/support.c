#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TENSORS = 16, MAX_FILE = 1 << 20 };

struct bytes read_file(const char *path)
{
    char full[4096];
    const char *top = getenv("TOSAD_SOURCE");
    snprintf(full, sizeof full, "%s/%s", top ? top : ".", path);
    FILE *file = fopen(full, "rb");
    assert_non_null(file);
    struct bytes bytes = {calloc(1, MAX_FILE + 1), 0};
    assert_non_null(bytes.data);
    bytes.size = fread(bytes.data, 1, MAX_FILE, file);
    fclose(file);
    return bytes;
}

const char *replace(const char *text, const char *old, const char *new)
{
    static char copy[1 << 14];
    const char *at = strstr(text, old);
    assert_non_null(at);
    snprintf(copy, sizeof copy, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
    return copy;
}

static void *new_input(const tosa_tensor *tensor, const char *numbers, const char **at)
{
    void *data = calloc(1, tosa_tensor_size(tensor));
    for (size_t i = 0; data && i < tosa_tensor_count(tensor); i++) {
        char *end;
        double number = strtod(**at ? *at : numbers, &end);
        *at = end;
        if (dtype_is_float(tensor->dtype))
            store_float(tensor->dtype, data, i, number);
        else
            store_int(tensor->dtype, data, i, (int64_t)number);
    }
    return data;
}

static void print_tensor(FILE *out, const tosa_tensor *tensor, const void *data)
{
    for (size_t i = 0; i < tosa_tensor_count(tensor); i++)
        if (dtype_is_float(tensor->dtype))
            fprintf(out, "%s%g", i ? " " : "", load_float(tensor->dtype, data, i));
        else
            fprintf(out, "%s%lld", i ? " " : "", (long long)load_int(tensor->dtype, data, i));
}

static bool print_run(FILE *out, const tosa_plan *plan, const char *numbers, tosa_error *error)
{
    tosa_signature signature = tosa_plan_describe(plan)->signature;
    assert_true(signature.n_inputs <= MAX_TENSORS && signature.n_outputs <= MAX_TENSORS);
    void *inputs[MAX_TENSORS], *outputs[MAX_TENSORS];
    const char *at = numbers;
    for (size_t i = 0; i < signature.n_inputs; i++)
        inputs[i] = new_input(&signature.inputs[i], numbers, &at);
    for (size_t i = 0; i < signature.n_outputs; i++)
        outputs[i] = malloc(tosa_tensor_size(&signature.outputs[i]));
    bool ran = tosa_run(plan, (const void *const *)inputs, outputs, NULL, error);
    for (size_t i = 0; i < signature.n_outputs; i++) {
        if (ran) {
            fputs(i ? " | " : "", out);
            print_tensor(out, &signature.outputs[i], outputs[i]);
        }
        free(outputs[i]);
    }
    for (size_t i = 0; i < signature.n_inputs; i++)
        free(inputs[i]);
    return ran;
}

/* With 2 for each open dimension. */
static tosa_plan *compile(const tosa_graph *graph, bool plain, tosa_error *error)
{
    tosa_signature signature = tosa_graph_describe(graph)->signature;
    tosa_tensor inputs[MAX_TENSORS];
    for (size_t i = 0; i < signature.n_inputs && i < MAX_TENSORS; i++) {
        inputs[i] = signature.inputs[i];
        for (int axis = 0; axis < inputs[i].rank; axis++)
            inputs[i].shape[axis] = inputs[i].shape[axis] < 0 ? 2 : inputs[i].shape[axis];
    }
    return tosa_compile(graph, &(tosa_compile_options){.plain = plain, .inputs = inputs}, error);
}

static struct outcome run_file(const void *bytes, size_t size, const char *inputs, bool plain)
{
    struct outcome outcome = {0};
    FILE *out = fmemopen(outcome.text, sizeof outcome.text - 1, "w");
    tosa_error error;
    tosa_graph *graph = tosa_graph_load(bytes, size, &error);
    tosa_plan *plan = graph ? compile(graph, plain, &error) : NULL;
    if (!plan || !print_run(out, plan, inputs, &error))
        fprintf(out, "%s: %s", tosa_status_name(error.status), error.message);
    fclose(out);
    tosa_plan_free(plan);
    tosa_graph_free(graph);
    return outcome;
}

struct outcome outcome_of(const void *bytes, size_t size, const char *inputs)
{
    return run_file(bytes, size, inputs, true);
}

struct outcome optimised_outcome_of(const void *bytes, size_t size, const char *inputs)
{
    return run_file(bytes, size, inputs, false);
}

void assert_gives(const char *graph, const char *inputs, const char *outputs)
{
    struct outcome outcome = outcome_of(graph, strlen(graph), inputs);
    assert_string_equal(outcome.text, outputs);
}

void assert_bytes_refused(const void *bytes, size_t size, tosa_status status, const char *cause)
{
    tosa_error error = {0};
    tosa_graph_free(tosa_graph_load(bytes, size, &error));
    if (error.status != status || !strstr(error.message, cause))
        fail_msg("expected %s with \"%s\", but got %s: %s", tosa_status_name(status), cause,
                 tosa_status_name(error.status), error.message);
}

void assert_refused(const char *graph, tosa_status status, const char *cause)
{
    assert_bytes_refused(graph, strlen(graph), status, cause);
}

struct bytes read_graph_seed(const char *name)
{
    char path[128];
    snprintf(path, sizeof path, "tests/fuzz/seeds/graph-%s", name);
    return read_file(path);
}

void assert_seed_gives(const char *name, const char *inputs, const char *outputs)
{
    struct bytes file = read_graph_seed(name);
    struct outcome optimised = optimised_outcome_of(file.data, file.size, inputs);
    assert_string_equal(optimised.text, outputs);
    const char *misaligned = memmove(file.data + 1, file.data, file.size);
    struct outcome plain = outcome_of(misaligned, file.size, inputs);
    assert_string_equal(plain.text, outputs);
    free(file.data);
}

void assert_seed_refused(const char *name, tosa_status status, const char *cause)
{
    struct bytes file = read_graph_seed(name);
    assert_bytes_refused(file.data, file.size, status, cause);
    free(file.data);
}

static void print_edges(FILE *out, size_t count, const tosa_tensor tensors[],
                        const tosa_annotation annotations[])
{
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%s%s %s %s", i ? ", " : "", tensors[i].name,
                tosa_dtype_name(tensors[i].dtype),
                shape_text(tensors[i].rank, tensors[i].shape).text);
        if (annotations[i].scale)
            fprintf(out, " %.3g:%lld", annotations[i].scale, (long long)annotations[i].zero_point);
    }
}

void assert_seed_signature(const char *name, const char *signature)
{
    struct bytes file = read_graph_seed(name);
    tosa_graph *graph = tosa_graph_load(file.data, file.size, NULL);
    assert_non_null(graph);
    const tosa_graph_info *info = tosa_graph_describe(graph);
    char text[512] = "";
    FILE *out = fmemopen(text, sizeof text - 1, "w");
    print_edges(out, info->signature.n_inputs, info->signature.inputs, info->input_annotations);
    fputs(" -> ", out);
    print_edges(out, info->signature.n_outputs, info->signature.outputs, info->output_annotations);
    fclose(out);
    assert_string_equal(text, signature);
    tosa_graph_free(graph);
    free(file.data);
}

/* From an allocation of just its size, so that ASan sees a read past the end. */
static bool loads(const char *bytes, size_t size)
{
    char *copy = malloc(size);
    assert_non_null(copy);
    tosa_error error = {0};
    tosa_graph *graph = tosa_graph_load(memcpy(copy, bytes, size), size, &error);
    bool loaded = graph;
    assert_true(loaded || (error.status != TOSA_OK && *error.message));
    tosa_graph_free(graph);
    free(copy);
    return loaded;
}

void assert_seed_survives_damage(const char *name, size_t spare_tail)
{
    struct bytes file = read_graph_seed(name);
    for (size_t size = 1; size < file.size - spare_tail; size++)
        if (loads(file.data, size))
            fail_msg("%s loads when it is cut to %zu of %zu bytes", name, size, file.size);
    for (size_t at = 0; at < file.size; at++) {
        char flip = (char)(1 << at % 7);
        file.data[at] = (char)(file.data[at] ^ flip);
        loads(file.data, file.size);
        file.data[at] = (char)(file.data[at] ^ flip);
    }
    free(file.data);
}
