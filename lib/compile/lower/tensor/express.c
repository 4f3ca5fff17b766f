/* Writes each operator of a region as stages, with just the checks that its ranges leave open. */
#include "base/arith.h"
#include "compile/lower/tensor/tensor.h"
#include "compile/lower/tensor/terms.h"
#include "compile/passes/sample.h"

enum { MIN_SLICED_RUN = 16 };

static const char overflows[] = "the result overflows";

static struct range range_of(const struct writer *w, size_t operand)
{
    return facts(w->c, w->node->in[operand])->range;
}

static bool may_overflow(const struct writer *w)
{
    return !range_within(exact_range(w->c, w->node), dtype_range(w->node->out[0]->dtype));
}

static struct expression *real(struct writer *w, double value)
{
    return scalar(w, float_bits(value));
}

static struct expression *negation(struct writer *w, struct expression *flag)
{
    return APPLY(w, xor, flag, scalar(w, 1));
}

static struct expression *minus(struct writer *w, struct expression *x)
{
    return APPLY(w, xor, x, scalar(w, INT32_MIN));
}

/* Floats */

static struct expression *float_power(struct writer *w, struct expression *x, struct expression *y)
{
    bool strict = keeps_new_rules(w->node, w->c->options->strict),
         known = !strict && y->kind == SCALAR;
    if (known && y->immediate.low == float_bits(2))
        return APPLY(w, float_multiply, x, x);
    if (known && y->immediate.low == float_bits(3))
        return APPLY(w, float_multiply, APPLY(w, float_multiply, x, x), x);
    union immediate with = {.options = strict ? CHECKS_INPUT : 0};
    return checked_by(
        w, "the operands must be finite, with a positive base, or 0 to a positive power,",
        APPLY_WITH(w, power, with, x, y));
}

static struct expression *float_clamp(struct writer *w, struct expression *x)
{
    const struct attributes *attr = &w->node->attr;
    union immediate with = {.low = float_bits(attr->min.f), .high = float_bits(attr->max.f)};
    if (attr->ignore_nan)
        x = APPLY(w, number_max, x, real(w, attr->min.f));
    return APPLY_WITH(w, float_clamp, with, x);
}

static struct expression *float_cast(struct writer *w, struct expression *x)
{
    tosa_dtype from = w->node->in[0]->dtype, to = w->node->out[0]->dtype;
    if (lane_rows[from].widen)
        x = apply(w, lane_rows[from].widen, x, NULL);
    if (dtype_is_float(to))
        return lane_rows[to].narrow ? apply(w, lane_rows[to].narrow, x, NULL) : x;
    if (to == TOSA_BOOL)
        return negation(w, APPLY(w, float_equal, x, real(w, 0)));
    return clamped(w, checked_by(w, "a NaN has no integer value", APPLY(w, to_int, x)),
                   dtype_range(TOSA_INT32), dtype_range(to));
}

static struct expression *on_floats(struct writer *w, struct expression *x, struct expression *y)
{
    static const enum stage stages[OP_COUNT] = {
        [OP_ADD] = STAGE_float_add,
        [OP_COS] = STAGE_cos,
        [OP_EQUAL] = STAGE_float_equal,
        [OP_ERF] = STAGE_erf,
        [OP_EXP] = STAGE_exp,
        [OP_FLOOR] = STAGE_floor,
        [OP_GREATER] = STAGE_float_greater,
        [OP_GREATER_EQUAL] = STAGE_float_at_least,
        [OP_LOG] = STAGE_log,
        [OP_MUL] = STAGE_float_multiply,
        [OP_RECIPROCAL] = STAGE_reciprocal,
        [OP_SIGMOID] = STAGE_sigmoid,
        [OP_SIN] = STAGE_sin,
        [OP_SUB] = STAGE_float_subtract,
        [OP_TANH] = STAGE_tanh,
    };
    bool ignore_nan = w->node->attr.ignore_nan;
    switch (w->node->op) {
    case OP_ABS:
        return APPLY(w, and, x, scalar(w, INT32_MAX));
    case OP_CAST:
        return float_cast(w, x);
    case OP_CEIL:
        return minus(w, APPLY(w, floor, minus(w, x)));
    case OP_CLAMP:
        return float_clamp(w, x);
    case OP_MAXIMUM:
        return apply(w, ignore_nan ? STAGE_number_max : STAGE_float_max, x, y);
    case OP_MINIMUM:
        return apply(w, ignore_nan ? STAGE_number_min : STAGE_float_min, x, y);
    case OP_NEGATE:
        return minus(w, x);
    case OP_POW:
        return float_power(w, x, y);
    case OP_RSQRT:
        return APPLY(w, reciprocal, APPLY(w, sqrt, x));
    default:
        return apply(w, stages[w->node->op], x, y);
    }
}

