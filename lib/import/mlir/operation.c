/* One statement, as nodes of the IR. */
#include "base/arith.h"
#include "graph/row.h"
#include "import/mlir/mlir.h"

/* A statement's credit beyond its text, so that calls cannot unfold into much memory. */
enum { STATEMENT_COST = 512 };

static bool is_any(struct token token, const char *const names[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (token_is(token, names[i]))
            return true;
    return false;
}

/* TOSA 1.0 renamed some operators, and made operands of many attributes. */
static bool is_before_1_0(const struct statement *statement)
{
    static const char *const operators[] = {"tosa.fully_connected", "tosa.div",
                                            "tosa.int_div",         "tosa.reduce_prod",
                                            "tosa.variable.read",   "tosa.variable.write"};
    static const char *const attributes[] = {
        "value",  "quantization_info", "new_shape",    "min_int",
        "min_fp", "multiplier",        "double_round", "shift",
        "start",  "multiples",         "out_shape",    "border"};
    static const struct {
        const char *name;
        size_t operands;
    } counts[] = {{"tosa.conv2d", 3},   {"tosa.conv3d", 3},     {"tosa.depthwise_conv2d", 3},
                  {"tosa.matmul", 2},   {"tosa.avg_pool2d", 1}, {"tosa.negate", 1},
                  {"tosa.transpose", 2}};
    bool old = is_any(statement->name, operators, COUNT_OF(operators));
    for (size_t i = 0; i < statement->attributes.count; i++)
        old |= is_any(statement->attributes.at[i].name, attributes, COUNT_OF(attributes));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        old |= statement_is(statement, counts[i].name) &&
               statement->operands.count == counts[i].operands;
    return old;
}

static void read_constant(struct region *region, const struct statement *statement, size_t place)
{
    struct mlir *mlir = region->mlir;
    struct value **out = region_results(region, statement);
    if (!place || statement->types.count != 1)
        scan_fail(&mlir->s, statement->place, TOSA_INVALID,
                  "a constant takes its values, and has one result");
    struct mlir_type elements;
    const void *data = mlir->b->failed ? NULL : mlir_elements(mlir, place, &elements);
    if (!data)
        return;
    struct value *value = out[0];
    /* A shape of no entries may come with one all the same. */
    bool fits = value->dtype == elements.dtype && value->rank == elements.rank;
    bool empty = value->dtype == TOSA_SHAPE && value->rank == 1 && value->shape[0] == 0;
    for (int axis = 0; fits && !empty && axis < value->rank; axis++) {
        fits = value->shape[axis] < 0 || value->shape[axis] == elements.shape[axis];
        value->shape[axis] = elements.shape[axis];
    }
    if (!fits)
        scan_fail(&mlir->s, place, TOSA_INVALID, "these values are %s %s, unlike the constant",
                  tosa_dtype_name(elements.dtype), shape_text(elements.rank, elements.shape).text);
    value->data = data;
}

/* The generic form gives a variable's type in two attributes. */
static void read_variable_type(struct mlir *mlir, const struct statement *statement,
                               struct mlir_type *type)
{
    size_t shape = find_attribute(&statement->attributes, "var_shape");
    size_t element = find_attribute(&statement->attributes, "type");
    struct mlir_type list;
    const void *dims = shape && element ? mlir_elements(mlir, shape, &list) : NULL;
    if (statement->types.count == 1) {
        mlir_type(mlir, statement->types.at[0].place, type);
    } else if (!dims || list.dtype != TOSA_SHAPE || list.rank != 1 ||
               list.shape[0] > TOSA_MAX_RANK) {
        scan_fail(&mlir->s, statement->place, TOSA_INVALID,
                  "a variable needs a type, of rank %d at most", TOSA_MAX_RANK);
    } else {
        mlir_element_type(mlir, element, type);
        type->rank = (int)list.shape[0];
        memcpy(type->shape, dims, (size_t)type->rank * sizeof *type->shape);
    }
}

static void declare_variable(struct mlir *mlir, struct symbol *symbol, size_t name)
{
    struct scanner *s = &mlir->s;
    struct mlir_type type = {0};
    size_t initial = find_attribute(&symbol->statement.attributes, "initial_value");
    const void *data = initial ? mlir_elements(mlir, initial, &type) : NULL;
    if (!initial)
        read_variable_type(mlir, &symbol->statement, &type);
    size_t back = scan_visit(s, name);
    symbol->index = emit_variable(mlir->b, scan_unescape(s, scan_name(s)), type.dtype, type.rank,
                                  type.shape, data);
    symbol->declared = true;
    s->at = back;
}

static void name_variable(struct mlir *mlir, const struct statement *statement, struct node *node)
{
    size_t name = find_attribute(&statement->attributes, "name");
    struct symbol *symbol = mlir_symbol(mlir, statement, name, "tosa.variable");
    if (symbol && !symbol->declared)
        declare_variable(mlir, symbol, name);
    node->attr.variable = symbol ? symbol->index : 0;
}

static void read_attributes(struct mlir *mlir, const struct statement *statement,
                            const struct operator_form *form, struct node *node)
{
    for (const struct attribute *const *at = form->attributes; *at && !mlir->b->failed; at++) {
        size_t place = find_attribute(&statement->attributes, (*at)->name);
        tosa_dtype dtype = (*at)->kind == BOUND && node->n_in ? node->in[0]->dtype : TOSA_INT64;
        struct literal literal;
        if (!place && !(*at)->optional)
            EMIT_REFUSE(mlir->b, node, TOSA_INVALID, "it has no %s", (*at)->name);
        else if (place && mlir_literal(mlir, place, dtype, &literal))
            set_attribute(mlir->b, node, *at, &literal);
    }
}

/* TOSA's integers are signed, but for RESCALE's. An unsigned type is taken where the sign makes no
 * difference to the bits. */
static void check_signs(struct graph_builder *b, struct node *node)
{
    bool reads = false, writes = node->n_out && node->out[0]->declared_unsigned;
    for (size_t i = 0; i < node->n_in; i++)
        reads |= node->in[i]->declared_unsigned;
    switch (node->op) {
    case OP_CAST:
        node->attr.input_unsigned |= reads;
        if (!writes || !node->n_in || !dtype_is_float(node->in[0]->dtype))
            return;
        break;
    case OP_RESCALE:
    case OP_SELECT:
    case OP_EQUAL:
    case OP_BITWISE_AND:
    case OP_BITWISE_OR:
    case OP_BITWISE_XOR:
    case OP_BITWISE_NOT:
    case OP_VARIABLE_READ:
    case OP_VARIABLE_WRITE:
    case OP_DIM:
        return;
    default:
        if (!(reads || writes) || (op_row(node->op)->moves && !node->attr.bilinear))
            return;
    }
    EMIT_REFUSE(b, node, TOSA_UNSUPPORTED,
                "TOSA does not define it for an unsigned type; use RESCALE to change the sign");
}

/* MLIR does not hold an operator to the types that TOSA lists, and torch-mlir counts on that. */
static void allow_types(struct node *node)
{
    bool copies = (node->op == OP_CAST || node->op == OP_IDENTITY) && node->n_in == 1 &&
                  node->n_out == 1 && node->in[0]->dtype == node->out[0]->dtype;
    /* What an IDENTITY gives would be shown with the sign of what it takes. */
    if (copies)
        node->op = node->in[0]->declared_unsigned && !node->out[0]->declared_unsigned ? OP_CAST
                                                                                      : OP_IDENTITY;
    bool indexes = (node->op == OP_GATHER || node->op == OP_SCATTER) && node->n_in > 1;
    node->attr.any_types = node->op == OP_CAST || (indexes && node->in[1]->dtype == TOSA_INT32);
}

static void read_operator(struct region *region, const struct statement *statement,
                          const struct operator_form *form)
{
    struct mlir *mlir = region->mlir;
    struct value **in = region_operands(region, statement);
    /* What follows the colon of an operation without results is the type of its operand. */
    size_t n_out = form->op == OP_VARIABLE_WRITE ? 0 : statement->types.count;
    struct value **out = n_out ? region_results(region, statement) : NULL;
    if (!n_out)
        region_define(region, statement, 0, NULL);
    mlir->b->location = mlir_location(&mlir->s, statement);
    struct node *node =
        emit_unchecked(mlir->b, form->op, NULL, statement->operands.count, in, n_out, out);
    if (!node)
        return;
    read_attributes(mlir, statement, form, node);
    if (form->op == OP_VARIABLE_READ || form->op == OP_VARIABLE_WRITE)
        name_variable(mlir, statement, node);
    check_signs(mlir->b, node);
    allow_types(node);
}

static const struct operator_form *find_form(struct scanner *s, const struct statement *statement)
{
    /* These change only what a type says of the same bits. */
    static const char *const casts[] = {"tensor.cast", "quant.scast",
                                        "builtin.unrealized_conversion_cast",
                                        "unrealized_conversion_cast"};
    if (statement_is_tosa(statement))
        return operator_by_name(scan_spell(s, statement->name) + strlen("tosa."));
    return is_any(statement->name, casts, COUNT_OF(casts)) ? operator_by_name("identity") : NULL;
}

void mlir_operation(struct region *region, const struct statement *statement)
{
    struct mlir *mlir = region->mlir;
    struct graph_builder *b = mlir->b;
    const struct operator_form *form = find_form(&mlir->s, statement);
    bool tosa_constant =
        statement_is(statement, "tosa.const") || statement_is(statement, "tosa.const_shape");
    size_t values = find_attribute(&statement->attributes, tosa_constant ? "values" : "value");
    scan_charge(&mlir->s, STATEMENT_COST);
    if (statement_is_tosa(statement) && is_before_1_0(statement)) {
        scan_fail(
            &mlir->s, statement->place, TOSA_UNSUPPORTED,
            "this is MLIR's dialect from before TOSA 1.0; export the model again with tools "
            "of LLVM 21 or later, or serialize it to a .tosa file with the tools that wrote it");
    } else if (statement_is(statement, "tosa.variable")) {
        mlir_define(mlir, statement);
    } else if (statement_is(statement, "func.call") || statement_is(statement, "call")) {
        mlir_call(region, statement);
    } else if (tosa_constant || (values && statement_is(statement, "arith.constant"))) {
        if (!b->n_missing)
            read_constant(region, statement, values);
    } else if (!form) {
        struct token name = {statement->name.text,
                             (size_t)min_int((int64_t)statement->name.length, 80)};
        emit_missing(b, scan_unescape(&mlir->s, name));
    } else if (form->op == OP_COND_IF || form->op == OP_WHILE_LOOP) {
        mlir_control(region, statement, form->op);
    } else if (!b->n_missing) {
        read_operator(region, statement, form);
    }
}
