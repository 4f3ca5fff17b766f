/* The file: its modules and their symbols, and the signature of its main function. */
#include "import/mlir/mlir.h"

#include "base/arith.h"
#include "import/detect.h"
#include "import/naming.h"

static struct token name_at(struct scanner *s, size_t place)
{
    size_t back = scan_visit(s, place);
    struct token name = scan_name(s);
    s->at = back;
    return name;
}

struct symbol *mlir_define(struct mlir *mlir, const struct statement *statement)
{
    struct scanner *s = &mlir->s;
    size_t place = find_attribute(&statement->attributes, "sym_name");
    place = place ? place : find_attribute(&statement->attributes, "name");
    if (!place)
        scan_fail(s, statement->place, TOSA_MALFORMED, "this has no name");
    void **slot = scan_slot(s, &mlir->symbols, name_at(s, place));
    struct symbol *symbol = slot ? *slot : NULL;
    if (symbol && symbol->statement.place != statement->place)
        scan_fail(s, place, TOSA_INVALID, "this name is defined twice");
    if (slot && !symbol && (*slot = symbol = emit_scratch(s->b, 1, sizeof *symbol)))
        symbol->statement = *statement;
    return symbol;
}

struct symbol *mlir_symbol(struct mlir *mlir, const struct statement *user, size_t place,
                           const char *kind)
{
    struct scanner *s = &mlir->s;
    struct symbol *symbol =
        place ? names_find(&mlir->symbols, scan_spell(s, name_at(s, place))) : NULL;
    if (symbol && statement_is(&symbol->statement, kind))
        return symbol;
    scan_fail(s, place ? place : user->place, TOSA_INVALID, "expected the name of a %s", kind);
    return NULL;
}

/* `{-# dialect_resources: {builtin: {name: "0x...", ...}} #-}` */
static void read_resources(struct mlir *mlir)
{
    struct scanner *s = &mlir->s;
    while (!scan_take(s, "#-}") && !s->b->failed) {
        if (scan_take(s, ",") || scan_take(s, "{") || scan_take(s, "}"))
            continue;
        struct token name = scan_name(s);
        if (!scan_expect(s, ":") || scan_peek(s) == '{')
            continue;
        void **slot = scan_slot(s, &mlir->resources, name);
        if (slot)
            *slot = (void *)(s->text + s->at);
        scan_skip_type(s);
    }
}

static void read_alias(struct scanner *s)
{
    void **slot = scan_slot(s, &s->aliases, scan_word(s));
    if (scan_expect(s, "=") && slot)
        *slot = (void *)(s->text + s->at);
    scan_skip_value(s);
}

static bool is_public(struct scanner *s, const struct statement *function)
{
    size_t place = find_attribute(&function->attributes, "sym_visibility");
    return function->n_regions && !function->is_private &&
           (!place || token_is(name_at(s, place), "public"));
}

/* Notes the symbols up to the end of a module or the text, and the first public function. */
static void read_module(struct mlir *mlir, int depth, const struct symbol **first)
{
    struct scanner *s = &mlir->s;
    struct statement statement;
    for (int c; (c = scan_peek(s)) >= 0 && !(depth ? c == '}' : c == '`');) {
        if (c == '#' || c == '!') {
            read_alias(s);
        } else if (scan_take(s, "{-#")) {
            read_resources(mlir);
        } else if (c == '^') {
            scan_word(s);
            scan_expect(s, ":");
        } else if (!statement_parse(s, &statement)) {
            return;
        } else if (statement_is_module(&statement) && statement.n_regions && depth < MAX_NESTING) {
            size_t back = scan_visit(s, statement.regions[0] + 1);
            read_module(mlir, depth + 1, first);
            s->at = back;
        } else if (statement_is(&statement, "tosa.variable")) {
            mlir_define(mlir, &statement);
        } else if (statement_is(&statement, "func.func")) {
            const struct symbol *symbol = mlir_define(mlir, &statement);
            *first = *first || !is_public(s, &statement) ? *first : symbol;
        }
    }
}

/* The generic form lists the dictionaries of the arguments, or of the results, in one attribute. */
static void find_dictionaries(struct scanner *s, size_t list, struct items *items)
{
    if (!list)
        return;
    scan_visit(s, list);
    scan_expect(s, "[");
    for (size_t i = 0; i < items->count && scan_peek(s) == '{'; i++) {
        items->at[i].attributes = s->at;
        scan_skip_group(s);
        scan_take(s, ",");
    }
}

