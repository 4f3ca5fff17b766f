#include "import/tflite/spell.h"

struct size tfl_size(struct translator *t, struct value *x, int axis)
{
    axis = tfl_axis(t, axis, x->rank);
    if (t->b->failed || x->shape[axis] != OPEN)
        return KNOWN(t->b->failed ? 1 : x->shape[axis]);
    return (struct size){OPEN, OP(t, DIM, TOSA_SHAPE, &(struct attributes){.axis = axis}, x)};
}

struct sizes tfl_sizes(struct translator *t, struct value *x)
{
    struct sizes sizes = {x->rank};
    for (int axis = 0; axis < x->rank; axis++)
        sizes.at[axis] = tfl_size(t, x, axis);
    return sizes;
}

void tfl_append(struct translator *t, struct sizes *sizes, struct size size)
{
    if (sizes->count < TOSA_MAX_RANK)
        sizes->at[sizes->count++] = size;
    else
        tfl_fail(t, TOSA_UNSUPPORTED, "it needs a rank above the limit of %d", TOSA_MAX_RANK);
}

static bool compute(enum op op, int64_t a, int64_t b, int64_t *result)
{
    switch (op) {
    case OP_ADD_SHAPE:
        return !__builtin_add_overflow(a, b, result);
    case OP_SUB_SHAPE:
        return !__builtin_sub_overflow(a, b, result);
    case OP_MUL_SHAPE:
        return !__builtin_mul_overflow(a, b, result);
    case OP_MAX_SHAPE:
    case OP_MIN_SHAPE:
        *result = op == OP_MAX_SHAPE ? max_int(a, b) : min_int(a, b);
        return true;
    default:
        if (a < 0 || b < 1)
            return false;
        *result = op == OP_MOD_SHAPE ? a % b : a / b + (op == OP_DIV_CEIL_SHAPE && a % b);
        return true;
    }
}

struct size tfl_size_op(struct translator *t, enum op op, struct size a, struct size b)
{
    bool adds = op == OP_ADD_SHAPE || op == OP_SUB_SHAPE;
    bool scales = op == OP_MUL_SHAPE || op == OP_DIV_FLOOR_SHAPE || op == OP_DIV_CEIL_SHAPE;
    if ((adds && size_is(b, 0)) || (scales && size_is(b, 1)))
        return a;
    if (op == OP_MUL_SHAPE && size_is(a, 1))
        return b;
    if (a.open || b.open)
        return (struct size){OPEN,
                             tfl_op(t, op, TOSA_SHAPE, NULL, 2,
                                    (struct value *[]){tfl_shape(t, 1, &a), tfl_shape(t, 1, &b)})};
    int64_t result;
    if (compute(op, a.known, b.known, &result))
        return KNOWN(result);
    tfl_fail(t, TOSA_INVALID, "the sizes %" PRId64 " and %" PRId64 " do not go together", a.known,
             b.known);
    return KNOWN(1);
}

struct size tfl_product(struct translator *t, struct value *x, int first, int end)
{
    struct size product = KNOWN(1);
    for (int axis = first; axis < end; axis++)
        product = SIZE(t, MUL, product, tfl_size(t, x, axis));
    return product;
}

int64_t tfl_fixed(struct translator *t, struct size size)
{
    if (size.open)
        tfl_fail(t, TOSA_UNSUPPORTED,
                 "it needs a size that the file leaves open; convert the model with fixed shapes");
    else if (size.known != (int32_t)size.known)
        tfl_fail(t, TOSA_INVALID, "the size %" PRId64 " overflows", size.known);
    return t->b->failed ? 1 : size.known;
}

void tfl_require_equal(struct translator *t, struct size a, struct size b)
{
    if (a.open || b.open)
        emit_unchecked(t->b, OP_ASSERT_EQUAL_SHAPE, NULL, 2,
                       (struct value *[]){tfl_shape(t, 1, &a), tfl_shape(t, 1, &b)}, 0, NULL);
    else if (a.known != b.known)
        tfl_fail(t, TOSA_INVALID, "a size is %" PRId64 ", but must be %" PRId64, a.known, b.known);
}

