#include "service/served/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CARD_SUFFIX_BESIDE ".card.json"

/* Paths */

static size_t stem_length(const char *file)
{
    const char *dot = strrchr(file, '.');
    return dot && dot > file ? (size_t)(dot - file) : strlen(file);
}

struct card_path card_path_of(const char *path)
{
    struct card_path card;
    const char *file = basename(path);
    snprintf(card.text, sizeof card.text, "%.*s" CARD_SUFFIX_BESIDE,
             (int)(file - path + stem_length(file)), path);
    return card;
}

static bool has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path), suffix_length = strlen(suffix);
    return length > suffix_length && strcasecmp(path + length - suffix_length, suffix) == 0;
}

/* Such a file is meant as a graph, so it is reported if it is none. */
static bool has_graph_suffix(const char *path)
{
    static const char *const suffixes[] = {".tosa", ".tflite", ".pte", ".vgf", ".mlir"};
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        if (has_suffix(path, suffixes[i]))
            return true;
    return false;
}

/* Candidates */

void candidate_clear_problem(struct candidate *candidate)
{
    free(candidate->problem);
    candidate->problem = NULL;
}

bool candidate_set_problem(struct candidate *candidate, const struct service_error *problem)
{
    if (candidate->problem && strcmp(candidate->problem->message, problem->message) == 0)
        return false;
    if (candidate->problem || (candidate->problem = malloc(sizeof *problem)))
        *candidate->problem = *problem;
    return true;
}

void candidates_free(struct candidates *candidates)
{
    for (size_t i = 0; i < candidates->count; i++) {
        free(candidates->items[i].name);
        free(candidates->items[i].path);
        free(candidates->items[i].problem);
    }
    free(candidates->items);
    free(candidates->unreadable);
    *candidates = (struct candidates){0};
}

static int compare_candidates(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    int order = strcmp(a->name, b->name);
    if (order || a->given != b->given)
        return order ? order : b->given - a->given;
    if (a->argument != b->argument)
        return a->argument < b->argument ? -1 : 1;
    if (a->version != b->version)
        return a->version > b->version ? -1 : 1;
    order = has_graph_suffix(b->path) - has_graph_suffix(a->path); /* x.tosa before x.bak */
    return order ? order : strcmp(a->path, b->path);
}

static int compare_name(const void *name, const void *candidate)
{
    return strcmp(name, ((const struct candidate *)candidate)->name);
}

struct candidate *candidates_find(const struct candidates *candidates, const char *name,
                                  struct candidate **end)
{
    struct candidate *items = candidates->items;
    struct candidate *first = *end =
        items ? bsearch(name, items, candidates->count, sizeof *items, compare_name) : NULL;
    while (first && first > items && compare_name(name, first - 1) == 0)
        first--;
    while (first && *end < items + candidates->count && compare_name(name, *end) == 0)
        ++*end;
    return first;
}

