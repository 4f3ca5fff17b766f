/* Gathers the values of a signature's inputs: finds them by name, converts them and holds them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/element.h"
#include "base/error.h"
#include "tensor/gathering.h"
#include "tensor/guard.h"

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
        free(self->slots[i].owned.data);
    pool_free(&self->pool);
    free(self);
}

void tosa_inputs_guard(tosa_inputs *inputs, const tosa_guard *guard)
{
    ((struct gathering *)inputs)->guard = guard ? *guard : (tosa_guard){0};
}

const tosa_guard *inputs_guard(const tosa_inputs *inputs)
{
    return &((const struct gathering *)inputs)->guard;
}

size_t tosa_inputs_size(const tosa_inputs *inputs)
{
    return ((const struct gathering *)inputs)->size;
}

void inputs_use_real(tosa_inputs *inputs, const tosa_quantization quantization[])
{
    struct gathering *self = (struct gathering *)inputs;
    self->options.quantization = quantization;
    self->real = true;
}

void inputs_use_defaults(tosa_inputs *inputs, const struct defaults *defaults)
{
    ((struct gathering *)inputs)->defaults = *defaults;
}

size_t inputs_required(const tosa_inputs *inputs)
{
    size_t count = 0;
    for (size_t i = 0; i < inputs->count; i++)
        count += !has_default((const struct gathering *)inputs, i);
    return count;
}

bool inputs_has_value(const tosa_inputs *inputs, size_t index)
{
    return ((const struct gathering *)inputs)->slots[index].given;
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

/* Values */

struct conversion inputs_conversion(const tosa_inputs *inputs, size_t index)
{
    const struct gathering *self = (const struct gathering *)inputs;
    const tosa_quantization *quantization = self->options.quantization;
    tosa_dtype dtype = inputs->tensors[index].dtype;
    if (!quantization || quantization[index].scale == 0)
        return conversion_to(dtype, self->options.signless);
    struct conversion conversion = conversion_quantizing(dtype, quantization[index]);
    conversion.real = self->real;
    return conversion;
}

tosa_dtype inputs_given_type(const tosa_inputs *inputs, size_t index)
{
    return inputs_conversion(inputs, index).real ? TOSA_FP32 : inputs->tensors[index].dtype;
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
    if (conversion->misfit == MISFIT_SCALED)
        error_append(error,
                     "is outside the %g to %g that the scale covers; these integers are read as "
                     "real numbers, so normalise pixels first",
                     ((double)conversion->min - conversion->zero_point) / conversion->inverse_scale,
                     ((double)conversion->max - conversion->zero_point) /
                         conversion->inverse_scale);
    else if (conversion->misfit == MISFIT_FRACTION && tensor->dtype != TOSA_BOOL)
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
    return (!limit               ? PTRDIFF_MAX
            : limit > self->size ? limit - self->size
                                 : 0) /
           tosa_dtype_size(dtype);
}

bool inputs_fail_room(const tosa_inputs *inputs, tosa_error *error)
{
    return FAIL(error, TOSA_TOO_LARGE, "the inputs' values need more than the limit of %zu bytes",
                ((const struct gathering *)inputs)->options.memory_limit);
}

static void hold(struct gathering *self, size_t index, const void *data, struct block owned)
{
    struct slot *slot = &self->slots[index];
    self->size += owned.size - slot->owned.size;
    free(slot->owned.data);
    slot->owned = owned;
    self->inputs.tensors[index].data = (void *)data;
}

void *inputs_allocate(tosa_inputs *inputs, size_t index, const struct extent *extent,
                      const tosa_guard *guard, tosa_error *error)
{
    tosa_dtype dtype = inputs->tensors[index].dtype;
    if (extent->count > inputs_room(inputs, dtype)) {
        inputs_fail_room(inputs, error);
        return NULL;
    }
    size_t size = extent->count * tosa_dtype_size(dtype);
    void *data = guard_allocate(guard, size, error);
    return data && inputs_set(inputs, index, extent, &(struct conversion){0},
                              (struct block){data, size}, error)
               ? data
               : NULL;
}

bool inputs_set(tosa_inputs *inputs, size_t index, const struct extent *extent,
                const struct conversion *conversion, struct block block, tosa_error *error)
{
    struct gathering *self = (struct gathering *)inputs;
    hold(self, index, block.data, block);
    return self->slots[index].given =
               match_shape(self, index, extent, error) && check_fit(self, index, conversion, error);
}

