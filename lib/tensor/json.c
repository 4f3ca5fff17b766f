#include "tensor/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "tensor/decimal.h"
#include "tensor/guard.h"
#include "tensor/text.h"

enum { MAX_DEPTH = 64 };

struct json json_open(const char *text, size_t size, size_t offset, tosa_error *error)
{
    text = size ? text : "";
    const char *start = text + text_mark_size(text, size);
    return (struct json){start, offset ? text + offset : start, text + size, error};
}

bool json_take_word(struct json *json, const char *word)
{
    size_t length = strlen(word);
    bool found = json_peek(json) == (unsigned char)*word &&
                 (size_t)(json->end - json->at) >= length && memcmp(json->at, word, length) == 0;
    json->at += found ? length : 0;
    return found;
}

bool json_locate(const struct json *json)
{
    size_t line = 1, column = 1;
    for (const char *at = json->start; at < json->at; at++) {
        bool ends_line = *at == '\n' || (*at == '\r' && (at + 1 == json->end || at[1] != '\n'));
        line += ends_line;
        column = ends_line ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    error_append(json->error, " at line %zu, column %zu", line, column);
    return false;
}

static bool follows_comma(const struct json *json)
{
    const char *at = json->at;
    while (at > json->start && (unsigned char)at[-1] <= ' ')
        at--;
    return at > json->start && at[-1] == ',';
}

bool json_expected(struct json *json, const char *what)
{
    int next = json_peek(json), length = 0;
    while (length < 20 && json->at + length < json->end && json->at[length] >= ' ' &&
           json->at[length] < 0x7f)
        length++;
    error_set(json->error, TOSA_MALFORMED, "invalid JSON: expected %s", what);
    json_locate(json);
    if (next < 0)
        error_append(json->error, ", but the text ends there");
    else if (length)
        error_append(json->error, ", but found `%.*s`", length, json->at);
    else
        error_append(json->error, ", but found the byte 0x%02x", next);
    if (next == '\'' || json_take_word(json, "\u201c") || json_take_word(json, "\u201d"))
        error_append(json->error, "; strings need plain double quotes");
    else if (next == '/' || next == '#')
        error_append(json->error, "; JSON has no comments");
    else if ((next == ']' || next == '}') && follows_comma(json))
        error_append(json->error, "; JSON allows no comma after the last item");
    return false;
}

bool json_take_special(struct json *json, double *value)
{
    static const char *const words[] = {"NaN",     "Infinity",     "-Infinity",
                                        "\"NaN\"", "\"Infinity\"", "\"-Infinity\""};
    static const double values[] = {NAN, INFINITY, -INFINITY};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (json_take_word(json, words[i])) {
            *value = values[i % COUNT_OF(values)];
            return true;
        }
    }
    return false;
}

/* Strings */

/* The closing quote of the string at the cursor: the first after an even run of backslashes. */
static const char *find_string_end(struct json *json)
{
    if (json_peek(json) != '"') {
        json_expected(json, "a string");
        return NULL;
    }
    for (const char *at = json->at; (at = memchr(at + 1, '"', (size_t)(json->end - at - 1)));) {
        const char *run = at;
        while (run[-1] == '\\')
            run--;
        if ((at - run) % 2 == 0)
            return at;
    }
    error_set(json->error, TOSA_MALFORMED, "invalid JSON: a string never ends; it starts");
    json_locate(json);
    return NULL;
}

/* The value of a \uXXXX escape, or 0 if there is none. */
static uint32_t read_unit(const char *at, const char *end)
{
    char digits[5] = {0};
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return 0;
    memcpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (uint32_t)strtoul(digits, NULL, 16) : 0;
}

/* Returns the end of what it wrote, or NULL. \u0000 is refused, since no name can hold it. */
static char *unescape(struct json *json, const char *end, char *out)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, json->at[1], sizeof letters - 1);
    if (letter) {
        json->at += 2;
        *out = meanings[letter - letters];
        return out + 1;
    }
    uint32_t unit = read_unit(json->at, end);
    if (!unit)
        return NULL;
    uint32_t pair = utf16_pair(unit, read_unit(json->at + 6, end));
    json->at += pair ? 12 : 6;
    return utf8_write(out, pair ? pair : unit);
}

