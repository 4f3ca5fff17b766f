/* The best classes in a tensor of scores, and their JSON. */
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "card/card.h"
#include "tensor/decimal.h"
#include "tensor/guard.h"
#include "tensor/json.h"

int64_t class_count(const tosa_tensor *scores, int first)
{
    for (int axis = scores->rank - 1; axis >= first; axis--)
        if (scores->shape[axis] != 1)
            return scores->shape[axis];
    return 1;
}

/* Choosing the output */

static bool is_state(const tosa_card *card, const char *name)
{
    int64_t index = card_output_index(card, name);
    for (size_t i = 0; index >= 0 && card->info.n_states && i < card->info.signature.n_inputs; i++)
        if (card->state[i] == index)
            return true;
    return false;
}

/* The only output that may hold scores, among those with labels or else all; or NULL. */
static const tosa_tensor *only_scores(const tosa_card *card, size_t count,
                                      const tosa_tensor outputs[], bool labelled)
{
    const tosa_tensor *found = NULL;
    for (const tosa_tensor *tensor = outputs; tensor < outputs + count; tensor++) {
        const tosa_card_output *output = tosa_card_find_output(card, tensor->name);
        if (output->holds_classes ||
            (labelled ? !output->labels : count > 1 && is_state(card, tensor->name)))
            continue;
        if (found && strcmp(found->name, tensor->name) != 0)
            return NULL;
        found = found ? found : tensor;
    }
    return found;
}

static const tosa_tensor *choose(const tosa_card *card, size_t count, const tosa_tensor outputs[],
                                 tosa_error *error)
{
    const tosa_tensor *scores = only_scores(card, count, outputs, true);
    scores = scores ? scores : only_scores(card, count, outputs, false);
    if (!scores && count == 1) {
        error_set(error, TOSA_BAD_INPUT, "output \"%s\" holds classes, not a score for each class",
                  outputs->name);
    } else if (!scores) {
        error_set(error, TOSA_BAD_INPUT,
                  "it is not clear which output has the classes' scores: ask for just one, or give "
                  "just one labels in the card");
        for (size_t i = 0; i < count; i++)
            error_append(error, "%s\"%s\"", i ? ", " : "; there are ", outputs[i].name);
    }
    return scores;
}

/* Ranking */

struct ranker {
    const tosa_tensor *scores;
    const tosa_card_output *output;
    size_t classes, depth;
    const tosa_guard *guard;
    tosa_error *error;
    size_t steps; /* so far */
};

static bool step(struct ranker *ranker)
{
    return ++ranker->steps % (GUARD_STRIDE / 16) || guard_poll(ranker->guard, ranker->error);
}

/* A quantized value is rounded as tosa_tensor_to_floats does it. */
static double real_value(const struct ranker *ranker, size_t index)
{
    const tosa_tensor *scores = ranker->scores;
    const tosa_quantization *quantization = &ranker->output->quantization;
    if (dtype_is_float(scores->dtype))
        return load_float(scores->dtype, scores->data, index);
    double value = (double)load_int(scores->dtype, scores->data, index);
    if (quantization->scale == 0)
        return value;
    return (float)(value - (double)quantization->zero_point) * (float)quantization->scale;
}

static bool is_worse(const tosa_class *a, const tosa_class *b)
{
    if (a->score == b->score || (isnan(a->score) && isnan(b->score)))
        return a->index > b->index;
    return isnan(a->score) || a->score < b->score;
}

/* Lets an item sink to its place in a heap that has its worst at the root. */
static void sift_down(tosa_class heap[], size_t count, size_t at, tosa_class item)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_worse(&heap[child + 1], &heap[child]);
        if (!is_worse(&heap[child], &item))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

static bool select_best(struct ranker *ranker, size_t first, tosa_class best[])
{
    size_t depth = ranker->depth;
    for (size_t i = depth; i-- > 0;) {
        sift_down(best, depth, i, (tosa_class){i, NULL, real_value(ranker, first + i)});
        if (!step(ranker))
            return false;
    }
    for (size_t i = depth; i < ranker->classes; i++) {
        tosa_class next = {i, NULL, real_value(ranker, first + i)};
        if (is_worse(best, &next))
            sift_down(best, depth, 0, next);
        if (!step(ranker))
            return false;
    }
    for (size_t count = depth; count-- > 1;) {
        tosa_class last = best[count];
        best[count] = best[0];
        sift_down(best, count, 0, last);
        if (!step(ranker))
            return false;
    }
    return true;
}

