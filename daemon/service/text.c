#include "service/text.h"

#include <string.h>

/* The length of the UTF-8 character at `text`, or 0 if it is invalid or a control character. */
static size_t printable_length(const char *text)
{
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    unsigned char first = *text;
    if (first < 0xc0 || first > 0xf4)
        return first >= ' ' && first < 0x7f;
    size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    uint32_t code = first & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

size_t text_escape(char *out, size_t room, const char *text)
{
    size_t used = 0;
    while (*text && used + sizeof "\\xff" <= room) {
        size_t length = printable_length(text);
        memcpy(out + used, text, length);
        used += length ? length : (size_t)sprintf(out + used, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    out[used] = '\0';
    return used;
}

size_t text_list_size(size_t count, const char *const list[])
{
    size_t size = count * sizeof *list;
    for (size_t i = 0; i < count; i++)
        size += strlen(list[i]) + 1;
    return size;
}

const char *const *text_list_copy(void *space, size_t count, const char *const list[])
{
    const char **copy = space;
    char *end = (char *)(copy + count);
    for (size_t i = 0; i < count; i++) {
        copy[i] = end;
        end = stpcpy(end, list[i]) + 1;
    }
    return copy;
}

bool text_is_hash(const char *text)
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
        if (!(length = printable_length(name + at)))
            return refuse(name, kind, "a name is UTF-8 without control characters", error);
    return true;
}

bool text_check_model_name(const char *name, struct service_error *error)
{
    if (text_is_hash(name))
        return refuse(name, "model", "12 or more hexadecimal digits look like a hash", error);
    if (*name == '.' || strchr(name, '/'))
        return refuse(name, "model", "a name has no '/' and does not start with '.'", error);
    return check_name(name, "model", error);
}

bool text_check_session_name(const char *name, struct service_error *error)
{
    return check_name(name, "session", error);
}
