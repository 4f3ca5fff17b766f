/* A layer's RESCALE in vectors, in each of its forms. */
#pragma once

#include "kernels/layer/float_scale.h"
#include "kernels/tensor/lanes.h"

/* A vector of channel_scales. */
struct scale_vector {
    struct factor factor;
    vi32 right, left, away;
};

/* A vector of float_scales. */
struct float_scale_vector {
    vi32 start;
    vf32 gain, offset;
    vi32 negative_lead; /* over `start` */
    vf32 negative_offset;
};

/* How vectors compute channel_scales. */
enum scale_form {
    ELABORATE,
    /* `left` and `away` are 0, the addend has the zero point, and saturating to a byte is all the
     * clamp there is. */
    SIMPLE,
    IN_FLOATS,      /* of sums that begin with start_sum() */
    AWAY_IN_FLOATS, /* the same, where negative sums have a side of their own */
};

INLINE bool is_in_floats(enum scale_form form)
{
    return FUSES_MULTIPLY_ADD && form >= IN_FLOATS;
}

/* Runs a statement in which `name` is a constant: the given form. */
#define WITH_SCALE_FORM(name, form, ...)                                                           \
    do {                                                                                           \
        if (FUSES_MULTIPLY_ADD && (form) == IN_FLOATS) {                                           \
            const enum scale_form name = IN_FLOATS;                                                \
            __VA_ARGS__;                                                                           \
        } else if (FUSES_MULTIPLY_ADD && (form) == AWAY_IN_FLOATS) {                               \
            const enum scale_form name = AWAY_IN_FLOATS;                                           \
            __VA_ARGS__;                                                                           \
        } else if ((form) == SIMPLE) {                                                             \
            const enum scale_form name = SIMPLE;                                                   \
            __VA_ARGS__;                                                                           \
        } else {                                                                                   \
            const enum scale_form name = ELABORATE;                                                \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

/* The scales of up to four vectors, in either form. */
struct scales {
    const struct scale_vector *integers;
    const struct float_scale_vector *floats;
};

/* What vector `v` must have in its sum, or in its bias, before rescale_tile. */
INLINE vi32 start_sum(enum scale_form form, struct scales scales, size_t v, vi32 sum)
{
    return is_in_floats(form) ? add(sum, scales.floats[v].start) : sum;
}

INLINE vi32 rescale(enum scale_form form, struct scales scales, size_t v, vi32 sum)
{
    if (is_in_floats(form)) {
        const struct float_scale_vector *f = &scales.floats[v];
        vf32 offset = f->offset;
        if (form == AWAY_IN_FLOATS) {
            offset = (vf32)choose_less(sum, f->start, (vi32)f->negative_offset, (vi32)offset);
            sum = choose_less(sum, f->start, add(sum, f->negative_lead), sum);
        }
        return subtract((vi32)multiply_add((vf32)sum, f->gain, offset), splat(FLOAT_ZERO));
    }
    const struct scale_vector *by = &scales.integers[v];
    if (form == SIMPLE)
        return multiply_high(sum, &by->factor) >> by->right;
    vi32 high = multiply_high((vi32)((vu32)sum << (vu32)by->left), &by->factor);
    return (high + (sum >> 31 & by->away)) >> by->right;
}

/* Column by column, so that one scale at a time needs registers. */
INLINE void rescale_tile(enum scale_form form, int rows, int vectors, struct scales scales,
                         vi32 *sums)
{
    unrolled_for (int v = 0; v < vectors; v++)
        unrolled_for (int i = v; i < rows * vectors; i += vectors)
            sums[i] = rescale(form, scales, v, sums[i]);
}
