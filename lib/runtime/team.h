/* Threads that share the steps of a run: one leads, and the others help. */
#pragma once

#include <tosa/tosa.h>

struct job {
    /* Does one chunk. `scratch` is the helper's own, and NULL on the leader's thread. It is as
     * chunk `after` - 1 left it, unless `after` is 0. */
    bool (*work)(void *context, size_t chunk, size_t after, void *scratch);
    void (*wait)(void *context); /* called now and then, while the leader waits for helpers */
    void *context;
    size_t scratch_size;
};

/* How many threads, up to `most`, would share a job now, the caller included. If that is more than
 * one, the caller has become the team's leader, and must call team_share. */
int team_lead(tosa_team *team, int most);

/* Does each chunk once, returns when all have ended, and gives up the lead. After a chunk fails the
 * others are skipped, and the result is false. */
bool team_share(tosa_team *team, const struct job *job, size_t chunks);

/* As tosa_team_help, with scratch memory that is large enough for every job. */
void team_help_with(tosa_team *team, void *scratch, bool (*stay)(void *context), void *context);

/* For a loop that spins. `spins` starts at 0. */
void wait_a_little(unsigned *spins);
