#include "http/v2/envelope.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <nettle/base64.h>

#include "oip/methods.h"

#define MAX_ENVELOPE (256 << 10) /* bytes, tensors and graphs aside */
#define FILE_DEPTH 2             /* of a parameter: in an object, in the root */
#define TENSOR_DEPTH 3           /* of an input's members: in an object, in a list, in the root */
#define MAX_DEPTH 64             /* as for tensors */
#define NODE_SIZE 112 /* the most that jansson takes for a key or a value, its text aside */

/* Cutting the envelope out. Only strings and brackets are told apart here: the syntax is for
 * jansson and the tensors' cursor to check. */

struct envelope {
    const char *text;
    size_t size, at;
    const tosa_guard *guard;
    int depth;
    size_t string, string_end; /* of the last one, which is a key if a colon follows */
    FILE *out;
    size_t copied; /* where the text that is not yet in `out` starts */
    size_t cut;    /* bytes of the tensors and files so far */
    size_t nodes;
};

static bool skip_value(struct envelope *envelope)
{
    return tosa_json_skip_guarded(envelope->text, envelope->size, &envelope->at, envelope->guard,
                                  NULL);
}

static int peek(struct envelope *envelope)
{
    while (envelope->at < envelope->size && isspace((unsigned char)envelope->text[envelope->at]))
        envelope->at++;
    return envelope->at < envelope->size ? (unsigned char)envelope->text[envelope->at] : EOF;
}

static void copy_up_to(struct envelope *envelope, size_t end)
{
    fwrite(envelope->text + envelope->copied, 1, end - envelope->copied, envelope->out);
    envelope->copied = end;
}

static bool is_within_limit(const struct envelope *envelope)
{
    return envelope->at - envelope->cut <= MAX_ENVELOPE;
}

static bool is_data(const char *key)
{
    return strcmp(key, "data") == 0;
}

/* jansson is asked only for a key that has escapes. */
static bool has_key(const struct envelope *envelope, bool (*test)(const char *key))
{
    const char *quoted = envelope->text + envelope->string;
    size_t length = envelope->string_end - envelope->string;
    if (!memchr(quoted, '\\', length)) {
        char start[8] = "";
        memcpy(start, quoted + 1, MIN(length - 2, sizeof start - 1));
        return test(start);
    }
    json_t *key = json_loadb(quoted, length, JSON_DECODE_ANY, NULL);
    bool passes = key && test(json_string_value(key));
    json_decref(key);
    return passes;
}

/* After a colon. */
static bool cut_if_bulky(struct envelope *envelope)
{
    int first = peek(envelope);
    bool tensor = envelope->depth == TENSOR_DEPTH && first != 'n' && has_key(envelope, is_data);
    bool file = envelope->depth == FILE_DEPTH && first == '"' && has_key(envelope, oip_is_file);
    if ((!tensor && !file) || !is_within_limit(envelope))
        return true;
    size_t start = envelope->at;
    if (!skip_value(envelope))
        return false;
    copy_up_to(envelope, start);
    fprintf(envelope->out, tensor ? "%zu " : "\"%zu\"", start);
    envelope->copied = envelope->at;
    envelope->cut += envelope->at - start;
    return true;
}

/* Triton's sequence ids take all 64 bits, and jansson's integers 63. */
static bool pass_number(struct envelope *envelope)
{
    static const char most[] = "9223372036854775807";
    size_t start = envelope->at, digits = 0;
    if (!skip_value(envelope))
        return false;
    while (start + digits < envelope->at && isdigit((unsigned char)envelope->text[start + digits]))
        digits++;
    bool huge = digits > strlen(most) ||
                (digits == strlen(most) && memcmp(envelope->text + start, most, digits) > 0);
    if (huge && start + digits == envelope->at && is_within_limit(envelope)) {
        copy_up_to(envelope, start);
        fprintf(envelope->out, "\"%.*s\"", (int)digits, envelope->text + start);
        envelope->copied = envelope->at;
    }
    return true;
}

static bool pass_token(struct envelope *envelope)
{
    char first = envelope->text[envelope->at];
    if (first == '-' || isdigit((unsigned char)first))
        return pass_number(envelope);
    if (first == '"') {
        envelope->string = envelope->at;
        bool passed = skip_value(envelope);
        envelope->string_end = envelope->at;
        return passed;
    }
    envelope->at++;
    bool opens = first == '{' || first == '[';
    envelope->depth += opens - (first == '}' || first == ']');
    envelope->nodes += opens ? 3 : first == ',' || first == ':';
    if (first == ':' && envelope->string_end) {
        bool passed = cut_if_bulky(envelope);
        envelope->string_end = 0;
        return passed;
    }
    return envelope->depth <= MAX_DEPTH;
}

