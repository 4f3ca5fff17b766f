/* Turns a graph's file into a plan and a description of its model. It all happens on a worker. */
#pragma once

#include "service/file.h"

/* What tells a model's plans apart. */
struct variant {
    bool strict;
    size_t n_outputs, n_inputs;
    const char *const *outputs;
    const tosa_tensor *inputs; /* whose shapes bind a dynamic graph; none before they are known */
};

/* One block from malloc, or NULL. `size` grows by its size. */
struct variant *variant_copy(const struct variant *variant, size_t *size);
bool variant_equal(const struct variant *a, const struct variant *b);

/* Whether it names just the outputs that the model has anyway. A NULL model is not known to. */
bool variant_names_defaults(const struct variant *variant, const struct service_model *model);

struct build {
    struct graph_file file;
    const void *bytes; /* the graph, or NULL to read it from `fd` and check its hash */
    int fd;
    struct variant *variant;
    const struct service_config *config;

    /* The results, for the caller to free: */
    struct service_model *description; /* one block from malloc */
    size_t description_size;
    tosa_plan *plan; /* NULL for a dynamic graph without shapes */
    uint64_t ns;
};

bool build_run(struct build *build, struct service_error *error);

/* A graph's bytes from malloc, if they have the hash that they should; or NULL. */
void *build_read(const struct graph_file *file, int fd, struct service_error *error);
