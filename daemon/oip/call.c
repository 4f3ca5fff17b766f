#include "oip/call.h"

#include <stdlib.h>

#include "oip/inflate.h"

#define SMALL_BODY (32 << 10)   /* decoding this much takes less time than a trip to a worker */
#define DECODED_SLACK (1 << 20) /* for all of a request but its tensors */
#define MAX_EXPANSION 8         /* a number of one byte becomes at most eight */

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool decode(struct oip_call *call, struct service_error *error)
{
    struct oip_input *in = &call->in;
    if (in->compressed) {
        call->new_body = inflate_body(in->body, &in->body_size, in->max_body, error);
        if (!call->new_body)
            return false;
        in->body = call->new_body;
    }
    size_t unlimited = call->arena.limit;
    size_t limit = smaller(in->body_size, in->max_body / MAX_EXPANSION) * MAX_EXPANSION;
    call->arena.limit = limit + DECODED_SLACK;
    bool decoded = in->codec->read(call, error);
    call->arena.limit = unlimited;
    if (call->arena.full)
        return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                            "decoding the request takes more than %zu bytes, which is 1 MiB and "
                            "the lesser of %d times its size and --max-body",
                            limit + DECODED_SLACK, MAX_EXPANSION);
    return call->arena.failed ? service_fail_no_memory(error) : decoded;
}

static void decode_on_worker(void *context)
{
    struct oip_call *call = context;
    call->decoded = decode(call, &call->error);
}

/* Counts what decoding took, which only the loop can do, and goes on to the method. */
static void dispatch(struct oip_call *call)
{
    size_t size = call->arena.size + (call->new_body ? call->in.body_size : 0);
    if (!call->decoded)
        call->request = NULL;
    if (!call->decoded || (size && !service_reserve(call->service, size, &call->error))) {
        oip_finish(call, &call->error);
        return;
    }
    call->reserved = size;
    call->in.method(call);
}

static void on_decoded(void *context, const struct service_reply *reply)
{
    struct oip_call *call = context;
    if (reply->error) {
        call->error = *reply->error;
        call->decoded = false;
    }
    dispatch(call);
}

void oip_start(struct oip_call *call, const struct endpoint *endpoint,
               const struct oip_input *input)
{
    call->in = *input;
    call->service = endpoint->service;
    call->in.max_body = smaller(input->max_body, endpoint->memory);
    call->request = call->new_body = NULL;
    call->bare = call->text_answer = false;
    call->reserved = 0;
    arena_init(&call->arena);
    if (input->compressed || input->body_size > SMALL_BODY) {
        oip_await(call, service_offload(call->service, decode_on_worker, on_decoded, call));
        return;
    }
    call->decoded = decode(call, &call->error);
    dispatch(call);
}

void oip_clear(struct oip_call *call)
{
    if (call->reserved)
        service_release(call->service, call->reserved);
    free(call->new_body);
    arena_clear(&call->arena);
}

void *oip_new(struct oip_call *call, const ProtobufCMessageDescriptor *type)
{
    ProtobufCMessage *message = arena_take(&call->arena, 1, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

void *oip_new_list(struct oip_call *call, const ProtobufCMessageDescriptor *type, size_t count)
{
    void **list = arena_take(&call->arena, count, sizeof *list);
    for (size_t i = 0; list && i < count; i++)
        if (!(list[i] = oip_new(call, type)))
            return NULL;
    return list;
}

static void *allocate(void *arena, size_t size)
{
    return arena_take(arena, size, 1);
}

static void keep(void *arena, void *allocation)
{
    (void)arena, (void)allocation;
}

ProtobufCAllocator oip_allocator(struct oip_call *call)
{
    return (ProtobufCAllocator){allocate, keep, &call->arena};
}

void oip_await(struct oip_call *call, struct service_job *job)
{
    if (job)
        call->in.codec->await(call, job);
}

void oip_reply(struct oip_call *call, ProtobufCMessage *response)
{
    bool written = call->arena.failed ? service_fail_no_memory(&call->error)
                                      : call->in.codec->write(call, response, &call->error);
    oip_finish(call, written ? NULL : &call->error);
}

void oip_finish(struct oip_call *call, const struct service_error *error)
{
    call->in.codec->done(call, error);
}
