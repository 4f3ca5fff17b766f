#include "grpc/stream.h"

#include <stdlib.h>
#include <string.h>

#include "grpc/codec.h"
#include "grpc/headers.h"
#include "grpc/methods.h"
#include "net/record.h"

#define MAX_OPEN_MESSAGE 1024 /* bytes in a message that needs no token */
#define STRIDE (4 << 10)      /* bytes that a client must move within each --read-timeout */

/* It is freed once it is closed and not `busy`. */
struct grpc_stream {
    struct grpc_channel *channel; /* NULL once closed */
    LIST_ENTRY(grpc_stream) link;
    int32_t id;
    struct grpc_headers headers;
    const struct grpc_method *method; /* NULL until the headers have been accepted */
    uint64_t deadline_ns, started_ns;

    struct grpc_inbox inbox;
    size_t withheld; /* bytes received that the client has not been given back to send again */
    bool ended;      /* the client has sent all */
    bool cut;        /* some of that came too late for a drain */

    struct grpc_message *request; /* of the last call, kept for a watch to ask again */
    bool busy, advancing;
    struct service_job *job;
    struct grpc_message *reply;

    struct grpc_messages outbox;
    bool responding, finished;
    struct grpc_status status;

    size_t bytes_in, bytes_out, next_stride;
    uint64_t moved_ms; /* when the client last made a stride, or owed nothing */

    /* The rest is set before it is read. */
    char request_id[REQUEST_ID_SIZE];
    struct oip_call call;
};

static void advance(struct grpc_stream *stream);

static struct grpc_stream *stream_of(struct oip_call *call)
{
    return (struct grpc_stream *)((char *)call - offsetof(struct grpc_stream, call));
}

static void restart_clock(struct grpc_stream *stream)
{
    stream->moved_ms = uv_now(stream->channel->endpoint->loop);
    stream->next_stride = stream->bytes_in + stream->bytes_out + STRIDE;
}

static void count_bytes(struct grpc_stream *stream, size_t *total, size_t size)
{
    *total += size;
    if (stream->bytes_in + stream->bytes_out >= stream->next_stride)
        restart_clock(stream);
}

/* Whether it is the client's turn: to go on with a request, or to read an answer. */
static bool awaits_client(const struct grpc_stream *stream)
{
    if (!stream->method || stream->finished || !STAILQ_EMPTY(&stream->outbox))
        return true;
    if (stream->method->kind != GRPC_TWO_WAY)
        return !stream->ended;
    return !stream->busy && stream->inbox.prefix_size;
}

static void record(struct grpc_stream *stream, int status)
{
    const struct endpoint *endpoint = stream->channel->endpoint;
    service_count_request(endpoint->service, SERVICE_GRPC, status);
    if (!endpoint->access_log)
        return;
    const char *path = grpc_header(&stream->headers, GRPC_PATH);
    access_record_write(&(struct access_record){
        .id = stream->request_id,
        .protocol = "grpc",
        .method = "POST",
        .path = path ? path : "",
        .peer = (struct sockaddr *)&stream->channel->peer,
        .status = status,
        .bytes_in = stream->bytes_in,
        .bytes_out = stream->bytes_out,
        .started_ns = stream->started_ns,
    });
}

/* Responses */

static void reset(struct grpc_stream *stream, uint32_t code)
{
    nghttp2_submit_rst_stream(stream->channel->session, NGHTTP2_FLAG_NONE, stream->id, code);
    stream->channel->wake(stream->channel);
}

