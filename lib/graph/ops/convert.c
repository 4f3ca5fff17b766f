/* CAST and RESCALE. */
#include "graph/ops/kernel.h"

static tosa_dtype with_sign(const struct value *value, bool is_unsigned)
{
    return is_unsigned ? dtype_unsigned(value->dtype) : value->dtype;
}

static bool rule_cast(struct check *check)
{
    tosa_dtype dtype = check->node->in[0]->dtype;
    ERROR_IF(check, check->node->attr.input_unsigned && !(1U << dtype & (INTS | I64)),
             "input_unsigned needs an integer input, not %s", tosa_dtype_name(dtype));
    return rule_same_shape(check);
}

static void cast_ints(const struct op_call *call)
{
    tosa_dtype from = with_sign(call->node->in[0], call->node->attr.input_unsigned);
    tosa_dtype to = call->node->out[0]->dtype;
    for (size_t at = call->begin; at < call->end; at++) {
        int64_t value = load_int(from, call->in[0], at);
        value = from == TOSA_BOOL || to == TOSA_BOOL ? value != 0 : value;
        if (dtype_is_float(to))
            result_float(call, at, (double)value);
        else
            result_int(call, at, value);
    }
}

static bool cast_floats(const struct op_call *call)
{
    const struct value *out = call->node->out[0];
    double min = (double)dtype_min(out->dtype), max = (double)dtype_max(out->dtype);
    for (size_t at = call->begin; at < call->end; at++) {
        double value = operand_float(call, 0, at);
        if (dtype_is_float(out->dtype))
            result_float(call, at, value);
        else if (out->dtype == TOSA_BOOL)
            result_int(call, at, value != 0);
        else if (isnan(value))
            return unpredictable(call, out, at, "a NaN has no integer value");
        else
            result_int(call, at, value >= max ? dtype_max(out->dtype) : llrint(fmax(value, min)));
    }
    return true;
}

static bool run_cast(const struct op_call *call)
{
    if (dtype_is_float(call->node->in[0]->dtype))
        return cast_floats(call);
    cast_ints(call);
    return true;
}

static bool check_scales(struct check *check)
{
    const struct node *node = check->node;
    const struct value *in = node->in[0];
    ERROR_IF(check, node->attr.per_channel && in->rank < 1,
             "per_channel needs a rank of 1 or more");
    int64_t channels = node->attr.per_channel ? in->shape[in->rank - 1] : 1;
    for (size_t i = 1; i <= 2; i++)
        ERROR_IF(check, dims_differ(node->in[i]->shape[0], channels),
                 "the %s has %" PRId64 " elements, but must have %" PRId64,
                 i == 1 ? "multiplier" : "shift", node->in[i]->shape[0], channels);
    ERROR_IF(check, node->attr.scale32 != (node->in[1]->dtype == TOSA_INT32),
             "the multiplier is INT32 with scale32, and INT16 without");
    return true;
}

static bool rule_rescale(struct check *check)
{
    const struct attributes *attr = &check->node->attr;
    tosa_dtype from = check->node->in[0]->dtype, to = check->node->out[0]->dtype;
    ERROR_IF(check, attr->scale32 && from == TOSA_INT48, "an INT48 input excludes scale32");
    ERROR_IF(check, !attr->scale32 && attr->rounding == DOUBLE_ROUND, "DOUBLE_ROUND needs scale32");
    ERROR_IF(check, attr->input_unsigned && attr->output_unsigned,
             "the input and the output cannot both be unsigned");
    ERROR_IF(check,
             (attr->input_unsigned || attr->output_unsigned) &&
                 (dtype_width(from) > 16 || dtype_width(to) > 16),
             "an unsigned input or output needs types of 8 or 16 bits, not %s to %s",
             tosa_dtype_name(from), tosa_dtype_name(to));
    check->needs |= attr->rounding == DOUBLE_ROUND    ? EXT_DOUBLEROUND
                    : attr->rounding == INEXACT_ROUND ? EXT_INEXACTROUND
                                                      : 0;
    return check_scales(check) && rule_same_shape(check);
}

/* The REQUIRE that scaling a value breaks, or NULL. A strict run keeps them all; any other keeps
 * those without which 64 bits give no exact result. */
static const char *scale_fault(const struct op_call *call, int64_t value, int64_t multiplier,
                               int64_t shift)
{
    if (shift < 2 || shift > 62)
        return "the shift is outside the range 2 to 62";
    if (multiplier < 0 && call->strict)
        return "the multiplier is negative";
    int64_t bound = INT64_C(1) << (call->strict && call->node->attr.scale32 ? shift - 1 : 47);
    return value < -bound || value >= bound ? "the value is outside the range of its shift" : NULL;
}

/* INEXACT_ROUND admits the result of SINGLE_ROUND. */
static int64_t apply_scale(int64_t value, int64_t multiplier, int64_t shift, enum rounding rounding)
{
    int64_t round = INT64_C(1) << (shift - 1);
    if (rounding == DOUBLE_ROUND && shift > 31)
        round += value >= 0 ? 1 << 30 : -(1 << 30);
    return (value * multiplier + round) >> shift;
}

static bool run_rescale(const struct op_call *call)
{
    const struct node *node = call->node;
    tosa_dtype from = with_sign(node->in[0], node->attr.input_unsigned);
    tosa_dtype to = with_sign(node->out[0], node->attr.output_unsigned);
    int64_t in_zero = load_int(from, call->in[3], 0), out_zero = load_int(to, call->in[4], 0);
    int64_t min = dtype_min(to), max = dtype_max(to);
    size_t channels = (size_t)node->in[1]->shape[0], channel = call->begin % channels;
    for (size_t at = call->begin; at < call->end; at++) {
        int64_t value = load_int(from, call->in[0], at) - in_zero;
        int64_t multiplier = operand_int(call, 1, channel), shift = operand_int(call, 2, channel);
        const char *fault = scale_fault(call, value, multiplier, shift);
        int64_t scaled = fault ? 0 : apply_scale(value, multiplier, shift, node->attr.rounding);
        int64_t result = scaled + out_zero;
        if (call->strict && (scaled != (int32_t)scaled || result != (int32_t)result))
            fault = "the result overflows INT32";
        if (fault)
            return unpredictable(call, node->out[0], at,
                                 "%s, for %" PRId64 " with multiplier %d and shift %d,", fault,
                                 value, (int)multiplier, (int)shift);
        store_int(to, call->out[0], at, clamp_int(result, min, max));
        channel = channel + 1 < channels ? channel + 1 : 0;
    }
    return true;
}

op_family convert_ops = {
    ROW(CAST, "a*", "b",
        SIGNATURES({{I1, INTS}, PRO_INT}, {{I8, I1 | I16 | I32}, PRO_INT},
                   {{I16, I1 | I8 | I32}, PRO_INT}, {{I32, I1 | I8 | I16}, PRO_INT},
                   {{INTS | FP8S, FLOATS}, 0}, {{FLOATS, INTS | FP8S}, 0}, {{F16 | BF16, F32}, 0},
                   {{F32, F16 | BF16}, 0}, {{I1 | I32, I64}, 0}, {{I64, I1 | I32}, 0},
                   {{I1, F32}, DRAFT}, {{F32, I1}, DRAFT}),
        rule_cast, run_cast),
    ROW(RESCALE, "a* bk dk az cz", "c", SIGNATURES({{INTS | I48, I16 | I32, INTS, I8}, PRO_INT}),
        rule_rescale, run_rescale),
};
