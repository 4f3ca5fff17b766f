/* Reads a request: checks its headers, gathers its body, and hands it to its route. */
#include "http/connection.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

/* A refusal waits for a body up to this size, which keeps the connection usable. After a 503 that
 * is worth more, since the client is going to try again. */
enum { SKIPPED_BODY = 64 << 10, SKIPPED_BODY_IF_BUSY = 4 << 20 };

const char *http_header(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(connection_of(request)->mhd, MHD_HEADER_KIND, name);
}

struct query_walk {
    bool (*visit)(void *context, const char *key, const char *value);
    void *context;
    bool ok;
};

static enum MHD_Result visit_query(void *context, enum MHD_ValueKind kind, const char *key,
                                   const char *value)
{
    (void)kind;
    struct query_walk *walk = context;
    if (*key)
        walk->ok = walk->visit(walk->context, key, value ? value : "");
    return walk->ok ? MHD_YES : MHD_NO;
}

bool http_each_query(const struct http_request *request,
                     bool (*visit)(void *context, const char *key, const char *value),
                     void *context)
{
    struct query_walk walk = {visit, context, true};
    MHD_get_connection_values(connection_of(request)->mhd, MHD_GET_ARGUMENT_KIND, visit_query,
                              &walk);
    return walk.ok;
}

struct query_search {
    const char *key, *value;
};

static bool pass_over_others(void *context, const char *key, const char *value)
{
    struct query_search *search = context;
    if (!strcmp(key, search->key))
        search->value = value;
    return !search->value;
}

const char *http_query(const struct http_request *request, const char *key)
{
    struct query_search search = {key, NULL};
    http_each_query(request, pass_over_others, &search);
    return search.value;
}

void http_await(struct http_request *request, struct service_job *job)
{
    if (job)
        connection_of(request)->exchange.job = job;
}

/* The text lies in the connection's own buffer, so it is decoded in place. */
static bool decode_in_place(const char *text)
{
    if (strstr(text, "%00"))
        return false;
    if (*text)
        MHD_http_unescape((char *)text);
    return true;
}

static bool decode_query(void *context, const char *key, const char *value)
{
    (void)context;
    return decode_in_place(key) && decode_in_place(value);
}

/* A client that takes us for a proxy sends the whole URL. */
static void read_target(struct http_exchange *exchange, const char *target)
{
    exchange->request.path = target;
    if (strncasecmp(target, "http://", 7) != 0 && strncasecmp(target, "https://", 8) != 0)
        return;
    exchange->authority = strchr(target, '/') + 2;
    const char *path = strchr(exchange->authority, '/');
    exchange->request.path = path ? path : "/";
}

struct body_framing {
    uint64_t length;
    bool seen;
    bool ambiguous; /* a proxy and we might disagree on where the request ends */
};

static enum MHD_Result read_framing(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    struct body_framing *framing = context;
    bool coded = !strcasecmp(name, "Transfer-Encoding");
    if (coded || !strcasecmp(name, "Content-Length")) {
        framing->ambiguous |= framing->seen || (coded && strcasecmp(value, "chunked") != 0);
        framing->seen = true;
        framing->length = coded ? MHD_SIZE_UNKNOWN : strtoull(value, NULL, 10);
    }
    return MHD_YES;
}

static size_t body_limit(const struct endpoint *endpoint)
{
    return MIN(endpoint->max_body, endpoint->memory);
}

/* Answers unless a body of this size is allowed. */
static void check_size(struct http_request *request, uint64_t size)
{
    size_t limit = body_limit(request->endpoint);
    if (size > limit)
        http_fail(request, 413, "too_large", "the body is larger than the limit of %zu bytes, %s",
                  limit,
                  limit == request->endpoint->max_body ? "which --max-body sets"
                                                       : "its share of --memory");
}

static enum MHD_Result send_answer(struct http_connection *connection)
{
    struct http_exchange *exchange = &connection->exchange;
    if (connection->phase != PHASE_SENDING)
        connection_enter(connection, PHASE_SENDING);
    return MHD_queue_response(connection->mhd, exchange->status, exchange->response);
}

/* An answer before the body ends the connection. */
static enum MHD_Result refuse_body(struct http_connection *connection)
{
    connection->unread = true;
    return send_answer(connection);
}

static enum MHD_Result read_headers(struct http_connection *connection)
{
    struct http_exchange *exchange = &connection->exchange;
    struct http_request *request = &exchange->request;
    const struct net_server *server = &connection->server->net;
    request_id_choose(connection->id, http_header(request, "X-Request-Id"));
    struct body_framing framing = {0};
    MHD_get_connection_values(connection->mhd, MHD_HEADER_KIND, read_framing, &framing);
    exchange->length = framing.length;
    if (framing.ambiguous) {
        http_fail(request, 400, "malformed",
                  "a request takes one Content-Length, or one Transfer-Encoding of chunked");
        return refuse_body(connection);
    }
    if (!http_each_query(request, decode_query, NULL))
        http_fail(request, 400, "malformed", "the query holds a NUL character (%%00)");
    else
        route_request(connection);
    bool late = server->state != NET_SERVING && net_now(server) >= server->grace_end;
    if (!exchange->answered && late && exchange->route->need != ACCESS_PROBE)
        http_fail_unready(request);
    if (!exchange->answered && exchange->length != MHD_SIZE_UNKNOWN)
        check_size(request, exchange->length);
    struct service_error error;
    if (!exchange->answered && exchange->route->runs && exchange->length > HTTP_READ_SIZE &&
        !service_check_queue(request->service, request->parameters[0], &error))
        http_fail_service(request, &error);
    size_t skipped = exchange->status == 503 ? SKIPPED_BODY_IF_BUSY : SKIPPED_BODY;
    if (exchange->answered && (exchange->length > skipped || http_header(request, "Expect")))
        return refuse_body(connection);
    return MHD_YES;
}

