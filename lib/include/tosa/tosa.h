/*
 * libtosa: loads a TOSA graph of any released version, compiles it to a plan, and runs the plan.
 *
 * The library opens no file, starts no thread and keeps no global state. Any number of threads may
 * share a graph, a model or a plan. A function that takes a `tosa_error` returns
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

/* Bounds a call that may take long or need much memory. Either function may be NULL. Both are
 * called on the calling thread, and only during the call. */
typedef struct tosa_guard {
    bool (*cancelled)(void *context); /* polled often; true ends the call with TOSA_CANCELLED */
    /* Asked before each further `size` bytes are allocated; false ends the call with
     * TOSA_NO_MEMORY. Once the call returns, only what its result reports is still held. */
    bool (*reserve)(void *context, size_t size);
    void *context;
} tosa_guard;

/* A ready `cancelled` or `stay`: whether the bool at `flag`, which another thread sets, is true. */
TOSA_API bool tosa_flag_is_set(void *flag);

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
    /* The elements and the scale of block-scaled (MX) tensors, each in the low bits of a byte. */
    TOSA_FP6E2M3,
    TOSA_FP6E3M2,
    TOSA_FP4E2M1,
    TOSA_FP8UE8M0,
    TOSA_MXINT8,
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

/* What a file says of an input or an output beyond its type. All zero means nothing. */
typedef struct tosa_annotation {
    double scale; /* a real value is `scale * (integer - zero_point)` */
    int64_t zero_point;
    int n_channels;        /* in the next two: 1 stands for every channel */
    float mean[4], std[4]; /* a picture's real value is `(pixel / 255 - mean) / std` */
    size_t n_labels;
    const char *const *labels; /* UTF-8 */
    bool holds_classes;        /* its values index the labels, and its last axis does not */
    size_t n_classes;          /* that such values range over, or 0 if the graph does not show it */
} tosa_annotation;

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
    const char *format; /* of the file: "tosa", "tosa-text", "mlir", "vgf", "pte" or "tflite" */
    const tosa_annotation *input_annotations, *output_annotations; /* in the signature's order */
    size_t n_variables;
    const tosa_tensor *variables;
} tosa_graph_info;

#define TOSA_DETECT_SIZE 4096

/* The format that a file's first TOSA_DETECT_SIZE bytes suggest, or NULL if it is no graph. */
TOSA_API const char *tosa_graph_detect(const void *bytes, size_t size);

/* Reads and verifies a graph in any format. `bytes` must outlive the graph. */
TOSA_API tosa_graph *tosa_graph_load(const void *bytes, size_t size, tosa_error *error);
TOSA_API const tosa_graph_info *tosa_graph_describe(const tosa_graph *graph);
TOSA_API void tosa_graph_free(tosa_graph *graph);

/* Plans */

typedef struct tosa_plan tosa_plan;

/* All zero means the defaults. */
typedef struct tosa_compile_options {
    const char *isa;            /* the highest level of kernels to use; NULL for the CPU's best */
    int threads;                /* how many threads to cut the work for; 0 means 1 */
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
    double cost_us; /* roughly the longest run on one thread; infinite with a loop */
    size_t n_steps;
    const tosa_step *steps;
    size_t scratch_size; /* bytes that a thread needs to help with another's run */
    bool shareable;      /* a run is large enough to gain from helpers */
    bool branches; /* it has a COND_IF or a loop, so one run's time says nothing of another's */
} tosa_plan_info;

/* The plan keeps nothing of `graph`, its bytes or `options`, which may be NULL. */
TOSA_API tosa_plan *tosa_compile(const tosa_graph *graph, const tosa_compile_options *options,
                                 tosa_error *error);
TOSA_API const tosa_plan_info *tosa_plan_describe(const tosa_plan *plan);
TOSA_API void tosa_plan_free(tosa_plan *plan);

/* The level that `isa` comes to on this CPU, or NULL if no CPU has a level of that name. */
TOSA_API const char *tosa_isa_resolve(const char *isa);

