#include "tensor/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/error.h"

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

/* 0 if the character is NUL or not UTF-8. */
static size_t character_length(const char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t code = (uint8_t)*text;
    if (code < 0x80)
        return code != 0;
    size_t length = (size_t)__builtin_clz(~(code << 24));
    if (length < 2 || length > 4)
        return 0;
    code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    return code >= least[length] && code <= 0x10ffff && code >> 11 != 0xd800 >> 11 ? length : 0;
}

size_t utf8_span(const char *text)
{
    size_t span = 0;
    for (size_t length; (length = character_length(text + span));)
        span += length;
    return span;
}

uint32_t utf16_pair(uint32_t first, uint32_t second)
{
    if (first >> 10 != 0xd800 >> 10 || second >> 10 != 0xdc00 >> 10)
        return 0;
    return 0x10000 + ((first & 0x3ff) << 10) + (second & 0x3ff);
}

static int upper_case(char letter)
{
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
}

bool text_same_word(const char *a, const char *b)
{
    for (; *a && upper_case(*a) == upper_case(*b); a++)
        b++;
    return *a == *b;
}

bool text_is_utf16(const void *bytes, size_t size)
{
    return size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

size_t text_mark_size(const void *bytes, size_t size)
{
    return size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/* Returns the end of what it wrote, or NULL. */
static char *write_utf16(char *out, size_t room, const void *bytes, size_t size)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return NULL;
    bool ok = iconv(converter, &(char *){(char *)bytes}, &size, &out, &room) != (size_t)-1;
    iconv_close(converter);
    errno = ok ? errno : EILSEQ;
    return ok ? out : NULL;
}

size_t text_decoded_bound(const void *bytes, size_t size)
{
    return size_add(size, text_is_utf16(bytes, size) ? size / 2 + 1 : 1);
}

char *tosa_text_decode(const void *bytes, size_t *size)
{
    size_t room = text_decoded_bound(bytes, *size), mark = text_mark_size(bytes, *size);
    char *text = malloc(room), *end = text;
    if (text && text_is_utf16(bytes, *size))
        end = write_utf16(text, room, bytes, *size);
    else if (text && *size)
        end = put_bytes(text, (const char *)bytes + mark, *size - mark);
    if (!end) {
        free(text);
        return NULL;
    }
    *end = '\0';
    *size = (size_t)(end - text);
    return text;
}

char *text_decode(const void *bytes, size_t *size, tosa_error *error)
{
    char *text = tosa_text_decode(bytes, size);
    if (!text && errno == EILSEQ)
        error_set(error, TOSA_MALFORMED, "the text starts as UTF-16, but is cut or damaged");
    else if (!text)
        (void)FAIL_NO_MEMORY(error);
    return text;
}
