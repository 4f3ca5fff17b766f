/* What lies behind a tosa_inputs. */
#pragma once

#include "base/names.h"
#include "tensor/inputs.h"

enum stacking { SINGLE, EXTRA_AXIS, LEADING_AXIS };

struct slot {
    bool given;
    size_t samples;
    struct block owned;
};

struct gathering {
    tosa_inputs inputs; /* first, so that the public pointer is this one */
    tosa_input_options options;
    tosa_guard guard;
    bool real; /* every value of an input with a scale is a real number */
    struct defaults defaults;
    enum stacking stacking;
    struct {
        size_t index, done, count;
        tosa_tensor sample;
    } filling;          /* an input that comes sample by sample */
    size_t size;        /* of the slots' blocks */
    size_t next;        /* all before it have values */
    struct names names; /* made only once a name comes out of order */
    struct pool pool;
    struct slot slots[];
};

/* The product of the dimensions that are not open. It adds those that are to `*n_open`. */
size_t fixed_count(const tosa_tensor *tensor, int *n_open);

/* Fixes an input's open dimensions and its number of samples from the shape of its value. */
bool match_shape(struct gathering *self, size_t index, const struct extent *extent,
                 tosa_error *error);

static inline bool has_default(const struct gathering *self, size_t index)
{
    return self->defaults.sources && self->defaults.sources[index] >= 0;
}
