#include "http/server.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "http/connection.h"
#include "net/tls.h"
#include "util/log.h"

static void run(struct http_server *server)
{
    uv_idle_stop(&server->again);
    MHD_run(server->mhd);
    MHD_UNSIGNED_LONG_LONG wait_ms;
    if (MHD_get_timeout(server->mhd, &wait_ms) == MHD_YES && wait_ms == 0)
        server_wake(server);
}

static void on_again(uv_idle_t *handle)
{
    run(handle->data);
}

static void on_events(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    run(handle->data);
}

void server_wake(struct http_server *server)
{
    uv_idle_start(&server->again, on_again);
}

/* A path is decoded only after it has been split, and a query after it is checked for %00. */
static size_t keep_escapes(void *context, struct MHD_Connection *mhd, char *text)
{
    (void)context, (void)mhd;
    return strlen(text);
}

/* libmicrohttpd insists on a source of certificates, but each session gets its own: tls_attach. */
static int no_certificate(void)
{
    return -1;
}

__attribute__((format(printf, 2, 0))) static void log_library(void *context, const char *format,
                                                              va_list arguments)
{
    (void)context;
    char text[256];
    vsnprintf(text, sizeof text, format, arguments);
    log_line(LOG_DEBUG, "http: %.*s", (int)strcspn(text, "\n"), text);
}

static struct MHD_Daemon *start_library(struct http_server *server, const struct endpoint *endpoint)
{
    /* Our deadlines come first. The library's sees what we cannot: an answer that nobody reads. */
    uint64_t stall_s = (endpoint->idle_timeout_ms + endpoint->read_timeout_ms) / 1000 + 1;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_LIMIT, INT_MAX, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, 2 * HTTP_READ_SIZE, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, (intptr_t)stall_s, NULL},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, NULL},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)keep_escapes, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)connection_notify, server},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)request_begin, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_end, server},
        {endpoint->tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, TLS_PRIORITIES},
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, no_certificate},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
                     MHD_USE_ERROR_LOG | (endpoint->tls ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, request_continue, server,
                            MHD_OPTION_EXTERNAL_LOGGER, log_library, NULL, MHD_OPTION_ARRAY,
                            options, MHD_OPTION_END);
}

/* For net/server.h */

static void accept_connection(struct net_server *net, int fd, const struct sockaddr_storage *peer,
                              socklen_t peer_size)
{
    struct http_server *server = (struct http_server *)net;
    MHD_add_connection(server->mhd, fd, (const struct sockaddr *)peer, peer_size);
    server_wake(server);
}

static void tick(struct net_server *net)
{
    struct http_server *server = (struct http_server *)net;
    run(server);
    connections_notice_hangups(server);
}

/* libmicrohttpd aborts if it is stopped with a connection suspended. */
static void stop(struct net_server *net)
{
    struct http_server *server = (struct http_server *)net;
    if (!server->mhd)
        return;
    connections_release_refusals(server);
    /* Each run takes an answer one step: it is queued, its headers go, and then its body. */
    for (int step = 0; step < 4; step++)
        run(server);
    net_server_close_handle(net, &server->poll);
    MHD_stop_daemon(server->mhd);
    net_server_close_handle(net, &server->again);
    close(server->hangups);
}

static bool join_loop(struct http_server *server, struct MHD_Daemon *mhd)
{
    uv_loop_t *loop = server->net.endpoint.loop;
    int fd = MHD_get_daemon_info(mhd, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    server->hangups = epoll_create1(EPOLL_CLOEXEC);
    if (server->hangups < 0)
        return false;
    if (uv_poll_init(loop, &server->poll, fd) != 0) {
        close(server->hangups);
        return false;
    }
    server->mhd = mhd;
    uv_idle_init(loop, &server->again);
    server->poll.data = server->again.data = server;
    uv_poll_start(&server->poll, UV_READABLE, on_events);
    return true;
}

void *http_start(const struct endpoint *endpoint)
{
    static const struct net_transport transport = {"HTTP", SERVICE_HTTP, accept_connection, tick,
                                                   stop};
    struct http_server *server =
        (struct http_server *)net_server_new(sizeof *server, &transport, endpoint);
    if (!server)
        return NULL;
    struct MHD_Daemon *mhd = start_library(server, endpoint);
    if (mhd && join_loop(server, mhd))
        return &server->net;
    log_line(LOG_ERR, "cannot start the HTTP server; --log-level debug may show why");
    MHD_stop_daemon(mhd);
    net_server_stop(&server->net);
    return NULL;
}
