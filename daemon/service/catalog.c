#include "service/catalog.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "service/text.h"

enum { MEMO_MS = 250 };

static bool find_by_id(const struct catalog *catalog, const char *prefix, struct graph_file *file,
                       struct service_error *error)
{
    const struct served_graph *served = served_by_id(&catalog->served, prefix, NULL);
    if (served && strlen(prefix) == SERVICE_ID_LENGTH) {
        *file = served->file;
        return true;
    }
    if (!store_find(&catalog->store, prefix, file, error)) {
        if (!served || error->status != SERVICE_NOT_FOUND)
            return false;
        *file = served->file;
    }
    for (; served; served = served_by_id(&catalog->served, prefix, served))
        if (strcmp(served->file.id, file->id) != 0)
            return store_fail_ambiguous(prefix, error);
    return true;
}

static bool find(const struct catalog *catalog, const char *reference, struct graph_file *file,
                 struct service_error *error)
{
    char id[SERVICE_ID_LENGTH + 1] = "";
    if (text_is_hash(reference) && strlen(reference) <= SERVICE_ID_LENGTH) {
        for (size_t i = 0; reference[i]; i++)
            id[i] = tolower((unsigned char)reference[i]);
        return find_by_id(catalog, id, file, error);
    }
    if (!text_check_model_name(reference, error))
        return store_fail_missing(reference, error);
    const struct served_graph *served = served_by_name(&catalog->served, reference);
    if (served) {
        *file = served->file;
        return true;
    }
    /* A second try, because the name may move on and its old graph go between the two steps. */
    for (int tries = 0; tries < 2; tries++) {
        if (!store_read_name(&catalog->store, reference, id, error))
            return false;
        if (find_by_id(catalog, id, file, error))
            return true;
    }
    return false;
}

void catalog_check(struct catalog *catalog, const char *id)
{
    struct model *model = cache_find_model(catalog->cache, id);
    struct graph_file file;
    struct service_error error;
    if (!model || find_by_id(catalog, id, &file, &error) || error.status != SERVICE_NOT_FOUND)
        return;
    model->references++;
    sessions_end_all(catalog->sessions, model);
    cache_set_present(catalog->cache, model, false);
    cache_release_model(catalog->cache, model);
}

struct model *catalog_resolve(struct catalog *catalog, const char *reference,
                              struct service_error *error)
{
    size_t length = strlen(reference);
    struct memo *memo =
        &catalog->memos[crc32_z(0, (const Bytef *)reference, length) % CATALOG_MEMOS];
    bool known = strcmp(memo->reference, reference) == 0;
    uint64_t now = uv_now(catalog->loop);
    struct model *model = known ? cache_find_model(catalog->cache, memo->id) : NULL;
    if (model && model->present && now < memo->expires_ms) {
        model->references++;
        return model;
    }
    struct graph_file file;
    if (!find(catalog, reference, &file, error)) {
        if (model)
            catalog_check(catalog, memo->id);
        return NULL;
    }
    if (!(model = cache_hold_model(catalog->cache, &file))) {
        service_fail_no_memory(error);
        return NULL;
    }
    cache_set_present(catalog->cache, model, true);
    memcpy(memo->reference, reference, length + 1);
    memcpy(memo->id, file.id, sizeof file.id);
    memo->expires_ms = now + MEMO_MS;
    return model;
}

void catalog_refresh(struct catalog *catalog)
{
    for (size_t i = 0; i < CATALOG_MEMOS; i++)
        catalog->memos[i].expires_ms = 0;
}

int catalog_open(const struct catalog *catalog, const struct model *model,
                 struct service_error *error)
{
    const struct served_graph *served = served_by_id(&catalog->served, model->file.id, NULL);
    if (!served && model->fd < 0)
        return store_open_graph(&catalog->store, model->file.id, error);
    int fd = fcntl(served ? served->fd : model->fd, F_DUPFD_CLOEXEC, 0);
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
    return text_check_model_name(name, error);
}
