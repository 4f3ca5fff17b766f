/* tosad compare: finds the first operator whose result differs from another implementation's. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/files/samples.h"
#include "cli/runner/runner.h"

enum { EXIT_DIFFERENT = 1, EXIT_TROUBLE = 2 }; /* as cmp and diff have them */

struct compare {
    struct runner runner;
    const char *folder;
    double rtol, atol; /* negative for the type's default */
    bool all, json;

    /* Of the tensors that have a dump, in order of execution. */
    struct strings names, files;
    size_t *operators;
};

struct difference {
    tosa_error unlike; /* why the dump cannot be this tensor at all, if it cannot */
    size_t count;
    double largest;
    size_t index; /* of the largest */
    char ours[ELEMENT_TEXT_SIZE], theirs[ELEMENT_TEXT_SIZE];
};

enum { AGAINST = 0x100, RTOL, ATOL, ALL, JSON };

static const struct argp_option options[] = {
    {"against", AGAINST, "DIR", 0, "the folder of TENSOR.npy files to check (required)", 0},
    {"rtol", RTOL, "R", 0,
     "allow an error of R times the value (default: 0 for integers, 1e-4 for FP32, more for "
     "narrower floats)",
     0},
    {"atol", ATOL, "A", 0,
     "allow a further error of A (default: R times the tensor's largest value)", 0},
    {"all", ALL, NULL, 0, "show every tensor that differs, not just the first", 0},
    {"json", JSON, NULL, 0, "print JSON", 0},
    {0},
};

static double parse_tolerance(const struct argp_state *state, const char *text)
{
    char *end;
    double tolerance = strtod(text, &end);
    if (!*text || *end || !(tolerance >= 0))
        argp_error(state, "a tolerance is a number from 0 up, not '%s'", text);
    return tolerance;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct compare *compare = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &compare->runner;
    else if (key == AGAINST)
        compare->folder = value;
    else if (key == RTOL || key == ATOL)
        *(key == RTOL ? &compare->rtol : &compare->atol) = parse_tolerance(state, value);
    else if (key == ALL)
        compare->all = true;
    else if (key == JSON)
        compare->json = true;
    else if (key == ARGP_KEY_END && !compare->folder)
        argp_error(state, "--against DIR is missing");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp command = {
    .options = options,
    .parser = parse_option,
    .args_doc = "GRAPH [[NAME=]INPUT...] --against DIR",
    .doc = "Check the outputs or intermediate tensors that another implementation dumped, and name "
           "the first operator, in order of execution, that differs. The run is always strict.\v"
           "The exit status is 0 if all agree, 1 if any differs, and 2 for trouble.",
    .children = (const struct argp_child[]){{.argp = &runner_argp}, {0}},
};

/* Finding the dumps */

static bool is_npy(const char *name)
{
    return has_suffix(name, ".npy");
}

/* Tools differ in what they make of a slash: they escape it, replace it or make a folder. */
static char *find_dump(const char *folder, const char *name)
{
    char *spellings[] = {tensor_file_name(name), text_format("%s.npy", name),
                         text_format("%s.npy", name)};
    for (char *slash = spellings[2]; (slash = strchr(slash, '/'));)
        *slash = '_';
    char *found = NULL;
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        char *path = text_format("%s/%s", folder, spellings[i]);
        if (!found && !strstr(spellings[i], "../") && is_file(path))
            found = need(strdup(path));
        free(path);
        free(spellings[i]);
    }
    return found;
}

/* A misnamed dump would otherwise pass for one that agrees. */
static void note_strays(const struct compare *compare)
{
    json_t *used = need(json_object());
    for (size_t i = 0; i < compare->files.count; i++)
        json_object_set_new_nocheck(used, compare->files.items[i] + strlen(compare->folder) + 1,
                                    json_true());
    struct strings entries = folder_list(compare->folder, is_npy);
    size_t strays = 0;
    const char *first = NULL;
    for (size_t i = 0; i < entries.count; i++)
        if (!json_object_get(used, entries.items[i]) && !strays++)
            first = entries.items[i];
    if (strays)
        note("skipped %zu file%s named after no operator's result, such as %s", strays,
             strays == 1 ? "" : "s", first);
    strings_free(&entries);
    json_decref(used);
}

/* Maps each name to the last operator that has it, as only a variable's name comes up again. */
static json_t *last_writers(const tosa_graph_info *graph)
{
    json_t *writers = need(json_object());
    for (size_t i = 0; i < graph->n_operators; i++)
        for (size_t j = 0; j < graph->operators[i].n_outputs; j++) {
            const char *name = graph->operators[i].outputs[j].name;
            json_object_del(writers, name); /* so that the map stays in order of execution */
            json_object_set_new_nocheck(writers, name, need(json_integer((json_int_t)i)));
        }
    return writers;
}

