#include "grpc/stream.h"

#include <stdlib.h>
#include <string.h>

#include "grpc/codec.h"
#include "grpc/headers.h"
#include "grpc/methods.h"
#include "grpc/response.h"
#include "net/record.h"
#include "net/status.h"
#include "oip/methods.h"

#define MAX_OPEN_MESSAGE 1024 /* bytes in a message that needs no token */
#define STRIDE (4 << 10)      /* bytes that a client must move within each --read-timeout */

/*
 * OPENING -> WAITING -> STARTING -> CALLING -> CANCELLING -> FINISHED
 *
 * When a call is done, STARTING and CALLING go back to WAITING. Sending the status takes those two
 * to CANCELLING, and the earlier ones straight to FINISHED. When nghttp2 closes the stream, it is
 * freed or, if a call is at work, ORPHANED until that is done.
 */
enum stream_state {
    OPENING,    /* its headers are arriving */
    WAITING,    /* for a request, or for the client to read the last answer */
    STARTING,   /* inside oip_start, where a call may end at once */
    CALLING,    /* the service works on a request */
    CANCELLING, /* the status is on its way, but the call is not yet done */
    FINISHED,   /* the status is on its way */
    ORPHANED,   /* it has no channel any more */
};

enum stream_input {
    INPUT_OPEN,
    INPUT_ENDED, /* the client has sent all */
    INPUT_CUT,   /* some came too late for a drain, and the rest is ignored */
};

struct grpc_stream {
    struct grpc_channel *channel;
    struct list link;
    enum stream_state state;
    enum stream_input input;
    struct grpc_headers headers;
    const struct grpc_method *method; /* NULL while it is OPENING, or if there is no such method */
    uint64_t deadline_ns, started_ns;

    struct grpc_inbox inbox;
    size_t bytes_in;
    size_t withheld; /* bytes received that the client has not been given back to send again */

    struct grpc_message *request; /* of the call, and kept for a watch to ask again */
    bool was_ready;               /* the service, when a watch last asked */
    struct service_job *job;
    struct grpc_message *reply;
    struct grpc_response response;

    size_t next_stride;
    uint64_t moved_ms; /* when the client last made a stride, or owed nothing */

    /* The rest is set before it is read. */
    char request_id[REQUEST_ID_SIZE];
    struct oip_call call;
};

static void advance(struct grpc_stream *stream);

static struct grpc_stream *stream_of(struct oip_call *call)
{
    return CONTAINER_OF(call, struct grpc_stream, call);
}

static bool has_call(const struct grpc_stream *stream)
{
    return stream->state == STARTING || stream->state == CALLING || stream->state == CANCELLING;
}

static bool is_finished(const struct grpc_stream *stream)
{
    return stream->response.status || stream->state == ORPHANED;
}

static bool is_two_way(const struct grpc_stream *stream)
{
    return stream->method && stream->method->kind == GRPC_TWO_WAY;
}

static bool is_late(const struct grpc_stream *stream)
{
    return stream->deadline_ns && uv_hrtime() >= stream->deadline_ns;
}

static void restart_clock(struct grpc_stream *stream)
{
    stream->moved_ms = uv_now(stream->channel->endpoint->loop);
    stream->next_stride = stream->bytes_in + stream->response.bytes_sent + STRIDE;
}

/* Answers */

static void record(const struct grpc_stream *stream, const struct service_error *error)
{
    const char *path = grpc_header(&stream->headers, GRPC_PATH);
    bool of_message = is_two_way(stream) && stream->request;
    net_record(
        stream->channel->endpoint,
        &(struct net_record){
            .id = stream->request_id,
            .protocol = SERVICE_GRPC,
            .method = "POST",
            .path = path ? path : "",
            .peer = (struct sockaddr *)&stream->channel->peer,
            .reference = has_call(stream) ? stream->call.reference : NULL,
            .subject = has_call(stream) ? &stream->call.subject : NULL,
            .runs = stream->method && stream->method->handle == oip_model_infer,
            .status = error ? net_status_of(error->status).http : 200,
            .error = error,
            .bytes_in = of_message ? GRPC_PREFIX_SIZE + stream->request->size : stream->bytes_in,
            .bytes_out = stream->reply ? stream->reply->size : 0,
            .started_ns = stream->started_ns,
        });
}

