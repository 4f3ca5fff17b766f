/* Matches values to a signature: names, shapes, open dimensions and batches. */
#include "tensor/inputs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/error.h"
#include "base/names.h"
#include "tensor/element.h"

enum stacking { SINGLE, EXTRA_AXIS, LEADING_AXIS };

struct slot {
    bool given;
    size_t samples;
    void *owned;
};

struct gathering {
    tosa_inputs inputs; /* first, so that the public pointer is this one */
    tosa_input_options options;
    enum stacking stacking;
    size_t converted;   /* bytes so far */
    size_t next;        /* all before it have values */
    struct names names; /* made only once a name comes out of order */
    struct pool pool;
    struct slot slots[];
};

tosa_inputs *tosa_inputs_new(const tosa_signature *signature, const tosa_input_options *options,
                             tosa_error *error)
{
    size_t count = signature->n_inputs;
    struct gathering *self =
        calloc(1, sizeof *self + count * (sizeof(struct slot) + sizeof(tosa_tensor)));
    if (!self) {
        (void)FAIL_NO_MEMORY(error);
        return NULL;
    }
    self->inputs = (tosa_inputs){count, (tosa_tensor *)&self->slots[count], 1};
    for (size_t i = 0; i < count; i++)
        self->inputs.tensors[i] = signature->inputs[i];
    if (options)
        self->options = *options;
    return &self->inputs;
}

void tosa_inputs_free(tosa_inputs *inputs)
{
    struct gathering *self = (struct gathering *)inputs;
    if (!self)
        return;
    for (size_t i = 0; i < inputs->count; i++)
        free(self->slots[i].owned);
    pool_free(&self->pool);
    free(self);
}

/* Names */

static void append_names(const tosa_inputs *inputs, tosa_error *error)
{
    error_append(error, "; the graph has %zu input%s", inputs->count,
                 inputs->count == 1 ? "" : "s");
    for (size_t i = 0; i < inputs->count; i++)
        error_append(error, "%s\"%s\"", i ? ", " : ": ", inputs->tensors[i].name);
}

static bool index_names(struct gathering *self, tosa_error *error)
{
    for (size_t i = 0; i < self->inputs.count; i++) {
        void **slot = names_slot(&self->names, &self->pool, self->inputs.tensors[i].name);
        if (!slot) {
            self->names = (struct names){0};
            return FAIL_NO_MEMORY(error);
        }
        *slot = &self->slots[i];
    }
    return true;
}

bool inputs_find(tosa_inputs *inputs, const char *name, size_t *index, tosa_error *error)
{
    struct gathering *self = (struct gathering *)inputs;
    while (self->next < inputs->count && self->slots[self->next].given)
        self->next++;
    *index = self->next;
    if (*index < inputs->count && (!name || strcmp(name, inputs->tensors[*index].name) == 0))
        return true;
    if (name && !self->names.root && !index_names(self, error))
        return false;
    const struct slot *slot = name ? names_find(&self->names, name) : NULL;
    if (!slot) {
        if (name)
            error_set(error, TOSA_BAD_INPUT, "there is no input \"%s\"", name);
        else
            error_set(error, TOSA_BAD_INPUT, "too many inputs are given");
        append_names(inputs, error);
        return false;
    }
    *index = (size_t)(slot - self->slots);
    return !slot->given || FAIL(error, TOSA_BAD_INPUT, "input \"%s\" is given twice", name);
}

/* Shapes */

/* The product of the dimensions that are not open, and how many are. */
static size_t fixed_count(const tosa_tensor *tensor, int *n_open)
{
    size_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] < 0)
            ++*n_open;
        else
            count = size_multiply(count, (size_t)tensor->shape[axis]);
    }
    return count;
}

static bool fail_shape(const tosa_tensor *tensor, tosa_error *error)
{
    return FAIL(error, TOSA_BAD_INPUT, "input \"%s\" has shape %s", tensor->name,
                shape_text(tensor->rank, tensor->shape).text);
}

