#include "cli/samples.h"

#include <stdlib.h>
#include <string.h>

static bool is_raw(const char *path)
{
    return has_suffix(path, ".bin") || has_suffix(path, ".raw");
}

static bool is_sample(const char *name)
{
    return has_suffix(name, ".npy") || is_raw(name);
}

void samples_add(struct samples *samples, const char *name, const char *path)
{
    strings_add(&samples->names, name, SIZE_MAX);
    strings_add(&samples->paths, path, SIZE_MAX);
}

/* Both names and paths can hold '='. The first split that leaves a path wins, or else the first. */
static const char *find_path(const char *argument)
{
    const char *first = strchr(argument, '=');
    for (const char *path = argument; first;) {
        if (is_file(path) || is_folder(path))
            return path;
        path = strchr(path, '=');
        if (!path++)
            return first + 1;
    }
    return argument;
}

static void add_folder(struct samples *samples, const char *path)
{
    struct strings entries = folder_list(path, is_sample);
    if (entries.count == 0)
        fail("%s holds no .npy, .bin or .raw files", path);
    if (samples->entries.count && samples->entries.count != entries.count)
        fail("%s holds %zu samples, but the folder before it holds %zu", path, entries.count,
             samples->entries.count);
    strings_free(&samples->entries);
    samples->entries = entries;
}

struct samples samples_find(const tosa_signature *signature, char **arguments, size_t count)
{
    struct samples samples = {.signature = signature};
    for (size_t i = 0; i < count; i++) {
        const char *path = find_path(arguments[i]);
        strings_add(&samples.names, arguments[i],
                    (size_t)(path - arguments[i]) - (path > arguments[i]));
        strings_add(&samples.paths, path, SIZE_MAX);
        if (is_folder(path))
            add_folder(&samples, path);
    }
    return samples;
}

void samples_free(struct samples *samples)
{
    strings_free(&samples->names);
    strings_free(&samples->paths);
    strings_free(&samples->entries);
}

/* The text is either a whole request or one input's value. */
static bool add_json(tosa_inputs *inputs, const char *name, const char *path, bool alone,
                     const struct contents *file, tosa_error *error)
{
    size_t size = file->size, offset = 0;
    char *text = need(tosa_text_decode(file->bytes, &size));
    bool ok = alone && strstr(text, "\"input")
                  ? tosa_inputs_read_json(inputs, text, size, error)
                  : tosa_inputs_add_json(inputs, name, -1, NULL, text, size, &offset, error);
    if (ok && offset && offset + strspn(text + offset, " \t\r\n") != size)
        fail("%s: more follows the JSON value, at offset %zu", path, offset);
    free(text);
    return ok;
}

static void add_file(tosa_inputs *inputs, const char *name, const char *path, bool alone,
                     const struct contents *file)
{
    tosa_error error;
    tosa_array array;
    bool ok;
    if (tosa_npy_detect(file->bytes, file->size) || has_suffix(path, ".npy") ||
        has_suffix(path, ".npz"))
        ok = tosa_npy_read(file->bytes, file->size, &array, &error) &&
             tosa_inputs_add(inputs, name, &array, &error);
    else if (is_raw(path) && alone)
        ok = tosa_inputs_read_raw(inputs, file->bytes, file->size, &error);
    else if (is_raw(path))
        ok = tosa_inputs_add_raw(inputs, name, file->bytes, file->size, &error);
    else if (memchr(file->bytes, '\0', file->size) && !has_suffix(path, ".json"))
        fail("%s is not .npy, JSON, or raw bytes named .bin or .raw", path);
    else
        ok = add_json(inputs, name, path, alone, file, &error);
    if (!ok)
        fail_with(path, &error);
}

/* The leading dimension of the first file, if every input leaves that one open; or else 0. */
static size_t open_batch(const tosa_signature *signature, const struct contents *first)
{
    tosa_array array;
    for (size_t i = 0; i < signature->n_inputs; i++)
        if (signature->inputs[i].rank < 2 || signature->inputs[i].shape[0] >= 0)
            return 0;
    bool known = tosa_npy_read(first->bytes, first->size, &array, NULL) && array.rank > 1;
    return known ? (size_t)array.shape[0] : 0;
}

struct input_set samples_read(const struct samples *samples, const char *entry)
{
    size_t count = samples->paths.count;
    struct input_set set = {NULL, count, allocate(count, sizeof(struct contents))};
    char **paths = allocate(count, sizeof *paths);
    for (size_t i = 0; i < count; i++) {
        const char *path = samples->paths.items[i];
        const char *slash = *path && path[strlen(path) - 1] == '/' ? "" : "/";
        paths[i] = entry && is_folder(path) ? text_format("%s%s%s", path, slash, entry)
                                            : text_format("%s", path);
        set.files[i] = contents_read(paths[i]);
    }
    tosa_input_options options = samples->options;
    if (samples->split_open_batch && !options.batch && count)
        options.batch = open_batch(samples->signature, &set.files[0]);
    set.inputs = need(tosa_inputs_new(samples->signature, &options, NULL));

    /* Named files go first, so that the others take the inputs that are left. */
    for (int named = 1; named >= 0; named--) {
        for (size_t i = 0; i < count; i++) {
            const char *name = samples->names.items[i];
            if ((*name != '\0') == named)
                add_file(set.inputs, named ? name : NULL, paths[i], count == 1 && !named,
                         &set.files[i]);
        }
    }
    strings_free(&(struct strings){count, paths});
    tosa_error error;
    if (!tosa_inputs_finish(set.inputs, &error))
        fail("%s%s%s", entry ? entry : "", entry ? ": " : "", error.message);
    return set;
}

static struct input_set make_up(const tosa_signature *signature)
{
    size_t count = signature->n_inputs;
    struct input_set set = {need(tosa_inputs_new(signature, NULL, NULL)), count,
                            allocate(count, sizeof(struct contents))};
    for (size_t i = 0; i < count; i++) {
        tosa_tensor tensor = with_open_dimensions_of_one(&signature->inputs[i]);
        tensor.data = allocate_aligned(tosa_tensor_size(&tensor));
        tosa_tensor_fill_example(&tensor);
        tosa_array array = tosa_array_of(&tensor);
        set.files[i].bytes = tensor.data;
        tosa_error error;
        if (!tosa_inputs_add(set.inputs, NULL, &array, &error))
            fail("%s", error.message);
    }
    return set;
}

struct input_set samples_read_one(const tosa_signature *signature, char **arguments, size_t count)
{
    if (count == 0)
        return make_up(signature);
    struct samples samples = samples_find(signature, arguments, count);
    struct input_set set = samples_read(&samples, NULL);
    if (set.inputs->samples != 1)
        fail("this command takes one sample, not a batch of %zu", set.inputs->samples);
    samples_free(&samples);
    return set;
}

void input_set_free(struct input_set *set)
{
    tosa_inputs_free(set->inputs);
    for (size_t i = 0; i < set->n_files; i++)
        contents_free(&set->files[i]);
    free(set->files);
}
