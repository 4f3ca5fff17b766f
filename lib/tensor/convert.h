/* Any array of numbers to one element type, refusing each value that would not survive. */
#pragma once

#include <math.h>

#include <tosa/codec.h>

#include "base/element.h"

enum misfit { MISFIT_NONE, MISFIT_RANGE, MISFIT_FRACTION, MISFIT_BOOLEAN, MISFIT_SCALED };

struct conversion {
    tosa_dtype dtype;
    bool signless;
    int64_t min, max;     /* what an integer type takes */
    double inverse_scale; /* 0 unless floats are to be quantized */
    double zero_point;
    bool real; /* integers are to be quantized too */
    /* The first value that did not fit. */
    enum misfit misfit;
    size_t index;
    char text[40];
};

struct conversion conversion_to(tosa_dtype dtype, bool signless);

/* The unsigned type that holds the bit patterns of a float that NumPy lacks; other types stay. */
tosa_dtype dtype_bits(tosa_dtype dtype);

/* FP6 and FP4, which Arm's tools pack. */
static inline bool dtype_is_packed(tosa_dtype dtype)
{
    return dtype_is_float(dtype) && dtype_width(dtype) < 8;
}

/* Whether the array's elements mean anything in the type. */
bool conversion_takes(const struct conversion *conversion, const tosa_array *array);

/* Whether the array's bytes serve as they are, where they are. */
bool conversion_is_idle(const struct conversion *conversion, const tosa_array *array);

/* Makes a conversion to an integer type quantize, unless the scale is 0. */
struct conversion conversion_quantizing(tosa_dtype dtype, tosa_quantization quantization);

/* Converts the whole array, or stops at a misfit. With NULL for `out`, checks an idle one. It fails
 * only when the guard cancels it. */
bool convert_array(struct conversion *conversion, const tosa_array *array, void *out,
                   const tosa_guard *guard, tosa_error *error);

/* Whether a value that a float type stored as `stored` was only rounded. */
bool float_survives(tosa_dtype dtype, double value, float stored);

/* Stores a value in a float type. A finite one must stay in range, and no other may change. */
static inline enum misfit convert_float(tosa_dtype dtype, void *out, size_t index, double value)
{
    store_float(dtype, out, index, value);
    if (dtype_width(dtype) >= 16 && !(fabs(value) > 65504)) /* the largest FP16 */
        return MISFIT_NONE;
    return float_survives(dtype, value, load_float(dtype, out, index)) ? MISFIT_NONE : MISFIT_RANGE;
}
