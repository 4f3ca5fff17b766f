/* The byte kernels, and pipelines. */
#include <math.h>

#include "kernels/cases.h"
#include "support/networks.h"

static struct shape flat(struct builder *b)
{
    return SHAPE(pick_size(b, 1, PICK_FROM(b, 20, 600, 6000), 100000));
}

static struct shape rows_of(struct builder *b, int64_t rows, int64_t columns)
{
    columns = pick_size(b, 2, PICK_FROM(b, 5, 40, 400, 2500), columns);
    return SHAPE(pick_size(b, 1, 3, 1), pick_size(b, 1, 1 + 3000 / columns, rows), columns);
}

static struct shape any_shape(struct builder *b)
{
    struct shape shape = {.rank = (int)pick(b, 0, 5)};
    for (int axis = 0, wide = (int)pick(b, 0, 5); axis < shape.rank; axis++)
        shape.dims[axis] = pick(b, 1, axis == wide ? 200 : 4);
    return b->typical ? SHAPE(1, 56, 56, 32) : shape;
}

/* With some dimensions made 1, half the time. */
static struct shape broadcast(struct builder *b, struct shape shape)
{
    for (int axis = pick(b, 0, 1) ? 0 : shape.rank; axis < shape.rank; axis++)
        shape.dims[axis] = pick(b, 0, 1) ? 1 : shape.dims[axis];
    return shape;
}

static tosa_dtype any_int(struct builder *b)
{
    return PICK_FROM(b, TOSA_INT8, TOSA_INT16, TOSA_INT32);
}

static tosa_dtype any_float(struct builder *b)
{
    return PICK_FROM(b, TOSA_FP32, TOSA_FP32, TOSA_FP16, TOSA_BF16);
}

static struct value *operand(struct builder *b, tosa_dtype dtype, struct shape shape, double low,
                             double high)
{
    return (pick(b, 0, 2) ? build_input_in : build_constant)(b, dtype, broadcast(b, shape), low,
                                                             high);
}

/* Floats of all magnitudes up to `most`, with special values among them. */
static struct value *floats(struct builder *b, tosa_dtype dtype, struct shape shape, double most)
{
    static const double specials[] = {0,  -0.0, INFINITY, -INFINITY, NAN,  1,     -1,  2,
                                      -3, 0.5,  -2.5,     1e-40,     3e38, -88.5, 88.7};
    struct value *x = build_input_in(b, dtype, shape, -most, most);
    void *data = (void *)b->inputs[b->block->n_inputs - 1];
    for (size_t i = 0; !b->typical && i < value_count(x); i++)
        if (!pick(b, 0, 15))
            store_float(dtype, data, i, specials[pick(b, 0, COUNT_OF(specials) - 1)]);
        else if (pick(b, 0, 1))
            store_float(dtype, data, i, ldexp(load_float(dtype, data, i), -(int)pick(b, 0, 12)));
    return x;
}

static struct value *byte_table(struct builder *b)
{
    return build_table(b, build_input(b, TOSA_INT8, flat(b)));
}

/* Through floats, and with its input read twice. */
static struct value *byte_chain(struct builder *b)
{
    struct value *x = build_input(b, TOSA_INT8, flat(b));
    x = build_clamp(b, x, (double)pick(b, -128, 0), (double)pick(b, 9, 127));
    x = build_cast(b, build_reshape(b, x, SHAPE(1, x->shape[0])), TOSA_FP32);
    struct value *gate =
        build_unary(b, OP_SIGMOID, build_mul(b, x, build_scalar(b, TOSA_FP32, 2, 0.05), 0));
    return build_cast(b, build_mul(b, x, gate, 0), TOSA_INT8);
}

static struct value *byte_sum(struct builder *b)
{
    struct shape shape = SHAPE(pick_size(b, 256, 20000, 100000));
    struct value *x = build_input(b, TOSA_INT8, shape), *y = build_input(b, TOSA_INT8, shape);
    x = build_quantized_sum(b, x, y);
    return pick(b, 0, 1) ? x : build_clamp(b, x, (double)pick(b, -128, 0), (double)pick(b, 0, 127));
}

