/* Finds a request's route, and whether the client may use it. */
#include "http/connection.h"

#include <string.h>

static const struct http_route *const tables[] = {rest_routes, v2_routes};

static bool path_matches(const char *pattern, const char *path)
{
    for (; *pattern; pattern++) {
        size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;
        if (length == 0)
            return false;
        path += length;
    }
    return !*path;
}

/* The path matches the route, and fits in `segments`. */
static void take_parameters(struct http_connection *connection)
{
    struct http_request *request = &connection->exchange.request;
    const char **parameter = request->parameters;
    char *at = connection->segments;
    memcpy(at, request->path, strlen(request->path) + 1);
    for (const char *pattern = connection->exchange.route->path; *pattern; pattern++) {
        size_t length = *pattern == '*' ? strcspn(at, "/") : 1;
        if (*pattern == '*') {
            at[length] = '\0';
            MHD_http_unescape(at);
            *parameter++ = at;
        }
        at += length;
    }
    if (access_needs_token(connection->exchange.route->need))
        request->reference = request->parameters[0];
}

#define METHODS_SIZE sizeof "GET, HEAD, POST, PUT, DELETE"

/* If there is none, `methods` lists those that the path does have. */
static const struct http_route *find_route(const char *method, const char *path,
                                           char methods[METHODS_SIZE])
{
    size_t used = 0;
    methods[0] = '\0';
    if (!strcmp(method, "HEAD"))
        method = "GET";
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++) {
        for (const struct http_route *route = tables[i]; route->path; route++) {
            if (!path_matches(route->path, path))
                continue;
            if (!strcmp(route->method, method))
                return route;
            if (!strstr(methods, route->method))
                used += snprintf(methods + used, METHODS_SIZE - used, "%s%s", used ? ", " : "",
                                 strcmp(route->method, "GET") ? route->method : "GET, HEAD");
        }
    }
    return NULL;
}

/* A browser asks this before it lets a page of another origin send a request. */
static void answer_options(struct http_request *request, const char *methods)
{
    http_add_header(request, "Allow", methods);
    http_add_header(request, "Access-Control-Allow-Methods", methods);
    http_add_header(request, "Access-Control-Allow-Headers", "Authorization, *");
    http_add_header(request, "Access-Control-Max-Age", "600");
    http_reply_empty(request, 204);
}

static void answer_unrouted(struct http_request *request, const char *method, const char *methods)
{
    if (!*methods) {
        http_fail(request, 404, "not_found", "there is no route %s; /openapi.json lists them all",
                  request->path);
    } else if (!strcmp(method, "OPTIONS")) {
        answer_options(request, methods);
    } else {
        http_add_header(request, "Allow", methods);
        http_fail(request, 405, "method_not_allowed", "%s takes %s, not %s", request->path, methods,
                  method);
    }
}

static bool check_access(const struct http_exchange *exchange, struct service_error *error)
{
    const struct http_request *request = &exchange->request;
    char authority[HTTP_MAX_PATH]; /* which takes the place of the Host */
    if (exchange->authority)
        snprintf(authority, sizeof authority, "%.*s", (int)strcspn(exchange->authority, "/"),
                 exchange->authority);
    return access_check(request->endpoint->access,
                        exchange->route ? exchange->route->need : ACCESS_PUBLIC,
                        &(struct access_request){
                            .authorization = http_header(request, "Authorization"),
                            .host = exchange->authority ? authority : http_header(request, "Host"),
                            .origin = http_header(request, "Origin"),
                        },
                        error);
}

void route_request(struct http_connection *connection)
{
    struct http_exchange *exchange = &connection->exchange;
    struct http_request *request = &exchange->request;
    char methods[METHODS_SIZE];
    exchange->route = find_route(exchange->method, request->path, methods);
    struct service_error error;
    if (!check_access(exchange, &error))
        http_fail_service(request, &error);
    else if (strlen(request->path) > HTTP_MAX_PATH)
        http_fail(request, 414, "too_large", "the path is longer than %d bytes", HTTP_MAX_PATH);
    else if (strstr(request->path, "%00"))
        http_fail(request, 400, "malformed", "the path holds a NUL character (%%00)");
    else if (!exchange->route)
        answer_unrouted(request, exchange->method, methods);
    else
        take_parameters(connection);
}
