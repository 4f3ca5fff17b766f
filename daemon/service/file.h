/* Whole files and their hashes. A failure leaves its cause in errno. */
#pragma once

#include "service/service.h"

/* A graph's file, by its hash. */
struct graph_file {
    char id[SERVICE_ID_LENGTH + 1];
    size_t size;
};

void file_hash(const void *bytes, size_t size, char id[SERVICE_ID_LENGTH + 1]);

/* Returns memory from malloc, or NULL. It leaves the offset alone, so threads can share a file. */
void *file_read(int fd, size_t *size);
bool file_equals(int fd, const void *bytes, size_t size);

/* Writes and flushes to the disk. */
bool file_write(int fd, const void *bytes, size_t size);

/* Closes `fd` unless it is negative, and keeps errno. */
void file_close(int fd);

/* Calls `visit` with each entry of a folder but the hidden ones, until that fails. */
bool file_each(int folder, bool (*visit)(void *context, const char *name), void *context);