bool inputs_convert(tosa_inputs *inputs, size_t index, const struct extent *extent,
                    struct conversion conversion, const tosa_array *array, struct block owned,
                    tosa_error *error)
{
    struct gathering *self = (struct gathering *)inputs;
    hold(self, index, array->data, owned);
    if (!match_shape(self, index, extent, error))
        return false;
    struct block copy = {0};
    if (!conversion_is_idle(&conversion, array)) {
        if (extent->count > inputs_room(inputs, conversion.dtype))
            return inputs_fail_room(inputs, error);
        copy.size = extent->count * tosa_dtype_size(conversion.dtype);
        copy.data = guard_allocate(&self->guard, copy.size, error);
        if (!copy.data)
            return false;
    }
    bool ok = convert_array(&conversion, array, copy.data, &self->guard, error);
    if (copy.data)
        hold(self, index, copy.data, copy);
    return self->slots[index].given = ok && check_fit(self, index, &conversion, error);
}

/* Whether an array's last axis holds the input's as Arm's tools pack it. */
static bool is_packed(const tosa_tensor *input, const struct extent *extent,
                      const tosa_array *array)
{
    int64_t length = input->rank ? input->shape[input->rank - 1] : 0;
    return dtype_is_packed(input->dtype) && array->kind == 'u' && array->item_size == 1 &&
           !array->fortran_order && extent->rank > 0 && length > 0 &&
           extent->shape[extent->rank - 1] == (int64_t)bits_size(input->dtype, (size_t)length) &&
           extent->shape[extent->rank - 1] != length;
}

static bool set_packed(tosa_inputs *inputs, size_t index, struct extent extent,
                       const uint8_t *bytes, tosa_error *error)
{
    const tosa_tensor *input = &inputs->tensors[index];
    size_t length = (size_t)input->shape[input->rank - 1], packed = bits_size(input->dtype, length);
    size_t rows = extent.count / packed;
    extent.shape[extent.rank - 1] = (int64_t)length;
    extent.count = rows * length;
    uint8_t *data = inputs_allocate(inputs, index, &extent, inputs_guard(inputs), error);
    for (size_t row = 0; data && row < rows; row++)
        bits_unpack(input->dtype, bytes + row * packed, data + row * length, length);
    return data;
}

bool inputs_set_array(tosa_inputs *inputs, size_t index, const struct extent *extent,
                      const tosa_array *array, struct block owned, tosa_error *error)
{
    if (!is_packed(&inputs->tensors[index], extent, array))
        return inputs_convert(inputs, index, extent, inputs_conversion(inputs, index), array, owned,
                              error);
    bool ok = set_packed(inputs, index, *extent, array->data, error);
    free(owned.data);
    return ok;
}

bool inputs_set_bytes(tosa_inputs *inputs, size_t index, struct extent extent, struct block bytes,
                      bool owns, tosa_error *error)
{
    const tosa_tensor *tensor = &inputs->tensors[index];
    tosa_dtype dtype = inputs_given_type(inputs, index);
    struct block owned = owns ? bytes : (struct block){0};
    size_t size = bytes.size, item_size = tosa_dtype_size(dtype);
    extent.count = extent.flat ? size / item_size : shape_count(extent.rank, extent.shape);
    if (size_multiply(extent.count, item_size) != size) {
        free(owned.data);
        return FAIL(error, TOSA_BAD_INPUT, "input \"%s\": %zu bytes do not make %s of shape %s",
                    tensor->name, size, tosa_dtype_name(dtype),
                    extent.flat ? shape_text(tensor->rank, tensor->shape).text
                                : shape_text(extent.rank, extent.shape).text);
    }
    tosa_array array = tosa_array_of(&(tosa_tensor){.dtype = dtype, .data = bytes.data});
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
    return inputs_set_array(inputs, index, &extent, array, (struct block){0}, error);
}

static bool add_defaults(struct gathering *self, tosa_error *error)
{
    size_t samples = self->options.batch ? self->options.batch : 1;
    for (size_t i = 0; i < self->inputs.count; i++)
        samples = self->slots[i].given ? self->slots[i].samples : samples;
    for (size_t i = 0; i < self->inputs.count; i++)
        if (!self->slots[i].given && has_default(self, i) &&
            !self->defaults.add(&self->defaults, &self->inputs, i, samples, error))
            return false;
    return true;
}

bool tosa_inputs_finish(tosa_inputs *inputs, tosa_error *error)
{
    const struct slot *slots = ((struct gathering *)inputs)->slots;
    if (!add_defaults((struct gathering *)inputs, error))
        return false;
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
