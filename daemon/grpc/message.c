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

/* Or NULL. */
static struct grpc_message *first_of(const struct list *messages)
{
    return list_empty(messages) ? NULL : CONTAINER_OF(messages->next, struct grpc_message, link);
}

void grpc_messages_clear(struct list *messages, struct service *service)
{
    for (struct list *link; (link = list_pop(messages));)
        grpc_message_free(service, CONTAINER_OF(link, struct grpc_message, link));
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
    inbox->partial = message;
    return true;
}

static void free_partial(struct grpc_inbox *inbox, struct service *service)
{
    grpc_message_free(service, inbox->partial);
    inbox->partial = NULL;
}

static bool store(struct grpc_inbox *inbox, struct service *service, const uint8_t *bytes,
                  size_t size, struct service_error *error)
{
    if (inbox->dropping)
        return true;
    if (make_room(inbox, service, inbox->position + size, error)) {
        memcpy(inbox->partial->bytes + inbox->position, bytes, size);
        return true;
    }
    free_partial(inbox, service);
    return inbox->dropping = inbox->may_drop && error->status == SERVICE_BUSY;
}

static void end_message(struct grpc_inbox *inbox)
{
    if (inbox->partial) {
        inbox->partial->number = inbox->received;
        list_append(&inbox->whole, &inbox->partial->link);
    }
    inbox->received++;
    inbox->partial = NULL;
    inbox->prefix_size = inbox->position = 0;
    inbox->dropping = false;
}

bool grpc_inbox_add(struct grpc_inbox *inbox, struct service *service, const uint8_t *bytes,
                    size_t size, struct service_error *error)
{
    for (const uint8_t *end = bytes + size; bytes < end;) {
        while (inbox->prefix_size < GRPC_PREFIX_SIZE && bytes < end)
            inbox->prefix[inbox->prefix_size++] = *bytes++;
        if (inbox->prefix_size < GRPC_PREFIX_SIZE)
            break;
        size_t count = MIN((size_t)(end - bytes), stated_length(inbox) - inbox->position);
        if (!check_prefix(inbox, service, error) || !store(inbox, service, bytes, count, error))
            return false;
        bytes += count;
        inbox->position += count;
        if (inbox->position == stated_length(inbox))
            end_message(inbox);
    }
    return true;
}

struct grpc_message *grpc_inbox_take(struct grpc_inbox *inbox)
{
    struct grpc_message *first = first_of(&inbox->whole);
    uint64_t number = inbox->taken++;
    if (!first || first->number != number)
        return NULL;
    list_remove(&first->link);
    return first;
}

void grpc_inbox_clear(struct grpc_inbox *inbox, struct service *service)
{
    grpc_messages_clear(&inbox->whole, service);
    free_partial(inbox, service);
    inbox->taken = inbox->received;
    inbox->prefix_size = inbox->position = 0;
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

void grpc_outbox_put(struct list *outbox, struct service *service, struct grpc_message *message)
{
    service_charge(service, sizeof *message + message->size);
    list_append(outbox, &message->link);
}

size_t grpc_outbox_read(struct list *outbox, struct service *service, uint8_t *buffer, size_t size)
{
    struct grpc_message *message = first_of(outbox);
    if (!message)
        return 0;
    size = MIN(size, message->size - message->position);
    memcpy(buffer, message->bytes + message->position, size);
    message->position += size;
    if (message->position == message->size) {
        list_remove(&message->link);
        grpc_message_free(service, message);
    }
    return size;
}
