/* The text form. A place is the index of an entry of the outline. */
#include <stdlib.h>
#include <string.h>

#include "base/element.h"
#include "import/flatbuffer/outline.h"
#include "tensor/text.h"

static struct entry *entry_at(const struct source *source, size_t place)
{
    return &source->outline->entries[place];
}

static size_t offset_of(struct source *source, size_t place)
{
    return source->outline->entries[place].at;
}

static bool starts_as(struct source *source, size_t place, char mark, const char *what)
{
    return peek(source, offset_of(source, place)) == mark ||
           source_fail_at(source, offset_of(source, place), "expected %s", what);
}

static size_t next_entry(struct source *source, size_t place)
{
    return entry_at(source, place)->next;
}

static size_t find_field(struct source *source, size_t table, struct span name, int slot)
{
    (void)slot;
    for (size_t at = table + 1; at < next_entry(source, table); at = next_entry(source, at)) {
        struct entry *entry = entry_at(source, at);
        struct span key = token_at(source, entry->key);
        if (key.count != name.count || memcmp(key.data, name.data, name.count) != 0)
            continue;
        entry->read = true;
        bool null = peek(source, entry->at) == 'n' && span_is(token_at(source, entry->at), "null");
        return null ? 0 : at;
    }
    return 0;
}

static size_t open_table(struct source *source, size_t place)
{
    entry_at(source, place)->opened = true;
    return starts_as(source, place, '{', "a table, in braces") ? place : 0;
}

static struct list open_list(struct source *source, size_t place)
{
    size_t count = 0;
    for (size_t at = place + 1; at < next_entry(source, place); at = next_entry(source, at))
        count++;
    if (starts_as(source, place, '[', "a list") && count != entry_at(source, place)->count)
        source_fail_at(source, offset_of(source, place),
                       "expected a list of tables or of names in quotes");
    return (struct list){source, place + 1, count};
}

static unsigned digit_value(int c)
{
    c |= c > '9' ? 0x20 : 0;
    return c >= '0' && c <= '9' ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : 16;
}

static bool parse_digits(const char *at, const char *end, unsigned base, uint64_t *value)
{
    *value = 0;
    if (at == end)
        return false;
    for (; at < end; at++)
        if (digit_value(*at) >= base || __builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit_value(*at), value))
            return false;
    return true;
}

/* The schemas' only 64-bit fields are unsigned, and come back as their bits. */
static int64_t parse_integer(struct source *source, size_t offset, tosa_dtype dtype)
{
    struct span token = token_at(source, offset);
    if (dtype == TOSA_BOOL && (span_is(token, "true") || span_is(token, "false")))
        return span_is(token, "true");
    const char *at = token.data, *end = at + token.count;
    const char *point = memchr(at, '.', token.count);
    if (point &&
        span_is((struct span){point, (size_t)(end - point)}, ".0")) /* from a JSON library */
        end = point;
    bool negative = at < end && *at == '-';
    at += negative || (at < end && *at == '+');
    bool hex = end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x';
    int64_t least = dtype == TOSA_INT64 ? 0 : dtype_min(dtype);
    uint64_t most = dtype == TOSA_INT64 ? UINT64_MAX : (uint64_t)dtype_max(dtype), magnitude;
    if (parse_digits(at + 2 * hex, end, hex ? 16 : 10, &magnitude) &&
        magnitude <= (negative ? (uint64_t)-least : most))
        return negative ? -(int64_t)magnitude : (int64_t)magnitude;
    if (dtype == TOSA_BOOL)
        return source_fail_at(source, offset, "expected true or false");
    return source_fail_at(source, offset, "expected %s from %lld to %llu",
                          dtype == TOSA_UINT8 ? "a byte," : "a whole number", (long long)least,
                          (unsigned long long)most);
}

static int64_t read_integer(struct source *source, size_t place, tosa_dtype dtype)
{
    return parse_integer(source, offset_of(source, place), dtype);
}

static struct span read_integers(struct source *source, size_t place, tosa_dtype dtype)
{
    const struct entry *list = entry_at(source, place);
    if (!starts_as(source, place, '[', "a list of numbers"))
        return (struct span){0};
    void *data =
        source_allocated(source, pool_alloc(source->pool, list->count, tosa_dtype_size(dtype)));
    size_t at = list->at; /* of the bracket, and then of each comma */
    for (size_t i = 0; i < list->count && !source->failed; i++) {
        at = skip_space(source, at + 1);
        store_int(dtype, data, i, parse_integer(source, at, dtype));
        at = skip_space(source, at + token_at(source, at).count + 2 * is_quote(peek(source, at)));
    }
    return source->failed ? (struct span){0} : (struct span){data, list->count};
}

static float read_real(struct source *source, size_t place)
{
    struct span token = token_at(source, offset_of(source, place));
    char *text = source_allocated(source, pool_string(source->pool, token.data, token.count));
    if (!text)
        return 0;
    char *end;
    float value = strtof(text, &end);
    if (end == text || end != text + token.count)
        source_fail_at(source, offset_of(source, place), "expected a number");
    return value;
}

