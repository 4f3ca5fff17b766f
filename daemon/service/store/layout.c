#include "service/store/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#include "util/log.h"

#define FORMAT "tosad store 1\n"
#define DRAFT_PREFIX "tosad-"

static struct store_path path_of(const char *folder, const char *stem, const char *suffix)
{
    struct store_path path;
    snprintf(path.text, sizeof path.text, "%s/%s%s", folder, stem, suffix);
    return path;
}

struct store_path store_graph_path(const char *id)
{
    return path_of("graphs", id, GRAPH_SUFFIX);
}

struct store_path store_card_path(const char *id)
{
    return path_of("cards", id, CARD_SUFFIX);
}

struct store_path store_name_path(const char *name)
{
    return path_of("names", name, "");
}

struct store_path store_history_path(const char *name)
{
    return path_of("history", name, "");
}

bool store_starts_with_id(const char *text)
{
    return strspn(text, "0123456789abcdef") == SERVICE_ID_LENGTH;
}

/* Errors */

static bool denies_writing(int cause)
{
    return cause == EROFS || cause == EACCES || cause == EPERM;
}

bool store_fail_errno(const char *action, struct service_error *error)
{
    if (errno == ECANCELED)
        return service_fail(error, SERVICE_CANCELLED, "cancelled", "cannot %s: %m", action);
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
        return service_fail(error, SERVICE_STORE_FULL, "store_full",
                            "the store's disk is full: cannot %s: %m", action);
    if (errno == ENOMEM || errno == EMFILE || errno == ENFILE)
        return service_fail(error, SERVICE_BUSY, "busy", "cannot %s just now: %m", action);
    if (denies_writing(errno) && strncmp(action, "read ", strlen("read ")) != 0)
        return service_fail(error, SERVICE_READ_ONLY, "store_read_only",
                            "the store is read-only: cannot %s: %m", action);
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

/* Changes */

/* Returns a descriptor to close, or -1. The system drops the lock of a process that dies. */
static int take_lock(const struct store *store)
{
    int fd = openat(store->root, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) == 0)
        return fd;
    file_close(fd);
    return -1;
}

bool store_begin_change(struct store *store, struct store_change *change,
                        struct service_error *error)
{
    if ((change->lock = take_lock(store)) < 0)
        return store_fail_errno("take its lock", error);
    return change->begun = index_begin_change(store, error);
}

void store_end_change(struct store *store, const struct store_change *change)
{
    if (change->begun)
        index_end_change(store, change->id, change->name);
    file_close(change->lock);
}

/* Drafts. Each is locked by its writer, so one that is not was left by a crash. */

