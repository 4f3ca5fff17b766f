/* The jobs that look after models, names and sessions. */
#include <stdlib.h>
#include <string.h>

#include "service/job.h"
#include "service/text.h"

static const struct variant default_variant;

struct change {
    struct service_job job;
    char name[SERVICE_MAX_NAME + 1]; /* or empty */
    struct job_task task;

    /* Where a graph goes into the store: */
    struct graph_file file;
    const void *bytes;
    void *copy; /* the bytes, if they came from `fd` */
    int fd;
    struct job_task drafting;
    struct draft draft;
};

static struct change *change_of(struct task *task)
{
    return (struct change *)CONTAINER_OF(task, struct job_task, task)->job;
}

static const struct store *store_of(const struct change *change)
{
    return &change->job.service->catalog.store;
}

static const char *name_of(const struct change *change)
{
    return *change->name ? change->name : NULL;
}

/* Whatever became of the job, the store may have changed. */
static void clean_change(struct service_job *job)
{
    struct change *change = (struct change *)job;
    struct catalog *catalog = &job->service->catalog;
    store_discard(&catalog->store, &change->draft);
    file_close(change->fd);
    free(change->copy);
    catalog_refresh(catalog);
    if (job->model && job->model->present)
        catalog_check(catalog, job->model->file.id);
    jobs_trim_soon(job->service);
}

static struct change *new_change(struct service *service, service_done *done, void *context)
{
    struct change *change = job_new(service, sizeof *change, done, context);
    if (change) {
        change->job.clean = clean_change;
        change->fd = -1;
        catalog_refresh(&service->catalog);
    }
    return change;
}

static bool take_name(struct change *change, const char *name)
{
    if (!catalog_check_movable(&change->job.service->catalog, name, &change->job.error))
        return false;
    memcpy(change->name, name, strlen(name) + 1);
    return true;
}

static void use_disk(struct change *change, bool (*work)(struct task *task),
                     void (*then)(struct service_job *job))
{
    change->job.step = then;
    change->task.task =
        (struct task){.work = work, .lane = &change->job.service->disk, .quick = true};
    job_spawn(&change->job, &change->task);
}

/* Upload: the graph is written and flushed while it is hashed and compiled. */

static bool write_draft(struct task *task)
{
    struct change *change = change_of(task);
    store_draft(store_of(change), change->bytes, change->file.size, &change->draft);
    return false;
}

static bool hash(struct task *task)
{
    struct change *change = change_of(task);
    file_hash(change->bytes, change->file.size, change->file.id);
    return false;
}

static bool add_graph(struct task *task)
{
    struct change *change = change_of(task);
    struct service_job *job = &change->job;
    job->failed = !store_add(store_of(change), &change->file, change->bytes, &change->draft,
                             name_of(change), &job->reply.created, &job->error);
    return false;
}

static void publish(struct service_job *job)
{
    struct service *service = job->service;
    job->reply.created &= !served_by_id(&service->catalog.served, job->model->file.id, NULL);
    cache_set_present(&service->cache, job->model, true);
    job_succeed(job);
}

static void compile_upload(struct service_job *job)
{
    struct change *change = (struct change *)job;
    if (!job->model && !(job->model = cache_hold_model(&job->service->cache, &change->file))) {
        job_end(job, service_fail_no_memory(&job->error));
        return;
    }
    job->model->file.size = change->file.size; /* that of a corrupt file may be there */
    if (job_need_plan(job, &default_variant, change->bytes))
        use_disk(change, add_graph, publish); /* the lane is serial, so the draft comes first */
}

static void start_upload(struct service_job *job)
{
    struct change *change = (struct change *)job;
    job->step = compile_upload;
    change->task.task = (struct task){.work = hash, .lane = &job->service->hashing, .quick = true};
    job_spawn(job, &change->task);
    change->drafting.task =
        (struct task){.work = write_draft, .lane = &job->service->disk, .quick = true};
    change->drafting.background = true;
    job_spawn(job, &change->drafting);
}

struct service_job *service_upload(struct service *service, const void *bytes, size_t size,
                                   const char *name, service_done *done, void *context)
{
    struct change *change = new_change(service, done, context);
    if (!change)
        return NULL;
    change->bytes = bytes ? bytes : "";
    change->file.size = size;
    bool ok = job_admit_chore(&change->job) && (!name || take_name(change, name));
    return job_start(&change->job, ok, start_upload);
}

/* Describing */

static bool need_description(struct service_job *job)
{
    return (job->model->description && !job->plan) || job_need_plan(job, &default_variant, NULL);
}

static void describe(struct service_job *job)
{
    if (need_description(job))
        job_succeed(job);
}

struct service_job *service_describe(struct service *service, const char *reference,
                                     service_done *done, void *context)
{
    struct service_job *job = job_new(service, sizeof *job, done, context);
    return job ? job_start(job, job_admit_chore(job) && job_resolve(job, reference), describe)
               : NULL;
}