static void cancel_job(struct grpc_stream *stream)
{
    struct service_job *job = stream->job;
    stream->job = NULL;
    if (job)
        service_cancel(job);
}

/* Sends the status. `error` is NULL for OK, which has been recorded with its messages. */
static void finish(struct grpc_stream *stream, const struct service_error *error)
{
    if (is_finished(stream))
        return;
    if (error)
        record(stream, error);
    stream->state = has_call(stream) ? CANCELLING : FINISHED;
    grpc_inbox_clear(&stream->inbox, stream->response.service);
    grpc_response_end(&stream->response, error);
    restart_clock(stream);
    stream->channel->wake(stream->channel);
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

/* Sends what answers one request, which is NULL for a dropped or an unreadable one. A stream of
 * runs outlives a failure, unless that lies in the message's own form or size. */
static void answer(struct grpc_stream *stream, const void *request,
                   const struct service_error *error)
{
    if (error) {
        bool goes_on = is_two_way(stream) && stream->method->handle == oip_model_infer &&
                       !is_late(stream) && (request || error->status == SERVICE_BUSY);
        free(stream->reply);
        stream->reply = goes_on ? grpc_pack_failure(request, error) : NULL;
    }
    if (!stream->reply) {
        finish(stream, error);
        return;
    }
    if (stream->method->kind != GRPC_WATCH)
        record(stream, error);
    grpc_response_send(&stream->response, stream->reply);
    stream->reply = NULL;
    restart_clock(stream);
    stream->channel->wake(stream->channel);
    if (stream->method->kind == GRPC_UNARY)
        finish(stream, NULL);
}

static void destroy(struct grpc_stream *stream)
{
    grpc_message_free(stream->response.service, stream->request);
    grpc_headers_clear(&stream->headers);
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
    free(stream->reply);
    stream->reply = grpc_pack_response(call, response, is_two_way(stream), error);
    return stream->reply;
}

static void await(struct oip_call *call, struct service_job *job)
{
    struct grpc_stream *stream = stream_of(call);
    stream->job = job;
    if (is_finished(stream))
        cancel_job(stream);
}

static void on_done(struct oip_call *call, const struct service_error *error)
{
    struct grpc_stream *stream = stream_of(call);
    enum stream_state state = stream->state;
    stream->job = NULL;
    if (!is_finished(stream))
        answer(stream, call->request, error);
    free(stream->reply);
    stream->reply = NULL;
    oip_clear(call);
    if (state == ORPHANED) {
        destroy(stream);
        return;
    }
    if (stream->method->kind != GRPC_WATCH) {
        grpc_message_free(call->service, stream->request);
        stream->request = NULL;
    }
    stream->state = is_finished(stream) ? FINISHED : WAITING;
    if (state == CALLING)
        advance(stream);
}

static void start_call(struct grpc_stream *stream)
{
    static const struct oip_codec codec = {
        .read = read_request,
        .add_input = grpc_add_input,
        .find_files = grpc_find_files,
        .write = write_reply,
        .await = await,
        .done = on_done,
    };
    stream->state = STARTING;
    stream->was_ready = service_ready(stream->response.service);
    oip_start(&stream->call, stream->response.service,
              &(struct oip_input){
                  .codec = &codec,
                  .method = stream->method->handle,
                  .body = stream->request->bytes,
                  .body_size = stream->request->size,
                  .max_body = stream->inbox.max_size,
                  .compressed = stream->request->compressed,
                  .deadline_ns = stream->deadline_ns,
              });
    if (stream->state == STARTING)
        stream->state = CALLING;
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
    struct service_error error;
    if (access_check(stream->channel->endpoint->access, stream->method->need, &request, &error))
        return true;
    finish(stream, &error);
    return false;
}

static void take_request(struct grpc_stream *stream)
{
    if (is_two_way(stream)) {
        stream->started_ns = uv_hrtime();
        if (!admit(stream)) /* a token can be revoked */
            return;
    }
    struct service_error error;
    if (is_late(stream)) {
        refuse_as_late(stream);
    } else if (!(stream->request = grpc_inbox_take(&stream->inbox))) {
        service_fail(&error, SERVICE_BUSY, "memory_full",
                     "the server's memory (--memory) had no room for the request");
        answer(stream, NULL, &error);
    } else if (stream->request->compressed && !grpc_headers_compress(&stream->headers)) {
        refuse(stream, SERVICE_BAD_REQUEST, GRPC_BAD_MESSAGE_CODE,
               "a message is compressed, but no grpc-encoding says how");
    } else {
        start_call(stream);
    }
}

/* Takes one step, and returns whether another may follow. The next request waits until the last
 * answer has been sent, so a client that does not read holds one answer and no more. */
static bool step(struct grpc_stream *stream)
{
    if (stream->state != WAITING || !list_empty(&stream->response.outbox))
        return false;
    bool two_way = is_two_way(stream), ended = stream->input == INPUT_ENDED;
    bool watching = stream->request, open_ended = watching || (two_way && !ended);
    if (grpc_inbox_count(&stream->inbox) && (two_way || (ended && !stream->inbox.prefix_size)))
        take_request(stream);
    else if (watching && stream->was_ready != service_ready(stream->response.service))
        start_call(stream);
    else if (open_ended && stream->channel->draining)
        refuse(stream, SERVICE_BUSY, "draining", "the server is shutting down");
    else if (open_ended || !ended)
        return false;
    else if (stream->inbox.prefix_size)
        refuse(stream, SERVICE_BAD_REQUEST, GRPC_BAD_MESSAGE_CODE,
               "the stream ends in the middle of a message");
    else if (two_way)
        finish(stream, NULL);
    else
        refuse(stream, NET_UNIMPLEMENTED, "unimplemented", "the call has no request message");
    return true;
}

/* Flow control holds a client back while it has requests that wait their turn. */
static void advance(struct grpc_stream *stream)
{
    while (step(stream))
        continue;
    if (stream->withheld && stream->input == INPUT_OPEN && !is_finished(stream) &&
        !grpc_inbox_count(&stream->inbox)) {
        nghttp2_session_consume_stream(stream->channel->session, stream->response.stream,
                                       stream->withheld);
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
        service_fail(&error, NET_UNIMPLEMENTED, "unimplemented", "there is no method %s", path);
        finish(stream, &error);
    } else if (admit(stream)) {
        bool open = !access_needs_token(stream->method->need);
        stream->inbox.max_size = open ? MAX_OPEN_MESSAGE : stream->channel->endpoint->max_body;
        stream->inbox.limit_name = open ? "for a method that needs no token" : "(--max-body)";
        stream->inbox.may_drop = is_two_way(stream);
        stream->state = WAITING;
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
    stream->started_ns = uv_hrtime();
    stream->response = (struct grpc_response){channel->endpoint->service, channel->session, id,
                                              .request_id = stream->request_id};
    list_init(&stream->inbox.whole);
    list_init(&stream->response.outbox);
    list_append(&channel->streams, &stream->link);
    restart_clock(stream);
    return stream;
}

void grpc_stream_header(struct grpc_stream *stream, nghttp2_rcbuf *name, nghttp2_rcbuf *value)
{
    grpc_headers_add(&stream->headers, name, value);
}

void grpc_stream_data(struct grpc_stream *stream, const uint8_t *bytes, size_t size)
{
    stream->bytes_in += size;
    if (stream->channel->draining && is_two_way(stream))
        stream->input = INPUT_CUT;
    if (is_finished(stream) || stream->input == INPUT_CUT)
        return;
    stream->withheld += size;
    struct service_error error;
    if (!grpc_inbox_add(&stream->inbox, stream->response.service, bytes, size, &error))
        finish(stream, &error);
    else if (!is_two_way(stream) && stream->inbox.received > 1)
        refuse(stream, NET_UNIMPLEMENTED, "unimplemented", "the method takes one request message");
}

void grpc_stream_frame_received(struct grpc_stream *stream, const nghttp2_frame *frame)
{
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)
        return;
    if (stream->state == OPENING) {
        const char *id = grpc_header(&stream->headers, GRPC_REQUEST_ID);
        if (id || stream->channel->endpoint->access_log) /* else it would lead nowhere */
            request_id_choose(stream->request_id, id);
        open_call(stream);
    }
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM && stream->input == INPUT_OPEN)
        stream->input = INPUT_ENDED;
    advance(stream);
}