static bool is_meant_as_graph(const struct candidate *candidate)
{
    if (candidate->given || has_graph_suffix(candidate->path))
        return true;
    char head[TOSA_DETECT_SIZE];
    int fd = open(candidate->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : pread(fd, head, sizeof head, 0);
    file_close(fd);
    return size > 0 && tosa_graph_detect(head, size);
}

/* Walking */

/* Where a walk has come to. `depth` is 1 in a folder NAME, and 2 in NAME/VERSION. */
struct folder_walk {
    struct candidates *found;
    size_t argument;
    const char *folder, *name;
    int depth;
    int64_t version;
};

/* Notes a file under the first `length` bytes of `name`. A NULL status means that it cannot be
 * read, for the reason in `cause`. */
static bool note(const struct folder_walk *walk, const char *path, const char *name, size_t length,
                 const struct stat *status, const char *cause)
{
    struct candidates *found = walk->found;
    if (!(found->count & (found->count - 1))) { /* the array doubles at each power of two */
        void *items = reallocarray(found->items, 2 * found->count + 1, sizeof *found->items);
        if (!items)
            return false;
        found->items = items;
    }
    struct candidate *candidate = &found->items[found->count++];
    *candidate = (struct candidate){
        .name = strndup(name, length),
        .path = strdup(path),
        .argument = walk->argument,
        .given = !walk->folder,
        .version = walk->version,
        .stamp = status ? file_stamp_of(status) : (struct file_stamp){0},
        .state = status ? CANDIDATE_CHANGING : CANDIDATE_BAD,
    };
    if (!status) {
        struct service_error problem;
        service_fail(&problem, SERVICE_BAD_REQUEST, "bad_graph", "%s: %s", path, cause);
        candidate->is_new_problem = candidate_set_problem(candidate, &problem);
    }
    return candidate->name && candidate->path;
}

static bool visit(void *context, const char *file);

/* Triton's layout is NAME/VERSION/FILE. Other folders lead to nothing. */
static bool enter(const struct folder_walk *walk, const char *path, const char *file)
{
    struct folder_walk inner = {walk->found, walk->argument, path, walk->name, walk->depth + 1, -1};
    size_t digits = strspn(file, "0123456789");
    if (walk->depth == 0)
        inner.name = file;
    else if (walk->depth == 1 && !file[digits] && digits < 19)
        inner.version = strtoll(file, NULL, 10);
    else
        return true;
    if (file_each(AT_FDCWD, path, visit, &inner) || errno == ENOENT ||
        (errno == EACCES && walk->depth == 0))
        return true;
    return errno != ENOMEM &&
           note(&inner, path, inner.name, strlen(inner.name), NULL, strerror(errno));
}

static bool visit(void *context, const char *file)
{
    const struct folder_walk *walk = context;
    if (has_suffix(file, CARD_SUFFIX_BESIDE) || (walk->depth == 1 && (*file < '0' || *file > '9')))
        return true;
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", walk->folder, file) >= (int)sizeof path)
        return true;
    const char *name = walk->depth ? walk->name : file;
    size_t length = walk->depth ? strlen(name) : stem_length(file);
    struct stat status;
    if (stat(path, &status) != 0)
        return walk->depth == 1 || !has_graph_suffix(file) ||
               note(walk, path, name, length, NULL, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return enter(walk, path, file);
    return walk->depth == 1 || !S_ISREG(status.st_mode) ||
           note(walk, path, name, length, &status, NULL);
}

static bool walk_argument(struct candidates *found, size_t index, const char *argument)
{
    size_t length = strcspn(argument, "=/");
    bool named = argument[length] == '=' && access(argument, F_OK) != 0;
    const char *path = named ? argument + length + 1 : argument;
    const char *name = named ? argument : basename(path), *cause = NULL;
    length = named ? length : stem_length(name);
    struct folder_walk walk = {.found = found, .argument = index, .version = -1};
    struct folder_walk inside = {.found = found, .argument = index, .folder = path, .version = -1};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISREG(status.st_mode))
        return note(&walk, path, name, length, &status, NULL);
    if (exists && (named || !S_ISDIR(status.st_mode)))
        cause = named ? "only a file can take a name" : "not a file or a folder";
    else if (exists && file_each(AT_FDCWD, path, visit, &inside))
        return true;
    found->unreadable[index] = true;
    return note(&walk, path, name, length, NULL, cause ? cause : strerror(errno));
}

/* Comparing with the scan before */

static void inherit(struct candidate *candidate, const struct candidate *earlier, bool urgent)
{
    if (candidate->state == CANDIDATE_BAD) {
        candidate->is_new_problem = !earlier || !earlier->problem || earlier->stamp.inode;
        return;
    }
    bool same = earlier && file_stamps_equal(&earlier->stamp, &candidate->stamp);
    struct stat status;
    if (!(same && earlier->state == CANDIDATE_OTHER) &&
        stat(card_path_of(candidate->path).text, &status) == 0)
        candidate->card_stamp = file_stamp_of(&status);
    same = same && (earlier->state == CANDIDATE_OTHER ||
                    file_stamps_equal(&earlier->card_stamp, &candidate->card_stamp));
    candidate->since_ms = same ? earlier->since_ms : uv_hrtime() / 1000000;
    if (same && earlier->problem)
        candidate_set_problem(candidate, earlier->problem);
    if (same && earlier->state != CANDIDATE_CHANGING && !earlier->reread) {
        candidate->state = earlier->state;
    } else if (same || urgent) {
        candidate->reread =
            file_stamp_is_recent(&candidate->stamp) || file_stamp_is_recent(&candidate->card_stamp);
        candidate->state = is_meant_as_graph(candidate) ? CANDIDATE_READY : CANDIDATE_OTHER;
    }
}

bool scan_arguments(const struct service_config *config, const struct candidates *before,
                    bool urgent, struct candidates *now)
{
    if (!(now->unreadable = calloc(config->n_graphs + 1, sizeof *now->unreadable)))
        return false;
    for (size_t i = 0; i < config->n_graphs; i++)
        if (!walk_argument(now, i, config->graphs[i]))
            return false;
    if (now->count)
        qsort(now->items, now->count, sizeof *now->items, compare_candidates);
    for (size_t i = 0; i < now->count; i++) {
        struct candidate *candidate = &now->items[i];
        inherit(candidate,
                before->count ? bsearch(candidate, before->items, before->count, sizeof *candidate,
                                        compare_candidates)
                              : NULL,
                urgent);
    }
    return true;
}