static bool match_flat(tosa_tensor *tensor, size_t count, size_t batch, tosa_error *error)
{
    int n_open = 0;
    size_t fixed = size_multiply(fixed_count(tensor, &n_open), batch ? batch : 1);
    bool divides = fixed && count && count % fixed == 0;
    if (n_open == 0 && count == fixed)
        return true;
    if (n_open == 1 && divides) {
        for (int axis = 0; axis < tensor->rank; axis++)
            if (tensor->shape[axis] < 0)
                tensor->shape[axis] = (int64_t)(count / fixed);
        return true;
    }
    fail_shape(tensor, error);
    if (n_open > 1) {
        error_append(error, ", and a flat list cannot fix its open dimensions: give a shape");
        return false;
    }
    error_append(error, ", so it takes %s%zu value%s", n_open ? "a multiple of " : "", fixed,
                 fixed == 1 ? "" : "s");
    if (batch)
        error_append(error, " in a batch of %zu", batch);
    error_append(error, ", not %zu", count);
    if (divides && !batch)
        error_append(error, "; for that many samples, give a shape or batch=%zu", count / fixed);
    return false;
}

/* Takes the tensor's open dimensions from `shape`, if all the others agree with it. */
static bool adopt_shape(tosa_tensor *tensor, const int64_t shape[])
{
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] < 0 ? shape[axis] <= 0 : tensor->shape[axis] != shape[axis])
            return false;
    memcpy(tensor->shape, shape, (size_t)tensor->rank * sizeof *shape);
    return true;
}

static bool match_shaped(tosa_tensor *tensor, const struct extent *extent, size_t batch,
                         enum stacking *stacking)
{
    *stacking = SINGLE;
    if (extent->rank == tensor->rank && batch <= 1 && adopt_shape(tensor, extent->shape))
        return true;
    if (extent->rank == 0 || extent->shape[0] <= 0)
        return false;
    struct extent sample = *extent;
    sample.shape[0] = 1;
    *stacking = extent->rank == tensor->rank ? LEADING_AXIS : EXTRA_AXIS;
    if (extent->rank == tensor->rank)
        return adopt_shape(tensor, sample.shape);
    /* Arm's old tools save a scalar with shape [1]. */
    return extent->rank == tensor->rank + 1 && (tensor->rank > 0 || extent->count > 1) &&
           adopt_shape(tensor, extent->shape + 1);
}

static bool has_leading_one(const tosa_tensor *tensor)
{
    return tensor->rank > 0 && tensor->shape[0] == 1;
}

static bool match(struct gathering *self, size_t index, const struct extent *extent,
                  tosa_error *error)
{
    tosa_tensor *tensor = &self->inputs.tensors[index];
    size_t batch = self->options.batch, samples;
    enum stacking stacking;
    if (!extent->flat && match_shaped(tensor, extent, batch, &stacking)) {
        samples = stacking == SINGLE ? 1 : (size_t)extent->shape[0];
    } else if (extent->flat || extent->rank <= 1) {
        if (!match_flat(tensor, extent->count, batch, error))
            return false;
        samples = batch ? batch : 1;
        stacking = !batch ? SINGLE : has_leading_one(tensor) ? LEADING_AXIS : EXTRA_AXIS;
    } else {
        fail_shape(tensor, error);
        error_append(error, ", not %s", shape_text(extent->rank, extent->shape).text);
        if (batch)
            error_append(error, " for a batch of %zu", batch);
        return false;
    }
    if (batch && samples != batch)
        return FAIL(error, TOSA_BAD_INPUT, "input \"%s\" has %zu samples, but batch is %zu",
                    tensor->name, samples, batch);
    self->slots[index].samples = samples;
    self->stacking = stacking > self->stacking ? stacking : self->stacking;
    return true;
}

tosa_tensor tosa_inputs_stack(const tosa_inputs *inputs, const tosa_tensor *output)
{
    enum stacking stacking = ((const struct gathering *)inputs)->stacking;
    tosa_tensor stacked = *output;
    if (stacking == SINGLE)
        return stacked;
    if (stacking == EXTRA_AXIS || !has_leading_one(output))
        memcpy(stacked.shape + 1, output->shape, (size_t)stacked.rank++ * sizeof *output->shape);
    stacked.shape[0] = (int64_t)inputs->samples;
    return stacked;
}

/* Values */

