#include "http/server.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "http/connection.h"
#include "net/tls.h"
#include "service/log.h"

enum {
    /* Accepted past --max-connections, while the ones that they displace are closing. */
    SPARE_CONNECTIONS = 16,
    /* A request that was on its way when a drain began has this long to arrive. */
    GRACE_MS = 500,
};

static void on_again(uv_idle_t *handle);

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

static void on_closed(uv_handle_t *handle)
{
    struct http_server *server = handle->data;
    if (--server->open_handles == 0)
        free(server);
}

static void close_server(struct http_server *server)
{
    uv_close((uv_handle_t *)&server->poll, on_closed);
    MHD_stop_daemon(server->mhd);
    uv_close((uv_handle_t *)&server->again, on_closed);
    uv_close((uv_handle_t *)&server->tick, on_closed);
}

static bool is_drained(const struct http_server *server)
{
    if (TAILQ_EMPTY(&server->connections))
        return true;
    return uv_now(server->endpoint.loop) >= server->grace_end && !server->n_in[PHASE_READING] &&
           !server->n_in[PHASE_WORKING] && !server->n_in[PHASE_SENDING];
}

static void on_tick(uv_timer_t *handle)
{
    struct http_server *server = handle->data;
    run(server);
    connections_sweep(server);
    if (server->stopping) {
        /* libmicrohttpd aborts if it is stopped with a connection suspended. */
        if (!server->n_in[PHASE_WORKING] && !server->n_in[PHASE_LINGERING])
            close_server(server);
        return;
    }
    if (TAILQ_EMPTY(&server->connections))
        uv_timer_stop(handle);
    if (server->drained && is_drained(server)) {
        void (*drained)(void *context) = server->drained;
        server->drained = NULL;
        drained(server->drained_context);
    }
}

void server_watch(struct http_server *server)
{
    if (!uv_is_active((uv_handle_t *)&server->tick))
        uv_timer_start(&server->tick, on_tick, HTTP_TICK_MS, HTTP_TICK_MS);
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

static struct MHD_Daemon *start_library(struct http_server *server)
{
    const struct endpoint *endpoint = &server->endpoint;
    /* Our deadlines come first. The library's sees what we cannot: an answer that nobody reads. */
    uint64_t stall_s = (endpoint->idle_timeout_ms + endpoint->read_timeout_ms) / 1000 + 1;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, endpoint->fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, endpoint->max_connections + SPARE_CONNECTIONS, NULL},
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
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG |
                     (endpoint->tls ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, request_continue, server,
                            MHD_OPTION_EXTERNAL_LOGGER, log_library, NULL, MHD_OPTION_ARRAY,
                            options, MHD_OPTION_END);
}

static bool join_loop(struct http_server *server)
{
    uv_loop_t *loop = server->endpoint.loop;
    int fd = MHD_get_daemon_info(server->mhd, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    if (uv_poll_init(loop, &server->poll, fd) != 0)
        return false;
    uv_idle_init(loop, &server->again);
    uv_timer_init(loop, &server->tick);
    server->poll.data = server->again.data = server->tick.data = server;
    server->open_handles = 3;
    uv_poll_start(&server->poll, UV_READABLE, on_events);
    server_wake(server);
    return true;
}

struct http_server *http_start(const struct endpoint *endpoint)
{
    struct http_server *server = calloc(1, sizeof *server);
    if (server) {
        server->endpoint = *endpoint;
        TAILQ_INIT(&server->connections);
        server->mhd = start_library(server);
        if (server->mhd && join_loop(server))
            return server;
        MHD_stop_daemon(server->mhd);
    }
    log_line(LOG_ERR, "cannot start the HTTP server; --log-level debug may show why");
    free(server);
    return NULL;
}

static void stop_accepting(struct http_server *server)
{
    if (server->draining)
        return;
    run(server); /* closing the socket would reset the connections that wait on it */
    close(MHD_quiesce_daemon(server->mhd));
    server->draining = true;
    server->grace_end = uv_now(server->endpoint.loop) + GRACE_MS;
}

void http_drain(struct http_server *server, void (*done)(void *context), void *context)
{
    stop_accepting(server);
    server->drained = done;
    server->drained_context = context;
    uv_timer_start(&server->tick, on_tick, 0, HTTP_TICK_MS);
}

void http_stop(struct http_server *server)
{
    stop_accepting(server);
    server->stopping = true;
    uv_timer_start(&server->tick, on_tick, 0, HTTP_TICK_MS);
}
