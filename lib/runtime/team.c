/*
 * Threads that share a step. Each seat is dealt a run of consecutive chunks, so that a thread meets
 * the same part of a tensor from step to step, and finds it in its own cache. Whoever runs out
 * takes from the others, so a helper may leave or stall at any time.
 */
#include "runtime/team.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { SEATS = 64, SPINS_PER_YIELD = 2048 };

struct hand {
    _Alignas(TOSA_ALIGNMENT) atomic_size_t left; /* chunks that nobody has claimed */
    size_t end;
};

struct job {
    chunk_fn *work;
    void *context;
    uint64_t dealt; /* a bit per seat that got a hand */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each line has its own writers. */
struct tosa_team {
    _Atomic uint64_t seated; /* a bit per helper */
    /* A thread reads `job` only while it holds an unfinished chunk, which keeps it from changing.
     */
    _Alignas(TOSA_ALIGNMENT) struct job job;
    atomic_bool failed;
    _Alignas(TOSA_ALIGNMENT) atomic_size_t unfinished;
    struct hand hands[SEATS];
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

static void wait_a_little(unsigned *spins)
{
    if (++*spins % SPINS_PER_YIELD == 0)
        sched_yield();
#if defined __x86_64__
    __builtin_ia32_pause();
#elif defined __aarch64__
    __asm__ volatile("isb");
#endif
}

static bool claim(struct hand *hand, size_t *chunk)
{
    size_t left = atomic_load_explicit(&hand->left, memory_order_relaxed);
    while (left)
        if (atomic_compare_exchange_weak(&hand->left, &left, left - 1)) {
            *chunk = hand->end - left;
            return true;
        }
    return false;
}

static bool claim_any(tosa_team *team, int seat, size_t *chunk)
{
    if (claim(&team->hands[seat], chunk))
        return true;
    for (uint64_t rest = team->job.dealt; rest; rest &= rest - 1)
        if (claim(&team->hands[__builtin_ctzll(rest)], chunk))
            return true;
    return false;
}

/* Does `chunk`, which this thread has claimed, and then all that it can claim. */
static void work_from(tosa_team *team, int seat, size_t chunk)
{
    size_t done = 0;
    do {
        if (!atomic_load(&team->failed) && !team->job.work(team->job.context, chunk, seat))
            atomic_store(&team->failed, true);
        done++;
    } while (claim_any(team, seat, &chunk));
    atomic_fetch_sub(&team->unfinished, done);
}

static uint64_t present(const tosa_team *team, int seats)
{
    return (atomic_load(&team->seated) | 1) & UINT64_MAX >> (SEATS - seats);
}

int team_size(const tosa_team *team, int seats)
{
    return __builtin_popcountll(present(team, seats));
}

bool team_share(tosa_team *team, int seats, size_t chunks, chunk_fn *work, void *context)
{
    team->job = (struct job){work, context, present(team, seats)};
    atomic_store_explicit(&team->failed, false, memory_order_relaxed);
    atomic_store_explicit(&team->unfinished, chunks, memory_order_relaxed);

    size_t players = (size_t)__builtin_popcountll(team->job.dealt), begin = 0, dealt = 0;
    for (uint64_t rest = team->job.dealt; rest; rest &= rest - 1) {
        struct hand *hand = &team->hands[__builtin_ctzll(rest)];
        size_t end = (chunks * ++dealt + players - 1) / players;
        hand->end = end;
        atomic_store_explicit(&hand->left, end - begin, memory_order_release);
        begin = end;
    }

    size_t chunk;
    if (claim_any(team, 0, &chunk))
        work_from(team, 0, chunk);
    for (unsigned spins = 0; atomic_load(&team->unfinished);)
        wait_a_little(&spins);
    return !atomic_load(&team->failed);
}

/* Returns 0 if every seat is taken. */
static int take_seat(tosa_team *team)
{
    for (int seat = 1; seat < SEATS; seat++)
        if (!(atomic_fetch_or(&team->seated, UINT64_C(1) << seat) >> seat & 1))
            return seat;
    return 0;
}

void tosa_team_help(tosa_team *team, bool (*stay)(void *context), void *context)
{
    int seat = take_seat(team);
    for (unsigned spins = 0; stay(context);) {
        size_t chunk;
        if (seat && claim(&team->hands[seat], &chunk)) {
            work_from(team, seat, chunk);
            spins = 0;
        } else {
            wait_a_little(&spins);
        }
    }
    atomic_fetch_and(&team->seated, ~(UINT64_C(1) << seat));
}
