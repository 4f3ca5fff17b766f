#include "tensor/encode.h"

#include <string.h>

enum { FEW = 16 }; /* names, among which a search is quicker than a map */

static bool is_repeat(struct distinct *walk, const tosa_tensor *tensor)
{
    if (walk->count > FEW && !walk->pool.refusal) {
        void **slot = names_slot(&walk->seen, &walk->pool, tensor->name);
        if (slot) {
            *slot = *slot ? *slot : (void *)tensor;
            return *slot != tensor;
        }
        walk->pool.refusal = TOSA_NO_MEMORY; /* a writer cannot fail, so it searches */
    }
    const tosa_tensor *first = walk->tensors;
    while (strcmp(first->name, tensor->name) != 0)
        first++;
    return first != tensor;
}

const tosa_tensor *distinct_next(struct distinct *walk)
{
    while (walk->next < walk->count) {
        const tosa_tensor *tensor = &walk->tensors[walk->next++];
        if (!is_repeat(walk, tensor))
            return tensor;
    }
    return NULL;
}

char *tosa_encode(void *out, tosa_encoding encoding, size_t count, const tosa_tensor tensors[],
                  const tosa_guard *guard)
{
    switch (encoding) {
    case TOSA_JSON_DATA:
        return json_write_data(out, tensors, guard);
    case TOSA_JSON_TENSORS:
        return json_write_tensors(out, count, tensors, guard);
    case TOSA_NPY:
        return npy_write(out, tensors, guard);
    default:
        return npz_write(out, count, tensors, guard);
    }
}

char *tosa_json_write_data(char *out, const tosa_tensor *tensor)
{
    return json_write_data(out, tensor, NULL);
}

char *tosa_json_write_tensors(char *out, size_t count, const tosa_tensor tensors[])
{
    return json_write_tensors(out, count, tensors, NULL);
}

void tosa_npy_write(void *out, const tosa_tensor *tensor)
{
    npy_write(out, tensor, NULL);
}

void tosa_npz_write(void *out, size_t count, const tosa_tensor tensors[])
{
    npz_write(out, count, tensors, NULL);
}
