/* From a job's reference to its model. That is nearly always done on the spot. */
#include <string.h>

#include "service/scheduling/job.h"

bool job_set_reference(struct service_job *job, const char *reference)
{
    size_t length = strlen(reference);
    if (length > SERVICE_MAX_NAME)
        return store_fail_missing(reference, &job->error);
    memcpy(job->reference, reference, length + 1);
    return true;
}

static void adopt(struct service_job *job, struct known_model *model)
{
    const struct catalog *catalog = &job->service->catalog;
    if (!(job->model = model)) {
        job_end(job, false);
        return;
    }
    job->sidecar = sidecar_hold(catalog_sidecar(catalog, job->reference, model));
    job->unloaded = catalog_is_unloaded(catalog, job->reference, model->file.id);
    job->reply.subject = catalog_subject(job->reference, model);
    job_go(job, job->resolved);
}

static bool consult_index(struct service_job *job)
{
    catalog_read_prefix(job->reference, job->completed_id);
    if (store_complete_id(&job->service->catalog.store, job->completed_id, true, &job->error))
        return true;
    *job->completed_id = '\0';
    return job->error.status == SERVICE_NOT_FOUND;
}

static void adopt_completed(struct service_job *job)
{
    struct service *service = job->service;
    char prefix[SERVICE_ID_LENGTH + 1];
    if (job->queue == &service->n_lookups) {
        service->n_lookups--;
        job->queue = NULL;
    }
    catalog_read_prefix(job->reference, prefix);
    adopt(job, catalog_complete_id(&service->catalog, prefix,
                                   *job->completed_id ? job->completed_id : NULL, &job->error));
}

/* A session's runs keep their order, so none may pass another that waits for the index. */
static bool must_queue(const struct service_job *job)
{
    char prefix[SERVICE_ID_LENGTH + 1];
    return job->in_order && job->service->n_lookups &&
           catalog_read_prefix(job->reference, prefix) && strlen(prefix) < SERVICE_ID_LENGTH;
}

void job_resolve(struct service_job *job, job_step *then)
{
    struct service *service = job->service;
    bool needs_index = must_queue(job);
    struct known_model *model =
        needs_index ? NULL
                    : catalog_resolve(&service->catalog, job->reference, &needs_index, &job->error);
    job->resolved = then;
    if (!needs_index)
        adopt(job, model);
    else if (job->queue || job_admit(job, &service->n_lookups))
        job_work(job, &service->indexing, true, consult_index, adopt_completed);
    else
        job_end(job, false);
}

static void resolve_first(struct service_job *job)
{
    job_resolve(job, job->resolved);
}

struct service_job *job_start_on(struct service_job *job, bool ok, const char *reference,
                                 job_step *step)
{
    job->resolved = step;
    return job_start(job, ok && job_set_reference(job, reference), resolve_first);
}

bool job_check_loaded(struct service_job *job)
{
    if (!job->unloaded)
        return true;
    job_end(job, service_fail(&job->error, SERVICE_UNLOADED, "model_unloaded",
                              "the model '%s' is not ready, as it was unloaded: load it first",
                              job->reply.subject.name));
    return false;
}

struct service_subject service_identify(struct service *service, const char *reference)
{
    struct service_error error;
    struct known_model *model = catalog_resolve(&service->catalog, reference, &(bool){0}, &error);
    if (!model)
        return (struct service_subject){0};
    struct service_subject subject = catalog_subject(reference, model);
    model_release(model);
    return subject;
}

int64_t service_version_of(const struct service *service, const char *reference)
{
    const struct served_graph *served = served_by_name(&service->catalog.served, reference);
    return served && served->version >= 0 ? served->version : 1;
}
