/* The forms in which a run's inputs come, and hints for bodies that were sent in the wrong way. */
#include "http/rest.h"

#include <string.h>
#include <sys/param.h>

#include "http/multipart.h"

#define FORM_TYPE "application/x-www-form-urlencoded" /* what curl sends by default */
#define DROPS "curl -d @FILE drops newlines and NULs: use --data-binary @FILE"
#define NEEDS_TYPE "raw inputs need Content-Type: application/octet-stream"

bool media_type_is(const char *value, const char *type)
{
    size_t length = strlen(type);
    return value && !strncasecmp(value, type, length) && strchr(";, \t", value[length]);
}

bool rest_refuse_encoded(struct http_request *request)
{
    const char *encoding = http_header(request, "Content-Encoding");
    if (!encoding || !strcasecmp(encoding, "identity"))
        return false;
    http_fail(request, 415, "unsupported_encoding",
              "the body has the Content-Encoding '%s'; send it uncompressed", encoding);
    return true;
}

/* Whether the bytes are surely not JSON in any encoding, nor other text. */
static bool is_binary(const char *bytes, size_t size)
{
    static const char *const marks[] = {"\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF", "{", "["};
    const char *start = bytes + strspn(bytes, " \t\r\n");
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (!strncmp(start, marks[i], strlen(marks[i])))
            return false;
    for (const char *at = start; at < bytes + size; at++)
        if ((unsigned char)*at < '\t' || (unsigned char)*at > '~')
            return true;
    return false;
}

/* What in the client's way of sending a body that cannot be read may be the cause, or NULL. */
static const char *find_hint(const struct http_request *request, bool of_run)
{
    const char *body = request->body;
    size_t size = MIN(request->body_size, 64 << 10);
    bool binary = is_binary(body, size);
    bool raw = of_run && binary && strncmp(body, "\x93NUMPY", 6) != 0 &&
               strncmp(body, "\x89PNG", 4) != 0 && strncmp(body, "\xFF\xD8\xFF", 3) != 0;
    bool stripped =
        !memchr(body, '\n', size) && !memchr(body, '\r', size) && !memchr(body, 0, size);
    /* Of text, only UTF-16 and a graph with comments mind the loss. */
    bool fragile =
        binary || (unsigned char)*body >= 0xFE || (!of_run && memmem(body, size, "//", 2));
    if (stripped && fragile)
        return raw ? DROPS "; " NEEDS_TYPE : DROPS;
    return raw ? NEEDS_TYPE : NULL;
}

void rest_fail_body(struct http_request *request, const struct service_error *error, bool of_run)
{
    bool unreadable = !strcmp(error->code, tosa_status_name(TOSA_MALFORMED)) &&
                      media_type_is(http_header(request, "Content-Type"), FORM_TYPE);
    const char *hint = unreadable ? find_hint(request, of_run) : NULL;
    if (hint)
        http_fail(request, 400, error->code, "%.800s (%s)", error->message, hint);
    else
        http_fail_service(request, error);
}

static bool read_npy(const char *body, size_t size, const tosa_signature *signature,
                     tosa_inputs *inputs, struct service_error *error)
{
    tosa_array array;
    tosa_error cause;
    if (signature->n_inputs != 1)
        return service_fail(error, SERVICE_BAD_REQUEST, "bad_input",
                            "a .npy body is one input, but the graph has %zu; send each as a part "
                            "of a form: curl -F NAME=@FILE.npy",
                            signature->n_inputs);
    return (tosa_npy_read(body, size, &array, &cause) &&
            tosa_inputs_add(inputs, NULL, &array, &cause)) ||
           service_fail_tosa(error, &cause);
}

static bool read_part(void *inputs, const char *name, const char *data, size_t size,
                      struct service_error *error)
{
    tosa_array array;
    tosa_error cause;
    if (!tosa_npy_detect(data, size))
        return service_fail(error, SERVICE_BAD_REQUEST, "malformed",
                            "the part '%s' is not a .npy file; with curl, use -F NAME=@FILE.npy",
                            name);
    if (!tosa_npy_read(data, size, &array, &cause))
        return service_fail(error, SERVICE_BAD_REQUEST, "malformed", "the part '%s': %s", name,
                            cause.message);
    return tosa_inputs_add(inputs, name, &array, &cause) || service_fail_tosa(error, &cause);
}

/* Many clients call every file application/octet-stream. Read as raw bytes, a .npy file's header
 * could pass for values, so it counts as raw only where it is exactly as long as the inputs. */
static bool is_npy_in_disguise(const char *body, size_t size, const tosa_signature *signature)
{
    tosa_array array;
    if (!tosa_npy_detect(body, size) || !tosa_npy_read(body, size, &array, NULL))
        return false;
    size_t expected = 0;
    for (const tosa_tensor *input = signature->inputs;
         input < signature->inputs + signature->n_inputs; input++) {
        for (int axis = 0; axis < input->rank; axis++)
            if (input->shape[axis] < 0)
                return true;
        expected += tosa_tensor_size(input);
    }
    return size != expected;
}

bool rest_read_inputs(const char *type, const char *body, size_t size,
                      const tosa_signature *signature, tosa_inputs *inputs,
                      struct service_error *error)
{
    tosa_error cause;
    if (media_type_is(type, "application/octet-stream") &&
        !is_npy_in_disguise(body, size, signature))
        return tosa_inputs_read_raw(inputs, body, size, &cause) || service_fail_tosa(error, &cause);
    if (media_type_is(type, "multipart/form-data"))
        return multipart_read(type, body, size, read_part, inputs, error);
    if (media_type_is(type, "application/x-npy") || tosa_npy_detect(body, size))
        return read_npy(body, size, signature, inputs, error);
    if (size == 0 && signature->n_inputs == 0)
        return true;
    return tosa_inputs_read_json(inputs, body, size, &cause) || service_fail_tosa(error, &cause);
}
