/* A region's statements, and the names of its values. */
#include "base/arith.h"
#include "import/mlir/mlir.h"

/* What one name stands for: `%0:2` is two values. */
struct binding {
    size_t count;
    struct value **values;
};

static struct binding *bind_name(struct region *region, struct token name, size_t count,
                                 struct value **values)
{
    struct scanner *s = &region->mlir->s;
    struct binding *binding = emit_scratch(s->b, 1, sizeof *binding);
    void **slot = scan_slot(s, &region->names, name);
    if (slot && *slot)
        scan_fail(s, token_place(s, name), TOSA_INVALID, "%s is defined twice",
                  scan_spell(s, name));
    if (s->b->failed || !slot)
        return NULL;
    *binding = (struct binding){count, values};
    return *slot = binding;
}

/* A block of the IR sees only its own values. So it gets a copy of a constant from outside, and
 * any other value becomes one more of its inputs. */
static struct value *borrow(struct region *region, struct value *outer)
{
    struct graph_builder *b = region->mlir->b;
    struct block *current = b->block;
    b->block = region->block;
    struct value *value = emit_result(b, outer->name, outer->dtype, outer->rank, outer->shape);
    b->block = current;
    if (!value)
        return NULL;
    value->declared_unsigned = outer->declared_unsigned;
    value->data = outer->data;
    if (value->data)
        return value;
    region->borrowed = emit_checked(
        b, pool_grow(&b->scratch, region->borrowed, region->n_borrowed, sizeof *region->borrowed));
    if (!region->borrowed)
        return NULL;
    region->borrowed[region->n_borrowed][0] = outer;
    return region->borrowed[region->n_borrowed++][1] = value;
}

static struct binding *find_binding(struct region *region, struct token name)
{
    struct scanner *s = &region->mlir->s;
    struct binding *binding = names_find(&region->names, scan_spell(s, name));
    if (binding || !region->outer)
        return binding;
    const struct binding *outer = find_binding(region->outer, name);
    if (!outer || !scan_charge(s, outer->count * sizeof(struct value)))
        return NULL;
    struct value **values = emit_scratch(s->b, outer->count, sizeof *values);
    for (size_t i = 0; i < outer->count && !s->b->failed; i++)
        values[i] = borrow(region, outer->values[i]);
    return bind_name(region, name, outer->count, values);
}

struct value **region_operands(struct region *region, const struct statement *statement)
{
    struct scanner *s = &region->mlir->s;
    struct value **values = emit_scratch(s->b, statement->operands.count, sizeof *values);
    for (size_t i = 0; i < statement->operands.count && !s->b->failed; i++) {
        const struct item *operand = &statement->operands.at[i];
        const struct binding *binding = find_binding(region, operand->name);
        if (binding && operand->number < binding->count)
            values[i] = binding->values[operand->number];
        else
            scan_fail(s, token_place(s, operand->name), TOSA_INVALID,
                      binding ? "%s does not have so many results"
                              : "%s is not defined before this",
                      scan_spell(s, operand->name));
    }
    return s->b->failed ? NULL : values;
}

/* `%12` is "t12" and `%conv` is "conv", since a "%" in a name would need escaping in a URL. */
static const char *name_of(const struct region *region, struct token name)
{
    return emit_text(region->mlir->b, "%s%s%.*s", region->prefix,
                     name.length > 1 && hex_digit(name.text[1]) < 10 ? "t" : "",
                     (int)min_int((int64_t)name.length - 1, MAX_NAME), name.text + 1);
}

void region_define(struct region *region, const struct statement *statement, size_t count,
                   struct value **values)
{
    size_t named = 0;
    for (size_t i = 0; i < statement->results.count; i++)
        named = size_add(named, statement->results.at[i].number);
    if (named && named != count)
        scan_fail(&region->mlir->s, statement->place, TOSA_INVALID,
                  "this names %zu results, but the operation has %zu", named, count);
    for (size_t i = 0; i < statement->results.count && !region->mlir->b->failed; i++) {
        const struct item *result = &statement->results.at[i];
        bind_name(region, result->name, result->number, values);
        const char *name = name_of(region, result->name);
        for (size_t k = 0; k < result->number; k++, values++)
            if (!*(*values)->name)
                (*values)->name =
                    result->number == 1 ? name : emit_text(region->mlir->b, "%s_%zu", name, k);
    }
}

