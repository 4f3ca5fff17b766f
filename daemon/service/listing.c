/* The list of models: the store's and the command line's together. */
#include <stdlib.h>
#include <string.h>

#include "service/job.h"

struct listing {
    struct service_job job;
    struct job_task task;
    struct store_listing all;
    struct service_entry *entries;
    char **names;
};

static int compare_graphs(const void *a, const void *b)
{
    return strcmp(((const struct graph_file *)a)->id, ((const struct graph_file *)b)->id);
}

static int compare_names(const void *first, const void *second)
{
    const struct store_name *a = first, *b = second;
    int order = strcmp(a->id, b->id);
    return order ? order : strcmp(a->name, b->name);
}

/* Adds the command line's graphs and names, which hide the store's names of the same spelling. */
static bool add_served(struct store_listing *all, const struct served *served)
{
    struct graph_file *graphs =
        reallocarray(all->graphs, all->n_graphs + served->count + 1, sizeof *graphs);
    all->graphs = graphs ? graphs : all->graphs;
    struct store_name *names =
        reallocarray(all->names, all->n_names + served->count + 1, sizeof *names);
    all->names = names ? names : all->names;
    if (!graphs || !names)
        return false;
    for (size_t i = all->n_names; i-- > 0;)
        if (served_by_name(served, names[i].name))
            names[i] = names[--all->n_names];
    for (size_t i = 0; i < served->count; i++) {
        const struct served_graph *graph = &served->graphs[i];
        struct store_name *name = &names[all->n_names++];
        memcpy(name->name, graph->name, sizeof name->name);
        memcpy(name->id, graph->file.id, sizeof name->id);
        graphs[all->n_graphs++] = graph->file;
    }
    qsort(graphs, all->n_graphs, sizeof *graphs, compare_graphs);
    qsort(names, all->n_names, sizeof *names, compare_names);
    return true;
}

static struct service_entry make_entry(const struct service *service, const struct graph_file *file)
{
    struct service_entry entry = {.size = file->size,
                                  .fixed = served_by_id(&service->catalog.served, file->id, NULL)};
    memcpy(entry.id, file->id, sizeof entry.id);
    const struct model *model = cache_find_model(&service->cache, file->id);
    if (model) {
        entry.loaded = model->description && !list_empty(&model->plans);
        entry.statistics = model->statistics;
    }
    return entry;
}

static void merge(struct service_job *job)
{
    struct listing *listing = (struct listing *)job;
    struct store_listing *all = &listing->all;
    if (!add_served(all, &job->service->catalog.served) ||
        !(listing->entries = calloc(all->n_graphs + 1, sizeof *listing->entries)) ||
        !(listing->names = calloc(all->n_names + 1, sizeof *listing->names))) {
        job_end(job, service_fail_no_memory(&job->error));
        return;
    }
    for (size_t i = 0, n = 0; i < all->n_graphs; i++) {
        const struct graph_file *file = &all->graphs[i];
        if (i && compare_graphs(file - 1, file) == 0)
            continue;
        struct service_entry *entry = &listing->entries[job->reply.n_entries++];
        *entry = make_entry(job->service, file);
        entry->names = listing->names + n;
        for (int order; n < all->n_names && (order = strcmp(all->names[n].id, file->id)) <= 0; n++)
            if (order == 0)
                entry->names[entry->n_names++] = all->names[n].name;
    }
    job->reply.entries = listing->entries;
    job_succeed(job);
}

static bool read_store(struct task *task)
{
    struct listing *listing = CONTAINER_OF(task, struct listing, task.task);
    struct service_job *job = &listing->job;
    job->failed = !store_list(&job->service->catalog.store, &listing->all, &job->error);
    return false;
}

static void start(struct service_job *job)
{
    struct listing *listing = (struct listing *)job;
    job->step = merge;
    listing->task.task =
        (struct task){.work = read_store, .lane = &job->service->listing, .quick = true};
    job_spawn(job, &listing->task);
}

static void free_listing(struct service_job *job)
{
    struct listing *listing = (struct listing *)job;
    free(listing->all.graphs);
    free(listing->all.names);
    free(listing->entries);
    free(listing->names);
}

struct service_job *service_list(struct service *service, service_done *done, void *context)
{
    struct service_job *job = job_new(service, sizeof(struct listing), done, context);
    if (!job)
        return NULL;
    job->free = free_listing;
    return job_start(job, job_admit_chore(job), start);
}
