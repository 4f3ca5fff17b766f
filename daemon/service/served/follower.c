#include "service/served/follower.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "service/models/manage.h"
#include "service/name.h"
#include "util/log.h"
#include "util/machine.h"

enum {
    POLL_MS = 500,
    POLL_SHARE = 20, /* a pause is at least this many times as long as a scan */
    MISSES = 2,      /* scans without a file before its name goes, so that it can be replaced */
};

static void begin_round(struct follower *follower);

static struct served *served_of(const struct follower *follower)
{
    return &follower->service->catalog.served;
}

static void submit(struct follower *follower, bool (*work)(struct task *task),
                   void (*finish)(struct task *task))
{
    follower->task = (struct task){.work = work, .finish = finish, .lane = &follower->lane};
    follower->task.quick = true;
    scheduler_submit(&follower->service->scheduler, &follower->task);
}

/* Problems */

static void report_problem(struct follower *follower, const struct candidate *candidate)
{
    follower->service->metrics.served_errors++;
    if (candidate->problem && (follower->has_started || !candidate->given)) /* which is fatal */
        log_line(LOG_ERR, "%s; it is passed over", candidate->problem->message);
}

static void pass_over(struct follower *follower, struct candidate *candidate,
                      const struct service_error *cause)
{
    struct service_error problem;
    service_fail(&problem, cause->status, cause->code, "%s: %s", candidate->path, cause->message);
    bool is_new_problem = candidate_set_problem(candidate, &problem);
    if (is_new_problem && strcmp(cause->code, STILL_WRITING) == 0)
        log_line(LOG_INFO, "%s", problem.message);
    else if (is_new_problem && !follower->service->stopped)
        report_problem(follower, candidate);
}

static bool is_version_of(const struct candidate *a, const struct candidate *b)
{
    return a->argument == b->argument && a->version >= 0 && b->version >= 0 &&
           a->version != b->version;
}

/* Reports the files that would have the name of another. */
static void check_clashes(struct follower *follower, struct candidate *first, struct candidate *end)
{
    const struct candidate *served = first;
    while (served < end && served->state != CANDIDATE_SERVED)
        served++;
    for (struct candidate *each = first; served < end && each < end; each++) {
        struct service_error clash;
        if (each->state != CANDIDATE_READY || is_version_of(each, served))
            continue;
        service_fail(&clash, SERVICE_CONFLICT, "name_clash",
                     "%s is already served as '%s'; give one as NAME=FILE", served->path,
                     served->name);
        pass_over(follower, each, &clash);
    }
}

/* The end of a round */

/* Lets go of a snapshot that was served, but not under the runs in flight that may need it. */
static void retire(struct follower *follower, struct snapshot *old)
{
    struct catalog *catalog = &follower->service->catalog;
    catalog_refresh(catalog);
    if (*old->file.id)
        catalog_check(catalog, old->file.id);
    struct known_model *model = models_find(catalog->models, old->file.id);
    if (model && !model->present && model->fd < 0) {
        model->fd = old->fd;
        old->fd = -1;
    }
    snapshot_free(old);
}

static bool has_candidate(const struct follower *follower, const struct served_graph *graph)
{
    struct candidate *end, *each = candidates_find(&follower->seen, graph->name.name, &end);
    for (; each != end; each++)
        if (each->state != CANDIDATE_OTHER)
            return true;
    return follower->seen.unreadable[graph->argument];
}

static void remove_gone(struct follower *follower)
{
    for (struct served_graph *graph = served_after(served_of(follower), ""), *next; graph;
         graph = next) {
        next = served_after(served_of(follower), graph->name.name);
        graph->missed = has_candidate(follower, graph) ? 0 : graph->missed + 1;
        if (graph->missed < (follower->urgent ? 1 : MISSES))
            continue;
        struct service_name name = graph->name;
        log_line(LOG_INFO, "the name '%s' is dropped, as %s has gone: it pointed to %s", name.name,
                 graph->path, graph->file.id);
        struct snapshot old = served_remove(served_of(follower), graph);
        retire(follower, &old);
        catalog_check_name(&follower->service->catalog, name.name);
    }
}

/* Counts the files that are passed over, and says once of a folder that it has nothing. */
static void count_problems(struct follower *follower)
{
    struct service *service = follower->service;
    size_t n_arguments = service->config.n_graphs;
    bool *has_any = calloc(n_arguments, sizeof *has_any);
    service->metrics.passed_over = 0;
    for (size_t i = 0; i < follower->seen.count; i++) {
        const struct candidate *each = &follower->seen.items[i];
        service->metrics.passed_over += each->problem != NULL;
        if (has_any &&
            (each->given || each->state == CANDIDATE_SERVED ||
             (each->state == CANDIDATE_CHANGING && !follower->warned_empty[each->argument]) ||
             (each->state != CANDIDATE_OTHER && served_by_name(served_of(follower), each->name))))
            has_any[each->argument] = true;
    }
    for (size_t i = 0; has_any && i < n_arguments; i++) {
        if (!has_any[i] && !follower->warned_empty[i])
            log_line(LOG_WARNING,
                     "the folder %s has nothing to serve: no graph lies in it, nor in a "
                     "NAME/VERSION/ below it",
                     service->config.graphs[i]);
        follower->warned_empty[i] = !has_any[i];
    }
    free(has_any);
}

