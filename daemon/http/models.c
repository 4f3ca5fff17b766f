/* The REST routes for models, their cards and their sessions. */
#include "http/rest.h"

#include <stdlib.h>
#include <string.h>

json_t *rest_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *describe_tensors(size_t count, const tosa_tensor tensors[])
{
    json_t *list = json_array();
    for (const tosa_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        json_t *shape = json_array();
        for (int axis = 0; axis < tensor->rank; axis++)
            shape = rest_append(shape, json_integer(tensor->shape[axis]));
        list = rest_append(list, json_pack("{ss ss so}", "name", tensor->name, "dtype",
                                           tosa_dtype_name(tensor->dtype), "shape", shape));
    }
    return list;
}

static json_t *describe_model(const struct service_model *model)
{
    const tosa_signature *signature = &model->signature;
    return json_pack("{ss ss ss so so}", "id", model->id, "format", model->format, "tosa_version",
                     model->version, "inputs",
                     describe_tensors(signature->n_inputs, signature->inputs), "outputs",
                     describe_tensors(signature->n_outputs, signature->outputs));
}

static json_t *describe_entry(const void *entries, size_t index)
{
    const struct service_entry *entry = (const struct service_entry *)entries + index;
    json_t *names = json_array();
    for (size_t i = 0; i < entry->n_names; i++)
        names = rest_append(names, json_string(entry->names[i]));
    return json_pack("{ss so sI sb sb}", "id", entry->id, "names", names, "size",
                     (json_int_t)entry->size, "fixed", entry->fixed, "loaded", entry->loaded);
}

bool rest_failed(struct http_request *request, const struct service_reply *reply)
{
    request->subject = reply->subject;
    if (reply->error)
        http_fail_service(request, reply->error);
    return reply->error;
}

void rest_send_nothing(void *request, const struct service_reply *reply)
{
    if (!rest_failed(request, reply))
        http_reply_empty(request, 204);
}

static void send_uploaded(void *context, const struct service_reply *reply)
{
    struct http_request *request = context;
    request->subject = reply->subject;
    if (reply->error) {
        rest_fail_body(request, reply->error, false);
        return;
    }
    char location[sizeof "/models/" + SERVICE_ID_LENGTH];
    snprintf(location, sizeof location, "/models/%s", reply->model->id);
    http_add_header(request, "Location", location);
    http_reply_json(request, reply->created ? 201 : 200,
                    rest_add_move(describe_model(reply->model), reply));
}

static bool check_upload_option(void *request, const char *key, const char *value)
{
    (void)value;
    if (!strcmp(key, "name"))
        return true;
    http_fail(request, 400, "bad_query", "an upload has no option '%s'; it takes only name", key);
    return false;
}

void rest_upload(struct http_request *request)
{
    if (!http_each_query(request, check_upload_option, request) || rest_refuse_encoded(request))
        return;
    if (request->body_size == 0 ||
        media_type_is(http_header(request, "Content-Type"), "multipart/form-data")) {
        http_fail(request, 400, "malformed",
                  "the body must be the graph's file itself; with curl, use --data-binary @FILE");
        return;
    }
    request->reference = http_query(request, "name");
    http_await(request, service_upload(request->service, request->body, request->body_size,
                                       request->reference, send_uploaded, request));
}

static void send_list(void *request, const struct service_reply *reply)
{
    if (!rest_failed(request, reply))
        http_reply_list(request, reply->n_entries, reply->entries, describe_entry);
}

void rest_list(struct http_request *request)
{
    http_await(request, service_list(request->service, send_list, request));
}

static void send_model(void *request, const struct service_reply *reply)
{
    if (!rest_failed(request, reply))
        http_reply_json(request, 200, describe_model(reply->model));
}

void rest_describe(struct http_request *request)
{
    http_await(request,
               service_describe(request->service, request->parameters[0], send_model, request));
}

void rest_delete(struct http_request *request)
{
    http_await(request, service_delete(request->service, request->parameters[0], rest_send_nothing,
                                       request));
}

static void send_graph(void *request, const struct service_reply *reply)
{
    if (rest_failed(request, reply))
        return;
    http_add_header(request, "X-Model-Id", reply->subject.id);
    http_add_header(request, "X-Content-Type-Options", "nosniff");
    http_reply_file(request, reply->fd, reply->size);
}

void rest_get_graph(struct http_request *request)
{
    http_await(request,
               service_open_graph(request->service, request->parameters[0], send_graph, request));
}

/* Cards */

static void send_card(void *request, const struct service_reply *reply)
{
    if (!rest_failed(request, reply))
        http_reply_json_text(request, tosa_card_describe(reply->model->card)->json);
}

void rest_get_card(struct http_request *request)
{
    http_await(request,
               service_describe(request->service, request->parameters[0], send_card, request));
}

/* curl sends an empty body for a file that it cannot read, and that must not wipe a card. */
void rest_set_card(struct http_request *request)
{
    if (rest_refuse_encoded(request))
        return;
    if (request->body_size == 0)
        http_fail(request, 400, "malformed",
                  "the body must be the card's JSON; DELETE removes a card");
    else
        http_await(request,
                   service_set_card(request->service, request->parameters[0], request->body,
                                    request->body_size, send_card, request));
}

void rest_drop_card(struct http_request *request)
{
    http_await(request, service_set_card(request->service, request->parameters[0], NULL, 0,
                                         rest_send_nothing, request));
}

/* Sessions */

static void send_session(void *context, const struct service_reply *reply)
{
    struct http_request *request = context;
    if (!rest_failed(request, reply))
        http_reply_json(
            request, reply->created ? 201 : 200,
            json_pack("{ss ss}", "model", reply->model->id, "session", request->parameters[1]));
}

void rest_start_session(struct http_request *request)
{
    http_await(request, service_start_session(request->service, request->parameters[0],
                                              request->parameters[1], send_session, request));
}

void rest_end_session(struct http_request *request)
{
    http_await(request, service_end_session(request->service, request->parameters[0],
                                            request->parameters[1], rest_send_nothing, request));
}
