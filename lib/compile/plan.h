/* A compiled graph: immutable, and all that a run needs. */
#pragma once

#include "graph/graph.h"
#include "kernels/kernel.h"

/* Where an operand's bytes are during a run. */
struct place {
    enum { IN_ARENA, IN_PLAN, IN_INPUT, IN_OUTPUT } kind;
    union {
        size_t offset;    /* in the program's arena */
        const void *data; /* in the plan */
        size_t index;     /* among the program's inputs or outputs */
    };
};

struct step {
    /* NULL for control flow and variables, which the executor does itself: `params` is then a
     * struct control. */
    kernel_fn *kernel;
    const void *params;
    size_t units; /* independent parts of the work, which threads share */
    double cost;  /* roughly, in nanoseconds on one thread */
    size_t n_in, n_out;
    struct place *operands; /* inputs, then outputs */
    size_t scratch;         /* its offset in the program's arena */
    size_t scratch_size;    /* for each thread */
};

/* One block. Its arena starts with room for the pointers to any one step's operands. */
struct program {
    size_t n_steps;
    struct step *steps;
    size_t arena_size;
    double cost;
};

struct control {
    const struct node *node;
    const struct program *programs[2]; /* of the node's blocks */
    struct variable variable;
};

struct tosa_plan {
    struct pool pool;
    const struct program *main;
    int threads;
    size_t state_size; /* a run works on a copy of the state, behind the main program's arena */
    tosa_plan_info info;
};

/* A step cheaper than this stays on one thread: handing it out would cost more than it saves. */
enum { SHARED_COST = 4000 };

static inline bool step_is_shared(const struct step *step)
{
    return step->units > 1 && step->cost >= SHARED_COST;
}
