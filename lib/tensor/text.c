#include "tensor/text.h"

#include <stdlib.h>
#include <string.h>

#include "base/arith.h"

char *utf8_write(char *out, uint32_t code)
{
    if (code >> 11 == 0xd800 >> 11)
        code = 0xfffd;
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[extra] | code >> 6 * extra);
    while (extra--)
        *out++ = (char)(0x80 | (code >> 6 * extra & 0x3f));
    return out;
}

uint32_t utf16_pair(uint32_t first, uint32_t second)
{
    if (first >> 10 != 0xd800 >> 10 || second >> 10 != 0xdc00 >> 10)
        return 0;
    return 0x10000 + ((first & 0x3ff) << 10) + (second & 0x3ff);
}

bool text_is_utf16(const void *bytes, size_t size)
{
    return size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

size_t text_mark_size(const void *bytes, size_t size)
{
    return size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

static char *write_utf16(char *out, const uint8_t *bytes, size_t size)
{
    size_t high = bytes[0] == 0xff, low = !high;
    for (size_t at = 2; at + 2 <= size; at += 2) {
        uint32_t unit = bytes[at + high] << 8 | bytes[at + low];
        uint32_t next = at + 4 <= size ? bytes[at + 2 + high] << 8 | bytes[at + 2 + low] : 0;
        uint32_t pair = utf16_pair(unit, next);
        out = utf8_write(out, pair ? pair : unit);
        at += pair ? 2 : 0;
    }
    return out;
}

char *tosa_text_decode(const void *bytes, size_t *size)
{
    bool wide = text_is_utf16(bytes, *size);
    size_t mark = text_mark_size(bytes, *size);
    char *text = malloc(size_add(*size, wide ? *size / 2 + 1 : 1)), *end = text;
    if (!text)
        return NULL;
    if (wide)
        end = write_utf16(text, bytes, *size);
    else if (*size)
        end = mempcpy(text, (const char *)bytes + mark, *size - mark);
    *end = '\0';
    *size = (size_t)(end - text);
    return text;
}
