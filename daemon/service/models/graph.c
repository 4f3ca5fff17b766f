#include "service/models/graph.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "util/log.h"

enum {
    SMALL_FILE = 1 << 20,    /* most likely, it is built in milliseconds */
    MAPPED_FILE = 256 << 10, /* a process has only so many mappings */
};

uint64_t graph_build_limit_ms(const struct service_config *config)
{
    return config->timeout_ms ? MAX(config->timeout_ms, 60 * UINT64_C(1000)) : UINT64_MAX;
}

void graph_schedule(const struct known_model *model, struct cache_build *build)
{
    build->task.quick = model->file.size <= SMALL_FILE;
    build->task.lane = &model->models->building[model->present][build->task.quick];
}

static bool fail_reading(const struct graph_file *file, struct service_error *error)
{
    if (errno == ECANCELED)
        return service_fail(error, SERVICE_CANCELLED, "cancelled", "reading was cancelled");
    if (errno == ENOMEM)
        return service_fail_no_memory(error);
    return service_fail(error, SERVICE_INTERNAL, "store_failed", "cannot read model %s: %m",
                        file->id);
}

static bool fail_corrupt(const struct graph_file *file, struct service_error *error)
{
    service_fail(error, SERVICE_INTERNAL, "corrupt",
                 "the file of model %s is corrupt, as it no longer has that hash: upload it again",
                 file->id);
    log_line(LOG_ERR, "%s", error->message);
    return false;
}

bool graph_check_file(const struct graph_file *file, int fd, const tosa_guard *guard,
                      struct service_error *error)
{
    struct graph_file found;
    if (!file_identify(fd, -1, guard, &found))
        return fail_reading(file, error);
    return (found.size == file->size && strcmp(found.id, file->id) == 0) ||
           fail_corrupt(file, error);
}

/* Of a mapping, only text is sure to be in memory whole while it is read. */
static size_t resident_size(const struct cached_graph *graph)
{
    const char *format = tosa_graph_detect(graph->bytes, TOSA_DETECT_SIZE);
    bool text = format && (strcmp(format, "tosa-text") == 0 || strcmp(format, "mlir") == 0);
    return text ? graph->file.size : 0;
}

static bool read_file(struct cached_graph *graph, const tosa_guard *guard,
                      struct service_error *error)
{
    size_t size = graph->file.size;
    if (size >= MAPPED_FILE && file_is_local(graph->fd)) {
        void *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE, graph->fd, 0);
        if ((graph->mapped = pages != MAP_FAILED)) {
            graph->bytes = pages;
            return guard->reserve(guard->context, resident_size(graph)) ||
                   service_fail_no_memory(error);
        }
    }
    if (!guard->reserve(guard->context, size))
        return service_fail_no_memory(error);
    if (!(graph->bytes = file_read(graph->fd, &size, guard)))
        return fail_reading(&graph->file, error);
    return size == graph->file.size || fail_corrupt(&graph->file, error);
}

static bool load(struct cache_entry *entry, const tosa_guard *guard, size_t *size,
                 struct service_error *error)
{
    struct cached_graph *graph = (struct cached_graph *)entry;
    if (!(graph->trusted || graph_check_file(&graph->file, graph->fd, guard, error)) ||
        !read_file(graph, guard, error))
        return false;
    tosa_error cause;
    tosa_model_options options = {.mapped = graph->mapped};
    if (!(graph->loaded = tosa_model_load(graph->bytes, graph->file.size, &options, guard, &cause)))
        return service_fail_tosa(error, &cause);
    graph->loaded_size = tosa_model_size(graph->loaded);
    *size += graph->loaded_size + (graph->mapped ? 0 : graph->file.size);
    return true;
}

static void close_file(struct cache_entry *entry)
{
    file_close(((struct cached_graph *)entry)->fd);
}

static void forget_graph(struct cache_entry *entry)
{
    ((struct cached_graph *)entry)->model->graph = NULL;
}

static void free_graph(struct cache_entry *entry)
{
    struct cached_graph *graph = (struct cached_graph *)entry;
    tosa_model_free(graph->loaded);
    if (graph->mapped)
        munmap(graph->bytes, graph->file.size);
    else
        free(graph->bytes);
    model_release(graph->model);
    free(graph);
}

struct cached_graph *graph_start(struct known_model *model, int fd, bool trusted,
                                 struct cache_build *build)
{
    static const struct cache_kind kind = {load, close_file, forget_graph, free_graph};
    struct cached_graph *graph = malloc(sizeof *graph);
    if (!graph) {
        file_close(fd);
        cache_discard_build(build);
        return NULL;
    }
    *graph = (struct cached_graph){
        .entry = {.kind = &kind, .size = sizeof *graph + sizeof *model, .transient = true},
        .model = model,
        .file = model->file,
        .fd = fd,
        .trusted = trusted,
    };
    list_init(&graph->cards);
    model->graph = graph;
    model->references++;
    /* Or a client whose deadline is shorter than the load would never get an answer. */
    build->persists_ms = model->present ? graph_build_limit_ms(model->models->config) : 0;
    graph_schedule(model, build);
    cache_start(model->models->cache, &graph->entry, build);
    return graph;
}