struct conversion inputs_conversion(const tosa_inputs *inputs, size_t index)
{
    const tosa_input_options *options = &((const struct gathering *)inputs)->options;
    tosa_dtype dtype = inputs->tensors[index].dtype;
    struct conversion conversion = conversion_to(dtype, options->signless);
    if (options->quantization && options->quantization[index].scale != 0 &&
        !dtype_is_float(dtype)) {
        conversion = conversion_to(dtype, false);
        conversion.inverse_scale = 1 / options->quantization[index].scale;
        conversion.zero_point = (double)options->quantization[index].zero_point;
    }
    return conversion;
}

static bool check_fit(const struct gathering *self, size_t index,
                      const struct conversion *conversion, tosa_error *error)
{
    if (!conversion->misfit)
        return true;
    const tosa_tensor *tensor = &self->inputs.tensors[index];
    const char *type = tosa_dtype_name(tensor->dtype);
    size_t count = tosa_tensor_count(tensor);
    error_set(error, TOSA_BAD_INPUT, "input \"%s\"", tensor->name);
    if (self->slots[index].samples > 1)
        error_append(error, ", sample %zu", conversion->index / count);
    error_append(error, ": %s at index %zu ", conversion->text, conversion->index % count);
    if (conversion->misfit == MISFIT_FRACTION && tensor->dtype != TOSA_BOOL)
        error_append(error,
                     "is not a whole number; the input is quantized (%s), so give it "
                     "round(value / scale) + zero_point",
                     type);
    else if (conversion->misfit == MISFIT_BOOLEAN || dtype_is_float(tensor->dtype))
        error_append(error, "does not fit %s", type);
    else
        error_append(error, "does not fit %s (%" PRId64 " to %" PRId64 ")", type,
                     dtype_min(tensor->dtype), dtype_max(tensor->dtype));
    return false;
}

size_t inputs_room(const tosa_inputs *inputs, tosa_dtype dtype)
{
    const struct gathering *self = (const struct gathering *)inputs;
    size_t limit = self->options.memory_limit;
    return (limit ? limit - self->converted : PTRDIFF_MAX) / tosa_dtype_size(dtype);
}

bool inputs_fail_room(const tosa_inputs *inputs, tosa_error *error)
{
    return FAIL(error, TOSA_TOO_LARGE, "the inputs' values need more than the limit of %zu bytes",
                ((const struct gathering *)inputs)->options.memory_limit);
}

static void hold(struct gathering *self, size_t index, const void *data, void *owned)
{
    free(self->slots[index].owned);
    self->slots[index].owned = owned;
    self->inputs.tensors[index].data = (void *)data;
}

bool inputs_set(tosa_inputs *inputs, size_t index, const struct extent *extent,
                const struct conversion *conversion, void *data, tosa_error *error)
{
    struct gathering *self = (struct gathering *)inputs;
    hold(self, index, data, data);
    self->converted += extent->count * tosa_dtype_size(conversion->dtype);
    return self->slots[index].given =
               match(self, index, extent, error) && check_fit(self, index, conversion, error);
}

bool inputs_set_array(tosa_inputs *inputs, size_t index, const struct extent *extent,
                      const tosa_array *array, void *owned, tosa_error *error)
{
    struct gathering *self = (struct gathering *)inputs;
    struct conversion conversion = inputs_conversion(inputs, index);
    hold(self, index, array->data, owned);
    if (!match(self, index, extent, error))
        return false;
    if (conversion_is_idle(&conversion, array)) {
        convert_array(&conversion, array, NULL);
    } else {
        if (extent->count > inputs_room(inputs, conversion.dtype))
            return inputs_fail_room(inputs, error);
        size_t size = extent->count * tosa_dtype_size(conversion.dtype);
        self->converted += size;
        void *data = malloc(size + 1);
        if (!data)
            return FAIL_NO_MEMORY(error);
        convert_array(&conversion, array, data);
        hold(self, index, data, data);
    }
    return self->slots[index].given = check_fit(self, index, &conversion, error);
}

