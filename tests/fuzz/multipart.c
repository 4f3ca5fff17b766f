/* Reads a form. The input's first line is its Content-Type, and the rest its body. */
#include <stdlib.h>
#include <string.h>

#include "http/multipart.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct body {
    const char *start, *end;
};

static bool check_part(void *context, const char *name, const char *data, size_t size,
                       struct service_error *error)
{
    (void)error;
    struct body *unread = context;
    if (data < unread->start + strlen(name) || size > (size_t)(unread->end - data))
        abort();
    unread->start = data + size;
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *text = (const char *)bytes, *line_end = memchr(text, '\n', size);
    char *type = line_end ? strndup(text, line_end - text) : NULL;
    if (!type)
        return 0;
    struct body body = {line_end + 1, text + size};
    struct service_error error;
    multipart_read(type, body.start, body.end - body.start, check_part, &body, &error);
    free(type);
    return 0;
}
