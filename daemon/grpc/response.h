/* The half of a stream that goes out: headers, any number of messages, and then a status. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "grpc/message.h"

/* It must last until nghttp2 has closed the stream, which borrows its strings. */
struct grpc_response {
    struct service *service;
    nghttp2_session *session;
    int32_t stream;
    const char *request_id; /* may be empty */

    struct list outbox;
    size_t n_messages, bytes_sent;

    /* The trailers: */
    const char *status; /* NULL until the response has been ended */
    const char *code;
    char *message; /* percent-encoded, from malloc */
};

/* Both have nghttp2 send what is new, or else reset the stream. The first takes the message. The
 * status follows what is in the outbox, and `error` is NULL for OK. */
void grpc_response_send(struct grpc_response *response, struct grpc_message *message);
void grpc_response_end(struct grpc_response *response, const struct service_error *error);

void grpc_response_clear(struct grpc_response *response);
