#include "runtime/grain.h"

#include <math.h>

enum {
    ROUND = 4,     /* runs with one grain. The fastest counts, since the first finds cold caches */
    PATIENCE = 64, /* rounds until a grain is tried again; more, the slower it was */
};

static const double grains[N_GRAINS] = {USUAL_GRAIN, FINEST_GRAIN, 4 * USUAL_GRAIN, INFINITY};

double grain_choose(struct grain_trials *trials, bool *timed)
{
    *timed = !atomic_exchange(&trials->busy, true);
    return grains[*timed ? trials->current : atomic_load(&trials->best)];
}

/* Trying a slower grain costs under 1% of the time. */
static void end_round(struct grain_trials *t)
{
    int tried = t->current;
    t->rounds++;
    t->ms[tried] = t->fastest;
    if (t->ms[tried] < 0.98 * t->ms[t->best]) {
        t->due[t->best] = t->rounds + PATIENCE / 8; /* its last round may have been disturbed */
        t->best = tried;
    } else if (tried != t->best) {
        double loss = fmin(t->ms[tried] / t->ms[t->best] - 1, 4);
        t->due[tried] = t->rounds + (size_t)(PATIENCE * (1 + 8 * fmax(loss, 0)));
    }
    t->current = t->best;
    for (int i = N_GRAINS; i-- > 0;)
        if (i != t->best && t->due[i] <= t->rounds)
            t->current = i;
}

void grain_record(struct grain_trials *trials, double ms)
{
    if (isfinite(ms)) {
        trials->fastest = trials->runs ? fmin(trials->fastest, ms) : ms;
        trials->runs = (trials->runs + 1) % ROUND;
        if (!trials->runs)
            end_round(trials);
    }
    atomic_store(&trials->busy, false);
}
