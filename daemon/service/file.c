#include "service/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statfs.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK = 64 << 10 };

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

struct file_stamp file_stamp_of(const struct stat *status)
{
    return (struct file_stamp){status->st_dev, status->st_ino, status->st_size,
                               nanoseconds(status->st_mtim), nanoseconds(status->st_ctim)};
}

bool file_stamps_equal(const struct file_stamp *a, const struct file_stamp *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

bool file_stamp_is_recent(const struct file_stamp *stamp)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return nanoseconds(now) - stamp->changed_ns < UINT64_C(20000000);
}

static void write_id(struct sha256_ctx *hash, char id[SERVICE_ID_LENGTH + 1])
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_digest(hash, sizeof digest, digest);
    base16_encode_update(id, sizeof digest, digest);
    id[SERVICE_ID_LENGTH] = '\0';
}

static bool is_cancelled(const tosa_guard *guard)
{
    if (!guard || !guard->cancelled(guard->context))
        return false;
    errno = ECANCELED;
    return true;
}

bool file_hash(const void *bytes, size_t size, const tosa_guard *guard,
               char id[SERVICE_ID_LENGTH + 1])
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (size_t at = 0; at < size; at += BLOCK) {
        if (is_cancelled(guard))
            return false;
        sha256_update(&hash, MIN(size - at, BLOCK), (const uint8_t *)bytes + at);
    }
    write_id(&hash, id);
    return true;
}

bool file_identify(int fd, int copy, const tosa_guard *guard, struct graph_file *file)
{
    uint8_t block[BLOCK];
    struct sha256_ctx hash;
    sha256_init(&hash);
    ssize_t got;
    for (file->size = 0; (got = TEMP_FAILURE_RETRY(pread(fd, block, BLOCK, file->size))) > 0;
         file->size += got) {
        if (is_cancelled(guard) || (copy >= 0 && !file_write(copy, block, got, NULL)))
            return false;
        sha256_update(&hash, got, block);
    }
    write_id(&hash, file->id);
    return got == 0;
}

void *file_read(int fd, size_t *size, const tosa_guard *guard)
{
    struct stat status;
    char *bytes = fstat(fd, &status) == 0 ? malloc(status.st_size + 1) : NULL;
    if (!bytes)
        return NULL;
    ssize_t got = 1;
    for (*size = 0; got && *size < (size_t)status.st_size; *size += got) {
        size_t wanted = MIN(status.st_size - *size, 16 * (size_t)BLOCK);
        got = TEMP_FAILURE_RETRY(pread(fd, bytes + *size, wanted, *size));
        if (got < 0 || is_cancelled(guard)) {
            free(bytes);
            return NULL;
        }
    }
    return bytes;
}

bool file_equals(int fd, const void *bytes, size_t size, const tosa_guard *guard)
{
    char block[BLOCK];
    size_t at = 0;
    ssize_t got;
    for (; (got = TEMP_FAILURE_RETRY(pread(fd, block, sizeof block, at))) > 0; at += got)
        if (is_cancelled(guard) || (size_t)got > size - at ||
            memcmp(block, (const char *)bytes + at, got) != 0)
            return false;
    return got == 0 && at == size;
}

bool file_write(int fd, const void *bytes, size_t size, const tosa_guard *guard)
{
    /* Larger writes get huge pages of cache, which a virtual machine is slow to be given. */
    enum { PIECE = 32 << 10 };
    for (size_t at = 0; at < size;) {
        ssize_t put =
            TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + at, MIN(size - at, PIECE)));
        if (put < 0 || is_cancelled(guard))
            return false;
        at += put;
    }
    return true;
}

bool file_is_local(int fd)
{
    static const uint32_t kinds[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC,    F2FS_SUPER_MAGIC,
        TMPFS_MAGIC,      OVERLAYFS_SUPER_MAGIC, 0x2fc12fc1 /* ZFS */,
    };
    struct statfs status;
    if (fstatfs(fd, &status) != 0)
        return false;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if ((uint32_t)status.f_type == kinds[i])
            return true;
    return false;
}

int file_duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

void file_close(int fd)
{
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
}

bool file_each(int parent, const char *path, bool (*visit)(void *context, const char *name),
               void *context)
{
    int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream) {
        file_close(fd);
        return false;
    }
    const struct dirent *entry;
    do {
        errno = 0;
        entry = readdir(stream);
    } while (entry && (entry->d_name[0] == '.' || visit(context, entry->d_name)));
    int cause = errno;
    closedir(stream);
    errno = cause;
    return !entry && !cause;
}
