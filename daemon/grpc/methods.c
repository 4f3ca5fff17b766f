/* The table of methods, and gRPC's own two services: health and reflection. */
#include "grpc/methods.h"

#include <string.h>

#include "lib/base/arith.h"
#include "oip/methods.h"
#include "proto/health.pb-c.h"
#include "proto/reflection.pb-c.h"
#include "util/size.h"

#define NOT_FOUND 5 /* gRPC's status */

static const uint8_t inference_set[] =
#include "proto/inference.set.inc"
    ;
static const uint8_t health_set[] =
#include "proto/health.set.inc"
    ;
static const uint8_t reflection_set[] =
#include "proto/reflection.set.inc"
    ;

/* Each file is one package with one service, and imports nothing. */
static const struct proto_file {
    const char *name;
    const ProtobufCServiceDescriptor *service;
    const uint8_t *set; /* a FileDescriptorSet of just this file */
    size_t set_size;
} files[] = {
    {"inference.proto", &inference__grpcinference_service__descriptor, inference_set,
     sizeof inference_set - 1},
    {"health.proto", &grpc__health__v1__health__descriptor, health_set, sizeof health_set - 1},
    {"reflection.proto", &grpc__reflection__v1__server_reflection__descriptor, reflection_set,
     sizeof reflection_set - 1},
};

/* Health */

static bool is_service(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(name, files[i].service->name) == 0)
            return true;
    return !*name;
}

static void watch_health(struct oip_call *call)
{
    const Grpc__Health__V1__HealthCheckRequest *request = call->request;
    Grpc__Health__V1__HealthCheckResponse response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    if (!is_service(request->service))
        response.status = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVICE_UNKNOWN;
    else if (service_ready(call->service))
        response.status = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING;
    else
        response.status = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__NOT_SERVING;
    oip_reply(call, &response.base);
}

static void check_health(struct oip_call *call)
{
    const Grpc__Health__V1__HealthCheckRequest *request = call->request;
    if (is_service(request->service)) {
        watch_health(call);
        return;
    }
    service_fail(&call->error, SERVICE_NOT_FOUND, "not_found", "there is no service '%s'",
                 request->service);
    oip_finish(call, &call->error);
}

/* Reflection */

typedef Grpc__Reflection__V1__ServerReflectionRequest question;
typedef Grpc__Reflection__V1__ServerReflectionResponse answer;

