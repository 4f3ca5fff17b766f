/* Parameters that several kernels take. */
#pragma once

#include "kernels/kernel.h"

/* (x * multiplier + addend) >> (32 + shift) */
struct scaling {
    int64_t addend;
    int32_t multiplier, shift;
};

/* How many elements become one. The last two pass over NaNs. */
enum fold {
    FOLD_SUM,
    FOLD_MAX,
    FOLD_MIN,
    FOLD_FLOAT_SUM,
    FOLD_FLOAT_PRODUCT,
    FOLD_FLOAT_MAX,
    FOLD_FLOAT_MIN,
    FOLD_NUMBER_MAX,
    FOLD_NUMBER_MIN,
};

/* Whether the order of the elements matters to the result. */
static inline bool fold_rounds(enum fold fold)
{
    return fold == FOLD_FLOAT_SUM || fold == FOLD_FLOAT_PRODUCT;
}

/* A sign, an exponent and a fraction. Codes from `overflow` on are not finite. */
struct float_format {
    int32_t bits, fraction_bits, bias, overflow;
    bool has_infinity;
};

static inline bool work_cancelled(const struct work *work)
{
    return work->cancelled && work->cancelled(work->context);
}
