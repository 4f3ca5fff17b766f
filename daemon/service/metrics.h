/* What the service counts. The loop's thread owns it all. */
#pragma once

#include "service/service.h"

enum { HISTOGRAM_BOUNDS = 15, HTTP_STATUSES = 600 };

struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1];
    uint64_t sum_ns;
};

struct metrics {
    uint64_t requests[SERVICE_PROTOCOLS][HTTP_STATUSES];
    int64_t connections[SERVICE_PROTOCOLS];
    uint64_t inline_runs, worker_runs, samples;
    uint64_t hits, misses, evictions;
    struct histogram queue, compute, compile;
};

void histogram_add(struct histogram *histogram, uint64_t ns);