static bool apply_softmax(struct ranker *ranker, size_t first, tosa_class best[])
{
    double top = best[0].score, sum = 0;
    for (size_t i = 0; i < ranker->classes; i++) {
        sum += exp(real_value(ranker, first + i) - top);
        if (!step(ranker))
            return false;
    }
    for (size_t i = 0; i < ranker->depth; i++)
        best[i].score = (float)(exp(best[i].score - top) / sum);
    return true;
}

static bool rank_row(struct ranker *ranker, size_t row, tosa_class best[])
{
    const tosa_card_output *output = ranker->output;
    size_t first = row * ranker->classes;
    if (!select_best(ranker, first, best))
        return false;
    for (size_t i = 0; output->labels && i < ranker->depth; i++)
        best[i].label = output->labels[best[i].index];
    return !output->softmax || apply_softmax(ranker, first, best);
}

static bool prepare(struct ranker *ranker, const tosa_card *card, size_t samples)
{
    const tosa_tensor *scores = ranker->scores;
    const tosa_card_output *output = ranker->output = tosa_card_find_output(card, scores->name);
    int64_t index = card_output_index(card, scores->name), first = samples > 1;
    const tosa_tensor *declared = index < 0 ? NULL : &card->info.signature.outputs[index];
    if (declared && batch_axes(declared))
        first = max_int(first, scores->rank - declared->rank + 1);
    ranker->classes = (size_t)class_count(scores, (int)first);
    ranker->depth = ranker->depth < ranker->classes ? ranker->depth : ranker->classes;
    if (!ranker->depth)
        return FAIL(ranker->error, TOSA_BAD_INPUT, "a ranking needs at least one class");
    if (output->labels && output->n_labels != ranker->classes)
        return FAIL(ranker->error, TOSA_BAD_INPUT,
                    "the card has %zu labels for output \"%s\", but this run gave it %zu classes",
                    output->n_labels, scores->name, ranker->classes);
    return !output->softmax || output->quantization.scale != 0 || dtype_is_float(scores->dtype) ||
           fail_unscaled("output", scores, ranker->error);
}

tosa_ranking *tosa_card_rank(const tosa_card *card, size_t count, const tosa_tensor outputs[],
                             size_t samples, size_t depth, const tosa_guard *guard,
                             tosa_error *error)
{
    struct ranker ranker = {choose(card, count, outputs, error), .depth = depth, .guard = guard,
                            .error = error};
    if (!ranker.scores || !prepare(&ranker, card, samples))
        return NULL;
    size_t rows = tosa_tensor_count(ranker.scores) / ranker.classes;
    size_t size = size_multiply(rows * ranker.depth, sizeof(tosa_class));
    tosa_ranking *ranking = guard_allocate(guard, size_add(sizeof *ranking, size), error);
    if (!ranking)
        return NULL;
    tosa_class *best = (tosa_class *)(ranking + 1);
    *ranking =
        (tosa_ranking){(size_t)(ranker.scores - outputs), rows, ranker.classes, ranker.depth, best};
    for (size_t row = 0; row < rows; row++) {
        if (!rank_row(&ranker, row, best + row * ranker.depth)) {
            free(ranking);
            return NULL;
        }
    }
    return ranking;
}

void tosa_ranking_free(tosa_ranking *ranking)
{
    free(ranking);
}

/* JSON */

size_t tosa_json_ranking_bound(const tosa_ranking *ranking)
{
    size_t bound = 2 + 4 * ranking->rows + DECIMAL_SLACK;
    for (size_t i = 0; i < ranking->rows * ranking->depth; i++)
        bound += 84 + (ranking->best[i].label ? json_string_bound(ranking->best[i].label) : 0);
    return bound;
}

static char *write_class(char *out, const tosa_class *class)
{
    out = decimal_write_integer(stpcpy(out, "{\"index\": "), (int64_t) class->index);
    out = stpcpy(out, ", \"label\": ");
    out = class->label ? json_write_string(out, class->label) : stpcpy(out, "null");
    out = stpcpy(out, ", \"score\": ");
    bool wide = isfinite(class->score) && (float)class->score != class->score;
    out =
        wide ? decimal_write_double(out, class->score) : json_write_float(out, (float)class->score);
    *out++ = '}';
    return out;
}

char *tosa_json_write_ranking(char *out, const tosa_ranking *ranking, bool batch)
{
    bool nested = batch || ranking->rows != 1;
    if (nested)
        *out++ = '[';
    for (size_t row = 0; row < ranking->rows; row++) {
        out = stpcpy(out, row ? ", [" : "[");
        for (size_t i = 0; i < ranking->depth; i++)
            out =
                write_class(i ? stpcpy(out, ", ") : out, &ranking->best[row * ranking->depth + i]);
        *out++ = ']';
    }
    if (nested)
        *out++ = ']';
    return out;
}
