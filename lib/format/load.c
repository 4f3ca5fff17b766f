/* From bytes to a verified graph: the form, the version and the blocks. */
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
        return source_fail(source, TOSA_MALFORMED, "this is not a TOSA graph: it is empty");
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
            error_set(file->error, TOSA_MALFORMED, "this is not a TOSA graph: it is %s",
                      formats[i].what);
}

static void read_version(struct reader *reader, struct table root)
{
    struct source *source = &reader->source;
    struct table table = get_table(root, "version", "_major _minor _patch _draft");
    long long major = get_integer(table, "_major", TOSA_INT32);
    long long minor = get_integer(table, "_minor", TOSA_INT32);
    long long patch = get_integer(table, "_patch", TOSA_INT32);
    bool draft = get_bool(table, "_draft") || !table_has(table, "_draft");
    const char *text = pool_printf(source->pool, "%lld.%lld.%lld%s", major, minor, patch,
                                   draft && minor > 0 ? "-draft" : "");
    if (!source_allocated(source, (void *)text))
        return;
    if (major != 1)
        source_fail(source, TOSA_UNSUPPORTED, "TOSA %s is not supported", text);
    reader->graph->info.version = text;
    reader->version = VERSION_1_0;
    reader->schema = &schema_1;
}

/* A writer flags each feature that an older reader would misread. */
static void check_features(struct source *source, struct table root)
{
    enum { KNOWN = 3 }; /* none; MX types, which are refused where they occur; unsigned CAST */
    struct table table = get_table(root, "compatibility", "min_reader_version features");
    uint64_t unknown = (uint64_t)get_integer(table, "features", TOSA_INT64) >> KNOWN;
    if (unknown)
        source_fail(source, TOSA_UNSUPPORTED,
                    "the graph needs bit %d of compatibility.features, which is not supported",
                    KNOWN + __builtin_ctzll(unknown));
    /* Neither decides anything, but a text may have them. */
    table_has(table, "min_reader_version");
    table_has(root, "software_version");
}

/* The first block to claim a name keeps it. */
static void name_block(struct reader *reader, const char *name, struct listed_block *listed)
{
    void **slot = names_slot(&reader->blocks, &reader->scratch, name);
    if (source_allocated(&reader->source, slot) && !*slot)
        *slot = listed;
}

/* Returns the first of the blocks in `parent`, which also goes by its region's name. */
static struct listed_block *list_blocks(struct reader *reader, struct table parent)
{
    const char *region = get_name(parent, "name");
    struct listed_block *first = NULL;
    for (struct list list = get_list(parent, "blocks"); list_has_more(&list);) {
        struct listed_block *listed = pool_alloc(&reader->scratch, 1, sizeof *listed);
        if (!source_allocated(&reader->source, listed))
            break;
        listed->table = next_table(&list, reader->schema->block_fields);
        name_block(reader, get_name(listed->table, "name"), listed);
        first = first ? first : listed;
    }
    if (first && *region)
        name_block(reader, region, first);
    return first;
}

/* Returns the main block: the one called so, or else the first. */
static struct listed_block *list_regions(struct reader *reader, struct table root)
{
    struct listed_block *first = list_blocks(reader, root);
    for (struct list list = get_list(root, "regions"); list_has_more(&list);) {
        struct listed_block *listed = list_blocks(reader, next_table(&list, "name blocks"));
        first = first ? first : listed;
    }
    struct listed_block *named = names_find(&reader->blocks, "main");
    return named ? named : first;
}

static struct block *queue_block(struct reader *reader, struct listed_block *listed)
{
    if (listed->block)
        return listed->block;
    const char *name = get_name(listed->table, "name");
    listed->block = source_allocated(&reader->source, graph_add_block(reader->graph, name));
    if (reader->last)
        reader->last->next = listed;
    reader->last = listed;
    return listed->block;
}

struct block *call_block(struct reader *reader, const char *name)
{
    struct listed_block *listed = names_find(&reader->blocks, name);
    return listed && !reader->source.failed ? queue_block(reader, listed) : NULL;
}

static bool read_graph(struct reader *reader)
{
    struct source *source = &reader->source;
    struct table root = {source, source->root, "version regions software_version compatibility"};
    read_version(reader, root);
    if (source->failed)
        return false;
    check_features(source, root);
    struct listed_block *listed = list_regions(reader, root);
    if (!listed)
        return source_fail(source, TOSA_INVALID, "the graph has no block");
    for (queue_block(reader, listed); listed && !source->failed; listed = listed->next)
        read_block(reader, listed->block, listed->table);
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
