#include "grpc/codec.h"

#include <string.h>

#include "oip/field.h"
#include "oip/tensor.h"

/* Requests */

/* The loop reads names and parameters, so those have a limit of their own. */
#define MAX_ENVELOPE (1 << 20)

/* Adds the bytes of its strings to `*size`, and one for each string and message. protobuf-c gives
 * C strings, so a NUL would turn one name into another. */
static bool check_strings(const ProtobufCMessage *message, size_t *size,
                          struct service_error *error)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (unsigned f = 0; f < type->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &type->fields[f];
        bool is_string = field->type == PROTOBUF_C_TYPE_STRING;
        if (!is_string && field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        size_t count;
        void *const *values = field_values(message, field, &count);
        for (size_t i = 0; i < count; i++) {
            size_t length =
                is_string && values[i] != field->default_value ? scratch_size_of(values[i]) - 1 : 0;
            if ((*size += length + 1) > MAX_ENVELOPE)
                return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                                    "the message is past the limit of %d bytes besides its tensors",
                                    MAX_ENVELOPE);
            if (is_string && strlen(values[i]) != length)
                return OIP_BAD_REQUEST(error, "the field '%s' holds a NUL character", field->name);
            if (!is_string && !check_strings(values[i], size, error))
                return false;
        }
    }
    return true;
}

bool grpc_read_request(struct oip_call *call, const ProtobufCMessageDescriptor *type,
                       struct service_error *error)
{
    ProtobufCAllocator allocator = oip_allocator(call);
    call->request = protobuf_c_message_unpack(type, &allocator, call->body_size, call->body);
    if (!call->request)
        return GRPC_BAD_MESSAGE(error, "the message is not a valid %s", type->name);
    return check_strings(call->request, &(size_t){0}, error);
}

/* Typed contents */

/* A field of InferTensorContents, and how protobuf-c holds its elements. */
struct contents_field {
    const char *name;
    char kind;
    int item_size;
};

static struct contents_field field_for(const tosa_array *array)
{
    switch (array->kind) {
    case 'b':
        return (struct contents_field){"bool_contents", 'u', sizeof(protobuf_c_boolean)};
    case 'u':
        return (struct contents_field){"uint_contents", 'u', sizeof(uint32_t)};
    case 'i':
        return array->item_size == sizeof(int64_t)
                   ? (struct contents_field){"int64_contents", 'i', sizeof(int64_t)}
                   : (struct contents_field){"int_contents", 'i', sizeof(int32_t)};
    default:
        return (struct contents_field){"fp32_contents", 'f', sizeof(float)};
    }
}

static const ProtobufCFieldDescriptor *describe(struct contents_field field)
{
    return protobuf_c_message_descriptor_get_field_by_name(
        &inference__infer_tensor_contents__descriptor, field.name);
}

static size_t count_elements(const tosa_array *array)
{
    tosa_tensor tensor = {.rank = array->rank};
    memcpy(tensor.shape, array->shape, sizeof tensor.shape);
    return tosa_tensor_count(&tensor);
}

static bool view_contents(const Inference__ModelInferRequest__InferInputTensor *input,
                          tosa_array *array, struct service_error *error)
{
    struct contents_field field = field_for(array);
    size_t count = 0;
    if (input->contents)
        array->data = field_values(&input->contents->base, describe(field), &count);
    if (count != count_elements(array))
        return OIP_BAD_REQUEST(error, "input '%s' has %zu values in %s, but its shape has %zu",
                               input->name, count, field.name, count_elements(array));
    array->kind = field.kind;
    array->item_size = field.item_size;
    array->size = count * field.item_size;
    return true;
}

static bool view_raw(const Inference__ModelInferRequest *request, size_t index, tosa_array *array,
                     struct service_error *error)
{
    if (request->n_raw_input_contents != request->n_inputs)
        return OIP_BAD_REQUEST(error, "there are %zu inputs, but %zu raw_input_contents",
                               request->n_inputs, request->n_raw_input_contents);
    const Inference__InferTensorContents *contents = request->inputs[index]->contents;
    if (contents && protobuf_c_message_get_packed_size(&contents->base) > 0)
        return OIP_BAD_REQUEST(error, "input '%s' has contents as well as raw_input_contents",
                               request->inputs[index]->name);
    array->data = request->raw_input_contents[index].data;
    array->size = request->raw_input_contents[index].len;
    return true;
}

static bool is_typed(const Inference__ModelInferRequest *request)
{
    return request->n_inputs && !request->n_raw_input_contents;
}

