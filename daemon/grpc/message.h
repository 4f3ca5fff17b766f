/* gRPC's messages on their way in and out. Their bytes count in the service's memory. */
#pragma once

#include "service/service.h"
#include "util/list.h"

#define GRPC_PREFIX_SIZE 5 /* a flag for compression, and a big-endian length */

struct grpc_message {
    struct list link;
    uint64_t number; /* of one that comes in, counted from 0 */
    bool compressed;
    size_t size;     /* of `bytes`: one that comes in lacks its prefix, one that goes out has it */
    size_t position; /* how much has been sent */
    uint8_t bytes[];
};

void grpc_message_free(struct service *service, struct grpc_message *message);

/* Cuts the bytes of a stream into messages. */
struct grpc_inbox {
    struct list whole;
    uint64_t received, taken; /* counts of messages, the dropped ones included */
    bool may_drop;            /* a message that finds the memory full, in place of failing */
    bool dropping;            /* the one that is coming in */
    size_t max_size;
    const char *limit_name; /* completes "the limit of N bytes ..." */
    uint8_t prefix[GRPC_PREFIX_SIZE];
    size_t prefix_size, position; /* how much of the prefix has come, and of what follows it */
    struct grpc_message *partial; /* grows as bytes come, since a mere prefix proves nothing */
};

bool grpc_inbox_add(struct grpc_inbox *inbox, struct service *service, const uint8_t *bytes,
                    size_t size, struct service_error *error);

static inline uint64_t grpc_inbox_count(const struct grpc_inbox *inbox)
{
    return inbox->received - inbox->taken;
}

/* The next message of an inbox that has any, or NULL if that one was dropped. */
struct grpc_message *grpc_inbox_take(struct grpc_inbox *inbox);
void grpc_inbox_clear(struct grpc_inbox *inbox, struct service *service);

/* Makes a message to send, with its prefix and room for `size` more bytes, on any thread. It is not
 * counted until it is put in an outbox. */
struct grpc_message *grpc_message_new(size_t size, struct service_error *error);

void grpc_outbox_put(struct list *outbox, struct service *service, struct grpc_message *message);
size_t grpc_outbox_read(struct list *outbox, struct service *service, uint8_t *buffer, size_t size);
void grpc_messages_clear(struct list *messages, struct service *service);

/* For bytes that break gRPC's or protobuf's own rules, which gRPC reports as INTERNAL. */
#define GRPC_BAD_MESSAGE_CODE "bad_message"
#define GRPC_BAD_MESSAGE(error, ...)                                                               \
    (service_fail(error, SERVICE_BAD_REQUEST, GRPC_BAD_MESSAGE_CODE, __VA_ARGS__), false)
