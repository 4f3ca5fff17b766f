#include "http/v2/json.h"

#include <inttypes.h>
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

/* To JSON, with no tree between, since the statistics of many models would make a huge one. */

bool v2_print_string(FILE *out, const char *text, size_t length)
{
    json_t *string = json_stringn(text, length);
    bool printed = json_dumpf(string, out, JSON_ENCODE_ANY) == 0;
    json_decref(string);
    return printed;
}

static bool print_element(FILE *out, const ProtobufCFieldDescriptor *field, const void *values,
                          size_t i)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_BOOL:
        return fputs(((const protobuf_c_boolean *)values)[i] ? "true" : "false", out) >= 0;
    case PROTOBUF_C_TYPE_INT32:
        return fprintf(out, "%" PRId32, ((const int32_t *)values)[i]) > 0;
    case PROTOBUF_C_TYPE_INT64:
        return fprintf(out, "%" PRId64, ((const int64_t *)values)[i]) > 0;
    case PROTOBUF_C_TYPE_UINT64:
        return fprintf(out, "%" PRIu64, ((const uint64_t *)values)[i]) > 0;
    case PROTOBUF_C_TYPE_ENUM:
        return fprintf(
                   out, "\"%s\"",
                   protobuf_c_enum_descriptor_get_value(field->descriptor, ((const int *)values)[i])
                       ->name) > 0;
    case PROTOBUF_C_TYPE_STRING:
        return v2_print_string(out, ((char *const *)values)[i], strlen(((char *const *)values)[i]));
    case PROTOBUF_C_TYPE_MESSAGE:
        return v2_print_message(out, ((ProtobufCMessage *const *)values)[i]);
    default: /* no response has any other type outside its tensors */
        return false;
    }
}

static bool print_entry(FILE *out, const ProtobufCMessage *entry)
{
    const ProtobufCFieldDescriptor *fields = entry->descriptor->fields;
    return v2_print_field(out, entry, &fields[0]) && fputc(':', out) != EOF &&
           v2_print_field(out, entry, &fields[1]);
}

bool v2_print_field(FILE *out, const ProtobufCMessage *message,
                    const ProtobufCFieldDescriptor *field)
{
    size_t count;
    const void *values = field_values(message, field, &count);
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return print_element(out, field, values, 0);
    bool map = is_map(field), printed = true;
    fputc(map ? '{' : '[', out);
    for (size_t i = 0; printed && i < count; i++) {
        fputs(i ? "," : "", out);
        printed = map ? print_entry(out, ((ProtobufCMessage *const *)values)[i])
                      : print_element(out, field, values, i);
    }
    fputc(map ? '}' : ']', out);
    return printed;
}

bool v2_print_message(FILE *out, const ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    const char *separator = "";
    fputc('{', out);
    for (unsigned f = 0; f < type->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &type->fields[f];
        size_t count;
        field_values(message, field, &count);
        if (!count && field->label != PROTOBUF_C_LABEL_REPEATED)
            continue;
        fprintf(out, "%s\"%s\":", separator, field->name);
        separator = ",";
        if (!v2_print_field(out, message, field))
            return false;
    }
    fputc('}', out);
    return true;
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
