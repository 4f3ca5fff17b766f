#include "service/models/card.h"

#include <stdlib.h>
#include <string.h>

/* Bytes that reading a card takes for each of its own: a label is a few pointers and two copies. */
enum { CARD_GROWTH = 16 };

struct sidecar *sidecar_hold(struct sidecar *sidecar)
{
    if (sidecar)
        sidecar->references++;
    return sidecar;
}

void sidecar_release(struct sidecar *sidecar)
{
    if (sidecar && --sidecar->references == 0)
        free(sidecar);
}

tosa_card *card_compose(const struct cached_graph *graph, const struct sidecar *sidecar,
                        const char *json, size_t size, const tosa_guard *guard,
                        struct service_error *error)
{
    size_t beside = sidecar ? sidecar->size : 0;
    if (!guard->reserve(guard->context, CARD_GROWTH * (beside + size))) {
        service_fail_no_memory(error);
        return NULL;
    }
    tosa_error cause;
    const tosa_graph_info *info = tosa_model_describe(graph->loaded);
    tosa_card *card = tosa_card_new(info, sidecar ? sidecar->json : NULL, beside, &cause);
    if (card && json) {
        tosa_card *under = card;
        card = tosa_card_overlay(under, json, size, &cause);
        tosa_card_free(under);
    }
    if (!card)
        service_fail_tosa(error, &cause);
    return card;
}

/* State */

static int compare_states(const void *a, const void *b)
{
    return strcmp(((const struct state_output *)a)->name, ((const struct state_output *)b)->name);
}

const struct state_output *card_find_state(const struct cached_card *card, const char *output)
{
    return bsearch(&(struct state_output){.name = output}, card->states, card->n_states,
                   sizeof *card->states, compare_states);
}

static bool is_open(const tosa_tensor *tensor)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] < 0)
            return true;
    return false;
}

static bool list_states(struct cached_card *card)
{
    const tosa_card_info *info = tosa_card_describe(card->model.card);
    struct state_output *states = card->states = calloc(info->n_states + 1, sizeof *states);
    if (!states)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < info->signature.n_inputs; i++)
        if (info->state[i] >= 0)
            states[count++] = (struct state_output){info->signature.outputs[info->state[i]].name,
                                                    is_open(&info->signature.inputs[i])};
    qsort(states, count, sizeof *states, compare_states);
    for (size_t i = 0; i < count; i++)
        if (!i || compare_states(&states[i - 1], &states[i]) != 0) {
            card->n_growing += states[i].grows;
            states[card->n_states++] = states[i];
        }
    return true;
}

/* The entry */

static bool blame_source(const struct cached_card *card, bool stored, struct service_error *error)
{
    struct service_error cause = *error;
    if (cause.status == SERVICE_BUSY)
        return false;
    if (!stored)
        return service_fail(error, cause.status, cause.code, "its card: %s", cause.message);
    return service_fail(error, SERVICE_INTERNAL, "corrupt",
                        "the card of model %.12s cannot be used, so set or delete it: %s",
                        card->model.id, cause.message);
}

static bool read_card(struct cache_entry *entry, const tosa_guard *guard, size_t *size,
                      struct service_error *error)
{
    struct cached_card *card = (struct cached_card *)entry;
    const struct cached_graph *graph = (struct cached_graph *)entry->parent;
    char *json;
    size_t json_size = 0;
    if (!store_read_card(graph->model->models->store, graph->file.id, &json, &json_size, error))
        return false;
    bool stored = json;
    card->model.card = card_compose(graph, card->sidecar, json, json_size, guard, error);
    free(json);
    if (!card->model.card)
        return blame_source(card, stored, error);
    *size += tosa_card_describe(card->model.card)->size;
    return list_states(card) || service_fail_no_memory(error);
}

static void forget_card(struct cache_entry *entry)
{
    list_remove(&((struct cached_card *)entry)->in_graph);
}

static void free_card(struct cache_entry *entry)
{
    struct cached_card *card = (struct cached_card *)entry;
    tosa_card_free((tosa_card *)card->model.card);
    sidecar_release(card->sidecar);
    free(card->states);
    free(card);
}

struct cached_card *card_find(const struct cached_graph *graph, const struct sidecar *sidecar)
{
    LIST_EACH (each, &graph->cards) {
        struct cached_card *card = CONTAINER_OF(each, struct cached_card, in_graph);
        if (card->sidecar == sidecar && file_stamps_equal(&card->stamp, &graph->model->card_stamp))
            return card;
    }
    return NULL;
}

void card_invalidate_all(struct cached_graph *graph)
{
    for (struct list *link; (link = list_pop(&graph->cards));)
        cache_invalidate(&CONTAINER_OF(link, struct cached_card, in_graph)->entry);
}

/* Those whose stored part has changed, or whose sidecar is served no more. */
static void invalidate_outdated(struct cached_graph *graph)
{
    for (struct list *each = graph->cards.next, *next; each != &graph->cards; each = next) {
        struct cached_card *card = CONTAINER_OF(each, struct cached_card, in_graph);
        next = each->next;
        if (!file_stamps_equal(&card->stamp, &graph->model->card_stamp) ||
            (card->sidecar && card->sidecar->references == 1))
            cache_invalidate(&card->entry);
    }
}

struct cached_card *card_start(struct cached_graph *graph, struct sidecar *sidecar,
                               struct cache_build *build)
{
    static const struct cache_kind kind = {read_card, NULL, forget_card, free_card};
    const tosa_graph_info *info = tosa_model_describe(graph->loaded);
    struct cached_card *card = malloc(sizeof *card);
    if (!card) {
        cache_discard_build(build);
        return NULL;
    }
    *card = (struct cached_card){
        .entry = {.kind = &kind, .parent = &graph->entry, .size = sizeof *card},
        .model = {.version = info->version,
                  .format = info->format,
                  .signature = info->signature,
                  .dynamic = info->dynamic,
                  .state_size = info->state_size,
                  .size = graph->file.size},
        .sidecar = sidecar_hold(sidecar),
        .stamp = graph->model->card_stamp,
    };
    memcpy(card->model.id, graph->file.id, sizeof card->model.id);
    invalidate_outdated(graph);
    list_append(&graph->cards, &card->in_graph);
    build->task.lane = &graph->model->lane;
    build->task.quick = build->task.resumes = true;
    cache_start(graph->model->models->cache, &card->entry, build);
    return card;
}
