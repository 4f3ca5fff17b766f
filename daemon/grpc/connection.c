#include "grpc/connection.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "grpc/headers.h"
#include "grpc/socket.h"
#include "grpc/stream.h"

#define MAX_STREAMS 128
#define STREAM_WINDOW (1 << 20)
#define CONNECTION_WINDOW (16 << 20)
#define MAX_CHUNK (32 << 10) /* more than nghttp2 gives at once, which is a frame of 16 KiB */
#define MAX_FRAMES 128
#define FULL_RECORD (16 << 10)
#define TURNS 4 /* reads or writes before the other connections get theirs */

#define NOT_HTTP2                                                                                  \
    "HTTP/1.1 505 HTTP Version Not Supported\r\nConnection: close\r\n\r\n"                         \
    "This port speaks gRPC. REST is on the port of --http.\n"

enum grpc_phase {
    HANDSHAKE, /* of TLS */
    PREFACE,   /* until the client's first SETTINGS */
    OPEN,
    WARNED, /* of a drain: the client may start calls until it has answered a PING */
    GOING,  /* the last GOAWAY is out, and the calls before it go on */
};

struct grpc_connection {
    struct grpc_channel channel; /* first, so that it converts */
    struct net_connection net;
    struct grpc_server *server;
    struct list woken; /* in the server's list of those, or in none */

    struct grpc_socket socket;
    uv_poll_t poll;
    int events;
    enum grpc_phase phase;
    uint64_t phase_ms, active_ms, written_ms; /* when it began; a call ended; bytes went out */

    uint8_t *unsent; /* what the socket did not take. Nothing is read while there is any */
    size_t unsent_size;
};

static uint64_t now(const struct grpc_connection *connection)
{
    return net_now(&connection->server->net);
}

static bool is_draining(const struct grpc_connection *connection)
{
    return connection->server->net.state != NET_SERVING;
}

static void enter(struct grpc_connection *connection, enum grpc_phase phase)
{
    connection->phase = phase;
    connection->phase_ms = now(connection);
}

static void wake(struct grpc_channel *channel)
{
    struct grpc_connection *connection = (struct grpc_connection *)channel;
    if (list_empty(&connection->woken))
        list_append(&connection->server->woken, &connection->woken);
}

static void go_away(struct grpc_connection *connection)
{
    nghttp2_session *session = connection->channel.session;
    nghttp2_submit_goaway(session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(session), NGHTTP2_NO_ERROR, NULL,
                          0);
    enter(connection, GOING);
    connection->channel.draining = is_draining(connection);
    wake(&connection->channel);
}

/* The session's events */

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *channel)
{
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct grpc_stream *stream = grpc_stream_new(channel, frame->hd.stream_id);
    nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, stream);
    return stream ? 0 : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, nghttp2_rcbuf *name,
                     nghttp2_rcbuf *value, uint8_t flags, void *channel)
{
    (void)flags, (void)channel;
    struct grpc_stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (stream && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        grpc_stream_header(stream, name, value);
    return 0;
}

/* Only a stream's own window holds a client back, so that one call never blocks another. */
static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t size, void *channel)
{
    (void)flags, (void)channel;
    struct grpc_stream *stream = nghttp2_session_get_stream_user_data(session, id);
    if (stream)
        grpc_stream_data(stream, bytes, size);
    return nghttp2_session_consume_connection(session, size) ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_frame_received(nghttp2_session *session, const nghttp2_frame *frame, void *channel)
{
    struct grpc_connection *connection = channel;
    struct grpc_stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (stream)
        grpc_stream_frame_received(stream, frame);
    else if (connection->phase == PREFACE)
        enter(connection, OPEN);
    else if (connection->phase == WARNED && frame->hd.type == NGHTTP2_PING &&
             frame->hd.flags & NGHTTP2_FLAG_ACK)
        go_away(connection);
    return 0;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *channel)
{
    struct grpc_connection *connection = channel;
    struct grpc_stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (stream)
        grpc_stream_frame_sent(stream, frame);
    /* Submitted any sooner, it would overtake the warning. */
    else if (connection->phase == WARNED && frame->hd.type == NGHTTP2_GOAWAY)
        nghttp2_submit_ping(session, NGHTTP2_FLAG_NONE, NULL);
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t code, void *channel)
{
    (void)code;
    struct grpc_connection *connection = channel;
    struct grpc_stream *stream = nghttp2_session_get_stream_user_data(session, id);
    if (stream)
        grpc_stream_closed(stream);
    connection->active_ms = now(connection);
    net_connection_touch(&connection->net);
    return 0;
}

static bool start_session(struct grpc_channel *channel)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, GRPC_MAX_HEADERS},
    };
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    nghttp2_session *session;
    bool made = nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0;
    if (made) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback2(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
        nghttp2_option_set_no_auto_window_update(options, true);
        nghttp2_option_set_no_closed_streams(options, true);
        made = nghttp2_session_server_new2(&session, callbacks, channel, options) == 0;
    }
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    if (!made)
        return false;
    channel->session = session;
    return nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings,
                                   sizeof settings / sizeof *settings) == 0 &&
           nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0,
                                                 CONNECTION_WINDOW) == 0;
}

