#include "http/v2/envelope.h"

#include <string.h>

#include "oip/methods.h"

#define MAX_ENVELOPE (256 << 10) /* bytes, tensors and graphs aside */
#define TENSOR_DEPTH 3           /* of an input's members: in an object, in a list, in the root */

struct cursor {
    const char *text;
    size_t size, at;
    size_t exempt; /* bytes so far that do not count in the envelope */
    struct service_error *error;
    bool explained; /* `error` is set */
};

static int peek(struct cursor *cursor)
{
    while (cursor->at < cursor->size && cursor->text[cursor->at] &&
           strchr(" \t\r\n", cursor->text[cursor->at]))
        cursor->at++;
    return cursor->at < cursor->size ? (unsigned char)cursor->text[cursor->at] : EOF;
}

static bool take(struct cursor *cursor, char wanted)
{
    bool found = peek(cursor) == wanted;
    cursor->at += found;
    return found;
}

static bool check_size(struct cursor *cursor)
{
    cursor->explained = cursor->at - cursor->exempt > MAX_ENVELOPE;
    return !cursor->explained ||
           service_fail(cursor->error, SERVICE_TOO_LARGE, "too_large",
                        "the JSON is past the limit of %d bytes besides its tensors", MAX_ENVELOPE);
}

static bool skip(struct cursor *cursor, bool exempt)
{
    size_t start = cursor->at;
    if (!tosa_json_skip(cursor->text, cursor->size, &cursor->at, NULL))
        return false;
    cursor->exempt += exempt ? cursor->at - start : 0;
    return check_size(cursor);
}

static json_t *read_whole(struct cursor *cursor, bool exempt)
{
    size_t start = cursor->at;
    if (!skip(cursor, exempt))
        return NULL;
    json_error_t cause;
    json_t *value = json_loadb(cursor->text + start, cursor->at - start,
                               JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &cause);
    cursor->explained = !value;
    if (!value)
        service_fail(cursor->error, SERVICE_BAD_REQUEST, "malformed",
                     "the value at offset %zu cannot be read: %s", start, cause.text);
    return value;
}

static json_t *read_value(struct cursor *cursor, int depth);

static json_t *read_member_value(struct cursor *cursor, const char *key, int depth)
{
    int first = peek(cursor);
    size_t start = cursor->at;
    if (depth == TENSOR_DEPTH && strcmp(key, "data") == 0 && first != 'n')
        return skip(cursor, true) ? json_integer(start) : NULL;
    if (first == '"' && oip_is_file(key))
        return read_whole(cursor, true);
    return read_value(cursor, depth);
}

static bool read_member(struct cursor *cursor, json_t *object, int depth)
{
    json_t *name = peek(cursor) == '"' ? read_whole(cursor, false) : NULL;
    const char *key = json_string_value(name);
    bool read = key && take(cursor, ':');
    if (read && (cursor->explained = json_object_get(object, key)))
        read = service_fail(cursor->error, SERVICE_BAD_REQUEST, "malformed",
                            "the key '%s' comes twice, at offset %zu", key, cursor->at);
    read = read && json_object_set_new(object, key, read_member_value(cursor, key, depth)) == 0;
    json_decref(name);
    return read;
}

static json_t *read_value(struct cursor *cursor, int depth)
{
    bool is_object = peek(cursor) == '{';
    if (depth == TENSOR_DEPTH || !take(cursor, is_object ? '{' : '['))
        return read_whole(cursor, false);
    char end = is_object ? '}' : ']';
    json_t *container = is_object ? json_object() : json_array();
    bool read = check_size(cursor);
    if (read && take(cursor, end))
        return container;
    do
        read = read &&
               (is_object ? read_member(cursor, container, depth + 1)
                          : json_array_append_new(container, read_value(cursor, depth + 1)) == 0);
    while (read && take(cursor, ','));
    if (read && take(cursor, end))
        return container;
    json_decref(container);
    return NULL;
}

/* The codec knows how to name a mistake in the syntax, and its line and column. */
static void explain(struct cursor *cursor, size_t start)
{
    tosa_error cause;
    cursor->at = start;
    if (!tosa_json_skip(cursor->text, cursor->size, &cursor->at, &cause))
        service_fail_tosa(cursor->error, &cause);
    else if (peek(cursor) != EOF)
        service_fail(cursor->error, SERVICE_BAD_REQUEST, "malformed",
                     "the JSON ends before offset %zu, but the body goes on; binary tensors need "
                     "the header Inference-Header-Content-Length",
                     cursor->at);
    else if (cursor->text[start] != '{')
        service_fail(cursor->error, SERVICE_BAD_REQUEST, "malformed",
                     "the body must be a JSON object");
    else
        service_fail_no_memory(cursor->error);
}

json_t *v2_read_envelope(const char *text, size_t size, struct service_error *error)
{
    struct cursor cursor = {.text = text, .size = size, .error = error};
    int first = peek(&cursor);
    size_t start = cursor.at;
    json_t *envelope = first == '{' ? read_value(&cursor, 0) : first == EOF ? json_object() : NULL;
    if (envelope && peek(&cursor) == EOF)
        return envelope;
    json_decref(envelope);
    if (!cursor.explained)
        explain(&cursor, start);
    return NULL;
}
