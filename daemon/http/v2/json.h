/* The protocol's JSON has the fields of its messages, so one pair of functions converts them all.
 */
#pragma once

#include <jansson.h>

#include "oip/call.h"

/* Each returns false if there is no memory, or a string is not UTF-8. */
bool v2_print_string(FILE *out, const char *text, size_t length);
bool v2_print_field(FILE *out, const ProtobufCMessage *message,
                    const ProtobufCFieldDescriptor *field);
bool v2_print_message(FILE *out, const ProtobufCMessage *message);

/* Makes a message in the call's scratch memory, with strings that point into `object`. It ignores
 * nulls, unknown keys, and the fields that hold tensors. */
void *v2_message_of(struct oip_call *call, const ProtobufCMessageDescriptor *type, json_t *object,
                    struct service_error *error);