static const struct service_error *find_problem(const struct follower *follower, const char *name)
{
    struct candidate *each = follower->seen.items, *end = each ? each + follower->seen.count : NULL;
    if (*name)
        each = candidates_find(&follower->seen, name, &end);
    for (; each != end && !(*name && each->state == CANDIDATE_SERVED); each++)
        if (each->problem && (follower->has_started || each->given))
            return each->problem;
    return NULL;
}

static void on_poll(uv_timer_t *timer)
{
    begin_round(CONTAINER_OF(timer, struct follower, timer));
}

/* `failure` is that of the scan itself, or NULL. */
static void end_round(struct follower *follower, const struct service_error *failure)
{
    follower->busy = false;
    if (follower->service->stopped)
        return;
    if (!failure) {
        remove_gone(follower);
        count_problems(follower);
    }
    LIST_EACH (each, &follower->answering) {
        struct service_job *job = CONTAINER_OF(each, struct service_job, wait);
        const struct service_error *problem =
            failure ? failure : find_problem(follower, job->reference);
        if ((job->failed = problem))
            job->error = *problem;
    }
    jobs_wake(&follower->answering);
    follower->has_started = true;
    uint64_t pause_ms = MAX(POLL_MS, POLL_SHARE * follower->scan_ms);
    uv_timer_start(&follower->timer, on_poll, list_empty(&follower->waiting) ? pause_ms : 0, 0);
    (list_empty(&follower->waiting) ? uv_unref : uv_ref)((uv_handle_t *)&follower->timer);
}

/* One name */

static bool outranks(const struct candidate *challenger, const struct candidate *holder)
{
    return (challenger->given && !holder->given) || is_version_of(challenger, holder);
}

/* The file to try for a name, or NULL. The one that holds the name keeps it, even while it is bad,
 * against all but a higher version or an argument. */
static struct candidate *choose(struct candidate *first, struct candidate *end,
                                const struct served_graph *graph)
{
    struct candidate *holder = graph ? first : end;
    while (holder < end && strcmp(holder->path, graph->path) != 0)
        holder++;
    for (struct candidate *each = first; each < holder; each++)
        if (each->state == CANDIDATE_READY && (holder == end || outranks(each, holder)))
            return each;
    bool wants_trial =
        holder < end && (holder->state == CANDIDATE_READY || holder->state == CANDIDATE_OTHER);
    return wants_trial ? holder : NULL;
}

static void go_on(struct follower *follower);

static void skip_name(struct follower *follower)
{
    struct candidate *end;
    candidates_find(&follower->seen, follower->seen.items[follower->at].name, &end);
    follower->at = end - follower->seen.items;
}

/* A file that may do later holds its name's turn; after a bad one, the next best is tried. */
static void refuse(struct follower *follower, const struct service_error *cause)
{
    bool may_do_later = cause->status == SERVICE_BUSY;
    pass_over(follower, follower->trying, cause);
    follower->trying->state = may_do_later ? CANDIDATE_READY : CANDIDATE_BAD;
    if (may_do_later)
        skip_name(follower);
    snapshot_free(&follower->snapshot);
    go_on(follower);
}

static void log_swap(const struct follower *follower, const struct served_graph *graph,
                     const char *previous)
{
    if (*previous && strcmp(previous, graph->file.id) != 0)
        log_line(LOG_INFO, "the name '%s' moves from %s to %s, as %s has changed", graph->name.name,
                 previous, graph->file.id, graph->path);
    else if (!*previous)
        log_line(follower->has_started ? LOG_INFO : LOG_DEBUG,
                 "the name '%s' points to %s, from %s", graph->name.name, graph->file.id,
                 graph->path);
}

static void swap(struct follower *follower)
{
    struct catalog *catalog = &follower->service->catalog;
    struct candidate *chosen = follower->trying, *end;
    struct served_graph *graph =
        served_put(&catalog->served, chosen->name, chosen->path, &follower->snapshot);
    if (!graph) {
        service_fail_no_memory(&follower->error);
        refuse(follower, &follower->error);
        return;
    }
    graph->argument = chosen->argument;
    graph->version = chosen->version;
    for (struct candidate *each = candidates_find(&follower->seen, chosen->name, &end); each < end;
         each++)
        each->state = each->state == CANDIDATE_SERVED ? CANDIDATE_READY : each->state;
    chosen->state = CANDIDATE_SERVED;
    candidate_clear_problem(chosen);
    log_swap(follower, graph, follower->snapshot.file.id);
    struct known_model *model = models_find(catalog->models, graph->file.id);
    if (model)
        model_set_present(model, true);
    if (model && model->graph && catalog_is_unloaded(catalog, chosen->name, graph->file.id))
        cache_drop(&model->graph->entry);
    retire(follower, &follower->snapshot);
    go_on(follower);
}

