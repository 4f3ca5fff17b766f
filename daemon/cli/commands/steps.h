/* A plan's steps as a table and as JSON, for `inspect` and `bench`. `step_ms` may be NULL. */
#pragma once

#include "cli/model.h"

void steps_print(const struct model *model, const tosa_plan_info *plan, const double step_ms[]);
json_t *steps_to_json(const struct model *model, const tosa_plan_info *plan,
                      const double step_ms[]);
