/* A classifier's results: the best classes of each sample, their labels, and their accuracy. */
#pragma once

#include "cli/support.h"

struct pick {
    size_t class;
    char score[ELEMENT_TEXT_SIZE];
};

/* The best classes in each row of a tensor.  */
struct ranking {
    const char *entry; /* the file in a folder that it came from, or NULL */
    size_t rows, classes, depth;
    struct pick
        *picks; /* `depth` for each row, from malloc; of equal scores the first class wins */
};

/* The last dimension that is not 1, nor the one that counts the samples. */
int64_t count_classes(const tosa_tensor *scores, size_t samples);

struct ranking rank_classes(const tosa_tensor *scores, size_t samples, size_t depth);

/* One label for each class, which is "" if the file skips its number. */
struct strings labels_read(const char *path, size_t classes);

/* The true class of each row of all the rankings in turn, from malloc. */
size_t *truth_read(const char *path, const struct strings *labels, const struct ranking rankings[],
                   size_t count);
