#include "base/error.h"

#include <stdio.h>
#include <string.h>

const char *tosa_status_name(tosa_status status)
{
    static const char *const names[] = {
        [TOSA_OK] = "ok",
        [TOSA_MALFORMED] = "malformed",
        [TOSA_BAD_INPUT] = "bad_input",
        [TOSA_INVALID] = "invalid_graph",
        [TOSA_UNSUPPORTED] = "unsupported",
        [TOSA_UNPREDICTABLE] = "unpredictable",
        [TOSA_TOO_LARGE] = "too_large",
        [TOSA_NO_MEMORY] = "no_memory",
        [TOSA_CANCELLED] = "cancelled",
    };
    return names[status];
}

static void end_with_ellipsis(tosa_error *error)
{
    size_t end = sizeof error->message - sizeof "...";
    while (end > 0 && (error->message[end] & 0xc0) == 0x80)
        end--;
    memcpy(error->message + end, "...", sizeof "...");
}

void error_vappend(tosa_error *error, const char *format, va_list arguments)
{
    if (!error)
        return;
    size_t used = strlen(error->message), room = sizeof error->message - used;
    if ((size_t)vsnprintf(error->message + used, room, format, arguments) >= room)
        end_with_ellipsis(error);
}

void error_append(tosa_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vappend(error, format, arguments);
    va_end(arguments);
}

void error_set(tosa_error *error, tosa_status status, const char *format, ...)
{
    if (!error)
        return;
    error->status = status;
    error->message[0] = '\0';
    va_list arguments;
    va_start(arguments, format);
    error_vappend(error, format, arguments);
    va_end(arguments);
}
