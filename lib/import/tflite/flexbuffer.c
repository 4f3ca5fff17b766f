/*
 * Enough of FlexBuffers for a custom operator's options: a map of numbers.
 *
 * The buffer ends with the root's value, its type and its width. A type's low two bits are the
 * logarithm of a width. Offsets point backwards. A map is its values and then their types; before
 * it stand the offset and the width of its keys, and its count.
 */
#include "import/tflite/model.h"

enum { FLEX_INT = 1, FLEX_UINT = 2, FLEX_FLOAT = 3, FLEX_MAP = 9, FLEX_BOOL = 26 };

/* 0 outside the buffer. */
static uint64_t read_bits(struct span buffer, uint64_t at, uint64_t width)
{
    uint64_t bits = 0;
    if (width <= sizeof bits && at < buffer.count && width <= buffer.count - at)
        memcpy(&bits, (const uint8_t *)buffer.data + at, width);
    return bits;
}

static uint64_t follow(struct span buffer, uint64_t at, uint64_t width)
{
    return at - read_bits(buffer, at, width);
}

static bool holds_key(struct span buffer, uint64_t at, const char *name)
{
    size_t size = strlen(name) + 1;
    return at < buffer.count && size <= buffer.count - at &&
           memcmp((const uint8_t *)buffer.data + at, name, size) == 0;
}

static bool decode(uint64_t type, uint64_t bits, uint64_t width, double *number)
{
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } real = {bits};
    uint64_t spare = 64 - 8 * width;
    *number = type != FLEX_FLOAT ? (double)bits : width == sizeof(float) ? real.narrow : real.wide;
    if (type == FLEX_INT)
        *number = (double)((int64_t)(bits << spare) >> spare);
    return type == FLEX_INT || type == FLEX_UINT || type == FLEX_FLOAT || type == FLEX_BOOL;
}

bool tfl_flex_number(struct span buffer, const char *name, double *number)
{
    enum { MAX_KEYS = 256 };
    uint64_t root_width = read_bits(buffer, buffer.count - 1, 1);
    uint64_t type = read_bits(buffer, buffer.count - 2, 1), width = 1U << (type & 3);
    uint64_t map = follow(buffer, buffer.count - 2 - root_width, root_width);
    uint64_t keys = follow(buffer, map - 3 * width, width);
    uint64_t key_width = read_bits(buffer, map - 2 * width, width);
    uint64_t count = read_bits(buffer, map - width, width);
    for (uint64_t i = 0; type >> 2 == FLEX_MAP && count <= MAX_KEYS && i < count; i++)
        if (holds_key(buffer, follow(buffer, keys + i * key_width, key_width), name))
            return decode(read_bits(buffer, map + count * width + i, 1) >> 2,
                          read_bits(buffer, map + i * width, width), width, number);
    return false;
}
