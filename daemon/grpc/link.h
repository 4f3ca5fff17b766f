/* A connected, non-blocking socket, under TLS or not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "net/tls.h"

struct link {
    int fd;
    gnutls_session_t tls; /* NULL for plain text */
    struct tls_identity *identity;
};

/* `tls` may be NULL. Close the link even if this fails. */
bool link_open(struct link *link, int fd, struct tls *tls);
void link_close(struct link *link);

/* Returns 0 once it is done, UV_READABLE or UV_WRITABLE for what it waits for, or -1. */
int link_handshake(struct link *link);

/* Both return the bytes moved, which are 0 if they must wait, or -1 if the link has ended. After a
 * short write, the next must go on with the bytes that are left. */
ssize_t link_read(struct link *link, void *buffer, size_t size);
ssize_t link_write(struct link *link, const void *bytes, size_t size);

/* Tells the peer that nothing more will be written. */
void link_shut(struct link *link);
