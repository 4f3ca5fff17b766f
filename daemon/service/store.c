#include "service/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "service/text.h"

#define FORMAT "tosad store 1\n"
#define GRAPH_SUFFIX ".tosa"
#define DRAFT_PREFIX "tosad-"

struct graph_name {
    char text[SERVICE_ID_LENGTH + sizeof GRAPH_SUFFIX];
};

static struct graph_name graph_name(const char *id)
{
    struct graph_name name;
    snprintf(name.text, sizeof name.text, "%.64s" GRAPH_SUFFIX, id);
    return name;
}

static bool starts_with_id(const char *text)
{
    return strspn(text, "0123456789abcdef") == SERVICE_ID_LENGTH;
}

static bool fail_errno(const char *action, struct service_error *error)
{
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
        return service_fail(error, SERVICE_STORE_FULL, "store_full",
                            "the store's disk is full: cannot %s: %m", action);
    if (errno == ENOMEM || errno == EMFILE || errno == ENFILE)
        return service_fail(error, SERVICE_BUSY, "busy", "cannot %s just now: %m", action);
    return service_fail(error, SERVICE_INTERNAL, "store_failed", "the store cannot %s: %m", action);
}

bool store_fail_missing(const char *reference, struct service_error *error)
{
    return service_fail(error, SERVICE_NOT_FOUND, "model_not_found", "there is no model '%.200s'",
                        reference);
}

bool store_fail_ambiguous(const char *prefix, struct service_error *error)
{
    return service_fail(error, SERVICE_BAD_REQUEST, "ambiguous_id",
                        "several models start with '%s': give more digits", prefix);
}

/* Reading */

