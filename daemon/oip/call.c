#include "oip/call.h"

#include <stdlib.h>
#include <sys/param.h>

#include "oip/inflate.h"

#define SMALL_BODY (32 << 10)   /* decoding this much takes less time than a trip to a worker */
#define DECODED_SLACK (1 << 20) /* for all of a request but its tensors */
#define MAX_EXPANSION 8         /* a number of one byte becomes at most eight */

/* Decoding. Only the loop can claim memory, and only decoding shows how much it needs. So a worker
 * decodes within an allowance, and starts over with twice as much if that runs out. */

static bool inflate_request(struct oip_call *call, struct service_error *error)
{
    size_t limit = MIN(call->allowance, call->in.max_body);
    call->body = call->new_body = inflate_body(call->body, &call->body_size, limit, error);
    call->starved = !call->body && error->status == SERVICE_TOO_LARGE && limit < call->in.max_body;
    return call->body;
}

static size_t size_of_new_body(const struct oip_call *call)
{
    return call->new_body ? call->body_size : 0;
}

static bool read_request(struct oip_call *call, struct service_error *error)
{
    size_t expanded = MIN(call->body_size, call->in.max_body / MAX_EXPANSION) * MAX_EXPANSION;
    size_t limit = expanded + DECODED_SLACK, unlimited = call->scratch.limit;
    call->scratch.limit = MIN(limit, call->allowance - size_of_new_body(call));
    bool read = call->in.codec->read(call, error);
    call->starved = call->scratch.full && call->scratch.limit < limit;
    call->scratch.limit = unlimited;
    if (call->scratch.full)
        return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                            "decoding the request takes more than %zu bytes, which is 1 MiB and "
                            "the lesser of %d times its size and --max-body",
                            limit, MAX_EXPANSION);
    return call->scratch.failed ? service_fail_no_memory(error) : read;
}

static void decode(void *context, const tosa_guard *guard)
{
    (void)guard;
    struct oip_call *call = context;
    call->decoded = (!call->in.compressed || inflate_request(call, &call->error)) &&
                    read_request(call, &call->error);
}

/* Changes what the call holds of the service's memory. */
static bool hold(struct oip_call *call, size_t size)
{
    if (size > call->held && !service_reserve(call->service, size - call->held, &call->error))
        return false;
    if (size < call->held)
        service_release(call->service, call->held - size);
    call->held = size;
    return true;
}

static void dispatch(struct oip_call *call)
{
    if (!call->decoded)
        call->request = NULL;
    if (call->decoded && hold(call, call->scratch.size + size_of_new_body(call)))
        call->in.method(call);
    else
        oip_finish(call, &call->error);
}

static void begin(struct oip_call *call, size_t allowance)
{
    call->body = call->in.body;
    call->body_size = call->in.body_size;
    call->request = call->new_body = NULL;
    call->bare = call->text_answer = call->decoded = call->starved = false;
    call->allowance = allowance;
    call->held = 0;
    scratch_init(&call->scratch);
}

/* What is left beside the body itself. */
static size_t most_allowance(const struct oip_call *call)
{
    size_t limit = service_body_limit(call->service);
    return limit - MIN(limit, call->in.body_size + SMALL_BODY);
}

static void on_decoded(void *context, const struct service_reply *reply);

static void decode_on_worker(struct oip_call *call, size_t allowance)
{
    begin(call, MIN(allowance, most_allowance(call)));
    if (hold(call, call->allowance))
        oip_await(call, service_offload(call->service, decode, on_decoded, call));
    else
        oip_finish(call, &call->error);
}

static void on_decoded(void *context, const struct service_reply *reply)
{
    struct oip_call *call = context;
    if (reply->error) {
        call->error = *reply->error;
        call->decoded = call->starved = false;
    }
    if (call->starved && call->allowance < most_allowance(call)) {
        oip_clear(call);
        decode_on_worker(call, 2 * call->allowance);
        return;
    }
    if (call->starved)
        service_fail(&call->error, SERVICE_TOO_LARGE, "too_large",
                     "the request and what it decodes to are past the limit of %zu bytes, the "
                     "share of --memory that bodies may hold",
                     service_body_limit(call->service));
    dispatch(call);
}

void oip_start(struct oip_call *call, struct service *service, const struct oip_input *input)
{
    call->service = service;
    call->in = *input;
    call->reference = NULL;
    call->subject.id[0] = '\0';
    if (input->compressed || input->body_size > SMALL_BODY) {
        decode_on_worker(call, input->body_size * (input->compressed ? 4 : 1) + SMALL_BODY);
        return;
    }
    begin(call, SIZE_MAX);
    decode(call, NULL);
    dispatch(call);
}

void oip_clear(struct oip_call *call)
{
    hold(call, 0);
    free(call->new_body);
    scratch_clear(&call->scratch);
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
    oip_finish(call, written ? NULL : &call->error);
}

void oip_finish(struct oip_call *call, const struct service_error *error)
{
    call->in.codec->done(call, error);
}
