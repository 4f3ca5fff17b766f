#include "oip/call.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "oip/inflate.h"

#define SMALL_BODY (32 << 10)   /* decoding this much takes less time than a trip to a worker */
#define DECODED_SLACK (1 << 20) /* for all of a request but its tensors */
#define MAX_EXPANSION 8         /* a number of one byte becomes at most eight */

/* Memory */

/* What the body itself leaves of the share for bodies. */
static size_t most_memory(const struct oip_call *call)
{
    size_t limit = service_body_limit(call->service);
    return limit - MIN(limit, call->in.body_size + SMALL_BODY);
}

static bool reserve(void *context, size_t size)
{
    struct oip_call *call = context;
    if (size > most_memory(call) - call->held)
        call->refused = !service_fail(&call->refusal, SERVICE_TOO_LARGE, "too_large",
                                      "the request and what it decodes to are past the limit of "
                                      "%zu bytes, the share of --memory that bodies may hold",
                                      service_body_limit(call->service));
    else
        call->refused = !service_reserve(call->service, size, &call->refusal);
    call->held += call->refused ? 0 : size;
    return !call->refused;
}

static bool cancelled(void *context)
{
    const tosa_guard *job = ((const struct oip_call *)context)->job_guard;
    return job && job->cancelled(job->context);
}

bool oip_reserve_answer(struct oip_call *call, size_t size)
{
    return scratch_reserve(&call->scratch, size - MIN(size, call->answer_room));
}

/* Decoding */

static bool inflate_request(struct oip_call *call, struct service_error *error)
{
    size_t most = most_memory(call) - MIN(most_memory(call), 1);
    call->body = call->new_body =
        inflate_body(call->body, &call->body_size, MIN(most, call->in.max_body),
                     most < call->in.max_body ? "what --memory leaves for it" : "--max-body",
                     &call->guard, error);
    if (!call->body)
        return false;
    service_release(call->service, call->held - call->body_size); /* it never touched the rest */
    call->held = call->body_size;
    return true;
}

static bool read_request(struct oip_call *call, struct service_error *error)
{
    size_t expanded = MIN(call->body_size, call->in.max_body / MAX_EXPANSION) * MAX_EXPANSION;
    size_t limit = expanded + DECODED_SLACK, unlimited = call->scratch.limit;
    call->scratch.limit = limit;
    bool read = call->in.codec->read(call, error);
    call->scratch.limit = unlimited;
    if (call->scratch.full)
        return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                            "decoding the request takes more than %zu bytes, which is 1 MiB and "
                            "the lesser of %d times its size and --max-body",
                            limit, MAX_EXPANSION);
    return call->scratch.failed ? service_fail_no_memory(error) : read;
}

static void decode(void *context, const tosa_guard *job_guard)
{
    struct oip_call *call = context;
    call->job_guard = job_guard;
    call->decoded = (!call->in.compressed || inflate_request(call, &call->error)) &&
                    read_request(call, &call->error);
    call->job_guard = NULL;
}

static void dispatch(void *context, const struct service_reply *reply)
{
    struct oip_call *call = context;
    if (call->decoded && !reply->error) {
        call->in.method(call);
        return;
    }
    if (!call->decoded)
        call->request = NULL;
    oip_finish(call, reply->error ? reply->error : call->refused ? &call->refusal : &call->error);
}

void oip_start(struct oip_call *call, struct service *service, const struct oip_input *input)
{
    /* The errors and the scratch memory are too large to clear for each call. */
    memset(call, 0, offsetof(struct oip_call, refusal));
    call->service = service;
    call->in = *input;
    call->body = input->body;
    call->body_size = input->body_size;
    call->guard = (tosa_guard){cancelled, reserve, call};
    scratch_init(&call->scratch, &call->guard);
    if (input->compressed || input->body_size > SMALL_BODY) {
        oip_await(call, service_offload(service, decode, dispatch, call));
        return;
    }
    decode(call, NULL);
    dispatch(call, &(struct service_reply){0});
}

void oip_clear(struct oip_call *call)
{
    free(call->new_body);
    scratch_clear(&call->scratch);
    if (call->held)
        service_release(call->service, call->held);
}

/* Messages */

void *oip_new(struct oip_call *call, const ProtobufCMessageDescriptor *type)
{
    ProtobufCMessage *message = scratch_take(&call->scratch, 1, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

void *oip_new_list(struct oip_call *call, const ProtobufCMessageDescriptor *type, size_t count)
{
    void **list = scratch_take(&call->scratch, count, sizeof *list);
    for (size_t i = 0; list && i < count; i++)
        if (!(list[i] = oip_new(call, type)))
            return NULL;
    return list;
}

static void *allocate(void *scratch, size_t size)
{
    return scratch_take(scratch, size, 1);
}

static void keep(void *scratch, void *allocation)
{
    (void)scratch, (void)allocation;
}

ProtobufCAllocator oip_allocator(struct oip_call *call)
{
    return (ProtobufCAllocator){allocate, keep, &call->scratch};
}

/* Answering */

void oip_await(struct oip_call *call, struct service_job *job)
{
    if (job)
        call->in.codec->await(call, job);
}

void oip_reply(struct oip_call *call, ProtobufCMessage *response)
{
    bool written = call->scratch.failed ? service_fail_no_memory(&call->error)
                                        : call->in.codec->write(call, response, &call->error);
    oip_finish(call, written ? NULL : call->refused ? &call->refusal : &call->error);
}

void oip_finish(struct oip_call *call, const struct service_error *error)
{
    call->in.codec->done(call, error);
}