/* Small operands mostly succeed, and large ones mostly fail. */
static struct value *int_arithmetic(struct builder *b)
{
    struct shape shape = any_shape(b);
    double most = (double)PICK_FROM(b, 3, 50000, (1 << 30) + 9999, INT32_MAX);
    struct value *x = build_input_in(b, TOSA_INT32, broadcast(b, shape), -most - 1, most);
    struct value *y = operand(b, TOSA_INT32, shape, pick(b, 0, 1) ? 1 : -most, most);
    for (enum op op = OP_EQUAL; op <= OP_GREATER_EQUAL; op++)
        build_output(b, build_binary(b, op, x, y));
    build_output(b, build_binary(b, OP_MAXIMUM, x, y));
    build_output(b, build_binary(b, OP_MINIMUM, y, x));
    build_output(b, build_mul(b, x, y, 0));
    build_output(b, build_unary(b, OP_CLZ, x));
    int64_t op = PICK_FROM(b, OP_ADD, OP_SUB, OP_INTDIV, OP_MUL, OP_MUL, OP_ABS, OP_NEGATE);
    return op == OP_MUL   ? build_mul(b, x, y, (int)pick(b, 1, 45))
           : op >= OP_ABS ? build_unary(b, op, x)
                          : build_binary(b, op, x, y);
}

static struct value *int_bits(struct builder *b)
{
    struct shape shape = any_shape(b);
    tosa_dtype dtype = any_int(b);
    struct value *x = build_input(b, dtype, shape);
    double width = 8 * (double)tosa_dtype_size(dtype);
    struct value *by = operand(b, dtype, shape, 0, pick(b, 0, 3) ? width - 1 : width);
    for (enum op op = OP_BITWISE_AND; op <= OP_BITWISE_XOR; op++)
        build_output(b, build_binary(b, op, build_unary(b, OP_BITWISE_NOT, x), by));
    build_output(b, build_binary(b, OP_LOGICAL_LEFT_SHIFT, x, by));
    build_output(b, build_binary(b, OP_LOGICAL_RIGHT_SHIFT, x, by));
    build_output(b, build_mul(b, x, by, 0));
    if (dtype != TOSA_INT32)
        build_output(b, build_mul(b, build_unary(b, OP_NEGATE, x), build_clamp(b, x, -99, 50), 0));
    x = build_binary(b, OP_ARITHMETIC_RIGHT_SHIFT, x, by);
    x->producer->attr.round = pick(b, 0, 1);
    return x;
}

static struct value *logic(struct builder *b)
{
    struct shape shape = any_shape(b);
    struct value *test =
        build_unary(b, OP_LOGICAL_NOT, build_input(b, TOSA_BOOL, broadcast(b, shape)));
    test = build_binary(b, PICK_FROM(b, OP_LOGICAL_AND, OP_LOGICAL_OR, OP_LOGICAL_XOR), test,
                        operand(b, TOSA_BOOL, shape, 0, 1));
    tosa_dtype dtype = pick(b, 0, 1) ? any_int(b) : any_float(b);
    struct value *x =
        build_input(b, dtype, SHAPE(1, (int64_t)shape_count(shape.rank, shape.dims), 1));
    x = build_reshape(b, x, shape);
    return build_select(b, test, x, operand(b, dtype, shape, -100, 100));
}

static struct value *casts(struct builder *b)
{
    struct shape shape = flat(b);
    tosa_dtype from = any_int(b), real = any_float(b);
    struct value *x = build_input(b, from, shape),
                 *y = floats(b, real, shape, PICK_FROM(b, 300, 60000));
    for (tosa_dtype to = TOSA_INT8; to <= TOSA_INT32; to++)
        if (to != from)
            build_output(b, build_cast(b, x, to));
    build_output(b, build_cast(b, build_cast(b, x, TOSA_BOOL), any_int(b)));
    build_output(b, build_cast(b, x, from == TOSA_INT32 ? TOSA_INT64 : real));
    build_output(b, build_cast(b, x, TOSA_FP32));
    build_output(
        b, build_cast(b, y, real == TOSA_FP32 ? PICK_FROM(b, TOSA_FP16, TOSA_BF16) : TOSA_FP32));
    if (pick(b, 0, 3)) {
        y = build_clamp(b, y, -INFINITY, INFINITY);
        y->producer->attr.ignore_nan = true;
    }
    return build_cast(b, y, any_int(b));
}

static struct value *fp8_casts(struct builder *b)
{
    tosa_dtype narrow = PICK_FROM(b, TOSA_FP8E4M3, TOSA_FP8E5M2);
    struct value *x = floats(b, any_float(b), flat(b), PICK_FROM(b, 1, 500, 65000));
    x = build_cast(b, build_unary(b, OP_NEGATE, x), narrow);
    build_output(b, x);
    return build_unary(b, OP_ABS, build_cast(b, x, any_float(b)));
}

