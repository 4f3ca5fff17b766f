/* The service's life cycle, and the memory that the protocols hold. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "service/job.h"
#include "service/machine.h"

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
    jobs_retry_starved(CONTAINER_OF(scheduler, struct service, scheduler));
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
    struct catalog *catalog = &service->catalog;
    service->loop = catalog->loop = loop;
    service->config = *config;
    catalog->cache = &service->cache;
    catalog->sessions = &service->sessions;
    cache_init(&service->cache, &service->config, &service->scheduler, &service->metrics,
               jobs_wake);
    sessions_init(&service->sessions, &service->cache, loop);
    if (!store_open(&catalog->store, config->store, config->store_quota, error) ||
        !served_scan(&catalog->served, config, error) ||
        !(scheduler_init(&service->scheduler, loop, config->workers, on_progress) ||
          service_fail_no_memory(error))) {
        service_free(service);
        return NULL;
    }
    lane_init(&service->disk, LANE_SERIAL);
    lane_init(&service->reloading, LANE_SERIAL);
    lane_init(&service->hashing, LANE_PARALLEL);
    lane_init(&service->listing, LANE_PARALLEL);
    lane_init(&service->offloading, LANE_PARALLEL);
    jobs_init(service);
    cache_trim(&service->cache);
    return service;
}

void service_drain(struct service *service)
{
    service->draining = true;
}

bool service_ready(const struct service *service)
{
    return !service->draining && !service->stopped;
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
    served_free(&service->catalog.served);
    store_close(&service->catalog.store);
    free(service);
}

/* Reloading */

struct reload {
    struct service_job job;
    struct job_task task;
    struct served served;
};

static bool scan(struct task *task)
{
    struct reload *reload = CONTAINER_OF(task, struct reload, task.task);
    struct service_job *job = &reload->job;
    job->failed = !served_scan(&reload->served, &job->service->config, &job->error);
    return false;
}

static void swap_served(struct service_job *job)
{
    struct reload *reload = (struct reload *)job;
    struct catalog *catalog = &job->service->catalog;
    struct served old = catalog->served;
    catalog->served = reload->served;
    reload->served = old;
    catalog_refresh(catalog);
    for (size_t i = 0; i < old.count; i++) {
        struct served_graph *graph = &old.graphs[i];
        catalog_check(catalog, graph->file.id);
        struct model *model = cache_find_model(catalog->cache, graph->file.id);
        if (model && !model->present && model->fd < 0) { /* its runs in flight may need the file */
            model->fd = graph->fd;
            graph->fd = -1;
        }
    }
    job_succeed(job);
}

static void start_reload(struct service_job *job)
{
    struct reload *reload = (struct reload *)job;
    job->step = swap_served;
    reload->task.task = (struct task){.work = scan, .lane = &job->service->reloading};
    job_spawn(job, &reload->task);
}

static void clean_reload(struct service_job *job)
{
    served_free(&((struct reload *)job)->served);
}

struct service_job *service_reload(struct service *service, service_done *done, void *context)
{
    struct service_job *job = job_new(service, sizeof(struct reload), done, context);
    if (!job)
        return NULL;
    job->clean = clean_reload;
    return job_start(job, true, start_reload);
}

/* Offloading */

struct offload {
    struct service_job job;
    struct job_task task;
    void (*work)(void *context);
};

static bool call_work(struct task *task)
{
    struct offload *offload = CONTAINER_OF(task, struct offload, task.task);
    offload->work(offload->job.context);
    return false;
}

static void start_offload(struct service_job *job)
{
    struct offload *offload = (struct offload *)job;
    job->step = job_succeed;
    offload->task.task = (struct task){.work = call_work, .lane = &job->service->offloading};
    job_spawn(job, &offload->task);
}

struct service_job *service_offload(struct service *service, void (*work)(void *context),
                                    service_done *done, void *context)
{
    struct offload *offload = job_new(service, sizeof *offload, done, context);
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
    uint64_t limit = service->config.memory, share = service_body_limit(service);
    if (size > share)
        return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                            "a body of %zu bytes is past the limit of %" PRIu64
                            ", three quarters of --memory",
                            size, share);
    size_t headroom = service_headroom(service, size);
    return (service->cache.uses[MEMORY_BODIES] + size <= share + (headroom ? 0 : limit / 16) &&
            cache_reserve(&service->cache, MEMORY_BODIES, size, headroom)) ||
           service_fail_memory_full(service, error);
}

void service_charge(struct service *service, size_t size)
{
    cache_charge(&service->cache, MEMORY_BODIES, size);
}

void service_release(struct service *service, size_t size)
{
    cache_refund(&service->cache, MEMORY_BODIES, size);
    jobs_retry_starved(service);
}
