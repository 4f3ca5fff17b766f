/* The jobs that bring models into memory and take them out. */
#include <string.h>

#include "service/models/manage.h"
#include "service/name.h"
#include "util/log.h"
#include "util/size.h"

static void describe(struct service_job *job)
{
    if (job_need_card(job))
        job_succeed(job);
}

static void compile(struct service_job *job)
{
    if (job_need_card(job) && job_need_smallest_plan(job))
        job_succeed(job);
}

static struct service_job *start_management(struct service *service, const char *reference,
                                            job_step *step, service_done *done, void *context)
{
    struct service_job *job = job_new(service, sizeof *job, done, context);
    return job ? job_start_on(job, job_admit_management(job), reference, step) : NULL;
}

struct service_job *service_describe(struct service *service, const char *reference,
                                     service_done *done, void *context)
{
    return start_management(service, reference, describe, done, context);
}

static struct service_job *new_own_job(struct service *service, service_done *done, void *context)
{
    struct service_job *job = job_new(service, sizeof *job, done, context);
    if (job)
        job->timeout_ms = graph_build_limit_ms(&service->config);
    return job;
}

struct service_job *manage_describe(struct service *service, const char *reference,
                                    service_done *done, void *context)
{
    struct service_job *job = new_own_job(service, done, context);
    return job ? job_start_on(job, true, reference, describe) : NULL;
}

struct service_job *manage_warm(struct service *service, const char *reference, service_done *done,
                                void *context)
{
    struct service_job *job = new_own_job(service, done, context);
    return job ? job_start_on(job, true, reference, compile) : NULL;
}

struct service_job *manage_try_snapshot(struct service *service, const struct snapshot *snapshot,
                                        bool compiles, service_done *done, void *context)
{
    struct service_job *job = new_own_job(service, done, context);
    if (!job)
        return NULL;
    job->sidecar = sidecar_hold(snapshot->sidecar);
    bool ok = ((job->model = models_hold(&service->models, &snapshot->file)) &&
               (job->fd = file_duplicate(snapshot->fd)) >= 0) ||
              service_fail_no_memory(&job->error);
    return job_start(job, ok, compiles ? compile : describe);
}

/* Its bytes */

static bool check_file(struct service_job *job)
{
    tosa_guard guard = job_guard(job);
    struct graph_file file = {.size = job->reply.size};
    memcpy(file.id, job->reply.subject.id, sizeof file.id);
    return graph_check_file(&file, job->fd, &guard, &job->error);
}

static void open_graph(struct service_job *job)
{
    bool trusted;
    job->reply.size = job->model->file.size;
    job->reply.fd = job->fd =
        catalog_open(&job->service->catalog, job->model, &trusted, &job->error);
    if (job->fd < 0 || trusted)
        job_end(job, job->fd >= 0);
    else
        job_work(job, &job->service->reading, true, check_file, job_succeed);
}

struct service_job *service_open_graph(struct service *service, const char *reference,
                                       service_done *done, void *context)
{
    return start_management(service, reference, open_graph, done, context);
}

/* Unloading and loading */

static void unload(struct service_job *job)
{
    const char *id = job->model->file.id;
    if (!catalog_mark_unloaded(&job->service->catalog,
                               name_is_hash(job->reference) ? id : job->reference)) {
        job_end(job, service_fail_no_memory(&job->error));
        return;
    }
    log_line(LOG_INFO, "the model '%s' (%s) is unloaded", job->reply.subject.name, id);
    if (job->model->graph)
        cache_drop(&job->model->graph->entry);
    jobs_trim_soon(job->service);
    job_succeed(job);
}

struct service_job *service_unload(struct service *service, const char *reference,
                                   service_done *done, void *context)
{
    return start_management(service, reference, unload, done, context);
}

static void load(struct service_job *job)
{
    job->unloaded = false;
    if (!job_need_card(job) || !job_need_default_plan(job))
        return;
    catalog_mark_loaded(&job->service->catalog, job->reference, job->model->file.id);
    job_succeed(job);
}

static void resolve_afresh(struct service_job *job)
{
    catalog_refresh(&job->service->catalog);
    job_resolve(job, load);
}

