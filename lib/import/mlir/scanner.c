#include "import/mlir/scanner.h"

#include "base/arith.h"
#include "import/detect.h"
#include "import/naming.h"

enum {
    LINE_STEP = 256,
    /* A byte is passed once for each region around it, and a few times more. */
    CREDIT_PER_BYTE = MAX_NESTING + 16,
    FREE_CREDIT = 4 << 20,
    POLL_SHIFT = 16,
    MAX_BRACKETS = 128,
    MAX_ALIASES = 16, /* that lead to each other */
};

static bool ends_line(const struct scanner *s, size_t at)
{
    return s->text[at] == '\n' ||
           (s->text[at] == '\r' && (at + 1 == s->size || s->text[at + 1] != '\n'));
}

static size_t count_lines(const struct scanner *s, size_t from, size_t to)
{
    size_t count = 0;
    if (memchr(s->text + from, '\n', to - from) || memchr(s->text + from, '\r', to - from))
        for (size_t at = from; at < to; at++)
            count += ends_line(s, at);
    return count;
}

bool scan_open(struct scanner *s, struct graph_builder *b, const void *text, size_t size)
{
    size_t *lines = emit_scratch(b, size / LINE_STEP + 1, sizeof *lines);
    *s = (struct scanner){b, text, size, .lines = lines,
                          .credit = size_add(size_multiply(size, CREDIT_PER_BYTE), FREE_CREDIT)};
    for (size_t i = 1; i <= size / LINE_STEP && scan_charge(s, LINE_STEP); i++)
        lines[i] = lines[i - 1] + count_lines(s, (i - 1) * LINE_STEP, i * LINE_STEP);
    return !b->failed;
}

size_t scan_line(const struct scanner *s, size_t place)
{
    return 1 + s->lines[place / LINE_STEP] + count_lines(s, place - place % LINE_STEP, place);
}

bool scan_charge(struct scanner *s, size_t bytes)
{
    if (bytes > s->credit)
        return emit_fail(s->b, TOSA_TOO_LARGE,
                         "the graph refers to the same text so often that it unfolds past the "
                         "limit for a file of its size");
    bool polls = (s->credit - bytes) >> POLL_SHIFT != s->credit >> POLL_SHIFT;
    s->credit -= bytes;
    return polls ? emit_poll(s->b) : !s->b->failed;
}

static void advance(struct scanner *s, size_t to)
{
    scan_charge(s, to - s->at);
    s->at = to;
}

bool scan_fail(struct scanner *s, size_t place, tosa_status status, const char *format, ...)
{
    if (s->b->failed)
        return false;
    size_t column = 1;
    for (size_t at = place; at > 0 && !ends_line(s, at - 1); at--)
        column += (s->text[at - 1] & 0xc0) != 0x80;
    s->b->location = NULL;
    emit_fail(s->b, status, "the graph %s at line %zu, column %zu: ",
              status == TOSA_MALFORMED ? "cannot be read" : "is refused", scan_line(s, place),
              column);
    va_list arguments;
    va_start(arguments, format);
    error_vappend(s->b->error, format, arguments);
    va_end(arguments);
    return false;
}

bool scan_expected(struct scanner *s, const char *what)
{
    int c = scan_peek(s);
    if (c < 0)
        return scan_fail(s, s->at, TOSA_MALFORMED, "expected %s, but the text ends", what);
    return scan_fail(
        s, s->at, TOSA_MALFORMED, "expected %s, found %s", what,
        describe_character((struct file){(const uint8_t *)s->text, s->size}, s->at).text);
}

static int char_at(const struct scanner *s, size_t at)
{
    return at < s->size ? (unsigned char)s->text[at] : -1;
}

int scan_peek(struct scanner *s)
{
    size_t at = s->at;
    for (int c; !s->b->failed;) {
        c = char_at(s, at);
        if (c == ' ' || c == '\n' || c == '\r' || c == '\t') {
            at++;
        } else if (c == '/' && char_at(s, at + 1) == '/') {
            while (at < s->size && !ends_line(s, at))
                at++;
        } else {
            if (at > s->at)
                advance(s, at);
            return c;
        }
    }
    return -1;
}

static bool starts_with(struct scanner *s, const char *text)
{
    size_t length = strlen(text);
    return scan_peek(s) == *text && length <= s->size - s->at &&
           memcmp(s->text + s->at, text, length) == 0;
}

bool scan_take(struct scanner *s, const char *mark)
{
    bool found = starts_with(s, mark);
    if (found)
        advance(s, s->at + strlen(mark));
    return found;
}

bool scan_expect(struct scanner *s, const char *mark)
{
    return scan_take(s, mark) || scan_expected(s, emit_text(s->b, "'%s'", mark));
}

static bool is_in_word(const struct scanner *s, size_t at)
{
    int c = char_at(s, at);
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' ||
           c == '.' || c == '$' || c == '+' || (c == '-' && char_at(s, at + 1) != '>');
}

bool scan_take_word(struct scanner *s, const char *word)
{
    return starts_with(s, word) && !is_in_word(s, s->at + strlen(word)) && scan_take(s, word);
}

struct token scan_word(struct scanner *s)
{
    int c = scan_peek(s);
    size_t start = s->at, end = start + (c > 0 && strchr("%#!^@", c));
    while (c > 0 && is_in_word(s, end))
        end++;
    advance(s, end);
    return (struct token){s->text + start, end - start};
}

