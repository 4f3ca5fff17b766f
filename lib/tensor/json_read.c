/* The inputs of a run from JSON: the document, and each form that a value takes. */
#include <stdlib.h>
#include <string.h>

#include "base/element.h"
#include "tensor/decimal.h"
#include "tensor/guard.h"
#include "tensor/json_numbers.h"
#include "tensor/text.h"

struct value {
    tosa_inputs *inputs;
    size_t index;
    struct numbers numbers;
    struct extent declared; /* flat if no shape is given */
    bool has_data, is_bytes, is_bits;
    size_t size;           /* of the bytes */
    struct json postponed; /* at data whose meaning a later key can change */
};

static bool has_open_dimension(const tosa_tensor *tensor)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] < 0)
            return true;
    return false;
}

static bool read_data(struct json *json, struct value *value)
{
    const tosa_tensor *input = &value->inputs->tensors[value->index];
    struct conversion conversion = inputs_conversion(value->inputs, value->index);
    if (conversion.inverse_scale != 0)
        conversion = conversion_to(TOSA_FP32, false);
    else if (value->is_bits)
        conversion = conversion_to(dtype_bits(input->dtype), false);
    value->numbers.conversion = conversion;
    return json_numbers(json, &value->numbers,
                        has_open_dimension(input) ? 4096 : tosa_tensor_count(input));
}

/* Decodes either alphabet in place, past line breaks. Returns the size, or SIZE_MAX if it is
 * invalid or cancelled. */
static size_t decode_base64(char *text, size_t length, const tosa_guard *guard)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    enum { SPACE = 65 };
    uint8_t codes[256] = {['-'] = 63, ['_'] = 64, ['\n'] = SPACE, ['\r'] = SPACE, [' '] = SPACE};
    for (uint8_t i = 0; i < 64; i++)
        codes[(uint8_t)alphabet[i]] = i + 1;
    while (length && (text[length - 1] == '=' || codes[(uint8_t)text[length - 1]] == SPACE))
        length--;
    size_t size = 0;
    uint32_t bits = 0, n_bits = 0;
    for (size_t i = 0; i < length; i++) {
        uint32_t code = codes[(uint8_t)text[i]];
        if (!code || (i % GUARD_STRIDE == 0 && !guard_poll(guard, NULL)))
            return SIZE_MAX;
        if (code == SPACE)
            continue;
        bits = bits << 6 | (code - 1);
        n_bits += 6;
        if (n_bits >= 8)
            text[size++] = (char)(bits >> (n_bits -= 8));
    }
    return n_bits == 6 ? SIZE_MAX : size;
}

static bool fail_value(struct json *json, const struct value *value, const char *problem)
{
    json_peek(json);
    error_set(json->error, TOSA_BAD_INPUT, "input \"%s\": %s", value->numbers.name, problem);
    return json_locate(json);
}

static bool read_bytes(struct json *json, struct value *value)
{
    struct json start = *json;
    size_t length;
    value->is_bytes = true;
    const tosa_guard *guard = inputs_guard(value->inputs);
    value->numbers.data = json_read_string(json, guard, &length);
    if (!value->numbers.data)
        return false;
    value->size = decode_base64(value->numbers.data, length, guard);
    value->numbers.capacity = length;
    return value->size != SIZE_MAX || (guard_poll(guard, json->error) &&
                                       fail_value(&start, value, "invalid base64 in the string"));
}

static bool read_dimension(struct json *json, const char *key, void *context)
{
    (void)key;
    struct value *value = context;
    struct decimal number;
    int64_t length;
    json_peek(json);
    const char *end = decimal_scan(&number, json->at, json->end);
    if (!end || decimal_to_integer(&number, &length) || length < 0)
        return fail_value(json, value, "a dimension is not a whole number from 0 up");
    if (value->declared.rank > TOSA_MAX_RANK)
        return fail_value(json, value, "the shape has too many dimensions");
    value->declared.shape[value->declared.rank++] = length;
    json->at = end;
    return true;
}

/* "dtype" must be the input's own. "type", as Arm's tools write it, is how NumPy held the data. */
static bool read_type(struct json *json, struct value *value, bool binding)
{
    tosa_dtype own = inputs_given_type(value->inputs, value->index), named;
    size_t length;
    char *name = json_read_string(json, inputs_guard(value->inputs), &length);
    if (!name)
        return false;
    bool known = tosa_dtype_find(name, &named);
    bool ok = !binding || (known && named == own) ||
              FAIL(json->error, TOSA_BAD_INPUT, "input \"%s\" has dtype %s, not \"%s\"",
                   value->numbers.name, tosa_dtype_name(own), name);
    value->is_bits |= known && named != own && named == dtype_bits(own);
    free(name);
    return ok;
}

static bool read_field(struct json *json, const char *key, void *context)
{
    struct value *value = context;
    bool is_data = strcmp(key, "data") == 0;
    if (is_data || strcmp(key, "b64") == 0) {
        if (value->has_data)
            return fail_value(json, value, "its data is given a second time");
        value->has_data = true;
        tosa_dtype dtype = value->inputs->tensors[value->index].dtype;
        if (!is_data || dtype_bits(dtype) == dtype)
            return is_data ? read_data(json, value) : read_bytes(json, value);
        value->postponed = *json;
        return json_skip(json, inputs_guard(value->inputs));
    }
    if (strcmp(key, "shape") == 0) {
        value->declared = (struct extent){0};
        return json_each_element(json, read_dimension, value);
    }
    if (strcmp(key, "dtype") == 0 || strcmp(key, "type") == 0)
        return read_type(json, value, *key == 'd');
    error_set(json->error, TOSA_BAD_INPUT,
              "input \"%s\" takes the keys \"data\", \"b64\", \"shape\" and \"dtype\", not \"%s\"",
              value->numbers.name, key);
    return json_locate(json);
}

