/* The lists of models and of names: the store's and the command line's together. A served name
 * hides a stored one of the same spelling. */
#include <stdlib.h>
#include <string.h>

#include "service/name.h"
#include "service/scheduling/job.h"

struct listing_job {
    struct service_job job;
    bool one_name; /* the reference */
    struct store_listing all;
    struct service_entry *entries;
    char **labels;
    bool *unloaded;
    size_t n_stored;
    struct service_name *stored, *names;
};

static void free_listing(struct service_job *job)
{
    struct listing_job *listing = (struct listing_job *)job;
    store_listing_free(&listing->all);
    for (size_t i = 0; i < listing->n_stored; i++)
        free(listing->stored[i].history);
    free(listing->entries);
    free(listing->labels);
    free(listing->unloaded);
    free(listing->stored);
    free(listing->names);
}

static struct service_job *new_listing(struct service *service, service_done *done, void *context)
{
    struct service_job *job = job_new(service, sizeof(struct listing_job), done, context);
    if (job)
        job->free = free_listing;
    return job;
}

static bool read_store(struct service_job *job)
{
    return store_list(&job->service->catalog.store, &((struct listing_job *)job)->all, &job->error);
}

/* Models */

static int compare_graphs(const void *a, const void *b)
{
    return strcmp(((const struct graph_file *)a)->id, ((const struct graph_file *)b)->id);
}

static int compare_by_id(const void *first, const void *second)
{
    const struct store_name *a = first, *b = second;
    int order = strcmp(a->id, b->id);
    return order ? order : strcmp(a->name, b->name);
}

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
    for (const struct served_graph *graph = served_after(served, ""); graph;
         graph = served_after(served, graph->name.name)) {
        struct store_name *name = &names[all->n_names++];
        memcpy(name->name, graph->name.name, sizeof name->name);
        memcpy(name->id, graph->file.id, sizeof name->id);
        graphs[all->n_graphs++] = graph->file;
    }
    qsort(graphs, all->n_graphs, sizeof *graphs, compare_graphs);
    qsort(names, all->n_names, sizeof *names, compare_by_id);
    return true;
}

static struct service_entry make_entry(const struct service *service, const struct graph_file *file)
{
    const struct known_model *model = models_find(&service->models, file->id);
    struct service_entry entry = {
        .size = file->size,
        .fixed = served_by_id(&service->catalog.served, file->id),
        .loaded = model && model->graph && !model->graph->entry.build,
        .statistics = *models_read_statistics(&service->models, file->id),
    };
    memcpy(entry.id, file->id, sizeof entry.id);
    return entry;
}

/* Returns the end of what it wrote. */
static bool *mark_unloaded(const struct catalog *catalog, struct service_entry *entry, bool *marks)
{
    entry->unloaded = marks;
    for (size_t i = 0; i == 0 || i < entry->n_names; i++)
        *marks++ = catalog_is_unloaded(catalog, entry->n_names ? entry->names[i] : NULL, entry->id);
    return marks;
}

static void merge_models(struct service_job *job)
{
    struct listing_job *listing = (struct listing_job *)job;
    struct store_listing *all = &listing->all;
    if (!add_served(all, &job->service->catalog.served) ||
        !(listing->entries = calloc(all->n_graphs + 1, sizeof *listing->entries)) ||
        !(listing->labels = calloc(all->n_names + 1, sizeof *listing->labels)) ||
        !(listing->unloaded = calloc(all->n_graphs + all->n_names + 1, sizeof(bool)))) {
        job_end(job, service_fail_no_memory(&job->error));
        return;
    }
    bool *marks = listing->unloaded;
    for (size_t i = 0, n = 0; i < all->n_graphs; i++) {
        const struct graph_file *file = &all->graphs[i];
        if (i && compare_graphs(file - 1, file) == 0)
            continue;
        struct service_entry *entry = &listing->entries[job->reply.n_entries++];
        *entry = make_entry(job->service, file);
        entry->names = listing->labels + n;
        for (int order; n < all->n_names && (order = strcmp(all->names[n].id, file->id)) <= 0; n++)
            if (order == 0)
                entry->names[entry->n_names++] = all->names[n].name;
        marks = mark_unloaded(&job->service->catalog, entry, marks);
    }
    job->reply.entries = listing->entries;
    job_succeed(job);
}

static void list_models(struct service_job *job)
{
    job_work(job, &job->service->reading, true, read_store, merge_models);
}

struct service_job *service_list(struct service *service, service_done *done, void *context)
{
    struct service_job *job = new_listing(service, done, context);
    return job ? job_start(job, job_admit_management(job), list_models) : NULL;
}

/* Names */

static bool read_histories(struct service_job *job)
{
    struct listing_job *listing = (struct listing_job *)job;
    if (!listing->one_name && !read_store(job))
        return false;
    size_t count = listing->one_name ? 1 : listing->all.n_names;
    if (!(listing->stored = calloc(count + 1, sizeof *listing->stored)))
        return service_fail_no_memory(&job->error);
    for (size_t i = 0; i < count && !job_is_aborted(job); i++) {
        struct service_name *name = &listing->stored[listing->n_stored];
        memcpy(name->name, listing->one_name ? job->reference : listing->all.names[i].name,
               sizeof name->name);
        if (store_read_history(&job->service->catalog.store, name, &job->error))
            listing->n_stored++;
        else if (listing->one_name || job->error.status != SERVICE_NOT_FOUND)
            return false;
    }
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct service_name *)a)->name, ((const struct service_name *)b)->name);
}

static void merge_names(struct service_job *job)
{
    struct listing_job *listing = (struct listing_job *)job;
    const struct served *served = &job->service->catalog.served;
    struct service_name *names = calloc(listing->n_stored + served->count + 1, sizeof *names);
    if (!(job->reply.names = listing->names = names)) {
        job_end(job, service_fail_no_memory(&job->error));
        return;
    }
    for (size_t i = 0; i < listing->n_stored; i++)
        if (listing->one_name || !served_by_name(served, listing->stored[i].name))
            names[job->reply.n_names++] = listing->stored[i];
    if (!listing->one_name)
        for (const struct served_graph *graph = served_after(served, ""); graph;
             graph = served_after(served, graph->name.name))
            names[job->reply.n_names++] = graph->name;
    qsort(names, job->reply.n_names, sizeof *names, compare_names);
    job_succeed(job);
}

static void list_names(struct service_job *job)
{
    const struct served_graph *served =
        served_by_name(&job->service->catalog.served, job->reference);
    if (served) {
        job->reply.n_names = 1;
        job->reply.names = &served->name;
        job_succeed(job);
    } else {
        job_work(job, &job->service->reading, true, read_histories, merge_names);
    }
}

struct service_job *service_list_names(struct service *service, const char *name,
                                       service_done *done, void *context)
{
    struct service_job *job = new_listing(service, done, context);
    if (!job)
        return NULL;
    ((struct listing_job *)job)->one_name = name;
    bool ok = job_admit_management(job) && (!name || (name_check_model(name, &job->error)
                                                          ? job_set_reference(job, name)
                                                          : store_fail_missing(name, &job->error)));
    return job_start(job, ok, list_names);
}
