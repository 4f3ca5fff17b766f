/* What a protocol's server is started with. All that it points to outlives the server. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <uv.h>

struct endpoint {
    uv_loop_t *loop;
    struct service *service;
    struct access *access;
    struct tls *tls; /* NULL for plain text */
    /* A listening, non-blocking TCP or Unix socket, which the server now owns. It may be systemd's
     * too, so close it but never shutdown() it: connections wait there for the next daemon. */
    int fd;
    size_t max_body;          /* --max-body: bytes of a request or message */
    size_t memory;            /* the share of --memory for bodies, which none can exceed either */
    unsigned max_connections; /* --max-connections, for this protocol alone */
    uint64_t idle_timeout_ms; /* --idle-timeout: between the requests of a connection */
    uint64_t read_timeout_ms; /* --read-timeout: for a request's headers, or a pause in its body */
    bool access_log;          /* --access-log */
};
