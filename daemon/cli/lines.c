#include "cli/lines.h"

#include <stdlib.h>
#include <string.h>

#include "cli/files.h"

/* Not so a row of quoted cells, such as "a","b". */
static bool is_quoted(const char *text, size_t length)
{
    if (length < 2 || !strchr("\"'", *text))
        return false;
    size_t at = 1;
    while (at < length - 1 && (text[at] != *text || text[at + 1] == *text))
        at += text[at] == *text ? 2 : 1;
    return at == length - 1 && text[at] == *text;
}

void add_field(struct strings *fields, const char *text, size_t length)
{
    for (; length && strchr(" \t", *text); length--)
        text++;
    while (length && strchr(" \t,;", text[length - 1]))
        length--;
    bool quoted = is_quoted(text, length);
    strings_add(fields, text + quoted, length - (quoted ? 2 : 0));
    char *out = fields->items[fields->count - 1];
    for (const char *at = out; quoted && (*out++ = *at); at++)
        at += *at == *text;
}

static struct strings split_lines(const char *path, const char *text)
{
    struct strings lines = {0};
    for (const char *at = text; *at;) {
        size_t length = strcspn(at, "\r\n\x1a");
        json_t *check = json_stringn(at, length);
        if (!check)
            fail("%s: line %zu is not UTF-8; save the file as UTF-8", path, lines.count + 1);
        json_decref(check);
        add_field(&lines, at, length);
        at += length + (at[length] == '\r' && at[length + 1] == '\n') + (at[length] != '\0');
    }
    return lines;
}

/* Text from a web page has no-break spaces. */
static void flatten_spaces(char *text)
{
    for (const char *at = text; (*text = *at); at++, text++) {
        if (strncmp(at, "\u00a0", 2) == 0) {
            *text = ' ';
            at++;
        }
    }
}

struct strings read_lines(const char *path)
{
    char *text = text_read(path, NULL);
    flatten_spaces(text);
    json_t *list = json_loads(text, 0, NULL);
    struct strings lines = json_is_array(list) ? (struct strings){0} : split_lines(path, text);
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        char *dump = need(json_dumps(item, JSON_ENCODE_ANY));
        strings_add(&lines, json_is_string(item) ? json_string_value(item) : dump, SIZE_MAX);
        free(dump);
    }
    if (json_is_object(list))
        fail("%s holds a JSON object; give a list, or a line for each item", path);
    json_decref(list);
    free(text);
    while (lines.count && !*lines.items[lines.count - 1])
        free(lines.items[--lines.count]);
    return lines;
}

bool is_filler(const char *line)
{
    return !*line || *line == '#';
}

void drop_filler(struct strings *lines, size_t wanted)
{
    for (int comments = 0; comments <= 1 && lines->count > wanted; comments++) {
        size_t kept = 0;
        for (size_t i = 0; i < lines->count; i++) {
            if (comments ? is_filler(lines->items[i]) : !*lines->items[i])
                free(lines->items[i]);
            else
                lines->items[kept++] = lines->items[i];
        }
        lines->count = kept;
    }
}
