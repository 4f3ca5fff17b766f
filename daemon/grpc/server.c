#include "grpc/server.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "grpc/connection.h"
#include "service/log.h"

#define CHECK_MS 250

struct grpc_server {
    struct grpc_connections connections; /* first, so that it converts */
    uv_poll_t listener;
    uv_prepare_t flusher; /* so that all the answers of one turn of the loop leave together */
    uv_timer_t checker;   /* runs while there are connections */
    int handles;          /* of those three, not yet closed */
    void (*drained)(void *context);
    void *context;
};

static void on_listener(uv_poll_t *listener, int status, int events);

static bool is_listening(const struct grpc_server *server)
{
    return !uv_is_closing((const uv_handle_t *)&server->listener);
}

static void settle(struct grpc_connections *connections)
{
    struct grpc_server *server = (struct grpc_server *)connections;
    if (connections->count)
        return;
    void (*drained)(void *context) = server->drained;
    server->drained = NULL;
    if (!server->handles)
        free(server);
    else if (drained)
        drained(server->context);
}

static void on_flush(uv_prepare_t *flusher)
{
    grpc_connections_flush(flusher->data);
}

static void on_check(uv_timer_t *checker)
{
    struct grpc_server *server = checker->data;
    grpc_connections_check(&server->connections);
    if (is_listening(server) && !uv_is_active((uv_handle_t *)&server->listener))
        uv_poll_start(&server->listener, UV_READABLE, on_listener);
    if (!server->connections.count)
        uv_timer_stop(checker);
}

/* With no room for another connection, clients wait in the kernel's queue until the next check. */
static void on_listener(uv_poll_t *listener, int status, int events)
{
    (void)status, (void)events;
    struct grpc_server *server = listener->data;
    struct grpc_connections *connections = &server->connections;
    if (!uv_is_active((uv_handle_t *)&server->checker))
        uv_timer_start(&server->checker, on_check, CHECK_MS, CHECK_MS);
    if (connections->count >= connections->endpoint.max_connections &&
        !grpc_connections_evict(connections)) {
        uv_poll_stop(listener);
        return;
    }
    struct sockaddr_storage peer;
    int fd = accept4(connections->endpoint.fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer},
                     SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0)
        grpc_connections_add(connections, fd, &peer);
    else if (errno != EAGAIN && errno != ECONNABORTED && !grpc_connections_evict(connections))
        uv_poll_stop(listener);
}

struct grpc_server *grpc_start(const struct endpoint *endpoint)
{
    struct grpc_server *server = calloc(1, sizeof *server);
    int error = server ? uv_poll_init(endpoint->loop, &server->listener, endpoint->fd) : UV_ENOMEM;
    if (!server || error) {
        log_line(LOG_ERR, "cannot serve gRPC: %s", uv_strerror(error));
        close(endpoint->fd);
        free(server);
        return NULL;
    }
    server->connections.endpoint = *endpoint;
    server->connections.freed = settle;
    uv_prepare_init(endpoint->loop, &server->flusher);
    uv_timer_init(endpoint->loop, &server->checker);
    server->listener.data = server->flusher.data = server->checker.data = server;
    server->handles = 3;
    uv_prepare_start(&server->flusher, on_flush);
    uv_poll_start(&server->listener, UV_READABLE, on_listener);
    return server;
}

static void on_closed(uv_handle_t *handle)
{
    struct grpc_server *server = handle->data;
    server->handles--;
    settle(&server->connections);
}

static void stop_listening(struct grpc_server *server)
{
    if (!is_listening(server))
        return;
    uv_close((uv_handle_t *)&server->listener, on_closed);
    close(server->connections.endpoint.fd);
}

void grpc_drain(struct grpc_server *server, void (*done)(void *context), void *context)
{
    server->drained = done;
    server->context = context;
    server->connections.draining = true;
    stop_listening(server);
    grpc_connections_check(&server->connections);
}

void grpc_stop(struct grpc_server *server)
{
    server->drained = NULL;
    stop_listening(server);
    grpc_connections_flush(&server->connections); /* the refusals of what the service dropped */
    grpc_connections_close(&server->connections);
    uv_close((uv_handle_t *)&server->flusher, on_closed);
    uv_close((uv_handle_t *)&server->checker, on_closed);
}
