#include "import/flatbuffer/view.h"

#include <string.h>

#include "import/naming.h"
#include "tensor/text.h"

enum { CREDIT_PER_BYTE = 8, FREE_CREDIT = 4 << 20, POLL_SHIFT = 16 };

struct source source_new(struct graph_builder *b, const uint8_t *bytes, size_t size, size_t start)
{
    return (struct source){.view = &binary_view,
                           .bytes = bytes,
                           .size = size,
                           .credit = size_add(size_multiply(size, CREDIT_PER_BYTE), FREE_CREDIT),
                           .pool = &b->graph->pool,
                           .error = b->error,
                           .builder = b,
                           .start = start};
}

/* Marks a failure, and says whether it is the first. */
static bool begin_failure(struct source *source)
{
    bool first = !source->failed && !(source->builder && source->builder->failed);
    source->failed = true;
    if (source->builder)
        source->builder->failed = true;
    return first;
}

bool source_fail(struct source *source, tosa_status status, const char *format, ...)
{
    if (!begin_failure(source))
        return false;
    error_set(source->error, status, "%s", "");
    va_list arguments;
    va_start(arguments, format);
    error_vappend(source->error, format, arguments);
    va_end(arguments);
    return false;
}

bool source_fail_at(struct source *source, size_t offset, const char *format, ...)
{
    if (!begin_failure(source))
        return false;
    error_set(source->error, TOSA_MALFORMED, "%s at ",
              source->doubtful ? NOT_A_GRAPH ", or else it is damaged"
                               : "the graph cannot be read");
    source->view->locate(source, offset);
    va_list arguments;
    va_start(arguments, format);
    error_vappend(source->error, format, arguments);
    va_end(arguments);
    return false;
}

bool source_charge(struct source *source, size_t bytes)
{
    if (bytes > source->credit)
        return source_fail(source, TOSA_TOO_LARGE,
                           "the graph refers to the same bytes so often that it unfolds past the "
                           "limit for a file of its size");
    bool polls = (source->credit - bytes) >> POLL_SHIFT != source->credit >> POLL_SHIFT;
    source->credit -= bytes;
    return !(polls && pool_cancelled(source->pool)) ||
           source_fail(source, TOSA_CANCELLED, "the work was cancelled");
}

/* Steps through the names of a table's fields. */
struct field {
    struct span name;
    int slot;
};

static struct field field_at(const char *name, int slot)
{
    size_t length = 0;
    while (name[length] && name[length] != ' ' && name[length] != '|')
        length++;
    return (struct field){{name, length}, slot};
}

static struct field next_field(struct field field)
{
    const char *end = (const char *)field.name.data + field.name.count;
    return field_at(end + (*end != 0), field.slot + (*end == ' '));
}

/* Its name is empty if the table has no such field. */
static struct field look_up(struct table table, const char *name)
{
    struct field field = field_at(table.fields, 0);
    while (field.name.count && !span_is(field.name, name))
        field = next_field(field);
    return field;
}

static size_t place_of(struct table table, struct field field)
{
    if (!table.place || !field.name.count || table.source->failed)
        return 0;
    return table.source->view->field(table.source, table.place, field.name, field.slot);
}

static size_t find_field(struct table table, const char *name)
{
    return place_of(table, look_up(table, name));
}

void skip_fields(struct table table)
{
    for (struct field field = field_at(table.fields, 0); field.name.count;
         field = next_field(field))
        place_of(table, field);
}

bool table_defines(struct table table, const char *name)
{
    return look_up(table, name).name.count > 0;
}

bool table_has(struct table table, const char *name)
{
    return find_field(table, name) != 0;
}

int64_t get_integer_or(struct table table, const char *name, tosa_dtype dtype, int64_t fallback)
{
    size_t place = find_field(table, name);
    return place ? table.source->view->integer(table.source, place, dtype) : fallback;
}

int64_t get_integer(struct table table, const char *name, tosa_dtype dtype)
{
    return get_integer_or(table, name, dtype, 0);
}

bool get_bool(struct table table, const char *name)
{
    return get_integer(table, name, TOSA_BOOL) != 0;
}

