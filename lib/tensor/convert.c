#include "tensor/convert.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/element.h"
#include "tensor/decimal.h"
#include "tensor/guard.h"

struct conversion conversion_to(tosa_dtype dtype, bool signless)
{
    return (struct conversion){
        .dtype = dtype,
        .signless = signless,
        .min = dtype_min(signless ? dtype_signless(dtype) : dtype),
        .max = dtype_max(dtype),
    };
}

struct conversion conversion_quantizing(tosa_dtype dtype, tosa_quantization quantization)
{
    struct conversion conversion = conversion_to(dtype, false);
    if (quantization.scale != 0 && !dtype_is_float(dtype)) {
        conversion.inverse_scale = 1 / quantization.scale;
        conversion.zero_point = (double)quantization.zero_point;
    }
    return conversion;
}

tosa_dtype dtype_bits(tosa_dtype dtype)
{
    if (dtype_is_float(dtype) && tosa_dtype_size(dtype) == 1)
        return TOSA_UINT8;
    return dtype == TOSA_BF16 ? TOSA_UINT16 : dtype;
}

bool float_survives(tosa_dtype dtype, double value, float stored)
{
    if (isnan(value) || stored == value)
        return isnan(stored) == isnan(value);
    /* The types that have neither infinity nor NaN saturate. */
    bool saturates = dtype == TOSA_MXINT8 || dtype_is_packed(dtype);
    double lower = dtype == TOSA_MXINT8 && value < 0 ? 1.0 / 64 : 0; /* it is two's complement */
    return saturates ? fabs(value + lower) < narrow_overflow(dtype) : isfinite(stored);
}

static bool is_opaque(const tosa_array *array)
{
    return array->kind == 'V' || (array->kind == 'f' && array->item_size == 1);
}

/* Whether an array of integers holds real numbers. One whose type lacks some of the input's values,
 * as uint8 does for INT8, cannot be quantized already. */
static bool scales_integers(const struct conversion *conversion, const tosa_array *array)
{
    if (conversion->inverse_scale == 0 || array->kind == 'f')
        return false;
    int bits = array->kind == 'b' ? 1 : 8 * array->item_size - (array->kind == 'i');
    return conversion->real || (array->kind != 'i' && conversion->min < 0) ||
           (bits < 63 && conversion->max >> bits);
}

/* Whether the elements are the type's own, or their bit patterns. */
static bool holds_bits(const struct conversion *conversion, const tosa_array *array)
{
    tosa_array own = tosa_array_of(&(tosa_tensor){.dtype = conversion->dtype});
    if (array->item_size != own.item_size || scales_integers(conversion, array))
        return false;
    if (own.kind == 'V')
        return is_opaque(array) || array->kind == 'u';
    if (conversion->signless &&
        dtype_unsigned(conversion->dtype) != dtype_signless(conversion->dtype))
        return array->kind == 'i' || array->kind == 'u';
    return array->kind == own.kind;
}

bool conversion_takes(const struct conversion *conversion, const tosa_array *array)
{
    int size = array->item_size;
    if (is_opaque(array))
        return holds_bits(conversion, array);
    if (array->kind == 'b')
        return size == 1;
    return (array->kind == 'i' || array->kind == 'u' || array->kind == 'f') &&
           (size == 1 || size == 2 || size == 4 || size == 8);
}

static bool is_row_major(const tosa_array *array)
{
    return !array->fortran_order || array->rank < 2;
}

static bool needs_swap(const tosa_array *array)
{
    return array->big_endian && array->item_size > 1;
}

bool conversion_is_idle(const struct conversion *conversion, const tosa_array *array)
{
    return holds_bits(conversion, array) && is_row_major(array) && !needs_swap(array) &&
           (uintptr_t)array->data % (uintptr_t)array->item_size == 0;
}

/* Whether some of the patterns of the type's bytes are not values. */
static bool has_spare_bits(tosa_dtype dtype)
{
    return dtype == TOSA_BOOL || dtype == TOSA_INT4 || dtype == TOSA_INT48;
}

