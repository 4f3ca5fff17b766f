/*
 * A term stands for the exact integer v = e * 2^shift + offset.
 *
 * Lanes wrap at 2^32, and shifts to the left, sums and differences all commute with that. So
 * plain() gives v modulo 2^32 whatever overflows on the way, and that is v, since v fits its type.
 *
 * What does not commute with wrapping, such as a maximum or a scale, needs the lane to hold `e`
 * itself. From low <= v <= high, e lies between ceil((low - offset) / 2^shift) and
 * floor((high - offset) / 2^shift), which is inner_range(). settled() keeps a term only if that
 * fits a lane. Then v rises with e, so the maximum of the v is the term of the maximum of the e.
 */
#include "compile/lower/tensor/terms.h"

#include <string.h>

#include "base/arith.h"
#include "compile/passes/sample.h"

struct expression *intern(struct writer *w, struct expression model)
{
    model.per_row = model.kind == FOLDED || (model.kind != SCALAR && w->per_row);
    /* Padding that differs only loses a match. */
    for (struct expression *e = w->first; e; e = e->next)
        if (memcmp((char *)e, (char *)&model, offsetof(struct expression, check)) == 0)
            return e;
    struct expression *e = temporary(w->c, 1, sizeof *e);
    if (!e)
        return &w->failure;
    memcpy(e, &model, sizeof model);
    *(w->last ? &w->last->next : &w->first) = e;
    return w->last = e;
}

struct expression *scalar(struct writer *w, int64_t value)
{
    return intern(w, (struct expression){SCALAR, .immediate.low = (int32_t)value});
}

struct expression *leaf(struct writer *w, enum stage load, struct value *value, struct walk walk)
{
    return intern(w, (struct expression){LEAF, .stage = load, .value = value, .walk = walk});
}

struct expression *operand_leaf(struct writer *w, struct value *value, struct walk walk)
{
    return is_uniform(value) ? scalar(w, lane_bits(value, 0))
                             : leaf(w, lane_rows[value->dtype].load, value, walk);
}

int32_t float_bits(double value)
{
    return (union {
               float f;
               int32_t i;
           }){(float)value}
        .i;
}

int32_t lane_bits(const struct value *constant, size_t index)
{
    if (dtype_is_float(constant->dtype))
        return float_bits(load_float(constant->dtype, constant->data, index));
    return (int32_t)constant_int(constant, index);
}

struct expression *apply(struct writer *w, enum stage stage, struct expression *x,
                         struct expression *y)
{
    return intern(w, (struct expression){APPLIED, .stage = stage, .arguments = {x, y}});
}

struct expression *checked_by(struct writer *w, const char *cause, struct expression *e)
{
    struct check_site site = {lasting_node(w->c, w->node), cause};
    e->check = lasting_copy(w->c, &site, sizeof site);
    return e;
}

static union immediate limits(struct range range)
{
    return (union immediate){.low = (int32_t)max_int(range.low, INT32_MIN),
                             .high = (int32_t)min_int(range.high, INT32_MAX)};
}

struct expression *clamped(struct writer *w, struct expression *x, struct range known,
                           struct range bounds)
{
    return range_within(known, bounds) ? x : APPLY_WITH(w, clamp, limits(bounds), x);
}

struct expression *required(struct writer *w, struct expression *x, struct range known,
                            struct range bounds, const char *cause)
{
    if (range_within(known, bounds))
        return x;
    return checked_by(w, cause, APPLY_WITH(w, require, limits(bounds), x));
}

struct expression *sign_extended(struct writer *w, struct expression *x, tosa_dtype dtype)
{
    struct expression *spare = scalar(w, 32 - 8 * (int64_t)tosa_dtype_size(dtype));
    return dtype == TOSA_INT32 ? x : APPLY(w, shift_signed, APPLY(w, shift_left, x, spare), spare);
}

struct expression *zero_extended(struct writer *w, struct expression *x, tosa_dtype dtype)
{
    return dtype == TOSA_INT32 ? x : APPLY(w, and, x, scalar(w, dtype_max(dtype_unsigned(dtype))));
}

/* What is pending on a row's value is done once, before it is spread. */
struct expression *plain(struct writer *w, struct term term)
{
    bool per_row = w->per_row;
    w->per_row |= term.spreads;
    struct expression *e = term.e;
    if (term.shift)
        e = APPLY(w, shift_left, e, scalar(w, term.shift));
    if (term.offset)
        e = APPLY(w, add, e, scalar(w, term.offset));
    w->per_row = per_row;
    return term.spreads ? intern(w, (struct expression){SPREAD, .arguments = {e}}) : e;
}

struct expression *shifted_to(struct writer *w, struct term term, int kept)
{
    return plain(w, (struct term){term.e, term.shift - kept, 0, term.spreads});
}

struct range inner_range(struct term term, struct range range)
{
    return (struct range){-((term.offset - range.low) >> term.shift),
                          (range.high - term.offset) >> term.shift};
}

struct term settled(struct writer *w, struct term term, struct range range)
{
    bool holds = fits_lanes(inner_range(term, range)) && term.offset == (int32_t)term.offset;
    return holds ? term : (struct term){.e = plain(w, term)};
}
