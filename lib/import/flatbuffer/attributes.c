/* Attributes, by name: a table's schema says which of them an operator has. */
#include <string.h>

#include "import/flatbuffer/reader.h"

bool get_exactly(struct reader *reader, const struct node *node, struct table table,
                 const char *field, tosa_dtype dtype, size_t count, int32_t numbers[])
{
    struct span list = get_integers(table, field, dtype);
    if (list.count != count)
        return refuse(reader, node, TOSA_INVALID, "%s must have %zu numbers, not %zu", field, count,
                      list.count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (int32_t)load_int(dtype, list.data, i);
    return true;
}

union scalar get_scalar(struct reader *reader, const struct node *node, struct table table,
                        const char *field, tosa_dtype dtype)
{
    struct span bytes = get_integers(table, field, TOSA_UINT8);
    struct value value = {.name = field, .dtype = dtype};
    if (!bytes.count)
        refuse(reader, node, TOSA_INVALID, "it has no %s", field);
    if (reader->source.failed || !unpack_constant(reader, &value, bytes))
        return (union scalar){0};
    uint8_t code = value_code(&value, 0);
    value.data = value.packed ? &code : value.data;
    return dtype_is_float(dtype) ? (union scalar){.f = load_float(dtype, value.data, 0)}
                                 : (union scalar){.i = load_int(dtype, value.data, 0)};
}

static void read_window(struct reader *reader, struct node *node, struct table table)
{
    struct attributes *attr = &node->attr;
    size_t axes = node->op == OP_CONV3D ? 3 : 2;
    const struct {
        const char *field;
        size_t count;
        int32_t *numbers;
    } lists[] = {
        {"pad", 2 * axes, attr->pad},       {"out_pad", 4, attr->pad},
        {"stride", axes, attr->stride},     {"kernel", 2, attr->kernel},
        {"dilation", axes, attr->dilation},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (table_defines(table, lists[i].field))
            get_exactly(reader, node, table, lists[i].field, TOSA_INT32, lists[i].count,
                        lists[i].numbers);
}

static void read_perms(struct reader *reader, struct node *node, struct table table)
{
    struct span perms = get_integers(table, "perms", TOSA_INT32);
    if (perms.count > TOSA_MAX_RANK) {
        refuse(reader, node, TOSA_INVALID, "perms has %zu numbers, more than the input has axes",
               perms.count);
    } else if (perms.count) {
        node->attr.n_perms = (int32_t)perms.count;
        memcpy(node->attr.perms, perms.data, perms.count * sizeof *node->attr.perms);
    }
}

/* The number of a mode, which is 0 only if it may be left out or the operator has no such field. */
static size_t get_mode(struct reader *reader, const struct node *node, struct table table,
                       const char *field, const char *const names[], size_t count, bool required)
{
    size_t number = get_choice(table, field, TOSA_UINT32, names, count, sizeof *names);
    if (number >= count)
        refuse(reader, node, TOSA_INVALID, "its %s, %s, is unknown", field,
               get_choice_text(table, field, TOSA_UINT32));
    if (number == 0 && required && table_defines(table, field))
        refuse(reader, node, TOSA_INVALID, "it has no %s", field);
    return number;
}

static void read_modes(struct reader *reader, struct node *node, struct table table)
{
    static const char *const nan[] = {"", "PROPAGATE", "IGNORE"};
    static const char *const resize[] = {"", "NEAREST", "BILINEAR"};
    static const char *const rounding[] = {"", "SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND"};
    struct attributes *attr = &node->attr;
    attr->ignore_nan = get_mode(reader, node, table, "nan_mode", nan, COUNT_OF(nan), false) == 2;
    attr->bilinear = get_mode(reader, node, table, "mode", resize, COUNT_OF(resize), true) == 2;
    size_t mode =
        get_mode(reader, node, table, "rounding_mode", rounding, COUNT_OF(rounding), true);
    attr->rounding = mode == 3 ? DOUBLE_ROUND : mode == 2 ? INEXACT_ROUND : SINGLE_ROUND;
}

/* Each is numbered by its size. */
static int32_t get_block_size(struct table table)
{
    static const char *const names[] = {"", "BLOCK_SIZE_1"};
    size_t size =
        get_choice(table, "block_size", TOSA_UINT32, names, COUNT_OF(names), sizeof *names);
    if (size != SIZE_MAX)
        return (int32_t)size;
    return strcmp(get_choice_text(table, "block_size", TOSA_UINT32), "BLOCK_SIZE_32") ? 0
                                                                                      : MX_BLOCK;
}

static void read_flags(struct attributes *attr, struct table table)
{
    attr->local_bound = get_bool(table, "local_bound");
    attr->inverse = get_bool(table, "inverse");
    attr->round = get_bool(table, "round");
    attr->allow_broadcast = get_bool(table, "allow_broadcast");
    attr->scale32 = get_bool(table, "scale32");
    attr->per_channel = get_bool(table, "per_channel");
    attr->input_unsigned = get_bool(table, "input_unsigned");
    attr->output_unsigned = get_bool(table, "output_unsigned");
}

static void read_calls(struct reader *reader, struct node *node, struct table table)
{
    static const char *const fields[] = {"then_graph",  "else_graph",  "cond_graph",
                                         "body_graph",  "then_branch", "else_branch",
                                         "cond_branch", "body_branch"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!table_defines(table, fields[i]))
            continue;
        const char *name = get_name(table, fields[i]);
        node->attr.blocks[i % 2] = call_block(reader, name);
        if (!node->attr.blocks[i % 2])
            refuse(reader, node, TOSA_INVALID, "its %s, '%s', is not a block of the graph",
                   fields[i], name);
    }
}

void read_attributes(struct reader *reader, struct node *node, struct table table)
{
    if (!*table.fields)
        return;
    struct attributes *attr = &node->attr;
    attr->axis = (int32_t)get_integer(table, "axis", TOSA_INT32);
    attr->block_size = get_block_size(table);
    read_window(reader, node, table);
    read_perms(reader, node, table);
    read_modes(reader, node, table);
    read_flags(attr, table);
    read_calls(reader, node, table);
    if (table_defines(table, "acc_type"))
        attr->acc_type = get_dtype(reader, table, "acc_type", node->spelling);
    if (table_defines(table, "min_val") && node->n_in > 0) {
        attr->min = get_scalar(reader, node, table, "min_val", node->in[0]->dtype);
        attr->max = get_scalar(reader, node, table, "max_val", node->in[0]->dtype);
    }
}