/* Integers */

static struct expression *shift(struct writer *w, struct expression *x, struct expression *by)
{
    const struct node *node = w->node;
    tosa_dtype dtype = node->out[0]->dtype;
    bool lenient =
        node->op != OP_ARITHMETIC_RIGHT_SHIFT && !keeps_new_rules(node, w->c->options->strict);
    struct range allowed = {0, lenient ? 31 : 8 * (int64_t)tosa_dtype_size(dtype) - 1};
    by = required(w, by, range_of(w, 1), allowed, "the shift is out of range");
    if (node->op == OP_ARITHMETIC_RIGHT_SHIFT)
        return apply(w, node->attr.round ? STAGE_shift_rounded : STAGE_shift_signed, x, by);
    if (node->op == OP_LOGICAL_LEFT_SHIFT)
        return sign_extended(w, APPLY(w, shift_left, x, by), dtype);
    return sign_extended(w, APPLY(w, shift_right, zero_extended(w, x, dtype), by), dtype);
}

static struct expression *product(struct writer *w, struct expression *x, struct expression *y)
{
    int bits = (int)constant_int(w->node->in[2], 0);
    if (!bits)
        return APPLY(w, multiply, x, y);
    union immediate with = {{.addend = INT64_C(1) << (bits - 1), .shift = bits}};
    if (bits > 32)
        return APPLY(w, rescale, x, y, scalar(w, bits), scalar(w, 0));
    return checked_by(w, overflows, APPLY_WITH(w, shifted_product, with, x, y));
}

/* `from` less `x`, which saturates to a narrow type. */
static struct expression *negative(struct writer *w, struct expression *x, int64_t from)
{
    tosa_dtype dtype = w->node->out[0]->dtype;
    struct range all = dtype_range(TOSA_INT32);
    x = required(w, x, range_of(w, 0), (struct range){-all.high, all.high}, overflows);
    return clamped(w, APPLY(w, subtract, scalar(w, from), x), all, dtype_range(dtype));
}

static struct expression *table(struct writer *w, struct expression *x)
{
    const struct value *entries = w->node->in[1];
    if (entries->dtype == TOSA_INT8)
        return APPLY_WITH(w, look_up_8, (union immediate){.table = lasting_data(w->c, entries)}, x);
    struct segments *segments = lasting(w->c, 1, sizeof *segments);
    for (size_t i = 0; segments && i < SEGMENTS; i++)
        for (size_t end = 0; end < 2; end++)
            segments->pairs[i][end] = segments->ends[end][i] =
                (int16_t)constant_int(entries, i + end);
    return APPLY_WITH(w, interpolate, (union immediate){.table = segments}, x);
}

static struct expression *int_cast(struct writer *w, struct expression *x)
{
    const struct node *node = w->node;
    tosa_dtype to = node->out[0]->dtype;
    if (node->attr.input_unsigned)
        x = zero_extended(w, x, node->in[0]->dtype);
    if (dtype_is_float(to))
        return APPLY(w, to_float, x);
    if (to == TOSA_BOOL)
        return negation(w, APPLY(w, equal, x, scalar(w, 0)));
    return dtype_width(to) < 32 && may_overflow(w) ? sign_extended(w, x, to) : x;
}

