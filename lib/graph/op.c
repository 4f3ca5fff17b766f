#include "graph/op.h"

#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "graph/ops/kernel.h"

static const struct family {
    op_family *rows;
    enum op_kind kind;
} families[] = {
    {&elementwise_ops, ELEMENTWISE_OP},
    {&layout_ops, LAYOUT_OP},
    {&convert_ops, ELEMENTWISE_OP},
    {&dot_ops, DOT_OP},
    {&reduce_ops, REDUCTION_OP},
    {&shape_ops, SHAPE_OP},
    {&pool_ops, POOL_OP},
    {&gather_ops, OTHER_OP},
    {&resize_ops, OTHER_OP},
    {&scaled_ops, OTHER_OP},
    {&fft_ops, OTHER_OP},
    {&detection_ops, OTHER_OP},
    {&indexing_ops, OTHER_OP},
    {&control_ops, CONTROL_OP},
};

static const struct family *family_of(enum op op)
{
    const struct family *family = families;
    while (!(*family->rows)[op])
        family++;
    return family;
}

const struct op_row *op_row(enum op op)
{
    return (*family_of(op)->rows)[op];
}

enum op_kind op_kind(enum op op)
{
    return family_of(op)->kind;
}

bool is_parameter(const struct op_row *row, size_t operand)
{
    return strchr("kez", operand_word(row, operand)[1]);
}

size_t op_broadcast_operands(const struct node *node)
{
    if (op_kind(node->op) != ELEMENTWISE_OP)
        return 0;
    size_t count = 1;
    while (count < node->n_in && !is_parameter(op_row(node->op), count))
        count++;
    return count;
}

const char *op_name(enum op op)
{
    return op_row(op)->name;
}

bool op_splits(const struct node *node)
{
    return !op_row(node->op)->whole;
}

size_t op_scratch_size(const struct node *node)
{
    const struct op_row *row = op_row(node->op);
    return row->scratch_size ? row->scratch_size(node) : 0;
}

uint64_t op_macs(const struct node *node)
{
    const struct op_row *row = op_row(node->op);
    return row->macs_each ? size_multiply(value_count(node->out[0]), row->macs_each(node)) : 0;
}

/* A narrow float is decoded and encoded in software. */
static double element_cost(const struct value *value)
{
    return dtype_is_float(value->dtype) && value->dtype != TOSA_FP32 ? 12 : 2;
}

double op_cost(const struct node *node)
{
    const struct op_row *row = op_row(node->op);
    double cost = 20 * (double)(1 + node->n_in);
    if (!node->n_in || !node->n_out)
        return cost;
    uint64_t (*count_terms)(const struct node *) =
        row->terms_each ? row->terms_each : row->macs_each;
    double terms = count_terms ? (double)count_terms(node) : 1;
    double each = terms * element_cost(node->in[0]) + element_cost(node->out[0]);
    return cost + (double)value_count(node->out[0]) * (each + (row->slow ? 30 : 2));
}

const char *operand_word(const struct op_row *row, size_t operand)
{
    const char *word = row->operands;
    for (; operand > 0 && word[3] != '.'; operand--)
        word += 3;
    return word;
}

bool zero_point_allowed(const struct node *node, size_t operand, const void *data,
                        tosa_error *error)
{
    const struct value *value = node->in[operand];
    tosa_dtype dtype = value->dtype;
    double zero_point =
        dtype_is_float(dtype) ? load_float(dtype, data, 0) : (double)load_int(dtype, data, 0);
    if (dtype == TOSA_INT8 || zero_point == 0)
        return true;
    bool is_last = operand == node->n_in - 1;
    if (is_last ? node->attr.output_unsigned : node->attr.input_unsigned)
        return zero_point == INT16_MIN ||
               FAIL_NODE(node, error, TOSA_INVALID,
                         "the zero point %s is %u, but that of UINT16 must be 0 or 32768",
                         value_label(value).text, (uint16_t)load_int(dtype, data, 0));
    return FAIL_NODE(node, error, TOSA_INVALID, "the zero point %s is %g, but that of %s must be 0",
                     value_label(value).text, zero_point, tosa_dtype_name(dtype));
}

bool meter_poll(const struct op_call *call)
{
    struct meter *meter = call->meter;
    meter->cancelled = meter->cancelled || (call->cancelled && call->cancelled(call->context));
    meter->left = meter->cancelled ? 0 : POLL_TERMS;
    return !meter->cancelled;
}

