/* Interval analysis: bounds each integer value by the bounds of its operands. */
#include "compile/passes/ranges.h"

#include "base/arith.h"

static const struct range unknown = {INT64_MIN, INT64_MAX};

static struct range between(int64_t a, int64_t b)
{
    return (struct range){min_int(a, b), max_int(a, b)};
}

static struct range either(struct range a, struct range b)
{
    return (struct range){min_int(a.low, b.low), max_int(a.high, b.high)};
}

static struct range clamped(struct range a, int64_t low, int64_t high)
{
    return (struct range){clamp_int(a.low, low, high), clamp_int(a.high, low, high)};
}

static struct range sum(struct range a, struct range b)
{
    return (struct range){a.low + b.low, a.high + b.high};
}

static struct range negated(struct range a)
{
    return (struct range){-a.high, -a.low};
}

static struct range product(struct range a, struct range b)
{
    return either(between(a.low * b.low, a.low * b.high), between(a.high * b.low, a.high * b.high));
}

/* With or without rounding. */
static struct range shifted_right(struct range a, struct range shift)
{
    struct range least = {a.low >> shift.low, (a.high >> shift.low) + (shift.high > 0)};
    return either(least, (struct range){a.low >> shift.high, (a.high >> shift.high) + 1});
}

/* Of `count` terms, each of 34 bits at most. */
static struct range total(struct range term, size_t count)
{
    return count < 1 << 28 ? product(term, (struct range){(int64_t)count, (int64_t)count})
                           : unknown;
}

static struct range operand(const struct compiler *c, const struct node *node, size_t index)
{
    return facts(c, node->in[index < node->n_in ? index : 0])->range;
}

bool has_constant_scales(const struct compiler *c, const struct node *rescale)
{
    for (size_t i = 1; i < rescale->n_in; i++)
        if (!rescale->in[i]->data)
            return false;
    return operand(c, rescale, 1).low >= 0 &&
           range_within(operand(c, rescale, 2), (struct range){2, 62});
}

tosa_dtype rescale_dtype(const struct node *rescale, enum side side)
{
    tosa_dtype dtype = (side == INPUT_SIDE ? rescale->in[0] : rescale->out[0])->dtype;
    const struct attributes *attr = &rescale->attr;
    bool is_unsigned = side == INPUT_SIDE ? attr->input_unsigned : attr->output_unsigned;
    return is_unsigned ? dtype_unsigned(dtype) : dtype;
}

int64_t rescale_zero_point(const struct node *rescale, enum side side)
{
    return load_int(rescale_dtype(rescale, side), rescale->in[3 + side]->data, 0);
}

struct range rescale_operand_range(const struct compiler *c, const struct node *rescale)
{
    struct range in = operand(c, rescale, 0);
    if (rescale->attr.input_unsigned && in.low < 0)
        in = dtype_range(rescale_dtype(rescale, INPUT_SIDE));
    int64_t zero_point = rescale_zero_point(rescale, INPUT_SIDE);
    return (struct range){in.low - zero_point, in.high - zero_point};
}

static struct range rescaled(const struct compiler *c, const struct node *node)
{
    if (!has_constant_scales(c, node))
        return unknown;
    struct range shifts = operand(c, node, 2);
    struct range scaled = product(rescale_operand_range(c, node), operand(c, node, 1));
    bool twice = node->attr.rounding == DOUBLE_ROUND && shifts.high > 31;
    struct range result = {INT64_MAX, INT64_MIN};
    for (int64_t shift = shifts.low; shift <= shifts.high; shift++) {
        int64_t half = INT64_C(1) << (shift - 1), nudge = twice && shift > 31 ? 1 << 30 : 0;
        result = either(result, (struct range){(scaled.low + half - nudge) >> shift,
                                               (scaled.high + half + nudge) >> shift});
    }
    int64_t zero_point = rescale_zero_point(node, OUTPUT_SIDE);
    result = sum(result, (struct range){zero_point, zero_point});
    return node->attr.output_unsigned ? either(result, clamped(result, 0, INT64_MAX)) : result;
}

/* A convolution or a product: `terms` products, and a bias if `zero_points` leaves room for one. */
static struct range dotted(const struct compiler *c, const struct node *node, size_t terms)
{
    size_t zero_points = node->n_in - 2;
    struct range a = sum(operand(c, node, 0), negated(operand(c, node, zero_points)));
    struct range b = sum(operand(c, node, 1), negated(operand(c, node, zero_points + 1)));
    struct range result = total(either(product(a, b), (struct range){0, 0}), terms);
    return zero_points == 3 && result.low > INT64_MIN ? sum(result, operand(c, node, 2)) : result;
}

static struct range difference(const struct compiler *c, const struct node *node)
{
    struct range result = sum(operand(c, node, 0), negated(operand(c, node, 1)));
    const struct node *max = node->in[1]->producer;
    bool from_max = max && max->op == OP_REDUCE_MAX && max->in[0] == node->in[0];
    return from_max ? clamped(result, INT64_MIN, 0) : result;
}

static struct range resized(const struct compiler *c, const struct node *node)
{
    const struct value *scale = node->in[1];
    size_t weight = (size_t)(constant_int(scale, 0) * constant_int(scale, 2));
    return total(operand(c, node, 0), node->attr.bilinear ? weight : 1);
}

