#include "harness.h"

#include <string.h>

static struct builder builder;
struct builder *const b = &builder;

void start_graph(void)
{
    if (b->graph)
        builder_free(b);
    *b = builder_new(b->seed);
}

int fresh_graph(void **state)
{
    (void)state;
    start_graph();
    return 0;
}

static void fill(const struct value *value, const void *data, struct numbers numbers)
{
    for (size_t i = 0; i < value_count(value); i++)
        if (dtype_is_float(value->dtype))
            store_float(value->dtype, (void *)data, i, (double)numbers.at[i % numbers.count]);
        else
            store_int(value->dtype, (void *)data, i, (int64_t)numbers.at[i % numbers.count]);
}

struct value *input(tosa_dtype dtype, struct shape shape, struct numbers numbers)
{
    struct value *value = build_input_in(b, dtype, shape, 0, 0);
    fill(value, b->inputs[b->block->n_inputs - 1], numbers);
    return value;
}

struct value *constant(tosa_dtype dtype, struct shape shape, struct numbers numbers)
{
    struct value *value = build_constant(b, dtype, shape, 0, 0);
    fill(value, value->data, numbers);
    return value;
}

struct value *declared(tosa_dtype dtype, struct shape shape)
{
    struct value *value = VECTOR(dtype, 0);
    value->rank = shape.rank;
    memcpy(value->shape, shape.dims, sizeof shape.dims);
    return value;
}

struct value *unranked(tosa_dtype dtype)
{
    return graph_add_value(b->graph, b->block, "x", dtype, -1, NULL);
}

struct value *having(struct attributes attr, struct value *result)
{
    result->producer->attr = attr;
    return result;
}

struct value *convolve(enum op op, struct value *x, struct value *weights, struct value *bias)
{
    return HAVING(BUILD(b, op, bias->dtype, (struct shape){.rank = -1}, x, weights, bias,
                        SCALAR(x->dtype, 0), SCALAR(weights->dtype, 0)),
                  .stride = {1, 1, 1}, .dilation = {1, 1, 1},
                  .acc_type = dtype_is_float(bias->dtype) ? TOSA_FP32 : bias->dtype);
}

void assert_error(const tosa_error *error, tosa_status status, const char *text)
{
    if (error->status != status || !strstr(error->message, text))
        fail_msg("expected %s with \"%s\", but got %s: %s", tosa_status_name(status), text,
                 tosa_status_name(error->status), error->message);
}

const tosa_graph_info *verified(struct value *result)
{
    tosa_error error = {0};
    build_output(b, result);
    graph_verify(b->graph, &error);
    assert_error(&error, TOSA_OK, "");
    return tosa_graph_describe(b->graph);
}

void expect_refusal(struct value *result, tosa_status status, const char *text)
{
    tosa_error error = {0};
    build_output(b, result);
    assert_false(graph_verify(b->graph, &error));
    assert_error(&error, status, text);
    start_graph();
}

static void assert_numbers(const struct trial *trial, const struct value *result,
                           struct numbers numbers)
{
    const tosa_signature *signature = &tosa_plan_describe(trial->plan)->signature;
    tosa_dtype dtype = signature->outputs[0].dtype;
    assert_int_equal(value_count(result), numbers.count);
    for (size_t i = 0; i < numbers.count; i++) {
        long double got = dtype_is_float(dtype)
                              ? load_float(dtype, trial->outputs[0], i)
                              : (long double)load_int(dtype, trial->outputs[0], i);
        if (got != numbers.at[i] && !(isnan(got) && isnan(numbers.at[i])))
            fail_msg("element %zu of %s is %.21Lg, expected %.21Lg", i,
                     op_name(result->producer->op), got, numbers.at[i]);
    }
}

/* A run fails with `text` if it is strict, or if there are no numbers. */
static void expect_runs(struct value *result, tosa_status status, const char *text,
                        struct numbers numbers)
{
    verified(result);
    for (int mode = 0; mode < 4; mode++) {
        tosa_compile_options options = {.strict = mode & 1, .plain = mode & 2};
        struct trial trial = trial_new(b, options);
        trial_run(&trial, 1);
        if (text && (options.strict || !numbers.count)) {
            assert_error(&trial.error, status, text);
        } else {
            assert_error(&trial.error, TOSA_OK, "");
            assert_numbers(&trial, result, numbers);
        }
        trial_free(&trial);
    }
    start_graph();
}

void expect(struct value *result, struct numbers numbers)
{
    expect_runs(result, TOSA_OK, NULL, numbers);
}

void expect_lenient(struct value *result, const char *text, struct numbers numbers)
{
    expect_runs(result, TOSA_UNPREDICTABLE, text, numbers);
}

void expect_failure(struct value *result, tosa_status status, const char *text)
{
    expect_runs(result, status, text, (struct numbers){0});
}
