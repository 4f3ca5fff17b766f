/* Dimensions, and arithmetic on them that works whether or not they are open. */
#pragma once

#include "import/tflite/translator.h"

/* A number, or a shape of one entry that the inputs' shapes will give. */
struct size {
    int64_t known;
    struct value *open;
};

struct sizes {
    int count;
    struct size at[TOSA_MAX_RANK];
};

#define KNOWN(number) ((struct size){(number), NULL})

static inline bool size_is(struct size size, int64_t number)
{
    return !size.open && size.known == number;
}

struct size tfl_size(struct translator *t, struct value *x, int axis);
struct sizes tfl_sizes(struct translator *t, struct value *x);

/* Fails past the limit on a rank. */
void tfl_append(struct translator *t, struct sizes *sizes, struct size size);

/* One of the operators on shapes: SIZE(t, DIV_CEIL, a, b). */
#define SIZE(t, op, a, b) tfl_size_op(t, OP_##op##_SHAPE, a, b)
struct size tfl_size_op(struct translator *t, enum op op, struct size a, struct size b);

/* Of the axes from `first` up to `end`. */
struct size tfl_product(struct translator *t, struct value *x, int first, int end);

/* Fails if the size is open. */
int64_t tfl_fixed(struct translator *t, struct size size);

/* Makes it an error for the two to differ: now, or when the inputs' shapes are known. */
void tfl_require_equal(struct translator *t, struct size a, struct size b);

/* As an operand of the type SHAPE, and as an INT32 tensor of the shape [1]. */
struct value *tfl_shape(struct translator *t, int count, const struct size sizes[]);
struct value *tfl_size_tensor(struct translator *t, struct size size);

/* LiteRT computes shapes with ordinary operators on integer tensors. This follows one element back
 * to constants and dimensions, and returns false if it depends on anything else. */
bool tfl_trace(struct translator *t, struct value *x, int64_t index, struct size *size);

/* Whether it has few elements, and all can be traced. */
bool tfl_holds_sizes(struct translator *t, struct value *x);

/* Operands that hold sizes: how many, one of them, and all. They fail where tfl_trace does. */
int64_t tfl_length(struct translator *t, size_t input);
struct size tfl_entry(struct translator *t, size_t input, int64_t index);
struct sizes tfl_entries(struct translator *t, size_t input);

static inline int64_t tfl_known(struct translator *t, size_t input, int64_t index)
{
    return tfl_fixed(t, tfl_entry(t, input, index));
}

/* Checks an axis, which counts from the end if it is negative. */
int tfl_axis(struct translator *t, int64_t axis, int rank);
