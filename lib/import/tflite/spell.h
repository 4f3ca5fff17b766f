/* TOSA's operators as functions, with the broadcasting and the conversions that TOSA leaves to us.
 */
#pragma once

#include <math.h>
#include <stdlib.h>

#include "import/tflite/size.h"

enum { MAX_OPEN_LENGTH = 1 << 16 }; /* of an open axis that is counted along */

#define LIST_OF(type, ...) (int)COUNT_OF(((type[]){__VA_ARGS__})), ((type[]){__VA_ARGS__})

/* Passes on a value of the builder's, once its dimensions are checked. */
struct value *tfl_checked(struct translator *t, struct value *value);

/* As emit_op. A small result of constants becomes a constant, so that it can serve as a size. */
struct value *tfl_op(struct translator *t, enum op op, tosa_dtype dtype,
                     const struct attributes *attr, size_t n_in, struct value *const in[]);
#define OP(t, op, dtype, attr, ...)                                                                \
    tfl_op(t, OP_##op, dtype, attr, LIST_OF(struct value *, __VA_ARGS__))

/* Adds and checks a node with any number of results, which come from emit_result. */
bool tfl_node(struct translator *t, enum op op, const struct attributes *attr, size_t n_in,
              struct value *const in[], size_t n_out, struct value *const out[]);

struct value *tfl_constant(struct translator *t, tosa_dtype dtype, int rank, const int64_t shape[],
                           const void *data);

/* A constant of one element, and the INT32 tensor 0, 1, 2 and so on. */
struct value *tfl_number(struct translator *t, tosa_dtype dtype, int rank, double number);
struct value *tfl_range(struct translator *t, struct size count);

/* Elementwise operators: UNARY(t, EXP, x), MAP(t, ADD, x, y), and WITH(t, ADD, x, 3). */
#define UNARY(t, op, x) tfl_unary(t, OP_##op, x)
#define MAP(t, op, x, y) tfl_map(t, OP_##op, x, y)
#define WITH(t, op, x, number) tfl_with(t, OP_##op, x, number)
struct value *tfl_unary(struct translator *t, enum op op, struct value *x);
struct value *tfl_map(struct translator *t, enum op op, struct value *x, struct value *y);
struct value *tfl_with(struct translator *t, enum op op, struct value *x, double number);
struct value *tfl_select(struct translator *t, struct value *flag, struct value *yes,
                         struct value *no);
struct value *tfl_is_negative(struct translator *t, struct value *x);
struct value *tfl_clamp(struct translator *t, struct value *x, double low, double high);
struct value *tfl_sqrt(struct translator *t, struct value *x);
struct value *tfl_divide(struct translator *t, struct value *x, struct value *y);

/* Between any two types. A float is rounded to the nearest integer. */
struct value *tfl_cast(struct translator *t, struct value *x, tosa_dtype dtype);

/* INT32 for a narrower integer, which few of TOSA's operators take. */
struct value *tfl_widen(struct translator *t, struct value *x);

/* Layout */

#define RESHAPE(t, x, ...) tfl_reshape(t, x, LIST_OF(struct size, __VA_ARGS__))
#define TRANSPOSE(t, x, ...) tfl_transpose(t, x, LIST_OF(int, __VA_ARGS__))
#define REST KNOWN(-1)
struct value *tfl_reshape(struct translator *t, struct value *x, int rank,
                          const struct size sizes[]);
struct value *tfl_reshape_like(struct translator *t, struct value *x, struct value *like);
struct value *tfl_transpose(struct translator *t, struct value *x, int rank, const int perms[]);

/* Adds an axis of size 1, or removes one. */
struct value *tfl_expand(struct translator *t, struct value *x, int axis);
struct value *tfl_squeeze(struct translator *t, struct value *x, int axis);

/* Puts axes of size 1 in front, up to `rank`. */
struct value *tfl_raise(struct translator *t, struct value *x, int rank);
struct value *tfl_broadcast(struct translator *t, struct value *x, struct sizes sizes);
struct value *tfl_tile(struct translator *t, struct value *x, const struct size multiples[]);

/* These take an entry for each axis, or two for `padding`; the ones "along" just for one axis. */
struct value *tfl_slice(struct translator *t, struct value *x, const struct size starts[],
                        const struct size counts[]);
struct value *tfl_slice_along(struct translator *t, struct value *x, int axis, struct size start,
                              struct size count);
struct value *tfl_pad(struct translator *t, struct value *x, const struct size padding[],
                      struct value *filler);
struct value *tfl_pad_along(struct translator *t, struct value *x, int axis, struct size before,
                            struct size after);
/* Keeps the first of each `stride` elements along an axis. */
struct value *tfl_every(struct translator *t, struct value *x, int axis, int64_t stride);

/* Puts the elements along an axis `step` apart, and pads the ends; or cuts them, where `before` or
 * `after` is negative. */
struct value *tfl_spread(struct translator *t, struct value *x, int axis, int64_t step,
                         int64_t before, int64_t after, struct value *filler);
struct value *tfl_concat(struct translator *t, int axis, size_t count, struct value *const parts[]);
struct value *tfl_reverse(struct translator *t, struct value *x, int axis);
struct value *tfl_reduce(struct translator *t, enum op op, struct value *x, int axis);

/* `indices` take the place of the axis. Both tensors start with the same `batch` axes. */
struct value *tfl_gather(struct translator *t, struct value *x, int axis, struct value *indices,
                         int batch);

/* Replaces the parts of `x` at INT32 `indices` along an axis with those of `update`. */
struct value *tfl_scatter(struct translator *t, struct value *x, int axis, struct value *indices,
                          struct value *update);

/* A function of INT8, by its 256 results from -128 on. */
struct value *tfl_byte_table(struct translator *t, struct value *x, const int8_t *table);

/* The entries of a constant table of `count`, at INT32 indices. */
struct value *tfl_look_up(struct translator *t, tosa_dtype dtype, int64_t count, const void *table,
                          struct value *indices);
