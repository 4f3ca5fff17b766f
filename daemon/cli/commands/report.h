/* What `tosad run` prints. */
#pragma once

#include "cli/files/labels.h"
#include "cli/files/samples.h"

struct report {
    const tosa_card *card;
    bool json;
    size_t top;                 /* classes to show; 0 for the tensors instead */
    const char *labels, *truth; /* files */
    struct labels names;        /* once the number of classes is known */
    bool in_detail;             /* an accuracy comes with the weakest classes and the misses */
};

/* The best classes in each row of one run's scores. */
struct ranking {
    const char *entry; /* the file of a data set that it came from, or NULL */
    tosa_ranking *scores;
    bool whole; /* they are the tensor's own integers */
};

/* The tensors of one run, as text from malloc. `entry` may be NULL. */
char *report_tensors(const struct report *report, const char *entry, const struct tensors *tensors);

/* Each sample's classes; or their accuracy, if a file or the folders give the truth. */
void report_classes(struct report *report, const struct samples *samples,
                    const struct ranking rankings[], size_t count);

/* Prints the figures, or adds them to `document` if that is not NULL. */
void report_accuracy(const struct report *report, const struct ranking rankings[], size_t count,
                     const size_t truth[], json_t *document);

/* NULL for NULL. A file's name need not be UTF-8, and JSON must. */
json_t *entry_to_json(const char *entry);