struct value **region_results(struct region *region, const struct statement *statement)
{
    struct mlir *mlir = region->mlir;
    struct value **values = emit_scratch(mlir->b, statement->types.count, sizeof *values);
    for (size_t i = 0; i < statement->types.count && !mlir->b->failed; i++)
        values[i] = mlir_value(mlir, statement->types.at[i].place, "");
    region_define(region, statement, statement->types.count, values);
    return mlir->b->failed ? NULL : values;
}

/* `given` is what is passed for it, or NULL for an input of the graph. */
static struct value *add_input(struct region *region, const struct item *argument,
                               const struct value *given)
{
    struct mlir_type type = {0};
    if (argument->place) {
        (given ? mlir_type : mlir_edge_type)(region->mlir, argument->place, &type);
    } else if (given) {
        type =
            (struct mlir_type){given->dtype, given->rank, .is_unsigned = given->declared_unsigned};
        memcpy(type.shape, given->shape, sizeof type.shape);
    }
    struct value *input = emit_input(region->mlir->b, name_of(region, argument->name), type.dtype,
                                     type.rank, type.shape);
    if (input) {
        input->declared_unsigned = type.is_unsigned;
        input->annotation = given ? NULL : type.annotation;
    }
    return input;
}

static void bind_arguments(struct region *region, size_t place,
                           const struct region_arguments *arguments)
{
    struct scanner *s = &region->mlir->s;
    const struct items *names = &arguments->names;
    if (arguments->values && names->count != arguments->count)
        scan_fail(s, place, TOSA_INVALID, "this region has %zu arguments, but is given %zu",
                  names->count, arguments->count);
    struct value **values = emit_scratch(s->b, names->count, sizeof *values);
    for (size_t i = 0; i < names->count && !s->b->failed; i++) {
        struct value *given = arguments->values ? arguments->values[i] : NULL;
        if (!names->at[i].name.length) {
            scan_fail(s, names->at[i].place, TOSA_MALFORMED, "expected the name of an argument");
            return;
        }
        values[i] = arguments->inlined ? given : add_input(region, &names->at[i], given);
        bind_name(region, names->at[i].name, 1, &values[i]);
    }
}

static bool is_terminator(const struct statement *statement)
{
    return statement_is(statement, "tosa.yield") || statement_is(statement, "func.return") ||
           statement_is(statement, "return");
}

/* Once an operator is missing, the rest is read only to find the others. */
static void read_statements(struct region *region)
{
    struct scanner *s = &region->mlir->s;
    struct statement statement;
    while (!(s->b->n_missing && scan_peek(s) == '}') && statement_parse(s, &statement)) {
        if (is_terminator(&statement)) {
            region->results = s->b->n_missing ? NULL : region_operands(region, &statement);
            region->n_results = region->results ? statement.operands.count : 0;
            break;
        }
        mlir_operation(region, &statement);
    }
    if (!s->b->n_missing)
        scan_expect(s, "}");
}

bool region_read(struct region *region, size_t place, struct region_arguments *arguments)
{
    struct mlir *mlir = region->mlir;
    struct scanner *s = &mlir->s;
    if (mlir->depth > MAX_NESTING)
        return scan_fail(s, place, TOSA_TOO_LARGE,
                         "control flow and calls nest deeper than the limit of %d", MAX_NESTING);
    size_t back = scan_visit(s, place);
    if (scan_expect(s, "{") && scan_peek(s) == '^') {
        scan_word(s);
        if (scan_peek(s) == '(') {
            arguments->names = (struct items){0};
            parse_arguments(s, &arguments->names);
        }
        scan_expect(s, ":");
    }
    if (!mlir->b->n_missing)
        bind_arguments(region, place, arguments);
    mlir->depth++;
    read_statements(region);
    mlir->depth--;
    s->at = back;
    return !mlir->b->failed && !mlir->b->n_missing;
}
