#include "cli/report.h"

#include <stdlib.h>

enum { SHOWN_IN_FULL = 64, SHOWN_OF_MORE = 16 };

static void print_summary(FILE *stream, const char *entry, const tosa_tensor *tensor)
{
    size_t count = tosa_tensor_count(tensor), shown = count > SHOWN_IN_FULL ? SHOWN_OF_MORE : count;
    print_safely(stream, "%s%s%s: %s %s", entry ? entry : "", entry ? ": " : "", tensor->name,
                 tosa_dtype_name(tensor->dtype), describe_shape(tensor->rank, tensor->shape).text);
    for (size_t i = 0; i < shown; i++) {
        char text[ELEMENT_TEXT_SIZE];
        describe_element(text, tensor, i);
        fprintf(stream, "%s%s", i ? ", " : "\n  ", text);
    }
    if (shown < count)
        fprintf(stream, ", ... (-o or --json gives all %zu)", count);
    fputc('\n', stream);
}

/* A file's name need not be UTF-8, and JSON must. */
static json_t *entry_to_json(const char *entry)
{
    json_t *name = json_string(entry);
    if (!name)
        fail("the name of %s is not UTF-8", entry);
    return name;
}

static void print_as_json(FILE *stream, const char *entry, const struct tensors *tensors)
{
    fputc('{', stream);
    if (entry) {
        json_t *name = entry_to_json(entry);
        fputs("\"file\":", stream);
        json_dumpf(name, stream, JSON_ENCODE_ANY);
        fputc(',', stream);
        json_decref(name);
    }
    char *text = need(malloc(tosa_json_tensors_bound(tensors->count, tensors->items)));
    const char *end = tosa_json_write_tensors(text, tensors->count, tensors->items);
    fputs("\"outputs\":", stream);
    fwrite(text, 1, (size_t)(end - text), stream);
    fputs("}\n", stream);
    free(text);
}

char *report_tensors(const struct report *report, const char *entry, const struct tensors *tensors)
{
    char *text;
    size_t size;
    FILE *stream = need(open_memstream(&text, &size));
    if (report->json)
        print_as_json(stream, entry, tensors);
    for (size_t i = 0; !report->json && i < tensors->count; i++)
        print_summary(stream, entry, &tensors->items[i]);
    fclose(stream);
    return need(text);
}

/* One line for each class, with tabs between its fields. */
static void print_row(const struct ranking *ranking, size_t row, const struct strings *labels)
{
    const struct pick *picks = &ranking->picks[row * ranking->depth];
    for (const struct pick *pick = picks; pick < picks + ranking->depth; pick++) {
        if (ranking->entry) {
            print_safely(stdout, "%s", ranking->entry);
            putchar('\t');
        }
        if (ranking->rows > 1)
            printf("%zu\t", row);
        printf("%zu\t%s%s", pick->class, pick->score, labels->count ? "\t" : "");
        if (labels->count)
            print_safely(stdout, "%s", labels->items[pick->class]);
        putchar('\n');
    }
}

static json_t *row_to_json(const struct ranking *ranking, size_t row, const struct strings *labels,
                           const size_t *truth)
{
    json_t *top = json_array();
    const struct pick *picks = &ranking->picks[row * ranking->depth];
    for (const struct pick *pick = picks; pick < picks + ranking->depth; pick++) {

        json_array_append_new(top,
                              need(json_pack("{s:I, s:o, s:s*}", "class", (json_int_t)pick->class,
                                             "score", element_to_json(pick->score), "label",
                                             labels->count ? labels->items[pick->class] : NULL)));
    }
    return need(json_pack("{s:o*, s:I, s:o, s:o*}", "file",
                          ranking->entry ? entry_to_json(ranking->entry) : NULL, "sample",
                          (json_int_t)row, "top", top, "truth",
                          truth ? json_integer((json_int_t)*truth) : NULL));
}

struct accuracy {
    size_t samples, first, among;
};

static void score_row(struct accuracy *accuracy, const struct ranking *ranking, size_t row,
                      size_t truth)
{
    const struct pick *picks = &ranking->picks[row * ranking->depth];
    accuracy->samples++;
    accuracy->first += picks[0].class == truth;
    for (size_t i = 0; i < ranking->depth; i++)
        accuracy->among += picks[i].class == truth;
}

static void report_accuracy(json_t *document, size_t depth, size_t right, size_t samples)
{
    double share = (double)right / (double)samples;
    char *key = text_format("top%zu_accuracy", depth);
    if (document)
        json_object_set_new(document, key, json_real(share));
    else
        printf("top-%zu accuracy: %.2f%% (%zu of %zu)\n", depth, 100 * share, right, samples);
    free(key);
}

void report_classes(struct report *report, const struct ranking rankings[], size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (rankings[i].classes != rankings[0].classes)
            fail("%s and %s give different numbers of classes", rankings[0].entry,
                 rankings[i].entry);
    if (report->labels && !report->names.count)
        report->names = labels_read(report->labels, rankings[0].classes);
    const struct strings *labels = &report->names;
    size_t *truth = report->truth ? truth_read(report->truth, labels, rankings, count) : NULL;

    struct accuracy accuracy = {0};
    json_t *rows = report->json ? need(json_array()) : NULL;
    for (const struct ranking *ranking = rankings; ranking < rankings + count; ranking++) {
        for (size_t row = 0; row < ranking->rows; row++) {
            const size_t *right = truth ? &truth[accuracy.samples] : NULL;
            if (rows)
                json_array_append_new(rows, row_to_json(ranking, row, labels, right));
            else if (!right)
                print_row(ranking, row, labels);
            if (right)
                score_row(&accuracy, ranking, row, *right);
        }
    }
    json_t *document = rows ? need(json_pack("{s:o}", "samples", rows)) : NULL;
    if (truth)
        report_accuracy(document, 1, accuracy.first, accuracy.samples);
    if (truth && rankings[0].depth > 1)
        report_accuracy(document, rankings[0].depth, accuracy.among, accuracy.samples);
    if (document)
        print_json(document);
    free(truth);
}
