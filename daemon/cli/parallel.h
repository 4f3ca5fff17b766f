#pragma once

#include <stddef.h>

/* Calls `work` once for each index below `count`, on up to `threads` workers that are numbered from
 * 0. Work that takes a while gets a progress bar on a terminal, which counts `unit`, unless that is
 * NULL. */
void parallel_for(size_t count, int threads, const char *unit,
                  void (*work)(void *context, int worker, size_t index), void *context);
