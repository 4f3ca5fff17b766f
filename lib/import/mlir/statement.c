#include "import/mlir/statement.h"

#include "base/arith.h"

static void append(struct scanner *s, struct items *items, struct item item)
{
    struct item *grown =
        emit_checked(s->b, pool_grow(&s->b->scratch, items->at, items->count, sizeof item));
    if (grown) {
        items->at = grown;
        grown[items->count++] = item;
    }
}

size_t find_attribute(const struct items *attributes, const char *name)
{
    for (size_t i = 0; i < attributes->count; i++)
        if (token_is(attributes->at[i].name, name))
            return attributes->at[i].place;
    return 0;
}

static size_t skip(struct scanner *s, void (*pass)(struct scanner *))
{
    scan_peek(s);
    size_t place = s->at;
    pass(s);
    return place;
}

static void add_attribute(struct scanner *s, struct statement *statement, const char *name,
                          size_t place)
{
    append(s, &statement->attributes, (struct item){{name, strlen(name)}, .place = place});
}

/* Parses a list's items, up to the bracket that closes it. */
static void parse_list(struct scanner *s, struct items *items, const char *close,
                       void (*parse)(struct scanner *, struct items *))
{
    if (scan_take(s, close))
        return;
    do
        parse(s, items);
    while (scan_take(s, ","));
    scan_expect(s, close);
}

static void parse_entry(struct scanner *s, struct items *attributes)
{
    struct item entry = {.name = scan_name(s)};
    if (scan_take(s, "="))
        entry.place = skip(s, scan_skip_value);
    append(s, attributes, entry);
}

void parse_dictionary(struct scanner *s, struct items *attributes)
{
    if (scan_expect(s, "{"))
        parse_list(s, attributes, "}", parse_entry);
}

static size_t parse_location(struct scanner *s)
{
    return scan_take_word(s, "loc") ? skip(s, scan_skip_group) : 0;
}

/* A value's name, and the number that may follow `mark`. */
static struct item parse_value(struct scanner *s, const char *mark, size_t number)
{
    if (scan_peek(s) != '%')
        scan_expected(s, "the name of a value");
    struct item value = {scan_word(s), .number = number};
    if (!mark || s->at == s->size || s->text[s->at] != *mark || !scan_take(s, mark))
        return value;
    struct token digits = scan_word(s);
    value.number = 0;
    for (size_t i = 0; i < digits.length; i++)
        value.number = hex_digit(digits.text[i]) < 10
                           ? size_add(size_multiply(value.number, 10), hex_digit(digits.text[i]))
                           : SIZE_MAX;
    if (!digits.length || value.number == SIZE_MAX)
        scan_fail(s, token_place(s, digits), TOSA_MALFORMED, "expected a number");
    return value;
}

static void parse_operand(struct scanner *s, struct items *operands)
{
    append(s, operands, parse_value(s, "#", 0));
}

/* `%name: type {attributes} loc(...)`, where only the type is required. */
static void parse_argument(struct scanner *s, struct items *arguments)
{
    struct item argument = {0};
    if (scan_peek(s) == '%') {
        argument = parse_value(s, NULL, 0);
        scan_expect(s, ":");
    }
    argument.place = skip(s, scan_skip_type);
    if (scan_peek(s) == '{')
        argument.attributes = skip(s, scan_skip_group);
    parse_location(s);
    append(s, arguments, argument);
}

void parse_arguments(struct scanner *s, struct items *arguments)
{
    if (scan_expect(s, "("))
        parse_list(s, arguments, ")", parse_argument);
}

/* One type, or any number in parentheses. */
static void parse_types(struct scanner *s, struct items *types)
{
    if (scan_peek(s) == '(')
        parse_arguments(s, types);
    else
        append(s, types, (struct item){.place = skip(s, scan_skip_type)});
}

void parse_result_types(struct scanner *s, struct items *types)
{
    if (scan_peek(s) != '(')
        do
            parse_types(s, types);
        while (scan_take(s, ","));
    if (scan_peek(s) == '(') /* COND_IF has both */
        scan_skip_group(s);
    if (scan_take(s, "->") || scan_take_word(s, "to")) {
        *types = (struct items){0};
        parse_types(s, types);
    }
}

static void parse_region(struct scanner *s, struct statement *statement)
{
    if (scan_peek(s) != '{')
        scan_expected(s, "a region, in braces");
    size_t place = skip(s, scan_skip_group);
    if (statement->n_regions < COUNT_OF(statement->regions))
        statement->regions[statement->n_regions] = place;
    statement->n_regions++;
}

/* `"name"(operands) <{properties}> (regions) {attributes} : type` */
static void parse_generic(struct scanner *s, struct statement *statement)
{
    if (scan_expect(s, "("))
        parse_list(s, &statement->operands, ")", parse_operand);
    if (scan_peek(s) == '[')
        scan_skip_group(s);
    if (scan_take(s, "<")) {
        parse_dictionary(s, &statement->attributes);
        scan_expect(s, ">");
    }
    if (scan_take(s, "(")) {
        do
            parse_region(s, statement);
        while (scan_take(s, ","));
        scan_expect(s, ")");
    }
    if (scan_peek(s) == '{')
        parse_dictionary(s, &statement->attributes);
    if (scan_expect(s, ":"))
        parse_result_types(s, &statement->types);
}

/* A module or a function: `private @name(arguments) -> types attributes {...} {region}` */
static void parse_definition(struct scanner *s, struct statement *statement)
{
    statement->is_private = scan_take_word(s, "private") || scan_take_word(s, "nested");
    scan_take_word(s, "public");
    if (scan_peek(s) == '@')
        add_attribute(s, statement, "sym_name", skip(s, scan_skip_type));
    if (scan_peek(s) == '(')
        parse_arguments(s, &statement->arguments);
    if (scan_take(s, "->"))
        parse_types(s, &statement->types);
    if (scan_take_word(s, "attributes"))
        parse_dictionary(s, &statement->attributes);
    if (scan_peek(s) == '{' || statement_is_module(statement))
        parse_region(s, statement);
}

