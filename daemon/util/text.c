#include "util/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

size_t text_printable_length(const char *text)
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
        size_t length = text_printable_length(text);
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
