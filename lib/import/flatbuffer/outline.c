#include "import/flatbuffer/outline.h"

#include <stdlib.h>
#include <string.h>

#include "import/detect.h"

enum { MAX_DEPTH = 32 }; /* a graph has 9 */

static bool is_newline(int c)
{
    return c == '\n' || c == '\r';
}

static size_t skip_line(const struct source *source, size_t at)
{
    while (at < source->size && !is_newline(source->bytes[at]))
        at++;
    return at;
}

static size_t skip_comment(const struct source *source, size_t at)
{
    for (at += 2; at + 1 < source->size; at++)
        if (source->bytes[at] == '*' && source->bytes[at + 1] == '/')
            return at + 2;
    return source->size;
}

size_t skip_space(const struct source *source, size_t at)
{
    for (;;) {
        int c = peek(source, at);
        if (c == ' ' || c == '\t' || is_newline(c)) {
            at++;
        } else if (c == '/' && peek(source, at + 1) == '/') {
            at = skip_line(source, at);
        } else if (c == '/' && peek(source, at + 1) == '*') {
            at = skip_comment(source, at);
        } else {
            return at;
        }
    }
}

struct span token_at(const struct source *source, size_t at)
{
    int quote = peek(source, at);
    size_t start = at + is_quote(quote), end = start;
    if (is_quote(quote))
        for (int c; (c = peek(source, end)) >= 0 && c != quote && !is_newline(c);)
            end += c == '\\' && end + 1 < source->size ? 2 : 1;
    else
        while (is_word_character(peek(source, end)))
            end++;
    return (struct span){source->bytes + start, end - start};
}

void locate_offset(const struct source *source, size_t at)
{
    size_t line = 1, column = 1;
    for (size_t i = 0; i < at; i++) {
        uint8_t c = source->bytes[i];
        if (c == '\n' || (c == '\r' && peek(source, i + 1) != '\n'))
            line++, column = 1;
        else
            column += (c & 0xc0) != 0x80;
    }
    error_append(source->error, "line %zu, column %zu: ", line, column);
}

static bool expected(struct source *source, size_t at, const char *what)
{
    int c = peek(source, at);
    if (c < 0)
        return source_fail_at(source, at, "expected %s, but the text ends or is all comment", what);
    return source_fail_at(source, at, "expected %s, found %s", what,
                          describe_character((struct file){source->bytes, source->size}, at).text);
}

/* Each of these moves `*at` past what it reads, and past the space after that. */

static bool parse_token(struct source *source, size_t *at, const char *what)
{
    int first = peek(source, *at);
    size_t end = *at + is_quote(first) + token_at(source, *at).count;
    if (end == *at)
        return expected(source, *at, what);
    if (is_quote(first) && peek(source, end++) != first)
        return source_fail_at(source, *at, "this string is never closed");
    *at = skip_space(source, end);
    return true;
}

static bool take(const struct source *source, size_t *at, char mark)
{
    if (peek(source, *at) != mark)
        return false;
    *at = skip_space(source, *at + 1);
    return true;
}

static bool add_entry(struct source *source, size_t key, size_t at)
{
    struct outline *outline = source->outline;
    if (outline->count == outline->capacity) {
        size_t capacity = 2 * outline->capacity + 64;
        struct entry *entries = realloc(outline->entries, size_multiply(capacity, sizeof *entries));
        if (!source_allocated(source, entries))
            return false;
        outline->entries = entries;
        outline->capacity = capacity;
    }
    outline->entries[outline->count++] = (struct entry){.key = key, .at = at};
    return true;
}

static bool parse_value(struct source *source, size_t *at, size_t key, int depth);

static bool parse_field(struct source *source, size_t *at, int depth)
{
    size_t key = *at;
    return parse_token(source, at, "the name of a field") &&
           (take(source, at, ':') || expected(source, *at, "':'")) &&
           parse_value(source, at, key, depth);
}

static bool parse_item(struct source *source, size_t *at, int depth)
{
    return is_word_character(peek(source, *at)) ? parse_token(source, at, "a value")
                                                : parse_value(source, at, 0, depth);
}

static bool parse_members(struct source *source, size_t *at, char close, int depth)
{
    size_t index = source->outline->count - 1;
    if (depth > MAX_DEPTH)
        return source_fail_at(source, *at, "brackets nest more than %d deep", MAX_DEPTH);
    while (!take(source, at, close)) {
        if (!(close == '}' ? parse_field : parse_item)(source, at, depth))
            return false;
        source->outline->entries[index].count++;
        if (!take(source, at, ',') && peek(source, *at) != close)
            return expected(source, *at, close == '}' ? "',' or '}'" : "',' or ']'");
    }
    return true;
}

static bool parse_value(struct source *source, size_t *at, size_t key, int depth)
{
    size_t index = source->outline->count;
    if (!add_entry(source, key, *at))
        return false;
    bool parsed = take(source, at, '{')   ? parse_members(source, at, '}', depth + 1)
                  : take(source, at, '[') ? parse_members(source, at, ']', depth + 1)
                                          : parse_token(source, at, "a value");
    source->outline->entries[index].next = source->outline->count;
    return parsed;
}

/* Whether the brace at `at` has a field after it, unlike one in a title such as "net {v2}". */
static bool opens_table(const struct source *source, size_t at)
{
    int c;
    do
        c = peek(source, ++at);
    while (c >= 0 && c != ':' && c != '{' && c != '}');
    return c == ':';
}

/* The graph's brace starts a line, or follows a title whose newline `curl -d` has dropped. */
static size_t skip_title(const struct source *source)
{
    size_t at = skip_space(source, 0);
    if (at == source->size) /* the title may look like a comment */
        at = 0;
    while (at < source->size && source->bytes[at] != '{') {
        for (size_t end = skip_line(source, at); at < end; at++)
            if (source->bytes[at] == '{' && opens_table(source, at))
                return at;
        at = skip_space(source, at);
    }
    return at;
}

bool outline_parse(struct source *source)
{
    if (source->size > UINT32_MAX)
        return source_fail(source, TOSA_TOO_LARGE, "a graph in text form is limited to 4 GiB");
    size_t at = skip_title(source);
    if (at == source->size)
        return source_fail(source, TOSA_MALFORMED,
                           NOT_A_GRAPH ": it has neither \"TOSA\" at offset 4 nor the "
                                       "opening brace of the text form");
    struct span first = token_at(source, skip_space(source, at + 1));
    source->doubtful =
        !span_is(first, "version") && !span_is(first, "regions") && !span_is(first, "blocks");
    if (!add_entry(source, 0, 0) || !parse_value(source, &at, 0, 0))
        return false;
    /* A Markdown fence, whose other half was the title. */
    while (take(source, &at, '`'))
        ;
    return at == source->size || expected(source, at, "nothing after the graph");
}
