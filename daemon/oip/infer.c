/* ModelInfer: a request's parameters, inputs and outputs as those of a run. */
#include <inttypes.h>
#include <string.h>

#include "oip/tensor.h"

typedef Inference__InferParameter parameter;
typedef Inference__ModelInferRequest__InferInputTensor input_tensor;
typedef Inference__ModelInferRequest__InferRequestedOutputTensor requested_output;

#define HOLDS(value, KIND)                                                                         \
    ((value) && (value)->parameter_choice_case ==                                                  \
                    INFERENCE__INFER_PARAMETER__PARAMETER_CHOICE_##KIND##_PARAM)

/* Parameters */

static bool read_count(const char *key, const parameter *value, uint64_t *count,
                       struct service_error *error)
{
    if (HOLDS(value, UINT64))
        *count = value->uint64_param;
    else if (HOLDS(value, INT64) && value->int64_param >= 0)
        *count = value->int64_param;
    else
        return OIP_BAD_REQUEST(error, "the parameter '%s' must be an integer of 0 or more", key);
    return true;
}

static bool read_flag(const char *key, const parameter *value, bool *flag,
                      struct service_error *error)
{
    uint64_t number;
    if (HOLDS(value, BOOL))
        *flag = value->bool_param;
    else if (read_count(key, value, &number, error) && number <= 1)
        *flag = number;
    else
        return OIP_BAD_REQUEST(error, "the parameter '%s' must be true or false", key);
    return true;
}

static void shorten_timeout(struct service_request *run, uint64_t time, uint64_t per_ms)
{
    uint64_t ms = time / per_ms + (time % per_ms > 0);
    if (ms && (!run->timeout_ms || ms < run->timeout_ms))
        run->timeout_ms = ms;
}

static bool read_timeout(const char *key, const parameter *value, uint64_t per_ms,
                         struct service_request *run, struct service_error *error)
{
    uint64_t time;
    if (!read_count(key, value, &time, error))
        return false;
    shorten_timeout(run, time, per_ms);
    return true;
}

/* A number stands for its digits. To Triton's clients, 0 and "" mean no sequence. */
static bool read_session(struct oip_call *call, const char *key, const parameter *value,
                         struct service_request *run, struct service_error *error)
{
    const char *name;
    uint64_t number = 1;
    if (HOLDS(value, STRING)) {
        name = value->string_param;
    } else if (read_count(key, value, &number, error)) {
        char *digits = scratch_take(&call->scratch, 1, sizeof "18446744073709551615");
        if (!digits)
            return service_fail_no_memory(error);
        sprintf(digits, "%" PRIu64, number);
        name = digits;
    } else {
        return OIP_BAD_REQUEST(error, "the parameter '%s' must be a string or a natural number",
                               key);
    }
    if (strcmp(key, "sequence_id") == 0 && (!*name || !number))
        return true;
    if (run->session && strcmp(run->session, name) != 0)
        return OIP_BAD_REQUEST(error, "'session' and 'sequence_id' name different sessions");
    run->session = name;
    return true;
}

/* Names between commas, as in REST's query. */
static bool read_outputs(struct oip_call *call, const parameter *value, struct service_request *run,
                         struct service_error *error)
{
    if (!HOLDS(value, STRING) || run->n_outputs)
        return OIP_BAD_REQUEST(error, "the parameter 'outputs' must be a string, and the "
                                      "request's only list of outputs");
    size_t size = strlen(value->string_param) + 1, count = 1;
    for (const char *c = value->string_param; *c; c++)
        count += *c == ',';
    char *list = scratch_take(&call->scratch, size, 1);
    const char **names = scratch_take(&call->scratch, count, sizeof *names);
    if (!list || !names)
        return service_fail_no_memory(error);
    memcpy(list, value->string_param, size);
    while (list)
        names[run->n_outputs++] = strsep(&list, ",");
    run->outputs = names;
    return true;
}

/* Clients and platforms add parameters of their own, so one that is unknown is no error. */
static bool read_parameter(struct oip_call *call, const char *key, const parameter *value,
                           struct service_request *run, struct service_error *error)
{
    if (strcmp(key, "strict") == 0)
        return read_flag(key, value, &run->strict, error);
    if (strcmp(key, "outputs") == 0)
        return read_outputs(call, value, run, error);
    if (strcmp(key, "session") == 0 || strcmp(key, "sequence_id") == 0)
        return read_session(call, key, value, run, error);
    if (strcmp(key, "sequence_start") == 0)
        return read_flag(key, value, &run->session_start, error);
    if (strcmp(key, "sequence_end") == 0)
        return read_flag(key, value, &run->session_end, error);
    if (strcmp(key, "timeout_ms") == 0)
        return read_timeout(key, value, 1, run, error);
    if (strcmp(key, "timeout") == 0)
        return read_timeout(key, value, 1000, run, error);
    return true;
}

static bool refuse_shared_memory(const char *key, const char *tensor, struct service_error *error)
{
    return strcmp(key, "shared_memory_region") != 0 ||
           OIP_BAD_REQUEST(error, "'%s' is in shared memory, which is not supported", tensor);
}

/* How many classes are wanted in place of the tensor, or 0. */
static bool read_classes(const requested_output *output, uint64_t *count,
                         struct service_error *error)
{
    *count = 0;
    for (size_t i = 0; i < output->n_parameters; i++) {
        const char *key = output->parameters[i]->key;
        if (!refuse_shared_memory(key, output->name, error) ||
            (strcmp(key, "classification") == 0 &&
             !read_count(key, output->parameters[i]->value, count, error)))
            return false;
    }
    return true;
}

static bool read_options(struct oip_call *call, struct service_request *run,
                         struct service_error *error)
{
    const Inference__ModelInferRequest *request = call->request;
    const char **names = scratch_take(&call->scratch, request->n_outputs, sizeof *names);
    if (!names)
        return service_fail_no_memory(error);
    for (size_t i = 0; i < request->n_outputs; i++) {
        uint64_t classes;
        if (!read_classes(request->outputs[i], &classes, error))
            return false;
        run->text_answer |= classes > 0;
        names[run->n_outputs++] = request->outputs[i]->name;
    }
    run->outputs = names;
    for (size_t i = 0; i < request->n_parameters; i++)
        if (!read_parameter(call, request->parameters[i]->key, request->parameters[i]->value, run,
                            error))
            return false;
    if (!run->session && (run->session_start || run->session_end))
        return OIP_BAD_REQUEST(error, "'sequence_start' and 'sequence_end' need a 'sequence_id'");
    return oip_check_version(request->model_version, error);
}

/* Inputs */

/* Clients mostly keep the signature's order, so the search starts at `hint`. */
static const tosa_tensor *find_input(const tosa_signature *signature, const char *name, size_t hint)
{
    for (size_t i = 0; i < signature->n_inputs; i++) {
        const tosa_tensor *input = &signature->inputs[(hint + i) % signature->n_inputs];
        if (strcmp(input->name, name) == 0)
            return input;
    }
    return NULL;
}

static bool describe_input(const input_tensor *given, const tosa_tensor *wanted, tosa_array *array,
                           struct service_error *error)
{
    tosa_tensor sent = {.dtype = oip_wire_dtype(wanted->dtype)};
    if (strcmp(given->datatype, tosa_dtype_name(sent.dtype)) != 0)
        return OIP_BAD_REQUEST(error, "input '%s' has the datatype '%s', but the model takes %s",
                               given->name, given->datatype, tosa_dtype_name(sent.dtype));
    *array = tosa_array_of(&sent);
    if (given->n_shape > TOSA_MAX_RANK + 1)
        return OIP_BAD_REQUEST(error, "input '%s' has rank %zu, but the model takes rank %d",
                               given->name, given->n_shape, wanted->rank);
    for (size_t i = 0; i < given->n_shape; i++) {
        if (given->shape[i] < 0)
            return OIP_BAD_REQUEST(error, "the shape of input '%s' has the dimension %" PRId64,
                                   given->name, given->shape[i]);
        array->shape[array->rank++] = given->shape[i];
    }
    for (size_t i = 0; i < given->n_parameters; i++)
        if (!refuse_shared_memory(given->parameters[i]->key, given->name, error))
            return false;
    return true;
}

static bool decode(void *context, const struct service_model *model, tosa_inputs *inputs,
                   struct service_error *error)
{
    struct oip_call *call = context;
    const Inference__ModelInferRequest *request = call->request;
    tosa_error cause;
    if (call->bare)
        return tosa_inputs_read_raw(inputs, call->body, call->body_size, &cause) ||
               service_fail_tosa(error, &cause);
    for (size_t i = 0; i < request->n_inputs; i++) {
        const input_tensor *given = request->inputs[i];
        const tosa_tensor *wanted = find_input(&model->signature, given->name, i);
        tosa_array array = {.kind = 'u', .item_size = 1};
        if (!wanted) { /* the codec's refusal lists the names that would do */
            tosa_inputs_add(inputs, given->name, &array, &cause);
            return service_fail_tosa(error, &cause);
        }
        if (!describe_input(given, wanted, &array, error) ||
            !call->in.codec->add_input(call, i, array, inputs, error))
            return false;
    }
    return true;
}

/* Outputs */

static bool write_output(struct oip_call *call, const tosa_tensor *tensor, size_t index,
                         Inference__ModelInferResponse *response, struct service_error *error)
{
    oip_output *output = response->outputs[index];
    ProtobufCBinaryData *raw = &response->raw_output_contents[index];
    const Inference__ModelInferRequest *request = call->request;
    size_t asked = oip_find_output(call, tensor->name, index);
    uint64_t classes = 0;
    if (asked != SIZE_MAX && !read_classes(request->outputs[asked], &classes, error))
        return false;
    output->name = (char *)tensor->name;
    return classes ? oip_write_classes(call, tensor, classes, output, raw, error)
                   : oip_write_tensor(call, tensor, output, raw, error);
}

static bool encode(void *context, const struct service_result *result, struct service_error *error)
{
    struct oip_call *call = context;
    const Inference__ModelInferRequest *request = call->request;
    parameter hash = INFERENCE__INFER_PARAMETER__INIT;
    hash.parameter_choice_case = INFERENCE__INFER_PARAMETER__PARAMETER_CHOICE_STRING_PARAM;
    hash.string_param = (char *)result->model->id;
    Inference__ModelInferResponse__ParametersEntry entry =
        INFERENCE__MODEL_INFER_RESPONSE__PARAMETERS_ENTRY__INIT;
    entry.key = "model_id";
    entry.value = &hash;

    Inference__ModelInferResponse response = INFERENCE__MODEL_INFER_RESPONSE__INIT;
    response.model_name = request->model_name;
    response.model_version = OIP_VERSION;
    response.id = request->id;
    response.n_parameters = 1;
    response.parameters = (Inference__ModelInferResponse__ParametersEntry *[]){&entry};
    response.n_outputs = response.n_raw_output_contents = result->n_outputs;
    response.outputs = oip_new_list(
        call, &inference__model_infer_response__infer_output_tensor__descriptor, result->n_outputs);
    response.raw_output_contents =
        scratch_take(&call->scratch, result->n_outputs, sizeof(ProtobufCBinaryData));
    if (call->scratch.failed)
        return service_fail_no_memory(error);
    for (size_t i = 0; i < result->n_outputs; i++)
        if (!write_output(call, &result->outputs[i], i, &response, error))
            return false;
    return call->in.codec->write(call, &response.base, error);
}

static void on_run(void *context, const struct service_reply *reply)
{
    oip_finish(context, reply->error);
}

void oip_model_infer(struct oip_call *call)
{
    const Inference__ModelInferRequest *request = call->request;
    struct service_request run = {
        .reference = request->model_name,
        .body_size = call->body_size,
        .text_answer = call->text_answer,
        .decode = decode,
        .encode = encode,
    };
    if (call->in.deadline_ns) {
        uint64_t now = uv_hrtime();
        shorten_timeout(&run, call->in.deadline_ns > now ? call->in.deadline_ns - now : 1, 1000000);
    }
    if (read_options(call, &run, &call->error))
        oip_await(call, service_run(call->service, &run, on_run, call));
    else
        oip_finish(call, &call->error);
}
