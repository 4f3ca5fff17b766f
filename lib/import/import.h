/* A front end turns one kind of file into the IR. Each has a folder here, and a row in import.c. */
#pragma once

#include "graph/builder.h"

struct file {
    /* At any alignment. Those of a binary file outlive the graph, so constants may borrow them. */
    const uint8_t *bytes;
    size_t size;
};

static inline bool file_has_mark(struct file file, size_t at, const char *mark)
{
    size_t length = strlen(mark);
    return file.size >= at + length && memcmp(file.bytes + at, mark, length) == 0;
}

/* Fills `size` bytes with copies of the first `part`, which is not 0. */
static inline void repeat_bytes(uint8_t *bytes, size_t part, size_t size)
{
    for (; part < size; part *= 2)
        memcpy(bytes + part, bytes, part < size - part ? part : size - part);
}

struct front_end {
    const char *format; /* for tosa_graph_info */
    /* It may be given only the first TOSA_DETECT_SIZE bytes. A text comes as UTF-8. */
    bool (*detect)(struct file file);
    /* Builds the blocks, the main one first, and sets `info.version`. The verifier comes after.
     * It runs in the C locale. */
    bool (*read)(struct graph_builder *b, struct file file);
};

extern const struct front_end tosa_binary_front_end, tosa_text_front_end, tflite_front_end,
    vgf_front_end, pte_front_end, mlir_front_end;

/* Builds an empty graph from a file, and does not verify it. `expansion` is for the builder. */
bool import_read(const struct front_end *front_end, struct file file, tosa_graph *graph,
                 size_t expansion, tosa_error *error);

/* Reads and verifies a file of any kind. */
tosa_graph *import_graph(struct file file, const tosa_guard *guard, tosa_error *error);
