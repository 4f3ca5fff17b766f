/* A /v2 request's path, JSON and binary tensors as the protocol's request message. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "http/rest.h"
#include "http/v2/envelope.h"
#include "http/v2/exchange.h"
#include "http/v2/json.h"
#include "oip/field.h"
#include "oip/tensor.h"

static json_t *parameter(const json_t *object, const char *key)
{
    return json_object_get(json_object_get(object, "parameters"), key);
}

static json_t *element(const struct v2_exchange *exchange, const char *list, size_t index)
{
    return json_array_get(json_object_get(exchange->envelope, list), index);
}

/* The path */

static void set_string(ProtobufCMessage *message, const char *name, const char *other_name,
                       const char *value)
{
    for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        if (strcmp(field->name, name) == 0 || strcmp(field->name, other_name) == 0)
            *(const char **)field_member(message, field) = value ? value : "";
    }
}

/* Runs */

static bool is_run(const struct v2_exchange *exchange)
{
    return exchange->type == &inference__model_infer_request__descriptor;
}

bool v2_wants_binary(const struct v2_exchange *exchange, const char *name, size_t index)
{
    size_t asked = oip_find_output(&exchange->call, name, index);
    json_t *own = parameter(element(exchange, "outputs", asked), "binary_data");
    if (json_is_boolean(own))
        return json_is_true(own);
    return exchange->call.bare ? exchange->json_length != NULL
                               : json_is_true(parameter(exchange->envelope, "binary_data_output"));
}

static bool has_text_answer(const struct v2_exchange *exchange)
{
    const Inference__ModelInferRequest *request = exchange->call.request;
    for (size_t i = 0; i < request->n_outputs; i++)
        if (!v2_wants_binary(exchange, request->outputs[i]->name, i))
            return true;
    return !request->n_outputs && !v2_wants_binary(exchange, "", 0);
}

/* Each input has a shape and one source of data, and the binary ones use up the body. */
static bool check_inputs(struct v2_exchange *exchange, struct service_error *error)
{
    const Inference__ModelInferRequest *request = exchange->call.request;
    size_t total = exchange->call.body_size - exchange->json_size, left = total;
    exchange->starts = scratch_take(&exchange->call.scratch, request->n_inputs, sizeof(size_t));
    if (!exchange->starts)
        return false;
    for (size_t i = 0; i < request->n_inputs; i++) {
        const char *name = request->inputs[i]->name;
        json_t *input = element(exchange, "inputs", i);
        json_t *size = parameter(input, "binary_data_size");
        if (!json_is_array(json_object_get(input, "shape")))
            return OIP_BAD_REQUEST(error, "input '%s' has no shape", name);
        json_t *data = json_object_get(input, "data");
        if (json_is_integer(size) == json_is_integer(data))
            return OIP_BAD_REQUEST(error, "input '%s' needs either data or a binary_data_size",
                                   name);
        if ((uint64_t)json_integer_value(size) > left)
            return OIP_BAD_REQUEST(error,
                                   "input '%s' has a binary_data_size of %lld, but %zu bytes are "
                                   "left for it after the JSON",
                                   name, json_integer_value(size), left);
        exchange->starts[i] = json_is_integer(data) ? (size_t)json_integer_value(data)
                                                    : exchange->call.body_size - left;
        left -= json_integer_value(size);
    }
    return !left || OIP_BAD_REQUEST(error, "%zu bytes follow the JSON, but the inputs take %zu",
                                    total, total - left);
}

/* Of an input that is binary; else NULL. */
static json_t *binary_size(const struct v2_exchange *exchange, size_t index)
{
    json_t *size = parameter(element(exchange, "inputs", index), "binary_data_size");
    return json_is_integer(size) ? size : NULL;
}

bool v2_add_input(struct oip_call *call, size_t index, tosa_array array,
                  const struct service_reading *reading, struct service_error *error)
{
    const struct v2_exchange *exchange = (struct v2_exchange *)call;
    const char *name = ((Inference__ModelInferRequest *)call->request)->inputs[index]->name;
    size_t start = exchange->starts[index];
    const json_t *size = binary_size(exchange, index);
    array.data = (const char *)call->body + start;
    array.size = json_integer_value(size);
    tosa_error cause;
    bool added = size ? tosa_inputs_add(reading->inputs, name, &array, &cause)
                      : tosa_inputs_add_json(reading->inputs, name, array.rank, array.shape,
                                             call->body, exchange->json_size, &start, &cause);
    return added || service_fail_tosa(error, &cause);
}

