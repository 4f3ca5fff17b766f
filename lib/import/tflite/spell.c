/* Constants and elementwise operators. */
#include "import/tflite/spell.h"

struct value *tfl_checked(struct translator *t, struct value *value)
{
    struct graph_builder *b = t->b;
    if (value && !b->failed)
        b->failed = !check_size(&(struct check){.graph = b->graph, .error = b->error}, value, true);
    return value && !b->failed ? value : &t->no_value;
}

static bool should_fold(const struct translator *t, const struct node *node)
{
    enum { SMALL = 64 };
    size_t most = t->initializes ? SIZE_MAX : SMALL;
    for (size_t i = 0; i < node->n_in; i++)
        if (!node->in[i]->data || value_count(node->in[i]) > most)
            return false;
    enum op_kind kind = op_kind(node->op);
    return kind != CONTROL_OP && kind != SHAPE_OP && kind != DOT_OP && kind != POOL_OP &&
           value_count(node->out[0]) <= most;
}

/* The node's result, or NULL where a REQUIRE fails: that is left to the run. */
static const void *evaluate(struct translator *t, const struct node *node)
{
    if (node->op == OP_RESHAPE || node->op == OP_IDENTITY)
        return node->in[0]->data;
    if (!should_fold(t, node))
        return NULL;
    const void **in = emit_alloc(t->b, node->n_in, sizeof *in);
    void *out = emit_alloc(t->b, value_size(node->out[0]), 1);
    struct op_call call = {node, in, &out, .end = value_count(node->out[0]),
                           .scratch = emit_alloc(t->b, op_scratch_size(node), 1)};
    if (t->b->failed)
        return NULL;
    for (size_t i = 0; i < node->n_in; i++)
        in[i] = node->in[i]->data;
    return op_run(&call) ? out : NULL;
}

struct value *tfl_op(struct translator *t, enum op op, tosa_dtype dtype,
                     const struct attributes *attr, size_t n_in, struct value *const in[])
{
    struct value *out = emit_op(t->b, op, dtype, attr, n_in, in);
    if (!out)
        return &t->no_value;
    if (out->producer && !value_is_open(out) && (out->data = evaluate(t, out->producer))) {
        out->producer = NULL;
        t->b->block->n_nodes--;
    }
    return out;
}

bool tfl_node(struct translator *t, enum op op, const struct attributes *attr, size_t n_in,
              struct value *const in[], size_t n_out, struct value *const out[])
{
    struct graph_builder *b = t->b;
    struct node *node = emit_unchecked(b, op, attr, n_in, in, n_out, out);
    b->failed = !node || !check_node(&(struct check){node, b->graph, b->error, .dynamic = true});
    return !b->failed;
}

struct value *tfl_constant(struct translator *t, tosa_dtype dtype, int rank, const int64_t shape[],
                           const void *data)
{
    return tfl_checked(t, emit_constant(t->b, dtype, rank, shape, data));
}

struct value *tfl_number(struct translator *t, tosa_dtype dtype, int rank, double number)
{
    return tfl_checked(t, dtype_is_float(dtype) ? emit_float(t->b, dtype, rank, number)
                                                : emit_int(t->b, dtype, rank, llrint(number)));
}

struct value *tfl_range(struct translator *t, struct size count)
{
    int64_t length = count.open ? MAX_OPEN_LENGTH : tfl_fixed(t, count);
    int32_t *numbers =
        count.open && t->counting ? NULL : emit_alloc(t->b, max_int(length, 0), sizeof *numbers);
    for (int32_t i = 0; numbers && i < length; i++)
        numbers[i] = i;
    if (!count.open)
        return tfl_constant(t, TOSA_INT32, 1, &length, numbers);
    t->counting = t->counting ? t->counting : numbers;
    return tfl_slice_along(t, tfl_constant(t, TOSA_INT32, 1, &length, t->counting), 0, KNOWN(0),
                           count);
}

struct value *tfl_unary(struct translator *t, enum op op, struct value *x)
{
    if (op != OP_NEGATE)
        return tfl_op(t, op, x->dtype, NULL, 1, &x);
    struct value *zero = tfl_number(t, x->dtype, 1, 0);
    return OP(t, NEGATE, x->dtype, NULL, x, zero, zero);
}

struct value *tfl_map(struct translator *t, enum op op, struct value *x, struct value *y)
{
    bool compares = op == OP_EQUAL || op == OP_GREATER || op == OP_GREATER_EQUAL;
    bool widens = op == OP_MUL && (x->dtype == TOSA_INT8 || x->dtype == TOSA_INT16);
    struct value *in[] = {tfl_raise(t, x, y->rank), tfl_raise(t, y, x->rank),
                          op == OP_MUL ? tfl_number(t, TOSA_INT8, 1, 0) : NULL};
    return tfl_op(t, op,
                  compares ? TOSA_BOOL
                  : widens ? TOSA_INT32
                           : x->dtype,
                  NULL, 2 + (op == OP_MUL), in);
}

