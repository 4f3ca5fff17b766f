#include "service/models/model.h"

#include <stdlib.h>
#include <string.h>

#include "service/models/graph.h"
#include "util/tree.h"

struct model_counts {
    char id[SERVICE_ID_LENGTH + 1];
    struct service_statistics statistics;
};

_Static_assert(offsetof(struct known_model, file.id) == 0, "a model is its own key");

void models_init(struct models *models, const struct service_config *config, struct cache *cache,
                 struct metrics *metrics, const struct store *store)
{
    *models = (struct models){.config = config, .cache = cache, .metrics = metrics, .store = store};
    for (int present = 0; present < 2; present++)
        for (int small = 0; small < 2; small++)
            lane_init(&models->building[present][small], LANE_PARALLEL);
}

void models_free(struct models *models)
{
    tree_clear(&models->statistics, free);
}

struct known_model *models_find(const struct models *models, const char *id)
{
    return (struct known_model *)tree_find(&models->known, id);
}

struct known_model *models_hold(struct models *models, const struct graph_file *file)
{
    struct known_model *model = models_find(models, file->id);
    if (!model) {
        if (!(model = malloc(sizeof *model)))
            return NULL;
        *model = (struct known_model){.file = *file, .models = models, .fd = -1};
        lane_init(&model->lane, LANE_PARALLEL);
        if (!tree_add(&models->known, model->file.id)) {
            free(model);
            return NULL;
        }
    }
    if (!model->graph) /* a corrupt file may have been mended */
        model->file.size = file->size;
    model->references++;
    return model;
}

void model_release(struct known_model *model)
{
    if (--model->references)
        return;
    tree_remove(&model->models->known, model->file.id);
    file_close(model->fd);
    free(model);
}

void model_set_present(struct known_model *model, bool present)
{
    if (present == model->present)
        return;
    model->present = present;
    if (present) {
        file_close(model->fd);
        model->fd = -1;
    }
    if (model->graph && present)
        model->graph->entry.transient = false;
    else if (model->graph)
        cache_drop(&model->graph->entry);
}

/* Statistics */

static struct model_counts *find_counts(const struct models *models, const char *id)
{
    return (struct model_counts *)tree_find(&models->statistics, id);
}

const struct service_statistics *models_read_statistics(const struct models *models, const char *id)
{
    static const struct service_statistics none;
    const struct model_counts *counts = find_counts(models, id);
    return counts ? &counts->statistics : &none;
}

void models_forget_statistics(struct models *models, const char *id)
{
    struct model_counts *counts = find_counts(models, id);
    tree_remove(&models->statistics, id);
    free(counts);
}

struct service_statistics *model_statistics(struct known_model *model)
{
    struct model_counts *counts = find_counts(model->models, model->file.id);
    if (counts)
        return &counts->statistics;
    if (!model->present || !(counts = calloc(1, sizeof *counts)))
        return NULL;
    memcpy(counts->id, model->file.id, sizeof counts->id);
    if (tree_add(&model->models->statistics, counts->id))
        return &counts->statistics;
    free(counts);
    return NULL;
}
