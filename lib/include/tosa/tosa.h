/*
 * libtosa: loads a TOSA graph of any released version, compiles it to a plan, and runs the plan.
 *
 * The library opens no file, starts no thread and keeps no global state. Graphs and plans are
 * immutable, so any number of threads may share them. A function that takes a `tosa_error` returns
 * false or NULL when it fails, and fills the error in unless that is NULL.
 */
#ifndef TOSA_TOSA_H
#define TOSA_TOSA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TOSA_API __attribute__((visibility("default")))
#define TOSA_MAX_RANK 6
#define TOSA_ALIGNMENT 64 /* of an arena */

TOSA_API const char *tosa_version(void);

/* Errors */

typedef enum tosa_status {
    TOSA_OK,
    TOSA_MALFORMED,     /* the bytes cannot be read */
    TOSA_BAD_INPUT,     /* an input or an option has the wrong name, shape or value */
    TOSA_INVALID,       /* the graph breaks a TOSA rule */
    TOSA_UNSUPPORTED,   /* the graph uses something that libtosa lacks */
    TOSA_UNPREDICTABLE, /* a REQUIRE failed, so TOSA defines no result */
    TOSA_TOO_LARGE,     /* past a limit, which the message states */
    TOSA_NO_MEMORY,
    TOSA_CANCELLED,
} tosa_status;

typedef struct tosa_error {
    tosa_status status;
    char message[1024]; /* a UTF-8 sentence that names the cause and the place */
} tosa_error;

/* The status in snake_case, such as "bad_input". */
TOSA_API const char *tosa_status_name(tosa_status status);

/* Tensors */

/* Elements are whole little-endian bytes: BOOL (0 or 1) and INT4 take one, INT48 and SHAPE eight.
 */
typedef enum tosa_dtype {
    TOSA_BOOL,
    TOSA_INT4,
    TOSA_INT8,
    TOSA_INT16,
    TOSA_INT32,
    TOSA_INT48,
    TOSA_INT64,
    TOSA_UINT8,
    TOSA_UINT16,
    TOSA_UINT32,
    TOSA_FP8E4M3,
    TOSA_FP8E5M2,
    TOSA_FP16,
    TOSA_BF16,
    TOSA_FP32,
    TOSA_SHAPE,
} tosa_dtype;

typedef struct tosa_tensor {
    const char *name;
    tosa_dtype dtype;
    int rank;
    int64_t shape[TOSA_MAX_RANK + 1]; /* -1 is an open dimension; the spare axis is for a batch */
    void *data;                       /* row-major; NULL in a signature */
} tosa_tensor;

typedef struct tosa_signature {
    size_t n_inputs, n_outputs;
    const tosa_tensor *inputs, *outputs;
} tosa_signature;

TOSA_API const char *tosa_dtype_name(tosa_dtype dtype);
TOSA_API size_t tosa_dtype_size(tosa_dtype dtype);

/* Elements and bytes of a tensor with no open dimension. Both saturate at SIZE_MAX. */
TOSA_API size_t tosa_tensor_count(const tosa_tensor *tensor);
TOSA_API size_t tosa_tensor_size(const tosa_tensor *tensor);

/* Graphs */

typedef struct tosa_graph tosa_graph;

typedef struct tosa_operator {
    const char *name;     /* as the file spells it, such as "FULLY_CONNECTED" */
    const char *location; /* where the exporter says it came from, or NULL */
    size_t n_outputs;
    const tosa_tensor *outputs;
} tosa_operator;

typedef struct tosa_graph_info {
    const char *version; /* of TOSA, such as "1.0.0" or "1.1.0-draft" */
    tosa_signature signature;
    bool dynamic;           /* an input has an open dimension */
    size_t state_size;      /* bytes of its variables; see tosa_run_options */
    const char *profiles;   /* what it needs, such as "PRO-INT PRO-FP" */
    const char *extensions; /* such as "EXT-INT16 EXT-DOUBLEROUND", or "" */
    const char *level;      /* "8K" or "none" */
    size_t n_operators;     /* those of the main block but its constants, in order of execution */
    const tosa_operator *operators;
} tosa_graph_info;

