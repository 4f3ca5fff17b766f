/* A connected, non-blocking socket, under TLS or not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "net/tls.h"

struct grpc_socket {
    int fd;
    gnutls_session_t tls; /* NULL for plain text */
    struct tls_identity *identity;
};

/* `tls` may be NULL. Close the socket even if this fails. */
bool grpc_socket_open(struct grpc_socket *socket, int fd, struct tls *tls);
void grpc_socket_close(struct grpc_socket *socket);

/* Returns 0 once it is done, UV_READABLE or UV_WRITABLE for what it waits for, or -1. */
int grpc_socket_handshake(struct grpc_socket *socket);

/* Both return the bytes moved, which are 0 if they must wait, or -1 if the socket has ended. After
 * a short write, the next must go on with the bytes that are left. */
ssize_t grpc_socket_read(struct grpc_socket *socket, void *buffer, size_t size);
ssize_t grpc_socket_write(struct grpc_socket *socket, const void *bytes, size_t size);

/* Tells a peer under TLS that nothing more will be written. */
void grpc_socket_shut(struct grpc_socket *socket);
