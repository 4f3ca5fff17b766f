/* Cases that build one graph in the IR, with given data, and say what it must come to. Each
 * `expect` function takes the result of the graph so far, and then starts a new one. */
#pragma once

#include <math.h>
#include <stdio.h>

#include "graph/op.h"
#include "graph/verify.h"
#include "support/trial.h"
#include "support/unit.h"

extern struct builder *const b;
void start_graph(void);
int fresh_graph(void **state);
#define CASE(name) static void name(__attribute__((unused)) void **state)
#define TEST(function) cmocka_unit_test_setup(function, fresh_graph)

/* A long double holds any INT64. */
struct numbers {
    size_t count;
    const long double *at;
};
#define NUMBERS(...)                                                                               \
    ((struct numbers){COUNT_OF(((long double[]){__VA_ARGS__})), (long double[]){__VA_ARGS__}})

/* The numbers repeat to fill the tensor. */
struct value *input(tosa_dtype dtype, struct shape shape, struct numbers numbers);
struct value *constant(tosa_dtype dtype, struct shape shape, struct numbers numbers);
#define VECTOR(dtype, ...) input(dtype, SHAPE(NUMBERS(__VA_ARGS__).count), NUMBERS(__VA_ARGS__))
#define SCALAR(dtype, number) build_scalar(b, dtype, 1, number)
#define ENTRIES(...) build_shape(b, SHAPE(__VA_ARGS__))

/* An input with no data, whose shape may be open or invalid. */
struct value *declared(tosa_dtype dtype, struct shape shape);

/* A value named x, which nothing defines yet. */
struct value *unranked(tosa_dtype dtype);

/* A node whose result's shape is left for the verifier to infer. */
#define INFER(op, dtype, ...) BUILD(b, OP_##op, dtype, (struct shape){.rank = -1}, __VA_ARGS__)
struct value *having(struct attributes attr, struct value *result);
#define HAVING(result, ...) having((struct attributes){__VA_ARGS__}, result)

/* A convolution with no padding and zero points of 0, and strides and dilations of 1. */
struct value *convolve(enum op op, struct value *x, struct value *weights, struct value *bias);

/* Verifies the graph with `result` as its output, and leaves it in place. */
const tosa_graph_info *verified(struct value *result);
void expect_refusal(struct value *result, tosa_status status, const char *text);

/* Plain and optimised plans must both give these, strict or not. NaN matches NaN. */
void expect(struct value *result, struct numbers numbers);
#define EXPECT(result, ...) expect(result, NUMBERS(__VA_ARGS__))

/* The same, but a strict run must fail with `text` in its message. */
void expect_lenient(struct value *result, const char *text, struct numbers numbers);
#define EXPECT_LENIENT(result, text, ...) expect_lenient(result, text, NUMBERS(__VA_ARGS__))

void expect_failure(struct value *result, tosa_status status, const char *text);
#define EXPECT_UNPREDICTABLE(result, text) expect_failure(result, TOSA_UNPREDICTABLE, text)

void assert_error(const tosa_error *error, tosa_status status, const char *text);

int test_verifier(void), test_control(void), test_integers(void), test_floats(void);
int test_tensors(void), test_pieces(void), test_scaled(void), test_sizes(void), test_page(void);

/* The table of docs/operators.md. */
void print_operators(FILE *out);
