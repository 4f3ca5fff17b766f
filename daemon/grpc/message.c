#include "grpc/message.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void grpc_message_free(struct service *service, struct grpc_message *message)
{
    if (message)
        service_release(service, sizeof *message + message->size);
    free(message);
}

struct grpc_message *grpc_messages_take(struct grpc_messages *messages)
{
    struct grpc_message *message = STAILQ_FIRST(messages);
    if (message)
        STAILQ_REMOVE_HEAD(messages, next);
    return message;
}

void grpc_messages_clear(struct grpc_messages *messages, struct service *service)
{
    while (!STAILQ_EMPTY(messages))
        grpc_message_free(service, grpc_messages_take(messages));
}

/* In */

static size_t stated_length(const struct grpc_inbox *inbox)
{
    uint32_t length;
    memcpy(&length, inbox->prefix + 1, sizeof length);
    return be32toh(length);
}

static bool check_prefix(const struct grpc_inbox *inbox, const struct service *service,
                         struct service_error *error)
{
    if (inbox->prefix[0] > 1)
        return GRPC_BAD_MESSAGE(error, "a message starts with the flag %d, which is not 0 or 1",
                                inbox->prefix[0]);
    size_t length = stated_length(inbox), limit = inbox->max_size;
    const char *name = inbox->limit_name;
    if (limit > service_body_limit(service)) {
        limit = service_body_limit(service);
        name = "(the share of --memory that bodies may hold)";
    }
    return length <= limit ||
           service_fail(error, SERVICE_TOO_LARGE, "too_large",
                        "a message of %zu bytes is past the limit of %zu bytes %s", length, limit,
                        name);
}

static bool make_room(struct grpc_inbox *inbox, struct service *service, size_t needed,
                      struct service_error *error)
{
    struct grpc_message *old = inbox->partial;
    if (old && old->size >= needed)
        return true;
    size_t size = MIN(needed * 2, stated_length(inbox));
    size_t growth = old ? size - old->size : sizeof *old + size;
    size_t position = old ? old->position : 0;
    if (!service_reserve(service, growth, error))
        return false;
    struct grpc_message *message = realloc(old, sizeof *message + size);
    if (!message) {
        service_release(service, growth);
        service_fail_no_memory(error);
        return false;
    }
    message->compressed = inbox->prefix[0];
    message->size = size;
    message->position = position;
    inbox->partial = message;
    return true;
}

bool grpc_inbox_add(struct grpc_inbox *inbox, struct service *service, const uint8_t *bytes,
                    size_t size, struct service_error *error)
{
    for (const uint8_t *end = bytes + size; bytes < end;) {
        while (inbox->prefix_size < GRPC_PREFIX_SIZE && bytes < end)
            inbox->prefix[inbox->prefix_size++] = *bytes++;
        if (inbox->prefix_size < GRPC_PREFIX_SIZE)
            break;
        size_t position = inbox->partial ? inbox->partial->position : 0;
        size_t count = MIN((size_t)(end - bytes), stated_length(inbox) - position);
        if (!check_prefix(inbox, service, error) ||
            !make_room(inbox, service, position + count, error))
            return false;
        memcpy(inbox->partial->bytes + position, bytes, count);
        bytes += count;
        inbox->partial->position += count;
        if (inbox->partial->position == stated_length(inbox)) {
            STAILQ_INSERT_TAIL(&inbox->whole, inbox->partial, next);
            inbox->partial = NULL;
            inbox->prefix_size = 0;
        }
    }
    return true;
}

void grpc_inbox_clear(struct grpc_inbox *inbox, struct service *service)
{
    grpc_messages_clear(&inbox->whole, service);
    grpc_message_free(service, inbox->partial);
    inbox->partial = NULL;
    inbox->prefix_size = 0;
}

/* Out */

struct grpc_message *grpc_message_new(size_t size, struct service_error *error)
{
    if (size > INT32_MAX) {
        service_fail(error, SERVICE_TOO_LARGE, "too_large",
                     "the answer has %zu bytes, but a protobuf message is less than 2 GiB", size);
        return NULL;
    }
    struct grpc_message *message = malloc(sizeof *message + GRPC_PREFIX_SIZE + size);
    if (!message) {
        service_fail_no_memory(error);
        return NULL;
    }
    *message = (struct grpc_message){.size = GRPC_PREFIX_SIZE + size};
    uint32_t length = htobe32(size);
    message->bytes[0] = 0;
    memcpy(message->bytes + 1, &length, sizeof length);
    return message;
}

void grpc_outbox_put(struct grpc_messages *outbox, struct service *service,
                     struct grpc_message *message)
{
    service_charge(service, sizeof *message + message->size);
    STAILQ_INSERT_TAIL(outbox, message, next);
}

size_t grpc_outbox_read(struct grpc_messages *outbox, struct service *service, uint8_t *buffer,
                        size_t size)
{
    struct grpc_message *message = STAILQ_FIRST(outbox);
    if (!message)
        return 0;
    size = MIN(size, message->size - message->position);
    memcpy(buffer, message->bytes + message->position, size);
    message->position += size;
    if (message->position == message->size)
        grpc_message_free(service, grpc_messages_take(outbox));
    return size;
}
