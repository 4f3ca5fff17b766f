/* Element types, and how to read and write one element of any of them. */
#pragma once

#include <tosa/tosa.h>

enum { DTYPE_COUNT = TOSA_SHAPE + 1 };

static inline bool dtype_is_float(tosa_dtype dtype)
{
    return dtype >= TOSA_FP8E4M3 && dtype <= TOSA_FP32;
}

/* The range of a type that is not a float. */
int64_t dtype_min(tosa_dtype dtype);
int64_t dtype_max(tosa_dtype dtype);

/* UINT8 for INT8 and so on, and back; other types stay as they are. */
tosa_dtype dtype_unsigned(tosa_dtype dtype);
tosa_dtype dtype_signless(tosa_dtype dtype);

/* Between a float type narrower than FP32 and its bits. Encoding rounds to nearest even; a value
 * too large becomes infinite, or NaN in FP8E4M3. */
float narrow_decode(tosa_dtype dtype, uint32_t bits);
uint32_t narrow_encode(tosa_dtype dtype, double value);

static inline int64_t load_int(tosa_dtype dtype, const void *data, size_t index)
{
    switch (dtype) {
    case TOSA_INT4:
    case TOSA_INT8:
        return ((const int8_t *)data)[index];
    case TOSA_BOOL:
    case TOSA_UINT8:
        return ((const uint8_t *)data)[index];
    case TOSA_INT16:
        return ((const int16_t *)data)[index];
    case TOSA_UINT16:
        return ((const uint16_t *)data)[index];
    case TOSA_INT32:
        return ((const int32_t *)data)[index];
    case TOSA_UINT32:
        return ((const uint32_t *)data)[index];
    default:
        return ((const int64_t *)data)[index];
    }
}

/* Stores the low bytes of `value`. */
static inline void store_int(tosa_dtype dtype, void *data, size_t index, int64_t value)
{
    switch (dtype) {
    case TOSA_BOOL:
    case TOSA_INT4:
    case TOSA_INT8:
    case TOSA_UINT8:
        ((uint8_t *)data)[index] = (uint8_t)value;
        break;
    case TOSA_INT16:
    case TOSA_UINT16:
        ((uint16_t *)data)[index] = (uint16_t)value;
        break;
    case TOSA_INT32:
    case TOSA_UINT32:
        ((uint32_t *)data)[index] = (uint32_t)value;
        break;
    default:
        ((int64_t *)data)[index] = value;
    }
}

static inline float load_float(tosa_dtype dtype, const void *data, size_t index)
{
    if (dtype == TOSA_FP32)
        return ((const float *)data)[index];
    tosa_dtype bits = dtype >= TOSA_FP16 ? TOSA_UINT16 : TOSA_UINT8;
    return narrow_decode(dtype, (uint32_t)load_int(bits, data, index));
}

/* Rounds once, to nearest even. */
static inline void store_float(tosa_dtype dtype, void *data, size_t index, double value)
{
    if (dtype == TOSA_FP32) {
        ((float *)data)[index] = (float)value;
        return;
    }
    tosa_dtype bits = dtype >= TOSA_FP16 ? TOSA_UINT16 : TOSA_UINT8;
    store_int(bits, data, index, narrow_encode(dtype, value));
}

/* The product of the dimensions, saturating at SIZE_MAX. */
size_t shape_count(int rank, const int64_t shape[]);

/* A shape as a message shows it, such as "[1, 3]": `shape_text(rank, shape).text`. */
struct shape_text {
    char text[160];
};
struct shape_text shape_text(int rank, const int64_t shape[]);