char *json_read_string(struct json *json, const tosa_guard *guard, size_t *length)
{
    const char *end = find_string_end(json);
    if (!end)
        return NULL;
    char *text = guard_allocate(guard, (size_t)(end - json->at), json->error), *out = text;
    if (!text)
        return NULL;
    for (json->at++; out && json->at < end;) {
        const char *stop = memchr(json->at, '\\', (size_t)(end - json->at));
        size_t run = (size_t)((stop ? stop : end) - json->at);
        out = memchr(json->at, '\0', run) ? NULL : put_bytes(out, json->at, run);
        json->at += out ? run : 0;
        if (out && stop)
            out = unescape(json, end, out);
    }
    if (!out) {
        error_set(json->error, TOSA_MALFORMED, "invalid JSON: a string has a bad escape or a NUL");
        json_locate(json);
        free(text);
        return NULL;
    }
    json->at++;
    *out = '\0';
    *length = (size_t)(out - text);
    return text;
}

/* Containers */

bool json_each_element(struct json *json, json_item *item, void *context)
{
    if (!json_take(json, '['))
        return json_expected(json, "a list");
    if (json_take(json, ']'))
        return true;
    do {
        if (!item(json, NULL, context))
            return false;
    } while (json_take(json, ','));
    return json_take(json, ']') || json_expected(json, "',' or ']'");
}

static bool read_member(struct json *json, json_item *item, void *context)
{
    if (json_peek(json) != '"')
        return json_expected(json, "a key in double quotes");
    size_t length;
    char *key = json_read_string(json, NULL, &length);
    bool ok =
        key && (json_take(json, ':') || json_expected(json, "':'")) && item(json, key, context);
    free(key);
    return ok;
}

bool json_each_member(struct json *json, json_item *item, void *context)
{
    if (!json_take(json, '{'))
        return json_expected(json, "an object");
    if (json_take(json, '}'))
        return true;
    do {
        if (!read_member(json, item, context))
            return false;
    } while (json_take(json, ','));
    return json_take(json, '}') || json_expected(json, "',' or '}'");
}

struct skipping {
    int depth;
    size_t values; /* so far */
    const tosa_guard *guard;
};

static bool skip_value(struct json *json, const char *key, void *context)
{
    (void)key;
    struct skipping *skipping = context;
    int next = json_peek(json);
    if (skipping->depth == MAX_DEPTH) {
        error_set(json->error, TOSA_MALFORMED, "the JSON nests more than %d deep", MAX_DEPTH);
        return json_locate(json);
    }
    if (++skipping->values % GUARD_STRIDE == 0 && !guard_poll(skipping->guard, json->error))
        return false;
    if (next == '[' || next == '{') {
        skipping->depth++;
        bool ok = (next == '[' ? json_each_element : json_each_member)(json, skip_value, skipping);
        skipping->depth--;
        return ok;
    }
    if (next == '"') {
        const char *end = find_string_end(json);
        json->at = end ? end + 1 : json->at;
        return end;
    }
    const char *end = decimal_scan(&(struct decimal){0}, json->at, json->end);
    json->at = end ? end : json->at;
    return end || json_take_word(json, "true") || json_take_word(json, "false") ||
           json_take_word(json, "null") || json_take_special(json, &(double){0}) ||
           json_expected(json, "a value");
}

bool json_skip(struct json *json, const tosa_guard *guard)
{
    return skip_value(json, NULL, &(struct skipping){.guard = guard});
}

bool tosa_json_skip_guarded(const char *text, size_t size, size_t *offset, const tosa_guard *guard,
                            tosa_error *error)
{
    struct json json = json_open(text, size, *offset, error);
    if (!json_skip(&json, guard))
        return false;
    *offset = (size_t)(json.at - text);
    return true;
}

bool tosa_json_skip(const char *text, size_t size, size_t *offset, tosa_error *error)
{
    return tosa_json_skip_guarded(text, size, offset, NULL, error);
}
