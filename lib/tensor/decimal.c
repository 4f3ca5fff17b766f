#include "tensor/decimal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arith.h"
#include "tensor/text.h"

enum { MIN_POWER = -66, MAX_POWER = 55, KEPT_DIGITS = 19 };

static const double powers_of_ten[] = {
    1e-66, 1e-65, 1e-64, 1e-63, 1e-62, 1e-61, 1e-60, 1e-59, 1e-58, 1e-57, 1e-56, 1e-55, 1e-54,
    1e-53, 1e-52, 1e-51, 1e-50, 1e-49, 1e-48, 1e-47, 1e-46, 1e-45, 1e-44, 1e-43, 1e-42, 1e-41,
    1e-40, 1e-39, 1e-38, 1e-37, 1e-36, 1e-35, 1e-34, 1e-33, 1e-32, 1e-31, 1e-30, 1e-29, 1e-28,
    1e-27, 1e-26, 1e-25, 1e-24, 1e-23, 1e-22, 1e-21, 1e-20, 1e-19, 1e-18, 1e-17, 1e-16, 1e-15,
    1e-14, 1e-13, 1e-12, 1e-11, 1e-10, 1e-9,  1e-8,  1e-7,  1e-6,  1e-5,  1e-4,  1e-3,  1e-2,
    1e-1,  1e0,   1e1,   1e2,   1e3,   1e4,   1e5,   1e6,   1e7,   1e8,   1e9,   1e10,  1e11,
    1e12,  1e13,  1e14,  1e15,  1e16,  1e17,  1e18,  1e19,  1e20,  1e21,  1e22,  1e23,  1e24,
    1e25,  1e26,  1e27,  1e28,  1e29,  1e30,  1e31,  1e32,  1e33,  1e34,  1e35,  1e36,  1e37,
    1e38,  1e39,  1e40,  1e41,  1e42,  1e43,  1e44,  1e45,  1e46,  1e47,  1e48,  1e49,  1e50,
    1e51,  1e52,  1e53,  1e54,  1e55};

static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};

static double power_of_ten(int64_t exponent)
{
    return powers_of_ten[clamp_int(exponent, MIN_POWER, MAX_POWER) - MIN_POWER];
}

static bool is_digit(const char *at, const char *end)
{
    return at < end && (unsigned char)(*at - '0') < 10;
}

/* Appends digits to the significand. Those that it has no room for raise the exponent. */
static inline const char *scan_digits(struct decimal *number, const char *at, const char *end)
{
    uint64_t significand = number->significand;
    while (end - at >= 8 && significand < 100000000000) {
        uint64_t digits = load_word(at) ^ EACH_BYTE('0'), others = word_non_digits(digits);
        int count = others ? __builtin_ctzll(others) / 8 : 8, spare = 32 - 4 * count;
        significand = significand * scales[count] + word_to_integer(digits << spare << spare);
        at += count;
        if (!is_digit(at, end)) {
            number->significand = significand;
            return at;
        }
    }
    for (; is_digit(at, end) && significand < 1000000000000000000; at++)
        significand = significand * 10 + (uint64_t)(*at - '0');
    for (; is_digit(at, end); at++) {
        number->exponent++;
        number->cut |= *at != '0';
    }
    number->significand = significand;
    return at;
}

static const char *scan_exponent(struct decimal *number, const char *at, const char *end)
{
    bool negative = at < end && *at == '-';
    at += negative || (at < end && *at == '+');
    if (!is_digit(at, end))
        return NULL;
    int64_t exponent = 0;
    for (; is_digit(at, end); at++)
        exponent = min_int(exponent * 10 + (*at - '0'), INT64_C(1) << 56);
    number->exponent += negative ? -exponent : exponent;
    return at;
}

const char *decimal_scan(struct decimal *number, const char *at, const char *end)
{
    bool negative = at < end && *at == '-';
    at += negative;
    *number = (struct decimal){.negative = negative, .digits = at};
    if (!is_digit(at, end) || (*at == '0' && is_digit(at + 1, end)))
        return NULL;
    at = scan_digits(number, at, end);
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = scan_digits(number, fraction, end);
        if (at == fraction)
            return NULL;
        number->exponent -= at - fraction;
    }
    number->digits_end = at;
    return at < end && (*at | 0x20) == 'e' ? scan_exponent(number, at + 1, end) : at;
}

enum misfit decimal_to_integer(const struct decimal *number, int64_t *value)
{
    uint64_t magnitude = number->significand;
    int64_t exponent = magnitude ? number->exponent : 0;
    for (; exponent < 0 && magnitude % 10 == 0; exponent++)
        magnitude /= 10;
    if (exponent < 0 || (number->cut && number->exponent <= 0))
        return MISFIT_FRACTION;
    for (; exponent > 0; exponent--)
        if (__builtin_mul_overflow(magnitude, 10, &magnitude))
            return MISFIT_RANGE;
    if (magnitude > (uint64_t)INT64_MAX + number->negative)
        return MISFIT_RANGE;
    *value = (int64_t)(number->negative ? -magnitude : magnitude);
    return MISFIT_NONE;
}

/* Spells the magnitude with no decimal point, which strtod reads alike in every locale. No tie
 * between floats has 120 digits, so one more digit stands for all that follow. */
struct spelling {
    char text[160];
};

