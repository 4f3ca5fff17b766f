/* The REST routes for models, names and sessions. */
#include "http/rest.h"

#include <stdlib.h>
#include <string.h>

#define MAX_NAME_BODY 4096

/* Steals both. The result is NULL if either is, so that a failure reaches http_reply_json. */
static json_t *append(json_t *array, json_t *item)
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
            shape = append(shape, json_integer(tensor->shape[axis]));
        list = append(list, json_pack("{ss ss so}", "name", tensor->name, "dtype",
                                      tosa_dtype_name(tensor->dtype), "shape", shape));
    }
    return list;
}

static json_t *describe_model(const struct service_model *model)
{
    const tosa_signature *signature = &model->signature;
    return json_pack("{ss ss so so}", "id", model->id, "tosa_version", model->version, "inputs",
                     describe_tensors(signature->n_inputs, signature->inputs), "outputs",
                     describe_tensors(signature->n_outputs, signature->outputs));
}

static json_t *describe_entry(const struct service_entry *entry)
{
    json_t *names = json_array();
    for (size_t i = 0; i < entry->n_names; i++)
        names = append(names, json_string(entry->names[i]));
    return json_pack("{ss so sI sb sb}", "id", entry->id, "names", names, "size",
                     (json_int_t)entry->size, "fixed", entry->fixed, "loaded", entry->loaded);
}

/* Answers, and returns true, if the job failed. */
static bool failed(struct http_request *request, const struct service_reply *reply)
{
    if (reply->error)
        http_fail_service(request, reply->error);
    return reply->error;
}

static void send_nothing(void *request, const struct service_reply *reply)
{
    if (!failed(request, reply))
        http_reply_empty(request, 204);
}

static void send_uploaded(void *request, const struct service_reply *reply)
{
    if (reply->error) {
        rest_fail_body(request, reply->error, false);
        return;
    }
    char location[sizeof "/models/" + SERVICE_ID_LENGTH];
    snprintf(location, sizeof location, "/models/%s", reply->model->id);
    http_add_header(request, "Location", location);
    http_reply_json(request, reply->created ? 201 : 200, describe_model(reply->model));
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
    http_await(request, service_upload(request->service, request->body, request->body_size,
                                       http_query(request, "name"), send_uploaded, request));
}

static void send_list(void *request, const struct service_reply *reply)
{
    if (failed(request, reply))
        return;
    json_t *list = json_array();
    for (size_t i = 0; i < reply->n_entries; i++)
        list = append(list, describe_entry(&reply->entries[i]));
    http_reply_json(request, 200, list);
}

void rest_list(struct http_request *request)
{
    http_await(request, service_list(request->service, send_list, request));
}

static void send_model(void *request, const struct service_reply *reply)
{
    if (!failed(request, reply))
        http_reply_json(request, 200, describe_model(reply->model));
}

void rest_describe(struct http_request *request)
{
    http_await(request,
               service_describe(request->service, request->parameters[0], send_model, request));
}

void rest_delete(struct http_request *request)
{
    http_await(request,
               service_delete(request->service, request->parameters[0], send_nothing, request));
}

static void send_name(void *context, const struct service_reply *reply)
{
    struct http_request *request = context;
    if (!failed(request, reply))
        http_reply_json(
            request, 200,
            json_pack("{ss ss}", "name", request->parameters[0], "id", reply->model->id));
}

void rest_set_name(struct http_request *request)
{
    if (request->body_size > MAX_NAME_BODY) {
        http_fail(request, 413, "too_large", "the body for a name is limited to %d bytes",
                  MAX_NAME_BODY);
        return;
    }
    size_t size = request->body_size;
    char *text = tosa_text_decode(request->body, &size);
    if (!text) {
        http_fail_no_memory(request);
        return;
    }
    json_error_t error;
    json_t *body = json_loadb(text, size, JSON_REJECT_DUPLICATES, &error);
    free(text);
    const char *reference = json_string_value(json_object_get(body, "id"));
    if (!body)
        http_fail(request, 400, "malformed",
                  "the body must be {\"id\": MODEL}, but at line %d, column %d: %s", error.line,
                  error.column, error.text);
    else if (!reference)
        http_fail(request, 400, "malformed", "the body must be {\"id\": MODEL}, with a string");
    else
        http_await(request, service_set_name(request->service, request->parameters[0], reference,
                                             send_name, request));
    json_decref(body);
}

void rest_drop_name(struct http_request *request)
{
    http_await(request,
               service_drop_name(request->service, request->parameters[0], send_nothing, request));
}

static void send_session(void *context, const struct service_reply *reply)
{
    struct http_request *request = context;
    if (!failed(request, reply))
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
                                            request->parameters[1], send_nothing, request));
}
