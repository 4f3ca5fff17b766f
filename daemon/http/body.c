/* The forms in which a run's inputs come, and hints for bodies that were sent in the wrong way. */
#include "http/rest.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "http/multipart.h"
#include "picture/picture.h"
#include "util/size.h"

#define FORM_TYPE "application/x-www-form-urlencoded" /* what curl sends by default */
#define DROPS "curl -d @FILE drops newlines and NULs: use --data-binary @FILE"
#define NEEDS_TYPE "raw inputs need Content-Type: " REST_RAW_TYPE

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

/* Also as one that is damaged or of another kind, which picture_add can name. No JSON starts so. */
static bool starts_as_picture(const char *bytes, size_t size)
{
    static const char *const starts[] = {"\xFF\xD8\xFF", "\x89PNG", "GIF8", "BM", "II*"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (size > 4 && !memcmp(bytes, starts[i], strlen(starts[i])))
            return true;
    return size > 12 && ((!bytes[0] && !memcmp(bytes + 4, "ftyp", 4)) ||
                         (*bytes == 'R' && !memcmp(bytes + 8, "WEBP", 4)));
}

/* Hints */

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
    bool raw =
        of_run && binary && strncmp(body, "\x93NUMPY", 6) != 0 && !starts_as_picture(body, size);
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

/* Files */

static bool read_pictures(const struct service_reading *reading, const char *name, size_t count,
                          const struct picture_file files[], struct service_error *error)
{
    tosa_error cause;
    return picture_add(reading->model->card, reading->inputs, name, count, files,
                       reading->max_pixels, reading->guard, &cause) ||
           service_fail_tosa(error, &cause);
}

static bool read_npy(const struct rest_body *body, const struct service_reading *reading,
                     struct service_error *error)
{
    const tosa_card_info *card = tosa_card_describe(reading->model->card);
    const tosa_signature *signature = &card->signature;
    if (signature->n_inputs != 1 && signature->n_inputs - card->n_states != 1)
        return service_fail(error, SERVICE_BAD_REQUEST, "bad_input",
                            "a .npy body is one input, but the graph has %zu; send each as a part "
                            "of a form: curl -F NAME=@FILE.npy",
                            signature->n_inputs);
    size_t index = 0;
    while (index + 1 < signature->n_inputs && card->state[index] >= 0)
        index++;
    tosa_array array;
    tosa_error cause;
    return (tosa_npy_read(body->bytes, body->size, &array, &cause) &&
            tosa_inputs_add(reading->inputs, signature->inputs[index].name, &array, &cause)) ||
           service_fail_tosa(error, &cause);
}

/* Forms. Pictures that follow each other under one name are a batch. */

struct form_reader {
    const struct service_reading *reading;
    char *name; /* of the pictures that wait */
    struct picture_file *pictures;
    size_t count;
};

/* A form for a model with one input may call its picture anything, as `file` or `image`. */
static bool flush_pictures(struct form_reader *form, struct service_error *error)
{
    const char *name = form->reading->model->signature.n_inputs == 1 ? NULL : form->name;
    bool read =
        !form->count || read_pictures(form->reading, name, form->count, form->pictures, error);
    free(form->name);
    form->name = NULL;
    form->count = 0;
    return read;
}

static bool keep_picture(struct form_reader *form, const char *name, struct picture_file file,
                         struct service_error *error)
{
    if (!form->name && !(form->name = strdup(name)))
        return service_fail_no_memory(error);
    if (powerof2(form->count)) {
        void *grown = reallocarray(form->pictures, 2 * form->count + 1, sizeof file);
        if (!grown)
            return service_fail_no_memory(error);
        form->pictures = grown;
    }
    form->pictures[form->count++] = file;
    return true;
}

static bool read_part(void *context, const char *name, const char *data, size_t size,
                      struct service_error *error)
{
    struct form_reader *form = context;
    if (form->name && strcmp(form->name, name) != 0 && !flush_pictures(form, error))
        return false;
    if (starts_as_picture(data, size))
        return keep_picture(form, name, (struct picture_file){data, size}, error);
    tosa_array array;
    tosa_error cause;
    if (!tosa_npy_detect(data, size))
        return service_fail(error, SERVICE_BAD_REQUEST, "malformed",
                            "the part '%s' is not a .npy file or a picture; with curl, use -F "
                            "NAME=@FILE",
                            name);
    if (!tosa_npy_read(data, size, &array, &cause))
        return service_fail(error, SERVICE_BAD_REQUEST, "malformed", "the part '%s': %s", name,
                            cause.message);
    return tosa_inputs_add(form->reading->inputs, name, &array, &cause) ||
           service_fail_tosa(error, &cause);
}

static bool read_form(const struct rest_body *body, const struct service_reading *reading,
                      struct service_error *error)
{
    struct form_reader form = {reading};
    bool read = multipart_read(body->type, body->bytes, body->size, read_part, &form, error) &&
                flush_pictures(&form, error);
    free(form.name);
    free(form.pictures);
    return read;
}

/* Telling the forms apart */

/* What the inputs take as raw bytes, or SIZE_MAX if a dimension is open. */
static size_t raw_size(const struct rest_body *body, const tosa_card_info *card)
{
    size_t size = 0;
    for (size_t i = 0; i < card->signature.n_inputs; i++) {
        tosa_tensor input = card->signature.inputs[i];
        for (int axis = 0; axis < input.rank; axis++)
            if (input.shape[axis] < 0)
                return SIZE_MAX;
        if (body->real && card->quantization[i].scale)
            input.dtype = TOSA_FP32;
        size = size_add(size, tosa_tensor_size(&input));
    }
    return size_multiply(size, MAX(body->batch, 1));
}

/* As a network for text or for any bytes does. */
static bool takes_only_sequences(const tosa_signature *signature)
{
    for (size_t i = 0; i < signature->n_inputs; i++)
        if (signature->inputs[i].rank > 2)
            return false;
    return true;
}

/* Many clients call every file application/octet-stream. Read as raw bytes, a file's header could
 * pass for values, so it counts as raw only where it is exactly as long as the inputs. */
static bool is_raw(const struct rest_body *body, const tosa_card_info *card)
{
    if (!media_type_is(body->type, REST_RAW_TYPE))
        return false;
    size_t size = raw_size(body, card);
    if (size == body->size)
        return true;
    if (picture_detect(body->bytes, body->size))
        return size == SIZE_MAX && takes_only_sequences(&card->signature);
    return !tosa_npy_detect(body->bytes, body->size) ||
           !tosa_npy_read(body->bytes, body->size, &(tosa_array){0}, NULL);
}

static bool is_form(const struct rest_body *body)
{
    return media_type_is(body->type, "multipart/form-data");
}

static bool is_picture(const struct rest_body *body)
{
    return starts_as_picture(body->bytes, body->size) ||
           (body->type && !strncasecmp(body->type, "image/", strlen("image/")));
}

bool rest_may_hold_pictures(const struct rest_body *body)
{
    return is_form(body) || is_picture(body);
}

bool rest_read_inputs(const struct rest_body *body, const struct service_reading *reading,
                      struct service_error *error)
{
    const tosa_card_info *card = tosa_card_describe(reading->model->card);
    tosa_error cause;
    if (is_raw(body, card))
        return tosa_inputs_read_raw(reading->inputs, body->bytes, body->size, &cause) ||
               service_fail_tosa(error, &cause);
    if (is_form(body))
        return read_form(body, reading, error);
    if (media_type_is(body->type, "application/x-npy") || tosa_npy_detect(body->bytes, body->size))
        return read_npy(body, reading, error);
    if (is_picture(body))
        return read_pictures(reading, NULL, 1, &(struct picture_file){body->bytes, body->size},
                             error);
    if (body->size == 0)
        return card->signature.n_inputs == card->n_states ||
               service_fail(error, SERVICE_BAD_REQUEST, "malformed",
                            "the body is empty, but the model takes inputs");
    return tosa_inputs_read_json(reading->inputs, body->bytes, body->size, &cause) ||
           service_fail_tosa(error, &cause);
}
