/* Holds each RESCALE that is done in floats to TOSA's formula, on both sides of every step. */
#include <math.h>
#include <stdio.h>

#include "base/arith.h"
#include "kernels/layer/float_scale.h"
#include "support/random.h"

struct example {
    int64_t multiplier, shift, zero_point, low, high, least, most;
    bool twice;
};

static int64_t in_tosa(const struct example *e, int64_t sum)
{
    int64_t round = INT64_C(1) << (e->shift - 1);
    if (e->twice)
        round += sum >= 0 ? 1 << 30 : -(1 << 30);
    return clamp_int(((sum * e->multiplier + round) >> e->shift) + e->zero_point, e->low, e->high);
}

static int64_t in_floats(const struct example *e, struct float_scale scale, int64_t sum)
{
    struct float_side side = sum < 0 ? scale.negative : scale.positive;
    union {
        uint32_t bits;
        float value;
    } f = {(uint32_t)sum + side.start};
    f.value = fmaf(f.value, scale.gain, side.offset);
    return clamp_int((int32_t)(f.bits - FLOAT_ZERO), e->low, e->high);
}

static bool find(const struct example *e, struct float_scale *found)
{
    bool away = e->twice && e->least < 0 && e->most >= 0;
    int nudge = !e->twice ? 0 : e->most < 0 ? -1 : 1;
    struct channel_scale scale = {(int32_t)e->multiplier,
                                  away,
                                  (uint8_t)(e->shift + away - 32),
                                  (int8_t)nudge,
                                  away,
                                  false,
                                  (int32_t)e->least,
                                  (int32_t)e->most};
    return find_float_scale(scale, (int32_t)e->zero_point, (int32_t)e->low, (int32_t)e->high,
                            found);
}

/* Both grow with the sum. So where both have one value at the ends of a range, they agree on it. */
static bool agree(const struct example *e, struct float_scale scale, int64_t least, int64_t most)
{
    int64_t first = in_tosa(e, least), last = in_tosa(e, most), middle = least + (most - least) / 2;
    if (first != in_floats(e, scale, least) || last != in_floats(e, scale, most))
        return false;
    return (first == last && (least < 0) == (most < 0)) ||
           (agree(e, scale, least, middle) && agree(e, scale, middle + 1, most));
}

/* Trained networks have scales of 2^-4 to 2^-9 where the search is made. The others have few bits,
 * tiny scales, or sums that take just some of the steps. */
static struct example pick_example(uint64_t *seed, bool usual)
{
    struct example e = {random_int(seed, 1 << 30, INT32_MAX),
                        random_int(seed, 35, 39),
                        random_int(seed, -128, 127),
                        INT8_MIN,
                        INT8_MAX,
                        -(1 << 22),
                        1 << 22,
                        random_int(seed, 0, 1)};
    if (usual)
        return e;
    e.multiplier = max_int(e.multiplier & -(INT64_C(1) << random_int(seed, 0, 30)), 1) >>
                   (random_int(seed, 0, 3) ? 0 : random_int(seed, 0, 16));
    e.shift = random_int(seed, 32, random_int(seed, 0, 3) ? 46 : 61);
    e.low = random_int(seed, 0, 1) ? INT8_MIN : random_int(seed, -128, 127);
    e.high = random_int(seed, 0, 1) ? INT8_MAX : random_int(seed, e.low, 127);
    int64_t reach = INT64_C(1) << random_int(seed, 1, 30);
    e.least = random_int(seed, -reach, reach / 4);
    e.most = random_int(seed, e.least, reach - 1);
    return e;
}

int main(void)
{
    enum { EACH = 10000 };
    int found[2] = {0};
    for (int i = 0; i < 2 * EACH; i++) {
        struct example e = pick_example(&(uint64_t){i}, i % 2);
        struct float_scale scale;
        if (!find(&e, &scale))
            continue;
        found[i % 2]++;
        if (!agree(&e, scale, e.least, e.most)) {
            printf("FAILED example %d\n", i);
            return 1;
        }
    }
    printf("%d passed: %d usual scales of %d, and %d others\n", found[0] + found[1], found[1], EACH,
           found[0]);
    return found[1] < EACH * 99 / 100 || found[0] < EACH / 2;
}
