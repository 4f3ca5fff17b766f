/* What a job may have to wait for: room in the budget, and what the cache builds. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "service/scheduling/job.h"
#include "util/size.h"

enum {
    STARVING_MS = 5000, /* how long a job waits for memory before it is refused */
    YIELDING_MS = 1000, /* how long a build waits behind others although it has room */
    LEAST_BUILD = 64 << 10,
};

/* Memory */

bool service_fail_memory_full(const struct service *service, struct service_error *error)
{
    return service_fail(error, SERVICE_BUSY, "memory_full",
                        "the server's memory of %" PRIu64 " bytes (--memory) is all in use",
                        service->config.memory);
}

static size_t headroom(const struct service_job *job, size_t size)
{
    return job->stalled ? 0 : budget_headroom(job->claim.budget, size);
}

static bool starve(struct service_job *job, bool for_build)
{
    struct service *service = job->service;
    uint64_t now = uv_now(service->loop);
    if (!job->starved_ms)
        job->starved_ms = now;
    /* Builds take turns, each under its deadline. */
    bool has_turn_coming = for_build && service->cache.n_building;
    if (job->stalled || (!has_turn_coming && now - job->starved_ms > STARVING_MS)) {
        job_end(job, service_fail_memory_full(service, &job->error));
        return false;
    }
    job->awaits_build = for_build;
    list_append(&service->starved, &job->wait);
    service->any_starved = true;
    if (!service->scheduler.outstanding)
        jobs_note_progress(service);
    return false;
}

static bool check_fits(struct service_job *job, const char *what, size_t size)
{
    uint64_t limit = job->service->config.memory;
    size_t base = job->body_size + (job->graph ? job->graph->entry.size : 0) +
                  (job->card ? job->card->entry.size : 0) + (job->plan ? job->plan->entry.size : 0);
    if (size_add(size, base) < limit)
        return true;
    job_end(job, service_fail(&job->error, SERVICE_TOO_LARGE, "too_large",
                              "%s need at least %zu bytes, besides %zu for the "
                              "body and what is loaded, but the server has %" PRIu64 " (--memory)",
                              what, size, base, limit));
    return false;
}

bool job_need_memory(struct service_job *job, size_t size)
{
    if (!check_fits(job, "the request's values", size))
        return false;
    if (!claim_raise(&job->claim, size, headroom(job, size)))
        return starve(job, false);
    cache_settle(&job->service->cache);
    return true;
}

/* Builds */

/* Builds take turns for memory, or a stream of small ones would leave no room for a large one. */
static bool yields_to_earlier_build(const struct service_job *job)
{
    const struct service *service = job->service;
    if (job->stalled || (job->starved_ms && uv_now(service->loop) - job->starved_ms > YIELDING_MS))
        return false;
    LIST_EACH (each, &service->starved)
        if (CONTAINER_OF(each, struct service_job, wait)->awaits_build)
            return true;
    return false;
}

/* What a build starts with. The guess only keeps too many from starting at once, and is capped
 * since it proves nothing. One that ran out goes again alone, with up to twice what it wanted. */
static bool claim_for_build(struct service_job *job, size_t guess, struct claim *claim)
{
    const struct cache *cache = &job->service->cache;
    size_t wanted = job->build_wanted, own = job->graph ? job->graph->entry.size : 0;
    size_t most = size_subtract(cache->budget.limit, job->body_size + own) / 4 * 3;
    size_t size = MAX(wanted, MIN(guess + LEAST_BUILD, most)), spare = headroom(job, size);
    if (wanted ? cache->n_retrying : guess && yields_to_earlier_build(job))
        return false;
    size_t ample = MIN(2 * wanted, budget_room(&cache->budget, spare));
    return claim_raise(claim, MAX(size, ample), spare);
}

/* NULL if the job waits or has ended. */
static struct cache_build *need_build(struct service_job *job, size_t guess)
{
    struct claim claim = {.budget = job->claim.budget, .use = MEMORY_PLANS};
    size_t wanted = job->build_wanted;
    if (wanted && !check_fits(job, "the model's weights and plans",
                              size_add(wanted, budget_headroom(claim.budget, wanted))))
        return NULL;
    if (!claim_for_build(job, guess, &claim)) {
        starve(job, true);
        return NULL;
    }
    struct cache_build *build = cache_new_build(&claim, wanted);
    if (!build)
        job_end(job, service_fail_no_memory(&job->error));
    return build;
}

enum readiness { ENTRY_READY, ENTRY_NOT_READY, ENTRY_RELEASED };

/* Unless it is ready, the job waits or has ended. A build that failed through no fault of the
 * graph's is released, and the job wakes to start another. */
