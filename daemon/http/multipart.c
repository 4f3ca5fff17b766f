#include "http/multipart.h"

#include <string.h>

enum { MAX_TYPE = 512, MAX_HEADERS = 8192 };

/* Copies a token or a quoted string to `out`, and returns where it ends. */
static const char *read_value(const char *at, char *out)
{
    bool quoted = *at == '"';
    for (at += quoted; *at && (quoted ? *at != '"' : !strchr("; \t\r", *at)); at++) {
        if (quoted && *at == '\\' && (at[1] == '"' || at[1] == '\\'))
            at++;
        *out++ = *at;
    }
    *out = '\0';
    return at + (quoted && *at);
}

/* Finds `; key=value` in the first line of `header`. `out` has room for the whole header. */
static bool find_parameter(const char *header, const char *key, char *out)
{
    for (const char *at = header; *(at += strcspn(at, ";\r")) == ';';) {
        at += 1 + strspn(at + 1, " \t");
        size_t length = strcspn(at, "=;\r");
        if (at[length] != '=')
            continue;
        bool found = length == strlen(key) && !strncasecmp(at, key, length);
        at = read_value(at + length + 1, out);
        if (found)
            return true;
    }
    return false;
}

/* Browsers and curl escape just these three, and leave any other % as it is. */
static void unescape_name(char *name)
{
    const char *at = name;
    while (*at) {
        char escaped = !strncmp(at, "%22", 3)   ? '"'
                       : !strncmp(at, "%0D", 3) ? '\r'
                       : !strncmp(at, "%0A", 3) ? '\n'
                                                : '\0';
        *name++ = escaped ? escaped : *at;
        at += escaped ? 3 : 1;
    }
    *name = '\0';
}

/* Reads the headers that follow a boundary. Returns the part's data, or NULL if it has no name. */
static const char *read_headers(const char *part, size_t size, char name[MAX_HEADERS])
{
    const char *end = memmem(part, size < MAX_HEADERS ? size : MAX_HEADERS, "\r\n\r\n", 4);
    if (!end)
        return NULL;
    char headers[MAX_HEADERS];
    *(char *)mempcpy(headers, part, end - part) = '\0';
    const char *disposition = strcasestr(headers, "\r\nContent-Disposition:");
    if (!disposition || !find_parameter(disposition + 2, "name", name))
        return NULL;
    unescape_name(name);
    return end + 4;
}

bool multipart_read(const char *type, const char *body, size_t size, multipart_visitor *visit,
                    void *context, struct service_error *error)
{
    char delimiter[sizeof "\r\n--" + MAX_TYPE] = "\r\n--";
    if (strlen(type) > MAX_TYPE || !find_parameter(type, "boundary", delimiter + 4))
        return service_fail(error, SERVICE_BAD_REQUEST, "malformed",
                            "the Content-Type of a form needs a boundary; let the client set it");
    size_t length = strlen(delimiter);
    const char *end = body + size, *part = memmem(body, size, delimiter + 2, length - 2);
    if (!part)
        return service_fail(error, SERVICE_BAD_REQUEST, "malformed",
                            "the form's boundary is not in the body");
    for (part += length - 2; end - part < 2 || memcmp(part, "--", 2) != 0;) {
        char name[MAX_HEADERS];
        const char *next = memmem(part, end - part, delimiter, length);
        const char *data = next ? read_headers(part, next - part, name) : NULL;
        if (!data)
            return service_fail(error, SERVICE_BAD_REQUEST, "malformed",
                                "the form's part at offset %td %s", part - body,
                                next ? "has no name" : "does not end");
        if (!visit(context, name, data, next - data, error))
            return false;
        part = next + length;
    }
    return true;
}