/* The operands of a call, or those of control flow with the names that its regions give them. */
static void parse_bindings(struct scanner *s, struct statement *statement)
{
    if (!scan_expect(s, "(") || scan_take(s, ")"))
        return;
    do {
        struct item value = parse_value(s, "#", 0);
        if (scan_take(s, "=")) {
            append(s, &statement->arguments, value);
            value = parse_value(s, "#", 0);
        }
        append(s, &statement->operands, value);
    } while (scan_take(s, ","));
    scan_expect(s, ")");
}

/* `name(value)`, `name<VALUE>`, or the bare value of arith.constant. */
static void parse_keyword(struct scanner *s, struct statement *statement)
{
    struct token name = scan_word(s);
    int c = scan_peek(s);
    if (!name.length || (c != '(' && c != '<')) {
        s->at = token_place(s, name);
        scan_expected(s, "an operand, an attribute or ':'");
    } else if (statement_is(statement, "arith.constant")) {
        add_attribute(s, statement, "value", token_place(s, name));
    } else {
        append(s, &statement->attributes, (struct item){name, .place = s->at + 1});
    }
    scan_skip_group(s);
}

/* Whatever comes before the types, in any order. Returns whether types follow. */
static bool parse_clauses(struct scanner *s, struct statement *statement)
{
    for (int c; (c = scan_peek(s)) != ':' && c != '-' && !s->b->failed; scan_take(s, ",")) {
        if (c == '%') {
            parse_operand(s, &statement->operands);
        } else if (c == '@') {
            add_attribute(s, statement, "name", skip(s, scan_skip_type));
        } else if (c == '(') {
            parse_bindings(s, statement);
        } else if (c == '{') {
            parse_dictionary(s, &statement->attributes);
        } else if (scan_take(s, "=")) {
            add_attribute(s, statement, "initial_value", skip(s, scan_skip_type));
        } else if (c == '}' || (statement->location = parse_location(s))) {
            return false;
        } else {
            parse_keyword(s, statement);
        }
    }
    return true;
}

static void parse_custom(struct scanner *s, struct statement *statement)
{
    if (!parse_clauses(s, statement))
        return;
    if (scan_take(s, "->"))
        parse_types(s, &statement->types);
    else if (scan_take(s, ":"))
        parse_result_types(s, &statement->types);
    bool branches = statement_is(statement, "tosa.cond_if");
    if (!branches && !statement_is(statement, "tosa.while_loop"))
        return;
    parse_region(s, statement);
    if (scan_take_word(s, branches ? "else" : "do") ||
        scan_expected(s, branches ? "'else'" : "'do'"))
        parse_region(s, statement);
    if (scan_take_word(s, "attributes") || scan_peek(s) == '{')
        parse_dictionary(s, &statement->attributes);
}

static bool starts_statement(struct scanner *s)
{
    int c = scan_peek(s);
    size_t place = s->at;
    struct token word = scan_word(s);
    bool assigns = c == '%' && (scan_take(s, "=") || scan_take(s, ":") || scan_take(s, ","));
    s->at = place;
    return assigns || c == '"' || c == '^' || token_is(word, "return") ||
           (c != '%' && memchr(word.text, '.', word.length));
}

/* Another dialect has its own syntax. An operation ends, as tools print it, before a line that
 * starts as one does. */
static void skip_foreign(struct scanner *s)
{
    for (;;) {
        size_t end = s->at;
        int c = scan_peek(s);
        if (c < 0 || c == '}' || (memchr(s->text + end, '\n', s->at - end) && starts_statement(s)))
            return;
        if (c == '(' || c == '[' || c == '{')
            scan_skip_group(s);
        else if (c == '"')
            scan_string(s);
        else if (!scan_word(s).length && scan_charge(s, 1))
            s->at++;
    }
}

static bool has_known_syntax(const struct statement *statement)
{
    static const char *const names[] = {"return",
                                        "func.return",
                                        "call",
                                        "func.call",
                                        "arith.constant",
                                        "tensor.cast",
                                        "quant.scast",
                                        "builtin.unrealized_conversion_cast",
                                        "unrealized_conversion_cast"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (statement_is(statement, names[i]))
            return true;
    return statement_is_tosa(statement);
}

bool statement_parse(struct scanner *s, struct statement *statement)
{
    bool assigns = scan_peek(s) == '%';
    *statement = (struct statement){.place = s->at};
    if (assigns) {
        do
            append(s, &statement->results, parse_value(s, ":", 1));
        while (scan_take(s, ","));
        scan_expect(s, "=");
    }
    bool generic = scan_peek(s) == '"';
    statement->name = generic ? scan_string(s) : scan_word(s);
    bool dotted = memchr(statement->name.text, '.', statement->name.length);
    if (generic) {
        parse_generic(s, statement);
    } else if (statement_is_module(statement) || statement_is(statement, "func.func")) {
        parse_definition(s, statement);
    } else if (has_known_syntax(statement) &&
               !(statement_is(statement, "arith.constant") && scan_peek(s) != 'd')) {
        parse_custom(s, statement);
    } else if (dotted && !strchr("%#!^@", *statement->name.text)) {
        skip_foreign(s);
    } else {
        s->at = token_place(s, statement->name);
        scan_expected(s, "an operation");
    }
    if (!statement->location)
        statement->location = parse_location(s);
    return !s->b->failed;
}
