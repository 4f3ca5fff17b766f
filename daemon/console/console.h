/* The web console: static files, built into the binary, that call the REST API from a browser. */
#pragma once

#include <stddef.h>

/* The Content-Security-Policy to send with each file. */
#define CONSOLE_POLICY                                                                             \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

typedef struct console_file {
    const char *path; /* "/" or "/console/NAME" */
    const char *type; /* its Content-Type */
    const char *data;
    size_t size;
} console_file;

/* The file at a URL's path, or NULL. None holds a secret, so none needs a token. */
const console_file *console_find(const char *path);
