#include "kernels/layer/float_scale.h"

#include <math.h>

#include "base/arith.h"

/* The floats that are the integers, the bits of the first, and the value of FLOAT_ZERO. */
enum { FIRST = 1 << 23, END = 1 << 24, FIRST_BITS = 0x4b000000, MIDDLE = 3 << 22 };

/* floor((sum * multiplier + addend) / 2^shift), clamped from `low` to `high`, before its zero
 * point. Over the sums from `least` to `most` it steps up to `first`, and so on to `last`. */
struct stairs {
    int64_t multiplier, addend;
    int shift;
    int32_t zero_point, low, high;
    int64_t least, most, first, last;
};

static int64_t floor_of(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

/* The least sum whose result is at least `k`. */
static int64_t step_at(const struct stairs *s, int64_t k)
{
    return -floor_of(s->addend - k * (INT64_C(1) << s->shift), s->multiplier);
}

/* The addends from `low` to `high` with which another multiplier has the same steps, and no sum
 * lies exactly on one. */
static void find_addends(const struct stairs *s, int64_t multiplier, int64_t *low, int64_t *high)
{
    int64_t one = INT64_C(1) << s->shift, sum = step_at(s, s->first);
    int64_t short_stair = one / s->multiplier, rest = one % s->multiplier;
    int64_t excess = sum * s->multiplier + s->addend - s->first * one;
    int64_t lack = s->first * one - sum * multiplier, least = lack, most = lack;
    for (int64_t k = s->first; k < s->last; k++) {
        int64_t longer = -(int64_t)(excess < rest);
        excess += (longer & s->multiplier) - rest;
        lack += one - short_stair * multiplier - (longer & multiplier);
        least = min_int(least, lack);
        most = max_int(most, lack);
    }
    *low = most + 1;
    *high = least + multiplier - 1;
}

/* The least x for which a * x modulo m lies from `low` to `high`, which are less than m; or -1 if
 * there is none with a * x below about 2^48. It descends as Euclid's algorithm does. */
static int64_t first_hit(int64_t a, int64_t m, int64_t low, int64_t high)
{
    if (!a || !low)
        return low ? -1 : 0;
    if (divide_up(low, a) * a <= high)
        return divide_up(low, a);
    int64_t laps = first_hit(m % a, a, a - high % a, a - low % a);
    return laps < 0 || laps > (INT64_C(1) << 48) / m ? -1 : divide_up(low + laps * m, a);
}

static int64_t result_of(const struct stairs *s, int64_t sum)
{
    return (sum * s->multiplier + s->addend) >> s->shift;
}

/* Sets the steps that sums from `least` to `most` take within the bounds. */
static struct stairs between(struct stairs s, int64_t least, int64_t most)
{
    s.least = least;
    s.most = most;
    s.first = clamp_int(result_of(&s, least), s.low, s.high) + 1;
    s.last = clamp_int(result_of(&s, most), s.low, s.high);
    return s;
}

static int64_t result_in_floats(const struct stairs *s, float gain, struct float_side side,
                                int64_t sum)
{
    union {
        uint32_t bits;
        float value;
    } f = {(uint32_t)sum + side.start};
    f.value = fmaf(f.value, gain, side.offset);
    return clamp_int((int64_t)f.bits - FLOAT_ZERO - s->zero_point, s->low, s->high);
}

/*
 * The float is f = sum + base, and rounding adds a half. So the addend that it comes to is
 * base * multiplier + 2^(shift - 1), and whole results besides, which the offset takes away.
 *
 * A sum within 2^29 of the steps is still some positive float, which grows with it. So does the
 * result, since a gain of under a half keeps the offset positive: the two ends vouch for the rest.
 */
static bool find_side(const struct stairs *s, int64_t multiplier, int64_t unit, float gain,
                      struct float_side *side)
{
    if (s->first > s->last)
        return false;
    int64_t low, high, one = INT64_C(1) << s->shift;
    find_addends(s, multiplier, &low, &high);
    int64_t base = FIRST - (step_at(s, s->first) - 1), addend = base * multiplier + one / 2;
    int64_t from = (low - addend) & (one - 1), to = from + (high - low);
    if (low > high || to >= one || divide_up(from, unit) > to / unit)
        return false;
    int64_t more = first_hit(multiplier / unit, one / unit, divide_up(from, unit), to / unit);
    if (more < 0 || base + more + step_at(s, s->last) >= END)
        return false;
    int64_t wholes = (addend + more * multiplier - low) >> s->shift;
    *side = (struct float_side){(uint32_t)(FIRST_BITS + base + more - FIRST),
                                (float)(MIDDLE + s->zero_point - wholes)};
    return result_in_floats(s, gain, *side, s->least) == s->first - 1 &&
           result_in_floats(s, gain, *side, s->most) == s->last;
}

static bool try_multiplier(const struct stairs *all, bool away, int64_t multiplier, int64_t unit,
                           struct float_scale *found)
{
    struct stairs positive = away ? between(*all, 0, all->most) : *all, negative = *all;
    found->gain = ldexpf((float)multiplier, -all->shift);
    if (!find_side(&positive, multiplier, unit, found->gain, &found->positive))
        return false;
    found->negative = found->positive;
    if (!away)
        return true;
    negative.addend -= INT64_C(1) << 31;
    negative = between(negative, all->least, -1);
    return find_side(&negative, multiplier, unit, found->gain, &found->negative);
}

bool find_float_scale(struct channel_scale scale, int32_t zero_point, int32_t low, int32_t high,
                      struct float_scale *found)
{
    if (scale.left > scale.away || (int64_t)scale.most_sum - scale.least_sum >= 1 << 29)
        return false;
    struct stairs s = {scale.multiplier, .shift = 32 + scale.right - scale.left, zero_point,
                       low - zero_point, high - zero_point};
    s.addend = (INT64_C(1) << (s.shift - 1)) + scale.nudge * (INT64_C(1) << 30);
    s = between(s, scale.least_sum, scale.most_sum);
    if (scale.is_fixed || (s.first > s.last && !scale.away)) {
        int64_t result = scale.is_fixed ? clamp_int(scale.multiplier, s.low, s.high) : s.last;
        struct float_side side = {(uint32_t)FLOAT_ZERO - (uint32_t)scale.least_sum,
                                  (float)(MIDDLE + zero_point + result)};
        *found = (struct float_scale){0, side, side};
        return true;
    }
    int64_t unit = 1; /* of a float's last bit */
    while (s.multiplier / unit >= END)
        unit *= 2;
    int64_t nearest = (s.multiplier + unit / 2) / unit * unit;
    return try_multiplier(&s, scale.away, nearest, unit, found) ||
           try_multiplier(&s, scale.away, nearest + (nearest > s.multiplier ? -unit : unit), unit,
                          found);
}