static void find_dumps(struct compare *compare)
{
    json_t *writers = last_writers(compare->runner.model.info), *writer;
    compare->operators = allocate(json_object_size(writers), sizeof *compare->operators);
    const char *name;
    json_object_foreach(writers, name, writer)
    {
        char *path = *name ? find_dump(compare->folder, name) : NULL;
        if (!path)
            continue;
        compare->operators[compare->names.count] = (size_t)json_integer_value(writer);
        strings_add(&compare->names, name, SIZE_MAX);
        strings_add(&compare->files, path, SIZE_MAX);
        free(path);
    }
    json_decref(writers);
    note_strays(compare);
    if (!compare->names.count)
        fail("%s holds no TENSOR.npy to compare; 'tosad inspect --operators' lists the names",
             compare->folder);
}

/* Comparing */

/* Dimensions of 1 do not count, and a flat dump needs only the right size. */
static bool has_shape_of(const tosa_array *array, const tosa_tensor *tensor)
{
    if (array->rank <= 1)
        return array->size / (size_t)array->item_size == tosa_tensor_count(tensor);
    for (int a = 0, t = 0;; a++, t++) {
        while (a < array->rank && array->shape[a] == 1)
            a++;
        while (t < tensor->rank && tensor->shape[t] == 1)
            t++;
        if (a == array->rank || t == tensor->rank)
            return a == array->rank && t == tensor->rank;
        if (array->shape[a] != tensor->shape[t])
            return false;
    }
}

static double default_rtol(tosa_dtype dtype)
{
    switch (dtype) {
    case TOSA_FP32:
        return 1e-4;
    case TOSA_FP16:
        return 0x1p-8;
    case TOSA_BF16:
        return 0x1p-5;
    case TOSA_FP8E4M3:
        return 0x1p-3;
    case TOSA_FP8E5M2:
        return 0x1p-2;
    default:
        return 0;
    }
}

static double largest_finite(const tosa_tensor *tensor)
{
    double largest = 0;
    for (size_t i = 0, count = tosa_tensor_count(tensor); i < count; i++) {
        double magnitude = fabs(tensor_value(tensor, i));
        largest = isfinite(magnitude) && magnitude > largest ? magnitude : largest;
    }
    return largest;
}

/* Infinite where only one side is finite, or they are not finite in different ways. */
static double error_at(const tosa_tensor *ours, const tosa_tensor *theirs, size_t index)
{
    if (tosa_dtype_size(ours->dtype) == sizeof(int64_t)) {
        int64_t a = ((const int64_t *)ours->data)[index],
                b = ((const int64_t *)theirs->data)[index];
        return (double)(a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a);
    }
    double a = tensor_value(ours, index), b = tensor_value(theirs, index);
    return a == b || (isnan(a) && isnan(b)) ? 0 : fmin(fabs(a - b), INFINITY);
}

static void measure(const struct compare *compare, const tosa_tensor *ours,
                    const tosa_tensor *theirs, struct difference *difference)
{
    if (memcmp(ours->data, theirs->data, tosa_tensor_size(ours)) == 0)
        return;
    double rtol = compare->rtol >= 0 ? compare->rtol : default_rtol(ours->dtype);
    double atol = compare->atol >= 0 ? compare->atol : rtol * largest_finite(ours);
    for (size_t i = 0, count = tosa_tensor_count(ours); i < count; i++) {
        double error = error_at(ours, theirs, i);
        if (error == 0 || (isfinite(error) && error <= atol + rtol * fabs(tensor_value(ours, i))))
            continue;
        difference->count++;
        if (error > difference->largest) {
            difference->largest = error;
            difference->index = i;
        }
    }
    describe_element(difference->ours, ours, difference->index);
    describe_element(difference->theirs, theirs, difference->index);
}

static struct difference check(const struct compare *compare, const tosa_tensor *ours,
                               const char *path)
{
    struct difference difference = {0};
    struct contents file = contents_read(path);
    tosa_array array;
    if (!tosa_npy_read(file.bytes, file.size, &array, &difference.unlike))
        fail_with(path, &difference.unlike);
    tosa_tensor like = {ours->name, ours->dtype, array.rank, {0}, NULL};
    memcpy(like.shape, array.shape, sizeof like.shape);
    tosa_inputs *dump = need(tosa_inputs_new(&(tosa_signature){1, .inputs = &like},
                                             &(tosa_input_options){.signless = true}, NULL));
    if (!has_shape_of(&array, ours)) {
        difference.unlike.status = TOSA_BAD_INPUT;
        snprintf(difference.unlike.message, sizeof difference.unlike.message,
                 "the dump has shape %s", describe_shape(array.rank, array.shape).text);
    } else if (tosa_inputs_add(dump, NULL, &array, &difference.unlike)) {
        measure(compare, ours, &dump->tensors[0], &difference);
    }
    tosa_inputs_free(dump);
    contents_free(&file);
    return difference;
}

