/* Reads --truth. */
#include "cli/files/truth.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/files/files.h"
#include "cli/files/lines.h"
#include "cli/files/literal.h"

/* The titles of columns, best first. */
#define CLASS_TITLES                                                                               \
    "|truth|ground truth|true label|true class|y true|actual|gt|label|labels|class|"               \
    "class id|classid|label id|target|class name|label name|category|category id|y|"
#define SAMPLE_TITLES                                                                              \
    "|filename|file name|file|filepath|file path|path|image path|image name|image|images|img|"     \
    "picture|photo|image id|imageid|sample|name|id|index|idx||"

/* What a file says, line by line. `samples` is empty if it names none. */
struct pairs {
    struct strings samples, classes;
};

static void check_count(const char *path, size_t count, const struct data_set *set)
{
    if (count != set->samples)
        fail("%s has %zu classes, but there are %zu samples", path, count, set->samples);
}

static size_t *read_array(const char *path, const struct data_set *set)
{
    struct contents file = contents_read(path);
    tosa_array array;
    tosa_error error;
    if (!tosa_npy_read(file.bytes, file.size, &array, &error))
        fail_with(path, &error);
    check_count(path, array.size / (size_t)array.item_size, set);
    tosa_tensor numbers = {"truth", TOSA_INT64, 1, {(int64_t)set->samples}, NULL};
    tosa_inputs *inputs =
        need(tosa_inputs_new(&(tosa_signature){1, .inputs = &numbers}, NULL, NULL));
    array.rank = 1;
    array.shape[0] = numbers.shape[0];
    if (!tosa_inputs_add(inputs, NULL, &array, &error))
        fail_with(path, &error);
    size_t *classes = allocate(set->samples, sizeof *classes);
    for (size_t i = 0; i < set->samples; i++) {
        int64_t class = ((const int64_t *)inputs->tensors[0].data)[i];
        if ((classes[i] = (size_t) class) >= set->classes)
            fail("%s: %jd at index %zu is not a class from 0 to %zu", path, (intmax_t) class, i,
                 set->classes - 1);
    }
    tosa_inputs_free(inputs);
    contents_free(&file);
    return classes;
}

/* Forms of text */

static bool from_literal(struct pairs *pairs, const char *path, const char *text)
{
    json_t *whole = literal_parse(path, text), *value;
    const char *key;
    json_object_foreach(whole, key, value) strings_add(&pairs->samples, key, SIZE_MAX);
    for (size_t i = 0; i < json_array_size(whole) + pairs->samples.count; i++) {
        value = pairs->samples.count ? json_object_get(whole, pairs->samples.items[i])
                                     : json_array_get(whole, i);
        if (!json_is_string(value))
            fail("%s: item %zu is not a class; give a list of them, or a map from each file to one",
                 path, i + 1);
        strings_add(&pairs->classes, json_string_value(value), SIZE_MAX);
    }
    bool found = whole;
    json_decref(whole);
    return found;
}

/* For a table with no title of classes: beside the files, one column alone is plainly theirs. */
static void check_columns(const char *path, const struct strings *lines)
{
    struct table table = table_find(lines, SAMPLE_TITLES);
    for (size_t i = 0; table.header.count > 2 && i < table.header.count; i++)
        if (is_sample_file(table.rows[0].items[i]) && !is_sample_file(table.header.items[i]))
            fail("%s: it is not clear which column has the true classes; call it \"label\"", path);
    table_free(&table);
}

static bool from_table(struct pairs *pairs, const char *path, const struct strings *lines)
{
    struct table table = table_find(lines, CLASS_TITLES);
    if (!table.n_rows) {
        check_columns(path, lines);
        return false;
    }
    int class = table_column(&table, CLASS_TITLES, -1);
    int sample = table_column(&table, SAMPLE_TITLES, class);
    for (int i = (int)table.header.count - 1; i >= 0; i--)
        if (i != class && is_sample_file(table.rows[0].items[i]) &&
            (sample < 0 || !is_sample_file(table.rows[0].items[sample])))
            sample = i;
    if (sample < 0 && table.header.count == 2)
        sample = !class;
    for (const struct strings *row = table.rows; row < table.rows + table.n_rows; row++) {
        if (sample >= 0 && *table.rows[0].items[sample])
            strings_add(&pairs->samples, row->items[sample], SIZE_MAX);
        strings_add(&pairs->classes, row->items[class], SIZE_MAX);
    }
    table_free(&table);
    return true;
}

/* Where a file's name that starts a line ends: at the first separator after a dot and a letter. */
static size_t name_length(const char *line)
{
    const char *dot = strchr(line, '.');
    while (dot && !isalpha((unsigned char)dot[1]))
        dot = strchr(dot + 1, '.');
    const char *from = dot ? dot : line;
    return (size_t)(from - line) + strcspn(from, SEPARATORS);
}

/* Lines such as "cat.png 3", or "3,cat.png". */
static void from_named_lines(struct pairs *pairs, const struct strings *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        const char *line = fields->items[i], *end = line + name_length(line);
        bool reversed = !*end;
        if (reversed)
            end = line + strcspn(line, strpbrk(line, "\t,;") ? "\t,;" : " ");
        const char *rest = end + strspn(end, SEPARATORS);
        if (is_filler(line) || !*rest)
            continue;
        add_field(reversed ? &pairs->classes : &pairs->samples, line, (size_t)(end - line));
        add_field(reversed ? &pairs->samples : &pairs->classes, rest, strlen(rest));
    }
}

/* Matching */

