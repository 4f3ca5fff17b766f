/* From bytes to a verified graph. */
#include "import/import.h"

#include <locale.h>
#include <stdlib.h>

#include "base/arith.h"
#include "graph/verify.h"
#include "import/detect.h"
#include "tensor/text.h"

/* The first that detects a file reads it. */
static const struct front_end *const front_ends[] = {
    &tosa_binary_front_end, &tflite_front_end, &vgf_front_end,
    &pte_front_end,         &mlir_front_end,   &tosa_text_front_end,
};

static const struct front_end *find_front_end(struct file file)
{
    for (size_t i = 0; file.size && i < COUNT_OF(front_ends); i++)
        if (front_ends[i]->detect(file))
            return front_ends[i];
    return NULL;
}

static struct file without_mark(struct file file)
{
    size_t mark = text_mark_size(file.bytes, file.size);
    return mark ? (struct file){file.bytes + mark, file.size - mark} : file;
}

const char *tosa_graph_detect(const void *bytes, size_t size)
{
    struct file head = {bytes, size < TOSA_DETECT_SIZE ? size : TOSA_DETECT_SIZE};
    /* All that tells one text from another is ASCII, which UTF-16 has in its low bytes. */
    uint8_t low[TOSA_DETECT_SIZE / 2];
    if (text_is_utf16(head.bytes, head.size)) {
        size_t count = 0;
        size_t big = head.bytes[0] == 0xfe;
        for (size_t at = 2; at + 1 < head.size; at += 2)
            low[count++] = head.bytes[at + !big] ? '?' : head.bytes[at + big];
        head = (struct file){low, count};
    }
    const struct front_end *found = find_front_end(without_mark(head));
    return found ? found->format : NULL;
}

bool import_read(const struct front_end *front_end, struct file file, tosa_graph *graph,
                 size_t expansion, tosa_error *error)
{
    struct graph_builder b = {
        .graph = graph, .error = error, .scratch.guard = graph->pool.guard, .expansion = expansion};
    graph->info.format = front_end->format;
    bool read = front_end->read(&b, file) && !b.failed;
    pool_free(&b.scratch);
    return read;
}

/* `front_end` may be NULL. A text's reader says where it stopped in a file that nothing detects. */
static bool read_as(const struct front_end *front_end, struct file file, tosa_graph *graph,
                    tosa_error *error)
{
    if (!front_end)
        front_end = find_mlir_text(file) < file.size ? &mlir_front_end : &tosa_text_front_end;
    /* The caller's locale may have a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return FAIL_NO_MEMORY(error);
    locale_t callers = uselocale(plain);
    size_t expansion = size_add(size_multiply(file.size, EXPANSION_PER_BYTE), FREE_EXPANSION);
    bool read = import_read(front_end, file, graph, expansion, error);
    uselocale(callers);
    freelocale(plain);
    return read;
}

/* As Windows PowerShell saves a command's output. The readers of text borrow nothing from it. */
static bool read_utf16(tosa_graph *graph, struct file file, tosa_error *error)
{
    const tosa_guard *guard = graph->pool.guard;
    if (guard && guard->reserve &&
        !guard->reserve(guard->context, text_decoded_bound(file.bytes, file.size)))
        return FAIL_NO_MEMORY(error);
    char *text = text_decode(file.bytes, &file.size, error);
    file.bytes = (const uint8_t *)text;
    bool read =
        text && read_as(is_tosa_text(file) ? &tosa_text_front_end : NULL, file, graph, error);
    free(text);
    return read;
}

static bool read_file(tosa_graph *graph, struct file file, tosa_error *error)
{
    if (text_is_utf16(file.bytes, file.size))
        return read_utf16(graph, file, error);
    file = without_mark(file);
    const struct front_end *found = find_front_end(file);
    const char *other = found ? NULL : describe_other(file);
    if (other)
        return FAIL(error, TOSA_MALFORMED, "this is not a TOSA graph: it is %s", other);
    return read_as(found, file, graph, error);
}

tosa_graph *import_graph(struct file file, const tosa_guard *guard, tosa_error *error)
{
    tosa_graph *graph = graph_new();
    if (!(graph || FAIL_NO_MEMORY(error)))
        return NULL;
    graph->pool.guard = guard;
    if (read_file(graph, file, error) && graph_verify(graph, error)) {
        graph->pool.guard = NULL;
        return graph;
    }
    if (graph->pool.refusal)
        pool_explain(&graph->pool, error);
    tosa_graph_free(graph);
    return NULL;
}

tosa_graph *tosa_graph_load(const void *bytes, size_t size, tosa_error *error)
{
    return import_graph((struct file){bytes, size}, NULL, error);
}
