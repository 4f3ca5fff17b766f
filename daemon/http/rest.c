/* The table of REST routes, and those that concern no model. */
#include "http/rest.h"

#include <stdlib.h>

#include "console/console.h"

static void report_health(struct http_request *request)
{
    http_reply_json(request, 200, json_pack("{ss}", "status", "ok"));
}

static void report_readiness(struct http_request *request)
{
    if (service_ready(request->service))
        http_reply_json(request, 200, json_pack("{ss}", "status", "ready"));
    else
        http_fail(request, 503, "draining", "the server is shutting down");
}

static void report_metrics(struct http_request *request)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (out)
        service_write_metrics(request->service, out);
    if (out && fclose(out) == 0) {
        http_reply(request, 200, "text/plain; version=0.0.4; charset=utf-8", text, size, free,
                   text);
    } else {
        free(text);
        http_fail_no_memory(request);
    }
}

static void send_console(struct http_request *request)
{
    const console_file *file = console_find(request->path);
    if (!file) {
        http_fail(request, 404, "not_found", "the console has no file %s", request->path);
        return;
    }
    http_add_header(request, "Content-Security-Policy", CONSOLE_POLICY);
    http_add_header(request, "X-Content-Type-Options", "nosniff");
    http_add_header(request, "Cache-Control", "no-cache");
    http_reply(request, 200, file->type, file->data, file->size, NULL, NULL);
}

const struct http_route rest_routes[] = {
    {"POST", "/models/*/run", ACCESS_RUN, rest_run, .runs = true},
    {"GET", "/models", ACCESS_RUN, rest_list},
    {"POST", "/models", ACCESS_MANAGE, rest_upload},
    {"GET", "/models/*", ACCESS_RUN, rest_describe},
    {"DELETE", "/models/*", ACCESS_MANAGE, rest_delete},
    {"GET", "/models/*/example", ACCESS_RUN, rest_example},
    {"PUT", "/models/*/sessions/*", ACCESS_RUN, rest_start_session},
    {"DELETE", "/models/*/sessions/*", ACCESS_RUN, rest_end_session},
    {"PUT", "/names/*", ACCESS_MANAGE, rest_set_name},
    {"DELETE", "/names/*", ACCESS_MANAGE, rest_drop_name},
    {"GET", "/healthz", ACCESS_PROBE, report_health},
    {"GET", "/readyz", ACCESS_PROBE, report_readiness},
    {"GET", "/metrics", ACCESS_RUN, report_metrics},
    {"GET", "/", ACCESS_PUBLIC, send_console},
    {"GET", "/console/*", ACCESS_PUBLIC, send_console},
    {0},
};
