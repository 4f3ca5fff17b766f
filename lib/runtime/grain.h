/*
 * Whether a helper pays for a short step depends on where the system has put the two threads: on
 * one core, one die or two. So a plan times its own runs, and shares only the steps that gain. The
 * grain is the least cost of a step that is shared.
 */
#pragma once

#include "compile/plan.h"

/* The grain for the next run. If this sets `*timed`, call grain_record after the run. */
double grain_choose(struct grain_trials *trials, bool *timed);

/* `ms` is infinite for a run that failed. */
void grain_record(struct grain_trials *trials, double ms);