static struct expression *on_ints(struct writer *w, struct expression *x, struct expression *y)
{
    static const enum stage stages[OP_COUNT] = {
        [OP_BITWISE_AND] = STAGE_and, [OP_BITWISE_OR] = STAGE_or,   [OP_BITWISE_XOR] = STAGE_xor,
        [OP_LOGICAL_AND] = STAGE_and, [OP_LOGICAL_OR] = STAGE_or,   [OP_LOGICAL_XOR] = STAGE_xor,
        [OP_MAXIMUM] = STAGE_max,     [OP_MINIMUM] = STAGE_min,     [OP_CLZ] = STAGE_count_zeros,
        [OP_EQUAL] = STAGE_equal,     [OP_GREATER] = STAGE_greater,
    };
    const struct node *node = w->node;
    switch (node->op) {
    case OP_ABS:
        return APPLY(w, max, negative(w, x, 0), x);
    case OP_ADD:
        return checked_by(w, overflows, APPLY(w, checked_add, x, y));
    case OP_ARITHMETIC_RIGHT_SHIFT:
    case OP_LOGICAL_LEFT_SHIFT:
    case OP_LOGICAL_RIGHT_SHIFT:
        return shift(w, x, y);
    case OP_BITWISE_NOT:
        return APPLY(w, xor, x, scalar(w, -1));
    case OP_CAST:
        return int_cast(w, x);
    case OP_CLAMP:
        return clamped(w, x, range_of(w, 0), (struct range){node->attr.min.i, node->attr.max.i});
    case OP_GREATER_EQUAL:
        return negation(w, APPLY(w, less, x, y));
    case OP_INTDIV:
        return checked_by(w, "a division by zero, or one that overflows,", APPLY(w, divide, x, y));
    case OP_LOGICAL_NOT:
        return negation(w, x);
    case OP_MUL:
        return product(w, x, y);
    case OP_NEGATE:
        return negative(w, x, constant_int(node->in[1], 0) + constant_int(node->in[2], 0));
    case OP_SUB:
        return checked_by(w, overflows, APPLY(w, checked_subtract, x, y));
    case OP_TABLE:
        return table(w, x);
    default:
        return apply(w, stages[node->op], x, y);
    }
}

/* A sum that cannot overflow keeps pending what its terms have in common. */
static struct term lazy_sum(struct writer *w, struct term x, struct term y)
{
    int64_t sign = w->node->op == OP_SUB ? -1 : 1, offset = x.offset + sign * y.offset;
    if (y.e->kind == SCALAR && !y.shift && !x.spreads)
        return (struct term){x.e, x.shift, offset + sign * y.e->immediate.low, false};
    int kept = (int)min_int(x.shift, y.shift);
    struct expression *e = apply(w, sign < 0 ? STAGE_subtract : STAGE_add, shifted_to(w, x, kept),
                                 shifted_to(w, y, kept));
    return (struct term){e, kept, offset, false};
}

/* The node gathers from a short constant, whose bytes become planes that are looked up apart. */
static struct expression *gathered(struct writer *w, struct term index)
{
    const struct value *entries = w->node->in[0];
    struct range all = {0, entries->shape[1] - 1};
    if (!range_within(range_of(w, 1), all))
        index = (struct term){
            .e = required(w, plain(w, index), range_of(w, 1), all, "the index is out of range")};
    int8_t(*planes)[SAMPLES] = lasting(w->c, 4, sizeof *planes);
    for (size_t i = 0; planes && i < 4 * value_count(entries); i++)
        planes[i % 4][i / 4] = (int8_t)(lane_bits(entries, i / 4) >> 8 * (i % 4));
    index.offset -= 128;
    return APPLY_WITH(w, look_up_32, (union immediate){.table = planes}, plain(w, index));
}

/* Reductions */

