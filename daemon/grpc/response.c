#include "grpc/response.h"

#include <stdlib.h>
#include <string.h>

#include "grpc/headers.h"
#include "net/status.h"

#define MAX_FIELDS 8

struct header_block {
    size_t count;
    nghttp2_nv fields[MAX_FIELDS];
};

static void add(struct header_block *block, const char *name, const char *value, uint8_t flags)
{
    flags |= NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE;
    if (value)
        block->fields[block->count++] =
            (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), flags};
}

static void add_headers(struct header_block *block, const char *http_status, const char *id)
{
    add(block, ":status", http_status, 0);
    add(block, "content-type", GRPC_MEDIA_TYPE, 0);
    add(block, "grpc-accept-encoding", "identity,deflate,gzip", 0);
    add(block, "x-request-id", *id ? id : NULL, NGHTTP2_NV_FLAG_NO_INDEX);
}

static void add_trailers(struct header_block *block, const struct grpc_response *response)
{
    add(block, "grpc-status", response->status, 0);
    add(block, "grpc-message", response->message, NGHTTP2_NV_FLAG_NO_INDEX);
    add(block, "tosad-code", response->code, 0);
}

static ssize_t read_outbox(nghttp2_session *session, int32_t stream, uint8_t *buffer, size_t size,
                           uint32_t *flags, nghttp2_data_source *source, void *channel)
{
    (void)channel;
    struct grpc_response *response = source->ptr;
    size = grpc_outbox_read(&response->outbox, response->service, buffer, size);
    response->bytes_sent += size;
    if (!response->status || !list_empty(&response->outbox))
        return size ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    struct header_block block = {0};
    add_trailers(&block, response);
    return nghttp2_submit_trailer(session, stream, block.fields, block.count) == 0
               ? (ssize_t)size
               : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static void submit(const struct grpc_response *response, const struct header_block *block,
                   const nghttp2_data_provider *messages)
{
    nghttp2_session *session = response->session;
    if (nghttp2_submit_response(session, response->stream, block->fields, block->count, messages))
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, response->stream,
                                  NGHTTP2_INTERNAL_ERROR);
}

void grpc_response_send(struct grpc_response *response, struct grpc_message *message)
{
    grpc_outbox_put(&response->outbox, response->service, message);
    if (response->n_messages++) {
        nghttp2_session_resume_data(response->session, response->stream);
        return;
    }
    struct header_block block = {0};
    add_headers(&block, "200", response->request_id);
    submit(response, &block, &(nghttp2_data_provider){{.ptr = response}, read_outbox});
}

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

/* A client that does not speak gRPC must not take the answer for a success. */
static const char *http_status(const struct service_error *error)
{
    int status = error ? error->status : 0;
    return status == NET_WRONG_METHOD ? "405" : status == NET_WRONG_TYPE ? "415" : "200";
}

void grpc_response_end(struct grpc_response *response, const struct service_error *error)
{
    response->status = "0";
    if (error) {
        bool broken = strcmp(error->code, GRPC_BAD_MESSAGE_CODE) == 0;
        response->status = net_status_of(broken ? SERVICE_INTERNAL : error->status).grpc;
        response->code = error->code;
        response->message = percent_encode(error->message);
    }
    if (response->n_messages) {
        nghttp2_session_resume_data(response->session, response->stream);
        return;
    }
    struct header_block block = {0};
    add_headers(&block, http_status(error), response->request_id);
    add_trailers(&block, response);
    submit(response, &block, NULL);
}

void grpc_response_clear(struct grpc_response *response)
{
    grpc_messages_clear(&response->outbox, response->service);
    free(response->message);
}
