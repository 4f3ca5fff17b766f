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

/* Tensors, and the file of each. */
struct listing {
    struct strings names, files;
};

static struct listing read_listing(json_t *desc, const char *path, const char *names_key,
                                   const char *files_key)
{
    struct listing listing = {read_strings(desc, path, names_key),
                              read_strings(desc, path, files_key)};
    if (listing.names.count != listing.files.count)
        fail("%s: \"%s\" and \"%s\" differ in length", path, names_key, files_key);
    return listing;
}

static void listing_free(struct listing *listing)
{
    strings_free(&listing->names);
    strings_free(&listing->files);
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
    struct listing inputs = read_listing(desc, path, "ifm_name", "ifm_file");
    struct samples samples = {.signature = signature, .options.signless = true};
    for (size_t i = 0; i < inputs.names.count; i++) {
        char *file = find_input(home, inputs.files.items[i]);
        samples_add(&samples, inputs.names.items[i], file);
        free(file);
    }
    struct input_set set = samples_read(&samples, NULL);
    samples_free(&samples);
    listing_free(&inputs);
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

/* The outputs, and then the variables. */
static struct listing list_results(json_t *desc, const char *path)
{
    struct listing results = read_listing(desc, path, "ofm_name", "ofm_file");
    if (!json_object_get(desc, "variable_file"))
        return results;
    struct listing variables = read_listing(desc, path, "variable_name", "variable_file");
    for (size_t i = 0; i < variables.names.count; i++) {
        strings_add(&results.names, variables.names.items[i], SIZE_MAX);
        strings_add(&results.files, variables.files.items[i], SIZE_MAX);
    }
    listing_free(&variables);
    return results;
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
    struct listing results = list_results(desc, path);
    if (intermediates)
        strings_add(&results.names, "*", 1);
    runner->model.options.outputs = (const char *const *)results.names.items;
    runner->model.options.n_outputs = results.names.count;
    runner->model.options.strict = true;
    runner_open(runner);

    struct input_set set = read_inputs(desc, path, home, &runner->signature);
    struct tensors outputs = runner_run(runner, ALL_WORKERS, set.inputs, graph);
    for (size_t i = 0; i < results.files.count; i++) {
        const char *name = results.names.items[i];
        const tosa_tensor *tensor = tensors_find(outputs.count, outputs.items, name);
        if (!tensor)
            fail("%s: the graph has no output \"%s\"", path, name);
        save(runner, folder, results.files.items[i], tensor);
    }
    for (size_t i = 0; intermediates && i < outputs.count; i++) {
        char *file = tensor_file_name(outputs.items[i].name);
        save(runner, folder, file, &outputs.items[i]);
        free(file);
    }
    tensors_free(&outputs);
    input_set_free(&set);
    runner_close(runner);
    listing_free(&results);
    free(graph);
    free(copy);
    json_decref(desc);
}