static bool read_fields(struct json *json, struct value *value)
{
    struct json start = *json;
    if (!json_each_member(json, read_field, value))
        return false;
    if (!value->has_data)
        return fail_value(&start, value, "\"data\" or \"b64\" is missing from the object");
    return !value->postponed.at || read_data(&value->postponed, value);
}

static bool apply_shape(struct value *value, tosa_error *error)
{
    struct extent *found = &value->numbers.extent, *declared = &value->declared;
    if (declared->flat)
        return true;
    declared->count = shape_count(declared->rank, declared->shape);
    if (found->flat ? found->count != declared->count
                    : found->rank != declared->rank ||
                          memcmp(found->shape, declared->shape, sizeof found->shape) != 0)
        return FAIL(error, TOSA_BAD_INPUT,
                    "input \"%s\": the shape is given as %s, but the data has shape %s",
                    value->numbers.name, shape_text(declared->rank, declared->shape).text,
                    shape_text(found->rank, found->shape).text);
    *found = *declared;
    return true;
}

/* Gives back the room that the values did not need. */
static void *trim(void *data, size_t room, size_t size)
{
    void *smaller = size < room ? realloc(data, size + 1) : NULL;
    return smaller ? smaller : data;
}

static bool read_value(struct json *json, tosa_inputs *inputs, const char *name,
                       const struct extent *declared)
{
    struct value value = {.inputs = inputs, .declared = *declared};
    if (!inputs_find(inputs, name, &value.index, json->error))
        return false;
    struct numbers *numbers = &value.numbers;
    numbers->inputs = inputs;
    numbers->name = inputs->tensors[value.index].name;
    bool ok = json_peek(json) == '{' ? read_fields(json, &value) : read_data(json, &value);
    if (!ok || (!value.is_bytes && !apply_shape(&value, json->error))) {
        free(numbers->data);
        return false;
    }
    size_t unit = value.is_bytes ? 1 : tosa_dtype_size(numbers->conversion.dtype);
    size_t size = value.is_bytes ? value.size : numbers->extent.count * unit;
    struct block block = {trim(numbers->data, numbers->capacity * unit, size), size};
    if (value.is_bytes)
        return inputs_set_bytes(inputs, value.index, value.declared, block, true, json->error);
    /* Real numbers to quantize, and bit patterns, were read as another type than the input's. */
    tosa_dtype dtype = numbers->conversion.dtype;
    if (numbers->conversion.misfit || dtype == inputs->tensors[value.index].dtype)
        return inputs_set(inputs, value.index, &numbers->extent, &numbers->conversion, block,
                          json->error);
    tosa_array array = tosa_array_of(&(tosa_tensor){.dtype = dtype, .data = block.data});
    array.size = size;
    return inputs_set_array(inputs, value.index, &numbers->extent, &array, block, json->error);
}

bool tosa_inputs_add_json(tosa_inputs *inputs, const char *name, int rank, const int64_t shape[],
                          const char *text, size_t size, size_t *offset, tosa_error *error)
{
    if (rank > TOSA_MAX_RANK + 1)
        return FAIL(error, TOSA_BAD_INPUT, "an input cannot have rank %d", rank);
    struct extent declared = {.flat = rank < 0};
    for (; declared.rank < rank; declared.rank++)
        declared.shape[declared.rank] = shape[declared.rank];
    struct json json = json_open(text, size, *offset, error);
    if (!read_value(&json, inputs, name, &declared))
        return false;
    *offset = (size_t)(json.at - text);
    return true;
}

static bool read_input(struct json *json, const char *name, void *inputs)
{
    int first = json_peek(json);
    if (read_value(json, inputs, name, &(struct extent){.flat = true}))
        return true;
    if (!name && first != '[' && first != '{' && json->error &&
        json->error->status == TOSA_BAD_INPUT)
        error_append(json->error, "; note that \"inputs\" lists one value for each input");
    return false;
}

static bool read_envelope(struct json *json, const char *key, void *inputs)
{
    if (strcmp(key, "inputs") != 0) {
        error_set(json->error, TOSA_BAD_INPUT,
                  "a request is {\"inputs\": {NAME: VALUE}}, but this one has the key \"%s\"", key);
        return json_locate(json);
    }
    int first = json_peek(json);
    if (first != '[' && first != '{')
        return json_expected(json, "an object or a list of inputs");
    return first == '[' ? json_each_element(json, read_input, inputs)
                        : json_each_member(json, read_input, inputs);
}

static bool read_document(tosa_inputs *inputs, const char *text, size_t size, tosa_error *error)
{
    struct json json = json_open(text, size, 0, error);
    if (json_peek(&json) < 0 && inputs_required(inputs) == 0)
        return tosa_inputs_finish(inputs, error);
    if (json_peek(&json) != '{')
        return json_expected(&json, "{\"inputs\": ...}");
    if (!json_each_member(&json, read_envelope, inputs))
        return false;
    return json_peek(&json) < 0 ? tosa_inputs_finish(inputs, error)
                                : json_expected(&json, "the end of the text");
}

bool tosa_inputs_read_json(tosa_inputs *inputs, const char *text, size_t size, tosa_error *error)
{
    if (!text_is_utf16(text, size))
        return read_document(inputs, text, size, error);
    if (!guard_reserve(inputs_guard(inputs), text_decoded_bound(text, size), error))
        return false;
    char *decoded = text_decode(text, &size, error);
    bool ok = decoded && read_document(inputs, decoded, size, error);
    free(decoded);
    return ok;
}