static size_t find_in(struct scanner *s, size_t dictionary, const char *key)
{
    struct items attributes = {0};
    if (dictionary) {
        scan_visit(s, dictionary);
        parse_dictionary(s, &attributes);
    }
    return find_attribute(&attributes, key);
}

/* The string at a place, or the first of the list there; or "". */
static const char *string_at(struct scanner *s, size_t place)
{
    if (!place)
        return "";
    scan_visit(s, place);
    scan_take(s, "[");
    return scan_peek(s) == '"' ? scan_unescape(s, scan_string(s)) : "";
}

/* Each exporter has its own attribute for a name. TensorFlow's has all of them, between commas, and
 * `listed` steps through those. */
static const char *read_name(struct scanner *s, size_t dictionary, const char **listed)
{
    static const char *const keys[] = {"tosa.tensor_name", "onnx.name", "iree.abi.name",
                                       "ml_program.identifier", "tf_saved_model.index_path"};
    size_t length = strcspn(*listed, ",");
    const char *name = string_at(s, find_in(s, dictionary, keys[0]));
    if (!*name)
        name = import_text(s->b, *listed, length);
    for (size_t i = 1; !*name && i < COUNT_OF(keys); i++)
        name = string_at(s, find_in(s, dictionary, keys[i]));
    *listed += length + ((*listed)[length] == ',');
    return name;
}

static void name_inputs(struct mlir *mlir, const struct statement *function, struct items arguments)
{
    struct scanner *s = &mlir->s;
    const struct items *attributes = &function->attributes;
    const char *listed =
        string_at(s, find_in(s, find_attribute(attributes, "tf.entry_function"), "inputs"));
    find_dictionaries(s, find_attribute(attributes, "arg_attrs"), &arguments);
    for (size_t i = 0; i < arguments.count && !s->b->failed; i++) {
        struct value *input = mlir->b->block->inputs[i];
        const char *name = read_name(s, arguments.at[i].attributes, &listed);
        if (*name || strcmp(input->name, emit_text(s->b, "arg%zu", i)) == 0)
            input->name = name;
    }
}

static void add_outputs(struct mlir *mlir, const struct statement *function,
                        const struct region *body)
{
    struct scanner *s = &mlir->s;
    const struct items *attributes = &function->attributes;
    struct items types = function->types;
    size_t signature = find_attribute(attributes, "function_type");
    if (signature) {
        scan_visit(s, signature);
        parse_result_types(s, &types);
    }
    if (types.count != body->n_results)
        scan_fail(s, function->place, TOSA_INVALID, "the function has %zu results, but returns %zu",
                  types.count, body->n_results);
    const char *listed =
        string_at(s, find_in(s, find_attribute(attributes, "tf.entry_function"), "outputs"));
    find_dictionaries(s, find_attribute(attributes, "res_attrs"), &types);
    struct mlir_type type;
    for (size_t i = 0; i < types.count && mlir_edge_type(mlir, types.at[i].place, &type); i++)
        import_output(s->b, body->results[i], read_name(s, types.at[i].attributes, &listed),
                      type.annotation);
}

static void read_main(struct mlir *mlir, const struct statement *function)
{
    struct graph_builder *b = mlir->b;
    struct region body = {mlir, NULL, emit_block(b, "main"), .prefix = ""};
    struct region_arguments arguments = {.names = function->arguments};
    region_read(&body, function->regions[0], &arguments);
    b->location = NULL;
    if (!emit_check_missing(b, "lower the whole model to the tosa dialect or, if it came from a "
                               ".tflite file, give tosad that file"))
        return;
    name_inputs(mlir, function, arguments.names);
    add_outputs(mlir, function, &body);
    import_settle_names(b);
}

static void read_text(struct mlir *mlir)
{
    const struct symbol *first = NULL;
    read_module(mlir, 0, &first);
    const struct symbol *main = names_find(&mlir->symbols, "main");
    if (!main || !statement_is(&main->statement, "func.func") || !main->statement.n_regions)
        main = first;
    if (main)
        read_main(mlir, &main->statement);
    else
        emit_fail(mlir->b, TOSA_INVALID, "this MLIR has no function named main, and no public one");
}

static bool read_mlir(struct graph_builder *b, struct file file)
{
    struct mlir mlir = {.b = b};
    b->graph->info.version = "1.x";
    if (scan_open(&mlir.s, b, file.bytes, file.size)) {
        mlir.s.at = find_mlir_text(file);
        read_text(&mlir);
    }
    return !b->failed;
}

const struct front_end mlir_front_end = {"mlir", is_mlir_text, read_mlir};
