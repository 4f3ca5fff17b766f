/* From bytes to a verified graph. */
#include "import/import.h"

#include "base/arith.h"
#include "graph/verify.h"

/* The first that detects a file reads it. */
static const struct front_end *const front_ends[] = {
    &tosa_binary_front_end,
    &tflite_front_end,
    &vgf_front_end,
    &tosa_text_front_end,
};

static const struct front_end *find_front_end(struct file file)
{
    for (size_t i = 0; file.size && i < COUNT_OF(front_ends); i++)
        if (front_ends[i]->detect(file))
            return front_ends[i];
    return NULL;
}

const char *tosa_graph_detect(const void *bytes, size_t size)
{
    const struct front_end *found = find_front_end((struct file){bytes, size});
    return found ? found->format : NULL;
}

/* What people bring by mistake. */
static const char *other_kind(struct file file)
{
    static const struct {
        size_t at;
        const char *mark, *what;
    } kinds[] = {
        {4, "ET12", "an ExecuTorch program; take the .tosa file of its intermediate artifacts"},
        {0, "ML\xefR", "MLIR bytecode; serialize it first"},
        {0, "module ", "MLIR; serialize it first"},
        {0, "func.func ", "MLIR; serialize it first"},
        {0, "\x93NUMPY", "a tensor in a .npy file"},
        {0, "PK\3\4", "a zip archive"},
        {0, "\x1f\x8b", "compressed with gzip"},
        {0, "version https://git-lfs", "a Git LFS pointer; fetch the file with git lfs pull"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (file_has_mark(file, kinds[i].at, kinds[i].mark))
            return kinds[i].what;
    return file.size ? NULL : "empty";
}

static bool read_file(tosa_graph *graph, struct file file, tosa_error *error)
{
    const char *other = other_kind(file);
    if (other)
        return FAIL(error, TOSA_MALFORMED, "this is not a TOSA graph: it is %s", other);
    /* The text reader says where it stopped in a file that nothing detects. */
    const struct front_end *found = find_front_end(file);
    const struct front_end *front_end = found ? found : &tosa_text_front_end;
    struct graph_builder b = {.graph = graph,
                              .error = error,
                              .scratch.guard = graph->pool.guard,
                              .expansion = size_add(size_multiply(file.size, 8), 256 << 20)};
    graph->info.format = front_end->format;
    bool read = front_end->read(&b, file) && !b.failed;
    pool_free(&b.scratch);
    return read;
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
