#include "cli/commands/desc.h"

#include <stdlib.h>
#include <string.h>

#include "cli/files/lines.h"
#include "cli/files/members.h"
#include "cli/files/samples.h"

/* By its first key, which even a cut file has, or by the key that every description has. */
static bool describes(const char *text, size_t size)
{
    struct members members = {text, size};
    const char *first = members_next(&members) ? json_string_value(members.key) : "";
    bool found = rank_word(first, "|tosa file|ifm name|ifm file|ofm name|ofm file|") >= 0;
    json_decref(members.key);
    return found || members_find(&(struct members){text, size}, "tosa_file");
}

json_t *desc_read(const char *path)
{
    if (!has_suffix(path, ".json"))
        return NULL;
    struct failure_statuses verdicts = {.unpredictable = 1, .refused = 2, .other = 3};
    /* One with the usual name gets no verdict even if it is absent or holds nothing. */
    bool named = strcasecmp(basename(path), "desc.json") == 0;
    if (named)
        failure_statuses = verdicts;
    else if (!is_file(path))
        return NULL;
    struct contents file = contents_read(path);
    size_t size;
    char *text = text_decode(path, &file, &size);
    contents_free(&file);
    json_t *desc = NULL;
    if (describes(text, size) ||
        (named && !members_find(&(struct members){text, size}, "regions"))) {
        failure_statuses = verdicts;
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
struct file_list {
    struct strings names, files;
};

static struct file_list read_file_list(json_t *desc, const char *path, const char *names_key,
                                       const char *files_key)
{
    struct file_list listing = {read_strings(desc, path, names_key),
                                read_strings(desc, path, files_key)};
    if (listing.names.count != listing.files.count)
        fail("%s: \"%s\" and \"%s\" differ in length", path, names_key, files_key);
    return listing;
}

static void file_list_free(struct file_list *listing)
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
    struct file_list inputs = read_file_list(desc, path, "ifm_name", "ifm_file");
    struct samples samples = {.signature = signature, .options.signless = true};
    for (size_t i = 0; i < inputs.names.count; i++) {
        char *file = find_input(home, inputs.files.items[i]);
        samples_add(&samples, inputs.names.items[i], file);
        free(file);
    }
    struct input_set set = samples_read(&samples, NULL);
    samples_free(&samples);
    file_list_free(&inputs);
    return set;
}

/* Packs a copy, since a tensor may be saved twice. */
static void save_bits(const char *path, const tosa_tensor *tensor)
{
    struct tensors copy = tensors_like(1, tensor);
    memcpy(copy.items->data, tensor->data, tosa_tensor_size(tensor));
    tosa_array array = tosa_array_pack(copy.items);
    if (tensor->dtype == TOSA_FP8E5M2)
        array.kind = 'u';
    save_array(path, &array);
    tensors_free(&copy);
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
    if (array.kind == 'V') {
        save_bits(path, tensor);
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

static struct file_list list_variables(json_t *desc, const char *path)
{
    return json_object_get(desc, "variable_file")
               ? read_file_list(desc, path, "variable_name", "variable_file")
               : (struct file_list){0};
}

/* The outputs, and then the variables. */
static struct file_list list_results(json_t *desc, const char *path,
                                     const struct file_list *variables)
{
    struct file_list results = read_file_list(desc, path, "ofm_name", "ofm_file");
    for (size_t i = 0; i < variables->names.count; i++) {
        strings_add(&results.names, variables->names.items[i], SIZE_MAX);
        strings_add(&results.files, variables->files.items[i], SIZE_MAX);
    }
    return results;
}

static void start_variable(const struct runner *runner, const char *name, const char *path)
{
    const tosa_graph_info *graph = runner->model.info;
    if (!graph)
        fail("%s holds the start of a variable, which a daemon cannot take; leave out --url", path);
    const tosa_tensor *variable = tensors_find(graph->n_variables, graph->variables, name);
    if (!variable)
        fail("the graph has no variable \"%s\"", name);
    struct samples samples = {.signature = &(tosa_signature){1, .inputs = variable},
                              .options = {.batch = 1, .signless = true}};
    samples_add(&samples, name, path);
    struct input_set set = samples_read(&samples, NULL);
    tosa_model_set_variable(runner->model.loaded, runner->variables,
                            (size_t)(variable - graph->variables), set.inputs->tensors[0].data);
    note("the variable \"%s\" starts from %s", name, path);
    input_set_free(&set);
    samples_free(&samples);
}

static void start_variables(const struct runner *runner, const struct file_list *variables,
                            const char *home, enum variable_files use)
{
    for (size_t i = 0; use != VARIABLES_IGNORED && i < variables->names.count; i++) {
        char *path = find_input(home, variables->files.items[i]);
        if (use == VARIABLES_REQUIRED || is_file(path))
            start_variable(runner, variables->names.items[i], path);
        free(path);
    }
}

void desc_run(json_t *desc, struct runner *runner, const char *folder, bool intermediates,
              enum variable_files variable_files)
{
    const char *path = runner->model.path;
    const char *graph_file = json_string_value(json_object_get(desc, "tosa_file"));
    if (!graph_file)
        fail("%s: \"tosa_file\" must be a string", path);
    const char *slash = strrchr(path, '/');
    char *home = need(slash ? strndup(path, (size_t)(slash - path)) : strdup("."));
    char *graph = resolve(home, graph_file);
    folder = folder ? folder : home;
    runner->model.path = graph;
    struct file_list variables = list_variables(desc, path);
    struct file_list results = list_results(desc, path, &variables);
    if (intermediates)
        strings_add(&results.names, "*", 1);
    runner->model.options.outputs = (const char *const *)results.names.items;
    runner->model.options.n_outputs = results.names.count;
    runner->model.options.strict = true;
    runner->model.bare = true;
    runner->in_session = variables.names.count && !runner->daemon.url;
    runner_open(runner);
    start_variables(runner, &variables, home, variable_files);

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
    file_list_free(&variables);
    file_list_free(&results);
    free(graph);
    free(home);
    json_decref(desc);
}
