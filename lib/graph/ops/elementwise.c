/* Activations, arithmetic, logic, comparisons and SELECT. */
#include "graph/ops/kernel.h"

static const char overflows[] = "the result overflows", bad_shift[] = "the shift is out of range";

static int width(const struct operation *op)
{
    return 8 * (int)tosa_dtype_size(op->call->node->out[0]->dtype);
}

/* The low bits, as a signed number of the result's width. */
static int64_t truncated(const struct operation *op, uint64_t bits)
{
    int spare = 64 - width(op);
    return (int64_t)(bits << spare) >> spare;
}

static uint64_t zero_extended(const struct operation *op, int64_t value)
{
    return (uint64_t)value & UINT64_MAX >> (64 - width(op));
}

static int64_t shift_right_rounded(int64_t value, int64_t shift)
{
    return shift ? (value >> shift) + (value >> (shift - 1) & 1) : value;
}

INT_FUNCTION(int_add)
{
    require(op, !__builtin_add_overflow(a, b, &a), overflows);
    return a;
}

INT_FUNCTION(int_subtract)
{
    require(op, !__builtin_sub_overflow(a, b, &a), overflows);
    return a;
}

/* Without a shift, TOSA defines the result as the product's low bits. */
static INT_FUNCTION(int_multiply)
{
    int64_t shift = operand_int(op->call, 2, 0);
    return shift ? shift_right_rounded(a * b, shift) : truncated(op, (uint64_t)a * (uint64_t)b);
}

static bool run_multiply(const struct op_call *call)
{
    int64_t shift = operand_int(call, 2, 0);
    if (shift < 0 || shift > (call->node->in[0]->dtype == TOSA_INT32 ? 63 : 0))
        return unpredictable(call, call->node->in[2], 0,
                             "the shift must be 0 to 63 for INT32 and 0 for other types, but is %d",
                             (int)shift);
    return run_elementwise(call);
}

static INT_FUNCTION(int_divide)
{
    if (b == -1)
        return int_subtract(op, 0, a);
    return require(op, b != 0, "a division by zero") ? a / b : 0;
}

static INT_FUNCTION(int_abs)
{
    return a < 0 ? int_subtract(op, 0, a) : a;
}

/* It counts in 32 bits or more, and saturates to a narrower result. */
static INT_FUNCTION(int_negate)
{
    tosa_dtype dtype = op->call->node->out[0]->dtype;
    int64_t zero_points = operand_int(op->call, 1, 0) + operand_int(op->call, 2, 0);
    int64_t result = int_subtract(op, zero_points, a);
    return width(op) < 32 ? clamp_int(result, dtype_min(dtype), dtype_max(dtype)) : result;
}

INT_FUNCTION(int_maximum)
{
    return max_int(a, b);
}

INT_FUNCTION(int_minimum)
{
    return min_int(a, b);
}

static INT_FUNCTION(int_clamp)
{
    return clamp_int(a, op->call->node->attr.min.i, op->call->node->attr.max.i);
}

static INT_FUNCTION(arithmetic_right_shift)
{
    if (!require(op, b >= 0 && b < width(op), bad_shift))
        return 0;
    return op->call->node->attr.round ? shift_right_rounded(a, b) : a >> b;
}

static bool logical_shift_allowed(struct operation *op, int64_t shift)
{
    bool lenient = !keeps_new_rules(op->call->node, op->call->strict);
    return require(op, shift >= 0 && (shift < width(op) || (shift < 32 && lenient)), bad_shift);
}

static INT_FUNCTION(logical_left_shift)
{
    return logical_shift_allowed(op, b) ? truncated(op, (uint64_t)a << b) : 0;
}

static INT_FUNCTION(logical_right_shift)
{
    return logical_shift_allowed(op, b) ? truncated(op, zero_extended(op, a) >> b) : 0;
}

static INT_FUNCTION(count_leading_zeros)
{
    return a ? __builtin_clzll(zero_extended(op, a)) - (64 - width(op)) : width(op);
}

static INT_FUNCTION(look_up)
{
    if (op->call->node->in[0]->dtype == TOSA_INT8)
        return operand_int(op->call, 1, a + 128);
    size_t index = (size_t)(a + 32768) >> 7;
    int64_t base = operand_int(op->call, 1, index);
    int64_t slope = operand_int(op->call, 1, index + 1) - base;
    require(op, !op->call->strict || slope == (int16_t)slope, "the table's slope overflows INT16");
    return base * 128 + slope * (a & 127);
}

