/* One HTTP exchange as a route sees it. All of it is for the loop's thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <jansson.h>

#include "net/access.h"
#include "net/endpoint.h"
#include "service/service.h"

#define HTTP_MAX_PARAMETERS 3

/* It is valid, with its strings and its body, until the callback that answers it returns. */
struct http_request {
    struct service *service;
    const struct endpoint *endpoint;
    const char *path;                            /* as it was sent, without the query */
    const char *parameters[HTTP_MAX_PARAMETERS]; /* the path's `*` segments, percent-decoded */
    /* The whole body, aligned as by malloc, counted in --memory, and followed by a NUL. */
    const char *body;
    size_t body_size;
    /* For the log and the metrics: the model that it asks for, which is at first the one in its
     * path, and the one that its job came to. */
    const char *reference;
    struct service_subject subject;
};

/* A route answers each request exactly once: before `handle` returns, or in a later callback. */
struct http_route {
    const char *method; /* GET also serves HEAD */
    const char *path;   /* a segment `*` matches any one that is not empty */
    void (*handle)(struct http_request *request);
    enum access_need need;
    bool runs; /* the model that the first `*` names, so a full queue need not wait for the body */
};

/* The routes, each table ended by a zeroed row. The first row that matches serves. */
extern const struct http_route rest_routes[], v2_routes[];

/* NULL if absent. A query's value is percent-decoded, and "" for a bare key. */
const char *http_header(const struct http_request *request, const char *name);
const char *http_query(const struct http_request *request, const char *key);

/* Visits each of the query's keys in order, and returns false as soon as `visit` does. */
bool http_each_query(const struct http_request *request,
                     bool (*visit)(void *context, const char *key, const char *value),
                     void *context);

/* Names the job that the answer waits for, to be cancelled if the client leaves. NULL is ignored.
 */
void http_await(struct http_request *request, struct service_job *job);

/* Adds a header to the answer to come, copying the value. `name` must be a constant. */
void http_add_header(struct http_request *request, const char *name, const char *value);

/* Answers. A body is sent without a copy. Unless `release` is NULL, the body counts in --memory
 * until then, and `release(owner)` is called after. */
void http_reply(struct http_request *request, int status, const char *type, const void *body,
                size_t size, void (*release)(void *owner), void *owner);
void http_reply_empty(struct http_request *request, int status);
/* A 200 with a copy of `text`. This and the next two give a 503 if a long one finds no room. */
void http_reply_json_text(struct http_request *request, const char *text);
/* Steals `json`. NULL means that building it ran out of memory. */
void http_reply_json(struct http_request *request, int status, json_t *json);
/* A JSON list, made an item at a time so that a long one needs no tree. */
void http_reply_list(struct http_request *request, size_t count, const void *items,
                     json_t *(*describe)(const void *items, size_t index));
/* The first `size` bytes of a file, through a copy of `fd`. */
void http_reply_file(struct http_request *request, int fd, size_t size);
/* {"error": sentence, "code": code}. Bytes that are not UTF-8 are replaced. */
__attribute__((format(printf, 4, 5))) void http_fail(struct http_request *request, int status,
                                                     const char *code, const char *format, ...);
void http_fail_no_memory(struct http_request *request);
/* Says why the service is not ready. */
void http_fail_unready(struct http_request *request);
void http_fail_service(struct http_request *request, const struct service_error *error);