#define ASKS(request, KIND)                                                                        \
    ((request)->message_request_case ==                                                            \
     GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##KIND)
#define ANSWER(KIND) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##KIND

static bool is_in_package(const char *symbol, const char *package)
{
    return strncmp(symbol, package, strlen(package)) == 0 && symbol[strlen(package)] == '.';
}

static const struct proto_file *find_file(const question *request)
{
    for (const struct proto_file *file = files; file < files + COUNT_OF(files); file++)
        if (ASKS(request, FILE_BY_FILENAME)
                ? strcmp(request->file_by_filename, file->name) == 0
                : ASKS(request, FILE_CONTAINING_SYMBOL) &&
                      is_in_package(request->file_containing_symbol, file->service->package))
            return file;
    return NULL;
}

static void list_services(struct oip_call *call, answer *response)
{
    Grpc__Reflection__V1__ListServiceResponse *list =
        oip_new(call, &grpc__reflection__v1__list_service_response__descriptor);
    Grpc__Reflection__V1__ServiceResponse **services =
        oip_new_list(call, &grpc__reflection__v1__service_response__descriptor, COUNT_OF(files));
    if (!list || !services)
        return;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        services[i]->name = (char *)files[i].service->name;
    list->n_service = COUNT_OF(files);
    list->service = services;
    response->message_response_case = ANSWER(LIST_SERVICES_RESPONSE);
    response->list_services_response = list;
}

/* On the wire, a FileDescriptorSet is a FileDescriptorResponse. */
static void send_file(struct oip_call *call, const struct proto_file *file, answer *response)
{
    ProtobufCAllocator allocator = oip_allocator(call);
    response->message_response_case = ANSWER(FILE_DESCRIPTOR_RESPONSE);
    response->file_descriptor_response = grpc__reflection__v1__file_descriptor_response__unpack(
        &allocator, file->set_size, file->set);
}

static void reflect(struct oip_call *call)
{
    question *request = call->request;
    const struct proto_file *file = find_file(request);
    Grpc__Reflection__V1__ExtensionNumberResponse no_extensions =
        GRPC__REFLECTION__V1__EXTENSION_NUMBER_RESPONSE__INIT;
    Grpc__Reflection__V1__ErrorResponse unknown = GRPC__REFLECTION__V1__ERROR_RESPONSE__INIT;
    answer response = GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__INIT;
    response.valid_host = request->host;
    response.original_request = request;
    if (ASKS(request, LIST_SERVICES)) {
        list_services(call, &response);
    } else if (file) {
        send_file(call, file, &response);
    } else if (ASKS(request, ALL_EXTENSION_NUMBERS_OF_TYPE)) {
        no_extensions.base_type_name = request->all_extension_numbers_of_type;
        response.message_response_case = ANSWER(ALL_EXTENSION_NUMBERS_RESPONSE);
        response.all_extension_numbers_response = &no_extensions;
    } else {
        unknown.error_code = NOT_FOUND;
        unknown.error_message = "there is no such file, symbol or extension";
        response.message_response_case = ANSWER(ERROR_RESPONSE);
        response.error_response = &unknown;
    }
    oip_reply(call, &response.base);
}

/* The table */

#define INFERENCE(Name, name)                                                                      \
    "/inference.GRPCInferenceService/" #Name, &inference__##name##_request__descriptor
#define HEALTH(Name)                                                                               \
    "/grpc.health.v1.Health/" #Name, &grpc__health__v1__health_check_request__descriptor
#define REFLECTION(version)                                                                        \
    "/grpc.reflection." #version ".ServerReflection/ServerReflectionInfo",                         \
        &grpc__reflection__v1__server_reflection_request__descriptor

static const struct grpc_method methods[] = {
    {INFERENCE(ModelInfer, model_infer), oip_model_infer, ACCESS_RUN, GRPC_UNARY},
    {INFERENCE(ModelStreamInfer, model_infer), oip_model_infer, ACCESS_RUN, GRPC_TWO_WAY},
    {INFERENCE(ServerLive, server_live), oip_server_live, ACCESS_PROBE, GRPC_UNARY},
    {INFERENCE(ServerReady, server_ready), oip_server_ready, ACCESS_PROBE, GRPC_UNARY},
    {INFERENCE(ServerMetadata, server_metadata), oip_server_metadata, ACCESS_RUN, GRPC_UNARY},
    {INFERENCE(ModelReady, model_ready), oip_model_ready, ACCESS_RUN, GRPC_UNARY},
    {INFERENCE(ModelMetadata, model_metadata), oip_model_metadata, ACCESS_RUN, GRPC_UNARY},
    {INFERENCE(ModelConfig, model_config), oip_model_config, ACCESS_RUN, GRPC_UNARY},
    {INFERENCE(ModelStatistics, model_statistics), oip_model_statistics, ACCESS_RUN, GRPC_UNARY},
    {INFERENCE(RepositoryIndex, repository_index), oip_repository_index, ACCESS_RUN, GRPC_UNARY},
    {INFERENCE(RepositoryModelLoad, repository_model_load), oip_repository_load, ACCESS_MANAGE,
     GRPC_UNARY},
    {INFERENCE(RepositoryModelUnload, repository_model_unload), oip_repository_unload,
     ACCESS_MANAGE, GRPC_UNARY},
    {HEALTH(Check), check_health, ACCESS_PROBE, GRPC_UNARY},
    {HEALTH(Watch), watch_health, ACCESS_PROBE, GRPC_WATCH},
    {REFLECTION(v1), reflect, ACCESS_PUBLIC, GRPC_TWO_WAY},
    {REFLECTION(v1alpha), reflect, ACCESS_PUBLIC, GRPC_TWO_WAY},
};

const struct grpc_method *grpc_find_method(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(path, methods[i].path) == 0)
            return &methods[i];
    return NULL;
}
