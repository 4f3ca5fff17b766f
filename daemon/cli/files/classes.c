/* Finds the class that a number, a label or a folder's name stands for. */
#include <stdlib.h>
#include <string.h>

#include "cli/files/lines.h"
#include "cli/files/truth.h"

enum { UNKNOWN = -1, AMBIGUOUS = -2 };

/* From a text to its class or AMBIGUOUS, in the order in which they are tried. */
struct lexicon {
    json_t *exact, *folded, *synonyms;
};

static void enter(json_t *map, const char *text, size_t class)
{
    json_t *before = json_object_get(map, text);
    bool taken = before && json_integer_value(before) != (json_int_t) class;
    if (*text)
        json_object_set_new_nocheck(map, text,
                                    need(json_integer(taken ? AMBIGUOUS : (json_int_t) class)));
}

static void enter_folded(json_t *map, const char *text, size_t length, size_t class)
{
    char *folded = fold_text(text, length);
    enter(map, folded, class);
    free(folded);
}

static struct lexicon lexicon_new(const struct labels *labels)
{
    struct lexicon lexicon = {need(json_object()), need(json_object()), need(json_object())};
    for (size_t i = 0; i < labels->names.count; i++) {
        const char *name = labels->names.items[i];
        enter(lexicon.exact, name, i);
        enter_folded(lexicon.folded, name, SIZE_MAX, i);
        if (labels->ids.count)
            enter_folded(lexicon.folded, labels->ids.items[i], SIZE_MAX, i);
        for (size_t length; *name; name += length + (name[length] != '\0'))
            enter_folded(lexicon.synonyms, name, length = strcspn(name, ",;"), i);
    }
    return lexicon;
}

static void lexicon_free(const struct lexicon *lexicon)
{
    json_decref(lexicon->exact);
    json_decref(lexicon->folded);
    json_decref(lexicon->synonyms);
}

static int64_t look_up(const struct lexicon *lexicon, const char *text)
{
    char *folded = fold_text(text, SIZE_MAX);
    json_t *class = json_object_get(lexicon->exact, text);
    class = class ? class : json_object_get(lexicon->folded, folded);
    class = class ? class : json_object_get(lexicon->synonyms, folded);
    free(folded);
    return class ? json_integer_value(class) : UNKNOWN;
}

/* Also as NumPy writes it: 3.000000000000000000e+00. */
static int64_t parse_class(const char *text)
{
    char *end;
    double number = strtod(text, &end);
    bool fits = *text && !*end && number >= 0 && number <= INT32_MAX;
    return fits && number == (double)(int64_t)number ? (int64_t)number : UNKNOWN;
}

/* Where the labels count from 1, the texts may count as they do, or as the classes do. */
static int64_t first_number(const char *source, const struct strings *texts,
                            const struct data_set *set)
{
    const char *unsure = NULL;
    for (size_t i = 0; set->labels->from_one && i < texts->count; i++) {
        int64_t number = parse_class(texts->items[i]);
        if (number == 0 || number == (int64_t)set->classes)
            return number != 0;
        unsure = number > 0 ? texts->items[i] : unsure;
    }
    if (unsure)
        fail("%s: %s could count from 1, as the labels do, or from 0; number both from 0", source,
             unsure);
    return 0;
}

size_t *find_classes(const char *source, const struct strings *texts, const struct data_set *set)
{
    struct lexicon lexicon = lexicon_new(set->labels);
    int64_t first = first_number(source, texts, set);
    size_t *classes = allocate(texts->count, sizeof *classes);
    for (size_t i = 0; i < texts->count; i++) {
        const char *text = texts->items[i];
        int64_t labelled = look_up(&lexicon, text), number = parse_class(text) - first;
        bool is_number = number >= 0 && number < (int64_t)set->classes;
        if (labelled == UNKNOWN && !is_number)
            fail("%s: \"%s\" is neither a class from %jd to %jd nor one of the labels%s", source,
                 text, (intmax_t)first, (intmax_t)set->classes - 1 + first,
                 set->labels->names.count ? "" : ", which --labels gives");
        if (labelled == AMBIGUOUS || (is_number && labelled != UNKNOWN && labelled != number))
            fail("%s: \"%s\" could mean two classes; give the classes' numbers, as in a .npy file",
                 source, text);
        classes[i] = (size_t)(is_number ? number : labelled);
    }
    lexicon_free(&lexicon);
    return classes;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The folders in the order of their bytes, as PyTorch and Keras number them, if there is one for
 * each class and none is named after one; or else no labels. */
static struct labels label_by_order(const struct strings *folders, const struct data_set *set)
{
    struct lexicon lexicon = lexicon_new(set->labels);
    struct labels labels = {0};
    bool named = false;
    for (size_t i = 0; i < folders->count; i++) {
        const char *name = folders->items[i];
        if (i && strcmp(name, folders->items[i - 1]) == 0)
            continue;
        named |= look_up(&lexicon, name) != UNKNOWN || parse_class(name) != UNKNOWN;
        strings_add(&labels.names, name, SIZE_MAX);
    }
    lexicon_free(&lexicon);
    if (named || labels.names.count != set->classes)
        labels_free(&labels);
    else if (labels.names.count)
        qsort(labels.names.items, labels.names.count, sizeof(char *), compare_texts);
    return labels;
}

static size_t *classes_of_folders(const struct data_set *set, bool quietly)
{
    if (set->samples != set->entries->count)
        fail("with a folder for each class, each file must give one row of scores");
    struct strings folders = {0};
    for (size_t i = 0; i < set->samples; i++)
        strings_add(&folders, set->entries->items[i], strcspn(set->entries->items[i], "/"));
    struct labels sorted = label_by_order(&folders, set);
    struct data_set named = *set;
    named.labels = sorted.names.count ? &sorted : set->labels;
    if (sorted.names.count && !quietly)
        note("the folders are taken as the classes in the order of their names, from %s as 0",
             sorted.names.items[0]);
    size_t *classes = find_classes("a class's folder", &folders, &named);
    labels_free(&sorted);
    strings_free(&folders);
    return classes;
}

size_t *truth_of_folders(const struct data_set *set)
{
    return classes_of_folders(set, false);
}

void check_folders(const struct data_set *set)
{
    free(classes_of_folders(set, true));
}
