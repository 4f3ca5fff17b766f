#include "service/models/catalog.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "service/name.h"
#include "util/tree.h"

enum { MEMO_MS = 250 };

void catalog_free(struct catalog *catalog)
{
    tree_clear(&catalog->unloaded, free);
    served_free(&catalog->served);
    store_close(&catalog->store);
}

/* Finding */

static bool find_by_id(const struct catalog *catalog, const char *id, struct graph_file *file,
                       struct service_error *error)
{
    const struct served_graph *served = served_by_id(&catalog->served, id);
    if (served)
        *file = served->file;
    return served || store_find(&catalog->store, id, file, error);
}

static bool find_by_prefix(const struct catalog *catalog, const char *prefix, const char *stored,
                           struct graph_file *file, struct service_error *error)
{
    const struct served_graph *served = served_by_id(&catalog->served, prefix);
    const char *id = stored ? stored : served ? served->file.id : NULL;
    if (!id)
        return store_fail_missing(prefix, error);
    if (served_has_other_id(&catalog->served, prefix, id))
        return store_fail_ambiguous(prefix, error);
    return find_by_id(catalog, id, file, error);
}

static bool find_by_name(const struct catalog *catalog, const char *name, struct graph_file *file,
                         struct service_error *error)
{
    if (!name_check_model(name, error))
        return store_fail_missing(name, error);
    const struct served_graph *served = served_by_name(&catalog->served, name);
    if (served) {
        *file = served->file;
        return true;
    }
    /* A second try, because the name may move on and its old graph go between the two steps. */
    for (int tries = 0; tries < 2; tries++) {
        char id[SERVICE_ID_LENGTH + 1];
        if (!store_read_name(&catalog->store, name, id, error))
            return false;
        if (find_by_id(catalog, id, file, error))
            return true;
    }
    return false;
}

bool catalog_read_prefix(const char *reference, char prefix[SERVICE_ID_LENGTH + 1])
{
    size_t length = strlen(reference);
    if (!name_is_hash(reference) || length > SERVICE_ID_LENGTH)
        return false;
    for (size_t i = 0; i <= length; i++)
        prefix[i] = tolower((unsigned char)reference[i]);
    return true;
}

static bool find(struct catalog *catalog, const char *reference, struct graph_file *file,
                 bool *needs_index, struct service_error *error)
{
    char prefix[SERVICE_ID_LENGTH + 1], id[SERVICE_ID_LENGTH + 1];
    if (!catalog_read_prefix(reference, prefix))
        return find_by_name(catalog, reference, file, error);
    if (strlen(prefix) == SERVICE_ID_LENGTH)
        return find_by_id(catalog, prefix, file, error);
    if (store_complete_id(&catalog->store, memcpy(id, prefix, sizeof id), false, error))
        return find_by_prefix(catalog, prefix, id, file, error);
    *needs_index = error->status == SERVICE_BUSY;
    return error->status == SERVICE_NOT_FOUND && find_by_prefix(catalog, prefix, NULL, file, error);
}

void catalog_renew_card(const struct catalog *catalog, struct known_model *model)
{
    uint64_t now = uv_now(catalog->loop);
    if (model->card_epoch == catalog->epoch && now < model->card_expires_ms)
        return;
    model->card_stamp = store_card_stamp(&catalog->store, model->file.id);
    model->card_epoch = catalog->epoch;
    model->card_expires_ms = now + MEMO_MS;
}

static struct known_model *hold_present(struct catalog *catalog, const struct graph_file *file,
                                        struct service_error *error)
{
    struct known_model *model = models_hold(catalog->models, file);
    if (model)
        model_set_present(model, true);
    else
        service_fail_no_memory(error);
    return model;
}

struct known_model *catalog_resolve(struct catalog *catalog, const char *reference,
                                    bool *needs_index, struct service_error *error)
{
    size_t length = strlen(reference);
    struct memo *memo =
        &catalog->memos[crc32_z(0, (const Bytef *)reference, length) % CATALOG_MEMOS];
    bool known = *memo->id && strcmp(memo->reference, reference) == 0;
    uint64_t now = uv_now(catalog->loop);
    struct known_model *model = known ? models_find(catalog->models, memo->id) : NULL;
    *needs_index = false;
    if (model && model->present && memo->epoch == catalog->epoch && now < memo->expires_ms) {
        model->references++;
        return model;
    }
    struct graph_file file;
    if (!find(catalog, reference, &file, needs_index, error)) {
        if (known && error->status == SERVICE_NOT_FOUND) { /* another replica took it away */
            catalog_check(catalog, memo->id);
            catalog_check_name(catalog, reference);
            *memo->id = '\0';
        }
        return NULL;
    }
    memcpy(memo->reference, reference, length + 1);
    memcpy(memo->id, file.id, sizeof file.id);
    memo->epoch = catalog->epoch;
    memo->expires_ms = now + MEMO_MS;
    return hold_present(catalog, &file, error);
}