static size_t fortran_position(const tosa_array *array, size_t index)
{
    size_t position = 0;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        size_t length = (size_t)array->shape[axis];
        position = position * length + index % length;
        index /= length;
    }
    return position;
}

/* The element at a row-major index, in the low bytes of a word. */
static inline uint64_t load_bits(const tosa_array *array, size_t index, int size)
{
    size_t position = is_row_major(array) ? index : fortran_position(array, index);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)array->data + position * (size_t)size, (size_t)size);
    return array->big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

static inline int64_t bits_to_signed(uint64_t bits, int size)
{
    return (int64_t)(bits << (64 - 8 * size)) >> (64 - 8 * size);
}

static inline double bits_to_real(uint64_t bits, char kind, int size)
{
    if (kind != 'f')
        return kind == 'i' ? (double)bits_to_signed(bits, size) : (double)bits;
    union {
        uint64_t bits;
        float single;
        double wide;
    } real = {bits};
    return size == 8 ? real.wide : size == 4 ? real.single : narrow_decode(TOSA_FP16, bits);
}

/* Rounds ties to even and saturates. Floats of up to 32 bits are scaled in FP32, as PyTorch does,
 * so that the integers are those that the exported network saw. */
static inline double quantize(const struct conversion *conversion, double real, int size)
{
    double inverse = conversion->inverse_scale;
    double scaled = size == 8 ? real * inverse : (float)real * (float)inverse;
    double rounded = fabs(scaled) < 0x1p51 ? scaled + 0x1.8p52 - 0x1.8p52 : scaled;
    double level = rounded + conversion->zero_point;
    double low = (double)conversion->min, high = (double)conversion->max;
    level = low > level ? low : level;
    return high < level ? high : level;
}

/* Whole numbers that lie far past the quantized range are most likely pixels that were never
 * normalised, and saturating them would give a wrong result in silence. */
static bool is_far_out(const struct conversion *conversion, double real)
{
    double level = real * conversion->inverse_scale + conversion->zero_point;
    return level < (double)conversion->min - 2 || level > (double)conversion->max + 2;
}

static inline enum misfit to_integer(const struct conversion *conversion, uint64_t bits, char kind,
                                     int size, bool scaled, int64_t *value)
{
    if (kind == 'f' || scaled) {
        double real = bits_to_real(bits, kind, size);
        if (scaled && is_far_out(conversion, real))
            return MISFIT_SCALED;
        if (conversion->inverse_scale != 0)
            real = quantize(conversion, real, size);
        if (!(real >= -0x1p63 && real < 0x1p63))
            return MISFIT_RANGE;
        *value = (int64_t)real;
        if ((double)*value != real)
            return MISFIT_FRACTION;
    } else {
        *value = kind == 'i' ? bits_to_signed(bits, size) : (int64_t)bits;
        if (kind == 'u' && *value < 0)
            return MISFIT_RANGE;
    }
    return *value >= conversion->min && *value <= conversion->max ? MISFIT_NONE : MISFIT_RANGE;
}

static void note_misfit(struct conversion *conversion, enum misfit misfit, const tosa_array *array,
                        size_t index)
{
    conversion->misfit = misfit;
    conversion->index = index;
    char *text = conversion->text;
    uint64_t bits = load_bits(array, index, array->item_size);
    double real = bits_to_real(bits, array->kind, array->item_size);
    if (array->kind == 'i')
        *decimal_write_integer(text, bits_to_signed(bits, array->item_size)) = '\0';
    else if (array->kind != 'f')
        snprintf(text, sizeof conversion->text, "%" PRIu64, bits);
    else if (isfinite((float)real) && ((float)real == real || rintf((float)real) != (float)real))
        *decimal_write_float(text, (float)real) = '\0';
    else
        snprintf(text, sizeof conversion->text, "%.17g", real);
}

struct range {
    size_t begin, end;
};