static bool sweep_draft(void *context, const char *file)
{
    const struct store *store = context;
    if (strncmp(file, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) != 0)
        return true;
    struct store_path path = path_of("drafts", file, "");
    int fd = openat(store->root, path.text, O_RDWR | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        unlinkat(store->root, path.text, 0);
    file_close(fd);
    return true;
}

void store_sweep_drafts(const struct store *store)
{
    file_each(store->root, "drafts", sweep_draft, (void *)store);
}

bool store_begin_draft(const struct store *store, struct draft *draft)
{
    for (;;) {
        uint64_t token;
        struct stat status;
        if (getrandom(&token, sizeof token, 0) != sizeof token)
            return false;
        snprintf(draft->path, sizeof draft->path, "drafts/" DRAFT_PREFIX "%016" PRIx64, token);
        draft->fd = openat(store->root, draft->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (draft->fd < 0 && store->denial)
            errno = store->denial; /* it may well have no such folder */
        if (draft->fd < 0 || TEMP_FAILURE_RETRY(flock(draft->fd, LOCK_EX)) != 0)
            return false;
        if (fstatat(store->root, draft->path, &status, 0) == 0)
            return true;
        if (errno != ENOENT)
            return false;
        store_discard(store, draft); /* a sweep came before its lock */
    }
}

void store_discard(const struct store *store, struct draft *draft)
{
    if (!*draft->path)
        return;
    int cause = errno;
    unlinkat(store->root, draft->path, 0);
    file_close(draft->fd);
    *draft = (struct draft){0};
    errno = cause;
}

bool store_flush_folder(const struct store *store, const char *path_within)
{
    struct store_path copy;
    snprintf(copy.text, sizeof copy.text, "%s", path_within);
    int fd = openat(store->root, dirname(copy.text), O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 && fsync(fd) == 0;
    file_close(fd);
    return ok;
}

bool store_place(const struct store *store, struct draft *draft, const char *path)
{
    return fsync(draft->fd) == 0 && renameat(store->root, draft->path, store->root, path) == 0 &&
           store_flush_folder(store, path);
}

bool store_write(const struct store *store, const char *path, const void *bytes, size_t size)
{
    struct draft draft = {0};
    bool ok = store_begin_draft(store, &draft) && file_write(draft.fd, bytes, size, NULL) &&
              store_place(store, &draft, path);
    store_discard(store, &draft);
    return ok;
}

bool store_unlink(const struct store *store, const char *path)
{
    return unlinkat(store->root, path, 0) == 0 && store_flush_folder(store, path);
}

/* Opening */

static bool make_folder(int parent, const char *path)
{
    if (mkdirat(parent, path, 0777) != 0)
        return errno == EEXIST;
    char above[PATH_MAX + sizeof "/.."];
    snprintf(above, sizeof above, "%s/..", path);
    int fd = openat(parent, above, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) /* its entry must be as durable as what goes into it */
        fsync(fd);
    file_close(fd);
    return true;
}

/* Makes the missing folders above it too. */
static int open_root(const char *path)
{
    char part[PATH_MAX];
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        snprintf(part, sizeof part, "%.*s", (int)(slash - path), path);
        make_folder(AT_FDCWD, part);
    }
    return make_folder(AT_FDCWD, path) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

static bool fail_opening(const struct store *store, struct service_error *error)
{
    return service_fail(error, SERVICE_INTERNAL, "store_failed",
                        "cannot use '%s' as the store (--store): %m", store->path);
}

static bool check_format(const struct store *store, bool *fresh, struct service_error *error)
{
    int fd = openat(store->root, "format", O_RDONLY | O_CLOEXEC);
    if ((*fresh = fd < 0))
        return errno == ENOENT || fail_opening(store, error);
    bool known = file_equals(fd, FORMAT, strlen(FORMAT), NULL);
    file_close(fd);
    return known ||
           service_fail(error, SERVICE_INTERNAL, "store_failed",
                        "the store '%s' is not in format 1: a later tosad may have written it",
                        store->path);
}

static bool lay_out(const struct store *store, bool fresh)
{
    static const char *const folders[] = {"graphs", "names", "drafts", "cards", "history"};
    int lock = take_lock(store);
    bool ok = lock >= 0;
    for (size_t i = 0; ok && i < sizeof folders / sizeof *folders; i++)
        ok = make_folder(store->root, folders[i]);
    ok = ok && (!fresh || store_write(store, "format", FORMAT, strlen(FORMAT)));
    if (ok)
        store_sweep_drafts(store);
    file_close(lock);
    return ok;
}

bool store_open(struct store *store, const char *path, uint64_t quota, struct service_error *error)
{
    bool fresh;
    *store = (struct store){.path = path, .quota = quota, .root = open_root(path)};
    index_init(&store->index);
    if (store->root < 0)
        return fail_opening(store, error);
    if (!check_format(store, &fresh, error))
        return false;
    if (!lay_out(store, fresh)) {
        if (!denies_writing(errno))
            return fail_opening(store, error);
        store->denial = errno;
        log_line(LOG_WARNING, "the store '%s' is read-only (%m): serving what it has", path);
    }
    index_open_journal(store);
    return true;
}

void store_close(struct store *store)
{
    index_free(&store->index);
    file_close(store->root);
}
