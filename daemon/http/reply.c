/* Makes a route's answer into a response, and records it. */
#include "http/connection.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/status.h"
#include "util/log.h"

void http_add_header(struct http_request *request, const char *name, const char *value)
{
    struct http_connection *connection = connection_of(request);
    size_t *used = &connection->exchange.headers_size;
    size_t name_size = strlen(name) + 1, value_size = strlen(value) + 1;
    if (name_size + value_size > sizeof connection->headers - *used) {
        log_line(LOG_ERR, "request %s: no room for the header %s", connection->id, name);
        return;
    }
    memcpy(mempcpy(connection->headers + *used, name, name_size), value, value_size);
    *used += name_size + value_size;
}

static bool add(struct MHD_Response *response, const char *name, const char *value)
{
    return MHD_add_response_header(response, name, value) == MHD_YES;
}

static bool add_sharing_headers(const struct http_request *request, struct MHD_Response *response)
{
    const char *origin = http_header(request, "Origin");
    if (!origin || !access_shares_with(request->endpoint->access, origin))
        return true;
    return add(response, "Access-Control-Allow-Origin", origin) &&
           add(response, "Access-Control-Expose-Headers", "*") && add(response, "Vary", "Origin");
}

static bool add_headers(const struct http_connection *connection, struct MHD_Response *response,
                        const char *type)
{
    const struct http_exchange *exchange = &connection->exchange;
    const char *name = connection->headers, *end = name + exchange->headers_size;
    while (name < end) {
        const char *value = name + strlen(name) + 1;
        if (!add(response, name, value))
            return false;
        name = value + strlen(value) + 1;
    }
    return (!type || add(response, "Content-Type", type)) &&
           add(response, "X-Request-Id", connection->id) &&
           (exchange->status != 401 || add(response, "WWW-Authenticate", "Bearer")) &&
           (exchange->status != 503 || add(response, "Retry-After", "1")) &&
           (connection->server->net.state == NET_SERVING || add(response, "Connection", "close")) &&
           add_sharing_headers(&exchange->request, response);
}

static void record(const struct http_connection *connection)
{
    const struct http_exchange *exchange = &connection->exchange;
    net_record(
        exchange->request.endpoint,
        &(struct net_record){
            .id = connection->id,
            .protocol = SERVICE_HTTP,
            .method = exchange->method,
            .path = exchange->request.path,
            .peer = MHD_get_connection_info(connection->mhd, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
                        ->client_addr,
            .reference = exchange->request.reference,
            .subject = &exchange->request.subject,
            .runs = exchange->route && exchange->route->runs,
            .status = exchange->status,
            .error = exchange->error,
            .bytes_in = exchange->request.body_size,
            .bytes_out = exchange->response_size,
            .started_ns = exchange->started_ns,
        });
}

/* Without a response, for want of memory, the connection closes. */
static void conclude(struct http_connection *connection, struct MHD_Response *response,
                     const char *type)
{
    if (response && !add_headers(connection, response, type)) {
        MHD_destroy_response(response);
        response = NULL;
    }
    connection->exchange.answered = true;
    connection->exchange.response = response;
    connection->exchange.job = NULL;
    record(connection);
    connection->exchange.error = NULL;
    if (connection->phase == PHASE_WORKING)
        connection_resume(connection);
}

void http_reply(struct http_request *request, int status, const char *type, const void *body,
                size_t size, void (*release)(void *owner), void *owner)
{
    struct http_connection *connection = connection_of(request);
    connection->exchange.status = status;
    connection->exchange.response_size = size;
    if (release) {
        connection->exchange.charged = size;
        service_charge(request->service, size);
    }
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback_cls(size, (void *)body, release, owner);
    if (!response && release)
        release(owner);
    conclude(connection, response, type);
}

void http_reply_file(struct http_request *request, int fd, size_t size)
{
    struct http_connection *connection = connection_of(request);
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    struct MHD_Response *response = copy < 0 ? NULL : MHD_create_response_from_fd64(size, copy);
    if (!response) {
        if (copy >= 0)
            close(copy);
        http_fail_no_memory(request);
        return;
    }
    connection->exchange.status = 200;
    connection->exchange.response_size = size;
    conclude(connection, response, "application/octet-stream");
}

void http_reply_empty(struct http_request *request, int status)
{
    http_reply(request, status, NULL, "", 0, NULL, NULL);
}

void http_fail_no_memory(struct http_request *request)
{
    static const struct service_error error = {SERVICE_BUSY, "no_memory", "out of memory"};
    connection_of(request)->exchange.error = &error;
    static const char body[] = "{\"error\": \"out of memory\", \"code\": \"no_memory\"}\n";
    http_reply(request, 503, "application/json", body, strlen(body), NULL, NULL);
}

/* Frees `text`. No job has claimed room for it, and clients that do not read could pile it up. */
static void send_json(struct http_request *request, int status, char *text, size_t size)
{
    enum { LONG_ANSWER = 16 << 10 }; /* more than any error's */
    struct service_error error;
    if (size > LONG_ANSWER && !service_reserve(request->service, size, &error)) {
        free(text);
        http_fail_service(request, &error);
        return;
    }
    if (size > LONG_ANSWER)
        service_release(request->service, size); /* it is counted from here on */
    http_reply(request, status, "application/json", text, size, free, text);
}

void http_reply_json_text(struct http_request *request, const char *text)
{
    char *copy = strdup(text);
    if (copy)
        send_json(request, 200, copy, strlen(copy));
    else
        http_fail_no_memory(request);
}

void http_reply_json(struct http_request *request, int status, json_t *json)
{
    char *text = json_dumps(json, 0);
    json_decref(json);
    if (!text) {
        http_fail_no_memory(request);
        return;
    }
    size_t size = strlen(text);
    text[size] = '\n';
    send_json(request, status, text, size + 1);
}

void http_reply_list(struct http_request *request, size_t count, const void *items,
                     json_t *(*describe)(const void *items, size_t index))
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    bool printed = out && fputc('[', out) != EOF;
    for (size_t i = 0; printed && i < count; i++) {
        json_t *item = describe(items, i);
        printed = fputs(i ? ", " : "", out) != EOF && json_dumpf(item, out, 0) == 0;
        json_decref(item);
    }
    printed = printed && fputs("]\n", out) != EOF;
    if (out && fclose(out) == 0 && printed) {
        send_json(request, 200, text, size);
    } else {
        free(text);
        http_fail_no_memory(request);
    }
}

static void send_error(struct http_request *request, int status, const struct service_error *error)
{
    connection_of(request)->exchange.error = error;
    http_reply_json(request, status,
                    json_pack("{ss ss}", "error", error->message, "code", error->code));
}

void http_fail_service(struct http_request *request, const struct service_error *error)
{
    send_error(request, net_status_of(error->status).http, error);
}

void http_fail_unready(struct http_request *request)
{
    if (connection_of(request)->server->net.state == NET_SERVING)
        http_fail(request, 503, "starting", "the server is still compiling its named models");
    else
        http_fail(request, 503, "draining", "the server is shutting down");
}

void http_fail(struct http_request *request, int status, const char *code, const char *format, ...)
{
    struct service_error error;
    char sentence[sizeof error.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    service_fail(&error, SERVICE_BAD_REQUEST, code, "%s", sentence);
    send_error(request, status, &error);
}
