/* The store's graphs and their cards. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "service/store/layout.h"

bool store_find(const struct store *store, const char *id, struct graph_file *graph,
                struct service_error *error)
{
    struct stat status;
    if (fstatat(store->root, store_graph_path(id).text, &status, 0) != 0)
        return errno == ENOENT ? store_fail_missing(id, error)
                               : store_fail_errno("read a graph", error);
    *graph = (struct graph_file){.size = status.st_size};
    memcpy(graph->id, id, SERVICE_ID_LENGTH);
    return true;
}

int store_open_graph(const struct store *store, const char *id, struct service_error *error)
{
    int fd = openat(store->root, store_graph_path(id).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        store_fail_missing(id, error);
    else if (fd < 0)
        store_fail_errno("read a graph", error);
    return fd;
}

/* Adding */

static bool begin_staging(struct store *store, const struct graph_file *graph, struct draft *draft,
                          struct service_error *error)
{
    return index_check_room(store, graph->id, false, graph->size, error) &&
           (store_begin_draft(store, draft) || store_fail_errno("write the graph", error));
}

static int end_staging(const struct draft *draft, bool written, struct service_error *error)
{
    int fd = written ? file_duplicate(draft->fd) : -1;
    if (fd < 0)
        store_fail_errno("write the graph", error);
    else
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return fd;
}

int store_stage(struct store *store, const struct graph_file *graph, const void *bytes,
                const tosa_guard *guard, struct draft *draft, struct service_error *error)
{
    int fd = store_open_graph(store, graph->id, error);
    if (fd >= 0 && file_equals(fd, bytes, graph->size, guard))
        return fd;
    file_close(fd);
    if (!begin_staging(store, graph, draft, error))
        return -1;
    return end_staging(draft, file_write(draft->fd, bytes, graph->size, guard), error);
}

int store_stage_file(struct store *store, const struct graph_file *graph, int fd,
                     const tosa_guard *guard, struct draft *draft, struct service_error *error)
{
    struct graph_file found;
    int own = store_open_graph(store, graph->id, error);
    if (own >= 0 && file_identify(own, -1, guard, &found) && strcmp(found.id, graph->id) == 0)
        return own;
    file_close(own);
    if (!begin_staging(store, graph, draft, error))
        return -1;
    return end_staging(draft, file_identify(fd, draft->fd, guard, &found), error);
}

static bool place_graph(struct store *store, const struct graph_file *graph, struct draft *draft,
                        bool *created, struct service_error *error)
{
    struct store_path path = store_graph_path(graph->id);
    *created = faccessat(store->root, path.text, F_OK, 0) != 0;
    if (!*draft->path && *created)
        return service_fail(error, SERVICE_BUSY, "busy",
                            "the model was deleted while it was being added: try again");
    if (!*draft->path) /* its writer may have died before it flushed the folder */
        return store_flush_folder(store, path.text) || store_fail_errno("write the graph", error);
    store_sweep_drafts(store);
    return index_check_room(store, graph->id, false, graph->size, error) &&
           (store_place(store, draft, path.text) || store_fail_errno("write the graph", error));
}

static bool points_to(const struct store *store, const char *name, const char *id)
{
    char found[SERVICE_ID_LENGTH + 1];
    struct service_error ignored;
    return name && store_read_name(store, name, found, &ignored) && strcmp(found, id) == 0;
}

bool store_add(struct store *store, const struct graph_file *graph, struct draft *draft,
               const char *name, bool *created, char previous[SERVICE_ID_LENGTH + 1],
               struct service_error *error)
{
    *created = false;
    *previous = '\0';
    struct store_change change = {.id = graph->id, .name = name};
    bool ok = store_begin_change(store, &change, error) &&
              place_graph(store, graph, draft, created, error) &&
              (!name || store_write_name(store, name, graph->id, previous, error));
    if (!ok && *created && !points_to(store, name, graph->id))
        store_unlink(store, store_graph_path(graph->id).text);
    store_end_change(store, &change);
    store_discard(store, draft);
    if (ok || error->status != SERVICE_READ_ONLY)
        return ok;
    struct graph_file found; /* a read-only store takes an upload that changes nothing */
    struct service_error ignored;
    return (!name || points_to(store, name, graph->id)) &&
           store_find(store, graph->id, &found, &ignored);
}

/* Removing */

static bool remove_card(const struct store *store, const char *id, struct service_error *error)
{
    return store_unlink(store, store_card_path(id).text) || errno == ENOENT ||
           store_fail_errno("delete the card", error);
}

static bool remove_graph(const struct store *store, const char *id, struct service_error *error)
{
    if (store_unlink(store, store_graph_path(id).text))
        return remove_card(store, id, error);
    return errno == ENOENT ? store_fail_missing(id, error)
                           : store_fail_errno("delete the graph", error);
}

bool store_remove(struct store *store, const char *id, const char *name,
                  struct service_error *error)
{
    struct store_change change = {.id = id, .name = name};
    /* The name goes first, so that a crash never leaves it pointing at nothing. */
    bool ok = store_begin_change(store, &change, error) &&
              index_check_unnamed(store, id, name, error) &&
              (!name || store_remove_name(store, name, error)) && remove_graph(store, id, error);
    store_end_change(store, &change);
    return ok;
}

/* Cards */

struct file_stamp store_card_stamp(const struct store *store, const char *id)
{
    struct stat status;
    return fstatat(store->root, store_card_path(id).text, &status, 0) == 0 ? file_stamp_of(&status)
                                                                           : (struct file_stamp){0};
}

bool store_read_card(const struct store *store, const char *id, char **json, size_t *size,
                     struct service_error *error)
{
    int fd = openat(store->root, store_card_path(id).text, O_RDONLY | O_CLOEXEC);
    *json = fd < 0 ? NULL : file_read(fd, size, NULL);
    file_close(fd);
    return *json || errno == ENOENT || store_fail_errno("read a card", error);
}

static bool write_card(struct store *store, const char *id, const char *json, size_t size,
                       struct service_error *error)
{
    return index_check_room(store, id, true, size, error) &&
           (store_write(store, store_card_path(id).text, json, size) ||
            store_fail_errno("write the card", error));
}

bool store_set_card(struct store *store, const char *id, bool served, const char *json, size_t size,
                    struct service_error *error)
{
    struct graph_file graph;
    struct store_change change = {.id = id};
    bool ok = store_begin_change(store, &change, error) &&
              (served || store_find(store, id, &graph, error)) &&
              (json ? write_card(store, id, json, size, error) : remove_card(store, id, error));
    store_end_change(store, &change);
    return ok;
}
