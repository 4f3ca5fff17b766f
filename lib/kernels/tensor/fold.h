/* Folds whole rows, for a pipeline. */
#pragma once

#include "kernels/tensor/lanes.h"

/* All up to `end` may be read. */
struct fold_rows {
    const char *first, *end;
    size_t count, columns;
    size_t size; /* of an element: an INT8, or a lane */
};

/* Writes a lane for each row, and may write a vector more. Returns false if it was cancelled. */
bool LEVELED(fold_rows)(enum fold fold, struct fold_rows rows, int32_t *to,
                        const struct work *work);

/* The first row of lanes whose sum overflows, or their count; anything if it was cancelled. */
size_t LEVELED(find_overflow)(struct fold_rows rows, bool strict, const struct work *work);
