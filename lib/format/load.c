/* From bytes to a verified graph. */
#include <string.h>

#include "format/reader.h"
#include "graph/verify.h"

enum { CREDIT_PER_BYTE = 8, FREE_CREDIT = 4 << 20 };

static bool has_mark(const struct source *source, size_t at, const char *mark)
{
    size_t length = strlen(mark);
    return source->size >= at + length && memcmp(source->bytes + at, mark, length) == 0;
}

static bool open_source(struct source *source)
{
    /* A title such as "The TOSA graph" has the mark too, but text has no NUL. */
    size_t head = source->size < 64 ? source->size : 64;
    if (has_mark(source, 4, "TOSA") && memchr(source->bytes, 0, head))
        return binary_open(source);
    if (source->size == 0)
        return source_fail(source, TOSA_MALFORMED, NOT_A_GRAPH ": it is empty");
    return text_open(source);
}

/* What people bring by mistake. */
static void name_other_format(const struct source *file)
{
    static const struct {
        size_t at;
        const char *mark, *what;
    } formats[] = {
        {4, "TFL3", "a TFLite model; convert it first"},
        {4, "ET12", "an ExecuTorch program; take the .tosa file of its intermediate artifacts"},
        {0, "ML\xefR", "MLIR bytecode; serialize it first"},
        {0, "module ", "MLIR; serialize it first"},
        {0, "func.func ", "MLIR; serialize it first"},
        {0, "\x93NUMPY", "a tensor in a .npy file"},
        {0, "PK\3\4", "a zip archive"},
        {0, "\x1f\x8b", "compressed with gzip"},
        {0, "version https://git-lfs", "a Git LFS pointer; fetch the file with git lfs pull"},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (has_mark(file, formats[i].at, formats[i].mark))
            error_set(file->error, TOSA_MALFORMED, NOT_A_GRAPH ": it is %s", formats[i].what);
}

static bool read_graph(struct reader *reader)
{
    struct source *source = &reader->source;
    if (read_version(reader))
        read_blocks(reader);
    if (source->outline)
        text_check_unread(source);
    return !source->failed;
}

tosa_graph *tosa_graph_load(const void *bytes, size_t size, tosa_error *error)
{
    tosa_graph *graph = graph_new();
    const struct source file = {
        .bytes = bytes,
        .size = size,
        .credit = size_add(size_multiply(size, CREDIT_PER_BYTE), FREE_CREDIT),
        .pool = graph ? &graph->pool : NULL,
        .error = error,
    };
    struct reader reader = {.source = file, .graph = graph};
    bool opened = source_allocated(&reader.source, graph) && open_source(&reader.source);
    if (!opened)
        name_other_format(&file);
    bool read = opened && read_graph(&reader);
    text_close(&reader.source);
    pool_free(&reader.scratch);
    if (read && graph_verify(graph, error))
        return graph;
    tosa_graph_free(graph);
    return NULL;
}
