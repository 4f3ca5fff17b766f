/* NumPy's .npz: a ZIP archive of stored .npy files. It always has ZIP64's records, so that neither
 * the count nor the sizes have a limit. */
#include <string.h>

#include "base/arith.h"
#include "tensor/decimal.h"
#include "tensor/encode.h"
#include "tensor/guard.h"
#include "tensor/text.h"

#define SUFFIX ".npy"
#define SEE_ZIP64 UINT32_MAX

enum {
    LOCAL_SIZE = 30 + 20,
    CENTRAL_SIZE = 46 + 28,
    END_SIZE = 56 + 20 + 22,
    VERSION = 45,
    UTF8_NAMES = 1 << 11,
    JANUARY_1980 = 0x21,
};

struct crc_tables {
    uint32_t by_distance[8][256]; /* what a byte adds when that many follow it in a word */
};

static void crc_prepare(struct crc_tables *tables)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
        tables->by_distance[0][byte] = crc;
    }
    for (int distance = 1; distance < 8; distance++) {
        for (int byte = 0; byte < 256; byte++) {
            uint32_t crc = tables->by_distance[distance - 1][byte];
            tables->by_distance[distance][byte] = crc >> 8 ^ tables->by_distance[0][crc & 0xff];
        }
    }
}

/* Continues the checksum of the bytes before these, which is 0 for none. */
static uint32_t crc32(const struct crc_tables *tables, uint32_t crc, const char *bytes, size_t size)
{
    crc = ~crc;
    for (; size >= 8; size -= 8, bytes += 8) {
        uint64_t word = load_word(bytes) ^ crc;
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            crc ^= tables->by_distance[7 - i][word >> 8 * i & 0xff];
    }
    for (; size; size--)
        crc = crc >> 8 ^ tables->by_distance[0][(crc ^ (uint8_t)*bytes++) & 0xff];
    return ~crc;
}

/* Writes little-endian fields. `widths` has a digit for each: its bytes. */
static char *put_fields(char *out, const char *widths, const uint64_t values[])
{
    for (; *widths; widths++)
        out = put_bytes(out, values++, (size_t)(*widths - '0'));
    return out;
}

#define PUT(out, widths, ...) put_fields(out, widths, (const uint64_t[]){__VA_ARGS__})

static size_t name_size(const tosa_tensor *tensor)
{
    return strlen(tensor->name) + strlen(SUFFIX);
}

/* The fields that the local and the central record of a file share. */
static char *put_file(char *out, const tosa_tensor *tensor, uint32_t crc, size_t extra_size)
{
    return PUT(out, "2222244422", VERSION, UTF8_NAMES, 0, 0, JANUARY_1980, crc, SEE_ZIP64,
               SEE_ZIP64, name_size(tensor), extra_size);
}

static char *put_name(char *out, const tosa_tensor *tensor)
{
    return put_bytes(stpcpy(out, tensor->name), SUFFIX, strlen(SUFFIX));
}

struct archive {
    size_t count;
    size_t files_size, directory_size;
    bool name_too_long;
};

static struct archive measure(size_t count, const tosa_tensor tensors[])
{
    struct archive archive = {0};
    struct distinct walk = {.tensors = tensors, .count = count};
    for (const tosa_tensor *tensor; (tensor = distinct_next(&walk)); archive.count++) {
        size_t file_size = size_add(LOCAL_SIZE + name_size(tensor), tosa_npy_size(tensor));
        archive.files_size = size_add(archive.files_size, file_size);
        archive.directory_size += CENTRAL_SIZE + name_size(tensor);
        archive.name_too_long |= name_size(tensor) > UINT16_MAX;
    }
    pool_free(&walk.pool);
    return archive;
}

size_t tosa_npz_size(size_t count, const tosa_tensor tensors[])
{
    struct archive archive = measure(count, tensors);
    return archive.name_too_long ? 0
                                 : size_add(archive.files_size, archive.directory_size + END_SIZE);
}

/* Writes each file, and its record at `central`. Returns the end of those, or NULL if cancelled. */
static char *write_files(char *out, char *central, struct distinct *walk, const tosa_guard *guard)
{
    struct crc_tables tables;
    crc_prepare(&tables);
    size_t offset = 0;
    for (const tosa_tensor *tensor; (tensor = distinct_next(walk));) {
        size_t size = tosa_npy_size(tensor), start = offset + LOCAL_SIZE + name_size(tensor);
        if (!npy_write(out + start, tensor, guard))
            return NULL;
        uint32_t crc = 0;
        for (size_t at = 0; at < size; at += GUARD_STRIDE) {
            if (!guard_poll(guard, NULL))
                return NULL;
            crc = crc32(&tables, crc, out + start + at, (size_t)min_int(size - at, GUARD_STRIDE));
        }
        char *local = put_file(PUT(out + offset, "4", 0x04034b50), tensor, crc, 20);
        PUT(put_name(local, tensor), "2288", 1, 16, size, size);
        central = put_file(PUT(central, "42", 0x02014b50, VERSION), tensor, crc, 28);
        central = PUT(central, "22244", 0, 0, 0, 0, SEE_ZIP64);
        central = PUT(put_name(central, tensor), "22888", 1, 24, size, size, offset);
        offset = start + size;
    }
    return central;
}

char *npz_write(char *out, size_t count, const tosa_tensor tensors[], const tosa_guard *guard)
{
    struct archive archive = measure(count, tensors);
    struct distinct walk = {.tensors = tensors, .count = count};
    char *central = write_files(out, out + archive.files_size, &walk, guard);
    pool_free(&walk.pool);
    if (!central)
        return NULL;
    size_t end = (size_t)(central - out);
    central = PUT(central, "4822448888", 0x06064b50, 44, VERSION, VERSION, 0, 0, archive.count,
                  archive.count, archive.directory_size, archive.files_size);
    central = PUT(central, "4484", 0x07064b50, 0, end, 1);
    return PUT(central, "42222442", 0x06054b50, 0, 0, UINT16_MAX, UINT16_MAX, SEE_ZIP64, SEE_ZIP64,
               0);
}
