#include "cli/commands/report.h"

#include <stdlib.h>
#include <string.h>

#include "cli/files/truth.h"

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

/* For a tensor whose values are classes: how often each label comes, in the order of the first. */
static void print_tally(FILE *stream, const tosa_tensor *tensor, const tosa_card_output *about)
{
    size_t *counts = allocate(2 * about->n_labels, sizeof *counts);
    size_t *order = counts + about->n_labels, found = 0;
    for (size_t i = 0, count = tosa_tensor_count(tensor); i < count; i++) {
        double class = tensor_value(tensor, i);
        if (class >= 0 && class < (double)about->n_labels && !counts[(size_t) class]++)
            order[found++] = (size_t) class;
    }
    for (size_t i = 0; i < found; i++) {
        print_safely(stream, "  %s (%zu): %zu", about->labels[order[i]], order[i],
                     counts[order[i]]);
        fputc('\n', stream);
    }
    free(counts);
}

json_t *entry_to_json(const char *entry)
{
    json_t *name = json_string(entry);
    if (entry && !name)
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
    for (size_t i = 0; !report->json && i < tensors->count; i++) {
        const tosa_card_output *about = tosa_card_find_output(report->card, tensors->items[i].name);
        print_summary(stream, entry, &tensors->items[i]);
        if (about->holds_classes && about->n_labels)
            print_tally(stream, &tensors->items[i], about);
    }
    fclose(stream);
    return need(text);
}

static struct words describe_score(const struct ranking *ranking, const tosa_class *class)
{
    struct words words;
    if (ranking->whole)
        snprintf(words.text, sizeof words.text, "%.0f", class->score);
    else
        describe_element(words.text,
                         &(tosa_tensor){"", TOSA_FP32, .data = &(float){(float)class->score}}, 0);
    return words;
}

/* One line for each class, with tabs between its fields. */
static void print_row(const struct ranking *ranking, size_t row, const struct strings *labels)
{
    size_t depth = ranking->scores->depth;
    const tosa_class *best = &ranking->scores->best[row * depth];
    for (const tosa_class *class = best; class < best + depth; class ++) {
        if (ranking->entry) {
            print_safely(stdout, "%s", ranking->entry);
            putchar('\t');
        }
        if (ranking->scores->rows > 1)
            printf("%zu\t", row);
        printf("%zu\t%s%s", class->index, describe_score(ranking, class).text,
               labels->count ? "\t" : "");
        if (labels->count)
            print_safely(stdout, "%s", labels->items[class->index]);
        putchar('\n');
    }
}

static json_t *row_to_json(const struct ranking *ranking, size_t row, const struct strings *labels,
                           const size_t *truth)
{
    json_t *top = json_array();
    size_t depth = ranking->scores->depth;
    const tosa_class *best = &ranking->scores->best[row * depth];
    for (const tosa_class *class = best; class < best + depth; class ++)
        json_array_append_new(
            top, need(json_pack("{s:I, s:o, s:s*}", "class", (json_int_t) class->index, "score",
                                element_to_json(describe_score(ranking, class).text), "label",
                                labels->count ? labels->items[class->index] : NULL)));
    return need(json_pack("{s:o*, s:I, s:o, s:o*}", "file", entry_to_json(ranking->entry), "sample",
                          (json_int_t)row, "top", top, "truth",
                          truth ? json_integer((json_int_t)*truth) : NULL));
}

/* For want of labels, a class goes by its folder's name. */
static void label_by_folders(struct labels *labels, const struct data_set *set,
                             const size_t truth[])
{
    while (labels->names.count < set->classes)
        strings_add(&labels->names, "", 0);
    for (size_t i = 0; i < set->samples; i++) {
        const char *entry = set->entries->items[i];
        json_decref(entry_to_json(entry));
        free(labels->names.items[truth[i]]);
        labels->names.items[truth[i]] = need(strndup(entry, strcspn(entry, "/")));
    }
}

static size_t *find_truth(struct report *report, const struct samples *samples,
                          const struct ranking rankings[], size_t count)
{
    struct data_set set = {rankings[0].scores->classes, 0, &samples->entries, &report->names};
    for (size_t i = 0; i < count; i++)
        set.samples += rankings[i].scores->rows;
    if (report->truth)
        return truth_read(report->truth, &set);
    size_t *truth = samples->by_class ? truth_of_folders(&set) : NULL;
    if (truth && !report->names.names.count)
        label_by_folders(&report->names, &set, truth);
    return truth;
}

void report_classes(struct report *report, const struct samples *samples,
                    const struct ranking rankings[], size_t count)
{
    size_t classes = rankings[0].scores->classes;
    for (size_t i = 1; i < count; i++)
        if (rankings[i].scores->classes != classes)
            fail("%s and %s give different numbers of classes", rankings[0].entry,
                 rankings[i].entry);
    const struct strings *labels = &report->names.names;
    if (labels->count != classes)
        labels_free(&report->names);
    if (report->labels && !labels->count)
        report->names = labels_read(report->labels, classes);
    size_t *truth = find_truth(report, samples, rankings, count);

    json_t *rows = report->json ? need(json_array()) : NULL;
    for (const struct ranking *ranking = rankings; ranking < rankings + count; ranking++) {
        for (size_t row = 0; row < ranking->scores->rows; row++) {
            const size_t *right = truth ? &truth[json_array_size(rows)] : NULL;
            if (rows)
                json_array_append_new(rows, row_to_json(ranking, row, labels, right));
            else if (!truth)
                print_row(ranking, row, labels);
        }
    }
    json_t *document = rows ? need(json_pack("{s:o}", "samples", rows)) : NULL;
    if (truth)
        report_accuracy(report, rankings, count, truth, document);
    if (document)
        print_json(document);
    free(truth);
}
