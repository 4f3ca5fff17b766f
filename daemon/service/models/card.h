/* A card in the cache, with the description of its model that the protocols see. */
#pragma once

#include "service/models/graph.h"

enum { CARD_MAX_SIZE = 16 << 20 }; /* of its JSON */

/* The STEM.card.json beside a served file, as it was read. The loop counts the references. */
struct sidecar {
    size_t references, size;
    char json[];
};

/* Both take NULL. */
struct sidecar *sidecar_hold(struct sidecar *sidecar);
void sidecar_release(struct sidecar *sidecar);

/* An output that a session feeds back. */
struct state_output {
    const char *name;
    bool grows; /* it has an open dimension, as a decoder's cache does */
};

struct cached_card {
    struct cache_entry entry;
    struct service_model model;
    size_t n_states, n_growing;
    struct state_output *states; /* sorted by name, each once */
    struct sidecar *sidecar;
    struct file_stamp stamp; /* of the store's part */
    struct list in_graph;
};

/* The present card of the graph, under this sidecar or none. It may still be building. */
struct cached_card *card_find(const struct cached_graph *graph, const struct sidecar *sidecar);

/* Takes `build`, and returns a reference; or NULL without memory. */
struct cached_card *card_start(struct cached_graph *graph, struct sidecar *sidecar,
                               struct cache_build *build);

/* For when the stored card has changed. */
void card_invalidate_all(struct cached_graph *graph);

const struct state_output *card_find_state(const struct cached_card *card, const char *output);

/* On a worker: what the file carries, under the sidecar, under `json`. Either may be NULL. */
tosa_card *card_compose(const struct cached_graph *graph, const struct sidecar *sidecar,
                        const char *json, size_t size, const tosa_guard *guard,
                        struct service_error *error);
