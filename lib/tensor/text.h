/* UTF-8, and the marks that editors put before a text. */
#pragma once

#include <string.h>

#include <tosa/codec.h>

/* Copies bytes, and returns the end of the copy. */
static inline char *put_bytes(char *out, const void *bytes, size_t size)
{
    return (char *)memcpy(out, bytes, size) + size;
}

/* Writes up to four bytes and returns their end. A lone surrogate becomes U+FFFD. */
char *utf8_write(char *out, uint32_t code);

/* How many bytes at the start of a terminated text are UTF-8. */
size_t utf8_span(const char *text);

/* The code point of two UTF-16 units, or 0 if they are not a surrogate pair. */
uint32_t utf16_pair(uint32_t first, uint32_t second);

/* In either case. Unlike strcasecmp, this ignores the locale. */
bool text_same_word(const char *a, const char *b);

bool text_is_utf16(const void *bytes, size_t size);

/* The size of the UTF-8 byte-order mark that the text starts with, if any. */
size_t text_mark_size(const void *bytes, size_t size);

/* tosa_text_decode with a message, and the bytes that it allocates. */
char *text_decode(const void *bytes, size_t *size, tosa_error *error);
size_t text_decoded_bound(const void *bytes, size_t size);
