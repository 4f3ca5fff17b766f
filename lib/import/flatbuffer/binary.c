/* The binary form. A place is an offset into the bytes, which may be at any alignment. */
#include <string.h>

#include "import/flatbuffer/view.h"

/* What reading costs in credit: about what the IR spends on a table, and on an item of a list. */
enum { TABLE_COST = 64, ITEM_COST = 8, OFFSET_SIZE = 4 };

static bool holds(struct source *source, size_t at, size_t size)
{
    if (at <= source->size && size <= source->size - at)
        return true;
    return source_fail_at(source, at, "the %s ends after %zu bytes, so it is truncated or damaged",
                          source->start ? "section" : "file", source->size);
}

static int64_t read_integer(struct source *source, size_t at, tosa_dtype dtype)
{
    size_t size = tosa_dtype_size(dtype);
    uint64_t bits = 0;
    if (holds(source, at, size))
        memcpy(&bits, source->bytes + at, size);
    bool is_signed = dtype == TOSA_INT8 || dtype == TOSA_INT16 || dtype == TOSA_INT32;
    uint64_t sign = is_signed ? (uint64_t)-dtype_min(dtype) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

static float read_real(struct source *source, size_t at)
{
    float value = 0;
    if (holds(source, at, sizeof value))
        memcpy(&value, source->bytes + at, sizeof value);
    return value;
}

static size_t follow(struct source *source, size_t at)
{
    size_t offset = (size_t)read_integer(source, at, TOSA_UINT32);
    if (offset < OFFSET_SIZE)
        source_fail_at(source, at, "an offset points at itself, so the file is damaged");
    return size_add(at, offset);
}

/* A table starts with the way back to its directory, which gives its own size, the table's, and
 * the offset of each field. */
static size_t directory_of(struct source *source, size_t table)
{
    return table - (size_t)read_integer(source, table, TOSA_INT32);
}

static size_t open_table(struct source *source, size_t at)
{
    size_t table = follow(source, at), directory = directory_of(source, table);
    size_t size = directory < source->size ? read_integer(source, directory, TOSA_UINT16) : 0;
    if (size < 4 || size % 2)
        source_fail_at(source, table, "no table starts here, so the file is truncated or damaged");
    bool sound = !source->failed && holds(source, directory, size) &&
                 holds(source, table, read_integer(source, directory + 2, TOSA_UINT16));
    return sound && source_charge(source, TABLE_COST) ? table : 0;
}

static size_t find_field(struct source *source, size_t table, struct span name, int slot)
{
    (void)name;
    size_t directory = directory_of(source, table), entry = 4 + 2 * (size_t)slot;
    if (entry >= (size_t)read_integer(source, directory, TOSA_UINT16))
        return 0;
    size_t offset = (size_t)read_integer(source, directory + entry, TOSA_UINT16);
    return offset ? table + offset : 0;
}

/* A vector is its count and then its items. */
static struct list open_vector(struct source *source, size_t at, size_t item_size)
{
    size_t vector = follow(source, at), count = (size_t)read_integer(source, vector, TOSA_UINT32);
    if (source->failed || !holds(source, vector + OFFSET_SIZE, size_multiply(count, item_size)))
        return (struct list){.source = source};
    return (struct list){source, vector + OFFSET_SIZE, count};
}

static struct list open_list(struct source *source, size_t at)
{
    struct list list = open_vector(source, at, OFFSET_SIZE);
    return source_charge(source, size_multiply(list.count, ITEM_COST))
               ? list
               : (struct list){.source = source};
}

static size_t next_item(struct source *source, size_t at)
{
    (void)source;
    return at + OFFSET_SIZE;
}

static struct span read_integers(struct source *source, size_t at, tosa_dtype dtype)
{
    size_t size = tosa_dtype_size(dtype);
    struct list list = open_vector(source, at, size);
    const void *data = source->bytes + list.place;
    /* Bytes are constants, which are paid for only if they must be copied. */
    if (size > 1 && source_charge(source, list.count * size) && (uintptr_t)data % size)
        data = source_allocated(source, pool_copy(source->pool, data, list.count * size));
    return source->failed ? (struct span){0} : (struct span){data, list.count};
}

static struct span read_string(struct source *source, size_t at)
{
    struct list list = open_vector(source, at, 1);
    if (read_integer(source, list.place + list.count, TOSA_UINT8) != 0)
        source_fail_at(source, list.place, "a string has no end, so the file is damaged");
    source_charge(source, list.count);
    return source->failed ? (struct span){0}
                          : (struct span){source->bytes + list.place, list.count};
}

static struct span read_symbol(struct source *source, size_t at)
{
    (void)source, (void)at;
    return (struct span){0};
}

static size_t offset_of(struct source *source, size_t at)
{
    (void)source;
    return at;
}

static void locate(const struct source *source, size_t at)
{
    error_append(source->error, "offset %zu: ", size_add(source->start, at));
}

const struct view binary_view = {
    .field = find_field,
    .table = open_table,
    .list = open_list,
    .next = next_item,
    .integer = read_integer,
    .real = read_real,
    .integers = read_integers,
    .string = read_string,
    .symbol = read_symbol,
    .offset = offset_of,
    .locate = locate,
};

bool binary_open(struct source *source)
{
    source->root = open_table(source, 0);
    return !source->failed;
}

struct table binary_root(struct source *source, const char *fields)
{
    binary_open(source);
    return (struct table){source, source->root, fields};
}

struct table table_at(struct list list, int64_t index, const char *what, const char *fields)
{
    struct source *source = list.source;
    if (index < 0 || (uint64_t)index >= list.count)
        source_fail_at(source, list.place, "it refers to %s %lld of %zu, so the file is damaged",
                       what, (long long)index, list.count);
    size_t at = list.place + (size_t)index * OFFSET_SIZE;
    return (struct table){source, source->failed ? 0 : open_table(source, at), fields};
}