/* Reporting */

/* The coordinates of an element, as a tensor's shape. */
static tosa_tensor place_of(const tosa_tensor *tensor, size_t index)
{
    tosa_tensor place = *tensor;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        place.shape[axis] = (int64_t)(index % (size_t)tensor->shape[axis]);
        index /= (size_t)tensor->shape[axis];
    }
    return place;
}

static void print_difference(const struct compare *compare, size_t number,
                             const tosa_tensor *tensor, const struct difference *difference)
{
    const tosa_operator *op = &compare->runner.model.info->operators[number];
    printf("operator %zu, %s, differs\n", number, op->name);
    if (op->location) {
        print_safely(stdout, "  location: %s", op->location);
        putchar('\n');
    }
    print_safely(stdout, "  tensor: %s, %s %s", tensor->name, tosa_dtype_name(tensor->dtype),
                 describe_shape(tensor->rank, tensor->shape).text);
    putchar('\n');
    tosa_tensor place = place_of(tensor, difference->index);
    if (difference->unlike.status)
        print_safely(stdout, "  %s", difference->unlike.message);
    else
        printf(
            "  %zu of %zu elements differ; the largest error is %.9g at %s: expected %s, dumped %s",
            difference->count, tosa_tensor_count(tensor), difference->largest,
            describe_shape(place.rank, place.shape).text, difference->ours, difference->theirs);
    putchar('\n');
}

static json_t *difference_to_json(const struct compare *compare, size_t number,
                                  const tosa_tensor *tensor, const struct difference *difference)
{
    const tosa_operator *op = &compare->runner.model.info->operators[number];
    json_t *item = need(json_pack("{s:I, s:s, s:s*, s:s}", "index", (json_int_t)number, "operator",
                                  op->name, "location", op->location, "tensor", tensor->name));
    tosa_tensor place = place_of(tensor, difference->index);
    json_object_update_new(
        item, difference->unlike.status
                  ? json_pack("{s:s}", "problem", difference->unlike.message)
                  : json_pack("{s:I, s:o?, s:o, s:o, s:o}", "count", (json_int_t)difference->count,
                              "largest_error", json_real(difference->largest), "at",
                              shape_to_json(&place), "expected", element_to_json(difference->ours),
                              "dumped", element_to_json(difference->theirs)));
    return item;
}

/* Returns how many tensors differ. */
static size_t check_all(const struct compare *compare, const struct tensors *results)
{
    json_t *list = compare->json ? need(json_array()) : NULL;
    size_t different = 0, count = compare->names.count, before = 0;
    for (size_t i = 0; i < count; i++) {
        struct difference difference = check(compare, &results->items[i], compare->files.items[i]);
        if (!difference.count && !difference.unlike.status)
            continue;
        before = different++ ? before : i;
        if (list)
            json_array_append_new(list, difference_to_json(compare, compare->operators[i],
                                                           &results->items[i], &difference));
        else if (different == 1 || compare->all)
            print_difference(compare, compare->operators[i], &results->items[i], &difference);
    }
    if (list)
        print_json(json_pack("{s:I, s:o}", "compared", (json_int_t)count, "differences", list));
    else if (different)
        printf("%zu of %zu dumped tensors differ; %zu agree before the first\n", different, count,
               before);
    else
        printf("all %zu dumped tensors agree\n", count);
    return different;
}

int compare_main(int argc, char **argv)
{
    struct compare compare = {.rtol = -1, .atol = -1};
    struct model *model = &compare.runner.model;
    parse_command(&command, argc, argv, &compare);
    failure_statuses = (struct failure_statuses){EXIT_TROUBLE, EXIT_TROUBLE, EXIT_TROUBLE};
    runner_open(&compare.runner);
    if (!model->loaded)
        model_load(model); /* a daemon does not list the operators */
    find_dumps(&compare);
    model->options.strict = true;
    model->options.outputs = (const char *const *)compare.names.items;
    model->options.n_outputs = compare.names.count;

    struct samples samples =
        samples_find(&compare.runner.signature, model->card, model->arguments, model->n_arguments);
    if (samples.entries.count)
        fail("compare takes a file for each input, not a data set");
    struct input_set set = samples_read(&samples, NULL);
    struct tensors results = runner_run(&compare.runner, ALL_WORKERS, set.inputs, model->path);
    if (results.count != compare.names.count)
        fail("%s: the run gave %zu tensors, not %zu", model->path, results.count,
             compare.names.count);
    size_t different = check_all(&compare, &results);

    tensors_free(&results);
    input_set_free(&set);
    samples_free(&samples);
    strings_free(&compare.names);
    strings_free(&compare.files);
    free(compare.operators);
    runner_close(&compare.runner);
    return different ? EXIT_DIFFERENT : 0;
}
