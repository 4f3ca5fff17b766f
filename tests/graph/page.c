/* Writes the table of docs/operators.md from the rows, and holds the page to it. */
#include <stdlib.h>
#include <string.h>

#include "graph/row.h"
#include "harness.h"
#include "import/flatbuffer/schema.h"

static void print_set(FILE *out, const char *before, unsigned set)
{
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (set >> dtype & 1) {
            fprintf(out, "%s%s", before, tosa_dtype_name(dtype));
            before = " ";
        }
}

/* Each type variable once, in the order of the operands and then the result. */
static void print_types(FILE *out, const struct op_row *row, const struct signature *signature)
{
    bool shown[TYPE_VARIABLES] = {false};
    const char *before = "";
    for (size_t at = 0; at < strlen(row->operands); at += 3) {
        const char *word = row->operands + at;
        if (*word < 'a' || *word > 'd' || (*word != 'a' && *word == *row->results) ||
            shown[*word - 'a'])
            continue;
        print_set(out, before, signature->sets[*word - 'a']);
        shown[*word - 'a'] = true;
        before = ", ";
    }
    char result = *row->results;
    if (result && result != 's' && !shown[result - 'a'])
        print_set(out, *before ? " → " : "", signature->sets[result - 'a']);
    if (!shown[3])
        print_set(out, ", summed in ", signature->sets[3]);
}

static const char *versions(enum op op, unsigned needs)
{
    for (size_t i = 0; i < schema_0.n_operators; i++)
        if (schema_0.operators[i].op == (int)op)
            return needs & DRAFT ? "0.80, 1.1" : "0.x, 1.x";
    return needs & DRAFT ? "1.1" : "1.x";
}

static void print_operator(FILE *out, enum op op)
{
    const struct op_row *row = op_row(op);
    const struct signature *signature = row->signatures;
    fprintf(out, "| %s | %s | %s | ", row->name, versions(op, row->needs),
            needs_text(row->needs).text);
    if (!row->operands)
        fputs("any", out);
    else if (*row->operands == 's')
        fputs(signature ? "SHAPE, " : "SHAPE", out);
    for (; row->operands && signature && signature->sets[0]; signature++) {
        fputs(signature > row->signatures ? "<br>" : "", out);
        print_types(out, row, signature);
        fputs(signature->needs & EXT_INT16 ? " (EXT-INT16)" : "", out);
        fputs(signature->needs & DRAFT ? " (1.1)" : signature->needs & OLD ? " (0.x)" : "", out);
    }
    fputs(" |\n", out);
}

static int by_name(const void *first, const void *second)
{
    return strcmp(op_name(*(const enum op *)first), op_name(*(const enum op *)second));
}

void print_operators(FILE *out)
{
    enum op ops[OP_COUNT];
    for (int op = 0; op < OP_COUNT; op++)
        ops[op] = op;
    qsort(ops, OP_COUNT, sizeof *ops, by_name);
    fputs("\n| operator | versions | extension | types |\n| --- | --- | --- | --- |\n", out);
    for (int i = 0; i < OP_COUNT; i++)
        print_operator(out, ops[i]);
}

CASE(the_page_ends_with_the_table)
{
    char path[4096], *page = NULL, *table = NULL;
    size_t room, size;
    const char *source = getenv("TOSAD_SOURCE");
    snprintf(path, sizeof path, "%s/docs/operators.md", source ? source : "..");
    FILE *in = fopen(path, "r"), *out = open_memstream(&table, &size);
    assert_true(in && out);
    ssize_t length = getdelim(&page, &room, '\0', in);
    print_operators(out);
    fclose(in);
    fclose(out);
    bool current = length > (ssize_t)size && strcmp(page + length - size, table) == 0;
    free(page);
    free(table);
    if (!current)
        fail_msg("%s is out of date: run make operators-page", path);
}

int test_page(void)
{
    const struct CMUnitTest page[] = {cmocka_unit_test(the_page_ends_with_the_table)};
    return cmocka_run_group_tests(page, NULL, NULL);
}
