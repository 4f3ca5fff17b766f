/* A location may be a name, a place in a file, a call site or a fusion of others, each perhaps
 * behind an alias. Its first string is the innermost, and the one that a person knows. */
#include "base/arith.h"
#include "import/mlir/mlir.h"

enum { MAX_STEPS = 32, MAX_SHOWN = 200 };

static const char *read_leaf(struct scanner *s)
{
    struct token string = scan_string(s);
    string.length = (size_t)min_int((int64_t)string.length, MAX_SHOWN);
    const char *text = scan_unescape(s, string);
    for (int i = 0; i < 2 && scan_take(s, ":"); i++) {
        struct token number = scan_word(s);
        text =
            emit_text(s->b, "%s:%.*s", text, (int)min_int((int64_t)number.length, 20), number.text);
    }
    return text;
}

static const char *find_leaf(struct scanner *s)
{
    for (int step = 0; step < MAX_STEPS; step++) {
        scan_visit(s, s->at);
        if (scan_peek(s) == '"')
            return read_leaf(s);
        if (scan_peek(s) == '<')
            scan_skip_group(s);
        else if (!scan_take(s, "(") && !scan_take(s, "[") && !scan_take_word(s, "loc") &&
                 !scan_take_word(s, "callsite") && !scan_take_word(s, "fused"))
            break;
    }
    return "";
}

const char *mlir_location(struct scanner *s, const struct statement *statement)
{
    const char *text = "";
    if (statement->location) {
        size_t back = scan_visit(s, statement->location);
        text = find_leaf(s);
        s->at = back;
    }
    return *text ? text : emit_text(s->b, "line %zu", scan_line(s, statement->place));
}