/* With no room to compile it beside the old one, a graph that has been verified will do. */
static void on_trial(void *context, const struct service_reply *reply)
{
    struct follower *follower = context;
    if (!reply->error ||
        (reply->model && (reply->model->dynamic || reply->error->status == SERVICE_BUSY)))
        swap(follower);
    else
        refuse(follower, reply->error);
}

static bool is_being_served(const struct follower *follower)
{
    const struct served_graph *graph = served_by_name(served_of(follower), follower->trying->name);
    const struct sidecar *a = graph ? graph->sidecar : NULL, *b = follower->snapshot.sidecar;
    return graph && strcmp(graph->file.id, follower->snapshot.file.id) == 0 &&
           (a && b ? a->size == b->size && memcmp(a->json, b->json, a->size) == 0 : a == b);
}

static void on_snapshot(struct task *task)
{
    struct follower *follower = CONTAINER_OF(task, struct follower, task);
    if (!follower->ok)
        refuse(follower, &follower->error);
    else if (is_being_served(follower))
        swap(follower);
    else /* at the start, compiling is left to the warming, which minds the budget */
        manage_try_snapshot(follower->service, &follower->snapshot, follower->has_started, on_trial,
                            follower);
}

static bool is_stopping(void *service)
{
    return ((struct service *)service)->cache.stopping;
}

static bool take_snapshot(struct task *task)
{
    struct follower *follower = CONTAINER_OF(task, struct follower, task);
    struct service_error cause;
    tosa_guard guard = {.cancelled = is_stopping, .context = follower->service};
    follower->ok =
        name_check_model(follower->trying->name, &cause)
            ? snapshot_take(&follower->service->catalog.store, follower->trying, follower->check,
                            &guard, &follower->snapshot, &follower->error)
            : service_fail(&follower->error, cause.status, cause.code, "%s; serve it as NAME=FILE",
                           cause.message);
    return false;
}

static void go_on(struct follower *follower)
{
    for (; follower->at < follower->seen.count && !follower->service->stopped;
         skip_name(follower)) {
        const char *name = follower->seen.items[follower->at].name;
        const struct served_graph *graph = served_by_name(served_of(follower), name);
        struct candidate *end, *first = candidates_find(&follower->seen, name, &end);
        if ((follower->trying = choose(first, end, graph))) {
            follower->check = !follower->urgent ? REST_QUIET
                              : graph           ? REST_NO_WRITER
                                                : REST_UNCHECKED;
            submit(follower, take_snapshot, on_snapshot);
            return;
        }
        check_clashes(follower, first, end);
    }
    end_round(follower, NULL);
}

/* The start of a round */

static bool scan(struct task *task)
{
    struct follower *follower = CONTAINER_OF(task, struct follower, task);
    uint64_t start = machine_thread_time_ms();
    follower->ok = scan_arguments(&follower->service->config, &follower->seen, follower->urgent,
                                  &follower->next);
    follower->scan_ms = machine_thread_time_ms() - start;
    candidates_free(follower->ok ? &follower->seen : &follower->next);
    return false;
}

static void on_scan(struct task *task)
{
    struct follower *follower = CONTAINER_OF(task, struct follower, task);
    if (!follower->ok) {
        service_fail_no_memory(&follower->error);
        end_round(follower, &follower->error);
        return;
    }
    follower->seen = follower->next;
    follower->next = (struct candidates){0};
    for (size_t i = 0; i < follower->seen.count; i++)
        if (follower->seen.items[i].is_new_problem)
            report_problem(follower, &follower->seen.items[i]);
    follower->at = 0;
    go_on(follower);
}

static void mark_for_rereading(struct follower *follower, const char *name)
{
    for (size_t i = 0; i < follower->seen.count; i++)
        if (!*name || strcmp(name, follower->seen.items[i].name) == 0)
            follower->seen.items[i].reread = true;
}

static void begin_round(struct follower *follower)
{
    if (follower->service->stopped)
        return;
    uv_timer_stop(&follower->timer);
    follower->busy = true;
    follower->urgent = !list_empty(&follower->waiting);
    list_move_all(&follower->answering, &follower->waiting);
    LIST_EACH (each, &follower->answering)
        mark_for_rereading(follower, CONTAINER_OF(each, struct service_job, wait)->reference);
    submit(follower, scan, on_scan);
}

void follower_request(struct follower *follower, struct service_job *job)
{
    if (!follower->service->config.n_graphs) {
        job_go(job, job->step);
        return;
    }
    list_append(&follower->waiting, &job->wait);
    if (!follower->busy)
        begin_round(follower);
}

bool follower_init(struct follower *follower, struct service *service)
{
    *follower = (struct follower){.service = service, .snapshot.fd = -1};
    lane_init(&follower->lane, LANE_SERIAL);
    list_init(&follower->waiting);
    list_init(&follower->answering);
    return (follower->warned_empty = calloc(service->config.n_graphs + 1, sizeof(bool)));
}

void follower_free(struct follower *follower)
{
    candidates_free(&follower->seen);
    free(follower->warned_empty);
}
