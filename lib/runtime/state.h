/*
 * The variables during one run. They are changed where the caller keeps them, and what a change
 * overwrites goes to a journal first, so that a run that fails can put it back.
 */
#pragma once

#include "compile/plan.h"

struct state {
    const tosa_plan *plan;
    char *bytes;
    char *journal; /* laid out like `bytes`; NULL if nobody keeps the state */
};

/* `spare` has room for a state. `given` is the caller's, or NULL. */
struct state state_open(const tosa_plan *plan, void *given, char *spare);
void state_roll_back(const struct state *state);

/* Where a variable's value is now, or NULL if it has none yet. */
const void *state_value(const struct state *state, const struct stored *variable);

/* Runs a step that reads, writes or updates a variable. */
bool state_access(const struct state *state, const struct control *control,
                  const struct work *work);