/* Reads and verifies a graph in binary or text form. `bytes` must outlive the graph. */
TOSA_API tosa_graph *tosa_graph_load(const void *bytes, size_t size, tosa_error *error);
TOSA_API const tosa_graph_info *tosa_graph_describe(const tosa_graph *graph);
TOSA_API void tosa_graph_free(tosa_graph *graph);

/* Plans */

typedef struct tosa_plan tosa_plan;

/* All zero means the defaults. */
typedef struct tosa_compile_options {
    const char *isa;            /* the highest level of kernels to use; NULL for the CPU's best */
    int threads;                /* how many threads can share one run; 0 means 1 */
    bool strict;                /* fail on every REQUIRE, even where an exact result exists */
    bool plain;                 /* no optimisation: each operator runs its reference kernel */
    const tosa_tensor *inputs;  /* of a dynamic graph: one per input, whose shapes are read */
    size_t n_outputs;           /* tensors to return in place of the graph's outputs, */
    const char *const *outputs; /* by name; "*" stands for every operator's results */
    size_t memory_limit;        /* refuse, before allocating, a plan and arena larger than this */
} tosa_compile_options;

typedef struct tosa_step {
    const char *kernel;    /* such as "conv_i8" */
    const char *operators; /* such as "CONV2D+RESCALE+CLAMP" */
    const char *output;    /* the tensor that it writes */
    uint64_t macs;
} tosa_step;

typedef struct tosa_plan_info {
    tosa_signature signature; /* with no open dimension */
    const char *isa;
    size_t size;       /* bytes that the plan holds */
    size_t arena_size; /* bytes that a run borrows: a multiple of TOSA_ALIGNMENT */
    uint64_t macs;
    double cost_us; /* a rough estimate of one run on one thread; infinite with a loop */
    size_t n_steps;
    const tosa_step *steps;
} tosa_plan_info;

/* The plan keeps nothing of `graph`, its bytes or `options`, which may be NULL. */
TOSA_API tosa_plan *tosa_compile(const tosa_graph *graph, const tosa_compile_options *options,
                                 tosa_error *error);
TOSA_API const tosa_plan_info *tosa_plan_describe(const tosa_plan *plan);
TOSA_API void tosa_plan_free(tosa_plan *plan);

/* The level that `isa` comes to on this CPU, or NULL if no CPU has a level of that name. */
TOSA_API const char *tosa_isa_resolve(const char *isa);

/* Runs */

typedef struct tosa_team tosa_team;

/* All zero means the defaults. */
typedef struct tosa_run_options {
    /* Working memory of `arena_size` bytes, aligned to TOSA_ALIGNMENT. It holds nothing between
     * runs, so plans can share one. With it a run allocates nothing; NULL allocates one. */
    void *arena;
    /* The variables: `state_size` bytes from malloc, which every plan of a graph lays out alike.
     * All zero means their initial values, and so does NULL. A failed run leaves it unchanged. */
    void *state;
    tosa_team *team;                  /* threads that help; one run at a time uses a team */
    bool (*cancelled)(void *context); /* polled often, on the calling thread */
    void *context;
    double *step_ms; /* receives the time of each of the plan's steps */
} tosa_run_options;

/* Runs a plan. Buffers are in the signature's order, aligned for their element type, and do not
 * overlap. Results do not depend on the threads, nor integer results on the ISA. */
TOSA_API bool tosa_run(const tosa_plan *plan, const void *const inputs[], void *const outputs[],
                       const tosa_run_options *options, tosa_error *error);

TOSA_API tosa_team *tosa_team_new(void);
TOSA_API void tosa_team_free(tosa_team *team);

/* Lends the calling thread to the team's runs for as long as `stay` returns true. It may come and
 * go at any time. It spins between steps, so lend it only while there is a run to share. */
TOSA_API void tosa_team_help(tosa_team *team, bool (*stay)(void *context), void *context);

#ifdef __cplusplus
}
#endif

#endif
