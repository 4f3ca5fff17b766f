#include "grpc/headers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "grpc/message.h"
#include "net/status.h"

#define HEADER_OVERHEAD 32

void grpc_headers_add(struct grpc_headers *headers, nghttp2_rcbuf *name, nghttp2_rcbuf *value)
{
    static const char *const names[GRPC_HEADERS] = {
        ":method",       ":path",         ":authority", "content-type", "grpc-timeout",
        "grpc-encoding", "authorization", "origin",     "x-request-id",
    };
    nghttp2_vec key = nghttp2_rcbuf_get_buf(name);
    headers->size += key.len + nghttp2_rcbuf_get_buf(value).len + HEADER_OVERHEAD;
    for (int i = 0; i < GRPC_HEADERS && headers->size <= GRPC_MAX_HEADERS; i++)
        if (!headers->values[i] && strcmp((const char *)key.base, names[i]) == 0) {
            nghttp2_rcbuf_incref(value);
            headers->values[i] = value;
            return;
        }
}

void grpc_headers_clear(struct grpc_headers *headers)
{
    for (int i = 0; i < GRPC_HEADERS; i++)
        if (headers->values[i])
            nghttp2_rcbuf_decref(headers->values[i]);
}

const char *grpc_header(const struct grpc_headers *headers, enum grpc_header which)
{
    nghttp2_rcbuf *value = headers->values[which];
    return value ? (const char *)nghttp2_rcbuf_get_buf(value).base : NULL;
}

static bool is(const char *value, const char *wanted)
{
    return value && strcmp(value, wanted) == 0;
}

bool grpc_headers_compress(const struct grpc_headers *headers)
{
    const char *encoding = grpc_header(headers, GRPC_ENCODING);
    return is(encoding, "gzip") || is(encoding, "deflate");
}

static bool is_grpc(const char *type)
{
    if (!type || strncmp(type, GRPC_MEDIA_TYPE, strlen(GRPC_MEDIA_TYPE)) != 0)
        return false;
    type += strlen(GRPC_MEDIA_TYPE);
    return !*type || *type == ';' || is(type, "+proto");
}

/* Digits and a unit. A time too long to count in nanoseconds is no deadline. */
static bool read_timeout(const char *text, uint64_t *deadline_ns, struct service_error *error)
{
    static const char units[] = "numSMH";
    static const uint64_t unit_ns[] = {1, 1e3, 1e6, 1e9, 60e9, 3600e9};
    char *end;
    uint64_t count = strtoull(text, &end, 10);
    const char *unit = strchr(units, *end);
    if (!isdigit((unsigned char)*text) || !unit || strlen(end) != 1)
        return GRPC_BAD_MESSAGE(error, "the grpc-timeout '%s' is not digits and a unit", text);
    if (__builtin_mul_overflow(count, unit_ns[unit - units], &count) ||
        __builtin_add_overflow(count, uv_hrtime(), deadline_ns))
        *deadline_ns = 0;
    return true;
}

bool grpc_headers_check(const struct grpc_headers *headers, uint64_t *deadline_ns,
                        struct service_error *error)
{
    const char *encoding = grpc_header(headers, GRPC_ENCODING);
    const char *timeout = grpc_header(headers, GRPC_TIMEOUT);
    if (headers->size > GRPC_MAX_HEADERS)
        return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                            "the metadata is past the limit of %d bytes", GRPC_MAX_HEADERS);
    if (!is(grpc_header(headers, GRPC_METHOD), "POST"))
        return service_fail(error, NET_WRONG_METHOD, "wrong_method", "a gRPC call is a POST");
    if (!is_grpc(grpc_header(headers, GRPC_CONTENT_TYPE)))
        return service_fail(error, NET_WRONG_TYPE, "wrong_type",
                            "the content-type must be " GRPC_MEDIA_TYPE);
    if (encoding && !is(encoding, "identity") && !grpc_headers_compress(headers))
        return service_fail(error, NET_UNIMPLEMENTED, "unimplemented",
                            "the grpc-encoding '%s' is not gzip or deflate", encoding);
    return !timeout || read_timeout(timeout, deadline_ns, error);
}
