/* A file's metadata is a second FlatBuffer, in one of its buffers. The files that it names, such as
 * labels, are in a zip archive at the end. */
#include <math.h>

#include "import/naming.h"
#include "import/tflite/model.h"

#define TENSOR_METADATA_FIELDS "_ _ _ content process_units _ files"

/* A little-endian number, or 0 outside the file. */
static size_t number_at(struct file file, size_t at, size_t size)
{
    uint32_t number = 0;
    if (at < file.size && size <= file.size - at)
        memcpy(&number, file.bytes + at, size);
    return number;
}

/* The place of the record that ends an archive, which only a comment may follow; or 0. */
static size_t find_archive(struct file file)
{
    enum { RECORD = 22, MAX_COMMENT = 65535 };
    for (size_t back = RECORD; back <= RECORD + MAX_COMMENT && back < file.size; back++)
        if (file_has_mark(file, file.size - back, "PK\5\6"))
            return file.size - back;
    return 0;
}

/* A member that is stored without compression, as LiteRT's own readers require; or nothing. Offsets
 * count from the start of the file or of the archive, so the directory's own tells which. */
static struct file find_member(struct source *source, const char *name)
{
    enum { ENTRY = 46, HEADER = 30 };
    struct file file = {source->bytes, source->size};
    size_t end = find_archive(file), at = end - number_at(file, end + 12, 4);
    size_t origin = at - number_at(file, end + 16, 4);
    source_charge(source, end ? file.size - end : UINT16_MAX);
    while (at < end && file_has_mark(file, at, "PK\1\2") && source_charge(source, ENTRY)) {
        size_t length = number_at(file, at + 28, 2), size = number_at(file, at + 20, 4);
        size_t header = origin + number_at(file, at + 42, 4);
        size_t start =
            header + HEADER + number_at(file, header + 26, 2) + number_at(file, header + 28, 2);
        bool stored = number_at(file, at + 10, 2) == 0 && start < end && size <= end - start;
        if (stored && length == strlen(name) && file_has_mark(file, at + ENTRY, name))
            return (struct file){file.bytes + start, size};
        at += ENTRY + length + number_at(file, at + 30, 2) + number_at(file, at + 32, 2);
    }
    return (struct file){0};
}

/* One label on each line. */
static void read_labels(struct graph_builder *b, struct file text, tosa_annotation *annotation)
{
    size_t skipped = file_has_mark(text, 0, "\xef\xbb\xbf") ? 3 : 0, size = text.size - skipped;
    while (size &&
           (text.bytes[skipped + size - 1] == '\n' || text.bytes[skipped + size - 1] == '\r'))
        size--;
    char *line =
        size
            ? emit_checked(b, clean_text(&b->graph->pool, (const char *)text.bytes + skipped, size))
            : NULL;
    if (!line)
        return;
    size_t count = 1;
    for (size_t at = 0; at < size; at++)
        count += line[at] == '\n';
    const char **labels = emit_alloc(b, count, sizeof *labels);
    for (size_t i = 0; labels && i < count; i++) {
        labels[i] = line;
        char *next = line + strcspn(line, "\n") + 1;
        line[strcspn(line, "\r\n")] = 0;
        line = next;
    }
    annotation->labels = labels;
    annotation->n_labels = labels ? count : 0;
}

/* The first file of labels counts: any others are translations. Labels for an axis are kept only
 * if they fit the last one. */
static void read_output(struct model *model, struct table tensor, const struct value *value,
                        tosa_annotation *annotation)
{
    enum { AXIS_LABELS = 2, VALUE_LABELS = 3 };
    for (struct list files = get_list(tensor, "files"); list_has_more(&files);) {
        struct table file = next_table(&files, "name _ type");
        int64_t type = get_integer(file, "type", TOSA_INT8);
        if (type != AXIS_LABELS && type != VALUE_LABELS)
            continue;
        tosa_annotation labelled = *annotation;
        read_labels(model->source.builder, find_member(&model->source, get_remark(file, "name")),
                    &labelled);
        labelled.holds_classes |= type == VALUE_LABELS;
        bool fits = value->rank > 0 && (size_t)value->shape[value->rank - 1] == labelled.n_labels;
        if (labelled.n_labels && (fits || labelled.holds_classes))
            *annotation = labelled;
        return;
    }
}

/* The metadata's mean and deviation apply to pixels of 0 to 255. */
static void read_normalisation(struct table options, tosa_annotation *annotation)
{
    struct span mean = get_reals(options, "mean"), std = get_reals(options, "std");
    size_t count = (size_t)max_int((int64_t)mean.count, (int64_t)std.count);
    if (!mean.count || !std.count || count > COUNT_OF(annotation->mean))
        return;
    tosa_annotation normalised = *annotation;
    for (size_t i = 0; i < count; i++) {
        normalised.mean[i] = ((const float *)mean.data)[i % mean.count] / 255;
        normalised.std[i] = ((const float *)std.data)[i % std.count] / 255;
        if (!isfinite(normalised.mean[i]) || !isnormal(normalised.std[i]))
            return;
    }
    normalised.n_channels = (int)count;
    *annotation = normalised;
}

static void read_input(struct table tensor, tosa_annotation *annotation)
{
    enum { IMAGE_PROPERTIES = 2, NORMALIZATION_OPTIONS = 1 };
    if (get_integer(get_table(tensor, "content", "type"), "type", TOSA_UINT8) != IMAGE_PROPERTIES)
        return;
    for (struct list units = get_list(tensor, "process_units"); list_has_more(&units);)
        read_normalisation(get_union(next_table(&units, "type options"), "type",
                                     NORMALIZATION_OPTIONS, "mean std"),
                           annotation);
}

static struct file find_metadata(struct model *model)
{
    for (struct list list = model->metadata; list_has_more(&list);) {
        struct table entry = next_table(&list, "name buffer");
        if (strcmp(get_remark(entry, "name"), "TFLITE_METADATA") == 0) {
            struct span bytes = tfl_read_buffer(model, get_integer(entry, "buffer", TOSA_UINT32));
            return (struct file){bytes.data, bytes.count};
        }
    }
    return (struct file){0};
}

void tfl_read_metadata(struct model *model, const struct block *block, tosa_annotation inputs[],
                       tosa_annotation outputs[])
{
    struct file file = find_metadata(model);
    if (!file_has_mark(file, 4, "M001"))
        return;
    struct source source = source_new(model->source.builder, file.bytes, file.size,
                                      (size_t)(file.bytes - model->source.bytes));
    struct list subgraphs = get_list(binary_root(&source, "_ _ _ subgraphs"), "subgraphs");
    struct table subgraph = next_table(&subgraphs, "_ _ inputs outputs");
    struct list list = get_list(subgraph, "inputs");
    for (size_t i = 0; i < block->n_inputs && list_has_more(&list); i++)
        read_input(next_table(&list, TENSOR_METADATA_FIELDS), &inputs[i]);
    list = get_list(subgraph, "outputs");
    for (size_t i = 0; i < block->n_outputs && list_has_more(&list); i++)
        read_output(model, next_table(&list, TENSOR_METADATA_FIELDS), block->outputs[i],
                    &outputs[i]);
}
