/*
 * A value that is a function of one value with at most 256 possibilities is a table. A byte from a
 * byte becomes a TABLE, or less. Any other becomes a GATHER, where that saves interpolating.
 */
#include "compile/passes/tabulate.h"

#include "base/arith.h"
#include "compile/passes/passes.h"
#include "compile/passes/ranges.h"
#include "compile/passes/sample.h"

struct chain {
    struct value *origin; /* what the value is a function of; NULL if it starts its own chain */
    const void *samples;  /* its elements for each possibility of the origin */
    bool closed;          /* nothing else reads the values from the origin up to it */
    bool interpolates;    /* an INT16 TABLE lies on the way */
};

struct chains {
    struct chain *by_value;
    bool changed;
};

/* Tables of bytes start at -128, whatever their range. */
static int64_t first_sample(const struct compiler *c, const struct value *origin)
{
    return origin->dtype == TOSA_INT8 ? INT8_MIN : facts(c, origin)->range.low;
}

/* The chain that a reader of `value` continues. A byte that several read starts a new one if it
 * can, so that a convolution may still absorb all that leads up to it. */
static struct chain chain_from(const struct compiler *c, const struct chains *chains,
                               struct value *value)
{
    struct chain chain = chains->by_value[value->id];
    const struct facts *known = facts(c, value);
    bool few = dtype_is_int(value->dtype, 32) && dtype_width(value->dtype) >= 8 && !value->data &&
               known->range.high - known->range.low < SAMPLES;
    if (!chain.origin || (chain.closed && known->uses > 1 && value->dtype == TOSA_INT8) ||
        (chain.origin->dtype != TOSA_INT8 && value->dtype == TOSA_INT8))
        chain = (struct chain){few ? value : NULL, .closed = true};
    chain.closed &= known->uses == 1;
    chain.interpolates &= known->uses == 1; /* or else the value is gathered already */
    return chain;
}

static bool is_view(const struct node *node)
{
    return node->op == OP_RESHAPE || node->op == OP_IDENTITY;
}

static struct chain extend(struct compiler *c, const struct chains *chains, const struct node *node)
{
    size_t arity = is_view(node) ? 1 : op_broadcast_operands(node);
    if (!arity || (!is_view(node) && !has_uniform_parameters(node)))
        return (struct chain){0};
    struct chain result = {.closed = true}, operands[3] = {0};
    for (size_t i = 0; i < arity; i++) {
        if (is_uniform(node->in[i]))
            continue;
        operands[i] = chain_from(c, chains, node->in[i]);
        if (!operands[i].origin || (result.origin && result.origin != operands[i].origin) ||
            value_count(node->in[i]) != value_count(node->out[0]))
            return (struct chain){0};
        result.origin = operands[i].origin;
        result.closed &= operands[i].closed;
        result.interpolates |= operands[i].interpolates;
    }
    const void *samples[3] = {0};
    for (size_t i = 0; i < arity; i++)
        if (operands[i].origin)
            samples[i] = operands[i].samples
                             ? operands[i].samples
                             : sample_range(c, result.origin, first_sample(c, result.origin));
    result.interpolates |= node->op == OP_TABLE && node->in[0]->dtype == TOSA_INT16;
    if (result.origin)
        result.samples = is_view(node) ? samples[0] : sample_node(c, node, samples);
    return result.samples ? result : (struct chain){0};
}

static struct value *like(struct compiler *c, const struct value *value, tosa_dtype dtype)
{
    return value ? add_value(c, dtype, value->rank, value->shape) : NULL;
}

/* Adds a node with no attributes, and returns its result. */
static struct value *add(struct compiler *c, const struct node *origin, enum op op, size_t n_in,
                         struct value *const in[], struct value *out)
{
    struct node plain = {.location = origin->location};
    return add_node(c, &plain, op, n_in, in, out) ? out : NULL;
}

static struct value *reshape(struct compiler *c, const struct node *origin, struct value *in,
                             struct value *out)
{
    struct value *shape =
        out ? add_constant(c, TOSA_SHAPE, 1, &(int64_t){out->rank}, out->shape) : NULL;
    return add(c, origin, OP_RESHAPE, 2, (struct value *[]){in, shape}, out);
}

static bool same_shape(const struct value *a, const struct value *b)
{
    bool same = a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->shape[axis] == b->shape[axis];
    return same;
}

