#include "grpc/link.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <uv.h>

bool link_open(struct link *link, int fd, struct tls *tls)
{
    *link = (struct link){.fd = fd};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); /* a Unix socket has none */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1},
               sizeof(int)); /* a stream may idle for ever */
    if (!tls)
        return true;
    gnutls_session_t session;
    if (gnutls_init(&session, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) < 0)
        return false;
    link->tls = session;
    link->identity = tls_attach(tls, session);
    gnutls_transport_set_int(session, fd);
    gnutls_handshake_set_timeout(session, 0); /* the connection keeps the time */
    gnutls_datum_t http2 = {(unsigned char *)"h2", 2};
    return link->identity && gnutls_priority_set_direct(session, TLS_PRIORITIES, NULL) == 0 &&
           gnutls_alpn_set_protocols(session, &http2, 1, 0) == 0;
}

void link_close(struct link *link)
{
    if (link->tls)
        gnutls_deinit(link->tls);
    if (link->identity)
        tls_release(link->identity);
    close(link->fd);
}

static bool tls_must_wait(ssize_t result)
{
    return result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED;
}

int link_handshake(struct link *link)
{
    int result = link->tls ? gnutls_handshake(link->tls) : 0;
    if (tls_must_wait(result))
        return gnutls_record_get_direction(link->tls) ? UV_WRITABLE : UV_READABLE;
    if (result < 0)
        gnutls_alert_send_appropriate(link->tls, result);
    return result < 0 ? -1 : 0;
}

static ssize_t bytes_moved(const struct link *link, ssize_t result)
{
    if (result > 0)
        return result;
    bool must_wait = link->tls ? tls_must_wait(result) : result < 0 && errno == EAGAIN;
    return must_wait ? 0 : -1;
}

ssize_t link_read(struct link *link, void *buffer, size_t size)
{
    return bytes_moved(link, link->tls ? gnutls_record_recv(link->tls, buffer, size)
                                       : recv(link->fd, buffer, size, 0));
}

ssize_t link_write(struct link *link, const void *bytes, size_t size)
{
    if (!link->tls)
        return bytes_moved(link, send(link->fd, bytes, size, MSG_NOSIGNAL));
    size_t sent = 0;
    ssize_t record = 1;
    while (sent < size && record > 0) {
        record = gnutls_record_send(link->tls, (const char *)bytes + sent, size - sent);
        sent += record > 0 ? record : 0;
    }
    return record > 0 || tls_must_wait(record) ? (ssize_t)sent : -1;
}

void link_shut(struct link *link)
{
    if (link->tls)
        gnutls_bye(link->tls, GNUTLS_SHUT_WR);
    shutdown(link->fd, SHUT_WR);
}
