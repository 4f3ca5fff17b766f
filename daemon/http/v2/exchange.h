/* A call of the Open Inference Protocol over HTTP, with Triton's binary tensors. */
#pragma once

#include "http/request.h"
#include "oip/call.h"

/* Says how much of a body is JSON. The bytes of the binary tensors follow, in order. */
#define V2_JSON_LENGTH "Inference-Header-Content-Length"

struct v2_exchange {
    struct oip_call call; /* first, so that it converts */
    struct http_request *http;
    const ProtobufCMessageDescriptor *type; /* of the request */
    const char *model, *version;            /* from the path, or NULL */
    const char *json_length, *media_type;   /* headers, or NULL */

    json_t *envelope; /* which the request's strings point into */
    size_t json_size;
    size_t *starts; /* for each input of a run, where its value or its bytes are in the body */

    char *answer;
    size_t answer_size;
    size_t answer_json_size; /* 0 unless binary tensors follow */
};

/* For struct oip_codec. */
bool v2_read(struct oip_call *call, struct service_error *error);
bool v2_add_input(struct oip_call *call, size_t index, tosa_array array,
                  const struct service_reading *reading, struct service_error *error);
bool v2_find_files(struct oip_call *call, size_t index, size_t count, struct picture_file files[],
                   struct service_error *error);
bool v2_add_bare(struct oip_call *call, const struct service_reading *reading,
                 struct service_error *error);
bool v2_write(struct oip_call *call, ProtobufCMessage *response, struct service_error *error);

/* Whether the client wants the response's output of this name and index as bytes. */
bool v2_wants_binary(const struct v2_exchange *exchange, const char *name, size_t index);