struct value *tfl_shape(struct translator *t, int count, const struct size sizes[])
{
    int64_t entries[2 * TOSA_MAX_RANK] = {0};
    bool open = false;
    for (int i = 0; i < count; i++) {
        entries[i] = sizes[i].known;
        open |= sizes[i].open != NULL;
    }
    if (!open)
        return tfl_checked(t, emit_shape(t->b, count, entries));
    struct value *parts[2 * TOSA_MAX_RANK];
    for (int i = 0; i < count; i++)
        parts[i] = sizes[i].open ? sizes[i].open : emit_shape(t->b, 1, &entries[i]);
    return count == 1 ? parts[0] : tfl_op(t, OP_CONCAT_SHAPE, TOSA_SHAPE, NULL, count, parts);
}

/* No operator turns a shape into data, so it counts that many ones. The compiler folds them. */
struct value *tfl_size_tensor(struct translator *t, struct size size)
{
    if (!size.open)
        return tfl_number(t, TOSA_INT32, 1, (double)tfl_fixed(t, size));
    struct value *ones = OP(t, TILE, TOSA_INT32, NULL, tfl_number(t, TOSA_INT32, 1, 1), size.open);
    return tfl_reduce(t, OP_REDUCE_SUM, ones, 0);
}

/* Tracing */

struct trace {
    struct translator *t;
    int steps_left;
};

static bool follow(struct trace *trace, struct value *x, int64_t index, struct size *size);

static bool follow_arithmetic(struct trace *trace, const struct node *node, enum op op,
                              int64_t index, struct size *size)
{
    struct size operands[2];
    for (int i = 0; i < 2; i++) {
        size_t count = value_count(node->in[i]);
        if ((count > 1 && count != value_count(node->out[0])) ||
            !follow(trace, node->in[i], count > 1 ? index : 0, &operands[i]))
            return false;
    }
    *size = tfl_size_op(trace->t, op, operands[0], operands[1]);
    return true;
}

static bool follow_concat(struct trace *trace, const struct node *node, int64_t index,
                          struct size *size)
{
    const struct value *out = node->out[0];
    int64_t outer = (int64_t)shape_count(node->attr.axis, out->shape);
    int64_t pitch = (int64_t)value_count(out) / outer, at = index % pitch;
    for (size_t i = 0; i < node->n_in && trace->steps_left-- > 0; i++) {
        int64_t count = (int64_t)value_count(node->in[i]) / outer;
        if (at < count)
            return follow(trace, node->in[i], index / pitch * count + at, size);
        at -= count;
    }
    return false;
}

static bool follow_slice(struct trace *trace, const struct node *node, int64_t index,
                         struct size *size)
{
    const struct value *x = node->in[0], *part = node->out[0];
    int64_t from = 0, stride = 1;
    for (int axis = x->rank; axis-- > 0; index /= part->shape[axis]) {
        from +=
            (index % part->shape[axis] + load_int(TOSA_SHAPE, node->in[1]->data, axis)) * stride;
        stride *= x->shape[axis];
    }
    return follow(trace, node->in[0], from, size);
}