/* Deleting */

static bool remove_graph(struct task *task)
{
    struct change *change = change_of(task);
    struct service_job *job = &change->job;
    job->failed = !store_remove(store_of(change), change->file.id, name_of(change), &job->error);
    return false;
}

static void start_delete(struct service_job *job)
{
    struct change *change = (struct change *)job;
    struct model *model = job->model;
    const struct catalog *catalog = &job->service->catalog;
    const struct served_graph *served = served_by_id(&catalog->served, model->file.id, NULL);
    if (served) {
        job_end(job, catalog_check_movable(catalog, served->name, &job->error));
        return;
    }
    if (model->fd < 0)
        model->fd = catalog_open(catalog, model, &job->error);
    change->file = model->file;
    use_disk(change, remove_graph, job_succeed);
}

struct service_job *service_delete(struct service *service, const char *reference,
                                   service_done *done, void *context)
{
    struct change *change = new_change(service, done, context);
    if (!change)
        return NULL;
    bool ok = job_admit_chore(&change->job) && job_resolve(&change->job, reference) &&
              (text_is_hash(reference) || take_name(change, reference));
    return job_start(&change->job, ok, start_delete);
}

/* Names */

static bool write_name(struct task *task)
{
    struct change *change = change_of(task);
    struct service_job *job = &change->job;
    job->failed = !store_set_name(store_of(change), change->name, change->file.id, &job->error);
    return false;
}

/* The store's names point only into the store, so a graph of the command line's goes there too. */
static bool copy_and_write_name(struct task *task)
{
    struct change *change = change_of(task);
    struct service_job *job = &change->job;
    job->failed =
        !(change->bytes = change->copy = build_read(&change->file, change->fd, &job->error));
    return !job->failed && add_graph(task);
}

static void set_name(struct service_job *job)
{
    struct change *change = (struct change *)job;
    const struct catalog *catalog = &job->service->catalog;
    if (!need_description(job))
        return;
    change->file = job->model->file;
    if (!served_by_id(&catalog->served, change->file.id, NULL))
        use_disk(change, write_name, job_succeed);
    else if (!job_need_memory(job, change->file.size))
        return;
    else if ((change->fd = catalog_open(catalog, job->model, &job->error)) >= 0)
        use_disk(change, copy_and_write_name, job_succeed);
    else
        job_end(job, false);
}

struct service_job *service_set_name(struct service *service, const char *name,
                                     const char *reference, service_done *done, void *context)
{
    struct change *change = new_change(service, done, context);
    if (!change)
        return NULL;
    bool ok = job_admit_chore(&change->job) && take_name(change, name) &&
              job_resolve(&change->job, reference);
    return job_start(&change->job, ok, set_name);
}

static bool remove_name(struct task *task)
{
    struct change *change = change_of(task);
    change->job.failed = !store_drop_name(store_of(change), change->name, &change->job.error);
    return false;
}

static void drop_name(struct service_job *job)
{
    use_disk((struct change *)job, remove_name, job_succeed);
}

struct service_job *service_drop_name(struct service *service, const char *name, service_done *done,
                                      void *context)
{
    struct change *change = new_change(service, done, context);
    if (!change)
        return NULL;
    return job_start(&change->job, job_admit_chore(&change->job) && take_name(change, name),
                     drop_name);
}

/* Sessions */

struct session_job {
    struct service_job job;
    char name[SERVICE_MAX_NAME + 1];
};

static void start_session(struct service_job *job)
{
    if (!need_description(job))
        return;
    struct sessions *sessions = &job->service->sessions;
    struct session *session = sessions_start(
        sessions, job->model, ((struct session_job *)job)->name, &job->reply.created, &job->error);
    job_end(job, session && sessions_provide(sessions, session, &job->error));
}

struct service_job *service_start_session(struct service *service, const char *reference,
                                          const char *session, service_done *done, void *context)
{
    struct session_job *start = job_new(service, sizeof *start, done, context);
    if (!start)
        return NULL;
    struct service_job *job = &start->job;
    snprintf(start->name, sizeof start->name, "%s", session);
    bool ok = job_admit_chore(job) && job_resolve(job, reference) &&
              text_check_session_name(session, &job->error);
    return job_start(job, ok, start_session);
}

struct service_job *service_end_session(struct service *service, const char *reference,
                                        const char *session, service_done *done, void *context)
{
    struct service_job *job = job_new(service, sizeof *job, done, context);
    if (!job)
        return NULL;
    struct session *found =
        job_resolve(job, reference)
            ? sessions_find(&service->sessions, job->model, session, &job->error)
            : NULL;
    if (found)
        sessions_end(&service->sessions, found);
    return job_start(job, found, job_succeed);
}
