/* What `tosad run` prints. */
#pragma once

#include "cli/classes.h"

struct report {
    bool json;
    size_t top;                 /* classes to show; 0 for the tensors instead */
    const char *labels, *truth; /* files */
    struct strings names;       /* the labels, once the number of classes is known */
};

/* The tensors of one run, as text from malloc. `entry` may be NULL. */
char *report_tensors(const struct report *report, const char *entry, const struct tensors *tensors);

void report_classes(struct report *report, const struct ranking rankings[], size_t count);
