/* ModelInfer: a request's parameters, inputs and outputs as those of a run. */
#include <inttypes.h>
#include <string.h>

#include "oip/tensor.h"

typedef Inference__InferParameter parameter;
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
    if (strcmp(key, "real") == 0)
        return read_flag(key, value, &run->real, error);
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

/* How many classes are wanted in place of the tensor, or 0. */
static bool read_classes(const requested_output *output, uint64_t *count,
                         struct service_error *error)
{
    *count = 0;
    for (size_t i = 0; i < output->n_parameters; i++) {
        const char *key = output->parameters[i]->key;
        if (!oip_refuse_shared_memory(key, output->name, error) ||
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
    return oip_check_version(call, request->model_version, error);
}

/* The answer */

static bool write_output(struct oip_call *call, const struct service_result *result, size_t index,
                         Inference__ModelInferResponse *response, struct service_error *error)
{
    const tosa_tensor *tensor = &result->outputs[index];
    oip_output *output = response->outputs[index];
    ProtobufCBinaryData *raw = &response->raw_output_contents[index];
    const Inference__ModelInferRequest *request = call->request;
    size_t asked = oip_find_output(call, tensor->name, index);
    uint64_t classes = 0;
    if (asked != SIZE_MAX && !read_classes(request->outputs[asked], &classes, error))
        return false;
    output->name = (char *)tensor->name;
    return classes ? oip_write_classes(call, result, index, classes, output, raw, error)
                   : oip_write_tensor(call, tensor, output, raw, error);
}

static bool write_response(struct oip_call *call, const struct service_result *result,
                           struct service_error *error)
{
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
    response.model_version = call->version;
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
        if (!write_output(call, result, i, &response, error))
            return false;
    return call->in.codec->write(call, &response.base, error);
}

/* The run. While it reads and writes, the scratch memory counts as the run's own. */

static struct scratch_mark lend_scratch(struct oip_call *call, const tosa_guard *guard)
{
    call->scratch.guard = guard;
    return call->scratch.used;
}

static void return_scratch(struct oip_call *call, struct scratch_mark mark)
{
    scratch_rewind(&call->scratch, mark);
    call->scratch.guard = &call->guard;
}

static bool read_inputs(void *call, const struct service_reading *reading,
                        struct service_error *error)
{
    struct scratch_mark mark = lend_scratch(call, reading->guard);
    bool read = oip_read_inputs(call, reading, error);
    return_scratch(call, mark);
    return read;
}

static bool encode(void *context, const struct service_result *result, struct service_error *error)
{
    struct oip_call *call = context;
    call->answer_room = 0;
    for (const tosa_tensor *each = result->outputs; each < result->outputs + result->n_outputs;
         each++)
        call->answer_room +=
            call->text_answer ? tosa_json_data_bound(each) : tosa_tensor_size(each);
    struct scratch_mark mark = lend_scratch(call, result->guard);
    bool written = write_response(call, result, error);
    return_scratch(call, mark);
    return written;
}

static void on_run(void *call, const struct service_reply *reply)
{
    if (!oip_failed(call, reply))
        oip_finish(call, NULL);
}

void oip_model_infer(struct oip_call *call)
{
    const Inference__ModelInferRequest *request = call->request;
    struct service_request run = {
        .reference = request->model_name,
        .body_size = call->body_size,
        .text_answer = call->text_answer,
        .pictures = call->pictures || oip_has_pictures(request),
        .read_inputs = read_inputs,
        .encode = encode,
    };
    if (call->in.deadline_ns) {
        uint64_t now = uv_hrtime();
        shorten_timeout(&run, call->in.deadline_ns > now ? call->in.deadline_ns - now : 1, 1000000);
    }
    call->reference = request->model_name;
    if (!read_options(call, &run, &call->error)) {
        oip_finish(call, &call->error);
        return;
    }
    call->real = run.real;
    oip_await(call, service_run(call->service, &run, on_run, call));
}
