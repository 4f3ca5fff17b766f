#include "service/scheduling/session.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "service/name.h"
#include "service/scheduling/job.h"
#include "util/size.h"
#include "util/tree.h"

void sessions_init(struct sessions *sessions, const struct service_config *config,
                   struct budget *budget, uv_loop_t *loop)
{
    *sessions = (struct sessions){.config = config, .budget = budget, .loop = loop};
    list_init(&sessions->open);
}

void session_set_state(struct session *session, void *variables, struct tensor_block *fed)
{
    if (variables != session->variables)
        free(session->variables);
    free(session->fed);
    session->variables = variables;
    session->fed = fed;
}

static void free_if_unused(struct sessions *sessions, struct session *session)
{
    if (!list_empty(&session->link) || !list_empty(&session->turns))
        return;
    session_set_state(session, NULL, NULL);
    budget_refund(sessions->budget, MEMORY_SESSIONS, session->size);
    budget_note_freed(sessions->budget, session->size);
    model_release(session->model);
    free(session);
}

void sessions_end(struct sessions *sessions, struct session *session)
{
    if (!list_empty(&session->link)) {
        tree_remove(&session->model->sessions, session->name);
        list_remove(&session->link);
        sessions->count--;
    }
    free_if_unused(sessions, session);
}

static void touch(struct sessions *sessions, struct session *session)
{
    session->used_ms = uv_now(sessions->loop);
    list_remove(&session->link);
    list_append(&sessions->open, &session->link);
}

void sessions_expire(struct sessions *sessions)
{
    uint64_t now = uv_now(sessions->loop);
    for (struct list *each = sessions->open.next, *next; each != &sessions->open; each = next) {
        struct session *session = CONTAINER_OF(each, struct session, link);
        next = each->next;
        if (now - session->used_ms <= sessions->config->session_idle_ms)
            break;
        if (list_empty(&session->turns))
            sessions_end(sessions, session);
    }
}

void sessions_end_all(struct sessions *sessions, const struct known_model *model)
{
    for (char *name; model && (name = tree_any(&model->sessions));)
        sessions_end(sessions, CONTAINER_OF(name, struct session, name));
    for (struct list *each = sessions->open.next, *next; !model && each != &sessions->open;
         each = next) {
        next = each->next;
        sessions_end(sessions, CONTAINER_OF(each, struct session, link));
    }
}

struct session *sessions_find(struct sessions *sessions, struct known_model *model,
                              const char *name)
{
    sessions_expire(sessions);
    char *key = tree_find(&model->sessions, name);
    return key ? CONTAINER_OF(key, struct session, name) : NULL;
}

bool sessions_fail_missing(const struct known_model *model, const char *name,
                           struct service_error *error)
{
    return service_fail(error, SERVICE_NOT_FOUND, "session_not_found",
                        "model %.12s has no session '%.200s': it was not started, or it has ended "
                        "or expired",
                        model->file.id, name);
}

bool sessions_resize(struct sessions *sessions, struct session *session, size_t size,
                     struct service_error *error)
{
    struct budget *budget = sessions->budget;
    size = size_add(size, sizeof *session);
    /* Sessions cannot be evicted, so they leave half of the budget for running them. */
    if (size > budget->limit / 2)
        return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                            "a session takes %zu bytes, more than half of --memory (%zu)", size,
                            budget->limit);
    size_t growth = size_subtract(size, session->size);
    if (budget->uses[MEMORY_SESSIONS] + growth > budget->limit / 2 ||
        !budget_reserve(budget, MEMORY_SESSIONS, growth, 0))
        return service_fail(error, SERVICE_BUSY, "memory_full",
                            "there is no room for this session in --memory (%zu bytes)",
                            budget->limit);
    budget_refund(budget, MEMORY_SESSIONS, size_subtract(session->size, size));
    session->size = size;
    return true;
}

static bool check_count(const struct sessions *sessions, struct service_error *error)
{
    uint64_t limit = sessions->config->max_sessions;
    return sessions->count < limit ||
           service_fail(error, SERVICE_BUSY, "too_many_sessions",
                        "the server has its limit of %" PRIu64 " sessions (--max-sessions)", limit);
}

struct session *sessions_add(struct sessions *sessions, struct known_model *model, const char *name,
                             struct service_error *error)
{
    if (!name_check_session(name, error) || !check_count(sessions, error))
        return NULL;
    struct session *session = calloc(1, sizeof *session);
    if (!session || !tree_add(&model->sessions, memcpy(session->name, name, strlen(name) + 1))) {
        free(session);
        service_fail_no_memory(error);
        return NULL;
    }
    session->model = model;
    model->references++;
    sessions->count++;
    list_init(&session->turns);
    list_init(&session->link);
    touch(sessions, session);
    if (sessions_resize(sessions, session, 0, error))
        return session;
    sessions_end(sessions, session);
    return NULL;
}

struct list *sessions_leave(struct sessions *sessions, struct session *session, struct list *turn)
{
    bool was_first = session->turns.next == turn;
    list_remove(turn);
    bool is_last = list_empty(&session->turns);
    struct list *next = was_first && !is_last ? session->turns.next : NULL;
    if (list_empty(&session->link) || (is_last && !session->started))
        sessions_end(sessions, session);
    else
        touch(sessions, session);
    return next;
}

/* The jobs that start and end one. Runs in flight finish in the session that they joined. */

struct session_job {
    struct service_job job;
    char name[2 * SERVICE_MAX_NAME]; /* so that one that is too long stays so */
};

static void start_session(struct service_job *job)
{
    if (!job_check_loaded(job) || !job_need_card(job))
        return;
    struct sessions *sessions = &job->service->sessions;
    const char *name = ((struct session_job *)job)->name;
    struct session *session = sessions_find(sessions, job->model, name);
    job->reply.created = !session || !session->started;
    if (session)
        sessions_end(sessions, session);
    session = sessions_add(sessions, job->model, name, &job->error);
    bool ok =
        session && sessions_resize(sessions, session, job->card->model.state_size, &job->error);
    if (ok)
        session->started = true;
    else if (session)
        sessions_end(sessions, session);
    job_end(job, ok);
}

static void end_session(struct service_job *job)
{
    struct sessions *sessions = &job->service->sessions;
    const char *name = ((struct session_job *)job)->name;
    struct session *session = sessions_find(sessions, job->model, name);
    if (session)
        sessions_end(sessions, session);
    job_end(job, session || sessions_fail_missing(job->model, name, &job->error));
}

static struct service_job *new_session_job(struct service *service, const char *session,
                                           service_done *done, void *context)
{
    struct session_job *job = job_new(service, sizeof *job, done, context);
    if (job)
        snprintf(job->name, sizeof job->name, "%s", session);
    return (struct service_job *)job;
}

struct service_job *service_start_session(struct service *service, const char *reference,
                                          const char *session, service_done *done, void *context)
{
    struct service_job *job = new_session_job(service, session, done, context);
    return job ? job_start_on(job, job_admit_management(job), reference, start_session) : NULL;
}

struct service_job *service_end_session(struct service *service, const char *reference,
                                        const char *session, service_done *done, void *context)
{
    struct service_job *job = new_session_job(service, session, done, context);
    return job ? job_start_on(job, true, reference, end_session) : NULL;
}
