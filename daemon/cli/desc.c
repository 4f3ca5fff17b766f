#include "cli/desc.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "cli/samples.h"

json_t *desc_read(const char *path)
{
    if (!has_suffix(path, ".json") || !is_file(path))
        return NULL;
    struct contents file = contents_read(path);
    size_t size = file.size;
    char *text = need(tosa_text_decode(file.bytes, &size));
    contents_free(&file);
    json_t *desc = NULL;
    if (strstr(text, "\"tosa_file\"")) {
        failure_statuses = (struct failure_statuses){.unpredictable = 1, .refused = 2, .other = 3};
        json_error_t error;
        desc = json_loadb(text, size, JSON_DECODE_INT_AS_REAL, &error);
        if (!desc)
            fail("%s: %s at line %d, column %d", path, error.text, error.line, error.column);
    }
    free(text);
    return desc;
}

/* A key's strings, of which there may be one or a list. */
static struct strings read_strings(json_t *desc, const char *path, const char *key)
{
    json_t *value = json_object_get(desc, key);
    struct strings strings = {0};
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        const char *text =
            json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
        if (!text)
            fail("%s: \"%s\" must be a string or a list of strings", path, key);
        strings_add(&strings, text, SIZE_MAX);
    }
    return strings;
}

static char *resolve(const char *folder, const char *file)
{
    return *file == '/' ? text_format("%s", file) : text_format("%s/%s", folder, file);
}

/* Published conformance tests hold NAME.json where the description says NAME.npy. */
static char *find_input(const char *folder, const char *file)
{
    char *path = resolve(folder, file);
    if (is_file(path) || !has_suffix(path, ".npy"))
        return path;
    char *twin = text_format("%.*s.json", (int)(strrchr(path, '.') - path), path);
    bool found = is_file(twin);
    free(found ? path : twin);
    return found ? twin : path;
}

static struct input_set read_inputs(json_t *desc, const char *path, const char *home,
                                    const tosa_signature *signature)
{
    struct strings names = read_strings(desc, path, "ifm_name");
    struct strings files = read_strings(desc, path, "ifm_file");
    if (names.count != files.count)
        fail("%s: \"ifm_name\" and \"ifm_file\" differ in length", path);
    struct samples samples = {.signature = signature, .options.signless = true};
    for (size_t i = 0; i < names.count; i++) {
        char *file = find_input(home, files.items[i]);
        samples_add(&samples, names.items[i], file);
        free(file);
    }
    struct input_set set = samples_read(&samples, NULL);
    samples_free(&samples);
    strings_free(&names);
    strings_free(&files);
    return set;
}

/* Saves a tensor in the type that the reference model of its release would. */
static void save_as_arm(const char *path, const tosa_tensor *tensor, const char *version)
{
    bool before_1_0 = version[0] == '0',
         before_0_80 = before_1_0 && strtol(version + 2, NULL, 10) < 80;
    tosa_array array = tosa_array_of(tensor);
    if (before_1_0 && array.kind == 'V') {
        save_tensor(path, tensor);
        return;
    }
    int32_t *wide = NULL;
    if (before_0_80 && strchr("iu", array.kind) && array.item_size < 4) {
        size_t count = tosa_tensor_count(tensor);
        array.data = wide = allocate(count, sizeof *wide);
        for (size_t i = 0; i < count; i++)
            wide[i] = (int32_t)tensor_value(tensor, i);
        array.item_size = sizeof *wide;
        array.size = count * sizeof *wide;
    }
    if (array.kind == 'u' && (wide || !before_1_0))
        array.kind = 'i';
    if (tensor->dtype == TOSA_FP8E5M2)
        array.kind = 'u';
    if (before_0_80 && array.rank == 0)
        array.shape[array.rank++] = 1;
    save_array(path, &array);
    free(wide);
}

static void save(const struct runner *runner, const char *folder, const char *file,
                 const tosa_tensor *tensor)
{
    char *path = resolve(folder, file);
    save_as_arm(path, tensor, runner->version);
    free(path);
}

static void save_outputs(json_t *desc, const char *path, const struct runner *runner,
                         const char *folder, const struct tensors *outputs)
{
    struct strings names = read_strings(desc, path, "ofm_name");
    struct strings files = read_strings(desc, path, "ofm_file");
    if (names.count != files.count)
        fail("%s: \"ofm_name\" and \"ofm_file\" differ in length", path);
    for (size_t i = 0; i < names.count; i++) {
        const tosa_tensor *tensor = tensors_find(outputs->count, outputs->items, names.items[i]);
        if (!tensor)
            fail("%s: the graph has no output \"%s\"", path, names.items[i]);
        save(runner, folder, files.items[i], tensor);
    }
    strings_free(&names);
    strings_free(&files);
}

void desc_run(json_t *desc, struct runner *runner, const char *folder, bool intermediates)
{
    const char *path = runner->model.path;
    const char *graph_file = json_string_value(json_object_get(desc, "tosa_file"));
    if (!graph_file)
        fail("%s: \"tosa_file\" must be a string", path);
    char *copy = need(strdup(path)), *home = dirname(copy), *graph = resolve(home, graph_file);
    folder = folder ? folder : home;
    runner->model.path = graph;
    runner->model.options.strict = true;
    runner_open(runner);

    struct input_set set = read_inputs(desc, path, home, &runner->signature);
    struct tensors outputs = runner_run(runner, ALL_WORKERS, set.inputs, graph);
    save_outputs(desc, path, runner, folder, &outputs);
    for (size_t i = 0; intermediates && i < outputs.count; i++) {
        char *file = tensor_file_name(outputs.items[i].name);
        save(runner, folder, file, &outputs.items[i]);
        free(file);
    }
    tensors_free(&outputs);
    input_set_free(&set);
    runner_close(runner);
    free(graph);
    free(copy);
    json_decref(desc);
}
