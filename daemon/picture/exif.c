/* EXIF is a TIFF file: a byte order, the offset of a directory, and there a count of entries. */
#include <string.h>

#include "picture/decoder.h"

enum { HEADER_SIZE = 8, ENTRY_SIZE = 12, ORIENTATION_TAG = 0x112, TYPE_LONG = 4 };

static uint32_t read_field(const uint8_t *bytes, size_t at, size_t size)
{
    uint32_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[at + (bytes[0] == 'M' ? i : size - 1 - i)];
    return value;
}

int exif_orientation(const uint8_t *bytes, size_t size)
{
    if (size < HEADER_SIZE || (memcmp(bytes, "II*\0", 4) != 0 && memcmp(bytes, "MM\0*", 4) != 0))
        return 0;
    size_t at = read_field(bytes, 4, 4);
    size_t count = at <= size - 2 ? read_field(bytes, at, 2) : 0;
    for (at += 2; count && at + ENTRY_SIZE <= size; count--, at += ENTRY_SIZE) {
        if (read_field(bytes, at, 2) == ORIENTATION_TAG) {
            uint32_t value =
                read_field(bytes, at + 8, read_field(bytes, at + 2, 2) == TYPE_LONG ? 4 : 2);
            return value <= 8 ? (int)value : 0;
        }
    }
    return 0;
}
