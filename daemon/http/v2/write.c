/* The protocol's response messages as /v2 answers. */
#include <stdlib.h>
#include <string.h>

#include "http/v2/exchange.h"
#include "http/v2/json.h"
#include "oip/tensor.h"

#define PUNCTUATION 16 /* bytes around a tensor's data, or around the list of tensors */

/* Runs. jansson writes all but the numbers, which go straight into the answer. */

static json_t *describe_run(const Inference__ModelInferResponse *response)
{
    return json_pack("{s:s, s:s, s:s*, s:{s:s}}", "model_name", response->model_name,
                     "model_version", response->model_version, "id",
                     *response->id ? response->id : NULL, "parameters",
                     response->parameters[0]->key, response->parameters[0]->value->string_param);
}

static json_t *list_classes(const Inference__InferTensorContents *contents)
{
    json_t *list = json_array();
    for (size_t i = 0; i < contents->n_bytes_contents; i++) {
        ProtobufCBinaryData text = contents->bytes_contents[i];
        if (json_array_append_new(list, json_stringn((char *)text.data, text.len))) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static json_t *describe_output(const struct v2_exchange *exchange,
                               const Inference__ModelInferResponse *response, size_t index)
{
    oip_output output = *response->outputs[index];
    const Inference__InferTensorContents *classes = output.contents;
    output.contents = NULL;
    json_t *object = v2_json_of(&output.base);
    json_int_t size = response->raw_output_contents[index].len;
    int failed = json_object_del(object, "parameters");
    if (v2_wants_binary(exchange, output.name, index))
        failed =
            json_object_set_new(object, "parameters", json_pack("{s:I}", "binary_data_size", size));
    else if (classes)
        failed = json_object_set_new(object, "data", list_classes(classes));
    if (failed)
        json_decref(object);
    return failed ? NULL : object;
}

static bool is_binary(const json_t *output)
{
    return json_object_get(output, "parameters");
}

static bool lacks_numbers(const json_t *output)
{
    return !is_binary(output) && !json_object_get(output, "data");
}

static size_t bound_run(const Inference__ModelInferResponse *response, const json_t *head,
                        const json_t *outputs)
{
    size_t bound = json_dumpb(head, NULL, 0, JSON_COMPACT) + PUNCTUATION;
    for (size_t i = 0; i < response->n_outputs; i++) {
        const json_t *output = json_array_get(outputs, i);
        bound += json_dumpb(output, NULL, 0, JSON_COMPACT) + PUNCTUATION;
        if (is_binary(output)) {
            bound += response->raw_output_contents[i].len;
        } else if (lacks_numbers(output)) {
            tosa_tensor tensor = oip_view_output(response, i);
            bound += tosa_json_data_bound(&tensor);
        }
    }
    return bound;
}

/* Leaves out the closing brace, so that members can follow. NULL if there is no memory. */
static char *write_open_object(char *out, const char *end, const json_t *object)
{
    size_t size = json_dumpb(object, out, end - out, JSON_COMPACT);
    return size && size <= (size_t)(end - out) ? out + size - 1 : NULL;
}

static char *write_json(char *out, const char *end, const Inference__ModelInferResponse *response,
                        const json_t *head, const json_t *outputs)
{
    if (!(out = write_open_object(out, end, head)))
        return NULL;
    out = stpcpy(out, ",\"outputs\":[");
    for (size_t i = 0; i < response->n_outputs; i++) {
        if (!(out = write_open_object(out, end, json_array_get(outputs, i))))
            return NULL;
        if (lacks_numbers(json_array_get(outputs, i))) {
            tosa_tensor tensor = oip_view_output(response, i);
            out = tosa_json_write_data(stpcpy(out, ",\"data\":"), &tensor);
        }
        out = stpcpy(out, i + 1 < response->n_outputs ? "}," : "}");
    }
    return stpcpy(out, "]}");
}

static bool write_body(struct v2_exchange *exchange, const Inference__ModelInferResponse *response,
                       const json_t *head, const json_t *outputs)
{
    size_t bound = bound_run(response, head, outputs);
    char *body = exchange->answer = malloc(bound);
    char *json_end = body ? write_json(body, body + bound, response, head, outputs) : NULL;
    if (!json_end)
        return false;
    char *out = json_end;
    for (size_t i = 0; i < response->n_outputs; i++)
        if (is_binary(json_array_get(outputs, i))) {
            ProtobufCBinaryData raw = response->raw_output_contents[i];
            out = raw.len ? mempcpy(out, raw.data, raw.len) : out;
            exchange->answer_json_size = json_end - body;
        }
    exchange->answer_size = out - body;
    return true;
}

static bool write_run(struct v2_exchange *exchange, const Inference__ModelInferResponse *response)
{
    json_t *head = describe_run(response), *outputs = json_array();
    bool written = head && outputs;
    for (size_t i = 0; written && i < response->n_outputs; i++)
        written = json_array_append_new(outputs, describe_output(exchange, response, i)) == 0;
    written = written && write_body(exchange, response, head, outputs);
    json_decref(head);
    json_decref(outputs);
    return written;
}

/* The rest */

/* The answers to /config and /index are the only field of their message. */
static json_t *unwrap(json_t *object)
{
    json_t *inner = json_object_get(object, "config");
    inner = inner ? inner : json_object_get(object, "models");
    return inner ? inner : object;
}

/* HTTP says no with a status. */
static bool refuse_as_unready(const struct v2_exchange *exchange, struct service_error *error)
{
    if (!exchange->model)
        return service_fail(error, SERVICE_BUSY, "draining", "the server is shutting down");
    return service_fail(error, SERVICE_NOT_FOUND, "not_found", "there is no model '%s'%s",
                        exchange->model, exchange->version ? " of that version" : "");
}

bool v2_write(struct oip_call *call, ProtobufCMessage *response, struct service_error *error)
{
    struct v2_exchange *exchange = (struct v2_exchange *)call;
    if (response->descriptor == &inference__model_infer_response__descriptor)
        return write_run(exchange, (Inference__ModelInferResponse *)response) ||
               service_fail_no_memory(error);
    json_t *object = v2_json_of(response);
    bool unready = json_is_false(json_object_get(object, "ready"));
    exchange->answer = json_dumps(unwrap(object), JSON_COMPACT);
    json_decref(object);
    if (!exchange->answer)
        return service_fail_no_memory(error);
    exchange->answer_size = strlen(exchange->answer);
    return !unready || refuse_as_unready(exchange, error);
}