static ssize_t read_outbox(nghttp2_session *session, int32_t id, uint8_t *buffer, size_t size,
                           uint32_t *flags, nghttp2_data_source *source, void *channel)
{
    (void)channel;
    struct grpc_stream *stream = source->ptr;
    size = grpc_outbox_read(&stream->outbox, stream->channel->endpoint->service, buffer, size);
    count_bytes(stream, &stream->bytes_out, size);
    if (!stream->finished || !STAILQ_EMPTY(&stream->outbox))
        return size ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    return grpc_submit_trailers(session, id, &stream->status) == 0
               ? (ssize_t)size
               : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

/* Has nghttp2 send what is new in the outbox, or the status. */
static void respond(struct grpc_stream *stream)
{
    nghttp2_session *session = stream->channel->session;
    nghttp2_data_provider messages = {{.ptr = stream}, read_outbox};
    int failed = 0;
    if (stream->responding)
        nghttp2_session_resume_data(session, stream->id);
    else if (STAILQ_EMPTY(&stream->outbox))
        failed = grpc_submit_status(session, stream->id, stream->request_id, &stream->status);
    else
        failed = grpc_submit_headers(session, stream->id, stream->request_id, &messages);
    stream->responding = true;
    if (failed)
        reset(stream, NGHTTP2_INTERNAL_ERROR);
    restart_clock(stream);
    stream->channel->wake(stream->channel);
}

static void cancel_job(struct grpc_stream *stream)
{
    struct service_job *job = stream->job;
    stream->job = NULL;
    if (job)
        service_cancel(job);
}

/* The status follows what is in the outbox. `error` is NULL for OK. */
static void finish(struct grpc_stream *stream, const struct service_error *error)
{
    if (stream->finished)
        return;
    stream->finished = true;
    if (error)
        stream->status = grpc_status_of(error);
    grpc_inbox_clear(&stream->inbox, stream->channel->endpoint->service);
    respond(stream);
    cancel_job(stream);
}

static void refuse(struct grpc_stream *stream, int status, const char *code, const char *message)
{
    struct service_error error;
    service_fail(&error, status, code, "%s", message);
    finish(stream, &error);
}

static void refuse_as_late(struct grpc_stream *stream)
{
    refuse(stream, SERVICE_DEADLINE, "deadline_exceeded", "the call's deadline has passed");
}

static void refuse_for_drain(struct grpc_stream *stream)
{
    refuse(stream, SERVICE_BUSY, "draining", "the server is shutting down");
}

static void destroy(struct grpc_stream *stream)
{
    if (stream->request)
        grpc_message_free(stream->call.service, stream->request);
    grpc_headers_clear(&stream->headers);
    free(stream->status.message);
    free(stream);
}

/* The call that answers one message */

static bool read_request(struct oip_call *call, struct service_error *error)
{
    return grpc_read_request(call, stream_of(call)->method->request, error);
}

static bool write_reply(struct oip_call *call, ProtobufCMessage *response,
                        struct service_error *error)
{
    struct grpc_stream *stream = stream_of(call);
    stream->reply = grpc_pack_response(call, response, stream->method->kind == GRPC_TWO_WAY, error);
    return stream->reply;
}

static void await(struct oip_call *call, struct service_job *job)
{
    struct grpc_stream *stream = stream_of(call);
    stream->job = job;
    if (stream->finished)
        cancel_job(stream);
}

static bool is_late(const struct grpc_stream *stream)
{
    return stream->deadline_ns && uv_hrtime() >= stream->deadline_ns;
}

static void deliver(struct grpc_stream *stream, const struct service_error *error)
{
    bool two_way = stream->method->kind == GRPC_TWO_WAY;
    if (error) {
        free(stream->reply);
        stream->reply =
            two_way && !is_late(stream) ? grpc_pack_failure(&stream->call, error) : NULL;
    }
    if (!stream->reply) {
        finish(stream, error);
        return;
    }
    grpc_outbox_put(&stream->outbox, stream->call.service, stream->reply);
    stream->reply = NULL;
    if (two_way)
        record(stream, error ? error->status : 200);
    if (stream->method->kind == GRPC_UNARY)
        finish(stream, NULL);
    else
        respond(stream);
}

static void on_done(struct oip_call *call, const struct service_error *error)
{
    struct grpc_stream *stream = stream_of(call);
    stream->job = NULL;
    stream->busy = false;
    if (!stream->finished)
        deliver(stream, error);
    free(stream->reply);
    stream->reply = NULL;
    oip_clear(call);
    if (stream->method->kind != GRPC_WATCH) {
        grpc_message_free(call->service, stream->request);
        stream->request = NULL;
    }
    if (stream->channel)
        advance(stream);
    else
        destroy(stream);
}

static void start_call(struct grpc_stream *stream)
{
    static const struct oip_codec codec = {read_request, grpc_add_input, write_reply, await,
                                           on_done};
    stream->busy = true;
    oip_start(&stream->call, stream->channel->endpoint->service,
              &(struct oip_input){
                  .codec = &codec,
                  .method = stream->method->handle,
                  .body = stream->request->bytes,
                  .body_size = stream->request->size,
                  .max_body = stream->inbox.max_size,
                  .compressed = stream->request->compressed,
                  .deadline_ns = stream->deadline_ns,
              });
}

/* Requests */

/* Browsers, which the check of the host is against, reach no Unix socket, and gRPC's libraries put
 * its path in :authority. */
static bool admit(struct grpc_stream *stream)
{
    const struct grpc_headers *headers = &stream->headers;
    struct access_request request = {
        .authorization = grpc_header(headers, GRPC_AUTHORIZATION),
        .host = stream->channel->peer.ss_family == AF_UNIX ? "localhost"
                                                           : grpc_header(headers, GRPC_AUTHORITY),
        .origin = grpc_header(headers, GRPC_ORIGIN),
    };
    const struct access_denial *denial =
        access_check(stream->channel->endpoint->access, stream->method->need, &request);
    if (denial)
        refuse(stream, denial->status, denial->code, denial->message);
    return !denial;
}

static void take_request(struct grpc_stream *stream)
{
    if (STAILQ_FIRST(&stream->inbox.whole)->compressed && !grpc_headers_compress(&stream->headers))
        refuse(stream, 400, "bad_message",
               "a message is compressed, but no grpc-encoding says how");
    else if (is_late(stream))
        refuse_as_late(stream);
    else if (stream->method->kind != GRPC_TWO_WAY || admit(stream)) { /* a token can be revoked */
        stream->request = grpc_messages_take(&stream->inbox.whole);
        start_call(stream);
    }
}

/* Takes one step, and returns whether another may follow. The next request waits until the last
 * answer has been sent, so a client that does not read holds one answer and no more. */
static bool step(struct grpc_stream *stream)
{
    if (stream->finished || stream->busy || !stream->method || !STAILQ_EMPTY(&stream->outbox))
        return false;
    bool two_way = stream->method->kind == GRPC_TWO_WAY;
    bool has_request = !STAILQ_EMPTY(&stream->inbox.whole);
    if (has_request && (two_way || (stream->ended && !stream->inbox.prefix_size)))
        take_request(stream);
    else if (two_way && stream->channel->draining && (stream->cut || !stream->ended))
        refuse_for_drain(stream);
    else if (!stream->ended || stream->request)
        return false;
    else if (stream->inbox.prefix_size)
        refuse(stream, 400, "bad_message", "the stream ends in the middle of a message");
    else if (two_way)
        finish(stream, NULL);
    else
        refuse(stream, GRPC_UNIMPLEMENTED, "unimplemented", "the call has no request message");
    return true;
}

/* Flow control holds a client back while it has requests that wait their turn. */
static void advance(struct grpc_stream *stream)
{
    if (stream->advancing)
        return;
    stream->advancing = true;
    while (step(stream))
        ;
    stream->advancing = false;
    if (stream->withheld && !stream->ended && STAILQ_EMPTY(&stream->inbox.whole)) {
        nghttp2_session_consume_stream(stream->channel->session, stream->id, stream->withheld);
        stream->withheld = 0;
        stream->channel->wake(stream->channel);
    }
}

static void open_call(struct grpc_stream *stream)
{
    const char *path = grpc_header(&stream->headers, GRPC_PATH);
    struct service_error error;
    if (!grpc_headers_check(&stream->headers, &stream->deadline_ns, &error)) {
        finish(stream, &error);
    } else if (!(stream->method = grpc_find_method(path))) {
        service_fail(&error, GRPC_UNIMPLEMENTED, "unimplemented", "there is no method %s", path);
        finish(stream, &error);
    } else if (admit(stream)) {
        bool open = stream->method->need < ACCESS_RUN;
        stream->inbox.max_size = open ? MAX_OPEN_MESSAGE : stream->channel->endpoint->max_body;
        stream->inbox.limit_name = open ? "for a method that needs no token" : "(--max-body)";
    }
}

/* Events */

struct grpc_stream *grpc_stream_new(struct grpc_channel *channel, int32_t id)
{
    struct grpc_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return NULL;
    memset(stream, 0, offsetof(struct grpc_stream, request_id));
    stream->request_id[0] = '\0';
    stream->channel = channel;
    stream->id = id;
    stream->started_ns = channel->endpoint->access_log ? uv_hrtime() : 0;
    STAILQ_INIT(&stream->inbox.whole);
    STAILQ_INIT(&stream->outbox);
    LIST_INSERT_HEAD(&channel->streams, stream, link);
    restart_clock(stream);
    return stream;
}

void grpc_stream_header(struct grpc_stream *stream, nghttp2_rcbuf *name, nghttp2_rcbuf *value)
{
    grpc_headers_add(&stream->headers, name, value);
}

static bool has_second_request(const struct grpc_stream *stream)
{
    const struct grpc_message *first = STAILQ_FIRST(&stream->inbox.whole);
    return first && STAILQ_NEXT(first, next);
}

void grpc_stream_data(struct grpc_stream *stream, const uint8_t *bytes, size_t size)
{
    if (stream->finished)
        return;
    stream->cut = stream->channel->draining && stream->method->kind == GRPC_TWO_WAY;
    if (stream->cut)
        return;
    if (!awaits_client(stream))
        restart_clock(stream);
    count_bytes(stream, &stream->bytes_in, size);
    stream->withheld += size;
    struct service_error error;
    if (!grpc_inbox_add(&stream->inbox, stream->channel->endpoint->service, bytes, size, &error))
        finish(stream, &error);
    else if (stream->method->kind != GRPC_TWO_WAY && has_second_request(stream))
        refuse(stream, GRPC_UNIMPLEMENTED, "unimplemented", "the method takes one request message");
}

void grpc_stream_frame_received(struct grpc_stream *stream, const nghttp2_frame *frame)
{
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)
        return;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        const char *id = grpc_header(&stream->headers, GRPC_REQUEST_ID);
        if (id || stream->channel->endpoint->access_log) /* else it would lead nowhere */
            request_id_choose(stream->request_id, id);
        if (!stream->finished)
            open_call(stream);
    }
    stream->ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    advance(stream);
}

