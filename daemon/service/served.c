#include "service/served.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "service/text.h"

struct scan {
    struct served *served;
    const char *folder;
    struct service_error *error;
};

const struct served_graph *served_by_name(const struct served *served, const char *name)
{
    for (size_t i = 0; i < served->count; i++)
        if (strcmp(served->graphs[i].name, name) == 0)
            return &served->graphs[i];
    return NULL;
}

const struct served_graph *served_by_id(const struct served *served, const char *prefix,
                                        const struct served_graph *after)
{
    size_t length = strlen(prefix);
    for (size_t i = after ? after - served->graphs + 1 : 0; i < served->count; i++)
        if (strncmp(served->graphs[i].file.id, prefix, length) == 0)
            return &served->graphs[i];
    return NULL;
}

static bool fail_at(const char *path, const char *cause, struct service_error *error)
{
    return service_fail(error, SERVICE_BAD_REQUEST, "bad_graph", "%s: %s", path, cause);
}

/* Whether a file is meant as a graph, sound or not: it has the binary form's identifier, or is text
 * with the fields of one. NULs are skipped for the sake of UTF-16. */
static bool looks_like_graph(int fd)
{
    char head[8192];
    ssize_t size = pread(fd, head, sizeof head - 1, 0), length = 0;
    if (size >= 8 && memcmp(head + 4, "TOSA", 4) == 0)
        return true;
    for (ssize_t i = 0; i < size; i++)
        if (head[i])
            head[length++] = head[i];
    head[length] = '\0';
    const char *start = head + strspn(head, "\xef\xbb\xbf\xff\xfe \t\r\n");
    return (*start == '{' || *start == '/') && strstr(start, "blocks") &&
           (strstr(start, "operators") || strstr(start, "tensors"));
}

static bool verify(struct served_graph *graph, struct service_error *error)
{
    void *bytes = file_read(graph->fd, &graph->file.size);
    if (!bytes)
        return fail_at(graph->path, strerror(errno), error);
    file_hash(bytes, graph->file.size, graph->file.id);
    tosa_error cause;
    tosa_graph *loaded = tosa_graph_load(bytes, graph->file.size, &cause);
    bool ok = loaded || fail_at(graph->path, cause.message, error);
    tosa_graph_free(loaded);
    free(bytes);
    return ok;
}

static bool check_name(const struct served *served, const char *name, const char *path,
                       struct service_error *error)
{
    struct service_error cause;
    if (!text_check_model_name(name, &cause))
        return service_fail(error, cause.status, cause.code, "%s: %s; serve it as NAME=FILE", path,
                            cause.message);
    const struct served_graph *other = served_by_name(served, name);
    return !other || service_fail(error, SERVICE_CONFLICT, "name_clash",
                                  "both %s and %s would be served as '%s'; give one as NAME=FILE",
                                  other->path, path, name);
}

/* Takes `fd`. The name is the first `length` bytes of `name`. */
static bool add(const struct scan *scan, int fd, const char *path, const char *name, size_t length)
{
    struct served *served = scan->served;
    char whole_name[2 * SERVICE_MAX_NAME];
    snprintf(whole_name, sizeof whole_name, "%.*s", (int)length, name);
    struct served_graph *graphs = NULL;
    if (check_name(served, whole_name, path, scan->error) &&
        !(graphs = reallocarray(served->graphs, served->count + 1, sizeof *graphs)))
        service_fail_no_memory(scan->error);
    if (!graphs) {
        file_close(fd);
        return false;
    }
    served->graphs = graphs;
    struct served_graph *graph = &graphs[served->count++];
    *graph = (struct served_graph){.path = strdup(path), .fd = fd};
    memcpy(graph->name, name, length);
    return graph->path ? verify(graph, scan->error) : service_fail_no_memory(scan->error);
}

static bool add_by_stem(const struct scan *scan, int fd, const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return add(scan, fd, path, name, dot && dot > name ? (size_t)(dot - name) : strlen(name));
}

/* Does not wait for the writer of a FIFO. */
static int open_path(const char *path, struct stat *status)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) == 0)
        return fd;
    file_close(fd);
    return -1;
}

static bool add_entry(void *context, const char *name)
{
    const struct scan *scan = context;
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", scan->folder, name);
    const char *suffix = strrchr(name, '.');
    bool claimed = suffix && strcasecmp(suffix, ".tosa") == 0;
    struct stat status;
    int fd = open_path(path, &status);
    if (fd < 0)
        return !claimed || fail_at(path, strerror(errno), scan->error);
    if (S_ISREG(status.st_mode) && (claimed || looks_like_graph(fd)))
        return add_by_stem(scan, fd, path);
    file_close(fd);
    return true;
}

static bool add_folder(struct scan *scan, int fd, const char *path)
{
    scan->folder = path;
    scan->error->status = 0;
    bool ok = file_each(fd, add_entry, scan);
    if (!ok && !scan->error->status)
        fail_at(path, strerror(errno), scan->error);
    file_close(fd);
    return ok;
}

static bool add_argument(struct scan *scan, const char *argument)
{
    size_t length = strcspn(argument, "=/");
    bool named = argument[length] == '=' && access(argument, F_OK) != 0;
    const char *path = named ? argument + length + 1 : argument;
    struct stat status;
    int fd = open_path(path, &status);
    if (fd < 0)
        return fail_at(path, strerror(errno), scan->error);
    if (S_ISREG(status.st_mode))
        return named ? add(scan, fd, path, argument, length) : add_by_stem(scan, fd, path);
    if (S_ISDIR(status.st_mode) && !named)
        return add_folder(scan, fd, path);
    file_close(fd);
    return fail_at(path, named ? "only a file can take a name" : "not a file or a folder",
                   scan->error);
}

bool served_scan(struct served *served, const struct service_config *config,
                 struct service_error *error)
{
    struct scan scan = {.served = served, .error = error};
    for (size_t i = 0; i < config->n_graphs; i++)
        if (!add_argument(&scan, config->graphs[i]))
            return false;
    return true;
}

void served_free(struct served *served)
{
    for (size_t i = 0; i < served->count; i++) {
        file_close(served->graphs[i].fd);
        free(served->graphs[i].path);
    }
    free(served->graphs);
    *served = (struct served){0};
}
