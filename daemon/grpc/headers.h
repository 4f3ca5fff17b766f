/* The headers of a gRPC request. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "service/error.h"

#define GRPC_MAX_HEADERS (16 << 10) /* bytes in a request's, as HTTP/2 counts them */
#define GRPC_MEDIA_TYPE "application/grpc"

enum grpc_header {
    GRPC_METHOD,
    GRPC_PATH,
    GRPC_AUTHORITY,
    GRPC_CONTENT_TYPE,
    GRPC_TIMEOUT,
    GRPC_ENCODING,
    GRPC_AUTHORIZATION,
    GRPC_ORIGIN,
    GRPC_REQUEST_ID,
    GRPC_HEADERS,
};

/* All zero is empty. It shares nghttp2's strings. */
struct grpc_headers {
    nghttp2_rcbuf *values[GRPC_HEADERS];
    size_t size;
};

void grpc_headers_add(struct grpc_headers *headers, nghttp2_rcbuf *name, nghttp2_rcbuf *value);
void grpc_headers_clear(struct grpc_headers *headers);

/* NULL if absent. */
const char *grpc_header(const struct grpc_headers *headers, enum grpc_header which);

/* Checks that they start a gRPC call, and finds its deadline by uv_hrtime, or 0 for none. */
bool grpc_headers_check(const struct grpc_headers *headers, uint64_t *deadline_ns,
                        struct service_error *error);
bool grpc_headers_compress(const struct grpc_headers *headers);
