/* One client's HTTP/2 connection: its socket, its nghttp2 session and its clocks. */
#pragma once

#include "grpc/link.h"
#include "grpc/stream.h"

#define GRPC_BUFFER_SIZE (128 << 10)

/* What a server's connections share. */
struct grpc_connections {
    struct endpoint endpoint;
    LIST_HEAD(, grpc_connection) all, woken; /* the latter have frames to send */
    unsigned count;                          /* those that are still being freed included */
    void (*freed)(struct grpc_connections *connections);
    bool draining;
    uint8_t buffer[GRPC_BUFFER_SIZE];
};

/* Takes the socket, and closes it if it cannot be served. */
void grpc_connections_add(struct grpc_connections *connections, int fd,
                          const struct sockaddr_storage *peer);

/* Sends what the woken ones have. */
void grpc_connections_flush(struct grpc_connections *connections);

/* Enforces the timeouts and moves a drain along. Call it a few times a second. */
void grpc_connections_check(struct grpc_connections *connections);

/* Closes the one that will be missed the least, unless the service works for them all. */
bool grpc_connections_evict(struct grpc_connections *connections);
void grpc_connections_close(struct grpc_connections *connections);