/* Functions that are one expression. */
#define INT_IS(name, expression)                                                                   \
    INT_FUNCTION(name)                                                                             \
    {                                                                                              \
        return expression;                                                                         \
    }
#define FLOAT_IS(name, expression)                                                                 \
    FLOAT_FUNCTION(name)                                                                           \
    {                                                                                              \
        return expression;                                                                         \
    }

// clang-format off
INT_IS(int_and, a && b)
INT_IS(int_or, a || b)
static INT_IS(int_xor, !a != !b)
static INT_IS(int_not, !a)
static INT_IS(bitwise_and, a & b)
static INT_IS(bitwise_or, a | b)
static INT_IS(bitwise_xor, a ^ b)
static INT_IS(bitwise_not, ~a)
static INT_IS(int_equal, a == b)
static INT_IS(int_greater, a > b)
static INT_IS(int_greater_equal, a >= b)
FLOAT_IS(float_add, a + b)
FLOAT_IS(float_multiply, a * b)
static FLOAT_IS(float_subtract, a - b)
static FLOAT_IS(float_negate, -a)
static FLOAT_IS(reciprocal, 1 / a)
static FLOAT_IS(reciprocal_root, 1 / sqrt(a))
static FLOAT_IS(sigmoid, 1 / (1 + exp(-a)))
static FLOAT_IS(float_equal, a == b)
static FLOAT_IS(float_greater, a > b)
static FLOAT_IS(float_greater_equal, a >= b)

/* The choice between two values, of which at least one is a NaN. */
static FLOAT_FUNCTION(with_nan)
// clang-format on
{
    return !op->call->node->attr.ignore_nan ? NAN : isnan(a) ? b : a;
}

FLOAT_FUNCTION(float_maximum)
{
    return isunordered(a, b) ? with_nan(op, a, b) : a >= b ? a : b;
}

FLOAT_FUNCTION(float_minimum)
{
    return isunordered(a, b) ? with_nan(op, a, b) : a < b ? a : b;
}

static FLOAT_FUNCTION(float_clamp)
{
    const struct attributes *attr = &op->call->node->attr;
    return float_minimum(op, float_maximum(op, a, attr->min.f), attr->max.f);
}

static FLOAT_FUNCTION(power)
{
    bool lenient = !keeps_new_rules(op->call->node, op->call->strict);
    require(op, lenient || (isfinite(a) && isfinite(b) && (a > 0 || (a == 0 && b > 0))),
            "the operands must be finite, with a positive base, or 0 to a positive power");
    return pow(a, b);
}

static bool rule_clamp(struct check *check)
{
    union scalar min = check->node->attr.min, max = check->node->attr.max;
    tosa_dtype dtype = check->node->in[0]->dtype;
    if (dtype_is_float(dtype))
        ERROR_IF(check, !(min.f <= max.f),
                 "min_val %g and max_val %g must be numbers, and in that order", min.f, max.f);
    else
        ERROR_IF(check, min.i > max.i || min.i > dtype_max(dtype) || max.i < dtype_min(dtype),
                 "no %s lies between min_val %" PRId64 " and max_val %" PRId64,
                 tosa_dtype_name(dtype), min.i, max.i);
    return rule_same_shape(check);
}

static bool rule_table(struct check *check)
{
    const struct value *table = check->node->in[1];
    int length = table->dtype == TOSA_INT8 ? 256 : 513;
    ERROR_IF(check, dims_differ(table->shape[0], length),
             "the table has %" PRId64 " entries, but must have %d", table->shape[0], length);
    return rule_same_shape(check);
}

static const struct signature floats[] = {{{FLOATS}, 0}, {{0}, 0}};
static const struct signature bools[] = {{{I1}, 0}, {{0}, 0}};
static const struct signature bits[] = {{{INTS | I64}, PRO_INT}, {{0}, 0}};
static const struct signature shifts[] = {{{INTS | I64}, 0}, {{0}, 0}};
static const struct signature sums[] = {{{I32 | I64 | FLOATS}, 0}, {{0}, 0}};
static const struct signature numbers[] = {{{I32 | I64 | FLOATS}, PRO_INT}, {{0}, 0}};
static const struct signature comparisons[] = {{{I32 | I64 | FLOATS, I1}, PRO_INT}, {{0}, 0}};

