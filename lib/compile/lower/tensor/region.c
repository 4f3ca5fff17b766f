/* Chooses the nodes that one pipeline computes: a root, and the producers that only they read. */
#include "base/arith.h"
#include "compile/lower/tensor/byte_sum.h"
#include "compile/lower/tensor/expression.h"
#include "compile/lower/tensor/tensor.h"
#include "compile/passes/ranges.h"
#include "compile/passes/sample.h"

/* Whole rows make a tile, so a broadcast is not worth rows longer than this. */
enum { MAX_SPREAD = 1 << 16 };

struct operands tensor_operands(const struct node *node)
{
    return (struct operands){max_int(op_broadcast_operands(node), 1),
                             node->in + (node->op == OP_GATHER)};
}

size_t folded_count(const struct node *node)
{
    return is_reduction(node) ? (size_t)node->in[0]->shape[node->attr.axis] : 1;
}

struct walk walk_of(const struct value *operand, const struct value *result)
{
    if (value_count(operand) == value_count(result)) /* whatever their shapes */
        return (struct walk){value_count(result), .rank = 1};
    struct walk walk = {.run = 1};
    size_t stride = 1, *size = &walk.run;
    bool repeats = false;
    for (int axis = result->rank - 1; axis >= 0; stride *= (size_t)operand->shape[axis--]) {
        if (result->shape[axis] == 1)
            continue;
        if (walk.run == 1) {
            walk.repeats = operand->shape[axis] == 1;
        } else if (repeats != (operand->shape[axis] == 1)) {
            walk.strides[walk.rank] = repeats ? stride : 0;
            size = &walk.sizes[walk.rank++];
            *size = 1;
        }
        repeats = operand->shape[axis] == 1;
        *size *= (size_t)result->shape[axis];
    }
    walk.rank = (int)max_int(walk.rank, 1);
    return walk;
}

struct walk sliced_walk(const struct node *slice)
{
    const struct value *in = slice->in[0], *out = slice->out[0];
    struct walk walk = {.run = 1};
    size_t stride = 1, *size = &walk.run, span = 1; /* the stride that would continue `size` */
    for (int axis = in->rank - 1; axis >= 0; stride *= (size_t)in->shape[axis--]) {
        walk.first += (size_t)constant_int(slice->in[1], axis) * stride;
        if (out->shape[axis] == 1)
            continue;
        if (stride != span) {
            walk.strides[walk.rank] = stride;
            size = &walk.sizes[walk.rank++];
            *size = 1;
        }
        *size *= (size_t)out->shape[axis];
        span = stride * (size_t)out->shape[axis];
    }
    walk.rank = (int)max_int(walk.rank, 1);
    return walk;
}

static bool has_steep_slope(const struct value *table)
{
    for (size_t i = 1; i < value_count(table); i++) {
        int64_t slope = constant_int(table, i) - constant_int(table, i - 1);
        if (slope != (int16_t)slope)
            return true;
    }
    return false;
}

/* What is left out here is rare, or fails whatever its input. */
static bool has_usual_parameters(const struct compiler *c, const struct node *node)
{
    const struct value *in = node->in[0];
    switch (node->op) {
    case OP_CAST:
        if (dtype_is_float(in->dtype))
            return node->out[0]->dtype != TOSA_INT64;
        return in->dtype != TOSA_INT32 ||
               (!node->attr.input_unsigned && node->out[0]->dtype != TOSA_BF16);
    case OP_GATHER:
        return in->data && in->shape[1] <= SAMPLES && value_count(in) == (size_t)in->shape[1] &&
               in->shape[0] == 1;
    case OP_MUL:
        return node->in[2]->data && constant_int(node->in[2], 0) >= 0 &&
               constant_int(node->in[2], 0) <= (in->dtype == TOSA_INT32 ? 62 : 0);
    case OP_RESCALE:
        return has_constant_scales(c, node);
    case OP_RESHAPE:
        return true;
    case OP_TABLE:
        return node->in[1]->data && !(c->options->strict && has_steep_slope(node->in[1]));
    default:
        return op_broadcast_operands(node) && has_uniform_parameters(node);
    }
}

