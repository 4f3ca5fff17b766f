/* The operators of a block, and the tensors that join them. */
#include "graph/op.h"
#include "import/flatbuffer/reader.h"

/* The tensors that a list names. Each has a value in `values`. */
struct operands {
    size_t count;
    struct tensor **tensors;
    struct value **values;
};

bool refuse(struct reader *reader, const struct node *node, tosa_status status, const char *format,
            ...)
{
    if (reader->source.failed)
        return false;
    reader->source.failed = true;
    tosa_error cause = {0};
    va_list arguments;
    va_start(arguments, format);
    error_vappend(&cause, format, arguments);
    va_end(arguments);
    return FAIL_NODE(node, reader->source.error, status, "%s", cause.message);
}

struct value *emit_value(struct reader *reader, tosa_dtype dtype, int rank, const int64_t shape[])
{
    return source_allocated(&reader->source, graph_add_value(reader->graph, reader->scope->block,
                                                             "", dtype, rank, shape));
}

void emit_node(struct reader *reader, const struct node *node)
{
    if (reader->source.failed)
        return;
    struct node *added = graph_add_node(reader->graph, reader->scope->block, node->op, node->n_in,
                                        node->in, node->n_out, node->out);
    if (!source_allocated(&reader->source, added))
        return;
    added->attr = node->attr;
    added->attr.upgraded = reader->version < VERSION_1_0;
    added->spelling = node->spelling;
    added->location = node->location;
}

/* A file reads and writes a variable as it does any tensor. In the IR, a node moves each use's
 * value from or to the variable. */
static void move_variables(struct reader *reader, struct operands operands, enum op op)
{
    for (size_t i = 0; i < operands.count; i++) {
        if (!operands.tensors[i]->is_variable)
            continue;
        emit_node(reader, &(struct node){.op = op,
                                         .n_in = op == OP_VARIABLE_WRITE,
                                         .n_out = op == OP_VARIABLE_READ,
                                         .in = &operands.values[i],
                                         .out = &operands.values[i],
                                         .attr.variable = operands.tensors[i]->variable});
    }
}

static struct operands read_operands(struct reader *reader, struct table table, const char *field,
                                     const char *owner)
{
    struct source *source = &reader->source;
    struct list list = get_list(table, field);
    struct operands operands = {
        .tensors = pool_alloc(&reader->scratch, list.count, sizeof *operands.tensors),
        .values = pool_alloc(&reader->scratch, list.count, sizeof *operands.values),
    };
    if (!source_allocated(source, operands.tensors) || !source_allocated(source, operands.values))
        return operands;
    while (list_has_more(&list)) {
        const char *name = next_name(&list);
        struct tensor *tensor = find_tensor(reader, reader->scope, name);
        if (!tensor)
            source_fail(source, TOSA_INVALID,
                        "the %s of %s name '%s', which is not among the tensors of block '%s'",
                        field, owner, name, reader->scope->block->name);
        else if ((operands.values[operands.count] = value_of(reader, reader->scope, tensor)))
            operands.tensors[operands.count++] = tensor;
    }
    return operands;
}

static void define(struct reader *reader, struct operands operands, const char *owner)
{
    for (size_t i = 0; i < operands.count; i++) {
        struct tensor *tensor = operands.tensors[i];
        if (tensor->defined && !tensor->is_variable)
            source_fail(&reader->source, TOSA_INVALID,
                        "tensor '%s' already has a source, and %s gives it another",
                        tensor->declared.name, owner);
        tensor->defined = true;
    }
}

static const struct operator_row *find_operator(struct reader *reader, struct table table)
{
    const struct schema *schema = reader->schema;
    size_t number = get_operator(schema, table, "op", TOSA_UINT32);
    if (number > 0 && number < schema->n_operators)
        return &schema->operators[number];
    source_fail(&reader->source, number ? TOSA_UNSUPPORTED : TOSA_INVALID,
                "block '%s' has the operator %s, which TOSA %s lacks", reader->scope->block->name,
                get_choice_text(table, "op", TOSA_UINT32), reader->graph->info.version);
    return NULL;
}

static bool may_lack_attribute(const struct operator_row *row)
{
    return !*row->fields || row->op == OP_MAXIMUM || row->op == OP_MINIMUM || row->op == OP_CAST ||
           row->op == OP_RFFT2D || row->op == OP_MUL || row->op == OP_NEGATE ||
           row->op == OP_MATMUL || row->op == OP_ASSERT_EQUAL_SHAPE;
}

static struct table find_attribute(struct reader *reader, const struct node *node,
                                   const struct operator_row *row, struct table table)
{
    const struct schema *schema = reader->schema;
    const char *const *types = schema->attribute_types;
    size_t type = types ? get_choice(table, "attribute_type", TOSA_UINT8, types,
                                     schema->n_attribute_types, sizeof *types)
                        : get_operator(schema, table, "attribute_type", TOSA_UINT8);
    size_t expected = types ? (size_t)row->attribute : (size_t)(row - schema->operators);
    struct table attribute = get_table(table, "attribute", row->fields);
    /* Text needs no type, since its fields have names. */
    bool fits = type == expected || (!type && reader->source.outline);
    if (attribute.place && *row->fields && !fits)
        refuse(reader, node, TOSA_INVALID,
               "its attribute_type, %s, is not this operator's in TOSA %s",
               get_choice_text(table, "attribute_type", TOSA_UINT8), reader->graph->info.version);
    if (!attribute.place && !may_lack_attribute(row))
        refuse(reader, node, TOSA_INVALID, "it has no attribute");
    return attribute;
}

