/* What the server says of itself and of one model. */
#include <inttypes.h>
#include <string.h>

#include "oip/tensor.h"

#define PLATFORM "tosa"

void oip_server_live(struct oip_call *call)
{
    Inference__ServerLiveResponse response = INFERENCE__SERVER_LIVE_RESPONSE__INIT;
    response.live = true;
    oip_reply(call, &response.base);
}

void oip_server_ready(struct oip_call *call)
{
    Inference__ServerReadyResponse response = INFERENCE__SERVER_READY_RESPONSE__INIT;
    response.ready = service_ready(call->service);
    oip_reply(call, &response.base);
}

void oip_server_metadata(struct oip_call *call)
{
    char *extensions[] = {"binary_tensor_data",  "classification", "model_configuration",
                          "model_repository",    "parameters",     "sequence",
                          "sequence(string_id)", "statistics"};
    Inference__ServerMetadataResponse response = INFERENCE__SERVER_METADATA_RESPONSE__INIT;
    response.name = "tosad";
    response.version = (char *)tosa_version();
    response.n_extensions = sizeof extensions / sizeof *extensions;
    response.extensions = extensions;
    oip_reply(call, &response.base);
}

char *oip_version_of(struct oip_call *call, const char *name)
{
    char *digits = scratch_take(&call->scratch, 1, sizeof call->version);
    if (digits)
        sprintf(digits, "%" PRId64, service_version_of(call->service, name));
    return digits ? digits : "";
}

bool oip_check_version(struct oip_call *call, const char *version, struct service_error *error)
{
    sprintf(call->version, "%" PRId64, service_version_of(call->service, call->reference));
    return !*version || strcmp(version, call->version) == 0 ||
           service_fail(error, SERVICE_NOT_FOUND, "not_found",
                        "there is no version '%s': just version %s is served", version,
                        call->version);
}

void oip_describe(struct oip_call *call, const char *name, const char *version, service_done *done)
{
    call->reference = name;
    if (oip_check_version(call, version, &call->error))
        oip_await(call, service_describe(call->service, name, done, call));
    else
        oip_finish(call, &call->error);
}

/* Readiness */

static void reply_ready(void *context, const struct service_reply *reply)
{
    bool missing = reply->error && reply->error->status == SERVICE_NOT_FOUND;
    if (!missing && oip_failed(context, reply))
        return;
    Inference__ModelReadyResponse response = INFERENCE__MODEL_READY_RESPONSE__INIT;
    response.ready = !missing && !reply->unloaded;
    oip_reply(context, &response.base);
}

void oip_model_ready(struct oip_call *call)
{
    const Inference__ModelReadyRequest *request = call->request;
    call->reference = request->name;
    if (oip_check_version(call, request->version, &call->error))
        oip_describe(call, request->name, "", reply_ready);
    else
        reply_ready(call, &(struct service_reply){.error = &call->error});
}

/* Metadata */

static Inference__ModelMetadataResponse__TensorMetadata **
describe_tensors(struct oip_call *call, size_t count, const tosa_tensor tensors[])
{
    Inference__ModelMetadataResponse__TensorMetadata **list =
        oip_new_list(call, &inference__model_metadata_response__tensor_metadata__descriptor, count);
    for (size_t i = 0; list && i < count; i++) {
        list[i]->name = (char *)tensors[i].name;
        list[i]->datatype = (char *)tosa_dtype_name(oip_wire_dtype(tensors[i].dtype));
        list[i]->n_shape = tensors[i].rank;
        list[i]->shape = (int64_t *)tensors[i].shape;
    }
    return list;
}

static void reply_metadata(void *context, const struct service_reply *reply)
{
    struct oip_call *call = context;
    if (oip_failed(call, reply))
        return;
    const tosa_signature *signature = &reply->model->signature;
    Inference__ModelMetadataResponse response = INFERENCE__MODEL_METADATA_RESPONSE__INIT;
    response.name = ((Inference__ModelMetadataRequest *)call->request)->name;
    response.n_versions = 1;
    response.versions = (char *[]){call->version};
    response.platform = PLATFORM;
    response.n_inputs = signature->n_inputs;
    response.inputs = describe_tensors(call, signature->n_inputs, signature->inputs);
    response.n_outputs = signature->n_outputs;
    response.outputs = describe_tensors(call, signature->n_outputs, signature->outputs);
    oip_reply(call, &response.base);
}

void oip_model_metadata(struct oip_call *call)
{
    const Inference__ModelMetadataRequest *request = call->request;
    oip_describe(call, request->name, request->version, reply_metadata);
}

/* Configuration */

/* ModelInput and ModelOutput have the same fields, under different numbers. */
#define CONFIGURE(entry, tensor)                                                                   \
    ((entry)->name = (char *)(tensor).name, (entry)->data_type = oip_config_dtype((tensor).dtype), \
     (entry)->n_dims = (tensor).rank, (entry)->dims = (int64_t *)(tensor).shape)

static void configure_tensors(struct oip_call *call, const tosa_signature *signature,
                              Inference__ModelConfig *config)
{
    config->n_input = signature->n_inputs;
    config->input = oip_new_list(call, &inference__model_input__descriptor, config->n_input);
    for (size_t i = 0; config->input && i < config->n_input; i++)
        CONFIGURE(config->input[i], signature->inputs[i]);
    config->n_output = signature->n_outputs;
    config->output = oip_new_list(call, &inference__model_output__descriptor, config->n_output);
    for (size_t i = 0; config->output && i < config->n_output; i++)
        CONFIGURE(config->output[i], signature->outputs[i]);
}

static void configure_parameters(struct oip_call *call, const struct service_model *model,
                                 Inference__ModelConfig *config)
{
    const char *pairs[][2] = {
        {"model_id", model->id}, {"format", model->format}, {"tosa_version", model->version}};
    config->n_parameters = sizeof pairs / sizeof *pairs;
    config->parameters = oip_new_list(call, &inference__model_config__parameters_entry__descriptor,
                                      config->n_parameters);
    Inference__ModelParameter **values =
        oip_new_list(call, &inference__model_parameter__descriptor, config->n_parameters);
    for (size_t i = 0; config->parameters && values && i < sizeof pairs / sizeof *pairs; i++) {
        config->parameters[i]->key = (char *)pairs[i][0];
        config->parameters[i]->value = values[i];
        values[i]->string_value = (char *)pairs[i][1];
    }
}

static void reply_config(void *context, const struct service_reply *reply)
{
    struct oip_call *call = context;
    if (oip_failed(call, reply))
        return;
    Inference__ModelSequenceBatching sequences = INFERENCE__MODEL_SEQUENCE_BATCHING__INIT;
    Inference__ModelConfig config = INFERENCE__MODEL_CONFIG__INIT;
    config.name = ((Inference__ModelConfigRequest *)call->request)->name;
    config.platform = config.backend = PLATFORM;
    bool stateful = reply->model->state_size || tosa_card_describe(reply->model->card)->n_states;
    config.sequence_batching = stateful ? &sequences : NULL;
    configure_tensors(call, &reply->model->signature, &config);
    configure_parameters(call, reply->model, &config);
    Inference__ModelConfigResponse response = INFERENCE__MODEL_CONFIG_RESPONSE__INIT;
    response.config = &config;
    oip_reply(call, &response.base);
}

void oip_model_config(struct oip_call *call)
{
    const Inference__ModelConfigRequest *request = call->request;
    oip_describe(call, request->name, request->version, reply_config);
}
