/* The names of a classifier's classes, from a file in any of the usual forms. */
#pragma once

#include "cli/support.h"

/* Both lists have an item for each class, "" where there is none; or else they are empty. */
struct labels {
    struct strings names;
    struct strings ids; /* such as WordNet's n01440764 */
    bool from_one;      /* the file calls class 0 number 1 */
};

/* With 0 for `classes`, there are as many as the file has. */
struct labels labels_read(const char *path, size_t classes);
void labels_free(struct labels *labels);

/* The size of the last axis that is not 1, which is -1 if it is open. */
int64_t count_classes(const tosa_tensor *scores);

/* The titles of a column or key that holds labels, best first. */
#define NAME_TITLES                                                                                \
    "|display name|displayname|label name|class name|classname|category name|name|names|label|"    \
    "labels|class|classes|category|description|signname|word|words|"

/* What each form's reader makes of a file, for labels_read to put in order. */
struct label_list {
    struct strings numbers, ids, names; /* one of each for a label, "" where there is none */
};

void label_list_add(struct label_list *list, const char *number, const char *id, const char *name);

/* These return false, and add nothing, if the text has another form. */
bool labels_from_literal(struct label_list *list, const char *path, const char *text);
bool labels_from_table(struct label_list *list, const struct strings *lines, size_t classes);
bool labels_from_items(struct label_list *list, const char *text);
bool labels_from_yaml(struct label_list *list, const char *path, const struct strings *lines);