static struct value *rescale_randomly(struct builder *b, struct value *x, tosa_dtype to)
{
    tosa_dtype from = x->dtype;
    struct rescaling how = {
        ldexp(pick(b, 0, 1) ? 1 : 1.1, (int)pick(b, from > TOSA_INT16 ? -31 : -12, 24)),
        .scale16 = from == TOSA_INT48 || !pick(b, 0, 3), .per_channel = !pick(b, 0, 3)};
    how.scale = pick(b, 0, 2) ? fmin(how.scale, 1 / how.scale) : how.scale;
    how.rounding = how.scale16 ? SINGLE_ROUND : PICK_FROM(b, SINGLE_ROUND, DOUBLE_ROUND);
    int64_t sign = from <= TOSA_INT16 && to <= TOSA_INT16 ? pick(b, 0, 3) : 0;
    how.input_unsigned = sign == 1;
    how.output_unsigned = sign == 2;
    how.input_zp =
        from == TOSA_INT8 ? pick(b, -128, 127) : how.input_unsigned * pick(b, -1, 0) * 32768;
    how.output_zp =
        to == TOSA_INT8 ? pick(b, -128, 127) : how.output_unsigned * pick(b, -1, 0) * 32768;
    return build_rescale(b, x, to, how);
}

static struct value *rescales(struct builder *b)
{
    struct shape shape = rows_of(b, 1000, 96);
    for (int i = 0; i < 3; i++) {
        tosa_dtype from = PICK_FROM(b, TOSA_INT8, TOSA_INT16, TOSA_INT32, TOSA_INT48);
        double most = ldexp((double)dtype_max(from), -(int)PICK_FROM(b, 0, 0, 6));
        struct value *x =
            rescale_randomly(b, build_input_in(b, from, shape, -most - 1, most), any_int(b));
        build_output(b, pick(b, 0, 1) ? x : rescale_randomly(b, x, any_int(b)));
    }
    return rescale_randomly(b, build_input(b, TOSA_INT16, shape), any_int(b));
}

static struct value *any_step(struct builder *b, struct value *x, struct value *y)
{
    switch (pick(b, 0, 9)) {
    case 0:
        return build_reduce(b, PICK_FROM(b, OP_REDUCE_SUM, OP_REDUCE_MAX, OP_REDUCE_MIN), x,
                            PICK_FROM(b, 0, 1, 2, 2, 2));
    case 1:
        return build_reshape(b, x, SHAPE(x->shape[1], x->shape[0], x->shape[2]));
    case 2:
        return build_rescale(
            b, rescale_randomly(b, x, TOSA_INT8), TOSA_INT32,
            (struct rescaling){1 << pick(b, 0, 20), .input_zp = pick(b, -128, 127)});
    case 3:
        return rescale_randomly(b, x, TOSA_INT32);
    case 4:
        return build_cast(b, build_table(b, rescale_randomly(b, x, TOSA_INT8)), TOSA_INT32);
    case 5:
        y = build_scalar(b, TOSA_INT32, 3, (double)PICK_FROM(b, 3, -70000, 1 << 30));
        return build_binary(b, PICK_FROM(b, OP_ADD, OP_SUB), x, y);
    default:
        for (int axis = 0; axis < 3; axis++)
            y = x->shape[axis] == y->shape[axis] || x->shape[axis] == 1 || y->shape[axis] == 1 ? y
                                                                                               : x;
        return build_binary(b, PICK_FROM(b, OP_ADD, OP_SUB, OP_SUB, OP_MUL, OP_MAXIMUM), x, y);
    }
}

/* Integer operators that read one another at random, through broadcasts, reductions and reshapes.
 */
static struct value *any_region(struct builder *b)
{
    struct shape shape = rows_of(b, 100, 100);
    shape.dims[1] = pick(b, 0, 3) ? shape.dims[1] : min_int(shape.dims[2], 40);
    struct value *values[24];
    size_t count = (size_t)pick(b, 4, COUNT_OF(values));
    for (size_t i = 0; i < 3; i++)
        values[i] =
            build_cast(b, build_input(b, TOSA_INT8, i ? broadcast(b, shape) : shape), TOSA_INT32);
    for (size_t i = 3; i < count; i++) {
        struct value *x = values[i - (size_t)PICK_FROM(b, 1, 1, 1, 2, 3)];
        values[i] = any_step(b, x, values[pick(b, 0, (int64_t)i - 1)]);
    }
    return values[count - 1];
}

