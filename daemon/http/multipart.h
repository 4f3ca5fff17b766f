/* multipart/form-data, read in place. libmicrohttpd's own reader copies, and needs the loop. */
#pragma once

#include "service/error.h"

/* `data` points into the body; `name` lasts only for the call. */
typedef bool multipart_visitor(void *context, const char *name, const char *data, size_t size,
                               struct service_error *error);

/* Visits each part in order. `type` is the request's Content-Type. */
bool multipart_read(const char *type, const char *body, size_t size, multipart_visitor *visit,
                    void *context, struct service_error *error);