static void start_load(struct service_job *job)
{
    job->step = resolve_afresh;
    if (*job->reference)
        follower_request(&job->service->follower, job);
    else
        resolve_afresh(job);
}

struct service_job *service_load(struct service *service, const char *reference, service_done *done,
                                 void *context)
{
    struct service_job *job = job_new(service, sizeof *job, done, context);
    return job ? job_start(job, job_admit_management(job) && job_set_reference(job, reference),
                           start_load)
               : NULL;
}

/* The start, and reloading */

static struct service_job *start_endless(struct service *service, size_t size, job_step *step,
                                         service_done *done, void *context)
{
    struct service_job *job = job_new(service, size, done, context);
    if (!job)
        return NULL;
    job->timeout_ms = 0;
    return job_start(job, true, step);
}

static void reload(struct service_job *job)
{
    job->step = job_succeed;
    follower_request(&job->service->follower, job);
}

struct service_job *service_reload(struct service *service, service_done *done, void *context)
{
    return start_endless(service, sizeof(struct service_job), reload, done, context);
}

static bool read_store(struct service_job *job)
{
    if (!store_list(&job->service->catalog.store, &job->service->to_warm, &job->error))
        log_line(LOG_WARNING, "%s", job->error.message);
    return true;
}

static void start(struct service_job *job)
{
    job->service->warming = true;
    job_work(job, &job->service->reading, true, read_store, reload);
}

struct service_job *service_start(struct service *service, service_done *done, void *context)
{
    return start_endless(service, sizeof(struct service_job), start, done, context);
}

/* Warming: the served names and then the store's, one at a time. */

struct warming_job {
    struct service_job job;
    char name[SERVICE_MAX_NAME + 1]; /* the latest */
    bool past_served;
    size_t n_stored, n_left_cold;
};

static bool next_name(struct warming_job *warming)
{
    const struct service *service = warming->job.service;
    const struct served_graph *served =
        warming->past_served ? NULL : served_after(&service->catalog.served, warming->name);
    warming->past_served = !served;
    if (!served && warming->n_stored == service->to_warm.n_names)
        return false;
    memcpy(warming->name,
           served ? served->name.name : service->to_warm.names[warming->n_stored++].name,
           sizeof warming->name);
    return true;
}

/* Whether it is likely to fit with no eviction, and, unless it is the first, with a quarter of the
 * budget left for runs. */
static bool has_room(struct service *service, const char *name)
{
    struct service_error ignored;
    struct known_model *model = catalog_resolve(&service->catalog, name, &(bool){0}, &ignored);
    if (!model)
        return true;
    const struct budget *budget = &service->cache.budget;
    size_t size = model->graph && model->graph->compiled ? 0 : model->file.size;
    size_t room = service->models.n_plans ? budget->target / 4 * 3 : budget->target;
    bool fits = !size || size_add(budget->held + budget->idle, size) <= room;
    model_release(model);
    return fits;
}

static void on_warmed(void *context, const struct service_reply *reply)
{
    struct warming_job *warming = context;
    if (reply->error && !(reply->model && reply->model->dynamic) && !warming->job.service->stopped)
        log_line(LOG_WARNING, "cannot compile '%s': %s", warming->name, reply->error->message);
    job_child_done(context, reply);
}

static void warm(struct service_job *job)
{
    struct warming_job *warming = (struct warming_job *)job;
    struct service *service = job->service;
    if (service->draining || !next_name(warming)) {
        if (warming->n_left_cold)
            log_line(LOG_NOTICE,
                     "names left to be compiled on first use, for want of --memory: %zu",
                     warming->n_left_cold);
        store_listing_free(&service->to_warm);
        service->warming = false;
        job_succeed(job);
    } else if (has_room(service, warming->name)) {
        job_expect_child(job, warm);
        job->child = manage_warm(service, warming->name, on_warmed, job);
    } else {
        warming->n_left_cold++;
        job_wake(job);
    }
}

struct service_job *service_warm(struct service *service, service_done *done, void *context)
{
    return start_endless(service, sizeof(struct warming_job), warm, done, context);
}
