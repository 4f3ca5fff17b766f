/* NumPy's .npy: a magic string, a version, a length, a Python dictionary and the data. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/element.h"
#include "tensor/decimal.h"
#include "tensor/encode.h"
#include "tensor/guard.h"
#include "tensor/json.h"
#include "tensor/text.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = sizeof MAGIC - 1, PREFIX_SIZE = MAGIC_SIZE + 4 };

bool tosa_npy_detect(const void *bytes, size_t size)
{
    return size >= MAGIC_SIZE && memcmp(bytes, MAGIC, MAGIC_SIZE) == 0;
}

/* The dictionary's tokens are near enough to JSON's to share its cursor. */
static bool fail_header(const struct json *header, const char *expected)
{
    return FAIL(header->error, TOSA_MALFORMED, "invalid .npy header: expected %s at offset %td",
                expected, header->at - header->start);
}

/* Reads a short string of printable characters in either kind of quotes. */
static bool read_quoted(struct json *header, char text[32])
{
    int quote = json_peek(header), length = 0;
    if (quote != '\'' && quote != '"')
        return false;
    const char *at = header->at + 1;
    for (; at < header->end && *at != quote && *at >= ' ' && *at < 0x7f && length < 31; at++)
        text[length++] = *at;
    text[length] = '\0';
    header->at = at;
    return json_take(header, (char)quote);
}

static bool read_descr(struct json *header, tosa_array *array)
{
    char text[32] = "";
    if (!read_quoted(header, text))
        return FAIL(header->error, TOSA_BAD_INPUT, "the .npy file holds records, not numbers");
    const char *type = text + (*text && strchr("<>|=", *text));
    if (strlen(type) != 2 || !strchr("biufV", type[0]) || !strchr("1248", type[1]))
        return FAIL(
            header->error, TOSA_BAD_INPUT,
            "the .npy file has type '%s', not a boolean, an integer or a float of up to 64 bits",
            text);
    array->big_endian = *text == '>';
    array->kind = type[0];
    array->item_size = type[1] - '0';
    return true;
}

static bool read_order(struct json *header, tosa_array *array)
{
    array->fortran_order = json_take_word(header, "True");
    return array->fortran_order || json_take_word(header, "False") ||
           fail_header(header, "True or False");
}

static bool read_shape(struct json *header, tosa_array *array)
{
    if (!json_take(header, '('))
        return fail_header(header, "'('");
    for (array->rank = 0; !json_take(header, ')');) {
        struct decimal number;
        int64_t length;
        const char *end = decimal_scan(&number, header->at, header->end);
        if (!end || decimal_to_integer(&number, &length) || length < 0)
            return fail_header(header, "a dimension");
        if (array->rank > TOSA_MAX_RANK)
            return FAIL(header->error, TOSA_BAD_INPUT, "the .npy file has more than %d dimensions",
                        array->rank);
        array->shape[array->rank++] = length;
        header->at = end;
        json_take(header, 'L'); /* from Python 2 */
        if (!json_take(header, ',') && json_peek(header) != ')')
            return fail_header(header, "',' or ')'");
    }
    return true;
}

static bool read_dictionary(struct json *header, tosa_array *array)
{
    static const struct {
        const char *key;
        bool (*read)(struct json *header, tosa_array *array);
    } fields[] = {{"descr", read_descr}, {"fortran_order", read_order}, {"shape", read_shape}};
    if (!json_take(header, '{'))
        return fail_header(header, "'{'");
    for (unsigned missing = (1U << COUNT_OF(fields)) - 1; missing; json_take(header, ',')) {
        char key[32];
        size_t i = read_quoted(header, key) && json_take(header, ':') ? 0 : COUNT_OF(fields);
        while (i < COUNT_OF(fields) && strcmp(key, fields[i].key) != 0)
            i++;
        if (i == COUNT_OF(fields))
            return fail_header(header, "'descr', 'fortran_order' or 'shape'");
        if (!fields[i].read(header, array))
            return false;
        missing &= ~(1U << i);
    }
    return json_take(header, '}') || fail_header(header, "'}'");
}