static bool take_hex(const char **at, const char *end, int digits, uint64_t *value)
{
    if (end - *at < digits || !parse_digits(*at, *at + digits, 16, value))
        return false;
    *at += digits;
    return true;
}

/* Decodes what follows a backslash, and returns the new end of the output or NULL. */
static char *unescape(const char **at, const char *end, char *out)
{
    static const char letters[] = "\"'\\/bfnrt", meanings[] = "\"'\\/\b\f\n\r\t";
    char kind = *(*at)++;
    const char *letter = kind ? strchr(letters, kind) : NULL;
    uint64_t code, low;
    if (letter || (kind == 'x' && take_hex(at, end, 2, &code))) {
        *out = (char)(letter ? (uint64_t)meanings[letter - letters] : code);
        return out + 1;
    }
    if (kind != 'u' || !take_hex(at, end, 4, &code))
        return NULL;
    if (code >> 10 == 0xd800 >> 10 && end - *at > 2 && memcmp(*at, "\\u", 2) == 0) {
        *at += 2;
        if (!take_hex(at, end, 4, &low) || !(code = utf16_pair(code, low)))
            return NULL;
    }
    return utf8_write(out, code);
}

static struct span read_string(struct source *source, size_t place)
{
    size_t offset = offset_of(source, place);
    if (!is_quote(peek(source, offset)))
        source_fail_at(source, offset_of(source, place), "expected a string, in quotes");
    struct span token = token_at(source, offset);
    char *text = source_allocated(source, pool_alloc(source->pool, token.count + 1, 1));
    char *out = source->failed ? NULL : text;
    for (const char *at = token.data, *end = at + token.count; out && at < end;) {
        char c = *at++;
        if (c != '\\')
            *out++ = c;
        else if (!(out = unescape(&at, end, out)))
            source_fail_at(source, offset_of(source, place),
                           "this string has a bad escape after a backslash");
    }
    return out ? (struct span){text, (size_t)(out - text)} : (struct span){0};
}

/* An enumerator may be qualified, as in "DType.INT8". */
static struct span read_symbol(struct source *source, size_t place)
{
    struct span token = token_at(source, offset_of(source, place));
    const char *start = token.data, *end = start + token.count;
    if (start < end && digit_value(*start) < 10)
        return (struct span){0};
    for (const char *at = start; at < end; at++) {
        if (!is_word_character(*at)) {
            source_fail_at(source, offset_of(source, place),
                           "expected an enumerator, in ASCII letters and digits");
            return (struct span){0};
        }
        if (*at == '.')
            start = at + 1;
    }
    return (struct span){start, (size_t)(end - start)};
}

bool text_open(struct source *source)
{
    static const struct view view = {
        .field = find_field,
        .table = open_table,
        .list = open_list,
        .next = next_entry,
        .integer = read_integer,
        .real = read_real,
        .integers = read_integers,
        .string = read_string,
        .symbol = read_symbol,
        .offset = offset_of,
        .locate = locate_offset,
    };
    source->view = &view;
    source->root = 1;
    source->outline = source_allocated(source, calloc(1, sizeof *source->outline));
    if (!source->outline)
        return false;
    if (memchr(source->bytes, 0, (size_t)min_int((int64_t)source->size, 64)))
        return source_fail(source, TOSA_MALFORMED,
                           NOT_A_GRAPH ": it has no \"TOSA\" at offset 4, and is not "
                                       "text in UTF-8, or in UTF-16 with a byte-order mark");
    return outline_parse(source);
}

/* A field of a later schema says nothing while it has a default, and nor does a person's note. That
 * has a small letter, unlike the enumerator in a misspelt field. */
static bool says_nothing(const struct source *source, const struct entry *entry)
{
    struct span token = token_at(source, entry->at);
    const char *text = token.data;
    for (size_t i = 0; is_quote(peek(source, entry->at)) && i < token.count; i++)
        if (text[i] >= 'a' && text[i] <= 'z')
            return true;
    return token.count ? span_is(token, "0") || span_is(token, "false") || span_is(token, "null") ||
                             span_is(token, "UNKNOWN")
                       : entry->count == 0;
}

static void check_fields(struct source *source, size_t table)
{
    for (size_t at = table + 1; at < next_entry(source, table); at = next_entry(source, at)) {
        const struct entry *entry = entry_at(source, at);
        struct span key = token_at(source, entry->key);
        int length = 0;
        while ((size_t)length < key.count && length < 64 &&
               is_word_character(((const char *)key.data)[length]))
            length++;
        if (!entry->read && !says_nothing(source, entry))
            source_fail_at(source, entry->key,
                           "the field \"%.*s\" is repeated, or unknown in this version of TOSA",
                           length, (const char *)key.data);
    }
}

void text_check_unread(struct source *source)
{
    for (size_t place = 1; place < source->outline->count && !source->failed; place++)
        if (entry_at(source, place)->opened)
            check_fields(source, place);
}

void text_close(struct source *source)
{
    if (source->outline)
        free(source->outline->entries);
    free(source->outline);
}
