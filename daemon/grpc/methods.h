/* The methods that the daemon serves over gRPC. */
#pragma once

#include "net/access.h"
#include "oip/call.h"

enum grpc_kind {
    GRPC_UNARY,
    GRPC_WATCH,   /* one request, whose answer is sent again when the service turns unready */
    GRPC_TWO_WAY, /* an answer to each request, in turn */
};

struct grpc_method {
    const char *path;
    const ProtobufCMessageDescriptor *request;
    oip_method *handle;
    enum access_need need;
    enum grpc_kind kind;
};

const struct grpc_method *grpc_find_method(const char *path);
