#include "service/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/text.h"

bool service_fail(struct service_error *error, int status, const char *code, const char *format,
                  ...)
{
    char text[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    error->status = status;
    error->code = code;
    text_escape(error->message, sizeof error->message, text);
    return false;
}

bool service_fail_tosa(struct service_error *error, const tosa_error *cause)
{
    static const int statuses[] = {
        [TOSA_OK] = SERVICE_INTERNAL,
        [TOSA_MALFORMED] = SERVICE_BAD_REQUEST,
        [TOSA_BAD_INPUT] = SERVICE_BAD_REQUEST,
        [TOSA_INVALID] = SERVICE_UNPROCESSABLE,
        [TOSA_UNSUPPORTED] = SERVICE_UNPROCESSABLE,
        [TOSA_UNPREDICTABLE] = SERVICE_UNPROCESSABLE,
        [TOSA_TOO_LARGE] = SERVICE_TOO_LARGE,
        [TOSA_NO_MEMORY] = SERVICE_BUSY,
        [TOSA_CANCELLED] = SERVICE_CANCELLED,
    };
    return service_fail(error, statuses[cause->status], tosa_status_name(cause->status), "%s",
                        cause->message);
}

bool service_fail_no_memory(struct service_error *error)
{
    return service_fail(error, SERVICE_BUSY, "no_memory", "the server is out of memory");
}
