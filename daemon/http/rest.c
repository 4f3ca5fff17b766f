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
        http_fail_unready(request);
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
    {"POST", "/models/*/run", rest_run, ACCESS_RUN, .runs = true},
    {"GET", "/models", rest_list, ACCESS_RUN},
    {"POST", "/models", rest_upload, ACCESS_MANAGE},
    {"GET", "/models/*", rest_describe, ACCESS_RUN},
    {"DELETE", "/models/*", rest_delete, ACCESS_MANAGE},
    {"GET", "/models/*/graph", rest_get_graph, ACCESS_RUN},
    {"GET", "/models/*/card", rest_get_card, ACCESS_RUN},
    {"PUT", "/models/*/card", rest_set_card, ACCESS_MANAGE},
    {"DELETE", "/models/*/card", rest_drop_card, ACCESS_MANAGE},
    {"GET", "/models/*/example", rest_example, ACCESS_RUN},
    {"PUT", "/models/*/sessions/*", rest_start_session, ACCESS_RUN},
    {"DELETE", "/models/*/sessions/*", rest_end_session, ACCESS_RUN},
    {"GET", "/names", rest_get_names, ACCESS_RUN},
    {"GET", "/names/*", rest_get_names, ACCESS_RUN},
    {"PUT", "/names/*", rest_set_name, ACCESS_MANAGE},
    {"DELETE", "/names/*", rest_drop_name, ACCESS_MANAGE},
    {"GET", "/healthz", report_health, ACCESS_PROBE},
    {"GET", "/readyz", report_readiness, ACCESS_PROBE},
    {"GET", "/metrics", report_metrics, ACCESS_RUN},
    {"GET", "/", send_console, ACCESS_PUBLIC},
    {"GET", "/console/*", send_console, ACCESS_PUBLIC},
    {0},
};
