#pragma once

#include "support/trial.h"

/* Graphs of one kind, one for each seed. */
struct kernel_case {
    const char *name;
    const char *kernel; /* how the name of some step must start */
    /* Returns an output; it may add others. Sizes from pick_size make it a benchmark too. */
    struct value *(*build)(struct builder *b);
    struct tolerance tolerance;
    bool may_fail; /* whether a run that is not strict may be unpredictable */
    bool may_miss; /* whether it is enough that some seeds reach the kernel */
};

/* Each table ends with a case that has no name. */
extern const struct kernel_case layer_cases[], crossed_cases[], attention_cases[],
    elementwise_cases[], tensor_cases[];