struct value *tfl_with(struct translator *t, enum op op, struct value *x, double number)
{
    return tfl_map(t, op, x, tfl_number(t, x->dtype, x->rank, number));
}

struct value *tfl_select(struct translator *t, struct value *flag, struct value *yes,
                         struct value *no)
{
    int rank = (int)max_int(flag->rank, max_int(yes->rank, no->rank));
    return OP(t, SELECT, yes->dtype, NULL, tfl_raise(t, flag, rank), tfl_raise(t, yes, rank),
              tfl_raise(t, no, rank));
}

struct value *tfl_is_negative(struct translator *t, struct value *x)
{
    return MAP(t, GREATER, tfl_number(t, x->dtype, x->rank, 0), x);
}

struct value *tfl_clamp(struct translator *t, struct value *x, double low, double high)
{
    if (dtype_is_float(x->dtype))
        return OP(t, CLAMP, x->dtype, (&(struct attributes){.min.f = low, .max.f = high}), x);
    double min = (double)dtype_min(x->dtype), max = (double)dtype_max(x->dtype);
    if (x->dtype != TOSA_INT8 && x->dtype != TOSA_INT16) {
        x = low > min ? WITH(t, MAXIMUM, x, low) : x;
        return high < max ? WITH(t, MINIMUM, x, high) : x;
    }
    struct attributes attr = {.min.i = (int64_t)fmin(fmax(low, min), max),
                              .max.i = (int64_t)fmax(fmin(high, max), min)};
    return low > min || high < max ? OP(t, CLAMP, x->dtype, &attr, x) : x;
}

struct value *tfl_sqrt(struct translator *t, struct value *x)
{
    return UNARY(t, RECIPROCAL, UNARY(t, RSQRT, x));
}

struct value *tfl_divide(struct translator *t, struct value *x, struct value *y)
{
    return dtype_is_float(x->dtype) ? MAP(t, MUL, x, UNARY(t, RECIPROCAL, y))
                                    : MAP(t, INTDIV, x, y);
}

/* INT64 converts only to and from INT32, so a float takes it in two halves. */
static struct value *long_to_float(struct translator *t, struct value *x)
{
    struct value *low = tfl_cast(t, x, TOSA_INT32);
    struct value *high =
        WITH(t, ARITHMETIC_RIGHT_SHIFT, MAP(t, SUB, x, tfl_cast(t, low, TOSA_INT64)), 32);
    high = tfl_cast(t, tfl_cast(t, high, TOSA_INT32), TOSA_FP32);
    return MAP(t, ADD, WITH(t, MUL, high, 0x1p32), tfl_cast(t, low, TOSA_FP32));
}

static struct value *float_to_long(struct translator *t, struct value *x)
{
    struct value *high = tfl_cast(t, WITH(t, MUL, x, 0x1p-31), TOSA_INT32);
    struct value *low = MAP(t, SUB, x, WITH(t, MUL, tfl_cast(t, high, TOSA_FP32), 0x1p31));
    return MAP(t, ADD, WITH(t, LOGICAL_LEFT_SHIFT, tfl_cast(t, high, TOSA_INT64), 31),
               tfl_cast(t, tfl_cast(t, low, TOSA_INT32), TOSA_INT64));
}

struct value *tfl_cast(struct translator *t, struct value *x, tosa_dtype dtype)
{
    bool from_float = dtype_is_float(x->dtype), to_float = dtype_is_float(dtype);
    if (x->dtype == dtype || t->b->failed)
        return x;
    if (from_float && x->dtype != TOSA_FP32 && dtype != TOSA_FP32)
        return tfl_cast(t, tfl_cast(t, x, TOSA_FP32), dtype);
    if (from_float && dtype == TOSA_BOOL)
        return UNARY(t, LOGICAL_NOT, WITH(t, EQUAL, x, 0));
    if (from_float && dtype == TOSA_INT64)
        return float_to_long(t, x);
    if (to_float && x->dtype == TOSA_INT64)
        return tfl_cast(t, long_to_float(t, x), dtype);
    bool has_long = x->dtype == TOSA_INT64 || dtype == TOSA_INT64;
    if (x->dtype == TOSA_BOOL
            ? to_float
            : has_long && x->dtype != TOSA_INT32 && dtype != TOSA_BOOL && dtype != TOSA_INT32)
        x = tfl_cast(t, x, TOSA_INT32);
    return OP(t, CAST, dtype, NULL, x);
}

struct value *tfl_widen(struct translator *t, struct value *x)
{
    return x->dtype == TOSA_INT8 || x->dtype == TOSA_INT16 ? tfl_cast(t, x, TOSA_INT32) : x;
}
