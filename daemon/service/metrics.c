/* Prometheus's text. Labels come from fixed sets, but for those of a bounded number of models. */
#include "service/metrics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "service/name.h"
#include "service/parts.h"
#include "util/machine.h"
#include "util/tree.h"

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

/* By model */

enum { SERIES_STATUSES = 16 }; /* more than a run can be answered with */

struct model_series {
    struct service_subject subject; /* whose name is the key; the id is that of the latest run */
    struct histogram seconds;
    struct {
        int status;
        uint64_t count;
    } answers[SERIES_STATUSES];
};

_Static_assert(offsetof(struct model_series, subject.name) == 0, "a series is its own key");

void metrics_free(struct metrics *metrics)
{
    tree_clear(&metrics->models, free);
}

void metrics_forget_model(struct metrics *metrics, const char *label)
{
    char *series = tree_find(&metrics->models, label);
    tree_remove(&metrics->models, label);
    metrics->n_models -= series != NULL;
    free(series);
}

static struct model_series *add_series(struct service *service,
                                       const struct service_subject *subject)
{
    struct metrics *metrics = &service->metrics;
    if (metrics->n_models == MAX_MODEL_SERIES) {
        metrics->unlabelled_runs++;
        return NULL;
    }
    /* It may have gone while it ran. */
    if (!*service_identify(service, name_is_hash(subject->name) ? subject->id : subject->name).id)
        return NULL;
    struct model_series *series = malloc(sizeof *series);
    if (!series)
        return NULL;
    *series = (struct model_series){.subject = *subject, .answers[0].status = 200};
    if (!tree_add(&metrics->models, series->subject.name)) {
        free(series);
        return NULL;
    }
    metrics->n_models++;
    return series;
}

void service_count_run(struct service *service, const struct service_subject *subject, int status,
                       uint64_t ns)
{
    if (!*subject->id)
        return;
    struct model_series *series = (void *)tree_find(&service->metrics.models, subject->name);
    if (!series && !(series = add_series(service, subject)))
        return;
    series->subject = *subject;
    histogram_add(&series->seconds, ns);
    size_t i = 0;
    while (i < SERIES_STATUSES && series->answers[i].status && series->answers[i].status != status)
        i++;
    if (i < SERIES_STATUSES) {
        series->answers[i].status = status;
        series->answers[i].count++;
    }
}

/* Writing */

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

/* `label` is empty, or one whole label. */
static void write_buckets(FILE *out, const char *name, const char *label,
                          const struct histogram *histogram)
{
    const char *comma = *label ? "," : "", *open = *label ? "{" : "", *close = *label ? "}" : "";
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        count += histogram->counts[i];
        fprintf(out, "%s_bucket{%s%sle=\"%g\"} %" PRIu64 "\n", name, label, comma,
                bounds_us[i] / 1e6, count);
    }
    count += histogram->counts[HISTOGRAM_BOUNDS];
    fprintf(out, "%s_bucket{%s%sle=\"+Inf\"} %" PRIu64 "\n", name, label, comma, count);
    fprintf(out, "%s_sum%s%s%s %.9f\n", name, open, label, close, histogram->sum_ns / 1e9);
    fprintf(out, "%s_count%s%s%s %" PRIu64 "\n", name, open, label, close, count);
}

static void write_histogram(FILE *out, const char *name, const char *help,
                            const struct histogram *histogram)
{
    declare(out, name, "histogram", help);
    write_buckets(out, name, "", histogram);
}

struct model_label {
    char text[sizeof "model=\"\"" + 2 * (size_t)SERVICE_MAX_NAME];
};

/* A name is UTF-8 without control characters, so only these two need escaping. */
static struct model_label label_of(const char *name)
{
    struct model_label label;
    char *end = stpcpy(label.text, "model=\"");
    for (; *name; *end++ = *name++)
        if (*name == '"' || *name == '\\')
            *end++ = '\\';
    memcpy(end, "\"", 2);
    return label;
}

static void write_model_answers(char *name, void *out)
{
    const struct model_series *series = (void *)name;
    for (size_t i = 0; i < SERIES_STATUSES && series->answers[i].status; i++)
        fprintf(out, "tosad_model_requests_total{%s,status=\"%d\"} %" PRIu64 "\n",
                label_of(name).text, series->answers[i].status, series->answers[i].count);
}

