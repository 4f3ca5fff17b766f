/* The REST routes for names. */
#include "http/rest.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#define MAX_NAME_BODY 4096

static json_t *describe_name(const void *names, size_t index)
{
    const struct service_name *name = (const struct service_name *)names + index;
    json_t *history = json_array();
    for (size_t i = 0; i < name->n_history; i++) {
        char time[32];
        struct tm fields;
        strftime(time, sizeof time, "%FT%TZ",
                 gmtime_r(&(time_t){name->history[i].time_ms / 1000}, &fields));
        history =
            rest_append(history, json_pack("{ss ss}", "id", name->history[i].id, "time", time));
    }
    return json_pack("{ss ss so}", "name", name->name, "id", name->history->id, "history", history);
}

static void send_names(void *context, const struct service_reply *reply)
{
    struct http_request *request = context;
    if (rest_failed(request, reply))
        return;
    if (request->parameters[0])
        http_reply_json(request, 200, describe_name(reply->names, 0));
    else
        http_reply_list(request, reply->n_names, reply->names, describe_name);
}

void rest_get_names(struct http_request *request)
{
    http_await(request,
               service_list_names(request->service, request->parameters[0], send_names, request));
}

json_t *rest_add_move(json_t *object, const struct service_reply *reply)
{
    json_t *move =
        json_pack("{ss* ss*}", "previous", reply->previous_id, "warning", reply->signature_change);
    if (json_object_update_new(object, move) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static void send_moved(void *context, const struct service_reply *reply)
{
    struct http_request *request = context;
    if (rest_failed(request, reply))
        return;
    json_t *name = json_pack("{ss ss}", "name", request->parameters[0], "id", reply->model->id);
    http_reply_json(request, 200, rest_add_move(name, reply));
}

/* Answers, and returns NULL, if it is not JSON. */
static json_t *read_body(struct http_request *request)
{
    size_t size = request->body_size;
    char *text = tosa_text_decode(request->body, &size);
    if (!text) {
        if (errno == EILSEQ)
            http_fail(request, 400, "malformed", "the body is UTF-16 that is cut or damaged");
        else
            http_fail_no_memory(request);
        return NULL;
    }
    json_error_t error;
    json_t *body = json_loadb(text, size, JSON_REJECT_DUPLICATES, &error);
    free(text);
    if (!body)
        http_fail(request, 400, "malformed",
                  "the body must be {\"id\": MODEL}, but at line %d, column %d: %s", error.line,
                  error.column, error.text);
    return body;
}

void rest_set_name(struct http_request *request)
{
    if (request->body_size > MAX_NAME_BODY) {
        http_fail(request, 413, "too_large", "the body for a name is limited to %d bytes",
                  MAX_NAME_BODY);
        return;
    }
    json_t *body = read_body(request);
    const char *reference = json_string_value(json_object_get(body, "id"));
    if (reference)
        http_await(request, service_set_name(request->service, request->parameters[0], reference,
                                             send_moved, request));
    else if (body)
        http_fail(request, 400, "malformed", "the body must be {\"id\": MODEL}, with a string");
    json_decref(body);
}

void rest_drop_name(struct http_request *request)
{
    http_await(request, service_drop_name(request->service, request->parameters[0],
                                          rest_send_nothing, request));
}
