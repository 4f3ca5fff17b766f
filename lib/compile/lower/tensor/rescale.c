/*
 * RESCALE as expressions. Most cost no stage or one; the general stage does the rest.
 *
 * TOSA's result is r = floor((v * m + a) / 2^s), where a = 2^(s - 1) rounds. Adding a zero point z
 * to r is adding z * 2^s to a, so a = (2z + 1) * 2^(s - 1). Double rounding adds 2^30 for v >= 0
 * and takes it off for v < 0. With v the term e * 2^k + o, and b = o * m + a:
 *
 *     r = floor((e * m * 2^k + b) / 2^s)
 *
 * Lazily. If m * 2^k = 2^(s + j) with j >= 0, the product is a multiple of 2^s and leaves the
 * floor: r = e * 2^j + floor(b / 2^s), which is a term again.
 *
 * In one stage. For any t <= k, floor(floor(y / 2^t) / 2^(s - t)) = floor(y / 2^s), and 2^t divides
 * the product. So r = floor(((e * 2^(k - t)) * m + floor(b / 2^t)) / 2^(s - t)), which also holds
 * for a negative t, where nothing is dropped. The stage needs s - t >= 32, so t = min(k, s - 32).
 */
#include "base/arith.h"
#include "compile/lower/tensor/terms.h"
#include "compile/passes/sample.h"

static const char outside[] = "the value is outside the range of its shift";

/* (x * multiplier + addend) >> shift */
struct ratio {
    int64_t multiplier, addend;
    int shift;
};

/* Whether a strict run has to look at what is multiplied. */
static bool needs_check(const struct compiler *c, const struct node *node)
{
    int64_t bound = INT64_C(1) << (facts(c, node->in[2])->range.low - 1);
    return c->options->strict && node->attr.scale32 &&
           !range_within(rescale_operand_range(c, node), (struct range){-bound, bound - 1});
}

/* A product that only moves bits to the left is a term again. */
static bool scale_lazily(struct term *x, struct ratio by)
{
    if (__builtin_popcountll((uint64_t)by.multiplier) != 1)
        return false;
    int left = x->shift + __builtin_ctzll((uint64_t)by.multiplier) - by.shift;
    if (left < 0 || left > 31)
        return false;
    *x = (struct term){x->e, left, (x->offset * by.multiplier + by.addend) >> by.shift, false};
    return true;
}

/* The stage shifts by 32 or more, so `e` makes up for any less, if it has the room. */
static bool scale_once(struct writer *w, struct term *x, struct range range, struct ratio by)
{
    int kept = (int)min_int(x->shift, by.shift - 32), left = x->shift - kept;
    struct range inner = inner_range(*x, range);
    if (left > 31 ||
        !fits_lanes((struct range){inner.low * (1LL << left), inner.high * (1LL << left)}))
        return false;
    int64_t addend = x->offset * by.multiplier + by.addend;
    addend = kept >= 0 ? addend >> kept : (int64_t)((uint64_t)addend << -kept);
    union immediate with = {{addend, (int32_t)by.multiplier, by.shift - kept - 32}};
    *x = (struct term){.e = APPLY_WITH(w, scale, with, shifted_to(w, *x, kept))};
    return true;
}

static bool scale_uniformly(struct writer *w, struct term *x, int64_t added)
{
    const struct node *node = w->node;
    struct range range = rescale_operand_range(w->c, node);
    int shift = (int)constant_int(node->in[2], 0);
    struct ratio by = {constant_int(node->in[1], 0), (2 * added + 1) * (INT64_C(1) << (shift - 1)),
                       shift};
    if (node->attr.rounding == DOUBLE_ROUND && shift > 31) {
        by.addend += 1 << 30;
        union immediate with = {{by.addend, (int32_t)by.multiplier, shift - 32}};
        if (range.low < 0) {
            *x = (struct term){.e = APPLY_WITH(w, scale_twice, with, plain(w, *x))};
            return true;
        }
    }
    return scale_lazily(x, by) || scale_once(w, x, range, by);
}

static struct expression *per_channel(struct writer *w, struct value *vector)
{
    return operand_leaf(w, vector, (struct walk){value_count(vector), .rank = 1});
}

static struct expression *scale_generally(struct writer *w, struct term x)
{
    const struct node *node = w->node;
    struct expression *multiplier = per_channel(w, node->in[1]), *carry = scalar(w, 0), *low;
    if (node->in[0]->dtype == TOSA_INT48) {
        struct walk walk = walk_of(node->in[0], node->out[0]);
        struct expression *high =
            required(w, leaf(w, STAGE_load_high, node->in[0], walk), dtype_range(TOSA_INT32),
                     dtype_range(TOSA_INT16), outside);
        low = leaf(w, STAGE_load_low, node->in[0], walk);
        high = APPLY(w, add, high, APPLY(w, shift_right, low, scalar(w, 31)));
        carry = APPLY(w, multiply, high, multiplier);
    } else {
        low = plain(w, x);
    }
    bool strict = w->c->options->strict;
    union immediate with = {.options = node->attr.rounding == DOUBLE_ROUND ? ROUNDS_TWICE : 0};
    with.options |= !strict ? 0 : node->attr.scale32 ? CHECKS_INPUT : CHECKS_RESULT;
    struct expression *e =
        APPLY_WITH(w, rescale, with, low, multiplier, per_channel(w, node->in[2]), carry);
    return strict ? checked_by(w, node->attr.scale32 ? outside : "the result overflows INT32", e)
                  : e;
}

struct term express_rescale(struct writer *w, struct term x)
{
    const struct node *node = w->node;
    int64_t zero_point = rescale_zero_point(node, OUTPUT_SIDE);
    struct range scaled = moved_by(exact_range(w->c, node), -zero_point);
    if (node->attr.input_unsigned && facts(w->c, node->in[0])->range.low < 0)
        x = (struct term){.e = zero_extended(w, plain(w, x), node->in[0]->dtype)};
    x.offset -= rescale_zero_point(node, INPUT_SIDE);

    bool simple = node->in[0]->dtype != TOSA_INT48 && has_uniform_parameters(node) &&
                  fits_lanes(scaled) && fits_lanes(moved_by(scaled, zero_point)) &&
                  !needs_check(w->c, node);
    /* Where its reader saturates, all that remains is the zero point, which joins the rounding. */
    if (simple && w->narrowed && !node->attr.output_unsigned &&
        constant_int(node->in[2], 0) <= 52 && scale_uniformly(w, &x, zero_point))
        return (struct term){.e = plain(w, x)};
    if (!simple || !scale_uniformly(w, &x, 0))
        x = (struct term){.e = scale_generally(w, x)};
    struct range room = moved_by(dtype_range(TOSA_INT32), -zero_point);
    if (w->c->options->strict && zero_point && !range_within(scaled, room))
        x = (struct term){.e =
                              required(w, plain(w, x), scaled, room, "the result overflows INT32")};

    struct range bounds = moved_by(dtype_range(rescale_dtype(node, OUTPUT_SIDE)), -zero_point);
    if (node->out[0]->dtype != TOSA_INT32 && !range_within(scaled, bounds))
        x = (struct term){.e = clamped(w, plain(w, x), scaled, bounds)};
    x.offset += zero_point;
    if (node->attr.output_unsigned)
        x = (struct term){.e = sign_extended(w, plain(w, x), node->out[0]->dtype)};
    return x;
}
