/* A connection to a daemon's REST interface, for one thread. */
#pragma once

#include "cli/support.h"

struct client_options {
    const char *url, *token_file, *ca_file;
};

struct reply {
    long status;
    char *body; /* terminated, and the caller's to free */
    size_t size;
};

/* The first call must come before any other thread starts. */
struct client *client_new(const struct client_options *options);
void client_free(struct client *client);

/* A GET, or a POST if there is a `type`. It waits for a daemon that is busy. */
struct reply client_call(struct client *client, const char *path, const char *type,
                         const void *body, size_t size);

/* Prints text as a part of a URL. */
void print_escaped(FILE *stream, const char *text);