bool inputs_set_bytes(tosa_inputs *inputs, size_t index, struct extent extent, const void *bytes,
                      size_t size, void *owned, tosa_error *error)
{
    const tosa_tensor *tensor = &inputs->tensors[index];
    size_t item_size = tosa_dtype_size(tensor->dtype);
    extent.count = extent.flat ? size / item_size : shape_count(extent.rank, extent.shape);
    if (size_multiply(extent.count, item_size) != size) {
        free(owned);
        return FAIL(error, TOSA_BAD_INPUT, "input \"%s\": %zu bytes do not make %s of shape %s",
                    tensor->name, size, tosa_dtype_name(tensor->dtype),
                    extent.flat ? shape_text(tensor->rank, tensor->shape).text
                                : shape_text(extent.rank, extent.shape).text);
    }
    tosa_array array = tosa_array_of(&(tosa_tensor){.dtype = tensor->dtype, .data = (void *)bytes});
    array.size = size;
    return inputs_set_array(inputs, index, &extent, &array, owned, error);
}

bool tosa_inputs_add(tosa_inputs *inputs, const char *name, const tosa_array *array,
                     tosa_error *error)
{
    size_t index;
    if (!inputs_find(inputs, name, &index, error))
        return false;
    name = inputs->tensors[index].name;
    struct conversion conversion = inputs_conversion(inputs, index);
    if (!conversion_takes(&conversion, array))
        return FAIL(error, TOSA_BAD_INPUT, "input \"%s\" is %s, and cannot take an array of %c%d",
                    name, tosa_dtype_name(conversion.dtype), array->kind, array->item_size);
    if (array->rank < 0 || array->rank > TOSA_MAX_RANK + 1)
        return FAIL(error, TOSA_BAD_INPUT, "input \"%s\" cannot have rank %d", name, array->rank);
    struct extent extent = {.count = shape_count(array->rank, array->shape), .rank = array->rank};
    memcpy(extent.shape, array->shape, sizeof extent.shape);
    if (size_multiply(extent.count, (size_t)array->item_size) != array->size)
        return FAIL(error, TOSA_BAD_INPUT,
                    "input \"%s\": %zu bytes do not make shape %s of %d-byte elements", name,
                    array->size, shape_text(array->rank, array->shape).text, array->item_size);
    return inputs_set_array(inputs, index, &extent, array, NULL, error);
}

bool tosa_inputs_finish(tosa_inputs *inputs, tosa_error *error)
{
    const struct slot *slots = ((struct gathering *)inputs)->slots;
    for (size_t i = 0; i < inputs->count; i++) {
        const tosa_tensor *tensor = &inputs->tensors[i];
        if (!slots[i].given)
            return FAIL(error, TOSA_BAD_INPUT, "input \"%s\" (%s %s) is missing", tensor->name,
                        tosa_dtype_name(tensor->dtype),
                        shape_text(tensor->rank, tensor->shape).text);
        if (slots[i].samples != slots[0].samples)
            return FAIL(error, TOSA_BAD_INPUT,
                        "inputs \"%s\" and \"%s\" have different numbers of samples, %zu and %zu",
                        inputs->tensors[0].name, tensor->name, slots[0].samples, slots[i].samples);
        inputs->samples = slots[i].samples;
    }
    return true;
}

/* Raw bytes */

bool tosa_inputs_add_raw(tosa_inputs *inputs, const char *name, const void *bytes, size_t size,
                         tosa_error *error)
{
    size_t index;
    return inputs_find(inputs, name, &index, error) &&
           inputs_set_bytes(inputs, index, (struct extent){.flat = true}, bytes, size, NULL, error);
}

/* The bytes of an input with 1 for its open dimension. */
static size_t unit_size(const struct gathering *self, size_t index, int *n_open)
{
    const tosa_tensor *tensor = &self->inputs.tensors[index];
    size_t size = size_multiply(fixed_count(tensor, n_open), tosa_dtype_size(tensor->dtype));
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
        error_append(error, "; \"%s\" is %s %s", tensor->name, tosa_dtype_name(tensor->dtype),
                     shape_text(tensor->rank, tensor->shape).text);
    }
    return false;
}

bool tosa_inputs_read_raw(tosa_inputs *inputs, const void *bytes, size_t size, tosa_error *error)
{
    const struct gathering *self = (struct gathering *)inputs;
    size_t fixed = 0, per_open = 0;
    int n_open = 0;
    for (size_t i = 0; i < inputs->count; i++) {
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
        int open = 0;
        size_t unit = unit_size(self, i, &open), part = open ? size - fixed : unit;
        if (!tosa_inputs_add_raw(inputs, NULL, at, part, error))
            return false;
        at += part;
    }
    return tosa_inputs_finish(inputs, error);
}
