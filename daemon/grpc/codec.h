/* A call's request and response as protobuf bytes. All of it may run on a worker. */
#pragma once

#include "grpc/message.h"
#include "oip/methods.h"

/* For struct oip_codec. */
bool grpc_read_request(struct oip_call *call, const ProtobufCMessageDescriptor *type,
                       struct service_error *error);
bool grpc_add_input(struct oip_call *call, size_t index, tosa_array array,
                    const struct service_reading *reading, struct service_error *error);
bool grpc_find_files(struct oip_call *call, size_t index, size_t count, struct picture_file files[],
                     struct service_error *error);

/* A ModelInferResponse is typed if its request was, and is wrapped if it is part of a stream. */
struct grpc_message *grpc_pack_response(struct oip_call *call, ProtobufCMessage *response,
                                        bool streamed, struct service_error *error);

/* What ModelStreamInfer sends for a request that failed, which is NULL if it was never read. It
 * returns NULL without memory. */
struct grpc_message *grpc_pack_failure(const Inference__ModelInferRequest *request,
                                       const struct service_error *failure);
