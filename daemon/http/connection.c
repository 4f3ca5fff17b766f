/* How long a connection may stay, and what becomes of it when its client leaves. */
#include "http/connection.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "net/tls.h"

/* Past --read-timeout, a body in either direction must average a byte in this time. */
#define MS_PER_BYTE 1

static uint64_t now(const struct http_connection *connection)
{
    return net_now(&connection->server->net);
}

static void mark_active(struct http_connection *connection)
{
    if (!connection->dropped)
        net_connection_touch(&connection->net);
}

void connection_enter(struct http_connection *connection, enum http_phase phase)
{
    const struct endpoint *endpoint = &connection->server->net.endpoint;
    connection->phase = phase;
    connection->deadline = now(connection) + (phase == PHASE_IDLE ? endpoint->idle_timeout_ms
                                                                  : endpoint->read_timeout_ms);
    if (phase == PHASE_SENDING)
        connection->deadline += connection->exchange.response_size * MS_PER_BYTE;
    mark_active(connection);
}

void connection_progress(struct http_connection *connection, size_t size)
{
    uint64_t earned = connection->deadline + size * MS_PER_BYTE;
    uint64_t latest = now(connection) + connection->server->net.endpoint.read_timeout_ms;
    connection->deadline = MIN(earned, latest);
    mark_active(connection);
}

void connection_suspend(struct http_connection *connection)
{
    connection_enter(connection, PHASE_WORKING);
    MHD_suspend_connection(connection->mhd);
}

void connection_resume(struct http_connection *connection)
{
    connection_enter(connection, PHASE_SENDING);
    MHD_resume_connection(connection->mhd);
    server_wake(connection->server);
}

/* Clients that retry at once would have the loop spend on refusals the CPU that runs need. So past
 * a rate, a client waits for its turn, but never longer than Retry-After asked it to. */
void connection_pace_refusal(struct http_connection *connection)
{
    enum { READS_PER_MS = 10, BURST_MS = 100, RETRY_AFTER_MS = 1000 - NET_TICK_MS };
    struct http_server *server = connection->server;
    double time = (double)now(connection);
    double reads = 1 + (double)MIN(connection->exchange.length, 1 << 20) / HTTP_READ_SIZE;
    server->refusing_until = MIN(
        MAX(server->refusing_until, time - BURST_MS) + reads / READS_PER_MS, time + RETRY_AFTER_MS);
    uint64_t turn = (uint64_t)MAX(time, MIN(server->refusing_until, (double)connection->retry_at));
    connection->retry_at = turn + RETRY_AFTER_MS;
    if (turn > now(connection) && server->net.state == NET_SERVING) {
        connection_suspend(connection);
        connection->deadline = turn;
    }
}

/* For net/server.h */

static struct http_connection *from_net(const struct net_connection *net)
{
    return CONTAINER_OF(net, struct http_connection, net);
}

static enum net_stake stake(const struct net_connection *net)
{
    enum http_phase phase = from_net(net)->phase;
    return phase == PHASE_IDLE ? NET_NOTHING : phase == PHASE_READING ? NET_LITTLE : NET_ANSWER;
}

/* libmicrohttpd then sees the socket end, and closes the connection in the usual way. */
static void drop(struct net_connection *net)
{
    struct http_connection *connection = from_net(net);
    shutdown(connection->fd, SHUT_RDWR);
    connection->dropped = true;
    net_connection_remove(net);
}

static bool holds_refusal(const struct http_connection *connection)
{
    return connection->phase == PHASE_WORKING && connection->exchange.answered;
}

static void check(struct net_connection *net)
{
    struct http_connection *connection = from_net(net);
    if (now(connection) < connection->deadline)
        return;
    if (holds_refusal(connection))
        connection_resume(connection);
    else if (connection->phase != PHASE_WORKING)
        drop(net);
}

static const struct net_connection_type type = {stake, check, drop};

void connections_release_refusals(struct http_server *server)
{
    struct list *all = &server->net.connections;
    for (struct list *each = all->next, *next; each != all; each = next) {
        struct net_connection *net = CONTAINER_OF(each, struct net_connection, link);
        next = each->next;
        if (net->type == &type && holds_refusal(from_net(net)))
            connection_resume(from_net(net));
    }
}

/* Opening and closing */

static struct http_connection *open_connection(struct http_server *server,
                                               struct MHD_Connection *mhd)
{
    struct http_connection *connection = calloc(1, sizeof *connection);
    int fd = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct epoll_event hangup = {EPOLLRDHUP, {connection}};
    if (!connection || epoll_ctl(server->hangups, EPOLL_CTL_ADD, fd, &hangup) != 0) {
        free(connection);
        shutdown(fd, SHUT_RDWR);
        return NULL;
    }
    connection->server = server;
    connection->mhd = mhd;
    connection->fd = fd;
    if (server->net.endpoint.tls)
        connection->identity = tls_attach(
            server->net.endpoint.tls,
            MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
    net_connection_add(&server->net, &connection->net, &type);
    connection_enter(connection, PHASE_IDLE);
    return connection;
}

static void close_connection(struct http_connection *connection)
{
    struct http_server *server = connection->server;
    epoll_ctl(server->hangups, EPOLL_CTL_DEL, connection->fd, NULL);
    tls_release(connection->identity);
    if (!connection->dropped)
        net_connection_remove(&connection->net);
    /* A client that sends its whole body before it reads must still see why it was refused. */
    if (!connection->dropped && connection->unread)
        net_linger(&server->net, connection->fd, server->net.endpoint.read_timeout_ms);
    free(connection);
}

void connection_notify(void *server, struct MHD_Connection *mhd, void **context,
                       enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *context = open_connection(server, mhd);
    else if (*context)
        close_connection(*context);
}

/* libmicrohttpd does not watch a suspended socket. On any other it waits for an edge, and so misses
 * an end that came together with the last bytes: shutting the reading half down makes a new edge.
 */
static void notice_hangup(struct http_connection *connection)
{
    struct service_job *job = connection->exchange.job;
    connection->exchange.job = NULL;
    if (job)
        service_cancel(job);
    else
        shutdown(connection->fd, SHUT_RD);
}

/* Any past this many come first the next time. */
void connections_notice_hangups(struct http_server *server)
{
    struct epoll_event events[1024];
    int count = epoll_wait(server->hangups, events, sizeof events / sizeof *events, 0);
    for (int i = 0; i < count; i++)
        notice_hangup(events[i].data.ptr);
}
