#include "cli/files/literal.h"

#include <stdlib.h>
#include <string.h>

#include "cli/files/lines.h"

#define SPACE " \t\r\n"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *skip_space(const char *at)
{
    at += strspn(at, SPACE);
    while (*at == '#' || strncmp(at, "//", 2) == 0 || is_fence(at)) {
        at += strcspn(at, "\r\n");
        at += strspn(at, SPACE);
    }
    return at;
}

static const char *copy_string(FILE *out, const char *at)
{
    char quote = *at++;
    fputc('"', out);
    for (; *at && *at != quote; at++) {
        if (at[0] == '\\' && at[1] == '\'')
            at++;
        else if (at[0] == '\\' && at[1])
            fputc(*at++, out);
        else if (*at == '"')
            fputc('\\', out);
        fputc(*at, out);
    }
    fputc('"', out);
    return at + (*at != '\0');
}

static const char *copy_word(FILE *out, const char *at)
{
    size_t length = strcspn(at, ",:)]}#\r\n"), kept = length;
    while (kept && strchr(SPACE, at[kept - 1]))
        kept--;
    fprintf(out, "\"%.*s\"", (int)kept, at);
    return at + length;
}

/* Keeps the line ends, so that the parser's line numbers are the file's. */
static char *to_json(const char *text, const char *start)
{
    char *json;
    size_t size;
    FILE *out = need(open_memstream(&json, &size));
    for (const char *at = text, *next = start;; next = skip_space(at)) {
        for (; at < next; at++)
            fputc(*at == '\n' ? '\n' : ' ', out);
        at += at[0] == 'u' && at[1] == '\'';
        if (!*at || (*at == ';' && !*skip_space(at + 1)))
            break;
        if (*at == '"' || *at == '\'') {
            at = copy_string(out, at);
        } else if (!strchr("[]{}(),:", *at)) {
            at = copy_word(out, at);
        } else {
            if (*at != ',' || !strchr(")]}", *skip_space(at + 1)))
                fputc(*at == '(' ? '[' : *at == ')' ? ']' : *at, out);
            at++;
        }
    }
    fclose(out);
    return need(json);
}

json_t *literal_parse(const char *path, const char *text)
{
    const char *start = skip_space(text), *equals = start + strspn(start, NAME_LETTERS " ");
    start = *equals == '=' ? skip_space(equals + 1) : start;
    if (!*start || !strchr("[{(", *start))
        return NULL;
    char *json = to_json(text, start);
    json_error_t error;
    json_t *value = json_loads(json, JSON_REJECT_DUPLICATES, &error);
    free(json);
    /* Lines such as "[PAD]" and "(none)" only start as a list does. */
    if (!value && (*start == '{' || strchr("\"'[{\r\n", start[1 + strspn(start + 1, " \t")])))
        fail("%s: line %d: %s", path, error.line, error.text);
    return value;
}
