/* The store's names. A name's file holds its id, and its time is when that was set. Its history has
 * a line "ID MILLISECONDS" for each earlier version, the newest first. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "service/store/layout.h"

enum { LINE_SIZE = SERVICE_ID_LENGTH + sizeof " 18446744073709551615\n" };

static bool read_version(const struct store *store, const char *name,
                         struct service_version *version, struct service_error *error)
{
    char text[SERVICE_ID_LENGTH + 2] = "";
    struct stat status;
    int fd = openat(store->root, store_name_path(name).text, O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 && read(fd, text, sizeof text - 1) >= 0 && fstat(fd, &status) == 0;
    file_close(fd);
    if (!ok)
        return errno == ENOENT ? store_fail_missing(name, error)
                               : store_fail_errno("read a name", error);
    if (!store_starts_with_id(text))
        return service_fail(error, SERVICE_INTERNAL, "corrupt",
                            "the name '%s' is corrupt in the store: set it again", name);
    snprintf(version->id, sizeof version->id, "%.64s", text);
    version->time_ms = file_stamp_of(&status).modified_ns / 1000000;
    return true;
}

bool store_read_name(const struct store *store, const char *name, char id[SERVICE_ID_LENGTH + 1],
                     struct service_error *error)
{
    struct service_version version = {0};
    if (!read_version(store, name, &version, error))
        return false;
    memcpy(id, version.id, sizeof version.id);
    return true;
}

/* Appends to `count` versions, and returns their new count. The history is written before the name,
 * so after a crash it may start with the present version: that is passed over. */
static size_t read_earlier(const struct store *store, const char *name,
                           struct service_version history[STORE_MAX_HISTORY], size_t count)
{
    char text[STORE_MAX_HISTORY * LINE_SIZE];
    int fd = openat(store->root, store_history_path(name).text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    file_close(fd);
    text[size > 0 ? size : 0] = '\0';
    for (char *rest = text, *line; count < STORE_MAX_HISTORY && (line = strsep(&rest, "\n"));) {
        if (!store_starts_with_id(line) ||
            (count && strncmp(line, history[count - 1].id, SERVICE_ID_LENGTH) == 0))
            continue;
        snprintf(history[count].id, sizeof history->id, "%.64s", line);
        history[count++].time_ms = strtoull(line + SERVICE_ID_LENGTH, NULL, 10);
    }
    return count;
}

bool store_read_history(const struct store *store, struct service_name *name,
                        struct service_error *error)
{
    struct service_version history[STORE_MAX_HISTORY] = {0};
    if (!read_version(store, name->name, history, error))
        return false;
    name->n_history = read_earlier(store, name->name, history, 1);
    if (!(name->history = calloc(name->n_history, sizeof *history)))
        return service_fail_no_memory(error);
    memcpy(name->history, history, name->n_history * sizeof *history);
    return true;
}

/* Changes */

static bool write_history(const struct store *store, const char *name,
                          const struct service_version *present)
{
    struct service_version history[STORE_MAX_HISTORY] = {*present};
    char text[STORE_MAX_HISTORY * LINE_SIZE], *end = text;
    size_t count = read_earlier(store, name, history, 1);
    for (size_t i = 0; i < count; i++)
        end += sprintf(end, "%s %" PRIu64 "\n", history[i].id, history[i].time_ms);
    return store_write(store, store_history_path(name).text, text, end - text);
}

bool store_write_name(const struct store *store, const char *name, const char *id,
                      char previous[SERVICE_ID_LENGTH + 1], struct service_error *error)
{
    struct service_version present = {0};
    struct store_path path = store_name_path(name);
    if (!read_version(store, name, &present, error) && error->status == SERVICE_NOT_FOUND)
        store_unlink(store, store_history_path(name).text); /* that a crash may have left */
    memcpy(previous, present.id, sizeof present.id);
    char line[SERVICE_ID_LENGTH + 2];
    snprintf(line, sizeof line, "%.64s\n", id);
    bool ok = strcmp(present.id, id) == 0
                  ? store_flush_folder(store, path.text)
                  : (!*present.id || write_history(store, name, &present)) &&
                        store_write(store, path.text, line, strlen(line));
    return ok || store_fail_errno("write a name", error);
}

bool store_set_name(struct store *store, const char *name, const char *id,
                    char previous[SERVICE_ID_LENGTH + 1], struct service_error *error)
{
    struct graph_file graph;
    struct store_change change = {.name = name};
    bool ok = store_begin_change(store, &change, error) && store_find(store, id, &graph, error) &&
              (store_flush_folder(store, store_graph_path(id).text) ||
               store_fail_errno("write a name", error)) &&
              store_write_name(store, name, id, previous, error);
    store_end_change(store, &change);
    return ok;
}

bool store_remove_name(const struct store *store, const char *name, struct service_error *error)
{
    if (!store_unlink(store, store_name_path(name).text))
        return errno == ENOENT ? store_fail_missing(name, error)
                               : store_fail_errno("delete a name", error);
    store_unlink(store, store_history_path(name).text);
    return true;
}

bool store_drop_name(struct store *store, const char *name, char previous[SERVICE_ID_LENGTH + 1],
                     struct service_error *error)
{
    struct store_change change = {.name = name};
    bool ok = store_begin_change(store, &change, error);
    if (ok && !store_read_name(store, name, previous, error))
        *previous = '\0';
    ok = ok && store_remove_name(store, name, error);
    store_end_change(store, &change);
    return ok;
}