struct known_model *catalog_complete_id(struct catalog *catalog, const char *prefix,
                                        const char *stored, struct service_error *error)
{
    struct graph_file file;
    return find_by_prefix(catalog, prefix, stored, &file, error)
               ? hold_present(catalog, &file, error)
               : NULL;
}

struct sidecar *catalog_sidecar(const struct catalog *catalog, const char *reference,
                                const struct known_model *model)
{
    const struct served_graph *served = served_by_name(&catalog->served, reference);
    if (!served)
        served = served_by_id(&catalog->served, model->file.id);
    return served ? served->sidecar : NULL;
}

struct service_subject catalog_subject(const char *reference, const struct known_model *model)
{
    struct service_subject subject = {0};
    memcpy(subject.id, model->file.id, sizeof subject.id);
    if (*reference && !name_is_hash(reference))
        memcpy(subject.name, reference, strnlen(reference, SERVICE_MAX_NAME));
    else
        memcpy(subject.name, subject.id, ID_MIN_PREFIX);
    return subject;
}

int catalog_open(const struct catalog *catalog, const struct known_model *model, bool *trusted,
                 struct service_error *error)
{
    const struct served_graph *served = served_by_id(&catalog->served, model->file.id);
    *trusted = served;
    if (!served && model->fd < 0)
        return store_open_graph(&catalog->store, model->file.id, error);
    int fd = file_duplicate(served ? served->fd : model->fd);
    if (fd < 0)
        service_fail(error, SERVICE_BUSY, "busy", "cannot open a graph just now: %m");
    return fd;
}

bool catalog_check_movable(const struct catalog *catalog, const char *name,
                           struct service_error *error)
{
    if (served_by_name(&catalog->served, name))
        return service_fail(error, SERVICE_CONFLICT, "name_fixed",
                            "the name '%s' is fixed by the server's command line", name);
    return name_check_model(name, error);
}

/* Unloading */

bool catalog_mark_unloaded(struct catalog *catalog, const char *name_or_id)
{
    if (tree_find(&catalog->unloaded, name_or_id))
        return true;
    char *key = strdup(name_or_id);
    if (key && tree_add(&catalog->unloaded, key))
        return true;
    free(key);
    return false;
}

static void unmark(struct catalog *catalog, const char *name_or_id)
{
    char *key = tree_find(&catalog->unloaded, name_or_id);
    tree_remove(&catalog->unloaded, name_or_id);
    free(key);
}

void catalog_mark_loaded(struct catalog *catalog, const char *name, const char *id)
{
    if (name)
        unmark(catalog, name);
    unmark(catalog, id);
}

bool catalog_is_unloaded(const struct catalog *catalog, const char *name, const char *id)
{
    return (name && tree_find(&catalog->unloaded, name)) || tree_find(&catalog->unloaded, id);
}

/* Forgetting */

void catalog_refresh(struct catalog *catalog)
{
    catalog->epoch++;
}

void catalog_check(struct catalog *catalog, const char *id)
{
    struct graph_file file;
    struct service_error error;
    if (find_by_id(catalog, id, &file, &error) || error.status != SERVICE_NOT_FOUND)
        return;
    char label[ID_MIN_PREFIX + 1] = "";
    metrics_forget_model(catalog->models->metrics, memcpy(label, id, ID_MIN_PREFIX));
    models_forget_statistics(catalog->models, id);
    unmark(catalog, id);
    struct known_model *model = models_find(catalog->models, id);
    if (!model)
        return;
    model->references++;
    sessions_end_all(catalog->sessions, model);
    model_set_present(model, false);
    model_release(model);
}

void catalog_check_name(struct catalog *catalog, const char *name)
{
    struct graph_file file;
    struct service_error error;
    if (name_is_hash(name) || find_by_name(catalog, name, &file, &error) ||
        error.status != SERVICE_NOT_FOUND)
        return;
    metrics_forget_model(catalog->models->metrics, name);
    unmark(catalog, name);
}