/* Models */

/* A graph and its packed weights, which all its plans share. Any number of threads may use it. */
typedef struct tosa_model tosa_model;

/* All zero means the defaults. */
typedef struct tosa_model_options {
    /* `bytes` is a mapping of a file that nothing changes. The model then gives back the pages
     * that it has read, so that only the packed weights stay in memory. */
    bool mapped;
} tosa_model_options;

/* `bytes` must outlive the model. `options` and `guard` may be NULL. */
TOSA_API tosa_model *tosa_model_load(const void *bytes, size_t size,
                                     const tosa_model_options *options, const tosa_guard *guard,
                                     tosa_error *error);
TOSA_API const tosa_graph_info *tosa_model_describe(const tosa_model *model);

/* Bytes that it holds now, without the file's and the plans'. Compiling may add to them. */
TOSA_API size_t tosa_model_size(const tosa_model *model);

/* A plan that borrows the model's weights: the first packs them, and later ones are quick to make
 * and small. Free the plans before the model. `options` and `guard` may be NULL. */
TOSA_API tosa_plan *tosa_model_compile(tosa_model *model, const tosa_compile_options *options,
                                       const tosa_guard *guard, tosa_error *error);
TOSA_API void tosa_model_free(tosa_model *model);

/* Gives one of the graph's `variables` a value in a run's `state`, as if a run had written it. */
TOSA_API void tosa_model_set_variable(const tosa_model *model, void *state, size_t index,
                                      const void *data);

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

/* Puts `state` back as it was before the last run in `arena`, which nothing has used since. */
TOSA_API void tosa_run_undo(const tosa_plan *plan, void *state, void *arena);

TOSA_API tosa_team *tosa_team_new(void);
TOSA_API void tosa_team_free(tosa_team *team);

/* Lends the calling thread to the team's runs for as long as `stay` returns true. It may come and
 * go at any time. It spins between steps, so lend it only while there is a run to share. */
TOSA_API void tosa_team_help(tosa_team *team, bool (*stay)(void *context), void *context);

/* Batches */

/* One or more samples for a plan, which the caller's threads work through together. */
typedef struct tosa_batch tosa_batch;

/* All zero means the defaults. */
typedef struct tosa_batch_options {
    /* As in tosa_run_options. Samples then take turns, each on the state that the last one left. */
    void *state;
    bool (*cancelled)(void *context); /* polled often, on each thread in tosa_batch_run */
    void *context;
    double *step_ms; /* the time of each of the plan's steps, in all the samples, is added to it */
} tosa_batch_options;

/* Each buffer holds all its samples, back to back. The lists and `options` are copied. */
TOSA_API tosa_batch *tosa_batch_new(const tosa_plan *plan, size_t samples,
                                    const void *const inputs[], void *const outputs[],
                                    const tosa_batch_options *options, tosa_error *error);

/* Runs the next samples on the calling thread, in its own arena of the plan's `arena_size`. Any
 * number of threads may do so at once. `stay` is asked after each sample, and NULL always stays.
 * Returns whether samples are left to start. */
TOSA_API bool tosa_batch_run(tosa_batch *batch, void *arena, bool (*stay)(void *context),
                             void *context);

/* Helps with a sample that another thread runs, until the batch ends or `stay` returns false. It
 * spins, and returns at once unless the plan is `shareable`. `scratch` is this thread's own:
 * `scratch_size` bytes, aligned as an arena. An idle arena will do. */
TOSA_API void tosa_batch_help(tosa_batch *batch, void *scratch, bool (*stay)(void *context),
                              void *context);

/* Frees the batch, once no thread is in it. It fails if a sample did, and names the first such
 * where there are several; and with TOSA_CANCELLED if some never ran. */
TOSA_API bool tosa_batch_finish(tosa_batch *batch, tosa_error *error);

#ifdef __cplusplus
}
#endif

#endif
