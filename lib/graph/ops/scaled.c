/* Block-scaled (MX) tensors: each is a tensor of narrow numbers, and one of powers of two that
 * scale a block of them along the last axis. Their products are in dot.c. */
#include "graph/ops/kernel.h"

bool check_scaled(struct check *check, const struct value *data, struct value *scales)
{
    ERROR_IF(check, check->node->attr.block_size != MX_BLOCK,
             "the block_size is %d, but must be %d", check->node->attr.block_size, MX_BLOCK);
    struct value blocks = *data;
    int64_t *last = &blocks.shape[max_int(data->rank - 1, 0)];
    ERROR_IF(check, data->rank < 1 || (*last != OPEN && *last % MX_BLOCK),
             "%s has the shape %s, which must end in a multiple of the block_size, %d",
             value_label(data).text, SHAPE_OF(data), MX_BLOCK);
    *last = *last == OPEN ? OPEN : *last / MX_BLOCK;
    return check_shape(check, scales, blocks.rank, blocks.shape);
}

static bool rule_cast_from(struct check *check)
{
    return check_scaled(check, check->node->in[0], check->node->in[1]) && rule_same_shape(check);
}

static bool run_cast_from(const struct op_call *call)
{
    for (size_t at = call->begin; at < call->end; at++)
        result_float(call, at, operand_float(call, 0, at) * operand_float(call, 1, at / MX_BLOCK));
    return true;
}

static bool rule_cast_to(struct check *check)
{
    return rule_same_shape(check) && check_scaled(check, check->node->in[0], check->node->out[1]);
}

double scaled_limit(tosa_dtype dtype)
{
    uint32_t code = narrow_overflow_code(dtype);
    float largest = narrow_decode(dtype, code - 1);
    return code % 2 ? nextafterf(largest, INFINITY) : largest;
}

/* The least power of two that brings the whole block below the limit. */
static double block_scale(const struct op_call *call, size_t first)
{
    double largest = 0;
    for (size_t at = first; at < first + MX_BLOCK; at++) {
        double magnitude = fabs(operand_float(call, 0, at));
        if (!isfinite(magnitude))
            return NAN;
        largest = fmax(largest, magnitude);
    }
    int exponent, room;
    double fraction = frexp(largest, &exponent);
    exponent += fraction >= frexp(scaled_limit(call->node->out[0]->dtype), &room);
    return ldexp(1, largest ? (int)clamp_int(exponent - room, -127, 127) : -127);
}

/* The piece that has a block's first element writes its scale. */
static bool run_cast_to(const struct op_call *call)
{
    double scale = 1;
    for (size_t at = call->begin; at < call->end; at++) {
        if (at == call->begin || at % MX_BLOCK == 0)
            scale = block_scale(call, at - at % MX_BLOCK);
        if (at % MX_BLOCK == 0)
            store_float(TOSA_FP8UE8M0, call->out[1], at / MX_BLOCK, scale);
        result_float(call, at, isnan(scale) ? 0 : operand_float(call, 0, at) / scale);
    }
    return true;
}

/* RESHAPE_BLOCK_SCALED and ROW_GATHER_BLOCK_SCALED are the plain operator on each of a list of
 * tensors: the data, and its scales unless the block_size is 1. The other operands follow. */

enum { MAX_PLAIN_OPERANDS = 3 };

static size_t count_others(const struct node *node)
{
    return node->op == OP_RESHAPE_BLOCK_SCALED ? 1 : 2;
}

static struct node plain_node(const struct node *node, size_t part, struct value *in[])
{
    in[0] = node->in[part];
    memcpy(in + 1, node->in + node->n_out, count_others(node) * sizeof *in);
    return (struct node){node->op == OP_RESHAPE_BLOCK_SCALED ? OP_RESHAPE : OP_ROW_GATHER,
                         1 + count_others(node),
                         1,
                         in,
                         node->out + part,
                         .spelling = op_name(node->op),
                         .location = node->location};
}

static bool rule_list(struct check *check)
{
    struct node *node = check->node;
    size_t parts = node->attr.block_size == 1 ? 1 : 2;
    ERROR_IF(check, node->n_out != parts || node->n_in != parts + count_others(node),
             "it has %zu inputs and %zu outputs, but with the block_size %d must have %zu and %zu",
             node->n_in, node->n_out, node->attr.block_size, parts + count_others(node), parts);
    unsigned type = 1U << node->in[0]->dtype;
    ERROR_IF(check,
             parts == 1 ? type & (I4 | I48 | MX_ONLY)
                        : !(type & MX_DATA) || node->in[1]->dtype != TOSA_FP8UE8M0 ||
                              node->out[1]->dtype != TOSA_FP8UE8M0,
             "with the block_size %d, TOSA does not define it for these types",
             node->attr.block_size);
    struct value *in[MAX_PLAIN_OPERANDS];
    struct node data = plain_node(node, 0, in);
    check->node = &data;
    bool valid = check_node(check);
    check->node = node;
    check->needs |= parts == 2 ? EXT_MXFP : 0;
    return valid && (parts == 1 || (check_scaled(check, node->in[0], node->in[1]) &&
                                    check_scaled(check, node->out[0], node->out[1])));
}

static bool run_list(const struct op_call *call)
{
    const struct node *node = call->node;
    for (size_t part = 0; part < node->n_out; part++) {
        struct value *in[MAX_PLAIN_OPERANDS];
        const void *data[MAX_PLAIN_OPERANDS] = {call->in[part]};
        memcpy(data + 1, call->in + node->n_out, count_others(node) * sizeof *data);
        struct node plain = plain_node(node, part, in);
        struct op_call own = *call;
        own.node = &plain;
        own.in = data;
        own.out = call->out + part;
        own.end = value_count(plain.out[0]);
        if (!op_row(plain.op)->kernel(&own))
            return false;
    }
    return true;
}

op_family scaled_ops = {
    ROW(CAST_FROM_BLOCK_SCALED, "a+ b+", "c", SIGNATURES({{MX_DATA, UE8M0, BF16 | F32}, 0}),
        rule_cast_from, run_cast_from, .needs = EXT_MXFP | DRAFT),
    ROW(CAST_TO_BLOCK_SCALED, "a+", "bc", SIGNATURES({{BF16 | F32, MX_DATA, UE8M0}, 0}),
        rule_cast_to, run_cast_to, .needs = EXT_MXFP | DRAFT, .slow = true),
    ROW(RESHAPE_BLOCK_SCALED, .rule = rule_list, .kernel = run_list, .needs = DRAFT, .whole = true),
    ROW(ROW_GATHER_BLOCK_SCALED, .rule = rule_list, .kernel = run_list, .needs = DRAFT,
        .whole = true),
};
