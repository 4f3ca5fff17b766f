/* The jobs that change the store: uploads, deletes, names and cards. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "service/models/manage.h"
#include "service/name.h"
#include "util/log.h"
#include "util/text.h"

enum { SIGNATURE_SHOWN = 400 }; /* bytes of one in a sentence */

/* A model's inputs and outputs in words, and the hash of all of them. */
struct signature_text {
    char id[SERVICE_ID_LENGTH + 1], hash[SERVICE_ID_LENGTH + 1];
    char start[SIGNATURE_SHOWN];
};

struct change_job {
    struct service_job job;
    char name[SERVICE_MAX_NAME + 1]; /* or empty */
    struct graph_file file;
    const void *bytes; /* of a graph, or of a card */
    size_t size;
    bool served;
    struct draft draft;

    bool named;                           /* the name has been set, */
    char previous[SERVICE_ID_LENGTH + 1]; /* and pointed here before */
    struct signature_text old;
    char sentence[2 * SIGNATURE_SHOWN + 100];
};

static struct change_job *change_of(struct service_job *job)
{
    return (struct change_job *)job;
}

static struct store *store_of(const struct service_job *job)
{
    return &job->service->catalog.store;
}

static const char *name_of(const struct change_job *change)
{
    return *change->name ? change->name : NULL;
}

/* Whatever became of the job, the store may have changed. */
static void clean(struct service_job *job)
{
    struct change_job *change = change_of(job);
    struct catalog *catalog = &job->service->catalog;
    store_discard(&catalog->store, &change->draft);
    catalog_refresh(catalog);
    if (change->named)
        catalog_mark_loaded(catalog, change->name, change->file.id);
    if (job->model && job->model->present)
        catalog_check(catalog, job->model->file.id);
    if (name_of(change))
        catalog_check_name(catalog, change->name);
    jobs_trim_soon(job->service);
}

static struct service_job *new_change(struct service *service, service_done *done, void *context)
{
    struct service_job *job = job_new(service, sizeof(struct change_job), done, context);
    if (job) {
        job->clean = clean;
        catalog_refresh(&service->catalog);
    }
    return job;
}

static bool take_name(struct service_job *job, const char *name)
{
    if (!catalog_check_movable(&job->service->catalog, name, &job->error))
        return false;
    memcpy(change_of(job)->name, name, strlen(name) + 1);
    return true;
}

/* Moving a name */

static void print_tensors(FILE *out, size_t count, const tosa_tensor tensors[])
{
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%s%s %s [", i ? ", " : "", tensors[i].name,
                tosa_dtype_name(tensors[i].dtype));
        for (int axis = 0; axis < tensors[i].rank; axis++)
            fprintf(out, "%s%" PRId64, axis ? "," : "", tensors[i].shape[axis]);
        fputc(']', out);
    }
}

/* All zero without memory. */
static struct signature_text describe_signature(const struct service_model *model)
{
    struct signature_text signature = {0};
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return signature;
    print_tensors(out, model->signature.n_inputs, model->signature.inputs);
    fputs(" -> ", out);
    print_tensors(out, model->signature.n_outputs, model->signature.outputs);
    if (fclose(out) == 0) {
        memcpy(signature.id, model->id, sizeof signature.id);
        file_hash(text, size, NULL, signature.hash);
        text_escape(signature.start, sizeof signature.start, text);
    }
    free(text);
    return signature;
}

static void on_old_described(void *context, const struct service_reply *reply)
{
    if (reply->model)
        change_of(context)->old = describe_signature(reply->model);
    job_child_done(context, reply);
}

/* Whether or not there is such a model, and it can be read. */
static void describe_old(struct service_job *job, job_step *then)
{
    job_expect_child(job, then);
    job->child = manage_describe(job->service, change_of(job)->name, on_old_described, job);
}

/* On the worker, since the job may be cancelled after the change. */
static bool note_move(struct change_job *change, bool ok)
{
    const char *previous = change->previous, *id = change->file.id;
    change->named = ok && name_of(change);
    if (change->named && !*previous)
        log_line(LOG_INFO, "the name '%s' points to %s", change->name, id);
    else if (change->named && strcmp(previous, id) != 0)
        log_line(LOG_INFO, "the name '%s' moves from %s to %s", change->name, previous, id);
    return ok;
}

