/* Labels in files with a structure: JSON and Python, CSV with a header, .pbtxt and YAML. */
#include <stdlib.h>
#include <string.h>

#include "cli/files/labels.h"
#include "cli/files/lines.h"
#include "cli/files/literal.h"

/* The titles of columns and keys, best first. */
#define NUMBER_TITLES                                                                              \
    "|index|idx|class index|class id|classid|label id|labelid|category id|id|number|no|label|"     \
    "class|#||"
#define ID_TITLES "|wnid|synset|mid|labelname|id|"

/* Keys under which a larger document keeps its labels. */
static const char *const lists[] = {"id2label",    "label2id",    "class_to_idx",
                                    "label_names", "class_names", "labels",
                                    "names",       "classes",     "categories"};

static const char *text_of(const char *path, json_t *value)
{
    if (!json_is_string(value))
        fail("%s holds no labels: expected a list, a map of numbers and names, or \"id2label\"",
             path);
    return json_string_value(value);
}

/* The string under the best of the titles, or "". */
static const char *find_member(json_t *object, const char *titles, bool numeric)
{
    const char *key, *best = "";
    int best_rank = INT32_MAX;
    json_t *value;
    json_object_foreach(object, key, value)
    {
        int rank = rank_word(key, titles);
        const char *text = json_string_value(value);
        if (text && rank >= 0 && rank < best_rank && (parse_whole(text) >= 0) == numeric) {
            best = text;
            best_rank = rank;
        }
    }
    return best;
}

/* A value is a name, a pair that ends with one, or an object. `key` is "" in a list. */
static void add_value(struct label_list *list, const char *path, const char *key, json_t *value)
{
    const char *first = "", *name;
    if (json_is_object(value)) {
        first = find_member(value, NUMBER_TITLES, true);
        name = find_member(value, NAME_TITLES, false);
        name = *name ? name : text_of(path, NULL);
    } else if (json_array_size(value) == 2) {
        first = text_of(path, json_array_get(value, 0));
        name = text_of(path, json_array_get(value, 1));
    } else {
        name = text_of(path, value);
    }
    if (parse_whole(key) >= 0)
        label_list_add(list, key, first, name);
    else if (*key && parse_whole(name) >= 0)
        label_list_add(list, name, "", key);
    else if (parse_whole(first) >= 0)
        label_list_add(list, first, key, name);
    else
        label_list_add(list, "", *key ? key : first, name);
}

bool labels_from_literal(struct label_list *list, const char *path, const char *text)
{
    json_t *whole = literal_parse(path, text), *found = whole, *value;
    if (!whole)
        return false;
    for (size_t i = 0; found == whole && i < sizeof lists / sizeof *lists; i++) {
        value = json_object_get(whole, lists[i]);
        found = value && !json_is_string(value) ? value : whole;
    }
    const char *key;
    json_object_foreach(found, key, value) add_value(list, path, key, value);
    for (size_t i = 0; i < json_array_size(found); i++)
        add_value(list, path, "", json_array_get(found, i));
    json_decref(whole);
    return true;
}

static bool holds_numbers(const struct table *table, int column)
{
    return parse_whole(table->rows[0].items[column]) >= 0;
}

bool labels_from_table(struct label_list *list, const struct strings *lines, size_t classes)
{
    struct table table = table_find(lines, NAME_TITLES);
    if (!table.n_rows)
        return false;
    int name = table_column(&table, NAME_TITLES, -1),
        other = table_column(&table, NAME_TITLES, name);
    name = other >= 0 && holds_numbers(&table, name) ? other : name;
    int number = table_column(&table, NUMBER_TITLES, name);
    number = number >= 0 && holds_numbers(&table, number) ? number : -1;
    int id = table_column(&table, ID_TITLES, number);
    /* A column of numbers counts the classes whatever it is called, if it is the only other one. */
    if (number < 0 && table.header.count == 2 && holds_numbers(&table, !name))
        number = !name;
    /* "class, course" and "name, title" may be labels with their synonyms. */
    bool found = number >= 0 || id >= 0 || other >= 0 || table.n_rows == classes;
    for (const struct strings *row = table.rows; found && row < table.rows + table.n_rows; row++)
        label_list_add(list, number < 0 ? "" : row->items[number], id < 0 ? "" : row->items[id],
                       row->items[name]);
    table_free(&table);
    return found;
}

/* The words, strings and braces of protobuf's text format. */
static struct strings split_tokens(const char *text)
{
    struct strings tokens = {0};
    for (size_t length; *(text += strspn(text, SEPARATORS "\r\n")); text += length) {
        bool quoted = *text == '"' || *text == '\'', comment = *text == '#' || is_fence(text);
        const char *close = quoted ? strchr(text + 1, *text) : NULL;
        while (close && close[-1] == '\\')
            close = strchr(close + 1, *text);
        length = strcspn(text, comment ? "\r\n" : SEPARATORS "\r\n{}");
        length = close ? (size_t)(close + 1 - text) : length ? length : 1;
        if (!comment)
            add_field(&tokens, text, length);
    }
    return tokens;
}

/* The label map of TensorFlow's detectors: item { id: 1 name: "/m/01" display_name: "cat" }. */
bool labels_from_items(struct label_list *list, const char *text)
{
    struct strings tokens = split_tokens(text);
    char **token = tokens.items;
    bool found = tokens.count > 1 && !strcmp(token[0], "item") && !strcmp(token[1], "{");
    const char *number = "", *name = "", *shown = NULL;
    for (size_t i = 0, depth = 0; found && i < tokens.count; i++) {
        if (!strcmp(token[i], "{")) {
            depth++;
        } else if (!strcmp(token[i], "}") && --depth == 0) {
            label_list_add(list, number, name, shown ? shown : name);
            number = name = "", shown = NULL;
        } else if (depth == 1 && i + 1 < tokens.count) {
            if (!strcmp(token[i], "id"))
                number = token[++i];
            else if (!strcmp(token[i], "name"))
                name = token[++i];
            else if (!strcmp(token[i], "display_name"))
                shown = token[++i];
        }
    }
    strings_free(&tokens);
    return found;
}

/* A line such as "- cat" or "0: cat # a comment". */
static void add_yaml_line(struct label_list *list, const char *line)
{
    line += strspn(line, " \t");
    size_t digits = strspn(line, "0123456789");
    const char *name = line + digits + (line[digits] != '\0'), *comment = strstr(name, " #");
    struct strings fields = {0};
    add_field(&fields, line, digits);
    add_field(&fields, name, comment ? (size_t)(comment - name) : strlen(name));
    label_list_add(list, fields.items[0], "", fields.items[1]);
    strings_free(&fields);
}

/* The "names:" of a YOLO data set. */
bool labels_from_yaml(struct label_list *list, const char *path, const struct strings *lines)
{
    size_t start = 0, size;
    while (start < lines->count && strncmp(lines->items[start], "names:", strlen("names:")) != 0)
        start++;
    if (start == lines->count)
        return false;
    size_t end = start + 1;
    while (end < lines->count && strchr(" \t-#]}", *lines->items[end]))
        end++;
    char *text;
    FILE *stream = need(open_memstream(&text, &size));
    for (size_t i = start; i < end; i++)
        fprintf(stream, "%s\n", lines->items[i]);
    fclose(stream);
    if (!labels_from_literal(list, path, (char *)need(text) + strlen("names:")))
        for (size_t i = start + 1; i < end; i++)
            if (!is_filler(lines->items[i]))
                add_yaml_line(list, lines->items[i]);
    free(text);
    return list->names.count;
}
