#include "cli/support.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

struct failure_statuses failure_statuses = {1, 1, 1};
_Thread_local struct failure_hook failure_hook;

static void vprint_safely(FILE *stream, const char *format, va_list arguments)
{
    char text[4096];
    vsnprintf(text, sizeof text, format, arguments);
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            at[0] = at[1] = '?';
        else if (*at < ' ' || *at == 0x7f)
            *at = '?';
    }
    fputs(text, stream);
}

void print_safely(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vprint_safely(stream, format, arguments);
    va_end(arguments);
}

static void vnote(const char *format, va_list arguments)
{
    fflush(stdout);
    /* On a terminal, a progress bar may hold the line. */
    fputs(isatty(STDERR_FILENO) ? "\r\033[Ktosad: " : "tosad: ", stderr);
    vprint_safely(stderr, format, arguments);
    fputc('\n', stderr);
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vnote(format, arguments);
    va_end(arguments);
}

/* Other threads may be at work. The lock, which is never released, silences them. */
static void begin_failing(void)
{
    if (failure_hook.call)
        failure_hook.call(failure_hook.context);
    flockfile(stderr);
}

void fail(const char *format, ...)
{
    begin_failing();
    va_list arguments;
    va_start(arguments, format);
    vnote(format, arguments);
    va_end(arguments);
    _exit(failure_statuses.other);
}

void fail_with(const char *place, const tosa_error *error)
{
    begin_failing();
    note("%s: %s", place, error->message);
    if (error->status == TOSA_UNPREDICTABLE)
        _exit(failure_statuses.unpredictable);
    bool refused = error->status == TOSA_INVALID || error->status == TOSA_UNSUPPORTED;
    _exit(refused ? failure_statuses.refused : failure_statuses.other);
}

void fail_graph(const char *path, tosa_error *error)
{
    error->status = error->status == TOSA_MALFORMED ? TOSA_INVALID : error->status;
    fail_with(path, error);
}

void *need(void *allocation)
{
    if (!allocation)
        fail("out of memory");
    return allocation;
}

void *allocate(size_t count, size_t size)
{
    return need(calloc(count ? count : 1, size));
}

void *allocate_aligned(size_t size)
{
    void *block;
    return need(posix_memalign(&block, TOSA_ALIGNMENT, size ? size : 1) == 0 ? block : NULL);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return need(length < 0 ? NULL : text);
}

void strings_add(struct strings *strings, const char *text, size_t length)
{
    size_t count = strings->count++;
    if ((count & (count - 1)) == 0)
        strings->items = need(reallocarray(strings->items, 2 * count + 1, sizeof(char *)));
    strings->items[count] = need(strndup(text, length));
}

void strings_free(struct strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (struct strings){0};
}

struct tensors tensors_like(size_t count, const tosa_tensor models[])
{
    struct tensors tensors = {count, allocate(count, sizeof(tosa_tensor))};
    for (size_t i = 0; i < count; i++) {
        tensors.items[i] = models[i];
        tensors.items[i].name = need(strdup(models[i].name));
        tensors.items[i].data = allocate_aligned(tosa_tensor_size(&models[i]));
    }
    return tensors;
}

void tensors_free(struct tensors *tensors)
{
    for (size_t i = 0; i < tensors->count; i++) {
        free((void *)tensors->items[i].name);
        free(tensors->items[i].data);
    }
    free(tensors->items);
    *tensors = (struct tensors){0};
}

const tosa_tensor *tensors_find(size_t count, const tosa_tensor tensors[], const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(tensors[i].name, name) == 0)
            return &tensors[i];
    return NULL;
}

void **tensor_buffers(size_t count, const tosa_tensor tensors[])
{
    void **buffers = allocate(count, sizeof *buffers);
    for (size_t i = 0; i < count; i++)
        buffers[i] = tensors[i].data;
    return buffers;
}

tosa_tensor with_open_dimensions_of_one(const tosa_tensor *tensor)
{
    tosa_tensor fixed = *tensor;
    for (int axis = 0; axis < fixed.rank; axis++)
        fixed.shape[axis] = fixed.shape[axis] < 0 ? 1 : fixed.shape[axis];
    return fixed;
}

static tosa_tensor element_of(const tosa_tensor *tensor, size_t index)
{
    char *data = (char *)tensor->data + index * tosa_dtype_size(tensor->dtype);
    return (tosa_tensor){tensor->name, tensor->dtype, 0, {0}, data};
}

double tensor_value(const tosa_tensor *tensor, size_t index)
{
    if (tosa_dtype_size(tensor->dtype) == 8)
        return (double)((const int64_t *)tensor->data)[index];
    if (tensor->dtype == TOSA_INT32)
        return ((const int32_t *)tensor->data)[index];
    if (tensor->dtype == TOSA_UINT32)
        return ((const uint32_t *)tensor->data)[index];
    tosa_tensor element = element_of(tensor, index);
    float value;
    tosa_tensor_to_floats(&element, NULL, &value);
    return value;
}

void describe_element(char text[ELEMENT_TEXT_SIZE], const tosa_tensor *tensor, size_t index)
{
    tosa_tensor element = element_of(tensor, index);
    char *list = allocate(tosa_json_data_bound(&element), 1);
    tosa_json_write_data(list, &element);
    const char *start = list + strspn(list, "[\"");
    snprintf(text, ELEMENT_TEXT_SIZE, "%.*s", (int)strcspn(start, "\"]"), start);
    free(list);
}

json_t *element_to_json(const char *text)
{
    json_t *number = json_loads(text, JSON_DECODE_ANY, NULL);
    return number ? number : json_string(text);
}

static void print_document(json_t *document, size_t flags)
{
    json_dumpf(need(document), stdout, JSON_INDENT(2) | flags);
    putchar('\n');
    json_decref(document);
}

void print_json(json_t *document)
{
    print_document(document, JSON_REAL_PRECISION(7));
}

void print_exact_json(json_t *document)
{
    print_document(document, 0);
}

struct words describe_shape(int rank, const int64_t shape[])
{
    struct words words = {"["};
    char *at = words.text + 1;
    for (int axis = 0; axis < rank; axis++)
        at += sprintf(at, "%s%" PRId64, axis ? ", " : "", shape[axis]);
    *at = ']';
    return words;
}

struct words describe_size(size_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    double amount = (double)bytes;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    struct words words;
    snprintf(words.text, sizeof words.text, "%.*f %s", unit > 0, amount, units[unit]);
    return words;
}

json_t *shape_to_json(const tosa_tensor *tensor)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    return shape;
}

double now_ms(void)
{
    return (double)uv_hrtime() / 1e6;
}
