/* The fields of a protobuf-c message, by their descriptors. */
#pragma once

#include <string.h>

#include <protobuf-c/protobuf-c.h>

static inline void *field_member(const ProtobufCMessage *message,
                                 const ProtobufCFieldDescriptor *field)
{
    return (char *)message + field->offset;
}

/* A list's count, or a oneof's choice. */
static inline void *field_quantifier(const ProtobufCMessage *message,
                                     const ProtobufCFieldDescriptor *field)
{
    return (char *)message + field->quantifier_offset;
}

/* Any field as an array. One that is absent, or not the choice of its oneof, has a count of 0. */
static inline const void *field_values(const ProtobufCMessage *message,
                                       const ProtobufCFieldDescriptor *field, size_t *count)
{
    void *const *member = field_member(message, field);
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        *count = *(size_t *)field_quantifier(message, field);
        return *member;
    }
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        *count = *(uint32_t *)field_quantifier(message, field) == field->id;
    else
        *count = field->type != PROTOBUF_C_TYPE_MESSAGE || *member;
    return member;
}

static inline void field_set_list(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                                  const void *values, size_t count)
{
    memcpy(field_member(message, field), &values, sizeof values);
    *(size_t *)field_quantifier(message, field) = count;
}

static inline void field_choose(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    *(uint32_t *)field_quantifier(message, field) = field->id;
}
