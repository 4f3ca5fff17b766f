/* Each lane looks at one character and the four before it: enough to check the grammar there and,
 * at a comma, to know the number that it ends. Comparisons give masks of all ones. */
#include "kernels/tensor/digits.h"

#include "kernels/tensor/lanes.h"

INLINE vu8 is(vu8 v, uint8_t character)
{
    return (vu8)(v == character);
}

INLINE vu8 is_digit(vu8 v)
{
    return (vu8)((vu8)(v - '0') <= 9);
}

/* Two lanes at once, which is right as long as neither overflows. */
INLINE vu8 times(vu8 v, uint16_t factor)
{
    return (vu8)((vu16)v * factor);
}

/* Whether all is plain numbers of up to three digits and in range, each with its comma and perhaps
 * spaces after that. The lane of each comma then has the value. */
INLINE bool read_block(const struct digit_reader *reader, vu8 *values, vu8 *commas)
{
    vu8 c[DIGITS_LOOK_BACK + 1];
    unrolled_for (int i = 0; i <= DIGITS_LOOK_BACK; i++)
        c[i] = (vu8)load(reader->at - i);
    vu8 comma = is(c[0], ','), one = is_digit(c[1]);
    vu8 two = one & is_digit(c[2]), three = two & is_digit(c[3]);
    vu8 valid = (comma & one) | (is_digit(c[0]) & ~three & (two | ~is(c[1], '0'))) |
                ((is(c[0], ' ') | is(c[0], '-')) & (is(c[1], ',') | is(c[1], ' ')));

    vu8 negative = is(c[2], '-') | (two & is(c[3], '-')) | (three & is(c[4], '-'));
    vu8 low = (c[1] & 15 & comma) + times(c[2] & 15 & two & comma, 10);
    vu8 hundreds = c[3] & 15 & three & comma, magnitude = low + times(hundreds, 100);
    vu8 limit = (negative & reader->most_negative) | (~negative & reader->most);
    valid &= (vu8)(hundreds <= 2) & (vu8)(low <= magnitude) & (vu8)(magnitude <= limit);

    *values = ((magnitude ^ negative) - negative) & comma;
    *commas = comma;
    return !any_negative((vi32)valid != -1);
}

static void read_digits(struct digit_reader *reader)
{
    enum { AHEAD = 2048 }; /* a long text was written by another core, or long ago */
    struct digit_reader r = *reader;
    vu8 values, commas;
    for (; r.end - r.at >= VECTOR_BYTES && r.full - r.out >= VECTOR_BYTES / 2 &&
           read_block(&r, &values, &commas);
         r.at += VECTOR_BYTES) {
        __builtin_prefetch(r.end - r.at > AHEAD ? r.at + AHEAD : r.at);
        r.out += store_chosen(r.out, values, commas);
    }
    while (r.at > reader->at && r.at[-1] != ',')
        r.at--;
    *reader = r;
}

const struct digit_kernels LEVELED(digit_kernels) = {read_digits};