void grpc_stream_frame_sent(struct grpc_stream *stream, const nghttp2_frame *frame)
{
    if (frame->hd.type == NGHTTP2_DATA)
        advance(stream);
}

void grpc_stream_closed(struct grpc_stream *stream)
{
    static const struct service_error left = {SERVICE_CANCELLED, "cancelled", "the client left"};
    if (!is_finished(stream) && (!is_two_way(stream) || has_call(stream)))
        record(stream, &left);
    list_remove(&stream->link);
    grpc_inbox_clear(&stream->inbox, stream->response.service);
    grpc_response_clear(&stream->response);
    if (!has_call(stream)) {
        destroy(stream);
        return;
    }
    stream->channel = NULL;
    stream->state = ORPHANED;
    cancel_job(stream);
}

/* Time */

static void reset(struct grpc_stream *stream, uint32_t code)
{
    nghttp2_submit_rst_stream(stream->channel->session, NGHTTP2_FLAG_NONE, stream->response.stream,
                              code);
    stream->channel->wake(stream->channel);
}

/* Whether it is the client's turn: to go on with a request, or to read an answer. */
static bool awaits_client(const struct grpc_stream *stream)
{
    if (stream->state == OPENING || is_finished(stream) || !list_empty(&stream->response.outbox))
        return true;
    if (!is_two_way(stream))
        return stream->input == INPUT_OPEN;
    return stream->state == WAITING && stream->inbox.prefix_size;
}

