#include "service/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

void file_hash(const void *bytes, size_t size, char id[SERVICE_ID_LENGTH + 1])
{
    struct sha256_ctx hash;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&hash);
    if (size)
        sha256_update(&hash, size, bytes);
    sha256_digest(&hash, sizeof digest, digest);
    base16_encode_update(id, sizeof digest, digest);
    id[SERVICE_ID_LENGTH] = '\0';
}

void *file_read(int fd, size_t *size)
{
    struct stat status;
    char *bytes = fstat(fd, &status) == 0 ? malloc(status.st_size + 1) : NULL;
    if (!bytes)
        return NULL;
    ssize_t got = 1;
    for (*size = 0; got && *size < (size_t)status.st_size; *size += got) {
        got = TEMP_FAILURE_RETRY(pread(fd, bytes + *size, status.st_size - *size, *size));
        if (got < 0) {
            free(bytes);
            return NULL;
        }
    }
    return bytes;
}

bool file_equals(int fd, const void *bytes, size_t size)
{
    char block[65536];
    size_t at = 0;
    ssize_t got;
    for (; (got = TEMP_FAILURE_RETRY(pread(fd, block, sizeof block, at))) > 0; at += got)
        if ((size_t)got > size - at || memcmp(block, (const char *)bytes + at, got) != 0)
            return false;
    return got == 0 && at == size;
}

bool file_write(int fd, const void *bytes, size_t size)
{
    /* Larger writes get huge pages of cache, which a virtual machine is slow to get from its host.
     */
    enum { PIECE = 32 << 10 };
    for (size_t at = 0; at < size;) {
        ssize_t put =
            TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + at, MIN(size - at, PIECE)));
        if (put < 0)
            return false;
        at += put;
    }
    return fsync(fd) == 0;
}

void file_close(int fd)
{
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
}

bool file_each(int folder, bool (*visit)(void *context, const char *name), void *context)
{
    int fd = openat(folder, ".", O_RDONLY | O_CLOEXEC); /* for an offset of its own */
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