/* The quote that ends the string which starts at `start`, or NULL. */
static const char *find_quote(const char *start, const char *end)
{
    for (const char *at = start; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *escapes = at;
        while (escapes > start && escapes[-1] == '\\')
            escapes--;
        if ((at - escapes) % 2 == 0)
            return at;
    }
    return NULL;
}

struct token scan_string(struct scanner *s)
{
    if (scan_peek(s) != '"') {
        scan_expected(s, "a string");
        return (struct token){s->text, 0};
    }
    const char *start = s->text + s->at + 1, *end = find_quote(start, s->text + s->size);
    if (!end || memchr(start, '\n', (size_t)(end - start))) {
        scan_fail(s, s->at, TOSA_MALFORMED, "this string is never closed");
        return (struct token){s->text, 0};
    }
    advance(s, (size_t)(end - s->text) + 1);
    return (struct token){start, (size_t)(end - start)};
}

struct token scan_name(struct scanner *s)
{
    scan_take(s, "@");
    struct token name = scan_peek(s) == '"' ? scan_string(s) : scan_word(s);
    if (!name.length)
        scan_expected(s, "a name");
    return name;
}

/* Angle brackets count only where the group starts with one, and outside the other kinds. */
void scan_skip_group(struct scanner *s)
{
    static const char opening[] = "([{<", closing[] = ")]}>";
    char owed[MAX_BRACKETS];
    int depth = 0;
    do {
        int c = scan_peek(s);
        bool angles = depth == 0 || owed[depth - 1] == '>';
        const char *opens = c > 0 && (angles || c != '<') ? strchr(opening, c) : NULL;
        bool closes = c < 0 || c == ')' || c == ']' || c == '}' || (angles && c == '>');
        if (opens && depth == MAX_BRACKETS) {
            scan_fail(s, s->at, TOSA_TOO_LARGE, "brackets nest more than %d deep", MAX_BRACKETS);
        } else if (opens) {
            owed[depth++] = closing[opens - opening];
            advance(s, s->at + 1);
        } else if (depth == 0) {
            scan_expected(s, "a bracket");
        } else if (closes) {
            scan_expect(s, (char[]){owed[--depth], 0});
        } else if (c == '"') {
            scan_string(s);
        } else if (c < ' ' || c >= 0x7f) {
            scan_expected(s, "plain ASCII outside a string");
        } else if (!scan_word(s).length && !scan_take(s, "->")) {
            advance(s, s->at + 1);
        }
    } while (depth > 0 && !s->b->failed);
}

void scan_skip_type(struct scanner *s)
{
    int c = scan_peek(s);
    if (c == '(' || c == '[' || c == '{') {
        scan_skip_group(s);
    } else if (c == '"' || c == '@') {
        if (c == '"')
            scan_string(s);
        else
            do
                scan_name(s);
            while (scan_take(s, "::"));
    } else if (!scan_word(s).length) {
        scan_expected(s, "a type or a value");
    } else {
        if (char_at(s, s->at) == '(' || char_at(s, s->at) == '[')
            scan_skip_group(s);
        if (scan_peek(s) == '<')
            scan_skip_group(s);
    }
}

void scan_skip_value(struct scanner *s)
{
    do
        scan_skip_type(s);
    while (scan_take(s, ":") || scan_take(s, "->"));
}

size_t scan_visit(struct scanner *s, size_t place)
{
    size_t back = s->at;
    for (int steps = 0;; steps++) {
        s->at = place;
        int c = scan_peek(s);
        place = s->at;
        const char *value =
            c == '#' || c == '!' ? names_find(&s->aliases, scan_spell(s, scan_word(s))) : NULL;
        s->at = place;
        if (value && steps == MAX_ALIASES)
            scan_fail(s, place, TOSA_MALFORMED, "this alias leads through more than %d others",
                      MAX_ALIASES);
        if (!value || s->b->failed)
            return back;
        place = (size_t)(value - s->text);
    }
}

const char *scan_spell(struct scanner *s, struct token name)
{
    if (name.length > MAX_NAME)
        name.length = scan_fail(s, token_place(s, name), TOSA_TOO_LARGE,
                                "a name is longer than the limit of %d bytes", MAX_NAME);
    memcpy(s->spelled, name.text, name.length);
    s->spelled[name.length] = '\0';
    return s->spelled;
}

void **scan_slot(struct scanner *s, struct names *map, struct token name)
{
    const char *spelled = scan_spell(s, name);
    char *key = emit_checked(s->b, pool_string(&s->b->scratch, spelled, strlen(spelled)));
    return key ? emit_checked(s->b, names_slot(map, &s->b->scratch, key)) : NULL;
}

const char *scan_unescape(struct scanner *s, struct token string)
{
    char *text = emit_scratch(s->b, string.length, 1), *out = text;
    for (const char *at = string.text, *end = at + string.length; text && at < end; out++) {
        *out = *at++;
        if (*out != '\\' || at == end)
            continue;
        bool hex = end - at >= 2 && hex_digit(at[0]) < 16 && hex_digit(at[1]) < 16;
        *out = (char)(hex          ? hex_digit(at[0]) << 4 | hex_digit(at[1])
                      : *at == 'n' ? '\n'
                      : *at == 't' ? '\t'
                                   : (unsigned char)*at);
        at += 1 + hex;
    }
    return text ? import_text(s->b, text, (size_t)(out - text)) : "";
}
