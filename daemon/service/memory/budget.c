#include "service/memory/budget.h"

#include <malloc.h>
#include <sys/param.h>

#include "util/machine.h"
#include "util/size.h"

enum { SMALL_CLAIM = 256 << 10 };

void budget_init(struct budget *budget, size_t limit)
{
    /* One heap, so that any thread reuses what another freed. Bodies and sessions' caches come from
     * it without page faults; budget_trim gives it back. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, MIN(limit / 32, 32 << 20));
    mallopt(M_TRIM_THRESHOLD, MIN(limit / 16, 64 << 20));
    malloc_trim(0);
    *budget =
        (struct budget){.limit = limit, .target = limit - MIN(machine_resident_size(), limit / 2)};
}

void budget_start(struct budget *budget, uv_loop_t *loop, uv_async_cb on_signal)
{
    uv_async_init(loop, &budget->signal, on_signal);
    uv_unref((uv_handle_t *)&budget->signal);
}

void budget_signal(struct budget *budget)
{
    if (!budget->closed)
        uv_async_send(&budget->signal);
}

void budget_close(struct budget *budget)
{
    budget->closed = true;
    uv_close((uv_handle_t *)&budget->signal, NULL);
}

size_t budget_headroom(const struct budget *budget, size_t size)
{
    return size > SMALL_CLAIM ? budget->limit / 16 : 0;
}

size_t budget_room(const struct budget *budget, size_t headroom)
{
    return size_subtract(budget->limit, budget->held + headroom);
}

static void note_use(struct budget *budget, enum memory_use use, size_t size)
{
    budget->uses[use] += size;
    size_t idle = budget->idle;
    if (idle && budget->held + idle > budget->target)
        budget_signal(budget);
}

bool budget_reserve(struct budget *budget, enum memory_use use, size_t size, size_t headroom)
{
    size_t held = budget->held;
    do {
        if (size > size_subtract(budget->limit, held + headroom))
            return false;
    } while (!atomic_compare_exchange_weak(&budget->held, &held, held + size));
    note_use(budget, use, size);
    return true;
}

void budget_charge(struct budget *budget, enum memory_use use, size_t size)
{
    budget->held += size;
    note_use(budget, use, size);
}

void budget_refund(struct budget *budget, enum memory_use use, size_t size)
{
    budget->uses[use] -= size;
    budget->held -= size;
}

void budget_set_idle(struct budget *budget, size_t size)
{
    budget->held -= size;
    budget->idle += size;
}

void budget_set_held(struct budget *budget, size_t size)
{
    budget->idle -= size;
    budget->held += size;
}

void budget_trim(struct budget *budget)
{
    budget->freed = 0;
    malloc_trim(0);
}

void budget_note_freed(struct budget *budget, size_t size)
{
    if (atomic_fetch_add(&budget->freed, size) + size > budget->limit / 16)
        budget_trim(budget);
}

/* Claims */

bool claim_raise(struct claim *claim, size_t size, size_t headroom)
{
    if (size <= claim->granted)
        return true;
    if (!budget_reserve(claim->budget, claim->use, size - claim->granted, headroom))
        return false;
    claim->granted = size;
    return true;
}

bool claim_use(struct claim *claim, size_t size)
{
    size_t total = size_add(claim->used, size);
    if (!claim_raise(claim, total, budget_headroom(claim->budget, total))) {
        claim->wanted = total;
        return false;
    }
    claim->used = total;
    return true;
}

void claim_lower(struct claim *claim, size_t size)
{
    if (size < claim->granted) {
        budget_refund(claim->budget, claim->use, claim->granted - size);
        claim->granted = size;
    }
    claim->used = MIN(claim->used, size);
}