static struct range moved(const struct compiler *c, const struct node *node)
{
    struct range a = operand(c, node, 0);
    switch (node->op) {
    case OP_CONCAT:
        for (size_t i = 1; i < node->n_in; i++)
            a = either(a, operand(c, node, i));
        return a;
    case OP_PAD:
    case OP_SCATTER:
        return either(a, operand(c, node, 2));
    case OP_SELECT:
        return either(operand(c, node, 1), operand(c, node, 2));
    case OP_GATHER:
    case OP_IDENTITY:
    case OP_MAX_POOL2D:
    case OP_REDUCE_MAX:
    case OP_REDUCE_MIN:
    case OP_RESHAPE:
    case OP_REVERSE:
    case OP_SLICE:
    case OP_TILE:
    case OP_TRANSPOSE:
        return a;
    default:
        return unknown;
    }
}

static struct range computed(const struct compiler *c, const struct node *node)
{
    const struct value *in = node->in[0], *weights = node->in[node->n_in > 1];
    struct range a = operand(c, node, 0), b = operand(c, node, 1), shift = clamped(b, 0, 31);
    switch (node->op) {
    case OP_ABS:
        return (struct range){0, max_int(-a.low, a.high)};
    case OP_ADD:
        return sum(a, b);
    case OP_ARITHMETIC_RIGHT_SHIFT:
        return shifted_right(a, shift);
    case OP_BITWISE_AND:
        return b.low >= 0 ? (struct range){0, b.high} : unknown;
    case OP_CAST:
        return node->attr.input_unsigned && a.low < 0 ? unknown : a;
    case OP_CLAMP:
        return clamped(a, node->attr.min.i, node->attr.max.i);
    case OP_CLZ:
        return (struct range){0, 32};
    case OP_CONV2D:
    case OP_CONV3D:
    case OP_TRANSPOSE_CONV2D:
        return dotted(c, node, shape_count(weights->rank - 1, weights->shape + 1));
    case OP_DEPTHWISE_CONV2D:
        return dotted(c, node, shape_count(2, weights->shape));
    case OP_INTDIV:
        return either(a, negated(a));
    case OP_LOGICAL_LEFT_SHIFT:
        return product(a, (struct range){INT64_C(1) << shift.low, INT64_C(1) << shift.high});
    case OP_LOGICAL_RIGHT_SHIFT:
        return a.low >= 0 ? (struct range){0, a.high >> shift.low} : unknown;
    case OP_MATMUL:
        return dotted(c, node, (size_t)in->shape[in->rank - 1]);
    case OP_MAXIMUM:
        return (struct range){max_int(a.low, b.low), max_int(a.high, b.high)};
    case OP_MINIMUM:
        return (struct range){min_int(a.low, b.low), min_int(a.high, b.high)};
    case OP_MUL:
        shift = clamped(operand(c, node, 2), 0, 63);
        return shift.high ? shifted_right(product(a, b), shift) : product(a, b);
    case OP_NEGATE:
        return sum(sum(b, operand(c, node, 2)), negated(a));
    case OP_REDUCE_SUM:
        return total(a, (size_t)in->shape[node->attr.axis]);
    case OP_RESIZE:
        return resized(c, node);
    case OP_SUB:
        return difference(c, node);
    case OP_TABLE:
        return total(b, in->dtype == TOSA_INT8 ? 1 : 128);
    default:
        return moved(c, node);
    }
}

struct range exact_range(const struct compiler *c, const struct node *node)
{
    if (node->op == OP_ARGMAX || node->op == OP_ARGMIN)
        return (struct range){0, max_int(node->in[0]->shape[node->attr.axis] - 1, 0)};
    if (node->op == OP_RESCALE)
        return rescaled(c, node);
    return node->n_in && dtype_is_int(node->in[0]->dtype, 32) ? computed(c, node) : unknown;
}

static bool wraps(const struct node *node)
{
    return node->op == OP_CAST || node->op == OP_LOGICAL_LEFT_SHIFT || node->op == OP_MUL ||
           (node->op == OP_RESCALE && node->attr.output_unsigned);
}

struct scan {
    size_t dtype, count;
};

static void scan(void *to, const void *data, const void *params)
{
    const struct scan *what = params;
    struct range range = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < what->count; i++) {
        int64_t element = load_int((tosa_dtype)what->dtype, data, i);
        range = either(range, (struct range){element, element});
    }
    *(struct range *)to = range;
}

static struct range scanned(struct compiler *c, const struct value *constant)
{
    enum { WORTH_KEEPING = 1024 };
    struct scan what = {constant->dtype, value_count(constant)};
    struct range range = dtype_range(constant->dtype);
    if (what.count < WORTH_KEEPING) {
        scan(&range, constant->data, &what);
        return range;
    }
    struct constant *source = constant_of(c, constant);
    const struct range *kept =
        source ? checked(c, (void *)constant_derive(source, scan, &what, sizeof what, sizeof range))
               : NULL;
    return kept ? *kept : range;
}

/* Bytes of a higher rank are weights, which are many and use their whole range anyway. */
static bool is_worth_scanning(const struct value *value)
{
    return value->data && dtype_is_int(value->dtype, 48) && value_count(value) &&
           (dtype_width(value->dtype) > 8 || value->rank == 1 || value_count(value) <= 256);
}

void find_ranges(struct compiler *c)
{
    for (size_t i = 0; i < c->block->n_values; i++)
        if (c->facts[i].uses && is_worth_scanning(c->block->values[i]))
            c->facts[i].range = scanned(c, c->block->values[i]);
    for (size_t i = 0; i < c->block->n_nodes; i++) {
        const struct node *node = c->block->nodes[i];
        if (node->n_out != 1 || !dtype_is_int(node->out[0]->dtype, 64))
            continue;
        struct range type = dtype_range(node->out[0]->dtype), exact = exact_range(c, node);
        bool wrapped = wraps(node) && !range_within(exact, type);
        facts(c, node->out[0])->range = wrapped ? type : clamped(exact, type.low, type.high);
    }
}