/* Inlined for each case, with constants in the copies that it takes, which no store can change. */
static inline __attribute__((always_inline)) void
convert_items(struct conversion *result, const tosa_array *source, struct range range, void *out,
              const struct conversion conversion, const tosa_array array, bool verbatim)
{
    tosa_dtype dtype = conversion.dtype;
    int size = array.item_size;
    bool scaled = scales_integers(&conversion, &array);
    for (size_t i = range.begin; i < range.end; i++) {
        uint64_t bits = load_bits(&array, i, size);
        enum misfit misfit = MISFIT_NONE;
        if (verbatim) {
            memcpy((char *)out + i * (size_t)size, &bits, (size_t)size);
        } else if (dtype_is_float(dtype)) {
            misfit = convert_float(dtype, out, i, bits_to_real(bits, array.kind, size));
        } else {
            int64_t value = 0;
            misfit = to_integer(&conversion, bits, array.kind, size, scaled, &value);
            if (out)
                store_int(dtype, out, i, value);
        }
        if (misfit) {
            note_misfit(result, misfit, source, i);
            return;
        }
    }
}

/* Gives one pair of types a loop of its own, for an array that is laid out plainly. */
static inline __attribute__((always_inline)) bool
convert_pair(struct conversion *conversion, const tosa_array *array, struct range range, void *out,
             char kind, int size, tosa_dtype dtype)
{
    if (array->kind != kind || array->item_size != size ||
        dtype_signless(conversion->dtype) != dtype || !is_row_major(array) || needs_swap(array))
        return false;
    struct conversion known = *conversion;
    known.dtype = dtype;
    convert_items(conversion, array, range, out, known,
                  (tosa_array){kind, size, .data = array->data, .size = array->size}, false);
    return true;
}

static inline __attribute__((always_inline)) bool convert_sized(struct conversion *conversion,
                                                                const tosa_array *array,
                                                                struct range range, void *out,
                                                                int size)
{
    if (array->item_size != size)
        return false;
    tosa_array known = *array;
    known.item_size = size;
    bool verbatim = holds_bits(conversion, array) && !has_spare_bits(conversion->dtype);
    convert_items(conversion, array, range, out, *conversion, known, verbatim);
    return true;
}

static void convert_range(struct conversion *conversion, const tosa_array *array,
                          struct range range, void *out)
{
    /* What data sets come as: floats to quantize, NumPy's default types, and pixels. */
    if (convert_pair(conversion, array, range, out, 'f', 4, TOSA_INT8) ||
        convert_pair(conversion, array, range, out, 'i', 8, TOSA_INT8) ||
        convert_pair(conversion, array, range, out, 'f', 8, TOSA_FP32) ||
        convert_pair(conversion, array, range, out, 'u', 1, TOSA_FP32))
        return;
    if (!convert_sized(conversion, array, range, out, 1) &&
        !convert_sized(conversion, array, range, out, 2) &&
        !convert_sized(conversion, array, range, out, 4))
        convert_sized(conversion, array, range, out, 8);
}

/* Copies the bit patterns of FP6 or FP4 as the small integers that they are. */
static bool convert_codes(struct conversion *conversion, const tosa_array *array, void *out,
                          const tosa_guard *guard, tosa_error *error)
{
    tosa_array codes = *array;
    codes.kind = 'u';
    tosa_dtype dtype = conversion->dtype;
    *conversion = (struct conversion){TOSA_INT4, .max = (1 << dtype_width(dtype)) - 1};
    bool ok = convert_array(conversion, &codes, out, guard, error);
    conversion->dtype = dtype;
    return ok;
}

bool convert_array(struct conversion *conversion, const tosa_array *array, void *out,
                   const tosa_guard *guard, tosa_error *error)
{
    if (dtype_is_packed(conversion->dtype) && holds_bits(conversion, array))
        return convert_codes(conversion, array, out, guard, error);
    size_t count =
        out || has_spare_bits(conversion->dtype) ? array->size / (size_t)array->item_size : 0;
    for (size_t at = 0; at < count && !conversion->misfit; at += GUARD_STRIDE) {
        if (!guard_poll(guard, error))
            return false;
        convert_range(conversion, array,
                      (struct range){at, (size_t)min_int(count, at + GUARD_STRIDE)}, out);
    }
    return true;
}