static bool follow_node(struct trace *trace, const struct node *node, int64_t index,
                        struct size *size)
{
    static const enum op arithmetic[OP_COUNT] = {
        [OP_ADD] = OP_ADD_SHAPE,     [OP_SUB] = OP_SUB_SHAPE,     [OP_MUL] = OP_MUL_SHAPE,
        [OP_MAXIMUM] = OP_MAX_SHAPE, [OP_MINIMUM] = OP_MIN_SHAPE, [OP_INTDIV] = OP_DIV_FLOOR_SHAPE,
    };
    struct value *const *in = node->in;
    struct size picked;
    switch (node->op) {
    case OP_CAST:
    case OP_IDENTITY:
    case OP_RESHAPE:
        return follow(trace, in[0], index, size);
    case OP_SLICE:
        return in[1]->data && !value_is_open(in[0]) && follow_slice(trace, node, index, size);
    case OP_CONCAT:
        return follow_concat(trace, node, index, size);
    case OP_GATHER:
        return in[0]->shape[0] == 1 && in[0]->shape[2] == 1 &&
               follow(trace, in[1], index, &picked) && !picked.open &&
               follow(trace, in[0], picked.known, size);
    case OP_REDUCE_SUM: /* as tfl_size_tensor writes it */
        node = in[0]->producer;
        if (!node || node->op != OP_TILE || in[0]->rank != 1 || !value_is_open(in[0]))
            return false;
        *size = (struct size){OPEN, node->in[1]};
        return node->in[0]->shape[0] == 1 && follow(trace, node->in[0], 0, &picked) &&
               size_is(picked, 1);
    default:
        return arithmetic[node->op] &&
               follow_arithmetic(trace, node, arithmetic[node->op], index, size);
    }
}

/* A size may pass through FP32, to be scaled by a whole number. */
static bool follow(struct trace *trace, struct value *x, int64_t index, struct size *size)
{
    bool real = x->dtype == TOSA_FP32;
    if (trace->steps_left-- <= 0 || value_is_open(x) || (size_t)index >= value_count(x) ||
        (x->dtype != TOSA_INT32 && x->dtype != TOSA_INT64 && !real))
        return false;
    if (!x->data)
        return x->producer && follow_node(trace, x->producer, index, size);
    float number = real ? load_float(x->dtype, x->data, index) : 0;
    if (!(fabsf(number) < 1 << 24) || number != truncf(number))
        return false;
    *size = KNOWN(real ? (int64_t)number : load_int(x->dtype, x->data, index));
    return true;
}

bool tfl_trace(struct translator *t, struct value *x, int64_t index, struct size *size)
{
    enum { MAX_STEPS = 500 };
    return !t->b->failed && follow(&(struct trace){t, MAX_STEPS}, x, index, size);
}

bool tfl_holds_sizes(struct translator *t, struct value *x)
{
    struct size size;
    int64_t count = 0;
    while (count <= 2 * TOSA_MAX_RANK && tfl_trace(t, x, count, &size))
        count++;
    return count > 0 && (size_t)count == value_count(x);
}

int64_t tfl_length(struct translator *t, size_t input)
{
    if (tfl_in(t, input)->is_empty)
        return 0;
    struct value *x = tfl_operand(t, input);
    return tfl_fixed(t, tfl_product(t, x, 0, x->rank));
}

struct size tfl_entry(struct translator *t, size_t input, int64_t index)
{
    struct size size;
    if (tfl_trace(t, tfl_operand(t, input), index, &size))
        return size;
    const char *name = tfl_in(t, input)->name;
    if (index >= tfl_length(t, input))
        tfl_fail(t, TOSA_INVALID, "'%s' has too few entries", name);
    tfl_fail(t, TOSA_UNSUPPORTED,
             "'%s' sets a shape, so it must follow from constants and dimensions, not from data; "
             "convert the model with fixed shapes",
             name);
    return KNOWN(1);
}

struct sizes tfl_entries(struct translator *t, size_t input)
{
    struct sizes sizes = {0};
    for (int64_t i = 0, length = tfl_length(t, input); i < length && !t->b->failed; i++)
        tfl_append(t, &sizes, tfl_entry(t, input, i));
    return sizes;
}

int tfl_axis(struct translator *t, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank && rank <= TOSA_MAX_RANK)
        return (int)(axis < 0 ? axis + rank : axis);
    tfl_fail(t, TOSA_INVALID, "the axis is %" PRId64 ", but the rank is %d", axis, rank);
    return 0;
}
