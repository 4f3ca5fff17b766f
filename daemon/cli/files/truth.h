/* The true class of each sample of a data set, from a file or from the names of its folders. */
#pragma once

#include "cli/files/labels.h"

struct data_set {
    size_t classes, samples;
    const struct strings *entries; /* its files, if it has any; one may hold several samples */
    const struct labels *labels;
};

/* Both return a class for each sample, from malloc. */
size_t *truth_read(const char *path, const struct data_set *set);
size_t *truth_of_folders(const struct data_set *set);

/* Fails as truth_of_folders would, so that a long run need not come first. */
void check_folders(const struct data_set *set);

/* The classes that some texts name. `source` starts an error's message. */
size_t *find_classes(const char *source, const struct strings *texts, const struct data_set *set);
