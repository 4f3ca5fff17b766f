/* Work on several threads, and its progress on a terminal. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

/* Counts work that is done. Once that takes a while, a terminal gets a bar that counts `unit`. */
struct progress {
    const char *unit; /* NULL for no bar */
    size_t count;
    atomic_size_t done;
    double start_ms, drawn_ms;
};

struct progress progress_start(size_t count, const char *unit);
void progress_step(struct progress *progress, int worker); /* worker 0 draws */
void progress_end(const struct progress *progress);

/* Calls `work` on up to `threads` workers, as many as can start. The caller is worker 0. */
void parallel_run(int threads, void (*work)(void *context, int worker), void *context);

/* Calls `work` once for each index below `count`. If it fails for several, the failure of the
 * lowest index is the one that ends the process. */
void parallel_for(size_t count, int threads, const char *unit,
                  void (*work)(void *context, int worker, size_t index), void *context);