float get_real_or(struct table table, const char *name, float fallback)
{
    size_t place = find_field(table, name);
    return place ? table.source->view->real(table.source, place) : fallback;
}

float get_real(struct table table, const char *name)
{
    return get_real_or(table, name, 0);
}

double get_double(struct table table, const char *name)
{
    int64_t bits = get_integer(table, name, TOSA_INT64);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

struct span get_reals(struct table table, const char *name)
{
    return get_integers(table, name, TOSA_FP32);
}

struct span get_integers(struct table table, const char *name, tosa_dtype dtype)
{
    size_t place = find_field(table, name);
    return place ? table.source->view->integers(table.source, place, dtype) : (struct span){0};
}

static struct table open_table(struct source *source, size_t place, const char *fields)
{
    return (struct table){source, place ? source->view->table(source, place) : 0, fields};
}

struct table get_table(struct table table, const char *name, const char *fields)
{
    return open_table(table.source, find_field(table, name), fields);
}

struct table get_union(struct table table, const char *type_name, int type, const char *fields)
{
    struct field field = next_field(look_up(table, type_name));
    bool holds = get_integer(table, type_name, TOSA_UINT8) == type;
    return open_table(table.source, holds ? place_of(table, field) : 0, fields);
}

struct list get_list(struct table table, const char *name)
{
    size_t place = find_field(table, name);
    return place ? table.source->view->list(table.source, place)
                 : (struct list){.source = table.source};
}

static const char *read_name(struct source *source, size_t place)
{
    struct span text = place ? source->view->string(source, place) : (struct span){0};
    if (text.count && utf8_span(text.data) != text.count)
        source_fail_at(source, source->view->offset(source, place),
                       "a name must be UTF-8, without NUL");
    return text.count && !source->failed ? text.data : "";
}

const char *get_name(struct table table, const char *name)
{
    return read_name(table.source, find_field(table, name));
}

const char *get_remark(struct table table, const char *name)
{
    struct source *source = table.source;
    size_t place = find_field(table, name);
    struct span text = place ? source->view->string(source, place) : (struct span){0};
    if (!text.count || utf8_span(text.data) == text.count)
        return text.count ? text.data : "";
    const char *copy = source_allocated(source, clean_text(source->pool, text.data, text.count));
    return copy ? copy : "";
}

static bool spells(struct span symbol, const char *name)
{
    const char *at = symbol.data, *end = at + symbol.count;
    for (; *name; name++) {
        while (at < end && *at == '_')
            at++;
        if (*name != '_' && (at == end || (*at++ | 0x20) != (*name | 0x20)))
            return false;
    }
    return at == end || (end - at == 9 && memcmp(at, "Attribute", 9) == 0);
}

size_t get_choice(struct table table, const char *name, tosa_dtype dtype, const void *rows,
                  size_t count, size_t row_size)
{
    struct source *source = table.source;
    size_t place = find_field(table, name);
    if (!place)
        return 0;
    struct span symbol = source->view->symbol(source, place);
    if (!symbol.count)
        return (size_t)source->view->integer(source, place, dtype);
    /* What the enumerations call 0. */
    if (spells(symbol, "UNKNOWN") || spells(symbol, "NONE"))
        return 0;
    for (size_t i = 1; i < count; i++)
        if (spells(symbol, *(const char *const *)((const char *)rows + i * row_size)))
            return i;
    return SIZE_MAX;
}

const char *get_choice_text(struct table table, const char *name, tosa_dtype dtype)
{
    struct source *source = table.source;
    size_t place = find_field(table, name);
    struct span symbol = place ? source->view->symbol(source, place) : (struct span){0};
    char *text = symbol.count ? pool_string(source->pool, symbol.data, symbol.count)
                              : pool_printf(source->pool, "number %lld",
                                            (long long)get_integer(table, name, dtype));
    return source_allocated(source, text) ? text : "";
}

static size_t next_place(struct list *list)
{
    if (!list_has_more(list))
        return 0;
    size_t place = list->place;
    list->place = list->source->view->next(list->source, place);
    list->count--;
    return place;
}

struct table next_table(struct list *list, const char *fields)
{
    return open_table(list->source, next_place(list), fields);
}

const char *next_name(struct list *list)
{
    return read_name(list->source, next_place(list));
}
