/* Reads the files of one run into its inputs. */
#include <stdlib.h>
#include <string.h>

#include "cli/files/members.h"
#include "cli/files/samples.h"
#include "picture/picture.h"

/* A value's object has no such keys. A damaged request gets the better message as a request. */
static bool is_request(const char *text, size_t size)
{
    struct members members = {text, size};
    bool is_object = text[strspn(text, " \t\r\n")] == '{';
    return is_object && (members_find(&members, "inputs") ||
                         !(members_find(&(struct members){text, size}, "data") ||
                           members_find(&(struct members){text, size}, "b64")));
}

/* The text is either a whole request or one input's value. */
static bool add_json(tosa_inputs *inputs, const char *name, const char *path, bool alone,
                     const struct contents *file, tosa_error *error)
{
    size_t size, offset = 0;
    char *text = text_decode(path, file, &size);
    bool ok = alone && is_request(text, size)
                  ? tosa_inputs_read_json(inputs, text, size, error)
                  : tosa_inputs_add_json(inputs, name, -1, NULL, text, size, &offset, error);
    if (ok && offset && offset + strspn(text + offset, " \t\r\n") != size)
        fail("%s: more follows the JSON value, at offset %zu", path, offset);
    free(text);
    return ok;
}

static void add_file(const tosa_card *card, tosa_inputs *inputs, const char *name, const char *path,
                     bool alone, const struct contents *file)
{
    tosa_error error;
    tosa_array array;
    bool ok;
    if (tosa_npy_detect(file->bytes, file->size) || has_suffix(path, ".npy") ||
        has_suffix(path, ".npz"))
        ok = tosa_npy_read(file->bytes, file->size, &array, &error) &&
             tosa_inputs_add(inputs, name, &array, &error);
    else if (is_raw_file(path) && alone)
        ok = tosa_inputs_read_raw(inputs, file->bytes, file->size, &error);
    else if (is_raw_file(path))
        ok = tosa_inputs_add_raw(inputs, name, file->bytes, file->size, &error);
    else if (card && (picture_detect(file->bytes, file->size) || is_picture_file(path)))
        ok = picture_add(card, inputs, name, 1, &(struct picture_file){file->bytes, file->size},
                         PICTURE_MAX_PIXELS, NULL, &error);
    else if (memchr(file->bytes, '\0', file->size) && !has_suffix(path, ".json"))
        fail("%s is not .npy, JSON, JPEG, PNG, or raw bytes named .bin or .raw", path);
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
        paths[i] = samples_path(samples, i, entry);
        set.files[i] = contents_read(paths[i]);
    }
    tosa_input_options options = samples->options;
    if (samples->split_open_batch && !options.batch && count)
        options.batch = open_batch(samples->signature, &set.files[0]);
    set.inputs = need(tosa_inputs_new(samples->signature, &options, NULL));
    tosa_error error;
    if ((samples->real && !tosa_card_use_real(samples->card, set.inputs, &error)) ||
        (samples->zero_state && !tosa_card_add_state(samples->card, set.inputs, 0, NULL, &error)))
        fail("%s", error.message);

    /* Named files go first, so that the others take the inputs that are left. */
    for (int named = 1; named >= 0; named--) {
        for (size_t i = 0; i < count; i++) {
            const char *name = samples->names.items[i];
            if ((*name != '\0') == named)
                add_file(samples->card, set.inputs, named ? name : NULL, paths[i],
                         count == 1 && !named, &set.files[i]);
        }
    }
    strings_free(&(struct strings){count, paths});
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

struct input_set samples_read_one(const tosa_signature *signature, const tosa_card *card,
                                  char **arguments, size_t count)
{
    if (count == 0)
        return make_up(signature);
    struct samples samples = samples_find(signature, card, arguments, count);
    if (samples.entries.count)
        fail("this command takes one sample, not a data set");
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
