/* What the service counts. The loop's thread owns it all. */
#pragma once

#include "service/service.h"

enum { HISTOGRAM_BOUNDS = 15, HTTP_STATUSES = 600, MAX_MODEL_SERIES = 1000 };

struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1];
    uint64_t sum_ns;
};

struct metrics {
    uint64_t requests[SERVICE_PROTOCOLS][HTTP_STATUSES];
    int64_t connections[SERVICE_PROTOCOLS];
    uint64_t inline_runs, worker_runs, samples;
    uint64_t hits, misses;
    struct histogram queue, compute, compile;
    uint64_t served_errors, passed_over;
    void *models; /* a tree by label */
    size_t n_models;
    uint64_t unlabelled_runs;
};

void metrics_free(struct metrics *metrics);

/* Ends the series of a name, or of the start of an id. */
void metrics_forget_model(struct metrics *metrics, const char *label);

void histogram_add(struct histogram *histogram, uint64_t ns);