bool grpc_add_input(struct oip_call *call, size_t index, tosa_array array,
                    const struct service_reading *reading, struct service_error *error)
{
    const Inference__ModelInferRequest *request = call->request;
    if (!(is_typed(request) ? view_contents(request->inputs[index], &array, error)
                            : view_raw(request, index, &array, error)))
        return false;
    if (!array.size)
        array.data = "";
    tosa_error cause;
    return tosa_inputs_add(reading->inputs, request->inputs[index]->name, &array, &cause) ||
           service_fail_tosa(error, &cause);
}

bool grpc_find_files(struct oip_call *call, size_t index, size_t count, struct picture_file files[],
                     struct service_error *error)
{
    const Inference__ModelInferRequest *request = call->request;
    const char *name = request->inputs[index]->name;
    tosa_array raw = {0};
    if (!is_typed(request))
        return view_raw(request, index, &raw, error) &&
               oip_split_files(name, raw.data, raw.size, count, files, error);
    const Inference__InferTensorContents *contents = request->inputs[index]->contents;
    size_t given = contents ? contents->n_bytes_contents : 0;
    if (given != count)
        return OIP_BAD_REQUEST(error,
                               "input '%s' has %zu values in bytes_contents, but its shape has %zu",
                               name, given, count);
    for (size_t i = 0; i < count; i++)
        files[i] = (struct picture_file){contents->bytes_contents[i].data,
                                         contents->bytes_contents[i].len};
    return true;
}

/* Responses */

static bool fill_contents(struct oip_call *call, const tosa_tensor *tensor, oip_output *output)
{
    tosa_array array = tosa_array_of(tensor);
    struct contents_field field = field_for(&array);
    size_t count = tensor->shape[0];
    void *values = tensor->data;
    if (array.item_size < field.item_size) {
        int32_t *wide = values = scratch_take(&call->scratch, count, sizeof *wide);
        for (size_t i = 0; wide && i < count; i++)
            wide[i] = oip_integer_at(tensor, i);
    }
    output->contents = oip_new(call, &inference__infer_tensor_contents__descriptor);
    if (call->scratch.failed)
        return false;
    field_set_list(&output->contents->base, describe(field), values, count);
    return true;
}

/* FP16 and BF16 have no typed field, and a response cannot mix the two forms. */
static bool can_be_typed(const Inference__ModelInferResponse *response)
{
    for (size_t i = 0; i < response->n_outputs; i++) {
        const char *datatype = response->outputs[i]->datatype;
        if (strcmp(datatype, "FP16") == 0 || strcmp(datatype, "BF16") == 0)
            return false;
    }
    return true;
}

static bool choose_form(struct oip_call *call, Inference__ModelInferResponse *response)
{
    bool typed = is_typed(call->request) && can_be_typed(response);
    for (size_t i = 0; i < response->n_outputs; i++) {
        oip_output *output = response->outputs[i];
        if (!typed) {
            output->contents = NULL;
        } else if (!output->contents) {
            tosa_tensor tensor = oip_view_output(response, i);
            if (!fill_contents(call, &tensor, output))
                return false;
        }
    }
    if (typed)
        response->n_raw_output_contents = 0;
    return true;
}

/* `call` is that of a run, whose answer must be counted beforehand, or else NULL. */
static struct grpc_message *pack(struct oip_call *call, const ProtobufCMessage *response,
                                 struct service_error *error)
{
    size_t size = protobuf_c_message_get_packed_size(response);
    if (call && !oip_reserve_answer(call, size)) {
        service_fail_no_memory(error);
        return NULL;
    }
    struct grpc_message *message = grpc_message_new(size, error);
    if (message)
        protobuf_c_message_pack(response, message->bytes + GRPC_PREFIX_SIZE);
    return message;
}

struct grpc_message *grpc_pack_response(struct oip_call *call, ProtobufCMessage *response,
                                        bool streamed, struct service_error *error)
{
    if (response->descriptor != &inference__model_infer_response__descriptor)
        return pack(NULL, response, error);
    Inference__ModelStreamInferResponse item = INFERENCE__MODEL_STREAM_INFER_RESPONSE__INIT;
    item.infer_response = (Inference__ModelInferResponse *)response;
    if (choose_form(call, item.infer_response))
        return pack(call, streamed ? &item.base : response, error);
    service_fail_no_memory(error);
    return NULL;
}

struct grpc_message *grpc_pack_failure(const Inference__ModelInferRequest *request,
                                       const struct service_error *failure)
{
    Inference__ModelInferResponse response = INFERENCE__MODEL_INFER_RESPONSE__INIT;
    if (request)
        response.id = request->id;
    Inference__ModelStreamInferResponse item = INFERENCE__MODEL_STREAM_INFER_RESPONSE__INIT;
    item.error_message = (char *)failure->message;
    item.infer_response = &response;
    struct service_error ignored;
    return pack(NULL, &item.base, &ignored);
}
