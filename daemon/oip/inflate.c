#include "oip/inflate.h"

#include <stdlib.h>
#include <sys/param.h>

#define ZLIB_CONST
#include <zlib.h>

#define EITHER_HEADER (32 + MAX_WBITS)
#define STRIDE (1 << 20) /* bytes between two looks at the guard */

struct inflation {
    z_stream stream;
    const Bytef *in_end;
    Bytef *out;
    size_t size, capacity;
    const tosa_guard *guard;
};

/* Leaves room for one byte past the limit, to tell a body that just fits from one that does not. */
static bool grow(struct inflation *state, size_t limit)
{
    size_t capacity = state->capacity + state->capacity / 4 + 4096;
    capacity = capacity <= limit ? capacity : limit + 1;
    if (!state->guard->reserve(state->guard->context, capacity - state->capacity))
        return false;
    Bytef *out = realloc(state->out, capacity);
    if (out) {
        state->out = out;
        state->capacity = capacity;
    }
    return out;
}

static int step(struct inflation *state, size_t limit)
{
    z_stream *stream = &state->stream;
    if (state->size == state->capacity && !grow(state, limit))
        return Z_MEM_ERROR;
    stream->avail_in = MIN(state->in_end - stream->next_in, STRIDE);
    stream->next_out = state->out + state->size;
    stream->avail_out = MIN(state->capacity - state->size, STRIDE);
    int status = inflate(stream, Z_NO_FLUSH);
    state->size = stream->next_out - state->out;
    bool another_member = status == Z_STREAM_END && stream->next_in < state->in_end;
    return another_member ? inflateReset(stream) : status;
}

char *inflate_body(const void *bytes, size_t *size, size_t limit, const char *limit_name,
                   const tosa_guard *guard, struct service_error *error)
{
    struct inflation state = {
        .stream.next_in = bytes, .in_end = (const Bytef *)bytes + *size, .guard = guard};
    int status = inflateInit2(&state.stream, EITHER_HEADER);
    while (status == Z_OK && state.size <= limit && !guard->cancelled(guard->context))
        status = step(&state, limit);
    const char *cause = state.stream.msg ? state.stream.msg : "it ends too soon";
    inflateEnd(&state.stream);

    if (state.size > limit)
        service_fail(error, SERVICE_TOO_LARGE, "too_large",
                     "the request inflates to more than the limit of %zu bytes (%s)", limit,
                     limit_name);
    else if (status == Z_OK)
        service_fail(error, SERVICE_CANCELLED, "cancelled", "the request was cancelled");
    else if (status == Z_MEM_ERROR)
        service_fail_no_memory(error);
    else if (status != Z_STREAM_END)
        service_fail(error, SERVICE_BAD_REQUEST, "bad_message",
                     "the request cannot be inflated: %s", cause);
    else {
        *size = state.size;
        return (char *)state.out;
    }
    free(state.out);
    return NULL;
}
