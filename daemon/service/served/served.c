#include "service/served/served.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/machine.h"
#include "util/tree.h"

static struct served_graph *named(char *name)
{
    return name ? CONTAINER_OF(name, struct served_graph, name.name) : NULL;
}

struct served_graph *served_by_name(const struct served *served, const char *name)
{
    return named(tree_find(&served->by_name, name));
}

const struct served_graph *served_by_id(const struct served *served, const char *prefix)
{
    return (struct served_graph *)tree_find_prefix(&served->by_id, prefix);
}

bool served_has_other_id(const struct served *served, const char *prefix, const char *id)
{
    return tree_has_other_id(&served->by_id, prefix, id);
}

struct served_graph *served_after(const struct served *served, const char *name)
{
    return named(tree_after(&served->by_name, name));
}

void snapshot_free(struct snapshot *snapshot)
{
    file_close(snapshot->fd);
    sidecar_release(snapshot->sidecar);
    *snapshot = (struct snapshot){.fd = -1};
}

/* Returns its snapshot. */
static struct snapshot free_graph(struct served_graph *graph)
{
    struct snapshot snapshot = {graph->file, graph->fd, graph->sidecar};
    free(graph->name.history);
    free(graph->path);
    free(graph);
    return snapshot;
}

struct snapshot served_remove(struct served *served, struct served_graph *graph)
{
    tree_remove(&served->by_name, graph->name.name);
    tree_remove(&served->by_id, graph->key);
    served->count--;
    return free_graph(graph);
}

void served_free(struct served *served)
{
    for (struct served_graph *graph; (graph = named(tree_any(&served->by_name)));) {
        struct snapshot snapshot = served_remove(served, graph);
        snapshot_free(&snapshot);
    }
}

static bool extend_history(struct service_name *name, const char *id)
{
    size_t count = MIN(name->n_history + 1, STORE_MAX_HISTORY);
    struct service_version *history = reallocarray(name->history, count, sizeof *history);
    if (!history)
        return false;
    memmove(history + 1, history, (count - 1) * sizeof *history);
    memcpy(history->id, id, sizeof history->id);
    history->time_ms = machine_time_ms();
    name->history = history;
    name->n_history = count;
    return true;
}

/* Gives a graph, which has its name, another file. It is in no tree by id if that fails. */
static bool set_file(struct served *served, struct served_graph *graph, struct snapshot *snapshot)
{
    struct snapshot old = {graph->file, graph->fd, graph->sidecar};
    tree_remove(&served->by_id, graph->key);
    snprintf(graph->key, sizeof graph->key, "%s %s", snapshot->file.id, graph->name.name);
    graph->file = snapshot->file;
    graph->fd = snapshot->fd;
    graph->sidecar = snapshot->sidecar;
    *snapshot = old;
    return extend_history(&graph->name, graph->file.id) && tree_add(&served->by_id, graph->key);
}

static struct served_graph *add(struct served *served, const char *name)
{
    struct served_graph *graph = malloc(sizeof *graph);
    if (!graph)
        return NULL;
    *graph = (struct served_graph){.name.fixed = true, .fd = -1};
    snprintf(graph->name.name, sizeof graph->name.name, "%s", name);
    if (!tree_add(&served->by_name, graph->name.name)) {
        free(graph);
        return NULL;
    }
    served->count++;
    return graph;
}

struct served_graph *served_put(struct served *served, const char *name, const char *path,
                                struct snapshot *snapshot)
{
    struct served_graph *graph = served_by_name(served, name);
    if (!graph && !(graph = add(served, name)))
        return NULL;
    free(graph->path);
    graph->path = strdup(path);
    bool same = strcmp(graph->file.id, snapshot->file.id) == 0;
    if (same) { /* the old copy stays, as it may be mapped */
        struct sidecar *old = graph->sidecar;
        graph->sidecar = snapshot->sidecar;
        snapshot->sidecar = old;
    }
    if (graph->path && (same || set_file(served, graph, snapshot)))
        return graph;
    struct snapshot lost = served_remove(served, graph);
    snapshot_free(&lost);
    return NULL;
}