bool store_read_name(const struct store *store, const char *name, char id[SERVICE_ID_LENGTH + 1],
                     struct service_error *error)
{
    char text[SERVICE_ID_LENGTH + 2] = "";
    int fd = openat(store->names, name, O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 && read(fd, text, sizeof text - 1) >= 0;
    file_close(fd);
    if (!ok)
        return errno == ENOENT ? store_fail_missing(name, error) : fail_errno("read a name", error);
    if (!starts_with_id(text))
        return service_fail(error, SERVICE_INTERNAL, "corrupt",
                            "the name '%s' is corrupt in the store: set it again", name);
    snprintf(id, SERVICE_ID_LENGTH + 1, "%.64s", text);
    return true;
}

static bool stat_graph(const struct store *store, const char *id, struct graph_file *graph)
{
    struct stat status;
    if (fstatat(store->graphs, graph_name(id).text, &status, 0) != 0)
        return false;
    *graph = (struct graph_file){.size = status.st_size};
    memcpy(graph->id, id, SERVICE_ID_LENGTH);
    return true;
}

struct scan {
    const struct store *store;
    const char *prefix;
    struct store_listing *listing;
};

/* Room for one more in an array that doubles at each power of two. */
static void *grow(void *array, size_t count, size_t item_size)
{
    return count & (count - 1) ? array : reallocarray(array, count ? 2 * count : 1, item_size);
}

static bool list_graph(void *context, const char *file)
{
    const struct scan *scan = context;
    struct store_listing *listing = scan->listing;
    if (strncmp(file, scan->prefix, strlen(scan->prefix)) != 0 || !starts_with_id(file) ||
        strcmp(file + SERVICE_ID_LENGTH, GRAPH_SUFFIX) != 0)
        return true;
    struct graph_file graph, *graphs;
    if (!stat_graph(scan->store, file, &graph))
        return errno == ENOENT;
    if (!(graphs = grow(listing->graphs, listing->n_graphs, sizeof graph)))
        return false;
    listing->graphs = graphs;
    graphs[listing->n_graphs++] = graph;
    return true;
}

static bool list_name(void *context, const char *file)
{
    const struct scan *scan = context;
    struct store_listing *listing = scan->listing;
    struct service_error error;
    struct store_name name, *names;
    if (!text_check_model_name(file, &error))
        return true;
    if (!store_read_name(scan->store, file, name.id, &error))
        return error.status == SERVICE_NOT_FOUND || strcmp(error.code, "corrupt") == 0;
    if (!(names = grow(listing->names, listing->n_names, sizeof name)))
        return false;
    snprintf(name.name, sizeof name.name, "%s", file);
    listing->names = names;
    names[listing->n_names++] = name;
    return true;
}

static bool list_graphs(const struct store *store, const char *prefix,
                        struct store_listing *listing, struct service_error *error)
{
    return file_each(store->graphs, list_graph, &(struct scan){store, prefix, listing}) ||
           fail_errno("list its graphs", error);
}

static bool list_names(const struct store *store, struct store_listing *listing,
                       struct service_error *error)
{
    return file_each(store->names, list_name, &(struct scan){store, "", listing}) ||
           fail_errno("list its names", error);
}

bool store_list(const struct store *store, struct store_listing *listing,
                struct service_error *error)
{
    return list_names(store, listing, error) && list_graphs(store, "", listing, error);
}

bool store_find(const struct store *store, const char *prefix, struct graph_file *graph,
                struct service_error *error)
{
    if (strlen(prefix) == SERVICE_ID_LENGTH)
        return stat_graph(store, prefix, graph) ||
               (errno == ENOENT ? store_fail_missing(prefix, error)
                                : fail_errno("find a graph", error));
    struct store_listing found = {0};
    bool ok = list_graphs(store, prefix, &found, error);
    if (ok && found.n_graphs == 1)
        *graph = found.graphs[0];
    else if (ok)
        ok = found.n_graphs ? store_fail_ambiguous(prefix, error)
                            : store_fail_missing(prefix, error);
    free(found.graphs);
    return ok;
}

int store_open_graph(const struct store *store, const char *id, struct service_error *error)
{
    int fd = openat(store->graphs, graph_name(id).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        store_fail_missing(id, error);
    else if (fd < 0)
        fail_errno("open a graph", error);
    return fd;
}

/* Drafts. Each is locked by its writer, so one that is not was left by a crash. */

/* Returns a descriptor to close, or -1. The system drops the lock of a process that dies. */
static int lock(const struct store *store, struct service_error *error)
{
    int fd = openat(store->root, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) == 0)
        return fd;
    fail_errno("take its lock", error);
    file_close(fd);
    return -1;
}

static bool sweep_draft(void *context, const char *file)
{
    const struct store *store = context;
    if (strncmp(file, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) != 0)
        return true;
    int fd = openat(store->drafts, file, O_RDWR | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        unlinkat(store->drafts, file, 0);
    file_close(fd);
    return true;
}

/* Under the store's lock, as this is, no draft is between its creation and its own lock. */
static void sweep_drafts(const struct store *store)
{
    file_each(store->drafts, sweep_draft, (void *)store);
}

/* Needs the store's lock. */
static bool begin_draft(const struct store *store, struct draft *draft)
{
    uint64_t token;
    if (getrandom(&token, sizeof token, 0) != sizeof token)
        return false;
    snprintf(draft->name, sizeof draft->name, DRAFT_PREFIX "%016" PRIx64, token);
    draft->fd = openat(store->drafts, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return draft->fd >= 0 && flock(draft->fd, LOCK_EX) == 0;
}

void store_discard(const struct store *store, struct draft *draft)
{
    if (!*draft->name)
        return;
    int cause = errno;
    unlinkat(store->drafts, draft->name, 0);
    file_close(draft->fd);
    *draft = (struct draft){0};
    errno = cause;
}

/* Puts a file in place, from a draft if there is one. Needs the store's lock. */
static bool place(const struct store *store, struct draft *draft, const void *bytes, size_t size,
                  int folder, const char *name)
{
    bool ok = (*draft->name || (begin_draft(store, draft) && file_write(draft->fd, bytes, size))) &&
              renameat(store->drafts, draft->name, folder, name) == 0 && fsync(folder) == 0;
    store_discard(store, draft);
    return ok;
}

/* Checks the quota for a graph, whose id may be empty. `twin` tells of one with the same size. */
static bool check_room(const struct store *store, const struct graph_file *graph, bool *twin,
                       struct service_error *error)
{
    struct store_listing all = {0};
    bool ok = list_graphs(store, "", &all, error);
    uint64_t used = 0;
    for (size_t i = 0; i < all.n_graphs; i++) {
        used += strcmp(all.graphs[i].id, graph->id) != 0 ? all.graphs[i].size : 0;
        *twin |= all.graphs[i].size == graph->size;
    }
    free(all.graphs);
    if (ok && used + graph->size > store->quota)
        return service_fail(error, SERVICE_STORE_FULL, "store_full",
                            "the store holds %" PRIu64
                            " bytes, so %zu more would pass its quota of "
                            "%" PRIu64 " (--store-quota): delete a model first",
                            used, graph->size, store->quota);
    return ok;
}

void store_draft(const struct store *store, const void *bytes, size_t size, struct draft *draft)
{
    struct service_error ignored;
    bool twin = false;
    if (!check_room(store, &(struct graph_file){.size = size}, &twin, &ignored) || twin)
        return;
    int held = lock(store, &ignored);
    bool begun = held >= 0 && begin_draft(store, draft);
    file_close(held);
    if (!begun || !file_write(draft->fd, bytes, size))
        store_discard(store, draft);
}

/* Changes */

static bool write_name(const struct store *store, const char *name, const char *id,
                       struct service_error *error)
{
    char line[SERVICE_ID_LENGTH + 2];
    snprintf(line, sizeof line, "%.64s\n", id);
    return place(store, &(struct draft){0}, line, strlen(line), store->names, name) ||
           fail_errno("write a name", error);
}

static bool write_graph(const struct store *store, const struct graph_file *graph,
                        const void *bytes, struct draft *draft, bool *created,
                        struct service_error *error)
{
    struct graph_name name = graph_name(graph->id);
    int fd = openat(store->graphs, name.text, O_RDONLY | O_CLOEXEC);
    bool intact = fd >= 0 && file_equals(fd, bytes, graph->size), twin = false;
    *created = fd < 0;
    file_close(fd);
    if (intact) /* but its writer may have died before it flushed the folder */
        return fsync(store->graphs) == 0 || fail_errno("write the graph", error);
    sweep_drafts(store);
    return check_room(store, graph, &twin, error) &&
           (place(store, draft, bytes, graph->size, store->graphs, name.text) ||
            fail_errno("write the graph", error));
}

bool store_add(const struct store *store, const struct graph_file *graph, const void *bytes,
               struct draft *draft, const char *name, bool *created, struct service_error *error)
{
    int held = lock(store, error);
    bool ok = held >= 0 && write_graph(store, graph, bytes, draft, created, error) &&
              (!name || write_name(store, name, graph->id, error));
    file_close(held);
    store_discard(store, draft);
    return ok;
}

bool store_set_name(const struct store *store, const char *name, const char *id,
                    struct service_error *error)
{
    struct graph_file graph;
    int held = lock(store, error);
    bool ok = held >= 0 && store_find(store, id, &graph, error) &&
              (fsync(store->graphs) == 0 || fail_errno("write a name", error)) &&
              write_name(store, name, id, error);
    file_close(held);
    return ok;
}

static bool remove_file(int folder, const char *file, const char *reference,
                        struct service_error *error)
{
    if (unlinkat(folder, file, 0) == 0 && fsync(folder) == 0)
        return true;
    return errno == ENOENT ? store_fail_missing(reference, error) : fail_errno("delete", error);
}

bool store_drop_name(const struct store *store, const char *name, struct service_error *error)
{
    int held = lock(store, error);
    bool ok = held >= 0 && remove_file(store->names, name, name, error);
    file_close(held);
    return ok;
}

/* Checks that `name` points to the graph, unless it is NULL, and that no other name does. */
static bool check_names(const struct store *store, const char *id, const char *name,
                        struct service_error *error)
{
    struct store_listing all = {0};
    bool ok = list_names(store, &all, error);
    for (size_t i = 0; ok && i < all.n_names; i++) {
        const struct store_name *each = &all.names[i];
        bool points = strcmp(each->id, id) == 0, given = name && strcmp(each->name, name) == 0;
        if (points && !given)
            ok = service_fail(error, SERVICE_CONFLICT, "model_in_use",
                              "the name '%s' points to this model: move or drop it first",
                              each->name);
        else if (given && !points)
            ok = service_fail(error, SERVICE_CONFLICT, "name_moved",
                              "the name '%s' has just moved to another model", name);
    }
    free(all.names);
    return ok;
}

bool store_remove(const struct store *store, const char *id, const char *name,
                  struct service_error *error)
{
    int held = lock(store, error);
    /* The name goes first, so that a crash never leaves it pointing at nothing. */
    bool ok = held >= 0 && check_names(store, id, name, error) &&
              (!name || remove_file(store->names, name, name, error)) &&
              remove_file(store->graphs, graph_name(id).text, id, error);
    file_close(held);
    return ok;
}

/* Opening */

static int open_folder(int parent, const char *name)
{
    bool made = mkdirat(parent, name, 0777) == 0;
    if (!made && errno != EEXIST)
        return -1;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (made && fd >= 0) { /* its entry must be as durable as what goes into it */
        int above = openat(fd, "..", O_RDONLY | O_CLOEXEC);
        if (above >= 0)
            fsync(above);
        file_close(above);
    }
    return fd;
}

/* Makes the missing folders above it too. */
static int open_path(const char *path)
{
    char part[PATH_MAX];
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        snprintf(part, sizeof part, "%.*s", (int)(slash - path), path);
        file_close(open_folder(AT_FDCWD, part));
    }
    return open_folder(AT_FDCWD, path);
}

static bool fail_opening(const struct store *store, struct service_error *error)
{
    return service_fail(error, SERVICE_INTERNAL, "store_failed",
                        "cannot use '%s' as the store (--store): %m", store->path);
}

/* Needs the store's lock. */
static bool lay_out(struct store *store, struct service_error *error)
{
    int fd = openat(store->root, "format", O_RDONLY | O_CLOEXEC);
    bool fresh = fd < 0, known = !fresh && file_equals(fd, FORMAT, strlen(FORMAT));
    file_close(fd);
    if (fresh && errno != ENOENT)
        return fail_opening(store, error);
    if (!fresh && !known)
        return service_fail(error, SERVICE_INTERNAL, "store_failed",
                            "the store '%s' is not in format 1: a later tosad may have written it",
                            store->path);
    if ((store->graphs = open_folder(store->root, "graphs")) < 0 ||
        (store->names = open_folder(store->root, "names")) < 0 ||
        (store->drafts = open_folder(store->root, "drafts")) < 0 ||
        (fresh && !place(store, &(struct draft){0}, FORMAT, strlen(FORMAT), store->root, "format")))
        return fail_opening(store, error);
    sweep_drafts(store);
    return true;
}

bool store_open(struct store *store, const char *path, uint64_t quota, struct service_error *error)
{
    *store = (struct store){path, quota, open_path(path), -1, -1, -1};
    int held = store->root < 0 ? -1 : lock(store, error);
    bool ok = held < 0 ? fail_opening(store, error) : lay_out(store, error);
    file_close(held);
    return ok;
}

void store_close(struct store *store)
{
    file_close(store->root);
    file_close(store->graphs);
    file_close(store->names);
    file_close(store->drafts);
}
