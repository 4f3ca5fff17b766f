/* gRPC's messages on their way in and out. Their bytes count in the service's memory. */
#pragma once

#include <sys/queue.h>

#include "service/service.h"

#define GRPC_PREFIX_SIZE 5 /* a flag for compression, and a big-endian length */

struct grpc_message {
    STAILQ_ENTRY(grpc_message) next;
    bool compressed;
    size_t size;     /* of `bytes`: one that comes in lacks its prefix, one that goes out has it */
    size_t position; /* how much has been received or sent */
    uint8_t bytes[];
};

STAILQ_HEAD(grpc_messages, grpc_message);

void grpc_message_free(struct service *service, struct grpc_message *message);

/* Cuts the bytes of a stream into messages. */
struct grpc_inbox {
    struct grpc_messages whole;
    size_t max_size;
    const char *limit_name; /* completes "the limit of N bytes ..." */
    uint8_t prefix[GRPC_PREFIX_SIZE];
    size_t prefix_size;
    struct grpc_message *partial; /* grows as bytes come, since a mere prefix proves nothing */
};

bool grpc_inbox_add(struct grpc_inbox *inbox, struct service *service, const uint8_t *bytes,
                    size_t size, struct service_error *error);
void grpc_inbox_clear(struct grpc_inbox *inbox, struct service *service);

/* Makes a message to send, with its prefix and room for `size` more bytes, on any thread. It is not
 * counted until it is put in an outbox. */
struct grpc_message *grpc_message_new(size_t size, struct service_error *error);

void grpc_outbox_put(struct grpc_messages *outbox, struct service *service,
                     struct grpc_message *message);
size_t grpc_outbox_read(struct grpc_messages *outbox, struct service *service, uint8_t *buffer,
                        size_t size);

/* The first one, or NULL. */
struct grpc_message *grpc_messages_take(struct grpc_messages *messages);
void grpc_messages_clear(struct grpc_messages *messages, struct service *service);

/* For bytes that break gRPC's or protobuf's own rules, which gRPC reports as INTERNAL. */
#define GRPC_BAD_MESSAGE(error, ...)                                                               \
    (service_fail(error, SERVICE_BAD_REQUEST, "bad_message", __VA_ARGS__), false)