static struct spelling spell(const struct decimal *number)
{
    struct spelling result = {"0"};
    int length = 0;
    for (const char *at = number->digits; at < number->digits_end; at++) {
        if (*at != '.' && (*at != '0' || (length > 0 && length < 120)) && length <= 120)
            result.text[length++] = *at;
    }
    long long exponent = number->exponent - max_int(length - KEPT_DIGITS, 0);
    length += !length;
    snprintf(result.text + length, sizeof result.text - (size_t)length, "e%lld", exponent);
    return result;
}

/* The product is within three units in the last place of a double. That settles the nearest float
 * unless a tie is as close. */
static inline bool round_quickly(uint64_t significand, int64_t exponent, float *rounded)
{
    double product = (double)significand * power_of_ten(exponent);
    *rounded = (float)(product * (1 - 0x1p-50));
    return *rounded == (float)(product * (1 + 0x1p-50));
}

float decimal_to_float(const struct decimal *number)
{
    float magnitude;
    if (!round_quickly(number->significand, number->exponent, &magnitude))
        magnitude = strtof(spell(number).text, NULL);
    return copysignf(magnitude, (float)-number->negative);
}

double decimal_to_double(const struct decimal *number)
{
    return copysign(strtod(spell(number).text, NULL), -number->negative);
}

double decimal_to_narrow(const struct decimal *number)
{
    /* Every tie between narrower floats is an FP32 whose low 12 bits are zero. */
    float rounded = decimal_to_float(number);
    uint32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    if (bits & 0xfff || rounded == 0)
        return rounded;
    return decimal_to_double(number);
}

static inline bool reads_back(uint32_t significand, int exponent, float value)
{
    float rounded;
    if (round_quickly(significand, exponent, &rounded))
        return rounded == value;
    char text[32];
    snprintf(text, sizeof text, "%ue%d", significand, exponent);
    return strtof(text, NULL) == value;
}

static inline uint32_t nearest(float value, int exponent)
{
    return (uint32_t)(value * power_of_ten(-exponent) + 0x1p52 - 0x1p52);
}

/* Starts from the first power of ten that is wider than the gap between floats. At most one of its
 * multiples reads back, and otherwise the nearest multiple of the next power does. */
static uint32_t shortest(float value, int *exponent)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    int gap = (int)max_int(bits >> 23, 1) - 150;
    *exponent = gap * 78913 >> 18; /* log10(2) */
    if (bits << 9) {
        uint32_t coarse = nearest(value, *exponent + 1), fine = nearest(value, *exponent);
        return fine + ((10 * coarse - fine) & -(uint32_t)reads_back(coarse, *exponent + 1, value));
    }
    /* Below a power of two the gap is half as wide, so the nearest may fail and the next do. */
    for (++*exponent;; --*exponent)
        for (uint32_t up = 0; up <= 1; up++)
            if (reads_back(nearest(value, *exponent) + up, *exponent, value))
                return nearest(value, *exponent) + up;
}

char *decimal_write_large(char *out, uint64_t magnitude)
{
    uint64_t high = magnitude / 100000000, top = high / 100000000;
    out = decimal_write_small(out, (uint32_t)(top ? top : high));
    if (top)
        out = store_word(out, integer_to_word((uint32_t)(high % 100000000)) | EACH_BYTE('0'));
    return store_word(out, integer_to_word((uint32_t)(magnitude % 100000000)) | EACH_BYTE('0'));
}

/* Pads a significand to nine digits. Nearly all have seven or more, and take no branch. */
static inline uint32_t pad_to_nine(uint32_t significand, int *exponent)
{
    for (; significand < 1000000; --*exponent)
        significand *= 10;
    int missing = (significand < 10000000) + (significand < 100000000);
    *exponent -= missing;
    return significand * scales[missing];
}

char *decimal_write_float(char *out, float value)
{
    *out = '-';
    out += signbit(value) != 0;
    if (value == 0)
        return put_bytes(out, "0.0", 3);
    int exponent;
    uint32_t significand = pad_to_nine(shortest(fabsf(value), &exponent), &exponent);
    uint64_t rest = integer_to_word(significand % 100000000);
    int count = rest ? 9 - __builtin_clzll(rest) / 8 : 1, point = 9 + exponent;
    char first = (char)('0' + significand / 100000000);

    if (point > -4 && point <= 0) {
        store_word(out, load_word("0.000000"));
        out[2 - point] = first;
        store_word(out + 3 - point, rest | EACH_BYTE('0'));
        return out + 2 - point + count;
    }
    bool fixed = point > 0 && point <= 9;
    int whole = fixed ? point : 1, half_shift = 4 * (whole - 1);
    out[0] = first;
    store_word(out + 1, rest | EACH_BYTE('0'));
    out[whole] = '.';
    store_word(out + whole + 1, rest >> half_shift >> half_shift | EACH_BYTE('0'));
    if (fixed)
        return out + 1 + max_int(count, whole + 1);
    out += count + (count > 1);
    *out++ = 'e';
    return decimal_write_integer(out, point - 1);
}

char *decimal_write_double(char *out, double value)
{
    char text[40];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    /* Whatever follows the whole digits and is no exponent is the locale's decimal point. */
    size_t whole = strspn(text, "-0123456789"), point = strcspn(text + whole, "e0123456789");
    return out + sprintf(out, "%.*s%s%s", (int)whole, text, point ? "." : "", text + whole + point);
}