static struct expression *folded(struct writer *w, enum fold fold, struct expression *x)
{
    return intern(w, (struct expression){FOLDED, .immediate.options = fold, .arguments = {x}});
}

/* A long row is a tile of its own, where a position is a column. */
static struct expression *negated_column(struct writer *w, size_t columns)
{
    if (2 * columns > MAX_TILE)
        return APPLY(w, count_down, scalar(w, 0));
    int32_t *numbers = temporary(w->c, columns, sizeof *numbers);
    for (size_t i = 0; numbers && i < columns; i++)
        numbers[i] = -(int32_t)i;
    struct value *row = add_constant(w->c, TOSA_INT32, 1, &(int64_t){(int64_t)columns}, numbers);
    return leaf(w, STAGE_load_32, row, (struct walk){columns, .rank = 1});
}

/* The first column that has the greatest key. A narrow key has room for its column beneath it. */
static struct expression *search(struct writer *w, struct expression *x, size_t columns)
{
    const struct node *node = w->node;
    bool floats = dtype_is_float(node->in[0]->dtype);
    if (node->op == OP_ARGMIN)
        x = floats ? minus(w, x) : APPLY(w, xor, x, scalar(w, -1));
    if (floats)
        x = APPLY(w, order, x, scalar(w, node->attr.ignore_nan ? INT32_MIN : INT32_MAX));
    struct expression *back = negated_column(w, columns);
    bool packs = dtype_is_int(node->in[0]->dtype, 16) && columns <= 1 << 15;
    if (packs) {
        x = APPLY(w, add, APPLY(w, shift_left, x, scalar(w, 15)), back);
    } else {
        struct term best = {folded(w, FOLD_MAX, x), .spreads = true};
        x = APPLY(w, select, APPLY(w, equal, x, plain(w, best)), back, scalar(w, INT32_MIN));
    }
    w->per_row = true;
    x = APPLY(w, subtract, scalar(w, 0), folded(w, FOLD_MAX, x));
    return packs ? APPLY(w, and, x, scalar(w, INT16_MAX)) : x;
}

static struct term reduction(struct writer *w, struct term x)
{
    const struct node *node = w->node;
    size_t columns = folded_count(node);
    if (node->op == OP_ARGMAX || node->op == OP_ARGMIN)
        return (struct term){.e = search(w, plain(w, x), columns)};
    enum fold fold = fold_of(node);
    if (fold == FOLD_SUM && may_overflow(w))
        return (struct term){
            .e = checked_by(w, "the sum overflows INT32", folded(w, fold, plain(w, x)))};
    return (struct term){folded(w, fold, x.e), x.shift,
                         x.offset * (fold == FOLD_SUM ? (int64_t)columns : 1), false};
}

/* Regions */

static struct term operate(struct writer *w, const struct term in[])
{
    const struct node *node = w->node;
    tosa_dtype from = node->in[0]->dtype, to = node->out[0]->dtype;
    bool floats = dtype_is_float(from);
    if (folded_count(node) > 1)
        return reduction(w, in[0]);
    if (node->op == OP_RESHAPE || is_reduction(node) ||
        (node->op == OP_CAST && !floats && to != TOSA_BOOL && dtype_is_int(to, 32) &&
         !node->attr.input_unsigned && !may_overflow(w)))
        return in[0];
    if (node->op == OP_RESCALE)
        return express_rescale(w, in[0]);
    if (node->op == OP_GATHER)
        return (struct term){.e = gathered(w, in[0])};
    if ((node->op == OP_ADD || node->op == OP_SUB) && !floats && !may_overflow(w))
        return lazy_sum(w, in[0], in[1]);

    struct expression *x = plain(w, in[0]),
                      *y = tensor_operands(node).count > 1 ? plain(w, in[1]) : NULL;
    if (node->op == OP_SELECT)
        return (struct term){.e = APPLY(w, select, x, y, plain(w, in[2]))};
    return (struct term){.e = floats ? on_floats(w, x, y) : on_ints(w, x, y)};
}

