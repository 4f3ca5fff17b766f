/* A compiled graph: immutable, and all that a run needs. */
#pragma once

#include <stdatomic.h>

#include "base/cache.h"
#include "graph/graph.h"
#include "kernels/kernel.h"

/* One digit of a position, and the bytes that a step in it moves. */
struct stride {
    size_t size, stride;
};

/* Where a position lies. The first axis is its lowest digit. */
static inline size_t stride_offset(int rank, const struct stride axes[], size_t position)
{
    size_t offset = 0;
    for (int axis = 0; axis < rank; position /= axes[axis++].size)
        offset += position % axes[axis].size * axes[axis].stride;
    return offset;
}

/* A SCATTER that works on a variable where it lies. */
struct update {
    const struct node *node;
    size_t n_rows, n_indices;  /* in each of its batches */
    size_t row_size, run_size; /* a row lies in the variable as runs of so many bytes */
    int rank;
    struct stride
        axes[TOSA_MAX_RANK + 1]; /* from a byte of its operand to the variable's, innermost first */
};

/* A variable in the state. */
struct stored {
    const char *name;
    size_t offset, size;
    const void *initial;         /* or NULL */
    const struct update *update; /* its only change, or NULL */
};

/* Where an operand's bytes are during a run. */
struct place {
    enum { IN_ARENA, IN_PLAN, IN_INPUT, IN_OUTPUT, IN_STATE } kind;
    union {
        size_t offset;    /* in the program's arena */
        const void *data; /* in the plan */
        size_t index;     /* among the program's inputs or outputs */
        const struct stored *variable;
    };
};

struct step {
    /* NULL for control flow, variables and tiles, which the executor does itself: `params` is then
     * a struct control. */
    kernel_fn *kernel;
    const void *params;
    size_t units; /* independent parts of the work, which threads share */
    double cost;  /* roughly, in nanoseconds on one thread */
    size_t n_in, n_out;
    struct place *operands; /* inputs, then outputs */
};

/* One block. Its arena holds the pointers to any one step's operands, then the values, and then
 * the scratch memory of the thread that runs it. A helper brings its own. */
struct program {
    size_t n_steps;
    struct step *steps;
    size_t scratch; /* its offset */
    size_t arena_size;
    double cost;
};

enum { MAX_TILE_INPUTS = 8 };

/* A step that runs one program on each few rows of its operands. A unit is one such tile. */
struct tiling {
    size_t rows, result_size; /* of a tile */
    size_t n_inputs;
    struct tile_input {
        int rank;
        struct stride axes[TOSA_MAX_RANK]; /* from a tile's first row to its part of the operand */
    } inputs[MAX_TILE_INPUTS];
};

struct control {
    enum { BRANCH, LOOP, RUN_TILES, READ_VARIABLE, WRITE_VARIABLE, UPDATE_VARIABLE } action;
    const struct node *node;
    const struct program *programs[2]; /* of the node's blocks */
    const struct stored *variable;
    const struct tiling *tiling;
};

enum { N_GRAINS = 4 };

/* What runs have shown of each way to share steps; see runtime/grain.h. It starts as zeros. */
struct grain_trials {
    atomic_bool busy; /* one run has the rest to itself */
    atomic_int best;
    int current, runs; /* of this round */
    double fastest;
    size_t rounds, due[N_GRAINS];
    double ms[N_GRAINS];
};

struct tosa_plan {
    struct pool pool;
    struct cache cache; /* of the constants that no other plan can use */
    const struct program *main;
    int threads;
    struct grain_trials *trials; /* all that runs change; NULL if the usual grain will do */
    size_t n_variables;
    struct stored *variables;
    size_t state_size; /* a run has that much room for a journal, behind the main program's arena */
    size_t batch_area; /* the offset in the arena of a batch's pointers and times, behind that */
    tosa_plan_info info;
};

/* Compiles with the weights in `cache`, which the plan then borrows; or with NULL, in its own. */
tosa_plan *compile_plan(const tosa_graph *graph, struct cache *cache,
                        const tosa_compile_options *options, const tosa_guard *guard,
                        tosa_error *error);

/* A step cheaper than the grain stays on one thread: moving its data between caches, which may be
 * on different dies, would cost more than a second thread saves. */
enum { FINEST_GRAIN = 3000, USUAL_GRAIN = 15000 };

enum { POLL_COST = 200000 }; /* nanoseconds of work between two questions whether to go on */

static inline bool step_is_shared(const struct step *step, double grain)
{
    return step->units > 1 && step->cost >= grain;
}