static void report_move(struct service_job *job)
{
    struct change_job *change = change_of(job);
    bool moved = *change->previous && strcmp(change->previous, change->file.id) != 0;
    job->reply.previous_id = moved ? change->previous : NULL;
    if (moved && strcmp(change->previous, change->old.id) == 0) {
        struct signature_text new = describe_signature(&job->card->model);
        if (*new.id && strcmp(new.hash, change->old.hash) != 0) {
            snprintf(change->sentence, sizeof change->sentence,
                     "the signature has changed from (%s) to (%s)", change->old.start, new.start);
            job->reply.signature_change = change->sentence;
            log_line(LOG_WARNING, "under the name '%s', %s", change->name, change->sentence);
        }
    }
    job_succeed(job);
}

static bool add_graph(struct service_job *job)
{
    struct change_job *change = change_of(job);
    return note_move(change,
                     store_add(store_of(job), &change->file, &change->draft, name_of(change),
                               &job->reply.created, change->previous, &job->error));
}

/* Uploading: the graph is compiled from its draft, while that goes to the disk. */

static void publish(struct service_job *job)
{
    job->reply.created &= !change_of(job)->served;
    model_set_present(job->model, true);
    report_move(job);
}

static void store_upload(struct service_job *job)
{
    job_write(job, add_graph, publish);
}

static void compile_upload(struct service_job *job)
{
    struct change_job *change = change_of(job);
    const struct catalog *catalog = &job->service->catalog;
    if (!job->model) {
        if (!(job->model = models_hold(catalog->models, &change->file))) {
            job_end(job, service_fail_no_memory(&job->error));
            return;
        }
        job->sidecar = sidecar_hold(catalog_sidecar(catalog, "", job->model));
        job->reply.subject = catalog_subject(change->name, job->model);
        change->served = served_by_id(&catalog->served, change->file.id);
    }
    job->model->file.size = change->file.size; /* that of a corrupt file may be there */
    if (!job_need_card(job) || !job_need_default_plan(job))
        return;
    if (name_of(change))
        describe_old(job, store_upload);
    else
        store_upload(job);
}

static bool stage_upload(struct service_job *job)
{
    struct change_job *change = change_of(job);
    change->file.size = change->size;
    tosa_guard guard = job_guard(job);
    if (!file_hash(change->bytes, change->size, &guard, change->file.id))
        return service_fail(&job->error, SERVICE_CANCELLED, "cancelled", "hashing was cancelled");
    job->fd = store_stage(store_of(job), &change->file, change->bytes, &guard, &change->draft,
                          &job->error);
    return job->fd >= 0;
}

static void start_upload(struct service_job *job)
{
    job_work(job, &job->service->staging, true, stage_upload, compile_upload);
}

struct service_job *service_upload(struct service *service, const void *bytes, size_t size,
                                   const char *name, service_done *done, void *context)
{
    struct service_job *job = new_change(service, done, context);
    if (!job)
        return NULL;
    change_of(job)->bytes = bytes ? bytes : "";
    change_of(job)->size = job->body_size = size;
    return job_start(job, job_admit_management(job) && (!name || take_name(job, name)),
                     start_upload);
}

/* Deleting */

static void log_drop(const struct change_job *change, const char *id)
{
    log_line(LOG_INFO, "the name '%s' is dropped: it pointed to %s", change->name, id);
}

static bool remove_graph(struct service_job *job)
{
    struct change_job *change = change_of(job);
    if (!store_remove(store_of(job), change->file.id, name_of(change), &job->error))
        return false;
    if (name_of(change))
        log_drop(change, change->file.id);
    log_line(LOG_INFO, "the model %s is deleted", change->file.id);
    return true;
}

static void start_delete(struct service_job *job)
{
    struct known_model *model = job->model;
    const struct catalog *catalog = &job->service->catalog;
    const struct served_graph *served = served_by_id(&catalog->served, model->file.id);
    if (!name_is_hash(job->reference) && !take_name(job, job->reference)) {
        job_end(job, false);
    } else if (served) {
        job_end(job, catalog_check_movable(catalog, served->name.name, &job->error));
    } else {
        if (model->fd < 0)
            model->fd = catalog_open(catalog, model, &(bool){0}, &job->error);
        change_of(job)->file = model->file;
        job_write(job, remove_graph, job_succeed);
    }
}

struct service_job *service_delete(struct service *service, const char *reference,
                                   service_done *done, void *context)
{
    struct service_job *job = new_change(service, done, context);
    return job ? job_start_on(job, job_admit_management(job), reference, start_delete) : NULL;
}

/* Names. The new model is compiled before the name moves, so that no request waits for that. */