/* Two parts of one tensor, as a gated linear unit has them. */
static struct value *sliced_operands(struct builder *b)
{
    struct shape whole = rows_of(b, 256, 512), size = whole, start = whole;
    struct value *x = build_input(b, PICK_FROM(b, TOSA_INT8, TOSA_INT16, TOSA_INT32), whole);
    struct value *parts[2];
    for (int axis = 0; axis < whole.rank; axis++)
        if (pick_size(b, 0, 1, axis == 2))
            size.dims[axis] = pick_size(b, 1, whole.dims[axis], 256);
    for (int i = 0; i < 2; i++) {
        for (int axis = 0; axis < whole.rank; axis++)
            start.dims[axis] = pick(b, 0, whole.dims[axis] - size.dims[axis]);
        parts[i] =
            BUILD(b, OP_SLICE, x->dtype, size, x, build_shape(b, start), build_shape(b, size));
    }
    if (!b->typical)
        build_output(b, build_reduce(b, OP_REDUCE_MAX, parts[0], 2));
    return build_mul(b, parts[0], parts[1], 0);
}

static struct value *interpolation(struct builder *b)
{
    return build_table(b, build_input(b, TOSA_INT16, flat(b)));
}

static struct value *short_gather(struct builder *b)
{
    int64_t count = pick_size(b, 1, 900, 100000), entries = pick(b, 1, 256);
    tosa_dtype dtype = pick(b, 0, 1) ? any_int(b) : any_float(b);
    struct value *table = build_constant(b, dtype, SHAPE(1, entries, 1), -128, 127);
    struct value *indices =
        build_input_in(b, TOSA_INT32, SHAPE(1, count), 0, (double)(entries - !!pick(b, 0, 5)));
    return BUILD(b, OP_GATHER, dtype, SHAPE(1, count, 1), table, indices);
}

/* All of these round correctly, so they are exact. */
static struct value *float_arithmetic(struct builder *b)
{
    static const enum op unary[] = {OP_ABS, OP_CEIL, OP_FLOOR, OP_NEGATE, OP_RECIPROCAL};
    static const enum op binary[] = {OP_ADD,     OP_SUB,   OP_MUL,     OP_MAXIMUM,
                                     OP_MINIMUM, OP_EQUAL, OP_GREATER, OP_GREATER_EQUAL};
    struct shape shape = any_shape(b);
    tosa_dtype dtype = any_float(b);
    struct value *x = floats(b, dtype, broadcast(b, shape), 100),
                 *y = floats(b, dtype, broadcast(b, shape), 100);
    for (size_t i = 0; i < COUNT_OF(unary); i++)
        build_output(b, build_unary(b, unary[i], x));
    for (size_t i = 0; i < COUNT_OF(binary); i++) {
        struct value *out = build_binary(b, binary[i], x, y);
        out->producer->attr.ignore_nan = pick(b, 0, 1);
        build_output(b, out);
    }
    x = build_clamp(b, build_binary(b, OP_SUB, x, build_mul(b, x, y, 0)), -6, 20);
    x->producer->attr.ignore_nan = pick(b, 0, 1);
    return x;
}

#define FUNCTION(name, op, most)                                                                   \
    static struct value *name(struct builder *b)                                                   \
    {                                                                                              \
        return build_unary(b, op, floats(b, TOSA_FP32, flat(b), most));                            \
    }

// clang-format off
FUNCTION(float_exp, OP_EXP, b->typical ? 10 : 110)
FUNCTION(float_log, OP_LOG, 100)
FUNCTION(float_rsqrt, OP_RSQRT, 100)
FUNCTION(float_sigmoid, OP_SIGMOID, 30)
FUNCTION(float_tanh, OP_TANH, 12)
FUNCTION(float_erf, OP_ERF, 5)
FUNCTION(float_sin, OP_SIN, 16000)
FUNCTION(float_cos, OP_COS, 16000)

static struct value *float_pow(struct builder *b)
// clang-format on
{
    struct shape shape = flat(b);
    struct value *x = pick(b, 0, 3) ? floats(b, TOSA_FP32, shape, 30)
                                    : build_input_in(b, TOSA_FP32, shape, 0.1, 9);
    return build_binary(b, OP_POW, x,
                        pick(b, 0, 1) ? floats(b, TOSA_FP32, shape, 6)
                                      : build_scalar(b, TOSA_FP32, 1, (double)pick(b, 1, 4)));
}

static struct value *gelu(struct builder *b)
{
    struct value *x = build_input_in(b, TOSA_FP32, flat(b), -5, 5);
    struct value *y =
        build_unary(b, OP_ERF, build_mul(b, x, build_scalar(b, TOSA_FP32, 1, M_SQRT1_2), 0));
    y = build_binary(b, OP_ADD, y, build_scalar(b, TOSA_FP32, 1, 1));
    return build_mul(b, x, build_mul(b, y, build_scalar(b, TOSA_FP32, 1, 0.5), 0), 0);
}

