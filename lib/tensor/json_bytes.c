/* Long lists of 8-bit integers, such as pictures, sixteen characters at a time. Each lane looks at
 * one character and the four before it: enough to check the grammar there and, at a comma, to know
 * the number that it ends. Comparisons give masks of all ones. */
#include <string.h>

#include "tensor/json_numbers.h"

enum { LANES = 16, LOOK_BACK = 4 };

typedef uint8_t bytes __attribute__((vector_size(LANES)));
typedef uint16_t pairs __attribute__((vector_size(LANES)));
typedef uint64_t halves __attribute__((vector_size(LANES)));

static inline bytes load(const char *at)
{
    bytes lanes;
    memcpy(&lanes, at, sizeof lanes);
    return lanes;
}

static inline bytes is(bytes lanes, uint8_t character)
{
    return (bytes)(lanes == character);
}

static inline bytes is_digit(bytes lanes)
{
    return (bytes)((bytes)(lanes - '0') <= 9);
}

/* Two lanes at once, which is right as long as neither overflows. */
static inline bytes times(bytes lanes, uint16_t factor)
{
    return (bytes)((pairs)lanes * factor);
}

/* Whether all is plain numbers of up to three digits and in range, each with its comma and perhaps
 * spaces after that. No two commas are neighbours, so a pair of lanes ends one number at most: its
 * slot has the value in the low byte, and in the high byte 1 if there is one. */
static inline bool read_block(const char *at, uint8_t most_negative, uint8_t most, pairs *slots)
{
    bytes c0 = load(at), c1 = load(at - 1), c2 = load(at - 2), c3 = load(at - 3), c4 = load(at - 4);
    bytes comma = is(c0, ','), one = is_digit(c1), two = one & is_digit(c2),
          three = two & is_digit(c3);
    bytes valid = (comma & one) | (is_digit(c0) & ~three & (two | ~is(c1, '0'))) |
                  ((is(c0, ' ') | is(c0, '-')) & (is(c1, ',') | is(c1, ' ')));

    bytes negative = is(c2, '-') | (two & is(c3, '-')) | (three & is(c4, '-'));
    bytes low = (c1 & 15 & comma) + times(c2 & 15 & two & comma, 10);
    bytes hundreds = c3 & 15 & three & comma, magnitude = low + times(hundreds, 100);
    bytes limit = (negative & most_negative) | (~negative & most);
    valid &= (bytes)(hundreds <= 2) & (bytes)(low <= magnitude) & (bytes)(magnitude <= limit);

    pairs values = (pairs)((magnitude ^ negative) - negative), ends = (pairs)comma;
    *slots = ((values | values >> 8) & 0xff) | ((ends | ends << 8) & 0x100);
    return (((halves)valid)[0] & ((halves)valid)[1]) == UINT64_MAX;
}

void json_bytes(struct json *json, struct numbers *numbers)
{
    const char *start = json->at, *at = start, *end = json->end;
    if (at - json->start < LOOK_BACK || at[-1] != ',')
        return;
    uint8_t most_negative = (uint8_t)-numbers->conversion.min,
            most = (uint8_t)numbers->conversion.max;
    uint8_t *data = numbers->data;
    size_t count = numbers->extent.count, capacity = numbers->capacity;
    pairs slots;
    for (; end - at >= LANES && capacity - count >= LANES / 2 &&
           read_block(at, most_negative, most, &slots);
         at += LANES) {
#pragma GCC unroll 8
        for (int i = 0; i < LANES / 2; i++) {
            data[count] = (uint8_t)slots[i];
            count += slots[i] >> 8;
        }
    }
    while (at > start && at[-1] != ',')
        at--;
    json->at = at;
    numbers->extent.count = count;
}
