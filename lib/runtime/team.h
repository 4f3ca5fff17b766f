#pragma once

#include <tosa/tosa.h>

/* Does one of a job's chunks, on the thread at `seat`. The caller of team_share sits at 0. */
typedef bool chunk_fn(void *context, size_t chunk, int seat);

/* How many threads would share a job now, the caller included. Seats from `seats` up stay out. */
int team_size(const tosa_team *team, int seats);

/* Does each chunk once, and returns when all have ended. After a chunk fails the others are
 * skipped, and the result is false. */
bool team_share(tosa_team *team, int seats, size_t chunks, chunk_fn *work, void *context);
