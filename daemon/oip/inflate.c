#include "oip/inflate.h"

#include <limits.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#define EITHER_HEADER (32 + MAX_WBITS)

struct inflation {
    z_stream stream;
    const Bytef *in_end;
    Bytef *out;
    size_t size, capacity;
};

static uInt at_most_uint(size_t size)
{
    return size < UINT_MAX ? size : UINT_MAX;
}

/* Leaves room for one byte past the limit, to tell a body that just fits from one that does not. */
static bool grow(struct inflation *state, size_t limit)
{
    size_t capacity = state->capacity * 2 + 4096;
    capacity = capacity <= limit ? capacity : limit + 1;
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
    stream->avail_in = at_most_uint(state->in_end - stream->next_in);
    stream->next_out = state->out + state->size;
    stream->avail_out = at_most_uint(state->capacity - state->size);
    int status = inflate(stream, Z_NO_FLUSH);
    state->size = stream->next_out - state->out;
    bool another_member = status == Z_STREAM_END && stream->next_in < state->in_end;
    return another_member ? inflateReset(stream) : status;
}

char *inflate_body(const void *bytes, size_t *size, size_t limit, struct service_error *error)
{
    struct inflation state = {.stream.next_in = bytes, .in_end = (const Bytef *)bytes + *size};
    int status = inflateInit2(&state.stream, EITHER_HEADER);
    while (status == Z_OK && state.size <= limit)
        status = step(&state, limit);
    const char *cause = state.stream.msg ? state.stream.msg : "it ends too soon";
    inflateEnd(&state.stream);

    if (state.size > limit)
        service_fail(error, SERVICE_TOO_LARGE, "too_large",
                     "the request inflates to more than the limit of %zu bytes (--max-body)",
                     limit);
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
