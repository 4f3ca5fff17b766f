/* Element types, and how to read and write one element of any of them. */
#pragma once

#include <tosa/tosa.h>

enum { DTYPE_COUNT = TOSA_MXINT8 + 1 };

/* In the header, so that a constant type's traits are constants. */
static const struct dtype_row {
    char name[10];
    uint8_t size, bits; /* in memory, and those that count */
    enum { SIGNED_INT, UNSIGNED_INT, FLOATING, DIMENSION } kind;
    uint8_t twin;                         /* the integer of the other sign, or 0 */
    uint8_t exponent_bits, fraction_bits; /* of a float */
    uint8_t overflow; /* its first code past the finite values, if it has no infinity */
} dtype_rows[DTYPE_COUNT] = {
    [TOSA_BOOL] = {"BOOL", 1, 1, .kind = UNSIGNED_INT},
    [TOSA_INT4] = {"INT4", 1, 4, .kind = SIGNED_INT},
    [TOSA_INT8] = {"INT8", 1, 8, SIGNED_INT, .twin = TOSA_UINT8},
    [TOSA_INT16] = {"INT16", 2, 16, SIGNED_INT, .twin = TOSA_UINT16},
    [TOSA_INT32] = {"INT32", 4, 32, SIGNED_INT, .twin = TOSA_UINT32},
    [TOSA_INT48] = {"INT48", 8, 48, .kind = SIGNED_INT},
    [TOSA_INT64] = {"INT64", 8, 64, .kind = SIGNED_INT},
    [TOSA_UINT8] = {"UINT8", 1, 8, UNSIGNED_INT, .twin = TOSA_INT8},
    [TOSA_UINT16] = {"UINT16", 2, 16, UNSIGNED_INT, .twin = TOSA_INT16},
    [TOSA_UINT32] = {"UINT32", 4, 32, UNSIGNED_INT, .twin = TOSA_INT32},
    [TOSA_FP8E4M3] = {"FP8E4M3", 1, 8, FLOATING, .exponent_bits = 4, .fraction_bits = 3,
                      .overflow = 0x7f},
    [TOSA_FP8E5M2] = {"FP8E5M2", 1, 8, FLOATING, .exponent_bits = 5, .fraction_bits = 2},
    [TOSA_FP16] = {"FP16", 2, 16, FLOATING, .exponent_bits = 5, .fraction_bits = 10},
    [TOSA_BF16] = {"BF16", 2, 16, FLOATING, .exponent_bits = 8, .fraction_bits = 7},
    [TOSA_FP32] = {"FP32", 4, 32, FLOATING, .exponent_bits = 8, .fraction_bits = 23},
    [TOSA_SHAPE] = {"SHAPE", 8, 64, .kind = DIMENSION},
    [TOSA_FP6E2M3] = {"FP6E2M3", 1, 6, FLOATING, .exponent_bits = 2, .fraction_bits = 3,
                      .overflow = 32},
    [TOSA_FP6E3M2] = {"FP6E3M2", 1, 6, FLOATING, .exponent_bits = 3, .fraction_bits = 2,
                      .overflow = 32},
    [TOSA_FP4E2M1] = {"FP4E2M1", 1, 4, FLOATING, .exponent_bits = 2, .fraction_bits = 1,
                      .overflow = 8},
    [TOSA_FP8UE8M0] = {"FP8UE8M0", 1, 8, FLOATING, .exponent_bits = 8, .overflow = 0xff},
    [TOSA_MXINT8] = {"MXINT8", 1, 8, FLOATING, .fraction_bits = 6, .overflow = 128},
};

static inline int dtype_width(tosa_dtype dtype)
{
    return dtype_rows[dtype].bits;
}

static inline bool dtype_is_float(tosa_dtype dtype)
{
    return dtype_rows[dtype].kind == FLOATING;
}

/* Whether it is BOOL or an integer, of at most so many bits. */
static inline bool dtype_is_int(tosa_dtype dtype, int bits)
{
    return (dtype_rows[dtype].kind == SIGNED_INT || dtype_rows[dtype].kind == UNSIGNED_INT) &&
           dtype_width(dtype) <= bits;
}

/* The range of a type that is not a float. */
static inline int64_t dtype_max(tosa_dtype dtype)
{
    return INT64_MAX >> (64 - dtype_width(dtype) - (dtype_rows[dtype].kind == UNSIGNED_INT));
}

static inline int64_t dtype_min(tosa_dtype dtype)
{
    return dtype_rows[dtype].kind == UNSIGNED_INT ? 0 : -dtype_max(dtype) - 1;
}

/* UINT8 for INT8 and so on, and back; other types stay as they are. */
tosa_dtype dtype_unsigned(tosa_dtype dtype);
tosa_dtype dtype_signless(tosa_dtype dtype);

/* Between a float type narrower than FP32 and its bits. Encoding rounds to nearest even; a value
 * too large becomes infinite, or NaN in FP8E4M3 and FP8UE8M0. The other MX types saturate, and make
 * 0 of a NaN. */
float narrow_decode(tosa_dtype dtype, uint32_t bits);
uint32_t narrow_encode(tosa_dtype dtype, double value);

/* The first code past the type's finite values, and the least magnitude that rounds to it. */
uint32_t narrow_overflow_code(tosa_dtype dtype);
double narrow_overflow(tosa_dtype dtype);

/* Types of fewer than eight bits, as files pack them: in one stream, with the lowest bits first. */
size_t bits_size(tosa_dtype dtype, size_t count);
void bits_pack(tosa_dtype dtype, const uint8_t *from, uint8_t *to, size_t count);
void bits_unpack(tosa_dtype dtype, const uint8_t *from, uint8_t *to, size_t count);

static inline uint8_t bits_load(tosa_dtype dtype, const uint8_t *stream, size_t index)
{
    size_t width = (size_t)dtype_width(dtype), first = index * width, last = first + width - 1;
    unsigned code = (stream[first / 8] | stream[last / 8] << 8) >> first % 8 & ((1 << width) - 1);
    return (uint8_t)(dtype == TOSA_INT4 ? (code ^ 8) - 8 : code);
}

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
    tosa_dtype bits = dtype_width(dtype) == 16 ? TOSA_UINT16 : TOSA_UINT8;
    return narrow_decode(dtype, (uint32_t)load_int(bits, data, index));
}

/* Rounds once, to nearest even. */
static inline void store_float(tosa_dtype dtype, void *data, size_t index, double value)
{
    if (dtype == TOSA_FP32) {
        ((float *)data)[index] = (float)value;
        return;
    }
    tosa_dtype bits = dtype_width(dtype) == 16 ? TOSA_UINT16 : TOSA_UINT8;
    store_int(bits, data, index, narrow_encode(dtype, value));
}

/* The product of the dimensions, saturating at SIZE_MAX. */
size_t shape_count(int rank, const int64_t shape[]);

/* A shape as a message shows it, such as "[1, 3]": `shape_text(rank, shape).text`. */
struct shape_text {
    char text[160];
};
struct shape_text shape_text(int rank, const int64_t shape[]);
