#include "net/server.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/log.h"

enum { ACCEPTS_PER_TURN = 16 };

static struct net_connection *connection_at(struct list *link)
{
    return CONTAINER_OF(link, struct net_connection, link);
}

/* Accepting */

/* The quietest of those with the least at stake, or NULL if all await an answer. */
static struct net_connection *find_victim(struct net_server *server)
{
    struct net_connection *streaming = NULL;
    LIST_EACH (each, &server->connections) {
        struct net_connection *connection = connection_at(each);
        enum net_stake stake = connection->type->stake(connection);
        if (stake < NET_STREAM)
            return connection;
        if (stake == NET_STREAM && !streaming)
            streaming = connection;
    }
    return streaming;
}

static bool is_full(const struct net_server *server)
{
    return server->n_connections >= server->endpoint.max_connections;
}

/* Returns whether a client was waiting, and could be accepted. */
static bool accept_one(struct net_server *server)
{
    struct sockaddr_storage peer = {0};
    socklen_t size = sizeof peer;
    int fd =
        accept4(server->endpoint.fd, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0)
        server->transport->accept(server, fd, &peer, size);
    return fd >= 0;
}

static void start_ticking(struct net_server *server);

/* Returns false if there is no room for even one. */
static bool accept_some(struct net_server *server)
{
    int count = 0;
    for (; count < ACCEPTS_PER_TURN && !is_full(server); count++)
        if (!accept_one(server))
            return count || errno == EAGAIN || errno == ECONNABORTED;
    return count;
}

/* One eviction a turn, so that a newcomer is read before it can be a victim. With no room to be
 * made, clients wait in the kernel's queue until the next tick. */
static void on_listener(uv_poll_t *listener, int status, int events)
{
    (void)status, (void)events;
    struct net_server *server = listener->data;
    if (accept_some(server))
        return;
    struct net_connection *victim = find_victim(server);
    if (victim) {
        victim->type->close(victim);
        accept_one(server);
    } else {
        uv_poll_stop(listener);
        start_ticking(server);
    }
}

static void stop_accepting(struct net_server *server)
{
    if (server->state != NET_SERVING)
        return;
    net_server_close_handle(server, &server->listener);
    close(server->endpoint.fd);
}

/* Time */

static bool is_drained(struct net_server *server)
{
    if (server->n_connections && net_now(server) < server->grace_end)
        return false;
    LIST_EACH (each, &server->connections)
        if (connection_at(each)->type->stake(connection_at(each)) > NET_NOTHING)
            return false;
    return true;
}

/* A check can move any connection to the end of the list, so the rest wait in one of their own. */
static void check_connections(struct net_server *server)
{
    struct list unchecked;
    list_init(&unchecked);
    list_move_all(&unchecked, &server->connections);
    for (struct list *link; (link = list_pop(&unchecked));) {
        list_append(&server->connections, link);
        connection_at(link)->type->check(connection_at(link));
    }
}

static void on_tick(uv_timer_t *tick)
{
    struct net_server *server = tick->data;
    if (server->transport->tick)
        server->transport->tick(server);
    check_connections(server);
    if (server->state == NET_SERVING && !uv_is_active((uv_handle_t *)&server->listener))
        uv_poll_start(&server->listener, UV_READABLE, on_listener);
    if (!server->n_connections)
        uv_timer_stop(tick);
    void (*drained)(void *context) = server->drained;
    if (drained && is_drained(server)) {
        server->drained = NULL;
        drained(server->drained_context);
    }
}

static void start_ticking(struct net_server *server)
{
    if (!uv_is_active((uv_handle_t *)&server->tick))
        uv_timer_start(&server->tick, on_tick, NET_TICK_MS, NET_TICK_MS);
}

/* Connections */

void net_connection_add(struct net_server *server, struct net_connection *connection,
                        const struct net_connection_type *type)
{
    connection->type = type;
    connection->server = server;
    list_append(&server->connections, &connection->link);
    server->n_connections++;
    service_count_connection(server->endpoint.service, server->transport->protocol, 1);
    start_ticking(server);
}

void net_connection_touch(struct net_connection *connection)
{
    list_remove(&connection->link);
    list_append(&connection->server->connections, &connection->link);
}

void net_connection_remove(struct net_connection *connection)
{
    struct net_server *server = connection->server;
    list_remove(&connection->link);
    server->n_connections--;
    service_count_connection(server->endpoint.service, server->transport->protocol, -1);
}

/* The server's life */

struct net_server *net_server_new(size_t size, const struct net_transport *transport,
                                  const struct endpoint *endpoint)
{
    struct net_server *server = calloc(1, size);
    int error = server ? uv_poll_init(endpoint->loop, &server->listener, endpoint->fd) : UV_ENOMEM;
    if (!server || error) {
        log_line(LOG_ERR, "cannot serve %s: %s", transport->name, uv_strerror(error));
        close(endpoint->fd);
        free(server);
        return NULL;
    }
    server->endpoint = *endpoint;
    server->transport = transport;
    list_init(&server->connections);
    uv_timer_init(endpoint->loop, &server->tick);
    server->listener.data = server->tick.data = server;
    uv_poll_start(&server->listener, UV_READABLE, on_listener);
    return server;
}

void net_server_drain(struct net_server *server, void (*done)(void *context), void *context)
{
    /* Closing the socket would reset the connections that wait on it. */
    while (!is_full(server) && accept_one(server))
        continue;
    stop_accepting(server);
    server->state = NET_DRAINING;
    server->grace_end = net_now(server) + NET_GRACE_MS;
    server->drained = done;
    server->drained_context = context;
    uv_timer_start(&server->tick, on_tick, 0, NET_TICK_MS);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct net_server *server = handle->data;
    if (--server->closing_handles == 0 && server->state == NET_STOPPED)
        free(server);
}

void net_server_close_handle(struct net_server *server, void *handle)
{
    ((uv_handle_t *)handle)->data = server;
    server->closing_handles++;
    uv_close(handle, on_handle_closed);
}

void net_server_stop(struct net_server *server)
{
    stop_accepting(server);
    server->state = NET_STOPPED;
    server->transport->stop(server);
    while (!list_empty(&server->connections)) {
        struct net_connection *first = connection_at(server->connections.next);
        first->type->close(first);
    }
    net_server_close_handle(server, &server->tick);
}
