/* One client's HTTP/2 connection: its socket, its nghttp2 session and its clocks. */
#pragma once

#include "net/server.h"

#define GRPC_BUFFER_SIZE (128 << 10)

struct grpc_server {
    struct net_server net; /* first, so that it converts */
    uv_prepare_t flusher;  /* so that all the answers of one turn of the loop leave together */
    struct list woken;     /* connections with frames to send */
    uint8_t buffer[GRPC_BUFFER_SIZE];
};

/* For struct net_transport. */
void grpc_connection_accept(struct net_server *server, int fd, const struct sockaddr_storage *peer,
                            socklen_t peer_size);

/* Sends what the woken ones have. */
void grpc_connections_flush(struct grpc_server *server);
