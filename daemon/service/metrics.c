/* Prometheus's text. Labels come from fixed sets, so users cannot make series grow. */
#include "service/metrics.h"

#include <inttypes.h>

#include "service/job.h"
#include "service/machine.h"

static const uint64_t bounds_us[HISTOGRAM_BOUNDS] = {
    10,     30,     100,     300,     1000,     3000,     10000,     30000,
    100000, 300000, 1000000, 3000000, 10000000, 30000000, 100000000,
};

static const char *const protocols[] = {[SERVICE_HTTP] = "http", [SERVICE_GRPC] = "grpc"};

void histogram_add(struct histogram *histogram, uint64_t ns)
{
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && ns > bounds_us[bucket] * 1000)
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum_ns += ns;
}

void service_count_request(struct service *service, enum service_protocol protocol, int status)
{
    if (status >= 0 && status < HTTP_STATUSES)
        service->metrics.requests[protocol][status]++;
}

void service_count_connection(struct service *service, enum service_protocol protocol, int change)
{
    service->metrics.connections[protocol] += change;
}

static void declare(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_value(FILE *out, const char *name, const char *type, const char *help,
                        uint64_t value)
{
    declare(out, name, type, help);
    fprintf(out, "%s %" PRIu64 "\n", name, value);
}

static void write_histogram(FILE *out, const char *name, const char *help,
                            const struct histogram *histogram)
{
    declare(out, name, "histogram", help);
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        count += histogram->counts[i];
        fprintf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, bounds_us[i] / 1e6, count);
    }
    count += histogram->counts[HISTOGRAM_BOUNDS];
    fprintf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    fprintf(out, "%s_sum %.9f\n%s_count %" PRIu64 "\n", name, histogram->sum_ns / 1e9, name, count);
}

static void write_requests(FILE *out, const struct metrics *metrics)
{
    declare(out, "tosad_requests_total", "counter", "Answers, by protocol and HTTP status.");
    for (size_t protocol = 0; protocol < SERVICE_PROTOCOLS; protocol++)
        for (int status = 0; status < HTTP_STATUSES; status++)
            if (metrics->requests[protocol][status] || status == 200)
                fprintf(out, "tosad_requests_total{protocol=\"%s\",status=\"%d\"} %" PRIu64 "\n",
                        protocols[protocol], status, metrics->requests[protocol][status]);
    declare(out, "tosad_connections", "gauge", "Open connections.");
    for (size_t protocol = 0; protocol < SERVICE_PROTOCOLS; protocol++)
        fprintf(out, "tosad_connections{protocol=\"%s\"} %" PRId64 "\n", protocols[protocol],
                metrics->connections[protocol]);
}

static void write_runs(FILE *out, const struct service *service)
{
    const struct metrics *metrics = &service->metrics;
    declare(out, "tosad_runs_total", "counter", "Successful runs, by where they computed.");
    fprintf(out, "tosad_runs_total{where=\"inline\"} %" PRIu64 "\n", metrics->inline_runs);
    fprintf(out, "tosad_runs_total{where=\"worker\"} %" PRIu64 "\n", metrics->worker_runs);
    write_value(out, "tosad_samples_total", "counter", "Samples in successful runs.",
                metrics->samples);
    write_value(out, "tosad_helped_runs_total", "counter", "Runs that idle workers were lent to.",
                service->scheduler.helped);
    write_value(out, "tosad_jobs", "gauge", "Requests that are waiting or computing.",
                service->n_jobs);
    write_value(out, "tosad_workers", "gauge", "The value of --workers.", service->config.workers);
    write_value(out, "tosad_workers_busy", "gauge", "Threads that are at work on a task.",
                service->scheduler.running);
    write_value(out, "tosad_sessions", "gauge", "Open sessions.", service->sessions.count);
    write_histogram(out, "tosad_queue_seconds", "Time before a run's inputs are read.",
                    &metrics->queue);
    write_histogram(out, "tosad_compute_seconds", "Time that a run computes.", &metrics->compute);
}

static void write_cache(FILE *out, const struct cache *cache)
{
    static const char *const uses[] = {
        [MEMORY_PLANS] = "plans", [MEMORY_ARENAS] = "arenas", [MEMORY_SESSIONS] = "sessions",
        [MEMORY_JOBS] = "runs",   [MEMORY_BODIES] = "bodies",
    };
    const struct metrics *metrics = cache->metrics;
    write_value(out, "tosad_cache_plans", "gauge", "Plans in memory.", cache->n_plans);
    write_value(out, "tosad_cache_hits_total", "counter", "Plans that were found in memory.",
                metrics->hits);
    write_value(out, "tosad_cache_misses_total", "counter", "Plans that had to be compiled.",
                metrics->misses);
    write_value(out, "tosad_cache_evictions_total", "counter", "Plans dropped to make room.",
                metrics->evictions);
    write_histogram(out, "tosad_compile_seconds", "Time to read and compile a graph.",
                    &metrics->compile);
    declare(out, "tosad_memory_bytes", "gauge", "What counts against --memory.");
    for (size_t use = 0; use < MEMORY_USES; use++)
        fprintf(out, "tosad_memory_bytes{use=\"%s\"} %zu\n", uses[use], cache->uses[use]);
    write_value(out, "tosad_memory_limit_bytes", "gauge", "The value of --memory.",
                cache->config->memory);
    write_value(out, "process_resident_memory_bytes", "gauge", "Resident memory.",
                machine_resident_size());
}

void service_write_metrics(const struct service *service, FILE *out)
{
    declare(out, "tosad_build_info", "gauge", "The version, and the level of the kernels.");
    fprintf(out, "tosad_build_info{version=\"%s\",isa=\"%s\"} 1\n", tosa_version(),
            tosa_isa_resolve(service->config.isa));
    write_requests(out, &service->metrics);
    write_runs(out, service);
    write_cache(out, &service->cache);
}
