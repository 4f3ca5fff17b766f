#include "compile/lower/tensor/byte_sum.h"

#include <math.h>

#include "base/arith.h"
#include "compile/lower/tensor/tensor.h"
#include "compile/passes/ranges.h"
#include "compile/passes/sample.h"

enum { MAX_CHAIN = 4 };

static bool is_plain_rescale(const struct node *node)
{
    return node && node->op == OP_RESCALE && has_uniform_parameters(node);
}

static bool find_operand(const struct compiler *c, struct byte_sum_match *match, int side)
{
    struct value *value = match->add->in[side];
    bool exclusive = facts(c, value)->uses == 1;
    for (int i = 0; i < MAX_CHAIN && value->dtype != TOSA_INT8; i++) {
        const struct node *node = absorbable(c, value);
        if (!node || (node->op != OP_RESHAPE && !is_plain_rescale(node)))
            return false;
        value = node->in[0];
        exclusive &= facts(c, value)->uses == 1;
    }
    match->operands[side] = value;
    match->exclusive[side] = exclusive;
    return value->dtype == TOSA_INT8 && value_count(value) == value_count(match->add->out[0]);
}

bool find_byte_sum(const struct compiler *c, const struct value *out, struct byte_sum_match *match)
{
    const struct node *node = out->dtype == TOSA_INT8 ? out->producer : NULL;
    *match = (struct byte_sum_match){.clamp = node && node->op == OP_CLAMP ? node : NULL};
    if (node && match->clamp)
        node = sole_user(c, node->in[0]) ? absorbable(c, node->in[0]) : NULL;
    if (!is_plain_rescale(node) || !sole_user(c, node->in[0]))
        return false;
    match->rescale = node;
    match->add = absorbable(c, node->in[0]);
    return match->add && (match->add->op == OP_ADD || match->add->op == OP_SUB) &&
           find_operand(c, match, 0) && find_operand(c, match, 1);
}

static double scale_of(const struct node *rescale)
{
    return ldexp((double)constant_int(rescale->in[1], 0), -(int)constant_int(rescale->in[2], 0));
}

/* What `value` is for each byte that it may come from, or NULL. It multiplies `slope` too. */
static const void *sample_operand(struct compiler *c, const struct value *value, double *slope)
{
    if (value->dtype == TOSA_INT8)
        return sample_range(c, value, INT8_MIN);
    const struct node *node = value->producer;
    const void *samples = sample_operand(c, node->in[0], slope);
    if (!samples || node->op == OP_RESHAPE)
        return samples;
    *slope *= scale_of(node);
    return sample_node(c, node, &samples);
}

/* The function to match, and a line through it. */
struct problem {
    const int32_t *terms[2];
    struct range bytes[2]; /* plus 128 */
    int64_t sign, multiplier, shift, nudge;
    struct range result; /* less the zero point */
    int64_t slopes[2], bits;
};

/* The constants c for which (x * slopes[0] + y * slopes[1] + c) >> bits clamps to the result. */
static struct range fitting_constants(const struct problem *p)
{
    int64_t half = INT64_C(1) << (p->shift - 1), one = INT64_C(1) << p->bits;
    int64_t least = INT64_MAX / 2, most = INT64_MIN / 2;
    for (int64_t x = p->bytes[0].low; x <= p->bytes[0].high; x++)
        for (int64_t y = p->bytes[1].low; y <= p->bytes[1].high; y++) {
            int64_t sum = p->terms[0][x] + p->sign * p->terms[1][y];
            int64_t exact =
                (sum * p->multiplier + half + (sum < 0 ? -p->nudge : p->nudge)) >> p->shift;
            exact = clamp_int(exact, p->result.low, p->result.high);
            int64_t error = x * p->slopes[0] + y * p->slopes[1] - exact * one;
            if (error < least && exact > p->result.low)
                least = error;
            if (error > most && exact < p->result.high)
                most = error;
        }
    return (struct range){-least, one - 1 - most};
}

static bool cannot_fail(const struct compiler *c, const struct byte_sum_match *match)
{
    const struct node *rescale = match->rescale;
    if (!has_constant_scales(c, rescale) ||
        !range_within(exact_range(c, match->add), dtype_range(TOSA_INT32)))
        return false;
    int64_t bound = INT64_C(1) << (constant_int(rescale->in[2], 0) - 1);
    return !c->options->strict ||
           range_within(rescale_operand_range(c, rescale), (struct range){-bound, bound - 1});
}

