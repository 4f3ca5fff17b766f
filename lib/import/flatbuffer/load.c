/* The front ends for TOSA's own FlatBuffer, in binary and in flatc's text. */
#include "import/detect.h"
#include "import/flatbuffer/reader.h"

static bool read_graph(struct graph_builder *b, struct file file, bool (*open)(struct source *))
{
    struct reader reader = {.source = source_new(b, file.bytes, file.size, 0), .graph = b->graph};
    struct source *source = &reader.source;
    if (open(source)) {
        if (read_version(&reader))
            read_blocks(&reader);
        if (source->outline)
            text_check_unread(source);
    }
    text_close(source);
    pool_free(&reader.scratch);
    return !source->failed;
}

/* A title such as "The TOSA graph" has the mark too, but text has no NUL. */
static bool is_binary(struct file file)
{
    return file_has_mark(file, 4, "TOSA") && memchr(file.bytes, 0, min_int(file.size, 64));
}

static bool read_binary(struct graph_builder *b, struct file file)
{
    return read_graph(b, file, binary_open);
}

static bool read_text(struct graph_builder *b, struct file file)
{
    return read_graph(b, file, text_open);
}

const struct front_end tosa_binary_front_end = {"tosa", is_binary, read_binary};
const struct front_end tosa_text_front_end = {"tosa-text", is_tosa_text, read_text};