void grpc_stream_frame_sent(struct grpc_stream *stream, const nghttp2_frame *frame)
{
    if (frame->hd.type == NGHTTP2_DATA)
        advance(stream);
    else if (frame->hd.type == NGHTTP2_HEADERS && frame->hd.flags & NGHTTP2_FLAG_END_STREAM &&
             !stream->ended)
        reset(stream, NGHTTP2_NO_ERROR); /* the client need not send the rest */
}

void grpc_stream_closed(struct grpc_stream *stream)
{
    struct service *service = stream->channel->endpoint->service;
    bool two_way = stream->method && stream->method->kind == GRPC_TWO_WAY;
    if (stream->status.http)
        record(stream, stream->status.http);
    else if (!two_way || stream->busy) /* its messages have each been recorded */
        record(stream, stream->finished ? 200 : SERVICE_CANCELLED);
    LIST_REMOVE(stream, link);
    grpc_inbox_clear(&stream->inbox, service);
    grpc_messages_clear(&stream->outbox, service);
    stream->channel = NULL;
    stream->finished = true;
    if (stream->busy)
        cancel_job(stream);
    else
        destroy(stream);
}

/* Time */

static void check(struct grpc_stream *stream)
{
    const struct endpoint *endpoint = stream->channel->endpoint;
    bool watching = stream->request && !stream->busy && !stream->finished;
    if (!awaits_client(stream))
        restart_clock(stream);
    if (uv_now(endpoint->loop) - stream->moved_ms > endpoint->read_timeout_ms) {
        bool can_answer = stream->method && !stream->finished && STAILQ_EMPTY(&stream->outbox);
        if (!can_answer)
            reset(stream, NGHTTP2_CANCEL);
        refuse(stream, 408, "too_slow", "the client stalled for longer than --read-timeout");
    } else if (is_late(stream)) {
        refuse_as_late(stream);
    } else if (watching && !service_ready(endpoint->service)) {
        start_call(stream);
        refuse_for_drain(stream);
    } else {
        advance(stream);
    }
}

void grpc_channel_check(struct grpc_channel *channel)
{
    for (struct grpc_stream *s = LIST_FIRST(&channel->streams); s; s = LIST_NEXT(s, link))
        check(s);
}

enum grpc_stake grpc_channel_stake(const struct grpc_channel *channel)
{
    enum grpc_stake stake = GRPC_NOTHING;
    for (struct grpc_stream *s = LIST_FIRST(&channel->streams); s; s = LIST_NEXT(s, link)) {
        if (s->busy)
            return GRPC_WORK;
        if (!s->finished && s->method && s->method->need >= ACCESS_RUN)
            stake = GRPC_OPEN_STREAM;
    }
    return stake;
}
