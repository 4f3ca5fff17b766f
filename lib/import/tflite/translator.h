/*
 * Translates a file's subgraphs into blocks of the IR, an operator at a time.
 *
 * Failure is sticky, as in the builder, but no function here returns NULL for it. Each returns a
 * stand-in that is safe to read, so only a loop whose length the file sets needs to look.
 */
#pragma once

#include "graph/check.h"
#include "import/tflite/model.h"

/* A variable that VAR_HANDLE names. */
struct resource {
    const char *name;
    bool declared;
    size_t variable;
};

/* A subgraph in translation, and the operator at hand. */
struct frame {
    int64_t subgraph;
    struct list list;
    struct tensor **tensors; /* NULL until read */
    struct span inputs, outputs;
    struct table table, options;
    size_t first_value; /* the id of the first that this operator made */
};

enum { LSTM_TABLES = 8 };

struct translator {
    struct graph_builder *b;
    struct model model;
    struct frame frame;
    int depth;         /* of frames */
    bool closes_batch; /* an open first axis of an input gets the size in the file */
    bool met_open_batch;
    bool initializes; /* in CALL_ONCE, where all is computed at once */
    struct names builtins, resources;
    const int32_t *counting;                 /* 0, 1, 2 and so on, once it is needed */
    const int16_t *lstm_tables[LSTM_TABLES]; /* likewise */
    struct value no_value;                   /* the stand-ins */
    struct tensor no_tensor;
};

#define UNUSED __attribute__((unused))

/* An operator is one row, in the file of its family under ops/. Its function returns its result,
 * or NULL once it has given each with tfl_give. */
struct builtin {
    const char *name;
    struct value *(*translate)(struct translator *t, int variant);
    const char *options; /* the fields of their table */
    int variant;
    bool
        moves; /* it only moves the elements of its first input, so it serves complex numbers too */
};

/* Each list ends with an empty row. */
extern const struct builtin tfl_activation_ops[], tfl_arithmetic_ops[], tfl_control_ops[],
    tfl_convolution_ops[], tfl_detection_ops[], tfl_fill_ops[], tfl_gather_ops[], tfl_layout_ops[],
    tfl_pool_ops[], tfl_recurrent_ops[], tfl_reduce_ops[], tfl_resize_ops[], tfl_slice_ops[],
    tfl_softmax_ops[], tfl_spectrum_ops[], tfl_stablehlo_ops[];

/* Subgraphs */

/* Makes a subgraph the frame at hand, and returns its table. The caller puts the old frame back. */
struct table tfl_enter(struct translator *t, int64_t subgraph);

/* Translates the operators of that table, once its inputs have their values. */
void tfl_translate(struct translator *t, struct table subgraph);

/* A tensor of the frame, by its place in a list of indices. */
struct tensor *tfl_tensor(struct translator *t, struct span indices, size_t place);

/* What a caller sees of a tensor, and back: it differs from the value only for UINT8. */
struct value *tfl_shown(struct translator *t, const struct tensor *tensor, struct value *value);
struct value *tfl_held(struct translator *t, const struct tensor *tensor, struct value *shown);

struct value *tfl_value(struct translator *t, struct tensor *tensor);

/* The operator at hand */

/* Fails with a message that names the operator, and returns the stand-in for a value. */
PRINTF_LIKE(3, 4)
struct value *tfl_fail(struct translator *t, tosa_status status, const char *format, ...);

/* Whether an optional input is there. */
bool tfl_has(const struct translator *t, size_t input);

static inline struct tensor *tfl_in(struct translator *t, size_t input)
{
    return tfl_tensor(t, t->frame.inputs, input);
}

static inline struct tensor *tfl_out(struct translator *t, size_t output)
{
    return tfl_tensor(t, t->frame.outputs, output);
}

static inline struct value *tfl_operand(struct translator *t, size_t input)
{
    return tfl_value(t, tfl_in(t, input));
}

/* An operand that must have this rank. */
struct value *tfl_ranked(struct translator *t, size_t input, int rank);

/* Sets an output. A result in FP32 is quantized, or rounded, if the output's type asks for it. */
void tfl_give(struct translator *t, size_t output, struct value *value);

/* Sets the value that an input with `is_variable` has from now on, and in the next run. */
void tfl_update(struct translator *t, size_t input, struct value *value);

static inline int tfl_int(const struct translator *t, const char *option)
{
    return (int)get_integer(t->frame.options, option, TOSA_INT32);
}

/* A flag or an enumerator. */
static inline int tfl_byte(const struct translator *t, const char *option)
{
    return (int)get_integer(t->frame.options, option, TOSA_UINT8);
}

static inline float tfl_float(const struct translator *t, const char *option)
{
    return get_real(t->frame.options, option);
}
