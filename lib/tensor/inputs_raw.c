/* Inputs from their own bytes. */
#include "base/arith.h"
#include "base/element.h"
#include "tensor/gathering.h"

bool tosa_inputs_add_raw(tosa_inputs *inputs, const char *name, const void *bytes, size_t size,
                         tosa_error *error)
{
    size_t index;
    return inputs_find(inputs, name, &index, error) &&
           inputs_set_bytes(inputs, index, (struct extent){.flat = true},
                            (struct block){(void *)bytes, size}, false, error);
}

/* The bytes of an input with 1 for its open dimension. */
static size_t unit_size(const struct gathering *self, size_t index, int *n_open)
{
    const tosa_tensor *tensor = &self->inputs.tensors[index];
    size_t size = size_multiply(fixed_count(tensor, n_open),
                                tosa_dtype_size(inputs_given_type(&self->inputs, index)));
    return size_multiply(size, self->options.batch ? self->options.batch : 1);
}

static bool fail_raw_size(const struct gathering *self, size_t fixed, size_t per_open, size_t size,
                          tosa_error *error)
{
    error_set(error, TOSA_BAD_INPUT, "the inputs take ");
    if (per_open)
        error_append(error, "a multiple of %zu bytes%s", per_open, fixed ? " and another " : "");
    if (fixed || !per_open)
        error_append(error, "%zu bytes", fixed);
    error_append(error, ", not %zu", size);
    if (!per_open && fixed && size > fixed && size % fixed == 0 && !self->options.batch)
        error_append(error, "; for that many samples, give batch=%zu", size / fixed);
    for (size_t i = 0; i < self->inputs.count; i++) {
        const tosa_tensor *tensor = &self->inputs.tensors[i];
        error_append(error, "; \"%s\" is %s %s%s", tensor->name,
                     tosa_dtype_name(inputs_given_type(&self->inputs, i)),
                     shape_text(tensor->rank, tensor->shape).text,
                     has_default(self, i) ? ", which is state" : "");
    }
    return false;
}

/* Whether the bytes leave out the inputs that have defaults: unless they are just enough for all.
 */
static bool omits_defaults(const struct gathering *self, size_t size)
{
    size_t all = 0;
    int n_open = 0;
    for (size_t i = 0; i < self->inputs.count; i++)
        all = size_add(all, unit_size(self, i, &n_open));
    return n_open || size != all;
}

bool tosa_inputs_read_raw(tosa_inputs *inputs, const void *bytes, size_t size, tosa_error *error)
{
    const struct gathering *self = (struct gathering *)inputs;
    bool omits = omits_defaults(self, size);
    size_t fixed = 0, per_open = 0;
    int n_open = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        if (omits && has_default(self, i))
            continue;
        int before = n_open;
        size_t unit = unit_size(self, i, &n_open), *sum = n_open > before ? &per_open : &fixed;
        *sum = size_add(*sum, unit);
    }
    if (n_open > 1)
        return FAIL(error, TOSA_BAD_INPUT,
                    "raw bytes cannot fix the graph's %d open dimensions: give shapes", n_open);
    if (per_open ? size <= fixed || (size - fixed) % per_open : size != fixed)
        return fail_raw_size(self, fixed, per_open, size, error);

    const char *at = size ? bytes : "";
    for (size_t i = 0; i < inputs->count; i++) {
        if (omits && has_default(self, i))
            continue;
        int open = 0;
        size_t unit = unit_size(self, i, &open), part = open ? size - fixed : unit;
        if (!tosa_inputs_add_raw(inputs, inputs->tensors[i].name, at, part, error))
            return false;
        at += part;
    }
    return tosa_inputs_finish(inputs, error);
}
