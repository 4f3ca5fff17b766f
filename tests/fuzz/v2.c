/* Reads the body of a /v2 request, as a run and as a load, and holds its envelope to what jansson
 * makes of the whole text. */
#include <stdlib.h>
#include <string.h>

#include "http/v2/envelope.h"
#include "http/v2/exchange.h"
#include "oip/methods.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static bool grant(void *context, size_t size)
{
    (void)context, (void)size;
    return true;
}

static const tosa_guard guard = {.reserve = grant};

/* Whether `cut` is `whole`, but for offsets at which the text has the values that it lacks. */
static bool agrees(json_t *cut, json_t *whole, const char *text, size_t size)
{
    bool same = true;
    if (json_is_object(cut) && json_is_object(whole)) {
        const char *key;
        json_t *value;
        json_object_foreach(whole, key, value) same =
            same && agrees(json_object_get(cut, key), value, text, size);
        return same && json_object_size(cut) == json_object_size(whole);
    }
    if (json_is_array(cut) && json_is_array(whole)) {
        for (size_t i = 0; i < json_array_size(whole); i++)
            same = same && agrees(json_array_get(cut, i), json_array_get(whole, i), text, size);
        return same && json_array_size(cut) == json_array_size(whole);
    }
    if (json_equal(cut, whole))
        return true;
    size_t at = json_is_string(cut) ? strtoull(json_string_value(cut), NULL, 10)
                                    : (size_t)json_integer_value(cut);
    json_t *value =
        at < size ? json_loadb(text + at, size - at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL)
                  : NULL;
    same = json_equal(value, whole);
    json_decref(value);
    return same;
}

static void check_envelope(const char *text, size_t size)
{
    struct scratch scratch;
    struct service_error error = {0};
    scratch_init(&scratch, &guard);
    json_t *cut = v2_read_envelope(text, size, &scratch, &error);
    json_t *whole = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    size_t end = 0;
    bool valid =
        json_is_object(whole) && tosa_json_skip(text, size, &end, NULL) && !memchr(text, 0, size);
    if ((!cut && !error.code) || (valid && !agrees(cut, whole, text, size)))
        abort();
    json_decref(cut);
    json_decref(whole);
    scratch_clear(&scratch);
}

static void find_files(struct oip_call *call)
{
    const Inference__ModelInferRequest *request = call->request;
    struct picture_file files[2];
    for (size_t i = 0; i < request->n_inputs; i++)
        v2_find_files(call, i, 1 + i % 2, files, &call->error);
}

/* If the body has a NUL, the JSON is what comes before it. */
static void read_as(const ProtobufCMessageDescriptor *type, const char *body, size_t size)
{
    char length[32];
    snprintf(length, sizeof length, "%zu", strnlen(body, size));
    struct v2_exchange exchange = {
        .call = {.body = body, .body_size = size},
        .type = type,
        .json_length = size && *body == '{' && memchr(body, 0, size) ? length : NULL,
    };
    scratch_init(&exchange.call.scratch, &guard);
    if (v2_read(&exchange.call, &exchange.call.error) &&
        type == &inference__model_infer_request__descriptor)
        find_files(&exchange.call);
    json_decref(exchange.envelope);
    oip_clear(&exchange.call);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    check_envelope((const char *)bytes, size);
    read_as(&inference__model_infer_request__descriptor, (const char *)bytes, size);
    read_as(&inference__repository_model_load_request__descriptor, (const char *)bytes, size);
    return 0;
}