/* A client that has its status is told to stop sending only once it has fallen silent. nghttp2
 * holds each frame for a stream that was reset against it, and would soon end the whole connection.
 */
static void check(struct grpc_stream *stream)
{
    const struct grpc_channel *channel = stream->channel;
    if (!awaits_client(stream) ||
        stream->bytes_in + stream->response.bytes_sent >= stream->next_stride)
        restart_clock(stream);
    uint64_t still_ms = uv_now(channel->endpoint->loop) - stream->moved_ms;
    if (still_ms > NET_GRACE_MS &&
        nghttp2_session_get_stream_local_close(channel->session, stream->response.stream) == 1) {
        reset(stream, NGHTTP2_NO_ERROR);
    } else if (still_ms > channel->endpoint->read_timeout_ms) {
        if (stream->state != WAITING || !list_empty(&stream->response.outbox))
            reset(stream, NGHTTP2_CANCEL); /* no status would reach it */
        refuse(stream, NET_TOO_SLOW, "too_slow",
               "the client stalled for longer than --read-timeout");
    } else if (is_late(stream)) {
        refuse_as_late(stream);
    } else {
        advance(stream);
    }
}

/* All of a connection's */

static struct grpc_stream *stream_at(struct list *link)
{
    return CONTAINER_OF(link, struct grpc_stream, link);
}

void grpc_channel_check(struct grpc_channel *channel)
{
    LIST_EACH (each, &channel->streams)
        check(stream_at(each));
}

enum net_stake grpc_channel_stake(const struct grpc_channel *channel)
{
    enum net_stake stake = NET_LITTLE; /* a drain waits until it has said goodbye */
    LIST_EACH (each, &channel->streams) {
        const struct grpc_stream *stream = stream_at(each);
        if (has_call(stream))
            return NET_ANSWER;
        if (stream->state == WAITING && access_needs_token(stream->method->need))
            stake = NET_STREAM;
    }
    return stake;
}

void grpc_channel_close(struct grpc_channel *channel)
{
    for (struct list *link; (link = list_pop(&channel->streams));)
        grpc_stream_closed(stream_at(link));
}