bool is_expressible(const struct compiler *c, const struct node *node)
{
    if (node->n_out != 1 || !node->n_in)
        return false;
    const struct value *in = node->in[0], *out = node->out[0];
    bool indexes = node->op == OP_ARGMAX || node->op == OP_ARGMIN;
    bool from = rides_lanes(in->dtype) || (in->dtype == TOSA_INT48 && node->op == OP_RESCALE);
    bool to =
        rides_lanes(out->dtype) || (out->dtype == TOSA_INT64 && (indexes || node->op == OP_CAST));
    if (node->op == OP_CAST && dtype_is_float(in->dtype) && dtype_is_float(out->dtype)) {
        from |= lane_rows[in->dtype].widen && !in->data;
        to |= lane_rows[out->dtype].narrow != STAGE_done;
    }
    if (!from || !to || !value_count(in) ||
        (node->op == OP_GATHER && node->in[1]->dtype != TOSA_INT32))
        return false;
    if (!is_reduction(node))
        return has_usual_parameters(c, node);
    size_t inner = shape_count(in->rank - node->attr.axis, in->shape + node->attr.axis);
    return folded_count(node) > 1 ? inner == folded_count(node) && inner <= INT32_MAX : !indexes;
}

/* Whether a node can join, and if it has to, settles how the region divides into rows. */
static bool fits_rows(struct region *region, const struct node *node)
{
    size_t columns = folded_count(node);
    if (columns > 1 && region->columns == 1)
        region->columns = columns;
    return columns == 1 ||
           (columns == region->columns && value_count(node->out[0]) == region->rows);
}

/* Whether the pipeline could give `user` that operand's elements in the order that it needs. */
static bool lines_up(struct region *region, const struct node *user, const struct value *operand)
{
    const struct value *result = user->out[0];
    if (value_count(operand) >= value_count(result))
        return true;
    struct walk walk = walk_of(operand, result);
    if (!walk.repeats || walk.run * value_count(operand) != value_count(result))
        return false;
    if (region->columns == 1 && walk.run <= MAX_SPREAD) {
        region->rows = value_count(operand);
        region->columns = walk.run;
    }
    return walk.run == region->columns && value_count(operand) == region->rows;
}

/* Whether a kernel of its own computes the value faster. */
static bool has_own_kernel(const struct compiler *c, const struct value *value)
{
    struct byte_sum_match match;
    return (value_count(value) >= MIN_BYTE_SUM && find_byte_sum(c, value, &match)) ||
           is_rescaled_resize(c, value->producer);
}

/* A producer joins after its last reader, and only if all its readers can have it in a tile. */
static void consider(const struct compiler *c, struct region *region, const struct value *value)
{
    const struct node *node = absorbable(c, value);
    if (!node || region->n_nodes == MAX_REGION || !rides_lanes(value->dtype))
        return;
    bool joined = false;
    size_t uses = 0, rows = region->rows, columns = region->columns;
    for (size_t i = 0; i < region->n_nodes; i++) {
        struct operands operands = tensor_operands(region->nodes[i]);
        for (size_t k = 0; k < operands.count; k++)
            uses += operands.values[k] == value && lines_up(region, region->nodes[i], value);
        joined |= region->nodes[i] == node;
    }
    if (!joined && uses == facts(c, value)->uses && is_expressible(c, node) &&
        !has_own_kernel(c, value) && fits_rows(region, node)) {
        region->nodes[region->n_nodes++] = node;
    } else {
        region->rows = rows;
        region->columns = columns;
    }
}

static bool is_lone_table(const struct region *region)
{
    for (size_t i = 1; i < region->n_nodes; i++)
        if (region->nodes[i]->op != OP_RESHAPE)
            return false;
    return region->nodes[0]->op == OP_TABLE && region->nodes[0]->out[0]->dtype == TOSA_INT8;
}

bool lower_region(struct compiler *c, const struct node *node)
{
    if (!is_expressible(c, node))
        return false;
    struct region region = {value_count(node->out[0]), folded_count(node), 1, {node}};
    for (size_t i = 0; i < region.n_nodes; i++) {
        struct operands operands = tensor_operands(region.nodes[i]);
        for (size_t k = 0; k < operands.count; k++)
            consider(c, &region, operands.values[k]);
    }
    if (is_lone_table(&region))
        return false;
    schedule(c, &region);
    return true;
}