static enum readiness await_entry(struct service_job *job, struct cache_entry *entry, bool retry)
{
    struct cache_build *build = entry ? entry->build : NULL;
    if (!entry) {
        job_end(job, service_fail_no_memory(&job->error));
    } else if (!build) {
        job->build_wanted = job->awaited_entry == entry ? 0 : job->build_wanted;
        return ENTRY_READY;
    } else if (!build->ended) {
        job->awaited_entry = entry;
        list_append(&build->waiters, &job->wait);
    } else if (retry || build->claim.wanted || build->error.status == SERVICE_CANCELLED) {
        job->build_wanted = MAX(job->build_wanted, build->claim.wanted);
        job->awaited_entry = NULL;
        cache_release(entry);
        job_wake(job);
        return ENTRY_RELEASED;
    } else {
        job->error = build->error;
        job_end(job, false);
    }
    return ENTRY_NOT_READY;
}

static bool start_graph(struct service_job *job)
{
    /* The guess covers the first plan too, which most likely follows. */
    struct cache_build *build = need_build(job, size_multiply(job->model->file.size, 2));
    if (!build)
        return false;
    bool trusted = job->fd >= 0;
    int fd = trusted ? file_duplicate(job->fd)
                     : catalog_open(&job->service->catalog, job->model, &trusted, &job->error);
    if (fd >= 0) {
        job->graph = graph_start(job->model, fd, trusted, build);
        return true;
    }
    if (job->fd >= 0)
        service_fail(&job->error, SERVICE_BUSY, "busy", "cannot open a graph just now: %m");
    cache_discard_build(build);
    job_end(job, false);
    return false;
}

bool job_need_graph(struct service_job *job)
{
    if (!job->graph) {
        if ((job->graph = job->model->graph))
            cache_hold(&job->graph->entry);
        else if (!start_graph(job))
            return false;
        if (job->graph && !job->unloaded)
            job->graph->entry.transient = !job->model->present;
    }
    /* A load that could not read the store says nothing about the job's own file. */
    bool retry = job->fd >= 0 && job->graph && !job->graph->trusted;
    enum readiness readiness = await_entry(job, (struct cache_entry *)job->graph, retry);
    if (readiness == ENTRY_RELEASED)
        job->graph = NULL;
    return readiness == ENTRY_READY;
}

bool job_need_card(struct service_job *job)
{
    if (!job_need_graph(job))
        return false;
    if (!job->card) {
        struct cache_build *build;
        catalog_renew_card(&job->service->catalog, job->model);
        if ((job->card = card_find(job->graph, job->sidecar)))
            cache_hold(&job->card->entry);
        else if ((build = need_build(job, 0)))
            job->card = card_start(job->graph, job->sidecar, build);
        else
            return false;
    }
    enum readiness readiness = await_entry(job, (struct cache_entry *)job->card, false);
    if (readiness == ENTRY_RELEASED)
        job->card = NULL;
    return readiness == ENTRY_READY;
}

bool job_need_plan(struct service_job *job, const struct plan_variant *variant)
{
    if (!job->plan) {
        struct cache_build *build;
        if ((job->plan = plan_find(job->graph, variant))) {
            cache_hold(&job->plan->entry);
            job->service->metrics.hits++;
        } else if ((build = need_build(job, job->graph->compiled ? 0 : job->graph->file.size))) {
            job->plan = plan_start(job->graph, variant, build);
        } else {
            return false;
        }
    }
    enum readiness readiness = await_entry(job, (struct cache_entry *)job->plan, false);
    if (readiness == ENTRY_RELEASED)
        job->plan = NULL;
    return readiness == ENTRY_READY;
}

bool job_need_default_plan(struct service_job *job)
{
    return tosa_model_describe(job->graph->loaded)->dynamic ||
           job_need_plan(job, &(struct plan_variant){0});
}

bool job_need_smallest_plan(struct service_job *job)
{
    const tosa_graph_info *info = tosa_model_describe(job->graph->loaded);
    if (!info->dynamic || (job->graph->compiled && !job->plan))
        return job_need_default_plan(job);
    size_t count = info->signature.n_inputs;
    tosa_tensor *inputs = calloc(count, sizeof *inputs);
    if (!inputs) {
        job_end(job, service_fail_no_memory(&job->error));
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        inputs[i] = info->signature.inputs[i];
        for (int axis = 0; axis < inputs[i].rank; axis++)
            inputs[i].shape[axis] = inputs[i].shape[axis] < 0 ? 1 : inputs[i].shape[axis];
    }
    bool ready = job_need_plan(job, &(struct plan_variant){.n_inputs = count, .inputs = inputs});
    free(inputs);
    return ready;
}
