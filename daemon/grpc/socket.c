#include "grpc/socket.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <uv.h>

bool grpc_socket_open(struct grpc_socket *socket, int fd, struct tls *tls)
{
    *socket = (struct grpc_socket){.fd = fd};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); /* a Unix socket has none */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1},
               sizeof(int)); /* a stream may idle for ever */
    if (!tls)
        return true;
    gnutls_session_t session;
    if (gnutls_init(&session, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) < 0)
        return false;
    socket->tls = session;
    socket->identity = tls_attach(tls, session);
    gnutls_transport_set_int(session, fd);
    gnutls_handshake_set_timeout(session, 0); /* the connection keeps the time */
    gnutls_datum_t http2 = {(unsigned char *)"h2", 2};
    return socket->identity && gnutls_priority_set_direct(session, TLS_PRIORITIES, NULL) == 0 &&
           gnutls_alpn_set_protocols(session, &http2, 1, 0) == 0;
}

void grpc_socket_close(struct grpc_socket *socket)
{
    if (socket->tls)
        gnutls_deinit(socket->tls);
    if (socket->identity)
        tls_release(socket->identity);
    close(socket->fd);
}

static bool tls_must_wait(ssize_t result)
{
    return result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED;
}

int grpc_socket_handshake(struct grpc_socket *socket)
{
    int result = socket->tls ? gnutls_handshake(socket->tls) : 0;
    if (tls_must_wait(result))
        return gnutls_record_get_direction(socket->tls) ? UV_WRITABLE : UV_READABLE;
    if (result < 0)
        gnutls_alert_send_appropriate(socket->tls, result);
    return result < 0 ? -1 : 0;
}

static ssize_t bytes_moved(const struct grpc_socket *socket, ssize_t result)
{
    if (result > 0)
        return result;
    bool must_wait = socket->tls ? tls_must_wait(result) : result < 0 && errno == EAGAIN;
    return must_wait ? 0 : -1;
}

ssize_t grpc_socket_read(struct grpc_socket *socket, void *buffer, size_t size)
{
    return bytes_moved(socket, socket->tls ? gnutls_record_recv(socket->tls, buffer, size)
                                           : recv(socket->fd, buffer, size, 0));
}

ssize_t grpc_socket_write(struct grpc_socket *socket, const void *bytes, size_t size)
{
    if (!socket->tls)
        return bytes_moved(socket, send(socket->fd, bytes, size, MSG_NOSIGNAL));
    size_t sent = 0;
    ssize_t record = 1;
    while (sent < size && record > 0) {
        record = gnutls_record_send(socket->tls, (const char *)bytes + sent, size - sent);
        sent += record > 0 ? record : 0;
    }
    return record > 0 || tls_must_wait(record) ? (ssize_t)sent : -1;
}

void grpc_socket_shut(struct grpc_socket *socket)
{
    if (socket->tls)
        gnutls_bye(socket->tls, GNUTLS_SHUT_WR);
}
