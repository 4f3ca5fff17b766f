/*
 * One call of the Open Inference Protocol. Its request and response are the messages of
 * proto/inference.proto whichever way they travel, so gRPC and HTTP differ only in their codec.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "oip/scratch.h"
#include "picture/picture.h"
#include "service/service.h"

struct oip_call;

/* Answers `call->request` through oip_reply or oip_finish: once, now or later. */
typedef void oip_method(struct oip_call *call);

/* The first five may be called on a worker, and all but `read` more than once. */
struct oip_codec {
    /* Makes `call->request` from `call->body`. */
    bool (*read)(struct oip_call *call, struct service_error *error);
    /* Adds the request's input at `index` to a run. `array` has its type and shape, but no data. */
    bool (*add_input)(struct oip_call *call, size_t index, tosa_array array,
                      const struct service_reading *reading, struct service_error *error);
    /* Finds the `count` elements of such an input that is BYTES. */
    bool (*find_files)(struct oip_call *call, size_t index, size_t count,
                       struct picture_file files[], struct service_error *error);
    /* Adds all the inputs, in place of those two, if `read` has found the body to be `bare`. */
    bool (*add_bare)(struct oip_call *call, const struct service_reading *reading,
                     struct service_error *error);
    /* Writes the response, whose tensors are raw, to where `done` finds it. */
    bool (*write)(struct oip_call *call, ProtobufCMessage *response, struct service_error *error);
    /* Learns of the job that the call now waits for, to cancel it if the client leaves. */
    void (*await)(struct oip_call *call, struct service_job *job);
    /* Ends the call; `error` is NULL on success. It calls oip_clear. */
    void (*done)(struct oip_call *call, const struct service_error *error);
};

struct oip_input {
    const struct oip_codec *codec;
    oip_method *method;
    const void *body; /* it lasts until `done` */
    size_t body_size;
    size_t max_body;      /* also of a body that has been inflated or decoded */
    bool compressed;      /* with gzip or zlib */
    uint64_t deadline_ns; /* by uv_hrtime, or 0 */
};

struct oip_call {
    struct service *service;
    struct oip_input in;
    const void *body; /* inflated */
    size_t body_size;
    char *new_body; /* from malloc, if `body` is not the input's */

    /* Set by `read`: */
    void *request;    /* NULL in `done` if the body was not decoded */
    bool bare;        /* the body has no envelope: it is just the inputs */
    bool pictures;    /* a bare body may hold some */
    bool text_answer; /* `write` puts numbers in text */

    /* For the log and the metrics: the model that it asks for, and the one that its job came to. */
    const char *reference;
    struct service_subject subject;
    char version[24]; /* that is served, once oip_check_version has passed */

    /* Of a run: */
    bool real;
    size_t answer_room; /* bytes that the service has counted for its answer */

    tosa_guard guard;            /* which claims memory for the request, until the call ends */
    const tosa_guard *job_guard; /* while a worker decodes */
    size_t held;                 /* by `guard` */
    bool decoded, refused;       /* the latter by `guard`, which has put why in `refusal` */
    struct service_error refusal;
    struct service_error error;
    struct scratch scratch;
};

/* Decodes the body, on a worker unless it is small, and calls the method. */
void oip_start(struct oip_call *call, struct service *service, const struct oip_input *input);
void oip_clear(struct oip_call *call);

/* Makes an empty message in the call's scratch memory, or an array of pointers to `count` of them.
 */
void *oip_new(struct oip_call *call, const ProtobufCMessageDescriptor *type);
void *oip_new_list(struct oip_call *call, const ProtobufCMessageDescriptor *type, size_t count);
/* The call's scratch memory, for protobuf-c. */
ProtobufCAllocator oip_allocator(struct oip_call *call);

/* For a codec, before it allocates the answer to a run, of up to `size` bytes. */
bool oip_reserve_answer(struct oip_call *call, size_t size);

/* For methods */

/* Takes what a service function returned. If that is NULL, the call is over and is not touched. */
void oip_await(struct oip_call *call, struct service_job *job);

/* Writes the response and ends the call. It fails instead if the scratch memory has refused
 * anything. */
void oip_reply(struct oip_call *call, ProtobufCMessage *response);
void oip_finish(struct oip_call *call, const struct service_error *error);

/* Notes the model of a job that has ended. Ends the call, and returns true, if the job failed. */
static inline bool oip_failed(struct oip_call *call, const struct service_reply *reply)
{
    call->subject = reply->subject;
    if (reply->error)
        oip_finish(call, reply->error);
    return reply->error;
}

/* For `return OIP_BAD_REQUEST(error, format, ...)` in a function that returns bool. */
#define OIP_BAD_REQUEST(error, ...)                                                                \
    (service_fail(error, SERVICE_BAD_REQUEST, "bad_input", __VA_ARGS__), false)