static void write_model_seconds(char *name, void *out)
{
    const struct model_series *series = (void *)name;
    write_buckets(out, "tosad_model_seconds", label_of(name).text, &series->seconds);
}

static void write_model_id(char *name, void *out)
{
    const struct model_series *series = (void *)name;
    fprintf(out, "tosad_model_info{%s,id=\"%.12s\"} 1\n", label_of(name).text, series->subject.id);
}

static void write_models(FILE *out, const struct service *service)
{
    const struct metrics *metrics = &service->metrics;
    declare(out, "tosad_model_requests_total", "counter", "Answers to runs, by model and status.");
    tree_each(&metrics->models, write_model_answers, out);
    declare(out, "tosad_model_seconds", "histogram", "Time from a run's request to its answer.");
    tree_each(&metrics->models, write_model_seconds, out);
    declare(out, "tosad_model_info", "gauge", "The id that a name's latest run came to.");
    tree_each(&metrics->models, write_model_id, out);
    write_value(out, "tosad_unlabelled_runs_total", "counter",
                "Runs of models past the limit on series.", metrics->unlabelled_runs);
}

static void write_sources(FILE *out, const struct service *service)
{
    const struct metrics *metrics = &service->metrics;
    const struct store_index *index = &service->catalog.store.index;
    write_value(out, "tosad_store_graphs", "gauge", "Graphs in the store.", index->n_graphs);
    write_value(out, "tosad_store_bytes", "gauge", "What counts against --store-quota.",
                index->bytes);
    write_value(out, "tosad_store_quota_bytes", "gauge", "The value of --store-quota.",
                service->config.store_quota);
    write_value(out, "tosad_store_scans_total", "counter", "Times that the whole store was read.",
                index->scans);
    write_value(out, "tosad_served_graphs", "gauge", "Names served from files and folders.",
                service->catalog.served.count);
    write_value(out, "tosad_served_files_passed_over", "gauge",
                "Files that are meant as graphs but are not served.", metrics->passed_over);
    write_value(out, "tosad_served_errors_total", "counter",
                "Times that a served file was found to be bad.", metrics->served_errors);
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

static void write_cache(FILE *out, const struct service *service)
{
    static const char *const uses[] = {
        [MEMORY_PLANS] = "plans", [MEMORY_ARENAS] = "arenas", [MEMORY_SESSIONS] = "sessions",
        [MEMORY_JOBS] = "runs",   [MEMORY_BODIES] = "bodies",
    };
    const struct metrics *metrics = &service->metrics;
    const struct cache *cache = &service->cache;
    write_value(out, "tosad_cache_models", "gauge", "Models in memory.", cache->n_roots);
    write_value(out, "tosad_cache_plans", "gauge", "Plans in memory.", service->models.n_plans);
    write_value(out, "tosad_cache_hits_total", "counter", "Plans that were found in memory.",
                metrics->hits);
    write_value(out, "tosad_cache_misses_total", "counter", "Plans that had to be compiled.",
                metrics->misses);
    write_value(out, "tosad_cache_evictions_total", "counter",
                "Models, plans and cards dropped for room.", cache->evictions);
    write_histogram(out, "tosad_compile_seconds", "Time to compile a plan.", &metrics->compile);
    declare(out, "tosad_memory_bytes", "gauge", "What counts against --memory.");
    for (size_t use = 0; use < MEMORY_USES; use++)
        fprintf(out, "tosad_memory_bytes{use=\"%s\"} %zu\n", uses[use],
                (size_t)cache->budget.uses[use]);
    write_value(out, "tosad_memory_limit_bytes", "gauge", "The value of --memory.",
                service->config.memory);
    write_value(out, "process_resident_memory_bytes", "gauge", "Resident memory.",
                machine_resident_size());
}

void service_write_metrics(const struct service *service, FILE *out)
{
    declare(out, "tosad_build_info", "gauge", "The version, and the level of the kernels.");
    fprintf(out, "tosad_build_info{version=\"%s\",isa=\"%s\"} 1\n", tosa_version(),
            tosa_isa_resolve(service->config.isa));
    write_value(out, "tosad_ready", "gauge", "Whether /readyz answers 200.",
                service_ready(service));
    write_requests(out, &service->metrics);
    write_runs(out, service);
    write_models(out, service);
    write_sources(out, service);
    write_cache(out, service);
}