static bool is_clamp(const int8_t table[], struct range in)
{
    for (int64_t x = in.low; x <= in.high; x++)
        if (table[x + 128] != clamp_int(x, table[0], table[SAMPLES - 1]))
            return false;
    return true;
}

static void add_table(struct compiler *c, const struct node *node, struct chain chain)
{
    const int8_t *table = chain.samples;
    struct range in = facts(c, chain.origin)->range;
    bool clamps = is_clamp(table, in), reshapes = !same_shape(chain.origin, node->out[0]);
    struct value *result = reshapes ? like(c, chain.origin, TOSA_INT8) : node->out[0];
    if (clamps && table[0] == in.low && table[SAMPLES - 1] == in.high) {
        result = chain.origin;
        facts(c, node->out[0])->replacement = reshapes ? NULL : result;
    } else if (clamps) {
        struct node clamp = {.attr = {.min.i = table[0], .max.i = table[SAMPLES - 1]},
                             .location = node->location};
        add_node(c, &clamp, OP_CLAMP, 1, &chain.origin, result);
    } else {
        struct value *entries = add_constant(c, TOSA_INT8, 1, &(int64_t){SAMPLES}, table);
        add(c, node, OP_TABLE, 2, (struct value *[]){chain.origin, entries}, result);
    }
    if (reshapes)
        reshape(c, node, result, node->out[0]);
}

static void add_gather(struct compiler *c, const struct node *node, struct chain chain)
{
    struct value *in = chain.origin, *out = node->out[0];
    int64_t count = (int64_t)value_count(out), row[] = {1, count, 1};
    int32_t *first = temporary(c, 1, sizeof *first);
    if (first)
        *first = (int32_t)first_sample(c, in);
    if (in->dtype != TOSA_INT32)
        in = add(c, node, OP_CAST, 1, &chain.origin, like(c, in, TOSA_INT32));
    in = reshape(c, node, in, add_value(c, TOSA_INT32, 2, row));
    struct value *origin = add_constant(c, TOSA_INT32, 2, (int64_t[]){1, 1}, first);
    in = add(c, node, OP_SUB, 2, (struct value *[]){in, origin}, like(c, in, TOSA_INT32));
    struct value *table = add_constant(c, out->dtype, 3, (int64_t[]){1, SAMPLES, 1}, chain.samples);
    in =
        add(c, node, OP_GATHER, 2, (struct value *[]){table, in}, add_value(c, out->dtype, 3, row));
    reshape(c, node, in, out);
}

/* Whether the one reader of a value is a function of the same origin. */
static bool is_continued(const struct compiler *c, const struct chains *chains,
                         const struct value *value)
{
    const struct node *user = sole_user(c, value);
    return user && user->n_out == 1 &&
           chains->by_value[user->out[0]->id].origin == chains->by_value[value->id].origin;
}

static bool tabulate(struct compiler *c, struct node *node, void *context)
{
    struct chains *chains = context;
    struct chain chain = node->n_out == 1 ? chains->by_value[node->out[0]->id] : (struct chain){0};
    if (!chain.origin || is_view(node))
        return true;
    while (facts(c, chain.origin)->replacement)
        chain.origin = facts(c, chain.origin)->replacement;
    if (chain.origin->dtype == TOSA_INT8 && node->out[0]->dtype == TOSA_INT8)
        add_table(c, node, chain);
    else if (chain.interpolates && !is_continued(c, chains, node->out[0]))
        add_gather(c, node, chain);
    else
        return true;
    chains->changed = true;
    return false;
}

static bool tabulate_once(struct compiler *c)
{
    struct chains chains = {.by_value = temporary(c, c->block->n_values, sizeof(struct chain))};
    for (size_t i = 0; i < c->block->n_nodes && !c->failed; i++) {
        const struct node *node = c->block->nodes[i];
        if (node->n_out == 1)
            chains.by_value[node->out[0]->id] = extend(c, &chains, node);
    }
    if (!c->failed)
        rewrite(c, tabulate, &chains);
    if (!c->failed)
        find_ranges(c);
    return chains.changed && !c->failed;
}

/* The second round joins tables that met at a byte which now has just one reader. */
void tabulate_chains(struct compiler *c)
{
    if (tabulate_once(c))
        tabulate_once(c);
}
