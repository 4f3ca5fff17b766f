#include "http/v2/json.h"

#include <math.h>

#include "oip/field.h"

/* A map is a list of entries, each with a key and a value. */
static bool is_map(const ProtobufCFieldDescriptor *field)
{
    const ProtobufCMessageDescriptor *entry = field->descriptor;
    return field->type == PROTOBUF_C_TYPE_MESSAGE && entry->n_fields == 2 &&
           strcmp(entry->fields[0].name, "key") == 0;
}

/* A parameter is a message that is one choice among scalars. In JSON it is just the scalar. */
static bool is_parameter(const ProtobufCMessageDescriptor *type)
{
    return type->n_fields && type->fields[0].flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
}

/* To JSON */

static json_t *json_of_element(const ProtobufCFieldDescriptor *field, const void *values, size_t i)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(((const protobuf_c_boolean *)values)[i]);
    case PROTOBUF_C_TYPE_INT32:
        return json_integer(((const int32_t *)values)[i]);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return json_integer(((const int64_t *)values)[i]);
    case PROTOBUF_C_TYPE_ENUM:
        return json_string(
            protobuf_c_enum_descriptor_get_value(field->descriptor, ((const int *)values)[i])
                ->name);
    case PROTOBUF_C_TYPE_STRING:
        return json_string(((char *const *)values)[i]);
    case PROTOBUF_C_TYPE_MESSAGE:
        return v2_json_of(((ProtobufCMessage *const *)values)[i]);
    default: /* no response has any other type outside its tensors */
        return NULL;
    }
}

/* Takes both references, and returns `list` or NULL. */
static json_t *append(json_t *list, json_t *element)
{
    const char *key = json_string_value(json_object_get(element, "key"));
    int failed = json_is_object(list)
                     ? json_object_set(list, key, json_object_get(element, "value"))
                     : json_array_append(list, element);
    json_decref(element);
    if (failed)
        json_decref(list);
    return failed ? NULL : list;
}

static json_t *json_of_field(const ProtobufCFieldDescriptor *field, const void *values,
                             size_t count)
{
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return json_of_element(field, values, 0);
    json_t *list = is_map(field) ? json_object() : json_array();
    for (size_t i = 0; list && i < count; i++)
        list = append(list, json_of_element(field, values, i));
    return list;
}

json_t *v2_json_of(const ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    json_t *object = json_object();
    for (unsigned f = 0; object && f < type->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &type->fields[f];
        size_t count;
        const void *values = field_values(message, field, &count);
        if (!count && field->label != PROTOBUF_C_LABEL_REPEATED)
            continue;
        if (json_object_set_new(object, field->name, json_of_field(field, values, count))) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

/* From JSON */

/* Such as 4.0, which some writers make of every number. */
static bool is_whole_real(const json_t *value)
{
    double real = json_real_value(value);
    return json_is_real(value) && real == trunc(real) && fabs(real) < 0x1p53;
}

/* Stores a scalar as an element, if it is of the field's type. */
static bool store(const ProtobufCFieldDescriptor *field, json_t *value, void *values, size_t i)
{
    if (field->type == PROTOBUF_C_TYPE_STRING && json_is_string(value))
        ((const char **)values)[i] = json_string_value(value);
    else if (field->type == PROTOBUF_C_TYPE_INT64 && json_is_integer(value))
        ((int64_t *)values)[i] = json_integer_value(value);
    else if (field->type == PROTOBUF_C_TYPE_INT64 && is_whole_real(value))
        ((int64_t *)values)[i] = (int64_t)json_real_value(value);
    else if (field->type == PROTOBUF_C_TYPE_BOOL && json_is_boolean(value))
        ((protobuf_c_boolean *)values)[i] = json_is_true(value);
    else
        return false;
    return true;
}

/* A value of any other type leaves it empty, which is an error only to those who read it. */
static void read_parameter(ProtobufCMessage *message, json_t *value)
{
    for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        if (store(field, value, field_member(message, field), 0))
            field_choose(message, field);
    }
}

static bool read_element(struct oip_call *call, const ProtobufCFieldDescriptor *field,
                         json_t *value, void *values, size_t i, struct service_error *error)
{
    const char *wanted = field->type == PROTOBUF_C_TYPE_MESSAGE  ? "an object"
                         : field->type == PROTOBUF_C_TYPE_STRING ? "a string"
                         : field->type == PROTOBUF_C_TYPE_BOOL   ? "true or false"
                                                                 : "an integer";
    if (field->type == PROTOBUF_C_TYPE_MESSAGE &&
        (json_is_object(value) || is_parameter(field->descriptor)))
        return (((void **)values)[i] = v2_message_of(call, field->descriptor, value, error));
    if (store(field, value, values, i))
        return true;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return OIP_BAD_REQUEST(error, "element %zu of '%s' must be %s", i, field->name, wanted);
    return OIP_BAD_REQUEST(error, "'%s' must be %s", field->name, wanted);
}

static bool read_map(struct oip_call *call, ProtobufCMessage *message,
                     const ProtobufCFieldDescriptor *field, json_t *object,
                     struct service_error *error)
{
    if (!json_is_object(object))
        return OIP_BAD_REQUEST(error, "'%s' must be an object", field->name);
    const ProtobufCMessageDescriptor *type = field->descriptor;
    ProtobufCMessage **entries = oip_new_list(call, type, json_object_size(object));
    if (!entries)
        return false;
    size_t count = 0;
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value)
    {
        if (json_is_null(value))
            continue;
        ProtobufCMessage *entry = entries[count++];
        *(const char **)field_member(entry, &type->fields[0]) = key;
        if (!read_element(call, &type->fields[1], value, field_member(entry, &type->fields[1]), 0,
                          error))
            return false;
    }
    field_set_list(message, field, entries, count);
    return true;
}

static bool read_field(struct oip_call *call, ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field, json_t *value,
                       struct service_error *error)
{
    if (is_map(field))
        return read_map(call, message, field, value, error);
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return read_element(call, field, value, field_member(message, field), 0, error);
    if (!json_is_array(value))
        return OIP_BAD_REQUEST(error, "'%s' must be a list", field->name);
    size_t count = json_array_size(value);
    void *values = scratch_take(&call->scratch, count, sizeof(int64_t));
    for (size_t i = 0; values && i < count; i++)
        if (!read_element(call, field, json_array_get(value, i), values, i, error))
            return false;
    field_set_list(message, field, values, count);
    return values;
}

void *v2_message_of(struct oip_call *call, const ProtobufCMessageDescriptor *type, json_t *object,
                    struct service_error *error)
{
    ProtobufCMessage *message = oip_new(call, type);
    if (message && is_parameter(type)) {
        read_parameter(message, object);
        return message;
    }
    for (unsigned f = 0; message && f < type->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &type->fields[f];
        json_t *value =
            strstr(field->name, "contents") ? NULL : json_object_get(object, field->name);
        if (value && !json_is_null(value) && !read_field(call, message, field, value, error))
            return NULL;
    }
    return message;
}