/* Closing */

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void close_connection(struct grpc_connection *connection)
{
    grpc_channel_close(&connection->channel);
    nghttp2_session_del(connection->channel.session);
    list_remove(&connection->woken);
    net_connection_remove(&connection->net);
    service_release(connection->channel.endpoint->service, connection->unsent_size);
    free(connection->unsent);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    grpc_socket_close(&connection->socket);
}

/* The socket. A function that returns false leaves the connection to be closed. */

static void on_socket(uv_poll_t *poll, int status, int events);

static bool wait_for(struct grpc_connection *connection, int events)
{
    bool unchanged = connection->events == events;
    connection->events = events;
    return unchanged || uv_poll_start(&connection->poll, events, on_socket) == 0;
}

/* Once all is sent. */
static bool linger(struct grpc_connection *connection)
{
    grpc_socket_shut(&connection->socket);
    net_linger(&connection->server->net, connection->socket.fd, NET_GRACE_MS);
    return false;
}

/* Keeps what the socket does not take. `bytes` may be `unsent` itself. */
static bool write_bytes(struct grpc_connection *connection, const uint8_t *bytes, size_t size)
{
    ssize_t sent = grpc_socket_write(&connection->socket, bytes, size);
    if (sent < 0)
        return false;
    if (sent > 0 || !connection->unsent)
        connection->written_ms = now(connection);
    size_t left = size - sent;
    if (!left && !connection->unsent)
        return true;
    uint8_t *unsent = left ? malloc(left) : NULL;
    if (left && !unsent)
        return false;
    if (left)
        memcpy(unsent, bytes + sent, left);
    service_release(connection->channel.endpoint->service, connection->unsent_size);
    service_charge(connection->channel.endpoint->service, left);
    free(connection->unsent);
    connection->unsent = unsent;
    connection->unsent_size = left;
    return true;
}

/* Gathers frames in the shared buffer, so that they leave in one system call. Each can set off a
 * stream's next run, so their number is bounded too. */
static ssize_t gather(struct grpc_connection *connection, bool *more)
{
    size_t size = 0;
    for (int n = 0; *more && n < MAX_FRAMES && size <= GRPC_BUFFER_SIZE - MAX_CHUNK; n++) {
        const uint8_t *chunk;
        ssize_t length = nghttp2_session_mem_send(connection->channel.session, &chunk);
        if (length < 0 || length > MAX_CHUNK)
            return -1;
        if ((*more = length > 0))
            memcpy(connection->server->buffer + size, chunk, length);
        size += length;
    }
    return size;
}

static bool send_frames(struct grpc_connection *connection)
{
    if (connection->unsent && !write_bytes(connection, connection->unsent, connection->unsent_size))
        return false;
    bool more = true;
    for (int turn = 0; turn < TURNS && more && !connection->unsent; turn++) {
        ssize_t size = gather(connection, &more);
        if (size < 0 || (size && !write_bytes(connection, connection->server->buffer, size)))
            return false;
    }
    list_remove(&connection->woken);
    if (more || connection->unsent)
        return wait_for(connection, connection->unsent ? UV_WRITABLE : UV_WRITABLE | UV_READABLE);
    nghttp2_session *session = connection->channel.session;
    bool over = !nghttp2_session_want_read(session) && !nghttp2_session_want_write(session);
    return over ? linger(connection) : wait_for(connection, UV_READABLE);
}

