/* The service's life cycle, and the memory and work that the protocols ask for. */
#include <stdlib.h>
#include <sys/param.h>

#include "picture/picture.h"
#include "service/scheduling/job.h"
#include "util/machine.h"

enum { MAX_WORKERS = 1000 }; /* libuv's pool holds 1024, the spare threads included */

struct service_config service_default_config(void)
{
    struct allowance allowance = machine_allowance();
    return (struct service_config){
        .workers = MIN(allowance.cpus, MAX_WORKERS),
        .memory = allowance.memory / 2,
        .store_quota = UINT64_C(16) << 30,
        .queue = 256,
        .timeout_ms = 60 * 1000,
        .max_sessions = 10000,
        .session_idle_ms = 10 * 60 * 1000,
        .inline_us = 25,
        .max_pixels = PICTURE_MAX_PIXELS,
    };
}

static bool check_config(const struct service_config *config, struct service_error *error)
{
    if (config->workers < 1 || config->workers > MAX_WORKERS)
        return service_fail(error, SERVICE_BAD_REQUEST, "bad_option",
                            "--workers must be from 1 to %d", MAX_WORKERS);
    if (!tosa_isa_resolve(config->isa))
        return service_fail(error, SERVICE_BAD_REQUEST, "bad_option",
                            "--isa: there is no level '%s'", config->isa);
    return true;
}

static void on_progress(struct scheduler *scheduler)
{
    jobs_note_progress(CONTAINER_OF(scheduler, struct service, scheduler));
}

static void on_budget(uv_async_t *signal)
{
    jobs_note_progress(CONTAINER_OF(signal, struct service, cache.budget.signal));
}

/* All that cannot fail, and needs no closing. */
static void connect_parts(struct service *service)
{
    struct catalog *catalog = &service->catalog;
    catalog->loop = service->loop;
    catalog->models = &service->models;
    catalog->sessions = &service->sessions;
    cache_init(&service->cache, service->config.memory, &service->scheduler, jobs_wake);
    models_init(&service->models, &service->config, &service->cache, &service->metrics,
                &catalog->store);
    sessions_init(&service->sessions, &service->config, &service->cache.budget, service->loop);
    lane_init(&service->writing, LANE_SERIAL);
    lane_init(&service->indexing, LANE_SERIAL);
    lane_init(&service->staging, LANE_PARALLEL);
    lane_init(&service->reading, LANE_PARALLEL);
    lane_init(&service->offloading, LANE_PARALLEL);
}

struct service *service_new(uv_loop_t *loop, const struct service_config *config,
                            struct service_error *error)
{
    if (!check_config(config, error))
        return NULL;
    struct service *service = calloc(1, sizeof *service);
    if (!service) {
        service_fail_no_memory(error);
        return NULL;
    }
    service->loop = loop;
    service->config = *config;
    connect_parts(service);
    if (!store_open(&service->catalog.store, config->store, config->store_quota, error) ||
        !((follower_init(&service->follower, service) &&
           scheduler_init(&service->scheduler, loop, config->workers, on_progress)) ||
          service_fail_no_memory(error))) {
        service_free(service);
        return NULL;
    }
    budget_start(&service->cache.budget, loop, on_budget);
    jobs_init(service);
    return service;
}

void service_drain(struct service *service)
{
    service->draining = true;
}

bool service_ready(const struct service *service)
{
    return !service->warming && !service->draining && !service->stopped;
}

size_t service_jobs(const struct service *service)
{
    return service->n_jobs;
}

void service_free(struct service *service)
{
    if (!service)
        return;
    sessions_end_all(&service->sessions, NULL);
    cache_clear(&service->cache);
    scheduler_free(&service->scheduler);
    follower_free(&service->follower);
    catalog_free(&service->catalog);
    models_free(&service->models);
    metrics_free(&service->metrics);
    store_listing_free(&service->to_warm);
    free(service);
}

/* Offloading */

struct offload_job {
    struct service_job job;
    void (*work)(void *context, const tosa_guard *guard);
};

static bool call_work(struct service_job *job)
{
    tosa_guard guard = job_guard(job);
    ((struct offload_job *)job)->work(job->context, &guard);
    return true;
}

static void start_offload(struct service_job *job)
{
    job_work(job, &job->service->offloading, false, call_work, job_succeed);
}

struct service_job *service_offload(struct service *service,
                                    void (*work)(void *context, const tosa_guard *guard),
                                    service_done *done, void *context)
{
    struct offload_job *offload = job_new(service, sizeof *offload, done, context);
    if (!offload)
        return NULL;
    offload->work = work;
    return job_start(&offload->job, job_admit(&offload->job, &service->n_offloads), start_offload);
}

/* Bodies */

/* Bodies leave room for the plans and arenas that will get rid of them. */
size_t service_body_limit(const struct service *service)
{
    return service->config.memory / 4 * 3;
}

bool service_reserve(struct service *service, size_t size, struct service_error *error)
{
    struct budget *budget = &service->cache.budget;
    size_t share = service_body_limit(service), headroom = budget_headroom(budget, size);
    if (size > share)
        return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                            "a body of %zu bytes is past the limit of %zu, three quarters of "
                            "--memory",
                            size, share);
    return (budget->uses[MEMORY_BODIES] + size <= share + (headroom ? 0 : budget->limit / 16) &&
            budget_reserve(budget, MEMORY_BODIES, size, headroom)) ||
           service_fail_memory_full(service, error);
}

void service_charge(struct service *service, size_t size)
{
    budget_charge(&service->cache.budget, MEMORY_BODIES, size);
}

void service_release(struct service *service, size_t size)
{
    budget_refund(&service->cache.budget, MEMORY_BODIES, size);
    if (service->any_starved)
        budget_signal(&service->cache.budget);
}