static void refuse_operator(struct reader *reader, const struct node *node, struct table table)
{
    if (strcmp(node->spelling, "CUSTOM") != 0) {
        refuse(reader, node, TOSA_UNSUPPORTED, "this operator is not supported");
        return;
    }
    struct table custom = get_table(table, "attribute", "identifier|operator_name");
    const char *name =
        get_remark(custom, table_has(custom, "identifier") ? "identifier" : "operator_name");
    refuse(reader, node, TOSA_UNSUPPORTED, "custom operators, here '%s', are not supported", name);
}

static void check_resize_layout(struct reader *reader, const struct node *node, struct table table)
{
    /* In text the layout of 0.30 has an output_size, and in a binary a seventh field. */
    table.fields = "- - - - - - output_size";
    if (reader->oldest == 30 && table_has(table, "output_size"))
        refuse(reader, node, TOSA_UNSUPPORTED,
               "the RESIZE of TOSA 0.30, with stride and shift, is not supported");
}

static void read_constant(struct reader *reader, const struct node *node, struct operands out)
{
    if (node->n_in != 0 || out.count != 1)
        refuse(reader, node, TOSA_INVALID, "it takes no input and one output");
    else
        unpack_constant(reader, out.values[0], out.tensors[0]->bytes);
}

/* These are IDENTITY with a variable at one end. */
static void check_variable_access(struct reader *reader, struct node *node, struct operands end)
{
    if (end.count != 1 || !end.tensors[0]->is_variable)
        refuse(reader, node, TOSA_INVALID, "it names no variable tensor");
    node->op = OP_IDENTITY;
}

static void emit_current(struct reader *reader, const struct operator_row *row, struct node *node)
{
    if (row->op == (int)node->op)
        node->spelling = NULL;
    if (node->op == OP_MATMUL)
        node->attr.allow_broadcast = reader->version > VERSION_1_0;
    emit_node(reader, node);
}

static void read_operator(struct reader *reader, struct table table)
{
    const struct operator_row *row = find_operator(reader, table);
    if (!row)
        return;
    struct operands in = read_operands(reader, table, "inputs", row->name);
    struct operands out = read_operands(reader, table, "outputs", row->name);
    struct node node = {
        .op = row->op < OP_COUNT ? row->op : OP_IDENTITY,
        .n_in = in.count,
        .n_out = out.count,
        .in = in.values,
        .out = out.values,
        .spelling = row->name,
        .location = read_location(reader, table),
    };
    if (row->op == OP_UNSUPPORTED)
        refuse_operator(reader, &node, table);
    struct table attribute = find_attribute(reader, &node, row, table);
    if (reader->source.failed || row->op == OP_VARIABLE)
        return;
    if (row->op == OP_VARIABLE_READ || row->op == OP_VARIABLE_WRITE)
        check_variable_access(reader, &node, row->op == OP_VARIABLE_READ ? in : out);
    define(reader, out, row->name);
    move_variables(reader, in, OP_VARIABLE_READ);
    if (row->op == OP_RESIZE)
        check_resize_layout(reader, &node, attribute);
    read_attributes(reader, &node, attribute);
    if (row->op == OP_CONSTANT)
        read_constant(reader, &node, out);
    else if (reader->version < VERSION_1_0)
        upgrade(reader, row->op, &node, attribute);
    else
        emit_current(reader, row, &node);
    move_variables(reader, out, OP_VARIABLE_WRITE);
    skip_fields(attribute); /* writers also fill in those that the operator's type does not use */
}

static struct value **keep(struct reader *reader, struct operands operands)
{
    size_t size = operands.count * sizeof *operands.values;
    return source_allocated(&reader->source,
                            pool_copy(&reader->graph->pool, operands.values, size));
}

void read_block(struct reader *reader)
{
    struct block *block = reader->scope->block;
    struct table table = reader->scope->table;
    declare_tensors(reader, table);

    struct operands inputs = read_operands(reader, table, "inputs", "the block");
    define(reader, inputs, "the list of inputs");
    move_variables(reader, inputs, OP_VARIABLE_WRITE);
    block->n_inputs = inputs.count;
    block->inputs = keep(reader, inputs);

    for (struct list list = get_list(table, "operators"); list_has_more(&list);)
        read_operator(reader, next_table(&list, reader->schema->operator_fields));

    struct operands outputs = read_operands(reader, table, "outputs", "the block");
    move_variables(reader, outputs, OP_VARIABLE_READ);
    block->n_outputs = outputs.count;
    block->outputs = keep(reader, outputs);
}
