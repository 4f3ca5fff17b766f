/* Who may do what, for every protocol. All of it is called on the loop's thread. */
#pragma once

#include "service/error.h"

enum access_need {
    ACCESS_PROBE,  /* liveness and readiness: no token, and any Host */
    ACCESS_PUBLIC, /* fixed documents: no token */
    ACCESS_RUN,    /* run, list and describe models; sessions; metrics */
    ACCESS_MANAGE, /* upload, delete and name models */
};

static inline bool access_needs_token(enum access_need need)
{
    return need == ACCESS_RUN || need == ACCESS_MANAGE;
}

/* The strings must outlive the `access`. */
struct access_options {
    const char *token_file, *admin_token_file; /* each may be NULL */
    const char **hosts, **origins;             /* NULL or ended by NULL */
};

/* A request's headers; NULL for those that it lacks. `host` is HTTP/2's :authority too. */
struct access_request {
    const char *authorization, *host, *origin;
};

struct access;

/* Both log why they fail. A failed reload keeps the tokens that were in force. */
struct access *access_new(const struct access_options *options);
bool access_reload(struct access *access);
void access_free(struct access *access);

/* Whether the operator has set a token. */
bool access_is_guarded(const struct access *access);

/* Whether the request may go on. */
bool access_check(const struct access *access, enum access_need need,
                  const struct access_request *request, struct service_error *error);

/* Whether --allow-origin names `origin`, so that its pages may read answers. */
bool access_shares_with(const struct access *access, const char *origin);
