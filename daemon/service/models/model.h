/* The models that are in use, by id, and the statistics of all that have run. The loop's thread
 * owns them. */
#pragma once

#include "service/memory/cache.h"
#include "service/metrics.h"
#include "service/store/store.h"

struct models {
    const struct service_config *config;
    struct cache *cache;
    struct metrics *metrics;
    const struct store *store;
    void *known, *statistics; /* trees by id */
    size_t n_plans;
    /* For first builds, by whether the model is present and whether it is small. These share
     * lanes, so that however many there are, they leave the spare threads to runs. */
    struct lane building[2][2];
};

/* It lasts while its loaded graph, a session or a job refers to it. */
struct known_model {
    struct graph_file file;
    struct models *models;
    size_t references;
    struct cached_graph *graph; /* or NULL */
    struct lane lane;
    size_t runs;    /* in flight */
    void *sessions; /* a tree by name */
    bool present;   /* in the store or on the command line, as last seen; if not, nothing is kept */
    int fd;         /* its file, held open for the jobs in flight once it is to go; or -1 */
    struct file_stamp card_stamp;         /* of its card in the store, */
    uint64_t card_epoch, card_expires_ms; /* for the catalog to renew */
};

void models_init(struct models *models, const struct service_config *config, struct cache *cache,
                 struct metrics *metrics, const struct store *store);
void models_free(struct models *models);

struct known_model *models_find(const struct models *models, const char *id);

/* A reference to a model, which is made if it is new; or NULL without memory. */
struct known_model *models_hold(struct models *models, const struct graph_file *file);
void model_release(struct known_model *model);

/* Marking a model absent drops its graph, which may free it. */
void model_set_present(struct known_model *model, bool present);

/* Statistics outlive eviction: they last until the model is deleted. */
const struct service_statistics *models_read_statistics(const struct models *models,
                                                        const char *id);
void models_forget_statistics(struct models *models, const char *id);

/* For counting. NULL if the model has gone, or without memory. */
struct service_statistics *model_statistics(struct known_model *model);