/* In JSON they are strings of base64, in a list that may be nested. */
bool v2_find_files(struct oip_call *call, size_t index, size_t count, struct picture_file files[],
                   struct service_error *error)
{
    const struct v2_exchange *exchange = (struct v2_exchange *)call;
    const char *name = ((Inference__ModelInferRequest *)call->request)->inputs[index]->name;
    const char *text = call->body;
    size_t at = exchange->starts[index], found = 0;
    const json_t *size = binary_size(exchange, index);
    if (size)
        return oip_split_files(name, text + at, json_integer_value(size), count, files, error);
    for (int depth = 0; depth || at == exchange->starts[index];) {
        if (text[at] == '"' && found < count) {
            struct picture_file *file = &files[found++];
            file->bytes =
                v2_read_base64(text, exchange->json_size, &at, &call->scratch, &file->size);
            if (call->scratch.failed)
                return service_fail_no_memory(error);
            if (!file->bytes)
                return OIP_BAD_REQUEST(error, "element %zu of input '%s' is not base64", found - 1,
                                       name);
        } else if (strchr("[], \t\r\n", text[at])) {
            depth += (text[at] == '[') - (text[at] == ']');
            at++;
        } else {
            found = SIZE_MAX;
            break;
        }
    }
    return found == count ||
           OIP_BAD_REQUEST(error,
                           "the data of input '%s' must be %zu strings, each a picture in base64",
                           name, count);
}

/* A body with no envelope is read as REST would. */
static struct rest_body bare_body(const struct v2_exchange *exchange)
{
    const struct oip_call *call = &exchange->call;
    return (struct rest_body){exchange->json_length ? REST_RAW_TYPE : exchange->media_type,
                              call->body, call->body_size};
}

bool v2_add_bare(struct oip_call *call, const struct service_reading *reading,
                 struct service_error *error)
{
    struct rest_body body = bare_body((struct v2_exchange *)call);
    return rest_read_inputs(&body, reading, error);
}

/* Loads */

static bool decode_files(struct v2_exchange *exchange, struct service_error *error)
{
    struct oip_call *call = &exchange->call;
    Inference__RepositoryModelLoadRequest *request = call->request;
    for (size_t i = 0; i < request->n_parameters; i++) {
        const char *key = request->parameters[i]->key;
        const char *digits = json_string_value(parameter(exchange->envelope, key));
        if (!oip_is_file(key) || !digits)
            continue;
        size_t at = strtoull(digits, NULL, 10);
        ProtobufCBinaryData file;
        file.data = v2_read_base64(call->body, exchange->json_size, &at, &call->scratch, &file.len);
        if (!file.data)
            return OIP_BAD_REQUEST(error, "the parameter '%s' is not base64", key);
        Inference__ModelRepositoryParameter *value = request->parameters[i]->value;
        value->parameter_choice_case =
            INFERENCE__MODEL_REPOSITORY_PARAMETER__PARAMETER_CHOICE_BYTES_PARAM;
        value->bytes_param = file;
    }
    return true;
}

/* The body */

/* A JSON file that starts with a byte-order mark may be UTF-16. */
static bool unmark(struct oip_call *call, struct service_error *error)
{
    if (!call->body_size || *(const uint8_t *)call->body < 0x80)
        return true;
    /* Two bytes of UTF-16 become at most three. */
    if (!scratch_reserve(&call->scratch, call->body_size + call->body_size / 2))
        return false;
    char *text = tosa_text_decode(call->body, &call->body_size);
    if (!text)
        return errno == EILSEQ ? service_fail(error, SERVICE_BAD_REQUEST, "malformed",
                                              "the body is UTF-16 that is cut or damaged")
                               : service_fail_no_memory(error);
    free(call->new_body);
    call->body = call->new_body = text;
    return true;
}

/* A length of 0 is Triton's way to say that the body is raw input and nothing else. A picture needs
 * no such word. */
static bool split_body(struct v2_exchange *exchange, struct service_error *error)
{
    struct oip_call *call = &exchange->call;
    const char *length = exchange->json_length;
    struct rest_body body = bare_body(exchange);
    if (length) {
        char *end;
        exchange->json_size = strtoull(length, &end, 10);
        if (!isdigit((unsigned char)*length) || *end || exchange->json_size > body.size)
            return OIP_BAD_REQUEST(error, V2_JSON_LENGTH " is '%s', but the body has %zu bytes",
                                   length, body.size);
        if (!exchange->json_size && media_type_is(exchange->media_type, "application/json"))
            return OIP_BAD_REQUEST(error, V2_JSON_LENGTH " is 0, but the Content-Type is JSON");
    }
    call->pictures = is_run(exchange) && rest_may_hold_pictures(&body);
    call->bare = length ? !exchange->json_size : call->pictures;
    if (length || call->bare)
        return true;
    bool unmarked = unmark(call, error);
    exchange->json_size = call->body_size;
    return unmarked;
}

bool v2_read(struct oip_call *call, struct service_error *error)
{
    struct v2_exchange *exchange = (struct v2_exchange *)call;
    if (!split_body(exchange, error) ||
        !(exchange->envelope =
              v2_read_envelope(call->body, exchange->json_size, &call->scratch, error)) ||
        !(call->request = v2_message_of(call, exchange->type, exchange->envelope, error)))
        return false;
    set_string(call->request, "name", "model_name", exchange->model);
    set_string(call->request, "version", "model_version", exchange->version);
    if (exchange->type == &inference__repository_model_load_request__descriptor)
        return decode_files(exchange, error);
    if (!is_run(exchange))
        return true;
    call->text_answer = has_text_answer(exchange);
    return call->bare || check_inputs(exchange, error);
}