static bool receive_frames(struct grpc_connection *connection)
{
    uint8_t *buffer = connection->server->buffer;
    ssize_t size = FULL_RECORD;
    for (int turn = 0; turn < TURNS && size >= FULL_RECORD; turn++) {
        size = grpc_socket_read(&connection->socket, buffer, GRPC_BUFFER_SIZE);
        if (size <= 0)
            return size >= 0;
        ssize_t used = nghttp2_session_mem_recv(connection->channel.session, buffer, size);
        if (used == NGHTTP2_ERR_BAD_CLIENT_MAGIC)
            return grpc_socket_write(&connection->socket, NOT_HTTP2, strlen(NOT_HTTP2)) > 0 &&
                   linger(connection);
        if (used < 0)
            return false;
    }
    return true;
}

/* The session starts with the client's first bytes, so a silent client costs little. */
static bool serve(struct grpc_connection *connection, int events)
{
    if (connection->phase == HANDSHAKE) {
        int wanted = grpc_socket_handshake(&connection->socket);
        if (wanted)
            return wanted > 0 && wait_for(connection, wanted);
        connection->phase = PREFACE;
        if (!start_session(&connection->channel))
            return false;
        events = UV_READABLE;
    }
    return (!(events & UV_READABLE) || receive_frames(connection)) && send_frames(connection);
}

static void on_socket(uv_poll_t *poll, int status, int events)
{
    if (status < 0 || !serve(poll->data, events))
        close_connection(poll->data);
}

/* Time */

/* Enforces the timeouts and moves a drain along. */
static bool keep_time(struct grpc_connection *connection)
{
    const struct endpoint *endpoint = connection->channel.endpoint;
    bool draining = is_draining(connection);
    uint64_t in_phase = now(connection) - connection->phase_ms;
    if (connection->unsent && now(connection) - connection->written_ms > endpoint->read_timeout_ms)
        return false;
    switch (connection->phase) {
    case HANDSHAKE:
    case PREFACE:
        return in_phase <= (draining ? NET_GRACE_MS : endpoint->read_timeout_ms);
    case OPEN:
        if (draining || (list_empty(&connection->channel.streams) &&
                         now(connection) - connection->active_ms > endpoint->idle_timeout_ms)) {
            nghttp2_submit_shutdown_notice(connection->channel.session);
            enter(connection, WARNED);
            wake(&connection->channel);
        }
        break;
    case WARNED:
        if (in_phase >= NET_GRACE_MS)
            go_away(connection);
        break;
    case GOING:
        break;
    }
    grpc_channel_check(&connection->channel);
    return true;
}

/* For net/server.h */

static struct grpc_connection *from_net(const struct net_connection *net)
{
    return CONTAINER_OF(net, struct grpc_connection, net);
}

static enum net_stake stake(const struct net_connection *net)
{
    return grpc_channel_stake(&from_net(net)->channel);
}

static void drop(struct net_connection *net)
{
    close_connection(from_net(net));
}

static void check(struct net_connection *net)
{
    if (!keep_time(from_net(net)))
        drop(net);
}

void grpc_connection_accept(struct net_server *server, int fd, const struct sockaddr_storage *peer,
                            socklen_t peer_size)
{
    (void)peer_size;
    static const struct net_connection_type type = {stake, check, drop};
    const struct endpoint *endpoint = &server->endpoint;
    struct grpc_connection *connection = calloc(1, sizeof *connection);
    if (!connection || uv_poll_init(endpoint->loop, &connection->poll, fd) < 0) {
        free(connection);
        close(fd);
        return;
    }
    connection->channel = (struct grpc_channel){.endpoint = endpoint, .peer = *peer, .wake = wake};
    list_init(&connection->channel.streams);
    list_init(&connection->woken);
    connection->server = (struct grpc_server *)server;
    connection->poll.data = connection;
    connection->active_ms = now(connection);
    enter(connection, HANDSHAKE);
    net_connection_add(server, &connection->net, &type);
    if (!grpc_socket_open(&connection->socket, fd, endpoint->tls) ||
        !wait_for(connection, UV_READABLE))
        close_connection(connection);
}

void grpc_connections_flush(struct grpc_server *server)
{
    for (struct list *link; (link = list_pop(&server->woken));) {
        struct grpc_connection *connection = CONTAINER_OF(link, struct grpc_connection, woken);
        if (!send_frames(connection))
            close_connection(connection);
    }
}
