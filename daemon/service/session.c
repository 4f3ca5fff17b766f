#include "service/session.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "service/text.h"

void sessions_init(struct sessions *sessions, struct cache *cache, uv_loop_t *loop)
{
    *sessions = (struct sessions){.cache = cache, .loop = loop};
    list_init(&sessions->open);
}

static int compare(const void *first, const void *second)
{
    const struct session *a = first, *b = second;
    return a->model == b->model ? strcmp(a->name, b->name)
                                : strcmp(a->model->file.id, b->model->file.id);
}

static void free_if_unused(struct sessions *sessions, struct session *session)
{
    if (!list_empty(&session->link) || !list_empty(&session->turns))
        return;
    cache_refund(sessions->cache, MEMORY_SESSIONS, session->size);
    cache_release_model(sessions->cache, session->model);
    free(session->state);
    free(session);
}

void sessions_end(struct sessions *sessions, struct session *session)
{
    if (list_empty(&session->link))
        return;
    tdelete(session, &sessions->tree, compare);
    list_remove(&session->link);
    sessions->count--;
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
    uint64_t now = uv_now(sessions->loop), idle_ms = sessions->cache->config->session_idle_ms;
    for (struct list *each = sessions->open.next, *next; each != &sessions->open; each = next) {
        struct session *session = CONTAINER_OF(each, struct session, link);
        next = each->next;
        if (now - session->used_ms <= idle_ms)
            break;
        if (list_empty(&session->turns))
            sessions_end(sessions, session);
    }
}

void sessions_end_all(struct sessions *sessions, const struct model *model)
{
    for (struct list *each = sessions->open.next, *next; each != &sessions->open; each = next) {
        struct session *session = CONTAINER_OF(each, struct session, link);
        next = each->next;
        if (!model || session->model == model)
            sessions_end(sessions, session);
    }
}

static struct session *look_up(struct sessions *sessions, struct model *model, const char *name)
{
    if (strlen(name) > SERVICE_MAX_NAME)
        return NULL;
    sessions_expire(sessions);
    struct session key = {.model = model};
    memcpy(key.name, name, strlen(name) + 1);
    struct session **node = tfind(&key, &sessions->tree, compare);
    return node ? *node : NULL;
}

struct session *sessions_find(struct sessions *sessions, struct model *model, const char *name,
                              struct service_error *error)
{
    struct session *session = look_up(sessions, model, name);
    if (!session)
        service_fail(error, SERVICE_NOT_FOUND, "session_not_found",
                     "model %.12s has no session '%.200s': it was not started, or it has ended or "
                     "expired",
                     model->file.id, name);
    return session;
}

static bool grow(struct sessions *sessions, struct session *session, size_t size,
                 struct service_error *error)
{
    uint64_t limit = sessions->cache->config->memory;
    /* Sessions cannot be evicted, so they leave half of the budget for running them. */
    if (size > limit / 2)
        return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                            "a session takes %zu bytes, more than half of --memory (%" PRIu64 ")",
                            size, limit);
    if (sessions->cache->uses[MEMORY_SESSIONS] + size > limit / 2 ||
        !cache_reserve(sessions->cache, MEMORY_SESSIONS, size, 0))
        return service_fail(error, SERVICE_BUSY, "memory_full",
                            "there is no room for another session in --memory (%" PRIu64 " bytes)",
                            limit);
    session->size += size;
    return true;
}

static struct session *add(struct sessions *sessions, struct model *model, const char *name,
                           struct service_error *error)
{
    struct session *session = calloc(1, sizeof *session);
    if (session) {
        session->model = model;
        memcpy(session->name, name, strlen(name) + 1);
    }
    if (!session || !tsearch(session, &sessions->tree, compare)) {
        free(session);
        service_fail_no_memory(error);
        return NULL;
    }
    model->references++;
    sessions->count++;
    list_init(&session->turns);
    list_init(&session->link);
    touch(sessions, session);
    if (grow(sessions, session, sizeof *session, error))
        return session;
    sessions_end(sessions, session);
    return NULL;
}

struct session *sessions_start(struct sessions *sessions, struct model *model, const char *name,
                               bool *created, struct service_error *error)
{
    if (!text_check_session_name(name, error))
        return NULL;
    struct session *old = look_up(sessions, model, name);
    *created = !old;
    if (old)
        sessions_end(sessions, old);
    uint64_t limit = sessions->cache->config->max_sessions;
    if (sessions->count < limit)
        return add(sessions, model, name, error);
    service_fail(error, SERVICE_BUSY, "too_many_sessions",
                 "the server has its limit of %" PRIu64 " sessions (--max-sessions)", limit);
    return NULL;
}

bool sessions_provide(struct sessions *sessions, struct session *session,
                      struct service_error *error)
{
    size_t size = session->model->description->state_size;
    if (session->state || !size)
        return true;
    if (grow(sessions, session, size, error) &&
        ((session->state = calloc(1, size)) || service_fail_no_memory(error)))
        return true;
    sessions_end(sessions, session);
    return false;
}

struct list *sessions_leave(struct sessions *sessions, struct session *session, struct list *turn)
{
    bool was_first = session->turns.next == turn;
    list_remove(turn);
    struct list *next = was_first && !list_empty(&session->turns) ? session->turns.next : NULL;
    if (list_empty(&session->link))
        free_if_unused(sessions, session);
    else
        touch(sessions, session);
    return next;
}
