#pragma once

#include <stdarg.h>

#include <tosa/tosa.h>

#define PRINTF_LIKE(format_at, first) __attribute__((format(printf, format_at, first)))

/* Each takes a NULL error, and cuts a long message between characters. */
PRINTF_LIKE(3, 4) void error_set(tosa_error *error, tosa_status status, const char *format, ...);
PRINTF_LIKE(2, 3) void error_append(tosa_error *error, const char *format, ...);
PRINTF_LIKE(2, 0) void error_vappend(tosa_error *error, const char *format, va_list arguments);

/* For `return FAIL(error, status, ...)` in a function that returns bool. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_NO_MEMORY(error) FAIL(error, TOSA_NO_MEMORY, "out of memory")
