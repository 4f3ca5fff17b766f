/* What a job may have to wait for: room in the budget, and a plan. */
#include <inttypes.h>
#include <sys/param.h>

#include "service/job.h"

enum {
    STARVING_MS = 5000, /* how long a job waits for memory before 503 */
    YIELDING_MS = 1000, /* how long a build waits behind others although it has room */
    SMALL_CLAIM = 256 << 10,
};

/* Memory */

size_t service_headroom(const struct service *service, size_t size)
{
    return size > SMALL_CLAIM ? service->config.memory / 16 : 0;
}

bool service_fail_memory_full(const struct service *service, struct service_error *error)
{
    return service_fail(error, SERVICE_BUSY, "memory_full",
                        "the server's memory of %" PRIu64 " bytes (--memory) is all in use",
                        service->config.memory);
}

static size_t headroom(const struct service_job *job, size_t size)
{
    return job->hopeless ? 0 : service_headroom(job->service, size);
}

static bool starve(struct service_job *job)
{
    struct service *service = job->service;
    uint64_t now = uv_now(service->loop);
    if (!job->starved_ms)
        job->starved_ms = now;
    if (job->hopeless || now - job->starved_ms > STARVING_MS) {
        job_end(job, service_fail_memory_full(service, &job->error));
        return false;
    }
    list_append(&service->starved, &job->wait);
    if (!service->scheduler.outstanding)
        jobs_retry_starved(service);
    return false;
}

static bool check_fits(struct service_job *job, size_t size)
{
    uint64_t limit = job->service->config.memory;
    const struct plan *plan = job->plan;
    size_t base = plan && plan->info ? plan->size + plan->info->arena_size : 0;
    if (size < limit - MIN(base, limit))
        return true;
    job_end(job, service_fail(&job->error, SERVICE_TOO_LARGE, "too_large",
                              "this needs %zu bytes%s, but the server has %" PRIu64 " (--memory)",
                              size, base ? " besides its plan and arena" : "", limit));
    return false;
}

bool job_need_memory(struct service_job *job, size_t size)
{
    if (size <= job->memory)
        return true;
    if (!check_fits(job, size))
        return false;
    if (!cache_reserve(&job->service->cache, MEMORY_JOBS, size - job->memory, headroom(job, size)))
        return starve(job);
    job->memory = size;
    return true;
}

bool job_need_seats(struct service_job *job, size_t count)
{
    size_t room = headroom(job, job->plan->info->arena_size);
    return cache_seat(&job->service->cache, job->plan, count, room) || starve(job);
}

/* Plans */

/* Builds take turns for memory, or a stream of small ones would never leave room for a large one.
 */
static bool yields_to_earlier_build(const struct service_job *job)
{
    const struct service *service = job->service;
    if (job->hopeless || (job->starved_ms && uv_now(service->loop) - job->starved_ms > YIELDING_MS))
        return false;
    LIST_EACH (each, &service->starved)
        if (!CONTAINER_OF(each, struct service_job, wait)->plan)
            return true;
    return false;
}

static bool start_build(struct service_job *job, const struct variant *variant, const void *bytes)
{
    struct service *service = job->service;
    if (!check_fits(job, job->model->file.size))
        return false;
    size_t size = cache_build_size(&service->cache, job->model, bytes);
    if (yields_to_earlier_build(job) || !cache_has_room(&service->cache, size, headroom(job, size)))
        return starve(job);
    int fd = bytes ? -1 : catalog_open(&service->catalog, job->model, &job->error);
    if ((bytes || fd >= 0) &&
        ((job->plan = cache_build_plan(&service->cache, job->model, variant, bytes, fd)) ||
         service_fail_no_memory(&job->error))) {
        job->lender = bytes;
        return true;
    }
    job_end(job, false);
    return false;
}

bool job_need_plan(struct service_job *job, const struct variant *variant, const void *bytes)
{
    struct cache *cache = &job->service->cache;
    /* A build that could not read the store says nothing about the bytes at hand. */
    if (bytes && job->plan && job->plan->failed && job->plan->error.status == SERVICE_INTERNAL) {
        cache_release_plan(cache, job->plan);
        job->plan = NULL;
    }
    if (!job->plan && !(job->plan = cache_hold_plan(cache, job->model, variant)) &&
        !start_build(job, variant, bytes))
        return false;
    if (!job->plan->built) {
        list_append(&job->plan->waiters, &job->wait);
        return false;
    }
    if (!job->plan->failed)
        return true;
    job->error = job->plan->error;
    job_end(job, false);
    return false;
}
