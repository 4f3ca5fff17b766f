/* Working memory for threads. A thread takes an arena for as long as it computes, whatever the
 * model, so there are never more of them than threads. Any thread may call these. */
#pragma once

#include "service/memory/budget.h"
#include "util/list.h"

struct arena {
    struct list link;
    size_t size;
    _Alignas(TOSA_ALIGNMENT) char data[];
};

struct arenas {
    struct budget *budget;
    uv_mutex_t lock;
    struct list spares; /* idle in the budget; the oldest first */
};

void arenas_init(struct arenas *arenas, struct budget *budget);

/* NULL if there is no room. */
struct arena *arenas_take(struct arenas *arenas, size_t size, size_t headroom);

/* `arena` may be NULL. */
void arenas_return(struct arenas *arenas, struct arena *arena);

/* Frees the oldest spare, if there is any. */
bool arenas_evict(struct arenas *arenas);
