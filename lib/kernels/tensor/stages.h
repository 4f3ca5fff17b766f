/* How a pipeline's code is called. */
#pragma once

#include "kernels/tensor/lanes.h"
#include "kernels/tensor/pipeline.h"

#define UNUSED __attribute__((unused))
#define STAGE_PARAMETERS                                                                           \
    UNUSED const struct instruction *in, UNUSED struct machine *m, UNUSED const char *blocks,      \
        UNUSED vi32 v0, UNUSED vi32 v1, UNUSED vi32 v2, UNUSED vi32 v3, UNUSED vi32 v4,            \
        UNUSED vi32 v5, UNUSED vi32 v6, UNUSED vi32 v7

/* Runs the code from `in` on, on the block whose entry for the first stream is at `blocks`. Returns
 * NULL, or the instruction that faulted. */
typedef const struct instruction *stage_fn(STAGE_PARAMETERS);
