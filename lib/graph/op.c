#include "graph/op.h"

#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "graph/row.h"

const struct op_row *op_row(enum op op)
{
    static op_family *const families[] = {
        &elementwise_ops, &convert_ops, &layout_ops, &dot_ops,     &reduce_ops, &pool_ops,
        &gather_ops,      &resize_ops,  &fft_ops,    &control_ops, &shape_ops,
    };
    const struct op_row *row = NULL;
    for (size_t i = 0; !row; i++)
        row = (*families[i])[op];
    return row;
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

bool op_run(const struct op_call *call)
{
    const struct node *node = call->node;
    const struct op_row *row = op_row(node->op);
    for (size_t i = 0; i < node->n_in; i++)
        if (operand_word(row, i)[1] == 'z' &&
            !zero_point_allowed(node, i, call->in[i], call->error))
            return false;
    return row->kernel(call);
}

unsigned dtype_needs(tosa_dtype dtype)
{
    static const unsigned needs[DTYPE_COUNT] = {
        [TOSA_INT4] = PRO_INT | EXT_INT4,      [TOSA_INT48] = PRO_INT | EXT_INT16,
        [TOSA_INT64] = EXT_INT64 | DRAFT,      [TOSA_FP8E4M3] = PRO_FP | EXT_FP8E4M3,
        [TOSA_FP8E5M2] = PRO_FP | EXT_FP8E5M2, [TOSA_FP16] = PRO_FP,
        [TOSA_BF16] = PRO_FP | EXT_BF16,       [TOSA_FP32] = PRO_FP,
    };
    return needs[dtype];
}

struct needs_text needs_text(unsigned needs)
{
    static const char *const names[] = {
        "PRO-INT",          "PRO-FP",          "EXT-INT16",   "EXT-INT4",
        "EXT-BF16",         "EXT-FP8E4M3",     "EXT-FP8E5M2", "EXT-FFT",
        "EXT-VARIABLE",     "EXT-CONTROLFLOW", "EXT-DYNAMIC", "EXT-DOUBLEROUND",
        "EXT-INEXACTROUND", "EXT-INT64",       "EXT-SHAPE",   "EXT-ARGMIN",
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
