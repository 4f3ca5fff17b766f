/* A connection to a daemon's REST interface, for one thread. */
#pragma once

#include <argp.h>

#include "cli/support.h"

struct client_options {
    const char *url, *token_file, *ca_file;
};

/* A child parser for all but the URL, whose input is a `struct client_options`. */
extern const struct argp client_argp;

struct request {
    const char *method, *path;
    const char *type; /* of the body, if there is one */
    const void *body;
    size_t size;
};

struct reply {
    long status;
    char *body; /* terminated, and the caller's to free */
    size_t size;
};

/* The first call must come before any other thread starts. */
struct client *client_new(const struct client_options *options);
void client_free(struct client *client);

/* It waits for a daemon that is busy. */
struct reply client_call(struct client *client, struct request request);

/* Fails with the daemon's own words after `place`, unless the request succeeded. */
void reply_check(const struct reply *reply, const char *place);

/* Checks and frees a reply, and returns its JSON, which is null if it has no body. */
json_t *reply_to_json(const struct client *client, struct reply reply, const char *place);
_Noreturn void fail_reply(const struct client *client);

/* Describes the model in a graph's file, which is uploaded if the daemon lacks it. */
json_t *client_upload(struct client *client, const char *path);

/* `before`, then `text` as a part of a URL, then `after`; from malloc. */
char *path_with(const char *before, const char *text, const char *after);
