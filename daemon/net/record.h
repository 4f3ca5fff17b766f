/* Request ids, and what the logs and metrics say of an answer. All of it is for the loop's thread.
 */
#pragma once

#include "net/endpoint.h"
#include "service/service.h"

#define REQUEST_ID_SIZE 129

/* Takes the client's X-Request-Id if it is short and plain, and otherwise makes an id. */
void request_id_choose(char id[REQUEST_ID_SIZE], const char *given);

struct net_record {
    const char *id, *method, *path;
    const struct sockaddr *peer; /* or NULL */
    /* The model that the client asked for, and the one that its job came to. Each may be NULL, and
     * the second may be all zero. */
    const char *reference;
    const struct service_subject *subject;
    const struct service_error *error; /* NULL on success */
    size_t bytes_in, bytes_out;
    uint64_t started_ns; /* from uv_hrtime */
    enum service_protocol protocol;
    int status; /* HTTP's */
    bool runs;  /* it asked for a run */
};

/* Counts an answer, logs it if the fault is the server's, and with --access-log writes a line of
 * JSON to standard output. */
void net_record(const struct endpoint *endpoint, const struct net_record *record);