struct progress {
    struct writer writer;
    const struct region *region;
    struct term terms[MAX_REGION];
};

static struct term express_node(struct progress *p, const struct node *node);

/* Widening costs less than reading the wide result, so each region that needs it does it again. */
static bool is_worth_repeating(const struct compiler *c, const struct value *value)
{
    const struct node *node = absorbable(c, value);
    return node && (node->op == OP_RESCALE || node->op == OP_CAST) && is_expressible(c, node) &&
           tosa_dtype_size(node->in[0]->dtype) < tosa_dtype_size(value->dtype);
}

/* The SLICE that makes a value, if its runs are long enough to be read where they lie; or NULL. */
static const struct node *long_slice(const struct compiler *c, const struct value *value)
{
    const struct node *node = absorbable(c, value);
    return node && node->op == OP_SLICE && sliced_walk(node).run >= MIN_SLICED_RUN ? node : NULL;
}

static struct term operand_term(struct progress *p, struct value *value, const struct value *like)
{
    bool broadcasts = value_count(value) < value_count(like);
    for (size_t i = 0; i < p->region->n_nodes; i++)
        if (p->region->nodes[i] == value->producer) {
            struct term term = p->terms[i];
            term.spreads = broadcasts;
            return term;
        }
    if (!broadcasts && is_worth_repeating(p->writer.c, value))
        return express_node(p, value->producer);
    const struct node *slice = broadcasts ? NULL : long_slice(p->writer.c, value);
    if (slice)
        return (struct term){.e = operand_leaf(&p->writer, slice->in[0], sliced_walk(slice))};
    return (struct term){.e = operand_leaf(&p->writer, value, walk_of(value, like))};
}

/* Whether each element of the result is one of an operand's, give or take its sign. */
static bool needs_no_rounding(const struct node *node)
{
    static const bool picks[OP_COUNT] = {
        [OP_ABS] = true,     [OP_MAXIMUM] = true, [OP_MINIMUM] = true,    [OP_NEGATE] = true,
        [OP_RESHAPE] = true, [OP_SELECT] = true,  [OP_REDUCE_MAX] = true, [OP_REDUCE_MIN] = true,
    };
    return picks[node->op];
}

static struct term express_node(struct progress *p, const struct node *node)
{
    struct writer *w = &p->writer;
    const struct value *out = node->out[0], *like = is_reduction(node) ? node->in[0] : out;
    struct operands operands = tensor_operands(node);
    struct term none = {.e = scalar(w, 0)}, in[] = {none, none, none};
    size_t all = p->region->rows * p->region->columns;
    w->per_row = value_count(like) < all;
    for (size_t i = 0; i < operands.count && operands.values[i]->dtype != TOSA_INT48; i++)
        in[i] = operand_term(p, operands.values[i], like);
    w->node = node;
    const struct node *user = sole_user(w->c, out);
    w->narrowed =
        node == p->region->nodes[0] || (user && user->op == OP_TABLE && out->dtype == TOSA_INT8);
    struct term result = operate(w, in);
    w->per_row = value_count(out) < all;
    if (!w->narrowed && !needs_no_rounding(node) &&
        (out->dtype == TOSA_FP16 || out->dtype == TOSA_BF16))
        result.e =
            apply(w, out->dtype == TOSA_FP16 ? STAGE_round_f16 : STAGE_round_bf16, result.e, NULL);
    return dtype_is_int(out->dtype, 32) ? settled(w, result, facts(w->c, out)->range) : result;
}

struct expression *express(struct compiler *c, const struct region *region,
                           struct expression **first)
{
    struct progress p = {{.c = c}, .region = region};
    for (size_t i = region->n_nodes; i-- > 0;)
        p.terms[i] = express_node(&p, region->nodes[i]);
    struct expression *result = plain(&p.writer, p.terms[0]);
    *first = p.writer.first;
    return result;
}
