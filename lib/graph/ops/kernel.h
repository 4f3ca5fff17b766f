/* What reference kernels are written with. They widen every integer to 64 bits and every float to
 * a double, and round once, so that one body serves all types. */
#pragma once

#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "graph/check.h"

enum { POLL_TERMS = 1 << 14 };

struct meter {
    int64_t left; /* terms until the next poll */
    bool cancelled;
};
bool meter_poll(const struct op_call *call);

/* Counts work, in every loop that the shapes can make long. Once it has returned false it always
 * does, and op_run fails whatever the kernel then writes or returns: so a loop need only end. */
static inline bool spend(const struct op_call *call, size_t terms)
{
    return (call->meter->left -= (int64_t)terms) > 0 || meter_poll(call);
}

/* Goes through a call's elements, a piece of the innermost axis at a time:
 * `for (struct rows row = rows_of(call); row.count; rows_next(&row))`. */
struct rows {
    size_t at, count;             /* the piece, as elements of the result */
    int64_t index[TOSA_MAX_RANK]; /* the coordinates of its first */
    int64_t shape[TOSA_MAX_RANK];
    int last; /* the innermost axis; rank 0 counts as the shape [1] */
    size_t end;
};
struct rows rows_of(const struct op_call *call);
void rows_next(struct rows *row);

/* The same, with the result seen in another shape of as many elements. */
struct rows rows_shaped(const struct op_call *call, int rank, const int64_t shape[]);

/* A way through an operand: how many elements it moves for one step along each axis. */
struct strides {
    int64_t along[TOSA_MAX_RANK];
};

/* Row-major, but 0 along a dimension of 1, which thus broadcasts. */
struct strides strides_of(int rank, const int64_t shape[]);

static inline int64_t rows_offset(const struct rows *row, const struct strides *strides)
{
    int64_t offset = 0;
    for (int axis = 0; axis <= row->last; axis++)
        offset += row->index[axis] * strides->along[axis];
    return offset;
}

/* Copies `count` elements of an operand, `step` apart from `from` on, to the result at `to`. */
void copy_elements(const struct op_call *call, size_t to, size_t operand, int64_t from,
                   int64_t step, size_t count);

static inline int64_t operand_int(const struct op_call *call, size_t operand, size_t index)
{
    return load_int(call->node->in[operand]->dtype, call->in[operand], index);
}

static inline double operand_float(const struct op_call *call, size_t operand, size_t index)
{
    return load_float(call->node->in[operand]->dtype, call->in[operand], index);
}

static inline void result_int(const struct op_call *call, size_t index, int64_t value)
{
    store_int(call->node->out[0]->dtype, call->out[0], index, value);
}

static inline void result_float(const struct op_call *call, size_t index, double value)
{
    store_float(call->node->out[0]->dtype, call->out[0], index, value);
}

/* Reports the REQUIRE that fails at an element of `value`, and returns false. */
PRINTF_LIKE(4, 5)
bool unpredictable(const struct op_call *call, const struct value *value, size_t element,
                   const char *format, ...);

/* An exact integer sum, which notes whether it has ever left the range of its accumulator. */
struct sum {
    int64_t total, max;
    bool strayed;
};

static inline bool sum_fits(const struct sum *sum)
{
    return sum->total >= -sum->max - 1 && sum->total <= sum->max;
}

/* The tensor size limit keeps sums of terms narrower than INT48 within 64 bits. */
static inline void sum_add(struct sum *sum, int64_t term)
{
    sum->total += term;
    sum->strayed |= !sum_fits(sum);
}

/* What a function of a row sees. It sets `fault` where a REQUIRE fails. */
struct operation {
    const struct op_call *call;
    const char *fault;
};

/* Holds the scales to the shape of their data, and the node to the one block_size. */
bool check_scaled(struct check *check, const struct value *data, struct value *scales);

bool rule_elementwise(struct check *check);
/* Applies the row's function, with broadcasting, and fails where an integer does not fit. */
bool run_elementwise(const struct op_call *call);
bool run_select(const struct op_call *call);
bool run_concat(const struct op_call *call);

/* The definitions of such functions, which need not use all their parameters. */
#define UNUSED __attribute__((unused))
#define INT_FUNCTION(name) int64_t name(UNUSED struct operation *op, int64_t a, UNUSED int64_t b)
#define FLOAT_FUNCTION(name) double name(UNUSED struct operation *op, double a, UNUSED double b)

/* Returns whether a REQUIRE holds, and sets the fault if not. */
static inline bool require(struct operation *op, bool holds, const char *fault)
{
    op->fault = holds ? op->fault : fault;
    return holds;
}

/* Functions that several families apply. */
int_function int_add, int_subtract, int_maximum, int_minimum, int_and, int_or;
float_function float_add, float_multiply, float_maximum, float_minimum;
