/*
 * What the servers of all transports do alike: accept connections, evict one when there are too
 * many, keep time for them, linger on a socket that is done with, and drain.
 */
#pragma once

#include "net/endpoint.h"
#include "service/service.h"
#include "util/list.h"

#define NET_TICK_MS 100  /* between two checks of a connection */
#define NET_GRACE_MS 500 /* for bytes that are already on their way */

/* What closing a connection would cost its client. */
enum net_stake {
    NET_NOTHING, /* a drain does not wait for it */
    NET_LITTLE,  /* a drain waits for it, but it is evicted as readily */
    NET_STREAM,  /* it is evicted only if none has less at stake */
    NET_ANSWER,  /* it is never evicted */
};

struct net_connection;
struct net_server;

struct net_connection_type {
    enum net_stake (*stake)(const struct net_connection *connection);
    /* Called each tick. It may close this connection, but no other. */
    void (*check)(struct net_connection *connection);
    /* Calls net_connection_remove before it returns. */
    void (*close)(struct net_connection *connection);
};

struct net_connection {
    struct list link;
    const struct net_connection_type *type;
    struct net_server *server;
};

struct net_transport {
    const char *name;
    enum service_protocol protocol;
    /* Takes a connected, non-blocking socket, and closes it if it cannot be served. */
    void (*accept)(struct net_server *server, int fd, const struct sockaddr_storage *peer,
                   socklen_t peer_size);
    /* Called each tick, before the connections are checked. It may be NULL. */
    void (*tick)(struct net_server *server);
    /* Sends the last answers, and gives its handles to net_server_close_handle. Connections that
     * it leaves open are closed next. */
    void (*stop)(struct net_server *server);
};

/* The first member of a transport's server. */
struct net_server {
    struct endpoint endpoint;
    const struct net_transport *transport;
    struct list connections; /* the one that has been quiet the longest is first */
    size_t n_connections;
    uv_poll_t listener;
    uv_timer_t tick; /* runs while there are connections */
    enum { NET_SERVING, NET_DRAINING, NET_STOPPED } state;
    uint64_t grace_end; /* of a drain, in the loop's time */
    void (*drained)(void *context);
    void *drained_context;
    int closing_handles;
};

/* Stops accepting, and calls `done` once no request is left. */
void net_server_drain(struct net_server *server, void (*done)(void *context), void *context);
/* Closes what remains, and frees the server as the loop runs on. Call it after the service has
 * finished or cancelled all its work. */
void net_server_stop(struct net_server *server);

/* For transports */

/* Makes a transport's server of `size` bytes, the rest of them zero, and starts to accept. If it
 * cannot, it logs why and closes the endpoint's socket. */
struct net_server *net_server_new(size_t size, const struct net_transport *transport,
                                  const struct endpoint *endpoint);
/* The server is freed once all such handles have closed. */
void net_server_close_handle(struct net_server *server, void *handle);

static inline uint64_t net_now(const struct net_server *server)
{
    return uv_now(server->endpoint.loop);
}

void net_connection_add(struct net_server *server, struct net_connection *connection,
                        const struct net_connection_type *type);
/* Makes it the last to be evicted. */
void net_connection_touch(struct net_connection *connection);
void net_connection_remove(struct net_connection *connection);

/* Closing a socket with input unread resets it, which can destroy the last answer on its way. So
 * this keeps a copy of the descriptor, and discards input until the client closes or `ms` pass. */
void net_linger(struct net_server *server, int fd, uint64_t ms);
