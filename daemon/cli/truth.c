/* Reads --truth. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/classes.h"
#include "cli/files.h"
#include "cli/lines.h"

struct truth {
    const char *path;
    size_t classes, rows;
    json_t *by_label; /* a label's class, or -1 if two classes have it */
};

static json_t *index_labels(const struct strings *labels)
{
    json_t *index = need(json_object());
    for (size_t i = 0; i < labels->count; i++) {
        bool taken = json_object_get(index, labels->items[i]);
        json_object_set_new(index, labels->items[i], json_integer(taken ? -1 : (json_int_t)i));
    }
    return index;
}

static size_t find_class(const struct truth *truth, const char *text)
{
    char *end;
    double number = strtod(text, &end);
    bool is_number =
        *text && !*end && number >= 0 && number < (double)truth->classes && number == floor(number);
    json_t *labelled = json_object_get(truth->by_label, text);
    json_int_t class = labelled    ? json_integer_value(labelled)
                       : is_number ? (json_int_t)number
                                   : -1;
    if (!labelled && !is_number)
        fail("%s: \"%s\" is neither a class from 0 to %zu nor one of the --labels", truth->path,
             text, truth->classes - 1);
    if (class < 0 || (is_number && class != (json_int_t)number))
        fail("%s: \"%s\" could mean two classes; give their numbers in a .npy file", truth->path,
             text);
    return (size_t) class;
}

static void check_count(const struct truth *truth, size_t count)
{
    if (count != truth->rows)
        fail("%s has %zu classes, but there are %zu samples", truth->path, count, truth->rows);
}

static void read_array(const struct truth *truth, size_t classes[])
{
    struct contents file = contents_read(truth->path);
    tosa_array array;
    tosa_error error;
    if (!tosa_npy_read(file.bytes, file.size, &array, &error))
        fail_with(truth->path, &error);
    check_count(truth, array.size / (size_t)array.item_size);
    tosa_tensor numbers = {"truth", TOSA_INT64, 1, {(int64_t)truth->rows}, NULL};
    tosa_inputs *inputs =
        need(tosa_inputs_new(&(tosa_signature){1, .inputs = &numbers}, NULL, NULL));
    array.rank = 1;
    array.shape[0] = numbers.shape[0];
    if (!tosa_inputs_add(inputs, NULL, &array, &error))
        fail_with(truth->path, &error);
    for (size_t i = 0; i < truth->rows; i++) {
        int64_t class = ((const int64_t *)inputs->tensors[0].data)[i];
        if ((classes[i] = (size_t) class) >= truth->classes)
            fail("%s: %jd at index %zu is not a class from 0 to %zu", truth->path, (intmax_t) class,
                 i, truth->classes - 1);
    }
    tosa_inputs_free(inputs);
    contents_free(&file);
}

/* A file's name without its folder and suffix, so that a list of pictures fits their .npy files. */
static char *stem_of(const char *name, size_t length)
{
    const char *slash = memrchr(name, '/', length), *start = slash ? slash + 1 : name;
    const char *dot = memrchr(start, '.', (size_t)(name + length - start));
    return need(strndup(start, (size_t)((dot ? dot : name + length) - start)));
}

/* {stem: class} from lines such as "cat.npy 3". The name ends at the first separator after a dot.
 */
static json_t *index_lines(const char *path, const struct strings *lines)
{
    json_t *index = need(json_object());
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->items[i], *dot = strchr(line, '.'), *from = dot ? dot : line;
        const char *end = from + strcspn(from, SEPARATORS);
        struct strings fields = {0};
        add_field(&fields, line, (size_t)(end - line));
        end += strspn(end, SEPARATORS);
        add_field(&fields, end, strlen(end));
        char *stem = stem_of(fields.items[0], strlen(fields.items[0]));
        const char *before = json_string_value(json_object_get(index, stem));
        if (dot && *end && before && strcmp(before, fields.items[1]) != 0)
            fail("%s: line %zu gives a second class to the name %s", path, i + 1, stem);
        if (*end)
            json_object_set_new(index, stem, json_string(fields.items[1]));
        free(stem);
        strings_free(&fields);
    }
    return index;
}

/* Returns false if the lines do not name the files. */
static bool read_by_name(const struct truth *truth, const struct strings *lines,
                         const struct ranking rankings[], size_t classes[])
{
    json_t *index = index_lines(truth->path, lines);
    size_t found = 0;
    for (; found < truth->rows; found++) {
        char *stem = stem_of(rankings[found].entry, strlen(rankings[found].entry));
        const char *text = json_string_value(json_object_get(index, stem));
        free(stem);
        if (!text)
            break;
        classes[found] = find_class(truth, text);
    }
    if (found && found < truth->rows)
        fail("%s has no line for %s", truth->path, rankings[found].entry);
    json_decref(index);
    return found;
}

static void note_order(const struct ranking rankings[], size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (strcmp(rankings[i - 1].entry, rankings[i].entry) > 0) {
            note("the true classes are taken in the order of the files' numbers: %s before %s",
                 rankings[i - 1].entry, rankings[i].entry);
            return;
        }
    }
}

size_t *truth_read(const char *path, const struct strings *labels, const struct ranking rankings[],
                   size_t count)
{
    struct truth truth = {path, rankings[0].classes, 0, index_labels(labels)};
    for (size_t i = 0; i < count; i++)
        truth.rows += rankings[i].rows;
    size_t *classes = allocate(truth.rows, sizeof *classes);
    bool by_name = false;
    if (has_suffix(path, ".npy")) {
        read_array(&truth, classes);
    } else {
        struct strings lines = read_lines(path);
        by_name = rankings[0].entry && truth.rows == count &&
                  read_by_name(&truth, &lines, rankings, classes);
        drop_filler(&lines, truth.rows);
        if (!by_name)
            check_count(&truth, lines.count);
        for (size_t i = 0; !by_name && i < lines.count; i++)
            classes[i] = find_class(&truth, lines.items[i]);
        strings_free(&lines);
    }
    if (!by_name && rankings[0].entry)
        note_order(rankings, count);
    json_decref(truth.by_label);
    return classes;
}