/* In pieces, so that a kernel need only count the terms within an element. */
static bool run_pieces(const struct op_row *row, const struct op_call *call)
{
    struct op_call piece = *call;
    for (; piece.begin < call->end; piece.begin = piece.end) {
        size_t count = (size_t)min_int(POLL_TERMS, (int64_t)(call->end - piece.begin));
        piece.end = piece.begin + count;
        if (!row->kernel(&piece) || !spend(call, count))
            return false;
    }
    return true;
}

bool op_run(const struct op_call *call)
{
    const struct node *node = call->node;
    const struct op_row *row = op_row(node->op);
    for (size_t i = 0; row->operands && i < node->n_in; i++)
        if (operand_word(row, i)[1] == 'z' &&
            !zero_point_allowed(node, i, call->in[i], call->error))
            return false;
    struct op_call metered = *call;
    metered.meter = &(struct meter){.left = POLL_TERMS};
    bool done = row->whole ? row->kernel(&metered) : run_pieces(row, &metered);
    return metered.meter->cancelled ? FAIL(call->error, TOSA_CANCELLED, "the run was cancelled")
                                    : done;
}

unsigned dtype_needs(tosa_dtype dtype)
{
    static const unsigned needs[DTYPE_COUNT] = {
        [TOSA_INT4] = PRO_INT | EXT_INT4,      [TOSA_INT48] = PRO_INT | EXT_INT16,
        [TOSA_INT64] = EXT_INT64 | DRAFT,      [TOSA_FP8E4M3] = PRO_FP | EXT_FP8E4M3,
        [TOSA_FP8E5M2] = PRO_FP | EXT_FP8E5M2, [TOSA_FP16] = PRO_FP,
        [TOSA_BF16] = PRO_FP | EXT_BF16,       [TOSA_FP32] = PRO_FP,
    };
    return 1U << dtype & MX_ONLY ? PRO_FP | EXT_MXFP | DRAFT : needs[dtype];
}

struct needs_text needs_text(unsigned needs)
{
    static const char *const names[] = {
        "PRO-INT",     "PRO-FP",          "EXT-INT16",        "EXT-INT4",     "EXT-BF16",
        "EXT-FP8E4M3", "EXT-FP8E5M2",     "EXT-FFT",          "EXT-VARIABLE", "EXT-CONTROLFLOW",
        "EXT-DYNAMIC", "EXT-DOUBLEROUND", "EXT-INEXACTROUND", "EXT-INT64",    "EXT-SHAPE",
        "EXT-ARGMIN",  "EXT-MXFP",
    };
    struct needs_text result = {""};
    size_t used = 0;
    for (size_t bit = 0; bit < COUNT_OF(names); bit++)
        if (needs >> bit & 1)
            used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%s",
                                     used ? " " : "", names[bit]);
    return result;
}

struct label value_label(const struct value *value)
{
    struct label label = {"(unnamed)"};
    int length = (int)strnlen(value->name, sizeof label.text - sizeof "'...'");
    while (length > 0 && (value->name[length] & 0xc0) == 0x80)
        length--;
    if (length > 0)
        snprintf(label.text, sizeof label.text, "'%.*s%s'", length, value->name,
                 value->name[length] ? "..." : "");
    return label;
}

/* Only the first few, which leaves room in the message for the cause. */
static void append_names(tosa_error *error, const char *word, size_t most, size_t count,
                         struct value *const values[])
{
    for (size_t i = 0, shown = 0; i < count && shown <= most; i++)
        if (*values[i]->name) {
            error_append(error, "%s%s", shown ? ", " : word,
                         shown < most ? value_label(values[i]).text : "...");
            shown++;
        }
}

void node_error(const struct node *node, tosa_error *error, tosa_status status, const char *format,
                ...)
{
    error_set(error, status, "%s", node->spelling ? node->spelling : op_name(node->op));
    append_names(error, " of ", 3, node->n_in, node->in);
    append_names(error, " into ", 2, node->n_out, node->out);
    error_append(error, ": ");
    va_list arguments;
    va_start(arguments, format);
    error_vappend(error, format, arguments);
    va_end(arguments);
    if (node->location && *node->location)
        error_append(error, " (at %s)", node->location);
}
