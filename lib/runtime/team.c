/*
 * Each worker gets a queue of consecutive chunks, so that it meets the same part of a tensor from
 * step to step, and finds it in its own cache. Whoever runs out steals from the others, so a helper
 * may leave or stall at any time.
 */
#include "runtime/team.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"

enum { MAX_WORKERS = 64, LEADER = 0, SPINS_PER_YIELD = 2048 };

struct queue {
    _Alignas(TOSA_ALIGNMENT) atomic_size_t left; /* chunks that nobody has claimed */
    size_t end;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each line has its own writers. */
struct tosa_team {
    _Atomic uint64_t helpers; /* a bit for each */
    /* A thread reads `job` only while it holds an unfinished chunk, which keeps it from changing.
     */
    _Alignas(TOSA_ALIGNMENT) struct job job;
    uint64_t workers; /* a bit for each that has a queue in the job */
    atomic_bool led, failed;
    _Alignas(TOSA_ALIGNMENT) atomic_size_t unfinished;
    struct queue queues[MAX_WORKERS];
};

struct worker {
    int number;
    void *scratch;
    size_t scratch_size; /* SIZE_MAX if it is lent, and so large enough */
};

tosa_team *tosa_team_new(void)
{
    tosa_team *team = aligned_alloc(TOSA_ALIGNMENT, sizeof *team);
    return team ? memset(team, 0, sizeof *team) : NULL;
}

void tosa_team_free(tosa_team *team)
{
    free(team);
}

void wait_a_little(unsigned *spins)
{
    if (++*spins % SPINS_PER_YIELD == 0)
        sched_yield();
#if defined __x86_64__
    __builtin_ia32_pause();
#elif defined __aarch64__
    __asm__ volatile("isb");
#endif
}

bool tosa_flag_is_set(void *flag)
{
    return atomic_load((atomic_bool *)flag);
}

static bool claim(struct queue *queue, size_t *chunk)
{
    size_t left = atomic_load_explicit(&queue->left, memory_order_relaxed);
    while (left)
        if (atomic_compare_exchange_weak(&queue->left, &left, left - 1)) {
            *chunk = queue->end - left;
            return true;
        }
    return false;
}

static bool claim_any(tosa_team *team, const struct worker *worker, size_t *chunk)
{
    if (claim(&team->queues[worker->number], chunk))
        return true;
    for (uint64_t rest = team->workers; rest; rest &= rest - 1)
        if (claim(&team->queues[__builtin_ctzll(rest)], chunk))
            return true;
    return false;
}

static bool find_scratch(struct worker *worker, size_t size)
{
    if (worker->number == LEADER || size < worker->scratch_size)
        return true;
    free(worker->scratch);
    worker->scratch = aligned_alloc(TOSA_ALIGNMENT, size_aligned(size + 1));
    worker->scratch_size = worker->scratch ? size + 1 : 0;
    return worker->scratch;
}

/* Does `chunk`, which this thread has claimed, and then all that it can claim. */
static void work_from(tosa_team *team, struct worker *worker, size_t chunk)
{
    const struct job *job = &team->job;
    size_t done = 0, after = 0;
    do {
        if (!atomic_load(&team->failed) &&
            !(find_scratch(worker, job->scratch_size) &&
              job->work(job->context, chunk, after, worker->scratch)))
            atomic_store(&team->failed, true);
        after = chunk + 1;
        done++;
    } while (claim_any(team, worker, &chunk));
    atomic_fetch_sub(&team->unfinished, done);
}

int team_lead(tosa_team *team, int most)
{
    uint64_t workers = (atomic_load(&team->helpers) | 1) & UINT64_MAX >> (MAX_WORKERS - most);
    if (workers == 1 || atomic_exchange(&team->led, true))
        return 1;
    team->workers = workers;
    return __builtin_popcountll(workers);
}

bool team_share(tosa_team *team, const struct job *job, size_t chunks)
{
    team->job = *job;
    atomic_store_explicit(&team->failed, false, memory_order_relaxed);
    atomic_store_explicit(&team->unfinished, chunks, memory_order_relaxed);

    size_t count = (size_t)__builtin_popcountll(team->workers), begin = 0, filled = 0;
    for (uint64_t rest = team->workers; rest; rest &= rest - 1) {
        struct queue *queue = &team->queues[__builtin_ctzll(rest)];
        size_t end = (chunks * ++filled + count - 1) / count;
        queue->end = end;
        atomic_store_explicit(&queue->left, end - begin, memory_order_release);
        begin = end;
    }

    size_t chunk;
    struct worker leader = {LEADER};
    if (claim_any(team, &leader, &chunk))
        work_from(team, &leader, chunk);
    for (unsigned spins = 0; atomic_load(&team->unfinished);) {
        wait_a_little(&spins);
        if (spins % SPINS_PER_YIELD == 0)
            job->wait(job->context);
    }
    bool done = !atomic_load(&team->failed);
    atomic_store_explicit(&team->led, false, memory_order_release);
    return done;
}

/* Returns LEADER if the team is full. */
static int join(tosa_team *team)
{
    for (int number = 1; number < MAX_WORKERS; number++)
        if (!(atomic_fetch_or(&team->helpers, UINT64_C(1) << number) >> number & 1))
            return number;
    return LEADER;
}

static void help(tosa_team *team, struct worker *worker, bool (*stay)(void *), void *context)
{
    worker->number = join(team);
    for (unsigned spins = 0; stay(context);) {
        size_t chunk;
        if (worker->number != LEADER && claim(&team->queues[worker->number], &chunk)) {
            work_from(team, worker, chunk);
            spins = 0;
        } else {
            wait_a_little(&spins);
        }
    }
    atomic_fetch_and(&team->helpers, ~(UINT64_C(1) << worker->number));
}

void team_help_with(tosa_team *team, void *scratch, bool (*stay)(void *context), void *context)
{
    /* A plan that needs no scratch may be given none, but only the leader's is NULL. */
    struct worker worker = {.scratch = scratch ? scratch : team, .scratch_size = SIZE_MAX};
    help(team, &worker, stay, context);
}

void tosa_team_help(tosa_team *team, bool (*stay)(void *context), void *context)
{
    struct worker worker = {0};
    help(team, &worker, stay, context);
    free(worker.scratch);
}