bool tosa_npy_read(const void *bytes, size_t size, tosa_array *array, tosa_error *error)
{
    const char *text = bytes;
    if (!tosa_npy_detect(bytes, size))
        return FAIL(error, TOSA_MALFORMED, "not a .npy file: there is no \\x93NUMPY at offset 0%s",
                    size >= 2 && memcmp(bytes, "PK", 2) == 0 ? "; unzip a .npz archive first" : "");
    int version = size > MAGIC_SIZE ? (uint8_t)text[MAGIC_SIZE] : 1;
    if (version < 1 || version > 3)
        return FAIL(error, TOSA_MALFORMED, "the .npy file has the unknown version %d", version);
    size_t start = version == 1 ? PREFIX_SIZE : PREFIX_SIZE + 2, length = 0;
    if (size >= start)
        memcpy(&length, text + MAGIC_SIZE + 2, start - MAGIC_SIZE - 2);
    if (size < start || length > size - start)
        return FAIL(error, TOSA_MALFORMED, "the .npy file ends in its header, at offset %zu", size);

    struct json header = {text, text + start, text + start + length, error};
    *array = (tosa_array){.data = header.end, .size = size - start - length};
    if (!read_dictionary(&header, array))
        return false;
    size_t needed = size_multiply(shape_count(array->rank, array->shape), (size_t)array->item_size);
    return needed == array->size || FAIL(error, TOSA_MALFORMED,
                                         "the .npy file has %zu bytes of data from offset %zu, but "
                                         "%c%d of shape %s takes %zu",
                                         array->size, start + length, array->kind, array->item_size,
                                         shape_text(array->rank, array->shape).text, needed);
}

size_t tosa_npy_header(char out[TOSA_NPY_HEADER_MAX], const tosa_array *array)
{
    /* Arm's tools want '<' before the types that NumPy itself lacks. */
    bool lacking = array->kind == 'V' || array->kind == 'f';
    int order = array->item_size == 1 && !lacking ? '|' : array->big_endian ? '>' : '<';
    char *at = out + PREFIX_SIZE;
    at += sprintf(at, "{'descr': '%c%c%d', 'fortran_order': %s, 'shape': (", order, array->kind,
                  array->item_size, array->fortran_order ? "True" : "False");
    for (int axis = 0; axis < array->rank; axis++)
        at += sprintf(at, "%s%" PRId64, axis ? ", " : "", array->shape[axis]);
    at = stpcpy(at, array->rank == 1 ? ",), }" : "), }");

    size_t size = (size_t)round_up(at - out + 1, 64);
    memset(at, ' ', size - (size_t)(at - out));
    out[size - 1] = '\n';
    const char prefix[PREFIX_SIZE] = {
        '\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, (char)(size - PREFIX_SIZE)};
    memcpy(out, prefix, sizeof prefix);
    return size;
}

static tosa_array array_in_file(const tosa_tensor *tensor)
{
    tosa_tensor saved = *tensor;
    if (dtype_bits(saved.dtype) != saved.dtype)
        saved.dtype = TOSA_FP32;
    return tosa_array_of(&saved);
}

size_t tosa_npy_size(const tosa_tensor *tensor)
{
    char header[TOSA_NPY_HEADER_MAX];
    tosa_array array = array_in_file(tensor);
    return size_add(tosa_npy_header(header, &array), array.size);
}

static char *write_elements(char *out, const tosa_tensor *tensor, size_t first, size_t count)
{
    size_t size = tosa_dtype_size(tensor->dtype);
    if (dtype_bits(tensor->dtype) == tensor->dtype)
        return put_bytes(out, (const char *)tensor->data + first * size, count * size);
    for (size_t i = first; i < first + count; i++) {
        float value = load_float(tensor->dtype, tensor->data, i);
        out = put_bytes(out, &value, sizeof value);
    }
    return out;
}

char *npy_write(char *out, const tosa_tensor *tensor, const tosa_guard *guard)
{
    tosa_array array = array_in_file(tensor);
    char header[TOSA_NPY_HEADER_MAX];
    out = put_bytes(out, header, tosa_npy_header(header, &array));
    for (size_t at = 0, count = tosa_tensor_count(tensor); at < count; at += GUARD_STRIDE) {
        if (!guard_poll(guard, NULL))
            return NULL;
        out = write_elements(out, tensor, at, (size_t)min_int(count - at, GUARD_STRIDE));
    }
    return out;
}
