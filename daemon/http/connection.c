/* How long a connection may stay, and which one goes when there are too many. */
#include "http/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "net/tls.h"

/* Past --read-timeout, a body in either direction must average a byte in this time. */
#define MS_PER_BYTE 1

static uint64_t now(const struct connection *connection)
{
    return uv_now(connection->server->endpoint.loop);
}

static void mark_active(struct connection *connection)
{
    TAILQ_REMOVE(&connection->server->connections, connection, link);
    TAILQ_INSERT_TAIL(&connection->server->connections, connection, link);
}

void connection_enter(struct connection *connection, enum phase phase)
{
    struct http_server *server = connection->server;
    server->n_in[connection->phase]--;
    server->n_in[phase]++;
    connection->phase = phase;
    connection->deadline =
        now(connection) +
        (phase == PHASE_IDLE ? server->endpoint.idle_timeout_ms : server->endpoint.read_timeout_ms);
    if (phase == PHASE_SENDING)
        connection->deadline += connection->exchange.response_size * MS_PER_BYTE;
    mark_active(connection);
}

void connection_progress(struct connection *connection, size_t size)
{
    uint64_t earned = connection->deadline + size * MS_PER_BYTE;
    uint64_t latest = now(connection) + connection->server->endpoint.read_timeout_ms;
    connection->deadline = MIN(earned, latest);
    mark_active(connection);
}

void connection_suspend(struct connection *connection)
{
    connection_enter(connection, PHASE_WORKING);
    MHD_suspend_connection(connection->mhd);
}

void connection_resume(struct connection *connection)
{
    connection_enter(connection, PHASE_SENDING);
    MHD_resume_connection(connection->mhd);
    server_wake(connection->server);
}

/* Clients that retry at once would have the loop spend on refusals the CPU that runs need. So past
 * a rate, a client waits for its turn, but never longer than Retry-After asked it to. */
void connection_pace_refusal(struct connection *connection)
{
    enum { READS_PER_MS = 10, BURST_MS = 100, RETRY_AFTER_MS = 1000 - HTTP_TICK_MS };
    struct http_server *server = connection->server;
    double time = (double)now(connection);
    double reads = 1 + (double)MIN(connection->exchange.length, 1 << 20) / HTTP_READ_SIZE;
    server->refusing_until = MIN(
        MAX(server->refusing_until, time - BURST_MS) + reads / READS_PER_MS, time + RETRY_AFTER_MS);
    uint64_t turn = (uint64_t)MAX(time, MIN(server->refusing_until, (double)connection->retry_at));
    connection->retry_at = turn + RETRY_AFTER_MS;
    if (turn > now(connection) && !server->draining) {
        connection_suspend(connection);
        connection->deadline = turn;
    }
}

/* Whoever watches the socket then sees it end, and closes the connection in the usual way. */
static void drop(struct connection *connection)
{
    if (connection->dropped)
        return;
    shutdown(connection->fd, SHUT_RDWR);
    connection->dropped = true;
    connection->server->n_kept--;
}

static void make_room(struct http_server *server)
{
    struct connection *connection;
    TAILQ_FOREACH(connection, &server->connections, link)
    {
        if (server->n_kept <= server->endpoint.max_connections)
            return;
        if (connection->phase != PHASE_WORKING && connection->phase != PHASE_SENDING)
            drop(connection);
    }
}

static struct connection *open_connection(struct http_server *server, struct MHD_Connection *mhd)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->server = server;
    connection->mhd = mhd;
    connection->fd = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (server->endpoint.tls)
        connection->identity = tls_attach(
            server->endpoint.tls,
            MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
    TAILQ_INSERT_TAIL(&server->connections, connection, link);
    server->n_in[PHASE_IDLE]++;
    server->n_kept++;
    connection_enter(connection, PHASE_IDLE);
    service_count_connection(server->endpoint.service, SERVICE_HTTP, 1);
    make_room(server);
    server_watch(server);
    return connection;
}

static void forget(struct connection *connection)
{
    struct http_server *server = connection->server;
    TAILQ_REMOVE(&server->connections, connection, link);
    server->n_in[connection->phase]--;
    server->n_kept -= !connection->dropped;
    service_count_connection(server->endpoint.service, SERVICE_HTTP, -1);
}

static void free_lingering(uv_handle_t *handle)
{
    free(handle->data);
}

static void discard_input(uv_poll_t *handle, int status, int events)
{
    (void)events;
    struct connection *connection = handle->data;
    char unused[64 * 1024];
    ssize_t size = read(connection->fd, unused, sizeof unused);
    if (status == 0 && !connection->dropped && (size > 0 || (size < 0 && errno == EAGAIN)))
        return;
    forget(connection);
    uv_close((uv_handle_t *)handle, free_lingering);
    close(connection->fd);
}

/* Closing a socket with input unread resets it, and a client that sends its whole body before it
 * reads would never see why it was refused. So keep reading for a while. */
static bool linger(struct connection *connection)
{
    if (!connection->unread || connection->dropped || connection->server->stopping)
        return false;
    int fd = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return false;
    if (uv_poll_init(connection->server->endpoint.loop, &connection->linger, fd) != 0) {
        close(fd);
        return false;
    }
    connection->fd = fd;
    connection->linger.data = connection;
    uv_poll_start(&connection->linger, UV_READABLE, discard_input);
    connection_enter(connection, PHASE_LINGERING);
    return true;
}

void connection_notify(void *server, struct MHD_Connection *mhd, void **context,
                       enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *context = open_connection(server, mhd);
        return;
    }
    struct connection *connection = *context;
    server_wake(server); /* at its limit, the library listens again only in its next run */
    if (!connection)
        return;
    tls_release(connection->identity);
    if (linger(connection))
        return;
    forget(connection);
    free(connection);
}

/* Nobody else watches a suspended socket. Asking once a tick costs quick runs nothing. */
static void cancel_if_abandoned(struct connection *connection)
{
    struct service_job *job = connection->exchange.job;
    struct pollfd socket = {.fd = connection->fd, .events = POLLRDHUP};
    if (job && poll(&socket, 1, 0) > 0) {
        connection->exchange.job = NULL;
        service_cancel(job);
    }
}

void connections_sweep(struct http_server *server)
{
    uint64_t time = uv_now(server->endpoint.loop);
    /* A cancelled job may answer at once, which moves its connection to the end of the list. */
    for (struct connection *connection = TAILQ_FIRST(&server->connections), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, link);
        bool suspended = connection->phase == PHASE_WORKING;
        bool due = time >= connection->deadline || server->stopping;
        if (suspended && !connection->exchange.answered)
            cancel_if_abandoned(connection);
        else if (due && suspended)
            connection_resume(connection);
        else if (due)
            drop(connection);
    }
}
