#include "service/name.h"

#include <string.h>

#include "util/text.h"

bool name_is_hash(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    return digits >= ID_MIN_PREFIX && !text[digits];
}

static bool refuse(const char *name, const char *kind, const char *why, struct service_error *error)
{
    return service_fail(error, SERVICE_BAD_REQUEST, "bad_name", "'%.200s' cannot name a %s: %s",
                        name, kind, why);
}

static bool check_name(const char *name, const char *kind, struct service_error *error)
{
    _Static_assert(SERVICE_MAX_NAME == 128, "the message states the limit");
    if (!*name || strlen(name) > SERVICE_MAX_NAME)
        return refuse(name, kind, "a name has 1 to 128 bytes", error);
    for (size_t at = 0, length; name[at]; at += length)
        if (!(length = text_printable_length(name + at)))
            return refuse(name, kind, "a name is UTF-8 without control characters", error);
    return true;
}

bool name_check_model(const char *name, struct service_error *error)
{
    if (name_is_hash(name))
        return refuse(name, "model", "12 or more hexadecimal digits look like a hash", error);
    if (*name == '.' || strchr(name, '/'))
        return refuse(name, "model", "a name has no '/' and does not start with '.'", error);
    return check_name(name, "model", error);
}

bool name_check_session(const char *name, struct service_error *error)
{
    return check_name(name, "session", error);
}
