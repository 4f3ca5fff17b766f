#include "grpc/headers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "grpc/message.h"

#define CONTENT_TYPE "application/grpc"
#define HEADER_OVERHEAD 32
#define MAX_FIELDS 8

/* Requests */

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
    if (!type || strncmp(type, CONTENT_TYPE, strlen(CONTENT_TYPE)) != 0)
        return false;
    type += strlen(CONTENT_TYPE);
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
        return service_fail(error, 405, "wrong_method", "a gRPC call is a POST");
    if (!is_grpc(grpc_header(headers, GRPC_CONTENT_TYPE)))
        return service_fail(error, 415, "wrong_type", "the content-type must be " CONTENT_TYPE);
    if (encoding && !is(encoding, "identity") && !grpc_headers_compress(headers))
        return service_fail(error, GRPC_UNIMPLEMENTED, "unimplemented",
                            "the grpc-encoding '%s' is not gzip or deflate", encoding);
    return !timeout || read_timeout(timeout, deadline_ns, error);
}

/* Responses */

static char *percent_encode(const char *text)
{
    char *encoded = malloc(3 * strlen(text) + 1), *out = encoded;
    if (!encoded)
        return NULL;
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        bool plain = *c >= ' ' && *c <= '~' && *c != '%' && (*c != ' ' || c[1]);
        out += sprintf(out, plain ? "%c" : "%%%02X", *c);
    }
    *out = '\0';
    return encoded;
}

struct grpc_status grpc_status_of(const struct service_error *error)
{
    return (struct grpc_status){error->status, error->code, percent_encode(error->message)};
}

static const char *status_number(const struct grpc_status *status)
{
    switch (status->http) {
    case 0:
        return "0"; /* OK */
    case SERVICE_CANCELLED:
        return "1"; /* CANCELLED */
    case SERVICE_BAD_REQUEST:
    case SERVICE_UNPROCESSABLE:
        return is(status->code, "bad_message") ? "13" : "3"; /* INTERNAL, INVALID_ARGUMENT */
    case 408:
    case SERVICE_DEADLINE:
        return "4"; /* DEADLINE_EXCEEDED */
    case SERVICE_NOT_FOUND:
        return "5"; /* NOT_FOUND */
    case 403:
        return "7"; /* PERMISSION_DENIED */
    case SERVICE_TOO_LARGE:
    case SERVICE_STORE_FULL:
        return "8"; /* RESOURCE_EXHAUSTED */
    case SERVICE_CONFLICT:
        return "9"; /* FAILED_PRECONDITION */
    case GRPC_UNIMPLEMENTED:
        return "12"; /* UNIMPLEMENTED */
    case SERVICE_BUSY:
        return "14"; /* UNAVAILABLE */
    case 401:
        return "16"; /* UNAUTHENTICATED */
    default:
        return "13"; /* INTERNAL */
    }
}

struct block {
    size_t count;
    nghttp2_nv fields[MAX_FIELDS];
};

/* Every string lasts as long as the stream, so nghttp2 need not copy it. */
static void add(struct block *block, const char *name, const char *value, uint8_t flags)
{
    flags |= NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE;
    if (value)
        block->fields[block->count++] =
            (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), flags};
}

static void add_headers(struct block *block, const char *http_status, const char *id)
{
    add(block, ":status", http_status, 0);
    add(block, "content-type", CONTENT_TYPE, 0);
    add(block, "grpc-accept-encoding", "identity,deflate,gzip", 0);
    add(block, "x-request-id", *id ? id : NULL, NGHTTP2_NV_FLAG_NO_INDEX);
}

static void add_trailers(struct block *block, const struct grpc_status *status)
{
    add(block, "grpc-status", status_number(status), 0);
    add(block, "grpc-message", status->message, NGHTTP2_NV_FLAG_NO_INDEX);
    add(block, "tosad-code", status->code, 0);
}

int grpc_submit_status(nghttp2_session *session, int32_t stream, const char *id,
                       const struct grpc_status *status)
{
    /* A client that does not speak gRPC must not take the answer for a success. */
    const char *http_status = status->http == 405 ? "405" : status->http == 415 ? "415" : "200";
    struct block block = {0};
    add_headers(&block, http_status, id);
    add_trailers(&block, status);
    return nghttp2_submit_response(session, stream, block.fields, block.count, NULL);
}

int grpc_submit_headers(nghttp2_session *session, int32_t stream, const char *id,
                        const nghttp2_data_provider *messages)
{
    struct block block = {0};
    add_headers(&block, "200", id);
    return nghttp2_submit_response(session, stream, block.fields, block.count, messages);
}

int grpc_submit_trailers(nghttp2_session *session, int32_t stream, const struct grpc_status *status)
{
    struct block block = {0};
    add_trailers(&block, status);
    return nghttp2_submit_trailer(session, stream, block.fields, block.count);
}