/* The last `parts` of a path, without a suffix, so that a list of pictures fits .npy files. */
static char *key_of(const char *path, int parts)
{
    char *key = need(strdup(path)), *start = key + strlen(key), *dot = strrchr(key, '.');
    for (; start > key; start--) {
        start[-1] = start[-1] == '\\' ? '/' : start[-1];
        if (start[-1] == '/' && --parts == 0)
            break;
    }
    if (dot > start && isalpha((unsigned char)dot[1]) && !strchr(dot, '/'))
        *dot = '\0';
    return memmove(key, start, strlen(start) + 1);
}

/* From a file's key, with its folder and without, to its class; or to null if it has two. */
static json_t *index_pairs(const struct pairs *pairs)
{
    json_t *index = need(json_object());
    for (size_t i = 0; i < 2 * pairs->samples.count; i++) {
        char *key = key_of(pairs->samples.items[i / 2], 1 + i % 2);
        json_t *class = need(json_string_nocheck(pairs->classes.items[i / 2]));
        json_t *before = json_object_get(index, key);
        json_object_set_nocheck(index, key,
                                before && !json_equal(before, class) ? json_null() : class);
        json_decref(class);
        free(key);
    }
    return index;
}

/* The class of each file; or none, if the pairs name none of the files. */
static struct strings match_files(const char *path, const struct pairs *pairs,
                                  const struct strings *entries)
{
    json_t *index = index_pairs(pairs);
    struct strings texts = {0};
    const char *missing = NULL;
    for (size_t i = 0; i < entries->count; i++) {
        json_t *class = NULL;
        for (int parts = 2; parts && !class; parts--) {
            char *key = key_of(entries->items[i], parts);
            class = json_object_get(index, key);
            free(key);
        }
        if (json_is_null(class))
            fail("%s gives a second class to the name of %s", path, entries->items[i]);
        if (class)
            strings_add(&texts, json_string_value(class), SIZE_MAX);
        else if (!missing)
            missing = entries->items[i];
    }
    if (missing && texts.count)
        fail("%s has no line for %s", path, missing);
    json_decref(index);
    return texts;
}

/* Puts rows that number their samples, from 0 or 1, in that order. Returns false if they do not. */
static bool sort_by_number(struct pairs *pairs)
{
    size_t count = pairs->samples.count, placed = 0;
    char **sorted = allocate(count + 1, sizeof *sorted);
    for (; placed < count; placed++) {
        size_t number = (size_t)parse_whole(pairs->samples.items[placed]);
        if (number > count || sorted[number])
            break;
        sorted[number] = pairs->classes.items[placed];
    }
    bool numbered = count && placed == count && !(sorted[0] && sorted[count]);
    if (numbered)
        memcpy(pairs->classes.items, sorted + !sorted[0], count * sizeof *sorted);
    free(sorted);
    return numbered;
}

static void note_order(const struct strings *entries)
{
    for (size_t i = 1; i < entries->count; i++) {
        if (strcmp(entries->items[i - 1], entries->items[i]) > 0) {
            note("the true classes are taken in the order of the files' numbers: %s before %s",
                 entries->items[i - 1], entries->items[i]);
            return;
        }
    }
}

/* The classes of a file that names none of the data set's files. */
static struct strings take_rows(const char *path, struct pairs *pairs, const struct data_set *set)
{
    check_count(path, pairs->classes.count, set);
    if (pairs->samples.count && !sort_by_number(pairs)) {
        if (set->entries->count)
            fail("%s has no line for %s", path, set->entries->items[0]);
        note("the rows of %s are taken in the order of the samples", path);
    }
    note_order(set->entries);
    struct strings texts = pairs->classes;
    pairs->classes = (struct strings){0};
    return texts;
}

static void pairs_free(struct pairs *pairs)
{
    strings_free(&pairs->samples);
    strings_free(&pairs->classes);
}

/* Lines that each hold just a class, below any title of their column. */
static void from_bare_lines(struct pairs *pairs, struct strings *fields, size_t samples)
{
    drop_filler(fields, samples);
    bool titled = fields->count == samples + 1 && rank_word(fields->items[0], CLASS_TITLES) >= 0;
    for (size_t i = titled; i < fields->count; i++)
        strings_add(&pairs->classes, fields->items[i], SIZE_MAX);
}

static struct strings read_texts(const char *path, const struct data_set *set)
{
    char *text = text_read(path, NULL);
    struct strings lines = split_lines(path, text), fields = lines_to_fields(&lines), texts = {0};
    struct pairs pairs = {0};
    bool structured = from_literal(&pairs, path, text) || from_table(&pairs, path, &lines);
    if (!structured)
        from_named_lines(&pairs, &fields);
    if (set->entries->count == set->samples)
        texts = match_files(path, &pairs, set->entries);
    if (!texts.count && !structured &&
        !(pairs.samples.count && is_sample_file(pairs.samples.items[0]))) {
        pairs_free(&pairs);
        from_bare_lines(&pairs, &fields, set->samples);
    }
    if (!texts.count)
        texts = take_rows(path, &pairs, set);
    pairs_free(&pairs);
    strings_free(&fields);
    strings_free(&lines);
    free(text);
    return texts;
}

size_t *truth_read(const char *path, const struct data_set *set)
{
    if (has_suffix(path, ".npy")) {
        note_order(set->entries);
        return read_array(path, set);
    }
    struct strings texts = read_texts(path, set);
    size_t *classes = find_classes(path, &texts, set);
    strings_free(&texts);
    return classes;
}