static bool write_name(struct service_job *job)
{
    struct change_job *change = change_of(job);
    return note_move(change, store_set_name(store_of(job), change->name, change->file.id,
                                            change->previous, &job->error));
}

/* The store's names point only into the store, so a graph of the command line's goes there too. */
static bool copy_and_write_name(struct service_job *job)
{
    struct change_job *change = change_of(job);
    tosa_guard guard = job_guard(job);
    int fd = store_stage_file(store_of(job), &change->file, job->fd, &guard, &change->draft,
                              &job->error);
    file_close(fd);
    return fd >= 0 && add_graph(job);
}

static void move_name(struct service_job *job)
{
    const struct catalog *catalog = &job->service->catalog;
    job->unloaded = false;
    if (!job_need_card(job))
        return;
    change_of(job)->file = job->model->file;
    if (!served_by_id(&catalog->served, job->model->file.id))
        job_write(job, write_name, report_move);
    else if ((job->fd = catalog_open(catalog, job->model, &(bool){0}, &job->error)) >= 0)
        job_write(job, copy_and_write_name, report_move);
    else
        job_end(job, false);
}

/* If that fails, as it may while the old model fills the memory, the name moves all the same. */
static void warm_new(struct service_job *job)
{
    job_expect_child(job, move_name);
    job->child = manage_warm(job->service, job->model->file.id, job_child_done, job);
}

static void start_naming(struct service_job *job)
{
    describe_old(job, warm_new);
}

struct service_job *service_set_name(struct service *service, const char *name,
                                     const char *reference, service_done *done, void *context)
{
    struct service_job *job = new_change(service, done, context);
    if (!job)
        return NULL;
    job->timeout_ms = graph_build_limit_ms(&service->config); /* a rollback must never time out */
    return job_start_on(job, job_admit_management(job) && take_name(job, name), reference,
                        start_naming);
}

static bool remove_name(struct service_job *job)
{
    struct change_job *change = change_of(job);
    if (!store_drop_name(store_of(job), change->name, change->previous, &job->error))
        return false;
    log_drop(change, *change->previous ? change->previous : "nothing");
    return true;
}

static void drop_name(struct service_job *job)
{
    job_write(job, remove_name, job_succeed);
}

struct service_job *service_drop_name(struct service *service, const char *name, service_done *done,
                                      void *context)
{
    struct service_job *job = new_change(service, done, context);
    return job ? job_start(job, job_admit_management(job) && take_name(job, name), drop_name)
               : NULL;
}

/* Cards */

static void describe_anew(struct service_job *job)
{
    if (job_need_card(job))
        job_succeed(job);
}

static void use_new_card(struct service_job *job)
{
    catalog_refresh(&job->service->catalog);
    card_invalidate_all(job->graph);
    job_go(job, describe_anew);
}

static bool write_card(struct service_job *job)
{
    const struct change_job *change = change_of(job);
    if (!store_set_card(store_of(job), change->file.id, change->served, change->bytes, change->size,
                        &job->error))
        return false;
    log_line(LOG_INFO, "the card of model %s is %s", change->file.id,
             change->bytes ? "set" : "deleted");
    return true;
}

static void store_card(struct service_job *job)
{
    claim_lower(&job->claim, 0);
    job_write(job, write_card, use_new_card);
}

static bool check_card(struct service_job *job)
{
    const struct change_job *change = change_of(job);
    tosa_guard guard = job_guard(job);
    tosa_card *card =
        card_compose(job->graph, job->sidecar, change->bytes, change->size, &guard, &job->error);
    bool ok = card;
    tosa_card_free(card);
    return ok;
}

static void start_card(struct service_job *job)
{
    struct change_job *change = change_of(job);
    if (!job_need_graph(job))
        return;
    change->file = job->model->file;
    change->served = served_by_id(&job->service->catalog.served, change->file.id);
    job_work(job, &job->service->reading, true, check_card, store_card);
}

struct service_job *service_set_card(struct service *service, const char *reference,
                                     const char *json, size_t size, service_done *done,
                                     void *context)
{
    struct service_job *job = new_change(service, done, context);
    if (!job)
        return NULL;
    change_of(job)->bytes = json;
    change_of(job)->size = job->body_size = json ? size : 0;
    bool ok = job_admit_management(job) &&
              (job->body_size <= CARD_MAX_SIZE ||
               service_fail(&job->error, SERVICE_TOO_LARGE, "too_large",
                            "a card may have %d bytes, not %zu", CARD_MAX_SIZE, size));
    return job_start_on(job, ok, reference, start_card);
}
