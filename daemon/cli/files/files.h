/* Reading and writing the files that the subcommands are given. */
#pragma once

#include "cli/support.h"

struct contents {
    const char *bytes;
    size_t size;
    bool mapped;
};

/* The whole of a file or a pipe. */
struct contents contents_read(const char *path);
void contents_free(struct contents *file);

/* The bytes of a text file as terminated UTF-8 from malloc. */
char *text_decode(const char *path, const struct contents *file, size_t *size);

/* A text file as terminated UTF-8 from malloc, however it was saved. `size` may be NULL. */
char *text_read(const char *path, size_t *size);

bool is_file(const char *path);
bool is_folder(const char *path);
bool has_suffix(const char *path, const char *suffix); /* in either case */

/* By their suffixes: raw bytes; JPEG and PNG; and any of those or .npy. */
bool is_raw_file(const char *path);
bool is_picture_file(const char *path);
bool is_sample_file(const char *path);

/* Splits [NAME=]PATH, and returns the name, which may be "", from malloc. */
char *split_argument(const char *argument, const char **path);

/* The names in a folder that pass any `wanted`, but hidden ones, with numbers in their order. */
struct strings folder_list(const char *path, bool (*wanted)(const char *name));

/* These make the folders that are missing on the way. */
void save_array(const char *path, const tosa_array *array);
void save_tensor(const char *path, const tosa_tensor *tensor);

/* NAME.npy, from malloc. It never leaves its folder or hides, and each name has its own. */
char *tensor_file_name(const char *name);
