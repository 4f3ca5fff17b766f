/* Numbers to and from decimal digits, eight at a time where that pays. A word holds one digit per
 * byte, the first in its low byte. */
#pragma once

#include <string.h>

#include "tensor/convert.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

enum { DECIMAL_SLACK = 32 }; /* a writer may scribble this far from where it starts */

/* significand * 10^exponent, to 19 digits. */
struct decimal {
    uint64_t significand;
    int64_t exponent;
    bool negative;
    bool cut; /* one of the further digits is not zero */
    const char *digits, *digits_end;
};

/* Reads a number by JSON's grammar. Returns its end, or NULL if there is none. */
const char *decimal_scan(struct decimal *number, const char *at, const char *end);

enum misfit decimal_to_integer(const struct decimal *number, int64_t *value);
float decimal_to_float(const struct decimal *number); /* correctly rounded */

double decimal_to_double(const struct decimal *number);

/* A value that rounds to FP16, BF16 or FP8 as the nearest double would. */
double decimal_to_narrow(const struct decimal *number);

/* The fewest digits that read back as this finite value, in at most 15 characters. */
char *decimal_write_float(char *out, float value);

/* The same for a double, in at most 24 characters, and slowly. */
char *decimal_write_double(char *out, double value);

static inline uint64_t load_word(const void *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline char *store_word(char *out, uint64_t word)
{
    memcpy(out, &word, sizeof word);
    return out + sizeof word;
}

/* Flags the bytes above 9. Only the lowest flag is reliable. */
static inline uint64_t word_non_digits(uint64_t word)
{
    return ((word + EACH_BYTE(0x80 - 10)) | word) & EACH_BYTE(0x80);
}

/* Each step merges neighbouring lanes: into pairs, fours and then all eight. */
static inline uint32_t word_to_integer(uint64_t word)
{
    word = (word * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff;
    word = (word * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
    return (uint32_t)(word * (UINT64_C(10000) << 32 | 1) >> 32);
}

/* Each step halves the lanes, dividing by a multiplication that is exact in their range. */
static inline uint64_t integer_to_word(uint32_t value)
{
    uint64_t high = value / 10000, word = high | (value - high * 10000) << 32;
    high = (word * 10486 >> 20) & 0x0000007f0000007f;
    word = high | (word - high * 100) << 16;
    high = (word * 103 >> 10) & 0x000f000f000f000f;
    return high | (word - high * 10) << 8;
}

/* For magnitudes below 10^8, and for the others. */
static inline char *decimal_write_small(char *out, uint32_t magnitude)
{
    uint64_t word = integer_to_word(magnitude);
    int zeros = __builtin_ctzll(word | UINT64_C(1) << 56) / 8;
    return store_word(out, (word | EACH_BYTE('0')) >> 8 * zeros) - zeros;
}

char *decimal_write_large(char *out, uint64_t magnitude);

static inline char *decimal_write_integer(char *out, int64_t value)
{
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    *out = '-';
    out += value < 0;
    return magnitude < 100000000 ? decimal_write_small(out, (uint32_t)magnitude)
                                 : decimal_write_large(out, magnitude);
}
