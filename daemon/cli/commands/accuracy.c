/* How a classifier did on a data set: its accuracy, its weakest classes and its misses. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands/report.h"

enum { SHOWN_CLASSES = 10, SHOWN_MISSES = 20 };

struct tally {
    size_t class, samples, right;
};

struct accuracy {
    const struct report *report;
    size_t samples, first, among;
    struct tally *tallies; /* by class */
    json_t *misses;
};

static json_t *label_to_json(const struct report *report, size_t class)
{
    const struct strings *names = &report->names.names;
    return names->count && *names->items[class] ? json_string(names->items[class]) : NULL;
}

static void score_row(struct accuracy *accuracy, const struct ranking *ranking, size_t row,
                      size_t truth)
{
    const tosa_class *best = &ranking->scores->best[row * ranking->scores->depth];
    accuracy->samples++;
    for (size_t i = 0; i < ranking->scores->depth; i++)
        accuracy->among += best[i].index == truth;
    accuracy->first += best->index == truth;
    accuracy->tallies[truth].class = truth;
    accuracy->tallies[truth].samples++;
    accuracy->tallies[truth].right += best->index == truth;
    if (best->index == truth || !accuracy->report->in_detail)
        return;
    json_array_append_new(
        accuracy->misses,
        need(json_pack("{s:o*, s:I, s:I, s:o*, s:I, s:o*}", "file", entry_to_json(ranking->entry),
                       "sample", (json_int_t)row, "class", (json_int_t)best->index, "label",
                       label_to_json(accuracy->report, best->index), "truth", (json_int_t)truth,
                       "truth_label", label_to_json(accuracy->report, truth))));
}

/* The lower share first, then the more samples, then the lower class. */
static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    size_t ours = a->right * b->samples, theirs = b->right * a->samples;
    if (ours != theirs)
        return ours < theirs ? -1 : 1;
    if (a->samples != b->samples)
        return a->samples > b->samples ? -1 : 1;
    return (a->class > b->class) - (a->class < b->class);
}

/* The classes with a miss. It reorders the tallies. */
static json_t *list_weakest(const struct accuracy *accuracy, size_t classes)
{
    struct tally *tallies = accuracy->tallies;
    size_t count = 0;
    for (size_t i = 0; i < classes; i++)
        if (tallies[i].right < tallies[i].samples)
            tallies[count++] = tallies[i];
    qsort(tallies, count, sizeof *tallies, compare_tallies);
    json_t *list = need(json_array());
    for (const struct tally *tally = tallies; tally < tallies + count; tally++)
        json_array_append_new(
            list, need(json_pack("{s:I, s:o*, s:I, s:I}", "class", (json_int_t)tally->class,
                                 "label", label_to_json(accuracy->report, tally->class), "right",
                                 (json_int_t)tally->right, "samples", (json_int_t)tally->samples)));
    return list;
}

static json_int_t integer_at(json_t *item, const char *key)
{
    return json_integer_value(json_object_get(item, key));
}

static void print_class(json_t *item, const char *class_key, const char *label_key)
{
    const char *label = json_string_value(json_object_get(item, label_key));
    if (label)
        print_safely(stdout, "%s (%lld)", label, integer_at(item, class_key));
    else
        printf("class %lld", integer_at(item, class_key));
}

static void print_weak_class(json_t *item)
{
    json_int_t right = integer_at(item, "right"), samples = integer_at(item, "samples");
    print_class(item, "class", "label");
    printf(": %.2f%% (%lld of %lld)", 100 * (double)right / (double)samples, right, samples);
}

static void print_miss(json_t *item)
{
    const char *file = json_string_value(json_object_get(item, "file"));
    print_safely(stdout, "%s%s", file ? file : "", file ? ": " : "");
    print_class(item, "class", "label");
    fputs(", not ", stdout);
    print_class(item, "truth", "truth_label");
}

static void print_list(const char *title, json_t *list, size_t most, void (*print)(json_t *item))
{
    size_t count = json_array_size(list);
    if (count)
        printf("\n%s:\n", title);
    for (size_t i = 0; i < count && i < most; i++) {
        fputs("  ", stdout);
        print(json_array_get(list, i));
        putchar('\n');
    }
    if (count > most)
        printf("  ... (--json gives all %zu)\n", count);
}

static void report_share(json_t *document, size_t depth, size_t right, size_t samples)
{
    double share = (double)right / (double)samples;
    char *key = text_format("top%zu_accuracy", depth);
    if (document)
        json_object_set_new(document, key, json_real(share));
    else
        printf("top-%zu accuracy: %.2f%% (%zu of %zu)\n", depth, 100 * share, right, samples);
    free(key);
}

void report_accuracy(const struct report *report, const struct ranking rankings[], size_t count,
                     const size_t truth[], json_t *document)
{
    size_t classes = rankings[0].scores->classes;
    struct accuracy accuracy = {report, .tallies = allocate(classes, sizeof(struct tally)),
                                .misses = need(json_array())};
    for (const struct ranking *ranking = rankings; ranking < rankings + count; ranking++)
        for (size_t row = 0; row < ranking->scores->rows; row++)
            score_row(&accuracy, ranking, row, truth[accuracy.samples]);
    size_t depth = report->in_detail ? report->top : rankings[0].scores->depth;
    report_share(document, 1, accuracy.first, accuracy.samples);
    if (depth > 1)
        report_share(document, depth, accuracy.among, accuracy.samples);

    json_t *weakest = list_weakest(&accuracy, classes);
    if (report->in_detail && document) {
        json_object_set(document, "weakest", weakest);
        json_object_set(document, "misses", accuracy.misses);
    } else if (report->in_detail) {
        print_list("weakest classes", weakest, SHOWN_CLASSES, print_weak_class);
        print_list("misses", accuracy.misses, SHOWN_MISSES, print_miss);
    }
    json_decref(weakest);
    json_decref(accuracy.misses);
    free(accuracy.tallies);
}