/* Errors */

/* The cursor names a mistake in the syntax by its place in the whole text. Returns whether there
 * is none. */
static bool check_syntax(struct envelope *envelope, struct service_error *error)
{
    tosa_error cause;
    envelope->at = 0;
    bool is_object = peek(envelope) == '{';
    if (!tosa_json_skip_guarded(envelope->text, envelope->size, &envelope->at, envelope->guard,
                                &cause))
        return service_fail_tosa(error, &cause);
    if (peek(envelope) != EOF)
        return service_fail(error, SERVICE_BAD_REQUEST, "malformed",
                            "the JSON ends before offset %zu, but the body goes on; binary tensors "
                            "need the header Inference-Header-Content-Length",
                            envelope->at);
    return is_object ||
           service_fail(error, SERVICE_BAD_REQUEST, "malformed", "the body must be a JSON object");
}

static void explain(const json_error_t *cause, struct service_error *error)
{
    enum json_error_code code = json_error_code(cause);
    if (code == json_error_out_of_memory)
        service_fail_no_memory(error);
    else if (code == json_error_null_character || code == json_error_null_byte_in_key)
        service_fail(error, SERVICE_BAD_REQUEST, "malformed", "a string holds a NUL (\\u0000)");
    else
        service_fail(error, SERVICE_BAD_REQUEST, "malformed", "the JSON cannot be read: %s%s",
                     code == json_error_duplicate_key ? "a key comes twice: " : "", cause->text);
}

static json_t *load(struct envelope *envelope, const char *text, size_t size,
                    struct scratch *scratch, struct service_error *error)
{
    if (!scratch_reserve(scratch, envelope->nodes * NODE_SIZE + size)) {
        service_fail_no_memory(error);
        return NULL;
    }
    json_error_t cause;
    json_t *tree = json_loadb(text, size, JSON_REJECT_DUPLICATES, &cause);
    if (json_is_object(tree))
        return tree;
    json_decref(tree);
    if (check_syntax(envelope, error))
        explain(&cause, error);
    return NULL;
}

json_t *v2_read_envelope(const char *text, size_t size, struct scratch *scratch,
                         struct service_error *error)
{
    struct envelope envelope = {.text = text, .size = size, .guard = scratch->guard};
    if (peek(&envelope) == EOF)
        return json_object();
    char *rest = NULL;
    size_t rest_size;
    if (!(envelope.out = open_memstream(&rest, &rest_size))) {
        service_fail_no_memory(error);
        return NULL;
    }
    bool passed = true;
    while (passed && envelope.at < size && is_within_limit(&envelope))
        passed = pass_token(&envelope);
    bool whole = passed && is_within_limit(&envelope);
    if (whole)
        copy_up_to(&envelope, size);
    bool copied = !ferror(envelope.out) & !fclose(envelope.out);
    json_t *tree = NULL;
    if (whole && copied)
        tree = load(&envelope, rest, rest_size, scratch, error);
    else if (whole)
        service_fail_no_memory(error);
    else if (check_syntax(&envelope, error))
        service_fail(error, SERVICE_TOO_LARGE, "too_large",
                     "the JSON is past the limit of %d bytes besides its tensors", MAX_ENVELOPE);
    free(rest);
    return tree;
}

/* Files */

/* The character of an escape in a JSON string, or 0 if base64 has no use for it. Writers escape
 * line ends, and some of them the signs / + and =. */
static char unescape(const char **at)
{
    char letter = (*at)[1], digits[5] = "";
    *at += 2;
    if (letter != 'u')
        return letter == '/' ? '/' : letter == 'n' || letter == 'r' || letter == 't' ? ' ' : 0;
    memcpy(digits, *at, 4);
    *at += 4;
    unsigned long code = strtoul(digits, NULL, 16);
    return code < 0x80 ? (char)code : 0;
}

uint8_t *v2_read_base64(const char *text, size_t size, size_t *offset, struct scratch *scratch,
                        size_t *decoded_size)
{
    size_t start = *offset;
    if (start >= size || text[start] != '"' || !tosa_json_skip(text, size, offset, NULL))
        return NULL;
    const char *at = text + start + 1;
    const char *end = text + *offset - 1;
    uint8_t *bytes = scratch_take(scratch, BASE64_DECODE_LENGTH(end - at), 1);
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    *decoded_size = 0;
    while (bytes && at < end) {
        char character = *at == '\\' ? unescape(&at) : *at++;
        int count = base64_decode_single(&decoder, bytes + *decoded_size, character);
        if (count < 0)
            return NULL;
        *decoded_size += count;
    }
    return base64_decode_final(&decoder) ? bytes : NULL;
}
