/* What may be the name of a model or a session. */
#pragma once

#include "service/service.h"

#define ID_MIN_PREFIX 12

/* Whether this is ID_MIN_PREFIX or more hexadecimal digits and nothing else. */
bool name_is_hash(const char *text);

/* A model's name is safe as a file's name too. */
bool name_check_model(const char *name, struct service_error *error);
bool name_check_session(const char *name, struct service_error *error);