/* Room follows what has come, never just what was promised: else clients that send next to nothing
 * could claim all of --memory. With a known length it grows in few steps, to copy little. */
static void grow_body(struct http_exchange *exchange, size_t needed)
{
    struct http_request *request = &exchange->request;
    size_t most = exchange->length == MHD_SIZE_UNKNOWN ? needed + needed / 2 : needed * 16;
    size_t capacity = MIN(most, MIN(exchange->length, body_limit(request->endpoint)));
    struct service_error error;
    if (!service_reserve(request->service, capacity - exchange->capacity, &error)) {
        http_fail_service(request, &error);
        return;
    }
    exchange->capacity = capacity;
    char *body = realloc(exchange->body, capacity + 1);
    if (body)
        request->body = exchange->body = body;
    else
        http_fail_no_memory(request);
}

/* A large body lies in fresh pages. Asking for them in batches, just ahead of the bytes, is quicker
 * than faulting on each. */
static void map_ahead(const struct http_exchange *exchange, size_t size)
{
    enum { LARGE = 4 << 20, BATCH = 256 << 10 };
    size_t at = exchange->request.body_size + size;
    size_t to_batch = -(uintptr_t)(exchange->body + at) % BATCH;
    if (exchange->length > LARGE && to_batch < size && at + to_batch + BATCH <= exchange->capacity)
        madvise(exchange->body + at + to_batch, BATCH, MADV_POPULATE_WRITE);
}

static void free_body(struct http_exchange *exchange)
{
    free(exchange->body);
    if (exchange->capacity)
        service_release(exchange->request.service, exchange->capacity);
    exchange->body = NULL;
    exchange->capacity = 0;
}

/* libmicrohttpd cannot answer in the middle of a body, so after a refusal the rest is skipped. */
static void read_body(struct http_connection *connection, const char *data, size_t size)
{
    struct http_exchange *exchange = &connection->exchange;
    struct http_request *request = &exchange->request;
    if (exchange->answered || !access_needs_token(exchange->route->need))
        return;
    size_t needed = request->body_size + size;
    check_size(request, needed);
    if (!exchange->answered && needed > exchange->capacity)
        grow_body(exchange, needed);
    if (exchange->answered) {
        free_body(exchange);
        return;
    }
    map_ahead(exchange, size);
    memcpy(exchange->body + request->body_size, data, size);
    exchange->body[needed] = '\0';
    request->body_size = needed;
    connection_progress(connection, size);
}

static void dispatch(struct http_connection *connection)
{
    struct http_exchange *exchange = &connection->exchange;
    if (!exchange->answered)
        exchange->route->handle(&exchange->request);
    if (!exchange->answered)
        connection_suspend(connection);
    else if (exchange->status == 503)
        connection_pace_refusal(connection);
}

void *request_begin(void *server, const char *target, struct MHD_Connection *mhd)
{
    (void)target;
    const struct endpoint *endpoint = &((struct http_server *)server)->net.endpoint;
    struct http_connection *connection =
        MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!connection)
        return NULL;
    connection->exchange = (struct http_exchange){
        .request = {.service = endpoint->service, .endpoint = endpoint, .body = ""},
        .started_ns = uv_hrtime(),
    };
    connection_enter(connection, PHASE_READING);
    return connection;
}

enum MHD_Result request_continue(void *server, struct MHD_Connection *mhd, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **context)
{
    (void)server, (void)mhd, (void)version;
    struct http_connection *connection = *context;
    if (!connection || connection->dropped)
        return MHD_NO;
    struct http_exchange *exchange = &connection->exchange;
    if (!exchange->method) {
        exchange->method = method;
        read_target(exchange, path);
        return read_headers(connection);
    }
    if (data) {
        if (*size)
            read_body(connection, data, *size);
        *size = 0;
        return MHD_YES;
    }
    if (connection->phase == PHASE_READING)
        dispatch(connection);
    if (exchange->answered)
        free_body(exchange);
    return connection->phase == PHASE_WORKING ? MHD_YES : send_answer(connection);
}

void request_end(void *server, struct MHD_Connection *mhd, void **context,
                 enum MHD_RequestTerminationCode why)
{
    (void)server, (void)mhd, (void)why;
    struct http_connection *connection = *context;
    if (!connection)
        return;
    struct http_exchange *exchange = &connection->exchange;
    free_body(exchange);
    MHD_destroy_response(exchange->response);
    if (exchange->charged)
        service_release(exchange->request.service, exchange->charged);
    connection_enter(connection, PHASE_IDLE);
    *context = NULL;
}
