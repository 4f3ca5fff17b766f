/* A socket that its transport is done with, while the client may still be sending. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/server.h"

struct lingering {
    struct net_connection connection; /* first, so that it converts */
    int fd;
    uv_poll_t poll;
    uint64_t start, end; /* in the loop's time */
};

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void close_lingering(struct net_connection *connection)
{
    struct lingering *lingering = (struct lingering *)connection;
    net_connection_remove(connection);
    uv_close((uv_handle_t *)&lingering->poll, on_closed);
    close(lingering->fd);
}

static enum net_stake stake(const struct net_connection *connection)
{
    uint64_t age = net_now(connection->server) - ((const struct lingering *)connection)->start;
    return age < NET_GRACE_MS ? NET_LITTLE : NET_NOTHING;
}

static void check(struct net_connection *connection)
{
    if (net_now(connection->server) >= ((struct lingering *)connection)->end)
        close_lingering(connection);
}

static void discard_input(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct lingering *lingering = poll->data;
    char unused[64 << 10];
    ssize_t size = read(lingering->fd, unused, sizeof unused);
    if (status < 0 || size == 0 || (size < 0 && errno != EAGAIN))
        close_lingering(&lingering->connection);
}

void net_linger(struct net_server *server, int fd, uint64_t ms)
{
    static const struct net_connection_type type = {stake, check, close_lingering};
    struct lingering *lingering = server->state == NET_STOPPED ? NULL : malloc(sizeof *lingering);
    if (!lingering)
        return;
    lingering->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (lingering->fd < 0 ||
        uv_poll_init(server->endpoint.loop, &lingering->poll, lingering->fd) != 0) {
        if (lingering->fd >= 0)
            close(lingering->fd);
        free(lingering);
        return;
    }
    shutdown(fd, SHUT_WR);
    lingering->start = net_now(server);
    lingering->end = lingering->start + ms;
    lingering->poll.data = lingering;
    uv_poll_start(&lingering->poll, UV_READABLE, discard_input);
    net_connection_add(server, &lingering->connection, &type);
}