static bool pose(struct compiler *c, const struct byte_sum_match *match, struct problem *p)
{
    const struct node *rescale = match->rescale;
    p->sign = match->add->op == OP_SUB ? -1 : 1;
    p->multiplier = constant_int(rescale->in[1], 0);
    p->shift = constant_int(rescale->in[2], 0);
    p->nudge = rescale->attr.rounding == DOUBLE_ROUND && p->shift > 31 ? 1 << 30 : 0;
    double slopes[] = {scale_of(rescale), scale_of(rescale) * (double)p->sign};
    for (int i = 0; i < 2; i++) {
        p->terms[i] = sample_operand(c, match->add->in[i], &slopes[i]);
        struct range range = facts(c, match->operands[i])->range;
        p->bytes[i] = (struct range){range.low + 128, range.high + 128};
    }
    /* Steeper slopes could take a sum beyond 16 bits before its offset is added. */
    if (!p->terms[0] || !p->terms[1] || fabs(slopes[0]) + fabs(slopes[1]) > 120)
        return false;
    for (p->bits = 30; ldexp(fmax(fabs(slopes[0]), fabs(slopes[1])), (int)p->bits) >= 0x1p30 - 1;)
        p->bits--;
    for (int i = 0; i < 2; i++)
        p->slopes[i] = llrint(ldexp(slopes[i], (int)p->bits));
    return true;
}

static bool solve(struct compiler *c, struct byte_sum_match *match)
{
    struct problem p;
    if (!pose(c, match, &p))
        return false;
    int64_t zero_point = rescale_zero_point(match->rescale, OUTPUT_SIDE);
    int64_t min = match->clamp ? max_int(match->clamp->attr.min.i, INT8_MIN) : INT8_MIN;
    int64_t max = match->clamp ? min_int(match->clamp->attr.max.i, INT8_MAX) : INT8_MAX;
    p.result = (struct range){min - zero_point, max - zero_point};
    struct range fitting = fitting_constants(&p);
    int64_t constant = clamp_int(0, fitting.low, fitting.high);
    int64_t offset = (constant >> p.bits) + zero_point;
    match->sum = (struct byte_sum){
        .high = {(int16_t)(p.slopes[0] >> 15), (int16_t)(p.slopes[1] >> 15)},
        .low = {(int16_t)(p.slopes[0] & INT16_MAX), (int16_t)(p.slopes[1] & INT16_MAX)},
        .fraction = (int32_t)(constant & ((INT64_C(1) << p.bits) - 1)),
        .shift = (int16_t)(p.bits - 15),
        .offset = (int16_t)offset,
        .min = (int8_t)min,
        .max = (int8_t)max,
    };
    return fitting.low <= fitting.high && offset == match->sum.offset;
}

/* All that a solution depends on, as a key of the model's cache. It has no padding. */
struct rescale_key {
    int64_t dtype, flags, parameters[4];
};

struct sum_key {
    bool (*solver)(struct compiler *, struct byte_sum_match *);
    int64_t op, strict;
    struct range clamp, bytes[2];
    struct rescale_key last, chains[2][MAX_CHAIN];
};

static struct rescale_key key_of(const struct node *rescale)
{
    const struct attributes *attr = &rescale->attr;
    struct rescale_key key = {rescale->out[0]->dtype,
                              .flags = attr->rounding << 3 | attr->scale32 << 2 |
                                       attr->input_unsigned << 1 | attr->output_unsigned};
    for (size_t i = 0; i < COUNT_OF(key.parameters); i++)
        key.parameters[i] = constant_int(rescale->in[1 + i], 0);
    return key;
}

static struct cache_entry *find_solution(struct compiler *c, const struct byte_sum_match *match)
{
    struct sum_key key = {solve, match->add->op, c->options->strict, dtype_range(TOSA_INT8),
                          .last = key_of(match->rescale)};
    if (match->clamp)
        key.clamp = (struct range){match->clamp->attr.min.i, match->clamp->attr.max.i};
    for (int side = 0; side < 2; side++) {
        key.bytes[side] = facts(c, match->operands[side])->range;
        struct rescale_key *link = key.chains[side];
        for (const struct value *v = match->add->in[side]; v != match->operands[side];
             v = v->producer->in[0])
            if (v->producer->op == OP_RESCALE)
                *link++ = key_of(v->producer);
    }
    return checked(c, cache_entry(c->cache, &key, sizeof key));
}

bool solve_byte_sum(struct compiler *c, struct byte_sum_match *match)
{
    struct cache_entry *entry = cannot_fail(c, match) ? find_solution(c, match) : NULL;
    if (entry && entry->state == CACHE_EMPTY) {
        if (solve(c, match))
            entry->data = checked(c, pool_copy(&c->cache->pool, &match->sum, sizeof match->sum));
        if (!c->failed)
            entry->state = entry->data ? CACHE_FILLED : CACHE_FAILED;
    }
    if (!entry || entry->state != CACHE_FILLED)
        return false;
    match->sum = *(const struct byte_sum *)entry->data;
    return true;
}
