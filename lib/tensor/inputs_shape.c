/* Matches the shape of a value to its input: open dimensions, batches and axes of 1. */
#include <string.h>

#include "base/arith.h"
#include "base/element.h"
#include "tensor/gathering.h"

size_t fixed_count(const tosa_tensor *tensor, int *n_open)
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

/* Puts back the axes of 1 that a value lacks, from axis `first` on: a picture is often saved
 * without its batch axis, and a grey one without its channel. An open first axis counts as 1. */
static bool restore_axes(const tosa_tensor *tensor, struct extent *extent, int first)
{
    for (int axis = first; axis < tensor->rank && extent->rank < tensor->rank; axis++) {
        bool present = axis < extent->rank && extent->shape[axis] == 1;
        if (axis == 0 ? tensor->shape[0] > 1 : tensor->shape[axis] != 1 || present)
            continue;
        memmove(extent->shape + axis + 1, extent->shape + axis,
                (size_t)(extent->rank++ - axis) * sizeof *extent->shape);
        extent->shape[axis] = 1;
    }
    return extent->rank == tensor->rank;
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

/* Returns the number of samples, or 0 if the shapes differ. */
static size_t match_samples(tosa_tensor *tensor, const struct extent *extent, size_t batch,
                            enum stacking *stacking)
{
    bool lacks_axes = extent->rank > 1 && extent->rank < tensor->rank;
    /* The first axis may count samples, unless open dimensions let rows pass for them. */
    int n_open = 0;
    fixed_count(tensor, &n_open);
    bool may_stack = lacks_axes && n_open == (tensor->shape[0] < 0);
    for (int first = 0; first <= may_stack; first++) {
        struct extent whole = *extent;
        if ((!lacks_axes || restore_axes(tensor, &whole, first)) &&
            match_shaped(tensor, &whole, batch, stacking))
            return *stacking == SINGLE ? 1 : (size_t)whole.shape[0];
    }
    return 0;
}

static bool has_leading_one(const tosa_tensor *tensor)
{
    return tensor->rank > 0 && tensor->shape[0] == 1;
}

bool match_shape(struct gathering *self, size_t index, const struct extent *extent,
                 tosa_error *error)
{
    tosa_tensor *tensor = &self->inputs.tensors[index];
    enum stacking stacking = SINGLE;
    size_t batch = self->options.batch;
    size_t samples = extent->flat ? 0 : match_samples(tensor, extent, batch, &stacking);
    if (!samples && (extent->flat || extent->rank <= 1)) {
        if (!match_flat(tensor, extent->count, batch, error))
            return false;
        samples = batch ? batch : 1;
        stacking = !batch ? SINGLE : has_leading_one(tensor) ? LEADING_AXIS : EXTRA_AXIS;
    } else if (!samples) {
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

/* Sample by sample */

struct extent inputs_stacked_extent(const tosa_inputs *inputs, const tosa_tensor *sample,
                                    size_t count)
{
    const struct gathering *self = (const struct gathering *)inputs;
    bool leading = has_leading_one(sample) && self->stacking != EXTRA_AXIS;
    bool extra = count > 1 && !leading;
    struct extent extent = {.rank = sample->rank + extra};
    memcpy(extent.shape + extra, sample->shape, (size_t)sample->rank * sizeof *sample->shape);
    if (count > 1)
        extent.shape[0] = (int64_t)count;
    extent.count = shape_count(extent.rank, extent.shape);
    return extent;
}

void *inputs_next_sample(tosa_inputs *inputs, size_t index, const tosa_tensor *sample, size_t at,
                         size_t count, const tosa_guard *guard, tosa_error *error)
{
    struct gathering *self = (struct gathering *)inputs;
    const tosa_tensor *first = &self->filling.sample;
    if (at >= count || at != self->filling.done || (at && count != self->filling.count)) {
        error_set(error, TOSA_BAD_INPUT, "input \"%s\": sample %zu of %zu comes out of turn",
                  sample->name, at, count);
        return NULL;
    }
    if (at && memcmp(sample->shape, first->shape, sizeof first->shape) != 0) {
        error_set(error, TOSA_BAD_INPUT,
                  "input \"%s\": sample %zu has shape %s, but the first has %s", sample->name, at,
                  shape_text(sample->rank, sample->shape).text,
                  shape_text(first->rank, first->shape).text);
        return NULL;
    }
    if (!at) {
        struct extent extent = inputs_stacked_extent(inputs, sample, count);
        if (!inputs_allocate(inputs, index, &extent, guard, error))
            return NULL;
        self->slots[index].given = false;
        self->filling.index = index;
        self->filling.count = count;
        self->filling.sample = *sample;
    }
    return (char *)inputs->tensors[index].data + at * tosa_tensor_size(sample);
}

void inputs_end_sample(tosa_inputs *inputs)
{
    struct gathering *self = (struct gathering *)inputs;
    self->filling.done = (self->filling.done + 1) % self->filling.count;
    self->slots[self->filling.index].given = !self->filling.done;
}

size_t inputs_filling(const tosa_inputs *inputs)
{
    const struct gathering *self = (const struct gathering *)inputs;
    return self->filling.done ? self->filling.index : inputs->count;
}