/* A squeeze-and-excitation block's product. */
static struct value *channel_gate(struct builder *b)
{
    struct shape shape = rows_of(b, 784, 72);
    struct value *sides[2];
    for (int i = 0; i < 2; i++, shape.dims[1] = 1)
        sides[i] = build_rescale(b, build_input(b, TOSA_INT8, shape), TOSA_INT32,
                                 (struct rescaling){1, .input_zp = pick(b, -128, 127)});
    return build_rescale(
        b, build_mul(b, sides[0], sides[1], 0), TOSA_INT8,
        (struct rescaling){0.003, 0, pick(b, -128, 127), .rounding = DOUBLE_ROUND});
}

static struct value *softmax_tiny(struct builder *b)
{
    return build_interpolated_softmax(b,
                                      build_input(b, TOSA_INT8, SHAPE(1, pick_size(b, 2, 12, 12))));
}

#define LAYER(name, build, dtype, rows, columns)                                                   \
    static struct value *name(struct builder *b)                                                   \
    {                                                                                              \
        return build(b, build_input(b, dtype, rows_of(b, rows, columns)));                         \
    }

// clang-format off
LAYER(softmax_interpolated, build_interpolated_softmax, TOSA_INT8, 1536, 128)
LAYER(softmax_tabulated, build_tabulated_softmax, TOSA_INT8, 1536, 128)
LAYER(softmax_float, build_float_softmax, TOSA_FP32, 1536, 128)
LAYER(softmax_short, build_float_softmax, TOSA_FP32, 10000, 3)
LAYER(norm_quantized, build_quantized_layer_norm, TOSA_INT8, 128, 384)
LAYER(norm_short, build_float_layer_norm, TOSA_FP32, 1024, 48)
LAYER(norm_float, build_float_layer_norm, TOSA_FP32, 128, 384)

/* In FP32's units in the last place, as far as a relative bound can say. */
#define ULPS(count) .tolerance = {(count) * 0x1p-24, 0x1p-148}

const struct kernel_case elementwise_cases[] = {
    {"byte_table", "table_i8", .build = byte_table},
    {"byte_chain", "table_i8", .build = byte_chain},
    {"byte_sum", "sum_i8", byte_sum, .may_miss = true},
    {"int_arithmetic", "pipeline", int_arithmetic, .may_fail = true},
    {"int_bits", "pipeline", int_bits, .may_fail = true},
    {"logic", "pipeline", .build = logic},
    {"casts", "pipeline", casts, .may_fail = true},
    {"fp8_casts", "pipeline", .build = fp8_casts},
    {"rescales", "pipeline", .build = rescales},
    {"any_region", "pipeline", any_region, .may_fail = true, .may_miss = true},
    {"sliced_operands", "pipeline", .build = sliced_operands},
    {"interpolation", "pipeline", .build = interpolation},
    {"short_gather", "pipeline", short_gather, .may_fail = true},
    {"float_arithmetic", "pipeline", .build = float_arithmetic},
    {"float_exp", "pipeline", float_exp, ULPS(3)},
    {"float_log", "pipeline", float_log, ULPS(4)},
    {"float_rsqrt", "pipeline", float_rsqrt, ULPS(2)},
    {"float_sigmoid", "pipeline", float_sigmoid, ULPS(4)},
    {"float_tanh", "pipeline", float_tanh, ULPS(6)},
    {"float_erf", "pipeline", float_erf, ULPS(5)},
    {"float_sin", "pipeline", float_sin, .tolerance.absolute = 3e-7},
    {"float_cos", "pipeline", float_cos, .tolerance.absolute = 3e-7},
    {"float_pow", "pipeline", float_pow, .tolerance = {2e-5, 1e-43}},
    {"gelu", "pipeline", gelu, .tolerance.absolute = 2e-6},
    {"channel_gate", "pipeline", .build = channel_gate},
    {"softmax_tiny", "pipeline", .build = softmax_tiny},
    {"softmax_interpolated", "pipeline", .build = softmax_interpolated},
    {"softmax_tabulated", "pipeline", .build = softmax_tabulated},
    {"softmax_float", "pipeline", softmax_float, ULPS(20)},
    {"softmax_short", "pipeline", softmax_short, ULPS(20)},
    {"norm_quantized", "pipeline", .build = norm_quantized},
    {"norm_short", "pipeline", norm_short, .tolerance.absolute = 2e-5},
    {"norm_float", "pipeline", norm_float, .tolerance.absolute = 2e-5},
    {0},
};
// clang-format on