#define MAP(op, operands, result, signatures, ...)                                                 \
    ROW(op, operands, result, signatures, rule_elementwise, run_elementwise, __VA_ARGS__)
#define UNARY(op, ...) MAP(op, "a*", "a", __VA_ARGS__)
#define BINARY(op, ...) MAP(op, "a* a*", "a", __VA_ARGS__)

op_family elementwise_ops = {
    ROW(CLAMP, "a*", "a", SIGNATURES({{I8 | FLOATS}, PRO_INT}, {{I16}, PRO_INT | EXT_INT16}),
        rule_clamp, run_elementwise, int_clamp, float_clamp),
    UNARY(ERF, floats, .on_float = erf, .slow = true),
    UNARY(SIGMOID, floats, .on_floats = sigmoid, .slow = true),
    UNARY(TANH, floats, .on_float = tanh, .slow = true),

    BINARY(ADD, sums, int_add, float_add),
    BINARY(ARITHMETIC_RIGHT_SHIFT, bits, arithmetic_right_shift),
    BINARY(BITWISE_AND, bits, bitwise_and),
    BINARY(BITWISE_OR, bits, bitwise_or),
    BINARY(BITWISE_XOR, bits, bitwise_xor),
    BINARY(INTDIV, SIGNATURES({{I32 | I64}, 0}), int_divide),
    BINARY(LOGICAL_AND, bools, int_and),
    BINARY(LOGICAL_LEFT_SHIFT, shifts, logical_left_shift),
    BINARY(LOGICAL_RIGHT_SHIFT, shifts, logical_right_shift),
    BINARY(LOGICAL_OR, bools, int_or),
    BINARY(LOGICAL_XOR, bools, int_xor),
    BINARY(MAXIMUM, numbers, int_maximum, float_maximum),
    BINARY(MINIMUM, numbers, int_minimum, float_minimum),
    ROW(MUL, "a* a* be", "c",
        SIGNATURES({{I8 | I16, I8, I32}, PRO_INT}, {{I32, I8, I32}, 0}, {{I64, I8, I64}, 0},
                   {{F16, I8, F16}, 0}, {{BF16, I8, BF16}, 0}, {{F32, I8, F32}, 0}),
        rule_elementwise, run_multiply, int_multiply, float_multiply),
    BINARY(POW, floats, .on_floats = power, .slow = true),
    BINARY(SUB, sums, int_subtract, float_subtract),
    ROW(TABLE, "a* ak", "b", SIGNATURES({{I8, I8}, PRO_INT}, {{I16, I32}, PRO_INT | EXT_INT16}),
        rule_table, run_elementwise, look_up),

    UNARY(ABS, numbers, int_abs, .on_float = fabs),
    UNARY(BITWISE_NOT, bits, bitwise_not),
    UNARY(CEIL, floats, .on_float = ceil),
    UNARY(CLZ, SIGNATURES({{I32 | I64}, PRO_INT}), count_leading_zeros),
    UNARY(COS, floats, .on_float = cos, .slow = true),
    UNARY(EXP, floats, .on_float = exp, .slow = true),
    UNARY(FLOOR, floats, .on_float = floor),
    UNARY(LOG, floats, .on_float = log, .slow = true),
    UNARY(LOGICAL_NOT, bools, int_not),
    MAP(NEGATE, "a* az az", "a", SIGNATURES({{INTS | I64 | FLOATS}, PRO_INT}), int_negate,
        float_negate),
    UNARY(RECIPROCAL, floats, .on_floats = reciprocal),
    UNARY(RSQRT, floats, .on_floats = reciprocal_root),
    UNARY(SIN, floats, .on_float = sin, .slow = true),

    ROW(SELECT, "b* a* a*", "a", SIGNATURES({{I1, I1}, 0}, {{INTS | I64 | FLOATS, I1}, PRO_INT}),
        rule_elementwise, run_select, .moves = true),
    MAP(EQUAL, "a* a*", "b", comparisons, int_equal, float_equal),
    MAP(GREATER, "a* a*", "b", comparisons, int_greater, float_greater),
    MAP(GREATER_EQUAL, "a* a*", "b", comparisons, int_greater_equal, float_greater_equal),
};
