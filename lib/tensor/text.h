/* UTF-8, and the marks that editors put before a text. */
#pragma once

#include <tosa/codec.h>

/* Writes up to four bytes and returns their end. A lone surrogate becomes U+FFFD. */
char *utf8_write(char *out, uint32_t code);

/* The code point of two UTF-16 units, or 0 if they are not a surrogate pair. */
uint32_t utf16_pair(uint32_t first, uint32_t second);

bool text_is_utf16(const void *bytes, size_t size);

/* The size of the UTF-8 byte-order mark that the text starts with, if any. */
size_t text_mark_size(const void *bytes, size_t size);
