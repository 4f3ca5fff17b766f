/* A private copy of a served file, taken only while nobody is writing it. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "service/served/scan.h"

enum { QUIET_MS = 1500 };

static bool fail_errno(const char *what, struct service_error *error)
{
    bool passing = errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == ECANCELED;
    return service_fail(error, passing ? SERVICE_BUSY : SERVICE_BAD_REQUEST, "bad_graph", "%s%m",
                        what);
}

static bool fail_too_early(struct service_error *error)
{
    return service_fail(error, SERVICE_BUSY, STILL_WRITING, "it is still being written");
}

/* A file that was given its size first, or is overwritten from its start, can be a valid graph with
 * wrong weights. The system refuses a lease on a file that is open for writing; but only its owner
 * may ask. */
static bool is_at_rest(int fd, const struct candidate *candidate, enum rest_check check)
{
    if (check == REST_UNCHECKED)
        return true;
    /* A writer who comes during the lease sends this signal, which is ignored, and not SIGIO. */
    if (file_is_local(fd) && fcntl(fd, F_SETSIG, SIGURG) == 0) {
        if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
            return fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
        if (errno == EAGAIN)
            return false;
    }
    return check == REST_NO_WRITER || uv_hrtime() / 1000000 - candidate->since_ms >= QUIET_MS;
}

static bool has_stamp(int fd, const struct file_stamp *stamp)
{
    struct stat status;
    struct file_stamp found = fstat(fd, &status) == 0 ? file_stamp_of(&status) : *stamp;
    return file_stamps_equal(&found, stamp);
}

/* A file with no name: on the store's disk, else among the temporary files, else in memory. */
static int open_copy(const struct store *store, int choice)
{
    enum { FLAGS = O_TMPFILE | O_RDWR | O_CLOEXEC };
    const char *temporary = getenv("TMPDIR");
    if (choice == 0)
        return openat(store->root, "drafts", FLAGS, 0600);
    if (choice == 1)
        return open(temporary && *temporary ? temporary : "/var/tmp", FLAGS, 0600);
    return memfd_create("graph", MFD_CLOEXEC);
}

static bool copy_graph(const struct store *store, int fd, const tosa_guard *guard,
                       struct snapshot *snapshot)
{
    for (int choice = 0; choice < 3; choice++) {
        file_close(snapshot->fd);
        snapshot->fd = open_copy(store, choice);
        if (snapshot->fd >= 0 && file_identify(fd, snapshot->fd, guard, &snapshot->file))
            return true;
    }
    return false;
}

static bool read_sidecar(const struct candidate *candidate, struct snapshot *snapshot,
                         struct service_error *error)
{
    size_t size = candidate->card_stamp.size;
    if (!candidate->card_stamp.changed_ns)
        return true;
    if (size > CARD_MAX_SIZE)
        return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                            "its card has more than %d bytes", CARD_MAX_SIZE);
    struct sidecar *sidecar = snapshot->sidecar = malloc(sizeof *sidecar + size);
    if (!sidecar)
        return service_fail_no_memory(error);
    *sidecar = (struct sidecar){.references = 1, .size = size};
    int fd = open(card_path_of(candidate->path).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : pread(fd, sidecar->json, size, 0);
    bool whole = got == (ssize_t)size && has_stamp(fd, &candidate->card_stamp);
    file_close(fd);
    return whole ||
           (got < 0 && errno != ENOENT ? fail_errno("its card: ", error) : fail_too_early(error));
}

bool snapshot_take(const struct store *store, const struct candidate *candidate,
                   enum rest_check check, const tosa_guard *guard, struct snapshot *snapshot,
                   struct service_error *error)
{
    int fd = open(candidate->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? fail_too_early(error) : fail_errno("", error);
    bool ok = ((has_stamp(fd, &candidate->stamp) && is_at_rest(fd, candidate, check)) ||
               fail_too_early(error)) &&
              (copy_graph(store, fd, guard, snapshot) || fail_errno("cannot copy it: ", error)) &&
              (has_stamp(fd, &candidate->stamp) || fail_too_early(error)) &&
              read_sidecar(candidate, snapshot, error);
    file_close(fd);
    return ok;
}
