/* Learning which steps to share, on made-up times. */
#include <math.h>

#include "runtime/grain.h"
#include "suite.h"

/* The mean time of runs that take `alone` on one thread, and `shared` with any finite grain. */
static double mean_time(struct grain_trials *trials, int runs, double alone, double shared)
{
    double total = 0;
    for (int i = 0; i < runs; i++) {
        bool timed;
        double ms = isfinite(grain_choose(trials, &timed)) ? shared : alone;
        assert_true(timed);
        grain_record(trials, ms);
        total += ms;
    }
    return total / runs;
}

static void follows_what_pays(void **state)
{
    (void)state;
    struct grain_trials trials = {0};
    assert_true(mean_time(&trials, 10000, 1, 0.5) < 0.505);
    assert_true(mean_time(&trials, 20000, 1, 1.8) < 1.1); /* the helper has moved away */
    assert_true(mean_time(&trials, 10000, 1, 1.8) < 1.01);
    assert_true(mean_time(&trials, 20000, 1, 0.5) < 0.55);
}

static void one_run_at_a_time_is_timed(void **state)
{
    (void)state;
    struct grain_trials trials = {0};
    bool first, second;
    grain_choose(&trials, &first);
    assert_true(grain_choose(&trials, &second) == USUAL_GRAIN);
    assert_true(first && !second);
}

int test_grains(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_what_pays),
        cmocka_unit_test(one_run_at_a_time_is_timed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
