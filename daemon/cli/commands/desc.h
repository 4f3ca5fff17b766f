/* Stands in for Arm's reference model on one of its test descriptions, a desc.json. */
#pragma once

#include "cli/runner/runner.h"

/* Whether each "variable_file" gives its variable's first value. */
enum variable_files { VARIABLES_IF_THERE, VARIABLES_IGNORED, VARIABLES_REQUIRED };

/* The file's content if it is a description, and not a graph; or else NULL. */
json_t *desc_read(const char *path);

/* Runs the description that the runner has as its graph, and frees it. Results go beside it unless
 * there is a `folder`. The exit status is Arm's verdict: 1 unpredictable, 2 refused, 3 none. */
void desc_run(json_t *desc, struct runner *runner, const char *folder, bool intermediates,
              enum variable_files variable_files);
