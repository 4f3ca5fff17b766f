/* Whole files and their hashes. A failure leaves its cause in errno: ECANCELED if that is the
 * `guard`, which may be NULL. */
#pragma once

#include <sys/stat.h>

#include "service/service.h"

/* A graph's file, by its hash. */
struct graph_file {
    char id[SERVICE_ID_LENGTH + 1];
    size_t size;
};

/* What changes when a file does. All zero stands for no file. */
struct file_stamp {
    uint64_t device, inode, size, modified_ns, changed_ns;
};

struct file_stamp file_stamp_of(const struct stat *status);
bool file_stamps_equal(const struct file_stamp *a, const struct file_stamp *b);

/* The system's clock ticks in milliseconds, so a change just now might keep such a stamp. */
bool file_stamp_is_recent(const struct file_stamp *stamp);

bool file_hash(const void *bytes, size_t size, const tosa_guard *guard,
               char id[SERVICE_ID_LENGTH + 1]);

/* Hashes a file a block at a time, and writes each to `copy` unless that is negative. */
bool file_identify(int fd, int copy, const tosa_guard *guard, struct graph_file *file);

/* Returns memory from malloc, or NULL. It leaves the offset alone, so threads can share a file. */
void *file_read(int fd, size_t *size, const tosa_guard *guard);
bool file_equals(int fd, const void *bytes, size_t size, const tosa_guard *guard);

bool file_write(int fd, const void *bytes, size_t size, const tosa_guard *guard);

/* Whether it is on a file system that only this machine's kernel changes. On any other, a mapping
 * can fault once the file is deleted, and a writer cannot be seen. */
bool file_is_local(int fd);

/* A second descriptor of the same file, or -1. */
int file_duplicate(int fd);

/* Closes `fd` unless it is negative, and keeps errno. */
void file_close(int fd);

/* Calls `visit` with each entry of a folder but the hidden ones, until that fails. The path is
 * relative to `parent`. */
bool file_each(int parent, const char *path, bool (*visit)(void *context, const char *name),
               void *context);
