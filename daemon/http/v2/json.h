/* The protocol's JSON has the fields of its messages, so one pair of functions converts them all.
 */
#pragma once

#include <jansson.h>

#include "oip/call.h"

/* Returns NULL if there is no memory. */
json_t *v2_json_of(const ProtobufCMessage *message);

/* Makes a message in the call's scratch memory, with strings that point into `object`. It ignores
 * nulls, unknown keys, and the fields that hold tensors. */
void *v2_message_of(struct oip_call *call, const ProtobufCMessageDescriptor *type, json_t *object,
                    struct service_error *error);
