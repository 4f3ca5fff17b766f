/*
 * The budget: one count of all the memory that --memory covers. Any thread may claim from it.
 *
 * Memory is held, or else idle, which means that the cache can evict it. A claim is granted if it
 * fits beside what is held. Eviction is the loop's business, so the budget signals it.
 */
#pragma once

#include <stdatomic.h>
#include <uv.h>

#include <tosa/tosa.h>

enum memory_use {
    MEMORY_PLANS, /* with their graphs, weights and cards */
    MEMORY_ARENAS,
    MEMORY_SESSIONS,
    MEMORY_JOBS,
    MEMORY_BODIES,
    MEMORY_USES
};

struct budget {
    size_t limit;
    size_t target; /* eviction starts here, which leaves room for the program itself */
    atomic_size_t held, idle, uses[MEMORY_USES];
    atomic_size_t freed; /* since memory last went back to the system */
    atomic_bool closed;
    uv_async_t signal;
};

/* `on_signal` is called when there is something to evict, and after budget_signal. */
void budget_init(struct budget *budget, size_t limit);
void budget_start(struct budget *budget, uv_loop_t *loop, uv_async_cb on_signal);
void budget_signal(struct budget *budget);
void budget_close(struct budget *budget);

/* What a claim of `size` must leave free, so that large requests never crowd out small ones. */
size_t budget_headroom(const struct budget *budget, size_t size);

/* The most that could be reserved now. */
size_t budget_room(const struct budget *budget, size_t headroom);

/* Holds bytes if there is room; holds them anyway; and gives them up. */
bool budget_reserve(struct budget *budget, enum memory_use use, size_t size, size_t headroom);
void budget_charge(struct budget *budget, enum memory_use use, size_t size);
void budget_refund(struct budget *budget, enum memory_use use, size_t size);

/* Held bytes turn idle, and back. */
void budget_set_idle(struct budget *budget, size_t size);
void budget_set_held(struct budget *budget, size_t size);

/* The heap keeps what is freed, so it is trimmed before that comes to much of the budget. */
void budget_note_freed(struct budget *budget, size_t size);
void budget_trim(struct budget *budget);

/*
 * The share of one piece of work, which grows as that goes on. One thread at a time uses it.
 *
 * Work never waits for memory, since two that did might wait for each other. It fails, frees what
 * it has, and starts again once the loop has been granted what it `wanted`.
 */
struct claim {
    struct budget *budget;
    enum memory_use use;
    size_t granted, used;
    size_t wanted; /* the total that was refused, or 0 */
};

/* Raises what is granted to `size` in all. */
bool claim_raise(struct claim *claim, size_t size, size_t headroom);

/* Uses `size` bytes more. */
bool claim_use(struct claim *claim, size_t size);

/* Keeps `size` bytes at most, and gives the rest up. */
void claim_lower(struct claim *claim, size_t size);
