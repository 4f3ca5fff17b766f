/* The writers behind tosa_encode. Each returns the end of what it wrote, or NULL if cancelled. */
#pragma once

#include <tosa/codec.h>

#include "base/names.h"

char *json_write_data(char *out, const tosa_tensor *tensor, const tosa_guard *guard);
char *json_write_tensors(char *out, size_t count, const tosa_tensor tensors[],
                         const tosa_guard *guard);
char *npy_write(char *out, const tosa_tensor *tensor, const tosa_guard *guard);
char *npz_write(char *out, size_t count, const tosa_tensor tensors[], const tosa_guard *guard);

/* Walks a list of tensors past each whose name came before, since a graph may list an output twice.
 * Set the first two fields, and free the pool afterwards. */
struct distinct {
    const tosa_tensor *tensors;
    size_t count, next;
    struct names seen;
    struct pool pool;
};

/* NULL at the end. */
const tosa_tensor *distinct_next(struct distinct *walk);
